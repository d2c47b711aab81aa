"""The unit ball and the unit cube, whose support functions have closed forms."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.form import Form
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import FRAME_NOISE


@dataclass(frozen=True, eq=False)
class Ball(Form):
    """The v of length at most one."""

    dim: int
    is_convex = is_algebraic = is_bounded = True

    @cached_property
    def system(self) -> Quadratics:
        return Quadratics.ball(self.dim)

    def excess(self, points: Array) -> Array:
        return lengths(points)[:, None] ** 2 - 1

    def maximize(self, directions: Array) -> Bounds:
        """The support along unit directions."""
        return Bounds.solved(directions, directions)


@dataclass(frozen=True, eq=False)
class Cube(Form):
    """The v with entries from -1 to 1. Those marked `one_sided` run from -inf to 0 instead."""

    one_sided: Array
    is_convex = is_algebraic = True

    @classmethod
    def unit(cls, dim: int) -> "Cube":
        return cls(np.zeros(dim, dtype=bool))

    @property
    def is_bounded(self) -> bool:
        return not self.one_sided.any()

    @cached_property
    def system(self) -> Quadratics:
        low = np.where(self.one_sided, -np.inf, -1.0)
        return Quadratics.linear(np.eye(len(low)), low, np.where(self.one_sided, 0.0, 1.0))

    def excess(self, points: Array) -> Array:
        return np.hstack([points - ~self.one_sided, -1 - points[:, ~self.one_sided]])

    def maximize(self, directions: Array) -> Bounds:
        """The support along unit directions."""
        bounds = Bounds.solved(directions, np.sign(directions) * ~self.one_sided)
        rays = -1.0 * (self.one_sided & (directions < -FRAME_NOISE))
        bounds.escape(rays.any(axis=1), rays[rays.any(axis=1)])
        return bounds


Body: TypeAlias = Ball | Cube
