"""Intervals for contrasts, against cvxpy and multi-start SLSQP on the raw statistics."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import stats

import setgeom as sg
from tests.referees import Split, best_of_slsqp, sidak
from tests.samples import design1, design2, skewed

Z = stats.norm.isf(0.025)


def bounding_slack(raw, bounding):
    """Coordinates that whiten a bounding set, and its raw inequalities in them."""
    if bounding == "ellipsoid":
        return raw.whitener(0.05 / raw.total), lambda v: np.array([1 - v @ v])
    K = sidak(raw.d, 0.05 / raw.total)
    if bounding == "sen":
        K = stats.norm.isf(1 / (2 * raw.total * raw.d))
    W = raw.face_coordinates(raw.Q, K)
    return W, lambda v: K**2 - getattr(raw, bounding)(raw.center + W @ v, raw.Q) ** 2


@pytest.mark.parametrize(
    "design, n, d, bounding, method",
    [
        (design2, 400, 6, "ellipsoid", "sen"),
        (skewed, 100, 2, "ellipsoid", "sen"),
        (skewed, 120, 4, "ellipsoid", "sen"),
        (design1, 60, 1, "ellipsoid", "sen"),
        (design2, 400, 4, "spn", "sen"),
        (design2, 1500, 3, "sen", "sen"),
        (design1, 1000, 3, "sen", "spn"),
    ],
)
def test_nonconvex_intervals_match_the_best_of_many_starts(design, n, d, bounding, method):
    X, y = design(n, d, 3)
    fit = sg.Linear(X, y).fit()
    raw, rng = Split(X, y, fit.pilot_mask), np.random.default_rng(0)
    W, bounds = bounding_slack(raw, bounding)
    for c in np.eye(d)[-1], rng.normal(size=d):

        def slack(v, c=c):
            slab = getattr(raw, method)(raw.center + W @ v, c @ raw.Q)
            return np.append(bounds(v), Z**2 - slab**2)

        found = sg.interval(fit, c, method=method, bounding=bounding)
        assert found.status == "exact"
        for sign, end, witness in zip((-1, 1), found, found.witnesses, strict=True):
            best = best_of_slsqp(sign * W.T @ c, slack, rng.uniform(-0.7, 0.7, (8, d)))
            assert end == pytest.approx(c @ raw.center + sign * best, abs=2e-6 * found.width)
            assert slack(np.linalg.solve(W, witness - raw.center)).min() > -1e-9


@pytest.mark.parametrize("bounding", ["ellipsoid", "spn"])
def test_spn_intervals_match_cvxpy(bounding):
    X, y = skewed(500, 5)
    fit = sg.Linear(X, y).fit()
    raw, step = Split(X, y, fit.pilot_mask), cp.Variable(5)
    errors = (raw.moments(raw.pilot) @ raw.Q.T).std(axis=0) / np.sqrt(raw.n)
    levels = cp.abs(raw.Q @ raw.gram @ step) / errors
    region = levels <= sidak(5, 0.05 / 500)
    if bounding == "ellipsoid":
        region = cp.norm(np.linalg.inv(raw.whitener(0.05 / 500)) @ step) <= 1
    table = sg.intervals(fit, method="spn", bounding=bounding)
    assert set(table.status) == {"exact"}
    for j in range(5):
        reach = cp.Problem(cp.Maximize(step[j]), [region, levels[j] <= Z]).solve(solver=cp.CLARABEL)
        ends = table.iloc[j][["low", "high"]].tolist()
        assert ends == pytest.approx([raw.center[j] - reach, raw.center[j] + reach], abs=1e-6)


@pytest.mark.parametrize(
    "design, n, d", [(design2, 2000, 44), (skewed, 400, 12), (design1, 600, 90)]
)
def test_the_batch_proves_what_the_general_route_proves(design, n, d):
    X, y = design(n, d, 5)
    fit = sg.Linear(X, y).fit()
    table, Q = sg.intervals(fit, method="sen"), Split(X, y, fit.pilot_mask).Q
    assert set(table.status) == {"exact"}
    for j in 0, d - 1:
        region = sg.sen(fit, orient=Q[[j]], critical=Z) & sg.score_ellipsoid(fit, 0.05 / n)
        general = sg.project(region, f"x{j}")
        ends = table.iloc[j][["low", "high"]].tolist()
        assert ends == pytest.approx(list(general), abs=2e-6 * general.width)


def test_the_slab_in_the_box_is_exact_or_within_one_percent():
    assert set(sg.intervals(sg.Linear(*design2(2000, 12)).fit(), bounding="spn").status) == {
        "exact"
    }
    found = sg.interval(sg.Linear(*design2(2000, 44)).fit(), "x0", bounding="spn")
    assert found.width - np.ptp(found.inner) < 0.01 * found.width


def test_a_confidence_set_as_bounding_lowers_the_stated_level():
    fit = sg.Linear(*design1(400, 3)).fit()
    found = sg.interval(fit, "x0", bounding=sg.spn(fit, 0.01))
    assert found.status == "exact"
    assert "0.94" in found.notes[0]


def test_restrictions_shorten_or_empty_the_interval():
    fit = sg.Linear(*design1(400, 3)).fit()
    plain = sg.interval(fit, "x0")
    middle = (plain.low + plain.high) / 2
    cut = sg.interval(fit, "x0", within=sg.Box([middle, -np.inf, -np.inf], np.full(3, np.inf)))
    assert cut.status == "exact"
    assert list(cut) == pytest.approx([middle, plain.high], abs=1e-6)
    rejected = sg.interval(fit, "x0", within=sg.Box(np.full(3, -np.inf), np.full(3, -5)))
    assert rejected.is_empty
    assert "reject" in rejected.notes[0]


@pytest.mark.parametrize("method", ["sen", "wald"])
def test_a_sign_restriction_binds_in_any_units(method):
    X, y = design2(200, 2)
    signs = sg.Box([0, -np.inf], np.inf)
    plain, tiny = (
        sg.interval(sg.Linear(X * [scale, 1], y).fit(), "x0", method=method, within=signs)
        for scale in (1, 1e12)
    )
    assert plain.low == pytest.approx(0, abs=1e-9)
    assert 1e12 * np.array(list(tiny)) == pytest.approx(list(plain), abs=1e-7)


def test_a_restriction_that_fixes_the_contrast():
    fit = sg.Linear(*design2(200, 3)).fit()
    found = sg.interval(fit, "x0", within=sg.Box([0, -np.inf, -np.inf], [0, np.inf, np.inf]))
    assert (*found, found.status) == (0, 0, "exact")


@pytest.mark.parametrize("method", ["sen", "wald"])
def test_raw_years_with_a_strong_signal(method):
    rng = np.random.default_rng(0)
    years = rng.integers(1990, 2021, 500) * 1.0
    y = 50 * (years - 2005) ** 3 + rng.normal(size=500)
    raw, centred = (
        sg.interval(sg.Linear(np.vander(years - start, 4), y).fit(), "x0", method=method)
        for start in (0, 2005)
    )
    assert raw.status == "exact"
    assert tuple(raw) == pytest.approx(tuple(centred), rel=0, abs=1e-3 * centred.width)
