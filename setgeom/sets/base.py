"""The base of every set, and the sets that its operators return."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, as_array, as_floats, lengths, nonzero, unit
from setgeom.errors import InputError, UndecidableError
from setgeom.names import Names
from setgeom.results import Bracket
from setgeom.solvers import ladder, lines, local
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame, meet
from setgeom.solvers.grading import brackets, narrow
from setgeom.solvers.linalg import product
from setgeom.solvers.quadratics import Quadratics
from setgeom.solvers.quadric import canonical


class Set(ABC):
    """An immutable closed subset of `dim`-dimensional space.

    A subclass calls `super().__init__(dim, names)` and supplies `excess`. Every measure and
    picture then works, with the status `local`. It should supply `frame` too, unless the set lies
    near the origin and has about unit size. To earn proofs it supplies `system`, `enclosure` or
    its own `reach`. These hooks take and return plain arrays, and check nothing.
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
        raise NotImplementedError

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
        return (self.excess(points) <= self.tolerance).all(axis=1) & self.frame.holds(points)

    def crossings(self, points: Array, directions: Array) -> Array:
        """For each line point + t * direction, the t at which membership may change.

        Rows are unsorted and padded with NaN. Lines must lie in the frame's affine hull.
        """
        steps = directions @ self.frame.inverse.T
        if self.system is not None:
            return self.system.crossings(self.frame.inward(points), steps)
        pace = nonzero(lengths(steps))[:, None]
        return lines.scan(self.inside, points, directions / pace) / pace

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """Bounds on the support function for a stack of directions."""
        if (system := self.system) is not None:
            return self.frame.reach(directions, lambda c: ladder.maximize(system, c, limits))
        return self._search(directions)

    def gap(self, direction: Array) -> tuple[float, float] | None:
        """An open stretch of c'x that is proved to hold no member, for a set of one quadric."""
        system = self.system
        if system is None or len(system.forms) != 1 or len(system.rows):
            return None
        shape = canonical(system.forms[0])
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

    def _region(self) -> local.Region:
        """The hooks in the frame's coordinates, as the local solver wants them."""
        frame, anchor = self.frame, self.anchor

        def gradients(coordinates: Array) -> Array:
            return self.gradients(frame.outward(coordinates)) @ frame.basis

        return local.Region(
            frame.rank,
            lambda coordinates: self.excess(frame.outward(coordinates)),
            lambda coordinates: self.inside(frame.outward(coordinates)),
            None if self.gradients(frame.center) is None else gradients,
            None if anchor is None else frame.inward(anchor),
            self.is_convex,
            frame.rounding,
        )

    def _search(self, directions: Array) -> Bounds:
        """Members that reach far in each direction, with no proof."""
        return self.frame.reach(directions, lambda c: local.maximize(self._region(), c))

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


class Intersection(Set):
    """The points that lie in all of several sets."""

    def __init__(self, sets: Iterable[Set]) -> None:
        sets = list(sets)
        if len(dims := {part.dim for part in sets}) > 1:
            raise InputError(f"sets of dimensions {sorted(dims)} cannot be intersected")
        super().__init__(sets[0].dim, reduce(naming.common_names, (s.names for s in sets)))
        self.parts: tuple[Set, ...] = tuple(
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

    @cached_property
    def frame(self) -> Frame:
        return meet([part.frame for part in self.parts], np.eye(self.dim), np.zeros(self.dim))

    @cached_property
    def system(self) -> Quadratics | None:
        exact = all(part.system is not None for part in self.parts)
        return self.enclosure if exact else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        systems = [
            part.pulled_back(part.enclosure, self.frame.center, self.frame.basis)
            for part in self.parts
            if part.enclosure is not None
        ]
        return Quadratics.joined(systems) if systems else None

    @property
    def is_convex(self) -> bool:
        return all(part.is_convex for part in self.parts)

    @property
    def is_algebraic(self) -> bool:
        return all(part.is_algebraic for part in self.parts)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        bounds = Bounds.unknown(*directions.shape)
        for part in self.parts:
            alone = part.reach(directions, limits)
            shared = np.isfinite(alone.lower)
            shared[shared] = self.inside(alone.points[shared])
            alone.lower[~shared] = -np.inf
            bounds.improve(alone)
        rows = bounds.unsettled(1e-3 * limits.rtol * self.frame.scale(directions))
        if rows.size:
            bounds.improve(super().reach(directions[rows], limits), rows)
        return bounds


class AffineImage(Set):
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
        if not self.is_faithful:
            raise UndecidableError(
                "membership of a projected nonconvex set cannot be decided; "
                "use its support function, or a section of the set"
            )
        return self.base.frame.outward(self.frame.inward(points))

    def excess(self, points: Array) -> Array:
        return self.base.excess(self._source(points))

    def inside(self, points: Array) -> Array:
        return self.base.inside(self._source(points)) & self.frame.holds(points)

    def crossings(self, points: Array, directions: Array) -> Array:
        steps = directions @ self.frame.inverse.T @ self.base.frame.basis.T
        return self.base.crossings(self._source(points), steps)

    @cached_property
    def system(self) -> Quadratics | None:
        return self.base.system if self.is_faithful else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self.base.enclosure if self.is_faithful else None

    @cached_property
    def anchor(self) -> Array | None:
        member = self.base.anchor
        return None if member is None else self.matrix @ member + self.shift

    @property
    def is_convex(self) -> bool:
        return self.base.is_convex

    @property
    def is_algebraic(self) -> bool:
        return self.is_faithful and self.base.is_algebraic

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


class Preimage(Set):
    """The y for which matrix @ y + shift is a member of another set."""

    def __init__(self, base: Set, matrix: Array, shift: Array, names: Names | None) -> None:
        super().__init__(matrix.shape[1], names)
        self.base, self.matrix, self.shift = base, matrix, shift

    def _target(self, points: Array) -> Array:
        return points @ self.matrix.T + self.shift

    def _pull(self, system: Quadratics | None) -> Quadratics | None:
        center, basis = self._target(self.frame.center), self.matrix @ self.frame.basis
        return system and self.base.pulled_back(system, center, basis)

    def excess(self, points: Array) -> Array:
        return self.base.excess(self._target(points))

    def gradients(self, point: Array) -> Array | None:
        gradients = self.base.gradients(self._target(point))
        return None if gradients is None else gradients @ self.matrix

    def inside(self, points: Array) -> Array:
        return self.base.inside(self._target(points))

    def crossings(self, points: Array, directions: Array) -> Array:
        return self.base.crossings(self._target(points), directions @ self.matrix.T)

    @cached_property
    def frame(self) -> Frame:
        return meet([self.base.frame], self.matrix, self.shift)

    @cached_property
    def system(self) -> Quadratics | None:
        return self._pull(self.base.system)

    @cached_property
    def enclosure(self) -> Quadratics | None:
        return self._pull(self.base.enclosure)

    @property
    def is_convex(self) -> bool:
        return self.base.is_convex

    @property
    def is_algebraic(self) -> bool:
        return self.base.is_algebraic
