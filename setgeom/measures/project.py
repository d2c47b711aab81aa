"""The range of a contrast over a set."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.measures import bodies, chords, gaps, planar
from setgeom.measures.common import is_quadric
from setgeom.measures.polygon.measure import is_hull_only
from setgeom.results import Interval
from setgeom.sets.algebra import Product
from setgeom.sets.base import AffineImage, Intersection, Set, Sum
from setgeom.solvers.bounds import Limits
from setgeom.solvers.grading import blurred
from setgeom.solvers.linalg import product
from setgeom.solvers.tolerance import FRAME_NOISE, PRODUCT_NOISE

HULL = "this is the hull: a gap is not ruled out"


def projections(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    """`project` for a stack of directions."""
    found = _gapped(s, directions, limits) if len(directions) else []
    return _noted([replace(i, notes=(*i.notes, HULL)) if i.is_hull else i for i in found], s)


def ranges(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    """The range of each c'x, with only those gaps that cost nothing to find."""
    if not len(directions):
        return []
    if s.pieces[1:]:
        parts = (ranges(piece, directions, limits) for piece in s.pieces)
        return _noted([gaps.joined(list(row)) for row in zip(*parts, strict=True)], s)
    return _noted(gaps.with_rays(s, directions, _ranges(s, directions, limits)), s)


def _noted(found: list[Interval], s: Set) -> list[Interval]:
    return [replace(i, notes=(*s.notes, *i.notes)) for i in found] if s.notes else found


def _is_exact_line(s: Set, directions: Array) -> bool:
    frame = s.frame
    line = frame.rank == 1 and s.is_algebraic and bodies.kind(s) is not bodies.Square
    return line and not (frame.void or frame.is_doubtful or frame.drift(directions).any())


def _ranges(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    if _is_exact_line(s, directions):
        return _along_line(s, directions, limits)
    hulls = gaps.hulls(s, directions, limits)
    return [_with_gap(s, c, hull, limits.rtol) for c, hull in zip(directions, hulls, strict=True)]


def _gapped(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    """The ranges with their gaps, from the sets that this one is made of, or else by a search."""
    if s.pieces[1:]:
        parts = (_gapped(piece, directions, limits) for piece in s.pieces)
        return [gaps.joined(list(row)) for row in zip(*parts, strict=True)]
    if s.is_convex or not s.frame.rank:
        return gaps.with_rays(s, directions, _ranges(s, directions, limits))
    if isinstance(s, AffineImage):
        found = _gapped(s.base, product(directions, s.matrix, PRODUCT_NOISE), limits)
        return [_carried(s, *pair) for pair in zip(found, directions @ s.shift, strict=True)]
    found = _ranges(s, directions, limits)
    if isinstance(s, Sum | Product):
        if isinstance(s, Sum):
            terms = [(term, directions) for term in s.terms]
        else:
            terms = [(t, directions[:, span]) for t, span in zip(s.terms, s.spans, strict=True)]
        ranged = zip(*(_gapped(*term, limits) for term in terms), strict=True)
        return [gaps.added(*pair) for pair in zip(found, ranged, strict=True)]
    if _is_exact_line(s, directions) or is_quadric(s):  # connected, but for its sheets
        return found
    varies = np.array([each.width > 0 for each in found]) & (s.frame.scale(directions) > 0)
    rows = np.flatnonzero(varies & ~s.frame.drift(directions).any(axis=1))
    if rows.size:
        searched = _searched(s, directions[rows], [found[row] for row in rows], limits)
        for row, each in zip(rows, searched, strict=True):
            met = s.parts if isinstance(s, Intersection) else ()
            found[row] = reduce(gaps.without, (part.gap(directions[row]) for part in met), each)
    return found


def _searched(s: Set, directions: Array, hulls: list[Interval], limits: Limits) -> list[Interval]:
    rank = s.frame.rank
    if not s.is_algebraic:
        if rank == 1 and not is_hull_only(s):
            return gaps.sampled_line(s, directions, hulls)
        return [replace(hull, is_hull=True) for hull in hulls]
    if rank == 1:
        return _along_line(s, directions, limits)
    whole = gaps.covered(s, directions, hulls, limits.rtol)
    return [
        hull
        if done
        else planar.in_plane(s, c, hull, limits)
        if rank == 2
        else gaps.cut(hull, (), True)
        for c, hull, done in zip(directions, hulls, whole, strict=True)
    ]


def _carried(s: AffineImage, found: Interval, offset: float) -> Interval:
    """A range over an image's base, as that over the image."""
    low, high, first, last = (end + float(offset) for end in (*found, *found.inner))
    pieces = tuple((a + float(offset), b + float(offset)) for a, b in found.pieces)
    bottom, top = (None if end is None else s.matrix @ end + s.shift for end in found.witnesses)
    ends: Any = {"inner": (first, last), "pieces": pieces, "witnesses": (bottom, top)}
    return replace(found, low=low, high=high, **ends)


def _with_gap(s: Set, direction: Array, hull: Interval, rtol: float) -> Interval:
    gap = s.gap(direction) if (hull.low, hull.high) == (-np.inf, np.inf) else None
    if not gap:
        return hull
    rays = replace(hull, pieces=((-np.inf, gap[0]), (gap[1], np.inf)))
    return blurred(rays, s.frame.error, float(s.frame.scale(direction)), rtol)


def _along_line(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    """Read a one-dimensional set off its crossings, isolated points included."""
    start, step = s.frame.center, s.frame.basis[:, 0]
    line = chords.own_line(s)
    if line.is_empty:
        return [line] * len(directions)
    ends = [start + t * step if np.isfinite(t) else None for t in line]
    member = start + np.clip(0.0, *line.pieces[0]) * step
    found = []
    for offset, rate in zip(
        directions @ start, product(directions, step, FRAME_NOISE), strict=True
    ):
        if rate == 0:
            found.append(Interval(offset, offset, witnesses=(member, member)))
        else:
            image = Interval.union(np.sort(offset + rate * np.array(line.pieces)))
            image = replace(image, witnesses=(ends[int(rate < 0)], ends[int(rate > 0)]))
            found.append(blurred(image, s.frame.error, abs(rate), limits.rtol))
    return found
