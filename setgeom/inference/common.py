"""Steps that several families of confidence sets share."""

from typing import Any

import numpy as np

from setgeom.arrays import Array, as_floats, check_choice, check_share, lengths
from setgeom.errors import InputError
from setgeom.memo import remembered
from setgeom.models.fit import Fit
from setgeom.models.regression import as_matrix
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten
from setgeom.solvers.tolerance import STRICT


def check(fit: Fit, alpha: float) -> float:
    """Check the two arguments that every method takes, and return the level."""
    if not isinstance(fit, Fit):
        raise InputError(f"expected a fit, as from model.fit(), not {type(fit).__name__}")
    return check_share(alpha, "alpha")


def require_units(fit: Fit, what: str, least: int = 2, split: bool = True) -> None:
    """Refuse a fit that has no split, if one is needed, or too few units to evaluate."""
    if split:
        fit.require_split(what)
    if (count := fit.counts[1]) < least:
        raise InputError(
            f"too few {fit.model.units.noun} for {what} with {fit.model.dim} coefficients: "
            f"{fit.evaluation.part} has {count} and needs at least {least}"
        )


def label(fit: Fit, name: str) -> str:
    """A set built on an estimate keeps its level only if the instruments are strong."""
    return f"{name} (assumes strong instruments)" if fit.model.has_instruments else name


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


@remembered
def pilot_spread(fit: Fit) -> Frame:
    """One standard error of the evaluation estimate, in its coordinates, by the variance at θ̃."""
    return score_frame(pilot_scores(fit, fit.evaluation.solution.dual))


@remembered
def pilot_errors(fit: Fit, columns: Array) -> Array:
    """√(a'V̂(θ̃)a / n) for each column a, or zero where the scores are all rounding."""
    solution = fit.evaluation.solution
    if len(solution.dual) == solution.frame.rank <= 2 * columns.shape[1]:  # no row is needed again
        slopes, spread = columns.T @ solution.slope, pilot_spread(fit).basis
        errors = lengths(slopes @ spread)
        if (errors > STRICT * lengths(slopes) * lengths(spread.ravel())).all():
            return errors
    return lengths(pilot_scores(fit, columns).T) / fit.counts[1]


def score_frame(scores: Array) -> Frame:
    """The frame of a sandwich ellipsoid, given the scores along a solution's `dual`.

    Its unit ball has the shape Σ score score' / n², in the coordinates of that solution.
    """
    factors, scale = whiten(scores), 1 / len(scores)
    rank = scores.shape[1]
    return Frame(
        np.zeros(rank),
        factors.inverse.T * scale,
        factors.basis.T / scale,
        np.empty((rank, 0)),
        factors.null.T,
        noise=factors.noise,
    )
