"""The seconds that each measure takes on each set, beside its budget.

The budget is the longest of 200 fits, 2d support values and one second. Support values are timed
on a few coordinates and scaled up. Give dimensions as arguments to run only those.
"""

import sys
from functools import partial

import numpy as np

import setgeom as sg
from tests.benchmarks.timing import seconds
from tests.samples import design2
from tests.shapes import METHODS


def table(d):
    X, y = design2(2000, d)
    fit = sg.Linear(X, y).fit()
    wald = sg.wald(fit)
    point = wald.high + 2 * (wald.high - wald.low) * np.cos(np.arange(d))
    fits = 200 * seconds(lambda: sg.Linear(X, y).fit().estimate, repeats=3)
    measures = {
        "diameter": sg.diameter,
        "∞-diameter": partial(sg.diameter, norm=np.inf),
        "distance": partial(sg.distance, x=point),
        "Hausdorff to Wald": partial(sg.hausdorff, b=wald),
        "effective width": sg.effective_width,
    }
    print(f"\n| d = {d} | budget | {' | '.join(measures)} |\n|{'---|' * (len(measures) + 2)}")
    for name, method in METHODS.items():
        axes, s = np.eye(d)[:4], method(fit)
        s.support(axes[0], max_nodes=0)
        budget = max(1, fits, 2 * d / len(axes) * seconds(partial(s.support, axes), repeats=1))
        times = [seconds(partial(measure, method(fit)), repeats=1) for measure in measures.values()]
        cells = [f"{time:.3f}{' MISSED' * (time > budget)}" for time in times]
        print(f"| {name} | {budget:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    sg.hausdorff(sg.Box([0, 0], [1, 1]), sg.Quadric(-np.eye(2), [0, 0], 1), True)  # lazy imports
    for dim in map(int, sys.argv[1:] or [2, 20, 95, 437]):
        table(dim)
