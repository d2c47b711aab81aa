"""A ball or cube cut by one self-normalised slab of linear scores, for many slabs at once.

The spread is convex, so the tangent ascent moves among members. Its multipliers prove its end the
best whenever they make the Lagrangian concave. The few that do not go on to branch and bound.
"""

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous, linear_forms, quadratic_minimum
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.slabs.ascent import ascend
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.tolerance import FEASIBLE, STRICT, roundoff

_STEPS = 40


def maximize(scores: Scores, cube: bool, directions: Array, limits: Limits) -> Bounds:
    """Maximise each unit c'v over the body and one face. The directions cycle through the faces.

    For multipliers that are not negative, c'v is at most the Lagrangian
    L(v) = c'v - Σ body_k (v_k² - 1 / share) - multiplier (level² - spread²) on the set. If the
    Hessian of L is below -2 · concavity · I, then L <= L(p) + |L'(p)|² / (4 · concavity) for any p.

    A skewed face gives way to the even one of the width that faces the body's own maximiser. The
    two differ only beyond the plane where the level is zero. Both hold that plane, and as the body
    is convex, no point beyond it is better than the best on it.
    """
    count, dim = directions.shape
    faces = np.arange(count) % len(scores.means)
    uncut = np.copysign(1.0, directions) if cube else directions
    facing = np.vecdot(scores.means[faces], homogeneous(uncut))
    widths = np.where(facing < 0, scores.widths(-np.ones(len(scores.means)))[faces], 1.0)
    means = scores.means[faces] / widths[:, None]

    def slabs(rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        lifted = homogeneous(points)
        if points.any():
            images = scores.paired(faces[rows], lifted)
        else:  # both ends of a face start at the centre
            chosen, position = np.unique(faces[rows], return_inverse=True)
            images = scores.paired(chosen, lifted[: len(chosen)])[position]
        spread = np.sqrt(np.vecdot(images, lifted).clip(0))
        slopes = images[:, :-1] / nonzero(spread)[:, None]
        return np.vecdot(means[rows], lifted), spread, means[rows, :-1], slopes

    rounding, starts = roundoff(dim + 8), np.zeros_like(directions)
    rows = np.arange(count)
    points, level, spread, spread_slopes, normals, price, _ = ascend(
        slabs, cube, directions, rows, starts, steps=_STEPS, margin=rounding, rtol=limits.rtol
    )
    member = np.abs(level) <= spread * (1 + FEASIBLE)
    bounds = Bounds.attained(directions, np.where(member[:, None], points, np.nan))
    bounds.cap(np.abs(directions).sum(axis=1) if cube else lengths(directions))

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

    tolerance = 0.05 * limits.rtol * np.clip(bounds.lower, 1e-3, None)
    doubtful = bounds.unsettled(tolerance)
    doubtful = doubtful[np.argsort(faces[doubtful], kind="stable")]
    for part in blocks(len(doubtful), (dim + 1) ** 2, budget=2**20) if doubtful.size else ():
        rows = doubtful[part]
        chosen, position = np.unique(faces[rows], return_inverse=True)
        forms = means[rows, :, None] * means[rows, None] - scores.faces(chosen).grams[position]
        lagrangian = multipliers[rows, None, None] * forms - linear_forms(directions[rows])
        diagonal = np.column_stack([body[rows], -body[rows].sum(axis=1) / share])
        lagrangian[:, np.arange(dim + 1), np.arange(dim + 1)] += diagonal
        bounds.cap(-quadratic_minimum(lagrangian), rows)
        for row, form in zip(rows, forms, strict=True):
            if bounds.gap[row] > 10 * tolerance[row]:
                shape = Quadratics.cube(dim) if cube else Quadratics.ball(dim)
                search = Search(Quadratics.joined([shape, Quadratics.curved(form[None])]), limits)
                bounds.improve(search.maximize(directions[[row]], bounds[[row]]), [row])
    if scores.ratios is not None:  # a witness beyond the plane moves up to it
        level = np.vecdot(scores.means[faces], homogeneous(bounds.points))
        beyond = np.flatnonzero(level * facing < 0)
        shares = (level[beyond] / (level - facing)[beyond])[:, None]
        points = bounds.points[beyond] + shares * (uncut - bounds.points)[beyond]
        bounds.improve(Bounds.attained(directions[beyond], points), beyond)
    return bounds
