"""An event study: the rows of tables, laid along time."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from setgeom.arrays import Array, as_array
from setgeom.errors import InputError
from setgeom.plotting import style, tables
from setgeom.plotting.tables import Series
from setgeom.plotting.ticks import SpacedLocator

_NUMBER = r"[-+]?\d+(?:\.\d*)?"
_LEVEL = re.compile(rf"\[(?:T\.)?({_NUMBER})\]")
_BASE = re.compile(rf"[tT]reatment\((?:base=|reference=)?['\"]?({_NUMBER})['\"]?\)")


def periods(names: list[Any], time: Any, omitted: Any) -> tuple[dict[Any, float], Array]:
    """The time of each row that has one, and the omitted periods."""
    if time is True or isinstance(time, str):
        times = _from_names(names, time)
    elif isinstance(time, Mapping) or hasattr(time, "keys"):
        if unknown := set(time.keys()) - {name for name, _ in names}:
            raise InputError(f"time names {min(unknown, key=str)!r}, which is not a row")
        timed = [key for key in names if key[0] in time]
        values = as_array([time[name] for name, _ in timed], "time", (None,))
        times = dict(zip(timed, values, strict=True))
    else:
        times = dict(zip(names, as_array(time, "time", (len(names),)), strict=True))
    if not times:
        raise InputError("no row has a time")
    if omitted is None:
        named = {float(base) for name, _ in times for base in _BASE.findall(str(name))}
        omitted = sorted(named - set(times.values())) or _missing(np.unique([*times.values()]))
    return times, as_array(omitted, "omitted", (None,))


def _from_names(names: list[Any], wanted: Any) -> dict[Any, float]:
    """The levels of the one term that has numbers for levels, or of the `wanted` term."""
    terms: dict[str, dict[Any, float]] = defaultdict(dict)
    for key in names:
        for level in _LEVEL.finditer(text := str(key[0])):
            terms[text[: level.start()] + text[level.end() :]][key] = float(level[1])
    # A 0/1 factor in an interaction has a level too, which does not vary.
    varying = {term: times for term, times in terms.items() if len(set(times.values())) > 1}
    chosen = [term for term in terms if term == wanted]
    chosen = chosen or [term for term in varying or terms if wanted is True or wanted in term]
    if len(chosen) == 1:
        return terms[chosen[0]]
    if not terms:
        raise InputError("no name holds a time, as C(t)[T.-2] does; map the names to their times")
    raise InputError(f"give as the time one of the terms {', '.join(map(repr, varying or terms))}")


def _missing(times: Array) -> list[float]:
    """The one hole in evenly spaced times, or with no hole the period before the first."""
    steps = np.diff(times)
    step = steps.min() if len(steps) > 1 else min([1.0, *steps])
    holes = np.flatnonzero(~np.isclose(steps, step))
    if not holes.size:
        return [times[0] - step]
    if len(holes) == 1 and np.isclose(steps[holes[0]], 2 * step):
        return [times[holes[0]] + step]
    if times[0] < -1 < times[-1] and -1 not in times:
        return [-1.0]
    raise InputError("the times are uneven, so say which period is `omitted`")


def draw(
    ax: Axes,
    found: list[Series],
    looks: list[dict[str, Any]],
    times: dict[Any, float],
    omitted: Array,
) -> list[Any]:
    """Draw upright bars at the rows' times, and return the legend's entries."""
    found = [each.select(times) for each in found]
    heights = tables.heights(found, 0.0)
    every = np.unique([*times.values(), *omitted])
    step = np.diff(every).min() if len(every) > 1 else 1.0
    pitch, handles = step * min(0.22, 0.7 / len(found)), []
    for index, (each, look) in enumerate(zip(found, looks, strict=True)):
        places = np.array([times[name] for name in each.names], float)
        places += pitch * (index - (len(found) - 1) / 2)
        handles.append(tables.bars(ax, each, places, look, heights, upright=True))
        for place, interval in zip(places, each.intervals, strict=True):
            if doubt := tables.doubt(interval):
                font: Any = {"color": look["color"], "size": "x-small", "rotation": 90}
                ax.text(place, heights[1], doubt, ha="center", va="bottom", **font)
    if omitted.size:
        handles += ax.plot(omitted, 0 * omitted, "ko", ms=4, zorder=3, label="Omitted period")
    ax.axhline(0, color="0.35", linewidth=0.8, zorder=1)
    if every[0] < 0 and 0 in every:
        ax.axvline(-step / 2, color="0.6", linewidth=0.8, linestyle="--", zorder=1)
    ax.set(xlim=(every[0] - 0.6 * step, every[-1] + 0.6 * step), ylim=heights)
    ax.xaxis.set_major_locator(SpacedLocator(most=16, integer=bool((every % 1 == 0).all())))
    ax.ticklabel_format(axis="x", useOffset=False)
    style.spaced_ticks(ax.yaxis)
    ax.spines[["top", "right"]].set_visible(False)
    return handles
