"""The SeN set: proved support values against SCIP, and membership against the raw statistic."""

import time

import numpy as np

import setgeom as sg
from tests.benchmarks.timing import report, seconds
from tests.referees import Split, scip, sidak
from tests.samples import design1, design2

SCIP_SECONDS = 10


def support(design, d):
    """SCIP gets coordinates in which the set is about a unit cube, and a box for free."""
    X, y = design(2_000, d, seed=7)
    fit = sg.Linear(X, y).fit()
    raw, K = Split(X, y, fit.pilot_mask), sidak(d, 0.05)
    W = raw.face_coordinates(raw.Q, K)
    forms = raw.sen_forms(raw.Q, K, W)
    directions = np.vstack([np.eye(d)[:2], np.random.default_rng(0).normal(size=(2, d))])

    def ours():
        region = sg.sen(fit, critical="sidak")
        return [region.support(c) for c in directions]

    start = time.perf_counter()
    theirs = [scip(W.T @ c, forms, box=3, gap=2e-6, seconds=SCIP_SECONDS) for c in directions]
    peer = time.perf_counter() - start
    for c, found, (lower, upper) in zip(directions, ours(), theirs, strict=True):
        assert found.status == "exact"
        assert lower - 1e-5 <= found.value - c @ raw.center <= upper + 1e-5
    report(f"SeN support against SCIP, {design.__name__}, d = {d}", seconds(ours), peer, 30)


def membership():
    X, y = design2(2_000, 5, seed=7)
    fit = sg.Linear(X, y).fit()
    raw, K = Split(X, y, fit.pilot_mask), sidak(5, 0.05)
    points = raw.center + np.random.default_rng(0).normal(size=(100_000, 5)) * 0.3
    loadings = raw.X @ raw.Q.T

    def peer():
        inside = []
        for block in np.array_split(points, 400):
            residuals = block @ raw.X.T - raw.y
            mean, square = residuals @ loadings / raw.n, residuals**2 @ loadings**2 / raw.n
            inside.append((raw.n * mean**2 <= K**2 * (square - mean**2)).all(axis=1))
        return np.concatenate(inside)

    def ours():
        return sg.sen(fit, critical="sidak").contains(points)

    assert (ours() == peer()).all()
    report(
        "SeN membership of 100,000 points against the raw statistic",
        seconds(ours),
        seconds(peer),
        20,
    )


if __name__ == "__main__":
    membership()
    for d in 9, 14, 20:
        for design in design1, design2:
            support(design, d)
