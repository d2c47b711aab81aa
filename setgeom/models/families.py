"""The named families, which know their limits and can bound their derivatives on intervals."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.models.cumulant import Cumulant, Family
from setgeom.models.regression import TIED
from setgeom.solvers.envelopes.parabolas import Ranges

_TAIL, _FRACTIONS = 6.0, 32
"""From where on the normal hazard is a continued fraction, and the terms that reach rounding."""


class Named(Family):
    """A family whose sets have proofs. Order 0 is the loss of a row, and order 1 its residual."""

    @abstractmethod
    def jet(self, eta: Array, y: Any, order: int) -> tuple[Array, Array, Array]:
        """The f of this order, with f' and f''. What overflows is not finite."""

    @abstractmethod
    def ranges(self, first: Array, second: Array, y: Any, order: int) -> Ranges:
        """Bounds below and above on f‴ between two values of η, and then on f⁗."""

    @abstractmethod
    def far_residuals(self, rates: Array, eta: Array, y: Array) -> tuple[Array, Array]:
        """Each column's limit at η + t * rates, and which diverge. Those are up to a factor."""

    @abstractmethod
    def far_losses(self, rates: Array, eta: Array, y: Array) -> tuple[Array, bool]:
        """The leading term of each loss at η + t * rates, and whether it outgrows t²."""

    def values(self, eta: Array, y: Any, order: int) -> Array:
        """The first entry of `jet`."""
        return (self.residual if order else self.loss)(eta, y)

    def bend(self, eta: Array, y: Array) -> Array:
        return self.jet(eta, y, 1)[2]

    def mean_jet(self, eta: Array) -> tuple[Array, Array, Array]:
        return self.jet(eta, 0.0, 1)


@dataclass(frozen=True, eq=False)
class RowCurve:
    """Each row's loss (order 0) or residual (order 1) less a baseline, as a `Curve`."""

    family: Named
    y: Array
    order: int
    baseline: Array | float

    @property
    def is_convex(self) -> bool:
        return not self.order

    def values(self, eta: Array) -> Array:
        return self.family.values(eta, self.y, self.order) - self.baseline

    def jet(self, eta: Array) -> tuple[Array, Array, Array]:
        value, slope, bend = self.family.jet(eta, self.y, self.order)
        return value - self.baseline, slope, bend

    def ranges(self, first: Array, second: Array) -> Ranges:
        return self.family.ranges(first, second, self.y, self.order)


class Logistic(Named):
    """The loss log(1 + exp η) - yη.

    With p the mean, r' = p(1 - p) is a q that is at most 1/4 and exp(-|η|). The next derivatives
    are q √(1 - 4q), q(1 - 6q) and q(1 - 12q) √(1 - 4q), up to sign. None is larger than q in size.
    """

    outcomes = 0.0, 1.0
    is_concordant = is_saturating = True
    extremes = (-0.0963, 0.0963), (-0.125, 0.0417), (-0.1277, 0.1277)
    """The ranges of r″, r‴ and r⁗."""

    def loss(self, eta: Array, y: Any) -> Array:
        return np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta, 0.0) - y * eta

    def residual(self, eta: Array, y: Any) -> Array:
        return _expit(eta) - y

    def slopes(self, eta: Array, y: Any) -> tuple[Array, Array]:
        mean = _expit(eta)
        return mean - y, mean * (1 - mean)

    def jet(self, eta: Array, y: Any, order: int) -> tuple[Array, Array, Array]:
        if not order:
            return self.loss(eta, y), *self.slopes(eta, y)
        mean = _expit(eta)
        rest = 1 - mean
        variance = mean * rest
        rest -= mean
        rest *= variance
        mean -= y
        return mean, variance, rest

    def ranges(self, first: Array, second: Array, y: Any, order: int) -> Ranges:
        # Minus the least |η| between the two.
        nearest = np.minimum(np.copysign(1.0, -first) * second, 0.0)
        size = np.exp(np.maximum(nearest, -np.abs(first), out=nearest), out=nearest)
        return _within(size, *self.extremes[order : order + 2])

    def guesses(self, y: Array) -> list[Array]:
        return [4 * y - 2]

    def far_residuals(self, rates: Array, eta: Array, y: Array) -> tuple[Array, Array]:
        return np.where(rates == 0, _expit(eta), rates > 0) - y, np.zeros(rates.shape[1], bool)

    def far_losses(self, rates: Array, eta: Array, y: Array) -> tuple[Array, bool]:
        return rates * ((rates > 0) - y), False


class Poisson(Named):
    """The loss exp η - yη."""

    outcomes = 0.0, np.inf
    is_concordant = True

    def loss(self, eta: Array, y: Any) -> Array:
        return _capped(eta) - y * eta

    def residual(self, eta: Array, y: Any) -> Array:
        return _capped(eta) - y

    def slopes(self, eta: Array, y: Any) -> tuple[Array, Array]:
        mean = _capped(eta)
        return mean - y, mean

    def jet(self, eta: Array, y: Any, order: int) -> tuple[Array, Array, Array]:
        mean = np.exp(eta)
        return (mean - y, mean, mean) if order else (mean - y * eta, mean - y, mean)

    def values(self, eta: Array, y: Any, order: int) -> Array:
        return np.exp(eta) - (y if order else y * eta)

    def ranges(self, first: Array, second: Array, y: Any, order: int) -> Ranges:
        largest = np.exp(np.maximum(first, second))
        return 2 * (np.zeros_like(largest), largest)

    def guesses(self, y: Array) -> list[Array]:
        return [np.log((y + (y.mean() or 1.0)) / 2)]

    def tamed(self, eta: Array) -> Array:
        """Lower the huge entries together, which keeps the ratios that a statistic depends on."""
        surplus = eta.max(axis=-1, keepdims=True) - 250
        if not (surplus > 0).any():
            return eta
        return np.where(eta > 125, np.maximum(eta - np.maximum(surplus, 0), 125), eta)

    def far_residuals(self, rates: Array, eta: Array, y: Array) -> tuple[Array, Array]:
        diverges = rates.max(axis=0) > 0
        return np.where(diverges, _leading(rates, eta), (rates == 0) * _capped(eta) - y), diverges

    def far_losses(self, rates: Array, eta: Array, y: Array) -> tuple[Array, bool]:
        return (_leading(rates, eta), True) if rates.max() > 0 else (-rates * y, False)


class Probit(Named):
    """The loss (1 - y) h(η) + y h(-η), where h(η) = -log Φ(-η). The link is not canonical.

    h' is the normal hazard λ, and λ' = λ(λ - η) gives its further derivatives. Below η = -3.7 that
    recurrence bounds λ″, λ‴ and λ⁗ by λ(a⁴ + 5a²), with a = 2λ - η, and so by exp(8.1 + 2.5η).
    """

    outcomes = 0.0, 1.0
    extremes = (0.0, 0.3), (-0.125, 0.2), (-0.27, 0.16)
    """The ranges of λ″, λ‴ and λ⁗, which the tests prove by interval arithmetic."""

    def loss(self, eta: Array, y: Any) -> Array:
        from scipy.special import log_ndtr

        return -np.sum([share * log_ndtr(-sign * eta) for sign, share in _sides(y)], axis=0)

    def residual(self, eta: Array, y: Any) -> Array:
        return np.sum([share * sign * _hazard(sign * eta) for sign, share in _sides(y)], axis=0)

    def slopes(self, eta: Array, y: Any) -> tuple[Array, Array]:
        return self.jet(eta, y, 1)[:2]

    def jet(self, eta: Array, y: Any, order: int) -> tuple[Array, Array, Array]:
        total = np.zeros((3, *eta.shape))
        for sign, share in _sides(y):
            for k, part in enumerate(_normal_jet(sign * eta, order)):
                total[k] += share * (sign if (order + k) % 2 else 1) * part
        return total[0], total[1], total[2]

    def ranges(self, first: Array, second: Array, y: Any, order: int) -> Ranges:
        total = np.zeros((2, 2, *np.broadcast(first, second).shape))
        for sign, share in _sides(y):
            size = np.exp(np.minimum(8.1 + 2.5 * np.maximum(sign * first, sign * second), 0.0))
            found = _within(size, *self.extremes[order : order + 2])
            for k, (low, high) in enumerate([found[:2], found[2:]]):
                flips = (sign < 0) & ((order + k) % 2 == 0)  # an odd derivative of h(-η)
                total[k] += share * np.where(flips, (-high, -low), (low, high))
        return total[0, 0], total[0, 1], total[1, 0], total[1, 1]

    def mean_jet(self, eta: Array) -> tuple[Array, Array, Array]:
        from scipy.special import ndtr

        density = np.exp(-eta * eta / 2) / (2 * np.pi) ** 0.5
        return ndtr(eta), density, -eta * density

    def guesses(self, y: Array) -> list[Array]:
        return [2.5 * y - 1.25]

    def far_residuals(self, rates: Array, eta: Array, y: Array) -> tuple[Array, Array]:
        growth = rates * np.where(rates > 0, 1 - y, y)
        diverges = np.abs(growth).max(axis=0) > 0
        return np.where(diverges, growth, (rates == 0) * self.residual(eta, y)), diverges

    def far_losses(self, rates: Array, eta: Array, y: Array) -> tuple[Array, bool]:
        return rates**2 / 2 * np.where(rates > 0, 1 - y, y), False


NAMED = {"logistic": Logistic(), "probit": Probit(), "poisson": Poisson()}


def as_family(family: Any) -> Family:
    """The family for a name, a cumulant function, or a function and its derivatives."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family in NAMED:
        return NAMED[family]
    functions = family if isinstance(family, tuple | list) else [family]
    if 1 <= len(functions) <= 3 and all(map(callable, functions)):
        return Cumulant(*functions)
    raise InputError(
        f"family must be {', '.join(map(repr, NAMED))}, a cumulant function, or a tuple of that "
        f"function and its derivatives, not {family!r}"
    )


def _within(size: Array, third: tuple[float, float], fourth: tuple[float, float]) -> Ranges:
    """Two ranges, cut down to a size."""
    a, b, c, d = (np.copysign(np.minimum(size, abs(end)), end) for end in third + fourth)
    return a, b, c, d


def _expit(eta: Array) -> Array:
    odds = np.exp(np.minimum(eta, 700.0))
    odds /= 1 + odds
    return odds


def _capped(eta: Array) -> Array:
    return np.exp(np.minimum(eta, 300.0))


def _leading(rates: Array, eta: Array) -> Array:
    """The limit of exp(η + t * rate) over its largest entry, or zero if no rate is positive."""
    top = rates.max(axis=0)
    eta = np.where((rates >= top * (1 - TIED)) & (rates > 0), eta, -np.inf)
    return np.exp(eta - np.where(top > 0, eta.max(axis=0), 0.0))


def _sides(y: Any) -> list[tuple[Any, Any]]:
    """The signs and shares with which a probit loss is Σ share · h(sign · η)."""
    return [(1.0, 1 - y), (-1.0, y)] if np.any(y * (1 - y)) else [(1 - 2 * y, 1.0)]


def _hazard(eta: Array) -> Array:
    from scipy.special import erfcx

    return (2 / np.pi) ** 0.5 / erfcx(eta * 0.5**0.5)


def _normal_jet(eta: Array, order: int) -> tuple[Array, Array, Array]:
    """Three successive derivatives of h(η) = -log Φ(-η), from the given order on."""
    from scipy.special import log_ndtr

    hazard = _hazard(eta)
    excess = hazard - eta
    slope = hazard * excess
    bend = slope * (hazard + excess) - hazard
    if (far := eta > _TAIL).any():
        # Those differences cancel. The ratios of the moments of a normal's excess over η do not.
        tail = eta[far]
        first = second = third = np.zeros_like(tail)
        for term in range(_FRACTIONS, 0, -1):
            first, second, third = term / (tail + first), first, second
        slope[far] = 1 - first * (second - first)
        bend[far] = first * (second * (third - 3 * first) + 2 * first**2)
    return (hazard, slope, bend) if order else (-log_ndtr(-eta), hazard, slope)
