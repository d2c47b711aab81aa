"""Steps that several families of confidence sets share."""

from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_floats, check_choice, check_share
from setgeom.errors import InputError
from setgeom.models.base import Fit
from setgeom.models.iv import IV
from setgeom.models.regression import as_matrix
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten


def check(fit: Fit, alpha: float) -> float:
    """Check the two arguments that every method takes, and return the level."""
    if not isinstance(fit, Fit):
        raise InputError(f"expected a fit, as from model.fit(), not {type(fit).__name__}")
    return check_share(alpha, "alpha")


def require_units(fit: Fit, least: int, what: str) -> None:
    count, units = fit.counts[1], fit.model.units
    if count < least:
        raise InputError(
            f"too few {units.noun} for {what} with {fit.model.dim} coefficients: "
            f"{fit.evaluation.part} has {count} and needs at least {least}"
        )


def label(fit: Fit, name: str) -> str:
    """A set built on an estimate keeps its level only if the instruments are strong."""
    return f"{name} (assumes strong instruments)" if isinstance(fit.model, IV) else name


def orientation(fit: Fit, orient: Any) -> Array:
    """The transpose of Q: one column for each combination of moments that is tested."""
    if isinstance(orient, str):
        check_choice(orient, "orient", ("jacobian", "identity"))
        if orient == "jacobian":
            fit.require_split('orient="jacobian"')
            return fit.pilot_solution.orient(np.eye(fit.model.dim))
    moments = len(fit.evaluation.solution.dual)
    if isinstance(orient, str):
        return np.eye(moments)
    matrix = as_matrix(np.atleast_2d(as_floats(orient, "orient")), "orient")
    if matrix.shape[1] != moments or not matrix.any(axis=1).all() or not len(matrix):
        raise InputError(f"orient must have {moments} columns, one per moment, and no row of zeros")
    return matrix.T


def pilot_scores(fit: Fit, columns: Array) -> Array:
    """The evaluation half's a'ψ_i at the pilot estimate, centred, for each column a."""
    scores = fit.evaluation.scores(fit.pilot_solution.frame.center, columns)
    scores -= scores.mean(axis=0)
    return scores


def mean_levels(fit: Fit, columns: Array) -> Array:
    """For linear moments, the rows that give a'ψ̄ from (v, 1) in the evaluation half's frame."""
    model = fit.evaluation
    solution = model.solution
    levels = np.zeros((columns.shape[1], solution.frame.rank + 1))
    levels[:, :-1] = columns.T @ solution.slope
    # With spare instruments the moments do not vanish at the estimate.
    if isinstance(model, IV) and len(solution.dual) > solution.frame.rank:
        levels[:, -1] = model.moments(solution.frame.center).mean(axis=0) @ columns
    return levels


def rescaled(frame: Frame, scale: float) -> Frame:
    """The frame whose unit ball is `scale` times as wide."""
    return replace(frame, basis=frame.basis * scale, inverse=frame.inverse / scale, natural=True)


def score_frame(scores: Array, radius: float) -> Frame:
    """The frame of a sandwich ellipsoid, given the scores along a solution's `dual`.

    Its unit ball has the shape radius² Σ score score' / n², in the coordinates of that solution.
    """
    factors, scale = whiten(scores), radius / len(scores)
    rank = scores.shape[1]
    return Frame(
        np.zeros(rank),
        factors.inverse.T * scale,
        factors.basis.T / scale,
        np.empty((rank, 0)),
        factors.null.T,
        noise=factors.noise,
    )
