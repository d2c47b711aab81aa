"""What is maximised: a batch of functions, of which linear ones are the commonest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous


class Objective(ABC):
    """A batch of functions of a point. Function j goes with row j of every argument."""

    is_convex: ClassVar[bool] = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Any) -> Self:
        """Some of the functions, which may repeat."""

    @abstractmethod
    def values(self, points: Array) -> Array:
        """Function j at each of the points[j], or at the same stack of points for all j."""

    @abstractmethod
    def gradients(self, points: Array) -> Array:
        """The gradient of function j at points[j]."""

    @abstractmethod
    def substitute(self, center: Array, basis: Array) -> Self:
        """The functions of u, where the point is center + basis @ u."""

    def expand(self, points: Array) -> tuple[Array, Array]:
        """The value and the gradient of function j at points[j]."""
        return self.values(points[:, None])[:, 0], self.gradients(points)

    def ceiling(self, centers: Array, axes: Array) -> Array:
        """A proved bound on function j over centers[j] + axes @ (unit cube), or inf."""
        return np.full(len(self), np.inf)

    def growth(self, rays: Array) -> Array:
        """The slope of each function (rows) far along each ray (columns), or zero if unknown."""
        return np.zeros((len(self), len(rays)))

    def attained(self, points: Array) -> Bounds:
        """Lower bounds from one member for each function. A row of NaN proves nothing."""
        bounds = Bounds.unknown(*points.shape)
        found = ~np.isnan(points).any(axis=1)
        bounds.lower[found] = self[found].values(points[found, None])[:, 0]
        bounds.points[found] = points[found]
        return bounds


@dataclass(frozen=True, eq=False)
class Linear(Objective):
    """The functions c'x, for the rows c of `directions`, whose maxima are support values."""

    directions: Array
    shifts: Array | float = 0.0
    is_convex = True

    def __len__(self) -> int:
        return len(self.directions)

    def __getitem__(self, rows: Any) -> Self:
        shifts = self.shifts[rows] if isinstance(self.shifts, np.ndarray) else self.shifts
        return type(self)(self.directions[rows], shifts)

    def values(self, points: Array) -> Array:
        return np.matvec(points, self.directions) + np.reshape(self.shifts, (-1, 1))

    def gradients(self, points: Array) -> Array:
        return self.directions

    def growth(self, rays: Array) -> Array:
        return self.directions @ rays.T

    def substitute(self, center: Array, basis: Array) -> Self:
        return type(self)(self.directions @ basis, self.shifts + self.directions @ center)

    def ceiling(self, centers: Array, axes: Array) -> Array:
        rates = np.vecmat(self.directions, axes)
        return self.values(centers[:, None])[:, 0] + np.abs(rates).sum(axis=-1)


class Paired(Linear):
    """Linear functions that each heed one slab of a table: of k slabs, row i heeds slab i mod k."""


@dataclass(frozen=True, eq=False)
class Radical(Objective):
    """The convex functions linear[j] @ w + √(w'forms[j]w) of w = (x, 1), such as norms."""

    linear: Array
    forms: Array
    is_convex = True

    def __len__(self) -> int:
        return len(self.linear)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.linear[rows], self.forms[rows])

    def lifted(self, points: Array) -> Array:
        """`values` at any w. A last coordinate of zero gives the slope at infinity."""
        return np.matvec(points, self.linear) + root_values(self.forms, points)

    def values(self, points: Array) -> Array:
        return self.lifted(homogeneous(points))

    def growth(self, rays: Array) -> Array:
        return self.lifted(homogeneous(rays, 0.0))

    def gradients(self, points: Array) -> Array:
        lifted = homogeneous(points)
        roots = nonzero(root_values(self.forms, lifted[:, None]))
        return (self.linear + np.matvec(self.forms, lifted) / roots)[:, :-1]

    def substitute(self, center: Array, basis: Array) -> Self:
        change = np.vstack([homogeneous(basis.T, 0.0), homogeneous(center)]).T
        return type(self)(self.linear @ change, change.T @ self.forms @ change)

    def ceiling(self, centers: Array, axes: Array) -> Array:
        """By the triangle inequality, along each axis in turn."""
        moves = homogeneous(axes.mT, 0.0)
        rates = np.abs(np.matvec(moves, self.linear)) + root_values(self.forms, moves)
        return self.values(centers[:, None])[:, 0] + rates.sum(axis=-1)

    @property
    def scales(self) -> Array:
        """How much each function varies over the unit ball."""
        return lengths(self.linear[:, :-1]) + np.trace(self.forms, axis1=1, axis2=2) ** 0.5


def root_values(forms: Array, points: Array) -> Array:
    """√(w'Mw) for each semidefinite M and each of its points w."""
    return np.sqrt(np.maximum(np.vecdot(points @ forms, points), 0.0))
