"""Sets that only touch, where one is far larger than what they share."""

import numpy as np
import pytest

import setgeom as sg


def faces(low, high):
    axes = np.eye(len(low))
    return sg.Polyhedron(np.vstack([axes, -axes]), np.append(high, np.negative(low)))


def check(s, contrast, ends, member):
    found = sg.project(s, contrast)
    assert tuple(found) == pytest.approx(ends, abs=1e-6)
    assert found.status == "exact"
    assert s.contains(member)


@pytest.mark.parametrize("box", [sg.Box, faces])
@pytest.mark.parametrize("top", [1e4, 1e6, 1e8, 1e10])
class TestAWideBox:
    def test_an_order_leaves_one_point(self, box, top):
        axes = np.eye(5)
        order = sg.Polyhedron(axes[:-1] - axes[1:], np.zeros(4))
        check(box([2, 0, 0, 0, 0], [top, 2, 2, 2, 2]) & order, axes[0], (2, 2), np.full(5, 2))

    def test_two_half_spaces_make_an_equality(self, box, top):
        below, above = sg.Polyhedron([[1, 2, 1]], [1]), sg.Polyhedron([[-1, -2, -1]], [-1])
        check(box([0] * 3, [top] * 3) & below & above, [1, 0, 0], (0, 1), [0.25, 0.25, 0.25])

    def test_a_slab_without_width_cuts_a_simplex(self, box, top):
        plane = sg.Polyhedron([[2, 2, 1], [-2, -2, -1]], [1, -1])
        check(box([0] * 3, [top] * 3) & plane, [1, 0, 0], (0, 0.5), [0.25, 0.25, 0])

    def test_a_half_space_leaves_a_corner_or_nothing(self, box, top):
        corner, slopes = np.array([0, 1, -2, 4]), np.array([3, 1, 3, 2])
        wide, level = box(corner, corner + top), slopes @ corner
        check(wide & sg.Polyhedron([slopes], [level]), [1, 0, 0, 0], (0, 0), corner)
        assert sg.is_empty(wide & sg.Polyhedron([slopes], [level - 1e-3]))

    def test_a_ball_touches_a_face(self, box, top):
        wide = box([6, -2 - top], [3 + top, -2 + top])
        check(sg.Ellipsoid([3, -2], 9 * np.eye(2)) & wide, [1, 0], (6, 6), [6, -2])


def test_a_half_space_holds_the_far_points_of_its_face():
    steps = np.random.default_rng(0).integers(10**9, size=(50, 2))
    points = np.column_stack([steps, 103 - steps[:, 0] + steps[:, 1]])
    half = sg.Polyhedron([[1, -1, 1]], [103])
    assert half.contains(points).all()
    assert not half.contains(points + [0, 0, 1e-3]).any()


def test_a_coarse_axis_hides_no_gap_in_the_others():
    cuts = np.array([[2, 0, 2], [-2, 0, -2], [-2, 0, 1]])
    box = faces([-9_998_999_999, 999_998, 1_000_002], [1_000_002, 999_999, 1_000_004])
    levels = np.append(box.b, [4_000_006, -4_000_006, -1_000_001])
    assert sg.is_empty(sg.Polyhedron(np.vstack([box.A, cuts]), levels))
