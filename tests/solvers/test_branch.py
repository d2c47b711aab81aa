"""The global solver for quadratic inequalities, against SCIP."""

import functools
import operator

import numpy as np
import pytest

import setgeom as sg
from tests.referees import scip


def quadric(form):
    return sg.Quadric(form[:-1, :-1], 2 * form[:-1, -1], form[-1, -1])


def random_forms(rng, d, count):
    forms = rng.normal(size=(count, d + 1, d + 1))
    forms[rng.random(count) < 0.25, :-1, :-1] = 0
    return list(forms + forms.mT)


@pytest.mark.parametrize("seed", range(24))
def test_indefinite_quadrics_in_a_ball_or_box(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(2, 5)
    forms = random_forms(rng, d, rng.integers(1, 5))
    parts = [quadric(form) for form in forms]
    if seed % 2:
        parts.append(sg.Box(np.full(d, -2), np.full(d, 2)))
    else:
        parts.append(sg.Ellipsoid(np.zeros(d), 4 * np.eye(d)))
        forms.append(np.diag([1.0] * d + [-4.0]))
    c = rng.normal(size=d)
    region = functools.reduce(operator.and_, parts)
    found = region.support(c)
    assert found.status == "exact"
    assert found.value == pytest.approx(scip(c, forms, box=2)[0], abs=1e-5)
    assert found.witness is None or region.contains(found.witness)

    matrix = np.linalg.qr(rng.normal(size=(d, d)))[0] * 10.0 ** rng.uniform(-6, 6, (d, 1))
    moved = functools.reduce(operator.and_, [matrix @ part for part in reversed(parts)])
    again = moved.support(np.linalg.solve(matrix.T, c))
    assert again.status == "exact"
    assert again.value == pytest.approx(found.value, abs=1e-5)


@pytest.mark.parametrize("seed", range(16))
def test_unbounded_systems_get_a_ray_or_a_finite_proof(seed):
    rng = np.random.default_rng(100 + seed)
    forms, c = random_forms(rng, 2, 3), rng.normal(size=2)
    region = functools.reduce(operator.and_, map(quadric, forms))
    found = region.support(c)
    assert found.status == "exact"
    if found.value == np.inf:
        far = np.append(1e7 * found.ray, 1)
        assert c @ found.ray > 0
        assert all(far @ form @ far < 0 for form in forms)
    else:
        assert found.value == pytest.approx(scip(c, forms, box=1e3)[0], abs=1e-4)


def test_a_work_limit_leaves_true_bounds():
    # A square less discs on three corners. The best points are where two circles cross.
    holes = [
        sg.Quadric(-np.eye(2), 2 * np.array(at), 1.44 - 2) for at in [(1, 1), (1, -1), (-1, 1)]
    ]
    region = functools.reduce(operator.and_, holes, sg.Box([-1, -1], [1, 1]))
    full, limited = region.support([1, 1]), region.support([1, 1], max_nodes=0)
    assert full.status == "exact"
    assert full.value == pytest.approx(1 - np.sqrt(0.44))
    assert limited.lower <= full.value + 1e-9 <= limited.upper + 2e-9
    assert (limited.status == "exact") == (limited.upper - limited.lower < 1e-5)


def test_one_sheet_of_a_hyperbola():
    region = sg.Quadric([[0, -0.5], [-0.5, 0]], [0, 0], 1) & sg.Box([0, -np.inf], np.inf)
    for c, least in ([1, 0], 0), ([0, 1], 0), ([1, 1], 2):
        found = sg.project(region, c)
        assert found.status == "exact"
        assert tuple(found) == pytest.approx((least, np.inf), abs=1e-6)
        assert found.witnesses[0].prod() >= 1 - 1e-9


def test_a_pair_of_lines_gives_no_false_ray():
    # y (y + 1 - x) <= 0 and xy <= -1 have no point in common.
    lines = sg.Quadric([[0, -1], [-1, 2]], [0, 2], 0)
    region = lines & sg.Quadric([[0, 1], [1, 0]], [0, 0], 2)
    assert region.support([-1, -1], max_nodes=0).value == -np.inf


def test_a_polytope_deep_inside_a_hole_is_empty():
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(16, d)) for d in range(2, 6)][-1]
    polytope = sg.Polyhedron(rows, np.ones(16))
    at = polytope.support(np.ones(5)).witness
    found = (polytope & sg.Quadric(-np.eye(5), 2 * at, 1e3 - at @ at)).support(np.ones(5))
    assert (found.upper, found.status) == (-np.inf, "exact")
