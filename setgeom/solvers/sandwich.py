"""Membership of a closed convex set that is known by its support function.

The set lies between the hull of the witnesses found so far and the half-spaces that their bounds
prove. A point within the first is inside, and one beyond any of the second is outside.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import presolve
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.membership import SOLVED_INSIDE
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.tolerance import CANCELLED

Support = Callable[[Array, Limits], Bounds]

DIRECTIONS = {1: 2, 2: 128, 3: 1024, 4: 1024}
"""By dimension, how many support values are worth taking to sort a large stack of points."""
_FIRST = 16
"""How many directions, besides the axes, start a growing hull."""
_GOLDEN = np.pi * (3 - 5**0.5)
_ROUNDS = 40
"""The most support values, for each dimension, that are spent on one point."""
_COARSEST, _SHARE = 1e-3, 0.1
"""The accuracy that is asked of a support value: at worst, and as a share of a point's distance."""


@dataclass(frozen=True, eq=False)
class Sandwich:
    """Rows (v, 1) and (ray, 0) of `generators` lie in the set. It has `planes` @ (v, 1) <= 0.

    `guesses` are the planes through witnesses that came without a bound. They prove nothing.
    """

    support: Support
    generators: Array
    planes: Array
    guesses: Array

    @classmethod
    def empty(cls, support: Support, dim: int) -> Self:
        return cls(support, *np.empty((3, 0, dim + 1)))

    @classmethod
    def around(cls, support: Support, directions: Array) -> Self:
        found = support(directions, Limits(_COARSEST))
        return cls.empty(support, directions.shape[1]).adding(directions, found)

    def adding(self, directions: Array, found: Bounds) -> Self:
        """With what was found along some unit directions."""
        fresh = np.vstack([homogeneous(found.points), homogeneous(found.rays, 0.0)])
        planes = np.column_stack([directions, -found.upper])
        planes[found.upper == -np.inf] = homogeneous(np.zeros(directions.shape[1]))  # 1 <= 0
        guesses = np.column_stack([directions, -found.lower])[found.upper == np.inf]
        pairs = (self.generators, fresh), (self.planes, planes), (self.guesses, guesses)
        stacks = (np.vstack([old, new[np.isfinite(new).all(axis=1)]]) for old, new in pairs)
        return type(self)(self.support, *stacks)

    @property
    def members(self) -> Array:
        return self.generators[self.generators[:, -1] > 0, :-1]

    @property
    def outer(self) -> Cones:
        return Cones(self.planes.shape[1] - 1, -self.planes)

    @property
    def inner(self) -> Cones:
        """By its facets in few dimensions, and otherwise with the weights as auxiliaries."""
        count, dim = len(self.generators), self.generators.shape[1] - 1
        few = dim in DIRECTIONS and count == len(self.members)
        if few and (faces := facets(self.members)) is not None:
            return Cones(dim, -faces)
        eye = np.eye(dim + count + 1)
        links = self.generators.T @ eye[dim:-1] - eye[[*range(dim), -1]]
        cones, rest = presolve.solve_hidden(Cones(dim, eye[dim:-1]), links)
        rest = np.insert(rest, [dim] * cones.hidden, 0.0, axis=1)
        return Cones(dim, np.vstack([cones.rows, rest, -rest]))

    def beyond(self, points: Array) -> Array:
        """How far each point is proved to lie from the set, or at most zero."""
        return highest(self.planes, points)

    def separate(self, points: Array, share: float = 0.0) -> tuple[Array, Array, Self]:
        """Bounds on each point's distance that put it on one side, if the support values can.

        As in Wolfe's "Finding the nearest point in a polytope", each round looks along the line
        from the nearest combination of generators to the point. For a point outside, it goes on
        until the lower bound is a `share` of the upper. The refined sandwich comes last.
        """
        (count, dim), whole = points.shape, self
        lower, upper = self.beyond(points).clip(0), np.full(count, np.inf)
        rows = np.flatnonzero(lower <= SOLVED_INSIDE) if len(self.members) else np.arange(0)
        for _ in range(_ROUNDS * dim if rows.size else 0):
            moves = np.array([points[row] - whole._nearest(points[row]) for row in rows])
            gained = lengths(moves) < upper[rows]
            upper[rows] = np.minimum(upper[rows], lengths(moves))
            going = gained & (upper[rows] > SOLVED_INSIDE)
            if not (rows := rows[going]).size:
                break
            normals, accuracy = unit(moves[going]), min(_SHARE * upper[rows].min(), _COARSEST)
            whole = whole.adding(normals, self.support(normals, Limits(accuracy)))
            lower[rows] = whole.beyond(points[rows]).clip(0)
            if not (rows := rows[lower[rows] <= (share * upper[rows]).clip(SOLVED_INSIDE)]).size:
                break
        return lower, upper, whole

    def _nearest(self, point: Array) -> Array:
        """The member nearest to a point among the combinations of the generators.

        With the point as origin, the least |Σ w g|² + (Σ w - 1)² has weights proportional to those.
        """
        from scipy.optimize import nnls

        moved = self.generators - np.outer(self.generators[:, -1], homogeneous(point, 0.0))
        try:
            weights = nnls(moved.T, homogeneous(0 * point), maxiter=50 * len(moved))[0]
        except RuntimeError:  # it cycled
            return self.members[0]
        total = weights @ self.generators
        return total[:-1] / total[-1] if total[-1] > 0 else self.members[0]


def closing(support: Support, dim: int, limits: Limits, most: int) -> Iterator[Sandwich]:
    """Ever closer sandwiches, each from the support along the new facets of the last one's hull.

    They end before `most` support values, or where that hull is flat or is the set itself.
    """
    both, along, asked = Sandwich.empty(support, dim), spread(_FIRST, dim), np.empty((0, dim + 1))
    while 0 < len(along) <= most - len(asked):
        yield (both := both.adding(along, support(along, limits)))
        if (faces := facets(both.members)) is None:
            return
        asked = np.vstack([asked, homogeneous(along, -1.0)])
        along = faces[highest(asked, faces[:, :-1]) < -CANCELLED, :-1]


def spread(count: int, dim: int) -> Array:
    """The axes, both ways, and up to `count` unit vectors that are spread about evenly."""
    if dim == 3:  # a Fibonacci spiral
        heights, angles = np.linspace(-1, 1, count + 2)[1:-1], _GOLDEN * np.arange(count)
        radii = np.sqrt(1 - heights**2)
        others = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    elif dim == 2:
        angles = 2 * np.pi * (np.arange(count) + 0.5) / max(count, 1)
        others = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        others = unit(np.random.default_rng(0).normal(size=(count * (dim > 1), dim)))
    return np.vstack([np.eye(dim), -np.eye(dim), others])


def facets(points: Array) -> Array | None:
    """Rows with (v, 1) @ row <= 0 on the hull of some points and nowhere else, if it is solid."""
    from scipy.spatial import ConvexHull, QhullError

    if len(points) <= points.shape[1]:
        return None
    if points.shape[1] == 1:
        return np.array([[1.0, -points.max()], [-1.0, points.min()]])
    try:
        return np.unique(ConvexHull(points).equations, axis=0)
    except QhullError:
        return None


def highest(planes: Array, points: Array) -> Array:
    """The largest (v, 1) @ plane at each point."""
    parts = (points[part] for part in blocks(len(points), len(planes)))
    tops = ((p @ planes[:, :-1].T + planes[:, -1]).max(axis=1, initial=-np.inf) for p in parts)
    return np.concatenate([np.empty(0), *tops])
