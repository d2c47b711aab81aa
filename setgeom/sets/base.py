"""The base of every set, and the sets that its operators return."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, as_array, as_floats, blocks
from setgeom.errors import InputError, UndecidableError
from setgeom.names import Names
from setgeom.quantities import reading
from setgeom.sets.composite import Meet, Pullback
from setgeom.sets.hooks import Hooks
from setgeom.sets.image import Image
from setgeom.sets.minkowski import Minkowski
from setgeom.sets.union import Join
from setgeom.solvers import linalg
from setgeom.solvers.bounds import Limits
from setgeom.solvers.conic import translation
from setgeom.solvers.tolerance import FRAME_NOISE

MOST_PIECES = 4096
"""The most pieces that an operation on unions may make."""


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
    critical: float | None = None
    """For a set from a test, the largest `statistic` that a member may have."""
    _statistic: Callable[[Array], Array] | None = None

    __array_ufunc__ = None  # so that NumPy leaves `matrix @ set` to the set
    __pandas_priority__ = 5000

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__ or name in ("label", "alpha", "critical"):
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
        twin.__dict__["_original"] = self.original
        return twin

    @property
    def original(self) -> "Set":
        """The set of which this one is a relabelled copy, or else itself."""
        return self.__dict__.get("_original", self)

    def tested(self, critical: float, statistic: Callable[[Array], Array]) -> Self:
        """The same set, known as the points whose statistic is at most a critical value."""
        twin = self.labelled(self.label, self.alpha, self.notes)
        twin.__dict__.update(critical=float(critical), _statistic=statistic)
        return twin

    # The questions that users ask.

    def statistic(self, theta: Any) -> Any:
        """The statistic of the test that gave this set: a float, or an array for a stack."""
        if self._statistic is None:
            raise InputError(
                f"{self!r} has no statistic: only a set straight from a test has one, and not its "
                "images, its intersections or its projection without fixed effects"
            )
        points, shape = reading.points(theta, self.names, self.dim)
        with np.errstate(all="ignore"):
            values = np.concatenate(
                [self._statistic(points[b]) for b in blocks(len(points), 2**12)]
            )
        return values.reshape(shape) if shape else float(values[0])

    def contains(self, x: Any) -> Any:
        """Whether a point is in the set: a bool, or an array for a stack of points."""
        points, shape = reading.points(x, self.names, self.dim)
        inside = self.inside(points)
        if not inside.all() and (doubts := self.doubts(points) & ~inside).any():
            raise UndecidableError(
                f"no member was found at {points[doubts.argmax()]}, and there is no proof that "
                f"the point lies outside {self!r}"
            )
        return inside.reshape(shape) if shape else bool(inside[0])

    def support(self, c: Any, *, rtol: float = Limits.rtol, max_nodes: int | None = None) -> Any:
        """The largest c'x over the set: a `Bracket`, or a list of them for several directions."""
        directions, single = reading.directions(c, self.names, self.dim)
        found = self.brackets(directions, Limits(rtol, max_nodes))
        return found[0] if single else found

    def constraints(self, variable: Any) -> list[Any]:
        """The cvxpy constraints that keep `variable` in this set, which must be convex."""
        if self.cones is None:
            kind = "has no conic form" if self.is_convex else "is not known to be convex"
            raise InputError(f"{self!r} {kind}, so it cannot be written as cvxpy constraints")
        return translation.write(variable, self.frame, self.cones)

    @property
    def pieces(self) -> tuple["Set", ...]:
        """The sets of which this one is the union; itself alone unless it was built with `|`.

        Every other operator distributes over pieces, so that no piece holds a union.
        """
        return (self,)

    # Operators.

    def __and__(self, other: "Set") -> "Set":
        if not isinstance(other, Set):
            return NotImplemented
        return distributed(Intersection, [self, other], " ∩ ")

    def __or__(self, other: "Set") -> "Set":
        if not isinstance(other, Set):
            return NotImplemented
        union = Union([*self.pieces, *other.pieces])
        return _inheriting(union, [self, other], " ∪ ", min)  # it misses only if both do

    def __rmatmul__(self, matrix: Any) -> "Set":
        matrix = as_array(
            np.atleast_2d(as_floats(matrix, "the matrix")), "the matrix", (None, self.dim)
        )
        return self._moved(matrix, np.zeros(len(matrix)), None)

    def __add__(self, other: Any) -> "Set":
        if isinstance(other, Set):
            return distributed(Sum, [self, other], " + ")
        return self._moved(np.eye(self.dim), self._shift(other), self.names)

    __radd__ = __add__

    def __sub__(self, shift: Any) -> "Set":
        if isinstance(shift, Set):
            raise InputError("a - b is ambiguous for two sets; for all differences, write a + -b")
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
            return reading.direction(shift, self.names, self.dim)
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


def shared_names(sets: Sequence[Set], verb: str) -> Names | None:
    """The names of sets that must lie in one space."""
    if len(dims := {s.dim for s in sets}) > 1:
        raise InputError(f"sets of dimensions {sorted(dims)} cannot be {verb}")
    return reduce(naming.common_names, (s.names for s in sets))


def distributed(operation: Callable[[Sequence[Set]], Set], sets: Sequence[Set], sign: str) -> Set:
    """An operation on each choice of one piece from every set. Their miss rates add up."""
    if (count := math.prod(len(s.pieces) for s in sets)) > MOST_PIECES:
        raise InputError(f"the result would have {count} pieces, and the limit is {MOST_PIECES}")
    # A box with huge limits has one factor, whose frame keeps the near ends.
    sharp = ([p if p._factors[1:] else p._factors[0] for p in s.pieces] for s in sets)
    pieces = [operation(choice) for choice in product(*sharp)]
    return _inheriting(united(pieces), sets, sign, sum)


def united(sets: Sequence[Set]) -> Set:
    """The union of one set or more."""
    return Union(sets) if sets[1:] else sets[0]


def _inheriting(
    result: Set, sets: Sequence[Set], sign: str, rate: Callable[[list[float]], float]
) -> Set:
    """The result of an operation, with the labels, miss rates and notes of its operands."""
    labels, alphas = [s.label for s in sets if s.label], [s.alpha for s in sets if s.alpha]
    if len(labels) > 1:
        others = [other for other in (" ∩ ", " ∪ ", " + ", " × ") if other != sign]
        labels = [f"({text})" if any(map(text.count, others)) else text for text in labels]
    notes = tuple(dict.fromkeys(note for s in sets for note in s.notes))
    return result.labelled(sign.join(labels) or None, rate(alphas) if alphas else None, notes)


class Union(Join, Set):
    """The points that lie in any of several sets."""

    parts: tuple[Set, ...]

    def __init__(self, sets: Sequence[Set]) -> None:
        super().__init__([part for s in sets for part in s.pieces], shared_names(sets, "united"))

    @property
    def pieces(self) -> tuple[Set, ...]:
        return self.parts

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        return Union([part.image(matrix, shift, names) for part in self.parts])


class Intersection(Meet, Set):
    """The points that lie in all of several sets."""

    parts: tuple[Set, ...]

    def __init__(self, sets: Sequence[Set]) -> None:
        names = shared_names(sets, "intersected")
        super().__init__([part for s in sets for part in s._factors], names)

    @property
    def _factors(self) -> tuple[Set, ...]:
        return self.parts


class AffineImage(Image, Set):
    """The set of matrix @ x + shift over the members x of another set."""

    base: Set

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        both = linalg.product(matrix, self.matrix, FRAME_NOISE)
        return self.base.image(both, matrix @ self.shift + shift, names)


class Sum(Minkowski, Set):
    """The sums of one member of each of several sets."""

    terms: tuple[Set, ...]

    def __init__(self, sets: Sequence[Set]) -> None:
        terms = [term for s in sets for term in (s.terms if isinstance(s, Sum) else [s])]
        super().__init__(terms, shared_names(sets, "added"))

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        shifts = np.outer(np.arange(len(self.terms)) == 0, shift)
        return Sum([s.image(matrix, t, names) for s, t in zip(self.terms, shifts, strict=True)])


class Preimage(Pullback, Set):
    """The y for which matrix @ y + shift is a member of another set."""

    @property
    def base(self) -> Any:
        return self.parts[0]
