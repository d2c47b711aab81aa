"""`setgeom study`."""

import sys
from argparse import Namespace
from typing import Any

from setgeom.cli import output
from setgeom.studies.experiments import EXPERIMENTS, run_experiment


def run(options: Namespace) -> None:
    try:
        table = run_experiment(
            options.name, options.out, options.quick, options.jobs, options.scheduler
        )
    except KeyboardInterrupt:
        print("\nsetgeom: stopped; run the same command to resume", file=sys.stderr)
        raise
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    heading = [
        f"{options.name}{' (quick)' if options.quick else ''}: "
        f"{EXPERIMENTS[options.name].description}",
        f"saved {', '.join(map(str, table.attrs['files']))}",
    ]
    if failures := table["failures"].sum():
        heading.append(f"{failures:,} runs failed; their errors are in the saved rows")
    output.print_heading(heading, options.format)
    if options.format != "table":
        output.print_data(records, options.format)
        return
    columns = table.attrs["headline"]
    rows = [[_cell(record[column]) for column in columns] for record in records]
    alignment = "".join(">" if table[column].dtype.kind in "fiu" else "<" for column in columns)
    output.print_table([columns, *rows], alignment)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return output.numbers([value])[0]
    return "" if value is None else str(value)
