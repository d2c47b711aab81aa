"""The Gaussian-normalised set."""

from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.inference.curved import Aligned
from setgeom.models.base import Fit
from setgeom.models.regression import LinearMoments
from setgeom.sets.base import Set
from setgeom.sets.radial import Limacon, widened
from setgeom.solvers.linalg import product, whiten


def gan(fit: Fit, alpha: float = 0.05, *, orient: Any = "identity") -> Set:
    """The GaN set: every θ with ``√n |a'ψ̄(θ)| <= z(α/2) √(a'V̂(θ̃)a)``, where a = Q'(θ - θ̃).

    `orient` gives Q: "identity", "jacobian" or a matrix with one row for each coefficient. The set
    is unbounded when the symmetric part of Q times the Jacobian is indefinite, as is usual for
    "jacobian" on real data.
    """
    alpha = common.check(fit, alpha)
    fit.require_split("the GaN set")
    common.require_units(fit, 2, "the GaN set")
    columns, dim = common.orientation(fit, orient), fit.model.dim
    if columns.shape[1] != dim:
        raise InputError(
            f"GaN needs an orientation with one row for each of the {dim} coefficients, not "
            f'{columns.shape[1]}; use orient="jacobian" or a {dim} by {len(columns)} matrix'
        )
    build = _limacon if isinstance(fit.model, LinearMoments) else _aligned
    region = build(fit, columns, quantile.normal(alpha / 2))
    return region.labelled(common.label(fit, "GaN"), alpha)


def _aligned(fit: Fit, columns: Array, limit: float) -> Set:
    root = limit * whiten(common.pilot_scores(fit, columns)).inverse
    return Aligned(fit.evaluation, fit.pilot_estimate, columns, root)


def _limacon(fit: Fit, columns: Array, limit: float) -> Set:
    """For linear moments, a'ψ̄(θ) = a'J(θ - θ̃) + a'ψ̄(θ̃) is quadratic in θ."""
    model, count = fit.evaluation, fit.counts[1]
    assert isinstance(model, LinearMoments)
    solution = model.solution
    frame = replace(solution.frame, center=fit.pilot_solution.frame.center)
    if frame.free.size:  # a move that the design cannot see may still change a
        frame = widened(frame, product(model.instruments, columns))
    loadings = columns @ frame.basis
    square = np.zeros((frame.rank, frame.rank))
    square[:, : solution.frame.rank] = loadings.T @ solution.slope
    scores = model.scores(frame.center, loadings)
    mean = scores.mean(axis=0)
    scores -= mean
    return Limacon(frame, square, -mean, whiten(scores).inverse * limit / count, fit.names)
