"""The support function of a bent cube, |t_j| <= spread_j(t) for every j, from its vertices.

At a stationary point t_j = ±spread_j(t), with the sign of the pull that face j resists. Iterating
that equation either settles on a vertex, whose multipliers give an upper bound, or runs off along
a ray on which every face holds.
"""

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous, linear_forms, quadratic_minimum
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.scores import Scores

_ITERATIONS = 80


def find_ray(scores: Scores) -> Array | None:
    """A direction in which every spread outgrows its coordinate. The rays near it escape too."""
    rows = scores.rows[:, :-1]
    influence = lengths(rows) * lengths(scores.loadings)
    rays = unit(rows[np.argsort(-influence)[:8]] * 1.0)
    for _ in range(30):
        lifted = homogeneous(rays, 0.0)
        spreads = np.sqrt(scores.squares(lifted))
        room = (spreads - np.abs(rays) * (1 + 1e-9)).min(axis=1)
        if room.max() > 1e-9:
            return rays[room.argmax()]
        pull = scores.pull(1 / nonzero(spreads), lifted)[:, :-1]
        rays, previous = unit(np.copysign(spreads, pull)), rays
        if np.abs(rays - previous).max() < 1e-3:
            break
    return None


def escape_rays(scores: Scores, ray: Array, directions: Array) -> Array:
    """Turn one ray, or its opposite, so that c'u > 0 for each c."""
    lifted = homogeneous(ray[None], 0.0)
    room = (np.sqrt(scores.squares(lifted)) - np.abs(ray)).min()
    turn = room / (2 + 2 * np.sqrt(scores.curvature().max()))  # no face moves faster than this
    return np.copysign(1, directions @ ray)[:, None] * ray + turn * directions


def maximize(scores: Scores, directions: Array) -> Bounds:
    """Bounds along unit directions, where `scores.means` is the identity with no offset."""
    dim = directions.shape[1]
    points, pull = np.zeros_like(directions), directions
    for _ in range(_ITERATIONS):
        spreads = np.sqrt(scores.squares(homogeneous(points)))
        points, previous = np.copysign(spreads, pull), points
        multipliers = np.abs(pull) / (2 * nonzero(spreads))
        pull = directions + 2 * scores.pull(multipliers, homogeneous(points))[:, :-1]
        if np.abs(points - previous).max() < 1e-10 or np.abs(points).max() > 1e6:
            break
    bounds = Bounds.attained(directions, points * _first_crossing(scores, points)[:, None])
    for part in blocks(len(directions), (dim + 1) ** 2, budget=2**21):
        rows = np.arange(len(directions))[part]
        # Raising every multiplier a little restores concavity where near-ties spoil it.
        for lift in (0.0, 1e-3, 1e-2, 1e-1, 1.0):
            weights = multipliers[rows] + lift * multipliers[rows].mean(axis=1, keepdims=True)
            lagrangian = -scores.combine(weights) - linear_forms(directions[rows])
            lagrangian[:, np.arange(dim), np.arange(dim)] += weights
            bounds.cap(-quadratic_minimum(lagrangian), rows)
            rows = rows[np.isinf(bounds.upper[rows])]
            if not rows.size:
                break
    return bounds


def _first_crossing(scores: Scores, points: Array) -> Array:
    """The share of the way from the origin to each point that stays inside."""
    ahead, behind = (scores.squares(homogeneous(side)) for side in (points, -points))
    rest = scores.squares(homogeneous(0 * points[:1]))
    roots = quadratic_roots(points**2 - (ahead + behind) / 2 + rest, (behind - ahead) / 4, -rest)
    return np.where(roots >= 0, roots, 1.0).min(axis=1, initial=1.0) * (1 - 1e-12)
