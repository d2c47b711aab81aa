"""Every route, alone, on every problem with a known answer that it accepts."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize, stats

import setgeom as sg
from setgeom.inference import normalized
from setgeom.sets.problem import Problem
from setgeom.sets.shape import Shape
from setgeom.solvers import ladder
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Linear, Paired, Radical
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.table import Cut
from tests import curved, instruments, referees, samples

C = np.array([0.6, 0.8])
DISC = sg.Ellipsoid([0, 0], np.eye(2))
Z = stats.norm.isf(0.025)


def polar_support(room, center, basis):
    """The largest C'x over a set that is star-shaped about `center`, from its raw definition."""

    def height(angle):
        step = basis @ [np.cos(angle), np.sin(angle)]
        grid = np.geomspace(1e-3, 40, 40)
        last = max(i for i, t in enumerate(grid[:-1]) if i == 0 or room(center + t * step) >= 0)
        if room(center + grid[last] * step) < 0:
            return C @ center
        end = optimize.brentq(lambda t: room(center + t * step), *grid[last : last + 2], xtol=1e-13)
        return C @ (center + end * step)

    angles = np.linspace(0, 2 * np.pi, 48)
    best = angles[np.argmax([height(angle) for angle in angles])]
    for width in 0.14 * 0.25 ** np.arange(12):
        best = max(best + width * np.linspace(-1, 1, 9), key=height)
    return height(best)


def linear():
    X, y = samples.design2(400, 2)
    mask = np.arange(400) < 200
    raw = referees.Split(X, y, mask)
    return sg.Linear(X, y).fit(mask), raw, raw.whitener(0.5)


def logistic():
    X, y = curved.sample("logistic", 400, 2)
    fit = sg.GLM(X, y).fit(np.arange(400) < 200)
    return fit, X[200:], y[200:]


def sen():
    fit, raw, _ = linear()
    return sg.sen(fit, critical=2.0), max(C @ v for v in raw.sen_vertices(raw.Q, 2.0))


def gan():
    fit, raw, W = linear()

    def room(theta):
        move = theta - raw.pilot
        level = move @ raw.moments(theta).mean(axis=0)
        return Z * (raw.moments(raw.pilot) @ move).std() - raw.n**0.5 * level

    return sg.gan(fit), polar_support(room, raw.pilot, W)


def table(method):
    fit, raw, W = linear()
    ball, inverse = sg.score_ellipsoid(fit, 1e-3), np.linalg.inv(raw.whitener(1e-3))

    def room(theta):
        statistic = getattr(raw, method)(theta, C @ raw.Q)[0]
        return min(Z - abs(statistic), 1 - np.linalg.norm(inverse @ (theta - raw.center)))

    form = Cut(ball.form, normalized.slabs(fit, C[None], 0.05, method).seen(ball.frame))
    return Shape(ball.frame, form), polar_support(room, raw.center, W), Paired(C[None])


def skewed_slabs(slopes):
    """Two slabs in the unit disc, whose upper sides are the narrow ones."""
    rng = np.random.default_rng(0)
    rows, loadings = rng.normal(size=(30, 3)), rng.normal(size=(30, 2)) / 6
    means, ratios = np.column_stack([slopes, [0, 0]]), np.array([1.5, 1.2])

    def room(point):
        levels = slopes @ point
        spreads = np.linalg.norm(rows @ [*point, 1] * loadings.T, axis=1)
        return min(*(spreads - levels), *(ratios * spreads + levels), 1 - point @ point)

    form = Cut(DISC.form, Scores(means, rows, loadings, None, ratios))
    return Shape(DISC.frame, form), polar_support(room, np.zeros(2), np.eye(2) / 4)


def logistic_sen(paired):
    fit, X, y = logistic()
    center, ball = fit.evaluation_estimate, sg.Ellipsoid(fit.evaluation_estimate, np.eye(2) / 4)
    Q = np.linalg.inv(fit.jacobian(fit.pilot_estimate, "pilot"))

    def room(theta):
        scores = X * (1 / (1 + np.exp(-X @ theta)) - y)[:, None] @ (C[None] @ Q if paired else Q).T
        slack = Z - np.abs(200**0.5 * scores.mean(axis=0) / scores.std(axis=0)).max()
        return min(slack, 0.5 - np.linalg.norm(theta - center)) if paired else slack

    answer = polar_support(room, center, np.eye(2) / 20)
    if not paired:
        return sg.sen(fit, critical=Z), answer
    form = Cut(ball.form, normalized.slabs(fit, C[None], 0.05, "sen").seen(ball.frame))
    return Shape(ball.frame, form), answer, Paired(C[None])


def logistic_sen_in_a_box():
    region, answer, *_ = problem("logistic sen")
    return region & sg.Box([-4, -4], [4, 4]), answer


def universal():
    fit, X, y = logistic()

    def loss(theta):
        return (np.logaddexp(0, X @ theta) - y * (X @ theta)).sum()

    top = loss(fit.pilot_estimate) + np.log(20)
    answer = polar_support(lambda t: top - loss(t), fit.evaluation_estimate, np.eye(2) / 20)
    return sg.universal(fit), answer


def anderson_rubin():
    X, y, Z_ = instruments.instrumented(m=2, k=3)
    fit = sg.IV(X, y, Z_).fit(pilot=0)
    region, raw = sg.anderson_rubin(fit), instruments.Raw(X, y, Z_)
    return region, polar_support(raw.slack, fit.estimate[fit.model.endogenous], np.eye(2) / 20)


def exponential_cone():
    x = cp.Variable(2)
    return sg.ConvexSet(x, [cp.log_sum_exp(x) <= 0, x >= -9]), C @ np.log(C / C.sum())


def farthest(region, answer):
    """The largest distance from the origin."""
    return region, answer, Radical(np.zeros((1, 3)), np.diag([1.0, 1.0, 0.0])[None])


PROBLEMS = {
    "ellipse": lambda: (sg.Ellipsoid([1, 2], np.diag([4, 9])), 2.2 + np.hypot(1.2, 2.4)),
    "box": lambda: (sg.Box([0, -1], [2, 3]), 3.6),
    "point": lambda: (sg.Box([1, 2], [1, 2]), 2.2),
    "paraboloid": lambda: (sg.Quadric([[1, 0], [0, 0]], [0, 1], 0), 0.36 / 3.2),
    "triangle": lambda: (sg.Polyhedron([[-1, 0], [0, -1], [1, 1]], [0, 0, 1]), 0.8),
    "lens": lambda: (DISC & (DISC + [-1, 0]), 0.4),
    "crescent": lambda: (DISC & sg.Quadric(-np.eye(2), 2 * C, 0), 0.5),
    "exponential cone": exponential_cone,
    "4-norm ball": lambda: (
        sg.LevelSet(lambda x: (x**4).sum() - 1, [0, 0], lambda x: 4 * x**3, convex=True),
        np.linalg.norm(C, 4 / 3),
    ),
    "far corner": lambda: farthest(sg.Box([0, -1], [4, 3]), 5.0),
    "far end of an ellipse": lambda: farthest(sg.Ellipsoid([1, 0], np.diag([4, 1])), 3.0),
    "sen": sen,
    "gan": gan,
    "sen slab": lambda: table("sen"),
    "spn slab": lambda: table("spn"),
    "skewed corner": lambda: skewed_slabs(4 * np.eye(2)),
    "skewed face": lambda: skewed_slabs(np.array([4 * C, [0.1, 0]])),
    "logistic sen": lambda: logistic_sen(False),
    "logistic sen in a box": logistic_sen_in_a_box,
    "logistic slab": lambda: logistic_sen(True),
    "logistic universal": universal,
    "anderson-rubin": anderson_rubin,
}


@cache
def problem(name):
    region, answer, *objective = PROBLEMS[name]()
    return region, answer, objective[0] if objective else Linear(C[None])


def accepted(route):
    for name in PROBLEMS:
        region, answer, objective = problem(name)
        if route.takes(Problem(region, region.chart), objective):
            yield name, region, answer, objective


@pytest.mark.parametrize("route", ladder.ROUTES, ids=lambda route: route.name)
def test_a_route_brackets_every_answer_that_it_accepts(route):
    closed, limits = [], Limits(max_nodes=2000 if route.name == "boxes" else None)
    for name, region, answer, objective in accepted(route):
        chart, view = region.chart, Problem(region, region.chart)

        def solve(inner, view=view, chart=chart):
            return route.solve(view, inner, Bounds.unknown(len(inner), chart.rank), limits)

        if isinstance(objective, Linear):
            found = chart.reach(objective.directions, lambda c, o=objective: solve(type(o)(c)))
        else:
            found = solve(objective.substitute(chart.center, chart.basis))
            found.points = chart.outward(found.points)
        slack = 1e-6 * max(chart.scale(C), 1e-3)
        assert found.lower[0] - slack <= answer <= found.upper[0] + slack, name
        if np.isfinite(found.lower[0]):
            assert region.contains(found.points[0]), name
            assert objective.values(found.points)[0, 0] == pytest.approx(found.lower[0]), name
        closed.append(min(answer - found.lower[0], found.upper[0] - answer) <= 10 * slack)
    assert any(closed), "no problem shows what this route is for"


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_ladder_attains_every_answer(name):
    region, answer, objective = problem(name)
    found = region.maximize(objective, Limits())
    assert found.lower[0] == pytest.approx(answer, abs=1e-5 * max(region.chart.scale(C), 1e-3))
