"""Fieller's method: the ρ for which the interval of top - ρ · bottom holds zero.

Up to a positive factor those functions are h(φ) = cos φ · h₀ + sin φ · h₁, for φ from -π/2 to π/2.
So the values of ρ close to a circle, on which an interval and two rays are both one arc. A search
finds the angles at which zero leaves the interval. What lies between two angles that leave zero
out is then *cleared* by a proof that covers every angle there, and whatever is not cleared is kept.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero
from setgeom.measures.functions import extent
from setgeom.results import Interval, Pair, Status
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.tolerance import STRICT, roundoff
from setgeom.solvers.tree import Cells, branch_and_bound

_SHARPER = 32
"""How much smaller than the ratio's own `rtol` is that of each interval."""
_END = np.pi / 2
_BLUR = roundoff(64)
"""An angle that floating point cannot tell from none."""
_ROUNDS, _WAVES, _CELLS, _LOOSE_CELLS = 60, 8, 3000, 150
_PROBES = np.array([-1e-2, -1e-4, 0.0, 1e-4, 1e-2])
"""Where a bracket is tried, about its secant's root, as shares of its width."""


class Family(ABC):
    """A way to give an interval to any contrast."""

    @abstractmethod
    def intervals(self, contrasts: Array) -> list[Interval]: ...

    @abstractmethod
    def margins(self, firsts: Array, lasts: Array) -> Array | None:
        """For each cell, a number that is positive only if zero is left out all over it.

        The cell's ends are affine functions, as rows that act on (θ, 1). Their own intervals are
        known to lie on one side of zero. None proves nothing.
        """


def sharpened(limits: Limits) -> Limits:
    """The limits of each interval, within a ratio that has these."""
    return Limits(limits.rtol / _SHARPER, limits.max_nodes)


class _Circle:
    """The angles tried so far, in order, with the interval of each h(φ) less its constant."""

    def __init__(self, rows: Array, frame: Frame, family: Family) -> None:
        self.rows, self.family = rows, family
        self.turn = _whitened(rows, frame)
        self.found: dict[float, Interval] = {}
        self.ends: dict[float, Array] = {}
        """For each angle, the outer and then the attained ends of h."""
        pole = float(np.arctan2(-self.turn[0, 0], self.turn[1, 0]) + _END) % np.pi - _END
        self.poles = [pole] if abs(pole) < _END - _BLUR else [-_END, _END]
        """The angle of the bottom itself, where ρ is infinite."""

    def weights(self, angles: Array) -> Array:
        weights = np.column_stack([np.cos(angles), np.sin(angles)]) @ self.turn
        weights[np.isin(angles, self.poles), 0] = 0.0
        return weights

    def functions(self, angles: Array) -> Array:
        return self.weights(angles) @ self.rows

    def ratios(self, angles: Array) -> Array:
        top, bottom = self.weights(angles).T
        with np.errstate(divide="ignore"):
            return -bottom / top

    def visit(self, angles: Array) -> None:
        fresh = np.array([angle for angle in np.unique(angles) if angle not in self.found])
        functions = self.functions(fresh)
        intervals = self.family.intervals(functions[:, :-1]) if fresh.size else []
        for angle, shift, found in zip(fresh.tolist(), functions[:, -1], intervals, strict=True):
            self.found[angle] = found
            self.ends[angle] = shift + np.array([[*found], found.inner])

    def table(self, attained: bool) -> tuple[Array, Array, Array]:
        """The angles, and the ends of h at each."""
        angles = sorted(self.ends)
        low, high = np.array([self.ends[angle][int(attained)] for angle in angles]).T
        return np.array(angles), low, high

    def sides(self, attained: bool) -> Array:
        """0 where zero is held, 1 or -1 where h is above or below it, and 3 if h has no value."""
        _, low, high = self.table(attained)
        return np.where(low > high, 3, np.sign(np.clip(0.0, low, high)))

    def arcs(self, kept: Array, angles: Array) -> list[Pair]:
        """The values of ρ on the cells between neighbouring angles that are `kept`."""
        ratios, pieces = self.ratios(angles), []
        # A ratio rises with φ, but for its leap at the pole. The two ends are one point.
        ratios[-1] = ratios[0]
        for cell in np.flatnonzero(kept):
            low = -np.inf if angles[cell] in self.poles else ratios[cell]
            high = np.inf if angles[cell + 1] in self.poles else ratios[cell + 1]
            pieces.append((min(low, high), max(low, high)))
        return pieces


@dataclass(eq=False)
class _Arcs(Cells):
    """Cells between two angles, with h's distance from zero at each, and the last margin."""

    ends: Array
    depths: Array
    margins: Array

    @np.errstate(invalid="ignore")
    def split(self) -> "_Arcs":
        """Cut each cell so that its parts should be cleared.

        What a proof loses is about proportional to the width, so widths follow the depths.
        """
        (first, last), known = self.depths.T, np.isfinite(self.depths.sum(axis=1) + self.margins)
        growth = np.log(last / first)
        growth = np.where(known & (growth != 0), growth, STRICT)
        needed = 1.5 * (np.minimum(first, last) - self.margins) * growth / np.expm1(growth) / first
        counts = np.where(known, np.ceil(needed).clip(2, 200), 4).astype(int)
        rows = np.arange(len(self)).repeat(counts)
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        steps = np.column_stack([places, places + 1]) / counts[rows, None]
        parts, growth = self[rows], growth[rows, None]
        shares = np.expm1(steps * growth) / np.expm1(growth)
        for pairs in parts.ends, parts.depths:
            inner = np.nan_to_num(pairs[:, :1] + shares * np.diff(pairs), nan=np.inf, posinf=np.inf)
            pairs[:] = np.where(steps % 1 == 0, pairs, inner)
        return parts


def _whitened(rows: Array, frame: Frame) -> Array:
    """The weights of h₀ and h₁, which are orthonormal in the frame. At its centre h₀ is zero."""
    slopes, values = rows[:, :-1] @ frame.basis, rows @ homogeneous(frame.center)
    sizes = lengths(slopes)
    sizes = np.where(sizes > 0, sizes, np.where(values != 0, np.abs(values), 1.0))
    cosine = np.clip(slopes[0] @ slopes[1] / sizes.prod(), STRICT - 1, 1 - STRICT)
    white = np.linalg.inv(np.linalg.cholesky([[1, cosine], [cosine, 1]])) / sizes
    top, bottom = white @ values
    angle = np.arctan2(top, bottom)
    return np.array([[np.cos(angle), -np.sin(angle)], [-np.sin(angle), -np.cos(angle)]]) @ white


def ratio_range(rows: Array, frame: Frame, family: Family, limits: Limits) -> Interval:
    """The ρ that Fieller's test keeps, for the top and bottom `rows`, which act on (θ, 1).

    `frame` is about the size of the intervals. `max_nodes` counts the cells that are examined.
    """
    circle = _Circle(rows, frame, family)
    distance = abs(circle.functions(np.array([_END]))[0] @ homogeneous(frame.center))
    near = np.arctan2(np.outer([-1, 1], [0, 0.2, 0.5, 1.1]).ravel(), distance)
    circle.visit(np.concatenate([np.linspace(-_END, _END, 9), near, circle.poles]))
    _locate(circle, limits.rtol, attained=True)
    angles, sides = circle.table(True)[0], circle.sides(True)
    held = (sides[:-1] * sides[1:] == -1) | ((sides[:-1] == 0) & (sides[1:] == 0))
    alone = circle.ratios(angles[(sides == 0) & ~np.isin(angles, circle.poles) & (angles < _END)])
    inner = Interval.union([*circle.arcs(held, angles), *zip(alone, alone, strict=True)])
    outer = _cleared(circle, limits)
    if outer is None:
        outer = replace(inner, status=Status.LOCAL)
    else:
        outer = Interval.union([outer, inner])
        outer = replace(outer, status=_status(outer, inner, limits.rtol))
    bottom, top = (_witness(circle, end) for end in inner)
    return replace(outer, inner=(inner.low, inner.high), witnesses=(bottom, top))


def _locate(circle: _Circle, rtol: float, attained: bool) -> float:
    """Narrow every change of side, and return the angle that is worth `rtol` of the result."""
    for _ in range(_ROUNDS):
        (angles, low, high), sides = circle.table(attained), circle.sides(attained)
        cells = np.flatnonzero(sides[:-1] != sides[1:])
        starts, ends = angles[cells], angles[cells + 1]
        tolerance = _tolerance(circle, (starts + ends) / 2, rtol)
        is_open = ends - starts > np.maximum(tolerance / 8, 4 * EPSILON * np.abs(starts))
        if not is_open.any():
            break
        cells, starts, ends = cells[is_open], starts[is_open], ends[is_open]
        above = (sides[cells] == 1) | (sides[cells + 1] == 1)
        first, last = (np.where(above, low[at], high[at]) for at in (cells, cells + 1))
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(first / (first - last), nan=0.5)[:, None] + _PROBES
        shares = np.column_stack([shares.clip(0, 1), np.full(len(cells), 0.5)])
        circle.visit((starts[:, None] + shares * (ends - starts)[:, None]).clip(*angles[[0, -1]]))
    return tolerance


def _tolerance(circle: _Circle, angles: Array, rtol: float) -> float:
    ratios, tops = circle.ratios(angles), circle.weights(angles)[:, 0]
    if len(angles) < 2 or not np.isfinite(ratios).all():
        return rtol * float(np.abs(angles).min(initial=1.0)) / 4
    pace = abs(np.linalg.det(circle.turn)) / (tops**2).min()
    return max(rtol * float(np.ptp(ratios) / pace), EPSILON**2)


def _cleared(circle: _Circle, limits: Limits) -> Interval | None:
    """The values of ρ that no proof leaves out, or None if the family has no proofs."""
    if any(found.status == Status.LOCAL for found in circle.found.values()):
        return None
    # Bounds that are loose already are not worth a fine proof, and each costs more.
    loose = _looseness(circle)
    slack = _locate(circle, max(limits.rtol, loose / 2), attained=False) / 3
    budget = limits.nodes(_CELLS if loose <= limits.rtol else _LOOSE_CELLS)
    angles, sides = circle.table(False)[0], circle.sides(False)
    edges = angles[np.flatnonzero(sides[:-1] != sides[1:])]
    circle.visit(np.clip(np.add.outer(edges, slack * np.array([-1, 1])), *angles[[0, -1]]))
    angles, low, high = circle.table(False)
    depths = np.maximum(low, -high)
    nearest = np.abs(np.subtract.outer(angles, edges)).min(axis=1, initial=np.inf)
    usable = (depths > 0) & (nearest >= 0.9 * slack)
    sides = circle.sides(False)
    cleared: list[Pair] = []
    waves, is_proved = 0, True

    def examine(arcs: _Arcs) -> Array:
        """1 on a cell that is worth cutting. Only `cleared` bears on the result."""
        nonlocal budget, waves, is_proved
        # Far from an end, a cell that is left would cost the most.
        rows = np.argsort(-arcs.depths.min(axis=1), kind="stable")[:budget]
        budget, waves, arcs.margins[:] = budget - len(rows), waves + 1, -np.inf
        margins = circle.family.margins(*map(circle.functions, arcs.ends[rows].T))
        if is_proved := margins is not None:
            arcs.margins[rows] = margins
            cleared.extend(arcs.ends[arcs.margins > 0])
        return np.where(is_proved and budget and waves < _WAVES, 1.0 - (arcs.margins > 0), 0.0)

    cells = np.flatnonzero(usable[:-1] & usable[1:] & (sides[:-1] * sides[1:] != -1))
    pairs = np.column_stack([cells, cells + 1])
    arcs = _Arcs(0 * cells, angles[pairs], depths[pairs], np.zeros(len(cells)))
    if budget:  # cells are cut into uneven numbers of parts, so `examine` keeps the count
        unknown = Bounds.unknown(1, 0)
        branch_and_bound(arcs, examine, unknown, Limits(), nodes=np.inf, target=lambda _: 0.0)
    if not is_proved:
        return None
    gone = Interval.union(cleared)
    angles = np.unique([*np.ravel(gone.pieces), -_END, *circle.poles, _END])
    kept = [
        not any(a <= start and end <= b for a, b in gone.pieces) for start, end in pairwise(angles)
    ]
    touches = np.isin(angles, circle.poles)  # a bottom that reaches zero gives one ray, not two
    lost = (touches[:-1] | touches[1:]) & (np.diff(angles) < _BLUR)
    return Interval.union(circle.arcs(kept & ~lost, angles))


def _looseness(circle: _Circle) -> float:
    """By what share the bounds are wider than what is attained, where zero is held."""
    ends = np.array(list(circle.ends.values()))
    ends = ends[(ends[:, 1, 0] <= 0) & (ends[:, 1, 1] >= 0) & np.isfinite(ends).all(axis=(1, 2))]
    outer, inner = np.diff(ends).reshape(-1, 2).T
    return float(((outer - inner) / nonzero(outer)).max(initial=0))


def _status(outer: Interval, inner: Interval, rtol: float) -> Status:
    """Exact only if every end, those of a gap included, is within `rtol` of one attained."""
    if len(outer.pieces) != len(inner.pieces):
        return Status.BOUNDED
    ends = zip(np.ravel(outer.pieces), np.ravel(inner.pieces), strict=True)
    allowed = rtol * extent(inner)
    close = all(
        a == b or abs(a - b) <= allowed + 16 * EPSILON * min(abs(a), abs(b)) for a, b in ends
    )
    return Status.EXACT if close else Status.BOUNDED


def _witness(circle: _Circle, end: float) -> Array | None:
    """The member at which h is nearest to zero, at the angle of this end."""
    if not np.isfinite(end):
        return None
    angles = circle.table(True)[0]
    angle = float(angles[np.abs(circle.ratios(angles) - end).argmin()])
    return circle.found[angle].witnesses[int(np.abs(circle.ends[angle][1]).argmin())]
