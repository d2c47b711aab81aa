"""Sets of low squared-error loss.

Nothing is factored until a question needs more than the membership of one point.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.radial import RadialSet
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.radial.form import Radial
from setgeom.solvers.radial.whitening import LossTest, quartic
from setgeom.solvers.resizing import resized


class _Tested(Set):
    def __init__(self, test: LossTest, names: Names | None) -> None:
        Set.__init__(self, len(test.losses.pivot), names)
        self.test = test

    def inside(self, points: Array) -> Array:
        verdict = self.test.losses.verdict(points[0], *self.test[1:]) if len(points) == 1 else None
        return super().inside(points) if verdict is None else np.array([verdict])


class LossEllipsoid(_Tested, Ellipsoid):
    """The points with Σ loss <= slack, for a slack that is not negative."""

    @cached_property
    def frame(self) -> Frame:
        losses, slack = self.test.losses, self.test.slack
        if slack == np.inf:
            return spanned(losses.pivot, np.empty((self.dim, 0)), np.eye(self.dim))
        frame = losses.frame()
        drift = -(losses.residuals @ losses.design) @ frame.basis
        radius = float(drift @ drift + 2 * slack) ** 0.5
        return resized(replace(frame, center=frame.outward(drift)), radius)


class Quartic(_Tested, RadialSet):
    """The points with Σ loss + penalty <= critical √n sd(loss)."""

    @cached_property
    def _polar(self) -> tuple[Frame, Radial]:  # type: ignore[override]
        return quartic(self.test.losses, self.test.critical, self.test.penalty)
