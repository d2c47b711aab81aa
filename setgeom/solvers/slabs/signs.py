"""The support function of a bent cube, |t_j| <= spread_j(t) for every j, from its vertices.

Each spread is convex, so a point at which some face is slack lies inside a segment of members. The
maximum over a bounded set is therefore at a vertex, where t_j = ±spread_j(t) for every j, and the
search is over signs. A node holds some signs, iterates that equation to its best vertex, and bounds
the others by the Lagrangian there. Where the set is unbounded, the iteration runs off along a ray.
"""

from itertools import product

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous, quadratic_minimum
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.slabs.form import Scores

_ITERATIONS = 60
_PIN = 4.0
_LIFTS = 0.0, 1.5, 3.0, 8.0
"""Curvature given to held and to free coordinates, as multiples of their coupling to the rest."""


def find_ray(scores: Scores) -> Array | None:
    """A direction in which every spread outgrows its coordinate. The rays near it escape too."""
    dim = len(scores.means)
    if np.linalg.eigvalsh(scores.combine(np.ones((1, dim)))[0, :-1, :-1])[-1] < 1:
        return None  # the sum of the faces is an ellipsoid
    rows = scores.rows[:, :-1]
    rays = unit(rows[np.argsort(-lengths(rows) * lengths(scores.loadings))[:8]])
    for _ in range(30):
        spreads, pull = scores.expand(homogeneous(rays, 0.0))
        room = (spreads - np.abs(rays) * (1 + 1e-9)).min(axis=1)
        if room.max() > 1e-9:
            return rays[room.argmax()]
        rays, previous = unit(np.copysign(spreads, pull(1 / nonzero(spreads)))), rays
        if np.abs(rays - previous).max() < 1e-3:
            break
    return None


def escape_rays(scores: Scores, ray: Array, directions: Array) -> Array:
    """Turn one ray, or its opposite, so that c'u > 0 for each c."""
    room = (scores.expand(homogeneous(ray[None], 0.0))[0] - np.abs(ray)).min()
    turn = room / (2 + 2 * np.sqrt(scores.curvature.max()))  # no face moves faster than this
    return np.copysign(1, directions @ ray)[:, None] * ray + turn * directions


def maximize(scores: Scores, directions: Array, limits: Limits) -> Bounds:
    """Bounds along unit directions, where `scores.means` is the identity with no offset."""
    count, dim = directions.shape
    bounds, settled = Bounds.unknown(count, dim), np.full(count, -np.inf)
    allowance = np.full(
        count, limits.nodes(int(max(4000 * min(1, 20 / dim) ** 6, 3000 / dim - 30)))
    )
    # The open nodes: whose they are, the signs that they hold, their vertices and their bounds.
    owners, signs = np.arange(count), np.zeros((count, dim))
    points, uppers = np.zeros((count, dim)), np.full(count, np.inf)
    rough = limits.max_nodes == 0 and scores.is_large
    while owners.size:
        weakness = np.zeros_like(points)
        for part in blocks(len(owners), dim * dim, budget=dim * dim * 32 if rough else 2**19):
            c = directions[owners[part]]
            points[part], multipliers = _settle(scores, c, signs[part], points[part])
            _record(scores, bounds, owners[part], c, points[part])
            if rough:
                upper = _rough_bound(scores, c, points[part], multipliers)
            else:
                upper, weakness[part] = _bound(scores, c, signs[part], points[part], multipliers)
            uppers[part] = np.minimum(uppers[part], upper)
        target = bounds.lower + 0.5 * limits.rtol * bounds.lower.clip(1e-3)
        free = (signs == 0).sum(axis=1)
        split = (uppers > target[owners]) & (free > 0)
        load = np.bincount(owners[split], minlength=count)
        depth = int(free[split].min(initial=min(3, dim) if load.max() < 8 else 1))
        allowance -= load * 2**depth
        split &= allowance[owners] >= 0
        np.maximum.at(settled, owners[~split], uppers[~split])
        held = np.argsort(-weakness[split], axis=1)[:, :depth].repeat(2**depth, axis=0)
        owners, signs, points, uppers = (
            field[split].repeat(2**depth, axis=0) for field in (owners, signs, points, uppers)
        )
        choices = np.tile(list(product([-1.0, 1.0], repeat=depth)), (split.sum(), 1))
        np.put_along_axis(signs, held, choices, axis=1)
    bounds.cap(settled)
    return bounds


def _settle(scores: Scores, directions: Array, signs: Array, start: Array) -> tuple[Array, Array]:
    """Iterate to a stationary vertex. A free sign follows the pull that its face resists."""
    lifted, free = homogeneous(start), signs == 0
    points, force, sides = lifted[:, :-1], directions, np.where(free, np.sign(directions), signs)
    for _ in range(_ITERATIONS):
        spreads, pull = scores.expand(lifted)
        spreads += 1e-100
        force = directions + pull(sides * force / spreads)
        sides = np.where(free, np.copysign(1.0, force), signs)
        step = sides * spreads - points
        points += step
        if not 1e-9 < np.abs(step).max() < 1e6:
            break
    return points, (sides * force / (2 * spreads)).clip(-1e50, 1e50)


def _record(scores: Scores, bounds: Bounds, owners: Array, directions: Array, ends: Array) -> None:
    """Keep the best of these points for each owner, drawn in until it is a member."""
    values = np.vecdot(directions, ends)
    order = np.flatnonzero(values > bounds.lower[owners] + 1e-8)
    if not order.size:
        return
    order = order[np.argsort(-values[order])]
    best = order[np.unique(owners[order], return_index=True)[1]]
    ends = ends[best]
    probes = homogeneous(np.vstack([ends, -ends, 0 * ends]))
    ahead, behind, rest = np.split(scores.squares(probes), 3)
    roots = quadratic_roots(ends**2 - (ahead + behind) / 2 + rest, (behind - ahead) / 4, -rest)
    share = np.where(roots >= 0, roots, 1.0).min(axis=1, initial=1.0) * (1 - 1e-12)
    bounds.improve(Bounds.attained(directions[best], ends * share[:, None]), owners[best])


def _bound(
    scores: Scores, directions: Array, signs: Array, points: Array, multipliers: Array
) -> tuple[Array, Array]:
    """Bound c't over the vertices with the held signs, and rate each free sign for branching.

    Every face is tight at a vertex, so multipliers may have either sign. A held sign also gives
    (t_j - sign · spread_j(p))² <= (t - p)'G_j (t - p) about the point p, by the triangle
    inequality. That adds curvature at no cost in value. The weights on the curvature are never
    negative, so a finite bound also proves that the set is bounded.
    """
    count, dim = points.shape
    axis, free = np.arange(dim), signs == 0
    spreads, pull = scores.expand(homogeneous(points))
    bend = scores.combine(multipliers.clip(0))[:, :-1, :-1]
    stiffness = multipliers - bend[:, axis, axis]
    bend[:, axis, axis] = 0.0
    coupling = lengths(bend)
    pins = ~free * (_PIN * coupling - stiffness).clip(0)
    miss = points - signs * spreads
    upper, rows = np.full(count, np.inf), np.arange(count)
    for lift in _LIFTS:
        weights = multipliers + (free & (lift > 0)) * (lift * coupling - stiffness).clip(0)
        slope = weights * points - pull(weights) + pins * miss - directions / 2
        level = weights * (points**2 - spreads**2) + pins * miss**2 - directions * points
        form = -scores.combine((weights + pins)[rows])
        form[:, axis, axis] += (weights + pins)[rows]
        form[:, -1, :-1] = form[:, :-1, -1] = slope[rows]
        form[:, -1, -1] = level[rows].sum(axis=1)
        upper[rows] = -quadratic_minimum(form)
        rows = rows[np.isinf(upper[rows])]
        if not rows.size:
            break
    return upper, np.where(free, 2 * coupling - stiffness, -np.inf)


def _rough_bound(scores: Scores, directions: Array, points: Array, multipliers: Array) -> Array:
    """The Lagrangian bound with no matrix formed, from Σ weight_j G_j <= bend · I."""
    spreads, pull = scores.expand(homogeneous(points))
    weights = multipliers + 2 * scores.bend(multipliers)[:, None]
    stiffness = weights - scores.bend(weights)[:, None]
    slope = weights * points - pull(weights) - directions / 2
    terms = directions * points - weights * (points**2 - spreads**2) + slope**2 / nonzero(stiffness)
    return np.where(stiffness.min(axis=1) > 0, terms.sum(axis=1), np.inf)
