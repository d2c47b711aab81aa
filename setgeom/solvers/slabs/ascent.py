"""A ball or cube cut by one self-normalised slab, for many slabs at once.

The spread is convex, so its tangent gives a flat cut that keeps only members. Cutting, solving in
closed form and taking the tangent again climbs to a stationary point. Its multipliers prove it the
best whenever they make the Lagrangian concave. The few that do not go on to branch and bound.
"""

import numpy as np

from setgeom.arrays import EPSILON, Array, blocks, lengths, nonzero
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous, linear_forms, quadratic_minimum
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.slabs.flat import cut_ball, cut_cube
from setgeom.solvers.slabs.form import Scores

_ITERATIONS = 40


def maximize(scores: Scores, cube: bool, directions: Array, limits: Limits) -> Bounds:
    """Maximise each unit c'v over the body and one face. The directions cycle through the faces."""
    count, dim = directions.shape
    faces = np.arange(count) % len(scores.means)
    points, images, multipliers, pull = _ascend(scores, cube, directions, faces, limits.rtol)
    lifted = homogeneous(points)
    level = np.vecdot(scores.means[faces], lifted)
    square = np.vecdot(images, lifted)
    member = level**2 <= square * (1 + 1e-12)
    bounds = Bounds.attained(directions, np.where(member[:, None], points, np.nan))
    bounds.cap(np.abs(directions).sum(axis=1) if cube else lengths(directions))

    # The Lagrangian is c'v - Σ body_k (v_k² - 1/share) - multiplier (level² - spread²).
    if cube:
        body, share = np.abs(pull) / 2, 1
    else:
        body, share = np.repeat(lengths(pull)[:, None] / 2, dim, axis=1), max(dim, 1)
    value = np.vecdot(directions, points) - np.vecdot(body, points**2 - 1 / share)
    value -= multipliers * (level**2 - square)
    slope = (level[:, None] * scores.means[faces] - images)[:, :-1]
    gradient = directions - 2 * body * points - 2 * multipliers[:, None] * slope
    stiffness, goals = body.min(axis=1, initial=np.inf), np.full(len(scores.means), np.inf)
    bound = (multipliers > 0) & (stiffness > 1e-9)
    np.minimum.at(goals, faces[bound], 0.9 * stiffness[bound] / multipliers[bound])
    concavity = stiffness - multipliers * scores.curvature_below(goals)[faces]
    concave = np.flatnonzero(concavity > 1e-9)
    bounds.cap(value[concave] + lengths(gradient[concave]) ** 2 / (4 * concavity[concave]), concave)

    tolerance = 0.05 * limits.rtol * np.clip(bounds.lower, 1e-3, None)
    doubtful = bounds.unsettled(tolerance)
    doubtful = doubtful[np.argsort(faces[doubtful], kind="stable")]
    for part in blocks(len(doubtful), (dim + 1) ** 2, budget=2**20) if doubtful.size else ():
        rows = doubtful[part]
        chosen, position = np.unique(faces[rows], return_inverse=True)
        forms = scores.faces(chosen).forms[position]
        lagrangian = multipliers[rows, None, None] * forms - linear_forms(directions[rows])
        diagonal = np.column_stack([body[rows], -body[rows].sum(axis=1) / share])
        lagrangian[:, np.arange(dim + 1), np.arange(dim + 1)] += diagonal
        bounds.cap(-quadratic_minimum(lagrangian), rows)
        for row, form in zip(rows, forms, strict=True):
            if bounds.gap[row] > 10 * tolerance[row]:
                shape = Quadratics.cube(dim) if cube else Quadratics.ball(dim)
                search = Search(Quadratics.joined([shape, Quadratics.curved(form[None])]), limits)
                bounds.improve(search.maximize(directions[[row]], bounds[[row]]), [row])
    return bounds


def _ascend(
    scores: Scores, cube: bool, directions: Array, faces: Array, rtol: float
) -> tuple[Array, Array, Array, Array]:
    """Return the points, their G w, the faces' multipliers and the pull that the body resists."""
    cut = cut_cube if cube else cut_ball
    count = len(directions)
    points, pull, multipliers = np.zeros_like(directions), directions.copy(), np.zeros(count)
    images = scores.paired(np.arange(len(scores.means)), homogeneous(points[: len(scores.means)]))
    images, means = images[faces], scores.means[faces]
    unbound = np.full(count, -np.inf)
    free = cut(directions, np.zeros_like(directions), unbound, -unbound)[0]
    means = means * np.copysign(1, np.vecdot(means, homogeneous(free)))[:, None]
    active = np.arange(count)
    for _ in range(_ITERATIONS):
        image = images[active]
        spread = nonzero(np.sqrt(np.vecdot(image, homogeneous(points[active])).clip(0)))
        tangent = means[active] - image / spread[:, None]
        ceiling = -tangent[:, -1] * (1 - 1e-11) - 8 * EPSILON * np.abs(tangent).sum(axis=1)
        moved, price = cut(directions[active], tangent[:, :-1], unbound[active], ceiling)
        lost = np.isnan(moved).any(axis=1)
        moved[lost], price[lost] = points[active[lost]], 0.0
        step = lengths(moved - points[active])
        points[active], multipliers[active] = moved, np.maximum(price, 0) / (2 * spread)
        pull[active] = directions[active] - price[:, None] * tangent[:, :-1]
        images[active] = scores.paired(faces[active], homogeneous(moved))
        active = active[step**2 > 0.05 * rtol]
        if not active.size:
            break
    return points, images, multipliers, pull
