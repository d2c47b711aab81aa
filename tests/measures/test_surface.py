import numpy as np
import pytest

import setgeom as sg
from setgeom.measures.surface import surface
from setgeom.solvers.bounds import Limits

BALL = sg.Ellipsoid([0, 0, 0], np.eye(3))
SHEAR = np.array([[100, 99, 0], [0, -1, 0], [0, 5, 0.01]])


@pytest.mark.parametrize(
    ("region", "volume"),
    [
        (sg.Box([0, 0, 0], [1, 2, 3]), 6),
        (SHEAR @ BALL, 4 * np.pi / 3),
        (SHEAR @ (BALL & sg.Quadric(-np.eye(3), [0, 0, 0], 0.25)), 3.5 * np.pi / 3),
    ],
)
def test_the_triangles_face_outward_and_enclose_the_volume(region, volume):
    assert np.linalg.det(surface(region, None, Limits())).sum() / 6 == pytest.approx(volume, 0.02)


def test_a_flat_piece_of_a_union_is_drawn():
    both = sg.Ellipsoid([0, 0, 0], np.eye(3)) | sg.Box([2, 0, 0], [3, 1, 0])
    corners = surface(both, None, Limits()).reshape(-1, 3)
    assert (corners[:, 0].min(), corners[:, 0].max()) == pytest.approx((-1, 3))
