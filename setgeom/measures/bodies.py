"""The two bodies whose measures have closed forms: affine images of the ball and of the cube."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.memo import remembered
from setgeom.sets.base import Set
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.norms import Norm, magnitudes
from setgeom.solvers.quadratic import corners, secular

VERTICES = 2**12
"""The most vertices that are tried one by one, unless the caller says otherwise."""


@dataclass(frozen=True, eq=False)
class Body(ABC):
    """The points center + basis @ v, for the v whose norm of some `order` is at most one."""

    center: Array
    basis: Array
    order: ClassVar[float]

    @abstractmethod
    def _longest(self, matrix: Array, max_nodes: int | None) -> tuple[Array, float]:
        """A v with a long matrix @ v, and a proved bound on all such Euclidean lengths."""

    @abstractmethod
    def _farthest(self, matrix: Array, offset: Array) -> tuple[Array, float]:
        """The same for matrix @ v + offset."""

    @cached_property
    def log_volume(self) -> float:
        """By Dirichlet's formula for the volume of the unit ball of a norm."""
        dim, scale = len(self.center), nonzero(np.abs(self.basis).max(axis=1))
        power = 1 / self.order
        ball = dim * math.log(2 * math.gamma(1 + power)) - math.lgamma(1 + dim * power)
        return float(ball + np.linalg.slogdet(self.basis / scale[:, None])[1] + np.log(scale).sum())

    @remembered
    def principal(self, norm: Norm) -> tuple[Array, Array, Array]:
        """The thin SVD of the basis, as a round norm sees it. Of an ellipsoid: axes and radii."""
        return np.linalg.svd(norm.factor @ self.basis, full_matrices=False)

    def diameter(self, factor: Array, max_nodes: int | None = None) -> tuple[Array, float, float]:
        """In the 2-norm of factor @ x: two members, their distance, and a proved bound."""
        best, radius = self._longest(matrix := factor @ self.basis, max_nodes)
        ends = self.center + np.array([best, -best]) @ self.basis.T
        return ends, 2 * float(lengths(matrix @ best)), 2 * radius

    def reaches(self, rows: Array) -> Array:
        """How far the body reaches from its centre along each row."""
        return Norm(self.basis, self.order).dual(rows @ self.basis)

    def farthest(self, point: Array, norm: Norm) -> tuple[Array, float]:
        """A member far from a point, and a proved bound on all such distances."""
        matrix, offset = norm.factor @ self.basis, norm.factor @ (self.center - point)
        if not matrix.size:
            return self.center, float(norm.length(offset))
        if norm.is_round:
            best, bound = self._farthest(matrix, offset)
        else:  # each face of the norm is linear in v
            matrix, offset = norm.faces @ self.basis, norm.faces @ (self.center - point)
            peaks = unit(matrix) if self.order == 2 else np.sign(matrix)
            peaks *= np.copysign(1, offset)[:, None]
            reaches = np.abs(np.vecdot(matrix, peaks) + offset)
            best, bound = peaks[reaches.argmax()], float(reaches.max())
        return self.center + self.basis @ best, bound

    def headings(self, normals: Array) -> Array:
        """Turn standard normal vectors into moves to the boundary that have its cone measure."""
        return self._rim(normals)

    def toward(self, points: Array) -> Array:
        """The moves from the centre to the boundary, along the lines through some points."""
        return self._rim(np.linalg.solve(self.basis, (points - self.center).T).T)

    def _rim(self, places: Array) -> Array:
        return places / nonzero(magnitudes(places, self.order))[:, None] @ self.basis.T


class Round(Body):
    """A bounded ellipsoid."""

    order = 2

    def _longest(self, matrix: Array, max_nodes: int | None) -> tuple[Array, float]:
        best = np.linalg.eigh(matrix.T @ matrix)[1][:, -1]
        return best, float(lengths(matrix @ best))

    def _farthest(self, matrix: Array, offset: Array) -> tuple[Array, float]:
        best = secular.farthest(matrix, -offset)
        return best, float(lengths(matrix @ best + offset))


class Square(Body):
    """A bounded parallelotope."""

    order = np.inf

    def _longest(self, matrix: Array, max_nodes: int | None) -> tuple[Array, float]:
        return corners.longest(matrix, max_nodes)

    def _farthest(self, matrix: Array, offset: Array) -> tuple[Array, float]:
        signs, bound = corners.longest(np.column_stack([matrix, offset]))
        return signs[:-1] * signs[-1], bound

    def headings(self, normals: Array) -> Array:
        from scipy.special import erf

        return self._rim(erf(normals / 2**0.5))


def kind(s: Set) -> type[Body] | None:
    """Which body a set is, though it may lack some sides or have free directions."""
    kinds: dict[type, type[Body]] = {Ball: Round, Cube: Square}
    return kinds.get(type(s.form))


def one_sided(s: Set) -> Array:
    """Which coordinates of a body's frame are at most 0, with no lower limit."""
    return getattr(s.form, "one_sided", np.zeros(s.frame.rank, dtype=bool))


def of(s: Set) -> Body | None:
    """The body that a set is, if it is a bounded one."""
    if (body := kind(s)) is None or s.frame.free.size or one_sided(s).any():
        return None
    return body(s.frame.center, s.frame.basis)


def among(sets: Iterable[Set | None]) -> list[Body]:
    """The bounded bodies that some of these sets are."""
    return [body for s in sets if s and (body := of(s))]


def generators(s: Set, most: int) -> tuple[Array, Array] | None:
    """The vertices and rays of a polyhedron, if there are 1 to `most` vertices, all members."""
    frame = s.frame
    if not frame.rank:
        found: tuple[Array, Array] | None = np.zeros((1, 0)), np.zeros((0, 0))
    elif kind(s) is Square:
        axes, sided = np.eye(frame.rank), one_sided(s)
        count = int((~sided).sum())
        found = (corners.signs(count) @ axes[~sided], -axes[sided]) if 2**count <= most else None
    else:
        found = corners.generators(s.system) if s.system else None
    if not (found and 0 < len(found[0]) <= most):
        return None
    vertices = frame.outward(found[0])
    return (vertices, found[1] @ frame.basis.T) if s.inside(vertices).all() else None
