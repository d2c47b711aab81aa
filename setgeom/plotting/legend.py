"""Legends that cover nothing and stay on the page.

A legend lies below its panel or its figure, and is set afresh for the width at which it is drawn.
A layout engine makes room for it. Without one, the panel draws back to do so.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import PlaceHolderLayoutEngine
from matplotlib.legend import Legend
from matplotlib.offsetbox import VPacker
from matplotlib.transforms import Bbox

from setgeom.plotting.style import inches, wrapped

_TALLEST = 0.48
"""The share of its panel's or figure's height above which a legend takes smaller type."""
_POINTS_PER_INCH = 4.0
"""The largest type for each inch of a panel's share of the page, at which our titles still fit."""
_SHRINKING = 0.92 ** np.arange(12)
_SPARE = 0.04
"""The share of the width that is left free, so that small moves of a layout change nothing."""


def add_legend(parent: Any, handles: Sequence[Any], labels: Sequence[str], choice: Any) -> None:
    """Give an Axes or a Figure its legend: ours for True, or else matplotlib's as chosen."""
    size = FontProperties(size="small").get_size()
    if isinstance(parent, Axes):
        size = min(size, _limit_type(parent))
        if parent.get_axes_locator() is None:
            parent.set_axes_locator(Room(parent))
    if choice is True and isinstance(parent, Axes):
        parent.legend_ = Key(parent, handles, labels, size, "upper center")
    elif choice is True:
        parent.legends.append(Key(parent, handles, labels, size, "outside lower center"))
    elif choice is not False:
        options = choice if isinstance(choice, Mapping) else {"loc": choice}
        parent.legend(handles, labels, **{"fontsize": size, **options})


def _limit_type(ax: Any) -> float:
    """Shrink the writing of a panel that is too narrow for it, and return the largest size."""
    largest = _POINTS_PER_INCH * inches(ax)
    for text in ax.title, ax.xaxis.label, ax.yaxis.label, ax.xaxis.offsetText, ax.yaxis.offsetText:
        text.set_size(min(text.get_size(), largest))
    for text in ax.texts:
        text.set_size(min(text.get_size(), 0.8 * largest))
    for axis in ax.xaxis, ax.yaxis:
        if axis.majorTicks[0].label1.get_size() > largest:
            axis.set_tick_params(labelsize=largest)
    return largest


class Key(Legend):
    """A legend that picks its columns, line breaks and size of type to suit the room."""

    def __init__(
        self, parent: Any, handles: Sequence[Any], labels: Sequence[str], size: float, loc: Any
    ) -> None:
        spacing: Any = {"handletextpad": 0.5, "columnspacing": 1.2, "borderaxespad": 0.2}
        super().__init__(parent, handles, labels, loc=loc, fontsize=size, frameon=False, **spacing)
        box: Any = self.get_children()[0]
        self.columns = box.get_children()[-1]
        self.entries = [
            item for part in self.columns.get_children() for item in part.get_children()
        ]
        self.written, self.set_as = list(labels), list(labels)
        self.fitted_to = np.zeros(2)

    def get_bbox_to_anchor(self) -> Any:
        if not self.isaxes:
            return super().get_bbox_to_anchor()
        ax: Any = self.parent
        around, own = decorated(ax), _place(ax)  # a fixed aspect narrows the Axes, not its place
        left = min(max(around.x0, limits(ax).x0), own.x0)
        return Bbox.from_extents(left, around.y0 - 1, own.x1, around.y0)

    def get_window_extent(self, renderer: Any = None) -> Any:
        self._fit(renderer)
        return super().get_window_extent(renderer)

    def get_tightbbox(self, renderer: Any = None) -> Any:
        return self.get_window_extent(renderer)

    def draw(self, renderer: Any) -> None:
        self._fit(renderer)
        super().draw(renderer)

    def remove(self) -> None:
        parent: Any = self.parent
        if self.isaxes:
            parent.legend_ = None
        else:
            parent.legends.remove(self)

    def _fit(self, renderer: Any) -> None:
        figure: Any = self.figure
        spec = self.axes.get_subplotspec() if self.axes else None
        share = len(spec.rowspan) / spec.get_gridspec().nrows if spec else 1.0
        room = np.array([self.get_bbox_to_anchor().width, _TALLEST * share * figure.bbox.height])
        if np.allclose(room / figure.dpi, self.fitted_to, rtol=_SPARE, atol=0):
            return
        self.fitted_to, size = room / figure.dpi, self.prop.get_size_in_points()
        for row, text in enumerate(self.texts):  # a user may have reworded an entry
            if text.get_text() != self.set_as[row]:
                self.written[row] = text.get_text()
        for factor in _SHRINKING:
            self._arrange(renderer, (1 - _SPARE) * room[0], factor * size)
            if super().get_window_extent(renderer).height <= room[1]:
                break
        self.set_as = [text.get_text() for text in self.texts]

    def _arrange(self, renderer: Any, width: float, size: float) -> None:
        """Break the entries that are too wide, and take as many columns as fit."""
        em = self.prop.get_size_in_points() * self.figure.dpi / 72
        width -= 2 * self.borderpad * em
        handle, widths = (self.handlelength + self.handletextpad) * em, []
        for text, label in zip(self.texts, self.written, strict=True):
            text.set(text=label, fontsize=size)
            length = max(map(len, label.split("\n")))
            while (taken := handle + text.get_window_extent(renderer).width) > width and length > 1:
                length = max(1, min(length - 1, int(length * (width / taken) ** 0.5)))
                text.set_text(wrapped(label, length))
            widths.append(taken)
        count = len(widths)
        for rows in range(1, count + 1):
            taken = sum(max(widths[first : first + rows]) for first in range(0, count, rows))
            if taken + (math.ceil(count / rows) - 1) * self.columnspacing * em <= width:
                break
        self.columns.get_children()[:] = [
            VPacker(0, 0.35 * size, align="baseline", children=self.entries[first : first + rows])
            for first in range(0, count, rows)
        ]
        self.columns.set_figure(self.figure)


class Room:
    """Places an Axes, where no layout engine does, so that what is written round it fits."""

    def __init__(self, ax: Axes) -> None:
        self.get_subplotspec = ax.get_subplotspec  # `tight_layout` asks the locator for this

    def __call__(self, ax: Any, renderer: Any) -> Bbox:
        engine = ax.get_figure(root=True).get_layout_engine()
        given = ax.get_position(original=True)
        if not (engine is None or isinstance(engine, PlaceHolderLayoutEngine)):
            return given
        row = [
            other
            for other in ax.figure.axes
            if isinstance(other.get_axes_locator(), Room)
            and other.figure is ax.figure
            and np.allclose(other.get_position(original=True).intervaly, given.intervaly)
        ]
        places = {other: _drawn_back(other, renderer) for other in {ax, *row}}
        bottom = max(place.y0 for place in places.values())  # panels in a row stay level
        for other, place in places.items():
            place.y1 = min(each.y1 for each in places.values())
            place.y0 = min(bottom, place.y1 - 0.2 * given.height)
            other.apply_aspect(place)
        return places[ax]


def decorated(ax: Any, renderer: Any = None) -> Bbox:
    """The extent of an Axes with its ticks, axis labels and text, in pixels."""
    axes = [ax.xaxis, ax.yaxis, *([ax.zaxis] if ax.name == "3d" else [])]
    parts = [part.get_tightbbox(renderer) for part in (*axes, *ax.texts) if part.get_visible()]
    return Bbox.union([ax.bbox, *(part for part in parts if part and part.width)])


def limits(ax: Any) -> Bbox:
    """How far the writing round an Axes may go: to the edge of the page, or to a neighbour."""
    figure, gap = ax.figure, 0.04 * ax.figure.dpi
    own = _place(ax)
    left, bottom, right, top = figure.bbox.padded(-gap).extents
    for other in (other for other in figure.axes if other.figure is figure and other is not ax):
        box = _place(other)
        above, beside = np.minimum(box.p1, own.p1) - np.maximum(box.p0, own.p0) > 1
        if beside and box.x1 <= own.x0:
            left = max(left, box.x1 + 2 * gap)
        elif beside and box.x0 >= own.x1:
            writing = other.bbox.x0 - decorated(other).x0
            right = min(right, max(own.x1, box.x0 - writing - gap))
        elif above and box.y1 <= own.y0:
            title = other.title.get_window_extent().height + 2 * gap if other.get_title() else 0
            bottom = max(bottom, box.y1 + gap + title)
    return Bbox.from_extents(left, bottom, right, top)


def _place(ax: Any) -> Bbox:
    """The pixels that an Axes was given."""
    return ax.get_position(original=True).transformed(ax.figure.transSubfigure)


def _drawn_back(ax: Any, renderer: Any) -> Bbox:
    """The Axes' own place, less the room that its writing lacks."""
    to_pixels, allowed, key = ax.figure.transSubfigure, limits(ax), ax.get_legend()
    place = _place(ax).frozen()
    least = 0.2 * np.array(place.size)
    for _ in range(4):  # a move can change the ticks, and with them the room that they need
        ax.apply_aspect(place.transformed(to_pixels.inverted()))
        needed = decorated(ax, renderer)
        if isinstance(key, Key) and key.get_visible():
            needed = Bbox.union([needed, key.get_window_extent(renderer)])
        top = ax.title.get_window_extent(renderer).y1 if ax.get_title() else needed.y1
        lack = np.maximum([*(allowed.p0 - needed.p0), needed.x1 - allowed.x1, top - allowed.y1], 0)
        if lack.max() < 1:
            break
        place.p0 = np.minimum(place.p0 + lack[:2], place.p1 - least)
        place.p1 = np.maximum(place.p1 - lack[2:], place.p0 + least)
    return place.transformed(to_pixels.inverted())
