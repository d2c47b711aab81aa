"""The unit ball cut by one face level² <= spread², solved globally, one slice c'v = t at a time.

Write v = tc + u with u across c. On a slice, the least f = level² - spread² over the ball is a
trust-region problem, which has no duality gap. For any multiplier τ that makes it convex in u,

    g(t) = min over u of f(tc + u) + τ (t² + |u|² - 1)

is a quadratic in t, and no slice with g(t) > 0 holds a member. So from a proved bound on t, the
best τ there proves the next root of g to be a bound too. These fall quadratically to the maximum,
and the slice just under the last holds the witness. One eigendecomposition serves every slice.
"""

from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.secular import on_sphere
from setgeom.solvers.tolerance import FEASIBLE, STRICT, roundoff

_ROUNDS = 40
_UNDER = 1e-3
"""A witness is first sought this share of `rtol` times the slab's width under the bound."""
_NUDGE = 1e-13
"""The least pull along the lowest axis, which moves the hard case to an easy one beside it."""


class _Face(NamedTuple):
    """f = Σ values·y² + 2y'(t·rates + pulls) + (t·slope + offset)² - (t, 1)'corner(t, 1).

    Here u = axes @ y. In the ball, the terms of the level and of the spread add up to at most
    n = |t|·ahead + aside. Rounding moves f by at most error + blur·n², and |v|² by `share`.
    """

    values: Array
    rates: Array
    pulls: Array
    slope: Array
    offset: Array
    corner: Array
    ahead: Array
    aside: Array
    error: Array
    blur: Array
    share: Array


def maximize(means: Array, grams: Array, directions: Array, rtol: float) -> Bounds:
    """Maximise each unit c'v over the ball where (means @ w)² <= w'grams w, with w = (v, 1)."""
    count = len(directions)
    face, axes = _diagonalize(means, grams, directions)
    tops, heights, places = np.ones(count), np.full(count, np.nan), np.zeros_like(directions)
    spread = np.sqrt(np.abs(grams[:, -1, -1]))
    under = _UNDER * rtol * np.clip(nonzero(spread) / nonzero(np.abs(face.slope)), STRICT, 1)
    under += roundoff(4)
    # The first probe is only a guess: where the face would lie if its spread were constant.
    rows, probes = np.arange(count), (spread - face.offset * np.sign(face.slope))
    probes, part = np.clip(probes / nonzero(np.abs(face.slope)), -0.9, 0.9), face
    for step in range(_ROUNDS):
        points, shifts, least = _slice(part, probes)
        held = least <= 0
        heights[rows[held]], places[rows[held]] = probes[held], points[held]
        drops = _drop(part, tops[rows], shifts)
        tops[rows] -= drops
        if step:
            under[rows] *= np.where(drops < under[rows], 4, 1)
        probes = tops[rows] - under[rows]
        going = ~(heights[rows] >= probes) & (probes > -1) & ~(held & bool(step))
        if not going.any():
            break
        if not going.all():
            rows, probes, part = rows[going], probes[going], _Face(*(f[going] for f in part))
    points = heights[:, None] * directions + np.matvec(axes, places)
    points /= np.maximum(lengths(points), 1)[:, None]
    # The ball's own maximiser, and a centre that is all there is, lie on no slice with any room.
    tried = np.array([directions, points, np.zeros_like(points)])
    member = holds(means, grams, tried)
    tried[~member] = np.nan
    bounds = Bounds.attained(directions, tried[member.argmax(axis=0), np.arange(count)])
    bounds.cap(np.where(tops < -1 - face.share, -np.inf, tops))
    return bounds


def holds(means: Array, grams: Array, points: Array) -> Array:
    """Whether each point lies in its face."""
    lifted = homogeneous(points)
    squares = np.vecdot(lifted, np.matvec(grams, lifted))
    return np.vecdot(means, lifted) ** 2 <= squares * (1 + FEASIBLE)


def _diagonalize(means: Array, grams: Array, directions: Array) -> tuple[_Face, Array]:
    """The faces along the eigenvectors of their parts across c, and those axes.

    The axis c stays among them with the value zero, and takes up what a point inside the ball
    leaves of the radius. What the eigenvectors leave off the diagonal is measured.
    """
    count, dim = directions.shape
    index = np.arange(dim)
    across = -directions[:, :, None] * directions[:, None]
    across[:, index, index] += 1
    slope, offset = np.vecdot(means[:, :-1], directions), means[:, -1]
    tilts = means[:, :-1] - slope[:, None] * directions
    squares, center = grams[:, :-1, :-1], grams[:, :-1, -1]
    block = tilts[:, :, None] * tilts[:, None] - across @ squares @ across
    values, vectors = np.linalg.eigh(block)
    rest, overlap = vectors.mT @ block @ vectors, vectors.mT @ vectors
    rest[:, index, index] -= values
    overlap[:, index, index] -= 1
    axes, image = across @ vectors, np.matvec(squares, directions)
    turned = np.vecmat(tilts, vectors)
    rates = slope[:, None] * turned - np.vecmat(image, axes)
    pulls = offset[:, None] * turned - np.vecmat(center, axes)
    corner = np.column_stack(
        [np.vecdot(image, directions), np.vecdot(center, directions), grams[:, -1, -1]]
    )
    # Each entry is a product of a few factors, whose moduli have 2-norms of at most √dim. The
    # entries of a Gram matrix are at most the products of the `roots` of its diagonal.
    share = roundoff(4 * dim + 16) * dim + _norms(overlap)
    roots = np.sqrt(np.abs(np.diagonal(grams, axis1=1, axis2=2)))
    ahead = np.abs(slope) + np.vecdot(roots[:, :-1], np.abs(directions))
    aside = lengths(tilts) + np.abs(offset) + lengths(np.vecmat(roots[:, :-1], np.abs(across)))
    aside = nonzero(aside + roots[:, -1])
    # Splitting v into tc + u moves each by at most δ, and 2δn <= δ·aside + δn² / aside.
    moved = roundoff(2 * dim + 8) * (lengths(means) + lengths(roots))
    error, blur = 2 * _norms(rest) + moved * (aside + moved), share + moved / aside
    parts = values, rates, pulls, slope, offset, corner
    return _Face(*parts, ahead, aside, error, blur, share), axes


def _slice(face: _Face, heights: Array) -> tuple[Array, Array, Array]:
    """The y that minimises f on each slice of the ball, its τ + values[0], and f there."""
    values, pulls = face.values, heights[:, None] * face.rates + face.pulls
    radii = np.sqrt((1 - heights) * (1 + heights))[:, None]
    scaled = -pulls / radii
    nudge = _NUDGE * nonzero(np.abs(values[:, 0]) + np.abs(face.corner[:, 2]))
    scaled[:, 0] = np.copysign(np.maximum(np.abs(scaled[:, 0]), nudge), scaled[:, 0])
    gaps = values - values[:, :1]
    points, shifts = on_sphere(scaled, gaps, (np.abs(scaled) - gaps).max(axis=1))
    points *= radii
    return points, shifts, np.vecdot(points, values * points + 2 * pulls) + _axial(face, heights)[0]


def _axial(face: _Face, heights: Array) -> tuple[Array, Array, Array]:
    """f at u = 0 and t = heights - x, as c0 + 2 c1 x + c2 x²."""
    square, cross, constant = face.corner.T
    level, rate = heights * face.slope + face.offset, heights * square + cross
    value = level**2 - heights * (rate + cross) - constant
    return value, rate - level * face.slope, face.slope**2 - square


def _drop(face: _Face, tops: Array, shifts: Array) -> Array:
    """How far under `tops` g is proved positive, for τ = shifts - values[0] or else zero.

    A middle coefficient's terms are at most the mean of the outer two's, which so pay for all.
    """
    lowest, blur, share = face.values[:, 0], face.blur, face.share
    shifts = np.maximum(shifts, lowest)
    multipliers, poles = shifts - lowest, face.values - lowest[:, None] + shifts[:, None]
    pulls = tops[:, None] * face.rates + face.pulls
    first, second = np.vecdot(pulls, pulls / poles), np.vecdot(face.rates, face.rates / poles)
    c0, c1, c2 = _axial(face, tops)
    c0 += multipliers * (tops**2 - 1) - first - face.error
    c0 -= 4 * blur * (np.abs(tops) * face.ahead + face.aside) ** 2 + 4 * share * (
        multipliers + first
    )
    c1 += np.vecdot(pulls, face.rates / poles) - multipliers * tops
    c2 += multipliers - second - 4 * blur * face.ahead**2 - 4 * share * (multipliers + second)
    room = c1**2 - c0 * c2
    with np.errstate(all="ignore"):
        roots = np.where(c1 < 0, c0 / (np.sqrt(room) - c1), (np.sqrt(room) + c1) / -c2)
    roots[(room < 0) | (c1 >= 0) & (c2 >= 0)] = 3.0  # past the far side of the ball
    return np.where(c0 > 0, np.fmax(roots, 0), 0.0)


def _norms(stack: Array) -> Array:
    return np.sqrt(np.einsum("bij,bij->b", stack, stack))
