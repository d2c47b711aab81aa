"""Ellipsoids, boxes and single quadrics, whose answers are known."""

import pickle

import numpy as np
import pytest

import setgeom as sg

INF = np.inf
KNOWN = {
    "far ellipsoid": (sg.Ellipsoid([1e8], [[1]]), [1], [(1e8 - 1, 1e8 + 1)]),
    "outside": (sg.Quadric([[-1]], [0], 1), [1], [(-INF, -1), (1, INF)]),
    "correlated": (sg.Ellipsoid([0, 0], [[1, 0.99], [0.99, 1]]), [1, 0], [(-1, 1)]),
    "cylinder, across": (sg.Quadric(np.diag([1, 0]), [0, 0], -1), [1, 0], [(-1, 1)]),
    "cylinder, along": (sg.Quadric(np.diag([1, 0]), [0, 0], -1), [0, 1], [(-INF, INF)]),
    "parabola, across": (sg.Quadric(np.diag([1, 0]), [0, -1], 0), [1, 0], [(-INF, INF)]),
    "parabola, along": (sg.Quadric(np.diag([1, 0]), [0, -1], 0), [0, 1], [(0, INF)]),
    "parabola, oblique": (sg.Quadric(np.diag([1, 0]), [0, -1], 0), [1, 1], [(-0.25, INF)]),
    "two sheets": (sg.Quadric(np.diag([-1, 1]), [0, 0], 4), [1, 0], [(-INF, -2), (2, INF)]),
    "half-plane": (sg.Quadric(np.zeros((2, 2)), [1, 1], -1), [2, 2], [(-INF, 2)]),
    "point": (sg.Quadric(np.eye(2), [-2, 0], 1), [1, 1], [(1, 1)]),
    "nothing": (sg.Quadric(np.eye(2), [0, 0], 1), [1, 1], []),
    "everything": (sg.Quadric(np.zeros((2, 2)), [0, 0], -1), [1, 0], [(-INF, INF)]),
    "segment, across": (sg.Ellipsoid([1, 2], np.ones((2, 2))), [1, -1], [(-1, -1)]),
    "segment, along": (sg.Ellipsoid([1, 2], np.ones((2, 2))), [1, 1], [(1, 5)]),
    "open box": (sg.Box([0, -INF], [INF, 3]), [1, -1], [(-3, INF)]),
    "flat box": (sg.Box([0, 2], [1, 2]), [1, 1], [(2, 3)]),
    "empty box": (sg.Box([0, 2], [1, 1]), [1, 0], []),
}


@pytest.mark.parametrize("case", KNOWN)
def test_known_ranges(case):
    region, c, pieces = KNOWN[case]
    found = sg.project(pickle.loads(pickle.dumps(region)), c)
    assert found.status == "exact"
    np.testing.assert_allclose(np.ravel(found.pieces), np.ravel(pieces), atol=1e-12, rtol=1e-15)
    assert all(region.contains(witness) for witness in found.witnesses if witness is not None)


@pytest.mark.parametrize("case", [case for case in KNOWN if KNOWN[case][0].dim == 2])
def test_ranges_follow_affine_maps(case):
    region, c, pieces = KNOWN[case]
    matrix = np.diag([1e-5, 1e7]) @ np.array([[0.6, -0.8], [0.8, 0.6]])
    found = sg.project(matrix @ (region + 3), np.linalg.solve(matrix.T, c))
    np.testing.assert_allclose(np.ravel(found.pieces), np.ravel(pieces) + 3 * sum(c), atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_quadric_membership_and_marginals_follow_the_inequality(seed):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    A = axes * rng.choice([-1.0, 0.0, 2.0, 3.0], 3) @ axes.T
    b, c = rng.normal(size=3), rng.normal()
    region, points = sg.Quadric(A, b, c), 2 * rng.normal(size=(2000, 3))
    inside = np.einsum("ij,jk,ik->i", points, A, points) + points @ b + c <= 0
    assert (region.contains(points) == inside).all()
    least = A[2, 2] > 1e-9
    heights = -(2 * points[:, :2] @ A[:2, 2] + b[2]) / (2 * A[2, 2]) if least else 1e9
    best = np.column_stack([points[:, :2], np.broadcast_to(heights, 2000)])
    reached = np.einsum("ij,jk,ik->i", best, A, best) + best @ b + c <= 0 if least else True
    assert (sg.marginal(region, [0, 1]).contains(points[:, :2]) == reached).all()


def test_rays_escape():
    region = sg.Quadric(np.diag([-1, 1]), [0, 0], 4)
    found = region.support([0, 1])
    assert (found.value, found.witness) == (INF, None)
    assert found.ray[1] > 0
    assert region.contains(1e6 * found.ray)


def test_sets_are_immutable():
    low = np.zeros(2)
    box = sg.Box(low, [1, 1])
    low[:] = 5
    assert box.contains([0.5, 0.5])
    with pytest.raises(AttributeError):
        box.dim = 3


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: sg.Ellipsoid([0, 0], [[1, 2], [2, 1]]), "semidefinite"),
        (lambda: sg.Ellipsoid([0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: sg.Ellipsoid([0, np.nan], np.eye(2)), "NaN"),
        (lambda: sg.Box([0, 0], [1]), "shape"),
        (lambda: sg.Box([0], [1], names=["a"]) & sg.Box([0], [1], names=["b"]), "names"),
        (lambda: sg.Box([0], [1]) & sg.Box([0, 0], [1, 1]), "dimensions"),
        (lambda: sg.Box([0], [1]).support([1], rtol=0), "rtol"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message) as error:
        build()
    assert isinstance(error.value, sg.SetgeomError)


def test_a_set_narrower_than_rounding_stays_finite():
    assert list(sg.project(sg.Ellipsoid([1e8], [[1e-20]]), [1])) == [1e8, 1e8]


def test_a_needle_that_rounding_blurs_is_not_called_exact():
    needle = sg.Ellipsoid([1e8, 0], np.diag([1e-12, 1]))
    assert [found.status for found in sg.project(needle, np.eye(2))] == ["bounded", "exact"]


def test_a_box_keeps_its_ends_whatever_their_sizes():
    found = sg.Box(0, [1e20, np.inf]).support([1, 1])
    assert (found.value, found.status) == (np.inf, "exact")
    assert found.ray.tolist() == [0, 1]
    assert tuple(sg.project(sg.Box([1], [1e20]), [1])) == (1, 1e20)


def test_a_huge_end_does_not_blur_the_other():
    assert sg.Box(0, 1e12).contains([-1, 0, 1e12]).tolist() == [False, True, True]
