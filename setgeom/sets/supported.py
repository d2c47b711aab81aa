"""The hooks of a convex set whose support function is cheaper than its inequalities."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks
from setgeom.memo import remembered
from setgeom.sets.conic import ConicForm
from setgeom.sets.hooks import Hooks
from setgeom.solvers import sandwich
from setgeom.solvers.bounds import Limits
from setgeom.solvers.conic.membership import SOLVED_INSIDE
from setgeom.solvers.sandwich import Sandwich
from setgeom.solvers.tolerance import roundoff

_MANY = 32
"""The size of a stack that is first sorted by a fine sandwich."""
_GUESSED = 1e-2
"""In such a stack, a point this far beyond where a local search ended is left undecided."""


class Supported(ConicForm):
    """Points are judged by a `Sandwich`, and those near the boundary by any `cones`."""

    is_convex = True

    @cached_property
    def coarse(self) -> Sandwich:
        return self._sandwich(0)

    @cached_property
    def fine(self) -> tuple[Sandwich, Array | None]:
        """In few dimensions, a close sandwich and the facets of its inner hull."""
        found = self._sandwich(sandwich.DIRECTIONS[self.frame.rank])
        return found, sandwich.facets(found.members)

    def _sandwich(self, count: int) -> Sandwich:
        along = sandwich.spread(count, self.frame.rank)
        still = 0 * along[:1]  # which finds a member, though the set escape every way
        return Sandwich.around(self.framed_reach, np.vstack([along, still]))

    @property
    def is_costly(self) -> bool:
        return self.cones is None

    @property
    def _is_explicit(self) -> bool:
        return self.system is not None or not self.frame.rank or self.frame.void

    def sort(self, places: Array) -> tuple[Array, Array]:
        """For points in the frame: a proved bound below the distance, and which may be inside."""
        outer = self.fine[0] if self.frame.rank in sandwich.DIRECTIONS else self.coarse
        return outer.beyond(places).clip(-1), sandwich.highest(outer.guesses, places) <= _GUESSED

    @remembered
    def _distances(self, points: Array) -> tuple[Array, Array]:
        """Bounds on each point's distance in the frame, or on some measure of its violation."""
        places = self.frame.inward(points)
        lower, upper = np.full(len(points), -1.0), np.full(len(points), np.inf)
        open_ = np.ones(len(points), dtype=bool)
        many = len(points) >= _MANY and self.frame.rank in sandwich.DIRECTIONS
        if many:
            lower, open_ = self.sort(places)
            if (inner := self.fine[1]) is not None:
                depths = sandwich.highest(inner, places)
                held = depths <= roundoff(self.dim + 1)
                upper[held] = depths[held].clip(max=0)
        rows = np.flatnonzero(open_ & (lower <= SOLVED_INSIDE) & (upper > 0))
        if self.cones is not None and rows.size:
            lower[rows] = upper[rows] = super().excess(points[rows]).max(axis=1)
            return lower, upper
        for part in (rows[part] for part in blocks(len(rows), 1, _MANY) if rows.size):
            start = self.fine[0] if many else self.coarse
            lower[part], upper[part], _ = start.separate(places[part])
        return lower, upper

    @property
    def tolerance(self) -> float:
        return super().tolerance + (0.0 if self.cones else SOLVED_INSIDE)

    def excess(self, points: Array) -> Array:
        if self._is_explicit and self.cones:
            return super().excess(points)
        if self._is_explicit:
            found = self.reach(np.zeros((1, self.dim)), Limits()).lower[0] > -np.inf
            return np.full((len(points), 1), -1.0 if found else 1.0)
        lower, upper = self._distances(points)
        return np.where(lower > SOLVED_INSIDE, lower, upper).clip(max=1 / SOLVED_INSIDE)[:, None]

    def doubts(self, points: Array) -> Array:
        if self.cones or self._is_explicit:
            return super().doubts(points)
        return (self._distances(points)[0] <= SOLVED_INSIDE) & self.frame.holds(points)

    def crossings(self, points: Array, directions: Array) -> Array:
        return (ConicForm if self.cones else Hooks).crossings(self, points, directions)
