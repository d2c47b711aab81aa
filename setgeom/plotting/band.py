"""A table of predictions as a band along one variable."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from setgeom.arrays import Array, as_array
from setgeom.errors import InputError
from setgeom.plotting import style, tables
from setgeom.plotting.tables import Series
from setgeom.results import Status

MAX_ROWS = 100_000
_ARROWS = 12
"""About the most arrowheads along an edge at which a band goes on."""
_DOUBTS = {Status.BOUNDED: "s", Status.LOCAL: "x", Status.SAMPLED: "d"}


def plot_band(
    table: Any,
    x: Any,
    ax: Axes | None = None,
    *,
    wald: bool | None = None,
    colors: Any = None,
    fill: bool | float = True,
    legend: Any = True,
    xlabel: str | None = None,
    ylabel: str | None = None,
) -> Axes:
    """Draw a table from `predict`, or a mapping of them, as a band, and return the Axes.

    `x` is the value of each row on the horizontal axis, or the name of a column that holds it.
    Gaps are left open, arrowheads mark where the band goes on, and ends that are not `exact` are
    marked. The other options are those of `plot_intervals` and `plot`.
    """
    style.check_axes(ax, legend)
    found = tables.read(table, wald, MAX_ROWS)
    places = [_places(each.table, x) for each in found]
    colors = style.check_colors(colors, [each.label for each in found])
    opacity = style.opacity(fill, 0.08 + 0.14 / sum(not each.thin for each in found))
    ax, heights = ax or tables.titled_axes(found, 4), tables.heights(found)
    if ax.has_data():
        heights = np.sort([*heights, *ax.get_ylim()])[[0, -1]]
    handles = ax.get_legend_handles_labels()[0]
    for each, at, look in zip(found, places, tables.looks(ax, found, colors), strict=True):
        handles += _band(ax, each, at, look["color"], heights, opacity)
    for status, marker in _DOUBTS.items():
        ends = [
            (place, end)
            for each, at in zip(found, places, strict=True)
            for place, interval in zip(at, each.intervals, strict=True)
            if interval.status == status
            for end in np.clip(interval.pieces, *heights).flat
        ]
        if ends:
            marks: Any = {"color": "0.2", "ms": 3, "mfc": "none", "mew": 0.7, "clip_on": False}
            handles += ax.plot(*np.transpose(ends), marker, label=f"Not exact: {status}", **marks)
    ax.set_ylim(*heights)
    ax.margins(x=0.02)
    ax.spines[["top", "right"]].set_visible(False)
    style.spaced_ticks(ax.xaxis)
    style.spaced_ticks(ax.yaxis)
    name = x if isinstance(x, str) else getattr(x, "name", None)
    across = "" if name is None else style.plain(name)
    tables.finish(ax, handles, legend, xlabel=(xlabel, across), ylabel=(ylabel, "Fitted mean"))
    return ax


def _places(table: Any, x: Any) -> Array:
    if isinstance(x, str):
        if x not in table.columns and x != table.index.name:
            raise InputError(f"the table has no column {x!r}; give the values, as in new[{x!r}]")
        x = table[x] if x in table.columns else table.index
    elif hasattr(x, "reindex") and x.index.is_unique and table.index.isin(x.index).all():
        x = x.reindex(table.index)  # pandas objects are paired by their labels
    places = as_array(x, "x", (len(table),))
    # Rows with one x and two estimates are two curves, which a band would zigzag between.
    if len(np.unique(places)) < len(np.unique(np.c_[places, table["estimate"]], axis=0)):
        raise InputError("a value of x has several estimates; give a mapping with a table a curve")
    return places


def _band(
    ax: Axes, series: Series, places: Array, color: Any, heights: Array, opacity: float
) -> list[Any]:
    """Draw the pieces, each joined to the same piece of the next row. Wald's are only outlined."""
    order, label = np.argsort(places, kind="stable"), style.display(series.label)
    edge: Any = {"color": color, "linewidth": 1.0, "linestyle": "--" if series.thin else "-"}
    ordered = np.pad(places[order], 1, mode="edge")
    seams, first = (ordered[1:] + ordered[:-1]) / 2, 0
    for count, group in groupby(order, lambda row: len(series.intervals[row].pieces)):
        run = list(group)  # it reaches halfway to the rows on either side, which have other pieces
        at = np.concatenate([seams[[first]], places[run], seams[[first + len(run)]]])
        rows, first = [run[0], *run, run[-1]], first + len(run)
        ends = np.reshape([series.intervals[row].pieces for row in rows], (len(rows), count, 2))
        for piece in ends.transpose(1, 2, 0):
            shown = piece.clip(*heights)
            ax.plot(at, np.where(np.isfinite(piece), piece, np.nan).T, **edge)
            if at[0] == at[-1]:
                ax.vlines(at, *shown, **edge)
            elif opacity and not series.thin:
                ax.fill_between(at, *shown, color=color, alpha=opacity, linewidth=0)
            for side, arrow, height in zip(piece, "v^", heights, strict=True):
                cut = at[1:-1][np.isinf(side[1:-1])][:: 1 + len(places) // _ARROWS]
                if cut.size:  # to a layout, an empty unclipped line lies in the figure's corner
                    ax.plot(cut, np.full(len(cut), height), arrow, color=color, ms=4, clip_on=False)
    if series.thin:
        return ax.plot([], [], label=label, **edge)
    handles = ax.plot(places[order], series.estimates[order], color=color, lw=1.8, label=label)
    if (empty := np.array([interval.is_empty for interval in series.intervals])).any():
        spots = places[empty], series.estimates[empty]
        handles += ax.plot(*spots, "o", color=color, mfc="white", ms=4, label=f"{label}: empty")
    return handles
