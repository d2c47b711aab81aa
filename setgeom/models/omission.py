"""What leaving out each unit does to the estimate, and to the orientation of that unit's moment.

Unit g has the moment ψ_g and the Jacobian J_g, and J is their sum. Leaving g out moves the
estimate by Δ_g = (J - J_g)⁻¹ψ_g(θ̂). For a contrast ξ its score is s_g(θ) = a_g'ψ_g(θ), where
a_g = (J - J_g)⁻ᵀ(ξ - MΔ_g) and M is the Hessian of ξ'J⁻¹Σψ_g.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import EPSILON, Array, combine, lengths, nonzero, unit
from setgeom.errors import InputError
from setgeom.memo import remembered
from setgeom.models.base import Linearization, Model
from setgeom.models.identification import Valley, valleys
from setgeom.models.leverage import Leverage
from setgeom.models.regression import Regression
from setgeom.solvers import differences
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten
from setgeom.solvers.tolerance import STRICT

MAX_ENTRIES = 2 * 10**8
"""The most numbers that the units' Jacobians may take, for a model that is no regression."""

_STEP = 0.03
"""The share of a standard error over which a user's moments are differenced, once or twice."""
_MOST_TURNED = 0.5
"""The largest share of a contrast that MΔ_g may take away."""
_DIFFERENCED = 1e-6
"""The relative accuracy of such differences."""


class Omission(ABC):
    """The units' effects on the estimate, in the coordinates of `frame`, where J is the identity.

    Directions that one unit alone informs are partialled out, and are free in that frame. They are
    the columns of `lone`, and `loners` holds the unit of each.
    """

    frame: Frame
    lone: Array
    loners: Array
    variance: Array
    """Σ Δ_g Δ_g'."""
    valleys: Sequence[Valley] = ()
    """Where θ is weakly identified. The convex loss of a regression has none."""

    @abstractmethod
    def oriented(self, contrasts: Array) -> tuple[Model, Array]:
        """A model and columns whose `scores` are the s_g of each contrast."""

    def _partial_out(self, frame: Frame, own: Array, seen: Array, accuracy: float) -> Array:
        """Free the directions `own`, and return a basis of those across the rows of `seen`."""
        self.frame, self.lone = frame, frame.basis @ own
        if not own.size:
            return np.eye(frame.rank)
        noise = max(frame.noise, accuracy, 64 * EPSILON * frame.condition)
        self.lone[np.abs(self.lone) <= noise * lengths(frame.basis)[:, None]] = 0.0
        rest = np.linalg.qr(seen.T, mode="complete")[0][:, len(seen) :]
        basis, free = frame.basis @ rest, np.hstack([frame.free, self.lone])
        # Not even by rounding may the coordinates see a free move, which can be of any length.
        across = whiten(unit((free / nonzero(lengths(frame.basis))[:, None]).T)).null.T
        across = across / nonzero(lengths(frame.basis))
        inverse = np.linalg.pinv(across @ basis, rtol=0) @ across
        self.frame = replace(frame, basis=basis, inverse=inverse, free=free, noise=noise)
        return rest


@remembered
def omission(model: Model) -> Omission:
    if model.is_rough:
        raise InputError(
            'the leave-out method needs smooth moments, but these jump; use method="sen"'
        )
    if (spare := len(model.solution.dual) - model.dim) > 0:
        raise InputError(
            f"the leave-out method needs one moment for each coefficient, but there are {spare} "
            f'more; use method="{"anderson_rubin" if model.has_instruments else "sen"}"'
        )
    if isinstance(model, Regression) and not model.is_endogenous:
        return _ByLeverage(model)
    return _ByDifferences(model)


class _ByLeverage(Omission):
    """For ψ_i = x_i r_i(x_i'θ), where J_g is a Gram matrix and each row gets one fixed weight."""

    def __init__(self, model: Regression) -> None:
        units, frame = model.units, model.solution.frame
        root = units.count**0.5
        frame = replace(frame, basis=frame.basis / root, inverse=frame.inverse * root)
        slopes, self._bends = model.residual_slopes(frame.center)
        scale = None if slopes is None and units.weights is None else _roots(model, slopes)
        columns = model.X @ frame.basis
        if scale is not None:
            columns *= scale
        leverage = Leverage(columns, units)
        if leverage.largest > 0.9:  # a leverage of 1 must show to rounding, so whiten again
            again = whiten(columns)
            frame = replace(
                frame, basis=frame.basis @ again.basis, inverse=again.inverse @ frame.inverse
            )
            leverage = Leverage(columns := columns @ again.basis, units)
        self.loners, own = leverage.lone()
        rest = self._partial_out(frame, own, own.T, 10 * STRICT)
        turned = leverage.power(columns @ rest if own.size else columns, -1.0)
        del columns, leverage  # as large as the data
        if scale is not None:
            turned /= scale
        self._model = model.instrumented(turned)
        changes = self._model.moments(frame.center)
        self.variance = changes.T @ changes
        self._changes = None if self._bends is None else changes

    def oriented(self, contrasts: Array) -> tuple[Model, Array]:
        model, columns = self._model, combine(contrasts, self.frame.basis).T
        if self._changes is None or self._bends is None:
            return model, columns
        if len(contrasts) > len(columns):  # the loadings are linear in the contrast
            return model.instrumented(self._loadings(np.eye(len(columns)))), columns
        return model.instrumented(self._loadings(columns)), np.eye(len(contrasts))

    def _loadings(self, columns: Array) -> Array:
        model = self._model
        assert self._changes is not None and self._bends is not None
        units, rows, turned = model.units, model.X @ self.frame.basis, model.instruments
        changes = self._changes if units.clusters is None else self._changes[units.clusters]
        loadings = turned @ columns
        for loading, column in zip(loadings.T, columns.T, strict=True):
            hessian = (rows.T * units.weigh(self._bends * (rows @ column))) @ rows
            loading -= np.vecdot(turned @ hessian, changes)
        return loadings


def _roots(model: Regression, slopes: Array | None) -> Array:
    """The root of each row's weight in J, as a column. None is zero, so that it can be undone."""
    shares = model.units.weigh(np.ones(len(model.y)) if slopes is None else slopes)
    return np.sqrt(np.maximum(shares, EPSILON**4 * shares.max()))[:, None]


class _ByDifferences(Omission):
    """For any smooth moments.

    A J that is not symmetric and definite gives no metric, so that of the estimate's frame serves,
    which is as free of units.
    """

    def __init__(self, model: Model) -> None:
        count, dim = model.units.count, model.dim
        if count * dim**2 > MAX_ENTRIES:
            raise InputError(
                f"the leave-out method holds a Jacobian for each of {count:,} {model.units.noun}, "
                f'past the limit of {MAX_ENTRIES:,} numbers; use method="sen"'
            )
        frame, dual = _unit_jacobian(model.solution)
        self._model, center = model, frame.center
        scores = model.moments(center) @ dual / count
        error = float(nonzero(lengths(scores.ravel()) / max(frame.rank, 1) ** 0.5))
        step = max(_STEP * error, frame.rounding / _DIFFERENCED)

        def shares(theta: Array, moves: Array) -> Array:
            return differences.along(lambda x: model.moments(x) @ dual, theta, moves) / count / step

        jacobians = shares(center, step * frame.basis.T)
        self.loners, own, seen = _lone(jacobians)
        rest = self._partial_out(frame, own, seen, _DIFFERENCED)
        back = self.frame.inverse @ frame.basis
        moves = step * self.frame.basis.T
        self._hessians = (
            back
            @ differences.along(lambda x: shares(x, moves).sum(axis=0), center, moves).transpose(
                2, 0, 1
            )
            / step
        )
        self._maps = np.linalg.solve(
            np.eye(len(back)) - back @ jacobians @ rest, back @ dual.T / count
        )
        self._changes = np.matvec(self._maps, model.moments(center))
        self.variance = self._changes.T @ self._changes
        self.valleys = valleys(model, self.frame, dual @ back.T)

    def oriented(self, contrasts: Array) -> tuple[Model, Array]:
        columns = contrasts @ self.frame.basis
        hessians = np.einsum("ka,bac->kbc", columns, self._hessians)
        turns = self._changes @ hessians
        # A first-order correction that rivals ξ has overshot, and might even reverse the score.
        shares = np.matvec(turns, columns / nonzero(np.vecdot(columns, columns))[:, None])
        aims = columns[:, None] - turns / np.maximum(shares / _MOST_TURNED, 1)[..., None]
        return _Oriented(self._model, aims.swapaxes(0, 1) @ self._maps), np.eye(len(contrasts))


def _unit_jacobian(solution: Linearization) -> tuple[Frame, Array]:
    """A frame, and the combinations of moments whose Jacobian is the identity there."""
    frame, dual = solution.frame, solution.dual
    square = frame.basis.T @ solution.slope
    values, vectors = np.linalg.eigh((square + square.T) / 2)
    if (values > 0).all() or (values < 0).all():
        turn = vectors / np.sqrt(np.abs(values))
        if np.abs(turn.T @ (square - square.T) @ turn).max(initial=0) < _DIFFERENCED**0.5:
            back = np.linalg.inv(turn)
            return replace(
                frame, basis=frame.basis @ turn, inverse=back @ frame.inverse
            ), dual @ back.T
    return frame, dual


def _lone(jacobians: Array) -> tuple[Array, Array, Array]:
    """The units without which J is singular, with its right and its left null vectors."""
    heavy = np.flatnonzero(np.linalg.norm(jacobians, axis=(1, 2)) > 0.9)
    left, sizes, right = np.linalg.svd(np.eye(jacobians.shape[1]) - jacobians[heavy])
    unit, place = np.nonzero(sizes < _DIFFERENCED)
    return heavy[unit], right[unit, place].T, left[unit, :, place]


class _Oriented(Model):
    """A model whose moments are the scores `maps[g] @ ψ_g` of another's units."""

    def __init__(self, base: Model, maps: Array) -> None:
        self.base, self.maps, self.names, self.units = base, maps, base.names, base.units

    def moments(self, theta: Array) -> Array:
        return np.matvec(self.maps, self.base.moments(theta))

    def tried_moments(self, theta: Array) -> Array:
        return np.matvec(self.maps, self.base.tried_moments(theta))

    def require_defined(self, theta: Array) -> None:
        if not self.base.is_past_edge(theta):  # the ball is drawn with no regard to the domain
            self.base.require_defined(theta)

    @property
    def solution(self) -> Linearization:
        return self.base.solution

    @property
    def moves(self) -> Array:
        return self.base.moves

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.base.arguments

    def _unfitted(self, theta: Array) -> Any:
        raise NotImplementedError("oriented scores are evaluated by unit, and never fitted")

    row_moments = jacobian = linearize = _unfitted
