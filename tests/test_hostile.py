"""Small, awkward problems through every set and measure.

The long run is `python -m tests.benchmarks.hostile`.
"""

import numpy as np
import pytest

import setgeom as sg
from tests.hostile import checks, fits, refusals, run

SEEDS = {
    "linear": [1, 2, 6, 12, 16, 36, 382, 1436, 1730, 1955],
    "grouped": [1, 2, 6],
    "panel": [3, 1021],
    "glm": [6, 11, 1011],
    "iv": [1, 2, 3, 12, 19, 27, 35, 121, 216],
    "shapes": [0, 1, 2, 3, 6, 7, 8, 61, 70, 78, 91, 347, 433, 481],
    "algebra": [0, 1, 2, 3, 5, 75, 72025],
}


@pytest.mark.parametrize(("family", "seed"), [(f, seed) for f in SEEDS for seed in SEEDS[f]])
def test_hostile_problem(family, seed):
    assert [outcome.failure for outcome in run(family, seed) if outcome.failure] == []


@pytest.mark.parametrize(("y", "justified"), [([0, 1] * 20, True), ([0, 0, 1, 1] * 10, False)])
def test_a_refusal_needs_its_cause(y, justified):
    sample = fits.Sample(np.tile([[-1.0], [1.0]], (20, 1)), np.array(y), None, None, "logistic")
    assert refusals.expected(sample, "fit", sg.FitError("separation in the data")) == justified
    assert not refusals.expected(sample, "fit", sg.FitError("the fit did not converge"))


@pytest.mark.parametrize("check", [checks.diameter, checks.hausdorff, checks.support])
def test_a_contradiction_fails(check):
    disc, rng = sg.Ellipsoid([0, 0], np.eye(2)), np.random.default_rng(0)
    subject = checks.Subject(disc, np.array([1.0, 0]), np.eye(2), disc, 0, rng)
    check(subject)
    subject.reach = sg.Interval(-1, 1.01)
    with pytest.raises(AssertionError):
        check(subject)
