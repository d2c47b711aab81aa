"""The ellipsoid on which a residual sum of squares stays low."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.radial import resized
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.radial.losses import Losses


class LossEllipsoid(Ellipsoid):
    """The points with Σ loss <= slack, for a `slack` that is not negative.

    Nothing is factored until a question needs more than the membership of one point.
    """

    def __init__(self, losses: Losses, slack: float, names: Names | None) -> None:
        Set.__init__(self, len(losses.pivot), names)
        self.losses, self.slack = losses, slack

    def inside(self, points: Array) -> Array:
        verdict = self.losses.verdict(points[0], slack=self.slack) if len(points) == 1 else None
        return super().inside(points) if verdict is None else np.array([verdict])

    @cached_property
    def frame(self) -> Frame:
        losses = self.losses
        if self.slack == np.inf:
            return spanned(losses.pivot, np.empty((self.dim, 0)), np.eye(self.dim))
        frame = losses.frame()
        drift = -(losses.residuals @ losses.design) @ frame.basis
        radius = float(drift @ drift + 2 * self.slack) ** 0.5
        return resized(replace(frame, center=frame.outward(drift)), radius)
