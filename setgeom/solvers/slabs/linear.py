"""A ball or cube cut by one self-normalised slab of linear scores, for many slabs at once.

A first stage works on the rows alone, and settles what it can without a matrix for each slab. The
ends that it leaves get one, and are solved by slices in a ball, or by branch and bound in a cube.

A skewed face gives way to the even one of the width that faces the body's own maximiser. The two
differ only beyond the plane where the level is zero. Both hold that plane, and as the body is
convex, no point beyond it is better than the best on it.
"""

from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.bodies import Cube
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous, linear_forms, quadratic_minimum
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.slabs import slices
from setgeom.solvers.slabs.ascent import ascend
from setgeom.solvers.slabs.flat import cut_ball
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.tolerance import FEASIBLE, STRICT, roundoff

_STEPS = 40
_COSTLY = 2e8
"""From this many products for its matrix, a square slab may by default be left a little open."""
_OPEN = 0.009
"""How far open, as a share of an end's distance from the centre."""


class _Ends(NamedTuple):
    """For each end: its direction, its face, and the level of the even face that it sees."""

    directions: Array
    faces: Array
    means: Array


def maximize(cut: Cut, directions: Array, limits: Limits) -> Bounds:
    """Maximise each unit c'v over the body and one face. The directions cycle through the faces."""
    scores, cube = cut.slabs, isinstance(cut.body, Cube)
    assert isinstance(scores, Scores)
    count, dim = directions.shape
    faces = np.arange(count) % len(scores.means)
    uncut = np.copysign(1.0, directions) if cube else directions
    facing = np.vecdot(scores.means[faces], homogeneous(uncut))
    widths = np.where(facing < 0, scores.widths(-np.ones(len(scores.means)))[faces], 1.0)
    ends = _Ends(directions, faces, scores.means[faces] / widths[:, None])

    bounds, share, multipliers = Bounds.unknown(count, dim), 0.05 * limits.rtol, None
    costly = scores.groups is None and len(scores.rows) * (dim + 1) ** 2 > _COSTLY
    if cube or not (cut.is_square and dim):
        bounds, multipliers = _climb(scores, cube, ends, limits.rtol)
    elif costly and limits.max_nodes is None:
        bounds, share = _flatten(scores, ends), max(share, _OPEN)
    bounds.cap(np.abs(directions).sum(axis=1) if cube else lengths(directions))

    doubtful = bounds.unsettled(share * np.clip(bounds.lower, 1e-3, None))
    doubtful = doubtful[np.argsort(faces[doubtful], kind="stable")]
    batch = 2 * max(1, 2**19 // (dim + 1) ** 2)  # both ends of a face, which share its matrix
    for part in blocks(len(doubtful), 1, batch) if doubtful.size else ():
        rows = doubtful[part]
        chosen, position = np.unique(faces[rows], return_inverse=True)
        grams = (scores if len(chosen) == len(scores.means) else scores.faces(chosen)).grams
        found, some = bounds[rows], _Ends(*(field[rows] for field in ends))
        prices = multipliers[rows] if cube and multipliers is not None else None
        _finish(some, grams[position], prices, found, limits)
        bounds.improve(found, rows)
    if scores.ratios is not None:  # a witness beyond the plane moves up to it
        level = np.vecdot(scores.means[faces], homogeneous(bounds.points))
        beyond = np.flatnonzero(level * facing < 0)
        shares = (level[beyond] / (level - facing)[beyond])[:, None]
        points = bounds.points[beyond] + shares * (uncut - bounds.points)[beyond]
        bounds.improve(Bounds.attained(directions[beyond], points), beyond)
    return bounds


def _climb(scores: Scores, cube: bool, ends: _Ends, rtol: float) -> tuple[Bounds, Array]:
    """The tangent ascent, and its multipliers: one for each coordinate, and then the face's.

    The spread is convex, so the ascent moves among members. For multipliers that are not negative,
    c'v is at most L(v) = c'v - Σ body_k (v_k² - 1 / share) - multiplier (level² - spread²) on the
    set. If L's Hessian is below -2 · concavity · I, then L <= L(p) + |L'(p)|² / (4 · concavity).
    """
    directions, faces, means = ends
    count, dim = directions.shape

    def slabs(rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        lifted = homogeneous(points)
        images = scores.paired(faces[rows], lifted) if points.any() else scores.central[faces[rows]]
        spread = np.sqrt(np.vecdot(images, lifted).clip(0))
        slopes = images[:, :-1] / nonzero(spread)[:, None]
        return np.vecdot(means[rows], lifted), spread, means[rows, :-1], slopes

    rounding, starts = roundoff(dim + 8), np.zeros_like(directions)
    points, level, spread, spread_slopes, normals, price, _ = ascend(
        slabs, cube, directions, np.arange(count), starts, steps=_STEPS, margin=rounding, rtol=rtol
    )
    member = np.abs(level) <= spread * (1 + FEASIBLE)
    bounds = Bounds.attained(directions, np.where(member[:, None], points, np.nan))

    multipliers = price.clip(0) / (2 * nonzero(spread))
    pull = directions - price[:, None] * normals
    if cube:
        body, share = np.abs(pull) / 2, 1
    else:
        body, share = np.repeat(lengths(pull)[:, None] / 2, dim, axis=1), max(dim, 1)
    value = np.vecdot(directions, points) - np.vecdot(body, points**2 - 1 / share)
    value -= multipliers * (level**2 - spread**2)
    # Each term is a sum of at most dim + 8 products, of these sizes.
    size = np.vecdot(np.abs(means), np.abs(homogeneous(points)))
    terms = np.vecdot(np.abs(directions), np.abs(points)) + np.vecdot(body, points**2 + 1 / share)
    value += rounding * (terms + 2 * multipliers * (np.abs(level) * size + spread**2))
    slope = level[:, None] * means[:, :-1] - spread[:, None] * spread_slopes
    gradient = directions - 2 * body * points - 2 * multipliers[:, None] * slope
    stiffness, goals = body.min(axis=1, initial=np.inf), np.full(len(scores.means), np.inf)
    bound = (multipliers > 0) & (stiffness > STRICT)
    np.minimum.at(goals, faces[bound], 0.9 * stiffness[bound] / multipliers[bound])
    concavity = stiffness * (1 - rounding) - multipliers * scores.curvature_below(goals)[faces]
    concave = np.flatnonzero(concavity > STRICT)
    bounds.cap(value[concave] + lengths(gradient[concave]) ** 2 / (4 * concavity[concave]), concave)
    return bounds, np.column_stack([body, multipliers])


def _flatten(scores: Scores, ends: _Ends) -> Bounds:
    """Put each face between two planes, from one pass over the rows.

    On the ball, spread² = s + 2b'v + v'Av. The spread is above its tangent at the centre, and for
    any S > 0 it is below (S² + s + 2b'v + |A|) / 2S. Under a plane n'v <= h, any price p >= 0
    gives c'v <= ph + |c - pn|.
    """
    directions, faces, means = ends
    means = means * np.copysign(1, np.vecdot(means, homogeneous(directions)))[:, None]
    slopes, square = scores.central[faces, :-1], scores.central[faces, -1]
    spread, floor = np.sqrt(square), np.full(len(faces), -np.inf)
    rounding = roundoff(directions.shape[1] + 8) * (lengths(means) + spread)
    normals = means[:, :-1] - slopes / nonzero(spread)[:, None]
    points = cut_ball(directions, normals, floor, spread - means[:, -1] - 4 * rounding)[0]
    least = spread + np.vecdot(slopes, points) / nonzero(spread)
    points[~(np.abs(np.vecdot(means, homogeneous(points))) <= least)] = np.nan
    bounds = Bounds.attained(directions, points)

    bend = scores.curvature_below(1.5 * _OPEN * scores.central[:, -1])[faces]
    guess = nonzero(np.sqrt(np.fmax(square + 2 * np.vecdot(slopes, points) + bend, 0)))
    normals = means[:, :-1] - slopes / guess[:, None]
    height = (guess**2 + square + bend) / (2 * guess) - means[:, -1]
    price = np.fmax(cut_ball(directions, normals, floor, height)[1], 0)
    slack = roundoff(directions.shape[1] + 8) * (1 + price * (lengths(normals) + np.abs(height)))
    reach = lengths(directions - price[:, None] * normals)
    bounds.cap(price * (height + rounding) + reach + slack)
    return bounds


def _finish(
    ends: _Ends, grams: Array, prices: Array | None, bounds: Bounds, limits: Limits
) -> None:
    """Narrow `bounds` with the matrix of each face. In a cube, `prices` are the multipliers."""
    directions, _, means = ends
    dim = directions.shape[1]
    if prices is not None:
        forms = means[:, :, None] * means[:, None] - grams
        lagrangian = prices[:, -1, None, None] * forms - linear_forms(directions)
        diagonal = np.column_stack([prices[:, :-1], -prices[:, :-1].sum(axis=1)])
        lagrangian[:, np.arange(dim + 1), np.arange(dim + 1)] += diagonal
        bounds.cap(-quadratic_minimum(lagrangian))
    elif dim:
        bounds.improve(slices.maximize(means, grams, directions, limits.rtol))
    for row in bounds.unsettled(0.5 * limits.rtol * np.clip(bounds.lower, 1e-3, None)):
        body = Quadratics.ball(dim) if prices is None else Quadratics.cube(dim)
        face = Quadratics.curved((np.outer(means[row], means[row]) - grams[row])[None])
        search = Search(Quadratics.joined([body, face]), limits)
        bounds.improve(search.maximize(directions[[row]], bounds[[row]]), [row])
