import cvxpy as cp
import numpy as np
import pytest

import setgeom as sg
from tests import shapes
from tests.shapes import METHODS, ball, fitted, ring


def checked(s, x, norm=2):
    found = sg.distance(s, x, norm)
    assert 0 <= found.lower <= found.value == found.upper
    assert s.contains(found.witness)
    assert shapes.length(found.witness - x, norm) == pytest.approx(found.value)
    return found


@pytest.mark.parametrize(
    ("s", "x", "norm", "truth"),
    [
        (ring(9, 10), [0, 0], 2, 9),
        (ring(9, 10), [1, 0], np.inf, (161**0.5 - 1) / 2),
        (ring(9, 10), [9.5, 0], 2, 0),
        (shapes.outside(1, [0] * 8), [0.1] + [0] * 7, 2, 0.9),
        (shapes.CAPS, [0, 2], 2, 3**0.5),
        (shapes.TRIANGLE, [0.5, -2], 2, 2),
        (shapes.TRIANGLE, [1e8, 0], 2, 1e8 - 1),
        (shapes.PARABOLA, [0, -1], np.inf, 1),
        (shapes.HALF_PLANE, [1, 1], 2, 2**0.5),
        (shapes.SEGMENT, [1, -1], np.inf, 1),
        (shapes.POINT, [0, 0], 2, 5),
        (shapes.four_ball(), [2, 2], np.inf, 2 - 2**-0.25),
    ],
)
def test_known_distances(s, x, norm, truth):
    found = checked(s, x, norm)
    assert found.status == "exact"
    assert found.value == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize("kind", ["2", "inf", "matrix"])
@pytest.mark.parametrize("seed", range(3))
def test_convex_sets_against_cvxpy(kind, seed):
    rng, d = np.random.default_rng(seed), 3 + 4 * seed
    root, factor, rows = rng.normal(size=(3, d, d))
    norm = {"2": 2, "inf": np.inf, "matrix": factor.T @ factor}[kind]
    x, u = 5 * rng.normal(size=d), cp.Variable(d)
    ellipsoid, faces = sg.Ellipsoid(np.zeros(d), root @ root.T), sg.Polyhedron(rows, np.ones(d))
    curved, flat = [cp.norm(u) <= 1], [rows @ root @ u <= 1]
    for s, constraints in [
        (ellipsoid, curved),
        (faces, flat),
        (ellipsoid & faces, curved + flat),
        (root @ sg.Box(-np.ones(d), np.ones(d)), [cp.abs(u) <= 1]),
    ]:
        apart = root @ u - x
        goal = cp.norm(factor @ apart) if kind == "matrix" else cp.norm(apart, norm)
        truth = cp.Problem(cp.Minimize(goal), constraints).solve(solver="CLARABEL")
        found = checked(s, x, norm)
        assert found.status == "exact"
        assert found.value == pytest.approx(truth, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_papers_sets_against_a_grid(method):
    s = METHODS[method](fitted(200, 2, seed=1))
    members, step = shapes.grid_members(s)
    for x in members.mean(axis=0) + 200 * step * np.random.default_rng(0).normal(size=(3, 2)):
        sampled = np.linalg.norm(members - x, axis=1).min()
        found = checked(s, x)
        assert found.status == "exact"
        assert sampled - 2 * step <= found.lower <= sampled


def test_many_dimensions_keep_a_true_bracket():
    fit = fitted(2000, 40)
    x, small, large = np.full(40, 1.0), METHODS["SeN ∩ SpN"](fit), sg.spn(fit, 1 / 2000)
    assert checked(large, x).lower <= checked(small, x).lower * (1 + 1e-9)
    found = checked(sg.gan(fit), x)
    assert found.upper <= 1.01 * found.lower


def test_empty_local_and_named():
    assert sg.distance(shapes.EMPTY, [0, 0]) == sg.Bracket(np.inf, np.inf, np.inf, "exact")
    found = checked(sg.LevelSet(lambda x: (x**4).sum() - 1, [0, 0]), [3, 0])
    assert (found.status, found.lower, found.value) == ("local", 0, pytest.approx(2))
    assert sg.distance(sg.Box([0, 0], [1, 1], names=["a", "b"]), {"b": 3, "a": 0}).value == 2


@pytest.mark.parametrize(
    "arguments", [([0, 0, 0],), ([0, np.nan],), (np.eye(2),), ([0, 0], np.diag([1.0, 0]))]
)
def test_bad_input(arguments):
    with pytest.raises(sg.InputError):
        sg.distance(ball(1), *arguments)
