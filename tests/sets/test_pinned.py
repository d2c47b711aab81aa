"""Sets that equalities pin to a face or a point, with limits that floats cannot hold exactly."""

import cvxpy as cp
import numpy as np
import pytest

import setgeom as sg

from .test_touching import check


def simplex(dim, *pins):
    x = cp.Variable(dim)
    return sg.ConvexSet(x, [x >= 0, cp.sum(x) == 1, *(x[i] == share for i, share in pins)])


@pytest.mark.parametrize("shares", [(0.2, 0.8), (0.1, 0.9), (0.3, 0.7), (0.45, 0.55)])
class TestSharesThatUseUpTheWhole:
    def test_in_one_convex_set(self, shares):
        s = simplex(4, (0, shares[0]), (2, shares[1]))
        check(s, [1, 1, 0, 1], (shares[0], shares[0]), [shares[0], 0, shares[1], 0])

    def test_in_a_box(self, shares):
        s = simplex(4) & sg.Box([*shares, 0, 0], [*shares, 1, 1])
        check(s, [0, 1, 1, 1], (shares[1], shares[1]), [*shares, 0, 0])

    def test_in_a_section(self, shares):
        check(sg.section(simplex(4), dict(enumerate(shares))), [1, 1], (0, 0), [0, 0])

    def test_the_point_has_no_diameter(self, shares):
        found = sg.diameter(simplex(4) & sg.Box([*shares, 0, 0], [*shares, 1, 1]))
        assert (found.status, found.value) == ("exact", pytest.approx(0, abs=1e-14))


def test_a_section_on_a_face_has_its_volume():
    corner = sg.Box([0.1] * 3, [1] * 3) & sg.Polyhedron([[1, 1, 1]], [0.9])
    found = sg.log_volume(sg.section(corner, {0: 0.1}))
    assert found.value == pytest.approx(np.log(0.6**2 / 2), abs=0.01)


def test_an_equality_between_narrow_axes_leaves_a_wide_one_alone():
    x = cp.Variable(4)
    tied = sg.ConvexSet(x, [2 * x[0] - x[1] + x[2] - x[3] <= 15, x[2] + x[3] == 9])
    s = sg.Box([3, 0, 4, -1], [5, 4e7, 4e7 + 7, 4e7 + 2]) & tied
    check(s, [0, 0, 1, 0], (4, 10), [4, 2e7, 7, 2])


def test_a_share_fixed_at_zero_in_a_confidence_set():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    joint = sg.gan(sg.Linear(X, X @ [0, 0.5, 0.5] + rng.normal(size=200)).fit())
    found = sg.project(sg.section(joint & simplex(3), {0: 0}), [1, 0])
    shares = np.linspace(0, 1, 10_001)
    members = shares[joint.contains(np.column_stack([0 * shares, shares, 1 - shares]))]
    assert tuple(found) == pytest.approx((members[0], members[-1]), abs=2e-4)
    assert found.status == "exact"


class TestRedundantEqualities:
    def test_a_sum_of_two_others_leaves_a_coordinate_pinned(self):
        x = cp.Variable(4)
        rows = np.array([[-2, 0, 1, 3000], [0, -3, 0, 0], [-2, -3, 1, 3000]])
        s = sg.ConvexSet(x, [rows @ x == [3006, -3, 3003]])
        check(s, [0, 1, 0, 0], (1, 1), [-3, 1, 0, 1])

    def test_an_image_meets_an_equality_that_it_has_already(self):
        x, y = cp.Variable(3), cp.Variable(2)
        s = sg.ConvexSet(x, [-3 * x[0] + x[2] == 0, x >= 1, x <= 7])
        image = np.array([[-0.3, 0, 0.1], [0, 1, 0]]) @ s
        check(image & sg.ConvexSet(y, [y[0] == 0]), [0, 1], (1, 7), [0, 4])


@pytest.mark.parametrize(("wide", "middle"), [(1e6, 1e4), (1e6, 1e5), (1e7, 1e3), (1e7, 1e5)])
def test_equalities_in_very_uneven_units_hold_on_their_flat(wide, middle):
    units = np.array([wide, 1 / wide, middle, middle, wide])
    rows = np.array([[1, 0, 1, -1, -1], [1, 2, -1, 2, 0], [0, -2, -2, 0, 3]])
    member = np.array([-993, 997, -1006, 4, 3])
    levels = rows @ member
    flat = sg.Polyhedron(np.vstack([rows, -rows]) / units, np.append(levels, -levels))
    check(flat, rows[1] / units, (levels[1], levels[1]), member * units)


def flat(A, b, E, e):
    return sg.Polyhedron(np.vstack([A, E, np.negative(E)]), np.r_[b, e, np.negative(e)])


class TestLinearImages:
    def test_a_constant_coordinate_outlives_a_huge_limit(self):
        s = sg.Polyhedron([[1, -1], [-1, 1]], [5, -5]) & sg.Box([0, 0], [1e20, 1e20])
        assert tuple(sg.project(np.array([[1, -1], [0, 1]]) @ s, [1, 0])) == pytest.approx((5, 5))

    def test_two_flats_meet_in_a_point(self):
        line = flat([[-2, 1, -3]], [12], [[-3, 3, -2], [-2, -3, 0]], [8, 0])
        plane = flat([[-1, 0, 3]], [18], [[1, 1, -2]], [-9])
        image = np.array([[0, 0, -1], [-1, -1, -2], [0, -4, -1]]) @ plane + np.array([4, 7, 0])
        check(line & image, [0, 0, 1], (-4, -4), [0, 0, -4])

    def test_an_unbounded_one_stays_unbounded(self):
        strip = flat([[1, -4, 0], [0, -2, -4], [1, 0, 2]], [14, 24, -11], [[0, 4, 4]], [-28])
        image = np.array([[3, 0, 3], [0, -1, 0], [-2, 3, 3]]) @ strip + np.array([22, -3, 15])
        assert sg.diameter(sg.Polyhedron([[0, 4, 0]], [0]) & image).value == np.inf

    def test_a_face_passes_through_the_apex_of_a_cone(self):
        image = np.array([[-2, -2], [0, 1]]) @ sg.Polyhedron([[3, 4]], [-12]) + np.array([-8, 0])
        check(sg.Polyhedron([[4, -3], [0, 1], [3, 1]], [0, 0, 0]) & image, [1, 0], (0, 0), [0, 0])


@pytest.mark.parametrize("kind", ["box", "ellipsoid"])
@pytest.mark.parametrize(("zeros", "ones"), [(2, 3), (3, 4), (5, 7), (7, 2)])
def test_a_cell_of_zeros_meets_the_restriction_that_it_is_zero(kind, zeros, ones):
    treated, y = np.r_[np.zeros(zeros), np.ones(ones + 2)], np.r_[[0] * (zeros + 2), [1] * ones]
    region = sg.wald(sg.Linear(np.column_stack([treated**0, treated]), y).fit(), kind=kind)
    share = ones / (ones + 2)
    limit = region.critical if kind == "box" else region.critical**0.5
    half = limit * np.sqrt(share * (1 - share) / (ones + 2))
    check(sg.section(region, {0: 0}), [1], (share - half, share + half), [share])
    check(region & sg.Box([0, -9], [1, share]), [0, 1], (share - half, share), [0, share])


def test_a_contrast_that_is_constant_on_a_ray_has_one_value():
    ray = flat([[-4, 2, -2, 0]], [0], [[4, 0, -4, 0], [4, 1, -3, 0], [-3, 0, 2, -4]], [0, 0, 0])
    check(ray, [1, 2, 0, -4], (0, 0), [4, -4, 4, -1])


class TestImagesThatTouchInOnePoint:
    @staticmethod
    def segment():
        faces = [[4, 4, -1], [0, -1, 4], [-1, -3, 3]], [2, -24, -22]
        base = flat(*faces, [[-2, 3, 2], [3, 3, 1]], [12, -8])
        moved = np.array([[3, 0, -3], [-4, 2, 2], [-2, 4, -4]]) @ base + np.array([-4, -22, -43])
        return np.array([[-1, 3, 4], [3, -2, 1]]) @ moved + np.array([-5, 1])

    def test_the_end_of_a_segment_on_a_face(self):
        check(self.segment() & sg.Polyhedron([[0, -4], [0, 3]], [3, 0]), [2, 3], (-2, -2), [-1, 0])

    def test_a_face_just_short_of_that_end_leaves_nothing(self):
        s = self.segment() & sg.Polyhedron([[0, -4], [0, 3]], [3, -1e-9])
        assert tuple(sg.project(s, [2, 3])) == (np.inf, -np.inf)

    def test_a_section_through_an_end(self):
        equalities = [[-4, 4, 1, 1], [2, -1, -4, -1], [3, 4, 2, 2]], [28, -9, 18]
        base = flat([[0, 1, -3, 3], [-4, -2, -1, 2]], [22, 11], *equalities)
        matrix = np.array([[-3, 4, 1, -3], [0, -2, 1, 3], [-4, -1, 3, 4], [-2, -2, -1, 1]])
        s = sg.section(matrix @ base + np.array([-8, -8, -20, 2]), {3: 4})
        check(s, [0, -1, 2], (4, 4), [-2, -2, 1])

    def test_a_point_with_zeros_on_a_line(self):
        matrix = np.array([[-1, 1], [-4, 2], [-2, -2], [-4, 4], [-4, 1]])
        plane = matrix @ sg.Polyhedron([[-2, 0]], [-8]) + np.array([1, 14, 10, 13, 13])
        point = np.array([-2, 0, 0, 1])
        s = np.eye(4) @ sg.Ellipsoid(point, np.zeros((4, 4))) & sg.section(plane, {4: -2})
        check(s, [1, 2, -1, 3], (1, 1), point)
