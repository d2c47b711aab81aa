"""`setgeom intervals`."""

import re
from argparse import Namespace
from typing import Any

import setgeom as sg
from setgeom.cli import output
from setgeom.cli.data import fit_file
from setgeom.inference.recipe import METHODS, default_method
from setgeom.models.fit import Fit
from setgeom.tables import paper
from setgeom.tables.layout import Layout, Row, numbers


def run(options: Namespace) -> None:
    fit, notes = fit_file(options)
    table = sg.intervals(fit, options.contrast, options.alpha, **table_options(options))
    if options.plot is not None:
        _draw(fit, table, options)
    show(table, notes, options)


def method_options(options: Namespace) -> dict[str, Any]:
    names = "method", "bounding", "splits", "orient", "correction", "max_nodes"
    return {name: getattr(options, name) for name in names}


def table_options(options: Namespace) -> dict[str, Any]:
    return dict(method_options(options), simultaneous=options.simultaneous, pvalues=options.pvalues)


def show(table: Any, notes: list[str], options: Namespace) -> None:
    """Print a table of intervals in the chosen format."""
    records = table.rename_axis("name").reset_index().to_dict("records")
    pieces = table.attrs["pieces"]
    for record in records:
        if options.format == "json" and record["name"] in pieces:
            record["pieces"] = pieces[record["name"]]
    if options.format in output.PAPER:
        heading, layout = paper.heading(table), paper.arrange(table)
    else:
        heading, layout = paper.heading(table, legend=False), _layout(records)
    output.report([*heading, *notes], records, options.format, layout)


def _draw(fit: Fit, table: Any, options: Namespace) -> None:
    tables = table
    if options.beside:
        splitting = options.bounding is not None or options.splits is not None
        first = options.method or default_method(fit, splitting, options.orient)
        tables = {METHODS[first]: table}
        for method in options.beside:
            label = METHODS[method] + (", default" if method == first else "")
            shared = {"max_nodes": options.max_nodes, "simultaneous": options.simultaneous}
            tables[label] = sg.intervals(
                fit, options.contrast, options.alpha, method=method, **shared
            )
    figure = sg.plot_intervals(tables, time=options.time, omitted=options.omitted)
    output.save(figure, options.plot)


def _layout(records: list[output.Record]) -> Layout:
    tested = ["pvalue"] * ("pvalue" in records[0])
    titles = ["estimate", "low", "high", *tested, "status", "wald_low", "wald_high", "hausdorff"]
    rows = [Row(["", *titles])]
    for record in records:
        low, high, wald = record["low"], record["high"], (record["wald_low"], record["wald_high"])
        estimate, *ends = numbers([record["estimate"], low, high, *wald], (low, high), wald)
        if low > high:
            ends[:2] = "empty", "empty"
        status, (distance,) = record["status"], numbers([record["hausdorff"]])
        note = re.sub(f"^{status}(; |$)", "", record["note"])
        chance = [f"{record[name]:.3g}" for name in tested]
        cells = [record["name"], estimate, *ends[:2], *chance, status, *ends[2:], distance]
        rows.append(Row(cells, [note]))
    return Layout([rows], f"<>>>{'>' * len(tested)}<>>>")
