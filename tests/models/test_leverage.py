import numpy as np
import pytest

from setgeom.models.leverage import Leverage
from setgeom.models.units import Units


@pytest.mark.parametrize("exponent", [-1.0, -0.5, 0.0])
@pytest.mark.parametrize("dim", [0, 1, 6])
@pytest.mark.parametrize("sizes", [[1] * 40, [1, 2, 5, 6, 9] * 30 + [400], [20] * 3])
def test_powers_match_those_of_the_dense_blocks(sizes, dim, exponent):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X, loadings = rng.normal(size=(len(labels), dim)), rng.normal(size=(len(labels), 3))
    X[labels != 1, 1:2] = 0  # one unit alone fits this column
    columns, expected = np.linalg.qr(X)[0], np.empty_like(loadings)
    for rows in labels == np.arange(len(sizes))[:, None]:
        values, vectors = np.linalg.eigh(np.eye(rows.sum()) - columns[rows] @ columns[rows].T)
        values, vectors = values[values > 1e-9], vectors[:, values > 1e-9]
        expected[rows] = vectors * values**exponent @ vectors.T @ loadings[rows]
    units = Units.of(len(labels), labels if max(sizes) > 1 else None)
    assert Leverage(columns, units).power(loadings, exponent) == pytest.approx(expected, abs=1e-12)
