import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.base import covtype

import setgeom as sg
from tests.curved import sample

X, BINARY = sample("logistic", 240, 3)
COUNTS = sample("poisson", 240, 3)[1]
TIME, GROUPS = np.linspace(1, 3, 240), np.arange(240) // 6
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": GROUPS, "use_correction": False}}

MODELS = {
    "OLS": lambda: sm.OLS(COUNTS, X),
    "WLS": lambda: sm.WLS(COUNTS, X, weights=TIME),
    "Logit": lambda: sm.Logit(BINARY, X, offset=TIME / 5),
    "Probit": lambda: sm.Probit(BINARY, X, offset=TIME / 5),
    "probit GLM": lambda: sm.GLM(
        np.column_stack([COUNTS, 1 + BINARY]), X, sm.families.Binomial(sm.families.links.Probit())
    ),
    "Poisson": lambda: sm.Poisson(COUNTS, X, exposure=TIME, offset=-TIME / 5),
    "Gaussian GLM": lambda: sm.GLM(COUNTS, X, offset=TIME),
    "binomial GLM": lambda: sm.GLM(
        np.column_stack([COUNTS, 1 + BINARY]), X, sm.families.Binomial()
    ),
    "Poisson GLM": lambda: sm.GLM(COUNTS, X, sm.families.Poisson(), exposure=TIME),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("covariance", [{"cov_type": "HC0"}, CLUSTERED])
def test_wald_intervals_carry_over(name, covariance):
    quiet = {"disp": 0} if name in ("Logit", "Probit", "Poisson") else {}
    if name == "probit GLM":  # the observed information, which IRLS does not report
        quiet = {"method": "newton"}
    result = MODELS[name]().fit(**covariance, **quiet)
    table = sg.intervals(sg.from_statsmodels(result).fit(), method="wald")
    np.testing.assert_allclose(table[["low", "high"]], result.conf_int(), rtol=1e-5)


def test_variance_weights_carry_over():
    result = sm.GLM(COUNTS, X, sm.families.Poisson(), var_weights=TIME).fit()
    np.testing.assert_allclose(sg.from_statsmodels(result).fit().estimate, result.params)


def test_a_formula_keeps_its_names_and_rows():
    frame = pd.DataFrame({"y": BINARY, "age": np.where(GROUPS == 0, np.nan, X[:, 1])})
    result = smf.logit("y ~ age", frame).fit(disp=0)
    fit = sg.from_statsmodels(result).fit()
    assert fit.names == ("Intercept", "age")
    np.testing.assert_allclose(fit.estimate, result.params)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: sm.OLS(COUNTS, X), "expected a result"),
        (lambda: sm.OLS(X[:, 1:], TIME).fit(), "several outcomes"),
        (lambda: sm.MNLogit(BINARY, X).fit(disp=0), "MNLogit cannot"),
        (lambda: sm.GLS(COUNTS, X, sigma=TIME).fit(), "GLS cannot"),
        (lambda: sm.GLM(TIME, X, sm.families.Gaussian(sm.families.links.Log())).fit(), "Log link"),
        (lambda: sm.GLM(COUNTS, X, freq_weights=1 + GROUPS).fit(), "freq_weights"),
        (lambda: sm.OLS(COUNTS, X).fit_regularized(alpha=0.1), "penalised"),
        (lambda: sm.OLS(COUNTS, X).fit_regularized(alpha=0.1, refit=True), "penalised"),
        (lambda: sm.Logit(BINARY, X).fit_regularized(alpha=1, disp=0), "penalised"),
        (lambda: sm.GLM(COUNTS, X).fit_constrained("x1 = 0"), "constrained"),
        (lambda: sm.Poisson(COUNTS, X).fit_constrained("x1 = 0", disp=0), "constrained"),
        (lambda: sm.OLS(COUNTS, X).fit(cov_type="HAC", cov_kwds={"maxlags": 2}), "HAC"),
        (
            lambda: sm.OLS(COUNTS, X).fit(
                cov_type="cluster", cov_kwds={"groups": np.column_stack([GROUPS, GROUPS % 7])}
            ),
            "two-way",
        ),
    ],
)
def test_refusals(result, message):
    result = result()
    with pytest.raises(sg.InputError, match=message):
        sg.from_statsmodels(result)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "result",
    [
        lambda: smf.ols("y ~ x", pd.DataFrame({"y": COUNTS, "x": X[:, 1]}), weights=TIME).fit(),
        lambda: sm.OLS(COUNTS, X, offset=TIME).fit(),
        lambda: sm.WLS(COUNTS, X, weights=TIME, offset=TIME).fit(),
        lambda: sm.Logit(BINARY, X, exposure=TIME).fit(disp=0),
        lambda: sm.Logit(BINARY, X, weights=TIME).fit(disp=0),
        lambda: sm.GLM(COUNTS, X, sm.families.Poisson(), weights=TIME).fit(),
        lambda: sm.OLS(X @ [1, 2, 3], X).fit(),
    ],
)
def test_the_estimate_is_the_results_own(result):
    result = result()
    np.testing.assert_allclose(sg.from_statsmodels(result).fit().estimate, result.params)


@pytest.mark.filterwarnings("ignore")
def test_a_result_that_has_not_converged_is_refused():
    with pytest.raises(sg.InputError, match="not converged"):
        sg.from_statsmodels(sm.Poisson(COUNTS, X).fit(method="nm", maxiter=2, disp=0))


@pytest.mark.parametrize("kind", ["cluster-crv3", "cluster-jk"])
def test_jackknifed_clusters_carry_over(kind):
    if kind not in covtype.descriptions:
        pytest.skip("this statsmodels has no such covariance")
    result = sm.OLS(COUNTS, X).fit(cov_type=kind, cov_kwds={"groups": GROUPS})
    np.testing.assert_array_equal(sg.from_statsmodels(result).units.clusters, GROUPS)
