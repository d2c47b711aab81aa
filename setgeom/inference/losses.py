"""The likelihood sets of a model whose log-likelihood is not quadratic in θ."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from setgeom.arrays import EPSILON, Array, blocks, lengths, nonzero
from setgeom.errors import InputError
from setgeom.inference.common import rescaled
from setgeom.inference.statistic import Statistic, ball_frame, ratios, require_defined
from setgeom.models.base import Model
from setgeom.models.custom import Likelihood
from setgeom.models.glm import GLM
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.smooth import profile


class LossSet(Statistic):
    """A set defined by λ_i(θ), the loss -log p of each row less that at a reference point."""

    model: GLM | Likelihood

    def __init__(self, model: Model, reference: Array) -> None:
        assert isinstance(model, GLM | Likelihood)
        super().__init__(model)
        self.reference, self.baseline = reference, _losses_at(model, reference)

    def margins(self, points: Array) -> Array:
        rows = len(self.baseline)
        parts = [points[part] for part in blocks(len(points), rows, budget=max(2**16, 4 * rows))]
        found = [self.judge(part, self.model.losses(part) - self.baseline) for part in parts]
        return np.concatenate(found)[:, None]

    @abstractmethod
    def judge(self, points: Array, losses: Array) -> Array:
        """The margin of each point, given its row of λ."""


class LossLevel(LossSet):
    """The θ whose total loss exceeds that at `pilot`, or else the least, by at most `threshold`."""

    def __init__(self, model: Model, threshold: float, pilot: Array | None = None) -> None:
        super().__init__(model, model.solution.frame.center)
        if pilot is not None:
            threshold += float((_losses_at(self.model, pilot) - self.baseline).sum())
        self.slack = min(threshold, 1e300)
        self.scale = 2 * abs(self.slack) or 1.0

    @cached_property
    def frame(self) -> Frame:
        if isinstance(self.model, GLM):  # the Hessian of the margin is then the identity
            return rescaled(self.model.solution.frame, (self.scale / len(self.baseline)) ** 0.5)
        return ball_frame(self.model, min(self.scale, 1e4) ** 0.5)

    @property
    def is_convex(self) -> bool:
        return isinstance(self.model, GLM)

    def judge(self, points: Array, losses: Array) -> Array:
        return (losses.sum(axis=1) - self.slack) / self.scale

    def gradients(self, point: Array) -> Array | None:
        if not isinstance(self.model, GLM):
            return None
        return self.model.loss_slopes(point[None], self.baseline)[1] / self.scale

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        model, frame = self.model, self.frame
        if not isinstance(model, GLM):
            return super().reach(directions, limits)
        if model.family.means is None:
            return Set.reach(self, directions, limits)

        def margin(coordinates: Array) -> tuple[Array, Array]:
            sums, slopes = model.loss_slopes(frame.outward(coordinates), self.baseline)
            return (sums - self.slack) / self.scale, slopes @ frame.basis / self.scale

        # Both named cumulants have |ℓ'''| <= ℓ''.
        radius = profile.enclosing_radius(float(lengths(model.X @ frame.basis).max()))
        size = lengths(self.baseline) + lengths(model.y * model.predictor(frame.center))
        noise = 1e-12 + 8 * EPSILON * size / self.scale + 4 * frame.rounding
        tolerance = limits.rtol / 2
        bounds = frame.reach(
            directions, lambda c: profile.maximize(margin, c, radius, noise, tolerance)
        )
        if (rows := bounds.unsettled(1.01 * tolerance * frame.scale(directions))).size:
            bounds.improve(Set.reach(self, directions[rows], limits), rows)
        return bounds


class LossStatistic(LossSet):
    """The θ with mean λ + u'Hu / 2 <= limit · sd λ / √n, where u = θ - θ̃.

    That is the studentized set if `hessian` is None, and otherwise the bias-corrected one.
    """

    def __init__(self, model: Model, pilot: Array, limit: float, hessian: Array | None) -> None:
        super().__init__(model, pilot)
        self.limit, self.hessian = limit, hessian
        if np.isinf(self.baseline).any():
            raise InputError(
                f"the pilot estimate gives some row of {model.part} no density, so the "
                "log-likelihood ratios have no standard deviation; use universal"
            )

    @cached_property
    def frame(self) -> Frame:
        return ball_frame(self.model, 2 * abs(self.limit), self.reference)

    def judge(self, points: Array, losses: Array) -> Array:
        moves, penalties = points - self.reference, 0.0
        if self.hessian is not None:
            penalties = np.vecdot(moves @ self.hessian, moves) / 2
        margins = self._statistics(losses, penalties) - self.limit
        return np.where(moves.any(axis=1), margins, -1.0) / max(self.limit, 1.0)

    def gradients(self, point: Array) -> Array | None:
        if not isinstance(self.model, GLM):
            return None
        move, moments = point - self.reference, self.model.moments(point)
        losses = self.model.units.total(self.model.losses(point[None])[0] - self.baseline)
        push = 0 * move if self.hessian is None else self.hessian @ move
        centred, count = losses - losses.mean(), len(losses)
        square = nonzero(centred @ centred)
        level = losses.mean() + push @ move / 2
        slope = moments.mean(axis=0) + push - level / square * (centred @ moments)
        return slope[None] * (count * (count - 1) / square) ** 0.5 / max(self.limit, 1.0)

    def limit_margin(self, model: GLM, base: Array, ray: Array) -> float:
        losses, exponential = model.limit_losses(base, ray)
        if not losses.any() or (self.hessian is not None and not exponential):
            return np.inf  # the quadratic term outgrows a linear loss
        return float(self._statistics(losses[None], 0.0)[0]) - self.limit

    def _statistics(self, losses: Array, penalties: Array | float) -> Array:
        losses = self.model.units.total(losses.T).T
        errors = losses.std(axis=1, ddof=1) / losses.shape[1] ** 0.5
        return ratios(losses.mean(axis=1) + penalties, errors)


def _losses_at(model: GLM | Likelihood, point: Array) -> Array:
    require_defined(model, point[None])
    return model.losses(point[None])[0]
