"""The forms of a loss, the negative log-likelihood, that is not quadratic in θ."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.errors import InputError
from setgeom.models.forms.curved import ModelStatistic, ratios
from setgeom.solvers.envelopes import growth
from setgeom.solvers.envelopes.sums import Inequalities, Sums
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.resizing import resized
from setgeom.solvers.smooth import profile
from setgeom.solvers.smooth.statistic import NearBall
from setgeom.solvers.tolerance import FEASIBLE, roundoff

if TYPE_CHECKING:
    from setgeom.models.base import Model
    from setgeom.models.glm import GLM


class _Losses(ModelStatistic):
    """A statistic of λ_i(θ), the loss of each row less that at a reference point."""

    def __init__(self, model: "Model", reference: Array) -> None:
        super().__init__(model)
        self.reference, self.baseline = reference, self.losses_at(reference)

    def losses_at(self, theta: Array) -> Array:
        self.model.require_defined(theta)
        return self.model.losses(theta[None])[0]

    def margins(self, thetas: Array) -> Array:
        rows = len(self.baseline)
        parts = [thetas[part] for part in blocks(len(thetas), rows, budget=max(2**16, 4 * rows))]
        found = [self.judge(part, self.model.losses(part) - self.baseline) for part in parts]
        return np.concatenate(found)[:, None]

    def _total(self, model: "GLM", form: Array, factor: float) -> Sums:
        """The inequality Σ λ + (v, 1)'form(v, 1) <= factor |λ - mean λ|, over the units."""
        units, terms = model.units, model.terms(self.frame, self.baseline)
        weights = units.weigh(np.ones(units.rows))[None]
        return Sums(*terms, weights, units.groups, np.array([factor]), form[None], is_centred=True)

    @abstractmethod
    def judge(self, thetas: Array, losses: Array) -> Array:
        """The margin of each θ, given its row of λ."""


class LossLevel(_Losses):
    """The θ whose total loss exceeds that at `pivot` by at most `slack`."""

    def __init__(self, model: "Model", pivot: Array, slack: float) -> None:
        super().__init__(model, model.solution.frame.center)
        self.slack = min(slack + float((self.losses_at(pivot) - self.baseline).sum()), 1e300)
        self.scale = 2 * abs(self.slack) or 1.0
        self.frame = self._frame()

    def _frame(self) -> Frame:
        return self.round_frame(min(self.scale, 1e4) ** 0.5)

    def judge(self, thetas: Array, losses: Array) -> Array:
        return (losses.sum(axis=1) - self.slack) / self.scale

    def _sums(self, model: "GLM") -> Sums:
        level = self._total(model, np.diag(homogeneous(np.zeros(self.frame.rank), -self.slack)), 0)
        return replace(level, weights=np.ones_like(level.weights))


class ConvexLevel(LossLevel):
    """The level set of a GLM's loss."""

    model: "GLM"
    is_convex = True

    def _frame(self) -> Frame:
        """The frame in which the margin's Hessian at the estimate is the identity."""
        return resized(self.model.solution.frame, (self.scale / len(self.baseline)) ** 0.5)

    def slopes(self, theta: Array) -> Array:
        return self.model.loss_slopes(theta[None], self.baseline)[1] / self.scale

    @cached_property
    def near_ball(self) -> NearBall | None:
        model, frame = self.model, self.frame
        if not model.family.is_concordant:
            return None

        def margin(points: Array) -> tuple[Array, Array]:
            sums, slopes = model.loss_slopes(frame.outward(points), self.baseline)
            return (sums - self.slack) / self.scale, slopes @ frame.basis / self.scale

        found = model.family.slopes(model.predictor(frame.center), model.y)
        slopes, bends = (part / self.scale for part in found)
        radius = profile.enclosing_radius(model.X @ frame.basis, slopes, bends)
        if radius == np.inf:
            return None
        size = lengths(self.baseline) + lengths(model.y * model.predictor(frame.center))
        return NearBall(
            margin, radius, FEASIBLE + roundoff(8) * size / self.scale + 4 * frame.rounding
        )


class LossStatistic(_Losses):
    """The θ with mean λ + u'Hu / 2 <= limit · sd λ / √n, where u = θ - θ̃.

    That is the studentized set if `hessian` is None, and otherwise the bias-corrected one.
    """

    def __init__(
        self, model: "Model", pilot: Array, limit: float, hessian: "Array | Model | None"
    ) -> None:
        super().__init__(model, pilot)
        self.limit, self.is_corrected = limit, hessian is not None
        # H = R'MR. A root R is never squared, which would lose twice the digits of collinearity.
        if hessian is None or isinstance(hessian, np.ndarray):
            self.root = np.empty((0, len(pilot))) if hessian is None else hessian
            self.middle = np.eye(len(self.root))
        else:
            self.root, self.middle = np.eye(len(pilot)), hessian.jacobian(pilot)
        if np.isinf(self.baseline).any():
            raise InputError(
                f"the pilot estimate gives some row of {model.part} no density, so the "
                "log-likelihood ratios have no standard deviation; use universal"
            )
        self.frame = self.round_frame(2 * abs(limit), pilot)

    def judge(self, thetas: Array, losses: Array) -> Array:
        moves = thetas - self.reference
        turned = moves @ self.root.T
        margins = self._statistics(losses, np.vecdot(turned @ self.middle, turned) / 2) - self.limit
        return np.where(moves.any(axis=1), margins, -1.0) / max(self.limit, 1.0)

    def _sums(self, model: "GLM") -> Sums:
        frame, count = self.frame, model.units.count
        turned = self.root @ np.column_stack([frame.basis, frame.center - self.reference])
        penalty = count / 2 * turned.T @ self.middle @ turned
        return self._total(model, penalty, self.limit * (count / (count - 1)) ** 0.5)

    def _enclosure(self, model: "GLM", sums: Inequalities, weights: Array) -> Quadratics | None:
        """With bounded residuals |λ| <= |t|, and Cauchy-Schwarz bounds each cluster's sum."""
        if not model.family.is_saturating:
            return None
        assert isinstance(sums, Sums)
        groups = model.units.groups
        shares = weights * (weights if groups is None else groups.T @ (groups @ weights))
        gauge = max(sums.factors[0], 0) ** 2 * (sums.rows.T * shares) @ sums.rows
        center, penalty = self.frame.inward(self.reference), sums.forms[0, :-1, :-1]
        return growth.enclosure(sums, weights, center, gauge[None], penalty)

    def implies(self, other: Form | None) -> bool:
        """A semidefinite penalty, or a lower limit, only takes points from the studentized set."""
        if not isinstance(other, LossStatistic) or other.is_corrected or other.limit < self.limit:
            return False
        same = other.model is self.model and np.array_equal(other.reference, self.reference)
        return same and bool((np.linalg.eigvalsh(self.middle + self.middle.T) >= 0).all())

    def _statistics(self, losses: Array, penalties: Array | float) -> Array:
        losses = self.model.units.total(losses.T).T
        errors = losses.std(axis=1, ddof=1) / losses.shape[1] ** 0.5
        return ratios(losses.mean(axis=1) + penalties, errors)


class IndexLossStatistic(LossStatistic):
    """The same for a GLM, whose gradients and limits are known."""

    model: "GLM"

    def slopes(self, theta: Array) -> Array:
        move, moments = theta - self.reference, self.model.moments(theta)
        losses = self.model.units.total(self.model.losses(theta[None])[0] - self.baseline)
        turned = self.root @ move
        push = self.middle @ turned
        centred, count = losses - losses.mean(), len(losses)
        square = nonzero(centred @ centred)
        level = losses.mean() + push @ turned / 2
        slope = moments.mean(axis=0) + push @ self.root - level / square * (centred @ moments)
        return slope[None] * (count * (count - 1) / square) ** 0.5 / max(self.limit, 1.0)

    def limit_margin(self, base: Array, ray: Array) -> float:
        losses, exponential = self.model.limit_losses(base, ray)
        if not losses.any() or (self.is_corrected and not exponential):
            return np.inf  # the quadratic term is not outgrown
        return float(self._statistics(losses[None], 0.0)[0]) - self.limit
