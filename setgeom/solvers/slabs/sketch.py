"""Linear scores in single precision, which halves the cost of a search and of bounds on curvature.

Without groups, the quadratic part of a face's squared spread is A = Σ weight_i x_i x_i', for unit
rows x_i. Nothing here is taken for exact: a search only proposes, and a bound allows for rounding.
"""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.slabs.form import Scores, weighted_grams
from setgeom.solvers.tolerance import SINGLE, roundoff

_RUN = 1024
"""The most rows that one sum in single precision takes."""
_HUGE = 1e12
"""Entries are cut off here, so that no product overflows."""
_SHORT, _NARROW = 4096, 72
"""Up to this many rows and coordinates, a table's matrices cost less than its passes over rows."""
_LIGHT = 0.6
"""The share of a goal that is first left to the light rows."""
_PATIENCE = 4
"""Without normals, the other faces keep their traces once failures lead successes by this many."""


class Sketch:
    """The faces of `scores`, for work that need not see every digit."""

    def __init__(self, scores: Scores, slow: bool = False) -> None:
        """`slow` says that a search will take many steps."""
        self.scores = scores
        small = len(scores.rows) <= _SHORT and scores.dim <= min(_NARROW, 2 * len(scores.means))
        self._is_formed = slow and small and scores.groups is None

    def paired(self, faces: Array, points: Array) -> Array:
        """About G_j w, for each face j and its own point w."""
        if self.scores.groups is not None:
            return self.scores.paired(faces, points)
        images, points = np.zeros_like(points), points.astype(np.float32)
        if self._is_formed:
            return images + np.matvec(self._grams[faces], points)
        if not points[:, :-1].any():
            return self.scores.central[faces]
        for part in blocks(len(self._rows), len(points), budget=max(2**17, 4 * points.size)):
            values = points @ self._rows[part].T
            values *= self._weights[faces, part]
            images += values @ self._rows[part]
        return images

    def curvature_below(self, goals: Array, normals: Array | None = None) -> Array:
        """Bound the top eigenvalue of A_j - n_j n_j', by at most its goal if that can be shown.

        The n_j are the rows of `normals`. Up to a level θ the weights add at most θ Σ x_i x_i', so
        only the heavy rows above θ need be summed. The level falls when a proof fails, and the next
        face starts from the last that served.
        """
        scores, dim = self.scores, self.scores.dim
        if scores.groups is not None:
            return _below(scores.grams, 0.0, goals, normals)
        if self._is_formed:
            bounds = _below(self._grams, _error(len(scores.rows)), goals, normals)
            return np.where(self._weights.max(axis=1) < _HUGE / 2, bounds, np.inf)
        traces = self._weights.sum(axis=1, dtype=float) * (1 + 2 * SINGLE)
        bounds, share = np.where(traces < _HUGE / 2, traces, np.inf), _LIGHT
        hopeful = bounds < (2 * dim * goals if normals is None else np.inf)
        patience = _PATIENCE if normals is None else np.inf
        for face in np.flatnonzero((bounds > goals) & hopeful).tolist():
            goal, light, normal = float(goals[face]), share, _row(normals, face)
            while (bound := self._try(face, goal, light, normal)) > goal and light:
                light = 0.0 if light < 0.6 * share or light < 0.1 else 0.7 * light
            bounds[face] = min(bounds[face], bound)
            share = min(1.01 * light, _LIGHT) if light else max(0.7 * share, 0.1)
            if (patience := patience + (1 if bound <= goal else -1)) <= 0:
                break
        return bounds

    def _try(self, face: int, goal: float, light: float, normal: Array) -> float:
        """A bound that leaves about this share of the goal to the light rows, or else inf."""
        (even, top), weights = self._even, self._weights[face]
        level = np.float32(light * goal / top)
        heavy = (weights > level).nonzero()[0]
        excess = weights[heavy] - level
        trace = float(excess.sum(dtype=float))
        if (bound := (float(level) * top + trace) * (1 + 4 * SINGLE)) <= goal:
            return bound
        roots, square = np.sqrt(excess)[:, None], even * float(level)
        for start in range(0, len(heavy), _RUN):
            run = heavy[start : start + _RUN]
            rows = self._rows.take(run, axis=0) if "_rows" in vars(self) else self._units(run)
            rows *= roots[start : start + _RUN]
            square += (rows.T @ rows)[:-1, :-1]
        error = _error(min(len(heavy), _RUN)) * trace + 4 * SINGLE * goal
        return goal if _lies_below(square, goal - error, normal) else np.inf

    @cached_property
    def _grams(self) -> Array:
        return weighted_grams(self._rows, self._weights)

    @cached_property
    def _sizes(self) -> Array:
        return nonzero(lengths(self.scores.rows[:, :-1]))[:, None]

    @cached_property
    def _even(self) -> tuple[Array, float]:
        """Σ x_i x_i', and its top eigenvalue."""
        rows, even = self.scores.rows, np.zeros((self.scores.dim,) * 2)
        for part in blocks(len(rows), rows.shape[1], budget=max(2**16, 4 * even.size)):
            units = rows[part, :-1] / self._sizes[part]
            even += units.T @ units
        return even, max(float(np.linalg.eigvalsh(even)[-1]), 1.0)

    @cached_property
    def _rows(self) -> Array:
        return self._units(slice(None))

    def _units(self, chosen: Array | slice) -> Array:
        """Some x_i, each with its residual on the same scale."""
        rows, sizes = self.scores.rows[chosen], self._sizes[chosen]
        units = np.empty(rows.shape, np.float32)
        np.divide(rows[:, :-1], sizes, out=units[:, :-1], casting="same_kind")
        units[:, -1:] = np.clip(rows[:, -1:] / sizes, -_HUGE, _HUGE)
        return units

    @cached_property
    def _weights(self) -> Array:
        """A row for each face."""
        loadings = self.scores.loadings
        weights = np.empty(loadings.shape[::-1], np.float32)
        for part in blocks(len(loadings), len(weights), budget=2**15):
            weights[:, part] = np.minimum((loadings[part] * self._sizes[part]) ** 2, _HUGE).T
        return weights


def _error(rows: int) -> float:
    """The share of its trace by which a sum over these rows is off, with its rounded factors."""
    return SINGLE * (rows / 2 + 8)


def _below(grams: Array, error: float, goals: Array, normals: Array | None) -> Array:
    """`curvature_below`, from matrices that are off by at most this share of their traces."""
    squares = grams[:, :-1, :-1]
    traces = np.trace(squares, axis1=1, axis2=2, dtype=float) / (1 - error)
    bounds = traces * (1 + roundoff(squares.shape[1]))
    for face in np.flatnonzero(bounds > goals).tolist():
        goal = goals[face] - error * traces[face]
        if _lies_below(squares[face].astype(float), goal, _row(normals, face)):
            bounds[face] = goals[face]
    return bounds


def _row(normals: Array | None, face: int) -> Array:
    return np.zeros(1) if normals is None else normals[face]


def _lies_below(square: Array, goal: float, normal: Array) -> bool:
    """Whether goal·I + nn' - square, which overwrites `square`, is proved positive definite.

    Cholesky's method is off by at most γ times the trace, as in `linalg.quadratic_minimum`.
    """
    dim = len(square)
    error = roundoff(dim + 4) * (dim * abs(goal) + normal @ normal + square.trace())
    np.subtract(normal[:, None] * normal, square, out=square)
    square.flat[:: dim + 1] += goal - error
    try:
        return bool(np.isfinite(np.linalg.cholesky(square)[-1, -1]))
    except np.linalg.LinAlgError:
        return False
