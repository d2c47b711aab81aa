"""Bounds on a function of one number over an interval, from bounds on its derivatives."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from setgeom.arrays import Array

Ranges: TypeAlias = tuple[Array, Array, Array, Array]

_SHORTEST = 1e-4
"""Intervals are widened to this on each side. Any width is valid, but none would divide by zero."""


class Curve(Protocol):
    """A function f for each row, along the last axis. What overflows is not finite."""

    def values(self, eta: Array) -> Array: ...

    def jet(self, eta: Array) -> tuple[Array, Array, Array]:
        """f, f' and f''."""

    def ranges(self, first: Array, second: Array) -> Ranges:
        """Bounds below and above on f‴ between two points, and then on f⁗."""


class Envelope(NamedTuple):
    """f(η + t) = value + slope t + R t² / 2 = value + D t, with bounds on R and on D.

    The bounds are given at the `knots` t (the first axis), and hold along the lines between them.
    """

    value: Array
    slope: Array
    knots: Array
    least: Array
    most: Array
    gentlest: Array
    steepest: Array


def enclose(curve: Curve, eta: Array, low: Array, high: Array, pieces: int) -> Envelope:
    """Bound R and D for low <= t <= high, on some equal `pieces` to either side of zero.

    By Taylor's theorem D = ∫ f'(η + ut) du and R = 2 ∫ (1 - u) f''(η + ut) du, for u from 0 to 1.
    So 3D'' is a mean of f‴ between 0 and t, and 6R'' is one of f⁗. On a piece of length h, a
    function whose second derivative is at most M lies below its chord by at most M₊h² / 8. Each
    knot allows for the piece outside it, whose range from zero covers that of the piece inside.
    """
    steps = np.array([np.minimum(low, -_SHORTEST), np.maximum(high, _SHORTEST)]) / pieces
    # The axes are the knot, the side, and those of η.
    knots = np.arange(pieces + 1.0).reshape(-1, 1, 1, 1) * steps
    places, (value, slope, bend) = eta + knots[1:], curve.jet(eta)
    secants, bends = np.empty((2, *knots.shape))
    secants[0], bends[0] = slope, bend
    np.divide(curve.values(places) - value, knots[1:], out=secants[1:])
    np.divide(2 * (secants[1:] - slope), knots[1:], out=bends[1:])
    ranges, squares = curve.ranges(eta, places), steps**2

    def moved(exact: Array, extreme: Array, share: float) -> Array:
        sags, bound = extreme * (squares * share), np.empty_like(exact)
        np.subtract(exact[:-1], sags, out=bound[:-1])
        np.subtract(exact[-1], sags[-1], out=bound[-1])
        return bound.reshape(-1, *eta.shape)

    return Envelope(
        value,
        slope,
        knots.reshape(-1, *eta.shape),
        moved(bends, np.maximum(ranges[3], 0), 1 / 48),
        moved(bends, np.minimum(ranges[2], 0), 1 / 48),
        moved(secants, np.maximum(ranges[1], 0), 1 / 24),
        moved(secants, np.minimum(ranges[0], 0), 1 / 24),
    )
