"""`setgeom study`."""

import sys
from argparse import Namespace

from setgeom.cli import output
from setgeom.studies.experiments import EXPERIMENTS, run_experiment
from setgeom.tables.paper import arrange


def run(options: Namespace) -> None:
    where = options.out, options.quick, options.jobs, options.scheduler
    try:
        table = run_experiment(options.name, *where, options.method or (), options.measure or ())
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
    if options.format in output.PAPER:
        del heading[1]
    output.report(heading, records, options.format, arrange(table[table.attrs["headline"]]))
