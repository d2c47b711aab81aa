"""A ball or cube cut by one self-normalised slab of linear scores, for many slabs at once.

A first stage works on the rows alone, and settles what it can without a matrix for each slab. The
ends that it leaves get one, and are solved by slices in a ball, or by branch and bound in a cube.

A skewed face gives way to the even one of the width that faces the body's own maximiser. The two
differ only beyond the plane where the level is zero. Both hold that plane, and as the body is
convex, no point beyond it is better than the best on it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers.bodies import Cube
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous, linear_forms, quadratic_minimum
from setgeom.solvers.objective import Linear
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.slabs import slices
from setgeom.solvers.slabs.ascent import Slabs, ascend
from setgeom.solvers.slabs.flat import under
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.sketch import Sketch
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.tolerance import SINGLE, STRICT, roundoff

_STEPS = 40
_SKETCHED = 3e-6
"""The `rtol` of the ascent in single precision."""
_CONCAVE = 0.02
"""The share of the body's curvature that a proof asks the slab to leave."""
_FEW = 1e6
"""Up to this many ends times dim³, eigendecompositions cost less than the ascent's steps."""
_NARROW, _TALL = 48, 10
"""They do for any number of ends up to this dim, given this many rows for each dim²."""
_COSTLY = 2e8
"""From this many products for its matrix, a square slab may by default be left a little open."""
_OPEN = 0.009
"""How far open, as a share of an end's distance from the centre."""


class _Ends(NamedTuple):
    """For each end: its direction, its face, and the level of the even face that it sees."""

    directions: Array
    faces: Array
    means: Array

    def at(self, rows: Array) -> "_Ends":
        return _Ends(*(field[rows] for field in self))


def relaxed(cut: Cut, directions: Array, limits: Limits) -> Bounds:
    """Bound each unit c'v over the body and all its faces, by the one face that is most square."""
    scores = cut.slabs
    assert isinstance(scores, Scores)
    faces = np.abs(directions @ unit(scores.means[:, :-1]).T).argmax(axis=1)
    bounds = maximize(cut, directions, limits, faces)
    others = scores.excess(np.nan_to_num(bounds.points))
    others[np.arange(len(faces)), faces] = 0.0
    outside = (others > 0).any(axis=1)
    bounds.lower[outside], bounds.points[outside] = -np.inf, np.nan
    return bounds


def maximize(cut: Cut, directions: Array, limits: Limits, faces: Array | None = None) -> Bounds:
    """Maximise each unit c'v over the body and one face. By default they take them in turn."""
    scores, cube = cut.slabs, isinstance(cut.body, Cube)
    assert isinstance(scores, Scores)
    count, dim = directions.shape
    faces = np.arange(count) % len(scores.means) if faces is None else faces
    uncut = np.copysign(1.0, directions) if cube else directions
    facing = np.vecdot(scores.means[faces], homogeneous(uncut))
    widths = np.where(facing < 0, scores.widths(-np.ones(len(scores.means)))[faces], 1.0)
    ends = _Ends(directions, faces, scores.means[faces] / widths[:, None])

    bounds, share = Bounds.unknown(count, dim), 0.5 * limits.rtol
    sketch = Sketch(scores, slow=cut.is_square)
    bounds.cap(np.abs(directions).sum(axis=1) if cube else lengths(directions))
    square = cut.is_square and not cube and dim > 0
    costly = scores.groups is None and len(scores.rows) * (dim + 1) ** 2 > _COSTLY
    if square and costly and limits.max_nodes is None:
        bounds.improve(_flatten(sketch, ends))
        share = max(share, _OPEN)
    prices = np.zeros((count, dim + 1))
    direct = count * dim**3 <= _FEW or (dim <= _NARROW and len(scores.rows) >= _TALL * dim**2)
    if (rows := _doubtful(bounds, share)).size and not (square and direct):
        found, prices[rows] = _climb(sketch, cube, ends.at(rows), limits.rtol)
        bounds.improve(found, rows)
    left = _doubtful(bounds, share)
    left = left[np.argsort(faces[left], kind="stable")]
    batch = 2 * max(1, 2**17 // (dim + 1) ** 2)  # both ends of a face, which share its matrix
    for part in blocks(len(left), 1, batch) if left.size else ():
        rows = left[part]
        chosen, position = np.unique(faces[rows], return_inverse=True)
        found, grams = bounds[rows], scores.some_grams(chosen)[position]
        _finish(ends.at(rows), cube, grams, prices[rows], found, limits)
        bounds.improve(found, rows)
    if scores.ratios is not None:  # a witness beyond the plane moves up to it
        level = np.vecdot(scores.means[faces], homogeneous(bounds.points))
        beyond = np.flatnonzero(level * facing < 0)
        shares = (level[beyond] / (level - facing)[beyond])[:, None]
        points = bounds.points[beyond] + shares * (uncut - bounds.points)[beyond]
        bounds.improve(Bounds.attained(directions[beyond], points), beyond)
    return bounds


def _climb(sketch: Sketch, cube: bool, ends: _Ends, rtol: float) -> tuple[Bounds, Array]:
    """The tangent ascent, and its multipliers: one for each coordinate, and then the face's.

    If the Hessian of a Lagrangian L is below -2 · concavity · I, then for any point p,
    L <= L(p) + |L'(p)|² / (4 · concavity). So an ascent on the sketch may supply p. Where that is
    too rough, one in full precision goes on from there.
    """
    scores, (count, dim) = sketch.scores, ends.directions.shape
    bounds, prices = Bounds.unknown(count, dim), np.zeros((count, dim + 1))
    rows, points, rounding = np.arange(count), np.zeros((count, dim)), roundoff(dim + 8)
    curvature = None
    for paired, aim, short in (
        (sketch.paired, max(rtol, _SKETCHED), 16 * SINGLE),
        (scores.paired, rtol / 10, rounding),
    ):
        slabs, some = _slabs(paired, ends), ends.at(rows)
        climb = partial(ascend, steps=_STEPS, margin=rounding, rtol=aim, short=short)
        points = climb(slabs, cube, Linear(ends.directions), rows, points).points
        state = _slabs(scores.paired, ends)(rows, points)
        found, price, pull = _tangent_cut(cube, some.directions, points, *state)
        bounds.improve(found, rows)
        multipliers = price / (2 * nonzero(state[1]))
        body = np.abs(pull) / 2 if cube else np.repeat(lengths(pull)[:, None] / 2, dim, axis=1)
        prices[rows], stiffness = np.column_stack([body, multipliers]), body.min(1, initial=np.inf)
        if curvature is None:
            goals, tight = np.full(len(scores.means), np.inf), multipliers > 0
            tight &= stiffness > STRICT
            goal = (1 - _CONCAVE) * stiffness[tight] / multipliers[tight]
            np.minimum.at(goals, some.faces[tight], goal)
            curvature = sketch.curvature_below(goals, scores.widest[:, :-1])
        bends = np.where(multipliers > 0, curvature[some.faces], 0.0)
        concavity = stiffness * (1 - rounding) - multipliers * bends
        value, slope = _lagrangian(cube, some, prices[rows], points, *state)
        concave = concavity > STRICT
        rows, points = rows[concave], points[concave]
        bounds.cap(value[concave] + slope[concave] ** 2 / (4 * concavity[concave]), rows)
        if not (going := _doubtful(bounds[rows], rtol / 2)).size:
            break
        rows, points = rows[going], points[going]
    return bounds, prices


def _slabs(paired: Callable[[Array, Array], Array], ends: _Ends) -> Slabs:
    """The ends' slabs as the ascent sees them, where `paired` gives each G_j w."""

    def slabs(rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        faces, means, lifted = ends.faces[rows], ends.means[rows], homogeneous(points)
        images = paired(faces, lifted)
        spread = np.sqrt(np.maximum(np.vecdot(images, lifted), 0))
        slopes = images[:, :-1] / nonzero(spread)[:, None]
        return np.vecdot(means, lifted), spread, means[:, :-1], slopes

    return slabs


def _tangent_cut(
    cube: bool, directions: Array, points: Array, *state: Array
) -> tuple[Bounds, Array, Array]:
    """The best member under each face's tangent at a point, its price p, and c - p · normal.

    The spread is convex, so it is at least its tangent.
    """
    level, spread, rates, slopes = state
    uncut = np.copysign(1.0, directions) if cube else directions
    side = np.copysign(1, level + np.vecdot(rates, uncut - points))
    normals = side[:, None] * rates - slopes
    sizes = np.vecdot(np.abs(rates) + np.abs(slopes), np.abs(points) + np.abs(uncut)) + spread
    room = spread - side * level - roundoff(points.shape[1] + 8) * sizes
    moved, price = under(cube, directions, normals, np.vecdot(normals, points) + room)
    moves, price = moved - points, np.fmax(price, 0)
    held = np.abs(level + np.vecdot(rates, moves)) <= spread + np.vecdot(slopes, moves)
    moved[~held] = np.where((np.abs(level) <= spread)[~held, None], points[~held], np.nan)
    return Bounds.attained(directions, moved), price, directions - price[:, None] * normals


def _lagrangian(
    cube: bool, ends: _Ends, prices: Array, points: Array, *state: Array
) -> tuple[Array, Array]:
    """A bound on L at each point, and the length of its gradient there.

    L(v) = c'v - Σ body_k (v_k² - share) - multiplier (level² - spread²) is at least c'v on the set,
    where the share is 1 in a cube, and 1 / dim in a ball.
    """
    (level, spread, rates, slopes), directions, dim = state, ends.directions, points.shape[1]
    body, multipliers, share = prices[:, :-1], prices[:, -1], 1 if cube else 1 / max(dim, 1)
    value = np.vecdot(directions, points) - np.vecdot(body, points**2 - share)
    value -= multipliers * (level**2 - spread**2)
    # Each term is a sum of at most dim + 8 products, of these sizes.
    size = np.vecdot(np.abs(ends.means), np.abs(homogeneous(points)))
    terms = np.vecdot(np.abs(directions), np.abs(points)) + np.vecdot(body, points**2 + share)
    value += roundoff(dim + 8) * (terms + 2 * multipliers * (np.abs(level) * size + spread**2))
    slope = level[:, None] * rates - spread[:, None] * slopes
    return value, lengths(directions - 2 * body * points - 2 * multipliers[:, None] * slope)


def _flatten(sketch: Sketch, ends: _Ends) -> Bounds:
    """Put each face between two planes, from one pass over the rows.

    On the ball, spread² = s + 2b'v + v'Av. The spread is above its tangent at the centre, and for
    any S > 0 it is below (S² + s + 2b'v + |A|) / 2S. Under a plane n'v <= h, any price p >= 0
    gives c'v <= ph + |c - pn|.
    """
    scores, (directions, faces, means) = sketch.scores, ends
    rows, center = np.arange(len(faces)), np.zeros_like(directions)
    state = _slabs(lambda faces, _: scores.central[faces], ends)(rows, center)
    bounds = _tangent_cut(False, directions, center, *state)[0]
    means = means * np.copysign(1, np.vecdot(means, homogeneous(directions)))[:, None]
    slopes, square = scores.central[faces, :-1], scores.central[faces, -1]
    square = square + sketch.curvature_below(1.5 * _OPEN * scores.central[:, -1])[faces]
    known = np.isfinite(square)
    square[~known] = 0.0
    guess = nonzero(np.sqrt(np.fmax(square + 2 * np.vecdot(slopes, bounds.points), 0)))
    normals, top = means[:, :-1] - slopes / guess[:, None], (guess**2 + square) / (2 * guess)
    height = top - means[:, -1]
    price = np.fmax(under(False, directions, normals, height)[1], 0)
    terms = 1 + price * (lengths(means) + lengths(slopes) / guess + top)
    reach = lengths(directions - price[:, None] * normals)
    ceiling = price * height + reach + roundoff(directions.shape[1] + 8) * terms
    bounds.cap(np.where(known, ceiling, np.inf))
    return bounds


def _finish(
    ends: _Ends, cube: bool, grams: Array, prices: Array, bounds: Bounds, limits: Limits
) -> None:
    """Narrow `bounds` with the matrix of each face, and any multipliers from the ascent."""
    directions, _, means = ends
    dim = directions.shape[1]
    if prices.any():
        forms = means[:, :, None] * means[:, None] - grams
        lagrangian = prices[:, -1, None, None] * forms - linear_forms(directions)
        total = prices[:, :-1].sum(axis=1) if cube else prices[:, 0]
        lagrangian[:, np.arange(dim + 1), np.arange(dim + 1)] += np.c_[prices[:, :-1], -total]
        bounds.cap(-quadratic_minimum(lagrangian))
    if dim and not cube and (rows := _doubtful(bounds, limits.rtol / 2)).size:
        bounds.improve(
            slices.maximize(means[rows], grams[rows], directions[rows], limits.rtol), rows
        )
    for row in bounds.unsettled(0.5 * limits.rtol * np.clip(bounds.lower, 1e-3, None)):
        body = Quadratics.cube(dim) if cube else Quadratics.ball(dim)
        face = Quadratics.curved((np.outer(means[row], means[row]) - grams[row])[None])
        search = Search(Quadratics.joined([body, face]), limits)
        found = search.maximize(directions[[row]], bounds[[row]])
        if not cube:  # the search's tolerance is wide beside a very thin slab
            found.lower[~slices.holds(means[row], grams[row], found.points)] = -np.inf
        bounds.improve(found, [row])


def _doubtful(bounds: Bounds, share: float) -> Array:
    """The ends whose gap is over a share of their distance from the centre, and so of the width."""
    return bounds.unsettled(share * np.clip(bounds.lower, 1e-4, None))
