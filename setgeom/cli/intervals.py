"""`setgeom intervals`."""

import re
from argparse import Namespace

import setgeom as sg
from setgeom.cli import output
from setgeom.cli.data import fit_file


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
    heading = [table.attrs["title"], table.attrs["sample"], *notes]
    output.report(heading, records, options.format, _print_table)


def _print_table(records: list[output.Record]) -> None:
    notes: dict[str, int] = {}
    rows = [["", "estimate", "low", "high", "status", "wald_low", "wald_high", "hausdorff", ""]]
    for record in records:
        low, high, wald = record["low"], record["high"], (record["wald_low"], record["wald_high"])
        estimate, *ends = output.numbers([record["estimate"], low, high, *wald], (low, high), wald)
        if low > high:
            ends[:2] = "empty", "empty"
        status, (distance,) = record["status"], output.numbers([record["hausdorff"]])
        mark = output.footnote(re.sub(f"^{status}(; |$)", "", record["note"]), notes)
        rows.append([record["name"], estimate, *ends[:2], status, *ends[2:], distance, mark])
    output.print_table(rows, "<>>><>>><", notes)
