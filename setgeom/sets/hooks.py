"""What a kind of set supplies, with the default for each hook. `Set` adds what users call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.errors import InputError
from setgeom.names import check_names
from setgeom.results import Bracket
from setgeom.sets import placed
from setgeom.sets.placed import Placed
from setgeom.sets.problem import Problem
from setgeom.solvers import cells, ladder, lines
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame
from setgeom.solvers.grading import brackets, narrow
from setgeom.solvers.objective import Linear, Objective
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.resizing import widened
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.smooth.survey import Survey, take
from setgeom.solvers.tolerance import INSIDE

_BLURRED = 1e-7
"""The tolerance past which each point is allowed only its own rounding."""


class Hooks(ABC):
    """Only `excess` is required. Hooks take and return plain arrays, and check nothing."""

    is_searched = False
    """Whether `reach` is a costly search that proves no finite bound."""
    has_open_rays = False
    """Whether a ray from `reach` also ends inside the set when its start is moved a little."""

    def __init__(self, dim: int, names: Iterable[Any] | None = None) -> None:
        if dim < 1:
            raise InputError("a set needs at least one coordinate")
        self.dim, self.names = dim, check_names(names, dim)

    @abstractmethod
    def excess(self, points: Array) -> Array:
        """The value of each defining inequality (columns) at each point (rows).

        A point is inside when none is positive. Values should be of order one at the set's scale.
        """

    def gradients(self, point: Array) -> Array | None:
        """The Jacobian of `excess` at one point, where it is known."""
        found = self.form and self.form.gradients(self.chart.inward(point))
        return None if found is None else found @ self.chart.inverse

    @cached_property
    def frame(self) -> Frame:
        """Coordinates in which the set is about a unit ball."""
        return Frame.identity(np.zeros(self.dim))

    @cached_property
    def form(self) -> Form | None:
        """The set's inequalities in its `chart`, by which the ladder picks an algorithm."""
        return self.system

    @property
    def chart(self) -> Frame:
        """The coordinates of `form`, which are those of the frame unless the form needs others."""
        return self.frame

    def from_chart(self, system: Quadratics) -> Quadratics:
        """Rewrite inequalities from the chart in the frame."""
        return system

    @cached_property
    def system(self) -> Quadratics | None:
        """The set as quadratic inequalities in its frame, if it is exactly that."""
        return None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        """Quadratic inequalities, in the set's frame, that every member is proved to satisfy."""
        return self.system

    @cached_property
    def cones(self) -> Cones | None:
        """The set as conic constraints in its frame, if it is exactly that."""
        system = self.system
        return Cones.of(system) if system is not None and system.convex.all() else None

    @property
    def is_convex(self) -> bool:
        """Whether the set is known to be convex."""
        return self.form is not None and self.form.is_convex

    @property
    def is_algebraic(self) -> bool:
        """Whether `crossings` finds every crossing, so that gaps along a line are proved."""
        return self.form is not None and self.form.is_algebraic

    @property
    def is_costly(self) -> bool:
        """Whether `inside` searches for each point, so that measures should go by `reach`."""
        return False

    @property
    def tolerance(self) -> float:
        """The excess that still counts as inside, to allow for rounding."""
        return INSIDE + 4 * self.frame.rounding

    @cached_property
    def anchor(self) -> Array | None:
        """A member that is known without a search, if there is one."""
        center = self.frame.center
        return center if self.inside(center[None])[0] else None

    @property
    def seeds(self) -> list[Array]:
        """Stacks of points, each in or near one part of the set, that the survey follows."""
        return []

    @cached_property
    def near(self) -> "Hooks | None":
        """The set without its huge limits, if it has any. Its frame shows the rest sharply."""
        return None

    def inside(self, points: Array) -> Array:
        """`contains` for a stack of points."""
        allowed: Any = self.tolerance
        if allowed > _BLURRED:  # the far ends of a needle are blurred, but its middle need not be
            allowed = np.minimum(allowed, _BLURRED + 8 * self.frame.blur(points))[:, None]
        excess = self.excess(points)
        if np.ndim(excess) != 2 or len(excess) != len(points):
            raise InputError(
                f"excess must return a row for each of {len(points)} points and a column for each "
                f"inequality, not shape {np.shape(excess)}"
            )
        return (excess <= allowed).all(axis=1) & self.frame.holds(points)

    def doubts(self, points: Array) -> Array:
        """Which of the points that are not `inside` are not proved to be outside either."""
        return np.zeros(len(points), dtype=bool)

    def crossings(self, points: Array, directions: Array) -> Array:
        """For each line point + t * direction, the t at which membership may change.

        Rows are unsorted and padded with NaN. Lines must lie in the frame's affine hull.
        """
        steps = directions @ self.chart.inverse.T
        found = self.form.crossings(self.chart.inward(points), steps) if self.form else None
        if found is not None:
            return found
        pace = nonzero(lengths(steps))[:, None]
        return lines.scan(self.inside, points, directions / pace) / pace

    def sides(self, centers: Array, axes: Array) -> Array:
        """For each cell center + axes @ (unit cube): 1 if proved inside, -1 if outside, else 0.

        Cells must lie in the frame's affine hull.
        """
        form, chart = self.form, self.chart
        found = form.cell_sides(chart.inward(centers), chart.inverse @ axes) if form else None
        if found is not None:
            return found
        if self.enclosure is None:
            return np.zeros(len(centers), dtype=int)
        found = cells.sides(self.enclosure, self.frame.inward(centers), self.frame.inverse @ axes)
        return np.minimum(found, 0) if self.system is None else found

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """Bounds on the support function for a stack of directions."""
        return self._maximize(Linear(directions), limits)

    def maximize(self, objective: Objective, limits: Limits) -> Bounds:
        """Bounds on the largest value of each of a batch of functions."""
        if type(objective) is Linear:
            bounds = self.reach(objective.directions, limits)
            bounds.lower += objective.shifts
            bounds.upper += objective.shifts
            return bounds
        return self._maximize(objective, limits)

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        chart = self.chart
        if isinstance(objective, Linear):
            problem, kind = Problem(self, chart), type(objective)
            return chart.reach(
                objective.directions,
                lambda c: ladder.maximize(problem, kind(c), limits, chart.rank),
            )
        if chart.void:
            return Bounds.empty(len(objective), self.dim)
        chart = widened(chart, np.eye(self.dim))  # the objective may feel a free move
        inner = objective.substitute(chart.center, chart.basis)
        found = ladder.maximize(Problem(self, chart), inner, limits, chart.rank)
        points, rays = chart.outward(found.points), unit(found.rays @ chart.basis.T)
        return replace(found, points=points, rays=rays)

    def planes(self, point: Array) -> Array:
        """Rows (a, b) with a'x + b >= 0 proved on the set, and tight near a boundary point."""
        return np.empty((0, self.dim + 1))

    def gap(self, direction: Array) -> tuple[float, float] | None:
        """An open stretch of c'x that is proved to hold no member, for a set of one quadric."""
        system = self.system
        if system is None or len(system.forms) != 1 or len(system.rows):
            return None
        shape = canonical(system.forms[0], whitened=True)
        return replace(shape, frame=self.frame.within(shape.frame)).gap(direction)

    # What is derived from the hooks.

    @cached_property
    def survey(self) -> Survey | None:
        """Members from all the parts that one search finds, unless the set has no need of one."""
        return self._surveyed(scan=True)

    @property
    def landmarks(self) -> Array:
        """The members that the survey found, if any."""
        return self.survey.members if self.survey else np.empty((0, self.dim))

    def chords(self, points: Array, directions: Array) -> tuple[Array, Array]:
        """Cut each line at its crossings: the sorted edges, and which stretches are inside."""
        edges, places = lines.probes(self.crossings(points, directions))
        inside = self.inside(lines.along(points, directions, places)).reshape(places.shape)
        return edges, inside & (edges[:, :-1] < edges[:, 1:])

    def brackets(self, directions: Array, limits: Limits) -> list[Bracket]:
        """`support` for a stack of directions."""
        bounds = self.reach(directions, limits)
        members = bounds.points[np.isfinite(bounds.lower)]
        floor = (members @ directions.T).min(axis=0, initial=np.inf)
        # An open gap is judged against the width, which may take the far side to show.
        doubtful = np.isfinite(bounds.gap) & ~narrow(bounds, floor, 0.0, limits.rtol)
        if doubtful.any() and (anchor := self.anchor) is not None:
            floor = np.minimum(floor, directions @ anchor)
            doubtful &= ~narrow(bounds, floor, 0.0, limits.rtol)
        scale = np.zeros(len(directions))
        if doubtful.any():
            far = self.reach(-directions[doubtful], Limits(limits.rtol, 0))
            floor[doubtful] = np.minimum(floor[doubtful], -far.lower)
            scale[doubtful] = self.frame.scale(directions[doubtful])
        return brackets(bounds, narrow(bounds, floor, scale, limits.rtol))

    def framed_reach(self, directions: Array, limits: Limits) -> Bounds:
        """`reach` in the coordinates of the frame."""
        return Problem(self, self.frame).support(directions, limits)

    def pulled_back(self, system: Quadratics, center: Array, basis: Array) -> Quadratics:
        """Rewrite inequalities from this set's frame in the u of x = center + basis @ u."""
        moved = system.substitute(self.frame.transition(center, basis))
        return moved.without_constants(self.tolerance) if basis.shape[1] < self.dim else moved

    def _attains(self, bounds: Bounds) -> Array:
        """Which rows have a witness that is a member."""
        held = np.isfinite(bounds.lower)
        if held.any():
            held[held] = self.inside(bounds.points[held])
        return held

    def _alone(self, points: Array) -> Array:
        """`inside`, one point at a time. In a spike thinner than rounding, a stack may differ."""
        return np.array([self.inside(point[None])[0] for point in points], dtype=bool)

    def _pulled_in(
        self, bounds: Bounds, directions: Array, inside: Callable[[Array], Array]
    ) -> Bounds:
        """The bounds, with any witness that fails `inside` moved toward a member, or dropped."""
        rows = np.flatnonzero(np.isfinite(bounds.lower))
        rows = rows[~inside(bounds.points[rows])] if rows.size else rows
        if rows.size:
            start, points = self._deep_member(), bounds.points[rows]
            bounds.points[rows] = np.nan if start is None else lines.pull(inside, start, points)
            bounds.lower[rows] = Bounds.attained(directions[rows], bounds.points[rows]).lower
            bounds.cap(np.inf)
        return bounds

    def _deep_member(self) -> Array | None:
        """A member, with room around it if a search finds any."""
        found = self._region(self.frame).anchor
        return None if found is None else self.frame.outward(found)

    @property
    def _exact_rows(self) -> Array:
        """Rows with rows @ (x, 1) >= 0 on the set, as the user wrote them."""
        return np.empty((0, self.dim + 1))

    @property
    def _as_written(self) -> tuple[Cones, Array] | None:
        """The set as cones in x, and rows with rows @ (x, 1) = 0, that no frame has rounded."""
        return None

    def _mapping_error(self, basis: Array) -> float:
        """How far the rounding of affine maps may have moved the faces, in units of `basis`."""
        return 0.0

    def _about(self, center: Array) -> "Hooks":
        """The same set, in a frame that places its faces more exactly near a point, if it can."""
        return self

    def _leaves(self, center: Array, basis: Array) -> list[Placed]:
        """The simplest sets that meet in this one, each with its view of center + basis @ u."""
        return [Placed(self, center, basis)]

    def _region(self, chart: Frame, surveyed: bool = True) -> Region:
        """The hooks in some coordinates, as the local solver wants them."""

        def survey() -> Survey | None:
            return (
                self.survey.at(chart.inward(self.landmarks)) if surveyed and self.survey else None
            )

        region = placed.region(self._leaves(chart.center, chart.basis), chart.rounding)
        hint = None if self.anchor is None else chart.inward(self.anchor)
        return replace(region, hint=hint, surveyed=survey)

    def _surveyed(self, scan: bool) -> Survey | None:
        frame = self.frame
        if self.is_convex or self.is_algebraic or frame.void or not frame.rank:
            return None
        if not ((seeds := [frame.inward(stack) for stack in self.seeds]) or scan):
            return None
        found = take(self._region(frame, surveyed=False), frame, seeds, scan)
        held = self._alone(members := frame.outward(found.members))
        return replace(found, members=members[held], parts=found.parts[held])
