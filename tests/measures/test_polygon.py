import numpy as np
import pytest
import shapely

import setgeom as sg
from tests.referees import Split, sidak
from tests.samples import design1, design2, skewed

PI, EYE, INF = np.pi, np.eye(2), np.inf
TURN = np.array([[0.6, -0.8], [0.8, 0.6]])
WINDOW = (-2, -2, 2, 2)
NEEDLE = sg.Ellipsoid([1e6, 0], [[1e-6, 0.99999], [0.99999, 1e6]])


def disc(center=(0, 0), radius=1):
    return sg.Ellipsoid(center, EYE * radius**2)


def outside(center, radius):
    return sg.Quadric(-EYE, 2 * np.array(center), radius**2 - np.dot(center, center))


def lens(distance):
    return 2 * np.arccos(distance / 2) - distance / 2 * np.sqrt(4 - distance**2)


def cvxpy_ball(dim, norm):
    import cvxpy as cp

    x = cp.Variable(dim)
    return sg.ConvexSet(x, [cp.norm(x, norm) <= 1])


def fitted(design=design2, n=200, d=2):
    return sg.Linear(*design(n, d)).fit()


def logistic():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    return sg.GLM(X, 1.0 * (rng.logistic(size=400) < X[:, 0])).fit()


def two_discs(x):
    return min(np.hypot(*x), np.hypot(x[0] - 9, x[1] - 4)) - 1


def lemniscate(x):
    return (x @ x) ** 2 - 2 * (x[0] ** 2 - x[1] ** 2)


# The set, its area, and its numbers of parts and holes where no pinch leaves those in doubt.
BOUNDED = {
    "disc": (disc, PI, (1, 0)),
    "far": (lambda: disc((1e8, -1e8)), PI, (1, 0)),
    "thin": (lambda: TURN @ sg.Ellipsoid([0, 0], np.diag([1, 1e-14])), 1e-7 * PI, (1, 0)),
    "thin and far": (lambda: NEEDLE, PI * (1 - 0.99999**2) ** 0.5, (1, 0)),
    "far ring": (lambda: (disc() & outside((0, 0), 0.5)) + 1e10, 0.75 * PI, (1, 1)),
    "far level set": (lambda: sg.LevelSet(lambda x: x @ x - 1, [0, 0]) + 1e10, PI, (1, 0)),
    "hair of a ring": (lambda: disc() & outside((0, 0), (1 - 1e-6) ** 0.5), 1e-6 * PI, None),
    "thin cap": (lambda: disc() & sg.Box([1 - 2**-30, -1], [2, 1]), 2**-42.5 / 3, (1, 0)),
    "units": (lambda: np.diag([1e-9, 1e9]) @ (disc() & outside((0.3, 0), 0.5)), 0.75 * PI, (1, 1)),
    "sliver": (lambda: disc() & disc(1.999 * TURN[0]), lens(1.999), (1, 0)),
    "thin ring": (lambda: disc() & outside((0, 0), 0.999), PI * (1 - 0.999**2), (1, 1)),
    "pinched": (lambda: disc() & outside((0.3, 0.4), 0.5), 0.75 * PI, None),
    "caps": (lambda: disc() & sg.Quadric(np.diag([-1, 0]), [0, 0], 0.25), lens(1), (2, 0)),
    "triangle": (lambda: sg.Polyhedron([[-1, 0], [0, -1], [1, 1]], [0, 0, 1]), 0.5, (1, 0)),
    "hexagon": (lambda: [[1, 0, 1], [0, 1, 1]] @ sg.Box([0] * 3, [1] * 3), 3, (1, 0)),
    "slice": (lambda: sg.section(sg.Ellipsoid([0] * 3, np.eye(3)), {2: 0.6}), 0.64 * PI, (1, 0)),
    "cvxpy": (lambda: cvxpy_ball(2, 2), PI, (1, 0)),
    "cvxpy projection": (lambda: sg.marginal(cvxpy_ball(3, 1), [0, 2]), 2, (1, 0)),
    "kinks": (lambda: sg.LevelSet(lambda x: np.abs(TURN @ x).sum() - 1, [0, 0]), 2, (1, 0)),
    "step": (lambda: sg.LevelSet(lambda x: np.sign(x @ x - 1), [0, 0]), PI, (1, 0)),
    "two parts": (lambda: sg.LevelSet(two_discs, [0, 0]), 2 * PI, (2, 0)),
    "lemniscate": (lambda: sg.LevelSet(lemniscate, [1, 0]), 2, None),
    "sampled ring": (
        lambda: sg.LevelSet(lambda x: abs(np.hypot(*x) - 1) - 0.02, [1, 0]),
        0.08 * PI,
        (1, 1),
    ),
}
PARABOLA = sg.Quadric(np.diag([1, 0]), [0, -1], 0)
TROUGH = sg.Quadric(np.diag([1, 0, 1]), [0, -1, 0], 0) & sg.Box([-INF, -INF, -1], [INF, INF, 1])
UNBOUNDED = {
    "plane": (lambda: sg.Box([-INF] * 2, [INF] * 2), 16),
    "half-plane": (lambda: sg.Polyhedron([[1, 1]], [0]), 8),
    "thin strip": (lambda: sg.Quadric(np.diag([1, 0]), [0, 0], -1e-12), 8e-6),
    "quadrants": (lambda: sg.Quadric([[0, 1], [0, 0]], [0, 0], 0), 8),
    "outside": (lambda: outside((0, 0), 1), 16 - PI),
    "parabola": (lambda: PARABOLA, 8 * 2**0.5 / 3),
    "projected parabola": (lambda: sg.marginal(TROUGH, [0, 1]), 8 * 2**0.5 / 3),
    "wave": (lambda: sg.LevelSet(lambda x: np.sin(3 * x[0]) - x[1], [0, 1]), 8),
}
MEASURED = {
    "SeN": lambda: sg.sen(fitted(), orient="identity"),
    "O-SeN": lambda: sg.sen(fitted(skewed, 600)),
    "O-SpN": lambda: sg.spn(fitted()),
    "GaN": lambda: sg.gan(fitted()),
    "GaN, skewed": lambda: sg.gan(fitted(skewed)),
    "score ellipsoid": lambda: sg.score_ellipsoid(fitted()),
    "universal": lambda: sg.universal(fitted()),
    "studentized": lambda: sg.studentized(fitted(design1)),
    "bias-corrected": lambda: sg.bias_corrected(fitted()),
    "likelihood ratio": lambda: sg.likelihood_ratio(fitted()),
    "Wald": lambda: sg.wald(fitted()),
    "SeN ∩ GaN": lambda: sg.sen(fitted()) & sg.gan(fitted()),
    "slice of SeN": lambda: sg.section(sg.sen(fitted(n=600, d=3)), {2: 0}),
    "level set": lambda: sg.LevelSet(lambda x: x @ x**3 - 1, [0, 0], lambda x: 4 * x**3, True),
    "logistic SeN": lambda: sg.sen(logistic()),
} | {name: BOUNDED[name][0] for name in ("caps", "triangle", "cvxpy")}


@pytest.mark.parametrize("name", BOUNDED)
def test_area_and_topology(name):
    build, area, topology = BOUNDED[name]
    shape = sg.polygon(build())
    parts = shapely.get_parts(shape)
    assert shape.is_valid
    assert shape.area == pytest.approx(area, rel=1e-4, abs=0)
    assert topology in (None, (len(parts), shapely.get_num_interior_rings(parts).sum()))


@pytest.mark.parametrize("name", UNBOUNDED)
def test_an_unbounded_set_is_clipped_and_needs_a_window(name):
    build, area = UNBOUNDED[name]
    shape = sg.polygon(build(), window=WINDOW)
    assert shape.is_valid and shapely.box(*WINDOW).covers(shape)
    assert shape.area == pytest.approx(area, rel=1e-4)
    with pytest.raises(sg.InputError, match="window"):
        sg.polygon(build())


@pytest.mark.parametrize(
    ("window", "area"),
    [((0, 0, 5, 5), PI / 4), ((0, -1e6, 1e6, 1e6), PI / 2), ((0.999, -1, 2, 1), lens(1.998) / 2)],
)
def test_accuracy_follows_the_part_in_the_window(window, area):
    assert sg.polygon(disc(), window=window).area == pytest.approx(area, rel=1e-4)


@pytest.mark.parametrize("far", [1e3, 1e10, 1e50])
def test_a_huge_window_blurs_no_bounded_set(far):
    for s in disc(), sg.LevelSet(lambda x: x @ x - 1, [0, 0]):
        assert sg.polygon(s, window=(0, -far, far, far)).area == pytest.approx(PI / 2, rel=1e-4)


def test_what_cannot_be_resolved_is_refused():
    with pytest.raises(sg.InputError, match="rtol"):
        sg.polygon(disc(), rtol=1e-15)
    with pytest.raises(sg.InputError, match="so large a window"):
        sg.polygon(PARABOLA, window=(-1e20, -1e20, 1e20, 1e20))
    assert sg.polygon(sg.Box([0, 0], [1, 2]), rtol=1e-15).area == pytest.approx(2)


def test_corners_are_sharp():
    half = sg.polygon(TURN @ (disc() & sg.Polyhedron([[-1, 0]], [0])))
    vertices = shapely.multipoints(shapely.get_coordinates(half) @ TURN)
    assert half.area == pytest.approx(PI / 2, rel=1e-4)
    assert shapely.distance(vertices, shapely.points([[0, 1], [0, -1]])).max() < 1e-8
    box = sg.polygon(sg.Box([0, 0], [1, 2]))
    assert len(box.exterior.coords) == 5
    assert shapely.hausdorff_distance(box, shapely.box(0, 0, 1, 2)) < 1e-14


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: sg.Box([3, 1], [3, 1]), "POINT (3 1)"),
        (lambda: disc((-1, 0)) & disc((1, 0)), "POINT (0 0)"),
        (lambda: sg.Ellipsoid([0, 0], [[1, 1], [1, 1]]), "LINESTRING (-1 -1, 1 1)"),
        (lambda: sg.Box([-INF, 1], [INF, 1]), "LINESTRING (-4 1, 4 1)"),
        (lambda: sg.Polyhedron([[1, -2], [-1, 2], [1, 0]], [0, 0, 2]), "LINESTRING (-4 -2, 2 1)"),
        (
            lambda: sg.Box([-2, 0], [2, 0]) & outside((0, 0), 1),
            "MULTILINESTRING ((-2 0, -1 0), (1 0, 2 0))",
        ),
    ],
)
def test_flat_sets(build, expected):
    shape, expected = sg.polygon(build(), window=(-4, -4, 4, 4)), shapely.from_wkt(expected)
    assert shape.geom_type == expected.geom_type
    assert shapely.hausdorff_distance(shape, expected) < 1e-5


def test_empty_sets():
    assert sg.polygon(disc() & disc((2.001, 0))).is_empty
    assert sg.polygon(sg.Box([1, 0], [0, 1])).is_empty
    with pytest.raises(sg.UndecidableError, match="no member was found"):
        sg.polygon(sg.LevelSet(lambda x: x @ x + 1, [0, 0]))
    assert sg.polygon(disc(), window=(5, 5, 6, 6)).is_empty


def test_a_quadric_is_projected_exactly_and_in_the_order_given():
    hyperboloid = sg.Quadric(np.diag([-1, -4, 1]), [0, 0, 0], 1, names=["a", "b", "c"])
    (hole,) = sg.polygon(hyperboloid, ("b", "a"), WINDOW).interiors
    assert hole.bounds == pytest.approx((-0.5, -1, 0.5, 1), abs=1e-4)


def test_the_hull_of_a_projected_sen_set_is_that_of_its_vertices():
    X, y = design1(600, 4)
    fit = sg.Linear(X, y).fit()
    split = Split(X, y, fit.pilot_mask)
    vertices = np.array(list(split.sen_vertices(split.Q, sidak(4, 0.05))))
    expected = shapely.multipoints(vertices[:, [3, 1]]).convex_hull
    shape = sg.polygon(sg.sen(fit, critical="sidak"), coords=(3, 1))
    assert (shape ^ expected).area < 1e-4 * expected.area


def test_the_vertices_of_sen_satisfy_the_raw_definition_with_equality():
    X, y = design2(200, 2)
    fit = sg.Linear(X, y).fit()
    split = Split(X, y, fit.pilot_mask)
    vertices = shapely.get_coordinates(sg.polygon(sg.sen(fit, critical=2.0)))
    statistics = [np.abs(split.sen(vertex, split.Q)).max() for vertex in vertices]
    assert statistics == pytest.approx([2.0] * len(vertices), rel=1e-5)


@pytest.mark.parametrize("name", MEASURED)
def test_the_optimisers_agree_with_the_polygon(name):
    region = MEASURED[name]()
    shape = sg.polygon(region)
    vertices = shapely.get_coordinates(shape.convex_hull)
    diameter = np.linalg.norm(vertices[:, None] - vertices, axis=2).max()
    angles = 0.3 + np.arange(5) * 2 * PI / 5
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    support = [bracket.value for bracket in region.support(directions)]
    assert support == pytest.approx((directions @ vertices.T).max(axis=1), abs=1e-4 * diameter)
    assert sg.diameter(region).value == pytest.approx(diameter, rel=1e-4)
    volume = sg.log_volume(region)
    slack = 1e-4 + (volume.upper - volume.lower) / 2  # a 99% interval may miss, but not by much
    assert volume.lower - slack <= np.log(shape.area) <= volume.upper + slack

    points = np.random.default_rng(0).uniform(*np.reshape(shape.bounds, (2, 2)), size=(500, 2))
    assert (shapely.contains_xy(shape, points) == region.contains(points)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2],), "only a set"),
        ((sg.Box([0], [1]),), "one coordinate"),
        ((sg.Box([0] * 3, [1] * 3),), "choose two"),
        ((disc(), (0, 0)), "distinct"),
        ((disc(), None, (0, 1, 1, 0)), "ymin < ymax"),
        ((disc(), None, (0, 0, INF, 1)), "infinite"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(sg.InputError, match=message):
        sg.polygon(*arguments)
