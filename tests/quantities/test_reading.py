"""Text as a function of the coordinates, against Python's own arithmetic."""

import numpy as np
import pytest
from scipy import special

import setgeom as sg
from setgeom.quantities.algebra import peeled
from setgeom.quantities.kinds import Affine, Ratio
from setgeom.quantities.reading import quantity

NAMES = ("a", "exp", "I(x ** 2)", "log(w)")
CASES = {
    "a + 1": (lambda a, b, c, d: a + 1, Affine),
    "100 * (exp(exp - a) - 1)": (lambda a, b, c, d: 100 * np.expm1(b - a), Affine),
    "a / (1 + a)": (lambda a, b, c, d: a / (1 + a), Affine),
    "Phi(log(w))^2": (lambda a, b, c, d: special.ndtr(d) ** 2, Affine),
    "2 ** a": (lambda a, b, c, d: 2**a, Affine),
    "-a / (2*I(x**2))": (lambda a, b, c, d: -a / (2 * c), Ratio),
    "1 / exp * a": (lambda a, b, c, d: a / b, Ratio),
    "np.sqrt(a / exp + log(w) / exp + 3)": (lambda a, b, c, d: np.sqrt((a + d) / b + 3), Ratio),
    "a * exp - logistic(log(w)) / a": (lambda a, b, c, d: a * b - special.expit(d) / a, None),
    "abs(a - 1) * log(exp) ** 3": (lambda a, b, c, d: abs(a - 1) * np.log(b) ** 3, None),
}


@pytest.mark.parametrize("text", CASES)
def test_values_slopes_enclosures_and_shape(text):
    function, kind = CASES[text]
    found, rng = quantity(text, NAMES, 4), np.random.default_rng(0)
    points, steps = rng.uniform(0.5, 2, (20, 4)), 1e-6 * np.eye(4)
    assert found.values(points) == pytest.approx(function(*points.T))
    slopes = (function(*(points[0] + steps).T) - function(*(points[0] - steps).T)) / 2e-6
    assert found.gradient(points[0], np.eye(4)) == pytest.approx(slopes, abs=1e-6)
    low, high = found.enclosure(points, 0.4 * np.eye(4))
    values = function(*(points + rng.uniform(-0.4, 0.4, (200, 1, 4))).T)
    assert (low[:, None] <= values).all() and (values <= high[:, None]).all()
    core = peeled(found)[0]
    assert isinstance(core, kind) if kind else not isinstance(core, Affine | Ratio)


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "a.real", "sin(a)", "exp(a, a)", "3", "a / 0", "a * 9**9**9", "a[0]", ""]
    + ["log(-1) * a", "a if a else a", "(" * 500 + "a" + ")" * 500, "x0", "a**0"],
)
def test_other_text_is_refused(text):
    with pytest.raises(sg.InputError):
        quantity(text, NAMES, 4)
