"""Closed forms for the unit ball and the unit cube, each cut by a slab.

Both functions maximise c'v subject to low <= p'v <= high, with one c, p, low and high for each row
of the batch. They return the maximisers, NaN where the cut leaves nothing, and the multiplier of
the cut, which is negative where `low` binds.
"""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit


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
