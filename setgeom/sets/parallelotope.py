"""Boxes, and their affine images."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import EPSILON, Array, as_array, as_floats, unit
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.sets.polyhedron import Polyhedron
from setgeom.sets.shape import Shape
from setgeom.solvers.bodies import Cube
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import huge
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.translation import finite_rows
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import CANCELLED, FRAME_NOISE, INSIDE, STRICT


class Parallelotope(Shape):
    """A `Cube` in the coordinates of `frame`."""

    form: Cube

    def __init__(
        self, frame: Frame, names: Iterable[Any] | None = None, one_sided: Array | None = None
    ) -> None:
        super().__init__(
            frame, Cube.unit(frame.rank) if one_sided is None else Cube(one_sided), names
        )

    @property
    def one_sided(self) -> Array:
        return self.form.one_sided

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        frame = self.frame.image(matrix, shift)
        if frame.rank < self.frame.rank:
            return super().image(matrix, shift, names)
        return Parallelotope(frame, names, self.one_sided)


class Box(Parallelotope):
    """The x with low <= x <= high. Ends may be infinite, and low > high gives the empty set.

    One number in place of `low` or `high` stands for every coordinate.

    >>> import setgeom as sg
    >>> print(sg.project(sg.Box([0, 0], [1, 2], names=["a", "b"]), "a - b"))
    [-2, 1]
    """

    def __init__(self, low: Any, high: Any, names: Iterable[Any] | None = None) -> None:
        low, high = as_floats(low, "low"), as_floats(high, "high")
        low = low if low.ndim else np.full(high.shape, low)
        high = high if high.ndim else np.full(low.shape, high)
        low = self.low = as_array(low, "low", (None,), infinite=True)
        high = self.high = as_array(high, "high", low.shape, infinite=True)
        below, above = np.isfinite(low), np.isfinite(high)
        start = np.where(below, low, np.where(above, high, 0.0))
        half = (np.where(above, high, start) - start) / 2
        flat, free, one_sided = below & above & (half <= 0), ~below & ~above, below != above
        kept, axes = ~flat & ~free, np.eye(len(low))
        step = np.maximum(1.0, EPSILON / INSIDE * np.abs(start))  # a far end blurs no other face
        scale = np.where(one_sided, np.where(above, step, -step), half)[kept]
        frame = Frame(
            start + half,
            axes[:, kept] * scale,
            axes[kept] / scale[:, None],
            axes[:, free],
            axes[flat],
            natural=not one_sided.any(),
            void=bool(((low > high) | (low == np.inf) | (high == -np.inf)).any()),
        )
        super().__init__(frame, names, one_sided[kept])

    # These take the ends as they were given, as the frame would round the smaller one.

    @cached_property
    def _polyhedron(self) -> Polyhedron | None:
        """With huge limits, the same set as a polyhedron, whose frame keeps the near ends."""
        levels = np.append(self.high, -self.low)
        if not huge.among(levels[np.isfinite(levels)]).any():
            return None
        return Polyhedron(np.kron([[1], [-1]], np.eye(self.dim)), levels, self.names)

    @property
    def _as_written(self) -> tuple[Cones, Array]:
        axes, pinned = np.eye(self.dim), (self.low == self.high) & np.isfinite(self.low)
        above, below = np.column_stack([axes, -self.low]), np.column_stack([-axes, self.high])
        faces = finite_rows(np.vstack([above[~pinned], below[~pinned]]))
        return Cones(self.dim, faces), above[pinned]

    @cached_property
    def near(self) -> Set | None:
        return self._polyhedron and self._polyhedron.near

    @property
    def _factors(self) -> tuple[Set, ...]:
        return (self._polyhedron or self,)

    def _about(self, center: Array) -> Set:
        frame, (axes, _) = self.frame, np.nonzero(self.frame.basis)
        if self._polyhedron or frame.void:
            return self
        middle = np.where(frame.basis.any(axis=1), center, frame.center)
        ends = (np.array([self.low, self.high]) - middle)[:, axes] * frame.inverse.sum(axis=1)
        faces = Quadratics.linear(np.eye(frame.rank), *np.sort(ends, axis=0))
        return Shape(replace(frame, center=middle), faces)

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        if np.array_equal(matrix, np.eye(self.dim)) and not self.frame.void:
            widths, blur = self.high - self.low, EPSILON * np.abs(self.frame.center + shift)
            if ((blur <= CANCELLED * widths) | (widths == 0)).all():  # no width is rounded away
                return Box(self.low + shift, self.high + shift, names)
        image = self._polyhedron.image if self._polyhedron else super().image
        return image(matrix, shift, names)

    def inside(self, points: Array) -> Array:
        """A far end must not blur the near one, nor a coarse axis a wide one, beyond rounding."""
        if self._polyhedron:
            return self._polyhedron.inside(points)
        inside, scales = super().inside(points), np.abs(self.frame.basis).sum(axis=1)
        if (wide := scales > (1e4 if self.tolerance < STRICT else 0)).any():
            levels = points[:, wide]
            beyond = np.maximum(levels - self.high[wide], self.low[wide] - levels)
            room = STRICT * np.minimum(scales[wide], 1e3 + np.abs(levels))
            room += FRAME_NOISE * np.abs(points).max(axis=1, keepdims=True)
            inside &= (beyond <= room).all(axis=1)
        return inside

    def excess(self, points: Array) -> Array:
        kept, scale = self.frame.basis.any(axis=1), np.abs(self.frame.basis).sum(axis=0)
        above, below = (points - self.high)[:, kept] / scale, (self.low - points)[:, kept] / scale
        nearer = np.where(self.one_sided, np.maximum(above, below), above)
        return np.hstack([nearer, below[:, ~self.one_sided]])

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        if self.frame.void:
            return Bounds.empty(*directions.shape)
        center = self.frame.center
        ends = np.where(directions > 0, self.high, np.where(directions < 0, self.low, center))
        endless = np.isinf(ends)
        bounds = Bounds.solved(directions, np.where(endless, center, ends))
        rows = endless.any(axis=1)
        bounds.escape(rows, unit(np.sign(directions[rows]) * endless[rows]))
        return bounds
