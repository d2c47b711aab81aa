"""Models that users define by one function: their own moments, or their own log-density."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array
from setgeom.errors import FitError, InputError
from setgeom.models import estimation
from setgeom.models.base import Linearization
from setgeom.models.estimation import Expansion
from setgeom.models.supplied import Custom, at, square_frame
from setgeom.solvers import differences

_TIED = 1e-3
"""Fits this close in log-likelihood, or in squared standard errors, are equally good."""


class Moments(Custom):
    """The θ at which the mean of `psi(theta, data)` is zero.

    `psi` returns one row of moments for each row of `data`, which is an array, a DataFrame, or a
    tuple or dict of those. Spare moments are combined by efficient GMM, and moments may jump.
    `jac(theta, data)` is optional, and returns each row's Jacobian or the mean of them. `start`
    may be several points: the best fit is then the estimate, and sets are sought near the others.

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
        for point in self.starts:
            self.row_moments(point)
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
        misses = [near.squares(near.point).sum() if ok else np.inf for near, ok in self._fits]
        near, converged = self._fits[_best(misses)]
        if not converged:
            self._require_slope(near)
            raise self._unsolved(near.point)
        return near

    @property
    def seeds(self) -> Array:
        return np.array([near.point for near, _ in self._fits])

    @cached_property
    def _fits(self) -> list[tuple[Expansion, bool]]:
        return [estimation.solve(self._expand(start)) for start in self.starts]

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
            return as_array(values, f"the result of jac {at(theta)}", values.shape)
        self._refuse(~np.isfinite(values), values, "jac", theta)
        return self.units.weigh(values).mean(axis=0)


class Likelihood(Custom):
    """The θ that maximises the mean of `logpdf(theta, data)`, which gives one number for each row.

    `data` and `start` are as for `Moments`. A log-density of -inf puts θ outside every set. The
    moments are the gradient of -logpdf. `jac(theta, data)` is optional, and returns each row's
    gradient of logpdf.

    >>> waits = Likelihood(lambda rate, y: np.log(rate) - rate * y, [1.0, 2.0, 3.0], start=[1])
    >>> waits.fit(pilot=0).estimate.round(4)
    array([0.5])
    """

    title, has_likelihood = "logpdf", True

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
        for point in self.starts:
            values = -self.row_losses(point)
            self._refuse(np.isinf(values), values, "at the start, logpdf", point)

    @property
    def seeds(self) -> Array:
        return np.array([point for point, _ in self._fits])

    def row_losses(self, theta: Array, strict: bool = True) -> Array:
        """-logpdf for each row."""
        values = self._call(self.function, "logpdf", theta, [(self.units.rows,)])
        if strict:
            self._refuse(~(values < np.inf), values, "logpdf", theta)
        return -values

    def require_defined(self, theta: Array) -> None:
        if np.isfinite(self.row_losses(theta)).all() and self.jac and not self._is_at_edge:
            self.row_moments(theta)

    def losses(self, points: Array) -> Array:
        """`row_losses` for each of a stack of points, with NaN where it is undefined."""
        values = np.array([self.row_losses(point, strict=False) for point in points])
        return np.where(values > -np.inf, values, np.nan).reshape(len(points), self.units.rows)

    def row_moments(self, theta: Array, strict: bool = True) -> Array:
        if self._is_at_edge:
            raise FitError(
                f"logpdf has no derivative {at(self._optimum[0])}, the estimate in {self.part}, "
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
        return Expansion(scores, theta, moves, scales=moves.diagonal())

    @cached_property
    def expansion(self) -> Expansion:
        return self.expand(self._optimum[0])

    def _factor(self, near: Expansion) -> Linearization:
        if np.isfinite(near.changes).all():
            return super()._factor(near)
        # At an edge of the support there is no score, but the likelihood sets need only a frame.
        moves = differences.spacing(self._weighted, near.point, np.eye(self.dim), 1.0)
        frame = square_frame(near.point, moves, np.linalg.inv(moves))
        return Linearization(frame, np.eye(self.dim), np.eye(self.dim))

    @cached_property
    def _is_at_edge(self) -> bool:
        return not np.isfinite(self.expansion.changes).all()

    @cached_property
    def _optimum(self) -> tuple[Array, Array]:
        """The estimate, and steps of about one standard error along the axes."""
        losses = [self._weighted(point).sum() if ok else np.inf for point, ok in self._fits]
        point, converged = self._fits[_best(losses)]
        if not converged:
            raise self._unsolved(point)
        return point, differences.spacing(self._weighted, point, np.eye(self.dim), 1.0).diagonal()

    @cached_property
    def _fits(self) -> list[tuple[Array, bool]]:
        def gradient(theta: Array, steps: Array) -> Array:
            return self._weighted_scores(theta, steps).sum(axis=0)

        return [estimation.minimize(self._weighted, gradient, start) for start in self.starts]

    def _weighted(self, theta: Array) -> Array:
        return self.units.weigh(self.losses(theta[None])[0])

    def _scores(self, theta: Array, steps: Array) -> Array:
        if self.jac is not None:
            scores = -self._call(self.jac, "jac", theta, [(self.units.rows, self.dim)])
            return np.where(np.isfinite(self.losses(theta[None]).T), scores, np.nan)
        return differences.central(partial(self.row_losses, strict=False), theta, steps)

    def _weighted_scores(self, theta: Array, steps: Array) -> Array:
        return self.units.weigh(self._scores(theta, steps))


def _best(losses: list[Any]) -> int:
    """The first fit that ties with the best, so that both halves pick the same of two twins."""
    return int(np.argmax(np.array(losses) <= min(losses) + _TIED))
