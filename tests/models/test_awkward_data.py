"""Data that trips up regression software, for Linear and IV with every method."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import setgeom as sg

SLABS = [{"method": m, "bounding": b} for m in ("sen", "spn") for b in ("ellipsoid", "spn", "sen")]
NUMBERS = ["estimate", "low", "high", "wald_low", "wald_high"]
ROWS = 600
MASK = np.arange(ROWS) % 2 == 0


class Route:
    """A model and a method. Formulas write {x} for the regressor that may be instrumented."""

    def __init__(self, instruments, **options):
        self.instruments, self.options = instruments, options
        self.is_split = options["method"] in ("sen", "spn")

    def __str__(self):
        return "-".join([self.instruments.replace(" ", "") or "linear", *self.options.values()])

    def model(self, formula, frame, **extras):
        term = f"[x ~ {self.instruments}]" if self.instruments else "x"
        model = sg.IV if self.instruments else sg.Linear
        return model.from_formula(formula.format(x=term), frame, **extras)

    def table(self, formula, frame, contrasts=None, pilot=0.5, **extras):
        fit = self.model(formula, frame, **extras).fit(pilot)
        table = sg.intervals(fit, contrasts, **self.options)
        assert not table.isna().any(axis=None) and (table.low <= table.high).all()
        return table


ROUTES = [Route(z, **o) for z in ("", "z + v") for o in (*SLABS, {"method": "wald"})]
ROUTES += [Route("z", **SLABS[1]), *(Route(z, method="anderson_rubin") for z in ("z", "z + v"))]
ROUTES += [Route("", method="leave_out")]
every_route = pytest.mark.parametrize("route", ROUTES, ids=str)


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    z, v, w, shock = rng.normal(size=(4, ROWS))
    x = z + v / 2 + 0.3 * shock
    columns = {"y": 1 + x + w + shock, "x": x, "z": z, "v": v, "w": w}
    return pd.DataFrame(columns | {"g": rng.integers(3, size=ROWS), "u": rng.uniform(1, 3, ROWS)})


def is_finite(rows):
    return np.isfinite(rows[["low", "high"]].to_numpy(float)).all()


def is_whole_line(rows):
    return np.all(rows.low == -np.inf) and np.all(rows.high == np.inf)


def assert_same(left, right, rtol=1e-8):
    np.testing.assert_allclose(left[NUMBERS], right[NUMBERS], rtol=rtol)


@every_route
def test_units_change_nothing(route, frame):
    before = route.table("y ~ w + {x}", frame)
    moved = frame.assign(w=frame.w * 1e-6, x=frame.x * 1e9, z=frame.z * 1e-5, y=frame.y * 1e3)
    after = route.table("y ~ w + {x}", moved)
    assert is_finite(before) and (after.status == "exact").all()
    assert_same(after[NUMBERS].mul([1e-3, 1e-9, 1e6], axis=0), before)


@every_route
def test_a_cubic_in_raw_years(route, frame):
    frame["t"] = np.arange(ROWS) % 41 + 1980.0
    formula = "y ~ t + I(t**2) + I(t**3) + {x}"
    raw = route.table(formula, frame).iloc[3:]
    centred = route.table(formula, frame.assign(t=frame.t - 2000)).iloc[3:]
    # The box about raw-year coefficients is a needle whose length is lost in rounding: 80-digit
    # arithmetic puts its ends several per cent away, so they must not be called exact.
    assert ((raw.status == "exact") != (route.options.get("bounding") == "spn")).all()
    # A box about the coefficients depends on how they are written, and the others do not.
    columns = NUMBERS if route.options.get("bounding", "ellipsoid") == "ellipsoid" else NUMBERS[3:]
    np.testing.assert_allclose(raw[columns], centred[columns], rtol=1e-5)


@every_route
def test_an_intercept_with_all_dummies(route, frame):
    frame[["a", "b", "c"]] = np.eye(3)[frame.g]
    table = route.table("y ~ a + b + c + {x}", frame, ["a", "Intercept", "a - b", "x"])
    assert is_whole_line(table[:2]) and table.note[:2].str.contains("collinear").all()
    assert is_finite(table[2:]) and (table.status == "exact").all()


@every_route
@pytest.mark.parametrize(("rows", "half"), [([0, 2], "evaluation"), ([1, 3], "pilot")])
def test_a_level_in_one_half(route, frame, rows, half):
    frame["rare"] = frame.index.isin(rows)
    table = route.table("y ~ rare + w + {x}", frame, pilot=MASK)
    # Two rows can outweigh all others in the SeN statistic, so that set is truly unbounded.
    unbounded = route.options.get("bounding") == "sen" and half == "pilot"
    assert is_finite(table.drop("rare" if route.is_split else [])) != unbounded
    if route.is_split:
        assert is_whole_line(table.loc["rare"])
        assert "'rare'" in table.note["rare"] and f"{half} half" in table.note["rare"]


@every_route
def test_a_rare_outcome_that_is_constant_on_a_dummy(route, frame):
    frame["d"] = frame.index < 30
    frame["y"] = (frame.y > 3) & ~frame.d
    frame.loc[0, "y"] = route.is_split  # a pilot row
    table = route.table("y ~ d + {x}", frame, pilot=MASK)
    assert is_whole_line(table.loc["d"]) and "'d'" in table.note["d"]
    assert is_finite(table.loc["x"])


@every_route
def test_a_panel_with_unit_and_year_effects(route, frame):
    frame["unit"], frame["year"] = frame.index // 3, frame.index % 3
    frame["y"] += 50 * np.sin(frame.unit)
    table = route.table("y ~ w + C(year) + {x}", frame, clusters="unit", absorb="unit")
    assert (table.status == "exact").all() and table.low["w"] < 1 < table.high["w"]
    assert is_finite(table) or route.options["bounding"] == "sen"
    dummies = partial(route.table, "y ~ w + C(unit) + C(year) + {x}", frame, ["w"], clusters="unit")
    if route.is_split:
        with pytest.raises(sg.InputError, match="absorb"):
            dummies()
    else:
        assert_same(dummies(), table.loc[["w"]], rtol=1e-6)


def test_a_dummy_for_each_cluster_points_to_absorb(frame):
    frame["unit"] = frame.index // 3
    fit = sg.Linear.from_formula("y ~ w + C(unit)", frame, clusters="unit").fit()
    assert "`absorb`" in sg.interval(fit, "C(unit)[T.1]").notes[0]


@every_route
def test_missing_values_and_zero_weights(route, frame):
    frame["unit"], frame["unused"] = frame.index // 2, np.nan
    holed = frame.copy()
    holed.loc[3, "y"] = holed.loc[40, "x"] = holed.loc[41, "unit"] = np.nan
    holed.loc[7, "u"] = 0
    options = {"clusters": "unit", "weights": "u"}
    table = route.table("y ~ {x}", holed.assign(u=holed.u * 1e7), **options)
    assert "596 rows used, 4 dropped" in table.attrs["sample"]
    assert_same(table, route.table("y ~ {x}", frame.drop([3, 7, 40, 41]), **options))


@every_route
@pytest.mark.parametrize("theta", [(0.1, 2.0, -3.7), (0.0, 0.0, 0.0)])
def test_an_exact_fit_collapses(route, frame, theta):
    frame["y"] = theta[0] + theta[1] * frame.w + theta[2] * frame.x
    table = route.table("y ~ w + {x}", frame)
    assert (table.status == "exact").all()
    if route.options["method"] == "leave_out" and not any(theta):  # a 0/1 outcome with no event
        assert is_whole_line(table) and table.note.str.contains("outcome is constant").all()
    else:
        np.testing.assert_allclose(table[NUMBERS].T, [theta] * 5, atol=1e-11)


@pytest.mark.parametrize("route", [route for route in ROUTES if route.is_split], ids=str)
def test_too_few_rows_or_clusters(route, frame):
    with pytest.raises(sg.InputError, match="rows for 3 coefficients: the pilot half has 2"):
        route.table("y ~ w + {x}", frame[:5])
    with pytest.raises(sg.InputError, match="clusters for 3 coefficients: the pilot half has 1"):
        route.table("y ~ w + {x}", frame, clusters="g")


def test_the_jackknife_names_a_row_of_leverage_one(frame):
    fit = sg.Linear.from_formula("y ~ x + lone", frame.assign(lone=frame.index == 17)).fit()
    with pytest.raises(sg.InputError, match="row 17"):
        sg.intervals(fit, method="wald", correction="jackknife")


def test_longley():
    data = sm.datasets.longley.load_pandas()
    X = sm.add_constant(data.exog)
    for model in sg.Linear(X, data.endog), sg.IV(X, data.endog, X):
        assert model.fit(pilot=0).estimate[1] == pytest.approx(15.0618722713733, rel=1e-10)


@pytest.mark.parametrize("instrumented", [False, True])
def test_bad_arrays_are_refused(instrumented, frame):
    X, y, Z = frame[["w", "x"]].to_numpy(), frame.y.to_numpy(), frame[["w", "z"]].to_numpy()
    good = {"X": X, "y": y} | ({"instruments": Z} if instrumented else {})
    model, g = sg.IV if instrumented else sg.Linear, frame.g.to_numpy()
    cases = [
        ({"X": np.where(X > 3, np.nan, X)}, "X holds NaN"),
        ({"y": np.where(y > 3, np.inf, y)}, "y holds an infinite"),
        ({"y": y[1:]}, "y must have shape"),
        ({"names": ["a"]}, "1 names"),
        ({"weights": -y}, "non-negative"),
        ({"weights": 0 * y}, "not all zero"),
        ({"clusters": g[1:]}, "one label for each"),
        ({"clusters": np.where(g, g, np.nan)}, "no label at index"),
        ({"clusters": [g, np.arange(ROWS) // 6]}, "two-way clusters"),
    ]
    if instrumented:
        cases += [
            ({"instruments": Z[1:]}, "instruments must have shape"),
            ({"instruments": Z * np.nan}, "instruments holds NaN"),
            ({"instruments": Z[:, 1]}, "repeat the exogenous columns"),
        ]
    for change, message in cases:
        with pytest.raises(sg.InputError, match=message):
            model(**good | change)


@pytest.mark.parametrize("route", [ROUTES[0], ROUTES[-1]], ids=str)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contrast": "ww"}, "unknown name 'ww'"),
        ({"contrast": "w - w"}, "contrast is zero"),
        ({"contrast": [1, 2]}, "must have shape"),
        ({"alpha": 0}, "between 0 and 1"),
        ({"alpha": 1.5}, "between 0 and 1"),
        ({"alpha": np.nan}, "between 0 and 1"),
        ({"method": ""}, "method must be one of"),
        ({"method": ["sen"]}, "method must be one of"),
        ({"bounding": "box"}, "bounding must be one of"),
        ({"method": "wald", "bounding": sg.Box([0] * 3, [1] * 3)}, "no slab"),
        ({"within": sg.Box([0], [1])}, "1 coordinates"),
        ({"within": "positive"}, "must be a set"),
        ({"rows": "evaluation"}, "belong to"),
    ],
)
def test_bad_options_are_refused(route, frame, options, message):
    fit = route.model("y ~ w + {x}", frame).fit()
    with pytest.raises(sg.InputError, match=message):
        sg.interval(fit, **{"contrast": "x"} | options)
