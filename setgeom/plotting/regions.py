"""Pictures of sets: one plane, all pairs of coordinates, and the notebook's thumbnail."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, as_array
from setgeom.errors import InputError, SetgeomError
from setgeom.measures.diameter import diameter as measure_diameter
from setgeom.measures.polygon.measure import check_window
from setgeom.measures.project import project, ranges
from setgeom.plotting.layers import LIMITS, Layer, landmarks
from setgeom.plotting.style import plain, stroke, typeset
from setgeom.results import Interval, Status
from setgeom.sets.base import Set

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

MAX_PAIRED = 12
"""The most coordinates in a corner plot."""

_MARKERS = {"Estimate": "+", "True value": "*"}
_SPARE_MARKERS = "xD^sv"
_REMARK: dict[str, Any] = {"size": "x-small", "ha": "center", "va": "bottom"}
_RESOLVABLE = 1e-13
"""The least span that an axis can show, as a share of its values."""


def plot(
    set_or_dict: Any,
    coords: Any = None,
    ax: "Axes | None" = None,
    *,
    window: Any = None,
    estimate: Any = None,
    truth: Any = None,
    points: Mapping[str, Any] | None = None,
    diameter: bool = False,
    contrast: Any = None,
) -> "Axes":
    """Draw a set, a list of sets or a mapping from labels to sets, and return the Axes.

    `coords` chooses two coordinates, and `window` is `(xmin, ymin, xmax, ymax)`. `estimate`,
    `truth` and the labelled `points` are marked. `diameter=True` joins the two witnesses of each
    set's diameter, and `contrast` marks the points at which that contrast is least and greatest.
    """
    sets, pair, titles, marks = _gather(set_or_dict, coords, estimate, truth, points)
    layers = [Layer(label, region, pair) for label, region in sets]
    window = check_window(window)
    spots = [landmarks(layers), *marks.values()]
    may_grow = window is None and all(layer.whole is not None for layer in layers)
    if window is None:
        if ax is not None and ax.has_data():
            spots.append(ax.viewLim.get_points())
            may_grow = False  # what is there may have been cut at the old limits
        window = np.ravel([_span(values) for values in np.vstack(spots).T], order="F")
    witnesses = [_witnesses(layer, diameter, contrast) for layer in layers]
    own = ax is None
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(4.8, 4.4), layout="constrained")[1]
        _open_frame(ax)
    earlier = ax.get_legend_handles_labels()[0]
    stated: str | None = layers[0].kind if len({layer.kind for layer in layers}) == 1 else "set"
    if not ax.get_title():
        ax.set_title(_title(stated or "set", sets), fontsize="medium")
    else:  # the title that is there may describe something else
        stated = None if re.search("projection|slice", ax.get_title(), re.I) else "set"
    first = sum(getattr(handle, "get_linestyle", str)() != "None" for handle in earlier)
    outlines = _panel(ax, layers, window, stated, first)
    handles = earlier + outlines + _mark(ax, marks)
    for found, outline in zip(witnesses, outlines, strict=True):
        style = {"color": outline.get_color(), "ms": 5, "lw": 0.9, "mfc": "white", "zorder": 3}
        for ends, marker, text in found:
            handles += ax.plot(*ends.T, marker, label=plain(text), **style)
    ax.set(xlabel=titles[0], ylabel=titles[1])
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)} if own else {}
    legend = ax.legend(
        handles=handles, fontsize="small", handlelength=2.6, frameon=not own, **place
    )
    if own:  # the legend gets room of its own, however long its entries are
        figure: Any = ax.figure
        figure.set_figwidth(figure.get_figwidth() + legend.get_window_extent().width / figure.dpi)
    elif may_grow:
        _make_room(ax, legend, layers)
    return ax


def plot_pairs(
    set_or_dict: Any,
    coords: Any = None,
    *,
    estimate: Any = None,
    truth: Any = None,
    points: Mapping[str, Any] | None = None,
) -> "Figure":
    """A corner plot: the projection on each pair of `coords`, and on each alone on the diagonal.

    The arguments are those of `plot`. By default all coordinates are shown.
    """
    from matplotlib import pyplot

    sets, kept, titles, marks = _gather(set_or_dict, coords, estimate, truth, points)
    count = len(kept)
    if not 2 <= count <= MAX_PAIRED:
        raise InputError(f"a corner plot takes 2 to {MAX_PAIRED} `coords`, not {count}")
    panels = {
        (x, y): [Layer(label, region, (kept[x], kept[y])) for label, region in sets]
        for x, y in combinations(range(count), 2)
    }
    spots = [[point[:, axis] for point in marks.values()] for axis in range(count)]
    for pair, layers in panels.items():
        for side, axis in enumerate(pair):
            spots[axis].append(landmarks(layers)[:, side])
    spans = np.array([_span(np.concatenate(values)) for values in spots])

    size = 2.4 + 1.5 * count
    figure = pyplot.figure(figsize=(size, size), layout="constrained")
    grid = figure.add_gridspec(count, count)
    for (x, y), layers in panels.items():
        ax = figure.add_subplot(grid[y, x], xlabel=titles[x], ylabel=titles[y])
        handles = _panel(ax, layers, spans[[x, y]].T.ravel(), None, 0)
        handles += _mark(ax, {label: point[:, [x, y]] for label, point in marks.items()})
    # A set may be unbounded, or need a hull, in some panels only; the legend has the fullest entry.
    for index, handle in enumerate(handles[: len(sets)]):
        entries = (
            layers[index].caption(spans[list(pair)].T.ravel(), "set")
            for pair, layers in panels.items()
        )
        handle.set_label(max(entries, key=len))
    extents = [ranges(region, np.eye(region.dim)[kept], LIMITS) for _, region in sets]
    for axis, span in enumerate(spans):
        ax = figure.add_subplot(grid[axis, axis], xlim=span, xlabel=titles[axis])
        _diagonal(ax, [extent[axis] for extent in extents], span)
    for ax in figure.axes:
        _open_frame(ax)
        ax.locator_params(axis="x", nbins=3)
        ax.label_outer()
    figure.legend(handles=handles, loc="upper right", frameon=False, title=_title("set", sets))
    return figure


def notebook_svg(s: Set) -> str | None:
    """A small picture of a planar set, or None for a set that cannot be drawn."""
    if s.dim != 2:
        return None
    from matplotlib.figure import Figure

    figure, text = Figure(figsize=(4, 3.2), layout="constrained"), io.StringIO()
    try:
        _open_frame(plot(s, ax=figure.subplots()))
    except SetgeomError:
        return None
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def _gather(
    given: Any, coords: Any, estimate: Any, truth: Any, points: Any
) -> tuple[list[tuple[str, Set]], list[int], list[str], dict[str, Array]]:
    """The labelled sets, the coordinates to show, their titles, and the marked points in them."""
    if isinstance(given, Mapping):
        labels, sets = list(given), list(given.values())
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
    titles = [plain((names or naming.default_names(dim))[axis]) for axis in kept]
    marks = {}  # a point has all the coordinates, or only those that are shown
    for label, point in {"Estimate": estimate, "True value": truth, **(points or {})}.items():
        if point is None:
            continue
        if len(kept) < dim and not hasattr(point, "keys") and np.size(point) == len(kept):
            marks[label] = as_array(point, "a marked point", (len(kept),))[None]
        else:
            marks[label] = naming.points(point, names, dim)[0][:, kept]
    return list(zip(map(str, labels), sets, strict=True)), kept, titles, marks


def _span(values: Array) -> tuple[float, float]:
    """Axis limits that take in the values, with a margin."""
    values = values[~np.isnan(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    margin = 0.06 * (high - low) if high - low > _RESOLVABLE * abs(high) else abs(high) / 10 or 1
    return low - margin, high + margin


def _title(kind: str, sets: Sequence[tuple[str, Set]]) -> str:
    alpha, *others = {region.alpha for _, region in sets}
    level = "" if others or alpha is None else f"{100 * max(0, 1 - alpha):.6g}% confidence "
    subject = f"{level}set{'s' * (len(sets) > 1)}"
    if kind != "set":
        return f"{subject[0].upper()}{subject[1:]}: {kind}" if level else kind.capitalize()
    return subject if level else f"The {subject}"


def _open_frame(ax: "Axes") -> None:
    """Keep the frame off the window's edge, where it would seem to close a set that is cut."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_position(("outward", 6))


def _make_room(ax: "Axes", legend: "Legend", layers: list[Layer]) -> None:
    """Raise the top of the window for a legend that would otherwise hide an outline."""
    import shapely

    covered = legend.get_window_extent().transformed(ax.transData.inverted())
    low, high = ax.get_ylim()
    share, box = covered.height / (high - low) + 0.02, shapely.box(*covered.extents)
    if share < 0.4 and any(box.intersects(layer.whole.boundary) for layer in layers):
        legend.set_loc("upper right")
        ax.set_ylim(low, low + (high - low) / (1 - share))


def _panel(
    ax: "Axes", layers: list[Layer], window: Array, stated: str | None, first: int
) -> list[Any]:
    """Draw the layers in the styles from `first` on, and return their labelled outlines."""
    outlines = []
    for index, layer in enumerate(layers, first):
        outlines.append(layer.draw(ax, window, index, 0.06 + 0.16 / len(layers) ** 2))
        outlines[-1].set_label(layer.caption(window, stated))
    ax.set(xlim=window[::2], ylim=window[1::2])
    ax.locator_params(nbins=6)
    return outlines


def _mark(ax: "Axes", marks: dict[str, Array]) -> list[Any]:
    handles = []
    spare = iter(_SPARE_MARKERS * len(marks))
    for label, point in marks.items():
        marker = _MARKERS.get(label) or next(spare)
        size = 8 if label in _MARKERS else 5
        handles += ax.plot(*point.T, marker, color="black", ms=size, zorder=4, label=plain(label))
    return handles


def _witnesses(layer: Layer, diameter: bool, contrast: Any) -> list[tuple[Array, str, str]]:
    """The points, format and label of each kind of witness that is wanted and exists."""
    region, wanted = layer.region, []
    if diameter:
        widest = measure_diameter(region, rtol=LIMITS.rtol)
        text = f"Diameter of {layer.label}: {widest:.3g}"
        wanted.append((() if widest.witness is None else widest.witness, "o-", text))
    if contrast is not None:
        vector = naming.direction(contrast, region.names, region.dim)
        text = naming.describe(vector, region.names or naming.default_names(region.dim))
        extent = project(region, vector)
        ends = [end for end in extent.witnesses if end is not None]
        wanted.append((ends, "s", f"{text} on {layer.label}: {typeset(extent)}"))
    return [(np.array(at)[:, layer.coords], form, text) for at, form, text in wanted if len(at)]


def _diagonal(ax: "Axes", extents: list[Interval], span: Array) -> None:
    """One bar for each set's range, with an arrowhead where it goes on, and any doubtful status."""
    for index, extent in enumerate(extents):
        height, style = len(extents) - 1 - index, stroke(index)
        if extent.status != Status.EXACT:
            ax.text(span.mean(), height + 0.1, extent.status, color=style["color"], **_REMARK)
        for ends in extent.pieces:
            shown = np.clip(ends, *span)
            ax.plot(shown, [height] * 2, linewidth=1.6, **style)
            for end, cut, arrow in zip(shown, shown != ends, "<>", strict=True):
                ax.plot(end, height, arrow if cut else "|", color=style["color"], clip_on=False)
    ax.set_ylim(-0.7, len(extents) + 0.7)
    ax.yaxis.set_visible(False)
    ax.spines["left"].set_visible(False)
