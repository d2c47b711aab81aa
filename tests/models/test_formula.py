import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
        lambda f: f.assign(g=pd.arrays.ArrowExtensionArray(pa.array(list(f.g), pa.string_view()))),
        pl.from_pandas,
        lambda f: pl.from_pandas(f).cast({"year": pl.Int128}),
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
        ("y - z ~ x", {}, r"one outcome.*I\(a - b\)"),
        ("y - 1 ~ x", {}, "one outcome"),
        ("y ~ x - z", {}, "'- z' removes a term"),
        ("y ~ g:(x - z)", {}, "'- z' removes a term"),
        ("y ~ . - yeer", {}, "unknown column 'yeer'"),
        ("y ~ x - 2", {}, "no term"),
        ("y ~ x * z * x", {}, r"I\(x\*\*2\)"),
        ("y ~ z + sqrt(x, z)", {}, "too many arguments"),
        ("y ~ [x - year ~ z]", {"instruments": True}, "'- year' removes a term"),
        ("y ~ 0 + [x ~ 1 + z]", {"instruments": True}, "intercept outside"),
        ("y ~ [x ~ [z ~ year]]", {"instruments": True}, "cannot hold another"),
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
    monkeypatch.setattr("setgeom.models.formula.expressions.MAX_CELLS", 1000)
    with pytest.raises(sg.InputError, match="bs asks for 11 columns; the limit is 10"):
        design("y ~ bs(y, df=11)", {"y": range(100)})


@pytest.mark.filterwarnings("ignore")  # as for users, to whom a warning is no error
def test_a_level_that_is_not_listed_is_refused(frame):
    with pytest.raises(sg.InputError, match="outside of the nominated levels.*'c'"):
        design("y ~ C(g, levels=['a', 'b'])", frame)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ x * z - z:x - 1", ("x", "z")),
        ("y ~ . - unit - y - g - flag", ("Intercept", "x", "z", "year")),
        ("y ~ 0 + z + year + [x ~ 0 + flag] - z", ("year", "x")),
    ],
)
def test_terms_that_are_there_can_be_removed(frame, formula, names):
    assert design(formula, frame, clusters="unit", instruments="[" in formula).names == names


@pytest.mark.parametrize(
    "cell",
    [
        "USD {}00",
        "-{}/4",
        "{}.0D+00",
        "-EUR {}.50",
        "Rs. {}",
        "R$ {},50",
        "{} kg",
        "{}.5km/h",
        "{} m2",
        "{} square feet",
        "2021-03-0{}",
        "0{}/03/21",
        "2021-0{}",
        "2021-03-04T1{}:00",
        "{} Mar 2021",
        "March {}, 2021",
        "0{}mar2021",
        "1{}:30",
        "{}/16",
    ],
)
def test_amounts_and_dates_are_not_dummies(frame, cell):
    frame["x"] = [cell.format(1 + row % 4) for row in range(60)]
    with pytest.raises(sg.InputError, match=r"'x' looks numeric, but row 0.*write C\(x\)"):
        design("y ~ x", frame)
    assert len(design("y ~ C(x)", frame).names) == 4


@pytest.mark.parametrize(
    "levels",
    [
        "wave 1|wave 2",
        "Q1|Q2",
        "18-24|25-34",
        "3rd|4th|5th",
        "1 yes|2 no",
        "March|May",
        "USA|GBR",
        "2019/20|2020/21",
    ],
)
def test_names_with_digits_are_dummies(frame, levels):
    frame["x"] = np.resize(levels.split("|"), 60)
    assert len(design("y ~ x", frame).names) == 1 + levels.count("|")


IDS = [None, *(10**16 + row // 3 for row in range(1, 60))]
HOLDERS = {
    "list": list,
    "Int64": lambda ids: pd.Series(ids, dtype="Int64"),
    "category": lambda ids: pd.Series(ids, dtype="Int64").astype("category"),
    "Arrow": lambda ids: pd.Series(ids, dtype="int64[pyarrow]"),
    "polars": pl.Series,
    "Int128": lambda ids: pl.Series(ids, dtype=pl.Int128),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_labels_never_pass_through_floats(frame, hold):
    ids = hold(IDS)
    table = {"y": frame.y.to_numpy(), "x": frame.x.to_numpy(), "id": ids}
    table = pl.DataFrame(table) if isinstance(ids, pl.Series) else table
    slope = smf.ols("y ~ x + C(unit)", frame[1:]).fit().params["x"]
    models = [
        sg.Linear.from_formula("y ~ x", table, absorb="id"),
        sg.Linear.from_formula("y ~ x", frame, absorb=ids),
        sg.Linear.from_formula("y ~ x + C(id)", table),
        sg.Linear(frame[["x"]], frame.y, absorb=ids, weights=frame.index > 0),
    ]
    for model in models:
        assert model.fit(pilot=0).estimate[model.names.index("x")] == pytest.approx(slope)


def test_long_labels_keep_their_digits_in_expressions(frame):
    frame["id"] = 10**16 + frame.unit
    found = design(f"y ~ I(id == {10**16 + 1}) + I(id % 2)", frame).X
    assert_array_equal(found[:, 1:].T, [frame.unit == 1, frame.unit % 2])


@pytest.mark.parametrize(("formula", "clusters"), [("y ~ x", "id"), ("y ~ C(id)", None)])
@pytest.mark.parametrize(("first", "dtype"), [(1e16, float), (2**24, "float32"), (2e7, "Float32")])
def test_labels_that_floats_have_merged_are_refused(frame, formula, clusters, first, dtype):
    frame["id"] = (first + frame.unit).astype(dtype)
    with pytest.raises(sg.InputError, match="read them as integers or text"):
        sg.Linear.from_formula(formula, frame, clusters)


def test_columns_in_another_order_are_refused_by_every_model(frame):
    def psi(theta, data):
        return data["y"] - theta

    moved = frame.unit[::-1] + 1
    for build in (
        lambda: sg.Linear(frame.x.to_numpy(), frame.y, weights=moved),
        lambda: sg.Moments(psi, frame, [0], clusters=moved),
        lambda: sg.Moments(psi, {"y": frame.y, "x": moved}, [0]),
    ):
        with pytest.raises(sg.InputError, match="in another order"):
            build()


def test_masked_values_are_not_data(frame):
    with pytest.raises(sg.InputError, match="masked"):
        sg.Linear(frame.x, np.ma.masked_less(frame.y.to_numpy(), 0))


@pytest.mark.parametrize(
    "term", ["I(x**2)", "I( (x+z)/1e3 )", "{x*z}", 'I(g=="a"):z', "log(`net pay`+1)", "log(`x`)"]
)
def test_a_coefficient_is_found_as_it_was_typed(frame, term):
    fit = sg.Linear.from_formula(f"y ~ z + {term}", frame.assign(**{"net pay": frame.x})).fit()
    assert sg.interval(fit, term) == sg.interval(fit, {term: 1}) == sg.interval(fit, [0, 0, 1])
    assert sg.interval(fit, f"2*{term}-z") == sg.interval(fit, [0, -1, 2])


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_design_past_the_memory_is_refused():
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2);"
        "import numpy as np, setgeom as sg; rows = np.arange(200_000);"
        "sg.Linear.from_formula('y ~ C(g)', {'y': rows, 'g': rows % 1500})"
    )
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "InputError" in errors and "GB of memory" in errors and "absorb" in errors


def test_arrays_in_another_order_are_refused(frame):
    with pytest.raises(sg.InputError, match="y has the table's index in another order"):
        sg.Linear(frame[["x"]], frame.y.sort_values())
    with pytest.raises(sg.InputError, match="instruments has"):
        sg.IV(frame[["x"]], frame.y, frame.z.sort_values())
    with pytest.raises(sg.InputError, match="offset has"):
        sg.GLM(frame[["x"]], frame.flag, offset=frame.z.sort_values())


def test_a_pair_of_keys_is_a_label(frame):
    pairs = pd.MultiIndex.from_frame(frame[["g", "year"]])
    assert sg.Linear(frame.x, frame.y, clusters=pairs).units.count == len(set(pairs))


@pytest.mark.parametrize("dtype", ["float32", "Float32", float])
@pytest.mark.parametrize(
    "test",
    [
        *("s == 0.1", "s <= 0.1", "0.7 <= s", "-s != -0.7", "abs(s) > 0.1", "s.round(1) == 0.1"),
        *("s.isin([0.1, 0.7])", "np.isin(s, (0.1,))", "s.between(0.05, 0.1)"),
    ],
)
def test_a_32_bit_column_equals_the_number_that_it_was_rounded_from(test, dtype):
    s = pd.Series([0.1, 0.3, 0.7] * 3)
    model = sg.Linear.from_formula(f"y ~ I({test}) - 1", {"y": s, "s": s.astype(dtype)})
    assert list(model.X[:, 0]) == list(eval(test, {"s": s, "np": np}))
