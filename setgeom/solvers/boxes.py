"""Any objective with a ceiling, over any bounded set of few dimensions, by halving boxes.

The bound on a box is the objective's ceiling, unless the box is proved to lie outside the set. Its
error is of first order in the box's width, so this is the last resort among the proofs.
"""

from typing import TYPE_CHECKING

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Objective
from setgeom.solvers.tree import Boxes, branch_and_bound

if TYPE_CHECKING:
    from setgeom.solvers.ladder import Problem

MAX_DIM = 3
_NODES, _FOCUS = 100_000, 0.7
_DEAR_NODES = 4_000
"""The nodes for a set on which each costs a pass over a model's rows."""


def maximize(shape: "Problem", objective: Objective, bounds: Bounds, limits: Limits) -> Bounds:
    """Narrow `bounds`. Nothing is proved unless the set is proved to be bounded."""
    count, dim = bounds.points.shape
    ends = shape.support(np.vstack([np.eye(dim), -np.eye(dim)]), limits)
    if (ends.upper == -np.inf).any():
        return Bounds.empty(count, dim)
    least = np.full(count, np.inf)  # the least value at a member, from which widths are measured
    for point in ends.points[np.isfinite(ends.lower)]:
        found = objective.attained(np.tile(point, (count, 1)))
        bounds.improve(found)
        least = np.fmin(least, found.lower)
    if not np.isfinite(ends.upper).all():
        return bounds

    def examine(boxes: Boxes) -> Array:
        values = objective[boxes.owners].values(boxes.centers[:, None])[:, 0]
        if (rows := np.flatnonzero(values > bounds.lower[boxes.owners])).size:
            rows = rows[shape.region.inside(boxes.centers[rows])]
            best = boxes[rows[boxes[rows].best(values[rows])]]
            bounds.improve(objective[best.owners].attained(best.centers), best.owners)
        upper = np.empty(len(boxes))
        for rows, axes in boxes.alike():
            centers, functions = boxes.centers[rows], objective[boxes.owners[rows]]
            ceilings = functions.ceiling(centers, axes)
            upper[rows] = np.where(shape.sides(centers, axes) < 0, -np.inf, ceilings)
        return upper

    def target(spent: Array) -> Array:
        widths = np.subtract(bounds.lower, least, out=np.zeros(count), where=bounds.lower > least)
        return bounds.lower + 0.5 * limits.rtol * widths

    whole = Boxes.between(-ends.upper[dim:], ends.upper[:dim], count)
    nodes = _DEAR_NODES if shape.enveloped else _NODES
    branch_and_bound(whole, examine, bounds, limits, nodes=nodes, target=target, focus=_FOCUS)
    return bounds
