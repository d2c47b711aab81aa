"""The shape of the GaN, studentized and bias-corrected sets, which are pinched at one point."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.sets.shape import Shape
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.radial.form import Radial
from setgeom.solvers.resizing import resized

_PLANES = Limits(1e-8)


class RadialSet(Shape):
    """The points whose coordinates in `chart`, a frame centred on the pinch, satisfy `form`."""

    def __init__(self, chart: Frame, form: Radial, names: Names | None) -> None:
        Set.__init__(self, len(chart.center), names)
        self._polar = chart, form

    @property
    def chart(self) -> Frame:
        return self._polar[0]

    @cached_property
    def form(self) -> Radial:  # type: ignore[override]
        return replace(self._polar[1], blur=self.chart.rounding)

    @cached_property
    def frame(self) -> Frame:
        """Centred on the ball q <= 0, which the standard error widens."""
        middle = self.form.signs * self.form.drift / 2
        centred = replace(self.chart, center=self.chart.outward(middle))
        return resized(centred, self._size) if centred.natural else centred

    @property
    def _size(self) -> float:
        return 1 - float(lengths(self.form.drift * self.form.signs)) / 2 * self.chart.natural

    def from_chart(self, system: Quadratics) -> Quadratics:
        """The axes only shrink. Going by inverse @ basis would add the rounding of a needle's."""
        change = self._size * np.eye(system.dim + 1)
        change[:, -1] = homogeneous(self.chart.inward(self.frame.center))
        return system.substitute(change)

    @cached_property
    def anchor(self) -> Array:
        return self.chart.outward(self.form.anchor)

    def planes(self, point: Array) -> Array:
        """The supporting half-space that is parallel to the outer boundary at a point."""
        normal = self.form.gradients(self.chart.inward(point))[:1] @ self.chart.inverse
        return np.append(-normal, self.reach(normal, _PLANES).upper)[None]
