"""Where a planar set lies: the parallelogram in which to trace it.

A parallelogram is a `Frame`, in whose coordinates it is the square [-1, 1]².
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from setgeom.arrays import Array, lengths, nonzero
from setgeom.measures.polygon import convex
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.smooth.region import FAR
from setgeom.solvers.tolerance import roundoff

_NODES = 8
"""An extent needs only rough bounds, so it hardly branches."""


def parallelogram(center: Array, axes: Array) -> Frame:
    return replace(Frame.identity(center), basis=axes, inverse=np.linalg.inv(axes))


def enlarged(domain: Frame, factor: float) -> Frame:
    return parallelogram(domain.center, domain.basis * factor)


def narrowed(window: Array, points: Array) -> Array:
    """A window, less what lies far from some points, unless that leaves nothing."""
    spans = np.ptp(points, axis=0)
    low = np.maximum(window[:2], points.min(axis=0) - spans)
    high = np.minimum(window[2:], points.max(axis=0) + spans)
    return np.append(low, high) if (low < high).all() else window


@dataclass(frozen=True)
class Extent:
    """The support of a set in the eight compass directions of a chart, and the members found."""

    chart: Frame
    directions: Array
    bounds: Bounds
    members: Array

    @classmethod
    def of(cls, s: Set, chart: Frame) -> "Extent":
        """Measure in a chart, and again along the set's own axes if it is thin in that chart."""
        first = cls._take(s, chart, 1e-2, np.empty((0, 2)))
        if not first.is_attained:
            return first
        points = chart.inward(first.members)
        center, size = points.mean(axis=0), nonzero(np.ptp(points, axis=0))
        if convex.area(points / size) > 0.2 and size.min() > max(1e-3 * size.max(), 0.1):
            return first
        turn = np.linalg.svd((points - center) / size)[2].T
        aligned = parallelogram(chart.outward(center), chart.basis * size @ turn)
        return cls._take(s, aligned, Limits.rtol, first.members)

    @classmethod
    def _take(cls, s: Set, chart: Frame, rtol: float, known: Array) -> "Extent":
        directions = convex.compass(8) @ chart.inverse
        bounds = s.reach(directions, Limits(rtol, _NODES))
        # A search that has run away leaves no edge to draw.
        bounds.escape(np.isinf(bounds.upper) & (lengths(s.frame.inward(bounds.points)) >= FAR / 2))
        members = np.vstack([bounds.points[np.isfinite(bounds.lower)], known])
        if len(members):
            best = members[(directions @ (members - chart.center).T).argmax(axis=1)]
            bounds.improve(Bounds.attained(directions, best))
        return cls(chart, directions, bounds, members)

    @property
    def is_attained(self) -> bool:
        """Whether every direction has a witness."""
        return bool(np.isfinite(self.bounds.lower).all())

    @property
    def is_proved(self) -> bool:
        """Whether the set is proved to be bounded."""
        return bool(np.isfinite(self.bounds.upper[::2]).all())

    def wide_axes(self, frame: Frame, levels: Array, share: float) -> Array:
        """The chart's axes, as rows, along which `levels` span over a share of a frame's scale."""
        normals = self.chart.inverse
        # Each of two levels rounds a member (3 terms), a normal (3) and their product (2).
        rounding = 2 * roundoff(3 + 3 + 2) * np.abs(normals) @ np.abs(self.members).max(axis=0)
        noise = share * frame.natural * frame.scale(normals) + rounding
        return self.chart.basis.T[levels[[0, 2]] + levels[[4, 6]] > noise]

    def box(self, levels: Array, margin: float) -> Frame:
        """The parallelogram whose sides lie a little beyond these support values."""
        sides = levels[::2] - self.directions[::2] @ self.chart.center
        half = (sides[:2] + sides[2:]) / 2
        center = self.chart.outward(sides[:2] - half)
        return parallelogram(center, self.chart.basis * half * (1 + margin))

    def domain(self, window: Array) -> Frame:
        """A parallelogram that fits closely round the part of the set in a window."""
        upper, low, high = self.bounds.upper, window[:2], window[2:]
        if self.is_proved:
            whole = self.box(upper, 0.01)
            corners = whole.outward(convex.SQUARE)
            if ((low <= corners) & (corners <= high)).all():
                return whole
            window = narrowed(window, corners)
            low, high = window[:2], window[2:]
        view = parallelogram((low + high) / 2, np.diag(high - low) * 0.501)
        room = convex.clipped(self.directions @ view.basis, upper - self.directions @ view.center)
        if not 0 < convex.area(room) < 1:
            return view
        corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.multipoints(room)))
        axes = (corners[[1, 3]] - corners[0]).T * 0.505
        return parallelogram(view.outward(corners[:4].mean(axis=0)), view.basis @ axes)
