"""What a picture of sets shows, read once from the caller's arguments."""

from collections.abc import Mapping
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes

from setgeom import names as naming
from setgeom.arrays import Array, as_array
from setgeom.errors import InputError
from setgeom.plotting import style
from setgeom.quantities import reading
from setgeom.sets.base import Set

_MARKERS = {"Estimate": "+", "True value": "*"}
_SPARE_MARKERS = "xD^sv"
_MARKED = WeakKeyDictionary[Any, dict[str, str]]()
"""For each figure, the marker of every other labelled point in it."""
_RESOLVABLE = 1e-13
"""The least span that an axis can show, as a share of its values."""


class Scene:
    """The labelled sets, the coordinates to show, their titles, and the marked points in them."""

    def __init__(
        self,
        given: Any,
        coords: Any,
        estimate: Any,
        truth: Any,
        points: Any,
        colors: Any,
        fill: Any,
        axis_labels: Any,
    ) -> None:
        if isinstance(given, Mapping):
            labels, sets = list(map(str, given)), list(given.values())
        else:
            sets = list(given) if isinstance(given, list | tuple) else [given]
            numbered = [f"Set {index + 1}" for index in range(len(sets))] if sets[1:] else ["Set"]
            labels = [getattr(s, "label", None) or n for s, n in zip(sets, numbered, strict=False)]
        if not sets or not all(isinstance(s, Set) for s in sets):
            raise InputError("give a set, a list of sets or a mapping from labels to sets")
        if len(dims := {s.dim for s in sets}) > 1:
            raise InputError(f"sets of dimensions {sorted(dims)} cannot share a picture")
        if not hasattr(points, "keys") and points is not None:
            raise InputError('points must map labels to points, as in {"Null": [0, 0]}')
        names, dim = reduce(naming.common_names, (s.names for s in sets)), sets[0].dim
        kept = list(range(dim)) if coords is None else naming.coordinates(coords, names, dim)
        shown = [(names or naming.default_names(dim))[axis] for axis in kept]
        marks = {}  # a point has all the coordinates, or only those that are shown
        for label, point in {"Estimate": estimate, "True value": truth, **(points or {})}.items():
            if point is None:
                continue
            if len(kept) < dim and not hasattr(point, "keys") and np.size(point) == len(kept):
                marks[label] = as_array(point, "a marked point", (len(kept),))[None]
            else:
                marks[label] = reading.points(point, names, dim)[0][:, kept]
        self.labels, self.sets, self.coords, self.marks = labels, sets, kept, marks
        self.titles = style.titles(shown, axis_labels)
        self.colors = style.check_colors(colors, labels)
        self.opacity = style.opacity(fill, 0.06 + 0.16 / len(sets) ** 2)

    def title(self, kind: str, narrow: bool = False) -> str:
        """The level, if the sets share one, and what `kind` of view this is."""
        alpha, *others = {region.alpha for region in self.sets}
        level = "" if others or alpha is None else f"{100 * max(0, 1 - alpha):.6g}% confidence "
        subject = f"{level}set{'s' * (len(self.sets) > 1)}"
        if kind == "set":
            return subject if level else f"The {subject}"
        separator = ":\n" if narrow or " of " in kind else ": "
        return subject + separator + kind if level else kind.capitalize()

    def mark(self, ax: Axes, axes: Any = slice(None)) -> list[Any]:
        """Mark the points, in some of the coordinates that are shown."""
        handles, known = [], _MARKED.setdefault(ax.get_figure(root=True), {})
        for label, point in self.marks.items():
            spare = _SPARE_MARKERS[len(known) % len(_SPARE_MARKERS)]
            marker = _MARKERS.get(label) or known.setdefault(label, spare)
            look: Any = {"color": "black", "ms": 8 if label in _MARKERS else 5, "zorder": 10}
            handles += ax.plot(*point[:, axes].T, marker, label=style.display(label), **look)
        return handles


def span(values: Array) -> tuple[float, float]:
    """Axis limits that take in the values, with a margin."""
    values = values[~np.isnan(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    margin = 0.06 * (high - low) if high - low > _RESOLVABLE * abs(high) else abs(high) / 10 or 1
    return low - margin, high + margin


def open_frame(ax: Axes) -> None:
    """Keep the frame off the window's edge, where it would seem to close a set that is cut."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_position(("outward", 6))
