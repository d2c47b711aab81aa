"""Pictures of sets in two or three coordinates, and the notebook's thumbnail."""

import io
import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from setgeom import names as naming
from setgeom.arrays import Array
from setgeom.errors import InputError, SetgeomError
from setgeom.measures.diameter import diameter as measure_diameter
from setgeom.measures.polygon.measure import check_window
from setgeom.measures.quantities import project
from setgeom.plotting import style
from setgeom.plotting.layers import LIMITS, Layer, Outline, landmarks, panel
from setgeom.plotting.legend import add_legend
from setgeom.plotting.scene import Scene, open_frame, span
from setgeom.plotting.solids import Solid
from setgeom.quantities import reading
from setgeom.sets.base import Set

_LABELS = WeakKeyDictionary[Any, str]()
"""The label of the set that each outline stands for."""


def plot(
    set_or_dict: Any,
    coords: Any = None,
    ax: Axes | None = None,
    *,
    window: Any = None,
    estimate: Any = None,
    truth: Any = None,
    points: Mapping[str, Any] | None = None,
    diameter: bool = False,
    contrast: Any = None,
    colors: Any = None,
    fill: bool | float = True,
    legend: Any = True,
    labels: Any = None,
) -> Axes:
    """Draw a set, a list of sets or a mapping from labels to sets, and return the Axes.

    `coords` chooses two or three coordinates, and `window` is their lows and then their highs, as
    in `(xmin, ymin, xmax, ymax)`. `estimate`, `truth` and the labelled `points` are marked.
    `diameter=True` joins the two witnesses of each set's diameter, and `contrast` marks the points
    at which that contrast is least and greatest.

    `colors` is a colour, a list or a mapping from the sets' labels. `fill` is False or an opacity.
    `legend` is False, a place such as "upper left", or a mapping of matplotlib's options. `labels`
    names the axes: a list, or a mapping from the coordinates' names.
    """
    scene = Scene(set_or_dict, coords, estimate, truth, points, colors, fill, labels)
    count = len(scene.coords)
    if count not in (2, 3) and scene.sets[0].dim > 1:
        raise InputError(
            f"choose two or three of the {scene.sets[0].dim} coordinates with `coords`"
        )
    view, projection = (Solid, "3d") if count == 3 else (Outline, "rectilinear")
    style.check_axes(ax, legend, projection)
    layers = [view(*pair, scene.coords) for pair in zip(scene.labels, scene.sets, strict=True)]
    spots = [landmarks(layers), *scene.marks.values()]
    window = check_window(window, count)
    if window is None:
        if ax is not None and ax.has_data():
            spots.append(np.transpose([getattr(ax, f"get_{a}lim")() for a in "xyz"[:count]]))
        window = np.ravel([span(values) for values in np.vstack(spots).T], order="F")
    witnesses = [_witnesses(layer, diameter, contrast) for layer in layers]
    if ax is None:
        ax = style.new_axes(5.2, 4.9 + 0.1 * len(layers), projection)
        if count == 2:
            open_frame(ax)
    earlier = ax.get_legend_handles_labels()[0]
    drawn = [_LABELS[line] for line in ax.lines if line in _LABELS]
    looks = style.series(ax, scene.labels, scene.colors, drawn)
    outlines = panel(ax, layers, window, looks, scene.opacity)
    stated: str | None = layers[0].kind if len({layer.kind for layer in layers}) == 1 else "set"
    if not ax.get_title():
        title = scene.title(stated or "set", narrow=style.inches(ax) < 3)
        ax.set_title(title, fontsize="medium", wrap=True)
    else:  # the title that is there may describe something else
        stated = None if re.search("projection|slice|hull", ax.get_title(), re.I) else "set"
    handles = earlier + outlines + scene.mark(ax)
    for layer, found, outline in zip(layers, witnesses, outlines, strict=True):
        _LABELS[outline] = layer.label
        outline.set_label(layer.caption(window, stated))
        look = {"color": outline.get_color(), "ms": 5, "lw": 0.9, "mfc": "white", "zorder": 9}
        for ends, marker, text in found:
            handles += ax.plot(*ends.T, marker, label=text, **look)
    for axis, title in zip("xyz", scene.titles, strict=False):
        if labels is not None or not getattr(ax, f"get_{axis}label")():
            ax.set(**{f"{axis}label": title})
    add_legend(ax, handles, [str(handle.get_label()) for handle in handles], legend)
    return ax


def notebook_svg(s: Set) -> str | None:
    """A small picture of a planar set, or None for a set that cannot be drawn."""
    if s.dim != 2:
        return None
    figure, text = Figure(figsize=(4, 3.4), layout="constrained"), io.StringIO()
    try:
        open_frame(plot(s, ax=figure.subplots()))
    except SetgeomError:
        return None
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def _witnesses(layer: Layer, diameter: bool, contrast: Any) -> list[tuple[Array, str, str]]:
    """The points, format and label of each kind of witness that is wanted and exists."""
    region, label, wanted = layer.region, style.display(layer.label), []
    if diameter:
        widest = measure_diameter(region, rtol=LIMITS.rtol)
        text = f"Diameter of {label}: {widest:.3g}"
        wanted.append((() if widest.witness is None else widest.witness, "o-", text))
    if contrast is not None:
        vector = reading.direction(contrast, region.names, region.dim)
        text = naming.describe(vector, region.names or naming.default_names(region.dim))
        extent = project(region, vector)
        ends = [end for end in extent.witnesses if end is not None]
        wanted.append((ends, "s", f"{style.plain(text)} on {label}: {style.typeset(extent)}"))
    return [(np.array(at)[:, layer.coords], form, text) for at, form, text in wanted if len(at)]
