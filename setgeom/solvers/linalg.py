"""Whitening, and the one Cholesky solve behind every duality proof.

Only NumPy's LAPACK is used. SciPy ships a second BLAS, and the two thread pools fight when calls
alternate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from setgeom.arrays import EPSILON, Array, blocks, lengths, nonzero, unit
from setgeom.solvers.tolerance import CANCELLED, COLLINEAR, FRAME_NOISE, INSIDE, roundoff


@dataclass(frozen=True)
class Whitening:
    """A factorisation of X: `X @ basis` has orthonormal columns, and `X @ null` is zero.

    `inverse @ basis` is the identity, and X'X = `inverse.T @ inverse`. Entries of `null` are known
    to the relative accuracy `noise`.
    """

    basis: Array
    inverse: Array
    null: Array
    noise: float = INSIDE

    @property
    def condition(self) -> float:
        """The condition number of X on its range, with columns of length one."""
        return float(lengths(lengths(self.inverse.T) @ np.abs(self.basis)))


def whiten(matrix: Array) -> Whitening:
    """Factor a matrix so that the units of its columns do not matter."""
    count, dim = matrix.shape
    gram = matrix.T @ matrix
    scale = nonzero(np.sqrt(gram.diagonal()))
    try:
        root = np.linalg.cholesky(gram / (scale[:, None] * scale))
        basis = invert_triangle(root).T
        if np.vdot(basis, basis) < 1e6:  # the Gram matrix then loses at most six digits
            return Whitening(basis / scale[:, None], root.T * scale, np.empty((dim, 0)))
    except np.linalg.LinAlgError:
        pass
    triangle: Any = np.zeros((1, dim))
    for rows in blocks(count, dim, budget=max(2**17, 8 * dim * dim)):
        triangle = np.linalg.qr(np.vstack([triangle, matrix[rows] / scale]), mode="r")
    _, values, vectors = np.linalg.svd(triangle)
    rank = int((values > values[0] * COLLINEAR * max(1, count / 1e4) ** 0.5).sum())
    # Rounding in the place of a zero column would pass for a column in small units.
    kept, values = vectors[:rank] * (gram.diagonal() > 0), values[:rank, None]
    noise = max(CANCELLED, 100 * EPSILON * float(values[0, 0] / values[-1, 0])) if rank else 0.0
    noise = min(noise, 1e-4) if rank < dim else 0.0
    null = np.where(np.abs(vectors[rank:]) > noise, vectors[rank:], 0.0)
    return Whitening(
        (kept / values / scale).T, kept * values * scale, (null / scale).T, max(noise, INSIDE)
    )


def echelon(vectors: Array) -> tuple[Array, Array, Array]:
    """A basis of the span of some rows, the rows that vanish on it, and the axes that those keep.

    With the kept axes last, the basis is [I, X] and the quotient [-X', I], so their product cancels
    term by term. Elimination, unlike a rotation, leaves each entry its own digits in any units.
    """
    rows, dim = unit(vectors), vectors.shape[1]
    rank = len(whiten(rows).inverse)
    if rank == dim:
        return np.eye(dim), np.empty((0, dim)), np.arange(0)
    rows *= np.abs(rows) > FRAME_NOISE * lengths(rows.T)  # as a rotation leaves in place of zero
    terms, pivots = np.abs(rows), []  # an entry that cancels beside its terms is zero
    for step in range(rank):
        row, axis = divmod(int(np.abs(rows[step:]).argmax()), dim)
        if not (pivot := rows[step + row, axis]):
            break
        for table in rows, terms:
            table[[step, step + row]] = table[[step + row, step]]
        rows[step] /= pivot
        terms[step] /= abs(pivot)
        others = np.flatnonzero(rows[:, axis])
        others = others[others != step]
        change = np.outer(rows[others, axis], rows[step])
        terms[others] += np.abs(change)
        left = rows[others] - change
        rows[others] = left * (np.abs(left) > COLLINEAR * terms[others])
        pivots.append(axis)
    rows, kept = rows[: len(pivots)], np.delete(np.arange(dim), pivots)
    quotient = np.eye(dim)[kept]
    quotient[:, pivots] = -rows[:, kept].T
    return rows, quotient, kept


def independent(null: Array) -> Array:
    """The indices of columns that span a matrix with this null space, and are independent."""
    if not null.size:
        return np.arange(len(null))
    from scipy.linalg import qr

    return np.sort(qr(null.T, mode="r", pivoting=True)[1][null.shape[1] :])


def invert_triangle(lower: Array) -> Array:
    """Invert lower triangular matrices by halves, which is mostly matrix products."""
    half = lower.shape[-1] // 2
    if half < 24:
        return np.linalg.inv(lower)
    inverse = np.zeros_like(lower)
    inverse[..., :half, :half] = top = invert_triangle(lower[..., :half, :half])
    inverse[..., half:, half:] = bottom = invert_triangle(lower[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ lower[..., half:, :half] @ top
    return inverse


def product(left: Array, right: Array, noise: float = CANCELLED) -> Array:
    """A matrix product whose entries are zero where they cancel to within `noise`."""
    result = left @ right
    return np.where(np.abs(result) > noise * (np.abs(left) @ np.abs(right)), result, 0.0)


def cholesky(stack: Array) -> tuple[Array, Array]:
    """Factor a stack of matrices, and say which are positive definite. The others get I."""
    try:
        factors = np.linalg.cholesky(stack)
    except np.linalg.LinAlgError:
        if len(stack) == 1:
            return np.eye(stack.shape[-1])[None], np.array([False])
        halves = cholesky(stack[: len(stack) // 2]), cholesky(stack[len(stack) // 2 :])
        return np.concatenate([h[0] for h in halves]), np.concatenate([h[1] for h in halves])
    definite = np.isfinite(factors[:, -1, -1])
    factors[~definite] = np.eye(stack.shape[-1])
    return factors, definite


def quadratic_minimum(forms: Array, error: Array | float = 0.0) -> Array:
    """A proved lower bound on w'Mw over w = (v, 1), for each M of a stack, or else -inf.

    `error` bounds the 2-norm of the rounding that M = [[A, b], [b', m]] already bears. If
    A - δI = LL' and Ly = b, then w'Mw = |L'v + y|² + δ|v|² + m - |y|². Computed factors make that
    true to within γ (|v| √trace(A) + |y|)² <= 2γ (|v|² trace(A) + |y|²), by the backward error of
    Cholesky's method. So δ = 2γ trace(A) + error pays for all that grows with |v|, and the rest
    comes off m - |y|².
    """
    dim = forms.shape[-1] - 1
    share = roundoff(dim + 3)  # 2γ(dim + 1), and the subtractions on the diagonal
    rounding = share * np.abs(np.diagonal(forms, axis1=1, axis2=2)).sum(axis=1) + error
    bordered = forms.copy()
    bordered[:, np.arange(dim), np.arange(dim)] -= rounding[:, None]
    bordered[:, dim, dim] = 1e200  # the factor's last row is then the solve that is needed
    factors, definite = cholesky(bordered)
    drop = lengths(factors[:, dim, :dim]) ** 2
    return np.where(definite, forms[:, dim, dim] - drop * (1 + 2 * share) - rounding, -np.inf)


def homogeneous(points: Array, last: float = 1.0) -> Array:
    """Append a coordinate: 1 for points, 0 for directions."""
    lifted = np.empty_like(points, dtype=float, shape=(*points.shape[:-1], points.shape[-1] + 1))
    lifted[..., :-1], lifted[..., -1] = points, last
    return lifted


def linear_forms(directions: Array) -> Array:
    """The matrices C with w'Cw = c'v for w = (v, 1)."""
    count, dim = directions.shape
    forms = np.zeros((count, dim + 1, dim + 1))
    forms[:, dim, :dim] = forms[:, :dim, dim] = directions / 2
    return forms
