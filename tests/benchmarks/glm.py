"""Logistic intervals beside SLSQP and MINOS, and their cost as the rows grow."""

from pathlib import Path

import numpy as np
import pandas as pd
from iminuit import Minuit
from scipy import optimize, special, stats

import setgeom as sg
from tests.benchmarks.timing import report, seconds
from tests.curved import sample


def slsqp_table(X, y):
    """The leave-out ends, unproved: whitened coordinates, analytic gradients and one good start."""
    (n, d), theta = X.shape, np.zeros(X.shape[1])
    for _ in range(7):
        mean = special.expit(X @ theta)
        information = X.T * (mean * (1 - mean)) @ X
        theta = theta - np.linalg.solve(information, (mean - y) @ X)
    white = np.linalg.inv(np.linalg.cholesky(information)).T
    rows, eta, variance = X @ white, X @ theta, mean * (1 - mean)
    turned = rows / (1 - variance * np.vecdot(rows, rows))[:, None]
    changes = turned * (mean - y)[:, None]
    values, axes = np.linalg.eigh(changes.T @ changes)
    ridged, tail = values + values.mean() * (1 + d / n) ** 2, np.log(200)
    shares = values / ridged
    square = shares.sum() + 2 * (tail * shares @ shares) ** 0.5 + 2 * tail * shares.max()
    ball, student = axes * np.sqrt(square * ridged), stats.t.isf(0.0225, n - 1)
    moves, ends = rows @ ball, np.empty((d, 2))
    for j, column in enumerate(white):
        hessian = rows.T * (variance * (1 - 2 * mean) * (rows @ column)) @ rows
        weights = turned @ column - np.vecdot(turned @ hessian, changes)
        scores = weights * (mean - y)
        scores -= scores.mean()
        skew = (scores**3).sum() / (scores @ scores) ** 1.5 * (2 * student**2 + 1) / 2
        for side, sign in enumerate((-1, 1)):
            limit = student + max(-sign * skew, 0)
            limit *= (n / (n - 1 + limit**2)) ** 0.5
            aim = sign * column @ ball / np.linalg.norm(column @ ball)
            best = slsqp_end(
                aim, moves, eta, y, sign * weights, limit, student / (2 * square) ** 0.5
            )
            ends[j, side] = theta[j] + column @ ball @ best
    return ends


def slsqp_end(aim, moves, eta, y, weights, limit, height):
    def room(v):
        scores = weights * (special.expit(eta + moves @ v) - y)
        return np.array([limit - scores.sum() / np.sqrt(scores @ scores), 1 - v @ v])

    def slopes(v):
        mean = special.expit(eta + moves @ v)
        scores = weights * (mean - y)
        square = scores @ scores
        rates = weights * mean * (1 - mean) * (1 - scores.sum() / square * scores)
        return np.array([-(rates @ moves) / square**0.5, -2 * v])

    limits = {"type": "ineq", "fun": room, "jac": slopes}
    options = {"jac": lambda v: -aim, "constraints": limits, "options": {"ftol": 1e-8}}
    return optimize.minimize(lambda v: -aim @ v, height * aim, method="SLSQP", **options).x


def minos_table(X, y):
    def loss(theta):
        eta = X @ theta
        return np.log1p(np.exp(eta)).sum() - y @ eta

    def gradient(theta):
        return (1 / (1 + np.exp(-(X @ theta))) - y) @ X

    minuit = Minuit(loss, np.zeros(X.shape[1]), grad=gradient)
    minuit.errordef, minuit.strategy = Minuit.LIKELIHOOD, 0
    errors = minuit.migrad().minos(cl=0.95).merrors.values()
    return np.array([[end.min + end.lower, end.min + end.upper] for end in errors])


def default_intervals(n, d):
    X, y = sample("logistic", n, d)

    def ours():
        return sg.intervals(sg.GLM(X, y).fit())[["low", "high"]].to_numpy()

    proved, attained, time = ours(), slsqp_table(X, y), seconds(ours)
    assert (np.diff(attained) > 0.95 * np.diff(proved)).all()
    assert ((proved - attained) * [-1, 1] > 0).all()
    work = f"Logistic default intervals, proved, N = {n:,}, d = {d}"
    report(f"{work}, beside SLSQP", time, seconds(lambda: slsqp_table(X, y)), 1)
    report(f"{work}, beside MINOS", time, seconds(lambda: minos_table(X, y)), 2)


def profile_intervals(n, d):
    X, y = sample("logistic", n, d)

    def ours():
        region = sg.likelihood_ratio(sg.GLM(X, y).fit(pilot=0), df=1)
        return np.array([tuple(found) for found in sg.project(region, np.eye(d))])

    np.testing.assert_allclose(ours(), minos_table(X, y), atol=5e-3)
    peer = seconds(lambda: minos_table(X, y))
    report(f"Logistic profile intervals, N = {n:,}, d = {d}", seconds(ours), peer, 2)


def gaps():
    """How much wider the proved ends are than the attained ones."""
    frame = pd.read_csv(Path(__file__).parents[2] / "examples/data/anes96.csv")
    nine = " + ".join(frame.columns.drop("vote"))
    for name, model in {
        "N = 2,000, d = 20": sg.GLM(*sample("logistic", 2000, 20)),
        "three covariates": sg.GLM.from_formula("vote ~ selfLR + age + educ", frame),
        "nine covariates": sg.GLM.from_formula(f"vote ~ {nine}", frame),
    }.items():
        fit = model.fit()
        found = [sg.interval(fit, contrast) for contrast in np.eye(model.dim)]
        shares = [each.width / np.ptp(each.inner) - 1 for each in found]
        print(f"| {name} | {np.median(shares):.1%} | {max(shares):.1%} |", flush=True)


def growth(n, d):
    X, y = sample("logistic", n, d)
    default = seconds(lambda: sg.intervals(sg.GLM(X, y).fit()), repeats=2)
    profile = seconds(
        lambda: sg.project(sg.likelihood_ratio(sg.GLM(X, y).fit(pilot=0), df=1), np.eye(d)), 2
    )
    print(f"N = {n:,}, d = {d}: default {default:.3f} s, profile {profile:.3f} s", flush=True)


if __name__ == "__main__":
    default_intervals(2000, 20)
    gaps()
    profile_intervals(2000, 20)
    profile_intervals(2000, 5)
    for rows in (10_000, 100_000, 1_000_000):
        growth(rows, 20)
