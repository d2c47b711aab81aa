import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import setgeom as sg
from tests.curved import sample

FAMILIES = {"logistic": sm.families.Binomial, "poisson": sm.families.Poisson}
ENDS = ["low", "high"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("clustered", [False, True])
def test_wald_matches_statsmodels(family, clustered):
    X, y = sample(family, 400, 3)
    offset, groups = np.linspace(-0.5, 0.5, 400), np.arange(400) // 8 if clustered else None
    covariance = {"cov_type": "HC0"}
    if clustered:
        covariance = {
            "cov_type": "cluster",
            "cov_kwds": {"groups": groups, "use_correction": False},
        }
    peer = sm.GLM(y, X, FAMILIES[family](), offset=offset).fit(tol=1e-13, **covariance)
    table = sg.intervals(sg.GLM(X, y, family, clusters=groups, offset=offset).fit(), method="wald")
    np.testing.assert_allclose(table[ENDS], peer.conf_int(), rtol=1e-7)


def test_a_weight_multiplies_the_moments_and_zero_drops_the_row():
    X, y = sample("logistic", 300, 3)
    counts, pilot = np.arange(300) % 4, np.arange(300) < 150
    rows = np.repeat(np.arange(300), counts)
    weighted = sg.GLM(X, y, weights=7.0 * counts).fit(pilot)
    repeated = sg.GLM(X[rows], y[rows], clusters=rows).fit(pilot[rows])
    points = weighted.estimate + np.random.default_rng(0).normal(size=(20, 3))
    for build in (sg.sen, sg.gan, sg.studentized, sg.bias_corrected):
        ours, theirs = build(weighted), build(repeated)
        np.testing.assert_allclose(ours.excess(points), theirs.excess(points), atol=1e-9)
        np.testing.assert_allclose(ours.gradients(points[0]), theirs.gradients(points[0]))
    kept = counts > 0
    without = sg.GLM(X[kept], y[kept], weights=counts[kept]).fit()
    np.testing.assert_allclose(
        sg.intervals(sg.GLM(X, y, weights=counts).fit())[ENDS], sg.intervals(without)[ENDS]
    )


def softplus(eta):
    return np.logaddexp(0, eta)


@pytest.mark.parametrize(
    "family",
    [
        softplus,
        (softplus, special.expit),
        sg.Cumulant(softplus, special.expit, lambda eta: special.expit(eta) * special.expit(-eta)),
    ],
)
def test_own_cumulant_agrees_with_the_named_family(family):
    X, y = sample("logistic", 400, 2)
    own, named = sg.GLM(X, y, family).fit(), sg.GLM(X, y).fit()
    searched, proved = sg.interval(own, "x1"), sg.interval(named, "x1")
    assert (searched.status, proved.status) == ("local", "bounded")
    np.testing.assert_allclose(searched.inner, proved.inner, atol=1e-5)
    ours, theirs = (sg.project(sg.universal(fit), "x1") for fit in (own, named))
    assert ours.status == "exact"
    np.testing.assert_allclose(tuple(ours), tuple(theirs), atol=1e-5)


def test_a_cumulant_with_a_domain():
    X, _ = sample("poisson", 400, 2)
    y = np.random.default_rng(0).exponential(1 / (4 + 0.5 * X[:, 1]))
    fit = sg.GLM(X, y, lambda eta: -np.log(-eta)).fit()
    np.testing.assert_allclose(X.T @ (-1 / (X @ fit.estimate) - y), 0, atol=1e-7)
    assert not sg.universal(fit).contains([1, 0])
    assert -0.5 in sg.interval(fit, "x1")


@pytest.mark.parametrize("factor", [1e-6, 1e9])
@pytest.mark.parametrize(
    ("family", "power"), [(lambda eta: eta**2 / 2, 1), (lambda eta: -np.log(-eta), -1)]
)
def test_own_cumulants_take_an_outcome_in_any_units(family, power, factor):
    X, _ = sample("poisson", 200, 2)
    y = np.random.default_rng(0).gamma(5, 1 / (8 + 0.5 * X[:, 1]))
    plain, scaled = (sg.intervals(sg.GLM(X, y * s, family).fit())[ENDS] for s in (1, factor))
    np.testing.assert_allclose(scaled, plain * factor**power, rtol=1e-5)


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_units_change_nothing(factor):
    X, y = sample("logistic", 600, 3)
    scale = np.array([1, factor, 1])
    plain, scaled = (sg.GLM(design, y).fit() for design in (X, X * scale))
    np.testing.assert_allclose(
        sg.intervals(scaled)[ENDS] * scale[:, None], sg.intervals(plain)[ENDS], rtol=1e-8
    )
    ours, theirs = (sg.project(sg.likelihood_ratio(fit), "x1") for fit in (scaled, plain))
    np.testing.assert_allclose(np.multiply(tuple(ours), factor), tuple(theirs), rtol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_intercept_with_all_the_dummies(family):
    _, y = sample(family, 600, 2)
    X = np.column_stack([np.ones(600), np.eye(3)[np.arange(600) % 3]])
    fit = sg.GLM(X, y, family, names=["one", "a", "b", "c"]).fit()
    single = sg.interval(fit, "a")
    assert tuple(single) == (-np.inf, np.inf) and "collinear" in single.notes[0]
    reduced = sg.GLM(X[:, :3], y, family).fit()
    np.testing.assert_allclose(
        tuple(sg.interval(fit, "a - b")), tuple(sg.interval(reduced, "x1 - x2")), rtol=1e-6
    )
    profile = sg.likelihood_ratio(fit, df=1)
    assert sg.project(profile, "a").width == np.inf > sg.project(profile, "a - b").width


def test_a_level_with_both_rows_in_one_half():
    X, y = sample("logistic", 400, 2)
    y[:2] = 0, 1
    model = sg.GLM(np.column_stack([X, np.arange(400) < 2]), y, names=["one", "x", "rare"])
    for pilot, half in ((np.arange(400) < 200, "evaluation"), (np.arange(400) >= 200, "pilot")):
        table = sg.intervals(model.fit(pilot), method="sen")
        assert table.high["rare"] == np.inf and np.isfinite(table.high["x"])
        assert "'rare'" in table.note["rare"] and half in table.note["rare"]


def test_a_row_fitted_exactly_gives_no_interval():
    X, y = sample("poisson", 200, 2)
    y[[0, -1]] = 3
    X = np.column_stack([X, np.arange(200) % 199 == 0])
    found = sg.interval(sg.GLM(X, y, "poisson").fit(np.arange(200) < 100), "x2", method="sen")
    assert found.width == np.inf and "fitted exactly" in found.notes[0]


@pytest.mark.parametrize("pilot", [0, 0.5])
def test_separation_is_named(pilot):
    x, y = np.tile([-1, 0, 0, 1], 25), np.tile([0, 0, 1, 1], 25)
    for X in (x, np.column_stack([np.ones(100), x]), np.column_stack([np.ones(100), y])):
        with pytest.raises(sg.FitError, match="separation"):
            sg.GLM(X, y).fit(pilot)


@pytest.mark.parametrize("family", FAMILIES)
def test_separation_names_the_half_and_the_column(family):
    X, y = sample(family, 400, 2)
    first, dummy = np.arange(400) < 200, np.arange(400) % 10 == 0
    y[first & dummy] = 0
    model = sg.GLM(np.column_stack([X, dummy]), y, family, names=["one", "x", "rare"])
    for pilot, half in ((first, "pilot"), (~first, "evaluation")):
        fit = model.fit(pilot)
        assert np.isfinite(sg.interval(fit, "x").width)
        with pytest.raises(sg.FitError, match=f"separation in the {half} half: column 'rare'"):
            sg.interval(fit, "x", method="sen")


def test_an_exact_fit_collapses_to_the_point():
    X, _ = sample("poisson", 200, 2)
    table = sg.intervals(sg.GLM(X, np.exp(X @ [0.2, 0.5]), "poisson").fit())
    np.testing.assert_allclose(table.low, [0.2, 0.5])
    assert (table.low == table.high).all() and (table.status == "exact").all()


def test_an_outlying_row_is_not_separation():
    X, y = sample("logistic", 300, 2)
    X[0, 1], y[0] = 1e6, 1
    np.testing.assert_allclose(
        sg.GLM(X, y).fit(0).estimate, sg.GLM(X[1:], y[1:]).fit(0).estimate, rtol=1e-8
    )


def test_formula_drops_missing_rows_and_takes_an_offset():
    X, y = sample("poisson", 200, 2)
    frame = pd.DataFrame({"y": y, "x": X[:, 1], "t": np.linspace(1, 2, 200), "unused": np.nan})
    frame.loc[3, "x"] = np.nan
    fit = sg.GLM.from_formula("y ~ x", frame, family="poisson", offset="log(t)").fit()
    kept = np.arange(200) != 3
    direct = sg.GLM(X[kept], y[kept], "poisson", offset=np.log(frame.t[kept])).fit()
    np.testing.assert_allclose(fit.pilot_estimate, direct.pilot_estimate)
    assert "1 dropped" in fit.describe() and len(fit.pilot_mask) == 200


def test_own_estimator_sees_the_pilot_half_alone():
    X, y = sample("logistic", 200, 2)
    seen = []
    fit = sg.GLM(X, y).fit(estimator=lambda X, y: seen.append(y) or [0.5, 1.0])
    assert fit.pilot_estimate.tolist() == [0.5, 1.0] and sg.studentized(fit).contains([0.5, 1.0])
    np.testing.assert_array_equal(seen, [y[fit.pilot_mask]])


def test_fits_and_sets_pickle():
    fit = sg.GLM(*sample("logistic", 300, 2)).fit()
    found = sg.interval(fit, "x1")
    assert sg.interval(pickle.loads(pickle.dumps(fit)), "x1") == found
    for build in (sg.sen, sg.gan, sg.universal, sg.bias_corrected):
        assert pickle.loads(pickle.dumps(build(fit))).contains(fit.evaluation_estimate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "cauchit"}, "family must be"),
        ({"absorb": np.arange(8) // 2}, "demeaning"),
        ({"offset": np.zeros(3)}, "offset must have shape"),
        ({"y": np.arange(8)}, "between 0 and 1, but y is 2 at index 2"),
        ({"y": -np.ones(8), "family": "poisson"}, "y is -1 at index 0"),
        ({"family": lambda eta: -(eta**2)}, "convex"),
        ({"family": lambda eta: eta[..., :2]}, "each entry"),
        ({"X": np.eye(8, 9)}, "8 rows are too few"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.GLM(**{"X": np.ones(8), "y": np.full(8, 0.5), **options}).fit()


def test_the_bias_correction_does_not_square_the_design():
    X, y = sample("logistic", 60, 2)
    mixing = np.array([[1, 1], [0, 1e-7]])
    plain, mixed = (sg.GLM(design, y, "logistic").fit() for design in (X, X @ mixing))
    points = plain.estimate + np.random.default_rng(0).normal(size=(20, 2))
    found = sg.bias_corrected(mixed).excess(points @ np.linalg.inv(mixing).T)
    np.testing.assert_allclose(found, sg.bias_corrected(plain).excess(points), atol=1e-5)


def test_probit_has_the_likelihood_score_and_the_observed_information():
    X, y = sample("logistic", 300, 3, skew=True)
    peer, fit = sm.Probit(y, X), sg.GLM(X, y, "probit").fit(pilot=0)
    np.testing.assert_allclose(fit.estimate, peer.fit(disp=0).params, atol=1e-8)
    theta = np.array([0.2, -0.4, 0.3])
    np.testing.assert_allclose(fit.moments(theta), -peer.score_obs(theta), atol=1e-10)
    np.testing.assert_allclose(fit.jacobian(theta), -peer.hessian(theta) / 300, atol=1e-10)
    found = sg.project(sg.likelihood_ratio(fit, df=1), "x1")
    drop = peer.loglike(fit.estimate) - peer.loglike(found.witnesses[1])
    assert found.status == "exact" and drop == pytest.approx(3.841459 / 2, abs=1e-4)
    with pytest.raises(sg.FitError, match="separation"):
        sg.GLM(X, X[:, 1] > 0, "probit").fit()
