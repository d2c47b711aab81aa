"""Logistic intervals beside SLSQP and MINOS, and their cost as the rows grow."""

import numpy as np
from iminuit import Minuit

import setgeom as sg
from tests.benchmarks.timing import report, seconds
from tests.curved import Raw, sample


def default_intervals(n, d):
    """The peer works in whitened coordinates with analytic gradients, from one good start."""
    X, y = sample("logistic", n, d)
    pilot = sg.GLM(X, y).fit().pilot_mask

    def ours():
        return sg.intervals(sg.GLM(X, y).fit())[["low", "high"]].to_numpy()

    def peer():
        raw = Raw(X, y, "logistic", pilot)
        return np.array([[-raw.slab_end(-c), raw.slab_end(c)] for c in np.eye(d)])

    np.testing.assert_allclose(ours(), peer(), atol=1e-5)
    report(f"Logistic default intervals, N = {n:,}, d = {d}", seconds(ours), seconds(peer), 5)


def profile_intervals(n, d):
    X, y = sample("logistic", n, d)

    def loss(theta):
        eta = X @ theta
        return np.log1p(np.exp(eta)).sum() - y @ eta

    def gradient(theta):
        return (1 / (1 + np.exp(-(X @ theta))) - y) @ X

    def ours():
        region = sg.likelihood_ratio(sg.GLM(X, y).fit(pilot=0), df=1)
        return np.array([tuple(found) for found in sg.project(region, np.eye(d))])

    def peer():
        minuit = Minuit(loss, np.zeros(d), grad=gradient)
        minuit.errordef, minuit.strategy = Minuit.LIKELIHOOD, 0
        errors = minuit.migrad().minos(cl=0.95).merrors.values()
        return np.array([[end.min + end.lower, end.min + end.upper] for end in errors])

    np.testing.assert_allclose(ours(), peer(), atol=5e-3)
    report(f"Logistic profile intervals, N = {n:,}, d = {d}", seconds(ours), seconds(peer), 2)


def growth(n, d):
    X, y = sample("logistic", n, d)
    default = seconds(lambda: sg.intervals(sg.GLM(X, y).fit()), repeats=2)
    profile = seconds(
        lambda: sg.project(sg.likelihood_ratio(sg.GLM(X, y).fit(pilot=0), df=1), np.eye(d)), 2
    )
    print(f"N = {n:,}, d = {d}: default {default:.3f} s, profile {profile:.3f} s", flush=True)


if __name__ == "__main__":
    default_intervals(2000, 20)
    profile_intervals(2000, 20)
    profile_intervals(2000, 5)
    for rows in (10_000, 100_000, 1_000_000):
        growth(rows, 20)
