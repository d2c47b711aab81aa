"""Generalised linear models: a convex loss of one index for each row."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.errors import FitError, InputError
from setgeom.models.base import Linearization, Model, Slopes, name_columns
from setgeom.models.cumulant import Cumulant
from setgeom.models.estimation import STEPS, Step, newton
from setgeom.models.families import Named, RowCurve, as_family
from setgeom.models.forms.losses import ConvexLevel, IndexLossStatistic
from setgeom.models.regression import TIED, Regression, as_column
from setgeom.solvers.described import Described
from setgeom.solvers.envelopes.sums import Terms
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten
from setgeom.solvers.tolerance import ROUNDED, roundoff

__all__ = ["GLM", "Cumulant"]

_SETTLED = 1e-7
"""The relative change in every η at which Newton's method stops."""
_STALLED = 1e-14
"""A fall in the loss, as a share of the first information, that counts as none."""
_CONCAVE = 1e-5
"""How far below zero differences may put ℓ'', for η of order one."""


class GLM(Regression):
    """The θ that maximises a likelihood in η = x'θ + offset. No intercept is added.

    `family` is "logistic", "probit", "poisson", or the user's own cumulant ℓ, for the log-density
    yη - ℓ(η): a `Cumulant`, a function, or a tuple of the function and its derivatives. `clusters`
    and `weights` are as for `Linear`.

    >>> X, y = [[1, 0], [1, 0], [1, 1], [1, 1]], [1, 3, 7, 9]
    >>> np.exp(GLM(X, y, "poisson").fit(pilot=0).estimate).round(6)
    array([2., 4.])
    """

    per_row = ("X", "y", "offset")
    shared = ("family",)
    is_iterative = has_likelihood = True

    def __init__(
        self,
        X: Any,
        y: Any,
        family: Any = "logistic",
        names: Iterable[Any] | None = None,
        clusters: Any = None,
        weights: Any = None,
        offset: Any = None,
        absorb: Any = None,
    ) -> None:
        if absorb is not None:
            raise InputError(
                "a GLM cannot absorb fixed effects: demeaning removes them only from a linear "
                "model; enter them as dummies, or use Linear"
            )
        super().__init__(X, y, names, clusters, weights, offset=offset)
        self.family, kept = as_family(family), self.units.kept
        self.offset = None
        if offset is not None:
            self.offset = self.in_use(as_column(offset, "offset", len(kept)))
        low, high = self.family.outcomes
        if (wrong := np.flatnonzero((self.y < low) | (self.y > high))).size:
            raise InputError(
                f"the {family} family needs y between {low:g} and {high:g}, but y is "
                f"{self.y[wrong[0]]:g} at index {np.flatnonzero(kept)[wrong[0]]}"
            )

    @classmethod
    def from_formula(
        cls,
        formula: str,
        frame: Any,
        family: Any = "logistic",
        clusters: Any = None,
        weights: Any = None,
        offset: Any = None,
        absorb: Any = None,
    ) -> Self:
        """The model for a formula such as "y ~ a + C(b)". The keywords name columns of `frame`.

        `offset` may be an expression, such as "log(exposure)". Incomplete rows are dropped.
        """
        from setgeom.models.formula.design import design  # which loads pandas

        found = design(
            formula, frame, clusters=clusters, weights=weights, offset=offset, absorb=absorb
        )
        model = cls(found.X, found.y, family, found.names, **found.extras)
        return model.among(found.kept, found.template)

    def predictor(self, points: Array, rows: slice = slice(None)) -> Array:
        """η at one point, or a row of η for each of a stack."""
        eta = points @ self.X[rows].T
        if self.offset is not None:
            eta += self.offset[rows]
        return self.family.tamed(eta)

    def residuals(self, theta: Array) -> Array:
        residuals = self.family.residual(self.predictor(theta), self.y)
        # An exact fit leaves nothing, not rounding.
        residuals[lengths(residuals) <= TIED * lengths(self.y)] = 0.0
        return residuals

    def residual_slopes(self, theta: Array) -> tuple[Array, Array]:
        eta = self.predictor(theta)
        return self.family.slopes(eta, self.y)[1], self.family.bend(eta, self.y)

    def losses(self, points: Array) -> Array:
        return self.family.loss(self.predictor(points), self.y)

    def jacobian(self, theta: Array) -> Array:
        return (self.X.T * self._variances(theta)) @ self.X / self.units.count

    def linearize(self, theta: Array) -> Linearization:
        variances = self._variances(theta)
        factors = self.factor(self.X * np.sqrt(variances)[:, None])
        # Pearson's residuals, on their average variance.
        residual = (
            lengths(self.units.scale(self.residuals(theta))) / nonzero(variances.mean()) ** 0.5
        )
        return self.allowing(self.symmetric(factors, theta), float(residual), factors)

    @cached_property
    def solution(self) -> Linearization:
        """Newton's method, in coordinates that make the design orthonormal."""
        basis = whiten(self.X).basis
        rows, weigh, family, y = self.X @ basis, self.units.weigh, self.family, self.y
        offset = 0.0 if self.offset is None else self.offset
        information = 0.0

        def losses(point: Array) -> Array:
            return weigh(family.loss(rows @ point + offset, y))

        def propose(point: Array) -> Step:
            nonlocal information
            eta = rows @ point + offset
            residuals, variances = family.slopes(eta, y)
            variances = self._checked(variances, eta)
            information = information or variances.sum()
            gradient = weigh(residuals) @ rows
            root = whiten(rows * np.sqrt(variances)[:, None]).basis
            if root.shape[1] < len(point):
                raise self._separated(basis @ point)
            move = -root @ (gradient @ root)
            pace = (np.abs(rows @ move) / family.scale(eta)).max()
            # A loss that has stopped falling while η still moves has no minimum.
            if -gradient @ move < _STALLED * information and pace > 1e-3:
                raise self._separated(basis @ move)
            return Step(move, losses, is_last=pace < _SETTLED)

        starts = [(guess - offset) @ rows for guess in family.guesses(y)]
        levels = [losses(start).sum() for start in starts] if len(starts) > 1 else [0.0]
        if not np.isfinite(min(levels)):
            raise FitError(f"found no θ at which the cumulant is finite on all of {self.part}")
        point, converged = newton(propose, starts[np.argmin(levels)])
        if not converged:
            raise FitError(
                f"the fit did not converge in {self.part} within {STEPS} Newton steps; "
                "look for separation, and for outcomes that the family cannot produce"
            )
        return self.linearize(basis @ point)

    @cached_property
    def blind_spots(self) -> Array:
        """Directions that only rows without a residual inform."""
        residuals = self.family.residual(self.predictor(self.solution.frame.center), self.y)
        return self.blind_to(np.abs(residuals) > ROUNDED * np.abs(residuals + self.y))

    def loss_level(self, pivot: Array, slack: float) -> Described:
        return ConvexLevel(self, pivot, slack)

    def loss_test(self, pilot: Array, limit: float, hessian: Array | Model | None) -> Described:
        if isinstance(hessian, GLM):
            shares = hessian._variances(pilot) / hessian.units.count
            hessian = np.asarray(np.linalg.qr(hessian.X * np.sqrt(shares)[:, None], mode="r"))
        return IndexLossStatistic(self, pilot, limit, hessian)

    # Sums over the rows, for many points at once.

    def totals(self, points: Array, columns: Array) -> tuple[Array, Array]:
        loadings, groups = self.units.weigh(self.instruments @ columns), self.units.groups
        sums, squares = np.empty((2, len(points), columns.shape[1]))
        squared = loadings**2
        with np.errstate(all="ignore"):
            for part in blocks(len(points), len(self.y), budget=max(2**16, 4 * len(self.y))):
                residuals = self.residuals(points[part])
                sums[part] = residuals @ loadings
                if groups is None:
                    squares[part] = np.square(residuals, out=residuals) @ squared
                    continue
                for face, loading in enumerate(loadings.T):
                    squares[part, face] = lengths((groups @ (residuals * loading).T).T) ** 2
        return sums, squares

    def slopes(self, points: Array, columns: Array) -> Slopes:
        count, groups, weights = columns.shape[1], self.units.groups, self.units.weights
        found = Slopes(*np.zeros((2, count)), *np.zeros((2, count, self.dim)))
        with np.errstate(all="ignore"):
            for part, rows in self._tiles(count, whole=groups is not None):
                X, at = self.X[rows], points if len(points) == 1 else points[part]
                residuals, variances = self.family.slopes(self.predictor(at, rows), self.y[rows])
                loadings = columns.T[part] @ self.instruments[rows].T
                if weights is not None:
                    loadings *= weights[rows]
                scores = loadings * residuals
                totals = scores if groups is None else (groups.T @ (groups @ scores.T)).T
                found.sums[part] += scores.sum(axis=1)
                found.squares[part] += np.vecdot(scores, totals)
                loadings *= variances
                found.sum_gradients[part] += loadings @ X
                loadings *= totals
                found.square_gradients[part] += 2 * (loadings @ X)
        return found

    def loss_slopes(self, points: Array, baseline: Array) -> tuple[Array, Array]:
        """The sum of `losses` less a baseline, and its gradient, at each point. Unweighted."""
        sums, gradients = np.zeros(len(points)), np.zeros_like(points)
        with np.errstate(all="ignore"):
            for part, rows in self._tiles(len(points), whole=False):
                eta, y = self.predictor(points[part], rows), self.y[rows]
                sums[part] += (self.family.loss(eta, y) - baseline[rows]).sum(axis=1)
                gradients[part] += self.family.residual(eta, y) @ self.X[rows]
        return sums, gradients

    def _tiles(self, count: int, whole: bool) -> Iterator[tuple[slice, slice]]:
        """Blocks of points and of rows that fit the cache. Clusters need `whole` columns."""
        size = len(self.y)
        height = size if whole else min(size, max(2**10, 2**13 // max(count, 1)))
        for rows in blocks(size, 1, budget=height):
            for part in blocks(count, height, budget=max(2**14, 16 * self.dim**2)):
                yield part, rows

    def terms(self, frame: Frame, baseline: Array | None = None) -> Terms:
        """The start of some `Inequalities`, on the residuals or on the losses less a baseline."""
        family, y, X = self.family, self.y, self.X
        assert isinstance(family, Named)
        curve = (
            RowCurve(family, y, 1, 0.0) if baseline is None else RowCurve(family, y, 0, baseline)
        )
        offset = 0.0 if self.offset is None else self.offset
        eta = X @ frame.center + offset
        sizes = 1 + y if baseline is None else (1 + y) * (1 + np.abs(eta)) + np.abs(baseline)
        spans = np.abs(X) @ (np.abs(frame.center) + lengths(frame.basis)) + np.abs(offset)
        return curve, X @ frame.basis, eta, sizes, roundoff(self.dim + 2) * spans

    # Limits along the ray base + t * ray, as t grows.

    @property
    def index_rows(self) -> Array | None:
        return self.X if isinstance(self.family, Named) else None

    def limit_scores(self, base: Array, ray: Array, columns: Array) -> tuple[Array, Array]:
        """The limit of `scores`, and which columns diverge. Those are given up to a factor."""
        assert isinstance(self.family, Named)
        loadings, eta = self.instruments @ columns, self.predictor(base)
        rates = np.where(loadings != 0, self._rates(ray)[:, None], 0.0)
        residuals, diverges = self.family.far_residuals(rates, eta[:, None], self.y[:, None])
        return self.units.total(loadings * residuals), diverges

    def limit_losses(self, base: Array, ray: Array) -> tuple[Array, bool]:
        """The leading term of each row's loss, and whether it outgrows t²."""
        assert isinstance(self.family, Named)
        return self.family.far_losses(self._rates(ray), self.predictor(base), self.y)

    def _rates(self, ray: Array) -> Array:
        rates = self.X @ ray
        return np.where(np.abs(rates) > TIED * np.abs(rates).max(), rates, 0.0)

    def _variances(self, theta: Array) -> Array:
        eta = self.predictor(theta)
        return self._checked(self.family.slopes(eta, self.y)[1], eta)

    def _checked(self, variances: Array, eta: Array) -> Array:
        """The weighted ℓ'', in which differences may leave a trace below zero."""
        fine = np.isfinite(variances) & (variances >= -_CONCAVE * (1 + np.abs(eta)))
        if not fine.all():
            row = fine.argmin()
            raise FitError(
                f"the cumulant must be smooth and convex, but its second derivative is "
                f"{variances[row]:g} at η = {eta[row]:g}, in {self.part}"
            )
        return self.units.weigh(np.maximum(variances, 0.0))

    def _separated(self, direction: Array) -> FitError:
        sizes = np.abs(direction) * lengths(self.X.T)
        involved = [self.names[j] for j in np.flatnonzero(sizes >= 1e-4 * sizes.max())]
        hint = "; if only this half is separated, the methods that use all rows still apply"
        return FitError(
            f"separation in {self.part}: {name_columns(involved)} can fit some outcomes "
            "perfectly, so the estimate is infinite; drop the column, merge a rare level with "
            f"another, or use more rows{hint * (self.part != Model.part)}"
        )
