"""The cumulant ℓ of an exponential family, whose log-density is yη - ℓ(η)."""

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


@dataclass(frozen=True)
class Cumulant:
    """A convex function ℓ, with its first two derivatives if they are known.

    Each acts on every entry of an array. Missing derivatives are taken by central differences.
    Outside its domain the function returns inf or NaN.

    >>> gaussian = Cumulant(lambda eta: eta**2 / 2)
    >>> [part.round(6) for part in gaussian.derivatives(np.array([3.0]))]
    [array([3.]), array([1.])]
    """

    function: Elementwise
    first: Elementwise | None = None
    second: Elementwise | None = None

    means: ClassVar[tuple[float, float] | None] = None
    """The limits of ℓ' at -inf and inf, where they are known."""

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

    def guesses(self, y: Array) -> list[Array]:
        """Rough values of η from which a fit may start."""
        return [np.full(len(y), level) for level in (0.0, -1.0, 1.0)]

    def tamed(self, eta: Array) -> Array:
        """Rows of η, changed only where they would overflow."""
        return eta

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


class _Logistic(Cumulant):
    means = 0.0, 1.0

    def value(self, eta: Array) -> Array:
        return self.function(eta)

    def mean(self, eta: Array) -> Array:
        odds = np.exp(np.minimum(eta, 700.0))
        odds /= 1 + odds
        return odds

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return mean, mean * (1 - mean)

    def guesses(self, y: Array) -> list[Array]:
        return [4 * y - 2]


class _Poisson(Cumulant):
    means = 0.0, np.inf

    def value(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta, 300.0))

    mean = value

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        mean = self.value(eta)
        return mean, mean.copy()

    def guesses(self, y: Array) -> list[Array]:
        return [np.log((y + (y.mean() or 1.0)) / 2)]

    def tamed(self, eta: Array) -> Array:
        """Lower the huge entries together, which keeps the ratios that a statistic depends on."""
        surplus = eta.max(axis=-1, keepdims=True) - 250
        if not (surplus > 0).any():
            return eta
        return np.where(eta > 125, np.maximum(eta - np.maximum(surplus, 0), 125), eta)


def as_cumulant(family: Any) -> Cumulant:
    """The cumulant for a name, a function, or a function and its derivatives."""
    if isinstance(family, Cumulant):
        return family
    if isinstance(family, str) and family in _NAMED:
        return _NAMED[family]
    functions = family if isinstance(family, tuple | list) else [family]
    if 1 <= len(functions) <= 3 and all(map(callable, functions)):
        return Cumulant(*functions)
    raise InputError(
        "family must be 'logistic', 'poisson', a cumulant function, or a tuple of that function "
        f"and its derivatives, not {family!r}"
    )


def _softplus(eta: Array) -> Array:
    return np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0.0)


def _call(function: Elementwise, eta: Array) -> Array:
    with np.errstate(all="ignore"):
        values = as_floats(function(eta), "the result of the cumulant or its derivative", copy=True)
    if values.shape not in (eta.shape, ()):
        raise InputError(
            "the cumulant and its derivatives must act on each entry of an array, but one "
            f"turned the shape {eta.shape} into {values.shape}"
        )
    return values if values.shape else np.full(eta.shape, values)


_NAMED = {"logistic": _Logistic(_softplus), "poisson": _Poisson(np.exp)}
