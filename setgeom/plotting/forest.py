"""A table of intervals as a forest plot."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array, as_array, check_choice, nonzero
from setgeom.errors import InputError
from setgeom.plotting.style import PALETTE, plain, typeset
from setgeom.results import Interval, Status

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_ROWS = 1000
_COLUMNS = ("estimate", "low", "high", "wald_low", "wald_high")
_SHIFT = 0.17
"""How far each of a row's two bars lies from its middle."""


def plot_intervals(table: Any, *, scale: str = "auto") -> "Figure":
    """Draw each honest interval of a table from `intervals` above Wald's, and return the Figure.

    Arrows mark infinite ends, gaps are left open, and a bar whose ends are not proved is dotted.
    With `scale="common"` all rows share an axis, and with "row" each has its own, centred on its
    estimate. "auto" shares the axis unless that would shrink some interval to a dot.
    """
    from matplotlib import pyplot

    check_choice(scale, "scale", ("auto", "common", "row"))
    estimates, honest, wald = _read(table)
    count = len(estimates)
    ends = map(
        np.append, estimates, (a.pieces + b.pieces for a, b in zip(honest, wald, strict=True))
    )
    low, high = np.array([np.sort(row[np.isfinite(row)])[[0, -1]] for row in ends]).T
    spread = high.max() - low.min()
    narrowest = (high - low)[high > low].min(initial=np.inf)
    common = scale == "common" or scale == "auto" and spread < 15 * narrowest
    if common:
        origins, units = np.zeros(count), np.ones(count)
        span = np.array([low.min(), high.max()]) + np.array([-0.08, 0.08]) * nonzero(spread)
    else:
        origins, span = estimates, np.array([-1.15, 1.15])
        units = nonzero(np.maximum(high - estimates, estimates - low))

    title = table.attrs.get("title", "")
    pitch = 0.45 if count <= 25 else 0.36
    figure, ax = pyplot.subplots(figsize=(8, 1.5 + pitch * count), layout="constrained")
    rows, label = np.arange(count), "Interval" if "method wald" in title else "Honest"
    handles = [
        _bars(ax, honest, origins, units, span, -_SHIFT, PALETTE[0], label),
        _bars(ax, wald, origins, units, span, _SHIFT, PALETTE[1], "Wald"),
        *ax.plot((estimates - origins) / units, rows + _SHIFT, "ko", ms=3.5, label="Estimate"),
    ]
    zeros = -origins / units
    near = (span[0] < zeros) & (zeros < span[1])
    half = 0.5 if common else 0.38
    ticks = ax.vlines(zeros[near], rows[near] - half, rows[near] + half, "0.35", lw=0.8, zorder=1)
    ticks.set_label("Zero")
    if common:
        ax.set_xlabel("Value")
    else:
        ax.set_xticks([])
        ax.set_xlabel("Each row has its own scale, centred on its estimate")
        handles += [ticks] if near.any() else []
    ax.barh(rows[::2], np.ptp(span), 1, span[0], color="0.955", zorder=0)
    ax.set(xlim=span, ylim=(count - 0.5, -0.5))
    ax.set_yticks(rows, [plain(name) for name in table.index])
    ax.tick_params(axis="y", length=0, pad=8)
    ax.spines[["left", "right", "top"]].set_visible(False)
    ax.spines["bottom"].set_visible(common)
    figure.suptitle(plain(title), fontsize="medium", wrap=True)
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _read(table: Any) -> tuple[Array, list[Interval], list[Interval]]:
    """The estimates, the honest intervals with their gaps, and Wald's."""
    if not hasattr(table, "attrs") or not set(_COLUMNS) <= set(getattr(table, "columns", ())):
        raise InputError(f"give a table from `intervals`, with the columns {', '.join(_COLUMNS)}")
    if not 1 <= len(table) <= MAX_ROWS:
        raise InputError(f"a picture takes 1 to {MAX_ROWS:,} rows, not {len(table):,}")
    estimates, low, high, wald_low, wald_high = (
        as_array(table[name], f"the column {name!r}", (None,), infinite=name != "estimate")
        for name in _COLUMNS
    )
    gaps = table.attrs.get("pieces", {})
    statuses = list(table.get("status", [Status.EXACT] * len(table)))
    for status in statuses:
        check_choice(status, "a status", list(Status))
    honest = [
        replace(Interval.union(gaps.get(name, [ends])), status=Status(status))
        for name, status, *ends in zip(table.index, statuses, low, high, strict=True)
    ]
    return estimates, honest, list(map(Interval, wald_low, wald_high))


def _bars(
    ax: "Axes",
    intervals: list[Interval],
    origins: Array,
    units: Array,
    span: Array,
    shift: float,
    color: str,
    label: str,
) -> Any:
    """Print each interval, and draw its pieces: caps at finite ends, arrowheads at infinite."""
    rows = np.repeat(np.arange(len(intervals)), [len(found.pieces) for found in intervals])
    ends = np.reshape([piece for found in intervals for piece in found.pieces], (-1, 2))
    ends = (ends - origins[rows, None]) / units[rows, None]
    shown, heights = ends.clip(*span), np.column_stack([rows, rows]) + shift
    for marker, chosen in ("|", np.isfinite(ends)), ("<", ends == -np.inf), (">", ends == np.inf):
        if chosen.any():
            ax.plot(shown[chosen], heights[chosen], marker, color=color, ms=5, clip_on=False)
    beside = ax.get_yaxis_transform()
    for row, found in enumerate(intervals):
        text, height = typeset(found), row + 1.15 * shift
        ax.text(1.03, height, text, color=color, size="small", va="center", transform=beside)
    width = 2.4 if shift < 0 else 1.2
    dashes: Any = [":" if intervals[row].status == Status.LOCAL else "-" for row in rows] or "-"
    return ax.hlines(rows + shift, shown[:, 0], shown[:, 1], color, dashes, lw=width, label=label)
