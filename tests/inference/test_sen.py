"""The SeN, SpN and ellipsoid sets of linear regression, against their raw definitions."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import stats

import setgeom as sg
from tests.referees import Split, scip, sidak
from tests.samples import design1, design2, skewed


def fitted(design, n, d, seed=0):
    X, y = design(n, d, seed)
    fit = sg.Linear(X, y).fit()
    return fit, Split(X, y, fit.pilot_mask)


@pytest.mark.parametrize("orient", ["jacobian", "identity", "wide", "tall"])
@pytest.mark.parametrize("name", ["sen", "spn"])
def test_membership_is_the_raw_inequality(name, orient):
    fit, raw = fitted(skewed, 300, 3)
    rng = np.random.default_rng(0)
    tall = rng.normal(size=(5, 3))
    Q = {"jacobian": raw.Q, "identity": np.eye(3), "wide": tall[:2], "tall": tall}[orient]
    region = getattr(sg, name)(fit, orient=Q if len(Q) != 3 else orient, critical="bonferroni")
    points = raw.center + rng.normal(size=(400, 3)) @ raw.whitener(0.5).T
    statistic = [np.abs(getattr(raw, name)(point, Q)).max() for point in points]
    inside = statistic <= stats.norm.isf(0.025 / len(Q))
    assert 0 < inside.sum() < len(points)
    assert (region.contains(points) == inside).all()
    for c, found in zip(np.eye(3), region.support(np.eye(3)), strict=True):
        assert found.status == "exact"
        assert found.upper >= (points[inside] @ c).max()


@pytest.mark.parametrize("design, n, d", [(design2, 2000, 7), (design2, 500, 5), (skewed, 8000, 3)])
def test_support_is_the_best_vertex(design, n, d):
    fit, raw = fitted(design, n, d)
    K = sidak(d, 0.05)
    vertices = np.array(list(raw.sen_vertices(raw.Q, K)))
    directions = np.vstack([np.eye(d), -np.eye(d), np.random.default_rng(0).normal(size=(6, d))])
    for c, found in zip(directions, sg.sen(fit, critical="sidak").support(directions), strict=True):
        assert found.status == "exact"
        assert found.value == pytest.approx((vertices @ c).max(), abs=1e-6 * np.ptp(vertices @ c))
        assert np.abs(raw.sen(found.witness, raw.Q)).max() <= K * (1 + 1e-9)


def test_support_agrees_with_scip_where_signs_nearly_tie():
    fit, raw = fitted(design2, 2000, 9, seed=1)
    K = sidak(9, 0.05)
    W = raw.face_coordinates(raw.Q, K)
    for c in np.eye(9)[2:5]:
        expected = c @ raw.center + scip(W.T @ c, raw.sen_forms(raw.Q, K, W), box=3)[0]
        assert sg.sen(fit, critical="sidak").support(c).value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("design", [design1, design2])
def test_statuses_as_the_dimension_grows(design):
    found = sg.project(sg.sen(fitted(design, 2000, 20)[0]), np.eye(20)[:4])
    assert {interval.status for interval in found} == {"exact"}

    interval = sg.project(sg.sen(fitted(design, 2000, 30)[0]), np.ones(30))
    assert interval.high - interval.inner[1] <= 0.02 * interval.width < np.inf

    fit, raw = fitted(design, 2000, 95)
    found = sg.sen(fit, critical="sidak").support("x3")
    assert (found.value, found.status) == (np.inf, "exact")
    assert found.ray[3] > 0
    assert np.abs(raw.sen(raw.center + 1e6 * found.ray, raw.Q)).max() < sidak(95, 0.05)


def test_convex_sets_agree_with_cvxpy():
    fit, raw = fitted(skewed, 400, 4)
    c, step = np.array([1.0, -2.0, 0.5, 0.0]), cp.Variable(4)
    errors = (raw.moments(raw.pilot) @ raw.Q.T).std(axis=0) / np.sqrt(raw.n)
    for region, constraint in [
        (sg.spn(fit, critical=2.5), cp.abs(raw.Q @ raw.gram @ step) <= 2.5 * errors),
        (sg.score_ellipsoid(fit), cp.norm(np.linalg.inv(raw.whitener(0.05)) @ step) <= 1),
    ]:
        best = cp.Problem(cp.Maximize(c @ step), [constraint]).solve(solver=cp.CLARABEL)
        assert region.support(c).value == pytest.approx(c @ raw.center + best, abs=1e-6)


def test_the_bootstrap_matches_a_separate_simulation():
    fit, raw = fitted(skewed, 600, 4)
    correlation = np.corrcoef(raw.moments(raw.pilot).T)
    draws = np.random.default_rng(1).multivariate_normal(np.zeros(4), correlation, 100_000)
    vertex = sg.spn(fit, orient="identity").support(np.ones(4)).witness
    K = np.abs(raw.spn(vertex, np.eye(4))).max()
    assert pytest.approx(np.quantile(np.abs(draws).max(axis=1), 0.95), abs=0.05) == K
    assert sidak(4, 0.05) - 0.1 > K


@pytest.mark.parametrize("method", [sg.sen, sg.spn, sg.score_ellipsoid, sg.wald])
def test_a_smaller_alpha_gives_a_larger_set(method):
    fit = fitted(design2, 600, 3)[0]
    reach = [method(fit, alpha).support([1, 1, 1]).value for alpha in (0.5, 0.1, 0.01, 0.001)]
    assert np.diff(reach).min() > 0


def test_without_a_split_sen_needs_fixed_choices():
    X, y = design1(200, 2)
    fit = sg.Linear(X, y).fit(pilot=0)
    witness = sg.sen(fit, orient="identity", critical="sidak").support([1, 0]).witness
    scores = X * (X @ witness - y)[:, None]
    assert np.abs(scores.mean(0) / scores.std(0)).max() * 200**0.5 == pytest.approx(sidak(2, 0.05))
    for refused in sg.sen, sg.spn, sg.score_ellipsoid:
        with pytest.raises(sg.InputError, match="split"):
            refused(fit)


def test_an_exact_fit_leaves_a_point():
    X = design1(400, 3)[0]
    found = sg.project(sg.sen(sg.Linear(X, X @ [1.0, 2.0, 3.0]).fit()), "x1")
    assert (found.width, found.status) == (0, "exact")
    assert found.low == pytest.approx(2)


def test_an_exact_fit_holds_its_truth_and_nothing_near_it():
    X, truth = design1(400, 3)[0], np.array([1.0, 0.0, 3.0])
    region = sg.sen(sg.Linear(X, X @ truth).fit())
    assert region.contains([truth, truth + 1e-9]).tolist() == [True, False]


def test_the_bound_without_matrices_holds_the_exact_value():
    region = sg.sen(sg.Linear(*design1(40_000, 130)).fit(), critical="sidak")
    rough, exact = (region.support(np.ones(130), max_nodes=nodes) for nodes in (0, None))
    assert (rough.status, exact.status) == ("bounded", "exact")
    assert rough.lower <= exact.upper < rough.upper < 1.05 * exact.value


@pytest.mark.parametrize("constant", [0, 1, 3.7])
def test_a_cell_with_a_constant_outcome_leaves_the_others_bounded_in_spn(constant):
    cell = np.arange(120) % 3
    X = np.column_stack([np.ones(120), cell == 1, cell == 2])
    y = np.where(cell == 0, constant, np.random.default_rng(0).normal(size=120))
    fit = sg.Linear(X, y).fit()
    region, pilot = sg.spn(fit, critical=2.5), fit.pilot_mask
    for j in 1, 2:
        # The baseline is pinned, so this face is a test of the cell's own mean.
        rows = cell[~pilot] == j
        scores = rows * (y[~pilot] - y[pilot & (cell == j)].mean())
        width = 2.5 * np.linalg.norm(scores - scores.mean()) / rows.sum()
        middle = y[~pilot][rows].mean() - constant
        found = sg.project(region, np.eye(3)[j])
        assert tuple(found) == pytest.approx((middle - width, middle + width))
        assert found.status == "exact"
