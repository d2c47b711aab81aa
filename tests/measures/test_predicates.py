"""Emptiness, boundedness and inclusion."""

import cvxpy as cp
import numpy as np
import pytest

import setgeom as sg
from tests.planar import ball, beyond, convex_pair, moon, ring

BLOB = sg.LevelSet(lambda v: (v**4).sum() - 1, [0, 0])
SQUARE = sg.Box([-1, -1], [1, 1])


def test_emptiness():
    assert sg.is_empty(ball([0, 0]) & beyond([0, 0], 1.01))
    assert sg.is_empty((ball([0, 0]) | ball([5, 0])) & ball([2.5, 0]))
    assert not sg.is_empty(ball([0, 0]) & ball([2, 0])) and not sg.is_empty(BLOB)
    with pytest.raises(sg.UndecidableError):
        sg.is_empty(BLOB & ball([5, 5]))


def test_boundedness():
    parabola = sg.Quadric([[1, 0], [0, 0]], [0, -1], 0)
    assert not any(map(sg.is_bounded, [parabola, BLOB | parabola, sg.Box([0, 0], [1, np.inf])]))
    assert all(map(sg.is_bounded, [parabola & (1 - parabola), BLOB & SQUARE, sg.Box([1], [0])]))
    with pytest.raises(sg.UndecidableError):
        sg.is_bounded(BLOB)


@pytest.mark.parametrize("a", [BLOB, moon()[0], SQUARE + ball([0, 0]), SQUARE | ball([3, 0])])
def test_inclusions_that_hold_by_construction(a):
    b = ball([1, 0])
    for small, large in (a, a), (a & b, a), (a, a | b), (a, sg.hull(a)), (a, a + b), (a + b, b + a):
        assert sg.is_subset(small.labelled("copy"), large)


@pytest.mark.parametrize("dim", [2, 3, 8])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_sets_that_touch_from_inside(dim, scale):
    origin = np.zeros(dim)
    cube, half = sg.Box(origin - 1, 1), ball(np.eye(dim)[0] / 2, 0.5)
    pairs = (ball(origin), cube), (cube, ball(origin, dim**0.5)), (half, ball(origin))
    for small, large in (*pairs, (ball(origin), ball(origin)), (half, beyond(-np.eye(dim)[0], 1))):
        assert sg.is_subset(small * scale, large * scale)
    for small, large in pairs:
        assert not sg.is_subset(small * scale * (1 + 1e-6), large * scale)


def test_a_set_may_need_several_pieces_of_a_union():
    left, right = sg.Box([-1, -1], [0, 1]), sg.Box([0, -1], [1, 1])
    assert sg.is_subset(ball([0, 0]), left | right) and sg.is_subset(SQUARE, left | right)
    assert not sg.is_subset(ball([0, 0]), left | (right + [1e-4, 0]))
    assert sg.is_subset(ball([0, 0], 1.9), ring()[0] | ball([0, 0], 1.6))
    assert not sg.is_subset(ball([0, 0], 1.9), ring()[0] | ball([0, 0], 1.49))


@pytest.mark.parametrize("far", [1e6, 1e9, 1e20])
def test_a_huge_set_hides_no_small_one(far):
    quadrant = sg.Box([0, -1], [far, 1])
    for large in quadrant, quadrant | ball([0, 9]):
        assert sg.is_subset(ball([1, 0]), large) and not sg.is_subset(ball([0.99, 0]), large)


def test_flat_unbounded_and_empty_sets():
    segment, line = sg.Box([0, 0], [1, 0]), sg.Box([-np.inf, 0], [np.inf, 0])
    half, empty = sg.Polyhedron([[0, 1]], [0]), sg.Box([1, 1], [0, 0])
    for small, large in (segment, line), (line, half), (empty, segment), (segment, SQUARE):
        assert sg.is_subset(small, large) and not sg.is_subset(large, small)
    assert not sg.is_subset(segment + [0, 1e-6], line)


def test_convex_sets_without_quadratics():
    x = cp.Variable(2)
    soft = sg.ConvexSet(x, [cp.log_sum_exp(cp.hstack([x, -x])) <= 2])
    assert sg.is_subset(ball([0, 0]), soft) and not sg.is_subset(ball([0, 0], 2), soft)
    assert sg.is_subset(SQUARE, sg.hull(ring()[0])) and sg.is_subset(soft, ball([0, 0], 3))
    with pytest.raises(sg.UndecidableError):
        sg.is_subset(BLOB, ball([0, 0], 3))
    assert not sg.is_subset(BLOB, ball([0, 0]))


@pytest.mark.parametrize("seed", range(6))
def test_inclusion_against_shapely(seed):
    rng = np.random.default_rng(seed)
    (a, A), (b, B), (c, C) = (convex_pair(rng) for _ in range(3))
    small = a * 0.3
    shape = sg.polygon(small)
    for large, region in (b, B), (b | c, B | C), (sg.hull(b | c), (B | C).convex_hull):
        assert sg.is_subset(small, large) == region.contains(shape)
    assert sg.is_subset(a, b | c) == (B | C).contains(A)


@pytest.mark.parametrize("family", [None, "logistic"])
def test_the_bias_corrected_set_lies_in_the_studentized_one(family):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X.sum(axis=1) / 2 + rng.normal(size=400)
    fit = (sg.GLM(X, y > 0, family) if family else sg.Linear(X, y)).fit()
    assert sg.is_subset(sg.bias_corrected(fit), sg.studentized(fit))
    assert sg.is_subset(sg.studentized(fit, 0.1), sg.studentized(fit, 0.05))
    assert not sg.is_subset(sg.studentized(fit), sg.bias_corrected(fit))


def test_a_set_that_is_built_twice_lies_in_itself():
    rng = np.random.default_rng(0)
    fit = sg.Linear(rng.normal(size=(200, 2)), rng.normal(size=200)).fit()
    assert sg.is_subset(sg.gan(fit), sg.gan(fit))
    assert not sg.is_subset(sg.gan(fit), sg.gan(fit, 0.2))


def test_bad_arguments():
    for wrong in [0, 0], sg.Box([0], [1]):
        with pytest.raises(sg.InputError):
            sg.is_subset(SQUARE, wrong)
