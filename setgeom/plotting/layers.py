"""One set as seen in some coordinates: its shape, what that shape is, and how it is drawn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from setgeom.arrays import Array, lengths
from setgeom.errors import NoMemberError
from setgeom.measures.polygon.measure import geometry, is_hull_only, planar
from setgeom.measures.project import ranges
from setgeom.plotting.style import display, spaced_ticks
from setgeom.results import Interval, Status, weakest
from setgeom.sets.base import AffineImage, Intersection, Set
from setgeom.sets.section import Section
from setgeom.solvers.bounds import Limits

Look: TypeAlias = tuple[int, dict[str, Any]]
"""A series' place in its figure, and its stroke."""

LIMITS = Limits(rtol=1e-3)
"""Finer than print can show."""
_TOUCHING = 1e-6
"""A vertex this near the window's edge, as a share of its size, lies on it."""


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    """The view of `region` in some of its coordinates."""

    label: str
    region: Set
    coords: Sequence[int]

    @property
    @abstractmethod
    def view(self) -> Set:
        """The set in the coordinates that are shown."""

    @property
    @abstractmethod
    def bounds(self) -> Array | None:
        """The lows and then the highs: NaN if the set is empty, and None if it is unbounded."""

    @abstractmethod
    def draw(self, ax: Any, window: Array, look: Look, opacity: float) -> Line2D:
        """Draw the part in the window, and return the line that stands for it in a legend."""

    @cached_property
    def extents(self) -> list[Interval]:
        return ranges(self.view, np.eye(len(self.coords)), LIMITS)

    @property
    def is_hull(self) -> bool:
        return is_hull_only(self.view)

    @property
    def kind(self) -> str:
        """What the picture shows: the "set" itself, or what was derived from it."""
        region = self.region
        lossy = isinstance(region, AffineImage) and not region.is_faithful
        words = ["convex hull"] * self.is_hull
        words += ["projection"] * (region.dim > len(self.coords) or lossy)
        return " of ".join(words + ["slice"] * _is_slice(region)) or "set"

    def fits(self, window: Array) -> bool:
        """Whether the window holds the whole set."""
        outward = np.repeat([-1, 1], len(self.coords))
        return self.bounds is not None and not (outward * (self.bounds - window) > 0).any()

    def caption(self, window: Array, stated: str | None) -> str:
        """The legend's entry, which adds whatever the title has not `stated`."""
        remarks = [self.kind] * (self.kind != stated)
        if self.bounds is None:
            remarks.append("unbounded")
        elif np.isnan(self.bounds).any():
            is_empty = any(extent.is_empty for extent in self.extents)
            remarks.append("empty" if is_empty else "no member found: give a start inside it")
        elif not self.fits(window):
            remarks.append("clipped")
        if (status := weakest(extent.status for extent in self.extents)) != Status.EXACT:
            remarks.append(f"extent not proved: {status}")
        return display(self.label) + (f" ({', '.join(remarks)})" if remarks else "")


class Outline(Layer):
    """A view in two coordinates."""

    @cached_property
    def view(self) -> Set:
        return planar(self.region, self.coords)

    @cached_property
    def whole(self) -> Any:
        """The geometry, or None if the set is unbounded."""
        return self._within(None)

    def _within(self, window: Array | None) -> Any:
        try:
            return geometry(self.view, window, LIMITS)
        except NoMemberError:
            return shapely.Polygon()

    @property
    def bounds(self) -> Array | None:
        return None if self.whole is None else np.array(self.whole.bounds)

    def draw(self, ax: Any, window: Array, look: Look, opacity: float) -> Line2D:
        fits, style = self.fits(window), look[1]
        shape = self.whole if fits else self._within(window)
        parts = shapely.get_parts(shape)
        rings = [np.array(ring.coords) for ring in shapely.get_rings(parts)]
        if rings and opacity:
            path = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
            ax.add_patch(PathPatch(path, facecolor=style["color"], alpha=opacity, linewidth=0))
        curves = [np.array(part.coords) for part in parts if part.geom_type == "LineString"]
        for ring in rings:
            curves += [ring] if fits else _open_up(ax, ring, window, look)
        gapped = [piece for curve in curves for piece in (curve, np.full((1, 2), np.nan))]
        (line,) = ax.plot(*np.vstack(gapped[:-1] or [np.empty((0, 2))]).T, linewidth=1.6, **style)
        for point in (part for part in parts if part.geom_type == "Point"):
            ax.plot(point.x, point.y, "o", color=style["color"], markersize=5)
        return line


def panel(
    ax: Axes, layers: Sequence[Layer], window: Array, looks: list[Look], opacity: float
) -> list[Any]:
    """Draw the layers in a window, and return the lines that stand for them."""
    lines = [
        layer.draw(ax, window, look, opacity) for layer, look in zip(layers, looks, strict=True)
    ]
    for axis, ends in zip("xyz", window.reshape(2, -1).T, strict=False):
        ax.set(**{f"{axis}lim": ends})
        spaced_ticks(getattr(ax, f"{axis}axis"))
    return lines


def landmarks(layers: Sequence[Layer]) -> Array:
    """Points that a picture should take in, with NaN for a coordinate that could be anything."""
    points = []
    # A half-plane has no size of its own, and must not dwarf a set that has.
    unsized = all(layer.bounds is None for layer in layers)
    for layer in layers:
        frame = layer.view.frame
        if layer.bounds is not None:
            points.append(layer.bounds.reshape(2, -1))
        else:
            spread = np.outer([-3, 3], lengths(frame.basis)) * (frame.natural or unsized)
            matters = np.vstack([frame.inverse, frame.normals]).any(axis=0)
            points.append(np.where(matters, frame.center + spread, np.nan))
    return np.vstack(points)


def _is_slice(s: Set) -> bool:
    if isinstance(s, Intersection):
        return any(map(_is_slice, s.parts))
    return isinstance(s, Section) or isinstance(s, AffineImage) and _is_slice(s.base)


def _open_up(ax: Axes, ring: Array, window: Array, look: Look) -> list[Array]:
    """The stretches of a ring that are true boundary. Each cut gets an outward arrowhead."""
    (index, style), size = look, np.tile(window[2:] - window[:2], 2)
    touches = np.abs(np.tile(ring, 2) - window) < _TOUCHING * size
    cuts = touches[:-1] & touches[1:]
    for edge, side in zip(*np.nonzero(cuts), strict=True):
        # Sets that share a cut put their arrowheads at different places along it.
        place = ring[edge] + (0.2 + (0.3 + 0.23 * index) % 0.6) * (ring[edge + 1] - ring[edge])
        ax.plot(*place, "<v>^"[side], color=style["color"], markersize=5, clip_on=False)
    return [run for run in np.split(ring, 1 + np.flatnonzero(cuts.any(axis=1))) if len(run) > 1]
