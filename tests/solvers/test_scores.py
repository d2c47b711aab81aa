"""The bounds on a slab's curvature, against its eigenvalues."""

import numpy as np
import pytest

from setgeom.solvers.slabs.form import Scores


@pytest.mark.parametrize(("count", "dim"), [(30, 20), (400, 12), (3000, 3)])
@pytest.mark.parametrize("room", [0.5, 1.2, 3])
def test_curvature_bounds_hold_whatever_the_goal(count, dim, room):
    rng = np.random.default_rng(count)
    rows, loadings = rng.standard_t(4, (count, dim + 1)), rng.normal(size=(count, 6))
    rows[0] = 0
    true = np.linalg.norm(loadings.T[:, :, None] * rows[:, :-1], 2, axis=(1, 2)) ** 2
    bounds = Scores(np.zeros((6, dim + 1)), rows, loadings).curvature_below(room * true)
    assert (true <= bounds).all()
    assert (bounds < 3 * true).all()
