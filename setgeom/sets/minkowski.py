"""The hooks of a Minkowski sum, which is an image of the product of its terms."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks
from setgeom.names import Names
from setgeom.sets.cartesian import Cartesian
from setgeom.sets.fibres import Fibres
from setgeom.sets.hooks import Hooks
from setgeom.sets.image import Image
from setgeom.sets.near import doubts_of_both, inside_both, without_huge_limits
from setgeom.sets.supported import Supported
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame
from setgeom.solvers.sandwich import DIRECTIONS
from setgeom.solvers.splitting import Splitting


class Minkowski(Image):
    """The sums of one member of each of several `terms`."""

    def __init__(self, terms: Sequence[Hooks], names: Names | None = None) -> None:
        dim, self.terms = terms[0].dim, tuple(terms)
        super().__init__(Cartesian(terms), np.tile(np.eye(dim), len(terms)), np.zeros(dim), names)

    @cached_property
    def _judge(self) -> "_Convex | Fibres":
        """What decides membership, where a point can be split among the terms in many ways."""
        return _Convex(self) if self.is_convex else Fibres(self, _Convex(self))

    @cached_property
    def near(self) -> Hooks | None:
        return type(self)(terms) if (terms := without_huge_limits(self.terms)) else None

    def excess(self, points: Array) -> Array:
        return super().excess(points) if self.is_faithful else self._judge.excess(points)

    def inside(self, points: Array) -> Array:
        inside = super().inside if self.is_faithful else self._judge.inside
        return inside_both(self.near, inside, points)

    def doubts(self, points: Array) -> Array:
        doubts = super().doubts if self.is_faithful else self._judge.doubts
        return doubts_of_both(self.near, doubts, points)


class _Convex(Supported):
    """The convex hull of a set, seen through its support function."""

    def __init__(self, s: Minkowski) -> None:
        super().__init__(s.dim)
        self.set = s

    @cached_property
    def frame(self) -> Frame:
        return self.set.frame

    @cached_property
    def cones(self) -> Cones | None:
        return self.set.cones

    @cached_property
    def _splitting(self) -> Splitting | None:
        """For balls and cubes, in more dimensions than a fine sandwich can sort."""
        terms, frame = self.set.terms, self.frame
        bodies = [t.form for t in terms if isinstance(t.form, Ball | Cube) and t.form.is_bounded]
        if len(bodies) < len(terms) or frame.rank <= max(DIRECTIONS) or frame.free.size:
            return None
        return Splitting(bodies, [frame.inverse @ term.chart.basis for term in terms])

    def excess(self, points: Array) -> Array:
        """Far terms keep their rounding, though their offsets cancel."""
        return super().excess(points) - 4 * self.set.base.frame.rounding

    def inside(self, points: Array) -> Array:
        if self._splitting is None or self._is_explicit:
            return super().inside(points)
        places = self.frame.inward(points) / (1 + 4 * self.set.base.frame.rounding)
        parts = blocks(len(points), self.set.base.dim)
        sides = np.concatenate([self._splitting.sides(places[part]) for part in parts])
        inside = (sides > 0) & self.frame.holds(points)
        if (open_ := sides == 0).any():
            inside[open_] = super().inside(points[open_])
        return inside

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        return self.set.reach(directions, limits)
