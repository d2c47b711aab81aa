"""The SeN, SpN and GaN sets of a model whose moments are not linear in θ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.inference.statistic import Curved, Statistic, ball_frame, ratios
from setgeom.models.base import Model
from setgeom.models.glm import GLM
from setgeom.solvers.frame import Frame, measured


@dataclass(frozen=True, eq=False)
class Faces:
    """The inequalities |Σ a'ψ_i(θ)| <= spread, one for each column a.

    The spreads are the fixed `widths`, or without them `factor` times the root of Σ (a'ψ_i(θ))².
    """

    model: Curved
    columns: Array
    factor: float
    widths: Array | None

    @classmethod
    def of(cls, model: Model, columns: Array, limit: float, errors: Array | None = None) -> "Faces":
        """Means within `limit` standard errors: the given `errors`, or else their own.

        With m the mean score, n m² <= K² (Σ score² / n - m²) is (n m)² <= Σ score² nK² / (n + K²).
        """
        assert isinstance(model, Curved)
        count = model.units.count
        factor = limit * (count / (count + limit**2)) ** 0.5
        return cls(model, columns, factor, None if errors is None else count * limit * errors)

    def spreads(self, squares: Array) -> Array:
        return self.factor * np.sqrt(squares) if self.widths is None else self.widths

    def expand(self, faces: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        """Each face's sum and spread at its own point, or at one point, and their gradients."""
        found = self.model.slopes(points, self.columns[:, faces])
        if self.widths is not None:
            return found.sums, self.widths[faces], found.sum_gradients, 0 * found.sum_gradients
        roots = np.sqrt(np.maximum(found.squares, 0))
        slopes = found.square_gradients * (self.factor / 2 / nonzero(roots))[:, None]
        return found.sums, self.factor * roots, found.sum_gradients, slopes

    def frame(self, limit: float) -> Frame:
        """The cube of the faces' tangents at the estimate, or a ball if they do not close."""
        solution, count = self.model.solution, self.model.units.count
        scores = self.model.scores(solution.frame.center, self.columns)
        spreads = self.spreads(lengths(scores.T) ** 2)
        if spreads.all():
            slopes = count * self.columns.T @ solution.slope / spreads[:, None]
            inner = measured(slopes, np.zeros(len(slopes)))
            if inner.rank == solution.frame.rank:
                return solution.frame.within(inner)
        return ball_frame(self.model, limit)


class Normalized(Statistic):
    """The θ that satisfy every one of some faces: the shape of SeN and SpN."""

    def __init__(self, faces: Faces, limit: float) -> None:
        self.faces, self.limit = faces, limit
        super().__init__(faces.model)

    @cached_property
    def frame(self) -> Frame:
        return self.faces.frame(self.limit)

    def margins(self, points: Array) -> Array:
        sums, squares = self.model.totals(points, self.faces.columns)
        statistics = ratios(sums, self.faces.spreads(squares))
        return np.hstack([statistics - 1, -statistics - 1])

    def gradients(self, point: Array) -> Array | None:
        if self.model.is_rough:
            return None
        every = np.arange(self.faces.columns.shape[1])
        sums, spreads, sum_slopes, spread_slopes = self.faces.expand(every, point[None])
        slopes = sum_slopes - (sums / nonzero(spreads))[:, None] * spread_slopes
        slopes /= nonzero(spreads)[:, None]
        return np.vstack([slopes, -slopes])

    def limit_margin(self, model: GLM, base: Array, ray: Array) -> float:
        scores, diverges = model.limit_scores(base, ray, self.faces.columns)
        if self.faces.widths is not None and diverges.any():
            return np.inf
        spreads = self.faces.spreads(lengths(scores.T) ** 2)
        return float(np.max(np.abs(scores.sum(axis=0)) / spreads)) - 1


class Aligned(Statistic):
    """The GaN set: with u = θ - θ̃, the θ at which |u'Q Σψ_i(θ)| <= |root @ u|.

    `columns` is the transpose of Q.
    """

    def __init__(self, model: Model, pilot: Array, columns: Array, root: Array) -> None:
        super().__init__(model)
        self.pilot, self.columns, self.root = pilot, columns, root

    @cached_property
    def frame(self) -> Frame:
        return ball_frame(self.model, 2.0, self.pilot)

    def margins(self, points: Array) -> Array:
        moves, sums = points - self.pilot, self.model.totals(points, self.columns)[0]
        statistics = ratios(np.vecdot(moves, sums), lengths(moves @ self.root.T))
        return np.column_stack([statistics - 1, -statistics - 1])

    def gradients(self, point: Array) -> Array | None:
        if self.model.is_rough:
            return None
        move, found = point - self.pilot, self.model.slopes(point[None], self.columns)
        spread = nonzero(lengths(self.root @ move))
        slope = found.sums + move @ found.sum_gradients
        slope -= (move @ found.sums) * (self.root @ move) @ self.root / spread**2
        return np.array([slope, -slope]) / spread

    def limit_margin(self, model: GLM, base: Array, ray: Array) -> float:
        scores, diverges = model.limit_scores(base, ray, self.columns)
        level = abs(scores.sum(axis=0) @ ray)
        return np.inf if diverges.any() else float(level / lengths(self.root @ ray)) - 1
