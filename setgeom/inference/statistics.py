"""The statistics of the tests that confidence sets invert, each at a stack of points.

A set is computed from its own inequalities. These are for users, and are evaluated only on request.
"""

from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.models.base import Model
from setgeom.models.forms.curved import ModelFaces, ratios
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten


def normalized(faces: ModelFaces, points: Array) -> Array:
    """The largest |t| over some faces."""
    return np.abs(_t_values(faces, points)).max(axis=1)


def relative(faces: ModelFaces | None, ball: Frame, points: Array) -> Array:
    """The largest share of its own limit that the distance in a ball, or any face's t, reaches."""
    shares = [elliptical(ball, 1.0, points)[:, None] ** 0.5]
    if faces is not None:
        values, (below, above) = _t_values(faces, points), faces.limit
        shares += [values / above, -values / below]
    return np.hstack(shares).max(axis=1)


def _t_values(faces: ModelFaces, points: Array) -> Array:
    (sums, squares), count = faces.model.totals(points, faces.columns), faces.model.units.count
    if faces.errors is not None:
        return ratios(sums / count, faces.errors)
    return ratios(sums, np.sqrt((squares - sums**2 / count).clip(0)))


def aligned(model: Model, pilot: Array, columns: Array, points: Array) -> Array:
    """GaN's |t|, along a = columns @ (θ - θ̃) and with the variance at θ̃."""
    moves, scores = points - pilot, model.scores(pilot, columns)
    errors = lengths(moves @ whiten(scores - scores.mean(axis=0)).inverse.T)
    return np.abs(ratios(np.vecdot(moves, model.totals(points, columns)[0]), errors))


def elliptical(frame: Frame, critical: float, points: Array) -> Array:
    """The quadratic form that equals `critical` on the unit sphere of a frame."""
    return np.where(frame.holds(points), critical * lengths(frame.inward(points)) ** 2, np.inf)


def boxed(low: Array, high: Array, critical: float, points: Array) -> Array:
    """The largest |t|, where it equals `critical` at the two ends of each coordinate."""
    known = np.isfinite(high - low)
    moves = np.abs(2 * points[:, known] - low[known] - high[known])
    return critical * ratios(moves, (high - low)[known]).max(axis=1, initial=0)


def loss_ratio(model: Model, pivot: Array, factor: float, points: Array) -> Array:
    """A multiple of the total loss, less that at a pivot."""
    return factor * _losses(model, points, pivot).sum(axis=1)


def profiled(model: Model, scale: float, shift: float, factor: float, points: Array) -> Array:
    """factor · (log(RSS / scale) + shift): a loss ratio with the error variance profiled out."""
    squares = 2 * _losses(model, points).sum(axis=1)
    return factor * (np.log(ratios(squares, np.array(scale))) + shift)


def studentized(model: Model, pilot: Array, hessian: Array | Model | None, points: Array) -> Array:
    """√n (mean λ + u'Hu / 2) / sd λ, with H as in `Model.loss_test`."""
    losses, moves = _losses(model, points, pilot), points - pilot
    means = losses.mean(axis=1)
    if hessian is not None:
        square = hessian.jacobian(pilot) if isinstance(hessian, Model) else hessian.T @ hessian
        means += np.vecdot(moves @ square, moves) / 2
    return ratios(means * losses.shape[1] ** 0.5, losses.std(axis=1, ddof=1))


def _losses(model: Any, points: Array, pivot: Array | None = None) -> Array:
    """The loss of each unit (columns) at each point (rows), less that at any pivot."""
    rows = (points @ model.X.T - model.y) ** 2 / 2 if model.has_variance else model.losses(points)
    losses = model.units.total(rows.T).T
    return losses if pivot is None else losses - _losses(model, pivot[None])
