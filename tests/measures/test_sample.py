"""Samples are members, and follow the uniform law."""

import numpy as np
import pytest
from scipy import stats

import setgeom as sg
from tests.planar import ball, beyond, ring


def uniform(values):
    return stats.kstest(values, "uniform").pvalue > 1e-3


def drawn(s, size=600):
    points = sg.sample(s, size)
    assert points.shape == (size, s.dim) and s.contains(points).all()
    return points


def test_a_hole_and_a_seed():
    s = ring()[0]
    assert uniform(((drawn(s) ** 2).sum(axis=1) - 2.25) / 1.75)
    assert (sg.sample(s, 5, rng=3) == sg.sample(s, 5, rng=3)).all()
    assert (sg.sample(s, 5, rng=3) != sg.sample(s, 5, rng=4)).all()
    assert sg.sample(s, 0).shape == (0, 2)


def test_a_union_counts_an_overlap_once_and_a_flat_piece_not_at_all():
    s = sg.Box([0, 0], [3, 1]) | sg.Box([1, 0], [4, 1]) | sg.Box([100, 0], [101, 1])
    x = drawn(s | sg.Box([0, 5], [9, 5]))[:, 0]
    assert uniform(np.where(x > 50, x - 96, x) / 5)


def test_flat_sets():
    triangle = sg.Polyhedron([*-np.eye(3), [1, 1, 1], [-1, -1, -1]], [0, 0, 0, 1, -1])
    assert uniform((1 - drawn(triangle)[:, 0]) ** 2)
    x, y = drawn(sg.Box([0, 0], [3, 0]) | sg.Box([0, 0], [0, 1])).T
    assert uniform((x - y + 1) / 4)
    assert set(drawn(sg.Box([1], [1]) | sg.Box([2], [2]))[:, 0]) == {1, 2}


def test_twenty_dimensions():
    origin = np.zeros(20)
    assert uniform(np.linalg.norm(drawn(ball(origin)), axis=1) ** 20)
    points = drawn(sg.Polyhedron([*-np.eye(20), origin + 1], [*origin, 1]), 250)
    assert uniform((1 - points[:, 3]) ** 20) and uniform(points.sum(axis=1) ** 20)
    corner = ball(origin) & beyond(origin, 0.9) & sg.Box(origin, 2)
    radii = np.linalg.norm(drawn(corner, 250), axis=1)
    assert uniform((radii**20 - 0.9**20) / (1 - 0.9**20))


def test_sums_products_and_level_sets():
    assert uniform(((drawn(ball([0, 0]) + ball([0, 0]))) ** 2).sum(axis=1) / 4)
    assert uniform(drawn(sg.product(ring()[0], sg.Box([0], [1])))[:, 2])
    assert uniform((drawn(sg.LevelSet(lambda v: (v**4).sum() - 1, [0, 0])) ** 4).sum(axis=1) ** 0.5)


@pytest.mark.parametrize(
    ("s", "size", "cause"),
    [
        (sg.Box([1], [0]), 1, "empty"),
        (ball([0, 0]) | beyond([0, 0], 3), 1, "unbounded"),
        (sg.LevelSet(lambda v: v[0] ** 2 - 1 - v[1], [0, 0]), 1, "unbounded"),
        (ball([0, 0]) & beyond([0, 0], 1), 1, "no volume"),
        (sg.Polyhedron(np.vstack([-np.eye(81), np.ones(81)]), np.eye(82)[-1]), 1, "80 dim"),
        (ball([0]), -1, "size"),
        (ball([0]), 2.5, "size"),
        (ball([0]), 10**12, "at most"),
    ],
)
def test_refusals(s, size, cause):
    with pytest.raises(sg.SetgeomError, match=cause):
        sg.sample(s, size)
