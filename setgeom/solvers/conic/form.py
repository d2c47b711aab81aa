"""A convex set as conic constraints, which may use auxiliary variables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.conic.cones import Block, Bowl, Lorentz, Orthant
from setgeom.solvers.linalg import homogeneous, product
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import CANCELLED, FRAME_NOISE, PRODUCT_NOISE, roundoff


@dataclass(frozen=True, eq=False)
class Cones:
    """The v, of length `dim`, for which some u = (v, auxiliaries) meets every constraint.

    `rows @ (u, 1)` is non-negative, and `curved` holds all that is not linear.
    """

    dim: int
    rows: Array
    curved: tuple[Block, ...] = ()

    @classmethod
    def of(cls, system: Quadratics) -> "Cones":
        """The linear and the convex inequalities of a system."""
        rows, curved = [-system.faces], []
        for form in system.forms[system.convex]:
            values, vectors = np.linalg.eigh(form[:-1, :-1])
            kept = values > roundoff(4 * system.dim) * values.max(initial=0)
            root = homogeneous((vectors[:, kept] * np.sqrt(values[kept])).T, 0.0)
            level = -np.append(2 * form[-1, :-1], form[-1, -1])
            if kept.any():
                curved.append(Bowl(np.vstack([level, root])))
            else:
                rows.append(level[None])
        return cls(system.dim, np.vstack(rows), tuple(curved))

    @classmethod
    def joined(cls, parts: Sequence["Cones"]) -> "Cones":
        """All the constraints of several sets in the same v. Each keeps its own auxiliaries."""
        dim, total, used, wide = parts[0].dim, sum(part.hidden for part in parts), 0, []
        for part in parts:
            columns = [*range(dim), *range(dim + used, dim + used + part.hidden), -1]
            wide.append(part.mapped(np.eye(dim + total + 1)[columns], dim))
            used += part.hidden
        curved = tuple(block for part in wide for block in part.curved)
        return cls(dim, np.vstack([part.rows for part in wide]), curved)

    @property
    def size(self) -> int:
        """The length of u."""
        return self.rows.shape[1] - 1

    @property
    def hidden(self) -> int:
        """The number of auxiliary variables."""
        return self.size - self.dim

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (Orthant(self.rows), *self.curved)

    @property
    def binding(self) -> Array:
        """Which rows are not simply true."""
        return self.rows[:, :-1].any(axis=1) | (self.rows[:, -1] < 0)

    @property
    def is_graded(self) -> bool:
        """Whether some cone changes its shape with the distance, as that of log(x) >= y does."""
        return any(not isinstance(block, Bowl | Lorentz) for block in self.curved)

    @cached_property
    def enclosure(self) -> Quadratics:
        """The linear and quadratic constraints that use no auxiliary."""
        plain = [*range(self.dim), -1]
        rows = self.rows[~self.rows[:, self.dim : -1].any(axis=1)][:, plain]
        forms = [
            block.over(block.matrix[:, plain]).form
            for block in self.curved
            if isinstance(block, Bowl) and not block.matrix[:, self.dim : -1].any()
        ]
        stack = np.reshape(forms, (len(forms), self.dim + 1, self.dim + 1))
        return Quadratics(stack, -rows[:, :-1], np.full(len(rows), -np.inf), rows[:, -1])

    @property
    def system(self) -> Quadratics | None:
        """The same set as quadratic inequalities, if it is that."""
        exact = not self.hidden and all(isinstance(block, Bowl) for block in self.curved)
        return self.enclosure if exact else None

    def adding(self, blocks: Iterable[Block]) -> "Cones":
        rows, curved = [self.rows], list(self.curved)
        for block in blocks:
            if isinstance(block, Orthant):
                rows.append(block.matrix)
            else:
                curved.append(block)
        return Cones(self.dim, np.vstack(rows), tuple(curved))

    def mapped(self, transition: Array, dim: int, noise: float = PRODUCT_NOISE) -> "Cones":
        """The constraints in new variables, where (u, 1) = transition @ (new, 1)."""
        rows, *curved = (
            block.over(product(block.matrix, transition, noise)) for block in self.blocks
        )
        return Cones(dim, rows.matrix, tuple(curved))

    def substitute(self, transition: Array) -> "Cones":
        """The set in new coordinates, where (v, 1) = transition @ (new, 1)."""
        dim = transition.shape[1] - 1
        lifted = np.zeros((self.size + 1, dim + self.hidden + 1))
        lifted[np.ix_([*range(self.dim), -1], [*range(dim), -1])] = transition
        lifted[self.dim : -1, dim:-1] = np.eye(self.hidden)
        return self.mapped(lifted, dim, FRAME_NOISE)

    def without_constants(self, center: Array, basis: Array, tolerance: float) -> "Cones":
        """Drop what is constant, and true to a tolerance, on the flat v = center + basis @ t.

        Left in, a constraint that is tight there would be its own rounding error, of either sign.
        """

        def constant(matrix: Array) -> Array:
            visible, hidden = matrix[:, : self.dim], matrix[:, self.dim : -1]
            level = lengths(visible @ basis) <= 10 * CANCELLED * np.abs(visible) @ lengths(basis)
            return level & ~hidden.any(axis=1)

        point = homogeneous(np.pad(center, (0, self.hidden)))
        idle = constant(self.rows) & (self.rows @ point >= -tolerance)
        curved = (
            block
            for block in self.curved
            if not constant(block.matrix).all()
            or block.margins((block.matrix @ point)[None]).min() < -tolerance
        )
        return Cones(self.dim, self.rows[~idle], tuple(curved))

    def normalized(self) -> "Cones":
        """The same set, with each constraint's largest terms of order one."""
        rows, *curved = (block.normalized() for block in self.blocks)
        return Cones(self.dim, rows.matrix[self.binding], tuple(curved))

    def holds(self, points: Array, tolerance: float = 0.0) -> Array:
        """Whether each u meets every constraint."""
        return np.max(self.excess(points), axis=1, initial=-1.0) <= tolerance

    def refutes(self, points: Array, errors: Array) -> Array:
        """Which v break a cone without auxiliaries, by more than errors in (v, 1) explain."""
        found, plain = np.zeros(len(points), dtype=bool), [*range(self.dim), -1]
        for block in self.curved:
            if not block.matrix[:, self.dim : -1].any():
                matrix = block.matrix[:, plain].T
                found |= block.refutes(homogeneous(points) @ matrix, errors @ np.abs(matrix))
        return found

    def excess(self, points: Array) -> Array:
        """How far each constraint (columns) is broken at each u (rows)."""
        lifted = homogeneous(points)
        return -np.hstack([block.margins(lifted @ block.matrix.T) for block in self.blocks])
