"""Polynomials in raw years and timestamps.

The same fit about the middle year loses no digits, and whole numbers carry it back.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import setgeom as sg

NUMBERS = ["estimate", "low", "high", "wald_low", "wald_high"]
ROWS = 400


def fits(degree=3, span=10, signal=1.0, origin=2005, kind="linear", **units):
    """A fit on powers of raw times and on x, its centred twin, and the raw θ from the twin's."""
    rng = np.random.default_rng(0)
    t = rng.integers(-(span // 2), span - span // 2, ROWS).astype(float)
    z, other, u, v = rng.normal(size=(4, ROWS))
    x, first = z + other + v, int("absorb" in units)
    y = signal * (2 * t / span) ** degree + x + u + v * (kind == "iv")
    back, powers = np.eye(degree + 2), range(degree + 1)
    back[:-1, :-1] = [[math.comb(k, j) * (-origin) ** abs(k - j) for k in powers] for j in powers]

    def fit(times):
        trend = np.vander(times, degree + 1, True)[:, first:]
        X = np.column_stack([trend, x])
        if kind == "iv":
            return sg.IV(X, y, np.column_stack([z, trend, other]), **units).fit()
        return (sg.Linear(X, y, **units) if kind == "linear" else sg.GLM(X, y > 0, kind)).fit()

    return fit(t + origin), fit(t), back[first:, first:]


def assert_agree(raw, centred, back, **options):
    found, true = sg.intervals(raw, **options), sg.intervals(centred, back, **options)
    gaps = np.abs(found[NUMBERS].to_numpy() - true[NUMBERS].to_numpy()).max(axis=1)
    assert (gaps <= 1e-6 * (true.high - true.low)).all()
    assert list(found.status) == list(true.status)
    return found


@pytest.mark.parametrize("method", ["leave_out", "sen", "spn", "wald"])
@pytest.mark.parametrize(
    "design", [(3, 5, 1), (3, 10, 1e3), (4, 12, 1e5), (4, 30, 1), (1, 600, 1e5, 1_700_000_000)]
)
def test_intervals_are_exact(method, design):
    assert (assert_agree(*fits(*design), method=method).status == "exact").all()


@pytest.mark.parametrize("kind", ["linear", "iv", "logistic"])
@pytest.mark.parametrize("design", [(4, 5), (6, 30), (2, 600, 1, 1_700_000_000)])
def test_powers_that_only_seem_collinear_are_refused(kind, design):
    with pytest.raises(sg.FitError, match="cannot tell whether columns 'x0', .* are collinear"):
        sg.intervals(fits(*design, kind=kind)[0])


@pytest.mark.parametrize("design", [(2, 600, 1, 1_700_000_000), (3, 12, 1, 10**6), (6, 12)])
def test_fixed_effects_do_not_hide_that_a_power_is_rounding(design):
    with pytest.raises(sg.FitError, match="cannot tell whether columns"):
        sg.intervals(fits(*design, absorb=np.arange(ROWS) // 10)[0])


@pytest.mark.parametrize("units", [{}, {"absorb": np.arange(ROWS) // 10}])
@pytest.mark.parametrize("design", [(2, 3), (2, 10), (2, 25), (3, 3)])
def test_powers_that_round_onto_a_line_are_refused(design, units):
    with pytest.raises(sg.FitError, match="cannot tell whether columns"):
        sg.intervals(fits(*design, origin=1_700_000_000, **units)[0])


@pytest.mark.parametrize("units", [{}, {"absorb": np.arange(ROWS) // 10}])
def test_the_square_of_two_timestamps_is_truly_collinear(units):
    raw, centred, _ = fits(2, 2, origin=1_700_000_000, **units)
    found, true = (sg.interval(fit, fit.names[-1]) for fit in (raw, centred))
    assert tuple(found) == pytest.approx(tuple(true), abs=1e-3 * true.width)


def test_a_sum_that_barely_varies_within_groups_is_no_power():
    x, y, *noise = np.random.default_rng(0).normal(size=(4, ROWS))
    a, b = 25 + 1e-3 * np.array(noise)
    found, true = (
        sg.interval(sg.Linear(np.column_stack(X), y, absorb=np.arange(ROWS) // 10).fit(), "x0")
        for X in ([x, a, b, a + b], [x, a, b])
    )
    assert tuple(found) == pytest.approx(tuple(true), abs=0.1 * true.width)


def test_cubic_trends_of_states_may_sum_to_the_year_effects():
    state, year = np.divmod(np.arange(200), 10)
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    formula = "y ~ x + C(state):(t + I(t**2) + I(t**3))"
    tables = ({"x": x, "y": y, "state": state, "t": year + origin} for origin in (1990, 0))
    found, true = (
        sg.interval(sg.Linear.from_formula(formula, table, absorb=["state", "t"]).fit(), "x")
        for table in tables
    )
    assert tuple(found) == pytest.approx(tuple(true), abs=1e-3 * true.width)


@pytest.mark.parametrize("design", [(3, 3), (4, 4)])
def test_powers_that_are_exactly_collinear_leave_the_other_coefficients(design):
    found, true = (sg.interval(fit, fit.names[-1]) for fit in fits(*design)[:2])
    assert tuple(found) == pytest.approx(tuple(true), abs=1e-3 * true.width)


@pytest.mark.parametrize("kind", ["linear", "iv"])
@pytest.mark.parametrize("given", ["clusters", "absorb", "crossing"])
def test_weights_clusters_and_fixed_effects(kind, given):
    rng = np.random.default_rng(1)
    groups, few = rng.integers(0, [[40], [4]], (2, ROWS))
    units = {"absorb": [groups, few]} if given == "crossing" else {given: groups}
    found = assert_agree(*fits(4, 12, 1e5, kind=kind, weights=rng.uniform(1, 3, ROWS), **units))
    assert (found.status == "exact").all()


def test_a_glm():
    assert_agree(*fits(3, 5, kind="logistic"))


def test_a_contrast_that_cancels():
    raw, centred, _ = fits(4, 12, 1e3)
    found = sg.interval(raw, np.append(2005.0 ** np.arange(5), 0))
    true = sg.interval(centred, np.eye(6)[0])
    assert found.status == "exact"
    assert tuple(found) == pytest.approx(tuple(true), rel=0, abs=1e-6 * true.width)


def test_witnesses_are_raw_coefficients_and_a_loose_restriction_changes_nothing():
    raw = fits()[0]
    found = sg.interval(raw, "x3")
    assert [point[3] for point in found.witnesses] == pytest.approx(found.inner, rel=1e-12)
    assert sg.interval(raw, "x3", within=sg.Box([-1e15] * 5, [1e15] * 5)) == found


@pytest.mark.parametrize("method", ["leave_out", "sen", "wald"])
def test_redundant_and_lone_columns_beside_the_years(method):
    rng = np.random.default_rng(2)
    t, level = rng.integers(-5, 5, ROWS) * 1.0, rng.integers(0, 3, ROWS)
    dummies, y = np.column_stack([np.eye(3)[level], np.arange(ROWS) == 7]), rng.normal(size=ROWS)
    raw, centred = (
        sg.intervals(sg.Linear(np.hstack([np.vander(s, 4), dummies]), y).fit(), method=method)
        for s in (t + 2005, t)
    )
    width = centred.high.iloc[0] - centred.low.iloc[0]
    np.testing.assert_allclose(raw[NUMBERS[1:]][:1], centred[NUMBERS[1:]][:1], 0, 1e-6 * width)
    assert raw.status.iloc[0] == "exact"
    assert list(np.isinf(raw.high))[3:] == list(np.isinf(centred.high))[3:]


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_a_joint_set_allows_for_the_rounding_of_its_fit(kind):
    found, true = (
        sg.project(sg.wald(fit, kind="ellipsoid"), "x3") for fit in fits(3, 5, kind=kind)[:2]
    )
    margins = np.array([true.low - found.low, found.high - true.high]) / true.width
    assert found.status == "bounded" and (margins > 0).all() and (margins < 1e-3).all()


def test_longley_against_rational_arithmetic():
    data = sm.datasets.longley.load()
    X, y = sm.add_constant(data.exog).to_numpy(), data.endog.to_numpy()
    rows, outcomes = map(np.vectorize(Fraction, otypes=[object]), (X, y))
    system = np.hstack([rows.T @ rows, rows.T])
    for j in range(7):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    theta = system[:, 7:] @ outcomes
    variances = ((system[:, 7:] * (outcomes - rows @ theta)) ** 2).sum(axis=1).astype(float)
    half = stats.norm.isf(0.025) * np.sqrt(variances)
    found = sg.intervals(sg.Linear(X, y).fit(pilot=0), method="wald")
    ends = (found[["low", "high"]].to_numpy().T - theta.astype(float)) / half
    assert (found.status == "exact").all()
    np.testing.assert_allclose(ends.T, [[-1, 1]] * 7, rtol=1e-8)


@pytest.mark.parametrize("robust", [True, False])
def test_an_anderson_rubin_set_allows_for_the_rounding_of_its_controls(robust):
    found, true = (
        sg.project(sg.anderson_rubin(fit, robust=robust), "x4")
        for fit in fits(3, 30, 1e5, kind="iv")[:2]
    )
    margins = np.array([true.low - found.low, found.high - true.high]) / true.width
    assert found.status == "bounded" and (margins > 0).all() and (margins < 1e-2).all()


def test_a_joint_set_whose_residuals_drown_in_rounding_proves_nothing():
    raw, leading = fits(4, 12, 1e5)[0], np.eye(6)[4]
    for region in sg.leave_out(raw, contrasts=[leading]), sg.wald(raw, kind="ellipsoid"):
        assert sg.project(region, leading).status == "local"


@pytest.mark.parametrize("other", [lambda t: -t, lambda t: t - t.min(), lambda t: t + 3600])
def test_a_second_clock_is_truly_collinear_within_groups(other):
    rng = np.random.default_rng(0)
    times, (x, y) = 1.7e9 + rng.uniform(0, 3600, ROWS), rng.normal(size=(2, ROWS))
    groups = np.arange(ROWS) // 10
    both = sg.Linear(np.column_stack([x, times, other(times)]), y, absorb=groups).fit()
    one = sg.Linear(np.column_stack([x, times]), y, absorb=groups).fit()
    assert both.estimate[0] == pytest.approx(one.estimate[0])
