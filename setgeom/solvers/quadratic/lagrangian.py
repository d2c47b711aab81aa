"""The Lagrangian bound for quadratic inequalities, by a primal-dual interior-point method.

With w = (v, 1), any multipliers λ >= 0 give max c'v <= -min w'(Σ λ_j M_j - C)w. The best
multipliers solve the dual of the semidefinite relaxation, whose primal unknown stands for the
moments E[ww']. The iteration only proposes multipliers; the bound is evaluated from them afresh.
"""

from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.linalg import cholesky, invert_triangle, linear_forms, quadratic_minimum
from setgeom.solvers.tolerance import FEASIBLE, roundoff

_ITERATIONS = 50
_GAP = 1e-9
"""The duality gap at which the iteration stops, unless another is asked for."""
_RIDGE = 1e-14
"""The share that is added to the diagonal of Newton's equations."""


@dataclass(frozen=True)
class Constraints:
    """A batch of systems w'Mw <= 0.

    The dense `forms` are shared, unless they have an axis for the batch. Each problem adds its own
    products (left·w)(right·w) <= 0, which is how slabs and half-spaces enter, at the cost of
    vectors and not of matrices.
    """

    forms: Array
    left: Array
    right: Array

    def __getitem__(self, rows: Array | slice) -> "Constraints":
        forms = self.forms[rows] if self.forms.ndim == 4 else self.forms
        return Constraints(forms, self.left[rows], self.right[rows])

    @property
    def _flat(self) -> Array:
        """Each form as a row."""
        return self.forms.reshape(*self.forms.shape[:-2], self.forms.shape[-1] ** 2)

    def values(self, matrices: Array) -> Array:
        """<M_j, X> for each constraint and each symmetric X of the batch."""
        dense = _each(matrices.reshape(len(matrices), -1), self._flat.mT)
        return np.concatenate([dense, np.vecdot(self.left @ matrices, self.right)], axis=1)

    def combine(self, weights: Array) -> Array:
        """Σ weights_j M_j."""
        count, size = self.forms.shape[-3:-1]
        products = (self.left.mT * weights[:, None, count:]) @ self.right
        dense = _each(weights[:, :count], self._flat)
        return dense.reshape(-1, size, size) + _symmetric(products)

    def rounding(self, weights: Array) -> Array:
        """A bound on the 2-norm of the rounding in `combine`: γ Σ weights_j |M_j|, by Frobenius."""
        count, dense = self.forms.shape[-3], np.linalg.norm(self._flat, axis=-1)
        products = np.vecdot(weights[:, count:], lengths(self.left) * lengths(self.right))
        return (
            roundoff(weights.shape[1] + 2) / 2 * (np.vecdot(weights[:, :count], dense) + products)
        )

    def schur(self, first: Array, second: Array) -> Array:
        """The matrix of tr(M_i @ first @ M_j @ second)."""
        count, size = self.forms.shape[-3:-1]
        batch, products = self.left.shape[:2]
        result = np.empty((batch, count + products, count + products))
        if count:
            images = first[:, None] @ self.forms @ second[:, None]
            flat = images.reshape(batch, count, size * size)
            result[:, :count, :count] = flat @ self._flat.mT
            mixed = np.vecdot(self.left[:, None] @ _symmetric(images), self.right[:, None])
            result[:, :count, count:], result[:, count:, :count] = mixed, mixed.mT
        both = np.concatenate([self.left, self.right], axis=1)
        swapped = np.concatenate([self.right, self.left], axis=1)
        terms = (both @ first @ both.mT) * (swapped @ second @ swapped.mT)
        result[:, count:, count:] = terms.reshape(batch, 2, products, 2, products).sum((1, 3)) / 4
        return result


@dataclass(frozen=True)
class Relaxation:
    """For each problem: a proved bound, its multipliers, and the moments of (v, 1)."""

    upper: Array
    multipliers: Array
    moments: Array


def relax(
    constraints: Constraints, directions: Array, cutoff: Array | float = -np.inf, gap: float = _GAP
) -> Relaxation:
    """Bound max c'v for each problem, stopping early where the bound falls below `cutoff`."""
    batch, size = len(directions), directions.shape[1] + 1
    corner = np.broadcast_to(np.eye(1, size, size - 1), (batch, 1, size))
    # The last constraint is the equality that fixes the corner of the moments at one.
    problem = Constraints(
        constraints.forms,
        np.concatenate([constraints.left, corner], axis=1),
        np.concatenate([constraints.right, corner], axis=1),
    )
    count = problem.forms.shape[-3] + problem.left.shape[1]
    objective = linear_forms(directions)
    # Aiming at a little extra curvature keeps the proof valid before the iterates are feasible.
    aim = objective + gap / size**0.5 * np.eye(size)
    matrices = np.tile(np.eye(size), (batch, 2, 1, 1))  # the moments, and the dual's slack
    vectors = np.ones((batch, 2, count))  # the primal's slacks, and the multipliers
    vectors[:, 0, -1] = 0.0
    upper, multipliers = np.full(batch, np.inf), np.zeros((batch, count - 1))
    cutoff = np.maximum(np.broadcast_to(cutoff, batch), -1e7)
    infeasibility = np.ones(batch)  # what is left of the primal's, as a share
    active = np.arange(batch)
    with np.errstate(all="ignore"):
        for _ in range(_ITERATIONS):
            part, state = problem[active], (matrices[active], vectors[active])
            steps, duality = _step(part, aim[active], *state)
            sound = np.isfinite(duality) & (np.abs(state[1]).max(axis=(1, 2)) < 1e14)
            matrices[active[sound]], vectors[active[sound]] = state[0][sound], state[1][sound]
            infeasibility[active] *= 1 - steps[:, 0]
            value = vectors[active, 1, -1]
            close = duality < gap * (1 + np.abs(value))
            stuck = ~sound | (steps.max(axis=1) < 1e-3) | (duality < 1e-4 * gap)
            # Late iterates can lose accuracy, so each promising one is checked and the best kept.
            check = active[
                close | stuck | (duality < 1e3 * gap) | (value < cutoff[active].clip(-30))
            ]
            if check.size:
                _certify(constraints[check], objective[check], vectors, check, upper, multipliers)
            done = stuck | close & (infeasibility[active] < 1e2 * gap) & (upper[active] < np.inf)
            active = active[~done & (upper[active] > cutoff[active])]
            if not active.size:
                break
        else:
            _certify(constraints[active], objective[active], vectors, active, upper, multipliers)
    return Relaxation(upper, multipliers, matrices[:, 0] / matrices[:, :1, -1:, -1])


def _certify(
    constraints: Constraints,
    objective: Array,
    vectors: Array,
    rows: Array,
    upper: Array,
    multipliers: Array,
) -> None:
    weights = np.maximum(vectors[rows, 1, :-1], 0.0)
    combined, error = constraints.combine(weights), constraints.rounding(weights)
    bound = -quadratic_minimum(combined - objective, error)
    suspect = np.flatnonzero((bound < -1) | (bound == np.inf))
    if suspect.size:  # a positive combination that is positive everywhere shows an empty set
        least = quadratic_minimum(combined[suspect], error[suspect])
        empty = least > FEASIBLE * weights[suspect].sum(axis=1)
        bound[suspect[empty]] = -np.inf
    better = bound < upper[rows]
    upper[rows[better]], multipliers[rows[better]] = bound[better], weights[better]


def _step(
    problem: Constraints, objective: Array, matrices: Array, vectors: Array
) -> tuple[Array, Array]:
    """One predictor-corrector step, in place. Returns its two lengths and the duality gap."""
    batch, _, size, _ = matrices.shape
    moments, slack = matrices[:, 0], matrices[:, 1]
    room, weights = vectors[:, 0], vectors[:, 1]
    count = weights.shape[1]
    factors, definite = cholesky(matrices.reshape(-1, size, size))
    roots = invert_triangle(factors).reshape(matrices.shape)
    inverse = roots[:, 1].mT @ roots[:, 1]
    reciprocal = 1 / weights
    reciprocal[:, -1] = 0.0
    schur = problem.schur(moments, inverse)
    diagonal = np.arange(count)
    schur[:, diagonal, diagonal] += room * reciprocal + _RIDGE * schur[:, diagonal, diagonal]
    residual = problem.combine(weights) - objective - slack
    carried = moments @ residual @ inverse
    moves, shifts = np.empty_like(matrices), np.empty_like(vectors)

    def newton(matrix_target: Array | float, vector_target: Array | float, share: float) -> Array:
        right = problem.values(_symmetric(matrix_target - carried)) + vector_target
        right[:, -1] -= 1.0
        try:
            shifts[:, 1] = np.linalg.solve(schur, right[..., None])[..., 0]
        except np.linalg.LinAlgError:
            shifts[:, 1] = 0.0
            definite[:] = False
        moves[:, 1] = problem.combine(shifts[:, 1]) + residual
        moves[:, 0] = _symmetric(matrix_target - moments @ moves[:, 1] @ inverse) - moments
        shifts[:, 0] = vector_target - room - room * reciprocal * shifts[:, 1]
        scaled = np.nan_to_num(roots @ moves @ roots.mT, copy=False, posinf=0, neginf=0)
        fall = np.linalg.eigvalsh(scaled)[..., 0]
        fall = np.minimum(fall, (shifts / vectors)[..., :-1].min(axis=2, initial=0))
        return share / np.maximum(-fall, share)

    def advanced(steps: Array) -> tuple[Array, Array, Array]:
        moved = matrices + steps[..., None, None] * moves
        shifted = vectors + steps[..., None] * shifts
        return moved, shifted, _duality(moved, shifted)

    duality = _duality(matrices, vectors)
    predicted = advanced(newton(0.0, 0.0, 1.0))[2]
    target = np.clip(predicted / duality, 1e-2, 1) ** 2 * duality / (size + count - 1)
    matrix_target = (target[:, None, None] * np.eye(size) - moves[:, 0] @ moves[:, 1]) @ inverse
    vector_target = (target[:, None] - shifts[:, 0] * shifts[:, 1]) * reciprocal
    steps = newton(matrix_target, vector_target, 0.96)
    matrices[:], vectors[:], duality = advanced(steps)
    return steps, np.where(definite.reshape(batch, 2).all(axis=1), duality, np.nan)


def _duality(matrices: Array, vectors: Array) -> Array:
    matrix_part = np.einsum("bij,bij->b", matrices[:, 0], matrices[:, 1])
    return matrix_part + np.vecdot(vectors[:, 0], vectors[:, 1])


def _each(rows: Array, matrices: Array) -> Array:
    """Each row times its own matrix, or all of them times one."""
    return np.vecmat(rows, matrices) if matrices.ndim == 3 else rows @ matrices


def _symmetric(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2
