"""Sets given by quadratic inequalities in a frame, and the single quadric."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from setgeom.arrays import Array, as_array, lengths
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.quadric import Canonical, canonical
from setgeom.solvers.tolerance import CANCELLED, COLLINEAR, FRAME_NOISE


class Quadric(Set):
    """The x with x'Ax + b'x + c <= 0, for A of any signature and rank.

    >>> import setgeom as sg
    >>> print(sg.project(sg.Quadric([[-1]], [0], 1), [1]))
    (-inf, -1] ∪ [1, inf)
    """

    def __init__(self, A: Any, b: Any, c: float, names: Iterable[Any] | None = None) -> None:
        linear = as_array(b, "b", (None,))
        super().__init__(len(linear), names)
        square, constant = as_array(A, "A", (self.dim, self.dim)), as_array(c, "c", ())
        form = np.block([[square, linear[:, None]], [np.zeros(self.dim), constant]])
        self._adopt(canonical(form))

    @classmethod
    def framed(cls, frame: Frame, form: Array, names: Names | None = None) -> Self:
        """The quadric w'Mw <= 0, where w = (v, 1) holds the coordinates of a frame."""
        quadric, shape = cls.__new__(cls), canonical(form, whitened=True)
        Set.__init__(quadric, len(frame.center), names)
        quadric._adopt(replace(shape, frame=frame.within(shape.frame)))
        return quadric

    def _adopt(self, shape: Canonical) -> None:
        self._shape, self.frame = shape, shape.frame

    @cached_property
    def system(self) -> Quadratics:
        return Quadratics.curved(self._shape.form[None])

    def excess(self, points: Array) -> Array:
        shape, coordinates = self._shape, self.frame.inward(points)
        value = coordinates**2 @ shape.signs + shape.level
        value += coordinates[:, -1] if shape.paraboloid else 0.0
        return (value - FRAME_NOISE * (coordinates**2 @ np.abs(shape.signs)))[:, None]

    def inside(self, points: Array) -> Array:
        inside = super().inside(points)
        if not (self._shape.level or self._shape.paraboloid):  # a cone's slope vanishes at its apex
            radii = lengths(self.frame.inward(points))
            inside &= self.excess(points)[:, 0] <= 2 * self.tolerance * radii
        return inside

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        """Minimise the quadratic over the coordinates that the map loses."""
        frame, form = self.frame.image(matrix, shift), self._shape.form
        if frame.rank < self.frame.rank:
            kept = frame.inverse @ matrix @ self.frame.basis
            turn = np.eye(len(form))
            turn[:-1, :-1] = np.linalg.svd(kept)[2].T
            turn[:-1, : frame.rank] = kept.T
            form = product(turn.T, form @ turn)
            lost = np.arange(frame.rank, self.frame.rank)
            rest = np.append(np.arange(frame.rank), -1)
            values, axes = np.linalg.eigh(form[np.ix_(lost, lost)])
            coupling, curved = axes.T @ form[np.ix_(lost, rest)], values > CANCELLED
            if (values < -CANCELLED).any() or (np.abs(coupling[~curved]) > CANCELLED).any():
                form = -np.diag(rest == -1).astype(float)  # unbounded below: everything is reached
            else:
                drop = coupling[curved].T / values[curved] @ coupling[curved]
                form = form[np.ix_(rest, rest)] - drop
                form[np.abs(form) < COLLINEAR * (1 + np.abs(drop))] = 0.0
        return Quadric.framed(frame, form, names)
