"""The range of a function over a set, or over an interval of its one contrast."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.quantities.kinds import Quantity
from setgeom.quantities.maps import Map
from setgeom.results import Interval, Pair, Status, weakest
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.sets.parallelotope import Box
from setgeom.sets.shape import Shape
from setgeom.solvers import grading
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.objective import Objective
from setgeom.solvers.slabs.table import Cut, Faces
from setgeom.solvers.smooth.region import FAR

_UNDEFINED = "empty: the function is undefined at every value that the set allows"
_RUNAWAY = "the search ran off towards a pole of the function, or to infinity"
_FLOOR = -1e3 * FAR
"""What a search sees where the function is undefined."""
_BESIDE = np.geomspace(FAR**-1.5, FAR**-0.5, 256)
"""The distances from a pole at which its other side is sought."""


@dataclass(frozen=True, eq=False)
class Signed(Objective):
    """The functions signs[j] · (g(center + basis @ u) - level) / scale of u, for one quantity g."""

    quantity: Quantity
    signs: Array
    center: Array
    basis: Array
    level: float
    scale: float

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, signs=self.signs[rows])

    @np.errstate(all="ignore")
    def values(self, points: Array) -> Array:
        thetas = (self.center + points @ self.basis.T).reshape(-1, len(self.center))
        values = self.quantity.values(thetas).reshape(points.shape[:-1])
        values = self.signs[:, None] * (values - self.level) / self.scale
        return np.nan_to_num(values, nan=_FLOOR, neginf=_FLOOR, posinf=-_FLOOR)

    @np.errstate(all="ignore")
    def gradients(self, points: Array) -> Array:
        thetas = self.center + points @ self.basis.T
        slopes = np.array([self.quantity.gradient(theta, self.basis.T) for theta in thetas])
        return np.where(np.isfinite(slopes), slopes, 0.0) * self.signs[:, None] / self.scale

    def substitute(self, center: Array, basis: Array) -> Self:
        return replace(self, center=self.center + self.basis @ center, basis=self.basis @ basis)

    @np.errstate(all="ignore")
    def ceiling(self, centers: Array, axes: Array) -> Array:
        """By interval arithmetic."""
        ends = self.quantity.enclosure(self.center + centers @ self.basis.T, self.basis @ axes)
        return (self.signs * (ends - self.level)).max(axis=0) / self.scale


@np.errstate(over="ignore")
def searched(
    s: Set, quantity: Quantity, limits: Limits, center: Array | None = None, basis: Any = None
) -> Interval:
    """The range of any quantity at center + basis @ x, over the members x of a set."""
    if center is None:
        center, basis = np.zeros(s.dim), np.eye(s.dim)
    middle, moves = center + basis @ s.frame.center, (basis @ s.frame.basis).T
    with np.errstate(all="ignore"):  # the search wants values of order one
        values = quantity.values(middle + np.vstack([0 * middle, moves / 4, -moves / 4]))
    values = values[np.isfinite(values)]
    level = float(values[0]) if values.size else 0.0
    scale = float(nonzero(np.fmin(4 * lengths(values - level), sys.float_info.max)))
    objective = Signed(quantity, np.array([1.0, -1.0]), center, basis, level, scale)
    bounds = s.maximize(objective, limits)
    if (bounds.lower == _FLOOR).any():
        return Interval(np.inf, -np.inf, status=Status.LOCAL, notes=(_UNDEFINED,))
    away = (bounds.lower >= FAR) | (
        (lengths(s.frame.inward(bounds.points)) >= FAR) & _rises(objective, s, bounds.points)
    )
    away &= bounds.upper == np.inf
    if away.sum() == 1:
        away |= _flips(objective, s, bounds.points[away][0]) & (bounds.upper == np.inf)
    unscaled = grading.intervals(bounds, np.ones(1), limits.rtol)[0]
    if unscaled.is_empty:
        return unscaled
    low, high = np.where(away[::-1], [-np.inf, np.inf], level + scale * np.array([*unscaled]))
    first, last = (level + scale * end for end in unscaled.inner)
    bottom, top = (x if x is None else center + basis @ x for x in unscaled.witnesses)
    notes = (*s.notes, *[_RUNAWAY] * bool(away.any()))
    return Interval(low, high, (first, last), (), unscaled.status, (bottom, top), notes)


def slab_range(
    face: Faces, quantity: Quantity, dim: int, region: Set, within: Set | None, limits: Limits
) -> Interval:
    """The range over a slab, inside `region` and `within`, of a function of `dim` coordinates."""
    frame = region.frame
    if (
        within is None
        and isinstance(region.form, Ball | Cube)
        and frame.rank
        and not frame.free.size
    ):
        inner = Frame.identity(np.zeros(frame.rank), natural=True)
        whole: Set = Shape(inner, Cut(region.form, face.seen(frame)))
        return searched(whole, quantity, limits, frame.center[:dim], frame.basis[:dim])
    whole = build(face.alone(), region.names) & region
    whole = whole if within is None else whole & within
    return searched(whole, quantity, limits, np.zeros(dim), np.eye(dim, region.dim))


def _rises(objective: Signed, s: Set, points: Array) -> Array:
    """Whether each function still gains much between half way to its own point and that point."""
    both = objective.values(np.stack([points, (points + s.frame.center) / 2], axis=1))
    return both[:, 0] - both[:, 1] > 0.01


def _flips(objective: Signed, s: Set, pole: Array) -> Array:
    """Whether each function is huge at some member near a pole, as where a bottom changes sign."""
    moves = np.random.default_rng(0).normal(size=(len(_BESIDE), s.frame.rank)) * _BESIDE[:, None]
    points = pole + moves @ s.frame.basis.T
    return objective.values(points[s.inside(points)]).max(axis=1, initial=0) > FAR**0.5


def along(found: Interval, contrast: Array, quantity: Quantity, limits: Limits) -> Interval:
    """The range of a quantity that depends on one contrast alone, given that contrast's range."""
    origin, step = 0 * contrast, contrast[:, None] / (contrast @ contrast)

    def between(low: float, high: float) -> Interval:
        image = searched(Box([low], [high]), quantity, limits, origin, step)
        if image.status != Status.LOCAL or image.is_empty or high - low == np.inf:
            return image
        # At a pole or an overflow the branching proves nothing, but one cell still bounds it.
        with np.errstate(all="ignore"):
            first, last = quantity.enclosure(step.T * (low + high) / 2, step * (high - low) / 2)
        return Interval(first[0], last[0], image.inner, status=Status.BOUNDED)

    def over(pieces: Sequence[Pair]) -> Interval:
        return Interval.union(between(*piece) for piece in pieces)

    if found.width == np.inf:  # a search has no scale to go by, so nothing is left out
        status = weakest([Status.BOUNDED, found.status])
        return Interval(
            -np.inf, np.inf, over(_attained(found)).inner, (), status, notes=found.notes
        )
    outer = over(found.pieces)
    inner = outer if found.inner == (found.low, found.high) else over(_attained(found))
    outer = replace(outer, status=weakest([outer.status, found.status]), notes=found.notes)
    return regraded(replace(outer, inner=inner.inner, is_hull=found.is_hull), limits.rtol)


def mapped(found: Interval, chain: Sequence[Map], rtol: float) -> Interval:
    """The image of an interval under functions of one number."""
    if not chain or found.is_empty:
        return found
    outer, inner, ends = list(found.pieces), _attained(found), np.array(found.inner)
    for step in chain:
        outer, inner = step.pieces(outer), step.pieces(inner)
        with np.errstate(all="ignore"):
            ends = step.value(ends)
    image = Interval.union(outer)
    if image.is_empty:
        return replace(image, status=found.status, notes=(*found.notes, _UNDEFINED))
    first, last = Interval.union(inner)
    witnesses = dict(zip(ends.tolist(), found.witnesses, strict=True))
    ends_known = witnesses.get(first), witnesses.get(last)
    image = replace(image, inner=(first, last), status=found.status, witnesses=ends_known)
    return regraded(replace(image, notes=found.notes, is_hull=found.is_hull), rtol)


def regraded(found: Interval, rtol: float) -> Interval:
    """A function can stretch the gap between an attained end and its bound past `rtol`."""
    if found.status != Status.EXACT:
        return found
    gap = max((abs(a - b) for a, b in zip(found, found.inner, strict=True) if a != b), default=0)
    return found if gap <= rtol * extent(found) else replace(found, status=Status.BOUNDED)


def extent(found: Interval) -> float:
    """What stands for the width: the distance between the finite ends, or the size of the one."""
    ends = [end for piece in found.pieces for end in piece if np.isfinite(end)]
    return max(ends) - min(ends) if ends[1:] else sum(map(abs, ends))


def _attained(found: Interval) -> list[Pair]:
    first, last = found.inner
    pieces = ((max(low, first), min(high, last)) for low, high in found.pieces)
    return [(low, high) for low, high in pieces if low <= high]
