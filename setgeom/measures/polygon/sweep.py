"""The part of a set that lies in the square [-1, 1]², traced from its vertical chords.

Lines are added where the outline bends, where it turns a corner and where the number of chords
changes. Between two such changes each chord sweeps out a simple strip, and the strips are joined.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from setgeom.arrays import Array, nonzero

_CORNER = 0.15
"""The turn, in radians, above which a vertex may hide a corner."""

_NOISE = 200
"""So many changes in the number of chords are noise, which closer lines would only multiply."""


@dataclass(frozen=True)
class Sweep:
    """How to question a set, and how hard.

    `crossings(x)` gives the y at which membership may change on each vertical line, padded with
    NaN. Nothing narrower than `finest` is resolved. A slab between two lines is cut in at most
    `fan` parts at a time, and at most `max_lines` lines are drawn.
    """

    crossings: Callable[[Array], Array]
    inside: Callable[[Array], Array]
    finest: float
    fan: int
    max_lines: int

    def chords(self, x: Array) -> Array:
        """The lower and upper ends of the chords on each line in turn, padded with NaN."""
        rim = np.ones((len(x), 1))
        edges = np.sort(np.hstack([-rim, self.crossings(x).clip(-1, 1), rim]), axis=1)
        edges[:, 1:][np.diff(edges, axis=1) < 1e-3 * self.finest] = np.nan
        edges.sort(axis=1)
        spans = np.diff(edges, axis=1)
        line, stretch = np.nonzero(~np.isnan(spans))
        for share in (0.41, 0.73):  # one probe alone could be the point where a tangent touches
            y = edges[line, stretch] + share * spans[line, stretch]
            kept = self.inside(np.column_stack([x[line], y])) if line.size else line
            line, stretch = line[kept], stretch[kept]
        member = np.zeros((len(x), edges.shape[1] + 1), dtype=bool)
        member[line, stretch + 1] = True
        change = member[:, 1:] != member[:, :-1]
        return np.sort(np.where(change, edges, np.nan), axis=1)[:, : change.sum(axis=1).max()]

    def trace(self, x: Array, rtol: float) -> Any:
        """The geometry, with an error in its area below `rtol`, starting from the lines at `x`."""
        x = np.unique(np.append(x[np.abs(x) < 1], [-1.0, 1.0]))
        x = x[np.append(True, np.diff(x) > self.finest)]
        ends = self.chords(x)
        while (new := self._next_lines(x, ends, rtol)).size:
            order = np.argsort(np.append(x, new))
            x, ends = np.append(x, new)[order], _stack(ends, self.chords(new))[order]
        slack = min(self.finest, rtol / 100)  # the most that a vertex is moved or left out
        shape = self._join(*_rounded(x, ends, slack))
        return shapely.simplify(shape, slack, preserve_topology=False)

    def _next_lines(self, x: Array, ends: Array, rtol: float) -> Array:
        width, changes = np.diff(x), _changes(ends)
        slopes, bends = _differences(x, ends)
        # A parabola with second divided difference D leaves its chord by the area D width³ / 6.
        roots = width * np.cbrt(_beside(bends) / 6)
        heights = np.nansum(ends[:, 1::2] - ends[:, ::2], axis=1)
        allowed = 0.1 * rtol * np.trapezoid(heights, x)
        # The fewest lines that meet the allowance leave the same error in every slab.
        wanted = np.sqrt(roots.sum() ** 3 / nonzero(allowed))
        parts = np.ceil(0.9 * min(wanted, self.max_lines / 2) * roots / nonzero(roots.sum()))
        sharp = changes | (_beside(np.diff(np.arctan(slopes), axis=0)) > _CORNER)
        if changes.sum() < _NOISE:
            parts[sharp] = self.fan
        extra = np.where(width > self.finest, parts.clip(1, self.fan) - 1, 0).astype(int)
        widest = np.argsort(-width)
        extra[widest[np.cumsum(extra[widest]) > self.max_lines - len(x)]] = 0
        slab = np.repeat(np.arange(len(width)), extra)
        place = 1 + np.arange(len(slab)) - np.searchsorted(slab, slab)
        return x[slab] + width[slab] * place / (extra[slab] + 1)

    def _join(self, x: Array, ends: Array) -> Any:
        jumps = (np.abs(np.diff(ends, axis=0)) > self.finest**0.25).any(axis=1)
        breaks = 1 + np.flatnonzero(_changes(ends) | jumps & (np.diff(x) <= self.finest))
        # Strips on either side of a break meet halfway, at the very same x, and so merge.
        seams = [-1.0, *(x[breaks - 1] + x[breaks]) / 2, 1.0]
        strips = []
        for (first, last), seam in zip(
            pairwise([0, *breaks, len(x)]), pairwise(seams), strict=True
        ):
            across = np.concatenate([seam[:1], x[first:last], seam[1:]])
            rows = ends[np.arange(first - 1, last + 1).clip(first, last - 1)]
            for low, high in rows[:, ~np.isnan(rows[0])].T.reshape(-1, 2, len(rows)):
                ring = np.append(across, across[::-1]), np.append(low, high[::-1])
                strips.append(shapely.polygons(np.column_stack(ring)))
        return shapely.union_all(strips)


def _changes(ends: Array) -> Array:
    """Which slabs have different numbers of chords on their two sides."""
    return np.diff(np.isnan(ends).sum(axis=1)) != 0


def _differences(x: Array, ends: Array) -> tuple[Array, Array]:
    """The first and second divided differences of each curve, with NaN across a change."""
    slopes = np.diff(ends, axis=0) / np.diff(x)[:, None]
    slopes[_changes(ends)] = np.nan
    return slopes, np.diff(slopes, axis=0) / (x[2:] - x[:-2])[:, None]


def _rounded(x: Array, ends: Array, slack: float) -> tuple[Array, Array]:
    """Put two more vertices in each slab, so that its sides enclose the area of their arcs.

    An arc bends by the harmonic mean of the bends at its ends, which a corner cannot inflate.
    """
    width = np.diff(x)[:, None]
    bends = np.pad(np.nan_to_num(_differences(x, ends)[1]), ((1, 1), (0, 0)))
    left, right = bends[:-1], bends[1:]
    sag = np.maximum(left * right, 0) / nonzero(left + right) * width**2 / 2
    slab = np.flatnonzero((np.abs(sag) > slack).any(axis=1)).repeat(2)
    share = np.resize([1 / 3, 2 / 3], len(slab))
    inner = ends[slab] + share[:, None] * (ends[slab + 1] - ends[slab]) - sag[slab]
    inner = np.sort(inner.clip(-1, 1), axis=1)
    places = x[slab] + share * width[slab, 0]
    return np.insert(x, slab + 1, places), np.insert(ends, slab + 1, inner, axis=0)


def _beside(values: Array) -> Array:
    """For each slab, the largest magnitude on its two lines, given values on the inner lines."""
    largest = np.concatenate([[0], np.fmax.reduce(np.abs(values), axis=1, initial=0), [0]])
    return np.maximum(largest[:-1], largest[1:])


def _stack(first: Array, second: Array) -> Array:
    rows = np.full((len(first) + len(second), max(first.shape[1], second.shape[1])), np.nan)
    rows[: len(first), : first.shape[1]], rows[len(first) :, : second.shape[1]] = first, second
    return rows
