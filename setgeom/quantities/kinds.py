"""A function of θ as a tree, whose shape says how its range can be proved."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.errors import InputError
from setgeom.names import Names, coordinate
from setgeom.quantities.maps import Map
from setgeom.solvers import differences
from setgeom.solvers.tolerance import roundoff

_ROUNDING = roundoff(8)
"""The relative error of one operation, or of one of SciPy's functions."""


class Quantity(ABC):
    """A function of θ. It is NaN outside its domain."""

    is_gentle: ClassVar[bool] = False
    """Whether it is smooth, and as a rule nearly linear over a confidence set."""

    @abstractmethod
    def values(self, points: Array) -> Array:
        """The function at each row."""

    @abstractmethod
    def gradient(self, point: Array, moves: Array) -> Array:
        """Its derivative along each row of `moves`, which are of a size that matters to the set."""

    @classmethod
    def expand(cls, batch: Sequence[Self], points: Array, moves: Array) -> tuple[Array, Array]:
        """The value and the `gradient` of each of a batch of this kind, at its own point."""
        pairs = list(zip(batch, points, strict=True))
        values = np.array([each.values(point[None])[0] for each, point in pairs])
        return values, np.array([each.gradient(point, moves) for each, point in pairs])

    def enclosure(self, centers: Array, axes: Array) -> Array:
        """Proved bounds below and above on each cell center + axes @ (unit cube)."""
        return np.outer([-np.inf, np.inf], np.ones(len(centers)))

    @property
    def leaves(self) -> Array | None:
        """Contrasts, as rows, through which alone it depends on θ, if they are known."""
        return None


@dataclass(frozen=True, eq=False)
class Affine(Quantity):
    """vector'θ + shift."""

    vector: Array
    shift: float = 0.0

    def values(self, points: Array) -> Array:
        return points @ self.vector + self.shift

    def gradient(self, point: Array, moves: Array) -> Array:
        return moves @ self.vector

    def enclosure(self, centers: Array, axes: Array) -> Array:
        reach, sizes = np.abs(self.vector @ axes).sum(), np.abs(self.vector)
        terms = (np.abs(centers) + np.abs(axes).sum(axis=1)) @ sizes + abs(self.shift)
        reach = reach + roundoff(sum(axes.shape) + 2) * terms
        return self.values(centers) + np.array([-reach, reach])

    @property
    def leaves(self) -> Array:
        return self.vector[None]


@dataclass(frozen=True, eq=False)
class Mapped(Quantity):
    """A function of one number, applied to another quantity."""

    outer: Map
    inner: Quantity

    def values(self, points: Array) -> Array:
        return self.outer.value(self.inner.values(points))

    def gradient(self, point: Array, moves: Array) -> Array:
        return self.outer.slope(self.inner.values(point[None])) * self.inner.gradient(point, moves)

    def enclosure(self, centers: Array, axes: Array) -> Array:
        low, high = self.outer.images(*self.inner.enclosure(centers, axes))
        return _outward(np.fmin.reduce(low), np.fmax.reduce(high))

    @property
    def leaves(self) -> Array | None:
        return self.inner.leaves


@dataclass(frozen=True, eq=False)
class _Pair(Quantity):
    left: Quantity
    right: Quantity

    @property
    def leaves(self) -> Array | None:
        left, right = self.left.leaves, self.right.leaves
        return None if left is None or right is None else np.vstack([left, right])


class Sum(_Pair):
    def values(self, points: Array) -> Array:
        return self.left.values(points) + self.right.values(points)

    def gradient(self, point: Array, moves: Array) -> Array:
        return self.left.gradient(point, moves) + self.right.gradient(point, moves)

    def enclosure(self, centers: Array, axes: Array) -> Array:
        return _outward(*self.left.enclosure(centers, axes) + self.right.enclosure(centers, axes))


class Product(_Pair):
    def values(self, points: Array) -> Array:
        return self.left.values(points) * self.right.values(points)

    def gradient(self, point: Array, moves: Array) -> Array:
        left, right = self.left.values(point[None]), self.right.values(point[None])
        return self.left.gradient(point, moves) * right + left * self.right.gradient(point, moves)

    def enclosure(self, centers: Array, axes: Array) -> Array:
        corners = self.left.enclosure(centers, axes)[:, None] * self.right.enclosure(centers, axes)
        return _outward(corners.min(axis=(0, 1)), corners.max(axis=(0, 1)))


@dataclass(frozen=True, eq=False)
class Ratio(Product):
    """`top` over `bottom`. As a product, it is `top` times the reciprocal of `bottom`."""

    top: Affine
    bottom: Affine

    @property
    def rows(self) -> Array:
        """The top and the bottom, as rows that act on (θ, 1)."""
        return np.array([np.append(part.vector, part.shift) for part in (self.top, self.bottom)])


@dataclass(frozen=True, eq=False)
class Supplied(Quantity):
    """A user's function of the vector θ."""

    function: Callable[[Any], Any]
    names: Names | None

    def values(self, points: Array) -> Array:
        return np.array([self._value(point) for point in points])

    def gradient(self, point: Array, moves: Array) -> Array:
        steps = differences.FINE * moves
        return (self.values(point + steps) - self.values(point - steps)) / (2 * differences.FINE)

    def _value(self, point: Array) -> float:
        theta = point.copy().view(_Named)
        theta.names = self.names
        try:
            value = np.asarray(self.function(theta))
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, ArithmeticError) or "domain" in str(error):
                return np.nan
            raise InputError(f"the function of θ failed: {error}") from error
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"the function of θ, a vector, failed: {error!r}") from error
        if value.size != 1 or value.dtype.kind not in "biufc":
            raise InputError(f"a function of θ must return one number, not {value!r}")
        return np.nan if value.imag.any() else float(value.real.item())


class _Named(np.ndarray):
    """A vector whose entries may be asked for by name too."""

    names: Names | None = None

    def __getitem__(self, key: Any) -> Any:
        is_name = isinstance(key, str)
        return np.asarray(self)[coordinate(key, self.names, len(self)) if is_name else key]


def only_contrast(leaves: Array | None) -> Array | None:
    """The one contrast of which all these are multiples, to rounding, if there is one."""
    if leaves is None:
        return None
    lead = leaves[lengths(leaves).argmax()]
    multiples = np.outer(leaves @ unit(lead) / nonzero(lengths(lead)), lead)
    return lead if (np.abs(leaves - multiples) <= _ROUNDING * np.abs(leaves)).all() else None


def _outward(low: Array, high: Array) -> Array:
    """Allow for rounding. NaN, as from 0 · inf, bounds nothing."""
    low, high = low - _ROUNDING * np.abs(low), high + _ROUNDING * np.abs(high)
    return np.array([np.fmax(low, -np.inf), np.fmin(high, np.inf)])
