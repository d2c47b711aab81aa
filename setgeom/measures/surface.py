"""The surface of a set in three dimensions, as triangles. It proves nothing."""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import Array, blocks, nonzero
from setgeom.measures.polygon.measure import is_hull_only
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.sandwich import spread

_GRID = 44
"""The points along each side of the grid for marching cubes."""
_DIRECTIONS, _FEW_DIRECTIONS = 600, 120
"""The support values that make up a hull: of an algebraic set, and of one that is slow to ask."""
_NONE = np.empty((0, 3, 3))


def surface(s: Set, window: Array | None, limits: Limits) -> Array:
    """Triangles, with normals outward, for the part in a window or for all of a bounded set.

    A whole convex set, and one that `is_hull_drawn`, gives the hull of its witnesses. Any other
    gives the level of its largest excess, by marching cubes, and is left open where it is cut.
    """
    if _has_flat_piece(s):
        return np.concatenate([surface(piece, window, limits) for piece in s.pieces])
    by_support = is_hull_drawn(s) or s.is_convex and (window is None or not s.is_algebraic)
    if not by_support:
        box = _around(s, limits) if window is None else _box(window)
        return _level(lambda points: s.excess(points).max(axis=1, initial=-1), *box)
    around = spread(_DIRECTIONS if s.is_algebraic else _FEW_DIRECTIONS, s.frame.rank)
    directions = np.vstack([spread(0, 3), around @ s.frame.inverse])
    bounds = s.reach(directions, limits)
    held = np.isfinite(bounds.lower)
    if not held.any():
        return _NONE
    if window is None:
        return _hull(bounds.points[held], s.frame)
    directions, levels = directions[held], bounds.lower[held]
    return _level(lambda points: (points @ directions.T - levels).max(axis=1), *_box(window))


def is_hull_drawn(s: Set) -> bool:
    """Whether `surface` gives the hull of a set that may not be convex. No grid meets a flat."""
    if _has_flat_piece(s):
        return any(map(is_hull_drawn, s.pieces))
    return is_hull_only(s) or bool(len(s.frame.normals)) and not s.is_convex


def _has_flat_piece(s: Set) -> bool:
    return len(s.pieces) > 1 and any(len(piece.frame.normals) for piece in s.pieces)


def _hull(points: Array, frame: Frame) -> Array:
    from scipy.spatial import ConvexHull

    scaled = (points - frame.center) / nonzero(np.ptp(points, axis=0))
    hull = ConvexHull(scaled, qhull_options="QJ")  # joggled, so that a flat set has a hull too
    corners = scaled[hull.simplices]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    inward = np.vecdot(normals, hull.equations[:, :3]) < 0
    return points[np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)]


def _box(window: Array) -> tuple[Array, Array]:
    return window[:3], np.diag(window[3:] - window[:3])


def _around(s: Set, limits: Limits) -> tuple[Array, Array]:
    """A corner and the edges of a box that fits round a bounded set, along its frame's axes."""
    frame = s.frame
    reach = s.reach(np.vstack([frame.inverse, -frame.inverse]), limits).lower.reshape(2, 3)
    sides, low = reach.sum(axis=0), -reach[1] - frame.inverse @ frame.center
    return frame.outward(low - 0.02 * sides), frame.basis * 1.04 * sides


def _level(excess: Callable[[Array], Array], corner: Array, edges: Array) -> Array:
    """Where `excess` is zero in the box corner + edges @ [0, 1]³."""
    from skimage.measure import marching_cubes

    steps = edges / (_GRID - 1)
    grid = corner + np.indices([_GRID] * 3).reshape(3, -1).T @ steps.T
    values = np.concatenate([excess(grid[part]) for part in blocks(len(grid), 64)])
    values = np.nan_to_num(values, nan=np.inf).clip(-1e6, 1e6).reshape([_GRID] * 3)
    if not values.min() < 0 < values.max():
        return _NONE
    vertices, faces, *_ = marching_cubes(values, 0.0)
    return (corner + vertices @ steps.T)[faces[:, :: 1 if np.linalg.det(edges) > 0 else -1]]
