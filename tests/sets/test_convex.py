"""ConvexSet and Polyhedron, against cvxpy and known answers."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import setgeom as sg

RNG = np.random.default_rng(0)
A, SYMMETRIC = RNG.normal(size=(16, 4)), RNG.normal(size=(4, 3, 3))
DIRECTIONS = np.vstack([RNG.normal(size=(3, 4)), np.eye(4)[:1], -np.eye(4)[:1]])
KINDS = {
    "faces": lambda x: [A @ x <= 1],
    "few faces": lambda x: [A[:5] @ x <= 1],
    "flat ball": lambda x: [A[:2] @ x == 0.1, cp.norm(x) <= 2],
    "ordered ball": lambda x: [cp.sum_squares(x) <= 1, cp.diff(x) >= 0],
    "1-norm": lambda x: [cp.norm1(x) <= 1],
    "3-norm": lambda x: [cp.pnorm(x, 3) <= 1],
    "quartic": lambda x: [cp.sum(x**4) <= 1],
    "groups": lambda x: [cp.norm(x[:2]) + cp.norm(x[2:]) <= 1],
    "cone": lambda x: [cp.norm(A[:4] @ x) <= 1 + A[4] @ x],
    "log-sum-exp": lambda x: [cp.log_sum_exp(x) <= 3, x >= -1],
    "entropy": lambda x: [cp.sum(cp.entr(x)) >= 1.1, cp.sum(x) == 1],
    "power": lambda x: [cp.PowCone3D(x[0], x[1], x[2], 0.3), cp.norm(x) <= 1],
    "huber": lambda x: [cp.sum(cp.huber(x)) <= 5],
    "semidefinite": lambda x: [
        np.eye(3) + sum(x[i] * (m + m.T) for i, m in enumerate(SYMMETRIC)) >> 0,
        cp.norm(x) <= 3,
    ],
}
MAPS = {
    "plain": np.eye(4),
    "units": np.diag([1e-6, 1e9, 1, 1e3]),
    "turned": 1e-3 * np.linalg.qr(A[:4])[0],
}


def solved(x, constraints, directions):
    return [cp.Problem(cp.Maximize(c @ x), constraints).solve(cp.CLARABEL) for c in directions]


@pytest.mark.parametrize("kind", KINDS)
def test_support_matches_cvxpy_in_any_units(kind):
    x = cp.Variable(4)
    expected = solved(x, KINDS[kind](x), DIRECTIONS)
    for matrix in MAPS.values():
        inverse, shift = np.linalg.inv(matrix), matrix @ np.full(4, 1e4)
        s = sg.ConvexSet(x, KINDS[kind](inverse @ (x - shift)))
        found = s.support(DIRECTIONS @ inverse)
        assert all(end.status == "exact" for end in found)
        assert all(end.witness is None or s.contains(end.witness) for end in found)
        values = [end.value for end in found] - 1e4 * DIRECTIONS.sum(axis=1)
        np.testing.assert_allclose(values, expected, atol=2e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_constraints_and_membership_give_the_set_back(kind):
    x, y = cp.Variable(4), cp.Variable(4)
    given = KINDS[kind](x)
    s = sg.ConvexSet(x, given)
    expected = solved(x, given, DIRECTIONS[:2])
    np.testing.assert_allclose(solved(y, s.constraints(y), DIRECTIONS[:2]), expected, atol=1e-5)
    if kind not in ("power", "entropy"):  # cvxpy cannot evaluate these everywhere
        for x.value in np.random.default_rng(1).normal(size=(20, 4)) / 2:
            assert s.contains(x.value) == all(c.value() for c in given)


def test_degenerate_polyhedra_match_a_simplex_solver():
    rng = np.random.default_rng(2)
    for _ in range(40):
        dim = rng.integers(1, 6)
        rows, levels = rng.integers(-1, 2, (3 * dim, dim)), rng.choice([-1, *[0, 1] * 6], 3 * dim)
        s, c = sg.Polyhedron(rows, levels), rng.integers(-1, 2, dim)
        found = s.support(c)
        feasible = linprog(0 * c, rows, levels, bounds=(None, None)).success
        best = linprog(-c, rows, levels, bounds=(None, None))
        expected = -best.fun if best.success else np.inf if feasible else -np.inf
        assert found.status == "exact"
        assert found.value == pytest.approx(expected, abs=1e-8)
        if found.ray is not None:
            assert (rows @ found.ray <= 1e-12).all() and c @ found.ray > 0


@pytest.mark.parametrize(
    ("rows", "levels", "expected"),
    [
        ([[-1, 0], [0, -1], [1, 1], [1, 0], [0, 1]], [0, 0, 1, 1e15, 1e15], (0, 1)),
        ([[-1, 0], [0, -1], [1, 1], [1, 0]], [0, 0, 1, np.inf], (0, 1)),
        ([[-1, 0], [0, -1], [1, 1]], [-1e8, -1e8, 2e8 + 1], (1e8, 1e8 + 1)),
        ([[-1, 0], [0, -1], [1, 1]], [-0.1, -0.2, 0.3], (0.1, 0.1)),
        ([[1, -1], [-1, 1], [1, 1], [-1, -1]], [1e-9, 1e-9, 2, 2], (-1, 1)),
        ([[-1, 0], [0, -1], [1, 1]], [0, 0, -1e-9], (np.inf, -np.inf)),
        ([[1, 0]], [-np.inf], (np.inf, -np.inf)),
        (np.empty((0, 2)), [], (-np.inf, np.inf)),
    ],
)
def test_awkward_polyhedra(rows, levels, expected):
    found = sg.project(sg.Polyhedron(rows, levels), [1, 0])
    assert found.status == "exact"
    assert tuple(found) == pytest.approx(expected, abs=1e-7, rel=0)


def test_variable_attributes_auxiliaries_and_parameters():
    x, extra = cp.Variable(2, bounds=[-1, 5]), cp.Variable(nonneg=True)
    level = cp.Parameter(value=3.0)
    x.value = np.array([0.5, 0.25])
    s = sg.ConvexSet(x, [cp.sum(x) + extra == level], names=["a", "b"])
    level.value = 100.0
    for copy in (s, pickle.loads(pickle.dumps(s))):
        assert tuple(sg.project(copy, "a")) == pytest.approx((-1, 4))
        assert copy.contains([[0, 0], [2, 2]]).tolist() == [True, False]
    assert x.value.tolist() == [0.5, 0.25] and extra.value is None
    assert sg.ConvexSet(cp.Variable(2, nonneg=True), []).support([-1, -1]).value == pytest.approx(0)


def test_matrix_and_scalar_variables():
    matrix, scalar = cp.Variable((2, 2), PSD=True), cp.Variable()
    s = sg.ConvexSet(matrix, [cp.trace(matrix) == 1])
    assert tuple(sg.project(s, [0, 1, 0, 0])) == pytest.approx((-0.5, 0.5))
    assert tuple(sg.project(sg.ConvexSet(scalar, cp.exp(scalar) <= 1), [1])) == pytest.approx(
        (-np.inf, 0), abs=1e-7
    )


def test_quadratic_constraints_become_a_system():
    x = cp.Variable(3)
    given = [cp.diff(x) >= 0, cp.norm(x) <= 2, cp.sum(cp.square(x - 1)) <= 3, cp.abs(x) <= 1]
    assert sg.ConvexSet(x, given).system is not None
    steep = sg.ConvexSet(x, [cp.quad_form(x, np.diag([1e12, 1e-18, 1])) <= 1])
    assert steep.support([1e6, 1e-9, 1]).value == pytest.approx(3**0.5)


def test_bad_input_is_refused():
    x = cp.Variable(2)
    cases = {
        "convex": (x, [cp.norm(x) >= 1]),
        "integer": (cp.Variable(2, integer=True), []),
        "boolean": (x, [x <= cp.Variable(boolean=True)]),
        "no value": (x, [x <= cp.Parameter()]),
        "cvxpy Variable": (2 * x, []),
        "cvxpy constraints": (x, [True]),
    }
    for message, arguments in cases.items():
        with pytest.raises(sg.InputError, match=message):
            sg.ConvexSet(*arguments)
    with pytest.raises(sg.InputError, match="shape"):
        sg.Polyhedron(np.eye(2), [1, 2, 3])
    with pytest.raises(sg.InputError, match="NaN"):
        sg.Polyhedron([[np.nan, 1]], [1])


def test_semidefinite_constraints_with_auxiliaries_are_proved():
    x, c = cp.Variable((2, 2)), A[0]
    nuclear = sg.ConvexSet(x, [cp.normNuc(x) <= 1]).support(c)
    assert nuclear.status == "exact"
    assert nuclear.value == pytest.approx(np.linalg.norm(c.reshape(2, 2), 2))
    x = cp.Variable((2, 2), symmetric=True)
    found = sg.ConvexSet(x, [cp.log_det(x) >= 0, cp.trace(x) <= 2.5]).support([1, 0, 0, 0])
    assert found.status == "exact" and found.value == pytest.approx(2)


def test_a_power_that_cvxpy_writes_exactly_raises_no_warning():
    x = cp.Variable(2)
    assert sg.ConvexSet(x, [cp.pnorm(x, 1.7) <= 1]).support([1, 0]).value == pytest.approx(1)


def ends(s, direction):
    found = sg.project(s, direction)
    assert found.status == "exact"
    return tuple(found)


@pytest.mark.parametrize(
    ("name", "constraint"),
    [
        ("FiniteSet", lambda x: cp.FiniteSet(x, [0, 10])),
        ("log_normcdf", lambda x: cp.log_normcdf(x) >= np.log(0.9999)),
        ("log_normcdf", lambda x: cp.sum(cp.log_normcdf(A[:, :2] @ x)) >= -20),
        ("loggamma", lambda x: cp.loggamma(x[0]) <= 1),
        ("RelEntrConeQuad", lambda x: cp.RelEntrConeQuad(x[0], x[1], cp.Variable(), 2, 2)),
        ("von_neumann", lambda x: cp.von_neumann_entr(cp.diag(x), (1, 1)) >= 0.5),
        ("domain", lambda x: cp.power(cp.abs(x[0]) - 1, 3) <= x[1]),
        ("indefinite", lambda x: cp.quad_form(x, np.diag([1, -1]), assume_PSD=True) <= 1),
    ],
)
def test_what_cvxpy_would_relax_is_refused_by_name(name, constraint):
    x = cp.Variable(2)
    with pytest.raises(sg.InputError, match=name):
        sg.ConvexSet(x, [constraint(x), x <= 5])


CLOSE = 1 - 2.0**-36


@pytest.mark.parametrize(
    ("given", "direction", "expected"),
    [
        (lambda x: [cp.pnorm(x, 1.0004) <= 1], [1, 1], 2 ** (1 - 1 / 1.0004)),
        (lambda x: [cp.power(x, np.pi, max_denom=8) <= 100], [1, 0], 100 ** (1 / np.pi)),
        (lambda x: [cp.geo_mean(x, [1, 1e-4]) >= 1, x <= 100], [-1, 0], -(100**-1e-4)),
        (lambda x: [cp.power(x, 4 / 3) <= 1], [-1, 0], 0),
        (lambda x: [cp.geo_mean(x, [1, 0]) >= -1], [-1, 0], 0),
        (lambda x: [cp.power(x, cp.Parameter(value=2.0)) <= 4], [-1, 0], 2),
        (lambda x: [cp.quad_form(x, np.array([[1, CLOSE], [CLOSE, 1]])) <= 2**-35], [1, 0], 1),
        (lambda x: [cp.PowConeND(cp.hstack([x[0], 8, 1]), 4, np.full(3, 0.3333333))], [-1, 0], -8),
    ],
)
def test_exponents_weights_and_domains_are_taken_as_written(given, direction, expected):
    x = cp.Variable(2)
    found = sg.ConvexSet(x, given(x)).support(direction)
    assert found.status == "exact" and found.value == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("attribute", "diagonal"), [("symmetric", (-1, 1)), ("PSD", (0, 1)), ("NSD", (-1, 0))]
)
def test_stacks_of_symmetric_matrices(attribute, diagonal):
    x, eye = cp.Variable((2, 2, 2), **{attribute: True}), np.eye(8)
    s = sg.ConvexSet(x, [x >= -1, x <= 1])
    assert ends(s, eye[1] - eye[2]) == pytest.approx((0, 0), abs=1e-9)
    assert ends(s, eye[7]) == pytest.approx(diagonal, abs=1e-6)


def test_attributes_count_as_they_do_in_cvxpy():
    x, scale = cp.Variable((2, 2), diag=True), cp.Variable(nonneg=True)
    assert ends(sg.ConvexSet(x, [cp.abs(x) <= 1]), [1, 1, 1, 0]) == pytest.approx((-1, 1))
    assert sg.ConvexSet(scale, cp.xexp(scale) <= np.e).support([1]).value == pytest.approx(1)


@pytest.mark.parametrize(
    ("given", "least", "outside"),
    [
        (lambda x: [cp.log(x[0]) >= x[1], x[1] >= 40], np.exp(40), [1, 41]),
        (lambda x: [cp.log(x[0]) >= x[1], x[1] >= 100], np.exp(100), [1e43, 101]),
        (lambda x: [cp.log(x[0]) >= x[1], x[1] >= 40, x[0] <= 1e19], np.exp(40), [1e17, 41]),
        (lambda x: [cp.sum(cp.log(x)) >= 80, x[1] <= np.exp(40)], np.exp(40), [1e17, 1e17]),
        (lambda x: [cp.inv_pos(x[0]) <= x[1], x[1] <= 1e-9], 1e9, [1, 1e-10]),
    ],
)
def test_curves_are_followed_over_many_orders_of_magnitude(given, least, outside):
    x = cp.Variable(2)
    s = sg.ConvexSet(x, constraints := given(x))
    found = s.support([-1, 0])
    assert found.lower <= -least * (1 - 1e-12) and -least * (1 + 1e-12) <= found.upper
    assert found.upper - found.lower <= (1e-2 if s.cones.hidden else 1e-4) * least
    x.value = found.witness
    for constraint in constraints:
        left, right = (side.value for side in constraint.args)
        assert left <= right + 1e-8 * abs(right)
    assert not s.contains(outside) and s.contains([2, 1] * found.witness)


@pytest.mark.parametrize(
    "given",
    [
        lambda x: [cp.bmat([[x[0], 1], [1, 0]]) >> 0],
        lambda x: [cp.bmat([[x[0], 1, 0], [1, 0, 0], [0, 0, 1]]) >> 0],
        lambda x: [cp.bmat([[x[0] + 1, x[0]], [x[0], x[0] - 1]]) >> 0],
        lambda x: [cp.norm(cp.hstack([x[0], 1])) <= x[0]],
        lambda x: [cp.exp(-x[0]) <= 0],
        lambda x: [cp.exp(-x[0]) <= x[1], x[1] <= 0],
        lambda x: [cp.inv_pos(x[0]) <= x[1], x[1] <= 0],
    ],
)
def test_constraints_that_meet_only_at_infinity_have_no_member(given):
    x = cp.Variable(2)
    s = sg.ConvexSet(x, given(x))
    assert all(end.lower == -np.inf for end in s.support([[1, 0], [-1, 0], [0, 1]]))
    assert not s.contains([100, 0])


def test_the_edge_of_a_curve_allows_for_rounding():
    x = cp.Variable(2)
    assert sg.ConvexSet(x, [cp.log(x) >= 0, x <= 2]).contains([1 - 1e-15, 1])
    face = sg.ConvexSet(x, [cp.sum(cp.entr(x)) >= 0, x[0] == 0])
    assert ends(face, [0, 1]) == pytest.approx((0, 1), abs=1e-6)


def test_the_image_of_free_auxiliaries_is_a_line():
    x = cp.Variable(2)
    s = sg.ConvexSet(x, [x == np.array([[1, 2], [1, 2]]) @ cp.Variable(2)])
    assert s.contains([[3, 3], [1, 2]]).tolist() == [True, False]
    assert ends(s, [1, 0]) == (-np.inf, np.inf) and ends(s, [1, -1]) == pytest.approx((0, 0))


def test_a_panic_in_the_solver_is_a_failed_guess(monkeypatch):
    class PanicException(BaseException):
        pass

    class Solver:
        def __init__(self, *data):
            self.update = dict

        def solve(self):
            raise PanicException

    monkeypatch.setattr("clarabel.DefaultSolver", Solver)
    assert sg.Polyhedron(A, np.ones(len(A))).support(DIRECTIONS[0]).status == "local"


@pytest.mark.parametrize("power", [30, 36, 44])
def test_a_long_thin_triangle_is_bounded(power):
    length = 2.0 ** (power + 1)  # which is its area too
    s = sg.Polyhedron([[1, -1], [-1, 1 + 2.0**-power], [0, -1]], [1, 1, 0])
    top = s.support([0, 1])
    assert top.value == pytest.approx(length, rel=1e-2) and top.upper >= length * (1 - 1e-12)
    assert s.contains(top.witness)
    assert sg.log_volume(s).value == pytest.approx(np.log(length), abs=0.03)
    assert sg.diameter(s).value == pytest.approx(2**0.5 * length, rel=1e-2)
    if power == 30:
        assert top.status == "exact" and sg.polygon(s).area == pytest.approx(length, rel=1e-3)


@pytest.mark.parametrize("size", [1e9, 1e15])
def test_a_set_in_large_units_keeps_its_measures(size):
    simplex = sg.Polyhedron(np.vstack([-np.eye(3), np.ones(3)]), [0, 0, 0, size])
    assert sg.log_volume(simplex).value == pytest.approx(np.log(size**3 / 6), abs=0.03)
    assert ends(simplex, [1, 2, -3]) == pytest.approx((-3 * size, 2 * size))
    x = cp.Variable(3)
    assert ends(sg.ConvexSet(x, [cp.norm(x) <= size, x >= 1.1]), [1, 0, 0]) == pytest.approx(
        (1.1, size), rel=1e-6
    )


@pytest.mark.parametrize("limit", [1e10, 1e20, 1e50])
@pytest.mark.parametrize("as_box", [False, True])
def test_a_huge_limit_acts_like_an_infinite_one(limit, as_box):
    s = sg.Polyhedron([[1, 0], [0, 1], [-1, 0], [0, -1]], [limit, limit, 0, -1.1])
    s = sg.Box([0, 1.1], limit) if as_box else s
    assert s.contains([[0, 1.1], [0, 1.09], [-0.01, 2]]).tolist() == [True, False, False]
    assert ends(s, [0, 1]) == pytest.approx((1.1, limit))
    assert ends(s & sg.Ellipsoid([1, 1], np.eye(2)), [0, 1]) == pytest.approx((1.1, 2))
    assert ends(s & sg.Polyhedron([[1, 1]], [3]), [1, 0]) == pytest.approx((0, 1.9))
    assert ends(s & sg.Polyhedron([[0, 1]], [3]), [0, 1]) == pytest.approx((1.1, 3))
    assert sg.marginal(s + 1, [1]).contains([[2], [2.2]]).tolist() == [False, True]
    bitten = s & sg.Quadric(-np.eye(2), [0, 0], 4)
    assert bitten.support([0, -1]).value == pytest.approx(-1.1)
    x = cp.Variable(2)
    ball = sg.ConvexSet(x, [cp.norm(x) <= min(limit, 1e20), x >= 1.1])
    assert ball.support([-1, 0]).value == pytest.approx(-1.1) and not ball.contains([1, 2])


def test_a_huge_limit_in_within_gives_the_interval_of_an_infinite_one():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    fit = sg.Linear(np.column_stack([np.ones(200), x]), 1.1 * x + rng.normal(size=200)).fit()
    huge, endless = (
        sg.interval(fit, [0, 1], within=sg.Box([-limit, 1.1], limit)) for limit in (1e20, np.inf)
    )
    assert huge.status == "exact" and tuple(huge) == pytest.approx((1.1, endless.high))


@pytest.mark.parametrize("seed", range(12))
def test_a_polyhedron_with_nearly_parallel_faces_is_no_point(seed):
    rng = np.random.default_rng(seed)
    rows, room = rng.normal(size=(16, 4)), rng.uniform(0.1, 1, 16)
    room += rows @ rng.normal(size=4)
    turn = np.linalg.qr(rng.normal(size=(4, 4))).Q
    thin = rows / np.logspace(0, -9, 4) @ turn.T
    found = sg.project(sg.Polyhedron(thin, room + thin @ np.full(4, 5)), turn[:, 0])
    ends = [
        sign * linprog([sign, 0, 0, 0], rows, room, bounds=(None, None)).fun for sign in (1, -1)
    ]
    assert found.inner == pytest.approx(5 * turn[:, 0].sum() + np.array(ends), abs=1e-3)


@pytest.mark.parametrize("power", [46, 48, 52])
def test_faces_that_meet_far_away_leave_a_polyhedron_bounded_and_not_empty(power):
    tilt = 2.0**-power
    closing, opening = (
        sg.Polyhedron([[1, -1], [-1, 1 + sign * tilt], [0, -1]], [1, 1, 0]).support([1, 0])
        for sign in (1, -1)
    )
    tip = 1 + 2 / tilt
    assert 1e12 < closing.lower <= tip * (1 + 1e-12) and closing.upper >= tip
    assert opening.upper == np.inf and opening.lower > 1e12


def test_exactly_dependent_faces_still_give_an_exact_ray():
    rows = [[1, 3, 0], [-2, -6, 0], [0, 7, -5], [1, 10, -5], [-3, -16, 5], [0, -7, 5]]
    found = sg.project(sg.Polyhedron(rows, np.ones(6)), [1, 0, 0])
    assert tuple(found) == (-np.inf, np.inf) and found.status == "exact"


def test_faces_that_are_nearly_parallel_give_no_ray_in_an_intersection():
    wedge = sg.Polyhedron([[1, -1], [-1, 1 + 2**-50], [0, -1]], [1, 1, 0])
    top = (wedge & sg.Polyhedron([[-1, 0]], [0])).support([0, 1])
    assert top.lower <= 2**51 <= top.upper


def test_a_far_wider_strip_still_ends_a_narrow_one():
    turn, wide = np.array([[1, 1], [1, -1]]), 1e15
    narrow = turn @ sg.Box([-1, -np.inf], [1, np.inf])
    top = (narrow & turn @ sg.Box([-np.inf, -wide], [np.inf, wide])).support([1, 0])
    assert top.value == pytest.approx(wide)


@pytest.mark.parametrize("dim", [2, 4, 7])
def test_many_supports_of_degenerate_polyhedra(dim):
    """Vertices on many faces, directions across whole faces, and rays."""
    from scipy.optimize import linprog

    rng = np.random.default_rng(dim)
    signs = rng.choice([-1.0, 0.0, 1.0], (6 * dim, dim))
    for A in signs, signs[signs[:, 0] <= 0]:
        directions = np.vstack([A[:6], rng.normal(size=(6, dim))])
        found = sg.Polyhedron(A, np.ones(len(A))).support(directions)
        for c, top in zip(directions, found, strict=True):
            best = linprog(-c, A, np.ones(len(A)), bounds=(None, None))
            assert top.status == "exact"
            assert top.value == pytest.approx(-best.fun if best.success else np.inf, abs=1e-9)


@pytest.mark.parametrize("power", [8, 12, 16, 30])
def test_a_huge_point_is_judged_rightly_by_a_set_with_auxiliaries(power):
    x, points = cp.Variable(3), np.random.default_rng(0).normal(size=(12, 3)) * 10.0**power
    assert not sg.ConvexSet(x, [cp.norm(x) + cp.norm(x - 1) <= 4]).contains(points).any()
    cone = sg.ConvexSet(x, [cp.norm(x) + cp.norm(x - 1) <= 5 * x[0]])
    assert (cone.contains(points) == (2 * np.linalg.norm(points, axis=1) <= 5 * points[:, 0])).all()
