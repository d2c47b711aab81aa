"""The self-normalised and split-normalised sets, and the score ellipsoid."""

from typing import Any

from setgeom.arrays import Array
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.memo import remembered
from setgeom.models.base import Fit
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.solvers.resizing import resized


def sen(fit: Fit, alpha: float = 0.05, *, orient: Any = "jacobian", critical: Any = None) -> Set:
    """The self-normalised set: all θ with `√n |q_j'ψ̄(θ)| <= K √(q_j'V̂(θ)q_j)` for every j.

    `orient` gives the rows q_j: "jacobian", "identity" or a matrix. `critical` gives K:
    "bootstrap" (the default), "sidak" (the default with instruments), "bonferroni" or a number.
    A fixed matrix and K need no split.
    """
    alpha = common.check(fit, alpha)
    if critical is None:
        critical = "sidak" if fit.model.has_instruments else "bootstrap"
    common.require_units(fit, 2, "the SeN set")
    columns = common.orientation(fit, orient)
    limit = _limit(fit, alpha, columns, critical)
    label = _label("SeN", orient)
    label = common.label(fit, label) if critical == "bootstrap" else label
    return build(fit.evaluation.faces(columns, limit).alone(), fit.names).labelled(label, alpha)


def spn(
    fit: Fit, alpha: float = 0.05, *, orient: Any = "jacobian", critical: Any = "bootstrap"
) -> Set:
    """The split-normalised set: as `sen`, with the variance taken at the pilot estimate."""
    alpha = common.check(fit, alpha)
    fit.require_split("the SpN set")
    common.require_units(fit, 2, "the SpN set")
    columns = common.orientation(fit, orient)
    limit = _limit(fit, alpha, columns, critical)
    faces = fit.evaluation.faces(columns, limit, common.pilot_errors(fit, columns))
    return build(faces.alone(), fit.names).labelled(common.label(fit, _label("SpN", orient)), alpha)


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
    frame = solution.frame.within(resized(common.pilot_spread(fit), radius))
    return Ellipsoid.framed(frame, fit.names).labelled(common.label(fit, "Score ellipsoid"), alpha)


def _limit(fit: Fit, alpha: float, columns: Array, critical: Any) -> float:
    limit = quantile.fixed(critical, columns.shape[1], alpha)
    if critical != "bootstrap":
        return limit
    fit.require_split('critical="bootstrap"')
    if alpha < quantile.SMALLEST_BOOTSTRAP_LEVEL or columns.shape[1] == 1:
        return limit
    drawn = float(_maxima(fit, columns)[-1 - int(alpha * quantile.DRAWS)])
    return min(max(drawn, quantile.normal(alpha / 2)), limit)


@remembered
def _maxima(fit: Fit, columns: Array) -> Array:
    return quantile.gaussian_maxima(common.pilot_scores(fit, columns), fit.seed)


def _label(name: str, orient: Any) -> str:
    return f"O-{name}" if isinstance(orient, str) and orient == "jacobian" else name
