"""The Minkowski sum of two shapely geometries.

Its boundary lies on the convolution of their outlines: each edge of one, moved to those vertices of
the other at which that outline turns through the edge's direction (Guibas, Ramshaw and Stolfi, "A
kinetic framework for computational geometry"). So each face of that is wholly in the sum or not.
"""

from typing import Any

import numpy as np
import shapely

from setgeom.arrays import Array, blocks

_TIE = 1e-9
"""An edge this near to a vertex's range of angles is taken too. A spare edge does no harm."""


def add(a: Any, b: Any) -> Any:
    """All sums of a point of each geometry."""
    if a.is_empty or b.is_empty:
        return shapely.Polygon()
    ours, theirs = _corners(a), _corners(b)
    edges = np.vstack([*_moved(ours, theirs), *_moved(theirs, ours)])
    moving = (edges[:, 0] != edges[:, 1]).any(axis=1)
    lines = shapely.union_all(shapely.linestrings(edges[moving]))
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(lines)))
    shapely.prepare(a)
    places = shapely.get_coordinates(shapely.point_on_surface(faces))
    held = [a.intersects(shapely.transform(b, lambda y, x=x: x - y)) for x in places]
    if any(held):
        return shapely.union_all(faces[held])
    return shapely.union_all([shapely.line_merge(lines), *shapely.points(edges[~moving, 0])])


def _corners(shape: Any) -> Array:
    """Each vertex between its neighbours, the inside on the left. A line runs there and back."""
    cycles = []
    for part in shapely.get_parts(shapely.get_parts(shapely.orient_polygons(shape))):
        for ring in shapely.get_rings(part) if part.geom_type == "Polygon" else [part]:
            points = shapely.get_coordinates(shapely.remove_repeated_points(ring))
            cycle = points[:-1] if part.area else np.vstack([points, points[-2:0:-1]])
            cycles.append(np.stack([np.roll(cycle, k, axis=0) for k in (1, 0, -1)], axis=1))
    return np.vstack(cycles)


def _moved(edges: Array, corners: Array) -> list[Array]:
    """The edges that leave the first corners, each added to the second corners that suit it."""
    headings = _angles(edges[:, 2] - edges[:, 1])
    coming, going = (_angles(corners[:, k + 1] - corners[:, k]) for k in (0, 1))
    turns = (going - coming + np.pi - _TIE) % (2 * np.pi) - np.pi + _TIE  # a reversal turns left
    turns[(corners[:, 0] == corners[:, 1]).all(axis=1)] = 2 * np.pi
    found = []
    for part in blocks(len(edges), len(corners)):
        past = (headings[part, None] - np.minimum(coming, coming + turns) + _TIE) % (2 * np.pi)
        edge, corner = np.nonzero(past <= np.abs(turns) + 2 * _TIE)
        found.append(edges[part][edge, 1:] + corners[corner, 1:2])
    return found


def _angles(moves: Array) -> Array:
    return np.arctan2(moves[:, 1], moves[:, 0])
