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
    sides = {c: ">" if table[c].dtype.kind in "fiu" else "<" for c in table.attrs["headline"]}
    rows = [list(sides), *([_cell(record[column]) for column in sides] for record in records)]
    alignment = "".join(sides.values())
    output.report(heading, records, options.format, lambda _: output.print_table(rows, alignment))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return output.numbers([value])[0]
    return "" if value is None else str(value)
