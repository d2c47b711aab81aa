"""What all pictures share: colours, dashes, new Axes and the treatment of text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib import pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.legend import Legend
from matplotlib.mathtext import MathTextParser

from setgeom.errors import InputError
from setgeom.plotting.ticks import SpacedLocator
from setgeom.results import Interval

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
"""Okabe and Ito's colours for colour-blind readers, with grey for the yellow, which is faint."""
MARKERS = "os^vDP<X"

_PATTERNS = (5, 1.5), (1, 1.2), (6, 1.5, 1, 1.5), (2.5, 1.5), (9, 1.5), (4, 1.2, 1, 1.2, 1, 1.2)
_DASHES = ("-", *((0, pattern) for pattern in _PATTERNS))
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_GLYPH = re.compile(r"\\\$|\$(?:\\.|[^$\\])+\$|.", re.S)
"""What a line is never broken within: an escaped dollar, a formula or a character."""
_SERIES = WeakKeyDictionary[Any, dict[Any, tuple[int, Any]]]()
"""For each figure, the place and the colour of every series in it."""


def stroke(index: int) -> dict[str, Any]:
    """The colour and dashes of a series. The dashes tell series apart in greyscale print."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def check_colors(colors: Any, labels: Sequence[str]) -> list[Any]:
    """The user's colour for each label, or None, from one colour, a list or a mapping."""
    if isinstance(colors, Mapping):
        named = {str(label): color for label, color in colors.items()}
        chosen = [named.get(label) for label in labels]
    elif colors is None or is_color_like(colors):
        chosen = [colors] * len(labels)
    else:
        chosen = list(colors)[: len(labels)] if isinstance(colors, Sequence) else []
    if len(chosen) < len(labels) or not all(c is None or is_color_like(c) for c in chosen):
        raise InputError(
            f"colors must be a colour, a list of {len(labels)} or a mapping from labels to "
            f"colours, not {colors!r}"
        )
    return chosen


def series(
    ax: Axes, labels: Sequence[str], colors: Sequence[Any], drawn: Sequence[str] = ()
) -> list[tuple[int, dict[str, Any]]]:
    """The place and the stroke of each label, which are the same in every panel of a figure.

    A label that repeats in one panel, among those `drawn` there too, is a new series each time.
    """
    known = _SERIES.setdefault(ax.get_figure(root=True), {})
    seen, found = Counter(drawn), []
    for label, chosen in zip(labels, colors, strict=True):
        key = label, seen[label]
        seen[label] += 1
        index, color = known.get(key, (len(known), stroke(len(known))["color"]))
        known[key] = index, color if chosen is None else chosen
        found.append((index, stroke(index) | {"color": known[key][1]}))
    return found


def opacity(fill: Any, usual: float) -> float:
    """The opacity of shading, from True, False or a number."""
    if not (isinstance(fill, Real) and 0 <= float(fill) <= 1):
        raise InputError(f"fill must be True, False or an opacity from 0 to 1, not {fill!r}")
    return usual if fill is True else float(fill)


def check_axes(ax: Any, legend: Any = True, projection: str = "rectilinear") -> None:
    """Refuse what is not an Axes of the right kind, or not a choice of legend."""
    if ax is not None and not (isinstance(ax, Axes) and (ax.name == "3d") == (projection == "3d")):
        kind = 'made with projection="3d"' if projection == "3d" else "in two dimensions"
        raise InputError(f"ax must be one matplotlib Axes, {kind}")
    if not (
        isinstance(legend, bool | Mapping) or isinstance(legend, str) and legend in Legend.codes
    ):
        raise InputError(
            'legend must be True, False, a place such as "upper left" or a mapping of options '
            f"for matplotlib's legend, not {legend!r}"
        )


def new_axes(width: float, height: float, projection: str | None = None) -> Any:
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    return figure.add_subplot(projection=projection)


def inches(ax: Any) -> float:
    """The width of a panel's share of the page."""
    spec = ax.get_subplotspec()
    share = len(spec.colspan) / spec.get_gridspec().ncols if spec else 1.0
    return share * ax.figure.bbox.width / ax.figure.dpi


def spaced_ticks(axis: Any) -> None:
    """Keep the labels of a linear axis apart, at whatever size it is drawn."""
    if axis.get_scale() == "linear" and axis.isDefault_majloc:
        axis.set_major_locator(SpacedLocator())


def plain(text: Any) -> str:
    r"""Escape text so that matplotlib prints it as it is, and never as mathematics.

    Control characters, which no font has and SVG forbids, are spelled out.

    >>> print(plain("$ per $1,000"))
    \$ per \$1,000
    """
    return _printable(text).replace("$", r"\$")


def display(label: Any) -> str:
    r"""A label that the user wrote, with its mathematics. What cannot be typeset is plain text.

    >>> print(display(r"$\beta_1$"), display("in $"))
    $\beta_1$ in \$
    """
    text = _printable(label)
    if "$" not in text or rcParams["text.usetex"]:
        return text
    try:
        for line in text.split("\n"):
            MathTextParser("path").parse(line)
    except ValueError:
        return plain(text)
    return text


def titles(names: Sequence[Any], labels: Any) -> list[str]:
    """What to print for each name: the user's label, from a mapping or a list, or else the name."""
    if labels is None or isinstance(labels, Mapping):
        given = labels or {}
        return [display(given[name]) if name in given else plain(name) for name in names]
    if isinstance(labels, str) or not isinstance(labels, Sequence) or len(labels) != len(names):
        raise InputError(f"labels must be a list of {len(names)}, or map names to labels")
    return list(map(display, labels))


def wrapped(text: str, length: int) -> str:
    """Break escaped text into lines of at most `length` glyphs, at spaces where there are any."""
    lines = []
    for paragraph in text.split("\n"):
        glyphs = _GLYPH.findall(paragraph)
        while len(glyphs) > length:
            spaces = [place for place in range(1, length + 1) if glyphs[place] == " "]
            end = spaces[-1] if spaces else length
            lines.append("".join(glyphs[:end]))
            glyphs = glyphs[end + bool(spaces) :]
        lines.append("".join(glyphs))
    return "\n".join(lines)


def typeset(interval: Interval) -> str:
    """An interval with true minus and infinity signs."""
    return str(interval).replace("-", "−").replace("inf", "∞").replace("∅", "empty")


def _printable(text: Any) -> str:
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], str(text))
