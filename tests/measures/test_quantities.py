"""Functions over sets, against closed forms and dense samples."""

import numpy as np
import pytest

import setgeom as sg
from setgeom.measures.functions import along
from setgeom.quantities.reading import quantity
from setgeom.solvers.bounds import Limits

AB = ["a", "b"]


def disc(a, b):
    return sg.Ellipsoid([a, b], np.eye(2), names=AB)


@pytest.mark.parametrize("center", [(3, 2.5), (0, 3), (3, 0.5), (-2, 0), (0.3, 0.4), (1e4, 2e4)])
def test_a_ratio_over_a_disc_solves_fiellers_quadratic(center):
    (a, b), found = center, sg.project(disc(*center), "a / b")
    roots = np.sort(np.roots([b * b - 1, -2 * a * b, a * a - 1]))
    expected = roots if abs(b) > 1 else [-np.inf, *roots, np.inf]
    expected = [-np.inf, np.inf] if np.hypot(a, b) < 1 else expected
    assert found.status == "exact"
    assert np.ravel(found.pieces) == pytest.approx(expected, rel=1e-5)


def test_a_bottom_that_only_reaches_zero_gives_one_ray():
    found = sg.project(sg.Box([1, 0], [2, 1], AB), "a / b")
    assert np.ravel(found.pieces) == pytest.approx([1, np.inf]) and found.status == "exact"


def test_a_set_that_leaps_over_the_pole_is_not_called_unbounded():
    found = sg.project(disc(3, 2) | disc(3, -2), "a / b")
    assert found.high == pytest.approx(2 + 2 / 3**0.5, rel=1e-5) == -found.low
    sheets = sg.Quadric(np.diag([0.0, -1.0]), [0, 0], 1, names=AB) & sg.Box([1, -2], [2, 2], AB)
    found = sg.project(sheets, "a / b")
    assert 2 in found and -2 in found and (found.status != "exact" or found.high < 2.001)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("a * b", lambda a, b: a * b),
        ("exp(a) - b**2", lambda a, b: np.exp(a) - b**2),
        ("(a - 3)**2", lambda a, b: (a - 3) ** 2),
        ("a * exp(-a / 3)", lambda a, b: a * np.exp(-a / 3)),
    ],
)
def test_bounds_hold_a_dense_sample(text, function):
    radii, angles = np.meshgrid(np.linspace(0, 1, 50), np.linspace(0, 2 * np.pi, 2001))
    values = function(3 + radii * np.cos(angles), 0.5 + radii * np.sin(angles))
    found = sg.project(disc(3, 0.5), text, max_nodes=5000)
    assert found.status != "local"
    assert found.low <= values.min() + 1e-9 and values.max() - 1e-9 <= found.high
    assert found.inner == pytest.approx((values.min(), values.max()), rel=1e-4, abs=1e-6)
    searched = sg.project(disc(3, 0.5), lambda x: function(x[0], x["b"]), max_nodes=200)
    assert searched.status == "local" and [*searched] == pytest.approx(found.inner, abs=1e-5)


def test_domains_and_poles_of_one_contrast():
    logarithm, inverse, nothing = sg.project(disc(3, 0.5), ["log(b)", "1 / b", "sqrt(-a)"])
    assert [*logarithm] == pytest.approx([-np.inf, np.log(1.5)])
    assert np.ravel(inverse.pieces) == pytest.approx([-np.inf, -2, 2 / 3, np.inf])
    assert nothing.is_empty and "undefined" in nothing.notes[0]


def test_no_value_is_lost_on_an_endless_interval():
    found = sg.project(sg.Box([-np.inf, 0], [np.inf, 1], AB), "a * exp(-a)")
    assert 1 / np.e in found and found.status == "bounded"


def test_a_range_past_the_largest_input_is_taken_as_the_whole_line():
    square = quantity("x * x + x", ("x",), 1)
    found = along(sg.Interval(-1e73, 2.0, (-1.0, 2.0), (), "bounded"), np.ones(1), square, Limits())
    assert tuple(found) == (-np.inf, np.inf) and found.inner == pytest.approx((-0.25, 6))
