"""Bounds on a function of one number over an interval, from bounds on its second derivative."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from setgeom.arrays import Array

_CROWDING = 1.4
"""The power of the knots' spacing. Those near the centre matter most, so they are closer."""
_SHORTEST = 1e-5
"""Intervals are widened to this on each side. Any width is valid, but none would divide by zero."""


class Trace(NamedTuple):
    """f and f' at knots (the first axis), and the least and most f'' between each and the next."""

    values: Array
    slopes: Array
    least: Array
    most: Array


Curve: TypeAlias = Callable[[Array], Trace]
"""A function f for each row (the last axis), which traces itself along any knots."""


class Envelope(NamedTuple):
    """f(η + t) = value + slope t + R t² / 2 = value + D t, with ranges of R and D on each piece."""

    value: Array
    slope: Array
    least: Array
    most: Array
    gentlest: Array
    steepest: Array


def enclose(curve: Curve, eta: Array, low: Array, high: Array, pieces: int) -> Envelope:
    """Bound R and D for low <= t <= high, on each of some `pieces` to either side of zero.

    R is a mean of f'' between 0 and t, so beside zero it lies in the range [m, M] of f''. On a
    further piece a <= |t| <= b, let c be the lesser R at its ends. Then (R - c) t² / 2 is not
    negative at the ends, and its second derivative is at most M - c. So it is at least
    -(M - c)₊ (|t| - a)(b - |t|) / 2, which gives R >= c - (M - c)₊ (b - a)² / 4ab.

    In the same way f is within max(-m, M) (|t| - a)(b - |t|) / 2 of its chord, so that D passes
    its values at the ends by at most max(-m, M) (√b - √a)² / 2. Beside zero D = slope + R t / 2.
    """
    shares, sags, swings = _spacing(pieces)
    reaches = np.array([np.minimum(low, -_SHORTEST), np.maximum(high, _SHORTEST)])
    # The axes are the knot, the side, and those of η.
    steps = shares * reaches
    values, slopes, least, most = curve(eta + steps)
    value, slope = values[0, 0], slopes[0, 0]
    secants = values - value
    secants[1:] /= steps[1:]
    secants[0] = slope
    gentlest, steepest = _hull(secants)
    # f'' moves D toward the side of t beside zero, and away from it elsewhere.
    rates = swings * reaches
    first, second = least * rates, most * rates
    gentlest[0] = steepest[0] = slope
    gentlest += np.minimum(np.minimum(first, second), 0)
    steepest += np.maximum(np.maximum(first, second), 0)
    if pieces > 1:
        below, above = _hull((secants[1:] - slope) * 2 / steps[1:])
        below -= np.maximum(most[1:] - below, 0) * sags
        above += np.maximum(above - least[1:], 0) * sags
        least[1:], most[1:] = below, above
    ranges = (part.reshape(-1, *eta.shape) for part in (least, most, gentlest, steepest))
    return Envelope(value, slope, *ranges)


@cache
def _spacing(pieces: int) -> tuple[Array, Array, Array]:
    """The knots as shares of a side, and the factors of f'' in the allowances on R and on D."""
    shares = np.linspace(0, 1, pieces + 1).reshape(-1, 1, 1, 1) ** _CROWDING
    a, b = shares[:-1], shares[1:]
    swings = np.where(a > 0, -((b**0.5 - a**0.5) ** 2), b) / 2
    return shares, (b - a)[1:] ** 2 / (4 * a * b)[1:], swings


def _hull(values: Array) -> tuple[Array, Array]:
    return np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
