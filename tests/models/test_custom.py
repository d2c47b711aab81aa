import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import setgeom as sg
from tests.curved import sample
from tests.samples import skewed

COLUMNS = ["estimate", "low", "high", "wald_low", "wald_high"]
Y = np.random.default_rng(0).normal(3, 2, 300)


def linear_score(theta, data):
    return data[0] * (data[0] @ theta - data[1])[:, None]


def logistic_score(theta, data):
    return data[0] * (special.expit(data[0] @ theta) - data[1])[:, None]


def logistic_density(theta, data):
    return data[1] * (data[0] @ theta) - np.logaddexp(0, data[0] @ theta)


def quantile_score(theta, data):
    return data[0] * ((data[1] <= data[0] @ theta) - 0.5)[:, None]


def normal_density(theta, y):
    return -np.log(theta[1]) - ((y - theta[0]) / theta[1]) ** 2 / 2  # NaN for a negative scale


def assert_agree(own, built_in, builders):
    ours, theirs = (sg.intervals(fit, method="wald")[COLUMNS] for fit in (own, built_in))
    np.testing.assert_allclose(ours, theirs, 1e-5)
    for name in own.names:
        np.testing.assert_allclose(*(sg.interval(fit, name).inner for fit in (own, built_in)), 1e-5)
    for build in builders:
        ours, theirs = sg.project(build(own), "x1"), sg.project(build(built_in), "x1")
        np.testing.assert_allclose(tuple(ours), theirs.inner, rtol=1e-5)


@pytest.mark.parametrize(
    "units", [{}, {"clusters": np.arange(600) // 4, "weights": Y[:, None].repeat(2) ** 2}]
)
def test_scores_agree_with_the_built_in_models(units):
    data = skewed(600, 2)
    own = sg.Moments(linear_score, data, [0, 0], **units).fit()
    assert_agree(own, sg.Linear(*data, **units).fit(), [sg.sen, sg.spn, sg.gan])
    data = sample("logistic", 600, 2)
    own = sg.Moments(logistic_score, data, [0, 0], **units).fit()
    assert_agree(own, sg.GLM(*data, **units).fit(), [sg.spn, sg.score_ellipsoid])


def test_a_density_agrees_with_the_built_in_model():
    data = sample("logistic", 400, 2)
    own, built_in = sg.Likelihood(logistic_density, data, [0, 0]).fit(), sg.GLM(*data).fit()
    assert_agree(own, built_in, [sg.universal, sg.likelihood_ratio, sg.bias_corrected])
    assert sg.project(sg.universal(own), "x1").status == "local"
    np.testing.assert_allclose(own.moments([1, 2]), built_in.moments([1, 2]), atol=1e-6)
    np.testing.assert_allclose(own.jacobian([1, 2]), built_in.jacobian([1, 2]), atol=1e-6)
    units = {"clusters": np.arange(400) // 4, "weights": 1 + np.arange(400) % 3}
    own = sg.Likelihood(logistic_density, data, [0, 0], **units).fit()
    assert_agree(own, sg.GLM(*data, **units).fit(), [sg.studentized])


@pytest.mark.parametrize(
    ("model", "function", "jac"),
    [
        (sg.Moments, linear_score, lambda theta, data: data[0].T @ data[0] / len(data[0])),
        (sg.Moments, linear_score, lambda theta, data: data[0][:, :, None] * data[0][:, None]),
        (sg.Likelihood, logistic_density, lambda theta, data: -logistic_score(theta, data)),
    ],
)
def test_derivatives_are_optional(model, function, jac):
    data = sample("logistic", 300, 2)
    given = model(function, data, [0, 0], jac=jac).fit()
    assert_agree(given, model(function, data, [0, 0]).fit(), [])
    assert pickle.loads(pickle.dumps(model(function, data, [0, 0]).fit())).estimate.shape == (2,)


@pytest.mark.parametrize(
    ("data", "column"),
    [
        (Y.tolist(), lambda data: data),
        (pd.Series(Y, index=np.arange(300)[::-1]), lambda data: data),
        (pd.DataFrame({"y": Y, "text": "a"}), lambda data: data["y"]),
        ({"y": Y, "other": np.eye(300)}, lambda data: data["y"]),
    ],
)
def test_containers_of_data(data, column):
    fit = sg.Moments(lambda theta, data: column(data) - theta[0], data, {"mean": 0}).fit()
    assert fit.names == ("mean",)
    np.testing.assert_allclose(fit.pilot_estimate, Y[fit.pilot_mask].mean())


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_units_change_nothing(factor):
    X, y = sample("logistic", 400, 2)
    ours = sg.interval(sg.Moments(logistic_score, (X * [1, factor], y), [0, 0]).fit(), "x1")
    theirs = sg.interval(sg.GLM(X, y).fit(), "x1")
    np.testing.assert_allclose(np.multiply(ours.inner, factor), theirs.inner, rtol=1e-6)


def test_spare_moments_are_weighted_efficiently():
    y = np.random.default_rng(0).poisson(4, 500).astype(float)

    def psi(theta, y):
        return np.column_stack([y - theta, (y - theta) ** 2 - theta])

    fit = sg.Moments(psi, y, [1]).fit()
    rows, slope = psi(fit.estimate, y), np.array([-1, -2 * (y - fit.estimate).mean() - 1])
    weighted = np.linalg.solve(rows.T @ rows / 500, slope)
    assert abs(weighted @ rows.mean(axis=0)) < 1e-7
    error = (500 * weighted @ slope) ** -0.5
    assert sg.interval(fit, "x0", method="wald").width == pytest.approx(3.919928 * error, 1e-6)
    assert 4 in sg.interval(fit, "x0") and 4 in sg.project(sg.sen(fit, orient="identity"), "x0")


@pytest.mark.parametrize("shift", [0, 1e4])
def test_a_median_ends_at_order_statistics(shift):
    fit = sg.Moments(lambda theta, y: (y <= theta) - 0.5, Y + shift, [0]).fit()
    ordered, shares = np.sort(Y[~fit.pilot_mask]) + shift, np.arange(1, 151) / 150
    kept = np.flatnonzero(
        150 * (shares - 0.5) ** 2 <= stats.norm.isf(0.025) ** 2 * shares * (1 - shares)
    )
    region = sg.sen(fit)
    np.testing.assert_array_equal(np.flatnonzero(region.contains(ordered)), kept)
    for found in (sg.project(region, "x0"), sg.interval(fit, "x0")):
        assert found.status == "local"
        np.testing.assert_allclose(tuple(found), ordered[[kept[0], kept[-1] + 1]], 0, 1e-6)


def test_a_median_with_ties():
    y = np.random.default_rng(0).integers(1, 8, 400)
    fit = sg.Moments(lambda theta, y: (y <= theta) - 0.5, y, [0]).fit()
    assert 4 - 1e-6 <= fit.estimate[0] < 5


def test_quantile_regression():
    X, y = skewed(300, 2)
    fit = sg.Moments(quantile_score, (X, y + 100), [0, 0]).fit()
    exact = optimize.linprog(-y - 100, A_eq=X.T, b_eq=[0, 0], bounds=(-1, 1)).eqlin.marginals
    assert np.abs(fit.estimate + exact).max() < 0.1 * sg.interval(fit, "x1", method="wald").width
    region = sg.sen(fit, orient="identity", critical=2.0)
    grid = fit.estimate + np.random.default_rng(0).uniform(-2, 2, (4000, 2))
    X, y = X[~fit.pilot_mask], y[~fit.pilot_mask] + 100
    scores = X * ((y <= grid @ X.T) - 0.5)[..., None]
    inside = (150**0.5 * np.abs(scores.mean(axis=1)) <= 2 * scores.std(axis=1)).all(axis=1)
    np.testing.assert_array_equal(region.contains(grid), inside)
    found = sg.project(region, "x1")
    assert found.status == "local" and region.contains(np.array(found.witnesses)).all()
    assert found.low <= grid[inside, 1].min() and grid[inside, 1].max() <= found.high


def test_a_search_may_step_outside_the_domain():
    fit = sg.Likelihood(normal_density, Y, [0, 10], names=["mean", "sd"]).fit()
    np.testing.assert_allclose(fit.estimate, [Y.mean(), Y.std()], rtol=1e-7)
    half = Y.std() * np.expm1(stats.chi2.isf(0.05, 1) / 300) ** 0.5
    region = sg.likelihood_ratio(fit, df=1)
    np.testing.assert_allclose(
        tuple(sg.project(region, "mean")), Y.mean() + np.array([-half, half])
    )
    with pytest.raises(sg.InputError, match=r"logpdf returned NaN for row 0 .*theta = \[3, -1\]"):
        region.contains([3, -1])


def test_no_density_means_outside():
    y = np.random.default_rng(0).uniform(0, 2, 200)
    fit = sg.Likelihood(lambda top, y: np.where(y <= top, -np.log(top), -np.inf), y, [5]).fit(0)
    region = sg.likelihood_ratio(fit)
    assert not region.contains(1.0)
    ends = y.max() * np.array([1, np.exp(stats.chi2.isf(0.05, 1) / 400)])
    np.testing.assert_allclose(tuple(sg.project(region, "x0")), ends, rtol=1e-6)
    with pytest.raises(sg.FitError, match="edge of its support"):
        sg.wald(fit)


def test_nan_that_cuts_a_set_short_is_an_error():
    def psi(theta, y):
        return np.where(theta < Y.mean() + 0.05, y - theta, np.nan)

    region = sg.sen(sg.Moments(psi, Y, [0]).fit(0), orient="identity", critical="sidak")
    with pytest.raises(sg.InputError, match="psi returned NaN"):
        sg.project(region, "x0")


def test_the_default_ball_may_cross_the_edge_of_the_domain():
    def density(p, y):
        return y * np.log(p) + (1 - y) * np.log(1 - p)

    fit = sg.Likelihood(density, 1.0 * (np.arange(200) == 7), [0.1]).fit()
    found, region = sg.interval(fit, "x0"), sg.leave_out(fit)
    assert 0 < found.low < 1 / 200 < stats.beta.isf(0.025, 2, 199) < found.high < 1
    assert not region.contains([-0.001])
    assert "edge of the model's domain" in region.notes[0]
    assert "edge of the model's domain" in found.notes[0]


@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_moments_of_an_outcome_with_no_events_get_no_point(outcome):
    fit = sg.Moments(lambda t, y: y - t, np.full(50, outcome), [0.1]).fit()
    assert sg.interval(fit, "x0").width == np.inf


def test_an_interval_that_ends_at_an_edge_says_so_and_an_overflow_is_no_edge():
    edge = Y.mean() + 0.02
    fit = sg.Moments(lambda t, y: y - t + 0 * np.sqrt(edge - t), Y, [0]).fit()
    found = sg.interval(fit, "x0")
    assert found.high == pytest.approx(edge, abs=1e-3)
    assert "edge of the model's domain" in found.notes[0]
    fit = sg.Moments(lambda t, y: y - t + 0 * np.exp(1e7 * (t - edge)), Y, [0]).fit()
    with pytest.raises(sg.InputError, match="psi returned NaN"):
        sg.interval(fit, "x0")


@pytest.mark.parametrize("method", [None, "sen"])
@pytest.mark.parametrize("level", [0.0, 3.0])
def test_a_cell_with_a_constant_outcome_gets_no_point(method, level):
    cell = np.arange(len(Y)) < 40
    data = np.column_stack([np.ones(len(Y)), cell]), np.where(cell, level, Y)
    for model in (
        sg.Moments(linear_score, data, [0, 0]),
        sg.Likelihood(lambda t, z: -((z[1] - z[0] @ t) ** 2) / 2, data, [0, 0]),
    ):
        table = sg.intervals(model.fit(), ["x0", "x0 + x1"], method=method)
        assert np.isinf(table["high"]).tolist() == [False, True]
        assert "no variance to go by" in table["note"].iloc[1]


@pytest.mark.parametrize("seed", [1, 33])
def test_a_cell_whose_estimate_is_zero_up_to_rounding_gets_no_point(seed):
    rng, cell = np.random.default_rng(seed), np.arange(200) < 12
    X = np.column_stack([~cell, cell, rng.normal(1e4, 1, 200) * ~cell])
    data = X, 1.0 * (rng.random(200) < 0.4) * ~cell
    model = sg.Likelihood(lambda t, z: -((z[1] - z[0] @ t) ** 2) / 2, data, [0, 0, 0])
    assert sg.interval(model.fit(), "x1").width == np.inf


SEPARATED = np.column_stack([np.ones(100), np.tile([-1, 0, 0, 1], 25)]), np.tile([0, 0, 1, 1], 25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            (sg.Moments, lambda t, y: np.log(y) - t, Y, [1]),
            rf"NaN for row {(Y < 0).argmax()} .*\[1\]",
        ),
        ((sg.Moments, lambda t, y: y.mean() - t, Y, [1]), r"psi must return the shape \(300, 1\)"),
        ((sg.Moments, lambda t, y: Y - t, Y, [1]), "150 rows of the pilot half"),
        ((sg.Moments, lambda t, y: (y - t[0])[:, None], Y, [1, 1]), "1 moments for 2"),
        ((sg.Moments, lambda t, y: y - t, Y, [1], lambda t, y: np.eye(2)), "jac must return"),
        ((sg.Moments, lambda t, y: y**2 + t**2, Y, [1]), "not converge in the data"),
        ((sg.Moments, linear_score, (np.ones((300, 2)), Y), [0, 0]), "not identified"),
        ((sg.Moments, linear_score, (Y, Y[1:]), [0]), "one number of rows"),
        ((sg.Moments, logistic_score, SEPARATED, [0, 0]), "separation"),
        ((sg.Likelihood, logistic_density, SEPARATED, [0, 0]), "separation"),
        ((sg.Likelihood, lambda t, y: normal_density(t, y).sum(), Y, [0, 1]), "logpdf must return"),
        ((sg.Likelihood, lambda t, y: np.log(y < t), Y, [0]), "at the start, logpdf returned -inf"),
    ],
)
def test_errors_say_what_and_where(arguments, message):
    with pytest.raises(sg.InputError, match=message):
        sg.sen(arguments[0](*arguments[1:]).fit())


def test_no_density_means_outside_whatever_jac_says():
    def logpdf(theta, y):
        return np.where(theta < Y.mean() + 0.3, -((y - theta) ** 2) / 2, -np.inf)

    fit = sg.Likelihood(logpdf, Y, [0], jac=lambda theta, y: y - theta).fit(0)
    region = sg.sen(fit, orient="identity", critical=4.0)
    assert region.contains(Y.mean() + np.array([-0.4, 0.4])).tolist() == [True, False]


def test_overflow_far_away_is_no_error():
    def psi(theta, data):
        return data[0] * (np.exp(data[0] @ theta) - data[1])[:, None]

    found = sg.project(sg.sen(sg.Moments(psi, sample("poisson", 200, 2), [0, 0]).fit()), "x1")
    assert found.status == "local" and found.width > 20
