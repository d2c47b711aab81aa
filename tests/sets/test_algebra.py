"""Unions, sums, products and hulls: their laws, and in the plane their agreement with shapely."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import shapely

import setgeom as sg
from tests.planar import ball, beyond, convex_pair, minkowski, moon, ring

SEEDS = range(4)
EMPTY = sg.Polyhedron([[1, 0], [-1, 0]], [0, -1])  # its constraints still recede along y


def solid(rng, dim):
    center = rng.normal(size=dim)
    if rng.random() < 0.5:
        root = rng.normal(size=(dim, dim))
        return sg.Ellipsoid(center, root @ root.T + np.eye(dim))
    rows = np.vstack([rng.normal(size=(dim, dim)), np.eye(dim), -np.eye(dim)])
    return sg.Polyhedron(rows, rows @ center + rng.uniform(1, 2, len(rows)))


def supports(s, directions):
    found = s.support(directions)
    assert {bracket.status for bracket in found} == {"exact"}
    return np.array([bracket.value for bracket in found])


@pytest.mark.parametrize("seed", SEEDS)
def test_laws(seed):
    rng, dim = np.random.default_rng(seed), 2 + seed
    a, b, c = (solid(rng, dim) for _ in range(3))
    along, points = rng.normal(size=(10, dim)), rng.normal(size=(300, dim))
    first, second = supports(a, along), supports(b, along)
    np.testing.assert_allclose(supports(a + b, along), first + second, atol=1e-8)
    np.testing.assert_allclose(supports(sg.hull(a | b), along), np.maximum(first, second))
    np.testing.assert_allclose(supports(sg.product(a, b), np.tile(along, 2)), first + second)
    in_a, in_b, in_c = (s.contains(points) for s in (a, b, c))
    for s in a & (b | c), (a & b) | (a & c):
        assert (s.contains(points) == in_a & (in_b | in_c)).all()
    # The conic forms are another route to the same supports.
    wide, x = sg.Box(np.full(dim, -99), 99), cp.Variable(dim)
    for s, wanted in (a + b, first + second), (sg.hull(a | b), np.maximum(first, second)):
        assert cp.Problem(cp.Maximize(along[0] @ x), s.constraints(x)).solve() == pytest.approx(
            wanted[0], abs=1e-5
        )
        np.testing.assert_allclose(supports(s & wide, along), wanted, atol=1e-5)
    for whole in a | b, sg.hull(a | b):
        assert sg.hausdorff(a, whole, directed=True).upper == 0
    inner = sg.hausdorff(a + np.zeros(dim), a + ball(np.zeros(dim)), directed=True, rtol=1e-2)
    assert inner.lower == inner.value == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_every_operation_in_the_plane(seed):
    rng = np.random.default_rng(seed)
    (a, A), (b, B), (c, C) = (convex_pair(rng) for _ in range(3))
    cases = [
        (a | b, A | B),
        ((a | b) & c, (A | B) & C),
        (a + b, minkowski(A, B)),
        ((a | b) + c, minkowski(A, C) | minkowski(B, C)),
        (sg.hull(a | b), (A | B).convex_hull),
        (sg.hull(a | b) + c, minkowski((A | B).convex_hull, C)),
        ((a + b) & c, minkowski(A, B) & C),
        (sg.hull(a | b) & c, (A | B).convex_hull & C),
    ]
    for s, shape in cases[seed % 2 :: 2]:
        agree(s, shape, rng)


def agree(s, shape, rng):
    """Membership, outline, area, diameter and distance."""
    assert sg.is_empty(s) == shape.is_empty
    if shape.is_empty:
        return
    points = rng.uniform(shape.bounds[:2], shape.bounds[2:], (60, 2))
    points = points[shapely.distance(shapely.points(points), shape.boundary) > 1e-2]
    assert (s.contains(points) == shapely.contains_xy(shape, points)).all()
    assert (sg.polygon(s, rtol=1e-3) ^ shape).area < 5e-3 * shape.area
    volume = sg.log_volume(s, rtol=0.05)
    assert volume.lower - 2e-3 < np.log(shape.area) < volume.upper + 2e-3
    ends = shapely.get_coordinates(shape.convex_hull)
    longest = np.linalg.norm(ends - ends[:, None], axis=2).max()
    assert sg.diameter(s, rtol=1e-3).value == pytest.approx(longest, rel=3e-3)
    far = sg.distance(s, [9, -8])
    assert far.status == "exact"
    assert far.value == pytest.approx(shape.distance(shapely.Point(9, -8)), abs=2e-3)


def test_nonconvex_sums_and_hulls_in_the_plane():
    rng, (hoop, HOOP), (crescent, CRESCENT) = np.random.default_rng(0), ring(), moon()
    agree(
        hoop + ball([1, 0], 0.5), shapely.transform(HOOP.buffer(0.5, 64), lambda p: p + [1, 0]), rng
    )
    agree(sg.hull(crescent), CRESCENT.convex_hull, rng)
    cut = sg.hull(crescent) & sg.Box([-2, 0.2], [2, 2])
    shape = CRESCENT.convex_hull & shapely.box(-2, 0.2, 2, 2)
    assert (sg.polygon(cut) ^ shape).area < 2e-3
    np.testing.assert_allclose(supports(cut, np.eye(2)), shape.bounds[2:], atol=1e-3)


def test_a_sum_of_two_nonconvex_sets_is_drawn_with_its_hole():
    (hoop, HOOP), (crescent, CRESCENT) = ring(), moon()
    shape = sg.polygon(hoop + crescent / 2, rtol=1e-3)
    points = np.random.default_rng(0).uniform(-3, 3, (200, 2))
    points = points[shapely.distance(shapely.points(points), shape.boundary) > 1e-2]
    met = [HOOP.intersects(shapely.transform(CRESCENT, lambda y, x=x: x - y / 2)) for x in points]
    assert len(shape.interiors) == 1 and (shapely.contains_xy(shape, points) == met).all()


def test_witnesses_are_members():
    crescent = moon()[0]
    for s in ring()[0] + ball([0, 0]), sg.hull(crescent), sg.hull(crescent) + ball([0, 0]):
        assert s.contains(s.support([1, 2]).witness)


def test_membership_without_a_proof_is_refused():
    blob = sg.LevelSet(lambda v: (v**4).sum() - 1, [0, 0])
    for s in sg.hull(blob | ball([3, 0])), blob + ball([1, 0]):
        assert s.contains([1.5, 0.1])
        assert (s | ball([9, 9])).contains([9, 9]) and not (s & ball([0, 0])).contains([9, 9])
        with pytest.raises(sg.UndecidableError):
            s.contains([9, 9])


def test_a_nonconvex_sum_in_many_dimensions_decides_single_points():
    shell = ball(np.zeros(5), 2) & beyond(np.zeros(5), 1.5)
    s = shell + ball(np.zeros(5), 0.5)
    assert s.contains(np.outer([0.9, 1.1, 2.4, 2.6], np.eye(5)[0])).tolist() == [0, 1, 1, 0]
    with pytest.raises(sg.UndecidableError):
        s.contains(np.zeros((100, 5)))


def test_empty_parts():
    assert not ((ring()[0] & ball([0, 0])) + ball([0, 0])).contains(np.zeros((99, 2))).any()
    disc, half = ball([0, 0]), sg.Polyhedron([[1, 0]], [0])
    for s in EMPTY + disc, half + EMPTY, EMPTY | EMPTY, sg.hull(EMPTY | EMPTY), ring()[0] + EMPTY:
        assert sg.is_empty(s) and sg.project(s, [0, 1]).is_empty and not s.contains([0, 0])
        assert sg.log_volume(s).value == -np.inf and sg.polygon(s).is_empty
        assert sg.distance(s, disc).value == np.inf and sg.diameter(s).value == 0
    assert sg.log_volume(sg.product(half, EMPTY)).value == -np.inf
    for s in disc | EMPTY, sg.hull(disc | EMPTY):
        assert not s.contains([0, 5])
        assert sg.log_volume(s).value == pytest.approx(np.log(np.pi), abs=1e-5)


def test_unbounded_parts_and_closure():
    line, point = sg.Box([-np.inf, 0], [np.inf, 0]), sg.Box([0, 1], [0, 1])
    strip = sg.hull(line | point)  # only the closure holds the rest of the upper edge
    assert strip.contains([[50, 1], [50, 0.5], [0, 1.01]]).tolist() == [True, True, False]
    assert not sg.is_bounded(strip) and sg.log_volume(strip).value == np.inf
    assert sg.polygon(strip, window=(-2, -2, 2, 2)).area == pytest.approx(4)
    tube = line + ball([0, 0])
    assert tube.contains([[1e3, 1], [0, 1.01]]).tolist() == [True, False]
    assert abs(tube.support([1, 1]).ray[0]) == 1 and sg.distance(
        tube, [7, 3]
    ).value == pytest.approx(2)
    outside = beyond([0, 0], 2) + ball([0, 0])
    assert outside.contains([[0.9, 0], [1.1, 0], [40, 0]]).tolist() == [False, True, True]
    assert sg.polygon(outside, window=(-3, -3, 3, 3)).area == pytest.approx(36 - np.pi, rel=1e-3)
    assert sg.log_volume(outside).lower == np.inf
    assert sg.project(beyond([0], 1) + sg.Box([-0.5], [0.5]), [1]).pieces[1][0] == pytest.approx(
        0.5
    )
    assert sg.hull(outside).contains([0, 0])


def test_flat_parts():
    across, up = sg.Box([0, 0], [2, 0]), sg.Box([1, -1], [1, 1])
    assert sg.log_volume(across | up).value == -np.inf
    assert sg.log_volume(across + up).value == pytest.approx(np.log(4))
    assert sg.log_volume(sg.hull(across | up)).value == pytest.approx(np.log(2))
    assert (across | up).contains([[0.5, 0], [1, 0.5], [0.5, 0.5]]).tolist() == [True, True, False]
    assert sg.project(sg.section(across | up | ball([4, 0.5]), {1: 0.5}), [1]).pieces == (
        pytest.approx((1, 1)),
        pytest.approx((3, 5)),
    )
    in_line = sg.hull(across | (across + [5, 0]))
    assert in_line.contains([[3, 0], [3, 0.01]]).tolist() == [True, False]


def test_volumes_of_unions_and_products():
    a, b = sg.Box([0, 0, 0], 1), ball([5, 0, 0])
    for s, volume in (
        (a | b, 1 + 4 * np.pi / 3),
        (a | (a + [1, 0, 0]), 2),
        (sg.product(a * 2, b), 32 * np.pi / 3),
    ):
        found = sg.log_volume(s)
        assert found.status == "exact" and found.value == pytest.approx(np.log(volume))
    cube = sg.Box(np.zeros(12), 1)
    found = sg.log_volume(cube | (cube + np.eye(12)[0] / 2))
    assert found.status == "sampled" and found.lower < np.log(1.5) < found.upper


def test_diameters_in_many_dimensions_are_bounded_by_the_parts():
    disc, cube = ball(np.zeros(6)), sg.Box(np.zeros(6), 1)
    for s, length in (disc + cube, 2 + 6**0.5), (sg.hull(disc | (cube + 2)), 1 + 3 * 6**0.5):
        found = sg.diameter(s)
        assert found.status == "exact" and found.value == pytest.approx(length)


def test_names_labels_and_miss_rates():
    a = sg.Box([0, 0], 1, names=["x", "y"]).labelled("A", 0.01)
    b = ball([0, 0]).labelled("B", 0.04)
    cases = (a | b, "A ∪ B", 0.01), (a + b, "A + B", 0.05), ((a | b) & b, "(A ∪ B) ∩ B", 0.05)
    for s, label, alpha in (*cases, (sg.hull(a | b), "Hull of A ∪ B", 0.01)):
        s = pickle.loads(pickle.dumps(s))
        assert (s.names, s.label, s.alpha) == (("x", "y"), label, pytest.approx(alpha))
        assert sg.marginal(s, "y").names == sg.section(s, {"x": 0}).names == ("y",)
    assert sg.product(a, sg.Box([0], [1], names=["z"])).names == ("x", "y", "z")
    assert sg.product(a, a).names is None and sg.product(a, b).alpha == pytest.approx(0.05)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda a: a | sg.Box([0], [1]),
        lambda a: a + sg.Box([0], [1]),
        lambda a: a + sg.Box([0, 0], 1, names=["y", "x"]),
        lambda a: a - a,
        lambda a: sg.product(),
        lambda a: sg.product([a, a]),
        lambda a: sg.hull([[0, 1]]),
        lambda a: sg.product(*[a | a] * 13),
        lambda a: (a | a).constraints(cp.Variable(2)),
    ],
)
def test_bad_operands(wrong):
    with pytest.raises(sg.InputError):
        wrong(sg.Box([0, 0], 1, names=["x", "y"]))


@pytest.mark.parametrize("method", ["leave_out", "sen", "wald"])
def test_new_sets_restrict_an_interval(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    fit = sg.Linear(X, X @ [1, 1] + rng.normal(size=400)).fit()
    free = sg.interval(fit, [1, 0], method=method)
    middle, step = (free.low + free.high) / 2, free.width / 10
    left, right = (sg.Box([middle + k * step, -9], [middle + (k + 1) * step, 9]) for k in (-2, 1))
    cases = left | right, sg.hull(left | right), left + sg.Box([0, 0], [3 * step, 1])
    for within in cases:
        found = sg.interval(fit, [1, 0], method=method, within=within)
        np.testing.assert_allclose([*found], middle + step * np.array([-2, 2]), atol=1e-6)
        assert (middle in found) == (within is not cases[0])


@pytest.mark.parametrize("join", [lambda a, b: a + b, lambda a, b: sg.hull(a | b)])
@pytest.mark.parametrize("part", [ball([0, 0], 1), ring()[0]], ids=["disc", "ring"])
def test_a_huge_limit_blurs_no_other(join, part):
    radius = part.support([-1, 0]).value
    s, away = join(part, sg.Box([0, 0], [1e20, 1])), ball([-50, 0], 1)
    assert s.contains([[-radius - 0.5, 0], [5, 0]]).tolist() == [False, True]
    assert not sg.is_subset(away, s)
    assert (s & sg.Box([-9, -9], 9)).support([-1, 0]).value == pytest.approx(radius, rel=1e-5)
    assert sg.distance(s, [-50, 0]).value == pytest.approx(50 - radius)
    apart = sg.distance(s, away)
    assert (
        apart.upper - 1e-2 < apart.lower <= 49 - radius + 1e-9 and 49 - radius < apart.upper + 1e-9
    )
    lifted = sg.marginal(sg.product(part, sg.Box([-1], [1e20])), [0, 2]) & sg.Box([-9, -9], 9)
    assert lifted.support([0, -1]).value == pytest.approx(1)


def test_sections_escape_only_where_their_sets_do():
    long = sg.hull(ball([0, 0], 1) | sg.Box([0, 0], [1e20, 1]))
    right, left = sg.section(long, {1: 0}).support([[1], [-1]])
    assert -1 <= right.lower <= 1e20 <= right.upper < 1.1e20
    assert left.value == pytest.approx(1)
    wedge = sg.Polyhedron([[1 + 2**-50, -1, 0], [-1, 1, 0], [-1, 0, 0]], [1, 0, 0])
    assert sg.section(wedge, {2: 0}).support([1, 0]).lower <= 2**50


def test_sums_are_compared_through_their_terms():
    disc = ball([0, 0], 1)
    assert sg.is_subset(disc + disc, 2 * disc) and not sg.is_subset(disc + disc, 1.999 * disc)
    found = sg.hausdorff(sg.Box([2, 0], [3, 1]) + ring()[0], ring()[0] + [2, 0])
    assert (found.status, found.value) == ("exact", pytest.approx(2**0.5))
    found = sg.hausdorff(ball(np.zeros(5), 1) + sg.Box(np.zeros(5), 1), ball(np.zeros(5), 1))
    assert found.lower <= 5**0.5 <= found.upper < 1.001 * found.lower


@pytest.mark.parametrize("far", [1e12, 1e20])
def test_a_slight_slope_adds_up_before_a_huge_limit(far):
    strip = sg.Polyhedron([[1, 0], [-1, 0], [0, 1], [0, -1]], [far, 0, 1, 0])
    assert strip.support([1 / far, 1]).value == pytest.approx(2)
    assert sg.log_volume(ball([0, 0]) + strip).value == pytest.approx(np.log(3 * far))


@pytest.mark.parametrize("dim", [5, 12])
def test_stacks_of_points_in_a_rounded_box(dim):
    rng = np.random.default_rng(dim)
    turn, halves = rng.normal(size=(dim + 1, dim)), rng.random(dim)
    s = turn @ (sg.Box(-halves, halves) + ball(np.zeros(dim), 0.5))
    points = rng.normal(size=(300, dim))
    moves = points - (nearest := points.clip(-halves, halves))
    radii = 0.5 + rng.choice([-1, 1], 300) * np.geomspace(1e-6, 0.4, 300)
    sizes = np.linalg.norm(moves, axis=1)
    points = nearest + moves * (radii / sizes.clip(1e-300))[:, None]
    assert np.array_equal(s.contains(points @ turn.T), (radii < 0.5) | (sizes == 0))
    assert not s.contains(np.linalg.svd(turn)[0][:, -1] / 100)


def test_maps_that_cancel_leave_no_direction():
    ray = np.array([[0.1], [0.2], [0.3]]) @ sg.ConvexSet(x := cp.Variable(1), [x >= 0])
    assert tuple(sg.project(np.array([[1, 1, -1]]) @ ray, [1])) == (0, 0)
