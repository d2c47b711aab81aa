"""What merging over splits costs in width, and what it gains in stability across seeds."""

import numpy as np

import setgeom as sg
from tests.samples import design2

SAMPLES, SEEDS = 24, 10

if __name__ == "__main__":
    models = [sg.Linear(*design2(1000, 5, sample)) for sample in range(SAMPLES)]
    wald = np.array([sg.interval(model.fit(), "x0", method="wald").width for model in models])
    print("| splits | Width / Wald | Spread of an end over seeds / Wald's width | Coverage |")
    for splits in 1, 3, 5, 11, 25:
        fits = [model.fit(rng=seed) for model in models for seed in range(SEEDS)]
        found = [sg.interval(fit, "x0", method="sen", splits=splits) for fit in fits]
        ends = np.reshape([tuple(row) for row in found], (SAMPLES, SEEDS, 2)) / wald[:, None, None]
        width, spread = np.diff(ends).mean(), ends.var(axis=1, ddof=1).mean() ** 0.5
        covers = np.mean([0 in interval for interval in found])
        print(f"| {splits} | {width:.2f} | {spread:.3f} | {covers:.3f} |", flush=True)
