"""The base of every set, and the sets that its operators return."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any, Self, TypeGuard

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, as_array, as_floats, lengths, nonzero, unit
from setgeom.errors import InputError, UndecidableError
from setgeom.names import Names
from setgeom.results import Bracket
from setgeom.sets import placed
from setgeom.sets.placed import Placed
from setgeom.solvers import cells, eliminate, fitting, ladder, lines, local, modelling
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conicform import Cones
from setgeom.solvers.cuts import Mixture
from setgeom.solvers.frame import Frame, meet, spanned
from setgeom.solvers.grading import brackets, narrow
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.membership import Membership, least_excess
from setgeom.solvers.quadratics import Quadratics
from setgeom.solvers.quadric import canonical


class Set(ABC):
    """An immutable closed subset of `dim`-dimensional space.

    A subclass calls `super().__init__(dim, names)` and supplies `excess`. Every measure and
    picture then works, with the status `local`. It should supply `frame` too, unless the set lies
    near the origin and has about unit size. To earn proofs it supplies `system`, `cones`,
    `enclosure` or its own `reach`, or `gradients` if `is_convex` and every column of `excess` is a
    convex function. These hooks take and return plain arrays, and check nothing.
    """

    label: str | None = None
    """What a legend calls the set."""
    alpha: float | None = None
    """The miss rate of a confidence set."""
    notes: tuple[str, ...] = ()
    """What a reader of any interval from this set should know."""

    __array_ufunc__ = None  # so that NumPy leaves `matrix @ set` to the set
    __pandas_priority__ = 5000

    def __init__(self, dim: int, names: Iterable[Any] | None = None) -> None:
        if dim < 1:
            raise InputError("a set needs at least one coordinate")
        self.dim = dim
        self.names = naming.check_names(names, dim)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__ or name in ("label", "alpha"):
            raise AttributeError(f"sets are immutable, so {name!r} cannot be changed")
        self.__dict__[name] = value

    def labelled(
        self, label: str | None, alpha: float | None = None, notes: tuple[str, ...] = ()
    ) -> Self:
        """The same set with a label and, if it is a confidence set, its miss rate."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, label=label, alpha=alpha, notes=notes)
        return twin

    # The questions that users ask.

    def contains(self, x: Any) -> Any:
        """Whether a point is in the set: a bool, or an array for a stack of points."""
        points, shape = naming.points(x, self.names, self.dim)
        inside = self.inside(points)
        return inside.reshape(shape) if shape else bool(inside[0])

    def support(self, c: Any, *, rtol: float = 1e-6, max_nodes: int | None = None) -> Any:
        """The largest c'x over the set: a `Bracket`, or a list of them for several directions."""
        directions, single = naming.directions(c, self.names, self.dim)
        found = self.brackets(directions, Limits(rtol, max_nodes))
        return found[0] if single else found

    def constraints(self, variable: Any) -> list[Any]:
        """The cvxpy constraints that keep `variable` in this set, which must be convex."""
        if self.cones is None:
            kind = "has no conic form" if self.is_convex else "is not known to be convex"
            raise InputError(f"{self!r} {kind}, so it cannot be written as cvxpy constraints")
        return modelling.write(variable, self.frame, self.cones)

    # The hooks that subclasses supply.

    @abstractmethod
    def excess(self, points: Array) -> Array:
        """The value of each defining inequality (columns) at each point (rows).

        A point is inside when none is positive. Values should be of order one at the set's scale.
        """

    def gradients(self, point: Array) -> Array | None:
        """The Jacobian of `excess` at one point, where it is known."""
        return (
            None
            if self.system is None
            else (self.system.gradients(self.frame.inward(point)) @ self.frame.inverse)
        )

    @cached_property
    def frame(self) -> Frame:
        """Coordinates in which the set is about a unit ball."""
        return Frame.identity(np.zeros(self.dim))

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
        return self.system is not None and bool(self.system.convex.all())

    @property
    def is_algebraic(self) -> bool:
        """Whether `crossings` finds every crossing, so that gaps along a line are proved."""
        return self.system is not None

    @property
    def tolerance(self) -> float:
        """The excess that still counts as inside, to allow for rounding."""
        return 1e-10 + 4 * self.frame.rounding

    @cached_property
    def anchor(self) -> Array | None:
        """A member that is known without a search, if there is one."""
        center = self.frame.center
        return center if self.inside(center[None])[0] else None

    def inside(self, points: Array) -> Array:
        """`contains` for a stack of points."""
        allowed: Any = self.tolerance
        if allowed > 1e-7:  # the far ends of a needle are blurred, but its middle need not be
            allowed = np.minimum(allowed, 1e-7 + 8 * self.frame.blur(points))[:, None]
        return (self.excess(points) <= allowed).all(axis=1) & self.frame.holds(points)

    def crossings(self, points: Array, directions: Array) -> Array:
        """For each line point + t * direction, the t at which membership may change.

        Rows are unsorted and padded with NaN. Lines must lie in the frame's affine hull.
        """
        steps = directions @ self.frame.inverse.T
        if self.system is not None:
            return self.system.crossings(self.frame.inward(points), steps)
        pace = nonzero(lengths(steps))[:, None]
        return lines.scan(self.inside, points, directions / pace) / pace

    def sides(self, centers: Array, axes: Array) -> Array:
        """For each cell center + axes @ (unit cube): 1 if proved inside, -1 if outside, else 0.

        Cells must lie in the frame's affine hull.
        """
        if self.enclosure is None:
            return np.zeros(len(centers), dtype=int)
        found = cells.sides(self.enclosure, self.frame.inward(centers), self.frame.inverse @ axes)
        return np.minimum(found, 0) if self.system is None else found

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """Bounds on the support function for a stack of directions."""
        solve = partial(ladder.maximize, self.system, self.cones, self._mixture, limits=limits)
        return self.frame.reach(directions, solve)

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

    def image(self, matrix: Array, shift: Array, names: Names | None) -> "Set":
        """The set of matrix @ x + shift."""
        return AffineImage(self, matrix, shift, names)

    # What is derived from the hooks.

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

    def pulled_back(self, system: Quadratics, center: Array, basis: Array) -> Quadratics:
        """Rewrite inequalities from this set's frame in the u of x = center + basis @ u."""
        return system.substitute(self.frame.transition(center, basis))

    def _leaves(self, center: Array, basis: Array) -> list[Placed]:
        """The simplest sets that meet in this one, each with its view of center + basis @ u."""
        return [Placed(self, center, basis)]

    def _region(self) -> local.Region:
        """The hooks in the frame's coordinates, as the local solver wants them."""
        frame, anchor = self.frame, self.anchor
        region = placed.region([Placed(self, frame.center, frame.basis)], frame.rounding)
        return replace(region, hint=None if anchor is None else frame.inward(anchor))

    def _mixture(self) -> Mixture:
        return placed.mixture(self, self._leaves(self.frame.center, self.frame.basis))

    # Operators.

    def __and__(self, other: "Set") -> "Set":
        return Intersection([self, other]) if isinstance(other, Set) else NotImplemented

    def __rmatmul__(self, matrix: Any) -> "Set":
        matrix = as_array(
            np.atleast_2d(as_floats(matrix, "the matrix")), "the matrix", (None, self.dim)
        )
        return self._moved(matrix, np.zeros(len(matrix)), None)

    def __add__(self, shift: Any) -> "Set":
        shift = np.full(self.dim, shift) if np.isscalar(shift) else shift
        return self._moved(np.eye(self.dim), as_array(shift, "the shift", (self.dim,)), self.names)

    __radd__ = __add__

    def __sub__(self, shift: Any) -> "Set":
        return self + -as_floats(shift, "the shift")[()]

    def __mul__(self, factor: float) -> "Set":
        matrix = np.eye(self.dim) * as_array(factor, "the factor", ())
        return self._moved(matrix, np.zeros(self.dim), self.names)

    __rmul__ = __mul__

    def __neg__(self) -> "Set":
        return self * -1.0

    def _moved(self, matrix: Array, shift: Array, names: Names | None) -> "Set":
        return self.image(matrix, shift, names).labelled(self.label, self.alpha, self.notes)

    def __contains__(self, x: Any) -> bool:
        return bool(np.all(self.contains(x)))

    def __repr__(self) -> str:
        level = "" if self.alpha is None else f", alpha={self.alpha:g}"
        return f"<{self.label or type(self).__name__}: dim={self.dim}{level}>"

    def _repr_svg_(self) -> str | None:
        """The picture that a notebook shows, for a planar set."""
        from setgeom.plotting import notebook_svg

        return notebook_svg(self)


class ConicForm(Set):
    """A set whose other hooks follow from its `cones`."""

    @cached_property
    def system(self) -> Quadratics | None:
        return self.cones.system if self.cones else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self.cones.enclosure if self.cones else None

    @cached_property
    def _membership(self) -> Membership:
        assert self.cones is not None
        return Membership(self.cones)

    @property
    def tolerance(self) -> float:
        solved = self.system is None and self.cones is not None
        return super().tolerance + (self._membership.tolerance if solved else 0.0)

    def excess(self, points: Array) -> Array:
        coordinates = self.frame.inward(points)
        excess = (self.system or self._membership).excess(coordinates)
        if not excess.shape[1]:
            return np.full((len(points), 1), -1.0)
        # Far out in an unbounded set, the rounding of a point outgrows the tolerance.
        return excess - 16 * EPSILON * lengths(coordinates)[:, None]

    def crossings(self, points: Array, directions: Array) -> Array:
        steps = directions @ self.frame.inverse.T
        return (self.system or self._membership).crossings(self.frame.inward(points), steps)


class Composite(Set):
    """The points x whose image matrix @ x + shift lies in each of several sets."""

    parts: tuple[Set, ...]

    @abstractmethod
    def _placed(self, center: Array, basis: Array) -> list[Placed]:
        """Each part, with its view of center + basis @ u."""

    def _leaves(self, center: Array, basis: Array) -> list[Placed]:
        return [leaf for s, *view in self._placed(center, basis) for leaf in s._leaves(*view)]

    @cached_property
    def _fitted(self) -> tuple[Frame, Cones | None]:
        """The frame, with new cones if it is flat or the parts' own frames did not suit."""
        _, shift, matrix = self._placed(np.zeros(self.dim), np.eye(self.dim))[0]
        frame = meet([part.frame for part in self.parts], matrix, shift)
        cones = placed.cones(self._placed(frame.center, frame.basis))
        if cones is None or frame.void:
            return frame, None
        several = len(cones.curved) + len(cones.rows) > 1
        fitted, cones = fitting.fit(frame, cones) if several else (frame, cones)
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

    @cached_property
    def _lifted(self) -> Set | None:
        """If a part is a projection known only as such, the whole as one: M@a & b = M@(a & b∘M)."""
        leaves = self._leaves(np.zeros(self.dim), np.eye(self.dim))
        hidden = [s.base.dim if _is_shadow(s) else 0 for s, _, _ in leaves]
        if not any(hidden):
            return None
        own, *sources = np.split(
            np.eye(self.dim + sum(hidden)), np.cumsum([self.dim, *hidden[:-1]])
        )
        parts: list[Set] = []
        for (s, shift, matrix), source in zip(leaves, sources, strict=True):
            if _is_shadow(s):
                parts.append(Preimage(s.base, source, np.zeros(len(source)), None))
                link = matrix @ own - s.matrix @ source
                parts.append(Preimage(_Origin(s.dim), link, shift - s.shift, None))
            else:
                parts.append(Preimage(s, matrix @ own, shift, None))
        return AffineImage(Intersection(parts), own, np.zeros(self.dim), None)

    @cached_property
    def anchor(self) -> Array | None:
        return super().anchor if self._lifted is None else self._lifted.anchor

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        if self._lifted is not None:
            return self._lifted.reach(directions, limits)
        bounds = super().reach(directions, limits)
        # A part may judge membership on a much finer scale than the whole.
        rows = np.flatnonzero(np.isfinite(bounds.lower))
        rows = rows[~self.inside(bounds.points[rows])]
        if rows.size and (anchor := self._region().anchor) is not None:
            points = local.pull(self.inside, self.frame.outward(anchor), bounds.points[rows])
            bounds.points[rows], bounds.lower[rows] = points, np.vecdot(points, directions[rows])
            bounds.cap(np.inf)
        return bounds


class Intersection(Composite):
    """The points that lie in all of several sets."""

    def __init__(self, sets: Iterable[Set]) -> None:
        sets = list(sets)
        if len(dims := {part.dim for part in sets}) > 1:
            raise InputError(f"sets of dimensions {sorted(dims)} cannot be intersected")
        super().__init__(sets[0].dim, reduce(naming.common_names, (s.names for s in sets)))
        self.parts = tuple(
            part for s in sets for part in (s.parts if isinstance(s, Intersection) else [s])
        )
        alphas = [s.alpha for s in sets if s.alpha is not None]
        self.__dict__.update(
            label=" ∩ ".join(s.label for s in sets if s.label) or None,
            alpha=sum(alphas) if alphas else None,  # the union bound
            notes=tuple(dict.fromkeys(note for s in sets for note in s.notes)),
        )

    def excess(self, points: Array) -> Array:
        return np.hstack([part.excess(points) for part in self.parts])

    def gradients(self, point: Array) -> Array | None:
        blocks = [part.gradients(point) for part in self.parts]
        known = [block for block in blocks if block is not None]
        return np.vstack(known) if len(known) == len(blocks) else None

    def inside(self, points: Array) -> Array:
        inside = np.ones(len(points), dtype=bool)
        for part in self.parts:
            if inside.any():
                inside[inside] = part.inside(points[inside])
        return inside

    def crossings(self, points: Array, directions: Array) -> Array:
        return np.hstack([part.crossings(points, directions) for part in self.parts])

    def sides(self, centers: Array, axes: Array) -> Array:
        return np.min([part.sides(centers, axes) for part in self.parts], axis=0)

    def _placed(self, center: Array, basis: Array) -> list[Placed]:
        return [Placed(part, center, basis) for part in self.parts]

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """Ask the parts first, and let one of them branch only if the whole leaves a gap."""
        parts, whole, quick = self._reach_of_parts, super().reach, Limits(limits.rtol, 0)
        # Each step is a method, its work limit, and the share of `rtol` that then settles a row.
        steps = [(parts, limits, 1e-3), (whole, limits, 0.0)]
        if self.system is not None and not self.is_convex:
            unfenced = [] if self.frame.natural else [(whole, quick, 0.5)]
            steps = [(parts, quick, 1e-3), *unfenced, (whole, limits, 0.5), (parts, limits, 0.0)]
        bounds, rows = Bounds.unknown(*directions.shape), np.arange(len(directions))
        for reach, work, share in steps:
            if rows.size:
                bounds.improve(reach(directions[rows], work), rows)
                rows = bounds.unsettled(share * limits.rtol * self.frame.scale(directions))
        return bounds

    def _reach_of_parts(self, directions: Array, limits: Limits) -> Bounds:
        """The parts' own upper bounds, and those of their witnesses that all parts share."""
        bounds = Bounds.unknown(*directions.shape)
        for part in self.parts:
            alone = part.reach(directions, limits)
            shared = np.isfinite(alone.lower) & (self._lifted is None)
            if shared.any():
                shared[shared] = self.inside(alone.points[shared])
            if self.enclosure is not None:  # a part's own tolerance may be wide on the joint scale
                excess = self.enclosure.normalized().excess(self.frame.inward(alone.points[shared]))
                shared[shared] = (excess <= self.tolerance).all(axis=1)
            alone.lower[~shared] = -np.inf
            bounds.improve(alone)
        return bounds


class AffineImage(ConicForm):
    """The set of matrix @ x + shift over the members x of another set."""

    def __init__(self, base: Set, matrix: Array, shift: Array, names: Names | None) -> None:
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
        return product(self.frame.inverse, self.matrix @ self.base.frame.basis, 64 * EPSILON)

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
        frame = self.base.frame
        lost = frame.basis @ whiten(self._turn).null
        views = (Placed(self.base, point, lost) for point in self._source(points))
        fibres = (placed.region([view], frame.rounding) for view in views)
        return np.array([least_excess(fibre) - 1e-8 for fibre in fibres])[:, None]

    def gradients(self, point: Array) -> Array | None:
        if not self.is_faithful:
            return super().gradients(point)
        gradients = self.base.gradients(self._source(point))
        return None if gradients is None else gradients @ self._undo

    def inside(self, points: Array) -> Array:
        if not self.is_faithful:
            return super().inside(points)
        return self.base.inside(self._source(points)) & self.frame.holds(points)

    def crossings(self, points: Array, directions: Array) -> Array:
        if self.is_faithful:
            return self.base.crossings(self._source(points), directions @ self._undo.T)
        return (ConicForm if self.cones else Set).crossings(self, points, directions)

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
        return cones if self.is_faithful or not cones else eliminate.project(cones, self._turn)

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

    @property
    def is_convex(self) -> bool:
        return self.base.is_convex

    @property
    def is_algebraic(self) -> bool:
        return self.base.is_algebraic if self.is_faithful else self.system is not None

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        found = self.base.reach(product(directions, self.matrix, 8 * EPSILON), limits)
        offset = directions @ self.shift
        points, rays = found.points @ self.matrix.T + self.shift, found.rays @ self.matrix.T
        return Bounds(found.lower + offset, found.upper + offset, points, unit(rays))

    def gap(self, direction: Array) -> tuple[float, float] | None:
        gap, offset = self.base.gap(direction @ self.matrix), float(direction @ self.shift)
        return gap and (gap[0] + offset, gap[1] + offset)

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        return self.base.image(matrix @ self.matrix, matrix @ self.shift + shift, names)


class Preimage(Composite):
    """The y for which matrix @ y + shift is a member of another set."""

    def __init__(self, base: Set, matrix: Array, shift: Array, names: Names | None) -> None:
        super().__init__(matrix.shape[1], names)
        self.base, self.matrix, self.shift, self.parts = base, matrix, shift, (base,)

    def _target(self, points: Array) -> Array:
        return points @ self.matrix.T + self.shift

    def _placed(self, center: Array, basis: Array) -> list[Placed]:
        return [Placed(self.base, self._target(center), self.matrix @ basis)]

    def excess(self, points: Array) -> Array:
        return self.base.excess(self._target(points))

    def gradients(self, point: Array) -> Array | None:
        gradients = self.base.gradients(self._target(point))
        return None if gradients is None else gradients @ self.matrix

    def inside(self, points: Array) -> Array:
        return self.base.inside(self._target(points))

    def crossings(self, points: Array, directions: Array) -> Array:
        return self.base.crossings(self._target(points), directions @ self.matrix.T)

    def sides(self, centers: Array, axes: Array) -> Array:
        return self.base.sides(self._target(centers), self.matrix @ axes)


class _Origin(Set):
    """The single point zero, whose preimages are flats."""

    def excess(self, points: Array) -> Array:
        return np.full((len(points), 1), -1.0)

    def inside(self, points: Array) -> Array:
        return np.ones(len(points), dtype=bool)  # the frame of whatever uses it keeps to the flat

    @cached_property
    def frame(self) -> Frame:
        return spanned(np.zeros(self.dim), np.empty((self.dim, 0)))

    @cached_property
    def system(self) -> Quadratics:
        return Quadratics.linear(np.zeros((1, 0)), np.array([-np.inf]), np.ones(1))


def _is_shadow(s: Set) -> TypeGuard[AffineImage]:
    """Whether a set is a projection with no description of its own."""
    return isinstance(s, AffineImage) and not s.is_faithful and s.cones is None
