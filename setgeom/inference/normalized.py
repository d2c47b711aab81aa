"""The self-normalised and split-normalised sets and slabs, and the sets that bound a slab."""

from functools import partial
from typing import Any

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.inference import common, nuisance, statistics
from setgeom.inference import critical as quantile
from setgeom.memo import remembered
from setgeom.models.fit import Fit
from setgeom.models.forms.curved import ModelFaces
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.solvers.resizing import resized, stilled
from setgeom.solvers.slabs.table import Faces


def sen(fit: Fit, alpha: float = 0.05, *, orient: Any = "jacobian", critical: Any = None) -> Set:
    """The self-normalised set: all θ with `√n |q_j'ψ̄(θ)| <= K √(q_j'V̂(θ)q_j)` for every j.

    `orient` gives the rows q_j: "jacobian", "identity" or a matrix. `critical` gives K:
    "bootstrap" (the default), "sidak" (the default with instruments), "bonferroni" or a number.
    A fixed matrix and K need no split.
    """
    return nuisance.shown(fit, _sen(fit, common.check(fit, alpha), orient, critical))


def _sen(fit: Fit, alpha: float, orient: Any, critical: Any) -> Set:
    if critical is None:
        critical = "sidak" if fit.model.has_instruments else "bootstrap"
    common.require_units(fit, "the SeN set", split=False)
    columns = common.orientation(fit, orient)
    limit = critical_value(fit, alpha, columns, critical)
    label = _label("SeN", orient)
    label = common.label(fit, label) if critical == "bootstrap" else label
    return _meet(fit, fit.evaluation.faces(columns, limit)).labelled(label, alpha)


def _meet(fit: Fit, faces: ModelFaces) -> Set:
    region = build(faces.alone(), fit.model.names)
    return region.tested(faces.limit, partial(statistics.normalized, faces))


def spn(
    fit: Fit, alpha: float = 0.05, *, orient: Any = "jacobian", critical: Any = "bootstrap"
) -> Set:
    """The split-normalised set: as `sen`, with the variance taken at the pilot estimate."""
    return nuisance.shown(fit, _spn(fit, common.check(fit, alpha), orient, critical))


def _spn(fit: Fit, alpha: float, orient: Any, critical: Any) -> Set:
    common.require_units(fit, "the SpN set")
    columns = common.orientation(fit, orient)
    limit = critical_value(fit, alpha, columns, critical)
    faces = fit.evaluation.faces(columns, limit, common.pilot_errors(fit, columns))
    return _meet(fit, faces).labelled(common.label(fit, _label("SpN", orient)), alpha)


def score_ellipsoid(fit: Fit, alpha: float = 0.05) -> Set:
    """Hotelling's ellipsoid about the evaluation estimate, with the variance at the pilot estimate.

    Its guarantee is the classical one for a fixed number of coefficients.
    """
    whole = _score_ellipsoid(fit, common.check(fit, alpha))
    region = nuisance.shown(fit, whole)
    if whole.critical is None or region is whole:
        return region
    # The least value over the hidden coefficients is the projection's own quadratic form.
    statistic = partial(statistics.elliptical, region.frame, whole.critical)
    return region.tested(whole.critical, statistic)


def _score_ellipsoid(fit: Fit, alpha: float) -> Set:
    solution = fit.evaluation.solution
    rank = max(solution.frame.rank, 1)
    common.require_units(fit, "the score ellipsoid", rank + 1)
    radius = quantile.hotelling(rank, fit.counts[1], alpha) ** 0.5
    frame = stilled(solution.frame, resized(common.pilot_spread(fit), radius))
    region = Ellipsoid.framed(frame, fit.model.names)
    region = region.tested(radius**2, partial(statistics.elliptical, frame, radius**2))
    return region.labelled(common.label(fit, "Score ellipsoid"), alpha)


def bounding_set(fit: Fit, alpha: float, bounding: Any) -> Set:
    """The set that keeps a slab finite. The named ones miss with a chance that vanishes with N."""
    if isinstance(bounding, Set):
        return nuisance.lifted(fit, bounding)
    total = fit.model.units.count
    if bounding == "spn":
        return _spn(fit, alpha / total, "jacobian", "sidak")
    # Without residuals the SeN set is a cone, and the others are its apex.
    if bounding == "sen" and fit.model.moments(fit.model.solution.frame.center).any():
        return _sen(fit, 1 / total, "jacobian", "bonferroni")
    return _score_ellipsoid(fit, alpha / total)


def slabs(fit: Fit, contrasts: Array, alpha: float, method: str, orient: Any = None) -> Faces:
    """The "sen" or "spn" slab of each contrast ξ, on the scores ξ'Qψ for the Q of `orient`."""
    count, limit = fit.counts[1], quantile.normal(alpha / 2)
    if fit.model.units.clusters is not None:
        limit = quantile.student(count - 1, alpha / 2) * (count / (count - 1)) ** 0.5
    columns = slab_columns(fit, contrasts, orient)
    errors = common.pilot_errors(fit, columns) if method == "spn" else None
    return fit.evaluation.faces(columns, limit, errors)


def slab_columns(fit: Fit, contrasts: Array, orient: Any) -> Array:
    if orient is None or isinstance(orient, str) and orient == "jacobian":
        return fit.pilot_solution.orient(contrasts)
    columns, dim = common.orientation(fit, orient), len(fit.names)
    if columns.shape[1] not in (dim, fit.model.dim):
        raise InputError(
            f"an interval needs an orientation with one row for each of the {dim} coefficients, "
            f"not {columns.shape[1]}"
        )
    columns = columns @ contrasts[:, : columns.shape[1]].T
    if not columns.any(axis=0).all():
        raise InputError("orient takes a contrast to zero, which leaves nothing to test")
    return columns


def critical_value(fit: Fit, alpha: float, columns: Array, critical: Any) -> float:
    """The K that a choice of `critical` gives for the largest |t| over some columns."""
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
