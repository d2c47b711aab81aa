"""What a GLM needs of its family, and the family of a user's own cumulant."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from setgeom.arrays import EPSILON, Array, as_floats
from setgeom.errors import InputError
from setgeom.solvers import differences

Elementwise: TypeAlias = Callable[[Array], Array]

_STEP, _NESTED_STEP = EPSILON ** (1 / 3), 2e-4
"""Relative steps that balance rounding and curvature, for one difference and for two."""


class Family(ABC):
    """A loss that is convex in the index η of a row. Its derivative r is the row's residual."""

    outcomes: ClassVar[tuple[float, float]] = -np.inf, np.inf
    """The least and the largest y."""
    is_concordant: ClassVar[bool] = False
    """Whether |r''| <= r' is known."""
    is_saturating: ClassVar[bool] = False
    """Whether r lies between -y and 1 - y."""

    @abstractmethod
    def loss(self, eta: Array, y: Any) -> Array: ...

    @abstractmethod
    def residual(self, eta: Array, y: Any) -> Array: ...

    @abstractmethod
    def slopes(self, eta: Array, y: Any) -> tuple[Array, Array]:
        """r and r', as new arrays."""

    @abstractmethod
    def bend(self, eta: Array, y: Array) -> Array:
        """r''."""

    def mean_jet(self, eta: Array) -> tuple[Array, Array, Array]:
        """The outcome's mean and its first two derivatives. This serves a canonical link."""
        return *self.slopes(eta, 0.0), self.bend(eta, np.zeros(1))

    def guesses(self, y: Array) -> list[Array]:
        """Rough values of η from which a fit may start."""
        return [np.full(len(y), level) for level in (0.0, -1.0, 1.0)]

    def tamed(self, eta: Array) -> Array:
        """Rows of η, changed only where they would overflow."""
        return eta

    def scale(self, eta: Array) -> Array:
        """How far η must move to matter."""
        return np.abs(eta) + 1


@dataclass(frozen=True)
class Cumulant(Family):
    """The convex ℓ of a log-density yη - ℓ(η), with its first two derivatives if they are known.

    Each acts on every entry of an array. Missing derivatives are taken by central differences.
    Outside its domain the function returns inf or NaN.

    >>> gaussian = Cumulant(lambda eta: eta**2 / 2)
    >>> [part.round(6) for part in gaussian.derivatives(np.array([3.0]))]
    [array([3.]), array([1.])]
    """

    function: Elementwise
    first: Elementwise | None = None
    second: Elementwise | None = None

    def loss(self, eta: Array, y: Any) -> Array:
        return self.value(eta) - y * eta

    def residual(self, eta: Array, y: Any) -> Array:
        return self.mean(eta) - y

    def slopes(self, eta: Array, y: Any) -> tuple[Array, Array]:
        mean, variance = self.derivatives(eta)
        return mean - y, variance

    def bend(self, eta: Array, y: Array) -> Array:
        step = differences.FINE * self.scale(eta)
        return (self.derivatives(eta + step)[1] - self.derivatives(eta - step)[1]) / (2 * step)

    def value(self, eta: Array) -> Array:
        values = _call(self.function, eta)
        return np.where(np.isnan(values), np.inf, values)

    def mean(self, eta: Array) -> Array:
        if self.first is not None:
            return _call(self.first, eta)
        return self._differences(self.value, eta, _STEP)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        """The mean ℓ' and the variance ℓ''."""
        if self.second is not None:
            return self.mean(eta), _call(self.second, eta)
        share = _NESTED_STEP if self.first is None else _STEP
        return self.mean(eta), self._differences(self.mean, eta, share)

    def scale(self, eta: Array) -> Array:
        """How far η must move to matter. That vanishes with η if the domain ends at zero."""
        return np.abs(eta) + self._passes_zero

    def _differences(self, function: Elementwise, eta: Array, share: float) -> Array:
        with np.errstate(all="ignore"):
            step = (eta + share * self.scale(eta)) - eta
            return differences.along(function, eta, step[None])[..., 0] / step

    @cached_property
    def _passes_zero(self) -> bool:
        return bool(np.isfinite(self.value(np.array([-1e-3, 0.0, 1e-3]))).all())


def _call(function: Elementwise, eta: Array) -> Array:
    with np.errstate(all="ignore"):
        values = as_floats(function(eta), "the result of the cumulant or its derivative", copy=True)
    if values.shape not in (eta.shape, ()):
        raise InputError(
            "the cumulant and its derivatives must act on each entry of an array, but one "
            f"turned the shape {eta.shape} into {values.shape}"
        )
    return values if values.shape else np.full(eta.shape, values)
