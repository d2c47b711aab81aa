"""Planar sets, each beside the same shape built by shapely alone."""

import numpy as np
import shapely

import setgeom as sg


def ball(center, radius=1.0):
    return sg.Ellipsoid(center, radius**2 * np.eye(len(center)))


def beyond(center, radius):
    """The outside of a ball."""
    center = np.asarray(center, dtype=float)
    return sg.Quadric(-np.eye(len(center)), 2 * center, radius**2 - center @ center)


def disc(center, radius=1.0):
    return shapely.Point(center).buffer(radius, 64)


def ring():
    return ball([0, 0], 2) & beyond([0, 0], 1.5), disc([0, 0], 2) - disc([0, 0], 1.5)


def moon():
    return ball([0, 0]) & beyond([0.8, 0], 1), disc([0, 0]) - disc([0.8, 0])


def convex_pair(rng):
    """An ellipse or a triangle."""
    center, root = rng.normal(size=2) * 0.7, rng.normal(size=(2, 2)) / 3 + np.eye(2)
    if rng.random() < 0.5:
        s, shape = ball([0, 0]), disc([0, 0])
    else:
        s = sg.Polyhedron([[-1, 0], [0, -1], [1, 1]], [1, 1, 1])
        shape = shapely.Polygon([(-1, -1), (2, -1), (-1, 2)])
    return root @ s + center, shapely.transform(shape, lambda p: p @ root.T + center)


def minkowski(a, b):
    """The sum of two convex shapes."""
    sums = shapely.get_coordinates(a)[:, None] + shapely.get_coordinates(b)
    return shapely.linestrings(sums.reshape(-1, 2)).convex_hull
