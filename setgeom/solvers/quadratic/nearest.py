"""The nearest points of a convex quadratic system, for many targets at once."""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import refuted
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import FEASIBLE, OVERSHOOT, roundoff

_GAP = 1e-11
"""The gap between the bounds at which a target is done."""
_STALLED = 1e-24
"""The complementarity below which no step can gain."""


def minimize(
    system: Quadratics, matrix: Array, targets: Array, norm: Norm
) -> tuple[Array, Array, Array]:
    """Minimise norm.length(matrix @ u - target), where u starts with a point of the system.

    Returns the best u (NaN if none was feasible), a proved lower bound, and the weights of the
    plane that proves it. A primal-dual interior-point method proposes multipliers λ, and by
    convexity every member satisfies the λ-weighted sum of the linearised inequalities. The bound
    allows for the rounding of its terms, given that no coefficient of the system exceeds one.
    """
    system, (count, size), width = system.normalized(), targets.shape, matrix.shape[1]
    scale = float(lengths(matrix.T).max())
    matrix, targets = matrix / scale, targets / scale
    span, triangle = np.linalg.qr(matrix)
    best, weights = np.full((count, width), np.nan), np.zeros((count, size))
    lower, upper, terms = np.zeros(count), np.full(count, np.inf), np.zeros(count)
    if not triangle.diagonal().all():  # a needle that rounding has flattened allows no proof
        return best, lower, weights
    lift = np.linalg.solve(triangle, span.T)  # matrix.T @ (n @ lift) = n
    problem = _Problem(system, matrix, targets, norm)
    rows, own = np.arange(count), problem.own
    with np.errstate(all="ignore"):
        for _ in range(60):
            values, slopes = problem.linearize(rows)
            points, multipliers = problem.points[rows, :width], problem.multipliers[rows]
            apart = targets[rows] - points @ matrix.T
            better = (values[:, :own] <= FEASIBLE).all(axis=1) & (norm.length(apart) < upper[rows])
            best[rows[better]], upper[rows[better]] = points[better], norm.length(apart[better])

            normal = np.vecmat(multipliers[:, :own], slopes[:, :own, :width])
            plane = apart if norm.is_round else -np.subtract(*np.split(multipliers[:, own:], 2, 1))
            plane = plane + (normal - plane @ matrix) @ lift
            room = np.vecdot(multipliers[:, :own], values[:, :own])
            bound = (np.vecdot(plane, apart) + room) / nonzero(norm.dual(plane))
            better = bound > lower[rows]
            lower[rows[better]], weights[rows[better]] = bound[better], plane[better]
            sizes = np.vecdot(
                np.abs(plane), np.abs(targets[rows]) + np.abs(points) @ np.abs(matrix.T)
            )
            sizes += multipliers[:, :own].sum(axis=1) * (1 + np.abs(points).sum(axis=1)) ** 2
            terms[rows[better]] = (sizes / nonzero(norm.dual(plane)))[better]

            going = upper[rows] - lower[rows] > _GAP + roundoff(4) * lower[rows]
            going &= np.isfinite(bound) & (np.vecdot(multipliers, problem.slacks[rows]) > _STALLED)
            rows = rows[going]
            if not rows.size or not problem.step(rows, values[going], slopes[going]):
                break
    lower = np.maximum(lower - roundoff(size + width + own) * terms, 0.0)
    lower[refuted(upper, lower, OVERSHOOT * (1 + upper))] = 0.0
    return best, scale * np.minimum(lower, upper), weights


class _Problem:
    """The iterates. Unless the norm is round, further unknowns t cap the difference's entries."""

    def __init__(self, system: Quadratics, matrix: Array, targets: Array, norm: Norm) -> None:
        origin, count = np.zeros(system.dim), len(targets)
        heights = 0 if norm.is_round else norm.caps.shape[1]
        width, curved = matrix.shape[1] + heights, len(system.forms)
        self.forms = system.forms
        self.slopes = np.pad(system.gradients(origin), ((0, 0), (0, width - system.dim)))
        self.levels = np.tile(system.excess(origin[None]), (count, 1))
        self.own, self.points = len(self.slopes), np.zeros((count, width))
        if norm.is_round:
            self.hessian, self.linear = matrix.T @ matrix, -targets @ matrix
        else:
            self.hessian = np.zeros((width, width))
            self.linear = np.tile(np.eye(width)[-heights:].sum(axis=0), (count, 1))
            self.slopes = np.block([[self.slopes], [matrix, -norm.caps], [-matrix, -norm.caps]])
            self.levels = np.hstack([self.levels, -targets, targets])
            self.points[:, -heights:] = 1 + np.abs(targets).max(axis=1, keepdims=True)
        self.curved = curved
        self.slacks = np.maximum(-self.levels - self.points @ self.slopes.T, 1.0)
        self.multipliers = (1 + lengths(self.linear))[:, None] / self.slacks

    def linearize(self, rows: Array) -> tuple[Array, Array]:
        """The value and the gradient of every inequality."""
        points, dim = self.points[rows], self.forms.shape[-1] - 1
        values = self.levels[rows] + points @ self.slopes.T
        slopes = np.tile(self.slopes, (len(rows), 1, 1))
        images = (points[:, :dim] @ self.forms[:, :-1, :-1]).transpose(1, 0, 2)
        values[:, : self.curved] += np.matvec(images, points[:, :dim])
        slopes[:, : self.curved, :dim] += 2 * images
        return values, slopes

    def step(self, rows: Array, values: Array, slopes: Array) -> bool:
        """Take one predictor-corrector step, and say whether that was possible."""
        slacks, multipliers, dim = self.slacks[rows], self.multipliers[rows], len(self.forms.T) - 1
        gradient = self.points[rows] @ self.hessian + self.linear[rows]
        ratios = multipliers / slacks
        hessian = self.hessian + (slopes.mT * ratios[:, None]) @ slopes
        bends = np.tensordot(multipliers[:, : self.curved], self.forms[:, :-1, :-1], 1)
        hessian[:, :dim, :dim] += 2 * bends
        hessian *= 1 + roundoff(4) * np.eye(hessian.shape[-1])

        def newton(target: Array, misfit: Array) -> tuple[Array, Array, Array, Array]:
            right = gradient + np.vecmat(target / slacks + ratios * misfit, slopes)
            move = -np.linalg.solve(hessian, right[..., None])[..., 0]
            loosen = -misfit - np.matvec(slopes, move)
            press = target / slacks - multipliers - ratios * loosen
            fall = -np.minimum(loosen / slacks, press / multipliers).min(axis=1, initial=0)
            return move, loosen, press, 0.99 / np.maximum(fall, 0.99)[:, None]

        try:
            move, loosen, press, share = newton(0 * slacks, values + slacks)
            gap = np.vecdot(slacks, multipliers)[:, None]
            after = np.vecdot(slacks + share * loosen, multipliers + share * press)[:, None]
            target = np.clip(after / gap, 0.03, 1) ** 2 * gap / slacks.shape[1]
            misfit, move = values + slacks, share * move[:, :dim]
            misfit[:, : self.curved] += np.vecdot(move @ self.forms[:, :-1, :-1], move).T
            move, loosen, press, share = newton(target - share**2 * loosen * press, misfit)
        except np.linalg.LinAlgError:
            return False
        self.points[rows] += share * move
        self.slacks[rows] += share * loosen
        self.multipliers[rows] += share * press
        return True
