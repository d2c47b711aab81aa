"""Closed forms for the unit ball and the unit cube, each cut by a slab.

The functions maximise c'v subject to low <= p'v <= high, with one c, p, low and high for each row
of the batch. They return the maximisers, NaN where the cut leaves nothing, and the multiplier of
the cut, which is negative where `low` binds.
"""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.tolerance import STRICT

_RIDGE = 1e-14
"""The share that is added to the diagonal of a Gram matrix, whose cuts may be dependent."""


def cut_ball(directions: Array, normals: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The maximiser lies in the plane of c and p, at the permitted height nearest to that of c."""
    length = lengths(normals)
    size = nonzero(length)
    axes = normals / size[:, None]
    slope = np.vecdot(directions, axes)
    across = directions - slope[:, None] * axes
    across -= np.vecdot(across, axes)[:, None] * axes  # again, in case the first one cancelled
    best = slope / nonzero(lengths(directions))
    height = np.minimum(np.maximum(best, low / size), high / size).clip(-1, 1)
    radius = np.sqrt((1 - height) * (1 + height))
    sideways = lengths(across)
    points = height[:, None] * axes + (radius / nonzero(sideways))[:, None] * across
    multipliers = (slope - height * sideways / nonzero(radius)) / size
    if (uncut := height == best).any():
        points[uncut], multipliers[uncut] = unit(directions[uncut]), 0.0
    points[(low > length) | (high < -length)] = np.nan
    return points, multipliers


def cut_cube(directions: Array, normals: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """A continuous knapsack: leave the best vertex along the edges that cost least."""
    points = np.where(directions < 0, -1.0, 1.0)
    if not points.size:
        return points, np.zeros(len(points))
    level = np.vecdot(points, normals)
    surplus = level - np.clip(level, low, high)
    relief = np.maximum(np.sign(surplus)[:, None] * points * normals, 0)
    price = np.where(relief > 0, np.abs(directions) / nonzero(relief), np.inf)
    order = np.argsort(price, axis=1)
    room = 2 * np.take_along_axis(relief, order, axis=1)
    wanted = np.abs(surplus)[:, None] - (np.cumsum(room, axis=1) - room)
    share = np.where(room > 0, np.clip(wanted / nonzero(room), 0, 1), 0.0)
    moved = np.empty_like(share)
    np.put_along_axis(moved, order, share, axis=1)
    points *= 1 - 2 * moved
    reach = np.abs(normals).sum(axis=1)
    points[(low > reach) | (high < -reach)] = np.nan
    return points, np.sign(surplus) * np.where(moved > 0, price, 0).max(axis=1)


def under(cube: bool, aims: Array, normals: Array, high: Array) -> tuple[Array, Array]:
    """The body's best points under the planes normals @ v <= high, and the planes' multipliers.

    In a ball, each row may have several planes, along a further first axis.
    """
    if normals.ndim == 2:
        return (cut_cube if cube else cut_ball)(aims, normals, np.full(len(high), -np.inf), high)
    points, prices = _cut_ball_often(aims, normals.swapaxes(0, 1), high.T)
    return points, prices.T


def _cut_ball_often(directions: Array, normals: Array, high: Array) -> tuple[Array, Array]:
    """The ball under a stack of planes `normals @ v <= high` in each row, by active sets.

    Each step frees the cut whose multiplier is most negative, or else holds the most violated. The
    points lie in the ball and no multiplier is negative, but where the cuts are degenerate these
    may not be the best.
    """
    rows, eye = np.arange(len(directions)), np.eye(high.shape[1])
    gram, sides = normals @ normals.mT, np.stack([np.matvec(normals, directions), high], axis=1)
    sizes = nonzero(lengths(normals))
    gram, held = gram + _RIDGE * eye * sizes[:, None] ** 2, np.zeros(high.shape, dtype=bool)
    for _ in range(2 * len(eye) + 2):
        system = np.where(held[:, None] & held[..., None], gram, eye)
        weights = np.linalg.solve(system, (sides * held[:, None]).mT).mT
        along, foot = np.moveaxis(weights @ normals, 1, 0)
        radius = np.sqrt((1 - lengths(foot) ** 2).clip(0))
        across = lengths(directions - along)
        points = foot + (directions - along) * (radius / np.maximum(across, STRICT))[:, None]
        prices = weights[:, 0] - (across / np.maximum(radius, STRICT))[:, None] * weights[:, 1]
        excess = np.where(held, 0.0, np.matvec(normals, points) - high) / sizes
        loose, broken = prices.min(axis=1) < 0, excess.max(axis=1) > 0
        if not (loose | broken).any():
            break
        held[rows, np.where(loose, prices.argmin(axis=1), excess.argmax(axis=1))] ^= loose | broken
    return points / np.maximum(lengths(points), 1)[:, None], prices.clip(0)
