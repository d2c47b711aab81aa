"""Branch and bound over cones of w = (v, 1), for the set where Hotelling's statistic is small.

Cones cover the points at infinity too, so no box is needed. For any a, a member has
f(w) = a's(w) - √(a'G(w)a) <= 0. This f is concave, so on a cone it is at least the linear function
that agrees with it on the edges. A convex objective is at most its own such function. What is left
is a linear programme with one constraint, whose error is of second order in the cone's angle.
"""

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.hotelling.form import Hotelling, Passing
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.objective import Linear, Radical, root_values
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.tolerance import CANCELLED, FEASIBLE, roundoff
from setgeom.solvers.tree import Cones, branch_and_bound

_NODES = 200_000
_THINNEST = 1e-6
"""The least width that a gap is measured against, as a share of the objective's scale."""


def maximize(test: Hotelling, objective: Linear | Radical, limits: Limits) -> Bounds:
    """Bound each objective over the v that pass the test. `max_nodes` counts cones."""
    count, size = len(objective), len(test.sums)
    if isinstance(objective, Linear):
        linear = homogeneous(objective.directions)
        linear[:, -1] = objective.shifts
        objective = Radical(linear, np.zeros((count, size, size)))
    bounds = Bounds.unknown(count, size - 1)
    for part in blocks(count, 8**size):
        bounds.improve(_search(test, objective[part], limits), part)
    return bounds


def nearest(test: Hotelling, axis: Array, value: float, limits: Limits) -> tuple[Array, Array]:
    """The ends of a stretch of t = axis'v round m = `value` that holds no member, and witnesses.

    The axis has unit length. Turning w so that the flat t = m goes to infinity gives another such
    test, with the coordinate u = m + (1 + m²) / (t - m). A bound on u keeps t away from m.
    """
    across = np.linalg.svd(axis[None])[2][1:]
    plane = np.array([[*(value * axis), 1], [*axis, -value]]) / np.hypot(1, value)
    turn = np.vstack([plane[0], homogeneous(across, 0.0), plane[1]])
    turned = Hotelling(turn @ test.sums, np.einsum("ac,bd,cdij->abij", turn, turn, test.grams))
    signs = np.array([-1.0, 1.0])
    objective = Linear(np.outer(signs, np.eye(len(axis))[0]))
    found = maximize(turned, objective, Limits(limits.rtol / 4, limits.max_nodes))
    members = homogeneous(found.points) @ turn
    with np.errstate(all="ignore"):
        room = (1 + value**2) / (found.upper - signs * value).clip(min=0)
        return value + signs * room, members[:, :-1] / members[:, -1:]


def _search(test: Hotelling, objectives: Radical, limits: Limits) -> Bounds:
    count, size = objectives.linear.shape
    bounds, tolerance = Bounds.unknown(count, size - 1), np.zeros(count)
    anchor, depth = np.eye(size)[-1], test.statistic(np.eye(size)[-1:])[0]

    def escapes(moves: Array) -> Array:
        """A direction that passes the test strictly leads to infinity, either way."""
        return test.statistic(homogeneous(moves, 0.0)) < 1 - CANCELLED

    def examine(cones: Cones) -> Array:
        nonlocal anchor, depth, tolerance
        centers = unit(cones.edges.sum(axis=1))
        worst = test.worst(centers)
        statistics = np.vecdot(worst, centers @ test.sums)
        if statistics.min() < depth:
            anchor, depth = centers[statistics.argmin()], statistics.min()
        upper, guesses = _relax(test, objectives[cones.owners], cones.edges, worst)
        if len(endless := centers[upper == np.inf][:256, :-1]):
            rays.hunt(bounds, objectives, [endless], escapes, is_open=True)
        if depth <= 1:
            top = cones.best(upper)
            _attain(test, objectives, bounds, cones.owners[top], anchor, guesses[top])
            widths = bounds.lower - objectives.lifted(anchor[None])[:, 0] / anchor[-1]
            tolerance = 0.5 * limits.rtol * np.clip(widths, _THINNEST * objectives.scales, 1e300)
        return upper

    cones = Cones.orthants(np.tile(np.eye(size)[::-1], (count, 1, 1)))  # those with w[-1] >= 0
    branch_and_bound(
        cones, examine, bounds, limits, nodes=_NODES, target=lambda _: bounds.lower + tolerance
    )
    rows = bounds.unsettled(2 * tolerance)
    if rows.size and (ball := test.ellipsoid) is not None:
        bounds.cap(_over_ball(objectives.substitute(ball.center, ball.basis)))
    if rows.size and depth <= 1:
        region = Region.of(Passing(test), anchor[:-1] / anchor[-1])
        once, starts = Limits(limits.rtol, 0), bounds.points[rows, None]
        bounds.improve(multistart.maximize(region, objectives[rows], once, starts), rows)
    return bounds


def _over_ball(objectives: Radical) -> Array:
    """Upper bounds over the unit ball, by the triangle inequality."""
    linear, forms = objectives.linear, objectives.forms
    squares = forms[:, -1, -1], np.linalg.eigvalsh(forms[:, :-1, :-1])[:, -1]
    return linear[:, -1] + lengths(linear[:, :-1]) + np.sqrt(np.clip(squares, 0, None)).sum(axis=0)


def _relax(test: Hotelling, objectives: Radical, cones: Array, worst: Array) -> tuple[Array, Array]:
    """For each cone, a bound on the objective and the point of the relaxation that attains it."""
    cut = _cut(test, cones, worst)
    # The extreme rays are an edge i that is kept, mixed with an edge j that is cut off, if any.
    kept, lost = cut[:, :, None] <= 0, cut[:, None] > 0
    first, second = np.where(lost, cut[:, None], 1.0), np.where(lost, -cut[:, :, None], 0.0)
    value, height = (
        first * edges[:, :, None] + second * edges[:, None]
        for edges in (objectives.lifted(cones), cones[..., -1])
    )
    ratio = np.where(height > 0, value / nonzero(height), np.where(value > 0, np.inf, -np.inf))
    ratio = np.where(kept, ratio, -np.inf).reshape(len(cones), -1)
    cone = np.arange(len(cones))
    i, j = np.divmod(ratio.argmax(axis=1), cones.shape[1])
    best = first[cone, 0, j, None] * cones[cone, i] + second[cone, i, j, None] * cones[cone, j]
    return ratio.max(axis=1), best


def _cut(test: Hotelling, cones: Array, worst: Array) -> Array:
    """A lower bound on f at each edge, for a = `worst`.

    An entry of a Gram matrix is at most the root of two on its diagonal. So the terms of a'G(w)a
    add up to at most `roots` squared in size, and those of a's(w) to `sums`.
    """
    size, width = test.sums.shape
    spread = np.einsum("abij,ci,cj->cab", test.grams, worst, worst, optimize=len(cones) > 200)
    entries = np.array([np.abs(test.sums), np.einsum("aaii->ai", test.grams) ** 0.5])
    sums, roots = np.matvec(np.abs(cones), np.abs(worst) @ entries.mT)
    noise = roundoff(width**2 + 2 * size + 4)
    error = np.sqrt(root_values(spread, cones) ** 2 + noise * roots**2)
    return np.matvec(cones, worst @ test.sums.T) - noise * sums - error


def _attain(
    test: Hotelling,
    objectives: Radical,
    bounds: Bounds,
    rows: Array,
    anchor: Array,
    guesses: Array,
) -> None:
    """Offer each objective the members at the edges of the line from `anchor` to its guess."""
    start = anchor / anchor[-1]
    moves = guesses - guesses[:, -1:] * start
    steps = np.nan_to_num(test.crossings(np.broadcast_to(start, moves.shape), moves))
    points = start + homogeneous(steps * (1 - FEASIBLE), 0.0)[..., None] * moves[:, None]
    member = (
        test.statistic(points.reshape(-1, len(start))).reshape(len(rows), -1) <= 1 + 10 * FEASIBLE
    )
    values = np.where(member, objectives[rows].lifted(points), -np.inf)
    found = Bounds.unknown(len(rows), len(start) - 1)
    found.lower = values.max(axis=1)
    found.points = points[np.arange(len(rows)), values.argmax(axis=1), :-1]
    bounds.improve(found, rows)
