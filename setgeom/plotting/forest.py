"""Tables of intervals as a forest plot, or along time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from setgeom.arrays import check_choice, nonzero
from setgeom.plotting import events, style, tables
from setgeom.plotting.tables import Series

MAX_ROWS = 1000
_NAME_LENGTH = 24
"""The characters in a line of a row's name."""
_LINE = 0.15
"""The height, in inches, that a line of numbers needs."""


def plot_intervals(
    table: Any,
    ax: Axes | None = None,
    *,
    scale: str = "auto",
    wald: bool | None = None,
    numbers: bool | None = None,
    time: Any = None,
    omitted: Any = None,
    colors: Any = None,
    legend: Any = True,
    labels: Any = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
) -> Figure:
    """Draw a table from `intervals`, or a mapping of them side by side, and return the Figure.

    Arrows mark infinite ends, gaps are left open, and a bar whose ends are not proved is dotted.
    `wald` adds Wald's intervals, by default to a lone table. `numbers` prints the ends, by default
    where there is room. With `scale="common"` all rows share an axis, and with "row" each has its
    own. "auto" shares the axis unless that would shrink some interval to a dot.

    `time` lays an event study along time. It maps names to times, lists each row's time, is True
    to read them from names such as "C(t)[T.-2]", or is the term to read them from. The `omitted`
    period, by default the one that is missing, is drawn at zero.

    `labels` maps the rows' names to labels. `colors` and `legend` are as in `plot`.
    """
    check_choice(scale, "scale", ("auto", "common", "row"))
    style.check_axes(ax, legend)
    found = tables.read(table, wald, MAX_ROWS)
    colors = style.check_colors(colors, [each.label for each in found])
    names = list(dict.fromkeys(name for each in found for name in each.names))
    if labels is None or isinstance(labels, Mapping):
        written = {name: name for each in found for name in each.table.attrs.get("labels", ())}
        labels = written | dict(labels or {})
    texts = [style.wrapped(t, _NAME_LENGTH) for t in style.titles([n for n, _ in names], labels)]
    timed = time is not None and time is not False
    periods = events.periods(names, time, omitted) if timed else None

    if ax is None:
        lines = max(len(found), *(text.count("\n") + 1 for text in texts))
        height = 4 if timed else 1.5 + (0.1 + 1.15 * _LINE * lines) * len(names)
        ax = tables.titled_axes(found, height)
        numbers = True if numbers is None else numbers
    looks = tables.looks(ax, found, colors)
    if periods:
        handles, usual = events.draw(ax, found, looks, *periods), ("Time", "Effect")
    else:
        handles, caption = _rows(ax, found, looks, names, scale, numbers)
        ax.set_yticks(range(len(names)), texts)
        usual = caption, ""
    tables.finish(ax, handles, legend, xlabel=(xlabel, usual[0]), ylabel=(ylabel, usual[1]))
    figure: Any = ax.get_figure(root=True)
    return figure


def _rows(
    ax: Axes,
    found: list[Series],
    looks: list[dict[str, Any]],
    names: list[Any],
    scale: str,
    numbers: bool | None,
) -> tuple[list[Any], str]:
    """Draw a row for each name, and return the legend's entries and the axis label."""
    count, place = len(names), {name: row for row, name in enumerate(names)}
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    for each in found:
        for index, name in enumerate(each.names):
            row, values = place[name], each.finite(index)
            low[row], high[row] = min(low[row], values.min()), max(high[row], values.max())
    spread = high.max() - low.min()
    narrowest = (high - low)[high > low].min(initial=np.inf)
    common = scale == "common" or scale == "auto" and spread < 15 * narrowest
    if common:
        origins, units = np.zeros(count), np.ones(count)
        span = np.array([low.min(), high.max()]) + np.array([-0.08, 0.08]) * nonzero(spread)
    else:
        origins, units, span = (low + high) / 2, nonzero(high - low) / 2, np.array([-1.15, 1.15])
    pitch = 0.8 / len(found)
    if numbers is None:
        width, height = np.array(ax.bbox.size) / ax.figure.dpi
        numbers = width > 4 and height * pitch / count > _LINE

    handles, beside = [], ax.get_yaxis_transform()
    for index, (each, look) in enumerate(zip(found, looks, strict=True)):
        rows = np.array([place[name] for name in each.names])
        heights = rows + pitch * (index - (len(found) - 1) / 2)
        handles.append(
            tables.bars(ax, each, heights, look, span, origins=origins[rows], units=units[rows])
        )
        font: Any = {"color": look["color"], "size": "small", "va": "center"}
        for height, interval in zip(heights, each.intervals, strict=True):
            if text := style.typeset(interval) if numbers or not common else tables.doubt(interval):
                ax.text(1.04, height, text, transform=beside, **font)
    zeros, rows = -origins / units, np.arange(count)
    near, half = (span[0] < zeros) & (zeros < span[1]), 0.5 if common else 0.38
    ax.vlines(zeros[near], rows[near] - half, rows[near] + half, "0.35", lw=0.8, zorder=1)
    ax.barh(rows[::2], np.ptp(span), 1, span[0], color="0.955", zorder=0)
    ax.set(xlim=span, ylim=(count - 0.5, -0.5))
    ax.tick_params(axis="y", length=0, pad=6)
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.spines["bottom"].set_visible(common)
    if common:
        style.spaced_ticks(ax.xaxis)
        return handles, "Value"
    ax.set_xticks([])
    zero = Line2D([], [], label="Zero", color="0.35", marker="|", ms=9, linestyle="")
    return handles + [zero] * bool(near.any()), "Each row has its own scale"
