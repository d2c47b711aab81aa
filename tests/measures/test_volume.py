import math

import numpy as np
import pytest
from scipy.special import betainc

import setgeom as sg
from tests import referees, shapes
from tests.samples import design1, design2
from tests.shapes import METHODS, ball, fitted, ring


def log_ball(d, radius=1.0):
    return d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1) + d * math.log(radius)


@pytest.mark.parametrize(
    ("s", "truth"),
    [
        (ball(1, [0] * 350), log_ball(350)),
        (ball(1e4, [0] * 100), log_ball(100, 1e4)),
        (sg.section(ball(2, [0, 0, 0]), {0: 1}), math.log(3 * math.pi)),
        (sg.Quadric(np.diag([1, 4]), [0, 0], -1), math.log(math.pi / 2)),
        (sg.Polyhedron(np.vstack([shapes.TURN, -shapes.TURN]), [1, 2, 3, 4]), math.log(24)),
        (sg.Box([0, 0], [2, 2]) & sg.Box([1, -1], [5, 1.5]), math.log(1.5)),
        (ring(1, 2, [0]), math.log(2)),
        (shapes.EMPTY, -np.inf),
        (shapes.SEGMENT, -np.inf),
        (ball(1) & ball(1, (2, 0)), -np.inf),
        (shapes.PARABOLA, np.inf),
        (shapes.QUADRANT, np.inf),
        (shapes.outside(1), np.inf),
        (shapes.strip(0, 1) & shapes.outside(1), np.inf),
    ],
)
def test_exact_volumes(s, truth):
    found = sg.log_volume(s)
    assert found.status == "exact"
    assert found.lower == found.upper == found.value == pytest.approx(truth)
    assert sg.effective_width(s).value == pytest.approx(math.exp(truth / s.dim))


def test_sampled_intervals_cover():
    shell = sg.Box(-np.ones(12), np.ones(12)) & shapes.outside(0.9, [0] * 12)
    caps = 8 * math.atan(0.6**0.5) - 2 * math.asinh(1.5**0.5)
    known = [
        (shapes.TRIANGLE, math.log(3**0.5 / 4)),
        (ring(9, 10), math.log(19 * math.pi)),
        (ball(2) & shapes.outside(1, (0.9, 0)), math.log(3 * math.pi)),
        (shapes.CAPS, math.log(caps)),
        (shapes.SLIVER, math.log(2 * math.acos(0.9995) - 0.9995 * (4 - 1.999**2) ** 0.5)),
        (shapes.simplex(4), -math.log(24)),
        (shell, math.log(2**12 - math.exp(log_ball(12, 0.9)))),
        (ball(1, [0] * 30) & sg.Polyhedron(np.eye(2, 30), [0, 0]), log_ball(30) - math.log(4)),
    ]
    misses = 0
    for s, truth in known:
        found = [sg.log_volume(s, seed, rtol=0.03) for seed in range(20)]
        assert {bracket.status for bracket in found} == {"sampled"}
        misses += sum(not bracket.lower <= truth <= bracket.upper for bracket in found)
    assert misses <= 5  # of 160: true 99% intervals miss more in under 1% of runs


def test_annealing_measures_a_simplex():
    found = sg.log_volume(shapes.simplex(20))
    assert found.lower <= -math.lgamma(21) <= found.upper <= found.lower + 20 * 0.02


def test_a_thin_level_set():
    s = sg.LevelSet(lambda x: np.array([x @ x - 100, 81 - x @ x]), [9.5, 0])
    found = sg.log_volume(s, rtol=0.05)
    assert found.lower <= math.log(19 * math.pi) <= found.upper
    runaway = sg.log_volume(sg.LevelSet(lambda x: x[0] ** 2 - x[1], [0, 1]))
    assert (runaway.status, runaway.upper) == ("local", np.inf)
    assert np.isfinite(runaway.value)


def test_sen_against_rejection_of_the_raw_statistic():
    X, y = design2(400, 3)
    fit, limit = sg.Linear(X, y).fit(), referees.sidak(3, 0.05)
    split = referees.Split(X, y, fit.pilot_mask)
    box = 1.6 * split.face_coordinates(split.Q, limit)
    points = split.center + np.random.default_rng(1).uniform(-1, 1, (8000, 3)) @ box.T
    share = np.mean([np.abs(split.sen(point, split.Q)).max() <= limit for point in points])
    found = sg.log_volume(sg.sen(fit, critical="sidak"))
    assert found.upper - found.lower <= 0.02
    assert found.value == pytest.approx(math.log(8 * share * abs(np.linalg.det(box))), abs=0.06)


@pytest.mark.parametrize("d", [20, 95])
@pytest.mark.parametrize("method", ["GaN", "SeN ∩ SpN"])
def test_effective_width_to_one_percent(method, d):
    s = METHODS[method](fitted(2000, d, design=design1))
    first, second = sg.effective_width(s), sg.effective_width(s, rng=1)
    assert first.status == "sampled"
    assert first.upper <= 1.01 * first.lower
    assert max(first.lower, second.lower) <= min(first.upper, second.upper)


def test_seeds_and_maps():
    s = sg.gan(fitted(200, 2))
    assert sg.log_volume(s, 3) == sg.log_volume(s, 3) != sg.log_volume(s, 4)
    moved = sg.effective_width(1e-9 * shapes.TURN @ s)
    assert moved.value == pytest.approx(1e-9 * sg.effective_width(s).value, rel=1e-9, abs=0)
    assert sg.log_volume(sg.sen(fitted(2000, 95))).value == np.inf
    with pytest.raises(sg.InputError, match="seed"):
        sg.log_volume(s, -1)
    with pytest.raises(sg.InputError, match="only a set"):
        sg.log_volume(sg.Interval(0, 1))


def test_an_unbounded_logistic_set_has_infinite_volume():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(30), rng.normal(size=30)])
    fit = sg.GLM(X, rng.random(30) < 1 / (1 + np.exp(-0.75 * X.sum(axis=1)))).fit()
    found = sg.effective_width(sg.spn(fit))
    assert (found.lower, found.status) == (np.inf, "exact")


@pytest.mark.parametrize("dim", [20, 60])
def test_a_cap_that_lines_through_the_centre_miss(dim):
    cap = sg.Ellipsoid(np.zeros(dim), np.eye(dim)) & sg.Polyhedron(-np.eye(1, dim), [-0.8])
    whole = dim / 2 * math.log(math.pi) - math.lgamma(1 + dim / 2)
    truth = whole + math.log(betainc((dim + 1) / 2, 0.5, 1 - 0.8**2) / 2)
    found = sg.log_volume(cap, rtol=0.05)
    assert found.status == "sampled"
    assert found.lower <= truth <= found.upper
    assert found.value / dim == pytest.approx(truth / dim, abs=0.05)


def test_a_length_far_from_the_origin_is_not_lost_to_rounding():
    far, near = sg.Ellipsoid([1e15], [[0.01]]), sg.Ellipsoid([0], [[0.01]])
    assert sg.effective_width(far).value == pytest.approx(0.2)
    assert sg.effective_width(far | near).value == pytest.approx(0.4)
    assert sg.effective_width(sg.Quadric([[1]], [-2e7], 1e14 - 1)).value == pytest.approx(2, 1e-12)


def test_the_shadow_of_a_convex_level_set_is_squeezed():
    ball = sg.LevelSet(lambda x: x @ x - 1, np.zeros(3), jac=lambda x: 2 * x, convex=True)
    found = sg.log_volume(sg.marginal(ball, [0, 1]))
    assert found.status == "bounded" and found.lower <= np.log(np.pi) <= found.upper
    assert found.upper - found.lower < 0.01
