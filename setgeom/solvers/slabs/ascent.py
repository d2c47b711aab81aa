"""The tangent ascent on a ball or cube cut by a slab |level(v)| <= spread(v), for many at once.

The face that blocks the way is replaced by its tangent, the cut body is solved in closed form, and
the tangent is taken again. One step of the whole batch costs a few matrix products.

Any two faces f <= 0 and g <= 0 make such a slab, with level (f - g) / 2 and spread -(f + g) / 2.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.slabs.flat import cut_ball, cut_cube
from setgeom.solvers.tolerance import STRICT

Slabs: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array, Array]]
"""For rows of the batch, and a point for each: the level, the spread, and their two gradients."""
Watch: TypeAlias = Callable[[int, Array, Array, Array, Array], Array]
"""Given a step's number, rows, points, which are members and the moves: which ascents go on."""

_SETTLED = 1e-2
"""An ascent ends when its gain, and the square of its move, are below this share of `rtol`."""
_BOLD = 0.85
"""The largest share of the sphere's curvature that the slab's is taken to cancel."""
_SHORT = 1e-11
"""The default share of the spread by which a cut stops short, so that it keeps members."""


class Ends(NamedTuple):
    """Each ascent's last point, the slab there, and the normal and multiplier of the last cut."""

    points: Array
    levels: Array
    spreads: Array
    spread_slopes: Array
    normals: Array
    prices: Array
    settled: Array


def ascend(
    slabs: Slabs,
    cube: bool,
    directions: Array,
    rows: Array,
    points: Array,
    *,
    steps: int,
    margin: float,
    rtol: float,
    watch: Watch | None = None,
    short: float = _SHORT,
) -> Ends:
    """Climb from points[i] along the unit directions[rows[i]], on the slab rows[i].

    Cuts keep a distance of `margin`, and a share `short` of the spread, from the tangents. An
    ascent that `watch` drops has a NaN end.
    """
    count, aims = len(rows), directions[rows]
    vectors, numbers = np.full((3, *points.shape), np.nan), np.zeros((3, count))
    unsettled = np.zeros(count, dtype=bool)
    ends = Ends(vectors[0], numbers[0], numbers[1], vectors[1], vectors[2], numbers[2], unsettled)
    places, price, resistance = np.arange(count), np.zeros(count), np.zeros(count)
    move, normals = points, points
    for step in range(steps if count else 0):
        level, spread, level_slope, spread_slope = slabs(rows[places], points)
        uncut = np.copysign(1.0, aims) if cube else aims
        side = np.copysign(1, level + np.vecdot(level_slope, uncut - points))
        previous, normals = normals, side[:, None] * level_slope - spread_slope
        room = spread * (1 - short) - side * level - margin * lengths(normals)
        pulled = aims
        if step > 1 and not cube:
            # On the sphere, a pull toward the last point stands in for the slab's curvature.
            bend = price * np.vecdot(normals - previous, move) / nonzero(np.vecdot(move, move))
            held = np.isfinite(bend) & (np.vecdot(points, points) > 1 - STRICT)
            pull = np.where(held, np.fmax(bend, -_BOLD * np.fmax(resistance, 0)), 0.0)
            pulled = aims + pull[:, None] * points
        low, high = np.full(len(places), -np.inf), np.vecdot(normals, points) + room
        moved, price = (cut_cube if cube else cut_ball)(pulled, normals, low, high)
        lost = ~np.isfinite(moved).all(axis=1)
        moved[lost], price[lost] = points[lost] / 2, 0.0
        move, member = moved - points, np.abs(level) <= spread
        resistance = np.vecdot(aims, moved) - price * np.vecdot(normals, moved)
        change = np.maximum(np.vecdot(move, move), np.vecdot(aims, move))
        settled = member & (change < _SETTLED * rtol)
        over = settled | (change == 0) | (step == steps - 1)
        state = points, level, spread, spread_slope, normals, price, settled
        for field, last in zip(ends, state, strict=True) if over.any() else ():
            field[places[over]] = last[over]
        going = ~over if watch is None else ~over & watch(step, rows[places], points, member, move)
        points = moved
        if not going.any():
            break
        if not going.all():
            places, aims, points, move, normals, price, resistance = (
                field[going] for field in (places, aims, points, move, normals, price, resistance)
            )
    return ends
