"""The base of every set, and the sets that its operators return."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self, TypeGuard

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, as_array, as_floats, unit
from setgeom.errors import InputError, UndecidableError
from setgeom.names import Names
from setgeom.sets import placed
from setgeom.sets.composite import Composite
from setgeom.sets.hooks import ConicForm, Hooks
from setgeom.sets.placed import Placed
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import presolve, translation
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.membership import least_excess
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.objective import Objective
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.smooth.statistic import Joint, Statistic


class Set(Hooks):
    """An immutable closed subset of `dim`-dimensional space.

    A subclass calls `super().__init__(dim, names)` and supplies `excess`. Every measure and
    picture then works, with the status `local`. It should supply `frame` too, unless the set lies
    near the origin and has about unit size. To earn proofs it supplies `system`, `cones`,
    `enclosure` or its own `reach`, or `gradients` if `is_convex` and every column of `excess` is a
    convex function. `Hooks` says what each of these takes and returns.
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

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"sets are immutable, so {name!r} cannot be deleted")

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
        return translation.write(variable, self.frame, self.cones)

    # Operators.

    def __and__(self, other: "Set") -> "Set":
        return Intersection([self, other]) if isinstance(other, Set) else NotImplemented

    def __rmatmul__(self, matrix: Any) -> "Set":
        matrix = as_array(
            np.atleast_2d(as_floats(matrix, "the matrix")), "the matrix", (None, self.dim)
        )
        return self._moved(matrix, np.zeros(len(matrix)), None)

    def __add__(self, shift: Any) -> "Set":
        return self._moved(np.eye(self.dim), self._shift(shift), self.names)

    __radd__ = __add__

    def __sub__(self, shift: Any) -> "Set":
        return self + -self._shift(shift)

    def __rsub__(self, shift: Any) -> "Set":
        return -self + shift

    def __mul__(self, factor: float) -> "Set":
        matrix = np.eye(self.dim) * as_array(factor, "the factor", ())
        return self._moved(matrix, np.zeros(self.dim), self.names)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Set":
        if not (number := float(as_array(divisor, "the divisor", ()))):
            raise InputError("a set cannot be divided by zero")
        return self * (1 / number)

    def __neg__(self) -> "Set":
        return self * -1.0

    def image(self, matrix: Array, shift: Array, names: Names | None) -> "Set":
        """The set of matrix @ x + shift."""
        return AffineImage(self, matrix, shift, names)

    @property
    def _factors(self) -> tuple["Set", ...]:
        """The sets that stand for this one in an intersection."""
        return (self,)

    def _shift(self, shift: Any) -> Array:
        if hasattr(shift, "keys"):  # a mapping or a Series is matched by name
            return naming.direction(shift, self.names, self.dim)
        shift = np.full(self.dim, shift) if np.isscalar(shift) else shift
        return as_array(shift, "the shift", (self.dim,))

    def _moved(self, matrix: Array, shift: Array, names: Names | None) -> "Set":
        return self.image(matrix, shift, names).labelled(self.label, self.alpha, self.notes)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """pandas never leaves `frame @ set` to the set, and asks for this instead."""
        if dtype != np.dtype(object):
            raise InputError(
                "a set is not an array; for a pandas matrix, write frame.to_numpy() @ set"
            )
        box = np.empty((), object)
        box[()] = self
        return box

    def __contains__(self, x: Any) -> bool:
        return bool(np.all(self.contains(x)))

    def __repr__(self) -> str:
        level = "" if self.alpha is None else f", alpha={self.alpha:g}"
        return f"<{self.label or type(self).__name__}: dim={self.dim}{level}>"

    def _repr_svg_(self) -> str | None:
        """The picture that a notebook shows, for a planar set."""
        from setgeom.plotting import notebook_svg

        return notebook_svg(self)


def check_set(s: Any, what: str) -> None:
    if not isinstance(s, Set):
        raise InputError(f"only a set has a {what}, not {type(s).__name__}")


class _Compound(Composite, Set):
    """A composite set, which is lifted to more coordinates if a part is a bare projection."""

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
        return self._lifted.anchor if self._lifted else super().anchor

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        solve = self._lifted.reach if self._lifted else super().reach
        return solve(directions, limits)

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        solve = self._lifted._maximize if self._lifted else super()._maximize
        return solve(objective, limits)


class Intersection(_Compound):
    """The points that lie in all of several sets."""

    parts: tuple[Set, ...]

    def __init__(self, sets: Iterable[Set]) -> None:
        sets = list(sets)
        if len(dims := {part.dim for part in sets}) > 1:
            raise InputError(f"sets of dimensions {sorted(dims)} cannot be intersected")
        super().__init__(sets[0].dim, reduce(naming.common_names, (s.names for s in sets)))
        self.parts = tuple(part for s in sets for part in s._factors)
        alphas = [s.alpha for s in sets if s.alpha is not None]
        self.__dict__.update(
            label=" ∩ ".join(s.label for s in sets if s.label) or None,
            alpha=sum(alphas) if alphas else None,  # the union bound
            notes=tuple(dict.fromkeys(note for s in sets for note in s.notes)),
        )

    @cached_property
    def form(self) -> Form | None:
        searched = [s.form for s in self.parts if s.is_searched and isinstance(s.form, Statistic)]
        return Joint(self.frame, searched) if len(searched) == len(self.parts) else self.system

    @property
    def has_open_rays(self) -> bool:  # type: ignore[override]
        return all(part.is_searched and part.has_open_rays for part in self.parts)

    @property
    def _factors(self) -> tuple[Set, ...]:
        return self.parts

    @cached_property
    def near(self) -> "Intersection | None":
        parts: list[Any] = [part.near or part for part in self.parts]
        some = any(part.near for part in self.parts) and self._lifted is None
        return Intersection(parts) if some else None

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        return self._near_first(directions, limits, self._reach)

    def _reach(self, directions: Array, limits: Limits) -> Bounds:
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
        for part in (part for part in self.parts if not part.is_searched):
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


class AffineImage(ConicForm, Set):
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

    @cached_property
    def near(self) -> "AffineImage | None":
        near: Any = self.base.near
        return near and AffineImage(near, self.matrix, self.shift, None)

    def inside(self, points: Array) -> Array:
        if not self.is_faithful:
            return super().inside(points) & (self.near is None or self.near.inside(points))
        inside = self.base.inside(self._source(points)) & self.frame.holds(points)
        if self.tolerance > 2 * self.base.tolerance and not inside.all():
            inside[~inside] = super().inside(points[~inside])  # the map adds rounding of its own
        return inside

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
        return cones if self.is_faithful or not cones else presolve.project(cones, self._turn)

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

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        found = self.base.maximize(objective.substitute(self.shift, self.matrix), limits)
        points, rays = found.points @ self.matrix.T + self.shift, found.rays @ self.matrix.T
        return replace(found, points=points, rays=unit(rays))

    def gap(self, direction: Array) -> tuple[float, float] | None:
        gap, offset = self.base.gap(direction @ self.matrix), float(direction @ self.shift)
        return gap and (gap[0] + offset, gap[1] + offset)

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        return self.base.image(matrix @ self.matrix, matrix @ self.shift + shift, names)


class Preimage(_Compound):
    """The y for which matrix @ y + shift is a member of another set."""

    def __init__(self, base: Hooks, matrix: Array, shift: Array, names: Names | None) -> None:
        super().__init__(matrix.shape[1], names)
        self.parts, self.matrix, self.shift = (base,), matrix, shift

    def _target(self, points: Array) -> Array:
        return points @ self.matrix.T + self.shift

    def _turned(self, moves: Array) -> Array:
        return self.matrix @ moves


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


def _is_shadow(s: Hooks) -> TypeGuard[AffineImage]:
    """Whether a set is a projection with no description of its own."""
    return isinstance(s, AffineImage) and not s.is_faithful and s.cones is None
