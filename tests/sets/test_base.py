"""The algebra of sets: intersections, images, sections and cvxpy constraints."""

import itertools
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import setgeom as sg
from tests.samples import design1

INF, EYE = np.inf, np.eye(2)
X = cp.Variable(2)


def convex(*constraints):
    return sg.ConvexSet(X, constraints)


def half(normal, level):
    return sg.Polyhedron([normal], [level])


def ring(dim):
    return sg.Ellipsoid(np.zeros(dim), 4 * np.eye(dim)) & sg.Quadric(-np.eye(dim), [0] * dim, 1)


def squares(x):
    return x @ x - 1


def doubled(x):
    return 2 * x


PARABOLA = sg.Quadric([[1, 0], [0, 0]], [0, -1], 0)
HYPERBOLA = sg.Quadric([[0, -1], [0, 0]], [0, 0], 1)
CORRELATED = np.linalg.inv([[1, 0.99], [0.99, 1]])
KNOWN = {
    "far ball": (lambda: convex(cp.sum_squares(X - 1e8) <= 1), (1e8 - 1, 1e8 + 1)),
    "ellipse": (lambda: convex(cp.quad_form(X, CORRELATED) <= 1), (-1, 1)),
    "slice": (lambda: convex(cp.quad_form(X, CORRELATED) <= 1, X[1] == 0), (-0.1410674, 0.1410674)),
    "cylinder across": (lambda: convex(X[0] ** 2 <= 1), (-1, 1)),
    "cylinder along": (lambda: convex(X[1] ** 2 <= 1), (-INF, INF)),
    "strip": (lambda: half([1, 0], 1) & half([-1, 0], 1), (-1, 1)),
    "parabola": (lambda: convex(X[0] ** 2 <= X[1]), (-INF, INF)),
    "half parabola": (lambda: convex(X[0] ** 2 <= X[1], X[0] >= 1), (1, INF)),
    "cut parabola": (lambda: PARABOLA & half([1, -1], -1), (-INF, INF)),
    "capped parabola": (lambda: PARABOLA & half([0, 1], 4), (-2, 2)),
    "hyperbola": (lambda: HYPERBOLA & half([-1, 0], 0), (0, INF)),
    "hyperbola in a box": (lambda: HYPERBOLA & sg.Box([0, -INF], [INF, INF]), (0, INF)),
    "reciprocal": (lambda: convex(cp.inv_pos(X[0]) <= X[1]), (0, INF)),
    "geometric mean": (lambda: convex(cp.geo_mean(X) >= 1), (0, INF)),
    "under a logarithm": (lambda: convex(X[0] <= cp.log(X[1])), (-INF, INF)),
    "over an exponential": (lambda: convex(cp.exp(X[1]) <= X[0]), (0, INF)),
    "half disc": (lambda: sg.Ellipsoid([0, 0], EYE) & half([-1, 0], 0), (0, 1)),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_ranges(name):
    build, expected = KNOWN[name]
    s = build()
    found = sg.project(s, [1, 0])
    assert found.status == "exact"
    assert tuple(found) == pytest.approx(expected, abs=1e-6, rel=0)
    assert all(point is None or s.contains(point) for point in found.witnesses)


def test_a_parabola_is_unbounded_along_no_ray():
    for s in (convex(X[0] ** 2 <= X[1]), PARABOLA & half([1, -1], -1)):
        across, up = s.support([[1, 0], [0, 1]])
        assert across.value == up.value == INF
        assert across.ray is None and up.ray == pytest.approx([0, 1])


@pytest.mark.parametrize("gap", [1e-3, 1e-9, 0, -1e-9, -1e-3])
def test_discs_that_nearly_touch(gap):
    far = np.array([2 + gap, 0])
    for s in (
        sg.Ellipsoid([0, 0], EYE) & sg.Ellipsoid(far, EYE),
        sg.Quadric(EYE, -2 * far, far @ far - 1) & sg.Quadric(EYE, [0, 0], -1),
        convex(cp.norm(X) <= 1, cp.sum_squares(X - far) <= 1),
    ):
        along, across = sg.project(s, EYE)
        assert along.status == across.status == "exact"
        assert along.is_empty == across.is_empty == (gap > 0) != s.contains(far / 2)
        if gap <= 0:
            assert tuple(along) == pytest.approx((1 + gap, 1), abs=1e-12)
            assert across.high == pytest.approx((-gap - gap**2 / 4) ** 0.5, abs=1e-9)
            assert s.contains(np.array(along.witnesses + across.witnesses)).all()


@pytest.mark.parametrize("size", [1e-12, 1e9])
def test_half_planes_take_the_scale_of_what_they_bound(size):
    triangle = half([-1, 0], 0) & half([0, -1], 0) & half([1, 1], size)
    cut = sg.Ellipsoid([0, 0], size**2 * EYE) & half([1, 1], 0)
    for s, expected in [(triangle, 1), (cut, 0.5**0.5)]:
        found = s.support([1, 0])
        assert found.status == "exact" and s.contains(found.witness)
        assert found.value / size == pytest.approx(expected)


GENERATORS = np.random.default_rng(0).normal(size=(2, 12))
SETS = {
    "box": sg.Box([-1, -0.5], [0.7, 1]),
    "ellipse": sg.Ellipsoid([0.2, 0], [[1, 0.6], [0.6, 1]]),
    "polyhedron": sg.Polyhedron(GENERATORS.T, np.ones(12)),
    "ring": ring(2) * 0.6,
    "3-norm": convex(cp.pnorm(X - 0.1, 3) <= 0.9),
    "zonotope": GENERATORS[:, :5] / 2 @ sg.Box([-1] * 5, [1] * 5),
    "section": sg.section(ring(3) * 0.7, {2: 0.3}),
    "convex level set": sg.LevelSet(squares, [0, 0], doubled, convex=True),
    "level set": sg.LevelSet(squares, [0, 0]) + [0.3, 0],
}
POINTS = np.random.default_rng(1).uniform(-1.5, 1.5, (100, 2))
HEADINGS = np.random.default_rng(2).normal(size=(2, 2))


def checked_values(s):
    found, members = s.support(HEADINGS), POINTS[s.contains(POINTS)]
    for c, end in zip(HEADINGS, found, strict=True):
        assert s.contains(end.witness) and c @ end.witness == pytest.approx(end.value)
        assert (members @ c).max(initial=-INF) <= end.value + 1e-5
    return np.array([[end.value, end.upper] for end in found]).T


@pytest.mark.parametrize("name", SETS)
def test_answers_follow_affine_maps_and_pickling(name):
    s = SETS[name]
    values, _ = checked_values(s)
    matrix = np.diag([1e-6, 1e9]) @ [[0.6, 0.8], [-0.8, 0.6]]
    moved = pickle.loads(pickle.dumps(matrix @ s + matrix @ [3, 3]))
    assert (moved.contains((POINTS + 3) @ matrix.T) == s.contains(POINTS)).all()
    found = moved.support(HEADINGS @ np.linalg.inv(matrix))
    expected = values + 3 * HEADINGS.sum(axis=1)
    assert [end.value for end in found] == pytest.approx(expected, abs=1e-5)
    assert all(moved.contains(end.witness) for end in found)


@pytest.mark.parametrize("pair", list(itertools.combinations(SETS, 2)), ids=" & ".join)
def test_intersections_commute_and_improve_on_their_parts(pair):
    a, b = (SETS[name] for name in pair)
    values, uppers = checked_values(a & b)
    other = (b & a).support(HEADINGS[0])
    assert other.value == pytest.approx(values[0], abs=1e-5)
    assert other.status == "exact" or "level set" in pair
    assert uppers[0] <= min(part.support(HEADINGS[0]).upper for part in (a, b)) + 1e-6


@pytest.mark.parametrize("count", [4, 12])
def test_a_zonotope_knows_its_members(count):
    generators = np.random.default_rng(3).normal(size=(3, count))
    s = generators @ sg.Box([-1] * count, [1] * count)
    normals = np.cross(generators.T[:, None], generators.T).reshape(-1, 3)
    points = np.random.default_rng(4).normal(size=(60, 3)) * count / 3
    expected = (points @ normals.T <= np.abs(normals @ generators).sum(axis=1)).all(axis=1)
    assert 0 < expected.sum() < 60 and (s.contains(points) == expected).all()
    weights = cp.Variable(count, bounds=[-1, 1])
    best = cp.Problem(cp.Maximize(generators[0] @ weights), [generators[2] @ weights == 1]).solve()
    assert sg.section(s, {2: 1}).support([1, 0]).value == pytest.approx(best)


def test_projections_can_be_intersected_and_sliced():
    ball = sg.LevelSet(squares, [0, 0, 0], doubled, convex=True) * 2
    shell, solid = sg.marginal(ring(3), [0, 1]), sg.marginal(ball, [0, 1])
    assert solid.contains([[1.9, 0], [1.5, 1.5]]).tolist() == [True, False]
    with pytest.raises(sg.UndecidableError):
        shell.contains([0, 0])
    for shadow in (shell, solid):
        for s in (shadow & half([0, 1], -1), sg.section(shadow, {1: 1})):
            found = s.support(np.eye(s.dim)[0])
            assert found.status == "exact" and found.value == pytest.approx(3**0.5)
    assert (shell & (shell + [2, 0])).support([0, 1]).value == pytest.approx(3**0.5)


def test_every_convex_set_gives_its_constraints():
    fit = sg.Linear(*design1(200, 2)).fit()
    flat = sg.Ellipsoid([1, 0], [[1, 1], [1, 1]])
    solid = sg.Ellipsoid([0, 0, 0], np.eye(3)) & sg.Box([0, 0, 0], [1, 1, 0.5])
    plain = [SETS[name] for name in ("box", "ellipse", "polyhedron", "3-norm", "zonotope")]
    others = [flat, PARABOLA, sg.spn(fit), sg.section(solid, {2: 0.2}), sg.marginal(solid, [0, 2])]
    point, empty = sg.Box([1, 2], [1, 2]), plain[0] & (plain[1] + 9)
    for s in [*plain, *others, plain[0] & plain[3], point, empty]:
        best = cp.Problem(cp.Maximize(X[0] - 2 * X[1]), s.constraints(X)).solve(cp.CLARABEL)
        assert best == pytest.approx(s.support([1, -2]).value, abs=1e-6)
    for name, message in [("ring", "not known to be convex"), ("convex level set", "no conic")]:
        with pytest.raises(sg.InputError, match=message):
            SETS[name].constraints(X)
    with pytest.raises(sg.InputError, match="2 entries"):
        flat.constraints(cp.Variable(3))


@pytest.mark.parametrize(("method", "share"), [("sen", 0.99), ("leave_out", 0.999)])
def test_a_restriction_that_binds_shortens_an_interval_and_keeps_it_proved(method, share):
    fit, x, c = sg.Linear(*design1(2000, 12)).fit(), cp.Variable(12), np.eye(12)[0]
    free = sg.interval(fit, c, method=method)
    for constraint in (
        cp.diff(x) >= 0,
        cp.norm1(x) <= 0.9 * np.abs(fit.estimate).sum(),
        cp.log_sum_exp(x) <= np.log(np.exp(fit.estimate - 0.03).sum()),
    ):
        within = sg.ConvexSet(x, [constraint])
        found = sg.interval(fit, c, method=method, within=within)
        assert found.status == "exact" and found.width < share * free.width
        assert within.contains(np.array(found.witnesses)).all()


def test_an_enclosure_joins_the_other_parts_in_the_upper_bound():
    fit = sg.Linear(*design1(2000, 3)).fit()
    region, c = sg.gan(fit), np.array([1.0, 1, 0])
    cut = region & half([0, 1, 0], fit.evaluation_estimate[1] - 0.03)
    found = cut.support(c)
    assert cut.contains(found.witness)
    assert found.value <= found.upper < min(found.value + 0.01, region.support(c).upper - 0.01)


def test_a_polyhedron_with_a_hole_is_proved():
    square = sg.Polyhedron([[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, 1, 1])
    found = (square & sg.Quadric(-EYE, [2, 0], -0.5)).support([1, 0], max_nodes=200)
    assert found.status == "exact" and found.value == pytest.approx(0.5, abs=2e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_face_is_never_lost_to_rounding(seed):
    rng = np.random.default_rng(seed)
    turn, shift = np.linalg.qr(rng.normal(size=(3, 3)))[0], 100 * rng.normal(size=3)
    cube, next_door = sg.Box([0, 0, 0], [1, 1, 1]), sg.Box([1, 0, -INF], [INF, 0.5, INF])
    for other in (sg.Box([1, -1, -1], [1, 0.5, 2]), next_door):
        face = (turn @ cube + shift) & (turn @ other + shift)
        found = face.support(turn @ [1, 1, 1])
        assert found.status == "exact" and face.contains(found.witness)
        assert found.value - turn @ [1, 1, 1] @ shift == pytest.approx(2.5)
    simplex = sg.Polyhedron(np.vstack([-np.eye(3), rng.uniform(1, 2, 3)]), [0, 0, 0, 1])
    assert sg.section(simplex, {0: 0}).support([1, 0]).value == pytest.approx(1 / simplex.A[3, 1])


def test_chords_of_a_set_with_auxiliaries():
    crossings = SETS["3-norm"].crossings(np.array([[0.1, 0.1], [0, 5]]), np.array([[2, 0], [1, 0]]))
    assert sorted(crossings[0]) == pytest.approx([-0.45, 0.45]) and np.isnan(crossings[1]).all()


def test_a_planar_set_draws_itself_in_a_notebook():
    assert "<svg" in SETS["box"]._repr_svg_()
    assert ring(3)._repr_svg_() is None


def test_the_other_ways_to_write_a_map_or_a_slice():
    box = sg.Box([0, 0], [2, 4])
    assert tuple(sg.project(np.ones(2) - box / 2, [0, 1])) == pytest.approx((-1, 1))
    assert sg.section(box, {}) is box
    for call in (lambda: box / 0, lambda: sg.marginal([1], 0), lambda: sg.section([1], {0: 1})):
        with pytest.raises(sg.InputError):
            call()


def test_a_part_that_ignores_the_direction_is_not_searched(monkeypatch):
    monkeypatch.delattr("setgeom.solvers.smooth.cuts.Search")
    bitten = convex(cp.pnorm(X, 3) <= 2) & sg.Quadric(-EYE, [0.4, 0.2], 0.6)
    found = bitten.support([0, 0])
    assert (found.value, found.status) == (0, "exact") and bitten.contains(found.witness)


def test_a_labelled_shift_is_matched_by_name():
    moved = sg.Box([0, 0], [1, 5], names=["a", "b"]) + pd.Series({"b": 10, "a": 0})
    assert moved.support("a").value == pytest.approx(1)


def test_a_face_of_a_vast_box_still_binds():
    disc = sg.LevelSet(squares, [0, 0], lambda x: 2 * x, convex=True)
    found = (disc & sg.Box([0, -1e9], [1e9, 1e9])).support([-1, 0])
    assert found.status == "exact" and abs(found.value) < 1e-6


def test_an_excess_without_columns_is_refused():
    class Disc(sg.Set):
        def excess(self, points):
            return (points**2).sum(axis=1) - 1

    with pytest.raises(sg.InputError, match="a column for each"):
        Disc(2).support([1, 0])


def test_a_pandas_matrix_times_a_set_names_the_remedy():
    with pytest.raises(sg.InputError, match="to_numpy"):
        pd.DataFrame(np.eye(2)) @ sg.Ellipsoid([0, 0], np.eye(2))
