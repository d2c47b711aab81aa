"""Sets whose measures are known, and the papers' sets on one sample."""

import numpy as np

import setgeom as sg
from tests.samples import design2

TURN = np.array([[0.6, -0.8], [0.8, 0.6]])


def ball(radius, center=(0, 0)):
    return sg.Ellipsoid(center, radius**2 * np.eye(len(center)))


def outside(radius, center=(0, 0)):
    center = np.array(center, dtype=float)
    return sg.Quadric(-np.eye(len(center)), 2 * center, radius**2 - center @ center)


def ring(inner, outer, center=(0, 0)):
    return ball(outer, center) & outside(inner, center)


def strip(low, high):
    return sg.Box([low, -np.inf], [high, np.inf])


def simplex(dim):
    return sg.Polyhedron(np.vstack([-np.eye(dim), np.ones(dim)]), np.eye(dim + 1)[-1])


def four_ball():
    import cvxpy as cp

    x = cp.Variable(2)
    return sg.ConvexSet(x, [cp.pnorm(x, 4) <= 1])


TRIANGLE = sg.Polyhedron([[0, -1], [3**0.5, 1], [-(3**0.5), 1]], [0, 3**0.5, 0])
"""Equilateral, with side 1."""
CAPS = ball(2) & sg.Quadric(np.diag([-1.0, 1.0]), [0, 0], 1)
"""Two separate parts: x² - y² >= 1 within radius 2."""
EMPTY = ball(1) & ball(1, (2.001, 0))
SLIVER = ball(1) & ball(1, (1.999, 0))
POINT = sg.Ellipsoid([3, 4], np.zeros((2, 2)))
SEGMENT = sg.Ellipsoid([0, 0], np.ones((2, 2)))
PARABOLA = sg.Quadric(np.diag([1.0, 0.0]), [0, -1], 0)
HALF_PLANE = sg.Polyhedron([[1, 1]], [0])
QUADRANT = sg.Box([0, 0], [np.inf, np.inf])

METHODS = {
    "SpN": sg.spn,
    "ellipsoid": sg.score_ellipsoid,
    "SeN": sg.sen,
    "SeN ∩ SpN": lambda fit: sg.sen(fit) & sg.spn(fit, 1 / sum(fit.counts)),
    "GaN": sg.gan,
    "studentized": sg.studentized,
    "bias-corrected": sg.bias_corrected,
}


def fitted(n, d, seed=0, design=design2):
    return sg.Linear(*design(n, d, seed)).fit()


def length(vector, norm):
    return np.sqrt(vector @ norm @ vector) if np.ndim(norm) else np.linalg.norm(vector, norm)


def grid_members(s, count=301):
    """The members of a planar set on a grid over its bounding box, and the grid's diagonal."""
    axes = [np.linspace(*interval, count) for interval in sg.project(s, np.eye(2))]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    return points[s.contains(points)], np.hypot(*(axis[1] - axis[0] for axis in axes))
