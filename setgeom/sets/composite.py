"""The hooks of a set that is made of other sets."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array
from setgeom.sets import placed
from setgeom.sets.hooks import Hooks
from setgeom.sets.placed import Placed
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import huge
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame, meet
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.smooth.region import pull


class Composite(Hooks):
    """The points whose image under an affine map, by default the identity, lies in every part."""

    parts: tuple[Hooks, ...]

    def _target(self, points: Array) -> Array:
        """The images of points, given as rows."""
        return points

    def _turned(self, moves: Array) -> Array:
        """The images of moves, given as columns."""
        return moves

    def _placed(self, center: Array, basis: Array) -> list[Placed]:
        """Each part, with its view of center + basis @ u."""
        return [Placed(part, self._target(center), self._turned(basis)) for part in self.parts]

    def _leaves(self, center: Array, basis: Array) -> list[Placed]:
        return [leaf for s, *view in self._placed(center, basis) for leaf in s._leaves(*view)]

    def excess(self, points: Array) -> Array:
        return np.hstack([part.excess(self._target(points)) for part in self.parts])

    def gradients(self, point: Array) -> Array | None:
        blocks = [part.gradients(self._target(point)) for part in self.parts]
        known = [block for block in blocks if block is not None]
        if len(known) < len(blocks):
            return None
        return np.vstack(known) @ self._turned(np.eye(self.dim))

    def inside(self, points: Array) -> Array:
        points, inside = self._target(points), np.ones(len(points), dtype=bool)
        for part in self.parts:
            if inside.any():
                inside[inside] = part.inside(points[inside])
        return inside

    def crossings(self, points: Array, directions: Array) -> Array:
        points, directions = self._target(points), self._turned(directions.T).T
        return np.hstack([part.crossings(points, directions) for part in self.parts])

    def sides(self, centers: Array, axes: Array) -> Array:
        centers, axes = self._target(centers), self._turned(axes)
        return np.min([part.sides(centers, axes) for part in self.parts], axis=0)

    @cached_property
    def _fitted(self) -> tuple[Frame, Cones | None]:
        """The frame, with new cones if it is flat or the parts' own frames did not suit."""
        matrix, shift = self._turned(np.eye(self.dim)), self._target(np.zeros(self.dim))
        frame = meet([part.frame for part in self.parts], matrix, shift)
        cones = placed.cones(self._placed(frame.center, frame.basis))
        if cones is None or frame.void:
            return frame, None
        several = len(cones.curved) + len(cones.rows) > 1
        fitted, cones = huge.fit(frame, cones) if several else (frame, cones)
        cut = any(frame.rank + frame.free.shape[1] < part.dim for part in self.parts)
        return fitted, cones if cut or fitted is not frame else None

    @cached_property
    def frame(self) -> Frame:
        return self._fitted[0]

    @cached_property
    def cones(self) -> Cones | None:
        return self._fitted[1] or placed.cones(self._placed(self.frame.center, self.frame.basis))

    @cached_property
    def system(self) -> Quadratics | None:
        exact = all(part.system is not None for part in self.parts)
        return self.enclosure if exact else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        if cones := self._fitted[1]:
            return cones.enclosure
        parts = self._placed(self.frame.center, self.frame.basis)
        systems = [s.pulled_back(s.enclosure, *view) for s, *view in parts if s.enclosure]
        return Quadratics.joined(systems) if systems else None

    @property
    def is_convex(self) -> bool:
        return all(part.is_convex for part in self.parts)

    @property
    def is_algebraic(self) -> bool:
        return all(part.is_algebraic for part in self.parts)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        bounds = super().reach(directions, limits)
        # A part may judge membership on a much finer scale than the whole.
        rows = np.flatnonzero(np.isfinite(bounds.lower))
        rows = rows[~self.inside(bounds.points[rows])]
        if rows.size and (anchor := self._region(self.frame).anchor) is not None:
            points = pull(self.inside, self.frame.outward(anchor), bounds.points[rows])
            bounds.points[rows], bounds.lower[rows] = points, np.vecdot(points, directions[rows])
            bounds.cap(np.inf)
        return bounds
