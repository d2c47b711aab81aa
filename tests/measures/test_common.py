"""What holds of every measure: at extreme limits, and on sets that rounding blurs."""

import math
from dataclasses import replace

import numpy as np
import pytest

import setgeom as sg
from setgeom.sets.parallelotope import Parallelotope
from tests.shapes import TURN, ball, ring


def test_extreme_limits_get_an_answer():
    cube = sg.Box(np.zeros(70), np.ones(70))
    assert sg.diameter(cube, max_nodes=10**12).value == pytest.approx(70**0.5)
    found = sg.hausdorff(cube, ball(1, [0] * 70), max_nodes=10**12)
    assert found.value == pytest.approx(70**0.5 - 1)
    assert sg.distance(ring(1, 2), [0, 0], rtol=1e-300).value == pytest.approx(1)
    assert sg.log_volume(ring(1, 2), rtol=1e-300).value == pytest.approx(
        math.log(3 * math.pi), abs=1e-3
    )


@pytest.mark.parametrize("depth", [2.0**-27, 2.0**-36])
def test_the_volume_of_a_thin_cap(depth):
    found = sg.log_volume(ball(1) & sg.Polyhedron([[-1, 0]], [depth - 1]), rtol=0.05)
    assert found.status == "sampled"
    assert found.value == pytest.approx(math.log(4 / 3 * depth * (2 * depth) ** 0.5), abs=0.1)


def measures(s):
    return sg.diameter(s), sg.distance(s, [9, 9]), sg.hausdorff(s, ball(9)), sg.log_volume(s)


def test_closed_forms_carry_the_error_of_a_frame():
    frame = (TURN @ sg.Box([-1, -1], [1, 1])).frame
    blurred = measures(Parallelotope(replace(frame, error=1e-3)))
    for found, grown in zip(blurred, measures(1.0005 * Parallelotope(frame)), strict=True):
        assert found.lower <= grown.value <= found.upper
    assert [found.status for found in blurred[:3]] == ["bounded"] * 3
    assert {found.status for found in measures(Parallelotope(replace(frame, error=1)))} == {"local"}
