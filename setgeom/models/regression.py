"""What regressions share: moments that are an instrument times a residual."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, as_array, as_floats, blocks, lengths, nonzero
from setgeom.errors import FitError, InputError
from setgeom.models.base import Linearization, Model, name_columns
from setgeom.models.collinearity import blurred, dependences, two_valued
from setgeom.models.effects import Effect, remove
from setgeom.models.forms import affine
from setgeom.models.forms.curved import ModelFaces
from setgeom.models.labels import require_aligned
from setgeom.models.rebasing import changed, fitting_error, straightening
from setgeom.models.units import Units
from setgeom.solvers.described import Described
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import Whitening, whiten
from setgeom.solvers.tolerance import FRAME_NOISE, ROUNDED, STRICT

TIED = 1e-13
"""The relative gap at which two numbers that took no fit count as equal."""
_SHRUNK = 0.1
"""Fixed effects that leave less than this share of a column magnify its rounding."""


class Regression(Model):
    """ψ_i = instrument_i · residual_i(θ), where the residual depends on θ through x_i'θ."""

    per_row: ClassVar[tuple[str, ...]] = ("X", "y")
    designs: ClassVar[tuple[str, ...]] = ("X",)
    """Those of `per_row` of which only the span matters, up to a change of coefficients."""
    is_judged: bool = False
    """Whether `absorb` has judged the collinearity of X, at the sizes of its entries as given."""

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

    @cached_property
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

    def factor(self, weighted: Array) -> Whitening:
        """Whiten X with its rows weighted, unless rounding may be what makes it collinear."""
        factors = whiten(weighted)
        if self.is_judged or not factors.null.size:
            return factors
        sizes = lengths(factors.inverse.T)
        null, is_weak = dependences(factors.inverse, nonzero(sizes))
        if not is_weak.any():
            return factors
        self._refuse_blurred(blurred(null[:, is_weak], self.X, self.X))
        # Whitening takes a weak term for noise, which would leave its coefficient identified.
        return replace(factors, null=np.hstack([null, np.eye(self.dim)[:, sizes == 0]]))

    def symmetric(self, factors: Whitening, theta: Array) -> Linearization:
        """The linearization whose Jacobian is the mean square of a factored matrix."""
        root = self.units.count**0.5
        basis, inverse = factors.basis * root, factors.inverse / root
        flat = np.empty((0, self.dim))
        frame = Frame(theta, basis, inverse, factors.null * root, flat, False, noise=factors.noise)
        return Linearization(frame, basis, inverse.T, frame.free)

    def allowing(
        self, fitted: Linearization, residual: float, *designs: Whitening
    ) -> Linearization:
        """The fit with its `fitting_error`, given the factors of X and then of any instruments."""
        frame = fitted.frame
        size = float(lengths(designs[0].inverse.T) @ np.abs(frame.center))
        condition = max(factors.condition for factors in designs)
        error = fitting_error(len(self.y), condition, size, residual)
        return replace(fitted, frame=replace(frame, error=error)) if error else fitted

    def _refuse_blurred(self, columns: Array) -> None:
        if names := [self.names[at] for at in columns]:
            raise FitError(
                f"floating point cannot tell whether {name_columns(names)} are collinear in "
                f"{self.part}; centre years and times before taking their powers, or drop a "
                "column that only repeats others"
            )

    def precedence(self, name: str) -> Array:
        """The order in which an array's columns are straightened.

        Dummies go first, so that the directions which a few rows alone inform stay among them.
        """
        return 1 - two_valued(getattr(self, name))

    @cached_property
    def straightened(self) -> dict[str, tuple[Array, Array]]:
        """For each design that is nearly collinear, its `straightening` and the new columns."""
        return self._straightened(vars(self))

    def _straightened(
        self, given: dict[str, Array], anchors: Array | None = None
    ) -> dict[str, tuple[Array, Array]]:
        found = {}
        for name in self.designs if self.solution.frame.error else ():
            change = straightening(self.units.scale(getattr(self, name)), self.precedence(name))
            if np.count_nonzero(change) > np.count_nonzero(change.diagonal()):
                found[name] = change, changed(given[name], change, anchors)
        return found

    @cached_property
    def rebased(self) -> tuple[Self, Array] | None:
        if not self.straightened:
            return None
        twin, kept = object.__new__(type(self)), ("names", "units", "hidden", *self.shared)
        vars(twin).update({name: getattr(self, name) for name in (*kept, *self.per_row)})
        vars(twin).update({name: rows for name, (_, rows) in self.straightened.items()})
        twin.straightened = {}
        return twin, self.straightened.get("X", [np.eye(self.dim)])[0]


class LinearMoments(Regression):
    """A regression whose residual is x'θ - y, so that its sets are algebraic."""

    _absorbed_spots: tuple[Array, ...] = ()
    """The blind spots that showed in the rows as given, before fixed effects were taken out."""
    shared = ("noise",)
    noise: float = 0.0
    """The relative error of the slopes in a dependence that `absorb` made exact."""

    def absorb(self, sets: list[Any]) -> None:
        """Take nested fixed effects out of every array, and add hidden columns for the others."""
        effects = [Effect.of(labels, self.units.kept) for labels in sets]
        self.units = self.units.absorbing(effects)
        project, dummies, finest = remove(effects, self.units)
        self.hidden = dummies.shape[1]
        if self.is_binary or two_valued(self.y):  # noted now, as the projection hides both
            spots = _eventless(np.column_stack([self.X, np.ones(len(self.y))]), self.y)
            self._absorbed_spots = tuple(np.pad(s[:-1], [(0, self.hidden), (0, 0)]) for s in spots)
        self.names += tuple(f"(fixed effect {number + 1})" for number in range(self.hidden))

        def joined(rows: Array) -> Array:
            return np.hstack([rows, dummies]) if self.hidden and rows.ndim > 1 else rows

        given = {name: getattr(self, name) for name in self.per_row}
        vars(self).update({name: joined(project(rows)) for name, rows in given.items()})
        if finest is None:
            return
        given = {name: joined(rows) for name, rows in given.items()}
        for name in self.designs:
            self._restore_rank(name, given[name], project)
        if self.solution.frame.error:
            # The projection rounds, so the columns are straightened as they were given.
            found = self._straightened(given, finest.first[finest.groups]).items()
            self.straightened = {name: (change, project(rows)) for name, (change, rows) in found}

    def _restore_rank(self, name: str, given: Array, project: Callable[[Array], Array]) -> None:
        """Give a design the rank that it has beside the effects' dummies.

        The projection shrinks columns but not their rounding, which would pass for a regressor.
        """
        design, sizes = getattr(self, name), nonzero(lengths(given.T))
        shares = lengths(design.T) / sizes
        if not ((shares > 0) & (shares < _SHRUNK)).any():
            return
        root = whiten(design).inverse
        null, is_weak = dependences(root, sizes)
        if name == "X":
            self._refuse_blurred(blurred(null[:, is_weak], design, given, self.hidden, project))
            self.is_judged = True
        if len(root) + null.shape[1] > np.count_nonzero(shares):
            tied = null.any(axis=1)
            null, sizes = null[tied], sizes[tied]
            # Each column takes its part of the miss in proportion to its rounding.
            parts = np.linalg.pinv(null * sizes[:, None]) * sizes
            design[:, tied] -= design[:, tied] @ null @ parts
            self.noise = max(self.noise, min(100 * EPSILON / shares[tied].min(), 1e-4))

    def residuals(self, theta: Array) -> Array:
        residuals = self.X.dot(theta) - self.y
        # The noise is at most 4 eps size / √n, by Cauchy-Schwarz, and residuals are rarely near it.
        size = (self._squares[0] * float(theta.dot(theta))) ** 0.5 + self._squares[1] ** 0.5
        if abs(residuals).min() > 8 * EPSILON * size / len(residuals) ** 0.5:
            return residuals
        cleaned = self._without_noise(residuals, theta)
        if self.rebased is None:
            return cleaned
        twin = self.rebased[0]  # which can tell small residuals from rounding
        return np.where(twin.residuals(twin.solution.frame.center), residuals, cleaned)

    def _without_noise(self, residuals: Array, theta: Array) -> Array:
        noise = 4 * EPSILON * (self._sizes[0] @ np.abs(theta) + self._sizes[1])
        # An exact fit leaves nothing, not rounding, even in the rows that are larger than most.
        exact = residuals @ residuals <= 4 * len(residuals) * noise**2
        return np.where(exact | (np.abs(residuals) <= noise), 0.0, residuals)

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

    def solve(self, start: Linearization, *designs: Whitening) -> Linearization:
        """Move a new linearization from zero to the estimate. The second step mends rounding."""

        def step(values: Array) -> Array:
            mean = self.units.weigh(values).dot(self.instruments) / self.units.count
            return start.frame.basis.dot(mean.dot(start.dual))

        if self.noise > start.frame.noise:
            start = replace(start, frame=replace(start.frame, noise=self.noise))
        theta = step(self.y)
        rest = self.y - self.X.dot(theta)
        start.frame.center[:] = theta + step(rest)
        self._settle_zeros(start)
        fitted = self.allowing(start, float(lengths(self.units.scale(rest))), *designs)
        if fitted.frame.error and not self.allowing(start, 0.0, *designs).frame.error:
            # The design is well conditioned, so it is known whether the fit is exact.
            center = start.frame.center
            if not self._without_noise(self.X.dot(center) - self.y, center).any():
                return start
        return fitted

    def _settle_zeros(self, solution: Linearization) -> None:
        """A coefficient that has no variance must be zero, not rounding, to meet a limit there."""
        center, size = solution.frame.center, lengths(self.y) / len(self.y) ** 0.5
        faint = np.flatnonzero(abs(center) < FRAME_NOISE * size * lengths(solution.frame.basis))
        if center[faint].any():
            residuals = self.units.weigh(self._without_noise(self.X.dot(center) - self.y, center))
            columns = solution.orient(np.eye(self.dim)[faint])
            center[faint[_score_sizes(self.instruments, residuals, columns) == 0]] = 0.0

    @cached_property
    def blind_spots(self) -> Array:
        """Directions that only rows without a residual, or without a rare outcome, inform."""
        residuals = np.abs(self.residuals(self.solution.frame.center))
        spots = [self.blind_to(residuals > STRICT * residuals.mean())]
        if residuals.any():
            spots += _eventless(self.X, self.y) if two_valued(self.y) else []
            spots += self._absorbed_spots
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
    budget = 2**15 if columns is None else max(2**15, 4 * columns.size)
    for part in blocks(len(loadings), loadings.shape[1], budget):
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


def _eventless(X: Array, y: Array) -> list[Array]:
    """For each of an outcome's two values, the mixtures of dummies that vanish on all its rows."""
    dummies = np.flatnonzero(two_valued(X))
    sides = (y == y[0], y != y[0]) if dummies.size else ()
    return [np.eye(X.shape[1])[:, dummies] @ whiten(X[np.ix_(s, dummies)]).null for s in sides]
