import numpy as np
import pandas as pd
import pytest
from scipy import stats

import setgeom as sg
from tests.instruments import instrumented
from tests.referees import best_of_slsqp, sidak

Z95 = stats.norm.isf(0.025)


def two_stage(X, y, Z):
    """The two-stage least squares map, the estimate and the moments as a function of θ."""
    first = np.linalg.lstsq(Z, X)[0]
    Q = np.linalg.solve(X.T @ Z @ first, first.T) * len(y)
    return Q, Q @ Z.T @ y / len(y), lambda theta: Z * (X @ theta - y)[:, None]


class Case:
    def __init__(self, k):
        self.data = instrumented(800, k=k, seed=4)
        self.fit = sg.IV(*self.data).fit()
        mask = self.fit.pilot_mask
        self.Q, self.pilot, _ = two_stage(*(values[mask] for values in self.data))
        self.map, self.center, self.moments = two_stage(*(values[~mask] for values in self.data))

    def ratio(self, theta, Q, spread_at):
        errors = (self.moments(spread_at) @ Q.T).std(axis=0)
        return 20 * Q @ self.moments(theta).mean(axis=0) / errors

    def ellipsoid(self, theta, alpha):
        shape = self.map @ np.cov(self.moments(self.pilot).T, bias=True) @ self.map.T
        away = theta - self.center
        return 3 / 397 * stats.f.isf(alpha, 3, 397) - away @ np.linalg.solve(shape, away)


@pytest.fixture(params=[1, 4], ids=["just", "over"])
def case(request):
    return Case(request.param)


def test_estimates_and_wald(case):
    Q, estimate, moments = two_stage(*case.data)
    half = Z95 * np.linalg.norm(moments(estimate) @ Q.T, axis=0) / 800
    table = sg.intervals(case.fit, method="wald")
    expected = np.column_stack([estimate, *[estimate - half, estimate + half] * 2])
    np.testing.assert_allclose(
        table[["estimate", "low", "high", "wald_low", "wald_high"]], expected
    )
    np.testing.assert_allclose(case.fit.pilot_estimate, case.pilot)
    np.testing.assert_allclose(case.fit.moments(estimate), case.moments(estimate))


def test_joint_sets_match_their_definitions(case):
    fit, Q, limit = case.fit, case.Q, sidak(3, 0.05)
    eye = np.eye(Q.shape[1])

    def gan(theta):
        return abs(case.ratio(theta, (theta - case.pilot) @ Q, case.pilot)) <= Z95

    definitions = [
        (sg.sen(fit), lambda t: abs(case.ratio(t, Q, t)).max() <= limit),
        (
            sg.sen(fit, orient="identity"),
            lambda t: abs(case.ratio(t, eye, t)).max() <= sidak(len(eye), 0.05),
        ),
        (sg.spn(fit, critical="sidak"), lambda t: abs(case.ratio(t, Q, case.pilot)).max() <= limit),
        (sg.score_ellipsoid(fit), lambda t: case.ellipsoid(t, 0.05) >= 0),
        (sg.gan(fit, orient="jacobian"), gan),
    ]
    points = case.center + 0.12 * np.random.default_rng(0).normal(size=(150, 3))
    for region, holds in definitions:
        expected = list(map(holds, points))
        assert list(region.contains(points)) == expected and 0 < sum(expected) < 150
        top = region.support("x0")
        assert top.status == "exact" and top.upper >= points[expected, 0].max()
        assert region.contains(top.witness)


@pytest.mark.parametrize("method", ["sen", "spn"])
def test_slab_intervals_match_slsqp(case, method):
    contrast = np.array([1.0, 0.0, -0.5])

    def slack(theta):
        ratio = case.ratio(theta, contrast @ case.Q, theta if method == "sen" else case.pilot)
        return np.array([Z95 - ratio, Z95 + ratio, 20 * case.ellipsoid(theta, 0.05 / 800)])

    starts = case.center + 0.05 * np.random.default_rng(0).normal(size=(3, 3))
    expected = [sign * best_of_slsqp(sign * contrast, slack, starts) for sign in (-1, 1)]
    found = sg.interval(case.fit, contrast, method=method)
    assert found.status == "exact" and tuple(found) == pytest.approx(expected, abs=1e-6)


def test_labels_say_what_needs_strong_instruments():
    fit = sg.IV(*instrumented()).fit()
    for build in sg.spn, sg.score_ellipsoid, sg.gan, sg.wald:
        assert "strong instruments" in build(fit).label
    assert "strong" not in sg.sen(fit).label
    assert "strong instruments" in sg.intervals(fit, method="sen").attrs["title"]


def test_controls_are_found_in_any_order_or_units():
    X, y, Z = instrumented(k=2)
    mixed = Z @ np.random.default_rng(0).normal(size=(4, 4)) * [1e-6, 1, 1e6, 1]
    assert list(sg.IV(X, y, mixed).endogenous) == [True, False, False]
    tables = [sg.intervals(sg.IV(X, y, z).fit())[["low", "high"]] for z in (Z, mixed)]
    np.testing.assert_allclose(*tables, rtol=1e-8)


def test_a_formula_gives_the_same_model():
    X, y, Z = instrumented(k=2)
    frame = pd.DataFrame({"y": y, "x": X[:, 0], "w": X[:, 2], "z1": Z[:, 2], "z2": Z[:, 3]})
    table = sg.intervals(sg.IV.from_formula("y ~ w + [x ~ z1 + z2]", frame).fit())
    expected = sg.intervals(sg.IV(X, y, Z, names=["x", "Intercept", "w"]).fit())
    pd.testing.assert_frame_equal(table, expected.loc[table.index])


def test_the_pilot_estimator_sees_the_instruments():
    fit = sg.IV(*instrumented(k=2)).fit(estimator=lambda X, y, Z: [len(X), len(y), Z.shape[1]])
    assert list(fit.pilot_estimate) == [300, 300, 4]


def test_an_instrument_orthogonal_to_its_regressor_identifies_nothing():
    x, z = np.tile([1.0, -1, 1, -1], 25), np.tile([1.0, 1, -1, -1], 25)
    ones, y = np.ones(100), np.random.default_rng(0).normal(size=100)
    table = sg.intervals(sg.IV(np.c_[x, ones], y, np.c_[ones, z]).fit(pilot=0))
    assert (table.low["x0"], table.wald_high["x0"]) == (-np.inf, np.inf)
    assert "not identified" in table.note["x0"]
