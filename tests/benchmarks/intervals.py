"""The table of intervals for all coefficients, from arrays, against what users would write."""

import cvxpy as cp
import numpy as np
import statsmodels.api as sm
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

import setgeom as sg
from tests.benchmarks.timing import report, seconds
from tests.referees import Split, sidak
from tests.samples import design2

Z = stats.norm.isf(0.025)


def table(X, y, **options):
    return sg.intervals(sg.Linear(X, y).fit(), **options)


def best_threads(work):
    """A peer that mixes NumPy's and SciPy's BLAS can be much faster on one thread."""
    with threadpool_limits(1):
        alone = seconds(work)
    return min(alone, seconds(work))


def linear_programs(X, y, mask):
    split = Split(X, y, mask)
    rows = split.Q @ split.gram
    errors = (split.moments(split.pilot) @ split.Q.T).std(axis=0) / np.sqrt(split.n)
    limit = sidak(split.d, 0.05 / split.total)
    ends = np.empty((split.d, 2))
    for j in range(split.d):
        widths = errors * np.where(np.arange(split.d) == j, Z, limit)
        for side, sense in enumerate([cp.Minimize, cp.Maximize]):
            step = cp.Variable(split.d)
            problem = cp.Problem(sense(step[j]), [rows @ step <= widths, rows @ step >= -widths])
            ends[j, side] = split.center[j] + problem.solve(solver=cp.CLARABEL)
    return ends


def slsqp(X, y, mask):
    """Whitened, with each slab formed once as a matrix, and with analytic gradients."""
    split = Split(X, y, mask)
    W = split.whitener(0.05 / split.total)
    residuals = np.column_stack([split.X @ W, split.X @ split.center - split.y])
    ends = np.empty((split.d, 2))
    for j, loading in enumerate(split.Q @ split.X.T):
        scores = loading[:, None] * residuals
        mean = scores.mean(axis=0)
        form = (split.n + Z**2) * np.outer(mean, mean) - Z**2 * scores.T @ scores / split.n
        form /= -form[-1, -1]
        A, b = form[:-1, :-1], form[:-1, -1]
        constraint = {
            "type": "ineq",
            "fun": lambda v, A=A, b=b: np.array([1 - v @ v, 1 - v @ A @ v - 2 * b @ v]),
            "jac": lambda v, A=A, b=b: -2 * np.array([v, A @ v + b]),
        }
        for side, sign in enumerate([-1, 1]):
            c = sign * W[j] / np.linalg.norm(W[j])
            result = optimize.minimize(
                lambda v, c=c: (-c @ v, -c),
                np.zeros(split.d),
                jac=True,
                method="SLSQP",
                constraints=constraint,
                options={"ftol": 1e-8},
            )
            ends[j, side] = split.center[j] + W[j] @ result.x
    return ends


def compare(work, n, d, peer, target, **options):
    X, y = design2(n, d, seed=11)
    mask = sg.Linear(X, y).fit().pilot_mask
    ours, theirs = table(X, y, **options)[["low", "high"]].to_numpy(), []
    peer_time = best_threads(lambda: theirs.append(peer(X, y, mask)))
    assert np.median(np.abs(ours - theirs[0]) / np.diff(ours)) < 1e-5
    report(f"{work}, ({n:,}, {d})", seconds(lambda: table(X, y, **options), 20), peer_time, target)


def main():
    for n, d in (2_000, 437), (200_000, 50):
        X, y = design2(n, d, seed=11)
        ours = seconds(lambda X=X, y=y: table(X, y, method="spn"), 10)
        peer = best_threads(lambda X=X, y=y: sm.OLS(y, X).fit(cov_type="HC0").conf_int())
        report(f"SpN intervals against statsmodels' Wald, ({n:,}, {d})", ours, peer, 2)
    box = {"method": "spn", "bounding": "spn"}
    compare("SpN in the box against cvxpy", 2_000, 44, linear_programs, 100, **box)
    for d in 40, 204:
        compare("SeN intervals against SLSQP", 2_000, d, slsqp, 10, method="sen")


if __name__ == "__main__":
    main()
