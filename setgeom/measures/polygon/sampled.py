"""Boundary points of a planar set that is known only by sampling its inequalities."""

from collections.abc import Callable

import numpy as np
from scipy.optimize.elementwise import find_root

from setgeom.arrays import Array

_ZOOMS = 16


def sampled_crossings(
    excess: Callable[[Array], Array], x: Array, grid: Array, precision: float
) -> Array:
    """The zeros in y of each column of `excess` on the lines at `x`, padded with NaN.

    The grid is refined wherever the samples point to a pair of zeros between them. A feature that
    is narrower than the grid, and leaves no such trace, is missed.
    """

    def evaluate(across: Array, heights: Array) -> Array:
        return excess(np.column_stack([across, heights])).clip(-1e100, 1e100)

    line, y = np.repeat(np.arange(len(x)), len(grid)), np.tile(grid, len(x))
    values = evaluate(x[line], y)
    for zoom in range(_ZOOMS + 1):
        steps = np.where(np.diff(line) == 0, np.diff(y), np.nan)
        flips, dips = _suspects(values, steps)
        cell = np.flatnonzero(dips.any(axis=1) & (steps > precision))
        if not cell.size or zoom == _ZOOMS:
            break
        middles = y[cell] + steps[cell] / 2
        values = np.insert(values, cell + 1, evaluate(x[line[cell]], middles), axis=0)
        line, y = np.insert(line, cell + 1, line[cell]), np.insert(y, cell + 1, middles)

    def one_column(heights: Array, across: Array, columns: Array) -> Array:
        return evaluate(across, heights)[np.arange(len(heights)), columns]

    cell, column = np.nonzero(flips)
    line = line[cell]
    place = np.arange(len(line)) - np.searchsorted(line, line)
    crossings = np.full((len(x), place.max(initial=-1) + 1), np.nan)
    if cell.size:
        found = find_root(
            one_column,
            (y[cell], y[cell + 1]),
            args=(x[line], column),
            tolerances={"xatol": precision},
        )
        # A second evaluation may round a zero at the end of a cell to the other side.
        nearer = cell + (np.abs(values[cell + 1, column]) < np.abs(values[cell, column]))
        crossings[line, place] = np.where(found.success, found.x, y[nearer])
    return crossings


def _suspects(values: Array, steps: Array) -> tuple[Array, Array]:
    """For each cell and column: whether the sign flips, and whether it may flip twice."""
    steps, size, outside = steps[:, None], np.abs(values), values > 0
    flips = (outside[:-1] != outside[1:]) & (steps > 0)
    slopes = np.pad(np.diff(values, axis=0) / steps, ((1, 1), (0, 0)), constant_values=np.nan)
    stride = np.where(outside[:-1], 2, -2) * steps
    # Twice the slope on either side must reach zero within the cell, where there is such a side.
    left, right = size[:-1] + stride * slopes[:-2], size[1:] - stride * slopes[2:]
    dips = (np.fmax(left, right) < 0) & ~flips
    # Nothing matters in a cell throughout which some inequality fails.
    live = ~(outside[:-1] & outside[1:] & ~dips).any(axis=1, keepdims=True)
    return flips & live, dips & live
