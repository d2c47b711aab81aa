"""Ticks whose labels do not collide."""

from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

_STEPS = [1, 2, 5, 10]
_DIGIT = 0.68
"""The width of a digit, as a share of the size of type."""


class SpacedLocator(MaxNLocator):
    """Round numbers, as many as there is room to write. Matplotlib allows three ems for each."""

    def __init__(self, most: int = 8, integer: bool = False) -> None:
        super().__init__(steps=_STEPS, min_n_ticks=1, integer=integer)
        self.most = most

    def tick_values(self, vmin: float, vmax: float) -> Any:
        outermost = None
        for bins in range(self.most, 0, -1):
            self.set_params(nbins=bins)
            ticks: Any = super().tick_values(vmin, vmax)
            step, seen = ticks[1] - ticks[0], ticks[(ticks - vmin) * (vmax - ticks) >= 0]
            if len(seen) < 2 and outermost is not None:  # one tick alone gives no scale
                return outermost
            decimals = np.clip(-np.floor(np.log10(step * 1.01)), 0, 5)
            digits = np.clip(np.log10(np.abs(ticks).max()) + 1, 1, 6) // 1 + decimals
            share = abs(vmax - vmin) / _room(self.axis, digits + (decimals > 0) / 2 + (vmin < 0))
            if share <= step:
                break
            if len(seen) > 1 and share <= np.ptp(seen):
                outermost = seen[[0, -1]]
        return ticks


class SpacedLogLocator(LogLocator):
    """Powers of ten and their triples, less those for whose labels there is no room."""

    def __init__(self) -> None:
        super().__init__(subs=(1, 3), numticks=99)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        vmin, vmax = sorted([vmin, vmax])
        ticks: Any = super().tick_values(vmin, vmax)
        seen = ticks[(vmin <= ticks) & (ticks <= vmax)]
        longest = max((len(f"{tick:g}") for tick in seen), default=1)
        spacing = np.log(vmax / vmin) / _room(self.axis, longest)
        return seen[:: int(np.ceil(spacing / np.diff(np.log(seen)).min(initial=np.log(3))))]


def _room(axis: Any, digits: float) -> float:
    """How many labels of that many digits fit along an axis."""
    solid = axis.axes.name == "3d"
    upright = axis.axis_name == "y" and not solid
    points = axis.axes.bbox.size[int(upright)] * 72 / axis.figure.dpi * (0.6 if solid else 1)
    ems = 1.8 if upright else 0.7 + _DIGIT * digits
    return points / axis.majorTicks[0].label1.get_size() / ems
