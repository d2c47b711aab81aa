"""The hooks of a closed convex hull."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array
from setgeom.sets.hooks import Hooks
from setgeom.sets.near import doubts_of_both, inside_both
from setgeom.sets.supported import Supported
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import perspective
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame
from setgeom.solvers.objective import Objective
from setgeom.solvers.quadratic.form import Quadratics


class Envelope(Supported):
    """The least closed convex set that holds `base`, which is the union of `parts`."""

    def __init__(self, base: Hooks, parts: Sequence[Hooks]) -> None:
        super().__init__(base.dim, base.names)
        self.base, self.parts = base, tuple(parts)

    @cached_property
    def frame(self) -> Frame:
        return self.base.frame

    @cached_property
    def anchor(self) -> Array | None:
        return self.base.anchor

    def inside(self, points: Array) -> Array:
        return inside_both(self.near, super().inside, points)

    def doubts(self, points: Array) -> Array:
        return doubts_of_both(self.near, super().doubts, points)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        return self.base.reach(directions, limits)

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        """A convex function is no larger on the hull than on the set."""
        solve = self.base.maximize if objective.is_convex else super()._maximize
        return solve(objective, limits)

    @cached_property
    def cones(self) -> Cones | None:
        """An empty part is left out, as its constraints may still have directions of recession."""
        frame, parts, placings = self.frame, [], []
        if not all(part.is_convex and part.cones for part in self.parts):
            return None
        for part in self.parts:
            found = part.reach(np.zeros((1, self.dim)), Limits())
            if found.lower[0] > -np.inf:
                assert part.cones is not None
                own, rank = part.frame, part.frame.rank
                moves = np.hstack([own.basis, own.free])
                widen = np.eye(moves.shape[1] + 1)[[*range(rank), -1]]
                parts.append(part.cones.substitute(widen))
                placings.append(frame.transition(own.center, moves))
            elif found.upper[0] > -np.inf:
                return None
        if not parts:
            return Cones(frame.rank, -np.eye(frame.rank + 1)[-1:])
        return perspective.hull(parts, placings)

    @cached_property
    def enclosure(self) -> Quadratics | None:
        """What is convex in the base's enclosure holds the hull too."""
        if self.cones or (system := self.base.enclosure) is None:
            return super().enclosure
        return replace(system, forms=system.forms[system.convex])
