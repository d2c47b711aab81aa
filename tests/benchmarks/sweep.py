"""Seconds for each feature as the data grow: `python -m tests.benchmarks.sweep [NxD ...]`.

Each cell starts from arrays, or for the command line from a Parquet file in a new process.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import setgeom as sg
from tests.benchmarks.timing import seconds
from tests.samples import design1

SIZES = "100x2 100x20 2000x2 2000x20 2000x400 100000x20 1000000x2 1000000x20 100000x400"
SETS = sg.sen, sg.spn, sg.gan, sg.universal, sg.bias_corrected


def command(*arguments):
    subprocess.run([sys.executable, "-m", "setgeom", *arguments], check=True, capture_output=True)


def features(n, d, folder):
    X, y = design1(n, d)
    rng = np.random.default_rng(1)
    binary, Z = 1.0 * (y + rng.normal(size=n) > 0), X.copy()
    Z[:, 0] += rng.normal(size=n)
    clusters = np.arange(n) // 2

    def fit():
        return sg.Linear(X, y).fit()

    yield "`intervals`", lambda: sg.intervals(fit())
    yield '`intervals`, "spn"', lambda: sg.intervals(fit(), method="spn")
    yield (
        "`interval`, clusters",
        lambda: sg.interval(sg.Linear(X, y, clusters=clusters).fit(), "x0"),
    )
    yield "`interval`, logistic", lambda: sg.interval(sg.GLM(X, binary).fit(), "x0")
    yield "`interval`, IV", lambda: sg.interval(sg.IV(X, y, Z).fit(), "x0")
    yield "`pvalue`", lambda: sg.pvalue(fit(), d**-0.5, "x0")
    for method in SETS:
        yield f"`project`, {method.__name__}", lambda m=method: sg.project(m(fit()), "x0")
    yield "`diameter`, sen", lambda: sg.diameter(sg.sen(fit()))
    yield "`hausdorff`, spn to Wald", lambda: sg.hausdorff(sg.spn(f := fit()), sg.wald(f))
    yield "`effective_width`, gan", lambda: sg.effective_width(sg.gan(fit()))
    yield "`polygon`, gan", lambda: sg.polygon(sg.gan(fit()), coords=(0, 1))
    file, names = str(Path(folder) / "data.parquet"), [f"x{j}" for j in range(d)]
    pd.DataFrame(X, columns=names).assign(y=y).to_parquet(file)
    formula = f"y ~ 0 + {' + '.join(names)}"
    yield "`setgeom intervals`", partial(command, "intervals", file, formula)
    yield "`setgeom region`", partial(command, "region", file, formula, "--set", "spn")


def cell(work):
    try:
        return f"{seconds(work, 3, budget=0.5):.2g}"
    except sg.SetgeomError:  # as when a logistic half of 50 rows is separated
        return "refused"


def main(sizes):
    table = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            for name, work in features(*map(int, size.split("x")), folder):
                table.setdefault(name, []).append(cell(work))
                print(size, name, table[name][-1], file=sys.stderr, flush=True)
    print("| Feature |", " | ".join(sizes), "|")
    for name, cells in table.items():
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or SIZES.split())
