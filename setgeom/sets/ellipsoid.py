"""The ellipsoid."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from setgeom.arrays import EPSILON, Array, as_array, nonzero
from setgeom.errors import InputError
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.sets.shape import Shape
from setgeom.solvers.bodies import Ball
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.tolerance import STRICT

_ASYMMETRY = 1e-6
"""How far from symmetric a correlation matrix may be, as after an inversion or printing."""


class Ellipsoid(Shape):
    """center + shape^½ · (unit ball). A singular `shape` gives a flat ellipsoid.

    >>> import setgeom as sg
    >>> print(sg.project(sg.Ellipsoid([0, 0], [[4, 0], [0, 1]]), [1, 0]))
    [-2, 2]
    """

    def __init__(self, center: Any, shape: Any, names: Iterable[Any] | None = None) -> None:
        center = as_array(center, "center", (None,))
        Set.__init__(self, len(center), names)
        self.frame = spanned(
            center, square_root(as_array(shape, "shape", (self.dim,) * 2), "shape")
        )

    @classmethod
    def framed(cls, frame: Frame, names: Names | None = None) -> Self:
        """The unit ball of a frame, which is a cylinder if the frame has free directions."""
        ellipsoid = cls.__new__(cls)
        Set.__init__(ellipsoid, len(frame.center), names)
        ellipsoid.frame = frame
        return ellipsoid

    @cached_property
    def form(self) -> Ball:  # type: ignore[override]
        return Ball(self.frame.rank)

    @property
    def center(self) -> Array:
        return self.frame.center.copy()

    @property
    def shape(self) -> Array:
        return self.frame.basis @ self.frame.basis.T

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        return Ellipsoid.framed(self.frame.image(matrix, shift), names)


def square_root(matrix: Array, what: str) -> Array:
    """A factor L with LL' = matrix and no more columns than its rank, whatever the units."""
    scale = nonzero(np.sqrt(np.abs(matrix.diagonal())))
    scaled = matrix / np.outer(scale, scale)
    if np.abs(scaled - scaled.T).max() > _ASYMMETRY:
        raise InputError(f"{what} must be symmetric")
    values, vectors = np.linalg.eigh((scaled + scaled.T) / 2)
    if values[0] < -STRICT:
        raise InputError(f"{what} must be positive semidefinite")
    kept = values > 2 * len(matrix) * EPSILON * values[-1]
    return (scale * (matrix.diagonal() > 0))[:, None] * vectors[:, kept] * np.sqrt(values[kept])
