"""What regressions share: moments that are an instrument times a residual."""

from abc import abstractmethod
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, as_array, as_floats, blocks, lengths
from setgeom.errors import InputError
from setgeom.models.base import Linearization, Model
from setgeom.models.effects import Effect, remove
from setgeom.models.forms import affine
from setgeom.models.forms.curved import ModelFaces
from setgeom.models.labels import require_aligned
from setgeom.models.units import Units
from setgeom.solvers.described import Described
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import Whitening, whiten
from setgeom.solvers.tolerance import INSIDE, STRICT

ROUNDED = 1e-11
"""What a fit leaves of a quantity counts as zero below this share of it."""
TIED = 1e-13
"""The relative gap at which two numbers that took no fit count as equal."""


class Regression(Model):
    """ψ_i = instrument_i · residual_i(θ), where the residual depends on θ through x_i'θ."""

    per_row: ClassVar[tuple[str, ...]] = ("X", "y")

    def __init__(
        self,
        X: Any,
        y: Any,
        names: Iterable[Any] | None = None,
        clusters: Any = None,
        weights: Any = None,
        **others: Any,
    ) -> None:
        """`others` are a subclass's own columns, which must hold the rows in the same order."""
        require_aligned(X=X, y=y, clusters=clusters, weights=weights, **others)
        names = getattr(X, "columns", None) if names is None else names
        X = as_matrix(X, "X")
        rows, dim = X.shape
        if not (rows and dim):
            raise InputError(f"X needs at least one row and one column, not the shape {X.shape}")
        self.names = naming.check_names(names, dim) or naming.default_names(dim)
        self.units = Units.of(rows, clusters, weights)
        self.X, self.y = self.in_use(X), self.in_use(as_column(y, "y", rows))

    @cached_property
    def instruments(self) -> Array:
        return self.X

    @property
    def is_binary(self) -> bool:
        return bool(np.isin(self.y, (0, 1)).all())

    def instrumented(self, instruments: Array) -> Self:
        """The same residuals times other instruments. Its `solution` is still this model's."""
        _ = self.solution
        twin = copy(self)
        twin.instruments = instruments
        return twin

    def residual_slopes(self, theta: Array) -> tuple[Array | None, Array | None]:
        """The first two derivatives of each residual in x'θ, or None for 1 and for 0."""
        return None, None

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.X, self.y

    @abstractmethod
    def residuals(self, theta: Array) -> Array:
        """The fitted value less the outcome, for each row."""

    def in_use(self, values: Array) -> Array:
        """Drop the rows of weight zero from an array over the rows as given."""
        return values if len(values) == self.units.rows else values[self.units.kept]

    def row_moments(self, theta: Array) -> Array:
        return self.instruments * self.residuals(theta)[:, None]

    def scores(self, theta: Array, columns: Array) -> Array:
        residuals = self.residuals(theta)
        scores = self.instruments @ columns
        scores[:, _score_sizes(scores, residuals) == 0] = 0.0
        scores *= residuals[:, None]
        return self.units.total(scores)

    def score_lengths(self, theta: Array, columns: Array) -> Array:
        if self.units.clusters is not None:
            return super().score_lengths(theta, columns)
        return _score_sizes(self.instruments, self.units.weigh(self.residuals(theta)), columns)

    def spreads(self, loadings: Array, residuals: Array) -> Array:
        """The root sum of the units' squared scores, for each column of weighted loadings."""
        sizes, groups = _score_sizes(loadings, residuals), self.units.groups
        if groups is None:
            return sizes
        return (sizes > 0) * lengths((groups @ (loadings * residuals[:, None])).T)

    def blind_to(self, informative: Array) -> Array:
        """The directions that these rows cannot see. An exact fit has none, and no doubt."""
        if informative.all() or not informative.any():
            return np.empty((self.dim, 0))
        return whiten(self.X[informative]).null

    def symmetric(self, factors: Whitening, theta: Array) -> Linearization:
        """The linearization whose Jacobian is the mean square of a factored matrix."""
        root = self.units.count**0.5
        basis, inverse = factors.basis * root, factors.inverse / root
        flat = np.empty((0, self.dim))
        frame = Frame(theta, basis, inverse, factors.null * root, flat, False, noise=factors.noise)
        return Linearization(frame, basis, inverse.T, frame.free)


class LinearMoments(Regression):
    """A regression whose residual is x'θ - y, so that its sets are algebraic."""

    def absorb(self, sets: list[Any]) -> None:
        """Take nested fixed effects out of every array, and add hidden columns for the others."""
        effects = [Effect.of(labels, self.units.kept) for labels in sets]
        self.units = self.units.absorbing(effects)
        project, dummies = remove(effects, self.units)
        self.hidden = dummies.shape[1]
        self.names += tuple(f"(fixed effect {number + 1})" for number in range(self.hidden))
        for name in self.per_row:
            rest = project(getattr(self, name))
            setattr(
                self, name, np.hstack([rest, dummies]) if self.hidden and rest.ndim > 1 else rest
            )

    def residuals(self, theta: Array) -> Array:
        residuals = self.X.dot(theta) - self.y
        # The noise is at most 4 eps size / √n, by Cauchy-Schwarz, and residuals are rarely near it.
        size = (self._squares[0] * float(theta.dot(theta))) ** 0.5 + self._squares[1] ** 0.5
        if abs(residuals).min() > 8 * EPSILON * size / len(residuals) ** 0.5:
            return residuals
        noise = 4 * EPSILON * (self._sizes[0] @ np.abs(theta) + self._sizes[1])
        # An exact fit leaves nothing, not rounding, even in the rows that are larger than most.
        exact = residuals @ residuals <= 4 * len(residuals) * noise**2
        residuals[exact | (np.abs(residuals) <= noise)] = 0.0
        return residuals

    def jacobian(self, theta: Array) -> Array:
        return self.instruments.T @ self.units.weigh(self.X) / self.units.count

    def linearize(self, theta: Array) -> Linearization:
        return replace(self.solution, frame=replace(self.solution.frame, center=theta))

    def faces(self, columns: Array, limit: Any, errors: Array | None = None) -> ModelFaces:
        bent = affine.SkewedFaces if np.ndim(limit) else affine.BentFaces
        return (bent if errors is None else affine.FlatFaces)(self, columns, limit, errors)

    def aligned(self, pilot: Array, columns: Array, limit: float) -> Described:
        return affine.aligned(self, pilot, columns, limit)

    def affine_residuals(self, frame: Frame) -> Array:
        """The matrix whose product with (v, 1) gives the residuals at a frame's coordinates v."""
        rows = self.X @ np.column_stack([frame.basis, frame.center])
        rows[:, -1] = self.residuals(frame.center)
        return rows

    def solve(self, start: Linearization) -> Linearization:
        """Move a new linearization from zero to the estimate. The second step mends rounding."""

        def step(values: Array) -> Array:
            mean = self.units.weigh(values).dot(self.instruments) / self.units.count
            return start.frame.basis.dot(mean.dot(start.dual))

        theta = step(self.y)
        start.frame.center[:] = theta + step(self.y - self.X.dot(theta))
        if EPSILON * (condition := start.frame.condition) <= INSIDE:
            return start
        error = self._fitting_error(start.frame.center, condition)
        return replace(start, frame=replace(start.frame, error=error))

    def _fitting_error(self, theta: Array, condition: float) -> float:
        """How far rounding in the fit may move a set, in units of two standard errors.

        Each product with X errs as if its entries had a relative error u = ε/2. To first order the
        fitted values then move by u (κ |r| + ||X| |θ||), for the condition number κ and residuals
        r, while a standard error of theirs is about |r| / √n. No set's frame is smaller than two.
        """
        if not (residual := float(lengths(self.residuals(theta)))):
            return 0.0
        size = float(lengths(np.abs(self.X) @ np.abs(theta)))
        return EPSILON / 4 * len(self.y) ** 0.5 * (condition + size / residual)

    @cached_property
    def blind_spots(self) -> Array:
        """Directions that only rows without a residual, or without a rare outcome, inform."""
        residuals = np.abs(self.residuals(self.solution.frame.center))
        spots = [self.blind_to(residuals > STRICT * residuals.mean())]
        if residuals.any() and _two_valued(self.y):
            dummies = np.flatnonzero(_two_valued(self.X))
            for side in (self.y == self.y[0], self.y != self.y[0]) if dummies.size else ():
                null = whiten(self.X[np.ix_(side, dummies)]).null
                spots.append(np.eye(self.dim)[:, dummies] @ null)
        return np.hstack(spots)

    @cached_property
    def _squares(self) -> tuple[float, float]:
        return float(np.vdot(self.X, self.X)), float(self.y.dot(self.y))

    @cached_property
    def _sizes(self) -> tuple[Array, float]:
        root = len(self.y) ** 0.5
        return lengths(self.X.T) / root, float(lengths(self.y)) / root


def _score_sizes(loadings: Array, residuals: Array, columns: Array | None = None) -> Array:
    """The length of each column times the residuals, or zero if it is all rounding.

    With `columns` the loadings are multiplied by those, a few rows at a time.
    """
    weights, sums = np.array([residuals**2, np.ones(len(residuals))]), 0.0
    for part in blocks(len(loadings), loadings.shape[1], budget=max(2**15, 4 * np.size(columns))):
        block = loadings[part] if columns is None else loadings[part] @ columns
        sums += weights[:, part] @ block**2
    squares, ceiling = np.asarray(sums)
    return np.sqrt(squares) * (squares >= ROUNDED**2 * ceiling * weights[0].mean())


def as_matrix(value: Any, what: str, rows: int | None = None) -> Array:
    """A checked copy of a matrix. A vector is one column."""
    array = as_floats(value, what, order="K")
    return as_array(array[:, None] if array.ndim == 1 else array, what, (rows, None))


def as_column(value: Any, what: str, rows: int) -> Array:
    """A checked copy of a vector. A matrix of one column is a vector."""
    array = as_floats(value, what)
    return as_array(array[:, 0] if array.shape[1:] == (1,) else array, what, (rows,))


def _two_valued(values: Array) -> Array:
    return ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
