import numpy as np
import pytest

from setgeom.solvers.bounds import Limits
from setgeom.solvers.objective import Linear
from setgeom.solvers.slabs import curved


def test_each_row_climbs_its_own_slab_whose_faces_may_differ():
    normals = np.array([[1.0, 0.4], [-1.0, 0.4], [0.3, 1.0]])
    directions = np.array([[1.0, 0.0], [1.0, 0.0], [0.0, -1.0]])

    def slabs(rows, points):
        """-0.6 s <= normal @ v <= 0.2 s, where s = exp(v_1 / 2)."""
        scale = np.exp(points[:, 1] / 2)
        slope = np.outer(scale, [0, 0.5])
        level = np.vecdot(normals[rows], points) + 0.2 * scale
        return level, 0.4 * scale, normals[rows] + 0.2 * slope, 0.4 * slope

    found = curved.maximize(slabs, Linear(directions), np.empty((0, 2)), 1e-16, Limits())
    angles = np.linspace(0, 2 * np.pi, 200_000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for normal, direction, value in zip(normals, directions, found.lower, strict=True):
        ratio = circle @ normal / np.exp(circle[:, 1] / 2)
        best = (circle[(ratio > -0.6) & (ratio < 0.2)] @ direction).max()
        assert value == pytest.approx(best, abs=1e-4)
