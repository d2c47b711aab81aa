"""How well the Hausdorff distance to Wald is known, in the 2-norm, and how long that takes.

Each cell has the median and the largest gap (upper over lower, less one) over some samples of 4,000
rows, and the longest processor time. Give dimensions as arguments to run only those.
"""

import sys
import time

import numpy as np

import setgeom as sg
from tests.samples import design2

SETS = {
    "SeN": sg.sen,
    "SpN": sg.spn,
    "GaN": sg.gan,
    "studentized": sg.studentized,
    "bias-corrected": sg.bias_corrected,
    "leave-out": sg.leave_out,
}


def heteroskedastic(n, d, seed):
    """An intercept, normal covariates, and errors that grow with the first of them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[:, 0] = 1
    return X, X.sum(axis=1) + rng.normal(size=n) * (0.5 + np.abs(X[:, 1]))


def cell(method, kind, fits):
    gaps, times = [], []
    for fit in fits:
        sets, start = (method(fit), sg.wald(fit, kind=kind)), time.process_time()
        found = sg.hausdorff(*sets)
        times.append(time.process_time() - start)
        gaps.append(found.upper / found.lower - 1)
    return f"{np.median(gaps):.1%}, {max(gaps):.1%}, {max(times):.1f} s"


def table(design, dims):
    print(f"\n| {design.__name__} | d | {' | '.join(SETS)} |\n|{'---|' * (len(SETS) + 2)}")
    for d in dims:
        fits = [sg.Linear(*design(4000, d, seed)).fit() for seed in range(5 if d <= 20 else 1)]
        for kind in ("box", "ellipsoid"):
            cells = [cell(method, kind, fits) for method in SETS.values()]
            print(f"| {kind} | {d} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    sg.hausdorff(sg.Box([0, 0], [1, 1]), sg.Quadric(-np.eye(2), [0, 0], 1), True)  # lazy imports
    for sample in heteroskedastic, design2:
        table(sample, list(map(int, sys.argv[1:] or [5, 9, 20, 44])))
