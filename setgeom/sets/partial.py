"""Sets that rest on a user's function, which may be undefined in places."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, lengths, unit
from setgeom.quantities import reading
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.smooth.statistic import Statistic

_NUDGE = 1e-4
"""How far beyond a witness, in a frame's coordinates, the function must still be defined."""
_NEAR = 20
"""Further out than this, distance alone may cause overflow."""


class Partial(Set):
    """A search treats a point at which the function is undefined as outside.

    It is an error to ask about such a point, and to find that such points cut the set short.
    """

    @abstractmethod
    def require_defined(self, points: Array) -> None:
        """Raise the error that says where the function fails, if it does at any of the points."""

    def contains(self, x: Any) -> Any:
        inside = super().contains(x)
        self.require_defined(reading.points(x, self.names, self.dim)[0][~np.ravel(inside)])
        return inside

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        bounds = super().reach(directions, limits)
        self.require_defined(beyond(self.frame, directions, bounds))
        return self._pulled_in(bounds, directions, self._alone) if self.is_searched else bounds


class StatisticSet(Partial):
    """The θ that a statistic accepts. It is evaluated at θ itself, which no frame has rounded."""

    form: Statistic
    has_open_rays = True  # the limits along its rays are strict, and continuous in the ray's base

    def __init__(self, form: Statistic, names: naming.Names | None) -> None:
        super().__init__(len(form.frame.center), names)
        self.frame, self.form, self.is_searched = form.frame, form, not form.is_convex

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self.form.enclosure

    def excess(self, points: Array) -> Array:
        return self.form.excess_at(points)

    def gradients(self, point: Array) -> Array | None:
        return self.form.slopes(point)

    @property
    def seeds(self) -> list[Array]:
        return list(self.form.seeds[:, None])

    def require_defined(self, points: Array) -> None:
        self.form.require_defined(points)


def beyond(frame: Frame, directions: Array, bounds: Bounds) -> Array:
    """The points just beyond the witnesses that no proof has shown to be the best."""
    points = bounds.points + _NUDGE * unit(directions @ frame.basis) @ frame.basis.T
    return points[(lengths(frame.inward(points)) < _NEAR) & (bounds.upper == np.inf)]
