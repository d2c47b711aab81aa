"""Sets seen in shared coordinates, and what the solvers need to know of their intersection."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.envelopes.sums import Inequalities
from setgeom.solvers.linalg import homogeneous, product
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.smooth.statistic import Statistic
from setgeom.solvers.tolerance import FRAME_NOISE, INSIDE, PRODUCT_NOISE, roundoff

if TYPE_CHECKING:
    from setgeom.sets.hooks import Hooks
_STILL = 1e-14
"""An inequality that changes by less than this across a view is constant there."""
_FAINT = 1e-4
"""The size of an inequality in a view, below which its own set's tolerance would show there."""
_IN_VIEW = 100
"""The distance, in a view of a set's own size, within which a face may bear on that set."""


class Placed(NamedTuple):
    """A set in coordinates u, in which its points are center + basis @ u."""

    set: "Hooks"
    center: Array
    basis: Array


class Magnified:
    """A set's inequalities in `units` that show them in a view. Those of a `faint` one are small.

    On its own scale, the face x >= 0 of a box that reaches to 1e9 would not show.
    """

    def __init__(self, s: "Hooks", center: Array, basis: Array) -> None:
        self.set = s = s._about(center)
        self.slopes, self.units = s.gradients(center), np.ones(1)
        if self.slopes is not None and s.system is not None:
            rates = lengths(product(self.slopes, basis, INSIDE))
            sizes = np.maximum(rates, np.abs(s.excess(center[None])[0]))
            still = _STILL if len(s.system.forms) else _stillness(self.slopes, basis)
            self.units = np.where((rates > still) & (sizes < _FAINT), sizes, 1.0)
        self.faint = self.units < 1

    def refuses(self, points: Array, tolerance: float) -> Array:
        """Which points near the view break a faint inequality, beyond rounding and a tolerance."""
        s = self.set
        if self.slopes is None or not self.faint.any():
            return np.zeros(len(points), dtype=bool)
        weights = np.abs(self.slopes @ s.frame.basis) @ np.abs(s.frame.inverse)
        rounding = roundoff(4) * np.maximum(np.abs(points), np.abs(s.frame.center)) @ weights.T
        return (s.excess(points) > self.units * tolerance + rounding)[:, self.faint].any(axis=1)


def region(placed: Sequence[Placed], noise: float) -> Region:
    """The intersection, as the local solver wants it."""
    views = [(Magnified(*leaf), leaf.center, leaf.basis) for leaf in placed]

    def excess(points: Array) -> Array:
        return np.hstack([m.set.excess(at + points @ basis.T) / m.units for m, at, basis in views])

    def inside(points: Array) -> Any:
        held = np.ones(len(points), dtype=bool)
        for m, center, basis in views:
            held &= m.set.inside(moved := center + points @ basis.T)
            held &= ~m.refuses(moved, m.set.tolerance + 4 * noise)
        return held

    def gradients(u: Array) -> Array:
        return np.vstack(
            [m.set.gradients(at + basis @ u) @ basis / m.units[:, None] for m, at, basis in views]
        )

    known = all(m.slopes is not None for m, _, _ in views)
    convex, dim = all(s.is_convex for s, _, _ in placed), placed[0].basis.shape[1]
    rough = any(isinstance(s.form, Statistic) and s.form.is_rough for s, _, _ in placed)
    return Region(dim, excess, inside, gradients if known else None, None, convex, noise, rough)


def least_excess(flat: Placed) -> float:
    """The least that a local search finds, over a flat, of the largest excess, down to -0.1."""
    fibre = region([flat], flat.set.frame.rounding)
    first = fibre.deepest(origin := np.zeros(fibre.dim))
    points = flat.center + np.array([origin, first, fibre.deepest(first)]) @ flat.basis.T
    return float(flat.set.excess(points).max(axis=1, initial=-1.0).min())


def cones(placed: Sequence[Placed]) -> Cones | None:
    """The intersection as conic constraints, if every set has them."""
    if not all(s.is_convex and s.cones for s, _, _ in placed):
        return None
    return Cones.joined([_cones(*leaf) for leaf in placed])


def _cones(s: "Hooks", center: Array, basis: Array) -> Cones:
    """Go by way of the set's own coordinates, where the zeros of its constraints are exact."""
    assert s.cones is not None
    own = s.cones.normalized()
    slopes = own.rows[:, :-1]
    slopes[np.abs(slopes) < 2 * PRODUCT_NOISE * lengths(slopes)[:, None]] = 0.0
    near = own.substitute(_affine(s.frame.inverse, np.zeros(s.frame.rank)))
    shift = center - s.frame.center
    if basis.shape[1] < s.frame.rank + s.frame.free.shape[1]:
        near = near.without_constants(shift, basis, s.tolerance)
    return near.substitute(_affine(basis, shift))


def blur(placed: Sequence[Placed]) -> float:
    """How far rounding may move the faces in a view, which is much if their sets are far larger.

    In its set's own frame, a face with the gradient g is placed by two sums of d + 1 terms of the
    size |g|'|v|, and a level that nearly cancels is taken as zero. In the view, the face moves by
    that error over its slope.
    """
    most = 0.0
    for s, center, basis in placed:
        if s.frame.natural and s.system:
            place = s.frame.inward(center)
            slopes, levels = s.system.gradients(place), np.abs(s.system.excess(place[None])[0])
            normals = product(slopes, s.frame.inverse, FRAME_NOISE)
            rates = lengths(product(normals, basis, INSIDE))
            terms = np.abs(slopes) @ np.abs(place)
            errors = roundoff(s.dim + 1) * terms + levels * (levels < 2 * FRAME_NOISE * terms)
            seen = (levels < _IN_VIEW * rates) & (rates > _stillness(normals, basis))
            most = (errors[seen] / rates[seen]).max(initial=most)
    return float(most)


def _stillness(normals: Array, basis: Array) -> Array:
    """The rates of faces in a view that are mere rounding, which occurs only along a flat."""
    longest = lengths(normals) * lengths(basis).max() * (basis.shape[1] < len(basis))
    return _STILL * longest.clip(max=1)


def _affine(matrix: Array, shift: Array) -> Array:
    return np.vstack([np.column_stack([matrix, shift]), homogeneous(np.zeros(matrix.shape[1]))])


def sums_of(s: "Hooks") -> Inequalities | None:
    """A set's inequalities as sums of curves, in its chart, if it has such."""
    form = s.form.slabs if isinstance(s.form, Cut) else s.form
    return form.sums if isinstance(form, Statistic) else None
