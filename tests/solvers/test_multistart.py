import numpy as np
import pytest

from setgeom.solvers.bounds import Limits
from setgeom.solvers.objective import Linear, Radical
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import Region

EAST = Linear(np.array([[1.0, 0.0]]))


def region_of(excess, **options):
    return Region(2, lambda v: excess(v)[:, None], lambda v: excess(v) <= 0, **options)


def island(center, radius, valley=0.2):
    """The unit disc and a far one, around which the excess grows at the rate `valley`."""

    def excess(points):
        away = np.linalg.norm(points - center, axis=1) - radius
        return np.minimum((points**2).sum(axis=1) - 1, valley * away)

    return region_of(excess)


def test_a_norm_is_maximised_from_the_centre_where_it_has_no_slope():
    ellipse = region_of(lambda v: (v**2 / [4, 1]).sum(axis=1) - 1)
    norm = Radical(np.zeros((1, 3)), np.diag([1.0, 1.0, 0.0])[None])
    found = multistart.maximize(ellipse, norm, Limits())
    assert found.lower[0] == pytest.approx(2) and found.upper[0] == np.inf
    assert ellipse.inside(found.points).all()


@pytest.mark.parametrize("center", [(2.5, 1.0), (3.0, -4.0), (4.5, 0.3)])
def test_a_tiny_distant_part_is_found(center):
    found = multistart.maximize(island(center, 0.01), EAST, Limits())
    assert found.lower[0] == pytest.approx(center[0] + 0.01)


def test_max_nodes_stops_the_restarts_but_not_the_given_starts():
    region, once = island((3.0, -4.0), 0.01), Limits(max_nodes=0)
    assert multistart.maximize(region, EAST, once).lower[0] == pytest.approx(1)
    starts = np.array([[np.nan, np.nan], [3.0, -4.005]])
    assert multistart.maximize(region, EAST, once, starts).lower[0] == pytest.approx(3.01)


def test_a_rough_region_is_searched_by_membership_alone():
    def refuse(point):
        raise AssertionError("a rough region has no slopes")

    def steps(points):
        return np.floor(4 * np.abs(points).sum(axis=1)) / 4 - 0.9

    found = multistart.maximize(region_of(steps, gradients=refuse, rough=True), EAST, Limits())
    assert 1 - 1e-5 < found.lower[0] < 1
