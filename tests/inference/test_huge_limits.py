"""A huge limit acts like an infinite one."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import setgeom as sg

SLABS = [{"method": m, "bounding": b} for m in ("sen", "spn") for b in ("ellipsoid", "spn", "sen")]


@pytest.mark.parametrize("options", [*SLABS, {"method": "wald"}], ids=str)
def test_a_near_limit_binds_beside_huge_ones(options):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(200), rng.normal(size=200)])
    fit = sg.Linear(X, X @ [0, 1.1] + rng.normal(size=200)).fit()
    expected = sg.interval(fit, [0, 1], within=sg.Box([-np.inf, 1.1], np.inf), **options)
    assert expected.low == pytest.approx(1.1)
    for limit in 1e5, 1e9, 1e15, 1e20:
        box = sg.Box([-limit, 1.1], limit)
        found = sg.interval(fit, [0, 1], within=box, **options)
        assert tuple(found) == pytest.approx(tuple(expected), abs=1e-6)
        assert found.status == "exact"
        assert box.contains([[0, 1.1], [0, 1.0999]]).tolist() == [True, False]
    ball = sg.Ellipsoid([0, 0], 1e40 * np.eye(2)) & sg.Box([-np.inf, 1.1], np.inf)
    found = sg.interval(fit, [0, 1], within=ball, **options)
    assert tuple(found) == pytest.approx(tuple(expected), abs=1e-6)


def between(low, top):
    """Three ways to write low <= x[1] <= top."""
    x = cp.Variable(2)
    return [
        sg.Box([-top, low], top),
        sg.Polyhedron([[0, -1], [0, 1]], [-low, top]),
        sg.ConvexSet(x, [x[1] >= low, x[0] >= -top, cp.sum(x) <= top]),
    ]


@pytest.mark.parametrize("method", ["leave_out", "sen", "wald"])
@pytest.mark.parametrize("family", ["linear", "logistic"])
@pytest.mark.parametrize(("unit", "top"), [(1e6, 1e8), (1e12, 1e2)])
def test_a_generous_limit_binds_a_tiny_coefficient(unit, top, family, method):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(300), rng.normal(size=300)])
    y = (rng.normal(size=300) < X[:, 1]) * 1.0
    model = sg.Linear if family == "linear" else partial(sg.GLM, family=family)
    free = sg.interval(model(X, y).fit(), [0, 1], method=method)
    cut, fit = 0.7 * free.low + 0.3 * free.high, model(X * [1, unit], y).fit()
    for within in between(cut / unit, top):
        found = sg.interval(fit, [0, unit], method=method, within=within)
        assert found.inner[0] == pytest.approx(cut, abs=1e-6)
        assert found.low == pytest.approx(cut, abs=1e-3)


@pytest.mark.parametrize(("unit", "top"), [(1e-8, 1e6), (1e-12, 1e2), (1e-9, 1e8)])
def test_a_generous_limit_halves_a_thin_ellipse(unit, top):
    ellipse = sg.Ellipsoid([0.5, 0], np.diag([1, unit**2]))
    for limits in [*between(0, top), sg.Box([-top, 0.25], top) - [0, 0.25]]:
        half = ellipse & limits
        assert half.contains([[0.5, 1e-3 * unit], [0.5, -1e-3 * unit]]).tolist() == [True, False]
        assert not sg.is_subset(ellipse, limits)
        found = sg.project(half, [1, 1 / unit])
        assert tuple(found) == pytest.approx((-0.5, 0.5 + 2**0.5))
        assert found.status == "exact"
        assert sg.log_volume(half).value == pytest.approx(np.log(np.pi * unit / 2), abs=0.05)


@pytest.mark.parametrize("top", [1e6, 1e8, 1e9])
def test_a_sliver_of_a_wide_box_keeps_its_width(top):
    sliver = sg.Box([0, 10], [top, 20]) & sg.Polyhedron([[1e6, 0.1]], [3])
    found = sg.project(sliver, [1e6, 0])
    assert tuple(found) == pytest.approx((0, 2), abs=1e-6)
    assert found.status == "exact"
