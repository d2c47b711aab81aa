"""Sums of cubes over the rows, which cancel in a way that no bound on a single row can see."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.tolerance import roundoff

_MOST_ENTRIES = 2**24
_ROWS_EACH = 12
"""With fewer rows than this for each dimension, too little cancels."""


class Cubics:
    """The forms Σ a_i (rows[i] @ u)³."""

    def __init__(self, rows: Array) -> None:
        self.rows, (count, dim) = rows, rows.shape
        self.is_worthwhile = count >= _ROWS_EACH * dim and count * dim**2 <= _MOST_ENTRIES

    def ceilings(self, coefficients: Array, axes: Array) -> Array:
        """For each row of coefficients, a bound on the form's size for u in axes @ (unit ball).

        With the form's tensor in those coordinates unfolded as a matrix T, its value at w is
        w'T(w ⊗ w). That is at most the spectral norm of T.
        """
        rows, (count, dim) = self.rows, self.rows.shape
        products, places = self._products
        tensors = ((rows.T * coefficients[:, None]) @ products)[..., places]
        tensors = axes.mT[:, None] @ tensors @ axes[:, None]
        unfolded = np.nan_to_num(axes.mT @ tensors.reshape(len(axes), dim, -1), nan=np.inf)
        grams = unfolded @ unfolded.mT
        sound = np.isfinite(grams).all(axis=(1, 2))
        norms = np.full(len(axes), np.inf)
        norms[sound] = np.sqrt(np.linalg.eigvalsh(grams[sound])[:, -1].clip(0))
        sizes = np.abs(coefficients) @ self._sizes * np.linalg.norm(axes, axis=(1, 2)) ** 3
        return norms + roundoff(count + 4 * dim**3) * sizes

    @cached_property
    def _products(self) -> tuple[Array, Array]:
        """The distinct products of two columns, and the place of each pair's."""
        first, second = np.triu_indices(self.rows.shape[1])
        places = np.empty(2 * self.rows.shape[1:], dtype=int)
        places[first, second] = places[second, first] = np.arange(len(first))
        columns = np.ascontiguousarray(self.rows.T)
        return (columns[first] * columns[second]).T, places

    @cached_property
    def _sizes(self) -> Array:
        return np.vecdot(self.rows, self.rows) ** 1.5
