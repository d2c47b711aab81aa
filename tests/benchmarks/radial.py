"""GaN's endpoints against SLSQP, and membership of many points against the raw statistics."""

import numpy as np
from scipy import optimize, stats

import setgeom as sg
from tests.benchmarks.timing import report, seconds
from tests.samples import design2


def halves(X, y, mask):
    pilot = np.linalg.lstsq(X[mask], y[mask], rcond=None)[0]
    return X[~mask], X[~mask] @ pilot - y[~mask], pilot


def gan_parts(X, residuals):
    """A, b and S of |u'Au - b'u| <= √(u'Su)."""
    scores = X * residuals[:, None]
    variance = np.cov(scores.T, bias=True) * stats.norm.isf(0.025) ** 2 / len(X)
    return X.T @ X / len(X), -scores.mean(axis=0), variance


def slsqp_ends(X, y, mask, directions):
    """SLSQP in whitened coordinates, with analytic gradients, from the best point of the ball."""
    X, residuals, pilot = halves(X, y, mask)
    square, drift, variance = gan_parts(X, residuals)
    basis = np.linalg.inv(np.linalg.cholesky(square)).T
    size = np.linalg.norm(drift @ basis)
    drift, variance = drift @ basis / size, basis.T @ variance @ basis / size**2
    constraint = {
        "type": "ineq",
        "fun": lambda v: np.sqrt(v @ variance @ v) + drift @ v - v @ v,
        "jac": lambda v: variance @ v / np.sqrt(v @ variance @ v) + drift - 2 * v,
    }
    ends = []
    for direction in directions:
        c = direction @ basis / np.linalg.norm(direction @ basis)
        found = optimize.minimize(
            lambda v, c=c: (-c @ v, -c),
            (drift + c) / 2,
            jac=True,
            method="SLSQP",
            constraints=constraint,
            options={"ftol": 1e-9},
        )
        ends.append(direction @ (pilot + size * basis @ found.x))
    return ends


def raw_members(X, y, mask, points, kind):
    """The statistic over the rows, in blocks of points that stay in the cache."""
    X, residuals, pilot = halves(X, y, mask)
    inside, root = [], len(X) ** 0.5
    both, upper = stats.norm.isf([0.025, 0.05])
    for moves in np.array_split(points - pilot, 1000):
        fitted = moves @ X.T
        if kind == "gan":
            scores = fitted * residuals
            mean = np.abs(scores.mean(axis=1) + np.vecdot(fitted, fitted) / len(X))
            inside.append(root * mean <= both * scores.std(axis=1))
        else:
            losses = fitted * (fitted / 2 + residuals)
            bias = np.vecdot(fitted, fitted) / (2 * len(X)) if kind == "bias_corrected" else 0
            error = upper * losses.std(axis=1, ddof=1)
            inside.append(root * (losses.mean(axis=1) + bias) <= error)
    return np.concatenate(inside)


def endpoints(dim):
    X, y = design2(2000, dim)
    mask, both = sg.Linear(X, y).fit().pilot_mask, np.vstack([np.eye(dim), -np.eye(dim)])

    def ours():
        return sg.project(sg.gan(sg.Linear(X, y).fit()), np.eye(dim))

    found, ends = ours(), []
    peer = seconds(lambda: ends.append(slsqp_ends(X, y, mask, both)), repeats=2)
    for interval, high, low in zip(found, *np.split(np.array(ends[0]), 2), strict=True):
        assert interval.status == "exact"
        assert np.allclose(tuple(interval), (-low, high), rtol=0, atol=1e-5 * interval.width)
    report(f"GaN, both ends of all coefficients, d = {dim}", seconds(ours), peer, 5)


def membership(kind):
    X, y = design2(2000, 5)
    fit = sg.Linear(X, y).fit()
    points = fit.estimate + 0.2 * np.random.default_rng(0).normal(size=(100_000, 5))

    def ours():
        return getattr(sg, kind)(sg.Linear(X, y).fit()).contains(points)

    def peer():
        return raw_members(X, y, fit.pilot_mask, points, kind)

    assert (ours() == peer()).all() and 0.01 < ours().mean() < 0.99
    report(f"{kind}, 100,000 points, d = 5", seconds(ours, 10), seconds(peer, 3), 20)


if __name__ == "__main__":
    for dimension in (20, 204):
        endpoints(dimension)
    for name in ("gan", "studentized", "bias_corrected"):
        membership(name)
