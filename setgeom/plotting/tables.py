"""Tables from `intervals` as series of bars, and the drawing of those bars."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from setgeom.arrays import Array, as_array, check_choice
from setgeom.errors import InputError
from setgeom.plotting import style
from setgeom.plotting.legend import add_legend
from setgeom.plotting.scene import span
from setgeom.results import Interval, Status
from setgeom.tables.paper import pieces_of

_COLUMNS = ("estimate", "low", "high", "wald_low", "wald_high")


@dataclass(frozen=True)
class Series:
    """Intervals and estimates, by the rows' names. A thin series is Wald's, beside another."""

    table: Any
    label: str
    names: list[Any]
    intervals: list[Interval]
    estimates: Array
    thin: bool = False

    def finite(self, row: int) -> Array:
        """The numbers of a row that an axis must take in."""
        values = np.append(self.estimates[row], self.intervals[row].pieces)
        return values[np.isfinite(values)]

    def select(self, names: Any) -> "Series":
        rows = [row for row, name in enumerate(self.names) if name in names]
        names, intervals = ([part[row] for row in rows] for part in (self.names, self.intervals))
        return replace(self, names=names, intervals=intervals, estimates=self.estimates[rows])


def read(given: Any, wald: bool | None, most: int) -> list[Series]:
    """The series of a table or a mapping of tables. By default a lone table shows Wald's too."""
    several = isinstance(given, Mapping)
    if several and not given:
        raise InputError("give a table from `intervals`, or a mapping from labels to such tables")
    found = []
    for label, table in given.items() if several else [(None, given)]:
        honest, usual = _pair(table, str(label) if several else None, most)
        found += [honest, usual] if (not several if wald is None else wald) else [honest]
    return found


def _pair(table: Any, label: str | None, most: int) -> tuple[Series, Series]:
    """The honest intervals with their gaps, and Wald's."""
    if not hasattr(table, "attrs") or not set(_COLUMNS) <= set(getattr(table, "columns", ())):
        raise InputError(f"give a table from `intervals`, with the columns {', '.join(_COLUMNS)}")
    if not 1 <= len(table) <= most:
        raise InputError(f"a picture takes 1 to {most:,} rows, not {len(table):,}")
    estimates, low, high, wald_low, wald_high = (
        as_array(table[name], f"the column {name!r}", (None,), infinite=name != "estimate")
        for name in _COLUMNS
    )
    statuses = list(table.get("status", [Status.EXACT] * len(table)))
    for status in statuses:
        check_choice(status, "a status", list(Status))
    records = table.filter(["note"]).assign(low=low, high=high).to_dict("records")
    honest = [
        replace(Interval.union(pieces_of(table, name, record)), status=Status(status))
        for name, status, record in zip(table.index, statuses, records, strict=True)
    ]
    lone = "Interval" if "method wald" in table.attrs.get("title", "") else "Honest"
    first, second = (lone, "Wald") if label is None else (label, f"{label}, Wald")
    # A name may repeat, so each comes with the count of its earlier uses.
    counts = table.groupby(table.index.factorize()[0]).cumcount()
    names = list(zip(table.index, counts, strict=True))
    usual = Series(table, second, names, list(map(Interval, wald_low, wald_high)), estimates, True)
    return Series(table, first, names, honest, estimates), usual


def titled_axes(found: list[Series], height: float) -> Axes:
    """New Axes, below the tables' title if they share one."""
    ax = style.new_axes(6.5, height)
    if len(titles := {each.table.attrs.get("title", "") for each in found}) == 1:
        ax.figure.suptitle(style.plain(titles.pop()), fontsize="medium", wrap=True)
    return ax


def heights(found: list[Series], *others: float) -> Array:
    """The limits of an axis that takes in all the series."""
    values = [each.finite(row) for each in found for row in range(len(each.names))]
    return np.array(span(np.concatenate([others, *values])))


def doubt(interval: Interval) -> str:
    return "empty" if interval.is_empty else interval.status.replace(Status.EXACT, "")


def looks(ax: Axes, found: list[Series], colors: list[Any]) -> list[dict[str, Any]]:
    """The colour and marker of each series. Markers tell them apart in greyscale print."""
    return [
        {"color": stroke["color"], "marker": style.MARKERS[index % len(style.MARKERS)]}
        for index, stroke in style.series(ax, [each.label for each in found], colors)
    ]


def bars(
    ax: Axes,
    series: Series,
    places: Array,
    look: dict[str, Any],
    limits: Array,
    *,
    upright: bool = False,
    origins: Any = 0.0,
    units: Any = 1.0,
) -> Any:
    """Draw each piece, with caps at finite ends and arrowheads at infinite, and the estimates.

    Values are shown as (value - origin) / unit. The result stands for the series in a legend.
    """
    intervals, color, turn = series.intervals, look["color"], -1 if upright else 1
    origins, units = np.broadcast_arrays(origins, units, places)[:2]
    rows = np.repeat(np.arange(len(intervals)), [len(found.pieces) for found in intervals])
    ends = np.reshape([piece for found in intervals for piece in found.pieces], (-1, 2))
    ends = (ends - origins[rows, None]) / units[rows, None]
    shown, across = ends.clip(*limits), np.column_stack([places[rows]] * 2)
    kinds = np.isfinite(ends), ends == -np.inf, ends == np.inf
    for marker, chosen in zip("_v^" if upright else "|<>", kinds, strict=True):
        if chosen.any():
            at = (shown[chosen], across[chosen])[::turn]
            ax.plot(*at, marker, color=color, ms=5, clip_on=False)
    width, label = 1.1 if series.thin else 2.2, style.display(series.label)
    dashes: Any = [":" if intervals[row].status == Status.LOCAL else "-" for row in rows] or "-"
    draw = ax.vlines if upright else ax.hlines
    draw(places[rows], shown[:, 0], shown[:, 1], color, dashes, lw=width, label=label)
    dots: Any = {**look, "ms": 3.5 if series.thin else 4.5, "mfc": "white", "zorder": 3}
    ax.plot(*((series.estimates - origins) / units, places)[::turn], linestyle="", **dots)
    return Line2D([], [], label=label, linewidth=width, **dots)


def finish(ax: Any, handles: list[Any], legend: Any, **labels: tuple[Any, str]) -> None:
    """Add the legend, and each axis label: the caller's, the Axes' own, or else the usual one."""
    for name, (given, usual) in labels.items():
        text = getattr(ax, f"get_{name}")() or usual if given is None else style.display(given)
        ax.set(**{name: text})
    add_legend(ax, handles, [handle.get_label() for handle in handles], legend)
