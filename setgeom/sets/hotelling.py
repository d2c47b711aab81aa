"""The shape of the robust Anderson–Rubin set with several instruments."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.solvers import cells, lines
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.hotelling import sectors
from setgeom.solvers.hotelling.form import Hotelling
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics, form_values


class HotellingSet(Set):
    """The points whose coordinates in `frame` pass `test`."""

    def __init__(self, frame: Frame, test: Hotelling, names: Names | None) -> None:
        super().__init__(len(frame.center), names)
        self.frame, self.test = frame, test

    @property
    def is_algebraic(self) -> bool:
        return True

    def excess(self, points: Array) -> Array:
        return self.test.statistic(homogeneous(self.frame.inward(points)))[:, None] - 1

    def gradients(self, point: Array) -> Array:
        gradient = self.test.gradient(homogeneous(self.frame.inward(point)))
        return gradient[None, :-1] @ self.frame.inverse

    def crossings(self, points: Array, directions: Array) -> Array:
        steps = homogeneous(directions @ self.frame.inverse.T, 0.0)
        return self.test.crossings(homogeneous(self.frame.inward(points)), steps)

    @cached_property
    def system(self) -> Quadratics | None:
        """In one dimension, an inequality for each stretch that is left out."""
        if self.frame.rank != 1:
            return None
        edges, places = lines.probes(self.test.crossings(np.eye(2)[1:], np.eye(2)[:1]))
        inside = self.test.statistic(homogeneous(places.T)) <= 1
        if not inside.any():
            return Quadratics.curved(np.eye(2)[None])
        starts, ends = edges[0, :-1][inside], edges[0, 1:][inside]
        gaps = [(a, b) for a, b in zip(ends[:-1], starts[1:], strict=True) if a < b]
        forms = np.array([[-1, (a + b) / 2, (a + b) / 2, -a * b] for a, b in gaps])
        return Quadratics(forms.reshape(-1, 2, 2), np.eye(1), starts[:1], ends[-1:]).normalized()

    @cached_property
    def enclosure(self) -> Quadratics | None:
        if self.system is not None or (ball := self.test.ellipsoid) is None:
            return self.system
        inward = ball.transition(np.zeros(ball.rank), np.eye(ball.rank))
        return Quadratics.ball(ball.rank).substitute(inward)

    def sides(self, centers: Array, axes: Array) -> Array:
        """Members have G - ss' ⪰ 0, whose eigenvalues move no further than its entries (Weyl)."""
        sums, (size, width) = self.test.sums, self.test.sums.shape
        margins = self.test.grams - np.einsum("ai,bj->abij", sums, sums)
        forms = (margins + margins.swapaxes(0, 1)).reshape(size, size, -1).T / 2
        inner = self.frame.inward(centers)
        values = form_values(forms, homogeneous(inner)).reshape(-1, width, width)
        moves = lengths(cells.swing(forms, inner, self.frame.inverse @ axes))
        return cells.verdict(-np.linalg.eigvalsh(values)[:, :1], moves[:, None])

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        def solve(inner: Array) -> Bounds:
            linear = homogeneous(inner, 0.0)
            flat = np.zeros((*linear.shape, linear.shape[1]))
            return sectors.maximize(self.test, sectors.Objectives(linear, flat), limits)

        return self.frame.reach(directions, solve)
