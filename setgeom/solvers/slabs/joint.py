"""A ball cut by many self-normalised slabs of linear scores, of which a few meet at a maximiser.

The tangent ascent works on the faces that are nearest to binding, and never forms their matrices.
Its multipliers then give a bound from one matrix for each direction.
"""

from functools import partial

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.lines import pull
from setgeom.solvers.objective import Linear
from setgeom.solvers.quadratic.containment import peaks
from setgeom.solvers.slabs.ascent import Step, ascend
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.tolerance import FEASIBLE, roundoff

_STEPS = 100
_BINDING, _MOST = 0.98, 48
"""A face is heeded from this share of its width on, and so many of them at most."""
_SHORT = 1e-2
"""The share of `rtol` by which a cut stops short, so that the next tangents hold its point."""


def maximize(cut: Cut, directions: Array, rtol: float) -> Bounds:
    """Bound each unit c'v over the ball and all its faces."""
    scores, bounds = cut.slabs, Bounds.unknown(*directions.shape)
    assert isinstance(scores, Scores)

    def inside(points: Array) -> Array:
        return np.max(cut.excess(points), axis=1) <= 0

    if not inside(anchor := np.zeros((1, scores.dim)))[0]:  # a biased estimate can lie outside
        anchor = _Ascent(scores, anchor, rtol).points
    for part in blocks(len(directions), (scores.dim + 1) ** 2, budget=2**22):
        found = _Ascent(scores, aims := directions[part], rtol)
        bounds.cap(_ceilings(scores, aims, found.points, found.prices), part)
        if inside(anchor)[0]:
            bounds.improve(Bounds.attained(aims, pull(inside, anchor[0], found.points)), part)
    return bounds


class _Ascent:
    """For each direction, the last point and each face's multiplier, signed as the side that binds.

    A tangent lies inside its face wherever it is taken, so that is done ahead, with momentum.
    """

    def __init__(self, scores: Scores, directions: Array, rtol: float) -> None:
        self.scores, self.points, self.ahead = scores, directions.copy(), directions.copy()
        self.prices = np.zeros((len(directions), len(scores.means)))
        self.met, self.runs = np.zeros(self.prices.shape, dtype=bool), np.zeros(len(directions))
        climb = partial(ascend, steps=_STEPS, margin=FEASIBLE + _SHORT * rtol, rtol=rtol, short=0.0)
        rows = np.arange(len(directions))
        climb(self._slabs, False, Linear(directions), rows, directions, watch=self._record)

    def _slabs(self, rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        """The faces that have bound before, and then those that nearly do.

        The nearer side of each is a slab with no level, whose spread is the room that it leaves.
        """
        scores, lifted = self.scores, homogeneous(self.ahead[rows])
        levels, spreads = lifted @ scores.means.T, nonzero(np.sqrt(scores.squares(lifted)))
        scales = np.copysign(1 / scores.widths(levels), levels)
        shares = np.where(self.met[rows], np.inf, levels * scales / spreads)
        most = int((shares > _BINDING).sum(axis=1).max().clip(1, _MOST))
        self.faces = faces = np.argsort(-shares, axis=1)[:, :most].T
        chosen = np.arange(len(rows)), faces
        self.sides = np.sign(scales[chosen])
        images = scores.paired(faces.ravel(), np.tile(lifted, (most, 1))).reshape(*faces.shape, -1)
        room = images / spreads[chosen][..., None] - scales[chosen][..., None] * scores.means[faces]
        return np.zeros(1), np.vecdot(room, homogeneous(points)), 0 * points, room[..., :-1]

    def _record(self, step: Step) -> Array:
        rows, moved = step.rows, step.points + step.moves
        runs = self.runs[rows] = (self.runs[rows] + 1) * (step.gains > 0)
        self.points[rows], self.ahead[rows] = moved, moved + (runs / (runs + 3) * step.moves.T).T
        self.prices[rows] = 0.0
        self.prices[rows, self.faces] = self.sides * step.prices
        self.met |= self.prices != 0
        return np.ones(len(rows), dtype=bool)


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
