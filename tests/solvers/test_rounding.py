"""The allowances for rounding, against arithmetic that does not round."""

from fractions import Fraction
from math import comb

import cvxpy as cp
import numpy as np
import pytest

import setgeom as sg
from setgeom.sets.shape import Shape
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import quadratic_minimum
from setgeom.solvers.quadratic.form import Quadratics

exact = np.vectorize(Fraction, otypes=[object])


def solve(matrix, right):
    rows = np.column_stack([matrix, right])
    for j in range(len(rows)):
        pivot = j + np.abs(rows[j:, j]).argmax()
        rows[[j, pivot]] = rows[[pivot, j]]
        row = rows[j] / rows[j, j]
        rows -= np.outer(rows[:, j], row)
        rows[j] = row
    return rows[:, -1]


@pytest.mark.parametrize("far", [0, 1e6, 1e12])
@pytest.mark.parametrize("thin", [1, 1e-5, 1e-9, 1e-11])
def test_a_bound_holds_for_far_and_thin_sets(far, thin):
    rng = np.random.default_rng(0)
    for dim in 2, 3, 5:
        turns = np.linalg.qr(rng.normal(size=(2, dim, dim)))[0]
        matrix = turns[0] * np.geomspace(1, thin, dim) @ turns[1]
        ball = matrix @ sg.Ellipsoid(np.zeros(dim), np.eye(dim)) + far * rng.normal(size=dim)
        frame = ball.frame
        for c in [*np.eye(dim), *turns[0].T, *rng.normal(size=(3, dim))]:
            # The ball is the image of `basis`, and its members are judged by `inverse`.
            for inner in exact(c) @ exact(frame.basis), solve(exact(frame.inverse.T), exact(c)):
                room = Fraction(ball.support(c).upper) - exact(c) @ exact(frame.center)
                assert room > 0 and room**2 >= inner @ inner * (1 - Fraction(3, 10**10))
            if far < 1e7 and thin == 1:
                assert ball.support(c).status == "exact"


@pytest.mark.parametrize("dim", [1, 3, 8])
def test_a_quadratic_minimum_is_a_lower_bound_and_tight(dim):
    rng = np.random.default_rng(dim)
    for thin in np.geomspace(1, 1e-12, 25):
        turn = np.linalg.qr(rng.normal(size=(dim + 1, dim + 1)))[0]
        form = turn * np.geomspace(1, thin, dim + 1) @ turn.T
        form = (form + form.T) / 2
        square, linear = exact(form[:-1, :-1]), exact(form[:-1, -1])
        least = Fraction(form[-1, -1]) - linear @ solve(square, linear)
        assert least - Fraction(1, 10**9) < Fraction(quadratic_minimum(form[None])[0]) <= least


@pytest.mark.parametrize("center", [0.1, 1e3 + 0.1, 1e6 + 0.1, 3e6 + 0.7, 1e8 + 0.5])
def test_a_quadric_whose_constant_cancels_keeps_a_true_bound(center):
    constant = center**2 - 2
    found = sg.Quadric([[1]], [-2 * center], constant).support([1])
    square = Fraction(center) ** 2 - Fraction(constant)
    assert (Fraction(found.upper) - Fraction(center)) ** 2 >= square * (1 - Fraction(3, 10**10))
    assert found.status == "exact"
    assert found.value - center == pytest.approx(float(square) ** 0.5)
    outside = sg.project(sg.Quadric([[-1]], [2 * center], -constant), [1])
    assert outside.pieces[1][0] - center == pytest.approx(float(square) ** 0.5)


@pytest.mark.parametrize("seed", range(12))
def test_a_far_slanted_ellipsoid_has_the_support_of_its_coefficients(seed):
    rng = np.random.default_rng(seed)
    root, center = rng.normal(size=(6, 3)), rng.normal(size=3) * 10 ** rng.uniform(4, 7.5)
    A = root.T @ root + np.triu(np.ones((3, 3)), 1) / 10  # not symmetric
    b, c = -(A + A.T) @ center, center @ A @ center - 50
    square = (exact(A) + exact(A.T)) / 2
    middle = solve(square, -exact(b) / 2)
    room = -Fraction(c) - exact(b) @ middle / 2
    half = float(room * solve(square, exact(np.eye(3)[0]))[0]) ** 0.5
    found = sg.Quadric(A, b, c).support([1, 0, 0])
    assert found.status == "exact"
    assert float(Fraction(found.upper) - middle[0]) == pytest.approx(half, 1e-6)


def test_a_square_that_misses_zero_by_rounding_is_kept():
    for center in np.arange(1, 30) / 10:
        found = sg.project(sg.Quadric([[1]], [-2 * center], center**2), [1])
        assert found.low <= center <= found.high < found.low + 1e-7


@pytest.mark.parametrize("power", range(36, 53, 2))
def test_a_polyhedron_that_is_a_few_floats_thick_is_right_or_claims_no_proof(power):
    e = 2.0**-power
    wedge = sg.Polyhedron([[0, -1], [e, 1], [-e, 1]], [-1, 1 + e, 1 + e])
    corner = sg.Polyhedron([[1, 1], [-1, 0], [0, -1]], [1 / e / 8 + 1, -1 / e / 8, 0])
    strip = sg.Polyhedron([[0, 1], [0, -1], [1, 0], [-1, 0]], [1 / e / 8 + 1, -1 / e / 8, 1, 0])
    for s, axis, width, area in (wedge, 0, 2, e), (corner, 1, 1, 0.5), (strip, 1, 1, 1):
        found = sg.project(s, np.eye(2)[axis])
        assert found.status == "local" or found.width >= width * (1 - 1e-9)
        assert found.status != "exact" or found.width == pytest.approx(width)
        assert found.status != "local" or power > 46
        assert found.status != "local" or sg.log_volume(s).upper >= np.log(area)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_polynomial_in_raw_years_is_exact_and_agrees_with_centred_years(degree):
    rng = np.random.default_rng(0)
    years, powers = rng.integers(1990, 2021, 400), range(degree + 1)
    y = np.sin(years / 10) + rng.normal(size=400)
    raw, centred = (sg.Linear(np.vander(years - m, degree + 1, True), y).fit() for m in (0, 2005))
    for j in powers:
        found = sg.interval(raw, np.eye(degree + 1)[j])
        same = sg.interval(centred, [comb(k, j) * (-2005.0) ** (k - j) for k in powers])
        assert found.status == "exact"
        assert tuple(found) == pytest.approx(tuple(same), abs=1e-6 * same.width)


def test_a_far_half_open_side_blurs_no_other_face():
    box = sg.Box([3.5e14, 0], [np.inf, 1])
    assert box.contains([[4e14, 1], [4e14, 1.01], [3.5e14 - 10, 0]]).tolist() == [
        True,
        False,
        False,
    ]


def far_sets(at):
    """Sets with whole coefficients about (at, 0), each with the range of its second coordinate."""
    x, y = cp.Variable(2), cp.Variable(3)
    slant, wall = sg.Polyhedron([[1, 3]], [at + 3]), sg.Polyhedron([[-1, 0]], [-at])
    yield slant & sg.Box([at, 0], [np.inf, np.inf]), 0, 1
    yield slant & wall & sg.Polyhedron([[0, -1]], [0]), 0, 1
    yield slant & sg.Box([at - 3, 0], [at + 3, 5]) & sg.Quadric(np.diag([0, -1]), [0, 0], 1), 1, 2
    yield sg.ConvexSet(x, [cp.norm(x - [at, 0]) <= 5, x[0] >= at + 3]), -4, 4
    yield sg.ConvexSet(y, [y[0] + 3 * y[1] + y[2] == at + 3, y[0] >= at, y[1:] >= 0]), 0, 1
    yield np.array([[0, 1], [0.1, -0.1]]) @ sg.Box([at, at], [at + 1, at + 1]), -0.1, 0.1


@pytest.mark.parametrize("power", [3, 7, 9, 10, 11, 12, 13])
def test_a_far_coordinate_does_not_move_the_bounds_of_a_near_one(power):
    for s, low, high in far_sets(10.0**power + 1):
        found = sg.project(s, np.eye(s.dim)[1])
        assert found.status != "local" or power > 12
        assert found.status == "exact" or power > 7
        if found.status != "local":
            assert found.low <= low + 1e-9 and found.high >= high - 1e-9
        if found.status == "exact":
            assert (found.low, found.high) == pytest.approx((low, high), abs=2e-6 * (high - low))


@pytest.mark.parametrize("apex", [(0.1, 0.3), (8.2, -1.7), (-30.2, 151.1), (2020.3, 0.7)])
def test_a_cone_with_a_decimal_apex_is_a_cone(apex):
    A, apex = np.diag([1, -0.49]), np.array(apex)
    cone = sg.Quadric(A, -2 * A @ apex, apex @ A @ apex)
    assert cone.contains(apex) and len(sg.project(cone, [0, 1]).pieces) == 1
    found = (cone & sg.Box([-np.inf, apex[1]], [np.inf, apex[1] + 1])).support([1, 0])
    assert found.status == "exact" and found.value - apex[0] == pytest.approx(0.7)


@pytest.mark.parametrize("level", [1e-10, 1e-16, -1e-12, -1e-30])
def test_a_slab_bounds_a_hyperbola_with_a_narrow_neck(level):
    hyperbola = sg.Quadric(np.diag([1, -1]), [0, 0], level)
    found = (hyperbola & sg.Polyhedron([[0, 1], [0, -1]], [1, 0.5])).support([1, 0])
    assert found.status == "exact" and found.value == pytest.approx(1)


@pytest.mark.parametrize("seed", range(6))
def test_the_gap_of_a_slanted_hyperbola_holds_no_member(seed):
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(2, 2))).Q
    A = axes.T @ np.diag([1e12, -1]) @ axes
    square = -exact(axes[1]) @ solve((exact(A) + exact(A.T)) / 2, exact(axes[1]))
    start = sg.project(sg.Quadric(A, [0, 0], 1), axes[1]).pieces[1][0]
    assert 0.99 * square < Fraction(start) ** 2 <= square


@pytest.mark.parametrize("low", [7e-21, 7e-12, 7e-7, 7e-4])
def test_a_thin_polyhedron_in_tiny_units_is_not_flat(low):
    high = low * (1 + 1e-12)
    strip = sg.Polyhedron([[1, 0], [-1, 0], [0, 1], [0, -1]], [high, -low, 1, 0])
    found = sg.project(strip, [1, 0])
    assert found.low <= low and high <= found.high < high + (high - low) / 100


@pytest.mark.parametrize("unit", [1, 1e-3, 1e-6, 1e-9, 1e-15])
def test_a_part_with_no_size_is_judged_on_the_scale_of_the_whole(unit):
    cone, strip = sg.Quadric(np.diag([1, -1]), [0, 0], 0), sg.Box([-np.inf, 0], [np.inf, unit])
    found = sg.project(cone & strip, [1, 0])
    assert found.status == "exact" and found.high == pytest.approx(unit, rel=1e-6, abs=0)
    square, points = sg.Box(-4 * unit, [4 * unit] * 2), unit * np.array([[2, 1], [-1, 2]])
    for part in cone, sg.Polyhedron([[1, 0]], [0]), sg.Quadric(np.diag([0, 1]), [9 * unit, 0], 0):
        assert (part & square).contains(points).tolist() == [False, True]


def test_a_set_that_is_moved_back_from_afar_keeps_its_doubt_in_an_intersection():
    at = 1e12 + 1
    near = sg.Polyhedron([[1, 3], [-1, 0], [0, -1]], [at + 3, -at, 0]) - [at, 0]
    found = sg.project(near & sg.Box([1.5, -1], [5, 5]), [0, 1])
    assert found.high >= 0.5 and (found.status == "bounded" or found.high == pytest.approx(0.5))


@pytest.mark.parametrize("power", [10, 25, 40])
def test_the_gap_of_a_slanted_hyperbola_is_exact_only_where_its_ends_are(power):
    found = sg.project(sg.Quadric([[1, 1], [1, 1 - 2.0**-power]], [0, 0], 1), [0, 1])
    share = found.pieces[1][0] / 2 ** (power / 2)
    assert 0.99 < share <= 1 + 1e-10 and (found.status == "bounded" or share > 1 - 1e-6)


@pytest.mark.parametrize("at, unit", [(1e14, 1), (1e15, 1), (4e15, 1), (2.0**27, 2.0**-20)])
def test_a_set_that_is_a_few_floats_wide_is_no_exact_point(at, unit):
    x = cp.Variable(2)
    sets = [
        (sg.ConvexSet(x, [cp.norm(x - [at, 0]) <= 5 * unit, x[0] >= at + 3 * unit]), 8),
        (sg.Polyhedron([[1, 1], [-1, 0], [0, -1]], [at + unit, -at, 0]), 1),
    ]
    for s, width in sets:
        found = sg.project(s, [0, 1])
        assert found.status == "local" or found.width >= width * unit * (1 - 1e-9)
        if found.status == "local" and not found.width:
            with pytest.raises(sg.UndecidableError, match="too thin"):
                sg.polygon(s)


@pytest.mark.parametrize("unit", [1e6, 1e9])
def test_half_planes_lend_a_hyperbola_no_unit(unit):
    branches = sg.Quadric([[0, -0.5], [-0.5, 0]], [0, 0], unit**2)
    s = branches & sg.Polyhedron([[1, 1]], [2.5 * unit]) & sg.Polyhedron([[-1, -2]], [0])
    strip = sg.Polyhedron([[1, 0]], [1.25 * unit]) & sg.Polyhedron([[-1, 0]], [0])
    cap = sg.Quadric(np.diag([-1, 1]), [0, 0], unit**2) & strip
    for found, ends in (sg.project(s, [1, 0]), (0.5, 2)), (sg.project(cap, [0, 1]), (-0.75, 0.75)):
        assert found.status == "exact"
        assert np.divide(tuple(found), unit) == pytest.approx(ends, abs=2e-6)
        assert found.low <= ends[0] * unit and ends[1] * unit <= found.high


@pytest.mark.parametrize("dim", [2, 6])
def test_a_sum_of_far_terms_holds_its_witnesses(dim):
    rng = np.random.default_rng(0)
    at, root = 1e12 * rng.normal(size=dim), rng.normal(size=(dim, dim))
    ball = sg.Ellipsoid(at, root @ root.T + np.eye(dim))
    sums = [ball + sg.Box(-at - 1, 2 - at)]
    if dim == 2:
        sums.append(ball / 10 + (sg.Quadric(-np.eye(2), [0, 0], 0.25) & sg.Box(-1, [2, 2])))
    for s in sums:
        found = s.support(directions := rng.normal(size=(6, dim)))
        assert all(s.contains(top.witness) for top in found)
        assert not s.contains(found[0].witness + 0.1 * directions[0])


def test_a_cone_is_as_sharp_at_its_apex_as_elsewhere():
    cone = sg.Quadric(np.diag([1, -1]), [-2, 4], -3)  # |x - 1| <= |y - 2|
    moves = np.array([[0, 0], [1e-7, 1e-7], [1e-7, 0], [2e-6, 1e-6]])
    assert cone.contains([1, 2] + moves).tolist() == [True, True, False, False]


def test_no_member_of_a_blurred_needle_passes_its_bound():
    axes = np.array([[1, 1], [1, 1 + 2.0**-36]])
    needle = axes @ sg.Box([-1, -1], [1, 1])
    beyond = np.outer(1 + np.geomspace(1e-7, 1e-2, 200), axes.sum(axis=1))
    assert beyond[needle.contains(beyond), 0].max() <= needle.support([1, 0]).upper


def test_the_nearest_point_of_a_cone_without_a_slope_is_a_member():
    class Cone(Quadratics):
        is_cone = True

    origin = Shape(Frame.identity(np.zeros(1)), Cone.curved(np.diag([0.3, 0])[None]))
    found = sg.distance(origin, [1])
    assert origin.contains(found.witness) and found.value == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("size", [124, 250, 1000, 5000])
def test_a_disc_that_touches_a_large_box_is_not_empty(size):
    point = sg.Ellipsoid([0, 0], np.eye(2)) & sg.Box([1, -size], [size, size])
    assert tuple(sg.project(point, [1, 0])) == pytest.approx((1, 1))


@pytest.mark.parametrize("size, depth", [(1e6, 1e-8), (1e6, 1e-10), (1e4, 1e-10), (1e3, 1e-11)])
def test_a_large_box_cuts_no_member_off_a_thin_cap(size, depth):
    cap = sg.Ellipsoid([0, 0], np.eye(2)) & sg.Box([1 - depth, -size], [size, size])
    assert cap.support([0, 1]).upper >= 0.999 * (2 * depth) ** 0.5


@pytest.mark.parametrize("height", [1e-6, 1e-10, 1e-12])
def test_half_spaces_lend_a_cone_their_own_scale(height):
    slab = sg.Polyhedron([[0, 0, 1]], [height]) & sg.Polyhedron([[0, 0, -1]], [0])
    found = (sg.Quadric(np.diag([1, 1, -1]), [0, 0, 0], 0) & slab).support([1, 0, 0])
    assert found.status == "exact" and found.value / height == pytest.approx(1, rel=1e-5)


def test_a_far_cone_does_not_pass_for_the_box_around_it():
    at, half = 2.0**30 * np.array([1, -1.5, 0.75]), 2.0**-20 * np.array([2, 2, 1])
    cone = sg.Quadric(np.diag([1, 1, -1]), [0, 0, 0], 0) + at
    assert (cone & sg.Box(at - half, at + half)).support([1, 0, 0]).status != "exact"


def test_the_edge_of_an_intersection_is_in_its_section():
    disc = sg.Ellipsoid([0, 0], np.eye(2))
    assert tuple(sg.project(sg.section(disc & (disc + [1.5, 0]), {0: 1}), [1])) == (0, 0)
    sliver = sg.Box([1, 2], [3, 4]) & sg.Ellipsoid([3 - 1e-3 + 1e7, 3], 1e14 * np.eye(2))
    assert sg.section(sliver, {0: 3}).support([1]).value == pytest.approx(4)


@pytest.mark.parametrize("at", [1e9, 1e12])
def test_far_nonconvex_sets_that_touch_are_not_proved_apart(at):
    outside = sg.Quadric(-np.eye(2), [0, 0], 1) + [at, 0]
    wedge = sg.Polyhedron([[1, 1]], [at - 1]) & sg.Polyhedron([[-1, 1]], [-1 - at])
    assert (outside & wedge & sg.Polyhedron([[0, -1]], [1])).support([0, -1]).upper >= 1
    assert sg.is_empty(outside & sg.Box([at - 0.5, -0.5], [at + 0.5, 0.5]))


@pytest.mark.parametrize("unit, limit", [(1e3, 1e6), (1e6, 1e6), (10, 1e7)])
def test_a_generous_box_restricts_as_exactly_as_an_endless_one(unit, limit):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    fit = sg.Linear(np.column_stack([np.ones(400), unit * x]), 0.5 + 0.05 * x + noise).fit()
    found, true = (sg.interval(fit, [1, 0], within=sg.Box([0, 0], k)) for k in (limit, np.inf))
    assert found.status == "exact" and tuple(found) == pytest.approx(tuple(true))
