"""Sets with huge limits, whose frames blur the other limits.

Such a set lies in its `near`, which is the same set without those limits.
"""

from collections.abc import Callable, Sequence

import numpy as np

from setgeom.arrays import Array
from setgeom.sets.hooks import Hooks
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import recession
from setgeom.solvers.tolerance import STRICT


class Limited(Hooks):
    """A set whose frame may blur some limits, or lose a far one. `_reach` goes by that frame."""

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """A ray that needs two exact rows to be parallel is checked in fractions."""
        bounds, rows = self._near_first(directions, limits), self._exact_rows
        for row in np.flatnonzero(~np.isnan(bounds.rays[:, 0])) if len(rows) else ():
            ray = bounds.rays[row]
            if not recession.is_exact(rows[:, :-1], directions[row], ray):
                start = self._near_first(0 * directions[[row]], limits).points[0]
                far = start + recession.longest_step(rows, start, ray) * ray
                member = far if self.inside(far[None])[0] else start
                bounds.lower[row] = -np.inf
                bounds.improve(Bounds.attained(directions[[row]], member[None]), [row])
        return bounds

    def _reach(self, directions: Array, limits: Limits) -> Bounds:
        return super().reach(directions, limits)

    def _near_first(self, directions: Array, limits: Limits) -> Bounds:
        """The answers of `near` where no huge limit binds, and elsewhere those of `_reach`.

        A weight that `near` takes for rounding can add up to much on the way to such a limit.
        """
        if self.near is None:
            return self._reach(directions, limits)
        bounds, near = Bounds.unknown(*directions.shape), self.near.reach(directions, limits)
        shared = self._attains(near) | (near.upper == -np.inf)
        sizes = np.abs(directions)
        slight = ((sizes > 0) & (sizes < STRICT * sizes.max(axis=1, keepdims=True))).any(axis=1)
        if (slight := slight & shared).any():
            far = self._reach(directions[slight], limits)
            margins = limits.rtol * np.vecdot(sizes[slight], np.abs(far.points))
            claimed = np.where(near.upper < np.inf, near.upper, near.lower)[slight]
            shared[slight] = ~(self._attains(far) & (far.lower - margins > claimed))
        bounds.improve(near[shared], shared)
        if not shared.all():
            bounds.improve(self._reach(directions[~shared], limits), ~shared)
        return bounds


def without_huge_limits(parts: Sequence[Hooks]) -> list[Hooks]:
    """The parts of a set's `near`, or none if no part has a huge limit."""
    return [part.near or part for part in parts] if any(part.near for part in parts) else []


def inside_both(near: Hooks | None, inside: Callable[[Array], Array], points: Array) -> Array:
    """A member must pass the set's own test, and the sharper one of its `near`."""
    if near is None:
        return inside(points)
    if (held := near.inside(points)).any():
        held[held] = inside(points[held])
    return held


def doubts_of_both(near: Hooks | None, doubts: Callable[[Array], Array], points: Array) -> Array:
    """The doubts that go with `inside_both`: those of the test that refused the point."""
    if near is None:
        return doubts(points)
    return np.where(near.inside(points), doubts(points), near.doubts(points))
