"""The support of an intersection in which some convex parts are known only by their supports.

Each such part is replaced by the half-spaces of its `Sandwich`, which gives an upper bound, and by
the hull of its witnesses, which gives a member. The sandwich is refined where the first peaks.
"""

from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from setgeom.arrays import Array
from setgeom.sets.conic import ConicForm
from setgeom.sets.hooks import Hooks
from setgeom.sets.placed import Placed
from setgeom.sets.supported import Supported
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame

_ROUNDS = 12
"""The most refinements, for each dimension of a part."""
_DEPTH = 0.5
"""A cut is deep enough when it proves this share of a point's distance."""
_FAR = 1e3
"""How far along a ray of the relaxation a point is taken to be cut off."""


def is_implicit(s: Hooks) -> TypeGuard[Supported]:
    """Whether a set has neither inequalities nor a lifted description."""
    return isinstance(s, Supported) and s.cones is None and s.frame.rank > 0


def reach(
    leaves: Sequence[Placed],
    meet: Callable[[Sequence[Placed]], Hooks],
    directions: Array,
    limits: Limits,
) -> Bounds:
    """`reach` for the set that `meet` makes of the leaves."""
    known = {k: s.coarse for k, (s, _, _) in enumerate(leaves) if is_implicit(s)}
    bounds, rows = Bounds.unknown(*directions.shape), np.arange(len(directions))

    def solve(side: str, rows: Array) -> Bounds:
        swapped = list(leaves)
        for k, sandwich in known.items():
            stand_in = _Polyhedral(leaves[k].set.frame, getattr(sandwich, side))
            swapped[k] = leaves[k]._replace(set=stand_in)
        return meet(swapped).reach(directions[rows], Limits(limits.rtol / 4, limits.max_nodes))

    for _ in range(_ROUNDS * max(leaves[k].set.frame.rank for k in known)):
        outer = solve("outer", rows)
        bounds.cap(outer.upper, rows)
        seen = ~(np.isnan(outer.points[:, 0]) & np.isnan(outer.rays[:, 0]))
        peaks = (np.nan_to_num(outer.points) + _FAR * np.nan_to_num(outer.rays))[seen]
        gaps = np.zeros(len(peaks))
        for k, (s, center, basis) in ((k, leaves[k]) for k in known):
            places = s.frame.inward(center + peaks @ basis.T)
            lower, _, known[k] = known[k].separate(places, _DEPTH)
            gaps = np.maximum(gaps, lower)
        if not (rows := rows[seen][gaps > limits.rtol / 16]).size:
            break
    if (rows := np.flatnonzero(bounds.upper > -np.inf)).size:
        inner = solve("inner", rows)
        inner.upper[:] = np.inf
        bounds.improve(inner, rows)
    return bounds


class _Polyhedral(ConicForm):
    is_convex = True

    def __init__(self, frame: Frame, cones: Cones) -> None:
        super().__init__(len(frame.center))
        self.frame, self.cones = frame, cones
