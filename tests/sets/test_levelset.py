"""Level sets: the local search, and the proof for those declared convex."""

import cvxpy as cp
import numpy as np
import pytest

import setgeom as sg
from setgeom.solvers.smooth import multistart


def ball(x):
    return x @ x - 1


@pytest.mark.parametrize(
    ("f", "start", "c", "expected"),
    [
        (ball, [1, 0], [3, 4], 5),
        (ball, [5, 3], [3, 4], 5),
        (lambda x: ball(x - [1e8, 0]), [0, 0], [3, 4], 3e8 + 5),
        (lambda x: ball(x / [1e-6, 1e9] - 3), [0, 0], [3e6, 4e-9], 26),
        (lambda x: np.log(x[0]) ** 2 - 1, [1], [-1], -1 / np.e),
        (lambda x: (x[0] - 1e8) ** 2 + (1e6 * x[1]) ** 2 - 1, [1e8, 0], [3, 4e6], 3e8 + 5),
        (lambda x: 1e-30 * ball(x / 1e9), [0, 0], [3e-9, 4e-9], 5),
        (lambda x: (x[0] + x[1]) ** 2 + 1e10 * (x[0] - x[1]) ** 2 - 4, [0, 0], [1, 0], 1),
        (lambda x: np.abs(x).max() - 1, [0, 0, 0], [1, 2, -2], 5),
        (lambda x: np.floor(5 * x @ x) - 4.5, [0, 0], [3, 4], 5),
        (lambda x: -1 if x @ x <= 1 else np.inf, [0, 0], [3, 4], 5),
        (lambda x: [x @ x - 100, 81 - x @ x], [9.5, 0], [-1, 0], 10),
    ],
)
def test_local_search_reaches_the_maximum(f, start, c, expected):
    s = sg.LevelSet(f, start)
    found = s.support(c)
    assert (found.status, found.upper) == ("local", np.inf)
    assert found.value == pytest.approx(expected, abs=1e-4, rel=0)
    assert s.contains(found.witness) and np.all(np.array(f(found.witness)) <= 0)


@pytest.mark.parametrize("convex", [False, True])
def test_a_search_that_runs_away_claims_nothing(convex):
    s = sg.LevelSet(lambda x: x[0] ** 2 - x[1], [0, 1], lambda x: [2 * x[0], -1], convex)
    for found in s.support([[1, 0], [0, 1]]):
        assert (found.status, found.upper) == ("local", np.inf)
        assert 1e3 < found.value < np.inf
    slow = sg.LevelSet(lambda x: np.exp(x[1]) - x[0], [2, 0], lambda x: [-1, np.exp(x[1])], convex)
    assert slow.support([0, 1]).upper == np.inf


@pytest.mark.parametrize("power", [1, 1.5, 2, 4])
@pytest.mark.parametrize("dim", [1, 2, 6])
def test_declared_convex_sets_are_proved(power, dim):
    scale = np.geomspace(1e-6, 1e9, dim)

    def jac(x):
        return power * np.abs(x / scale - 7) ** (power - 1) * np.sign(x / scale - 7) / scale

    s = sg.LevelSet(lambda x: (np.abs(x / scale - 7) ** power).sum() - 1, 7 * scale, jac, True)
    for c in (np.eye(dim)[0], np.random.default_rng(0).normal(size=dim)):
        found = s.support(c / scale)
        expected = 7 * c.sum() + np.linalg.norm(c, power / (power - 1) if power > 1 else np.inf)
        assert found.status == "exact"
        assert found.lower - 1e-12 <= expected <= found.upper + 1e-12


def test_a_smooth_convex_set_takes_few_calls_for_each_direction():
    rng, calls = np.random.default_rng(0), []
    matrix, stack = rng.normal(size=(3, 3)), rng.normal(size=(100, 3))

    def f(x):
        calls.append(x)
        return ball(matrix @ x)

    s = sg.LevelSet(f, [0, 0, 0], lambda x: 2 * matrix @ x @ matrix, convex=True)
    expected = np.linalg.norm(stack @ np.linalg.inv(matrix), axis=1)
    for found, value in zip(s.support(stack), expected, strict=True):
        assert found.status == "exact" and found.lower <= value <= found.upper
        assert ball(matrix @ found.witness) <= 0
    assert len(calls) < 2500


def test_a_wrong_jacobian_earns_no_false_proof():
    s = sg.LevelSet(ball, [0, 0], lambda x: x * [2, 2.2], convex=True)
    assert s.support([3, 4]).upper >= 5


def test_a_convex_level_set_stays_proved_among_other_sets():
    disc = sg.LevelSet(ball, [0, 0], lambda x: 2 * x, convex=True)
    bitten = sg.Quadric(-np.eye(2), [2, 0], 0)
    for other, expected in [(sg.Polyhedron([[0, 1]], [-0.6]), 0.8), (bitten, 0.5)]:
        found = (disc & other).support([1, 0])
        assert found.status == "exact" and found.value == pytest.approx(expected, abs=2e-6)
    assert sg.project(disc & sg.Box([2, 2], [3, 3]), [1, 0]).is_empty


def test_a_wrong_claim_of_convexity_earns_no_proof():
    def f(x):
        return ball(x) + 0.9 * np.sin(5 * x[0])

    s = sg.LevelSet(f, [0, 0], lambda x: 2 * x + [4.5 * np.cos(5 * x[0]), 0], convex=True)
    grid = np.stack(np.meshgrid(*[np.linspace(-1.5, 1.5, 41)] * 2), axis=-1).reshape(-1, 2)
    members = grid[s.contains(grid)]
    for c in ([1, 0], [-1, 0], [1, 1], [0, 1]):
        assert s.support(c).upper >= (members @ c).max()


def test_bad_functions_get_clear_errors():
    with pytest.raises(sg.InputError, match="NaN at"):
        sg.LevelSet(lambda x: np.nan, [0, 0])
    with pytest.raises(sg.InputError, match="NaN at"):
        sg.LevelSet(lambda x: np.sqrt(x[0]) - 2, [1]).support([-1])
    with pytest.raises(sg.InputError, match="NaN at"):
        sg.LevelSet(lambda x: np.log(x[0]) ** 2 - 1, [1]).contains([-1])
    with pytest.raises(sg.InputError, match="a number or a vector"):
        sg.LevelSet(lambda x: np.outer(x, x), [0, 0])
    with pytest.raises(sg.InputError, match="not True or False"):
        sg.LevelSet(lambda x: x @ x <= 1, [0, 0])
    with pytest.raises(sg.InputError, match="entries at start"):
        sg.LevelSet(lambda x: x[x < 1] - 2, [0, 0]).contains([5, 0])
    with pytest.raises(sg.InputError, match="jac must return"):
        sg.LevelSet(ball, [0, 0], lambda x: np.ones(3))
    with pytest.raises(sg.InputError, match="jac returned NaN"):
        sg.LevelSet(ball, [0.5, 0], lambda x: x * np.nan)


def test_cuts_find_the_member_where_a_climb_among_cones_stalls(monkeypatch):
    x, disc = cp.Variable(2), sg.LevelSet(ball, [0, 0], lambda x: 2 * x, convex=True)
    both = disc & sg.ConvexSet(x, [cp.log_sum_exp(x) <= np.logaddexp(0.6, 0.8)])
    assert both.frame.natural
    monkeypatch.setattr(multistart, "_search", lambda *arguments: None)
    found = both.support([0.78, 1])  # between the two normals at the corner (0.6, 0.8)
    assert found.status == "exact" and both.contains(found.witness)
    assert found.value == pytest.approx(1.268, abs=1e-5)


def test_a_tilted_needle_gets_a_frame_and_so_a_proof():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
    axes = turn * [1, 1e-3, 1e-7]
    inverse = np.linalg.inv(axes)
    needle = sg.LevelSet(
        lambda x: ((inverse @ x) ** 4).sum() - 1,
        np.zeros(3),
        jac=lambda x: 4 * (inverse @ x) ** 3 @ inverse,
        convex=True,
    )
    found = needle.support(inverse.sum(axis=0))
    assert found.lower == pytest.approx(3**0.75) and found.upper == pytest.approx(3**0.75)
