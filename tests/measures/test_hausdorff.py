import itertools

import numpy as np
import pytest
from scipy.spatial import KDTree

import setgeom as sg
from tests import shapes
from tests.shapes import METHODS, TURN, ball, fitted, outside, ring, strip

INF = np.inf


def checked(a, b, directed=False, norm=2):
    found = sg.hausdorff(a, b, directed, norm)
    assert 0 <= found.lower <= found.value <= found.upper
    if found.witness is not None:
        assert a.contains(found.witness[0])
        assert b.contains(found.witness[1])
        assert shapes.length(np.subtract(*found.witness), norm) == pytest.approx(found.value)
    return found


def test_intervals():
    whole, ends = sg.Interval(0, 10), sg.Interval.union([(0, 1), (9, 10)])
    assert sg.hausdorff(whole, ends) == sg.Bracket(4, 4, 4, "exact")
    assert sg.hausdorff(ends, whole).witness == (1, 5)
    assert sg.hausdorff(ends, whole, directed=True).value == 0
    assert sg.hausdorff(whole, ends, norm=[[4]]).value == 8
    rays, empty = sg.Interval.union([(-INF, -1), (3, INF)]), sg.Interval.union([])
    assert sg.hausdorff(sg.Interval(-INF, INF), rays).value == 2
    assert sg.hausdorff(whole, rays).value == sg.hausdorff(whole, empty).value == INF
    assert sg.hausdorff(empty, empty).value == 0
    assert checked(sg.Box([-3], [3]), ring(2, 3, [0])).value == pytest.approx(2)


@pytest.mark.parametrize(
    ("a", "b", "options", "truth"),
    [
        (ball(10), ring(9, 10), {}, 9),
        (ball(10), ring(9, 10), {"norm": INF}, 9 / 2**0.5),
        (ring(9, 10), ball(10), {"directed": True}, 0),
        (ring(9, 10), ring(9, 10, (0.5, 0)), {}, 0.5),
        (ball(2), shapes.CAPS, {}, 3**0.5),
        (shapes.TRIANGLE, ball(1), {}, 1),
        (shapes.four_ball(), ball(1), {}, 2**0.25 - 1),
        (ball(1, (1e8, 0)), ball(2, (1e8, 0)), {"norm": 4 * np.eye(2)}, 2),
        (shapes.POINT, ball(1), {}, 6),
        (shapes.SEGMENT, ball(2), {}, 2),
        (shapes.EMPTY, ball(1), {}, INF),
        (shapes.EMPTY, ball(1), {"directed": True}, 0),
        (shapes.EMPTY, shapes.EMPTY, {}, 0),
        (TURN @ strip(0, 1), TURN @ strip(2, 5), {}, 4),
        (TURN @ strip(0, 1), TURN @ strip(2, 5), {"norm": INF}, 4 / 1.4),
        (TURN @ strip(0, 1), strip(2, 5), {}, INF),
        (ball(1), strip(2, 5), {"directed": True}, 3),
        (ball(1), strip(2, 5), {}, INF),
        (shapes.HALF_PLANE, sg.Polyhedron([[2, 2]], [4]), {}, 2**0.5),
        (shapes.HALF_PLANE, sg.Polyhedron([[2, 2.1]], [4]), {}, INF),
        (TURN @ shapes.QUADRANT, TURN @ (shapes.QUADRANT + 1), {}, 2**0.5),
        (shapes.PARABOLA, shapes.PARABOLA, {}, 0),
        (shapes.PARABOLA, shapes.PARABOLA + [0, 1], {}, 1),
        (ball(1, [0] * 10), sg.Box([-0.5] * 10, [0.5] * 10), {}, 10**0.5 / 2 - 1),
        (ball(1, [0] * 10), sg.Box([-0.1] * 10, [0.1] * 10), {}, 0.9),
    ],
)
def test_known_distances(a, b, options, truth):
    found = checked(a, b, **options)
    assert found.status == "exact"
    assert found.lower - 1e-7 <= truth <= found.upper + 1e-7
    assert found.value == pytest.approx(truth, abs=2e-5)


def test_a_whole_circle_of_ties_still_closes_to_the_planar_goal():
    found = checked(outside(1), outside(2))
    assert 1 - 1e-6 <= found.lower <= found.upper <= 1 + 1e-4 * 4


@pytest.mark.parametrize(
    ("first", "second"),
    [("SeN", "GaN"), ("studentized", "bias-corrected"), ("SpN", "SeN")],
)
def test_papers_sets_against_a_grid(first, second):
    fit = fitted(200, 2, seed=1)
    a, b = METHODS[first](fit), METHODS[second](fit)
    (ours, step), (theirs, other) = shapes.grid_members(a, 151), shapes.grid_members(b, 151)
    size = max(sg.diameter(a).value, sg.diameter(b).value)
    for pair, clouds in [((a, b), (ours, theirs)), ((b, a), (theirs, ours))]:
        found = checked(*pair, directed=True)
        assert found.upper - found.lower <= 1e-4 * size
        sampled = KDTree(clouds[1]).query(clouds[0])[0].max()
        assert found.value == pytest.approx(sampled, abs=2 * max(step, other))


@pytest.mark.parametrize("d", [4, 7, 10])
def test_ellipsoid_and_box(d):
    rng = np.random.default_rng(d)
    root, center, half = rng.normal(size=(d, d)), rng.normal(size=d), rng.uniform(0, 2, d)
    ellipsoid, box = sg.Ellipsoid(center, root @ root.T), sg.Box(-half, half)
    points = rng.normal(size=(2000, d))
    for _ in range(300):  # the distance is convex, so stepping to a support point never lowers it
        images = center + points / np.linalg.norm(points, axis=1)[:, None] @ root.T
        beyond = images - images.clip(-half, half)
        points = beyond @ root + 1e-12
    found = checked(ellipsoid, box, directed=True)
    assert found.status == "exact"
    assert found.value == pytest.approx(np.linalg.norm(beyond, axis=1).max(), rel=1e-6)
    for norm in (2, INF):
        back = checked(box, ellipsoid, True, norm)
        assert back.status == "exact"
        vertices = half * np.array(list(itertools.product([-1, 1], repeat=d)))[:: 2**d // 16]
        assert max(sg.distance(ellipsoid, x, norm).lower for x in vertices) <= back.upper + 1e-9


@pytest.mark.parametrize("method", METHODS)
def test_toward_a_box_in_many_dimensions(method):
    fit = fitted(2000, 8)
    s, box = METHODS[method](fit), sg.wald(fit)
    low, high = np.array([tuple(interval) for interval in sg.project(s, np.eye(8))]).T
    overhang = max((high - box.high).max(), (box.low - low).max())
    found = checked(s, box, True, INF)
    assert found.status == "exact"
    assert found.value == pytest.approx(overhang, rel=1e-5)
    found = checked(s, box)
    assert overhang * (1 - 1e-5) <= found.lower <= found.upper < INF


def test_a_set_that_only_branching_proves_bounded():
    rng = np.random.default_rng(2)
    Z, noise = rng.normal(size=(300, 4)), rng.normal(size=300)
    X = 0.25 * Z[:, :2] + rng.normal(size=(300, 2)) + 0.5 * noise[:, None]
    fit = sg.IV(X, X @ [1, -1] + noise, Z).fit()
    weak = sg.anderson_rubin(fit)
    found = checked(weak, sg.Box([0.5, -1.5], [1.5, -0.5]), directed=True)
    assert found.upper - found.lower <= 1e-4 * 3  # its diameter is 3.19
    assert sg.hausdorff(sg.Polyhedron([[1, 0]], [0]), weak).lower == INF


def test_a_small_work_limit_keeps_the_bounds_true():
    fit = fitted(40, 2, seed=1)
    region, wald = sg.studentized(fit), sg.wald(fit)
    full, quick = checked(region, wald), sg.hausdorff(region, wald, rtol=1e-2, max_nodes=0)
    assert quick.lower <= full.upper
    assert full.lower <= quick.upper


def test_a_set_without_proofs_is_local():
    found = checked(ball(1), sg.LevelSet(lambda x: (x**4).sum() - 1 / 16, [0, 0]))
    assert (found.status, found.upper) == ("local", INF)
    assert found.value == pytest.approx(0.5, abs=1e-4)


def test_bad_input():
    named = sg.Box([0, 0], [1, 1], names=["a", "b"])
    with pytest.raises(sg.InputError, match="dimensions"):
        sg.hausdorff(named, sg.Box([0], [1]))
    with pytest.raises(sg.InputError, match="names"):
        sg.hausdorff(named, sg.Box([0, 0], [1, 1], names=["b", "a"]))
    with pytest.raises(sg.InputError, match="two sets or two intervals"):
        sg.hausdorff(named, sg.Interval(0, 1))
    with pytest.raises(sg.InputError, match="directed"):
        sg.hausdorff(named, named, INF)


def test_an_interval_in_doubt_gives_a_distance_in_doubt():
    loose = sg.Interval(0, 10, inner=(0.5, 9), status=sg.Status.BOUNDED)
    found = sg.hausdorff(loose, sg.Interval(0, 1))
    assert (found.lower, found.upper, found.status) == (8, 10, "bounded")


def test_cones_with_the_same_rays_are_as_far_apart_as_their_vertices():
    slanted = np.array([[-1, 0.2], [0.1, -1]])
    cut = sg.Polyhedron([*slanted, [-1, -1]], [0, 0, -1])
    found = sg.hausdorff(sg.Polyhedron(slanted, slanted @ [-1, -1]), cut)
    assert found.status == "exact" and found.value == pytest.approx(3 / 2**0.5)
    wider = sg.Polyhedron([[-1, 0], [0.1, -1], [-1, -1]], [0, 0, -1])
    assert sg.hausdorff(wider, cut).value == np.inf


def line(*heading):
    return np.array(heading, dtype=float)[:, None] @ sg.Box([-INF], [INF])


def test_a_slanted_direction_that_both_sets_share_is_no_escape():
    shape, across = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]]), [[1, -1, 0], [0, 0, 2**0.5]]
    radius = (np.linalg.eigvalsh(across @ shape @ np.transpose(across))[-1] / 2) ** 0.5
    axis = line(1, 1, 0)
    assert sg.hausdorff(sg.Ellipsoid([0, 0, 0], shape) + axis, axis).value == pytest.approx(radius)
    axis = line(0, 0, 1, 1)
    prism = sg.Box([-1, -2, -3, 0], [1, 2, 3, 0]) + axis
    assert sg.hausdorff(axis + [1, 1, 1, 1], prism, directed=True).upper == 0
    axis, half = line(1, 0, 1, 0), np.array([1, 3, 4, 3])
    box = sg.Polyhedron(np.vstack([np.eye(4), -np.eye(4)]), np.tile(half, 2))
    segment = np.array([[1.0], [1], [2], [2]]) @ sg.Box([-1], [1]) + [0, -1, 0, 0]
    assert sg.is_subset(axis, sg.hull(box | segment) + axis)


def test_a_polyhedron_may_be_one_point():
    point = sg.Polyhedron(np.vstack([np.eye(2), -np.eye(2)]), [1, 0, -1, 0])
    found = sg.hausdorff(point, sg.Box([-1, -1], [1, 1]) + [3, 0], directed=True)
    assert found.value == pytest.approx(1)
