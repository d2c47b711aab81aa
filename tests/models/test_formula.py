import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import setgeom as sg
from setgeom.models.formula.design import design


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.normal(size=60),
            "x": rng.integers(1, 400, 60) / 4,
            "z": rng.normal(size=60),
            "year": rng.integers(1990, 1994, 60),
            "g": rng.choice(["c", "a", "b"], 60),
            "flag": rng.random(60) < 0.5,
            "unit": np.arange(60) // 3,
        }
    )


def assert_same(found, expected):
    assert found.names == expected.names
    assert_array_equal(found.X, expected.X)
    assert_array_equal(found.y, expected.y)


@pytest.mark.parametrize(
    "formula",
    ["y ~ x * g", "y ~ 0 + g + np.log(x)", "y ~ C(year):z + I(x ** 2)", "y ~ g * C(year)"],
)
def test_matrix_matches_statsmodels(frame, formula):
    found, referee = design(formula, frame), smf.ols(formula, frame)
    assert sorted(found.names) == sorted(referee.exog_names)
    order = [referee.exog_names.index(name) for name in found.names]
    assert_allclose(found.X, referee.exog[:, order])


def test_incomplete_rows_go_with_their_labels_weights_and_levels(frame):
    frame = frame.assign(w=np.linspace(1, 2, 60), unused=np.nan).set_axis([7, 7, "a"] * 20)
    frame.iloc[[1, 2], frame.columns.get_loc("g")] = "rare"
    frame.iloc[1, frame.columns.get_loc("y")] = np.nan
    frame.iloc[2, frame.columns.get_loc("w")] = 0
    clusters = [None, *frame.unit[1:]]
    found = design("y ~ center(x) + C(g)", frame, weights="w", clusters=clusters)
    assert_same(found, design("y ~ center(x) + C(g)", frame.iloc[3:]))
    assert_array_equal(found.kept, np.arange(60) >= 3)
    assert_array_equal(found.extras["weights"], frame.w.iloc[3:])
    assert_array_equal(found.extras["clusters"], frame.unit.iloc[3:])


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.convert_dtypes(),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.astype(object),
        lambda f: f.astype({"x": "float32", "year": "int16", "g": "category"}),
        lambda f: f.astype({"year": float, "g": pd.CategoricalDtype(["a", "b", "c", "unseen"])}),
        lambda f: f.assign(x=f.x.map(Decimal)),
        lambda f: f.to_dict("list"),
        pl.from_pandas,
        lambda f: pl.from_pandas(f).cast({"g": pl.Categorical, "year": pl.UInt16, "x": pl.Float32}),
    ],
)
def test_types_do_not_matter(frame, convert):
    frame.loc[4, "y"] = np.nan
    frame["flag"] = frame.flag.astype("boolean").mask(frame.index == 5)
    formula = "y ~ log(x) + g + flag + C(year) + I(year**3) + I(flag + flag) + I(~flag & (x > 9))"
    found = design(formula, convert(frame))
    assert_same(found, design(formula, frame))
    kept = frame.drop(index=[4, 5])
    assert found.names[5] == "C(year)[T.1991]"
    assert_array_equal(found.X[:, -3], [int(year) ** 3 for year in kept.year])
    assert_array_equal(found.X[:, -2], [2 * flag for flag in kept.flag])
    assert_array_equal(found.X[:, -1], ~kept.flag & (kept.x > 9))


@pytest.mark.parametrize(
    "name",
    ["net pay", "âge", "µg/m³", "it's", 'a "b"', "=A1", "class", "2020", "C", "a.b", "[a~b]"],
)
def test_odd_names(frame, name):
    odd = frame.rename(columns={"x": name})
    found = design(f"y ~ `{name}` + log(`{name}`) + C(g)", odd)
    assert found.names[1] == name
    assert_array_equal(found.X, design("y ~ x + log(x) + C(g)", frame).X)
    fit = sg.Linear.from_formula(f"y ~ `{name}` + z", odd).fit()
    plain = sg.Linear.from_formula("y ~ x + z", frame).fit()
    assert sg.interval(fit, f"`{name}` - z") == sg.interval(plain, "x - z")


def test_dot_leaves_out_the_outcome_and_named_columns(frame):
    frame = frame.rename(columns={"y": "my y"})
    found = design("`my y` ~ . - g", frame, clusters="unit")
    assert found.names == ("Intercept", "x", "z", "year", "flag")


def test_instruments_repeat_the_controls(frame):
    found = design("y ~ [x ~ z + flag] + g", frame, instruments=True)
    assert found.names == ("Intercept", "g[T.b]", "g[T.c]", "x")
    assert_array_equal(found.instruments, np.column_stack([found.X[:, :3], frame.z, frame.flag]))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + g"])
def test_absorb_takes_the_intercept(frame, formula):
    assert design(formula, frame, absorb="unit").names == ("x", "g[T.b]", "g[T.c]")


def test_offset_may_be_an_expression(frame):
    assert_allclose(design("y ~ z", frame, offset="log(x)").extras["offset"], np.log(frame.x))


def test_a_two_level_outcome(frame):
    assert_array_equal(design("flag ~ x", frame).y, frame.flag)
    frame["vote"] = np.where(frame.flag, "yes", "no")
    with pytest.raises(sg.InputError, match=r"I\(vote == 'yes'\)"):
        design("vote ~ x", frame)
    assert_array_equal(design("I(vote == 'yes') ~ x", frame).y, frame.flag)


@pytest.mark.parametrize("cell", ["refused", "1,234", "1,5", "$12", "."])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x)", "y ~ I(2 * x)", "x ~ z"])
def test_text_among_numbers_is_named(frame, formula, cell):
    frame["x"] = frame.x.astype(object).mask(frame.index.isin([8, 20]), cell)
    with pytest.raises(sg.InputError, match="column 'x' .* row 8 holds") as error:
        design(formula, frame)
    assert repr(cell) in str(error.value)


def test_numbers_with_units_are_not_categories(frame):
    with pytest.raises(sg.InputError, match="row 0 holds '0 kg'"):
        design("y ~ mass", frame.assign(mass=[f"{k // 2} kg" for k in range(60)]))


def test_numbers_as_text_need_an_explicit_factor(frame):
    frame["kids"] = np.resize(["0", "1", "2+"], 60)
    with pytest.raises(sg.InputError, match=r"write C\(kids\)"):
        design("y ~ kids", frame)
    assert design("y ~ C(kids)", frame).names[1:] == ("C(kids)[T.1]", "C(kids)[T.2+]")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ yeer", {}, "unknown column 'yeer'.*Did you mean year"),
        ("y ~ x", {"clusters": "firm"}, "unknown column 'firm'"),
        ("y ~ x", {"weights": "z"}, "weight is negative at row"),
        ("y ~ x", {"weights": "g"}, "'g' must be numeric"),
        ("y ~ x", {"weights": [1, 2]}, "each of the 60 rows"),
        ("y ~ x +", {}, "cannot read the formula"),
        ("x + z", {}, "cannot read the formula"),
        ("y ~ x | g", {}, "cannot read the formula"),
        ("y + z ~ x", {}, "one outcome"),
        ("y ~ 0", {}, "no coefficient"),
        ("y ~ x + x^2", {}, r"I\(x\*\*2\)"),
        ("y ~ sine(x)", {}, "unknown function 'sine'"),
        ("y ~ log(z)", {}, r"log\(z\) is NaN at row \d+ and \d+ more"),
        ("y ~ I(1 / unit)", {}, "is infinite at row 0 and 2 more"),
        ("y ~ I(x * 1e200):I(year * 1e200)", {}, "overflows at row 0"),
        ("y ~ C(g, levels=['a', 'b'])", {}, "outside of the nominated levels"),
        ("y ~ [x ~ z]", {}, "IV.from_formula"),
        ("y ~ x", {"instruments": True}, "no instruments"),
        ("y ~ x + [x ~ z]", {"instruments": True}, "also a control"),
        ("y ~ g:[x ~ z]", {"instruments": True}, "can only be added"),
    ],
)
def test_refusals(frame, formula, options, message):
    with pytest.raises(sg.InputError, match=message):
        design(formula, frame, **options)


def test_no_complete_row(frame):
    with pytest.raises(sg.InputError, match="no rows are left.*'x' in 60"):
        design("y ~ x + z", frame.assign(x=np.nan))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("C(id)", "20,000 levels in 20,000 rows"),
        ("C(id // 2)", "limits are 5,000 columns"),
        ("C(id % 101) * C(id % 103)", "limits are 5,000 columns"),
        ("poly(id, 9000)", "the limit is 5,000"),
        (" * ".join(f"I(id + {k})" for k in range(30)), "limit of 200,000 products"),
    ],
)
def test_a_huge_design_is_refused_before_it_is_built(frame, terms, message):
    design("y ~ x", frame)  # imports take memory too
    large = pd.DataFrame({"y": 0.0, "id": np.arange(20_000)})
    tracemalloc.start()
    try:
        with pytest.raises(sg.InputError, match=message):
            design(f"y ~ {terms}", large)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_no_column_is_lost_to_a_name_that_formulaic_uses():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=["y", 0, 1, "a"])
    found = design("y ~ .", table)
    assert found.names == ("Intercept", "0", "1", "a")
    assert (found.X[:, 1:] == table.to_numpy()[:, 1:]).all()
    for name, formula in [("Intercept", "y ~ Intercept"), ("0:1", "y ~ `0`:`1` + `0:1`")]:
        with pytest.raises(sg.InputError, match=f"2 coefficients would be named '{name}'"):
            design(formula, table.rename(columns={"a": name}))


def test_amounts_after_a_currency_are_not_dummies():
    table = {"y": range(100), "price": [f"R$ {k // 2},50" for k in range(100)]}
    with pytest.raises(sg.InputError, match="'price' looks numeric, but row 0"):
        design("y ~ price", table)
    assert len(design("y ~ f", table | {"f": [f"firm {k // 2}" for k in range(100)]}).names) == 50


def test_nan_is_missing_in_a_nullable_column():
    x = pd.arrays.FloatingArray(np.array([np.nan, 1, 2, 3]), np.array([False, True, False, False]))
    assert list(design("y ~ x", {"y": range(4), "x": x}).kept) == [False, False, True, True]


def test_weights_in_another_order_are_refused():
    table = pd.DataFrame({"y": [1, 2, 4], "w": [1, 2, 3]})
    with pytest.raises(sg.InputError, match="another order"):
        design("y ~ 1", table, weights=table.w[::-1])


def test_a_basis_past_the_cell_limit_is_never_built(monkeypatch):
    monkeypatch.setattr("setgeom.models.formula.terms.MAX_CELLS", 1000)
    with pytest.raises(sg.InputError, match="bs asks for 11 columns; the limit is 10"):
        design("y ~ bs(y, df=11)", {"y": range(100)})
