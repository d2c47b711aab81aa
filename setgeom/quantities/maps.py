"""Functions of one number, each continuous and monotone on either side of zero."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from setgeom.arrays import Array
from setgeom.results import Pair

_LINE = ((-np.inf, np.inf),)
_RIGHT = ((0.0, np.inf),)
_SIDES = ((-np.inf, -0.0), (0.0, np.inf))
"""The sign of a zero says from which side a pole is approached."""


@dataclass(frozen=True, eq=False)
class Map:
    """A function with its derivative, and the `branches` of its domain on which it is monotone.

    It has an `inverse` only if it is one to one.
    """

    value: Callable[[Any], Any]
    slope: Callable[[Any], Any]
    inverse: Callable[[Any], Any] | None = None
    branches: tuple[Pair, ...] = _LINE

    @np.errstate(all="ignore")
    def images(self, low: Array, high: Array) -> Array:
        """The two ends of the image of each [low, high] on each branch, or NaN if they miss."""
        found = []
        for start, end in self.branches:
            first, last = np.where(low > start, low, start), np.where(high < end, high, end)
            ends = np.array([self.value(first), self.value(last)])
            is_pole = (first == last) & np.isinf(ends[0]) & ((low < high) | (first == 0))
            found.append(np.where((first > last) | is_pole, np.nan, np.sort(ends, axis=0)))
        return np.stack(found, axis=1)

    def pieces(self, pieces: Iterable[Pair]) -> list[Pair]:
        """The image of a union of intervals."""
        low, high = self.images(*np.reshape(list(pieces), (-1, 2)).T).reshape(2, -1).tolist()
        return [(first, last) for first, last in zip(low, high, strict=True) if first <= last]


def line(factor: float, shift: float) -> Map:
    """factor · x + shift, for a factor that is not zero."""
    return Map(lambda x: factor * x + shift, lambda x: factor, lambda y: (y - shift) / factor)


def power(exponent: float) -> Map:
    """x to a power that is not zero. Only a whole one takes negative numbers."""
    is_whole, is_odd = exponent % 1 == 0, exponent % 2 == 1
    return Map(
        lambda x: np.float_power(x, exponent),
        lambda x: exponent * np.float_power(x, exponent - 1),
        (lambda y: np.sign(y) * np.abs(y) ** (1 / exponent)) if is_odd else None,
        _SIDES if is_whole else _RIGHT,
    )


def _logarithm(function: Callable[[Any], Any], base: float) -> Map:
    return Map(function, lambda x: 1 / (x * np.log(base)), lambda y: np.power(base, y), _RIGHT)


def _logistic_density(x: Any) -> Any:
    tail = np.exp(-np.abs(x))
    return tail / (1 + tail) ** 2


_LOGISTIC = Map(special.expit, _logistic_density, special.logit)
_NORMAL = Map(special.ndtr, lambda x: np.exp(-x * x / 2) / (2 * np.pi) ** 0.5, special.ndtri)
FUNCTIONS = {
    "exp": Map(np.exp, np.exp, np.log),
    "expm1": Map(np.expm1, np.exp, np.log1p),
    "log": _logarithm(np.log, np.e),
    "log2": _logarithm(np.log2, 2.0),
    "log10": _logarithm(np.log10, 10.0),
    "log1p": Map(np.log1p, lambda x: 1 / (1 + x), np.expm1, ((-1.0, np.inf),)),
    "sqrt": power(0.5),
    "abs": Map(np.abs, np.sign, None, _SIDES),
    "logistic": _LOGISTIC,
    "expit": _LOGISTIC,
    "logit": Map(special.logit, lambda x: 1 / (x * (1 - x)), special.expit, ((0.0, 1.0),)),
    "Phi": _NORMAL,
    "normcdf": _NORMAL,
    "pnorm": _NORMAL,
    "tanh": Map(np.tanh, lambda x: np.cosh(x) ** -2.0, np.arctanh),
    "arctan": Map(np.arctan, lambda x: 1 / (1 + x * x)),
}
"""What a text may call."""
