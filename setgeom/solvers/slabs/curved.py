"""A ball cut by one smooth slab |level(v)| <= spread(v), for many slabs at once.

The slab is replaced by its tangent, the cut ball is solved in closed form, and the tangent is taken
again. One step of the whole batch costs a few matrix products. Nothing is proved, so further starts
look for other local maxima, and are dropped as soon as they head for the one that is known.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.slabs.flat import cut_ball
from setgeom.solvers.smooth import multistart

Slabs: TypeAlias = Callable[[Array, Array], tuple[Array, Array, Array, Array]]
"""For rows of the batch, and a point for each: the level, the spread, and their two gradients."""

_STEPS = 25
_MORE_STARTS = 24


def maximize(slabs: Slabs, directions: Array, leads: Array, noise: float) -> Bounds:
    """Maximise each unit c'v over the unit ball and its own slab.

    The rows of `leads` are directions in which the slabs are likely to bend most, and `noise` is
    the rounding error of a coordinate.
    """
    count, dim = directions.shape
    ascent = _Ascent(slabs, directions, 1e-9 + 100 * noise, Bounds.unknown(count, dim))
    rows, bounds = np.arange(count), ascent.bounds
    with np.errstate(all="ignore"):
        doubtful = ascent.run(rows, np.zeros_like(directions))
        if dim > 1:
            random = np.random.default_rng(0).normal(size=(_MORE_STARTS, dim))
            sideways = np.repeat(np.vstack([leads, random])[:, None], count, axis=1)
            doubtful |= ascent.restart(rows, np.vstack([-bounds.points[None], sideways[:2]]))
            ascent.restart(rows[doubtful], sideways[2:, doubtful])
        if dim:
            ascent.polish()
    # The ball's own bound is far too loose to report, except where it is attained.
    reach = lengths(directions)
    attained = np.flatnonzero(bounds.lower >= reach * (1 - 1e-12))
    bounds.cap(reach[attained], attained)
    return bounds


@dataclass
class _Ascent:
    """The best members found so far, and the stalled searches that are left to SLSQP."""

    slabs: Slabs
    directions: Array
    margin: float
    bounds: Bounds

    def __post_init__(self) -> None:
        self.stalled: list[tuple[int, Array]] = []

    def restart(self, rows: Array, sideways: Array) -> Array:
        """Search again from the height of each best member, at other places on the sphere."""
        directions = self.directions[rows]
        height = np.nan_to_num(self.bounds.lower[rows], neginf=0.0)[:, None]
        across = sideways - np.vecdot(sideways, directions)[..., None] * directions
        radius = np.sqrt((1 - height**2).clip(0))
        starts = height * directions + radius * unit(np.nan_to_num(across))
        return self.run(np.tile(rows, len(starts)), starts.reshape(-1, directions.shape[1]), True)

    def run(self, rows: Array, points: Array, rival: bool = False) -> Array:
        """Climb from each start. Returns the rows whose searches suggest several local maxima."""
        doubtful = np.zeros(len(self.directions), dtype=bool)
        known = self.bounds.points.copy()
        step, normals, price = np.zeros_like(points), np.zeros_like(points), np.zeros(len(rows))
        resistance = np.zeros(len(rows))
        for count in range(_STEPS):
            if not rows.size:
                break
            directions = self.directions[rows]
            level, spread, level_slope, spread_slope = self.slabs(rows, points)
            member = np.abs(level) <= spread
            self._record(rows[member], points[member])
            side = np.copysign(1, level + np.vecdot(level_slope, directions - points))
            previous, normals = normals, side[:, None] * level_slope - spread_slope
            # On the sphere, a pull toward the last point stands in for the slab's curvature.
            bend = price * np.vecdot(normals - previous, step) / nonzero(np.vecdot(step, step))
            pull = np.maximum(bend, -0.6 * resistance.clip(0)) * (count > 1)
            pull = np.where(lengths(points) > 1 - 1e-9, np.nan_to_num(pull), 0.0)
            room = spread - side * level - self.margin * lengths(normals)
            ceiling = np.vecdot(normals, points) + room
            aim = directions + pull[:, None] * points
            moved, price = cut_ball(aim, normals, np.full(len(rows), -np.inf), ceiling)
            lost = ~np.isfinite(moved).all(axis=1)
            moved[lost] = points[lost] / 2
            step, points = moved - points, moved
            resistance = np.vecdot(directions - price[:, None] * normals, points)
            size = lengths(step)
            settled = member & (size < 1e-4) & (np.vecdot(directions, step) < 1e-8)
            # A sphere that pulls outward does not hold the maximum: that lies inside the ball.
            stalled = np.where(settled, resistance < -1e-9, count == _STEPS - 1)
            self.stalled += zip(rows[stalled], points[stalled], strict=True)
            going = ~settled
            if rival:
                value = np.vecdot(directions, points)
                behind = value < self.bounds.lower[rows] - 3 * size * np.maximum(size, 0.03)
                merged = lengths(points - known[rows]) < 0.25
                doubtful[rows[~merged & (count >= 3)]] = True
                going &= ~(merged | (behind & (count > 1)))
            else:
                doubtful[rows[going & (count >= 10)]] = True
            rows, points, step, normals = rows[going], points[going], step[going], normals[going]
            price, resistance = price[going], resistance[going]
        return doubtful

    def polish(self) -> None:
        """Finish each row's few best stalled searches, each from a place of its own."""
        done: dict[int, list[Array]] = defaultdict(list)
        for row, start in sorted(self.stalled, key=lambda s: -self.directions[s[0]] @ s[1]):
            if len(done[row]) < 6 and all(lengths(start - seen) > 0.1 for seen in done[row]):
                done[row].append(start)
                self._climb(row, start)

    def _climb(self, row: int, start: Array) -> None:
        scale = nonzero(lengths(self.slabs(np.array([row]), start[None])[2][0]))

        def excess(points: Array) -> Array:
            level, spread = self.slabs(np.full(len(points), row), points)[:2]
            sides = np.column_stack([level - spread, -level - spread]) / scale
            return np.column_stack([sides, lengths(points) ** 2 - 1])

        def gradients(point: Array) -> Array:
            level, spread = self.slabs(np.array([row]), point[None])[2:]
            return np.vstack([(level - spread) / scale, (-level - spread) / scale, 2 * point])

        def inside(points: Array) -> Array:
            return excess(points).max(axis=1) <= 0

        end = multistart.climb(
            lambda v: excess(v) + self.margin, gradients, self.directions[row], start
        )
        ends = multistart.pull(inside, 0 * start, end[None])
        self._record(np.array([row])[inside(ends)], ends[inside(ends)])

    def _record(self, rows: Array, points: Array) -> None:
        values = np.vecdot(self.directions[rows], points)
        np.maximum.at(self.bounds.lower, rows, values)
        best = values == self.bounds.lower[rows]
        self.bounds.points[rows[best]] = points[best]
