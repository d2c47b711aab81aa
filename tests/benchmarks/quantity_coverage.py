"""Coverage at a nominal 95% for ratios, effects, bands and joint tests, beside Wald's.

The linear designs have 300 rows and skewed errors whose spread grows with |a|.
"""

import sys

import numpy as np
from scipy.special import expit

import setgeom as sg

ROWS, NAMES = 300, ["one", "a", "b", "c", "d", "e"]
METHODS = "leave_out", "sen", "wald"


def linear(rng, slope=1.0):
    X = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 5))])
    noise = (rng.exponential(size=ROWS) - 1) * (1 + np.abs(X[:, 1])) / 2
    return sg.Linear(X, X[:, 1] + slope * X[:, 2] + noise, NAMES).fit()


def ratio(slope):
    def trial(rng):
        fit = linear(rng, slope)
        found = [sg.interval(fit, "a / b", method=method) for method in METHODS]
        return [1 / slope in each for each in found], [each.status == "exact" for each in found]

    return trial


def covers(tables, truth):
    held = [((t.low <= truth) & (truth <= t.high)).all() for t in tables]
    return held, [(t.status == "exact").all() for t in tables]


def effect(rng):
    X, theta = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 3))]), [0.3, 1, -0.5, 0]
    chance = expit(X @ theta)
    fit = sg.GLM(X, rng.uniform(size=ROWS) < chance, names=NAMES[:4]).fit()
    tables = [sg.average_effects(fit, variables="a", method=method) for method in METHODS]
    return covers(tables, np.mean(chance * (1 - chance)))


def band(rng):
    grid, x = np.linspace(-2, 2, 100), rng.uniform(-2, 2, ROWS)
    y = x - x**2 / 2 + (rng.exponential(size=ROWS) - 1) * (1 + np.abs(x)) / 2
    fit, rows = sg.Linear(np.vander(x, 4), y).fit(), np.vander(grid, 4)
    tables = [sg.predict(fit, rows, simultaneous=True, method=method) for method in METHODS]
    return covers(tables, grid - grid**2 / 2)


def joint(rng):
    fit = linear(rng)
    chances = [sg.pvalue(fit, [1, 0, 0, 0], [*"acde"], method=method) for method in METHODS]
    return [chance > 0.05 for chance in chances], [np.nan] * len(METHODS)


TRIALS = {
    "A ratio, denominator 1": (ratio(1.0), 1000),
    "A ratio, denominator 0.05": (ratio(0.05), 1000),
    "A cubic's band at 100 points": (band, 1000),
    "A joint test of four coefficients": (joint, 500),
    "A logistic average effect": (effect, 400),
}

if __name__ == "__main__":
    share = float(sys.argv[1]) if sys.argv[1:] else 1.0
    print(f"| Quantity | Draws | {' | '.join(METHODS)} | Share exact, leave_out |")
    for name, (trial, draws) in TRIALS.items():
        results = [trial(np.random.default_rng(seed)) for seed in range(int(share * draws))]
        held, exact = np.mean(results, axis=0)
        cells = " | ".join(f"{rate:.3f}" for rate in [*held, exact[0]])
        print(f"| {name} | {len(results):,} | {cells} |", flush=True)
