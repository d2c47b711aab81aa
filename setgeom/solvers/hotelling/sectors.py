"""Branch and bound over cones of w = (v, 1), for the set where Hotelling's statistic is small.

Cones cover the points at infinity too, so no box is needed. For any a, a member has
f(w) = a's(w) - √(a'G(w)a) <= 0. This f is concave, so on a cone it is at least the linear function
that agrees with it on the edges. A convex objective is at most its own such function. What is left
is a linear programme with one constraint, whose error is of second order in the cone's angle.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.hotelling.form import Hotelling
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.smooth import multistart

MAX_DIM = 12
"""The search starts from 2^dim cones."""
_LEVELS = 400


@dataclass(frozen=True, eq=False)
class Objectives:
    """The convex functions linear[j] @ w + √(w'forms[j]w)."""

    linear: Array
    forms: Array

    def __getitem__(self, rows: Array | list[int] | slice) -> "Objectives":
        return Objectives(self.linear[rows], self.forms[rows])

    def __call__(self, points: Array) -> Array:
        """Function j at each of the points[j], or at the same points for all j."""
        return np.matvec(points, self.linear) + _roots(self.forms, points)

    def ceiling(self, frame: Frame) -> Array:
        """Upper bounds over the unit ball of a frame, by the triangle inequality."""
        spread = np.linalg.eigvalsh(frame.basis.T @ self.forms[:, :-1, :-1] @ frame.basis)[:, -1]
        middle = self(homogeneous(frame.center)[None])[:, 0]
        return middle + frame.scale(self.linear[:, :-1]) + np.sqrt(spread.clip(0))

    @property
    def scales(self) -> Array:
        """How much each function varies over the unit ball of v."""
        return lengths(self.linear[:, :-1]) + np.trace(self.forms, axis1=1, axis2=2) ** 0.5


def maximize(test: Hotelling, objectives: Objectives, limits: Limits) -> Bounds:
    """Bound each objective over the v that pass the test. `max_nodes` counts cones."""
    count, size = objectives.linear.shape
    bounds = Bounds.unknown(count, size - 1)
    for part in blocks(count, 8**size):
        bounds.improve(_search(test, objectives[part], limits), part)
    return bounds


def _search(test: Hotelling, objectives: Objectives, limits: Limits) -> Bounds:
    count, size = objectives.linear.shape
    signs = homogeneous(np.array(list(product((-1.0, 1.0), repeat=size - 1))))
    cones = np.tile(signs[:, None] * np.eye(size), (count, 1, 1))
    owner = np.repeat(np.arange(count), len(signs))
    bounds = Bounds.unknown(count, size - 1)
    anchor, depth = np.eye(size)[-1], test.statistic(np.eye(size)[-1:])[0]
    proved, spent, tolerance = np.full(count, -np.inf), np.zeros(count), np.zeros(count)
    for level in range(_LEVELS if count else 0):
        centers = unit(cones.sum(axis=1))
        worst = test.worst(centers)
        statistics = np.vecdot(worst, centers @ test.sums)
        if statistics.min() < depth:
            anchor, depth = centers[statistics.argmin()], statistics.min()
        upper, guesses = _relax(test, objectives[owner], cones, worst)
        _escape(test, objectives, bounds, centers[upper == np.inf][:256])
        if depth <= 1:
            order = np.lexsort((upper, owner))
            top = order[np.append(np.diff(owner[order]) > 0, True)]
            _attain(test, objectives, bounds, owner[top], anchor, guesses[top])
            tolerance = bounds.lower - objectives(anchor[None])[:, 0] / anchor[-1]
            tolerance = 0.5 * limits.rtol * np.clip(tolerance, 1e-6 * objectives.scales, 1e300)
        spent += np.bincount(owner, minlength=count)
        done = upper <= (bounds.lower + tolerance)[owner]
        done |= (spent >= limits.nodes(200_000))[owner] | (level == _LEVELS - 1)
        np.maximum.at(proved, owner[done], upper[done])
        if done.all():
            break
        cones, owner = _bisect(cones[~done]), np.tile(owner[~done], 2)
    bounds.cap(proved)
    rows = bounds.unsettled(2 * tolerance)
    if rows.size and test.ellipsoid is not None:
        bounds.cap(objectives.ceiling(test.ellipsoid))
    if rows.size and depth <= 1:
        guesses = np.array([_climb(test, objectives[[row]], bounds.points[row]) for row in rows])
        _attain(test, objectives, bounds, rows, anchor, guesses)
    return bounds


def _relax(
    test: Hotelling, objectives: Objectives, cones: Array, worst: Array
) -> tuple[Array, Array]:
    """For each cone, a bound on the objective and the point of the relaxation that attains it."""
    spread = np.einsum("abij,ci,cj->cab", test.grams, worst, worst, optimize=len(cones) > 200)
    cut = np.matvec(cones, worst @ test.sums.T) - _roots(spread, cones) * (1 + 1e-12)
    # The extreme rays are an edge i that is kept, mixed with an edge j that is cut off, if any.
    kept, lost = cut[:, :, None] <= 0, cut[:, None] > 0
    first, second = np.where(lost, cut[:, None], 1.0), np.where(lost, -cut[:, :, None], 0.0)
    value, height = (
        first * edges[:, :, None] + second * edges[:, None]
        for edges in (objectives(cones), cones[..., -1])
    )
    ratio = np.where(height > 0, value / nonzero(height), np.where(value > 0, np.inf, -np.inf))
    ratio = np.where(kept, ratio, -np.inf).reshape(len(cones), -1)
    cone = np.arange(len(cones))
    i, j = np.divmod(ratio.argmax(axis=1), cones.shape[1])
    best = first[cone, 0, j, None] * cones[cone, i] + second[cone, i, j, None] * cones[cone, j]
    return ratio.max(axis=1), best


def _escape(test: Hotelling, objectives: Objectives, bounds: Bounds, points: Array) -> None:
    """A direction that passes the test strictly leads to infinity, either way."""
    rays = homogeneous(unit(points[:, :-1]), 0.0)
    rays = rays[test.statistic(rays) < 1 - 1e-12]
    if len(rays):
        rays = np.vstack([rays, -rays])
        slopes = objectives(rays)
        rising = slopes.max(axis=1) > 1e-12 * objectives.scales
        bounds.escape(rising, rays[slopes.argmax(axis=1)[rising], :-1])


def _attain(
    test: Hotelling,
    objectives: Objectives,
    bounds: Bounds,
    rows: Array,
    anchor: Array,
    guesses: Array,
) -> None:
    """Offer each objective the members at the edges of the line from `anchor` to its guess."""
    start = anchor / anchor[-1]
    moves = guesses - guesses[:, -1:] * start
    steps = np.nan_to_num(test.crossings(np.broadcast_to(start, moves.shape), moves))
    points = start + homogeneous(steps * (1 - 1e-12), 0.0)[..., None] * moves[:, None]
    member = test.statistic(points.reshape(-1, len(start))).reshape(len(rows), -1) <= 1 + 1e-11
    values = np.where(member, objectives[rows](points), -np.inf)
    found = Bounds.unknown(len(rows), len(start) - 1)
    found.lower = values.max(axis=1)
    found.points = points[np.arange(len(rows)), values.argmax(axis=1), :-1]
    bounds.improve(found, rows)


def _climb(test: Hotelling, objective: Objectives, point: Array) -> Array:
    """A local search from a member, along the objective's tangent there."""
    for _ in range(3 if objective.forms.any() else 1):
        lifted = homogeneous(point)
        spread = nonzero(_roots(objective.forms, lifted[None]))[0]
        point = multistart.climb(
            lambda v: test.statistic(homogeneous(v))[:, None] - 1,
            lambda v: test.gradient(homogeneous(v))[None, :-1],
            unit((objective.linear[0] + objective.forms[0] @ lifted / spread)[:-1]),
            point,
        )
    return homogeneous(point)


def _bisect(cones: Array) -> Array:
    """Halve each cone's widest angle."""
    cone, size = np.arange(len(cones)), cones.shape[1]
    chords = lengths(cones[:, :, None] - cones[:, None])
    i, j = np.divmod(chords.reshape(len(cones), -1).argmax(axis=1), size)
    left, right = cones.copy(), cones.copy()
    left[cone, i] = right[cone, j] = unit(cones[cone, i] + cones[cone, j])
    return np.concatenate([left, right])


def _roots(forms: Array, points: Array) -> Array:
    return np.sqrt(np.maximum(np.vecdot(points @ forms, points), 0.0))
