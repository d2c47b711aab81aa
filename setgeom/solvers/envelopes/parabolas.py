"""Bounds on a function of one number over an interval, from bounds on its derivatives."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from setgeom.arrays import Array

Ranges: TypeAlias = tuple[Array, Array, Array, Array]

_LONG = 4.0
"""The distance from zero at which a line with an error is first considered."""
_PIECE = 0.5
"""Shorter pieces gain little."""
_SHORTEST = 1e-4
"""Intervals are widened to this on each side. Any width is valid, but none would divide by zero."""


class Curve(Protocol):
    """A function f for each row, along the last axis. What overflows is not finite."""

    @property
    def is_convex(self) -> bool:
        """Whether f is convex. If not, it must be monotone."""

    def values(self, eta: Array) -> Array: ...

    def jet(self, eta: Array) -> tuple[Array, Array, Array]:
        """f, f' and f''."""

    def ranges(self, first: Array, second: Array) -> Ranges:
        """Bounds below and above on f‴ between two points, and then on f⁗."""


class Envelope(NamedTuple):
    """f(η + t) = value + slope t + R t² / 2 = value + D t, with bounds on R and on D.

    The bounds are given at the `knots` t (the first axis), and hold along the lines between them.
    All this is true to within the `errors`, if there are any.
    """

    value: Array
    slope: Array
    knots: Array
    least: Array
    most: Array
    gentlest: Array
    steepest: Array
    errors: Array | None = None


def enclose(
    curve: Curve, eta: Array, low: Array, high: Array, pieces: int, price: float
) -> Envelope:
    """Bound R and D for low <= t <= high, on at most `pieces` equal pieces to either side of zero.

    By Taylor's theorem D = ∫ f'(η + ut) du and R = 2 ∫ (1 - u) f''(η + ut) du, for u from 0 to 1.
    So 3D'' is a mean of f‴ between 0 and t, and 6R'' is one of f⁗. On a piece of length h, a
    function whose second derivative is at most M lies below its chord by at most M₊h² / 8. Each
    knot allows for the piece outside it, whose range from zero covers that of the piece inside.

    On a long interval a line with an error does better. It is taken where the parabolas differ by
    more than `price` times that error.
    """
    spans = np.array([np.minimum(low, -_SHORTEST), np.maximum(high, _SHORTEST)])
    pieces = int(np.fmin(pieces, 1 + np.abs(spans).max(initial=0.0) / _PIECE))
    steps = spans / pieces
    # The axes are the knot, the side, and those of η.
    knots = np.arange(pieces + 1.0).reshape(-1, 1, 1, 1) * steps
    places, (value, slope, bend) = eta + knots[1:], curve.jet(eta)
    secants, bends = np.empty((2, *knots.shape))
    secants[0], bends[0] = slope, bend
    rises = curve.values(places) - value
    np.divide(rises, knots[1:], out=secants[1:])
    np.divide(2 * (secants[1:] - slope), knots[1:], out=bends[1:])
    ranges, squares = curve.ranges(eta, places), steps**2

    def moved(exact: Array, extreme: Array, share: float) -> Array:
        sags, bound = extreme * (squares * share), np.empty_like(exact)
        np.subtract(exact[:-1], sags, out=bound[:-1])
        np.subtract(exact[-1], sags[-1], out=bound[-1])
        return bound.reshape(-1, *eta.shape)

    found = Envelope(
        value,
        slope,
        knots.reshape(-1, *eta.shape),
        moved(bends, np.maximum(ranges[3], 0), 1 / 48),
        moved(bends, np.minimum(ranges[2], 0), 1 / 48),
        moved(secants, np.maximum(ranges[1], 0), 1 / 24),
        moved(secants, np.minimum(ranges[0], 0), 1 / 24),
    )
    if np.abs(steps).max(initial=0.0) * pieces < _LONG:
        return found
    # A monotone f lies between its ends, and a convex one between its tangent and its chord.
    rate = slope * curve.is_convex
    ends = rises[-1] - rate * knots[-1]
    top, bottom = np.maximum(ends.max(axis=0), 0), np.minimum(ends.min(axis=0), 0)
    errors, spans = (top - bottom) / 2, found.most.max(axis=0) - found.least.min(axis=0)
    wide = spans * squares.max(axis=0) * (pieces**2 / 4) > price * errors
    wide &= np.abs(steps).max(axis=0) * pieces >= _LONG
    if not wide.any():
        return found
    found.least[:, wide] = found.most[:, wide] = 0.0
    found.gentlest[:, wide] = found.steepest[:, wide] = rate[wide]
    value, slope = value + wide * (top + bottom) / 2, np.where(wide, rate, slope)
    return found._replace(value=value, slope=slope, errors=wide * errors)
