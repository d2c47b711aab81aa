"""A bound that a member contradicts is never turned into `exact`."""

import numpy as np
import pytest

import setgeom as sg
from setgeom.errors import ContradictionWarning
from setgeom.measures.common import graded
from setgeom.solvers import grading
from setgeom.solvers.bounds import Bounds, Limits

EAST = np.array([[1.0, 0.0]])


@pytest.mark.parametrize("wrong", [0.999, -np.inf])
def test_a_bound_below_a_member_is_discarded(wrong):
    bounds = Bounds.attained(EAST, EAST.copy())
    bounds.cap(2.0)
    with pytest.warns(ContradictionWarning):
        bounds.cap(wrong)
    assert (bounds.lower[0], bounds.upper[0]) == (1, 2)


def test_a_later_member_discards_an_earlier_bound():
    bounds = Bounds.unknown(1, 2)
    bounds.cap(0.5)
    with pytest.warns(ContradictionWarning):
        bounds.improve(Bounds.attained(EAST, EAST.copy()))
    assert (bounds.lower[0], bounds.upper[0]) == (1, np.inf)


@pytest.mark.parametrize(("center", "radius"), [(0, 1), (0, 1e-20), (0, 1e15), (1e9, 1), (1, 1e-9)])
def test_rounding_is_judged_on_the_scale_of_the_set(center, radius):
    bounds = Bounds.unknown(1, 2)
    for size in 1e12 * radius, radius:  # the larger disc must leave no slack behind
        disc = sg.Ellipsoid([center, 0], size**2 * np.eye(2))
        found = disc.reach(EAST, Limits())
        found.lower[:] = np.where(size == radius, found.lower, -np.inf)
        bounds.improve(found)
    with pytest.warns(ContradictionWarning):
        bounds.cap(bounds.lower - 1e-4 * radius)
    bounds.cap(np.nextafter(bounds.lower, -np.inf))
    assert bounds.upper == bounds.lower


def test_the_witness_of_one_end_checks_the_bound_on_the_other():
    bounds = Bounds.unknown(2, 2)
    bounds.improve(Bounds.solved(EAST, EAST.copy()), [0])
    bounds.cap(-2.0, [1])  # x >= 2, though x = 1 is a member
    with pytest.warns(ContradictionWarning):
        (found,) = grading.intervals(bounds, np.ones(1), 1e-6)
    assert found.status == "local" and not found.is_empty


def test_a_measure_discards_a_contradicted_bound():
    with pytest.warns(ContradictionWarning):
        found = graded(2.0, 1.9, 2.0, 2e-6, None)
    assert (found.upper, found.status) == (np.inf, "local")
