"""The forms of moments that are not affine in θ."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.errors import InputError
from setgeom.solvers.bodies import Ball, Body
from setgeom.solvers.envelopes import growth
from setgeom.solvers.envelopes.sums import Inequalities, Products, Sums
from setgeom.solvers.frame import Frame, measured
from setgeom.solvers.linalg import whiten
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.resizing import resized
from setgeom.solvers.slabs.table import Faces
from setgeom.solvers.smooth.statistic import Index, Slabs, Statistic

if TYPE_CHECKING:
    from setgeom.models.base import Model
    from setgeom.models.glm import GLM


class ModelStatistic(Statistic):
    """A statistic of one model's rows."""

    def __init__(self, model: "Model") -> None:
        self.model, self.is_rough = model, model.is_rough

    def require_defined(self, thetas: Array) -> None:
        for theta in thetas:
            self.model.require_defined(theta)

    @property
    def seeds(self) -> Array:
        return self.model.seeds

    @property
    def index(self) -> Index | None:
        rows = self.model.index_rows
        return None if rows is None else Index(rows, self.model.solution.frame)

    @cached_property
    def sums(self) -> Inequalities | None:
        return None if self.model.index_rows is None else self._sums(cast("GLM", self.model))

    @abstractmethod
    def _sums(self, model: "GLM") -> Inequalities:
        """`sums`, for a GLM of a named family."""

    @cached_property
    def enclosure(self) -> Quadratics | None:
        if self.sums is None or not self.frame.rank:
            return None
        model = cast("GLM", self.model)
        with np.errstate(all="ignore"):  # what overflows proves nothing
            return self._enclosure(model, self.sums, model.units.weigh(np.ones(model.units.rows)))

    def _enclosure(self, model: "GLM", sums: Inequalities, weights: Array) -> Quadratics | None:
        """`enclosure`, for a GLM of a named family whose rows have these weights."""
        return None

    def round_frame(self, radius: float, pilot: Array | None = None) -> Frame:
        """A frame that reaches about `radius` standard errors from the estimate, past `pilot`."""
        solution = self.model.solution
        frame = solution.frame
        try:
            scores = self.model.scores(frame.center, solution.dual)
            error = float(np.linalg.norm(scores)) / len(scores) / max(frame.rank, 1) ** 0.5
        except InputError:  # an estimate at the edge of a density's support has no scores
            error = 1.0
        distance = 0.0 if pilot is None else float(lengths(frame.inward(pilot)))
        return resized(frame, radius * error + distance or 1.0)


@dataclass(frozen=True, eq=False)
class ModelFaces(Faces):
    """Each a'ψ̄ within `limit` standard errors: the fixed `errors`, or else its own at θ.

    With m the mean score, n m² <= K² (Σ score² / n - m²) is (n m)² <= Σ score² nK² / (n + K²).
    A `limit` with two rows gives each face its own K below and above.
    """

    model: "Model"
    columns: Array
    limit: Any
    errors: Array | None
    home: Frame | None = None
    """The frame of the set in which they meet, if it is not to be found from the faces."""

    @property
    def free(self) -> Array:  # type: ignore[override]
        return (self.home or self.model.solution.frame).free

    def __getitem__(self, chosen: Any) -> Self:
        errors = None if self.errors is None else self.errors[chosen]
        limit = self.limit[:, chosen] if np.ndim(self.limit) else self.limit
        return replace(self, columns=self.columns[:, chosen], limit=limit, errors=errors)

    @property
    def factors(self) -> Array:
        """Where Σ score meets each lower and each upper face, as multiples of √(Σ score²)."""
        factors = (1 / self.model.units.count + np.float_power(self.limit, -2)) ** -0.5
        return np.broadcast_to(factors, (2, self.columns.shape[1]))


class CurvedFaces(ModelFaces):
    """The inequalities |Σ a'ψ_i(θ) - lean · spread| <= spread, one for each column a."""

    batch = 2**30

    def suits(self, body: Body) -> bool:
        return isinstance(body, Ball) and not self.model.is_rough

    def seen(self, frame: Frame) -> "Normalized":
        return Normalized(self, frame)

    def alone(self) -> "Normalized":
        return Normalized(self, self.home)

    @cached_property
    def leans(self) -> Array:
        below, above = self.factors
        return (above - below) / (above + below)

    def spreads(self, squares: Array) -> Array:
        if self.errors is not None:
            return self.model.units.count * (self.limit * self.errors)
        return self.factors.mean(axis=0) * np.sqrt(np.maximum(squares, 0))

    def expand(self, thetas: Array) -> tuple[Array, Array, Array, Array]:
        """Each face's level and spread at its own θ, or at one θ, and their gradients."""
        found, leans = self.model.slopes(thetas, self.columns), self.leans
        spreads = self.spreads(found.squares)
        rates = spreads / 2 / nonzero(found.squares) * (self.errors is None)
        slopes = found.square_gradients * rates[:, None]
        levels = found.sums - leans * spreads
        return levels, spreads, found.sum_gradients - leans[:, None] * slopes, slopes


class Normalized(ModelStatistic, Slabs):
    """The θ that satisfy every one of some faces: the shape of SeN and SpN."""

    def __init__(self, faces: CurvedFaces, frame: Frame | None) -> None:
        super().__init__(faces.model)
        self.faces = faces
        self.frame = frame or self._tangent_cube()

    def _tangent_cube(self) -> Frame:
        """The cube of the faces' tangents at the estimate, or a ball if they do not close."""
        model, columns, solution = self.model, self.faces.columns, self.model.solution
        spreads = self.faces.spreads(lengths(model.scores(solution.frame.center, columns).T) ** 2)
        if spreads.all():
            slopes = model.units.count * columns.T @ solution.slope / spreads[:, None]
            inner = measured(slopes, np.zeros(len(slopes)))
            if inner.rank == solution.frame.rank:
                return solution.frame.within(inner)
        return self.round_frame(self.faces.limit)

    def margins(self, thetas: Array) -> Array:
        sums, squares = self.model.totals(thetas, self.faces.columns)
        statistics = ratios(sums, self.faces.spreads(squares)) - self.faces.leans
        return np.hstack([statistics - 1, -statistics - 1])

    def slopes(self, theta: Array) -> Array | None:
        if self.is_rough:
            return None
        sums, spreads, sum_slopes, spread_slopes = self.faces.expand(theta[None])
        slopes = sum_slopes - (sums / nonzero(spreads))[:, None] * spread_slopes
        slopes /= nonzero(spreads)[:, None]
        return np.vstack([slopes, -slopes])

    def _sums(self, model: "GLM") -> Sums:
        faces, size = self.faces, self.frame.rank + 1
        weights = model.units.weigh(model.instruments @ faces.columns).T.copy()
        factors, forms = faces.factors[::-1].ravel(), np.zeros((2 * len(weights), size, size))
        if faces.errors is not None:
            forms[:, -1, -1], factors = -np.tile(faces.spreads(faces.errors), 2), 0 * factors
        return Sums(*model.terms(self.frame), weights, model.units.groups, factors, forms)

    def _enclosure(self, model: "GLM", sums: Inequalities, weights: Array) -> Quadratics | None:
        """The faces bound their sums by constants, and u'Σψ is a combination of those sums.

        A self-normalised face has such a constant only if the residuals are bounded.
        """
        faces, rank = self.faces, self.frame.rank
        if model.instruments is not model.X or faces.columns.shape[1] < rank:
            return None
        loadings = model.X @ faces.columns
        if faces.errors is not None:
            limits = faces.spreads(faces.errors)
        elif model.family.is_saturating:
            largest = np.abs(loadings) * np.maximum(model.y, 1 - model.y)[:, None]
            limits = faces.factors.max(axis=0) * lengths(model.units.total(largest).T)
        else:
            return None
        scales = nonzero(lengths(loadings.T))
        mix, _, seen, values = np.linalg.lstsq(loadings / scales, sums.rows)
        if seen != rank or rank < model.solution.frame.rank:
            return None
        # An exact combination lies within this of the computed one.
        error = np.linalg.norm(loadings / scales @ mix - sums.rows) / values[rank - 1]
        lines, slack = mix * (limits / scales)[:, None], 2 * error * lengths(limits / scales)
        gauges = np.concatenate([lines[:, :, None] * lines[:, None], slack**2 * np.eye(rank)[None]])
        found = growth.enclosure(sums, weights, np.zeros(rank), gauges[gauges.any(axis=(1, 2))])
        if found is None and faces.errors is None:
            return growth.saturated(cast(Sums, sums))
        return found

    def limit_margin(self, base: Array, ray: Array) -> float:
        scores, diverges = self.model.limit_scores(base, ray, self.faces.columns)
        if self.faces.errors is not None and diverges.any():
            return np.inf
        spreads = self.faces.spreads(lengths(scores.T) ** 2)
        return float(np.max(np.abs(scores.sum(axis=0) / spreads - self.faces.leans))) - 1

    def expand(self, rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        frame, faces = self.frame, self.faces[rows % self.faces.columns.shape[1]]
        level, spread, *slopes = faces.expand(frame.outward(points))
        return level, spread, slopes[0] @ frame.basis, slopes[1] @ frame.basis

    @property
    def leads(self) -> Array:
        """The rows whose index moves most bend the slabs most."""
        if self.model.index_rows is None:
            return np.empty((0, self.frame.rank))
        rows = self.model.index_rows @ self.frame.basis
        return np.kron(rows[np.argsort(-lengths(rows))[:6]], [[1], [-1]])


class Aligned(ModelStatistic):
    """`Model.aligned`: with u = θ - θ̃, the θ at which |u'Q Σψ_i(θ)| <= |root @ u|."""

    def __init__(self, model: "Model", pilot: Array, columns: Array, limit: float) -> None:
        super().__init__(model)
        scores = model.scores(pilot, columns)
        self.pilot, self.columns = pilot, columns
        self.root = limit * whiten(scores - scores.mean(axis=0)).inverse
        self.frame = self.round_frame(2.0, pilot)

    @property
    def seeds(self) -> Array:
        """The pilot is a member, often at the tip of a thin cone."""
        return np.vstack([super().seeds, self.pilot])

    def margins(self, thetas: Array) -> Array:
        moves, sums = thetas - self.pilot, self.model.totals(thetas, self.columns)[0]
        statistics = ratios(np.vecdot(moves, sums), lengths(moves @ self.root.T))
        return np.column_stack([statistics - 1, -statistics - 1])

    def slopes(self, theta: Array) -> Array | None:
        if self.is_rough:
            return None
        move, found = theta - self.pilot, self.model.slopes(theta[None], self.columns)
        spread = nonzero(lengths(self.root @ move))
        slope = found.sums + move @ found.sum_gradients
        slope -= (move @ found.sums) * (self.root @ move) @ self.root / spread**2
        return np.array([slope, -slope]) / spread

    def _sums(self, model: "GLM") -> Products:
        moves = np.column_stack([self.frame.basis, self.frame.center - self.pilot])
        loadings = model.units.weigh(model.instruments @ (self.columns @ moves))
        return Products(*model.terms(self.frame), loadings, self.root @ moves)

    def _enclosure(self, model: "GLM", sums: Inequalities, weights: Array) -> Quadratics | None:
        if not np.array_equal(self.columns, np.eye(model.dim)):
            return None
        root, center = self.root @ self.frame.basis, self.frame.inward(self.pilot)
        return growth.enclosure(sums, weights, center, (root.T @ root)[None])

    def limit_margin(self, base: Array, ray: Array) -> float:
        scores, diverges = self.model.limit_scores(base, ray, self.columns)
        level = abs(scores.sum(axis=0) @ ray)
        return np.inf if diverges.any() else float(level / lengths(self.root @ ray)) - 1


def ratios(top: Array, bottom: Array) -> Array:
    """The quotient, in which 0/0 is 0: a statistic written without division then holds."""
    return np.where(top == 0, 0.0, top / bottom)
