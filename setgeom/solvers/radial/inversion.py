"""The support function of |u|⁴ level - |u|² slope'u + u' diag(curvature) u <= 0, by inversion.

With v = u / |u|², that set is the quadric f(v) = level - slope'v + Σ curvature v² <= 0, and the
half-space c'u > h is the ball h|v|² < c'v. So the support is at most h = τ / μ whenever
f(v) + τ|v|² - μ c'v >= 0 for all v, and by the S-lemma the least such h is the support itself.
"""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.tolerance import roundoff

_BISECTIONS = 30
_HARD = 1e-5
"""The hard case is where τ is within this share of the least that keeps f + τ|v|² convex."""


def maximize(
    level: Array, slope: Array, curvature: Array, directions: Array
) -> tuple[Array, Array]:
    """For each row: a proved bound, and the unit heading from the origin of the best point.

    Curvatures must ascend along each row, and the coefficients be of order one.
    """
    noise = roundoff(directions.shape[1] + 8)  # one sum over coordinates, of eight steps a term
    curvature, level = curvature - noise, 4 * level * (1 - noise)
    floor = np.maximum(-curvature[:, 0], 0.0)
    gaps = curvature + floor[:, None]

    def trial(logarithm: Array) -> tuple[Array, Array, Array]:
        """For one τ: the bound with the largest μ that works, the tight v, and τ's error's sign."""
        shift = np.exp(logarithm)
        reciprocal, tau = 1 / (gaps + shift[..., None]), floor + shift
        # Σ (slope + μ c)² / (curvature + τ) <= 4 level, solved about the μ that minimises it.
        weighted = directions * reciprocal
        rate = np.vecdot(weighted, directions)
        lowest = -np.vecdot(weighted, slope) / rate
        pull = slope + lowest[..., None] * directions
        tight = pull * reciprocal
        room = np.sqrt((level - np.vecdot(pull, tight)) / rate)
        tight += room[..., None] * weighted
        mu = lowest + room
        high = tau * np.vecdot(tight, tight) < 2 * mu * room * rate
        return np.where(mu > 0, tau / mu, np.inf), tight / 2, high

    # The pairs (τ, μ) that work form a convex set, so τ / μ has one valley.
    best, step = np.full(len(directions), 15.0), 48.0
    # A small batch costs only its NumPy calls, so it takes several bisections at once.
    bits = 5 if directions.size <= 24 else 3 if directions.size <= 200 else 1
    multiples = np.arange(1, 2**bits)[:, None]
    with np.errstate(all="ignore"):
        for _ in range(_BISECTIONS // bits):
            step /= 2**bits
            best -= step * trial(best - step * multiples)[2].sum(axis=0)
        upper, tight, _ = trial(best)
        # In the hard case the first coordinate is lost, but the sphere h|v|² = c'v restores it.
        rest = tight[:, 1:]
        middle = directions[:, 0] / (2 * upper)
        room = middle**2 + np.vecdot(directions[:, 1:], rest) / upper - lengths(rest) ** 2
        mended = middle + np.copysign(np.sqrt(room.clip(0)), tight[:, 0] - middle)
        hard = np.exp(best) < _HARD * nonzero(floor)
        tight[:, 0] = np.where(hard, mended, tight[:, 0])
    found = np.isfinite(lengths(tight)) & (lengths(tight) > 0)
    return upper, unit(np.where(found[:, None], tight, directions))
