"""Models that users define by one function: their own moments, or their own log-density."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, as_array, as_floats, lengths, nonzero, unit
from setgeom.errors import FitError, InputError
from setgeom.models.base import Linearization, Model, Slopes, name_columns
from setgeom.models.units import Units
from setgeom.solvers import differences, estimation
from setgeom.solvers.estimation import Expansion
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten


class Custom(Model):
    """A function of θ and the data, with one row of results for each row of the data.

    Methods with `strict=False` pass NaN on, so that a search may step outside the function's
    domain and come back.
    """

    per_row = ("positions",)
    shared = ("function", "jac", "start", "width")
    is_iterative = True
    title: ClassVar[str]
    """What messages call the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        data: Any,
        start: Any,
        jac: Callable[..., Any] | None,
        names: Iterable[Any] | None,
        clusters: Any,
        weights: Any,
    ) -> None:
        if not callable(function) or not (jac is None or callable(jac)):
            raise InputError(f"{self.title} and jac must be functions of (theta, data)")
        if isinstance(start, Mapping):
            names, start = list(start) if names is None else names, list(start.values())
        self.function, self.jac, self.start = function, jac, as_array(start, "start", (None,))
        if not len(self.start):
            raise InputError("start needs at least one entry")
        self.names = naming.check_names(names, len(self.start)) or naming.default_names(
            len(self.start)
        )
        self.units = Units.of(_row_count(data), clusters, weights)
        self.positions = np.flatnonzero(self.units.kept)
        self.data = _rows(data, self.positions)
        self.width: int | None = None

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (self.data,)

    def take(self, index: Array, part: str) -> Self:
        half = super().take(index, part)
        half.data = _rows(self.data, index)
        return half

    @abstractmethod
    def row_moments(self, theta: Array, strict: bool = True) -> Array: ...

    @abstractmethod
    def expand(self, theta: Array) -> Expansion:
        """The weighted moments near a point."""

    @property
    @abstractmethod
    def expansion(self) -> Expansion:
        """The weighted moments near the estimate."""

    @property
    def is_rough(self) -> bool:
        return self.expansion.is_rough

    def require_defined(self, theta: Array) -> None:
        """Raise the error that says where the user's function fails at θ, if it does."""
        self.row_moments(theta)

    def jacobian(self, theta: Array) -> Array:
        near = self.expand(theta)
        self._require_slope(near)
        return np.linalg.solve(near.moves, near.changes.T).T * self.units.rows / self.units.count

    def linearize(self, theta: Array) -> Linearization:
        return self._factor(self.expand(theta))

    @cached_property
    def solution(self) -> Linearization:
        return self._factor(self.expansion)

    def totals(self, points: Array, columns: Array) -> tuple[Array, Array]:
        """Σ a'ψ_i and Σ (a'ψ_i)² for every point (rows) and column a. NaN where undefined."""
        found = np.empty((2, len(points), columns.shape[1]))
        with np.errstate(all="ignore"):
            for index, point in enumerate(points):
                scores = self.units.total(self.row_moments(point, strict=False)) @ columns
                found[:, index] = scores.sum(axis=0), np.vecdot(scores.T, scores.T)
        return found[0], found[1]

    def slopes(self, points: Array, columns: Array) -> Slopes:
        """Each point goes with its own column, or one point with them all."""
        moves = differences.FINE * self.expansion.moves
        inverse, found = np.linalg.inv(moves).T, []
        for point, chosen in zip(points, np.split(columns, len(points), axis=1), strict=True):

            def totals(theta: Array, chosen: Array = chosen) -> Array:
                return np.vstack(self.totals(theta[None], chosen))

            found.append((*totals(point), *differences.along(totals, point, moves) @ inverse))
        return Slopes(*map(np.concatenate, zip(*found, strict=True)))

    def _call(self, function: Any, title: str, theta: Array, shapes: list[Any]) -> Array:
        """Run a user's function, and return its result in the first of `shapes` that it fits."""
        with np.errstate(all="ignore"):
            values = as_floats(function(theta.copy(), self.data), f"the result of {title}")
        for shape in shapes:
            if values.squeeze().shape == tuple(length for length in shape if length != 1):
                return values.reshape(shape)
        raise InputError(
            f"{title} must return the shape {' or '.join(map(str, shapes))} on the "
            f"{self.units.rows} rows of {self.part}, but returned {values.shape} {_at(theta)}"
        )

    def _refuse(self, bad: Array, values: Array, title: str, theta: Array) -> None:
        if bad.any():
            place = tuple(np.argwhere(bad)[0])
            found = "NaN" if np.isnan(values[place]) else f"{values[place]}"
            raise InputError(
                f"{title} returned {found} for row {self.positions[place[0]]} "
                f"(counting from 0), in {self.part}, {_at(theta)}"
            )

    def _unsolved(self, theta: Array) -> FitError:
        return FitError(
            f"the fit did not converge in {self.part}, and stopped {_at(theta)}; try another "
            f"start, and check that {self.title} has a finite solution there (separation has none)"
        )

    def _require_slope(self, near: Expansion) -> None:
        if not np.isfinite(near.changes).all():
            raise FitError(
                f"{self.title} has no derivative {_at(near.point)} in {self.part}, "
                "as it is not finite next to that point"
            )

    def _factor(self, near: Expansion) -> Linearization:
        """Factor the Jacobian. With spare moments its inverse is the map of efficient GMM."""
        self._require_slope(near)
        # An exact fit leaves moments that are all rounding, and these make a poor metric.
        for metric in (near.metric, np.diag(1 / nonzero(lengths(near.changes)))):
            slope = metric.T @ near.changes
            _, values, vectors = np.linalg.svd(unit(slope.T).T, full_matrices=False)
            if values[-1] > 1e-8 * values[0]:
                break
        else:
            idle = np.abs(vectors[-1] @ unit(near.moves)) > 1e-4
            involved = name_columns([self.names[j] for j in np.flatnonzero(idle)])
            raise FitError(
                f"θ is not identified in {self.part}: the Jacobian is singular in {involved} "
                f"{_at(near.point)}"
            )
        factors, per_unit = whiten(slope), self.units.rows / self.units.count
        basis, inverse = near.moves.T @ factors.basis, factors.inverse @ np.linalg.inv(near.moves.T)
        dual = metric @ slope @ factors.basis / per_unit
        return Linearization(
            _frame(near.point, basis, inverse), dual, near.changes @ factors.basis * per_unit
        )


class Moments(Custom):
    """The θ at which the mean of `psi(theta, data)` is zero.

    `psi` returns one row of moments for each row of `data`, which is an array, a DataFrame, or a
    tuple or dict of those. Spare moments are combined by efficient GMM, and moments may jump.
    `jac(theta, data)` is optional, and returns each row's Jacobian or the mean of them.

    >>> median = Moments(lambda theta, y: (y <= theta) - 0.5, np.arange(101.0), start=[0])
    >>> median.fit(pilot=0).estimate.round(3)
    array([50.])
    """

    title = "psi"

    def __init__(
        self,
        psi: Callable[..., Any],
        data: Any,
        start: Any,
        jac: Callable[..., Any] | None = None,
        names: Iterable[Any] | None = None,
        clusters: Any = None,
        weights: Any = None,
    ) -> None:
        super().__init__(psi, data, start, jac, names, clusters, weights)
        with np.errstate(all="ignore"):
            shape = np.shape(psi(self.start.copy(), self.data))
        self.width = shape[1] if len(shape) == 2 and shape[0] == self.units.rows else self.dim
        self.row_moments(self.start)
        if self.width < self.dim:
            raise InputError(
                f"psi gives {self.width} moments for {self.dim} coefficients, "
                "and needs at least one for each"
            )

    def row_moments(self, theta: Array, strict: bool = True) -> Array:
        values = self._call(self.function, "psi", theta, [(self.units.rows, self.width)])
        if strict:
            self._refuse(~np.isfinite(values), values, "psi", theta)
        return values

    def expand(self, theta: Array) -> Expansion:
        near = self._expand(theta)
        return near.whitened().whitened() if near.is_rough else near

    @cached_property
    def expansion(self) -> Expansion:
        near, converged = estimation.solve(self._expand(self.start))
        if not converged:
            self._require_slope(near)
            raise self._unsolved(near.point)
        return near

    def _expand(self, theta: Array) -> Expansion:
        self.row_moments(theta)
        return Expansion(self._weighted, theta, np.eye(self.dim), self.jac and self._given_jacobian)

    def _weighted(self, theta: Array) -> Array:
        return self.units.weigh(self.row_moments(theta, strict=False))

    def _given_jacobian(self, theta: Array) -> Array:
        shapes = [(self.units.rows, self.width, self.dim), (self.width, self.dim)]
        # A plain mean cannot be weighted afterwards.
        values = self._call(
            self.jac, "jac", theta, shapes[: 2 if self.units.weights is None else 1]
        )
        if values.ndim == 2:
            return as_array(values, f"the result of jac {_at(theta)}", values.shape)
        self._refuse(~np.isfinite(values), values, "jac", theta)
        return self.units.weigh(values).mean(axis=0)


class Likelihood(Custom):
    """The θ that maximises the mean of `logpdf(theta, data)`, which gives one number for each row.

    `data` is as for `Moments`. A log-density of -inf puts θ outside every set. The moments are the
    gradient of -logpdf. `jac(theta, data)` is optional, and returns each row's gradient of logpdf.

    >>> waits = Likelihood(lambda rate, y: np.log(rate) - rate * y, [1.0, 2.0, 3.0], start=[1])
    >>> waits.fit(pilot=0).estimate.round(6)
    array([0.5])
    """

    title = "logpdf"

    def __init__(
        self,
        logpdf: Callable[..., Any],
        data: Any,
        start: Any,
        jac: Callable[..., Any] | None = None,
        names: Iterable[Any] | None = None,
        clusters: Any = None,
        weights: Any = None,
    ) -> None:
        super().__init__(logpdf, data, start, jac, names, clusters, weights)
        values = -self.row_losses(self.start)
        self._refuse(np.isinf(values), values, "at the start, logpdf", self.start)

    def row_losses(self, theta: Array, strict: bool = True) -> Array:
        """-logpdf for each row."""
        values = self._call(self.function, "logpdf", theta, [(self.units.rows,)])
        if strict:
            self._refuse(~(values < np.inf), values, "logpdf", theta)
        return -values

    def require_defined(self, theta: Array) -> None:
        self.row_losses(theta)

    def losses(self, points: Array) -> Array:
        """`row_losses` for each of a stack of points, with NaN where it is undefined."""
        values = np.array([self.row_losses(point, strict=False) for point in points])
        return np.where(values > -np.inf, values, np.nan).reshape(len(points), self.units.rows)

    def row_moments(self, theta: Array, strict: bool = True) -> Array:
        if self._is_at_edge:
            raise FitError(
                f"logpdf has no derivative {_at(self._optimum[0])}, the estimate in {self.part}, "
                "which lies at the edge of its support; use universal, which needs none"
            )
        values = self._scores(theta, differences.FINE * self._optimum[1])
        if strict and not np.isfinite(values).all():
            self.row_losses(theta)
            title = "jac" if self.jac else "the derivative of logpdf"
            self._refuse(~np.isfinite(values), values, title, theta)
        return values

    def expand(self, theta: Array) -> Expansion:
        self.row_losses(theta)
        moves = differences.spacing(self._weighted, theta, np.eye(self.dim), 1.0)
        scores = partial(self._weighted_scores, steps=differences.FINE * moves.diagonal())
        return Expansion(scores, theta, moves)

    @cached_property
    def expansion(self) -> Expansion:
        return self.expand(self._optimum[0])

    def _factor(self, near: Expansion) -> Linearization:
        if np.isfinite(near.values).all():
            return super()._factor(near)
        # At an edge of the support there is no score, but the likelihood sets need only a frame.
        moves = differences.spacing(self._weighted, near.point, np.eye(self.dim), 1.0)
        frame = _frame(near.point, moves, np.linalg.inv(moves))
        return Linearization(frame, np.eye(self.dim), np.eye(self.dim))

    @cached_property
    def _is_at_edge(self) -> bool:
        return not np.isfinite(self.expansion.values).all()

    @cached_property
    def _optimum(self) -> tuple[Array, Array]:
        """The estimate, and steps of about one standard error along the axes."""
        point, converged = estimation.minimize(
            self._weighted, lambda *at: self._weighted_scores(*at).sum(axis=0), self.start
        )
        if not converged:
            raise self._unsolved(point)
        return point, differences.spacing(self._weighted, point, np.eye(self.dim), 1.0).diagonal()

    def _weighted(self, theta: Array) -> Array:
        return self.units.weigh(self.losses(theta[None])[0])

    def _scores(self, theta: Array, steps: Array) -> Array:
        if self.jac is not None:
            return -self._call(self.jac, "jac", theta, [(self.units.rows, self.dim)])
        return differences.central(partial(self.row_losses, strict=False), theta, steps)

    def _weighted_scores(self, theta: Array, steps: Array) -> Array:
        return self.units.weigh(self._scores(theta, steps))


def _frame(center: Array, basis: Array, inverse: Array) -> Frame:
    return replace(Frame.identity(center), basis=basis, inverse=inverse)


def _at(theta: Array) -> str:
    return f"at theta = [{', '.join(f'{value:.6g}' for value in theta)}]"


def _row_count(data: Any) -> int:
    parts = data.values() if isinstance(data, Mapping) else data
    if isinstance(data, tuple | Mapping):
        counts = {_row_count(part) for part in parts}
        if len(counts) != 1:
            raise InputError(
                f"the parts of data must have one number of rows, not {sorted(counts)}"
            )
        return counts.pop()
    try:
        shape = np.shape(data)
    except ValueError:
        raise InputError("data is ragged; pass several arrays as a tuple or a dict") from None
    if not shape or not shape[0]:
        raise InputError(
            "data must be an array, a DataFrame, or a tuple or dict of them, with rows"
        )
    return shape[0]


def _rows(data: Any, index: Array) -> Any:
    """A copy of some rows of the data, in the same kind of container."""
    if isinstance(data, Mapping):
        return {key: _rows(part, index) for key, part in data.items()}
    if isinstance(data, tuple):
        return getattr(data, "_make", tuple)(_rows(part, index) for part in data)
    if hasattr(data, "iloc"):
        return data.iloc[index]
    return (data if hasattr(data, "shape") else np.asarray(data))[index]
