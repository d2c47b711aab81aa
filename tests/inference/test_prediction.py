"""Predictions and average effects, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats

import setgeom as sg
from tests.curved import Raw, sample

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=400),
        "z": rng.uniform(1, 3, 400),
        "d": rng.integers(0, 2, 400),
        "g": rng.choice([*"pqr"], 400),
        "id": np.arange(400) // 8,
    }
)
DATA["y"] = DATA.x + DATA.d + rng.normal(size=400)
DATA["b"], DATA["n"] = 1 * (DATA.y > 0.5), rng.poisson(DATA.z * np.exp(DATA.x / 3))
NEW = pd.DataFrame({"x": [-1.0, 0.3], "z": [2, 1.5], "d": [1, 1], "g": ["r", "r"]}, ["u", "v"])
WALD = ["estimate", "wald_low", "wald_high"]


def linear(formula="y ~ x + log(z) + g", **options):
    return sg.Linear.from_formula(formula, DATA, **options).fit()


def test_new_rows_go_through_the_fits_transforms():
    formula = "y ~ center(x) * C(d) + bs(z, df=4) + g"
    table = sg.predict(linear(formula), NEW)
    expected = smf.ols(formula, DATA).fit(cov_type="HC0").get_prediction(NEW).summary_frame()
    assert table[WALD].to_numpy() == pytest.approx(expected.to_numpy()[:, [0, 2, 3]])
    assert list(table.index) == ["u", "v"] and (table.status == "exact").all()
    fit = linear("y ~ poly(x, 3) + scale(z) + C(g, contr.sum)")
    rows = fit.model.X[:3]
    band = sg.predict(fit, DATA[:3], simultaneous=True, method="sen")
    same = sg.intervals(fit, rows, simultaneous=True, method="sen")
    assert band[["low", "high"]].to_numpy() == pytest.approx(same[["low", "high"]].to_numpy())


def test_the_outcomes_scale_with_an_offset():
    fit = sg.GLM.from_formula("n ~ x", DATA, "poisson", offset="log(z)").fit()
    result = smf.glm("n ~ x", DATA, family=sm.families.Poisson(), exposure=DATA.z)
    expected = result.fit(cov_type="HC0").get_prediction(NEW, exposure=NEW.z).summary_frame()
    table = sg.predict(fit, NEW)
    assert table[WALD].to_numpy() == pytest.approx(expected.to_numpy()[:, [0, 2, 3]])
    assert table.high["u"] == pytest.approx(2 * np.exp(sg.interval(fit, [1, -1]).high), rel=1e-3)
    own = sg.GLM(fit.model.X, DATA.n, np.exp, offset=np.log(DATA.z)).fit()
    rows = [[1, -1], [1, 0.3]]
    same = sg.predict(own, rows, offset=np.log(NEW.z))
    assert same[WALD].to_numpy() == pytest.approx(table[WALD].to_numpy(), rel=1e-5)
    with pytest.raises(sg.InputError, match="has an offset"):
        sg.predict(own, rows)


def test_a_row_of_zeros_is_known_exactly():
    table = sg.predict(sg.Linear(DATA[["x", "d"]], DATA.y).fit(), {"d": [0, 1], "x": [0, 0]})
    assert table.low[0] == table.high[0] == 0 < table.low[1]


@pytest.mark.parametrize(
    ("fit", "new", "message"),
    [
        (linear(), NEW.assign(g=["p", "s"]), "unseen level 's' at row v"),
        (linear("y ~ C(d)"), NEW.assign(d=[1, 2]), "unseen level 2"),
        (linear(), NEW.drop(columns="z"), "unknown column 'z'"),
        (linear(), NEW.assign(x=[1, None]), "no value at row v"),
        (linear(), NEW.assign(z=[1, -1]), "NaN at row v"),
        (linear(), NEW[:0], "empty"),
        (linear("y ~ I(x - x.mean())"), NEW, "depends on the other rows"),
        (linear(absorb="id"), NEW, "absorbed"),
    ],
)
def test_bad_rows(fit, new, message):
    with pytest.raises(sg.InputError, match=message):
        sg.predict(fit, new)


@pytest.mark.parametrize(("family", "peer"), [("logistic", smf.logit), ("probit", smf.probit)])
def test_average_effects_match_statsmodels(family, peer):
    result = peer("b ~ x + z + d", DATA).fit(disp=0, cov_type="HC0").get_margeff(dummy=True)
    table = sg.average_effects(sg.GLM.from_formula("b ~ x + z + d", DATA, family).fit())
    expected = np.column_stack([result.margeff, result.conf_int()])
    assert list(table.index) == ["x", "z", "d"]
    assert table[WALD].to_numpy() == pytest.approx(expected, rel=1e-5)
    assert (table.low < table.wald_low + 0.01).all() and (table.high > table.wald_high - 0.01).all()
    assert (table.high - table.low < 1.6 * (table.wald_high - table.wald_low)).all()


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_the_ends_of_effects_are_the_extremes_over_their_slabs(family):
    X, y = sample(family, 600, 4, skew=True)
    X[:, 2] = X[:, 2] > 0
    fit = sg.GLM(X, y, family).fit(rng=0)
    raw, table = Raw(X, y, family, fit.pilot_mask), sg.average_effects(fit, method="sen")

    def effect(theta, column):
        eta, own = X @ theta, theta[column]
        if column != 2:
            return own * raw.variance(raw.mean(eta)).mean()
        return (raw.mean(eta + (1 - X[:, 2]) * own) - raw.mean(eta - X[:, 2] * own)).mean()

    def end(column, sign):
        slope = optimize.approx_fprime(raw.pilot, effect, 1e-8, column)

        def room(v):
            faces = raw.faces(raw.point(v), slope[None] @ raw.Q, stats.norm.isf(0.025))
            return np.append(faces, raw.radius() ** 2 - v @ v)

        def loss(v):
            return -sign * effect(raw.point(v), column) / np.linalg.norm(slope @ raw.basis)

        options = {"constraints": {"type": "ineq", "fun": room}, "tol": 1e-10}
        climbs = [optimize.minimize(loss, v, **options).x for v in np.outer([2, -2], np.ones(4))]
        return effect(
            raw.point(min((v for v in climbs if room(v).min() > -1e-7), key=loss)), column
        )

    expected = [[end(column, sign) for sign in (-1, 1)] for column in (1, 2)]
    assert table[["low", "high"]].to_numpy()[:2] == pytest.approx(np.array(expected), abs=1e-5)


def test_the_effect_of_a_models_only_coefficient_follows_its_interval():
    fit, x = sg.GLM(DATA.x, DATA.b).fit(), DATA.x.to_numpy()
    ends = np.array(sg.interval(fit, [1]).inner)
    expected = ends * stats.logistic.pdf(np.outer(x, ends)).mean(axis=0)
    assert sg.average_effects(fit)[["low", "high"]].to_numpy()[0] == pytest.approx(expected, 1e-5)


def test_a_restriction_moves_only_the_effects_that_it_binds():
    fit = sg.GLM.from_formula("b ~ x + z + d", DATA).fit()
    free = sg.average_effects(fit, variables=["x", "z"])
    rising = sg.Box([-9, -9, 0, -9], [9, 9, 9, 9])
    bound = sg.average_effects(fit, variables=["x", "z"], within=rising)
    assert free.low["z"] < -0.01 and bound.low["z"] == pytest.approx(0, abs=1e-7)
    assert bound.high["z"] == pytest.approx(free.high["z"], rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: sg.predict(fit, NEW, level=0.9), "option must be one of .*'within'.*'level'"),
        (lambda fit: sg.average_effects(fit, metod="sen"), "'method'.* not 'metod'"),
        (lambda fit: sg.pvalue(fit, 0, "x", split=3), "'splits'.* not 'split'"),
        (lambda fit: sg.pvalue(fit, fit.estimate, method="gan", splits=3), "'orient'.* 'splits'"),
        (lambda fit: sg.pvalue(fit, 0, "x", alpha=0.1), "takes no `alpha`"),
    ],
)
def test_an_unknown_option_is_named(call, message):
    with pytest.raises(sg.InputError, match=message):
        call(linear())


def test_one_row_for_a_variable_in_several_terms():
    formula = "y ~ x * d + I(x**2) + log(z) + g"
    table = sg.average_effects(linear(formula, weights="z"))
    result = smf.wls(formula.replace("log", "np.log"), DATA, weights=DATA.z).fit()

    def change(**columns):
        high, low = ({k: v[side] for k, v in columns.items()} for side in (1, 0))
        moves = result.predict(DATA.assign(**high)) - result.predict(DATA.assign(**low))
        return np.average(moves, weights=DATA.z)

    expected = {
        name: change(**{name: (DATA[name] - 1e-5, DATA[name] + 1e-5)}) / 2e-5 for name in "xz"
    }
    expected |= {"d": change(d=(0, 1))} | {f"g[T.{g}]": change(g=("p", g)) for g in "qr"}
    assert table.estimate.to_dict() == pytest.approx(expected)
    assert (table.status == "exact").all()


def test_effects_from_arrays_and_with_absorbed_effects():
    fit = linear("y ~ x + d", absorb="id")
    assert sg.average_effects(fit).low.tolist() == pytest.approx(sg.intervals(fit).low.tolist())
    named = sg.GLM.from_formula("b ~ x + d", DATA).fit()
    plain = sg.GLM(named.model.X, DATA.b, names=named.names).fit()
    tables = [sg.average_effects(each, method="wald")[WALD].to_numpy() for each in (named, plain)]
    assert tables[0] == pytest.approx(tables[1])


def test_a_threshold_has_no_derivative():
    fit = linear("y ~ I(x > 0) + z")
    with pytest.raises(sg.InputError, match="jumps with 'x'"):
        sg.average_effects(fit)
    assert list(sg.average_effects(fit, variables="z").index) == ["z"]


def test_one_row_as_a_series_or_as_single_values():
    fit, row = linear(), NEW.loc["v"]
    expected = sg.predict(fit, NEW.loc[["v"]])
    pd.testing.assert_frame_equal(sg.predict(fit, row), expected)
    pd.testing.assert_frame_equal(sg.predict(fit, dict(row)).set_axis(["v"]), expected)


def test_walds_method_gives_walds_columns_for_a_glm():
    fit = sg.GLM.from_formula("b ~ x + d", DATA, family="logistic").fit()
    table = sg.predict(fit, NEW, method="wald")
    peer = smf.logit("b ~ x + d", DATA).fit(cov_type="HC0", disp=0).get_prediction(NEW)
    assert table[["low", "high"]].to_numpy() == pytest.approx(peer.conf_int())
    assert table[WALD[1:]].to_numpy() == pytest.approx(peer.conf_int())


def test_a_long_band_has_scheffes_level():
    fit, new = linear("y ~ x + z"), pd.DataFrame({"x": np.linspace(-3, 3, 700), "z": 2.0})
    band, alone = (sg.predict(fit, new, simultaneous=each, method="wald") for each in (True, False))
    widening = (band.high - band.low) / (alone.high - alone.low)
    assert widening.to_numpy() == pytest.approx(stats.chi(2).isf(0.05) / stats.norm.isf(0.025))


def test_a_level_is_compared_with_the_first_in_every_row():
    formula, data = "b ~ x * g + d", DATA.assign(b=DATA.b * ((DATA.g != "q") | (DATA.z > 2)))
    fit = sg.GLM.from_formula(formula, data, family="logistic").fit()
    peer = smf.logit(formula, data).fit(disp=0)
    first, *others = (peer.predict(data.assign(g=level)).mean() for level in "pqr")
    table = sg.average_effects(fit, variables="g", method="wald")
    assert table.estimate.tolist() == pytest.approx(np.array(others) - first)


def test_a_table_for_a_fit_from_statsmodels_needs_no_intercept():
    peer = smf.ols("y ~ x + z", DATA).fit()
    table = sg.predict(sg.from_statsmodels(peer).fit(), NEW)
    assert table.estimate.tolist() == pytest.approx(peer.predict(NEW).tolist())
