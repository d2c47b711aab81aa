"""The kinds of convex cone, each as one constraint `matrix @ (u, 1)` in the cone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit

Map: TypeAlias = Callable[[Array], Array]

_TINY = float(np.finfo(float).tiny)
"""What stands in for zero under a logarithm."""
_LEAST_ROOM = _TINY**0.1
"""What stands in for a slack of zero in a metric, whose squares must not overflow."""
_HALVES = np.array([0.5, 0.5])


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """A convex constraint on the slack s = matrix @ (u, 1)."""

    matrix: Array

    def over(self, matrix: Array) -> Self:
        return replace(self, matrix=matrix)

    def normalized(self) -> Self:
        """The same constraint, with its largest terms of order one."""
        matrix = self.balanced()
        return self.over(matrix / nonzero(lengths(matrix).max()))

    def balanced(self) -> Array:
        """The matrix after a symmetry of the cone that makes its rows most alike in length."""
        return self.matrix

    def simplified(self) -> list["Block"]:
        """The same constraint in simpler blocks, where entries of the slack are constant."""
        return [self]

    def refutes(self, slacks: Array, errors: Array) -> Array:
        """Which slacks break a cone whose entries each have their own scale, beyond their errors.

        The frame has one scale for a whole cone, so it cannot see this.
        """
        return np.zeros(len(slacks), dtype=bool)

    def profile(self) -> Array:
        """For each separate inequality, the sizes of its terms in some unit, and in its square."""
        sizes = np.abs(self.matrix).max(axis=0)
        return np.array([[sizes, 0 * sizes]])

    def metric(self, slack: Array) -> Array:
        """Rows whose unit ball is about the room that a point with this slack has."""
        return self.matrix[:, :-1] / max(self.margins(slack[None]).min(), _LEAST_ROOM)

    @abstractmethod
    def margins(self, slacks: Array) -> Array:
        """Numbers (columns) that are non-negative exactly for the slacks (rows) that comply."""

    def holds(self, slack: Array, error: float = 0.0) -> bool:
        """Whether one slack complies, to within an error."""
        return bool((self.margins(slack[None]) >= -error - _TINY**0.5).all())

    @abstractmethod
    def conic(self) -> "Cone":
        """The constraint as a cone."""


class Cone(Block):
    """A slack in a closed convex cone. Multipliers z lie in the dual cone, so that z's >= 0."""

    def conic(self) -> "Cone":
        return self

    @property
    @abstractmethod
    def axis(self) -> Array:
        """A vector inside both the cone and its dual."""

    @abstractmethod
    def repair(self, dual: Array) -> Array:
        """A nearby member of the dual cone."""

    @abstractmethod
    def native(self, clarabel: Any) -> Any:
        """Clarabel's name for the cone."""

    def leeway(self, slack: Array, dual: Array) -> Map:
        """A symmetric map of columns, whose small images keep `dual` in the dual cone.

        At a solution the slack is that cone's normal, so the map shrinks moves along it.
        """
        length, size = math.sqrt(slack @ slack) or 1.0, math.sqrt(dual @ dual)
        normal = slack / length
        shrink = (size - abs(normal @ dual)) * normal[:, None]
        return lambda moves: size * moves - shrink * (normal @ moves)

    def edges(self) -> tuple[Array, Array, list[Array]]:
        """A polyhedral part of the cone, as maps (free, fixed): free @ s >= 0 and fixed @ s = 0.

        The list holds, for each free coordinate, the rows that must still be positive if a move
        along the part can make that coordinate as large as is wished.
        """
        return np.empty((0, len(self.matrix))), np.eye(len(self.matrix)), []


class Orthant(Cone):
    """Every entry of the slack is non-negative."""

    def normalized(self) -> Self:
        return self.over(unit(self.matrix))

    def profile(self) -> Array:
        return np.stack([np.abs(self.matrix), 0 * self.matrix], axis=1)

    def metric(self, slack: Array) -> Array:
        return self.matrix[:, :-1] / np.maximum(slack, _LEAST_ROOM)[:, None]

    def margins(self, slacks: Array) -> Array:
        return slacks

    @property
    def axis(self) -> Array:
        return np.ones(len(self.matrix))

    def repair(self, dual: Array) -> Array:
        return np.maximum(dual, 0.0)

    def native(self, clarabel: Any) -> Any:
        return clarabel.NonnegativeConeT(len(self.matrix))

    def leeway(self, slack: Array, dual: Array) -> Map:
        return lambda moves: dual[:, None] * moves


class Lorentz(Cone):
    """The first entry of the slack is at least the length of the rest."""

    def margins(self, slacks: Array) -> Array:
        return slacks[:, :1] - lengths(slacks[:, 1:])[:, None]

    @property
    def axis(self) -> Array:
        return np.eye(1, len(self.matrix))[0]

    def repair(self, dual: Array) -> Array:
        return np.append(max(dual[0], lengths(dual[1:])), dual[1:])

    def native(self, clarabel: Any) -> Any:
        return clarabel.SecondOrderConeT(len(self.matrix))

    def edges(self) -> tuple[Array, Array, list[Array]]:
        eye = np.eye(len(self.matrix))
        free = np.array([eye[0] + eye[1], eye[0] - eye[1]])
        return free, eye[2:], [free[1:], free[:1]]

    def simplified(self) -> list[Block]:
        """With p, q = top ± second, the cone is pq >= |rest|², which may be simpler."""
        top, second, rest = self.matrix[0], self.matrix[:2][-1], self.matrix[2:]
        if len(self.matrix) == 1:
            return [Orthant(self.matrix)]
        if not top[:-1].any():
            return [Bowl(np.vstack([top * abs(top[-1]), self.matrix[1:]]))]
        sides = np.array([top + second, top - second])
        if len(rest) == 1 and np.count_nonzero(sides) < np.count_nonzero(self.matrix[:2]):
            return Power(np.vstack([sides, rest]), _HALVES).simplified()
        return _one_side_constant(sides, rest) or [self]


def _one_side_constant(sides: Array, rest: Array) -> list[Block]:
    """The constraint pq >= |rest|² with p, q >= 0, if p or q is constant. Otherwise nothing."""
    for fixed, moving in (sides, sides[::-1]):
        if not fixed[:-1].any() and fixed[-1] > 0:
            return [Bowl(np.vstack([fixed[-1] * moving, rest]))]
        if not fixed[:-1].any():
            return [Orthant(np.vstack([sides, rest, -rest]))]
    return []


class Bowl(Block):
    """A convex quadratic: the slack's first entry is at least the squared length of the rest."""

    def normalized(self) -> Self:
        level, root = self.matrix[0].copy(), self.matrix[1:].copy()
        offset = root[:, -1].copy()
        root[:, -1] = 0.0
        level -= 2 * offset @ root
        level[-1] -= offset @ offset
        size = nonzero(max(lengths(level), lengths(root).max(initial=0) ** 2))
        return self.over(np.vstack([level / size, root / np.sqrt(size)]))

    def profile(self) -> Array:
        sizes = np.abs(self.matrix)
        return np.array([[sizes[1:].max(axis=0, initial=0), sizes[0]]])

    def metric(self, slack: Array) -> Array:
        room = max(self.margins(slack[None]).min(), _LEAST_ROOM)
        level, root = self.matrix[0, :-1], self.matrix[1:, :-1]
        return np.vstack([(level - 2 * slack[1:] @ root) / room, root / room**0.5])

    def margins(self, slacks: Array) -> Array:
        return slacks[:, :1] - lengths(slacks[:, 1:])[:, None] ** 2

    def conic(self) -> Cone:
        level, one = self.matrix[0], np.eye(1, self.matrix.shape[1], self.matrix.shape[1] - 1)
        return Lorentz(np.vstack([(level + one) / 2, (level - one) / 2, self.matrix[1:]]))

    @property
    def form(self) -> Array:
        """The M with w'Mw <= 0, where w = (u, 1)."""
        form = self.matrix[1:].T @ self.matrix[1:]
        form[-1] -= self.matrix[0] / 2
        form[:, -1] -= self.matrix[0] / 2
        return form


class Exponential(Cone):
    """The slack (x, y, z) has y exp(x/y) <= z and y >= 0."""

    def balanced(self) -> Array:
        x, y, z = self.matrix
        ratio = nonzero(lengths(z)) / nonzero(lengths(y))
        return np.array([x - np.log(ratio) * y, y, z / ratio])

    def simplified(self) -> list[Block]:
        x, y, z = self.matrix
        return [self if y.any() and z.any() else Orthant(np.array([-x, y, -y, z]))]

    def profile(self) -> Array:
        return np.vstack([Block.profile(self.over(rows)) for rows in np.split(self.matrix, [2])])

    def refutes(self, slacks: Array, errors: Array) -> Array:
        ends = (self.margins(slacks + errors * [-1, side, 1])[:, 0] for side in (-1, 1))
        return np.maximum(*ends) < 0

    def margins(self, slacks: Array) -> Array:
        x, (y, z) = slacks[:, 0], np.maximum(slacks[:, 1:], _TINY).T
        with np.errstate(over="ignore"):
            room = np.maximum(y * (np.log(z) - np.log(y)) - x, z - y * np.exp(x / y))
        return np.column_stack([room, slacks[:, 1:]])

    @property
    def axis(self) -> Array:
        return np.array([-1.0, 1.0, 1.0])

    def repair(self, dual: Array) -> Array:
        u, v, w = dual.tolist()
        if u >= 0 or v / u > -math.log(_TINY) / 2:  # no overflow
            return np.maximum([0.0, v, w], 0.0)
        return np.array([u, v, max(w, -u * math.exp(v / u - 1))])

    def native(self, clarabel: Any) -> Any:
        return clarabel.ExponentialConeT()

    def edges(self) -> tuple[Array, Array, list[Array]]:
        eye = np.eye(3)
        return np.array([-eye[0], eye[2]]), eye[1:2], [eye[1:], eye[1:2]]


@dataclass(frozen=True, eq=False)
class Power(Cone):
    """The size of the slack's last entry is at most a weighted geometric mean of the others."""

    weights: Array

    @property
    def is_quadratic(self) -> bool:
        return np.array_equal(self.weights, _HALVES)

    def conic(self) -> Cone:
        if not self.is_quadratic:
            return self
        first, second, last = self.matrix
        return Lorentz(np.array([(first + second) / 2, (first - second) / 2, last]))

    def balanced(self) -> Array:
        sizes = nonzero(lengths(self.matrix[:-1]))
        return self.matrix / np.append(sizes, (sizes**self.weights).prod())[:, None]

    def simplified(self) -> list[Block]:
        bases, last = np.split(self.matrix, [-1])
        if not bases.any(axis=1).all():
            return [Orthant(np.vstack([bases, last, -last]))]
        return (_one_side_constant(bases, last) if self.is_quadratic else []) or [self]

    def refutes(self, slacks: Array, errors: Array) -> Array:
        return self.margins(slacks + errors * self.axis)[:, 0] < -errors[:, -1]

    def margins(self, slacks: Array) -> Array:
        mean = (np.maximum(slacks[:, :-1], 0) ** self.weights).prod(axis=1)
        return np.column_stack([mean - np.abs(slacks[:, -1]), slacks[:, :-1]])

    @property
    def axis(self) -> Array:
        return np.append(np.ones(len(self.weights)), 0.0)

    def repair(self, dual: Array) -> Array:
        bases = np.maximum(dual[:-1], 0.0)
        mean = ((bases / self.weights) ** self.weights).prod()
        return np.append(bases, np.clip(dual[-1], -mean, mean))

    def native(self, clarabel: Any) -> Any:
        if len(self.weights) == 2:
            return clarabel.PowerConeT(self.weights[0])
        first = self.weights[:-1]  # Clarabel panics unless the weights, added in order, give one
        return clarabel.GenPowerConeT([*first.tolist(), 1 - first.cumsum()[-1]], 1)

    def edges(self) -> tuple[Array, Array, list[Array]]:
        free, fixed = np.split(np.eye(len(self.matrix)), [-1])
        return free, fixed, [np.delete(free, row, axis=0) for row in range(len(free))]


class Semidefinite(Cone):
    """The slack lists a positive semidefinite matrix's triangle, with √2 off the diagonal."""

    @property
    def order(self) -> int:
        return int((2 * len(self.matrix)) ** 0.5)

    @property
    def unpacking(self) -> Array:
        """The isometry from triangles to flattened matrices."""
        rows, columns = np.tril_indices(self.order)
        entries = np.zeros((len(rows), self.order, self.order))
        index, size = np.arange(len(rows)), np.where(rows == columns, 1.0, 0.5**0.5)
        entries[index, rows, columns] = entries[index, columns, rows] = size
        return entries.reshape(len(rows), -1)

    def _diagonal(self) -> tuple[Array, Array]:
        """For each entry, the lengths of the two rows on the diagonal that it stands between."""
        rows, columns = np.tril_indices(self.order)
        sizes = lengths(self.matrix[rows == columns])
        return sizes[rows], sizes[columns]

    def balanced(self) -> Array:
        return self.matrix / np.sqrt(nonzero(np.prod(self._diagonal(), axis=0)))[:, None]

    def simplified(self) -> list[Block]:
        if self.order == 2:
            return Power(self.matrix[[0, 2, 1]] / [[1], [1], [2**0.5]], _HALVES).simplified()
        kept = np.all(self._diagonal(), axis=0)  # a zero on the diagonal clears its row
        if kept.all():
            return [self]
        minor = Semidefinite(self.matrix[kept]).simplified() if kept.any() else []
        return [Orthant(np.vstack([self.matrix[~kept], -self.matrix[~kept]])), *minor]

    def _square(self, triangles: Array) -> Array:
        return (triangles @ self.unpacking).reshape(*triangles.shape[:-1], self.order, self.order)

    def margins(self, slacks: Array) -> Array:
        return np.linalg.eigvalsh(self._square(slacks))[:, :1]

    @property
    def axis(self) -> Array:
        return self.unpacking @ np.eye(self.order).ravel()

    def repair(self, dual: Array) -> Array:
        # Only the diagonal moves, as an entry that must be zero cannot bear any rounding.
        return dual - min(self.margins(dual[None])[0, 0], 0.0) * self.axis

    def native(self, clarabel: Any) -> Any:
        return clarabel.PSDTriangleConeT(self.order)

    def leeway(self, slack: Array, dual: Array) -> Map:
        values, vectors = np.linalg.eigh(self._square(dual))
        root, unpacking = vectors * np.sqrt(values.clip(0)) @ vectors.T, self.unpacking
        return lambda moves: unpacking @ np.kron(root, root) @ (unpacking.T @ moves)
