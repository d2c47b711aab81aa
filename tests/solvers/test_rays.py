import numpy as np

from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.objective import Linear

DIRECTIONS = np.array([[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])
EAST = np.array([[1.0, 0.0]])


def narrow(moves):
    return np.abs(moves[:, 1]) < 1e-3 * np.abs(moves[:, 0])


def hunted(candidates, directions=DIRECTIONS, **options):
    bounds = Bounds.unknown(*directions.shape)
    rays.hunt(bounds, Linear(directions), candidates, narrow, **options)
    return bounds


def test_a_ray_settles_only_the_directions_that_it_climbs():
    assert (hunted([np.ones((1, 2)), EAST]).lower == np.inf).tolist() == [True, False, False, False]


def test_an_open_ray_is_reversed_or_leaned_for_every_direction_but_zero():
    found = hunted([EAST], is_open=True)
    assert (found.lower == np.inf).tolist() == [True, True, True, False]
    assert narrow(found.rays[:3]).all() and (np.vecdot(found.rays, DIRECTIONS)[:3] > 0).all()


def test_no_candidate_is_drawn_after_the_last_row_is_settled():
    candidates = iter([EAST, -EAST])
    assert hunted(candidates, DIRECTIONS[:1]).lower[0] == np.inf
    assert len(list(candidates)) == 1
