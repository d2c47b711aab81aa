"""`setgeom intervals` as a whole process, against a script and against the call from arrays."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import setgeom as sg
from tests.benchmarks.timing import cpu, report, seconds
from tests.samples import design1

CLOCKS = {"wall": time.perf_counter, "CPU": cpu}
SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit(cov_type="HC0")
fit.conf_int().to_csv(sys.stdout)
"""


def python(*arguments):
    """The output of a new process. It keeps its bytecode, as an installed package does."""
    kept = {"PYTHONDONTWRITEBYTECODE": ""}
    options = {"env": os.environ | kept, "check": True, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, *arguments], **options).stdout


def command(*arguments):
    return python("-m", "setgeom", *arguments)


def save(frame, file):
    if file.suffix == ".csv":
        pa.csv.write_csv(pa.Table.from_pandas(frame), file)
    else:
        frame.to_parquet(file)
    return file


def prepare(X, y, file):
    """The command on a new file, its arguments, and its table."""
    frame = pd.DataFrame(X).add_prefix("x")
    arguments = save(frame.assign(y=y), file), f"y ~ 0 + {' + '.join(frame.columns)}"
    work = partial(command, "intervals", *arguments, "--format", "csv")
    return work, arguments, pd.read_csv(StringIO(work()))


def small(folder):
    ours, arguments, table = prepare(*design1(2_000, 5), folder / "small.csv")
    peer = partial(python, "-c", SCRIPT, *arguments)
    theirs = pd.read_csv(StringIO(peer()), index_col=0)
    np.testing.assert_allclose(table[["wald_low", "wald_high"]], theirs)
    for name, clock in CLOCKS.items():
        times = (seconds(work, clock=clock) for work in (ours, peer))
        report(f"A CSV of (2,000, 5) against statsmodels' formulas, {name}", *times, 1.5)


def large(folder):
    X, y = (values.round(6) for values in design1(1_000_000, 20))

    def call():
        return sg.intervals(sg.Linear(X, y).fit())

    ends = call()[["low", "high"]]
    for kind in "Parquet", "CSV":
        ours, _, table = prepare(X, y, folder / f"large.{kind.lower()}")
        np.testing.assert_allclose(table[["low", "high"]], ends)
        for name, clock in CLOCKS.items():
            times = (seconds(work, 3, clock=clock) for work in (ours, call))
            report(f"{kind} of (1,000,000, 20) against the call from arrays, {name}", *times, 0.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        small(Path(name))
        large(Path(name))
