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
    output.print_heading([table.attrs["title"], table.attrs["sample"], *notes], options.format)
    if options.format == "table":
        _print_table(records)
        return
    pieces = table.attrs["pieces"]
    for record in records:
        if options.format == "json" and record["name"] in pieces:
            record["pieces"] = pieces[record["name"]]
    output.print_data(records, options.format)


def _print_table(records: list[output.Record]) -> None:
    footnotes = output.Footnotes()
    rows = [["", "estimate", "low", "high", "status", "wald_low", "wald_high", "hausdorff", ""]]
    for record in records:
        low, high, wald = record["low"], record["high"], (record["wald_low"], record["wald_high"])
        estimate, *ends = output.numbers([record["estimate"], low, high, *wald], (low, high), wald)
        rows.append(
            [
                record["name"],
                estimate,
                *(ends[:2] if low <= high else ("empty", "empty")),
                record["status"],
                *ends[2:],
                *output.numbers([record["hausdorff"]]),
                footnotes.mark(re.sub(f"^{record['status']}(; |$)", "", record["note"])),
            ]
        )
    output.print_table(rows, "<>>><>>><")
    footnotes.print()
