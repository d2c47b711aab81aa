"""One set as seen in three coordinates."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from setgeom.arrays import Array, unit
from setgeom.measures.surface import is_hull_drawn, surface
from setgeom.plotting.layers import LIMITS, Layer, Look
from setgeom.sets.base import Set
from setgeom.sets.section import marginal

_LIGHT = unit(np.array([0.1, -0.6, 0.8]))
"""Towards the light, which is above and left of matplotlib's usual viewpoint."""


class Solid(Layer):
    """A view in three coordinates, drawn as a translucent surface."""

    @cached_property
    def view(self) -> Set:
        whole = list(self.coords) == list(range(self.region.dim))
        return self.region if whole else marginal(self.region, self.coords)

    @property
    def is_hull(self) -> bool:
        return is_hull_drawn(self.view)

    @property
    def bounds(self) -> Array | None:
        ends = np.ravel([extent.inner for extent in self.extents], order="F")
        if ends[0] > ends[3]:
            return np.full(6, np.nan)
        return ends if np.isfinite(ends).all() else None

    def draw(self, ax: Any, window: Array, look: Look, opacity: float) -> Line2D:
        color, seen = look[1]["color"], np.empty((0, 3))
        if self.bounds is None or not np.isnan(self.bounds).any():
            triangles = surface(self.view, None if self.fits(window) else window, LIMITS)
            sides = np.diff(triangles, axis=1) / (window[3:] - window[:3])
            normals = unit(np.cross(sides[:, 0], sides[:, 1]))
            light = (normals @ _LIGHT)[:, None]
            faces = np.array(to_rgb(color)) * (0.8 + 0.2 * light) + 0.45 * light.clip(0) ** 2
            # A surface has no outline to show it, so it needs more colour than a planar set.
            paint: Any = {"facecolors": faces.clip(0, 1), "alpha": opacity**0.5, "linewidths": 0}
            if not opacity:
                paint = {"facecolors": (0, 0, 0, 0), "edgecolors": color, "linewidths": 0.15}
            if len(triangles):
                # Smaller sets are painted last, or they would lose their colour inside larger ones.
                size = np.mean(np.ptp(triangles, axis=(0, 1)) / (window[3:] - window[:3]))
                ax.computed_zorder, paint["zorder"] = False, 5 - size
                ax.add_collection3d(Poly3DCollection(triangles, **paint))
            if self.view.frame.rank < 2 and self.fits(window):  # a segment or a point has no faces
                seen = np.unique(triangles.reshape(-1, 3), axis=0)
        ax.set_box_aspect(None, zoom=0.85)  # matplotlib leaves no room for the labels
        ax.tick_params(labelsize="small", pad=1)
        return ax.plot(*seen.T, color=color, linewidth=4, marker="." if len(seen) else "")[0]
