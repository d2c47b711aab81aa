import itertools

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

import setgeom as sg
from tests import referees, shapes
from tests.samples import design1, design2
from tests.shapes import METHODS, ball, fitted, ring


def checked(s, norm=2, **options):
    found = sg.diameter(s, norm, **options)
    assert found.lower == found.value <= found.upper
    if found.witness is not None:
        assert s.contains(np.array(found.witness)).all()
        assert shapes.length(np.subtract(*found.witness), norm) == pytest.approx(found.value)
    return found


@pytest.mark.parametrize(
    ("s", "truth"),
    [
        (shapes.TRIANGLE, 1),
        (ring(9, 10), 20),
        (ring(1, 2, [0, 0, 0]), 4),
        (shapes.CAPS, 4),
        (shapes.SLIVER, 2 * (1 - 0.9995**2) ** 0.5),
        (ball(1) & shapes.HALF_PLANE, 2),
        (ball(1, (1e8, 0)), 2),
        (shapes.simplex(6), 2**0.5),
        (shapes.four_ball(), 2**1.25),
        (shapes.SEGMENT, 8**0.5),
        (shapes.POINT, 0),
        (shapes.EMPTY, 0),
        (shapes.PARABOLA, np.inf),
        (shapes.QUADRANT, np.inf),
        (shapes.strip(0, 1), np.inf),
        (sg.section(sg.Quadric(np.eye(5), np.zeros(5), -4), {0: 1}), 12**0.5),
    ],
)
def test_known_diameters(s, truth):
    found = checked(s)
    assert found.status == "exact"
    assert found.value == pytest.approx(truth, rel=1e-6)


def test_other_norms():
    assert checked(shapes.TRIANGLE + [3, 1], np.inf).value == pytest.approx(1)
    assert checked(shapes.EMPTY, np.inf).value == 0
    assert checked(shapes.strip(0, 1), np.diag([4.0, 0.0])).value == pytest.approx(2)
    shape = np.array([[4, 1.0], [1, 1]])
    assert checked(sg.Ellipsoid([1, 2], shape), np.linalg.inv(shape)).value == pytest.approx(2)


@pytest.mark.parametrize("d", [2, 5, 13])
def test_parallelotopes_against_every_vertex(d):
    matrix = np.random.default_rng(d).normal(size=(d, d))
    s = matrix @ sg.Box(-np.ones(d), np.ones(d))
    vertices = np.array(list(itertools.product([-1, 1], repeat=d))) @ matrix.T
    truth = 2 * np.linalg.norm(vertices, axis=1).max()
    found, hurried = checked(s), checked(s, max_nodes=0)
    assert found.status == "exact"
    assert found.value == pytest.approx(truth)
    assert hurried.lower <= truth * (1 + 1e-12) <= hurried.upper * (1 + 2e-12) <= 1.26 * truth


@pytest.mark.parametrize("method", METHODS)
def test_papers_sets_are_exact_in_few_dimensions(method):
    s = METHODS[method](fitted(400, 2))
    members, step = shapes.grid_members(s)
    sampled = pdist(members[ConvexHull(members).vertices]).max()
    found = checked(s)
    assert found.status == "exact"
    assert sampled * (1 - 1e-14) <= found.upper <= sampled + 4 * step
    s = METHODS[method](fitted(2000, 3))
    assert checked(s).status == "exact"
    widths = [interval.width for interval in sg.project(s, np.eye(3))]
    assert checked(s, np.inf).value == pytest.approx(max(widths), rel=1e-5)


def test_sen_brackets_its_farthest_vertices():
    X, y = design2(2000, 6)
    fit = sg.Linear(X, y).fit()
    split = referees.Split(X, y, fit.pilot_mask)
    truth = pdist(list(split.sen_vertices(split.Q, referees.sidak(6, 0.05)))).max()
    found = checked(sg.sen(fit, critical="sidak"))
    assert 0.99 * truth <= found.lower <= found.upper
    assert truth <= found.upper * (1 + 1e-9)


@pytest.mark.parametrize("design", [design1, design2])
@pytest.mark.parametrize(
    ("method", "d"), [("SeN", 20), ("SpN", 20), ("SpN", 95), ("GaN", 4), ("GaN", 95)]
)
def test_brackets_are_within_fifteen_percent(method, d, design):
    found = checked(METHODS[method](fitted(2000, d, design=design)))
    assert found.upper <= 1.15 * found.lower
    assert found.status == "exact" or (method, d) != ("SpN", 20)


def test_a_search_without_proof_is_local():
    found = checked(sg.LevelSet(lambda x: (x**4).sum() - 1, [0, 0]))
    assert (found.status, found.upper) == ("local", np.inf)
    assert found.value == pytest.approx(2**1.25)


def test_turning_and_rescaling_change_nothing():
    s = sg.gan(fitted(200, 2))
    moved = 1e-7 * shapes.TURN @ s + [1e-3, 0]
    assert checked(moved).value == pytest.approx(1e-7 * checked(s).value, rel=1e-6)


@pytest.mark.parametrize("norm", [3, "two", None, np.eye(3), -np.eye(2), np.zeros((2, 2))])
def test_bad_norms(norm):
    with pytest.raises(sg.InputError, match="norm"):
        sg.diameter(ball(1), norm)
