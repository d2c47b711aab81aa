"""The hooks of a union."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.errors import UndecidableError
from setgeom.names import Names
from setgeom.sets.compound import Compound
from setgeom.sets.hooks import Hooks
from setgeom.sets.near import without_huge_limits
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.framing import around
from setgeom.solvers.linalg import product
from setgeom.solvers.objective import Objective
from setgeom.solvers.smooth.survey import Survey


class Join(Compound):
    """The points that lie in any of several sets of one dimension."""

    def __init__(self, parts: Sequence[Hooks], names: Names | None = None) -> None:
        super().__init__(parts[0].dim, names)
        self.parts = tuple(parts)

    @cached_property
    def frame(self) -> Frame:
        return around([part.frame for part in self.parts])

    @cached_property
    def near(self) -> Hooks | None:
        return type(self)(parts) if (parts := without_huge_limits(self.parts)) else None

    def excess(self, points: Array) -> Array:
        """One column: the least, over the parts, of the largest excess."""
        worst = (
            np.where(part.frame.holds(points), part.excess(points).max(axis=1, initial=-1.0), 1.0)
            for part in self.parts
        )
        return np.min(list(worst), axis=0)[:, None]

    def inside(self, points: Array) -> Array:
        """A part that cannot decide matters only for the points that no other part holds."""
        inside, doubt = np.zeros(len(points), dtype=bool), None
        for part in self.parts:
            try:
                if not inside.all():
                    inside[~inside] = part.inside(points[~inside])
            except UndecidableError as error:
                doubt = error
        if doubt and not inside.all():
            raise doubt
        return inside

    def doubts(self, points: Array) -> Array:
        return np.any([part.doubts(points) for part in self.parts], axis=0)

    def crossings(self, points: Array, directions: Array) -> Array:
        return np.hstack([_crossings(part, points, directions) for part in self.parts])

    def sides(self, centers: Array, axes: Array) -> Array:
        return np.max([_sides(part, centers, axes) for part in self.parts], axis=0)

    @cached_property
    def anchor(self) -> Array | None:
        return next((part.anchor for part in self.parts if part.anchor is not None), None)

    @property
    def seeds(self) -> list[Array]:
        groups = (part.survey.groups if part.survey else [] for part in self.parts)
        anchors = [part.anchor[None] for part in self.parts if part.anchor is not None]
        return [*anchors, *chain.from_iterable(groups)]

    @cached_property
    def survey(self) -> Survey | None:
        """Each part has been searched by itself, so the seeds will do."""
        return self._surveyed(scan=False)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        return largest([part.reach(directions, limits) for part in self.parts])

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        return largest([part.maximize(objective, limits) for part in self.parts])


def largest(found: Sequence[Bounds]) -> Bounds:
    """Bounds over a union, from those over its parts."""
    lower = np.array([bounds.lower for bounds in found])
    best = lower.argmax(axis=0), np.arange(lower.shape[1])
    return Bounds(
        lower[best],
        np.max([bounds.upper for bounds in found], axis=0),
        np.array([bounds.points for bounds in found])[best],
        np.array([bounds.rays for bounds in found])[best],
        np.array([bounds.slack for bounds in found])[best],
    )


def _crossings(part: Hooks, points: Array, directions: Array) -> Array:
    """`crossings` for any lines. One that does not lie in a flat part's hull meets it once."""
    frame = part.frame
    if frame.void:
        return np.empty((len(points), 0))
    if not len(frame.normals):
        return part.crossings(points, directions)
    rates = product(directions, frame.normals.T, frame.noise)
    offsets = (frame.center - points) @ frame.normals.T
    through = np.vecdot(rates, offsets) / nonzero(lengths(rates) ** 2)
    steps = np.where(rates.any(axis=1), through, np.nan)[:, None]
    if (along := ~rates.any(axis=1) & frame.holds(points)).any():
        found = part.crossings(points[along], directions[along])
        steps = np.pad(steps, ((0, 0), (0, found.shape[1])), constant_values=np.nan)
        steps[along, 1:] = found
    return steps


def _sides(part: Hooks, centers: Array, axes: Array) -> Array:
    """`sides` for any cells. One that sticks out of a flat part's hull is judged by its shadow."""
    frame = part.frame
    if frame.void:
        return np.full(len(centers), -1)
    if not len(frame.normals):
        return part.sides(centers, axes)
    swing = np.abs(product(frame.normals, axes, frame.noise)).sum(axis=1)
    offsets = (centers - frame.center) @ frame.normals.T
    nearest = centers - offsets.clip(-swing, swing) @ np.linalg.pinv(frame.normals).T
    missed = (np.abs(offsets) > swing).any(axis=1) & ~frame.holds(nearest)
    onto = np.eye(part.dim) - np.linalg.pinv(frame.normals) @ frame.normals
    found = part.sides(frame.center + (centers - frame.center) @ onto, onto @ axes)
    return np.where(missed, -1, np.minimum(found, 0) if swing.any() else found)
