"""Convex polygons in the square [-1, 1]², from half-planes or from a support function."""

from collections.abc import Callable

import numpy as np
import shapely

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.tolerance import STRICT

SQUARE = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
_ROUNDS = 24
_PARALLEL = 1e-7
"""The angle below which two directions are not told apart."""


def compass(count: int) -> Array:
    """Evenly spread unit vectors, anticlockwise from the first axis, with exact zeros."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(15)


def clipped(normals: Array, levels: Array) -> Array:
    """The vertices, anticlockwise, of the part of the square where normals @ v <= levels."""
    cuts = levels < np.abs(normals).sum(axis=1)
    if (levels < -np.abs(normals).sum(axis=1)).any():
        return SQUARE[:0]
    # Within the square, each half-plane is a larger square with one side on its line.
    across, depths = unit(normals[cuts]), levels[cuts] / lengths(normals[cuts])
    turns = np.stack([across, across[:, ::-1] * [-1, 1]], axis=1)
    squares = ((depths - 2)[:, None] * across)[:, None] + 2 * SQUARE @ turns
    shape = shapely.intersection_all(shapely.polygons([SQUARE, *squares]))
    return shapely.get_coordinates(shapely.orient_polygons(shape))


def area(vertices: Array) -> float:
    """The area of a polygon whose vertices run anticlockwise."""
    x, y = (vertices - vertices[:1]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def supported(support: Callable[[Array], Bounds], directions: Array, rtol: float) -> Array:
    """The vertices of a set's convex hull, right within the square to `rtol` of the area there.

    Between the witnesses of two neighbouring directions, the boundary lies in the triangle that
    they form with their supporting lines. If that is large, the normal of its base is asked next.
    """
    asked, members, escapes = np.empty((0, 2)), np.empty((0, 2)), np.empty(0, dtype=bool)
    for _ in range(_ROUNDS):
        bounds = support(directions)
        members = np.vstack([members, bounds.points[np.isfinite(bounds.lower)]])
        asked, escapes = np.vstack([asked, directions]), np.append(escapes, bounds.lower == np.inf)
        if not len(members):
            return SQUARE if escapes.any() else members
        order = np.argsort(np.arctan2(asked[:, 1], asked[:, 0]))
        asked, escapes = asked[order], escapes[order]
        points = members[(asked @ members.T).argmax(axis=1)]
        levels = np.vecdot(asked, points)
        whole = not escapes.any() and np.abs(points).max() <= 1
        vertices = points if whole else clipped(asked[~escapes], levels[~escapes])
        directions = _next_directions(asked, points, escapes, 0.5 * rtol * area(vertices))
        if not len(directions):
            break
    return vertices


def _next_directions(asked: Array, points: Array, escapes: Array, allowed: float) -> Array:
    onward, ahead, next_escapes = (np.roll(a, -1, axis=0) for a in (asked, points, escapes))
    base, turned = ahead - points, asked[:, ::-1] * [-1, 1]
    sine = np.maximum(np.vecdot(turned, onward), _PARALLEL)
    side = np.vecdot(onward, base) / sine
    corners = np.stack([points, ahead, points + side[:, None] * turned])
    hidden = ((corners.min(axis=0) > 1) | (corners.max(axis=0) < -1)).any(axis=1)
    triangles = np.maximum(-side * np.vecdot(asked, base) / 2, 0)
    roots = np.cbrt(np.where(hidden | escapes | next_escapes, 0, triangles.clip(max=4)))
    large = (0.7 * roots**2 * roots.sum() > allowed) & (sine > _PARALLEL) & (lengths(base) > STRICT)
    # Bisection comes back from a distant witness, and finds where the support turns infinite.
    halved = large & (lengths(base) > 4) | (escapes != next_escapes) & (sine > 10 * _PARALLEL)
    return unit(np.vstack([base[large & ~halved, ::-1] * [1, -1], (asked + onward)[halved]]))
