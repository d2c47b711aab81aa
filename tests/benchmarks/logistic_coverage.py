"""Coverage at 95% of the best logistic approximation to a regression that is not logistic.

x is standard normal, and P(y = 1) steps from 0.1 to 0.7 where x₁ passes 0.5. By symmetry only the
intercept and the coefficient of x₁ are not zero, and quadrature finds those.
"""

from collections import Counter

import numpy as np
from scipy import optimize, special

import setgeom as sg

SETS = (
    sg.sen,
    sg.spn,
    sg.gan,
    sg.studentized,
    sg.bias_corrected,
    sg.universal,
    sg.likelihood_ratio,
)


def chance(x):
    return np.where(x > 0.5, 0.7, 0.1)


def target(d):
    x = special.ndtri((np.arange(200_000) + 0.5) / 200_000)
    rows = np.array([np.ones_like(x), x])
    root = optimize.root(lambda t: rows @ (special.expit(t @ rows) - chance(x)), [0, 0]).x
    return np.append(root, np.zeros(d - 2))


def coverage(n, d, draws):
    """The share of draws in which each set, and each interval for x₁, holds the target."""
    truth, hits, rng = target(d), Counter(), np.random.default_rng(0)
    for _ in range(draws):
        X = np.column_stack([np.ones(n), rng.normal(size=(n, d - 1))])
        fit = sg.GLM(X, rng.random(n) < chance(X[:, 1])).fit(rng=rng)
        hits["interval"] += truth[1] in sg.interval(fit, "x1")
        hits["Wald interval"] += truth[1] in sg.interval(fit, "x1", method="wald")
        for build in (sg.wald, *SETS):
            hits[build.__name__] += build(fit).contains(truth)
    return {name: count / draws for name, count in hits.items()}


if __name__ == "__main__":
    for rows, dim in ((400, 2), (1000, 5), (2000, 20)):
        print(f"N = {rows:,}, d = {dim}: {coverage(rows, dim, 1000)}", flush=True)
