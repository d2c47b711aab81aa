"""The proofs for GLMs, against dense grids of the statistics' raw definitions."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import setgeom as sg
from setgeom.models.families import NAMED, RowCurve
from setgeom.solvers.envelopes.branching import _ranges
from setgeom.solvers.envelopes.cubics import Cubics, hulls
from setgeom.solvers.envelopes.parabolas import enclose
from tests.curved import Raw, sample

FAMILIES = ("logistic", "probit", "poisson")
SETS = {
    "sen": lambda fit: sg.sen(fit, critical=2.2),
    "spn": lambda fit: sg.spn(fit, critical=2.2),
    "gan": sg.gan,
    "studentized": sg.studentized,
    "bias_corrected": sg.bias_corrected,
    "leave_out": sg.leave_out,
}
DESIGNS = {"strong": (2.5, 0.0, 0.0), "rare": (0.7, -2.5, 0.0), "leverage": (0.5, 0.0, 1.0)}
"""The slope, the intercept, and the skew of the covariates."""


def raw(family, eta, y, order):
    """The loss or the residual."""
    if family == "probit":
        up, down = special.log_ndtr(eta), special.log_ndtr(-eta)
        if not order:
            return -y * up - (1 - y) * down
        density = stats.norm.logpdf(eta)
        return (1 - y) * np.exp(density - down) - y * np.exp(density - up)
    if family == "poisson":
        return np.exp(eta) - (y if order else y * eta)
    return special.expit(eta) - y if order else np.logaddexp(0, eta) - y * eta


@cache
def fitted(family, design, d, extras=False):
    rng, (slope, intercept, skew), n = np.random.default_rng(d), DESIGNS[design], 400
    X = rng.normal(size=(n, d))
    X = np.expm1(X) if skew else X
    X[:, 0] = 1
    eta = intercept + slope * np.tanh(X[:, 1:].sum(axis=1) / 2) * 2
    y = rng.poisson(np.exp(eta / 2)) if family == "poisson" else rng.random(n) < special.expit(eta)
    options = {"clusters": rng.integers(80, size=n), "weights": rng.uniform(0.3, 3, n)}
    options = options | {"offset": rng.normal(size=n) / 3} if extras else {}
    return sg.GLM(X, y * 1.0, family, **options).fit()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(("pieces", "y"), [(1, [0, 1]), (2, [0, 0.3, 1]), (6, [0, 1])])
def test_an_envelope_holds_its_curve(family, order, pieces, y):
    rng = np.random.default_rng(pieces)
    eta, y = rng.uniform(-8, 8, (1, 600)), rng.choice(y, 600)
    low, high = np.exp(rng.uniform(-3, 2.5, (2, 1, 600))) * [[[-1]], [[1]]]
    found = enclose(RowCurve(NAMED[family], y, order, 0.0), eta, low, high, pieces, 8.0)
    assert found.errors.any() and not found.errors.all()
    for share in np.linspace(0, 1, 9):

        def between(bound, share=share):
            return (1 - share) * bound[:-2] + share * bound[2:]

        t = between(found.knots)
        rise = raw(family, eta + t, y, order) - found.value
        slack = found.errors + 1e-11 * (1 + np.abs(rise) + np.abs(found.value))
        rest, lines = rise - found.slope * t, t * [between(found.gentlest), between(found.steepest)]
        assert (between(found.least) * t**2 / 2 - slack <= rest).all()
        assert (rest <= between(found.most) * t**2 / 2 + slack).all()
        assert ((lines.min(axis=0) - slack <= rise) & (rise <= lines.max(axis=0) + slack)).all()


def test_the_ranges_of_the_normal_hazard_by_interval_arithmetic():
    """λ rises, and λ' = λ(λ - η) gives the rest. Each quantity is a pair of ends.

    Below -3.7 the family's own tail bound holds. Above 8, these derivatives are cumulants of a
    normal's excess over η, whose k-th moment is below k! / η^k, so they are smaller than 0.03.
    """

    def times(a, b):
        products = (a[:, None] * b).reshape(4, -1)
        return np.array([products.min(axis=0), products.max(axis=0)])

    grid = np.linspace(-3.7, 8, 400_001)
    grid = 8 - 11.7 * ((8 - grid) / 11.7) ** 2  # finer where the recurrence cancels more
    eta = np.array([grid[:-1], grid[1:]])
    hazard = np.exp(stats.norm.logpdf(eta) - special.log_ndtr(-eta))
    # λ is convex, so λ' rises, and λ - η falls as λ' < 1.
    first, excess = hazard * (hazard - eta), (hazard - eta)[::-1]
    second = times(first, hazard + excess) - hazard[::-1]
    third = times(second, hazard + excess) + 2 * times(first, first - 1)
    fourth = times(third, hazard + excess) + 3 * times(second, 2 * first - 1)
    for found, (low, high) in zip((second, third, fourth), NAMED["probit"].extremes, strict=True):
        assert low <= found[0].min() and found[1].max() <= high


@pytest.mark.parametrize("d", [1, 2, 5])
def test_a_floor_lies_below_its_cubes(d):
    rng = np.random.default_rng(d)
    rows, weights = np.exp(rng.normal(size=(90, d))) - 1, rng.normal(size=(3, 90))
    turn = np.linalg.qr(rng.normal(size=(d, d)))[0]
    axes = turn * hulls(rng.random((3, d)), np.ones(3), np.tile(np.arange(d) > 1, (3, 1)))[:, None]
    points = rng.normal(size=(4000, d))
    points /= np.maximum(
        np.linalg.norm(points, axis=1, keepdims=True), rng.uniform(0, 3, (4000, 1))
    )
    for form, weight, axis in zip(Cubics(rows).floors(weights, axes), weights, axes, strict=True):
        lifted = np.column_stack([points @ axis.T, np.ones(4000)])
        assert (np.vecdot(lifted @ form, lifted) <= (lifted[:, :-1] @ rows.T) ** 3 @ weight).all()


def test_the_rows_ranges_on_a_box_hold_its_points_in_the_ball():
    rng = np.random.default_rng(0)
    columns, points = rng.normal(size=(5, 40)), rng.normal(size=(20_000, 5))
    points /= np.linalg.norm(points, axis=1)[:, None]
    low, high = np.array([0.3, -0.2, -1, -1, -1]), np.array([0.5, 1, 1, 1, 1])
    values = points[((low <= points) & (points <= high)).all(axis=1)] @ columns
    least, most = _ranges(columns[None], low[None], high[None], np.arange(5) < 2)[:, 0]
    assert (least <= values).all() and (values <= most).all()
    assert (most - least < 1.1 * np.ptp(values, axis=0)).all()


def grid_around(fit, errors, count):
    table = sg.intervals(fit, method="wald")
    half = errors * (table.high - table.low).to_numpy() / 4
    axes = np.linspace(fit.estimate - half, fit.estimate + half, count).T
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(half)), half


CASES = [
    (family, design, name)
    for place, name in enumerate(SETS)
    for turn, family in enumerate(FAMILIES)
    for design in [list(DESIGNS)[(place + turn) % 3]]
]


@pytest.mark.parametrize(("family", "design", "name"), CASES)
def test_a_set_in_a_box_is_proved_to_one_percent(family, design, name):
    place = CASES.index((family, design, name))
    d = 2 + (place % 4 == 3)
    fit = fitted(family, design, d, extras=place % 5 < 2)
    points, half = grid_around(fit, 9, {2: 60, 3: 17}[d])
    region = SETS[name](fit) & sg.Box(fit.estimate - half, fit.estimate + half)
    members, c = points[region.contains(points)], np.array([1, -1, 0.5][:d]) / half
    found = sg.project(region, c)
    assert found.status != "local" and found.width <= 1.01 * np.ptp(found.inner)
    assert (
        len(members) > 5 and found.low <= (members @ c).min() <= (members @ c).max() <= found.high
    )


@pytest.mark.parametrize(("family", "design", "name"), CASES)
def test_no_cell_is_put_on_the_wrong_side(family, design, name):
    fit = fitted(family, design, 2, extras=CASES.index((family, design, name)) % 2 == 0)
    region, rng, sides = SETS[name](fit), np.random.default_rng(0), []
    corners = np.vstack([[[1, 1], [1, -1], [-1, 1], [-1, -1]], rng.uniform(-1, 1, (4, 2))])
    for size, spread in (0.02, 0.7), (0.2, 1.2), (3.0, 15.0):
        centers = region.frame.outward(spread * rng.normal(size=(60, 2)))
        sides.append(region.sides(centers, size * region.frame.basis))
        points = centers[:, None] + size * corners @ region.frame.basis.T
        inside = region.contains(points.reshape(-1, 2)).reshape(60, -1)
        assert inside[sides[-1] > 0].all() and not inside[sides[-1] < 0].any()
    assert {-1, 1} <= set(sides[0]) and np.mean(sides[0] == 0) < 0.3


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("design", DESIGNS)
def test_an_interval_holds_every_member_of_a_grid(family, design):
    d = 2 + (FAMILIES.index(family) == list(DESIGNS).index(design))
    fit = fitted(family, design, d, extras=design != "rare")
    region, found = sg.leave_out(fit, contrasts=["x1"]), sg.interval(fit, "x1")
    points = grid_around(fit, 6, {2: 90, 3: 22}[d])[0]
    values = points[region.contains(points), 1]
    assert found.status != "local" and found.width <= 1.01 * np.ptp(found.inner)
    assert found.low <= values.min() and values.max() <= found.high
    assert np.ptp(values) > 0.7 * found.width


@pytest.mark.parametrize("name", ["sen", "spn", "gan", "studentized", "bias_corrected"])
def test_a_set_alone_is_proved_bounded(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 2))
    region = SETS[name](sg.GLM(X, rng.random(800) < special.expit(X @ [0.5, -0.5])).fit())
    found = sg.project(region, "x0")
    assert found.status != "local" and found.width <= 1.01 * np.ptp(found.inner)
    points = region.frame.outward(
        rng.normal(size=(1500, 2)) * np.geomspace(0.3, 1e3, 1500)[:, None]
    )
    values = points[region.contains(points), 0]
    assert len(values) > 20 and found.low <= values.min() and values.max() <= found.high


@pytest.mark.parametrize(
    ("n", "seed", "clustered", "bounded"),
    [(200, 0, False, True), (400, 1, True, True), (60, 0, False, False)],
)
def test_a_small_logistic_sen_set_is_bounded_unless_it_has_a_ray(n, seed, clustered, bounded):
    rng = np.random.default_rng(0)
    extras = {"clusters": np.arange(n) // 2, "weights": rng.uniform(0.5, 2, n)} if clustered else {}
    region = sg.sen(sg.GLM(*sample("logistic", n, 2, seed), **extras).fit())
    found = sg.project(region, "x1")
    assert found.status == "exact" if bounded else found.high == np.inf
    assert (region.enclosure is not None) == bounded
    points = region.frame.outward(rng.normal(size=(999, 2)) * np.geomspace(0.3, 1e4, 999)[:, None])
    values = points[region.contains(points), 1]
    assert len(values) > 20 and found.low <= values.min() and values.max() <= found.high


def test_the_example_data_are_proved_closely():
    frame = pd.read_csv(Path(__file__).parents[2] / "examples/data/anes96.csv")
    formula = "vote ~ " + " + ".join(frame.columns.drop("vote"))
    fit = sg.GLM.from_formula(formula, frame).fit()
    found = sg.interval(fit, "educ")
    assert found.status == "bounded" and found.width <= 1.3 * np.ptp(found.inner)
    assert sg.interval(fit, "educ", max_nodes=100).width < found.width


@pytest.mark.parametrize("seed", [11, 36])
def test_branching_attains_the_part_of_a_slab_that_the_ascent_missed(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (30, 1))
    fit = sg.GLM(X, rng.poisson(np.exp(np.tanh(X[:, 0]))), "poisson").fit()
    found, region = sg.interval(fit, "x0"), sg.leave_out(fit, contrasts=["x0"])
    grid = np.linspace(-3, 3, 3000)
    members = grid[region.contains(grid[:, None])]
    assert found.status == "exact" and all(map(region.contains, found.witnesses))
    np.testing.assert_allclose(found.inner, members[[0, -1]], atol=3e-3)


def test_the_shared_envelope_of_a_large_table_holds_its_ends():
    X, y = sample("logistic", 24_000, 6, skew=True)
    fit = sg.GLM(X, y).fit(rng=0)
    raw, contrasts = Raw(X, y, "logistic", fit.pilot_mask), X[:2]
    table = sg.intervals(fit, contrasts, method="sen")
    for c, low, high in zip(contrasts, table.low, table.high, strict=True):
        first, last = -raw.slab_end(-c, 3), raw.slab_end(c, 3)
        assert low <= first < last <= high and high - low < 1.05 * (last - first)


def test_a_set_that_keeps_its_envelope_can_be_pickled():
    fit = fitted("poisson", "strong", 2)
    near = sg.Ellipsoid(fit.estimate, np.eye(2))
    region = sg.spn(fit) & (near + sg.Box([0, 0], [0.1, 0.1]))
    found = sg.project(region, "x0", max_nodes=4)
    assert sg.project(pickle.loads(pickle.dumps(region)), "x0", max_nodes=4).width == found.width


def test_more_nodes_make_an_interval_exact():
    fit = fitted("probit", "strong", 3)
    rough, fine = sg.interval(fit, "x1"), sg.interval(fit, "x1", max_nodes=400)
    assert (rough.status, fine.status) == ("bounded", "exact")
    assert rough.low <= fine.low < fine.high <= rough.high


def test_a_restriction_keeps_the_proof():
    fit = fitted("logistic", "leverage", 3, extras=True)
    free = sg.interval(fit, "x1")
    found = sg.interval(fit, "x1", within=sg.Polyhedron([[0, 1, 1]], [fit.estimate[1:].sum()]))
    assert found.status != "local" and found.high < free.inner[1]
    assert found.width <= 1.01 * np.ptp(found.inner)
