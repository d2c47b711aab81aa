"""The largest c'v over a unit ball and one inequality of sums, for many pairs at once.

Only the slice low <= c'v <= high of the ball matters, between what is attained and what is proved.
A quadratic below the inequality on that slice lowers `high`, and a thinner slice has a better one.
In a large table the first quadratics are for the whole ball, so that they share one envelope.
"""

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.envelopes.cubics import hulls
from setgeom.solvers.envelopes.sums import Inequalities
from setgeom.solvers.tolerance import roundoff

_PIECES = 1, 2, 6, 6, 6
"""How finely each round traces the curves."""
_WORTHWHILE = 0.3
"""The rounds end when one closes less than this share of the gap."""
_PRICES = np.geomspace(1e-4, 1e3, 128)[:, None]
"""The multipliers of the ball that are tried, as shares of the quadratic's size."""


def ceilings(
    sums: Inequalities, chosen: Array, directions: Array, attained: Array, goals: Array
) -> Array:
    """Bound each unit c'v, if it passes what is `attained`. A row stops at its goal."""
    low, high = attained.clip(-1, 1), np.ones(len(chosen))
    rows, reach = np.arange(len(chosen)), sums.lengths[None]
    if sums.is_large:
        forms = sums.minorants(0 * directions[:1], -reach, reach, 1, chosen[None])[0]
        high = np.maximum(_lowered(forms, directions, 0 * low, high), low)
    for turn, pieces in list(enumerate(_PIECES))[sums.is_large :]:
        rows = rows[high[rows] > goals[rows]]
        if not rows.size:
            break
        aims, bottom, top = directions[rows], low[rows], high[rows]
        # Terms are expanded where the bound is likely to end: first near what is attained.
        heights = np.minimum(bottom + 0.05 * np.abs(bottom), top)
        heights = heights if turn < 2 else (bottom + 3 * top) / 4
        forms = np.empty((len(rows), *2 * [aims.shape[1] + 1]))
        axes = _hulls(aims, bottom, top, heights) if pieces > 1 else None
        for part in sums.batches(len(rows), pieces):
            ends = _ranges(sums, aims[part], bottom[part], top[part], heights[part])
            centers, faces = heights[part, None] * aims[part], chosen[rows[part], None]
            near = None if axes is None else axes[part]
            forms[part] = sums.minorants(centers, *ends, pieces, faces, axes=near)[:, 0]
        high[rows] = np.maximum(_lowered(forms, aims, heights, top), bottom)
        if turn:
            rows = rows[top - high[rows] > _WORTHWHILE * (top - bottom)]
    return high


def reflections(directions: Array) -> Array:
    """For each unit direction, a symmetric orthogonal matrix whose first row it is."""
    signs = np.copysign(1.0, directions[:, :1])
    normals = directions + signs * np.eye(1, directions.shape[1])
    outer = normals[:, :, None] * (normals / (1 + np.abs(directions[:, :1])))[:, None]
    return signs[..., None] * (outer - np.eye(directions.shape[1]))


def _ranges(
    sums: Inequalities, aims: Array, low: Array, high: Array, heights: Array
) -> tuple[Array, Array]:
    """The range of each row's x'(v - height · c) on a slice: it is extreme where v faces ±x."""
    along, sizes, noise = aims @ sums.rows.T, sums.lengths, roundoff(4 * aims.shape[1] + 8)
    across, ends = np.sqrt(sizes**2 * (1 + noise) - along**2), []
    cosines = np.divide(along, sizes, out=np.zeros_like(along), where=sizes > 0)
    for side in -1, 1:
        levels = np.minimum(np.maximum(side * cosines, low[:, None]), high[:, None])
        ends.append(along * (levels - heights[:, None]))
        ends[-1] += side * (across * np.sqrt(1 + noise - levels**2))
    return ends[0], ends[1]


def _hulls(aims: Array, low: Array, high: Array, heights: Array) -> Array:
    """The axes of an ellipsoid about height · c that holds each slice."""
    along = np.maximum(high - heights, heights - low)
    across = np.sqrt(1 + roundoff(4) - np.clip(0, low, high) ** 2)
    loose = np.broadcast_to(np.arange(aims.shape[1]) > 0, aims.shape)
    return reflections(aims) * hulls(along[:, None], across, loose)[:, None]


def _lowered(forms: Array, aims: Array, heights: Array, high: Array) -> Array:
    """The largest h = c'v <= high that a quadratic q(v - height · c) <= 0 leaves in the ball.

    For any μ that makes q + μ(|v|² - 1) convex across c, its least value at each h is a quadratic
    p(h), and members have p(h) <= 0. So where p(high) > 0, `high` falls to the next root.

    The change of coordinates and the eigenvectors take four products of at most dim + 2 steps. The
    moduli of their factors have norms of at most √(dim + 2), and |(v, 1)|² <= 2. That share of p's
    terms comes off its constant.
    """
    count, dim = aims.shape
    change = np.tile(np.eye(dim + 1), (count, 1, 1))
    change[:, :-1, :-1], change[:, :-1, -1] = reflections(aims), -heights[:, None] * aims
    forms = change.mT @ forms @ change
    forms /= np.fmax(lengths(forms.reshape(count, -1)), np.finfo(float).tiny)[:, None, None]
    values, vectors = np.linalg.eigh(forms[:, 1:-1, 1:-1])
    rates, pulls = np.vecmat(forms[:, 0, 1:-1], vectors), np.vecmat(forms[:, -1, 1:-1], vectors)
    prices = _PRICES - values.min(axis=1, initial=0.0)
    products = np.stack([rates**2, rates * pulls, pulls**2], axis=2)
    drops = ((1 / (values[:, None] + prices.T[..., None])) @ products).T
    a = forms[:, 0, 0] + prices - drops[0]
    b = forms[:, 0, -1] - drops[1]
    c = forms[:, -1, -1] - prices - drops[2]
    c -= roundoff(16 * (dim + 2) ** 2) * (1 + prices + drops[0] + drops[2])
    with np.errstate(all="ignore"):
        for _ in range(4):
            slope = a * high + b
            value = (slope + b) * high + c
            root = slope + np.sqrt(slope**2 - a * value)
            steps = np.where(value > 0, np.where(root > 0, value / root, 2.0), 0.0)
            high = np.maximum(high - steps.max(axis=0), -1.0)
    return high
