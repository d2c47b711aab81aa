"""Derivatives of a function that comes with no scale, and may have jumps.

The function maps a point to an array with one row for each observation. Where it is undefined,
it returns values that are not finite.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, nonzero

RowFunction: TypeAlias = Callable[[Array], Array]

FINE = 2e-3
"""The share of a `spacing` over which a smooth function is differenced."""
_SHORTEST_MOVE = 1e-10
"""As a share of the point, which must be able to tell a fine step from none."""
_UNMOVED = 1e-6
"""A column that changes by this share of the largest change is not judged for jumps."""


def spacing(function: RowFunction, point: Array, moves: Array, size: Array | float) -> Array:
    """Rescale each row of `moves` until it changes the n rows of values by about size / √n.

    Such a move is about one standard error. The mean absolute change grows in proportion to the
    move whether the rows bend or jump. A move that changes nothing keeps its length.
    """
    values = function(point)
    target = np.asarray(size) / len(values) ** 0.5

    def stretch(move: Array) -> float:
        short, long, step = 0.0, np.inf, 1.0
        for _ in range(30):
            change = np.abs(function(point + step * move) - values).mean(axis=0)
            ratio = float(np.nan_to_num(np.max(change / target), nan=np.inf))
            if 0.5 < ratio < 2:
                return step
            short, long = (step, long) if ratio < 1 else (short, step)
            if long < 1.2 * short:
                return long
            bracketed = short > 0 and long < np.inf
            step = (short * long) ** 0.5 if bracketed else step / min(max(ratio, 1e-2), 1e2)
        return 0.0

    with np.errstate(all="ignore"):
        steps = np.array([max(stretch(move), stretch(-move)) for move in moves])
        shares = (np.abs(moves) / np.abs(point)).max(axis=1, where=moves != 0, initial=0)
        floor = _SHORTEST_MOVE / shares
    return moves * np.maximum(nonzero(steps), floor)[:, None]


def central(function: RowFunction, point: Array, steps: Array) -> Array:
    """Central differences along the axes, stacked on a new last axis."""
    return stacked(lambda points: np.array([function(each) for each in points]), point, steps)


def stacked(function: Callable[[Array], Array], point: Array, steps: Array) -> Array:
    """`central`, in one call of a function that takes a stack of points."""
    moves = np.diag((point + steps) - point)  # steps that rounding leaves as they are
    with np.errstate(all="ignore"):
        values = function(point + np.concatenate([moves, -moves]))
        changes = values[: len(moves)] - values[len(moves) :]
        return changes.transpose(*range(1, changes.ndim), 0) / (2 * moves.diagonal())


def along(function: RowFunction, point: Array, moves: Array) -> Array:
    """Half the change from point - move to point + move, for each move, on a new last axis."""
    with np.errstate(all="ignore"):
        changes = [function(point + move) - function(point - move) for move in moves]
    return np.stack(changes, axis=-1) / 2 if changes else np.empty((*function(point).shape, 0))


def jumps(function: RowFunction, point: Array, moves: Array) -> bool:
    """Whether the rows change by jumps along some move of `spacing`.

    A thousandth of the move changes smooth rows a thousandth as much. Rows that jump then stay as
    they are, or a thousandth as many jump, which is a far larger root mean square.
    """
    for move in moves:
        changes = along(function, point, np.array([move, move / 1000]))
        with np.errstate(all="ignore"):
            wide, narrow = lengths(changes.T)
            ratios = 1000 * narrow / wide
        moved = np.isfinite(wide) & (wide > _UNMOVED * wide.max())
        if (moved & ((ratios < 0.02) | (ratios > 8))).any():
            return True
    return False
