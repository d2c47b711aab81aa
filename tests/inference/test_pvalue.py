import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import setgeom as sg
from tests.referees import Split
from tests.samples import design2

X, Y = design2(400, 3)
FIT = sg.Linear(X, Y).fit()


def test_wald_matches_statsmodels():
    expected = sm.OLS(Y, X).fit(cov_type="HC0").pvalues[1]
    assert sg.pvalue(FIT, 0, "x1", method="wald") == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("method", ["sen", "spn"])
def test_the_ends_of_an_interval_have_its_level(method):
    for end in sg.interval(FIT, "x0 - x1", 0.03, method=method):
        assert sg.pvalue(FIT, end, "x0 - x1", method=method) == pytest.approx(0.03, rel=1e-5)


def test_a_joint_value_matches_the_raw_statistic():
    raw, point = Split(X, Y, FIT.pilot_mask), np.array([0.5, 0.0, 0.0])
    expected = 1 - (1 - 2 * stats.norm.sf(np.abs(raw.sen(point, raw.Q)).max())) ** 3
    assert sg.pvalue(FIT, point, critical="sidak") == pytest.approx(expected, rel=1e-6)


def test_the_extremes():
    assert sg.pvalue(FIT, FIT.evaluation_estimate, method=sg.spn) == 1
    assert sg.pvalue(FIT, 1e6, "x0", method="wald") == 0
