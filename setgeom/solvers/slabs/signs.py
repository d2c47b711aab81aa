"""The support function of a bent cube, |t_j| <= spread_j(t) for every j, from its vertices.

Each spread is convex, so a point at which some face is slack lies inside a segment of members. The
maximum over a bounded set is therefore at a vertex, where t_j = ±spread_j(t) for every j, and the
search is over signs. A node holds some signs, iterates that equation to its best vertex, and bounds
the others by the Lagrangian there. Where the set is unbounded, the iteration runs off along a ray.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.memo import remembered
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous, quadratic_minimum
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.objective import Linear
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.tolerance import FEASIBLE, STRICT, roundoff
from setgeom.solvers.tree import Cells, branch_and_bound

_ITERATIONS, _STILL, _RUNAWAY = 60, 1e-9, 1e6
"""The iteration to a vertex stops after this many steps, or at a step this short or this long."""
_GAIN = 1e-8
"""The least improvement for which a vertex is turned into a witness."""
_PIN, _LIFTS = 4.0, (0.0, 1.5, 3.0, 8.0)
"""Curvature tried on held and on free coordinates, as multiples of their coupling to the rest.

They choose among multipliers, and `_bound` is a proof for any that are not negative.
"""
_TINY = 1e-100
"""Keeps a spread of zero from being divided by."""


@dataclass(eq=False)
class _Signs(Cells):
    """The vertices with some signs held and the others zero, and a point near the best of them."""

    signs: Array
    points: Array
    weakness: Array

    def halves(self) -> Self:
        """Hold the free sign that most weakens the bound."""
        both = self + self
        held = np.arange(len(both)), both.weakness.argmax(axis=1)
        both.signs[held], both.weakness[held] = np.repeat([-1.0, 1.0], len(self)), -np.inf
        return both

    def cuts(self) -> int:
        """A small batch costs only its NumPy calls, so it holds several signs at once."""
        free = int((self.signs == 0).sum(axis=1).min())
        return min(free, 3 if np.bincount(self.owners).max() < 8 else 1)

    def divisible(self) -> Array:
        return np.abs(self.signs).min(axis=1) == 0


def unbounded(scores: Scores, directions: Array) -> Bounds | None:
    """The support values, if a ray is found. Its opposite and the rays near them escape too."""
    if not (spikes := _spikes(scores)):
        return None
    bounds = Bounds.unknown(*directions.shape)
    rays.hunt(bounds, Linear(directions), spikes, partial(_escapes, scores), is_open=True)
    if bounds.lower.max(initial=-np.inf) < np.inf:
        return None
    still = ~directions.any(axis=1)
    bounds.improve(Bounds.solved(directions, 0 * directions)[still], still)
    return bounds


def _escapes(scores: Scores, moves: Array) -> Array:
    """Whether every spread outgrows its coordinate along each unit move."""
    spreads = scores.expand(homogeneous(moves, 0.0))[0]
    return (spreads - np.abs(moves) * (1 + STRICT)).min(axis=1) > STRICT


@remembered
def _spikes(scores: Scores) -> list[Array]:
    """Where the iteration to a vertex leads from the heaviest rows, if residuals are left out."""
    if np.linalg.eigvalsh(scores.summed.forms[0, :-1, :-1])[0] > 0:
        return []  # the sum of the faces is an ellipsoid
    rows = scores.rows[:, :-1]
    moves = unit(rows[np.argsort(-lengths(rows) * lengths(scores.loadings))[:8]])
    for _ in range(30):
        spreads, pull = scores.expand(homogeneous(moves, 0.0))
        if (spreads - np.abs(moves)).min(axis=1).max() > 2 * STRICT:
            return [moves]
        moves, previous = unit(np.copysign(spreads, pull(1 / nonzero(spreads)))), moves
        if np.abs(moves - previous).max() < 1e-3:
            break
    return []


def maximize(scores: Scores, directions: Array, limits: Limits) -> Bounds:
    """Bounds along unit directions, where `scores.means` is the identity with no offset."""
    count, dim = directions.shape
    bounds, rough = Bounds.unknown(count, dim), limits.max_nodes == 0 and scores.is_large
    still = max(_STILL, rough * limits.rtol / 10)  # a rough bound needs few digits

    def examine(cells: _Signs) -> Array:
        upper = np.empty(len(cells))
        for part in blocks(len(cells), dim * dim, budget=dim * dim * 32 if rough else 2**19):
            c, signs = directions[cells.owners[part]], cells.signs[part]
            points, multipliers = _settle(scores, c, signs, cells.points[part], still)
            cells.points[part] = points
            _record(scores, bounds, cells[part], c)
            if rough:
                upper[part] = _rough_bound(scores, c, points, multipliers)
            else:
                upper[part], cells.weakness[part] = _bound(scores, c, signs, points, multipliers)
        return upper

    branch_and_bound(
        _Signs(np.arange(count), *np.zeros((3, count, dim))),
        examine,
        bounds,
        limits,
        nodes=max(4000 * min(1, 20 / dim) ** 6, 3000 / dim - 30),
        target=lambda _: bounds.lower + 0.5 * limits.rtol * bounds.lower.clip(1e-3),
    )
    return bounds


def _settle(
    scores: Scores, directions: Array, signs: Array, start: Array, still: float
) -> tuple[Array, Array]:
    """Iterate to a stationary vertex. A free sign follows the pull that its face resists."""
    lifted, free = homogeneous(start), signs == 0
    points, force, sides = lifted[:, :-1], directions, np.where(free, np.sign(directions), signs)
    for _ in range(_ITERATIONS):
        spreads, pull = scores.expand(lifted)
        spreads += _TINY
        force = directions + pull(sides * force / spreads)
        sides = np.where(free, np.copysign(1.0, force), signs)
        step = sides * spreads - points
        points += step
        if not still < np.abs(step).max() < _RUNAWAY:
            break
    return points, (sides * force / (2 * spreads)).clip(-1e50, 1e50)


def _record(scores: Scores, bounds: Bounds, cells: _Signs, directions: Array) -> None:
    """Keep the best point of each owner, drawn in towards zero until it is a member."""
    values = np.vecdot(directions, cells.points)
    best = np.flatnonzero(values > bounds.lower[cells.owners] + _GAIN)
    if not best.size:
        return
    best = best[cells[best].best(values[best])]
    ends = cells.points[best]
    probes = homogeneous(np.vstack([ends, -ends, 0 * ends]))
    ahead, behind, rest = np.split(scores.squares(probes), 3)
    roots = quadratic_roots(ends**2 - (ahead + behind) / 2 + rest, (behind - ahead) / 4, -rest)
    share = np.where(roots >= 0, roots, 1.0).min(axis=1, initial=1.0) * (1 - FEASIBLE)
    bounds.improve(Bounds.attained(directions[best], ends * share[:, None]), cells.owners[best])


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
        level -= _noise(np.abs(weights) + 2 * pins, directions, points, spreads)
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
    terms += _noise(np.abs(weights), directions, points, spreads)
    return np.where(stiffness.min(axis=1) > 0, terms.sum(axis=1), np.inf)


def _noise(weights: Array, directions: Array, points: Array, spreads: Array) -> Array:
    """Rounding in each face's term of the Lagrangian: two sums to a spread, and one over faces."""
    sizes = weights * (points**2 + spreads**2) + np.abs(directions * points)
    return roundoff(3 * (points.shape[1] + 1)) * sizes
