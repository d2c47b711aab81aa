"""Pictures of a study: each measure against one column of the grid, with its Monte Carlo error."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from setgeom.arrays import Array, check_choice
from setgeom.errors import InputError
from setgeom.plotting import style as styles
from setgeom.plotting.legend import add_legend
from setgeom.plotting.style import MARKERS, display, plain, stroke
from setgeom.plotting.ticks import SpacedLogLocator
from setgeom.results import Status
from setgeom.studies.grid import listed
from setgeom.studies.summary import cell_numbers, kinds, share_name, summarize

MAX_PANELS = 36

_OPACITY = 0.15
_SYMBOL = r"[A-Za-z]|\$[^$^]+\$"
"""A label for the sample size that can be raised to a power."""
_SHARES = ("unbounded", *Status)


def plot_study(
    rows: pd.DataFrame,
    measures: Any = None,
    x: str | None = None,
    *,
    colors: Any = None,
    fill: bool | float = True,
    legend: Any = True,
    labels: Mapping[str, str] | None = None,
) -> Figure:
    """Draw a study's rows: a line for each method, and 95% error bars.

    There is a row of panels for each of `measures`, by default all. A share such as
    "width_unbounded" or "width_exact" can be named too. `x` is the grid column on the horizontal
    axis, by default that with the most values, and the rest of the grid gives the columns.

    `labels` maps grid columns and measures to labels. The other options are as in `plot`.
    """
    (grid, flags, sizes), summary = kinds(rows), summarize(rows)
    measured = [*flags, *sizes]
    measures = measured if measures is None else listed(measures)
    shares = [f"{name}_{share}" for name in sizes for share in _SHARES]
    for name in measures:
        check_choice(name, "a measure", [*measured, *(s for s in shares if s in summary)])
    if x is None:  # with no column that varies, the methods go side by side
        counts = {"method": 1} | {name: summary[name].nunique(dropna=False) for name in grid}
        x = max(counts, key=counts.__getitem__)
    check_choice(x, "x", [*grid, "method"])
    others = [name for name in grid if name != x]
    parts = [part for _, part in summary.groupby(cell_numbers(summary, others))]
    if not 0 < len(parts) * len(measures) <= MAX_PANELS:
        raise InputError(
            f"a figure takes 1 to {MAX_PANELS} panels, not {len(parts) * len(measures)}; "
            "choose `measures`, or select some of the rows"
        )
    if not isinstance(labels, Mapping | None):
        raise InputError("labels must map grid columns and measures to labels")
    named = list(zip(others, styles.titles(others, labels), strict=True))
    titles = [", ".join(f"{as_} = {plain(p[name].iloc[0])}" for name, as_ in named) for p in parts]
    methods = list(summary["method"].unique())
    styles.check_axes(None, legend)
    colors, opacity = styles.check_colors(colors, methods), styles.opacity(fill, _OPACITY)
    looks = {"colors": colors, "opacity": opacity, "labels": labels}
    return compare(titles, parts, measures, x, methods, legend, **looks)


def compare(
    titles: list[str],
    tables: list[pd.DataFrame],
    measures: list[str],
    x: str,
    methods: list[str],
    legend: Any = True,
    **looks: Any,
) -> Figure:
    """A column of panels for each table of summaries, and a row for each measure."""
    figure, axes = panels(len(measures), len(tables))
    for column, title, table in zip(axes.T, titles, tables, strict=True):
        column[0].set_title(title, fontsize="medium")
        for ax, measure in zip(column, measures, strict=True):
            draw(ax, table, measure, x, methods, **looks)
    return with_legend(figure, legend)


def panels(rows: int, columns: int, sharey: Any = "row") -> tuple[Figure, Array]:
    """A figure, and its Axes as a matrix."""
    size = max(6.0, 3.25 * columns), 0.9 + 2.6 * rows
    figure, axes = pyplot.subplots(
        rows, columns, figsize=size, layout="constrained", squeeze=False, sharey=sharey
    )
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelleft=True)
        ax.grid(color="0.92", linewidth=0.6)
    return figure, axes


def with_legend(figure: Figure, choice: Any = True) -> Figure:
    """Add one legend, below the panels, for all their lines."""
    lines = {label: line for ax in figure.axes for line in ax.lines if (label := line.get_gid())}
    ordered = sorted(lines, key=lambda label: -lines[label].get_zorder())
    add_legend(figure, [lines[label] for label in ordered], list(map(display, ordered)), choice)
    return figure


def guide(ax: Axes, x: Any, y: Any, label: str, **style: Any) -> None:
    """A line for what theory predicts: behind the results, and after them in the legend."""
    style = {"color": "0.45", "linewidth": 1.0, **style}
    ax.plot(x, np.broadcast_to(y, np.shape(x)), gid=label, zorder=1.8, **style)


def power_law(ax: Axes, summary: pd.DataFrame, measure: str, x: str) -> None:
    """Make a panel logarithmic, state its rates, and add a line proportional to `x` below it."""
    places = summary[x].agg(["min", "max"]).to_numpy() * [0.9, 1.1]
    factor = 0.7 * (summary[f"{measure}_median"] / summary[x]).min()
    guide(ax, places, factor * places, f"Proportional to {x}")
    _logarithmic(ax.xaxis)
    _logarithmic(ax.yaxis)
    _state_rates(ax, summary, measure, "left", "N")


def draw(
    ax: Axes,
    summary: pd.DataFrame,
    measure: str,
    x: str,
    methods: Sequence[str],
    colors: Sequence[Any] = (),
    opacity: float = _OPACITY,
    labels: Mapping[str, str] | None = None,
) -> None:
    """One panel. A method's place in `methods` fixes its colour, dashes and marker."""
    places = _horizontal(ax, summary[x])
    column = next(c for c in (f"{measure}_median", share_name(measure), measure) if c in summary)
    wanted = [column, f"{column}_low", f"{column}_high", f"{measure}_lower", f"{measure}_upper"]
    values, low, high, lower, upper = summary.reindex(columns=wanted).to_numpy(float).T
    shown = np.isfinite(values)
    if column.endswith("_median") and _spans(values[shown], 4):
        _logarithmic(ax.yaxis)
    top = 0.95  # where the next method's infinite medians are marked
    for index, method in enumerate(methods):
        kept = np.flatnonzero(summary["method"] == method)
        if not kept.size:
            continue
        kept = kept[np.argsort(places[kept])]
        at = _nudged(ax, places, 0.008 * (index - (len(methods) - 1) / 2))[kept]
        style = {**stroke(index), "marker": MARKERS[index % len(MARKERS)]}
        if colors and colors[index] is not None:
            style["color"] = colors[index]
        heights, color = np.where(shown, values, np.nan)[kept], style["color"]
        ax.plot(at, heights, gid=method, markersize=4, linewidth=1.3, **style)
        feet, heads = (np.where(np.isfinite(end[kept]), end[kept], heights) for end in (low, high))
        ax.vlines(at, feet, heads, color=color, linewidth=1)
        ax.fill_between(at, lower[kept], upper[kept], color=color, alpha=opacity, linewidth=0)
        for place in at[values[kept] == np.inf]:
            ax.text(place, top, "∞", color=color, ha="center", transform=ax.get_xaxis_transform())
        if (values[kept] == np.inf).any():
            top -= 0.045
            ax.margins(y=1.1 - top)
    if column == "coverage" and "alpha" in summary.attrs:
        level = 1 - summary.attrs["alpha"]
        ax.axhline(level, color="0.45", linewidth=1, zorder=1.9, gid=f"Nominal {level:g}")
    across, upright = styles.titles([x, measure], labels)
    if x in ("n", "N"):
        _state_rates(ax, summary, measure, "right", across if re.fullmatch(_SYMBOL, across) else x)
    if measure not in (labels or {}):
        upright = plain(_title(measure, column))
    ax.set(xlabel=across, ylabel=upright)


def _horizontal(ax: Axes, values: pd.Series) -> Array:
    """Where each row goes on the x axis: at its number, or else at its label."""
    if values.dtype.kind in "iuf" and np.isfinite(values).all():
        if _spans(values.to_numpy(), 8):
            _logarithmic(ax.xaxis)
        styles.spaced_ticks(ax.xaxis)
        return values.to_numpy(float)
    places, labels = values.map(plain).factorize()
    ax.set_xticks(range(len(labels)), labels)
    ax.set_xlim(-0.5, len(labels) - 0.5)
    return places


def _nudged(ax: Axes, places: Array, share: float) -> Array:
    """Move sideways by a share of the axis, so that error bars do not hide each other."""
    if ax.get_xscale() == "log":
        return places * (places.max() / places.min()) ** share
    return places + share * np.ptp(places)


def _spans(values: Array, ratio: float) -> bool:
    return values.size > 0 and values.max() >= ratio * values.min() > 0


def _logarithmic(axis: Any) -> None:
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_locator(SpacedLogLocator())
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _state_rates(ax: Axes, summary: pd.DataFrame, measure: str, side: str, size: str) -> None:
    """Print each method's fitted rate in the sample `size`, in its colour, in an upper corner."""
    colors = {line.get_gid(): line.get_color() for line in ax.lines}
    fitted = summary.set_index("method").get(f"{measure}_rate", {})
    fitted = {method: rate for method, rate in fitted.items() if np.isfinite(rate)}
    corner: Any = {"xy": (0.03 if side == "left" else 0.97, 0.98), "xycoords": "axes fraction"}
    corner |= {"ha": side, "va": "top", "size": "small", "in_layout": False}
    for line, (method, rate) in enumerate(fitted.items()):
        text, place = f"${size.strip('$')}^{{{rate:.2f}}}$", (0, -11 * line)
        ax.annotate(text, xytext=place, textcoords="offset points", color=colors[method], **corner)


def _title(measure: str, column: str) -> str:
    if column == "coverage":
        return "Coverage"
    if column != measure:
        return f"Median {measure}" if column.endswith("_median") else f"Share {measure}"
    stem, _, share = measure.rpartition("_")
    return f"Share {share} ({stem})"
