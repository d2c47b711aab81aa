"""Functions of the coefficients and joint statements, against their definitions and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import setgeom as sg
from setgeom.inference import leave_out

METHODS = ["leave_out", "sen", "spn"]


def sample(slope=1.0, count=300, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(count, 4)), columns=[*"abce"])
    noise = (rng.exponential(size=count) - 1) * (1 + data.a.abs()) / 2
    return data.assign(y=data.a + slope * data.b + noise, g=np.arange(count) // 5)


def fitted(slope=1.0, **options):
    return sg.Linear.from_formula("y ~ a + b + c", sample(slope), **options).fit()


def assert_inverts(fit, found, top="a", bottom="b", **options):
    """A value is kept exactly if the interval of top - value * bottom holds zero."""
    ends = np.array([end for end in np.ravel(found.pieces) if np.isfinite(end)])
    near = np.add.outer(ends, 1e-4 * np.ptp(ends) * np.array([-1, 1])).ravel()
    values = [*near, *np.tan(np.linspace(-1.56, 1.56, 15))]
    table = sg.intervals(fit, [{top: 1, bottom: -value} for value in values], **options)
    assert [value in found for value in values] == list((table.low <= 0) & (table.high >= 0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("slope", "pieces"), [(1.0, 1), (0.0, 2)])
@pytest.mark.parametrize("clusters", [None, "g"])
def test_a_ratio_inverts_its_contrasts(method, slope, pieces, clusters):
    fit = fitted(slope, clusters=clusters)
    found = sg.interval(fit, "a / b", method=method)
    assert found.status == "exact" and len(found.pieces) == pieces
    assert_inverts(fit, found, method=method)


def test_a_ratio_short_of_work_stays_an_outer_bound():
    fit = fitted()
    exact, short = sg.interval(fit, "a / b"), sg.interval(fit, "a / b", max_nodes=12)
    assert short.status == "bounded" and short.low <= exact.low and exact.high <= short.high
    assert short.inner == pytest.approx([*exact], rel=1e-5)
    assert [point[1] / point[2] for point in exact.witnesses] == pytest.approx([*exact], rel=1e-5)


def test_a_cells_limits_hold_those_of_each_contrast_in_it():
    fit, pair = fitted(), np.eye(4)[1:3]
    ends = np.random.default_rng(0).normal(size=(2, 8, 2)) * [[[1]], [[0.3]]]
    ends[1] += ends[0]
    widest, frame = leave_out.widest(fit, pair, *ends, 0.05), leave_out.ball(fit, 0.05).frame
    for share in np.linspace(0, 1, 7):
        contrasts = (ends[0] + share * (ends[1] - ends[0])) @ pair
        assert (leave_out.slabs(fit, contrasts, 0.05, frame).limit <= widest + 1e-12).all()


def test_a_ratio_over_splits_and_within_a_set():
    fit = fitted()
    assert_inverts(fit, sg.interval(fit, "a / b", splits=3), splits=3)
    within = sg.Polyhedron([[0, 1, 0, 0], [0, 0, -1, 0]], [1.1, -0.95])
    options = {"method": "spn", "within": within}
    found = sg.interval(fit, "a / b", rtol=1e-5, **options)
    assert found.status == "exact" and found.high == pytest.approx(1.1 / 0.95, rel=1e-4)
    assert_inverts(fit, found, **options)


def test_functions_with_instruments():
    data = sample(count=400).eval("x = a + e").eval("w = b + e").eval("y = y + x + 2 * w + c + e")
    fit = sg.IV.from_formula("y ~ c + [x + w ~ a + b]", data).fit()
    found = sg.interval(fit, "x / w")
    assert found.status == "exact"
    assert_inverts(fit, found, "x", "w")
    fit = sg.IV.from_formula("y ~ c + w + [x ~ a]", data).fit()
    found = sg.interval(fit, "x / c")
    assert found.status == "local"
    assert_inverts(fit, found, "x", "c")
    product, table = sg.interval(fit, "x * c"), sg.intervals(fit, ["x", "c"])
    assert product.low < table.estimate.prod() < product.high < 2 * table.high.prod()


@pytest.mark.parametrize("method", METHODS)
def test_a_monotone_function_maps_the_ends(method):
    fit = fitted()
    plain = np.array([*sg.interval(fit, "a - b", method=method)])
    found = sg.interval(fit, "1 - exp(a - b + 1)", method=method)
    assert found.status == "exact" and [*found] == pytest.approx(1 - np.exp(plain[::-1] + 1))
    supplied = sg.interval(fit, lambda t: np.exp(t[1] - t[2]), method=method)
    assert supplied.status == "local" and [*supplied] == pytest.approx(np.exp(plain), rel=1e-5)


def test_any_other_function_ranges_over_the_slab_of_its_gradient():
    fit = fitted()
    found, (_, a, b, _) = sg.interval(fit, "a * b"), fit.estimate
    region = sg.leave_out(fit, contrasts=[[0, b, a, 0]])
    points = region.frame.outward(np.random.default_rng(0).uniform(-1, 1, (100_000, 4)))
    values = points[region.contains(points)][:, 1:3].prod(axis=1)
    assert found.low <= values.min() and values.max() <= found.high
    assert np.ptp(values) > 0.9 * found.width


def test_wald_is_the_delta_method():
    result = smf.ols("y ~ a + b + c", sample()).fit(cov_type="HC0")
    (_, a, b, _), covariance = result.params, result.cov_params().to_numpy()[1:3, 1:3]
    slope = np.array([1 / b, -a / b**2])
    expected = stats.norm.interval(0.95, a / b, (slope @ covariance @ slope) ** 0.5)
    table = sg.intervals(fitted(), {"text": "a / b", "code": lambda t: t["a"] / t["b"]})
    assert table[["wald_low", "wald_high"]].to_numpy() == pytest.approx(np.array([expected] * 2))
    assert [*sg.interval(fitted(), "a / b", method="wald")] == pytest.approx(expected)


@pytest.mark.parametrize("method", [*METHODS, "wald"])
def test_simultaneous_intervals_and_their_joint_test(method):
    fit, names = fitted(), ["Intercept", "b", "c"]
    alone = sg.intervals(fit, names, method=method)
    both = sg.intervals(fit, names, method=method, simultaneous=True)
    assert "simultaneous" in both.attrs["title"]
    assert (both.low < alone.low).all() and (both.high > alone.high).all()
    widening = (both.wald_high - both.estimate) / (alone.wald_high - alone.estimate)
    sidak = stats.norm.isf((1 - 0.95 ** (1 / 3)) / 2)  # the columns are about independent
    assert widening.tolist() == pytest.approx([sidak / 1.96] * 3, rel=0.01)
    middle = (both.low + both.high) / 2
    values = [middle["Intercept"], both.high["b"], middle["c"]]
    assert sg.pvalue(fit, values, names, method=method) == pytest.approx(0.05, rel=1e-4)


def test_p_values_invert_the_intervals():
    fit, wanted = fitted(), ["Intercept", "c", "c / a", "exp(c) - 1", "a"]
    table = sg.intervals(fit, wanted, pvalues=True)
    assert table.pvalue.tolist() == pytest.approx([sg.pvalue(fit, 0, each) for each in wanted])
    assert table.pvalue.iloc[1:4].tolist() == pytest.approx([table.pvalue["c"]] * 3)
    for each in "log(a / b)", "a * b":
        assert sg.pvalue(fit, sg.interval(fit, each).low, each) == pytest.approx(0.05, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: sg.interval(fit, lambda t: t), "one number"),
        (lambda fit: sg.interval(fit, lambda t: t[9]), "failed"),
        (lambda fit: sg.interval(fit, lambda t: 1.0), "flat"),
        (lambda fit: sg.interval(fit, "log(-a) * b"), "undefined"),
        (lambda fit: sg.pvalue(fit, [0, 0, 0], ["a", "b"]), "shape"),
        (lambda fit: sg.intervals(fit, simultaneous="no"), "True or False"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(sg.InputError, match=message):
        call(fitted())


def test_both_sides_of_a_pole_are_kept():
    def ratio(theta):
        return theta["a"] / theta["b"]

    fit = fitted(0.0)
    assert len(sg.interval(fit, "a / b").pieces) == 2
    assert [*sg.interval(fit, ratio, max_nodes=0)] == [-np.inf, np.inf]
    found = sg.interval(fit, "a / b**2", max_nodes=0)
    assert 0 < found.low < found.high == np.inf


def test_a_ratio_of_odds_ratios_is_proved():
    found = sg.interval(fitted(), "exp(a) / exp(b)")
    assert found.status == "exact"
    assert [*found] == pytest.approx(np.exp([*sg.interval(fitted(), "a - b")]))


def test_a_large_p_value_of_a_glm_inverts_its_interval():
    data = sample().assign(y=lambda data: 1 * (data.y > 0))
    fit = sg.GLM.from_formula("y ~ a + b + c + e", data, family="logistic").fit()
    chance = sg.pvalue(fit, value := fit.estimate[3] + 0.08, "c")
    assert chance > 0.5
    assert value in sg.interval(fit, "c", chance - 0.003)
    assert value not in sg.interval(fit, "c", chance + 0.003)


def test_an_exact_fit_gives_a_function_one_value():
    fit = sg.Linear.from_formula("I(2*a + 3*b) ~ a + b", sample()).fit()
    table = sg.intervals(fit, ["a * b", "a * exp(-a)"])
    assert table.low.tolist() == pytest.approx([6, 2 * np.exp(-2)])
    assert table.high.tolist() == pytest.approx(table.low.tolist())


def test_an_overflow_on_one_side_hides_no_value_on_the_other():
    found = sg.project(sg.Box([-5000], [5000], ["a"]), "a * exp(-a)")
    assert found.status == "bounded" and np.exp(-1) in found and found.low == -np.inf
