"""The distance between two sets, and the 1-norm."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
import shapely

import setgeom as sg
from tests.planar import ball, convex_pair, moon, ring


@pytest.mark.parametrize("seed", range(4))
def test_against_shapely(seed):
    rng = np.random.default_rng(seed)
    (a, A), (b, B), (c, C) = (convex_pair(rng) for _ in range(3))
    far, FAR = [convex_pair(rng), moon()][seed % 2]
    for s, shape in (a, A), (b | c, B | C):
        for shift in 0, 7:
            found = sg.distance(s, far + [shift, 0])
            moved = shapely.transform(FAR, lambda p, shift=shift: p + [shift, 0])
            assert found.status == "exact"
            assert found.value == pytest.approx(shape.distance(moved), abs=1e-3)
            first, second = found.witness
            assert s.contains(first) and far.contains(second - [shift, 0])
            assert np.linalg.norm(first - second) == pytest.approx(found.value)


def test_a_set_in_the_hole_of_another():
    found = sg.distance(ring()[0], ball([0.2, 0], 0.5))
    assert found.status == "exact" and found.value == pytest.approx(0.8, abs=1e-5)


def test_unbounded_sets():
    below, bowl = sg.Polyhedron([[0, 1]], [-1]), sg.Quadric([[1, 0], [0, 0]], [0, -1], 0)
    for a, b, length in (below, bowl, 1), (below, -below, 2):
        found = sg.distance(a, b)
        assert found.status == "exact" and found.value == pytest.approx(length, abs=1e-5)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.parametrize("dim", [2, 5, 14])
def test_against_cvxpy(norm, dim):
    rng = np.random.default_rng(dim)
    root, center = rng.normal(size=(dim, dim)), np.full(dim, 9.0)
    rows = np.vstack([rng.normal(size=(dim, dim)), np.eye(dim), -np.eye(dim)])
    oval, cell = sg.Ellipsoid(center, root @ root.T), sg.Polyhedron(rows, np.ones(3 * dim))
    u, y = cp.Variable(dim), cp.Variable(dim)
    limits, x = [cp.norm(u) <= 1, rows @ y <= 1], center + root @ u
    for a, b, move in (oval, cell, x - y), (cell, center, y - center), (oval, -center, x + center):
        found = sg.distance(a, b, norm)
        wanted = cp.Problem(cp.Minimize(cp.norm(move, norm)), limits).solve(cp.CLARABEL)
        assert found.status == "exact" and found.value == pytest.approx(wanted, rel=1e-5)


def test_the_one_norm_in_other_measures():
    root = np.random.default_rng(0).normal(size=(4, 4))
    widest = 2 * max(np.linalg.norm(np.array(s) @ root) for s in product([-1, 1], repeat=4))
    square = sg.Box([-1, -1], [1, 1])
    cases = [
        (sg.diameter(sg.Ellipsoid(np.zeros(4), root @ root.T), 1), widest),
        (sg.diameter(sg.Box(np.zeros(30), 2), 1), 60),
        (sg.distance(ring()[0], [0.1, 0], 1), 1.4),
        (sg.hausdorff(square, ball([0, 0]), norm=1), 2 - 2**0.5),
        (sg.hausdorff(square, square + [2, 3], norm=1), 5),
        (sg.hausdorff(ball(np.zeros(5), 2), ball(np.zeros(5)), norm=1), 5**0.5),
    ]
    for found, wanted in cases:
        assert found.lower - 1e-6 <= wanted <= found.upper + 1e-6
        assert found.value == pytest.approx(wanted, rel=1e-4)


def test_a_huge_limit_blurs_no_distance():
    strip = sg.Polyhedron([[1, 0], [-1, 0], [0, 1], [0, -1]], [1e20, 3, 1, 0])
    assert sg.distance(strip, [-50, 0]).value == pytest.approx(47)
    assert sg.distance(strip, [3e20, 0]).value == pytest.approx(2e20)
    assert sg.distance(strip, sg.Box([-51, 0], [-50, 1])).lower == pytest.approx(47)
    found = sg.hausdorff(sg.Ellipsoid([-50, 0], np.eye(2)), strip, directed=True)
    assert found.lower <= 48 + 1e-9 and found.upper == pytest.approx(48)
