import numpy as np
import pytest
import shapely

import setgeom as sg
from tests.samples import design1

BALL = sg.Ellipsoid([0, 0, 0], np.eye(3))
BORED = BALL & sg.Quadric(np.diag([-1, -1, 0]), [0, 0, 0], 0.25)


def test_a_torus_keeps_its_hole():
    torus = sg.LevelSet(lambda p: (np.hypot(*p[:2]) - 2) ** 2 + (p[2] - p[0]) ** 2 - 1, [2, 0, 2])
    ring = sg.polygon(torus, (0, 1), rtol=1e-2)
    assert len(ring.interiors) == 1 and ring.area == pytest.approx(8 * np.pi, rel=1e-2)


def test_a_union_of_shadows():
    shape = sg.polygon(BORED | BALL / 4 | BALL + [5, 0, 9], (0, 1), rtol=1e-3)
    assert len(shape.geoms) == 3
    assert shape.area == pytest.approx(np.pi * (0.75 + 1 / 16 + 1), rel=1e-3)


@pytest.mark.parametrize(("build", "rows", "is_dented"), [(sg.sen, 150, 1), (sg.gan, 60, 0)])
def test_a_bent_set_against_a_grid_of_members(build, rows, is_dented):
    region = build(sg.Linear(*design1(rows, 3)).fit())
    shape = sg.polygon(region, (0, 1), rtol=1e-3)
    axes = [np.linspace(*found, 70) for found in sg.project(region, np.eye(3))]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    seen = region.contains(grid).any(axis=2)
    drawn = shapely.contains_xy(
        shape.buffer(1e-3 * shape.area**0.5), *grid[:, :, 0, :2].transpose(2, 0, 1)
    )
    assert drawn[seen].all() and seen[drawn].mean() > 0.96
    assert (shape.area < 0.995 * shape.convex_hull.area) == is_dented
