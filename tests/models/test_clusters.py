import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import setgeom as sg
from tests.instruments import clustered, instrumented

NUMBERS = ["estimate", "low", "high", "wald_low", "wald_high"]
LABELS = np.random.default_rng(1).integers(60, size=600)
WEIGHTS = np.random.default_rng(2).uniform(0.1, 4, 600)


def build(instruments, rows=slice(None), **extras):
    X, y, Z = (values[rows] for values in instrumented(k=2))
    return sg.IV(X, y, Z, **extras) if instruments else sg.Linear(X, y, **extras)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_wald_is_the_cluster_sandwich(weights):
    X, y, _ = instrumented(k=2)
    options = {"groups": LABELS, "use_correction": False}
    peer = sm.WLS(y, X, 1 if weights is None else weights).fit(cov_type="cluster", cov_kwds=options)
    fit = build(False, clusters=[f"c{label}" for label in LABELS], weights=weights).fit()
    table = sg.intervals(fit, method="wald")
    np.testing.assert_allclose(table[NUMBERS[1:]], np.tile(peer.conf_int(), 2), rtol=1e-10)


@pytest.mark.parametrize("instruments", [False, True])
def test_absorbing_equals_dummies(instruments):
    X, y, Z = instrumented(k=2)
    groups = 2 * LABELS + np.arange(600) % 2
    dummies = np.equal.outer(groups, np.unique(groups))

    def table(extra, **options):
        arrays = [np.column_stack([X[:, [0, 2]], extra]), y, np.column_stack([Z[:, 1:], extra])]
        model = sg.IV if instruments else sg.Linear
        fit = model(*arrays[: 2 + instruments], clusters=LABELS, weights=WEIGHTS, **options).fit(0)
        return sg.intervals(fit, ["x0", "x1"], method=None if instruments else "wald")[NUMBERS]

    np.testing.assert_allclose(table(dummies[:, :0], absorb=groups), table(dummies), rtol=1e-8)


@pytest.mark.parametrize("instruments", [False, True])
def test_rescaled_and_zero_weights_change_nothing(instruments):
    kept = (LABELS[0] != LABELS) & (np.arange(600) % 7 > 0)
    holed = build(instruments, clusters=LABELS, weights=1e-9 * WEIGHTS * kept).fit()
    clean = build(instruments, kept, clusters=LABELS[kept], weights=WEIGHTS[kept]).fit()
    assert np.array_equal(holed.pilot_mask[kept], clean.pilot_mask)
    np.testing.assert_allclose(sg.intervals(holed)[NUMBERS], sg.intervals(clean)[NUMBERS], 1e-8)


def test_the_slab_uses_student_on_cluster_sums():
    fit = build(False, clusters=LABELS, weights=WEIGHTS).fit()
    X, y, _ = instrumented(k=2)
    pilot = fit.pilot_mask
    assert not set(LABELS[pilot]) & set(LABELS[~pilot])
    column = np.linalg.inv(X[pilot].T * WEIGHTS[pilot] @ X[pilot])[0]
    for witness in sg.interval(fit, "x0", method="sen").witnesses:
        scores = np.bincount(LABELS, WEIGHTS * (X @ column) * (X @ witness - y))
        test = stats.ttest_1samp(scores[np.unique(LABELS[~pilot])], 0)
        assert test.pvalue == pytest.approx(0.05, rel=1e-5)


def test_few_clusters_get_a_note():
    X, y, labels = clustered(6)
    note = sg.intervals(sg.Linear(X, y, clusters=labels).fit(), method="sen").note["x1"]
    assert "n = 3 clusters for d = 2" in note


@pytest.mark.parametrize("count", [10, 20, 40])
def test_coverage_with_few_clusters(count):
    draws = (clustered(count, 5, seed) for seed in range(200))
    fits = (sg.Linear(X, y, clusters=labels).fit() for X, y, labels in draws)
    assert np.mean([1 in sg.interval(fit, "x1") for fit in fits]) >= 0.92
