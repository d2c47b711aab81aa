import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import setgeom as sg
from tests.samples import design1, skewed


def squares(X, y, points):
    return ((np.atleast_2d(points) @ X.T - y) ** 2).sum(axis=1)


@pytest.mark.parametrize(("rows", "sigma"), [(200, None), (200, 0.1), (14, None), (8, 1.0)])
@pytest.mark.parametrize("alpha", [0.05, 0.9])
def test_the_universal_set_is_its_definition(rows, sigma, alpha):
    X, y = design1(rows, 4)
    fit = sg.Linear(X, y).fit()
    mask, n = fit.pilot_mask, rows // 2
    pilot = np.linalg.lstsq(X[mask], y[mask], rcond=None)[0]
    start = squares(X[~mask], y[~mask], pilot)[0]
    if sigma is None:
        expected = squares(X[mask], y[mask], pilot)[0]
        limit = expected * np.exp(start / expected - 1 - 2 * np.log(alpha) / n)
    else:
        limit = start - 2 * sigma**2 * np.log(alpha)
    s = sg.universal(fit, alpha, sigma=sigma)
    ends = np.array([found.witness for found in s.support(np.eye(4))])
    assert squares(X[~mask], y[~mask], ends) == pytest.approx(limit, rel=1e-9)
    assert all(s.contains(end) for end in ends)
    points = pilot + np.random.default_rng(0).uniform(0, 0.8, (200, 4)) @ (ends - pilot)
    inside = squares(X[~mask], y[~mask], points) <= limit
    assert list(s.contains(points)) == [s.contains(point) for point in points] == list(inside)


def test_one_degree_of_freedom_gives_profile_intervals():
    X, y = skewed(80, 3)
    s = sg.likelihood_ratio(sg.Linear(X, y).fit(pilot=0), df=1)
    for end in sg.project(s, [0, 0, 1]):
        drop = sm.OLS(y, X).fit().llf - sm.OLS(y - end * X[:, 2], X[:, :2]).fit().llf
        assert 2 * drop == pytest.approx(stats.chi2.isf(0.05, 1))


@pytest.mark.parametrize("method", [sg.universal, sg.studentized, sg.bias_corrected])
def test_one_membership_factors_nothing(method):
    fit = sg.Linear(*design1(200, 3)).fit()
    s = method(fit)
    assert s.contains(fit.pilot_estimate) and not s.contains([9, 9, 9])
    assert "frame" not in vars(s) and "solution" not in vars(fit.evaluation)


@pytest.mark.parametrize("method", [sg.universal, sg.likelihood_ratio])
def test_collinear_columns_give_a_cylinder_and_an_exact_fit_a_point(method):
    X, y = design1(100, 2)
    doubled = method(sg.Linear(np.column_stack([X, X[:, 0]]), y).fit())
    assert sg.project(doubled, [1, 0, 0]).width == np.inf
    plain = sg.project(method(sg.Linear(X, y).fit()), [1, 0])
    assert tuple(sg.project(doubled, [1, 0, 1])) == pytest.approx(tuple(plain))
    point = method(sg.Linear(X, X @ [2, 3]).fit())
    assert tuple(sg.project(point, [1, 1])) == pytest.approx((5, 5), abs=1e-12)
    assert point.contains([2, 3]) and not point.contains([2, 3 + 1e-8])


@pytest.mark.parametrize("method", [sg.universal, sg.likelihood_ratio])
@pytest.mark.parametrize("option", ["weights", "clusters"])
def test_weights_and_clusters_are_refused(method, option):
    fit = sg.Linear(*design1(60, 2), **{option: 1 + np.arange(60) // 3}).fit()
    with pytest.raises(sg.InputError, match=f"{option}.*studentized"):
        method(fit)


def test_bad_options_are_refused():
    fit, square = sg.Linear(*design1(60, 2)).fit(), sg.Linear(*design1(4, 2)).fit()
    for build, cause in [
        (lambda: sg.universal(fit, sigma=0), "sigma"),
        (lambda: sg.universal(square), "too few rows"),
        (lambda: sg.likelihood_ratio(fit, df=-1), "df"),
        (lambda: sg.bias_corrected(fit, hessian="all"), "hessian"),
        (lambda: sg.bias_corrected(fit, hessian=-np.eye(2)), "semidefinite"),
        (lambda: sg.studentized(fit.model.fit(pilot=0)), "split"),
    ]:
        with pytest.raises(sg.InputError, match=cause):
            build()
