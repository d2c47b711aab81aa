"""General sets, thin and far from the origin.

Each shape is defined in coordinates v where it has about unit size. Its function writes it out in
x = center + axes @ v, and returns that set with the definition: an excess for a stack of v.
"""

from dataclasses import dataclass
from functools import cache, partial

import cvxpy as cp
import numpy as np
from scipy.linalg import block_diag

import setgeom as sg
from tests.hostile import checks


@dataclass
class Place:
    center: np.ndarray
    axes: np.ndarray

    @classmethod
    def origin(cls, dim):
        return cls(np.zeros(dim), np.eye(dim))

    @classmethod
    def draw(cls, rng, dim, digits, tilted):
        """Thinness and distance share the digits that may be lost. Units cost none."""
        thin = rng.uniform(0, digits) * (dim > 1 and tilted)
        turn = np.linalg.qr(rng.normal(size=(dim, dim))).Q if tilted else np.eye(dim)
        units = 10 ** (rng.choice([0, 6]) * rng.uniform(-1, 1, dim))
        center = rng.choice([0, 1, 1]) * 10 ** (digits - thin) * rng.uniform(-1, 1, dim)
        return cls(units * center, units[:, None] * turn * np.logspace(0, -thin, dim))

    @property
    def dim(self):
        return len(self.center)

    @property
    def inverse(self):
        return np.linalg.inv(self.axes)

    def local(self, x):
        return (x - self.center) @ self.inverse.T

    def extended(self):
        """With one more coordinate, which is 7 where the new v is 0."""
        return Place(np.append(self.center, 7), block_diag(self.axes, 1))


def ellipsoid(rng, at):
    middle = rng.normal(size=at.dim) / 2
    region = sg.Ellipsoid(at.center + at.axes @ middle, at.axes @ at.axes.T)
    return region, lambda v: np.linalg.norm(v - middle, axis=1) - 1


def box(rng, at):
    """Some ends are missing. A tilted box is the image of an upright one."""
    ends = rng.uniform(0.1, 1, (2, at.dim))
    low, high = np.where(rng.random(ends.shape) < 0.15, np.inf, ends) * [[-1], [1]]
    sides = np.diag(at.axes)
    if (at.axes == np.diag(sides)).all():
        region = sg.Box(at.center + sides * low, at.center + sides * high)
    else:
        region = at.axes @ sg.Box(low, high) + at.center
    return region, lambda v: np.maximum(low - v, v - high).max(axis=1)


def polyhedron(rng, at):
    count = rng.integers(1, 4 * at.dim + 1)
    normals, room = rng.normal(size=(count, at.dim)), rng.uniform(-0.2, 1, count)
    rows = normals @ at.inverse
    region = sg.Polyhedron(rows, room + rows @ at.center)
    return region, lambda v: _relative((v @ normals.T - room).max(axis=1), v, 1)


def quadric(rng, at):
    turn = np.linalg.qr(rng.normal(size=(at.dim, at.dim))).Q
    curvature = turn * rng.choice([1, 2, 3, -1], at.dim) @ turn.T
    level = rng.choice([1, 1, -0.3])
    A = at.inverse.T @ curvature @ at.inverse
    A = (A + A.T) / 2
    region = sg.Quadric(A, -2 * A @ at.center, at.center @ A @ at.center - level)
    return region, lambda v: _relative(np.vecdot(v @ curvature, v) - level, v, 2)


CONVEX = [
    (lambda v: cp.norm(v, 1) <= 1, lambda v: np.abs(v).sum(axis=1) - 1),
    (lambda v: cp.norm(v) <= 1 + v[0] / 2, lambda v: np.linalg.norm(v, axis=1) - 1 - v[:, 0] / 2),
    (lambda v: cp.pnorm(v, 4) <= 1, lambda v: np.linalg.norm(v, 4, axis=1) - 1),
    (
        lambda v: cp.sum(cp.exp(v) + cp.exp(-v)) <= 3 * v.size,
        lambda v: np.cosh(v).mean(axis=1) - 1.5,
    ),
]


def convex_set(rng, at):
    constraint, excess = CONVEX[rng.integers(len(CONVEX))]
    x = cp.Variable(at.dim)
    return sg.ConvexSet(x, [constraint(at.inverse @ (x - at.center))]), excess


def level_set(rng, at):
    """A rounded cube with a proof, or one with a dent and none."""
    convex, inverse = bool(rng.random() < 0.5), at.inverse

    def excess(v):
        return (v**4 - (not convex) * v**2).sum(axis=-1) - 0.5

    def jac(x):
        return 4 * (inverse @ (x - at.center)) ** 3 @ inverse

    proof = {"jac": jac, "convex": True} if convex else {}
    return sg.LevelSet(lambda x: excess(inverse @ (x - at.center)), at.center, **proof), excess


def _relative(excess, v, degree):
    """An unbounded set is known less well far out."""
    return excess / np.linalg.norm(v, axis=1).clip(1) ** degree


SHAPES = {ellipsoid: 5, box: 10, polyhedron: 10, quadric: 5, convex_set: 8, level_set: 8}
"""Each with the digits that its place may cost. A description that squares lengths has half."""


def alone(first, second, rng, at):
    return first(rng, at)


def intersection(first, second, rng, at):
    (a, f), (b, g) = first(rng, at), second(rng, at)
    return a & b, lambda v: np.maximum(f(v), g(v))


def image(first, second, rng, at):
    region, excess = _either(first, second, rng, Place.origin(at.dim))
    return at.axes @ region + at.center, excess


def section(first, second, rng, at):
    region, excess = _either(first, second, rng, at.extended())
    return sg.section(region, {at.dim: 7.25}), lambda v: excess(_at_height(v, 0.25))


def marginal(first, second, rng, at):
    region, excess = _either(first, second, rng, at.extended())

    def shadow(v):
        least = np.min([excess(_at_height(v, t)) for t in np.linspace(-1, 1, 9)], axis=0)
        return np.where(least < 0, least, np.nan)

    return sg.marginal(region, list(range(at.dim))), shadow


def _either(first, second, rng, at):
    return (alone if rng.random() < 0.5 else intersection)(first, second, rng, at)


def _at_height(v, height):
    return np.column_stack([v, np.full(len(v), height)])


def union(first, second, rng, at):
    (a, f), (b, g) = first(rng, at), second(rng, at)
    return a | b, lambda v: np.minimum(f(v), g(v))


def hull(first, second, rng, at):
    region, excess = union(first, second, rng, at)
    return sg.hull(region), _holding(excess)


def minkowski(first, second, rng, at):
    """The second term is a small ball about zero, so the sum holds the first."""
    region, excess = first(rng, at)
    return region + at.axes @ sg.Ellipsoid(np.zeros(at.dim), np.eye(at.dim) / 25), _holding(excess)


def product(first, second, rng, at):
    """A slice of a product gives back its first term."""
    region, excess = first(rng, at)
    return sg.section(sg.product(region, sg.Box([0], [9])), {at.dim: 7}), excess


def _holding(excess):
    """The definition of a set that is only known to hold another."""
    return lambda v: np.where(excess(v) < 0, excess(v), np.nan)


OPERATIONS = [alone, intersection, image, section, marginal]
ALGEBRA = [union, hull, minkowski, product]


class Figure:
    """One or two shapes, an operation on them, and a place."""

    def __init__(self, rng, operations=OPERATIONS):
        self.operation = rng.choice(operations)
        self.shapes = rng.choice(list(SHAPES), 2)
        digits = min(SHAPES[shape] for shape in self.shapes)
        self.place = Place.draw(rng, int(rng.integers(1, 5)), digits, rng.random() < 0.7)
        self.seed = rng.integers(2**32)

    def __str__(self):
        names = [f.__name__ for f in (self.operation, *self.shapes)]
        return "{}({}, {}), d = {}".format(*names, self.place.dim)

    def build(self, at):
        return self.operation(*self.shapes, np.random.default_rng(self.seed), at)

    def tasks(self, rng):
        subject = cache(partial(self.subject, rng))
        for check in checks.definition, *checks.MEASURES:
            yield check.__name__, lambda c=check: c(subject())

    def subject(self, rng):
        at = self.place
        region, excess = self.build(at)
        normal = rng.normal(size=at.dim)
        direction = normal @ at.inverse if rng.random() < 0.5 else normal

        def twin():
            found = sg.project(self.build(Place.origin(at.dim))[0], direction @ at.axes)
            shift = direction @ at.center
            ends, inner = np.array([tuple(found), found.inner]) + shift
            return sg.Interval(*ends, inner=tuple(inner), status=found.status)

        landmarks = at.center + 0.6 * rng.normal(size=(60, at.dim)) @ at.axes.T
        rival = box(rng, at)[0]
        return checks.Refereed(
            region, direction, landmarks, rival, 1e-14, rng, lambda x: excess(at.local(x)), twin
        )
