"""The self-normalised and split-normalised sets, and the score ellipsoid."""

from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.inference.curved import Faces, Normalized
from setgeom.models.base import Fit
from setgeom.models.iv import IV
from setgeom.models.regression import LinearMoments
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import slabs
from setgeom.sets.selfnormalized import SelfNormalized
from setgeom.solvers.frame import Frame, measured
from setgeom.solvers.slabs.form import Scores


def sen(fit: Fit, alpha: float = 0.05, *, orient: Any = "jacobian", critical: Any = None) -> Set:
    """The self-normalised set: all θ with `√n |q_j'ψ̄(θ)| <= K √(q_j'V̂(θ)q_j)` for every j.

    `orient` gives the rows q_j: "jacobian", "identity" or a matrix. `critical` gives K:
    "bootstrap" (the default), "sidak" (the default with instruments), "bonferroni" or a number.
    A fixed matrix and K need no split.
    """
    alpha = common.check(fit, alpha)
    if critical is None:
        critical = "sidak" if isinstance(fit.model, IV) else "bootstrap"
    common.require_units(fit, 2, "the SeN set")
    columns = common.orientation(fit, orient)
    limit = _limit(fit, alpha, columns, critical)
    label = _label("SeN", orient)
    label = common.label(fit, label) if critical == "bootstrap" else label
    return self_normalized(fit, columns, limit).labelled(label, alpha)


def spn(
    fit: Fit, alpha: float = 0.05, *, orient: Any = "jacobian", critical: Any = "bootstrap"
) -> Set:
    """The split-normalised set: as `sen`, with the variance taken at the pilot estimate."""
    alpha = common.check(fit, alpha)
    fit.require_split("the SpN set")
    common.require_units(fit, 2, "the SpN set")
    columns = common.orientation(fit, orient)
    limit = _limit(fit, alpha, columns, critical)
    return split_normalized(fit, columns, limit).labelled(
        common.label(fit, _label("SpN", orient)), alpha
    )


def score_ellipsoid(fit: Fit, alpha: float = 0.05) -> Set:
    """Hotelling's ellipsoid about the evaluation estimate, with the variance at the pilot estimate.

    Its guarantee is the classical one for a fixed number of coefficients.
    """
    alpha = common.check(fit, alpha)
    fit.require_split("the score ellipsoid")
    solution = fit.evaluation.solution
    rank = max(solution.frame.rank, 1)
    common.require_units(fit, rank + 1, "the score ellipsoid")
    radius = quantile.hotelling(rank, fit.counts[1], alpha) ** 0.5
    inner = common.score_frame(common.pilot_scores(fit, solution.dual), radius)
    frame = solution.frame.within(inner)
    fit.cache["score ellipsoid"] = frame, inner.basis, radius
    return Ellipsoid.framed(frame, fit.names).labelled(common.label(fit, "Score ellipsoid"), alpha)


def self_normalized(fit: Fit, columns: Array, limit: float) -> Set:
    """The θ at which each combination of moments is within `limit` of its own standard error."""
    if not isinstance(fit.model, LinearMoments):
        return Normalized(Faces.of(fit.evaluation, columns, limit), limit)
    base = _base_frame(fit, columns)
    scores = linear_scores(fit, base, columns, limit)
    inner = measured(scores.means[:, :-1], scores.means[:, -1])
    if inner.rank < base.rank:  # the spreads still vary where the means do not
        size = 1 / nonzero(lengths(scores.means[:, :-1]).max(initial=0))
        unit = Frame.identity(np.zeros(base.rank))
        inner = replace(unit, basis=unit.basis * size, inverse=unit.inverse / size)
    change = Frame.identity(np.zeros(base.rank)).transition(inner.center, inner.basis)
    square = len(scores.means) == inner.rank and inner.natural
    means = np.eye(inner.rank, inner.rank + 1) if square else scores.means @ change
    scores = replace(scores, means=means, rows=scores.rows @ change)
    return SelfNormalized(base.within(inner), scores, fit.names)


def split_normalized(fit: Fit, columns: Array, limit: float) -> Set:
    """The θ at which each combination of moments is within `limit` pilot standard errors."""
    if not isinstance(fit.model, LinearMoments):
        faces = Faces.of(fit.evaluation, columns, limit, pilot_errors(fit, columns))
        return Normalized(faces, limit)
    frame, levels = _base_frame(fit, columns), common.mean_levels(fit, columns)
    return slabs(frame, levels, limit * pilot_errors(fit, columns), fit.names)


def pilot_errors(fit: Fit, columns: Array) -> Array:
    """√(a'V̂(θ̃)a / n) for each column a."""
    key = columns.tobytes()
    if fit.cache.get("pilot errors", [None])[0] != key:  # a box and its slabs ask for the same
        errors = lengths(common.pilot_scores(fit, columns).T) / fit.counts[1]
        fit.cache["pilot errors"] = key, errors
    return fit.cache["pilot errors"][1]


def linear_scores(fit: Fit, frame: Frame, columns: Array, limit: float) -> Scores:
    """The self-normalised faces in a frame, scaled to have unit spread at its centre.

    With m the mean score, n m² <= K² (Σ score² / n - m²) is m² n (n + K²) / K² <= Σ score².
    """
    model, count = fit.evaluation, fit.counts[1]
    assert isinstance(model, LinearMoments)
    change = model.solution.frame.transition(frame.center, frame.basis)
    means = common.mean_levels(fit, columns) @ change * (count * (count / limit**2 + 1)) ** 0.5
    rows, loadings = model.affine_residuals(frame), model.units.weigh(model.instruments @ columns)
    spreads = lengths(model.scores(frame.center, columns).T)
    # A face without residuals is a cone, which has no scale, so it takes the frame's.
    spreads = nonzero(np.where(spreads > 0, spreads, lengths(means)))
    loadings /= spreads
    return Scores(means / spreads[:, None], rows, loadings, model.units.groups)


def _base_frame(fit: Fit, columns: Array) -> Frame:
    """Collinear columns cost digits twice: in each face, and again where two faces meet."""
    frame = fit.evaluation.solution.frame
    return frame if columns.shape[1] == 1 else replace(frame, error=EPSILON * frame.condition**2)


def _limit(fit: Fit, alpha: float, columns: Array, critical: Any) -> float:
    limit = quantile.fixed(critical, columns.shape[1], alpha)
    if critical != "bootstrap":
        return limit
    fit.require_split('critical="bootstrap"')
    if alpha < quantile.SMALLEST_BOOTSTRAP_LEVEL or columns.shape[1] == 1:
        return limit
    key = "maxima", columns.tobytes()
    if key not in fit.cache:
        fit.cache[key] = quantile.gaussian_maxima(common.pilot_scores(fit, columns), fit.seed)
    drawn = float(fit.cache[key][-1 - int(alpha * quantile.DRAWS)])
    return min(max(drawn, quantile.normal(alpha / 2)), limit)


def _label(name: str, orient: Any) -> str:
    return f"O-{name}" if isinstance(orient, str) and orient == "jacobian" else name
