import pickle
from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import setgeom as sg
from tests.samples import design1

X, Y = design1(200, 3)
FITS = {
    "linear": lambda: sg.Linear(X, Y).fit(),
    "clustered": lambda: sg.Linear(X, Y, clusters=np.arange(200) // 2, weights=1 + Y**2).fit(),
    "logistic": lambda: sg.GLM(X, (Y + 2 * np.sin(np.arange(200)) > 0) * 1.0, "logistic").fit(),
}
GENERAL = [sg.sen, sg.spn, sg.gan, sg.score_ellipsoid, sg.wald, partial(sg.wald, kind="ellipsoid")]
GENERAL += [sg.leave_out, sg.studentized, sg.bias_corrected, partial(sg.gan, critical="sidak")]
CASES = [(name, build) for name in FITS for build in GENERAL]
CASES += [(name, f) for name in ("linear", "logistic") for f in (sg.universal, sg.likelihood_ratio)]
CASES += [("linear", partial(sg.universal, sigma=2.0))]


def check(region, center, spread):
    rng = np.random.default_rng(0)
    points = center + spread * rng.normal(size=(600, len(center))) * rng.uniform(size=(600, 1)) ** 2
    held = region.contains(points)
    assert 0 < held.mean() < 1
    assert np.array_equal(region.statistic(points) <= region.critical, held)


@pytest.mark.parametrize(("name", "build"), CASES)
def test_members_are_the_points_whose_statistic_is_at_most_critical(name, build):
    fit = FITS[name]()
    check(pickle.loads(pickle.dumps(build(fit))), fit.estimate, 2.0)


@pytest.mark.parametrize("robust", [True, False])
@pytest.mark.parametrize("width", [1, 3])
def test_anderson_rubin(width, robust):
    noise, *columns = np.random.default_rng(1).normal(size=(width + 2, 300))
    z = np.column_stack(columns[1:])
    x = z.sum(axis=1) + noise + columns[0]
    region = sg.anderson_rubin(sg.IV(x, 2 * x + noise, z).fit(), robust=robust)
    check(region, np.array([2.0]), 1.0)
    if not robust:
        assert region.statistic([2.0]) == pytest.approx(sm.OLS(noise, z).fit().fvalue)
        assert region.critical == pytest.approx(stats.f.isf(0.05, width, 300 - width))


def test_the_usual_values():
    fit, ols = sg.Linear(X, Y).fit(), sm.OLS(Y, X).fit(cov_type="HC0")
    chi_square = ols.wald_test(np.eye(3), use_f=False, scalar=True).statistic
    assert sg.wald(fit, kind="ellipsoid").statistic([0, 0, 0]) == pytest.approx(chi_square)
    assert sg.wald(fit).statistic([0, 0, 0]) == pytest.approx(np.abs(ols.tvalues).max())
    assert sg.gan(fit).critical == pytest.approx(stats.norm.isf(0.025))
    assert sg.gan(fit, critical=3).critical == 3
    with pytest.raises(sg.InputError, match="no statistic"):
        (2 * sg.sen(fit)).statistic([0, 0, 0])
    assert (sg.sen(fit) & sg.spn(fit)).critical is None


@pytest.mark.parametrize("method", ["sen", "spn"])
def test_an_interval_with_its_own_orientation(method):
    fit, turn = sg.Linear(X, Y).fit(), np.array([[1, 0.3, 0], [0, 1, 0], [0.2, 0, 1]])
    found = sg.interval(fit, [1, 0, 1], method=method, orient=turn)
    for witness in found.witnesses:
        scores, at_pilot = (
            fit.moments(t) @ turn.T @ [1, 0, 1] for t in (witness, fit.pilot_estimate)
        )
        t_value = 10 * scores.mean() / (scores if method == "sen" else at_pilot).std()
        assert abs(t_value) == pytest.approx(stats.norm.isf(0.025), rel=1e-4)
    assert sg.pvalue(fit, found.high, [1, 0, 1], method=method, orient=turn) == pytest.approx(
        0.05, 1e-3
    )
    assert sg.interval(fit, "x0", orient="jacobian") == sg.interval(fit, "x0", method="sen")
    with pytest.raises(sg.InputError, match="split methods"):
        sg.intervals(fit, method="wald", orient="identity")


@pytest.mark.parametrize(
    "build",
    [
        partial(sg.sen, orient="identity"),
        partial(sg.spn, orient="identity"),
        sg.spn,
        sg.gan,
        sg.universal,
        partial(sg.universal, sigma=1.0),
        sg.studentized,
        sg.bias_corrected,
    ],
)
def test_more_coefficients_than_rows(build):
    rng = np.random.default_rng(0)
    wide, truth = rng.normal(size=(40, 24)), np.eye(24)[0]
    model = sg.Linear(wide, wide @ truth + rng.normal(size=40))
    fit = model.fit(estimator=lambda x, y: truth * (x[:, 0] @ y) / (x[:, 0] @ x[:, 0]))
    region = build(fit)
    check(region, truth, 1.0)
    assert region.support(truth).upper == np.inf
    for refused in partial(sg.wald, rows="evaluation"), sg.score_ellipsoid:
        with pytest.raises(sg.InputError, match="too few rows"):
            refused(fit)


def test_a_mean_with_more_coordinates_than_a_half_has_rows():
    data = np.random.default_rng(0).normal(size=(20, 12))
    fit = sg.Moments(lambda theta, rows: rows - theta, data, np.zeros(12))
    fit = fit.fit(estimator=lambda rows: np.median(rows, axis=0))
    half = data[~fit.pilot_mask]
    largest = len(half) ** 0.5 * np.abs(half.mean(axis=0) / half.std(axis=0)).max()
    assert sg.sen(fit, orient="identity").statistic(np.zeros(12)) == pytest.approx(largest)


def test_the_score_ellipsoid_profiles_out_crossing_effects():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    unit, period = np.divmod(np.arange(60), 2)
    hidden = sg.score_ellipsoid(sg.Linear(x, y, absorb=[unit, period]).fit())
    whole = sg.score_ellipsoid(sg.Linear(np.c_[x, period], y, absorb=unit).fit())
    least = whole.statistic(np.c_[np.full(4001, 0.5), np.linspace(-2, 2, 4001)]).min()
    assert hidden.statistic([0.5]) == pytest.approx(least, rel=1e-4)
    assert hidden.critical == pytest.approx(whole.critical)
