"""The hooks of a set that is given by conic constraints."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.sets.hooks import Hooks
from setgeom.solvers.conic.membership import Membership
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import PRODUCT_NOISE


class ConicForm(Hooks):
    """A set whose other hooks follow from its `cones`."""

    @cached_property
    def system(self) -> Quadratics | None:
        return self.cones.system if self.cones else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self.cones.enclosure if self.cones else None

    @cached_property
    def _membership(self) -> Membership:
        assert self.cones is not None
        return Membership(self.cones)

    @property
    def tolerance(self) -> float:
        solved = self.system is None and self.cones is not None
        return super().tolerance + (self._membership.tolerance if solved else 0.0)

    def excess(self, points: Array) -> Array:
        coordinates = self.frame.inward(points)
        excess = (self.system or self._membership).excess(coordinates)
        if not excess.shape[1]:
            return np.full((len(points), 1), -1.0)
        return excess - self._far_rounding(points, coordinates)

    def _far_rounding(self, points: Array, coordinates: Array) -> Array | float:
        """Far out in an unbounded set, the rounding of a point outgrows the tolerance."""
        blur = self.frame.blur(points) if self.frame.free.size else 0.0
        return (2 * PRODUCT_NOISE * lengths(coordinates) + blur)[:, None]

    def gradients(self, point: Array) -> Array | None:
        found = super().gradients(point)
        return found if found is None or len(found) else np.zeros((1, self.dim))

    def crossings(self, points: Array, directions: Array) -> Array:
        steps = directions @ self.frame.inverse.T
        return (self.system or self._membership).crossings(self.frame.inward(points), steps)
