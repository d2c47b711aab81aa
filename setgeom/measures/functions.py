"""The range of a function over a set, or over an interval of its one contrast."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from setgeom.arrays import LARGEST, Array, lengths, nonzero
from setgeom.quantities.kinds import Quantity
from setgeom.quantities.maps import Map
from setgeom.results import Interval, Pair, Status, weakest
from setgeom.sets.base import Set
from setgeom.sets.parallelotope import Box
from setgeom.solvers import grading
from setgeom.solvers.bounds import Limits
from setgeom.solvers.objective import Objective
from setgeom.solvers.smooth.region import FAR

_UNDEFINED = "empty: the function is undefined at every value that the set allows"
_RUNAWAY = "the search ran off towards a pole of the function, or to infinity"
_FLOOR = -1e3 * FAR
"""What a search sees where the function is undefined."""
_BESIDE = np.geomspace(FAR**-1.5, FAR**-0.5, 256)
"""The distances from a pole at which its other side is sought."""


@dataclass(frozen=True, eq=False)
class Signed(Objective):
    """The functions (g(center + basis @ u) - levels[j]) / scales[j] of u. A scale has a sign.

    Function j has the quantity g that `owners[j]` numbers. All are of one kind.
    """

    quantities: Sequence[Quantity]
    owners: Array
    levels: Array
    scales: Array
    center: Array
    basis: Array

    @classmethod
    def of(
        cls, quantities: Sequence[Quantity], levels: Any, scales: Any, center: Array, basis: Array
    ) -> Self:
        """Each quantity, and then the negative of each."""
        owners = np.tile(np.arange(len(quantities)), 2)
        signed = np.append(scales, -scales)
        return cls(quantities, owners, np.append(levels, levels), signed, center, basis)

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, rows: Any) -> Self:
        owners, levels, scales = self.owners[rows], self.levels[rows], self.scales[rows]
        return replace(self, owners=owners, levels=levels, scales=scales)

    @np.errstate(all="ignore")
    def values(self, points: Array) -> Array:
        thetas = self.center + points @ self.basis.T
        values = np.empty((len(self), points.shape[-2]))
        for quantity, rows in self._groups():
            own = thetas[rows] if thetas.ndim > 2 else thetas
            found = quantity.values(own.reshape(-1, len(self.center)))
            values[rows] = found.reshape(own.shape[:-1])
        return self._scaled(values.T).T

    def gradients(self, points: Array) -> Array:
        return self.expand(points)[1]

    @np.errstate(all="ignore")
    def expand(self, points: Array) -> tuple[Array, Array]:
        batch = [self.quantities[owner] for owner in self.owners]
        thetas = self.center + points @ self.basis.T
        values, slopes = self.quantities[0].expand(batch, thetas, self.basis.T)
        slopes = np.where(np.isfinite(slopes), slopes, 0.0) / self.scales[:, None]
        return self._scaled(values), slopes

    def substitute(self, center: Array, basis: Array) -> Self:
        return replace(self, center=self.center + self.basis @ center, basis=self.basis @ basis)

    @np.errstate(all="ignore")
    def ceiling(self, centers: Array, axes: Array) -> Array:
        """By interval arithmetic."""
        thetas, ends = self.center + centers @ self.basis.T, np.empty((2, len(self)))
        for quantity, rows in self._groups():
            ends[:, rows] = quantity.enclosure(thetas[rows], self.basis @ axes)
        return ((ends - self.levels) / self.scales).max(axis=0)

    def restored(self, owner: int, found: Interval) -> Interval:
        """A quantity's range, from that of its function."""
        level, scale = self.levels[owner], self.scales[owner]
        low, high, first, last = (level + scale * np.array([*found, *found.inner])).tolist()
        bottom, top = (x if x is None else self.center + self.basis @ x for x in found.witnesses)
        return Interval(low, high, (first, last), (), found.status, (bottom, top))

    def _groups(self) -> Iterator[tuple[Quantity, Array]]:
        return ((self.quantities[at], self.owners == at) for at in set(self.owners.tolist()))

    def _scaled(self, values: Array) -> Array:
        values = (values - self.levels) / self.scales
        return np.nan_to_num(values, nan=_FLOOR, neginf=_FLOOR, posinf=-_FLOOR)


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
    objective = Signed.of([quantity], level, scale, center, basis)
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
    found = objective.restored(0, unscaled)
    low, high = np.where(away[::-1], [-np.inf, np.inf], [*found])
    notes = (*s.notes, *[_RUNAWAY] * bool(away.any()))
    return replace(found, low=low, high=high, pieces=(), notes=notes)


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

    if np.abs(found.pieces).max(initial=0) > LARGEST:  # a search has no scale, so all is kept
        status = weakest([Status.BOUNDED, found.status])
        ends = np.reshape(_attained(found), (-1, 2))
        ends = ends[(np.isinf(ends) | (np.abs(ends) <= LARGEST)).all(axis=1)]
        return Interval(-np.inf, np.inf, over(ends.tolist()).inner, (), status, notes=found.notes)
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
