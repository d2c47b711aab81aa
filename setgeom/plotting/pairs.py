"""The corner plot: sets in all pairs of coordinates."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.measures.project import projections
from setgeom.plotting import style
from setgeom.plotting.layers import LIMITS, Look, Outline, landmarks, panel
from setgeom.plotting.legend import add_legend
from setgeom.plotting.scene import Scene, open_frame, span
from setgeom.results import Interval, Status

MAX_PAIRED = 12
"""The most coordinates in a corner plot."""

_REMARK: dict[str, Any] = {"size": "x-small", "ha": "center", "va": "bottom", "in_layout": False}


def plot_pairs(
    set_or_dict: Any,
    coords: Any = None,
    *,
    estimate: Any = None,
    truth: Any = None,
    points: Mapping[str, Any] | None = None,
    colors: Any = None,
    fill: bool | float = True,
    legend: Any = True,
    labels: Any = None,
) -> Figure:
    """A corner plot: the projection on each pair of `coords`, and on each alone on the diagonal.

    The arguments are those of `plot`. By default all coordinates are shown.
    """
    scene = Scene(set_or_dict, coords, estimate, truth, points, colors, fill, labels)
    kept, count = scene.coords, len(scene.coords)
    if not 2 <= count <= MAX_PAIRED:
        raise InputError(f"a corner plot takes 2 to {MAX_PAIRED} `coords`, not {count}")
    style.check_axes(None, legend)
    sets = list(zip(scene.labels, scene.sets, strict=True))
    panels = {
        (x, y): [Outline(label, region, (kept[x], kept[y])) for label, region in sets]
        for x, y in combinations(range(count), 2)
    }
    spots = [[point[:, axis] for point in scene.marks.values()] for axis in range(count)]
    for pair, layers in panels.items():
        for side, axis in enumerate(pair):
            spots[axis].append(landmarks(layers)[:, side])
    spans = np.array([span(np.concatenate(values)) for values in spots])
    windows = {pair: spans[list(pair)].T.ravel() for pair in panels}

    size = 2.0 + 1.5 * count
    figure = pyplot.figure(figsize=(size, size + 0.5), layout="constrained")
    grid = figure.add_gridspec(count, count)
    for (x, y), layers in panels.items():
        ax = figure.add_subplot(grid[y, x], xlabel=scene.titles[x], ylabel=scene.titles[y])
        looks = style.series(ax, scene.labels, scene.colors)
        handles = panel(ax, layers, windows[x, y], looks, scene.opacity) + scene.mark(ax, [x, y])
    # A set may be unbounded, or need a hull, in some panels only; the legend has the fullest entry.
    kinds = {layer.kind for layers in panels.values() for layer in layers}
    stated = min(kinds) if len(kinds) == 1 else "set"
    for index, handle in enumerate(handles[: len(sets)]):
        entries = (layers[index].caption(windows[pair], stated) for pair, layers in panels.items())
        handle.set_label(max(entries, key=len))
    extents = [projections(region, np.eye(region.dim)[kept], LIMITS) for region in scene.sets]
    for axis, ends in enumerate(spans):
        ax = figure.add_subplot(grid[axis, axis], xlim=ends, xlabel=scene.titles[axis])
        _diagonal(ax, [extent[axis] for extent in extents], ends, looks)
    for ax in figure.axes:
        open_frame(ax)
        ax.tick_params(labelsize="small")
        ax.label_outer()
    figure.align_labels()
    figure.suptitle(scene.title(stated), fontsize="medium")
    add_legend(figure, handles, [handle.get_label() for handle in handles], legend)
    return figure


def _diagonal(ax: Axes, extents: list[Interval], window: Array, looks: list[Look]) -> None:
    """One bar for each set's range, with an arrowhead where it goes on, and any doubtful status."""
    for row, (extent, (_, stroke)) in enumerate(zip(extents, looks, strict=True)):
        height, color = len(extents) - 1 - row, stroke["color"]
        if extent.status != Status.EXACT:
            ax.text(window.mean(), height + 0.1, extent.status, color=color, **_REMARK)
        for ends in extent.pieces:
            shown = np.clip(ends, *window)
            ax.plot(shown, [height] * 2, linewidth=1.6, **stroke)
            for end, cut, arrow in zip(shown, shown != ends, "<>", strict=True):
                ax.plot(end, height, arrow if cut else "|", color=color, clip_on=False)
    ax.set_ylim(-0.7, len(extents) - 0.1)
    ax.yaxis.set_visible(False)
    ax.spines["left"].set_visible(False)
    style.spaced_ticks(ax.xaxis)
