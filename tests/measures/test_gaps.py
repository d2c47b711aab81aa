import numpy as np
import pytest

import setgeom as sg

INF = np.inf
HYPERBOLA = sg.Quadric(np.diag([-1, 1]), [0, 0], 1)  # x² ≥ 1 + y²
CUT = HYPERBOLA & sg.Box([-3, -5], [4, 5])
DISC = sg.Ellipsoid([0, 0], np.eye(2))
SHEETS = sg.Quadric(np.diag([-1, 1, 1]), [0, 0, 0], 1) & sg.Box([-3] * 3, [3] * 3)


@pytest.mark.parametrize(
    ("region", "direction", "pieces"),
    [
        (CUT, [1, 0], [(-3, -1), (1, 4)]),
        (HYPERBOLA & sg.Box([-1e4] * 2, [1e4] * 2), [1, 0], [(-1e4, -1), (1, 1e4)]),
        (CUT, [0, 1], [(-(15**0.5), 15**0.5)]),
        (2 * CUT + [1, 0], [-1, 0], [(-9, -3), (1, 5)]),
        (HYPERBOLA & sg.Polyhedron([[0, -1]], [-1]), [1, 0], [(-INF, -(2**0.5)), (2**0.5, INF)]),
        (HYPERBOLA & sg.Box([-1, -5], [4, 5]), [1, 0], [(-1, -1), (1, 4)]),
        (DISC & sg.Quadric(-np.eye(2), [0, 0], 0.9999), [1, 0], [(-1, 1)]),
        (DISC | DISC + [5, 0] | DISC + [6, 9], [1, 0], [(-1, 1), (4, 7)]),
        (CUT | DISC / 2, [1, 0], [(-3, -1), (-0.5, 0.5), (1, 4)]),
        (CUT + DISC / 2, [1, 0], [(-3.5, -0.5), (0.5, 4.5)]),
        (sg.product(CUT, sg.Box([0], [1])), [1, 0, 1], [(-3, 0), (1, 5)]),
        (sg.marginal(CUT, [0]), [1], [(-3, -1), (1, 4)]),
        (sg.Box([0] * 5, [1] * 5), [1] * 5, [(0, 5)]),
        (SHEETS, [0, 1, 0], [(-(8**0.5), 8**0.5)]),
    ],
)
def test_gaps_are_proved_or_ruled_out(region, direction, pieces):
    found = sg.project(region, direction)
    assert np.array(found.pieces) == pytest.approx(np.array(pieces), abs=1e-4)
    assert (found.status, found.is_hull, found.notes) == ("exact", False, ())


def test_a_quadrics_gap_survives_any_box():
    for region in SHEETS, HYPERBOLA & sg.Box([-1e7] * 2, [1e7] * 2):
        (_, left), (right, _) = sg.project(region, np.eye(region.dim)[0]).pieces
        assert (left, right) == pytest.approx((-1, 1))


def test_a_hull_says_so():
    searched = sg.LevelSet(lambda x: (x**4).sum() - 1, [0, 0])
    for found in sg.project(SHEETS, [1, 0, 0]), sg.project(searched, [1, 0]):
        assert found.is_hull and "hull" in repr(found) and "hull" not in str(found)
    assert not sg.project(SHEETS | sg.Box([-4] * 3, [4] * 3), [1, 0, 0]).is_hull


@pytest.mark.parametrize("seed", range(12))
def test_random_conics_against_a_grid(seed):
    rng = np.random.default_rng(seed)
    side = np.linspace(-3, 3, 401)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    region, held = sg.Box([-3, -3], [3, 3]), np.ones(len(grid), dtype=bool)
    for _ in range(2):
        a, b, center = rng.normal(size=(3, 2))
        square, level = np.outer(a, a) - 2 * np.outer(b, b), rng.uniform(0, 1)
        region &= sg.Quadric(square, [0, 0], level) + center
        held &= np.vecdot((grid - center) @ square, grid - center) + level <= 0
    found, values = sg.project(region, [1, 0]), np.unique(grid[held, 0])
    assert not found.is_hull
    assert all(any(a - 1e-6 <= x <= b + 1e-6 for a, b in found.pieces) for x in values)
    for low, high in found.pieces:  # each piece that the grid can resolve is filled by members
        inner = values[(low <= values) & (values <= high)]
        assert np.diff([low, *inner, high]).max() < 0.3


def test_a_function_on_the_line():
    found = sg.project(sg.LevelSet(lambda x: (x**2 - 4) ** 2 - 9, [2]), [1])
    assert np.array(found.pieces) == pytest.approx(np.array([(-(7**0.5), -1), (1, 7**0.5)]))
    assert found.status == "local"


@pytest.mark.parametrize("seed", range(6))
def test_fiellers_set_is_two_rays(seed):
    data = np.random.default_rng(seed).normal([1, 0], 1, (400, 2))
    fit = sg.Moments(lambda theta, rows: rows[:, :1] - theta * rows[:, 1:], data, [1.0]).fit()
    half = data[~fit.pilot_mask]
    found = sg.project(sg.sen(fit, critical=3), [1])
    mean, variance = half.mean(axis=0), np.cov(half.T, ddof=0)
    (a, b), (_, c) = len(half) * np.outer(mean, mean) - 9 * variance
    left, right = np.sort(np.roots([c, -2 * b, a]))
    assert np.array(found.pieces) == pytest.approx(np.array([(-INF, left), (right, INF)]))
    assert found.status == "local"


@pytest.mark.parametrize("seed", [0, 2, 16])
def test_the_robust_anderson_rubin_set_shows_its_gap(seed):
    rng = np.random.default_rng(seed)
    Z, u = rng.normal(size=(80, 2)), rng.normal(size=80)
    X = Z / 4 + 0.8 * u[:, None] + 0.6 * rng.normal(size=(80, 2))
    region = sg.anderson_rubin(sg.IV(X, X @ [1, -1] + u, Z).fit())
    found = sg.project(region, [-2, 0])
    (_, left), (right, _) = found.pieces
    assert found.status == "exact" and not found.is_hull
    across = np.tan(np.linspace(-1.57, 1.57, 4000))
    for share, meets in (-0.01, True), (1e-4, False), (0.5, False), (0.9999, False), (1.01, True):
        line = np.c_[np.full(4000, (left + share * (right - left)) / -2), across]
        assert region.contains(line).any() == meets
