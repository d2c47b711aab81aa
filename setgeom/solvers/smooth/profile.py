"""Support of a convex set {f(v) <= 0} whose f is close to (|v|² - 1) / 2, for many directions.

Each step solves the ball that matches f and its gradient at the last point. The tangent plane
there is a proof: every member has g'u <= g'v - f(v), and g tends to a multiple of the direction.
"""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.smooth.statistic import NearBall
from setgeom.solvers.tolerance import roundoff

_STEPS = 40


def maximize(ball: NearBall, directions: Array, tolerance: float) -> Bounds:
    """Bounds along unit directions. Rows are left open where the steps do not settle."""
    function, radius, noise = ball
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
            rows, step, before = rows[going], step[going], slopes[going]
            points = points[going] + step
            if not rows.size:
                break
    return bounds


def enclosing_radius(rows: Array, slopes: Array, bends: Array) -> float:
    """A radius that holds the set, if f(v) + 1/2 = Σ ℓ_i(rows[i] @ v), or inf.

    The ℓ_i vanish at zero, have these `slopes` and `bends` there, and satisfy |ℓ'''| <= ℓ''. Let
    L be the longest row, and at the origin let s be the gradient's length and h the Hessian's least
    eigenvalue. Then f(v) + 1/2 >= h r² / (2 + L r) - s r, where r = |v|.
    """
    hessian, sizes, noise = (rows.T * bends) @ rows, lengths(rows), roundoff(sum(rows.shape))
    least = np.linalg.eigvalsh(hessian).min(initial=1.0) - noise * hessian.trace()
    slope = lengths(slopes @ rows) + noise * np.abs(slopes) @ sizes
    a, b = least - slope * sizes.max(), sizes.max() / 4 + slope  # members have a r² - 2 b r <= 1
    return float((b + (b * b + a) ** 0.5) / a) if a > 0 else np.inf
