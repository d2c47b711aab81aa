"""Gaps in the range of c'x over an algebraic set in the plane."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from numpy.polynomial import Polynomial

from setgeom.arrays import Array, lengths
from setgeom.measures.gaps import covered, cut, hulls
from setgeom.results import Interval, Status, weakest
from setgeom.sets.base import Preimage, Set
from setgeom.sets.parallelotope import Box
from setgeom.sets.shape import Shape
from setgeom.solvers import lines
from setgeom.solvers.bounds import Limits
from setgeom.solvers.hotelling import sectors
from setgeom.solvers.hotelling.form import Hotelling, Passing
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import CANCELLED, STRICT

_FIBRES = 256
"""How many fibres are tried on a planar set whose critical values are not known."""
_MOST_CURVES = 60
"""The most inequalities whose pairs are all intersected."""


def in_plane(s: Set, direction: Array, hull: Interval, limits: Limits) -> Interval:
    """The range over an algebraic set with two coordinates in its frame.

    A fibre is a line on which c'x is constant. The set is cut along fibres that miss it, and the
    range over each slice is found and proved as any other is, so the gaps between them are proved.
    Of a quadratic system, fibres meet the set throughout a stretch between two critical values or
    nowhere in it, so one fibre from each shows that no gap is left. Other sets need `covered`.
    """
    frame = s.frame
    inner, offset = direction @ frame.basis, direction @ frame.center
    rate, turn = lengths(inner), np.array([inner, inner[::-1] * [-1, 1]]).T / lengths(inner)
    low, high = (np.array(hull.inner) - offset) / rate
    if not low < high:
        return replace(hull, is_hull=True)
    size = high - low if high - low < np.inf else 1.0
    low, high = low + limits.rtol * size, high - limits.rtol * size
    system = s.system and s.pulled_back(s.system, frame.center, frame.basis @ turn).normalized()
    is_known = system is not None and len(system.forms) + len(system.faces) <= _MOST_CURVES
    if system is not None and is_known:
        values = _critical_values(system)
    else:
        values = np.tan(np.linspace(np.arctan(low), np.arctan(high), _FIBRES)[1:-1])
    edges = np.concatenate([[low], np.unique(values[(low < values) & (values < high)]), [high]])
    outer, places = lines.probes(edges[None, np.isfinite(edges)])
    widths = np.diff(outer[0])
    places = places[0, (low < places[0]) & (places[0] < high) & (widths > STRICT * size)]
    starts = frame.outward(places[:, None] * turn[:, 0])
    missed = ~_meets(s, starts, frame.basis @ turn[:, 1])
    beside = np.pad(missed, 1)
    if isinstance(s, Shape) and isinstance(s.form, Passing):
        runs = np.flatnonzero(np.diff(beside)).reshape(-1, 2) - [0, 1]
        return _widened(s, s.form.test, direction, hull, places[runs].mean(axis=1), limits)
    missed &= ~(beside[:-2] & (beside[2:] | (not is_known)))  # a run of misses needs only its ends
    if not missed.any():
        return replace(hull, is_hull=not is_known)
    cuts = [-np.inf, *(offset + rate * places[missed]), np.inf]
    parts = []
    for ends in pairwise(cuts):
        part = s & Preimage(Box(ends[:1], ends[1:]), direction[None], np.zeros(1), None)
        (found,) = hulls(part, direction[None], limits)
        if not found.is_empty:
            # A bound that reaches a cut, or a slice with no member found, hides part of a gap.
            touches = -np.inf < ends[0] >= found.low or np.inf > ends[1] <= found.high
            proved = found.inner[0] <= found.inner[1] and not touches
            proved = proved and (
                is_known or covered(part, direction[None], [found], limits.rtol)[0]
            )
            start = max(found.low, ends[0], hull.low)
            end = max(start, min(found.high, ends[1], hull.high))
            parts.append(replace(found, low=start, high=end, pieces=(), is_hull=not proved))
    found = Interval.union(parts)
    status = weakest([hull.status, found.status]) if found.pieces[1:] else hull.status
    return cut(replace(hull, status=status), found.pieces, found.is_hull or not found.pieces[1:])


def _widened(
    s: Set, test: Hotelling, direction: Array, hull: Interval, places: Array, limits: Limits
) -> Interval:
    """The range over Hotelling's set, whose slices have no solver, from some fibres that miss it.

    Each fibre's gap is proved by `sectors.nearest`. The places are in the frame's units.
    """
    frame = s.frame
    inner, offset = direction @ frame.basis, direction @ frame.center
    rate, status = lengths(inner), hull.status
    bounds, attained, witnesses = [hull.low], [hull.inner[0]], [hull.witnesses[0]]
    for place in places:
        ends, points = sectors.nearest(test, inner / rate, place, limits)
        ends, points = offset + rate * ends, frame.outward(points)
        values = points @ direction
        if bounds[-1] <= ends[0] < ends[1] <= hull.high and np.isfinite(values).all():
            if np.abs(values - ends).max() > limits.rtol * np.ptp(ends):
                status = weakest([status, Status.BOUNDED])
            bounds, attained = [*bounds, *ends], [*attained, *values]
            witnesses += list(points)
    bounds, attained = [*bounds, hull.high], [*attained, hull.inner[1]]
    witnesses.append(hull.witnesses[1])
    parts = [
        Interval(low, high, inner=(first, last), witnesses=(bottom, top))
        for low, high, first, last, bottom, top in zip(
            *(ends[side::2] for ends in (bounds, attained, witnesses) for side in (0, 1)),
            strict=True,
        )
    ]
    is_whole = covered(s, np.tile(direction, (len(parts), 1)), parts, limits.rtol).all()
    return cut(replace(hull, status=status), Interval.union(parts).pieces, not is_whole)


def _meets(s: Set, starts: Array, step: Array) -> Array:
    """Which lines hold a member, if only at a crossing."""
    steps = np.broadcast_to(step, starts.shape)
    if not len(starts):
        return np.zeros(0, dtype=bool)
    edges, inside = s.chords(starts, steps)
    touched = s.inside(lines.along(starts, steps, np.where(np.isfinite(edges), edges, 0.0)))
    return np.asarray(inside.any(axis=1) | touched.reshape(edges.shape).any(axis=1))


def _critical_values(system: Quadratics) -> Array:
    """Every x at which a root in y appears, escapes or meets another, and perhaps some more.

    Each curve is ay² + b(x)y + c(x) = 0. These x are roots of b, c, a discriminant or a resultant.
    The real parts of complex roots are kept, as rounding can turn a double root complex.
    """
    curves = [
        (m[1, 1], Polynomial(2 * m[1, [2, 0]]), Polynomial([m[2, 2], 2 * m[0, 2], m[0, 0]]))
        for m in system.forms
    ]
    curves += [(0.0, Polynomial(f[1:2]), Polynomial(f[[2, 0]])) for f in system.faces]
    found = [p for a, b, c in curves for p in (b, c, b * b - 4 * a * c)]
    for (a, b, c), (d, e, f) in combinations(curves, 2):
        found += [b * f - c * e, (a * f - c * d) ** 2 - (a * e - b * d) * (b * f - c * e)]
    roots = [p.trim(CANCELLED * np.abs(p.coef).max()).roots().real for p in found]
    return np.concatenate([[], *roots])
