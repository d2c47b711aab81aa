"""The hooks of a set's image under an affine map."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.errors import UndecidableError
from setgeom.names import Names
from setgeom.sets.conic import ConicForm
from setgeom.sets.hooks import Hooks
from setgeom.sets.near import inside_both
from setgeom.sets.placed import Placed, least_excess
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import presolve
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.membership import SOLVED_INSIDE
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.objective import Objective
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.smooth.survey import Survey
from setgeom.solvers.tolerance import FRAME_NOISE, INSIDE, PRODUCT_NOISE, roundoff


class Image(ConicForm):
    """The set of matrix @ x + shift over the members x of another set."""

    def __init__(
        self, base: Hooks, matrix: Array, shift: Array, names: Names | None = None
    ) -> None:
        super().__init__(len(matrix), names)
        self.base, self.matrix, self.shift = base, matrix, shift

    @cached_property
    def frame(self) -> Frame:
        return self.base.frame.image(self.matrix, self.shift)

    @property
    def is_faithful(self) -> bool:
        """Whether the map keeps every coordinate of the base's frame, so that it can be undone."""
        return self.frame.rank == self.base.frame.rank

    def _source(self, points: Array) -> Array:
        """Points that the map takes to these. They stand for members only if it is faithful."""
        return self.base.frame.outward(self.frame.inward(points) @ self._turn)

    @cached_property
    def _turn(self) -> Array:
        """The map, with orthonormal rows, from the base's frame to this set's."""
        if self.is_faithful:
            return np.eye(self.frame.rank)
        return product(self.frame.inverse, self.matrix @ self.base.frame.basis, FRAME_NOISE)

    @cached_property
    def _undo(self) -> Array:
        return self.base.frame.basis @ self._turn.T @ self.frame.inverse

    def excess(self, points: Array) -> Array:
        if self.is_faithful:
            return self.base.excess(self._source(points))
        if self.cones is not None:
            return super().excess(points)
        if not self.is_convex:
            raise UndecidableError(
                "membership of a projected nonconvex set cannot be decided; "
                "use its support function, or a section of the set"
            )
        lost = self.base.frame.basis @ whiten(self._turn).null
        least = [least_excess(Placed(self.base, point, lost)) for point in self._source(points)]
        return np.array(least)[:, None] - SOLVED_INSIDE

    def gradients(self, point: Array) -> Array | None:
        if not self.is_faithful:
            return super().gradients(point)
        gradients = self.base.gradients(self._source(point))
        return None if gradients is None else gradients @ self._undo

    @cached_property
    def near(self) -> Hooks | None:
        return self.base.near and type(self)(self.base.near, self.matrix, self.shift)

    def inside(self, points: Array) -> Array:
        if not self.is_faithful:
            return inside_both(self.near, super().inside, points)
        inside = self.base.inside(self._source(points)) & self.frame.holds(points)
        if self.tolerance > 2 * self.base.tolerance and not inside.all():
            inside[~inside] = super().inside(points[~inside])  # the map adds rounding of its own
        return inside

    def doubts(self, points: Array) -> Array:
        if not self.is_faithful:
            return super().doubts(points)
        return self.base.doubts(self._source(points)) & self.frame.holds(points)

    def crossings(self, points: Array, directions: Array) -> Array:
        if self.is_faithful:
            return self.base.crossings(self._source(points), directions @ self._undo.T)
        return (ConicForm if self.cones else Hooks).crossings(self, points, directions)

    def sides(self, centers: Array, axes: Array) -> Array:
        if not self.is_faithful:
            return super().sides(centers, axes)
        return self.base.sides(self._source(centers), self._undo @ axes)

    def _leaves(self, center: Array, basis: Array) -> list[Placed]:
        if not self.is_faithful:
            return super()._leaves(center, basis)
        return self.base._leaves(self._source(center), self._undo @ basis)

    @cached_property
    def cones(self) -> Cones | None:
        cones = self.base.cones
        return cones if self.is_faithful or not cones else presolve.project(cones, self._turn)

    @cached_property
    def _as_written(self) -> tuple[Cones, Array] | None:
        """Elimination rounds too, so it is only for a sharp frame that has no size to judge by."""
        frame, written = self.frame, self.base._as_written
        if written is None or frame.natural or max(frame.error, frame.rounding) > INSIDE:
            return None
        return presolve.image(*written, self.matrix, self.shift)

    def _mapping_error(self, basis: Array) -> float:
        """An estimate, from the size of the terms that place the centre."""
        terms = self.base.frame.terms(self.matrix, self.shift)
        return FRAME_NOISE * float(lengths(np.abs(np.linalg.pinv(basis)) @ terms))

    @cached_property
    def system(self) -> Quadratics | None:
        return self.base.system if self.is_faithful else super().system

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self.base.enclosure if self.is_faithful else super().enclosure

    @cached_property
    def anchor(self) -> Array | None:
        member = self.base.anchor
        return None if member is None else self.matrix @ member + self.shift

    @cached_property
    def survey(self) -> Survey | None:
        found = self.base.survey
        return found and found.at(found.members @ self.matrix.T + self.shift)

    @property
    def is_convex(self) -> bool:
        return self.base.is_convex

    @property
    def is_algebraic(self) -> bool:
        return self.base.is_algebraic if self.is_faithful else self.system is not None

    @property
    def is_costly(self) -> bool:
        return self.base.is_costly if self.is_faithful else self.cones is None

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        found = self.base.reach(product(directions, self.matrix, PRODUCT_NOISE), limits)
        found.slack += roundoff(self.dim + 2) * np.abs(directions) @ np.abs(self.shift)
        return self._carried(found, directions @ self.shift)

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        inner = objective.substitute(self.shift, self.matrix)
        return self._carried(self.base.maximize(inner, limits))

    def _carried(self, found: Bounds, offset: Array | float = 0.0) -> Bounds:
        """The base's bounds, plus an offset, with the images of their points and rays."""
        points, rays = found.points @ self.matrix.T + self.shift, found.rays @ self.matrix.T
        return Bounds(found.lower + offset, found.upper + offset, points, unit(rays), found.slack)

    def gap(self, direction: Array) -> tuple[float, float] | None:
        gap, offset = self.base.gap(direction @ self.matrix), float(direction @ self.shift)
        return gap and (gap[0] + offset, gap[1] + offset)
