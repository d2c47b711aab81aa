"""True dependences among columns far from zero, and those that rounding makes.

The referee is least squares by NumPy, on centred columns that are plainly independent.
"""

import numpy as np
import pytest

import setgeom as sg

ROWS, ORIGIN = 240, 1_700_000_000
GROUPS = np.arange(ROWS) // 8
EFFECTS = ["intercept", "dummies", "absorbed"]

REPEATS = {
    "zone": lambda t, d: ([t, t + 3600], [t]),
    "hours": lambda t, d: ([t, t / 3600], [t]),
    "local hours": lambda t, d: ([t, (t + 3600) / 3600], [t]),
    "standardised": lambda t, d: ([t, (t - t.mean()) / t.std()], [t]),
    "elapsed": lambda t, d: ([ORIGIN + d, d], [d]),
    "duration": lambda t, d: ([t, t + d, d], [t, d]),
    "midpoint": lambda t, d: ([t, t + d, (t + (t + d)) / 2], [t, d]),
}
SERIES = {
    "square": lambda t, d: [t - t.mean(), t**2],
    "scaled square": lambda t, d: [t - t.mean(), (t / ORIGIN) ** 2],
    "cube": lambda t, d: [t - t.mean(), (t - t.mean()) ** 2, t**3],
    "product": lambda t, d: [t - t.mean(), d, t * (t + d)],
    "interaction": lambda t, d: [d, d * (t - t.mean()), d * t**2],
    "form": lambda t, d: [t**2, t * (t + d), (t + d) ** 2],
}


def sample(span, digits=3):
    """Times, durations, a regressor that is curved in time, and an outcome."""
    rng = np.random.default_rng(0)
    s, d = rng.random((2, ROWS))
    x = rng.normal(size=ROWS) + 12 * (s - 0.5) ** 2
    return np.round(ORIGIN + span * s, digits), span * d, x, x + 20 * s**2 + rng.normal(size=ROWS)


def constants(effects):
    return np.ones(ROWS) if effects == "intercept" else np.eye(GROUPS[-1] + 1)[GROUPS]


def fit(columns, y, effects, **units):
    if effects == "absorbed":
        return sg.Linear(np.column_stack(columns), y, absorb=GROUPS, **units).fit()
    return sg.Linear(np.column_stack([*columns, constants(effects)]), y, **units).fit()


def slopes(columns, y, effects, weights=1.0):
    X = np.column_stack([*(column - column.mean() for column in columns), constants(effects)])
    return np.linalg.lstsq((X.T * weights**0.5).T, y * weights**0.5)[0]


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize("span", [5, 3600, 86400])
@pytest.mark.parametrize("name", REPEATS)
def test_a_repeated_column_is_unidentified_and_leaves_the_others(name, span, effects):
    t, d, x, y = sample(span)
    columns, plain = REPEATS[name](t, d)
    weights = 1.0 + np.arange(ROWS) % 3
    found = fit([x, *columns], y, effects, weights=weights)
    true = slopes([x, *plain], y, effects, weights)[0]
    assert found.estimate[0] == pytest.approx(true, rel=1e-5)
    table = sg.intervals(found, found.names[: len(columns) + 1])
    assert list(np.isinf(table.high)) == [False] + [True] * len(columns)


@pytest.mark.parametrize("span", [5, 86400])
def test_the_joint_slope_of_two_units_is_identified_within_groups(span):
    t, _, x, y = sample(span)
    found = sg.interval(fit([x, t, t / 3600], y, "absorbed"), [0, 1, 1 / 3600])
    true = sg.interval(fit([x, t - ORIGIN], y, "absorbed"), "x1")
    assert tuple(found) == pytest.approx(tuple(true), abs=1e-4 * true.width)


def test_controls_in_two_units_stay_controls_within_groups():
    t, d, x, y = sample(86400)
    found, true = (
        sg.IV(np.column_stack([x, *C]), y, np.column_stack([x + d / d.std(), *C]), absorb=GROUPS)
        for C in ([t, t / 3600], [t - ORIGIN])
    )
    assert list(found.endogenous) == [True, False, False]
    assert found.fit().estimate[0] == pytest.approx(true.fit().estimate[0])


@pytest.mark.parametrize("effects", EFFECTS)
def test_a_day_of_julian_dates_repeats_its_timestamps(effects):
    t, _, x, y = sample(86400)
    found = fit([x, t, t / 86400 + 2440587.5], y, effects)
    assert found.estimate[0] == pytest.approx(slopes([x, t], y, effects)[0])


def test_a_slope_for_each_side_repeats_the_common_one():
    t, d, x, y = sample(60)
    side = 1.0 * (d > 30)
    found = sg.interval(fit([x, side, t, side * t, (1 - side) * t], y, "intercept"), "x0")
    true = sg.interval(fit([x, side, t - ORIGIN, side * (t - ORIGIN)], y, "intercept"), "x0")
    assert tuple(found) == pytest.approx(tuple(true), abs=1e-4 * true.width)


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize(("span", "digits"), [(8, 0), (60, 0), (600, 3)])
@pytest.mark.parametrize("name", SERIES)
def test_a_term_that_is_lost_to_rounding_is_refused(name, span, digits, effects):
    t, d, x, y = sample(span, digits)
    with pytest.raises(sg.FitError, match="cannot tell whether columns"):
        sg.intervals(fit([x, *SERIES[name](t, d)], y, effects))


@pytest.mark.parametrize("effects", EFFECTS)
def test_the_square_of_two_brief_sessions_is_refused(effects):
    t, d, x, y = sample(20)
    t += 7200 * (d > 10)
    with pytest.raises(sg.FitError, match="cannot tell whether columns"):
        sg.intervals(fit([x, t, t**2], y, effects))


@pytest.mark.parametrize("effects", EFFECTS)
@pytest.mark.parametrize("copies", [1, 3])
def test_a_rare_level_may_have_more_slopes_than_rows(copies, effects):
    weights = 1.0 + np.arange(ROWS) % 3
    for seed in range(10):
        t, d, x, y = (np.random.default_rng(seed).permutation(v) for v in sample(1e5, 0))
        rare = np.arange(2 * copies) * 17
        t[rare], d[rare] = np.repeat(t[:2], copies), np.repeat(d[:2], copies)
        level = np.isin(np.arange(ROWS), rare) * 1.0
        found = fit([x, t, d, level, level * t, level * d], y, effects, weights=weights)
        true = slopes([x, t, d, level, level * (t == t[0])], y, effects, weights)[0]
        assert found.estimate[0] == pytest.approx(true, rel=1e-6)


def test_a_spline_repeats_its_line_beside_a_square_of_raw_years():
    rng = np.random.default_rng(0)
    age, year = rng.uniform(20, 60, ROWS), rng.integers(2000, 2020, ROWS)
    _, _, x, y = sample(1)
    data = {"y": y, "x": x, "age": age, "year": year}
    formulas = "bs(age, df=4) + age + year + I(year**2)", "bs(age, df=4) + poly(year, 2)"
    models = [sg.Linear.from_formula(f"y ~ x + {terms}", data) for terms in formulas]
    repeated, plain = (tuple(sg.interval(model.fit(), "x")) for model in models)
    assert repeated == pytest.approx(plain, rel=0.01)
