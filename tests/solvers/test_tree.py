"""The branch-and-bound loop and its cells, and the search over boxes, against closed forms."""

from dataclasses import dataclass

import numpy as np
import pytest

import setgeom as sg
from setgeom.solvers import boxes
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Linear, Radical
from setgeom.solvers.tree import Boxes, Cones, branch_and_bound

PEAKS = np.array([[0.3, -0.7], [-0.9, 0.1], [2.0, 0.0]])
TOPS = np.array([0.0, 0.0, -1.0])


def climb(limits, **tuning):
    """Maximise -|x - peak| over a square, and count each owner's cells."""
    bounds, seen = Bounds.unknown(3, 2), np.zeros(3)

    def examine(cells):
        np.add.at(seen, cells.owners, 1)
        apart = np.abs(cells.centers - PEAKS[cells.owners])
        np.maximum.at(bounds.lower, cells.owners, -np.linalg.norm(apart, axis=1))
        return -np.linalg.norm((apart - cells.radii).clip(0), axis=1)

    branch_and_bound(Boxes.between(-np.ones(2), np.ones(2), 3), examine, bounds, limits, **tuning)
    return bounds, seen


TUNINGS = [{}, {"focus": 0.5}, {"wave": 2}]


@pytest.mark.parametrize("tuning", TUNINGS)
def test_every_owner_closes_its_gap(tuning):
    bounds, _ = climb(Limits(1e-4), **tuning)
    assert (bounds.lower <= TOPS).all() and (bounds.upper >= TOPS - 1e-15).all()
    assert (bounds.gap <= 1e-4).all()


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("nodes", [0, 2, 9, 30])
def test_a_search_cut_short_keeps_to_its_limit_and_its_proof(tuning, nodes):
    bounds, seen = climb(Limits(1e-12, nodes), **tuning)
    assert (nodes - 1 <= seen).all() and (seen <= max(nodes, 1)).all()
    assert (bounds.upper >= TOPS - 1e-15).all() and (bounds.gap > 0).all()


def test_only_a_row_whose_cells_are_all_ruled_out_is_empty():
    bounds, cells = Bounds.unknown(3, 1), Boxes.between(np.zeros(1), np.ones(1), 2)
    branch_and_bound(cells, lambda c: np.where(c.owners, np.nan, -np.inf), bounds, Limits(0.1, 9))
    assert bounds.upper.tolist() == [-np.inf, np.inf, np.inf]


@pytest.mark.parametrize("dim", [2, 3, 5])
@pytest.mark.parametrize("whole", [False, True])
def test_halved_cones_hold_each_direction_once(dim, whole):
    cones = Cones.orthants(np.eye(dim)[None], whole).split().split().split()
    points = np.random.default_rng(dim).normal(size=(200, dim))
    holders = (points @ np.linalg.inv(cones.edges) > 0).all(axis=2).sum(axis=0)
    assert (holders == (whole | (points[:, 0] > 0))).all()


@dataclass
class Shell:
    """The points with 1/2 <= |x| <= 1, whose support is overstated by `slack`."""

    slack: float = 0.1
    enveloped = None
    region = property(lambda self: self)

    def inside(self, points):
        return np.abs(np.linalg.norm(points, axis=1) - 0.75) <= 0.25

    def sides(self, centers, axes):
        return -1 * (np.abs(np.linalg.norm(centers, axis=1) - 0.75) > 0.25 + np.linalg.norm(axes))

    def support(self, directions, limits):
        bounds = Bounds.attained(directions, 0.9 * directions)
        bounds.cap(1 + self.slack)
        return bounds


@pytest.mark.parametrize(("dim", "gap"), [(1, 2e-6), (2, 1e-5), (3, 1e-2)])
def test_boxes_bracket_a_linear_function_and_a_distance(dim, gap):
    points = np.random.default_rng(dim).normal(size=(2, dim))
    sizes = np.linalg.norm(points, axis=1)
    moves = np.concatenate([np.tile(np.eye(dim), (2, 1, 1)), -points[:, :, None]], axis=2)
    distance = Radical(np.zeros((2, dim + 1)), moves.mT @ moves)
    for objective, truth in (Linear(points / sizes[:, None]), 1.0), (distance, sizes + 1):
        found = boxes.maximize(Shell(), objective, Bounds.unknown(2, dim), Limits(1e-6, 50_000))
        assert (found.lower <= truth + 1e-12).all() and (truth <= found.upper + 1e-12).all()
        assert (found.gap < gap).all() and Shell().inside(found.points).all()
        assert objective.values(found.points[:, None])[:, 0] == pytest.approx(found.lower)


def test_a_set_sends_a_general_objective_to_the_boxes():
    """The corner of a square that lies farthest from the origin is cut off by a disc."""
    corner = np.array([3.0, 3.0])
    bitten = sg.Box([1, 1], corner) & sg.Quadric(-np.eye(2), 2 * corner, 1 - corner @ corner)
    found = bitten.maximize(Radical(np.zeros((1, 3)), np.diag([1.0, 1.0, 0.0])[None]), Limits())
    assert found.lower[0] - 1e-9 <= 13**0.5 <= found.upper[0] <= found.lower[0] + 1e-5
    assert bitten.contains(found.points[0])


def test_boxes_prove_nothing_of_a_set_that_may_be_unbounded():
    found = boxes.maximize(Shell(np.inf), Linear(np.eye(2)), Bounds.unknown(2, 2), Limits())
    assert (found.upper == np.inf).all() and (found.lower == 0.9).all()
