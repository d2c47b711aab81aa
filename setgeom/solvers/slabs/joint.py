"""A ball cut by many self-normalised slabs of linear scores, of which a few meet at a maximiser.

The tangent ascent works on the faces that are nearest to binding, and never forms their matrices.
Its multipliers then give a bound from one matrix for each direction.
"""

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.containment import peaks
from setgeom.solvers.slabs.flat import cut_ball_often
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.smooth.region import pull
from setgeom.solvers.tolerance import FEASIBLE, roundoff

_STEPS = 100
_BINDING, _MOST = 0.98, 48
"""A face is heeded from this share of its width on, and so many of them at most."""
_SETTLED = 1e-2
"""An ascent ends when its value changes by less than this share of `rtol`."""


def maximize(cut: Cut, directions: Array, rtol: float) -> Bounds:
    """Bound each unit c'v over the ball and all its faces."""
    scores, bounds = cut.slabs, Bounds.unknown(*directions.shape)
    assert isinstance(scores, Scores)

    def inside(points: Array) -> Array:
        return np.max(cut.excess(points), axis=1) <= 0

    if not inside(anchor := np.zeros((1, scores.dim)))[0]:  # a biased estimate can lie outside
        anchor = _ascend(scores, anchor, rtol)[0]
    for part in blocks(len(directions), (scores.dim + 1) ** 2, budget=2**22):
        points, prices = _ascend(scores, aims := directions[part], rtol)
        bounds.cap(_ceilings(scores, aims, points, prices), part)
        if inside(anchor)[0]:
            bounds.improve(Bounds.attained(aims, pull(inside, anchor[0], points)), part)
    return bounds


def _ascend(scores: Scores, directions: Array, rtol: float) -> tuple[Array, Array]:
    """The last points, and each face's multiplier, which has the sign of the side that binds.

    A tangent lies inside its face wherever it is taken, so that is done ahead, with momentum.
    """
    count = len(directions)
    points, ahead = directions.copy(), directions.copy()
    prices, runs, rows = np.zeros((count, len(scores.means))), np.zeros(count), np.arange(count)
    met = np.zeros(prices.shape, dtype=bool)
    for _ in range(_STEPS):
        faces, sides, tangents = _tangents(scores, homogeneous(ahead[rows]), met[rows])
        room = -tangents[..., -1] - FEASIBLE
        moved, found = cut_ball_often(directions[rows], tangents[..., :-1], room)
        prices[rows] = 0.0
        prices[rows[:, None], faces] = sides * found
        met |= prices != 0
        moves = moved - points[rows]
        gains = np.vecdot(directions[rows], moves)
        runs[rows] = (runs[rows] + 1) * (gains > 0)
        points[rows], ahead[rows] = moved, moved + (runs / (runs + 3))[rows, None] * moves
        if not (rows := rows[np.abs(gains) + lengths(moves) ** 2 > _SETTLED * rtol]).size:
            break
    return points, prices


def _tangents(scores: Scores, lifted: Array, met: Array) -> tuple[Array, Array, Array]:
    """At each w: some faces, their nearer sides, and rows t with t'w <= 0 inside their tangents.

    The faces are those that were `met` before, and then the nearest to binding.
    """
    levels, spreads = lifted @ scores.means.T, nonzero(np.sqrt(scores.squares(lifted)))
    scales = np.copysign(1 / scores.widths(levels), levels)
    shares = np.where(met, np.inf, levels * scales / spreads)
    most = int((shares > _BINDING).sum(axis=1).max().clip(1, _MOST))
    faces = np.argsort(-shares, axis=1)[:, :most]
    chosen = np.arange(len(lifted))[:, None], faces
    images = scores.paired(faces.ravel(), lifted.repeat(most, axis=0)).reshape(*faces.shape, -1)
    rows = scales[chosen][..., None] * scores.means[faces] - images / spreads[chosen][..., None]
    return faces, np.sign(scales[chosen]), rows


def _ceilings(scores: Scores, directions: Array, points: Array, prices: Array) -> Array:
    """Bound c'v by the Lagrangian's maximum on the ball, for any prices and points.

    A member has ±level / width <= spread <= (spread² + S²) / 2S on both sides of each face, and
    for any S > 0, which is taken as the spread at the point. So for p >= 0,

        c'v <= c'v + Σ p ((spread² + S²) / 2S ∓ level / width).
    """
    spreads = nonzero(np.sqrt(scores.squares(homogeneous(points))))
    weights = prices / scores.widths(prices)
    forms = scores.combine(np.abs(prices) / (2 * spreads))
    slopes = homogeneous(directions, 0.0) - weights @ scores.means
    slopes[:, -1] += (constant := np.vecdot(np.abs(prices), spreads) / 2)
    # With |w|² <= 2, these bound the terms of sums over the faces and over the rows.
    sizes = 2 * np.trace(forms, axis1=1, axis2=2) + np.abs(weights) @ (2 * lengths(scores.means))
    allowance = roundoff(len(scores.rows) + len(scores.means) + 8) * (sizes + constant + 1)
    forms[:, -1] += slopes / 2
    forms[:, :, -1] += slopes / 2
    return peaks(forms)[0] + allowance
