"""Products in doubled precision, against rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

from setgeom.solvers.doubled import doubled_product

rational = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("terms", [2, 5, 70])
def test_terms_that_cancel_to_thirteen_digits_leave_a_full_float(terms):
    rng = np.random.default_rng(terms)
    units = 10.0 ** rng.integers(-30, 30, terms)
    left = (1 + 1e-13 * rng.normal(size=(20, terms))) * units
    right = rng.normal(size=(terms, 3))
    right = (right - right.mean(axis=0)) / units[:, None]
    true = (rational(left) @ rational(right)).astype(float)
    assert np.abs(left @ right - true).max() > 1e-5 * np.abs(true).max()
    assert np.abs(doubled_product(left, right) - true).max() < 1e-14 * np.abs(true).max()
