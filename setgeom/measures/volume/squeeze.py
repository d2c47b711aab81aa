"""The volume of a bounded convex set in few dimensions, between two polytopes."""

import numpy as np

from setgeom.arrays import Array
from setgeom.measures import bodies
from setgeom.results import Bracket, Status
from setgeom.sets.base import Set
from setgeom.solvers import sandwich
from setgeom.solvers.bounds import Limits
from setgeom.solvers.tolerance import STRICT

MAX_DIM = 3
_MOST = 6_000
"""The most support values."""
_EXACT = Limits().rtol
"""The gap at which a log-volume counts as exact."""


def log_volume(s: Set, goal: float) -> Bracket | None:
    """Ask along the facets of the witnesses' hull until the gap is `goal`. None if that hull fails.

    In the plane, where it is cheap, a conic set is taken on to the accuracy of a support value.
    """
    frame, goal = s.frame, _EXACT if s.dim < MAX_DIM and s.cones else goal
    for both in sandwich.closing(s.framed_reach, s.dim, Limits(min(goal, 1.0) / 16), _MOST):
        # Without proofs, the planes through the witnesses show when to stop.
        members, planes = both.members, np.vstack([both.planes, both.guesses])
        if sandwich.facets(members) is None or (corners := _vertices(planes, members)) is None:
            return None
        inner, outer = _log_size(members), _log_size(corners)
        if outer - inner <= goal:
            break
    unit = bodies.Square(frame.center, frame.basis / 2).log_volume
    blur = STRICT + 8 * s.dim * frame.rounding  # as much as `Frame.slack` allows along each axis
    lower, upper = unit + min(inner, outer) - blur, unit + max(inner, outer) + blur
    if len(both.guesses):
        return Bracket(lower, np.inf, unit + inner, Status.LOCAL)
    # Where a boundary is smooth, a chord misses twice what a tangent adds.
    value = unit + (inner + 2 * outer) / 3
    return Bracket(lower, upper, value, Status.EXACT if upper - lower <= _EXACT else Status.BOUNDED)


def _log_size(points: Array) -> float:
    from scipy.spatial import ConvexHull

    size = np.ptp(points) if points.shape[1] == 1 else ConvexHull(points).volume
    return float(np.log(size))


def _vertices(planes: Array, members: Array) -> Array | None:
    """Those of a polyhedron, if it is bounded: the facets of its polar about a point inside."""
    middle = members.mean(axis=0)
    polar = planes[:, :-1] / -(planes[:, :-1] @ middle + planes[:, -1:].T).T
    if (faces := sandwich.facets(polar)) is None or faces[:, -1].max() > -STRICT:
        return None
    return faces[:, :-1] / -faces[:, -1:]
