import numpy as np
import pytest
from scipy import stats

import setgeom as sg
from tests.samples import skewed

CONTRAST = np.array([0.0, 1.0, -2.0])


def ols(X, y):
    return np.linalg.lstsq(X, y)[0]


def jackknife(X, y):
    count, estimate = len(y), ols(X, y)
    others = np.array([ols(np.delete(X, i, 0), np.delete(y, i)) for i in range(count)])
    center = count * estimate - (count - 1) * others.mean(axis=0)
    return center, (count - 1) * np.cov(others.T, ddof=0)


def debiased(X, y):
    estimate, bread = ols(X, y), np.linalg.inv(X.T @ X)
    scores = X * (y - X @ estimate)[:, None]
    return estimate + bread @ scores.T @ np.diag(X @ bread @ X.T), bread @ scores.T @ scores @ bread


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", ["all", "evaluation"])
@pytest.mark.parametrize(("correction", "referee"), [("jackknife", jackknife), ("bias", debiased)])
def test_corrections_match_their_definitions(correction, referee, rows, weighted):
    X, y = skewed(60, 3)
    weights = np.linspace(0.5, 3, 60) if weighted else np.ones(60)
    fit = sg.Linear(X, y, weights=weights if weighted else None).fit()
    kept, root = ~fit.pilot_mask | (rows == "all"), np.sqrt(weights)
    center, variance = referee((X * root[:, None])[kept], (y * root)[kept])
    options = {"correction": correction, "rows": rows}

    box, half = sg.wald(fit, **options), stats.norm.isf(0.05 / 6) * np.sqrt(variance.diagonal())
    np.testing.assert_allclose([box.low, box.high], [center - half, center + half], rtol=1e-9)
    ellipsoid = sg.wald(fit, kind="ellipsoid", **options)
    np.testing.assert_allclose(ellipsoid.shape, stats.chi2.isf(0.05, 3) * variance, rtol=1e-9)
    expected = stats.norm.interval(0.95, CONTRAST @ center, (CONTRAST @ variance @ CONTRAST) ** 0.5)
    assert tuple(sg.interval(fit, CONTRAST, method="wald", **options)) == pytest.approx(expected)


def test_the_jackknife_names_a_row_that_it_cannot_leave_out():
    X, y = skewed(40, 2)
    fit = sg.Linear(np.column_stack([X, np.arange(40) == 17]), y).fit(pilot=0)
    with pytest.raises(sg.InputError, match="row 17 .*leverage 1"):
        sg.wald(fit, correction="jackknife")
