"""One set as seen in one plane: its shape, what that shape is, and how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.measures.polygon.measure import geometry, is_hull_only, planar
from setgeom.measures.project import ranges
from setgeom.plotting.style import plain, stroke
from setgeom.results import Status, weakest
from setgeom.sets.base import AffineImage, Intersection, Set
from setgeom.sets.section import Section
from setgeom.solvers.bounds import Limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

LIMITS = Limits(rtol=1e-3)
"""Finer than print can show."""
_TOUCHING = 1e-6
"""A vertex this near the window's edge, as a share of its size, lies on it."""


@dataclass(frozen=True, eq=False)
class Layer:
    """The view of `region` in two of its coordinates."""

    label: str
    region: Set
    coords: Sequence[int]

    @cached_property
    def plane(self) -> Set:
        return planar(self.region, self.coords)

    @cached_property
    def whole(self) -> Any:
        """The geometry, or None if the set is unbounded."""
        return geometry(self.plane, None, LIMITS)

    @cached_property
    def status(self) -> Status:
        """How well the view's extent is known."""
        return weakest(extent.status for extent in ranges(self.plane, np.eye(2), LIMITS))

    @property
    def kind(self) -> str:
        """What the picture shows: the "set" itself, or what was derived from it."""
        region = self.region
        lossy = isinstance(region, AffineImage) and not region.is_faithful
        words = ["convex hull"] * is_hull_only(self.plane)
        words += ["projection"] * (region.dim > 2 or lossy) + ["slice"] * _is_slice(region)
        return " of ".join(words) or "set"

    def draw(self, ax: "Axes", window: Array, index: int, opacity: float) -> "Line2D":
        """Draw the part in the window, and return the outline, which stands for it in a legend."""
        import shapely
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path

        box, style = shapely.box(*window), stroke(index)
        fits = self.whole is not None and (self.whole.is_empty or box.covers(self.whole))
        shape = self.whole if fits else geometry(self.plane, window, LIMITS)
        parts = shapely.get_parts(shape)
        rings = [np.array(ring.coords) for ring in shapely.get_rings(parts)]
        if rings:
            path = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
            ax.add_patch(PathPatch(path, facecolor=style["color"], alpha=opacity, linewidth=0))
        curves = [np.array(part.coords) for part in parts if part.geom_type == "LineString"]
        for ring in rings:
            curves += [ring] if fits else _open_up(ax, ring, window, index)
        gapped = [piece for curve in curves for piece in (curve, np.full((1, 2), np.nan))]
        (line,) = ax.plot(*np.vstack(gapped[:-1] or [np.empty((0, 2))]).T, linewidth=1.6, **style)
        for point in (part for part in parts if part.geom_type == "Point"):
            ax.plot(point.x, point.y, "o", color=style["color"], markersize=5)
        return line

    def caption(self, window: Array, stated: str | None) -> str:
        """The legend's entry, which adds whatever the title has not `stated`."""
        import shapely

        remarks = [self.kind] * (self.kind != stated)
        if self.whole is None:
            remarks.append("unbounded")
        elif self.whole.is_empty:
            remarks.append("empty")
        elif not shapely.box(*window).covers(self.whole):
            remarks.append("clipped")
        if self.status != Status.EXACT:
            remarks.append(f"extent not proved: {self.status}")
        return plain(f"{self.label} ({', '.join(remarks)})" if remarks else self.label)


def landmarks(layers: Sequence[Layer]) -> Array:
    """Points that a picture should take in, with NaN for a coordinate that could be anything."""
    points = []
    # A half-plane has no size of its own, and must not dwarf a set that has.
    unsized = all(layer.whole is None for layer in layers)
    for layer in layers:
        frame = layer.plane.frame
        if layer.whole is not None:
            points.append(np.reshape(layer.whole.bounds, (2, 2)))
        else:
            spread = np.outer([-3, 3], lengths(frame.basis)) * (frame.natural or unsized)
            matters = np.vstack([frame.inverse, frame.normals]).any(axis=0)
            points.append(np.where(matters, frame.center + spread, np.nan))
    return np.vstack(points)


def _is_slice(s: Set) -> bool:
    if isinstance(s, Intersection):
        return any(map(_is_slice, s.parts))
    return isinstance(s, Section) or isinstance(s, AffineImage) and _is_slice(s.base)


def _open_up(ax: "Axes", ring: Array, window: Array, index: int) -> list[Array]:
    """The stretches of a ring that are true boundary. Each cut gets an outward arrowhead."""
    size = np.tile(window[2:] - window[:2], 2)
    touches = np.abs(np.tile(ring, 2) - window) < _TOUCHING * size
    cuts = touches[:-1] & touches[1:]
    for edge, side in zip(*np.nonzero(cuts), strict=True):
        # Sets that share a cut put their arrowheads at different places along it.
        place = ring[edge] + (0.2 + (0.3 + 0.23 * index) % 0.6) * (ring[edge + 1] - ring[edge])
        ax.plot(*place, "<v>^"[side], color=stroke(index)["color"], markersize=5, clip_on=False)
    return [run for run in np.split(ring, 1 + np.flatnonzero(cuts.any(axis=1))) if len(run) > 1]
