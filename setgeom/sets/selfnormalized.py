"""The shape of the SeN set in a linear model: a box whose faces bend inward."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.slabs import signs
from setgeom.solvers.slabs.form import Scores

_DENSE = 2e6
"""The most numbers that the faces may take as matrices: about 125 coefficients."""


class SelfNormalized(Set):
    """The points whose coordinates in `frame` satisfy every face of `scores`."""

    def __init__(self, frame: Frame, scores: Scores, names: Names | None) -> None:
        super().__init__(len(frame.center), names)
        self.frame, self.scores = frame, scores

    @cached_property
    def system(self) -> Quadratics | None:
        count, size = self.scores.means.shape
        dense = count == 1 or count * size**2 <= _DENSE
        return Quadratics.curved(self.scores.forms) if dense else None

    @property
    def is_algebraic(self) -> bool:
        return True

    @property
    def is_convex(self) -> bool:
        return self.frame.rank <= 1 and super().is_convex

    def excess(self, points: Array) -> Array:
        excess = np.empty((len(points), len(self.scores.means)), order="F")
        for part in blocks(len(points), 1, budget=max(2**12, 2 * self.dim**2)):
            excess[part] = self._excess(homogeneous(self.frame.inward(points[part])))
        return excess

    @cached_property
    def _is_cone(self) -> bool:
        """Whether no face sees a residual, so that the set has no scale."""
        return not (np.abs(self.scores.rows[:, -1]) @ (self.scores.loadings != 0)).any()

    def inside(self, points: Array) -> Array:
        if not self._is_cone:
            return super().inside(points)
        moves = self.frame.inward(points)
        apex = lengths(moves) <= 16 * self.frame.rounding
        return apex | (self._excess(homogeneous(unit(moves))) <= self.tolerance).all(axis=1)

    def _excess(self, lifted: Array) -> Array:
        return (self.scores.means @ lifted.T).T ** 2 - self.scores.squares(lifted)

    def gradients(self, point: Array) -> Array:
        lifted, means = homogeneous(self.frame.inward(point)), self.scores.means
        images = self.scores.paired(np.arange(len(means)), np.tile(lifted, (len(means), 1)))
        return 2 * ((means @ lifted)[:, None] * means - images)[:, :-1] @ self.frame.inverse

    def crossings(self, points: Array, directions: Array) -> Array:
        base = homogeneous(self.frame.inward(points))
        step = homogeneous(directions @ self.frame.inverse.T, 0.0)
        pace = nonzero(lengths(step))[:, None]
        a, c = self._excess(step / pace), self._excess(base)
        return quadratic_roots(a, (self._excess(base + step / pace) - a - c) / 2, c) / pace

    @cached_property
    def is_bent_cube(self) -> bool:
        """Whether face j bounds coordinate j of the frame, about its centre."""
        rank = self.frame.rank
        return rank > 1 and np.array_equal(self.scores.means, np.eye(rank, rank + 1))

    @cached_property
    def _ray(self) -> Array | None:
        return signs.find_ray(self.scores)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        if not self.is_bent_cube:
            return super().reach(directions, limits)
        return self.frame.reach(directions, lambda c: self._maximize(c, limits))

    def _maximize(self, directions: Array, limits: Limits) -> Bounds:
        if self._ray is not None:
            bounds = Bounds.solved(directions, 0 * directions)
            moving = directions.any(axis=1)
            bounds.escape(moving, signs.escape_rays(self.scores, self._ray, directions[moving]))
            return bounds
        if self._is_cone and self.system is not None:
            # Without residuals the set is a cone, so any finite bound leaves only its apex.
            bounds = Search(self.system, Limits(max_nodes=0)).maximize(directions)
            finite = np.isfinite(bounds.upper).all()
            return Bounds.solved(directions, 0 * directions) if finite else bounds
        bounds = signs.maximize(self.scores, directions, limits)
        rows = bounds.unsettled(0.5 * limits.rtol * np.maximum(bounds.lower, 1e-3))
        if rows.size and self.system is not None:
            search = Search(self.system, limits)
            bounds.improve(search.maximize(directions[rows], bounds[rows]), rows)
        return bounds
