"""`setgeom intervals`."""

import re
from argparse import Namespace

import setgeom as sg
from setgeom.cli import output
from setgeom.cli.data import fit_file
from setgeom.tables import paper
from setgeom.tables.layout import Layout, Row, numbers


def run(options: Namespace) -> None:
    fit, notes = fit_file(options)
    table = sg.intervals(
        fit,
        options.contrast,
        options.alpha,
        method=options.method,
        bounding=options.bounding,
        splits=options.splits,
        correction=options.correction,
        max_nodes=options.max_nodes,
    )
    records = table.reset_index().to_dict("records")
    pieces = table.attrs["pieces"]
    for record in records:
        if options.format == "json" and record["name"] in pieces:
            record["pieces"] = pieces[record["name"]]
    if options.format in output.PAPER:
        heading, layout = paper.heading(table), paper.arrange(table)
    else:
        heading, layout = paper.heading(table, legend=False), _layout(records)
    output.report([*heading, *notes], records, options.format, layout)


def _layout(records: list[output.Record]) -> Layout:
    rows = [Row(["", "estimate", "low", "high", "status", "wald_low", "wald_high", "hausdorff"])]
    for record in records:
        low, high, wald = record["low"], record["high"], (record["wald_low"], record["wald_high"])
        estimate, *ends = numbers([record["estimate"], low, high, *wald], (low, high), wald)
        if low > high:
            ends[:2] = "empty", "empty"
        status, (distance,) = record["status"], numbers([record["hausdorff"]])
        note = re.sub(f"^{status}(; |$)", "", record["note"])
        rows.append(Row([record["name"], estimate, *ends[:2], status, *ends[2:], distance], [note]))
    return Layout([rows], "<>>><>>>")
