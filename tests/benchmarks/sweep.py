"""Seconds for each feature as the data grow: `python -m tests.benchmarks.sweep [NxD ...]`.

Each cell starts from arrays or a table, or for the command line from a Parquet file in a new
process.
"""

import argparse
import re
import signal
import sys
import tempfile
import time
from pathlib import Path
from subprocess import CalledProcessError

import setgeom as sg
from tests.benchmarks.features import features
from tests.benchmarks.timing import cpu, seconds

SIZES = "100x2 100x20 2000x2 2000x20 2000x400 100000x20 1000000x2 1000000x20 100000x400"


class Overtime(BaseException):
    """Not an `Exception`, which the product may catch."""


def stop(*_):
    raise Overtime


def cell(work, clock, limit):
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        return f"{seconds(work, 3, budget=0.5, clock=clock):.2g}"
    except sg.SetgeomError:  # as when a logistic half of 50 rows is separated
        return "refused"
    except CalledProcessError as error:
        return "refused" if error.returncode == 2 else "FAILED"
    except Overtime:
        return f"over {limit:g}"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES.split())
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not wall time")
    parser.add_argument("--limit", type=float, default=60, help="the most seconds for one cell")
    options, table = parser.parse_args(), {}
    clock = cpu if options.cpu else time.perf_counter
    signal.signal(signal.SIGALRM, stop)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            for name, work in features(*map(int, size.split("x")), Path(folder)).items():
                if re.search(options.only, name):
                    table.setdefault(name, []).append(cell(work, clock, options.limit))
                    print(size, name, table[name][-1], file=sys.stderr, flush=True)
    print("| Feature |", " | ".join(options.sizes), "|")
    for name, cells in table.items():
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
