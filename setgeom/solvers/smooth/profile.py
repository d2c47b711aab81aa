"""Support of a convex set {f(v) <= 0} whose f is close to (|v|² - 1) / 2, for many directions.

Each step solves the ball that matches f and its gradient at the last point. The tangent plane
there is a proof: every member has g'u <= g'v - f(v), and g tends to a multiple of the direction.
"""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.tolerance import roundoff

_STEPS = 40


def maximize(
    function: Callable[[Array], tuple[Array, Array]],
    directions: Array,
    radius: float,
    noise: float,
    tolerance: float,
) -> Bounds:
    """Bounds along unit directions, given f with its gradients and a `radius` that holds the set.

    `noise` is the rounding error of f. Rows are left open where the steps do not settle.
    """
    bounds = Bounds.attained(directions, np.zeros_like(directions))
    bounds.cap(radius * lengths(directions))
    rows, points = np.arange(len(directions)), directions.copy()
    step, before = directions.copy(), np.zeros_like(directions)
    with np.errstate(all="ignore"):
        for _ in range(_STEPS):
            aims, (values, slopes) = directions[rows], function(points)
            found = Bounds.attained(aims, np.where(values[:, None] <= -noise, points, np.nan))
            # c'u = g'u / price + (c - g / price)'u, for any positive price.
            price = np.vecdot(slopes, aims)
            upper = (np.vecdot(slopes, points) - values + noise) / price
            upper += radius * lengths(aims - slopes / price[:, None])
            # Each of those terms is a sum of at most dim + 4 products, of these sizes.
            sizes = (lengths(slopes) * (lengths(points) + radius) + np.abs(values)) / price
            upper += roundoff(directions.shape[1] + 4) * (sizes + radius)
            found.upper = np.where(price > 0, upper, np.inf)
            bounds.improve(found, rows)
            # The curvature along the last step scales the ball.
            bend = np.vecdot(slopes - before, step) / nonzero(np.vecdot(step, step))
            bend = np.clip(np.nan_to_num(bend, nan=1.0), 0.3, 30)
            reach = np.sqrt(lengths(slopes) ** 2 - 2 * bend * (values + 2 * noise + tolerance / 8))
            step = (reach[:, None] * aims - slopes) / bend[:, None]
            going = (bounds.gap[rows] > tolerance) & (lengths(step) < 2 * radius)
            rows, points, step, before = (
                rows[going],
                (points + step)[going],
                step[going],
                slopes[going],
            )
            if not rows.size:
                break
    return bounds


def enclosing_radius(rate: float) -> float:
    """A radius that holds the set, if f has its minimum -1/2 and the Hessian I at the origin.

    Along any unit direction |f'''| <= rate * f'', so f(v) + 1/2 >= |v|² / (2 + rate * |v|).
    The last factor allows for a minimum that is known only to rounding.
    """
    return (rate + (rate**2 + 16) ** 0.5) / 4 * 1.01
