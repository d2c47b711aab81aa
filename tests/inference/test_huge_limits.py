"""A huge limit acts like an infinite one."""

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
