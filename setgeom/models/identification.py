"""Whether θ is weakly identified, by a test that needs no Jacobian.

A ball about the estimate trusts the Jacobian there. Where θ is weakly identified, the fit stays
good along a valley that leaves every such ball. So each coefficient is moved both ways, with the
others on the valley's floor, until a likelihood ratio rejects: the model's own, or for moments the
empirical one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.models.base import Model
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten

Statistic: TypeAlias = Callable[[Array], float]

_MISS = 0.005
"""The default ball's miss rate."""
_FARTHEST = 32.0
"""The standard errors from which on a valley counts as endless."""
_CARRIED = 2.81
"""The standard errors by which a well-identified contrast can move before it is rejected."""
_RESOLVED = 1e4
"""A fit is exact if its standard errors are within this multiple of rounding."""
_SEARCH = {"gtol": 0.02, "eps": 1e-5, "maxiter": 50}
_TILTS = np.geomspace(0.1, 100, 61)


class Valley(NamedTuple):
    """The `move` that takes a named coefficient far at little cost, and a root of the variance."""

    name: str
    move: Array
    errors: Array

    def carries(self, contrasts: Array) -> Array:
        """Which contrasts it takes further than a well-identified one could go."""
        return np.abs(contrasts @ self.move) > _CARRIED * lengths(contrasts @ self.errors)


@np.errstate(all="ignore")
def valleys(model: Model, frame: Frame, dual: Array) -> list[Valley]:
    """The endless valleys down which a coefficient can go.

    θ moves in `frame`, about the estimate, where the mean Jacobian of `dual.T @ ψ` is the identity.
    Only those combinations are tested: with few units, or a wrong moment, all the moments together
    can fit the estimate so badly that nothing fits worse. The data chose the combinations, so each
    spare moment adds a degree of freedom, as in Scheffé's method.
    """
    from scipy.special import chdtri

    center, basis = frame.center, frame.basis
    moments = model.moments(center)
    changes = moments @ dual / len(moments)
    if lengths(changes.ravel()) <= _RESOLVED * frame.rounding:
        return []
    errors = basis @ whiten(changes).inverse.T
    if model.has_likelihood:  # the model may be wrong, so the deviance is scaled to the mean of χ²
        scale = errors.shape[1] / np.vdot(moments @ basis, changes)
        height = test = partial(_deviance, model, scale)
    else:
        height, test = partial(_hotelling, model, dual), partial(_empirical, model, dual)
    found, limit = [], test(center) + chdtri(1 + len(dual) - model.dim, _MISS)
    for index in np.flatnonzero(errors.any(axis=1)):
        moves = np.linalg.qr(errors[index, :, None], mode="complete")[0].T @ errors.T
        for heading in moves[0], -moves[0]:
            if (end := _far_end(height, test, limit, center, heading, moves[1:])) is not None:
                found.append(Valley(model.names[index], end - center, errors))
    return found


def _far_end(
    height: Statistic, test: Statistic, limit: float, point: Array, heading: Array, across: Array
) -> Array | None:
    """Walk down a valley. A rejected step is halved, as it may only have missed a bend."""
    distance, step = 0.0, 2.0
    while distance < _FARTHEST and step >= max(1, distance / 8):
        reached = _floor(height, point + step * heading, across)
        if test(reached) < limit:
            heading, point, distance = (reached - point) / step, reached, distance + step
            step = max(step, distance / 2)
        else:
            step /= 2
    return point if distance >= _FARTHEST else None


def _floor(height: Statistic, point: Array, moves: Array) -> Array:
    """A low point along some moves."""
    from scipy.optimize import minimize

    if not (len(moves) and height(point) < np.inf):
        return point
    found = minimize(lambda v: height(point + v @ moves) / 2, np.zeros(len(moves)), options=_SEARCH)
    return point + found.x @ moves


def _deviance(model: Model, scale: float, theta: Array) -> float:
    total = model.units.weigh(model.losses(theta[None])[0]).sum()
    return 2 * scale * total if np.isfinite(total) else np.inf


def _hotelling(model: Model, columns: Array, theta: Array) -> float:
    rows = model.tried_moments(theta) @ columns
    if not np.isfinite(np.vdot(rows, rows)):
        return np.inf
    return float(lengths(rows.sum(axis=0) @ whiten(rows - rows.mean(axis=0)).basis)) ** 2


def _empirical(model: Model, columns: Array, theta: Array) -> float:
    """The empirical likelihood's statistic max 2 Σ log(1 + λ'ψ_g), over λ along V⁻¹Σψ.

    Hotelling's statistic cannot pass about k where k units inform a coefficient, so it would take
    a rare dummy for a valley. This one grows without bound once their moments agree in sign.
    """
    rows = model.tried_moments(theta) @ columns
    if not np.isfinite(np.vdot(rows, rows)):
        return np.inf
    rows = rows @ whiten(rows).basis
    fitted = rows @ rows.sum(axis=0)
    return 2 * float(np.nanmax(np.log1p(_TILTS[:, None] * fitted).sum(axis=1), initial=0))
