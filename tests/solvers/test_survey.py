"""Sets of several parts, against dense grids of their raw definitions."""

import numpy as np
import pytest
from scipy import special

import setgeom as sg
from tests.curved import sample
from tests.hostile import fits

AXES = np.kron(np.eye(2), [[1.0], [-1.0]])


def mixture(theta, y):
    return np.logaddexp.reduce(-((y[:, None] - theta) ** 2) / 2, axis=1)


def pair(theta, y):
    return np.logaddexp(-((y - theta[0]) ** 2) / 2, -((y - theta[1]) ** 2) / 2)


def draw(means, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=200) + rng.choice(means, 200)


def universal(logpdf, y, start):
    fit = sg.Likelihood(logpdf, y, start).fit()
    return fit, sg.universal(fit)


def grid_of(fit, y, half):
    """The members of a grid around one part, and their mirror images, with the area of a cell."""
    held, side = y[~fit.pilot_mask], np.linspace(-1.5, 1.5, 151)
    points = np.stack(np.meshgrid(side - half, side + half), axis=-1).reshape(-1, 2)
    points = points[points[:, 0] < points[:, 1] - 1e-9]
    totals = pair(points.T[:, :, None], held).sum(axis=1)
    points = points[totals >= pair(fit.pilot_estimate, held).sum() + np.log(0.05)]
    return np.vstack([points, points[:, ::-1]]), (side[1] - side[0]) ** 2


@pytest.mark.parametrize(
    ("seed", "half", "start"), [(0, 1.5, [-1, 1]), (1, 1.5, [0, 0]), (2, 25, [9, -4])]
)
def test_both_parts_of_a_mixture_are_found(seed, half, start):
    y = draw([-half, half], seed)
    fit, s = universal(pair, y, start)
    points, cell = grid_of(fit, y, half)
    assert tuple(sg.project(s, [1, 0])) == pytest.approx((points.min(), points.max()), abs=0.02)
    longest = 2**0.5 * np.ptp(points, axis=1).max()
    assert sg.diameter(s).value == pytest.approx(longest, abs=0.05)
    if not seed:
        shape = sg.polygon(s, rtol=1e-3)
        assert len(shape.geoms) == 2 and shape.area == pytest.approx(len(points) * cell, rel=0.01)
        volume = sg.log_volume(s, rtol=0.03)
        assert volume.lower < np.log(shape.area) < volume.upper


def test_neither_a_constant_nor_the_order_of_calls_changes_anything():
    y = draw([-1.5, 1.5])
    first, second = (universal(pair, y, [-1, 1])[1] for _ in range(2))
    answers = [first.support([1, 2]), sg.diameter(first), sg.distance(first, [3, -3])]
    assert [sg.distance(second, [3, -3]), sg.diameter(second), second.support([1, 2])] == answers[
        ::-1
    ]
    shifted = universal(lambda theta, y: pair(theta, y) - 1e3, y, [-1, 1])[1]
    assert shifted.support([1, 2]).value == pytest.approx(answers[0].value, rel=1e-6)


def test_three_components_have_the_same_range():
    s = universal(mixture, draw([-4, 0, 4]), [-3, 0.5, 3])[1]
    ranges = np.array([tuple(found) for found in sg.project(s, np.eye(3))])
    assert (
        np.ptp(ranges, axis=0) == pytest.approx(0, abs=1e-5)
        and ranges[0, 0] < -4 < 4 < ranges[0, 1]
    )


def test_a_sign_that_the_likelihood_ignores():
    s = universal(lambda theta, y: -((y - theta**2) ** 2) / 2, draw([9]), [1])[1]
    low, high = sg.project(s, [1])
    assert low == pytest.approx(-high) and high > 3


def test_a_periodic_set_has_no_end():
    y = np.random.default_rng(0).vonmises(1, 3, 200)
    s = universal(lambda theta, y: 3 * np.cos(y - theta), y, [0.5])[1]
    low, high = sg.project(s, [1])
    assert min(-low, high) > 1e5 and sg.log_volume(s, rtol=0.1).upper == np.inf


def islands(center, radius):
    center = np.array(center, dtype=float)
    return sg.LevelSet(
        lambda x: min(x @ x - 1, (x - center) @ (x - center) - radius**2), 0 * center
    )


@pytest.mark.parametrize(
    ("center", "radius"),
    [((40, 25), 0.1), ((300, -100), 5), ((3, 1, 20), 0.5), ((9, 1, 5, -7, 3), 1)],
)
def test_a_far_island_counts_in_every_measure(center, radius):
    s, away, dim = islands(center, radius), np.linalg.norm(center), len(center)
    assert sg.project(s, np.eye(dim)[0]).high == pytest.approx(center[0] + radius)
    assert sg.diameter(s).value == pytest.approx(away + 1 + radius)
    assert sg.distance(s, 2 * np.array(center)).value == pytest.approx(away - radius)
    ball = np.pi ** (dim / 2) / special.gamma(dim / 2 + 1)
    volume = sg.log_volume(s, rtol=0.03)
    assert volume.lower < np.log(ball * (1 + radius**dim)) < volume.upper


def needle(starts):
    """A disc, and a far one with no valley around it."""
    return sg.LevelSet(lambda x: min(x @ x - 1, 1e12 * (np.hypot(*(x - [50, 7])) - 0.1)), starts)


def test_several_starts_reach_images_sections_and_intersections():
    assert sg.project(needle([0, 0]), [1, 0]).high == pytest.approx(1)
    s = needle([[0, 0], [50, 7]])
    assert sg.project(s, [1, 0]).high == pytest.approx(50.1)
    assert sg.polygon(2 * s).bounds[2] == pytest.approx(100.2, abs=1e-3)
    assert tuple(sg.project(sg.section(s, {1: 7.06}), [1])) == pytest.approx((49.92, 50.08))
    boxed = s & sg.Box([-60, -60], [60, 60])
    assert sg.project(boxed, [1, 0]).inner == pytest.approx((-1, 50.1))
    assert sg.diameter(boxed).value == pytest.approx(np.hypot(50, 7) + 1.1)


def test_the_best_of_several_fits_is_the_estimate():
    def logpdf(theta, y):
        return np.logaddexp(-((y - theta) ** 2) / 2, -((y - theta + 40) ** 2) / 2 - 1)

    y = draw([0])
    assert sg.Likelihood(logpdf, y, [41]).fit().estimate == pytest.approx(40 + y.mean())
    for starts in [[41], [1]], [{"mean": 1}, {"mean": 41}]:
        assert sg.Likelihood(logpdf, y, starts).fit().estimate == pytest.approx(y.mean(), abs=1e-6)


def test_the_other_roots_of_moments_seed_the_survey():
    def psi(theta, y):
        return y - theta if theta[0] < 500 else y - 1e3 * (theta - 700)

    s = sg.sen(sg.Moments(psi, draw([0]), [[1], [701]]).fit())
    assert sg.project(s, [1]).high == pytest.approx(700, abs=1e-3)


@pytest.mark.parametrize("start", [np.empty((0, 2)), np.zeros((2, 2, 2)), [{"a": 0}, {"b": 0}]])
def test_bad_starts_are_refused(start):
    with pytest.raises(sg.InputError, match="start"):
        sg.Likelihood(pair, draw([0]), start)


def test_a_set_with_no_member_found_says_so():
    s, box = sg.LevelSet(lambda x: x @ x + 1, [0, 0]), sg.Box([0, 0], [1, 1])
    extent = sg.project(s, [1, 0])
    measures = sg.diameter(s), sg.effective_width(s), sg.distance(s, [1, 1]), sg.hausdorff(s, box)
    for found in extent, s.support([1, 0]), *measures:
        assert "no member was found" in str(found) and "start" in found.notes[0]
    assert not extent.is_empty


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", [sg.sen, sg.spn])
def test_no_member_or_ray_of_a_small_logistic_set_passes_a_support(method, seed):
    s = method(sg.GLM(*sample("logistic", 40, 2, seed), family="logistic").fit())
    angles = np.linspace(0, 2 * np.pi, 180)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    points = s.frame.outward(np.kron(np.geomspace(0.3, 1e4, 60)[:, None], circle))
    directions = np.vstack([AXES, circle[10::45]])
    found = [s.support(c) for c in directions]
    values = np.array([end.value for end in found])
    assert (points[s.contains(points)] @ directions.T <= values + 1e-6).all()
    for ray in (end.ray for end in found if end.ray is not None):
        assert (values[directions @ ray > 1e-9] == np.inf).all()


def test_a_spike_thinner_than_rounding_gives_no_false_witness():
    s = sg.gan(fits.glm(np.random.default_rng(24)).fit, orient="jacobian")
    assert len(s.landmarks) and all(map(s.contains, s.landmarks))
    ends = s.support(np.vstack([AXES, AXES @ [[1, 1], [1, -1]]]) @ s.frame.inverse, max_nodes=8)
    assert all(s.contains(end.witness) for end in ends if end.witness is not None)
