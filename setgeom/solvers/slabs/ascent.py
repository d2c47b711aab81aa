"""The tangent ascent on a ball or cube cut by slabs |level(v)| <= spread(v), for many at once.

The objective and the face that blocks the way are replaced by their tangents, the cut body is
solved in closed form, and the tangents are taken again. A step costs a few matrix products.

Any two faces f <= 0 and g <= 0 make such a slab, with level (f - g) / 2 and spread -(f + g) / 2.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.objective import Objective
from setgeom.solvers.slabs.flat import under
from setgeom.solvers.tolerance import STRICT

Slabs: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array, Array]]
"""For rows of the batch, and a point for each: the level, the spread, and their two gradients.

In a ball, each row may have several slabs, along a further first axis.
"""

_SETTLED = 1e-2
"""An ascent ends when its gain, and the square of its move, are below this share of `rtol`."""
_PATIENCE, _CALMER = 12, 0.9
"""An ascent goes in circles if for so many steps its change has not fallen to this share."""
_BOLD = 0.85
"""The largest share of the sphere's curvature that the slab's is taken to cancel."""


class Step(NamedTuple):
    """Where the ascents of some rows stand, and what the tangents offer, at what multipliers."""

    number: int
    rows: Array
    points: Array
    values: Array
    member: Array
    moves: Array
    gains: Array
    prices: Array


class Ends(NamedTuple):
    """Each ascent's last point, and the multiplier of the body there."""

    points: Array
    resistance: Array
    settled: Array


def ascend(
    slabs: Slabs,
    cube: bool,
    objective: Objective,
    rows: Array,
    points: Array,
    *,
    steps: int,
    margin: float,
    rtol: float,
    short: float,
    watch: Callable[[Step], Array] | None = None,
) -> Ends:
    """Climb from points[i] on the function and the slab rows[i]. Slopes should be about one.

    Cuts keep a distance of `margin`, and a share `short` of the spread, from the tangents. `watch`
    says which ascents go on, and one that it drops has a NaN end.
    """
    count = len(rows)
    ends = Ends(np.full(points.shape, np.nan), np.full(count, np.nan), np.zeros(count, dtype=bool))
    places, price, resistance = np.arange(count), np.zeros(count), np.zeros(count)
    least, since = np.full(count, np.inf), np.zeros(count)
    move = force = points
    for step in range(steps if count else 0):
        level, spread, level_slope, spread_slope = slabs(rows[places], points)
        values, aims = objective[rows[places]].expand(points)
        uncut = np.copysign(1.0, aims) if cube else aims
        side = np.copysign(1, level + np.vecdot(level_slope, uncut - points))
        normals = side[..., None] * level_slope - spread_slope
        room = spread * (1 - short) - side * level - margin * lengths(normals)
        pulled = aims
        if step > 1 and not cube and normals.ndim == 2:
            # On the sphere, a pull toward the last point stands in for the Lagrangian's curvature.
            turn = force - aims + price[:, None] * normals
            bend = np.vecdot(turn, move) / nonzero(np.vecdot(move, move))
            held = np.isfinite(bend) & (np.vecdot(points, points) > 1 - STRICT)
            pull = np.where(held, np.fmax(bend, -_BOLD * np.fmax(resistance, 0)), 0.0)
            pulled = aims + pull[:, None] * points
        moved, price = under(cube, pulled, normals, np.vecdot(normals, points) + room)
        lost = ~np.isfinite(moved).all(axis=1)
        moved[lost], price[..., lost] = points[lost] / 2, 0.0
        move, member = moved - points, np.atleast_2d(spread - np.abs(level)).min(axis=0) >= 0
        force = aims - (price[..., None] * normals).sum(axis=tuple(range(normals.ndim - 2)))
        resistance = np.vecdot(force, moved)
        gains = np.vecdot(aims, move)
        change = np.maximum(np.vecdot(move, move), gains)
        settled = member & (change < _SETTLED * rtol)
        over = settled | (change == 0) | (step == steps - 1)
        if step >= _PATIENCE:
            calmer = change < least[places] * _CALMER
            least[places[calmer]], since[places[calmer]] = change[calmer], step
            over |= step - since[places] >= _PATIENCE
        for field, last in zip(ends, (points, resistance, settled), strict=True):
            field[places[over]] = last[over]
        going = ~over
        if watch is not None:
            going &= watch(Step(step, rows[places], points, values, member, move, gains, price))
        points = moved
        if not going.any():
            break
        if not going.all():
            places, points, move, force, resistance = (
                field[going] for field in (places, points, move, force, resistance)
            )
            price = price[..., going]
    return ends
