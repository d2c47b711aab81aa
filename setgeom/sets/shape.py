"""The set that is a form in a frame, and nothing more."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.sets.base import Set
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics


class Shape(Set):
    """The points whose coordinates in `frame` satisfy `form`."""

    form: Form

    def __init__(self, frame: Frame, form: Form, names: Iterable[Any] | None = None) -> None:
        super().__init__(len(frame.center), names)
        self.frame, self.form = frame, form

    def excess(self, points: Array) -> Array:
        return self.form.excess(self.chart.inward(points))

    def inside(self, points: Array) -> Array:
        """Many points go in blocks that stay in the cache."""
        parts = blocks(len(points), 1, budget=max(2**13, 2 * self.dim**2))
        return np.concatenate([self._inside(points[part]) for part in parts])

    def _inside(self, points: Array) -> Array:
        if not self.form.is_cone:
            return super().inside(points)
        moves = self.chart.inward(points)  # a cone has no scale, so only their headings count
        apex = lengths(moves) <= 16 * self.chart.rounding
        held = apex | (self.form.excess(unit(moves)) <= self.tolerance).all(axis=1)
        return held & self.frame.holds(points)

    @cached_property
    def system(self) -> Quadratics | None:
        return self.form.system

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self.form.enclosure and self.from_chart(self.form.enclosure)
