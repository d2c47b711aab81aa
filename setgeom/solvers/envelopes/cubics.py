"""Sums of cubes over the rows, which cancel in a way that no bound on a single row can see."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.tolerance import SINGLE, roundoff

_FLATTEST = 0.2
"""The least ratio of two scales in the coordinates of the squares."""
_MOST_ENTRIES = 2**24
_ROWS_EACH = 12
"""With fewer rows than this for each dimension, too little cancels."""


class Cubics:
    """The forms Σ a_i (rows[i] @ u)³."""

    def __init__(self, rows: Array) -> None:
        self.rows, (count, dim) = rows, rows.shape
        self.is_worthwhile = count >= _ROWS_EACH * dim and count * dim**2 <= _MOST_ENTRIES
        self.is_worthwhile &= count * SINGLE < 0.02 / dim

    def floors(self, coefficients: Array, axes: Array) -> Array:
        """For each row of coefficients, a quadratic of (u, 1) that lies below the form.

        It holds for u = axes @ w with |w| <= 1, where the axes are orthogonal and the longest is R.
        The form's trace is (b'u)|u|², which is at least R² b'u - (R² - |u|²) max b'u. The rest is
        u'(Σ w_k M_k)u, for the slices M_k of its tensor along the axes. By Cauchy-Schwarz
        (Σ w_k M_k)² <= Σ M_k², and square roots keep the order of matrices. The squares may be
        taken in any coordinates, and those that follow the axes do best.
        """
        (count, dim), (cubes, columns, products, places) = self.rows.shape, self._products
        radii = lengths(axes.mT)[:, None]
        scales = np.maximum(radii, _FLATTEST * radii.max(axis=2, keepdims=True))
        turn = axes / radii * scales
        coefficients = coefficients * cubes
        largest = nonzero(np.abs(coefficients).max(axis=1, keepdims=True))
        terms = columns * (coefficients / largest).astype(np.float32)[:, None]
        tensors = (terms.reshape(-1, count) @ products).reshape(len(axes), dim, -1)
        tensors = (tensors * largest[..., None]).take(places, axis=2)
        traces, eye = np.trace(tensors, axis1=2, axis2=3) / (dim + 2), np.eye(dim)
        part = traces[:, :, None, None] * eye
        tensors -= part + part.swapaxes(1, 2) + part.swapaxes(1, 3)
        slices = (axes.mT @ tensors.reshape(len(axes), dim, -1)).reshape(tensors.shape)
        slices = (turn.mT[:, None] @ slices @ turn[:, None]).reshape(len(axes), -1, dim)
        squares = slices.mT @ slices
        sound = np.isfinite(squares).all(axis=(1, 2))
        values, vectors = np.linalg.eigh(np.where(sound[:, None, None], squares, 0.0))
        roots = np.sqrt(np.abs(values) + roundoff(4 * dim**3) * values[:, -1:])
        back = (turn / scales**2) @ vectors
        square, swings = radii.max(axis=(1, 2)) ** 2, 3 * lengths(np.vecmat(traces, axes))
        # The tensor's error is a share of Σ |a| |x|³, and it meets u three times.
        noise = (count + 8) * SINGLE + roundoff(16 * dim**3) / _FLATTEST**2
        errors = noise * np.abs(coefficients).sum(axis=1) * square**1.5
        forms = np.empty((len(axes), dim + 1, dim + 1))
        forms[:, :-1, :-1] = swings[:, None, None] * eye - (back * roots[:, None]) @ back.mT
        forms[:, -1, :-1] = forms[:, :-1, -1] = 1.5 * square[:, None] * traces
        forms[:, -1, -1] = np.where(sound, -errors - swings * square, -np.inf)
        return forms

    @cached_property
    def _products(self) -> tuple[Array, Array, Array, Array]:
        """Each |x|³, the columns of the unit rows, their products in pairs, and each pair's place.

        Single precision halves the time, and its rounding is far below the cubes' own size.
        """
        first, second = np.triu_indices(self.rows.shape[1])
        places = np.empty(2 * self.rows.shape[1:], dtype=int)
        places[first, second] = places[second, first] = np.arange(len(first))
        columns = np.ascontiguousarray(unit(self.rows).T, dtype=np.float32)
        return lengths(self.rows) ** 3, columns, (columns[first] * columns[second]).T, places


def trend(knots: Array, values: Array) -> Array:
    """The least slope of a line that stays below values at the knots, and is highest at zero.

    The knots alternate between the left and the right, from two zeros outward.
    """
    left, right, lefts, rights = knots[2::2], knots[3::2], values[2::2], values[3::2]
    height = np.minimum(values[0], values[1])
    for knot, value in zip(left, lefts, strict=True):
        np.minimum(
            height, ((value * right - rights * knot) / (right - knot)).min(axis=0), out=height
        )
    least, most = ((lefts - height) / left).max(axis=0), ((rights - height) / right).min(axis=0)
    return np.minimum(np.maximum(least, 0.0), most)


def hulls(radii: Array, rest: Array, loose: Array) -> Array:
    """The radii of an ellipsoid about each product of intervals and of a ball.

    The ball has the radius `rest`, in the `loose` coordinates. Each factor gets a share of the sum
    of squares that defines the ellipsoid.
    """
    radii, count = radii + roundoff(1), loose.sum(axis=1, keepdims=True)
    rest = rest[:, None] + roundoff(1)
    shares = np.where(loose, rest * np.sqrt(count), radii)
    total = (shares / np.where(loose, np.maximum(count, 1), 1)).sum(axis=1, keepdims=True)
    return np.where(loose, rest, radii) * np.sqrt(total / shares)
