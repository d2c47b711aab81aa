"""The default table of all coefficients, from arrays, against what users would write."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pyfixest as pf
import statsmodels.api as sm
from scipy import optimize, stats

import setgeom as sg
from tests.benchmarks.intervals import best_threads
from tests.benchmarks.timing import report, seconds
from tests.samples import design2

ALPHA = 0.05


def table(X, y, **options):
    return sg.intervals(sg.Linear(X, y, **options).fit())


def slsqp(X, y, columns):
    """The same set, whitened, with each spread formed once as a matrix, and with gradients."""
    n, d = X.shape
    basis = np.linalg.inv(np.linalg.cholesky(X.T @ X)).T
    U = X @ basis
    center = basis @ (y @ U)
    residuals, turned = X @ center - y, U / (1 - (U**2).sum(axis=1))[:, None]
    changes = turned * residuals[:, None]
    values, axes = np.linalg.eigh(changes.T @ changes)
    ridged = values + values.mean() * (1 + d / n) ** 2
    p, tail = values / ridged, np.log(10 / ALPHA)
    W = basis @ axes * np.sqrt(ridged * (p.sum() + 2 * (tail * p @ p) ** 0.5 + 2 * tail * p.max()))
    rows, t = np.column_stack([X @ W, residuals]), stats.t.isf(0.45 * ALPHA, n - 1)
    ends = np.empty((len(columns), 2))
    for row, j in enumerate(columns):
        scores = (turned @ basis[j])[:, None] * rows
        scores /= np.linalg.norm(scores[:, -1])
        u = scores[:, -1] - scores[:, -1].mean()
        skew = (u**3).sum() / (u @ u) ** 1.5 * (2 * t**2 + 1) / 2
        total, gram = scores.sum(axis=0), scores.T @ scores
        for side, sign in enumerate([-1, 1]):
            k = t + max(-sign * skew, 0)
            form = np.outer(total, total) * (n - 1 + k**2) / (n * k**2) - gram
            A, b, s = form[:-1, :-1], form[:-1, -1], form[-1, -1]
            constraint = {
                "type": "ineq",
                "fun": lambda v, A=A, b=b, s=s: np.array([1 - v @ v, -s - v @ A @ v - 2 * b @ v]),
                "jac": lambda v, A=A, b=b: -2 * np.array([v, A @ v + b]),
            }
            c = sign * W[j] / np.linalg.norm(W[j])
            result = optimize.minimize(
                lambda v, c=c: (-c @ v, -c),
                np.zeros(d),
                jac=True,
                method="SLSQP",
                constraints=constraint,
                options={"ftol": 1e-8, "maxiter": 300},
            )
            ends[row, side] = center[j] + W[j] @ result.x
    return ends


def against_wald():
    X, y = design2(200_000, 50, seed=11)
    peer = best_threads(lambda: sm.OLS(y, X).fit(cov_type="HC3").conf_int())
    report("Against statsmodels' HC3, (200,000, 50)", seconds(lambda: table(X, y)), peer, 2)


def against_slsqp(d, step):
    """SLSQP solves every `step`-th coefficient, and its time is scaled up."""
    X, y = design2(2_000, d, seed=11)
    ours, theirs, columns = table(X, y), [], np.arange(0, d, step)
    peer = best_threads(lambda: theirs.append(slsqp(X, y, columns))) * d / len(columns)
    ends = ours[["low", "high"]].to_numpy()[columns]
    assert (ours.status == "exact").all()
    assert np.median(np.abs(ends - theirs[0]) / np.diff(ends)) < 1e-4
    report(f"Against SLSQP, (2,000, {d})", seconds(lambda: table(X, y)), peer, 10)


def against_pyfixest():
    X, y = design2(100_000, 20, seed=11)
    clusters = np.random.default_rng(0).integers(1_000, size=len(y))
    frame = pd.DataFrame(X).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)} - 1"
    frame = frame.assign(y=y, g=clusters)
    peer = best_threads(lambda: pf.feols(formula, frame, vcov={"CRV3": "g"}).confint())
    ours = seconds(lambda: table(X, y, clusters=clusters))
    report("Against pyfixest's CRV3, (100,000, 20) in 1,000 clusters", ours, peer, 2)


def one_interval(X, y):
    return sg.interval(sg.Linear(X, y).fit(), np.eye(X.shape[1])[0])


def main():
    against_wald()
    against_slsqp(44, 1)
    against_slsqp(204, 12)
    against_pyfixest()
    for n, d in (100, 2), (2_000, 20):
        time = seconds(partial(one_interval, *design2(n, d)), 50)
        print(f"One interval at ({n:,}, {d}): {1e3 * time:.1f} ms")
    X, y = design2(1_000_000, 50)
    tracemalloc.start()
    table(X, y)
    ratio = tracemalloc.get_traced_memory()[1] / (X.nbytes + y.nbytes)
    print(f"Peak memory at (1,000,000, 50): {ratio:.2f} times the data, on top of the data")


if __name__ == "__main__":
    main()
