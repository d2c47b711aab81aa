"""The split interval for a contrast: its range over a slab inside a bounding set."""

from typing import Any

from setgeom.arrays import Array
from setgeom.inference import common, normalized
from setgeom.inference import critical as quantile
from setgeom.models.base import Fit
from setgeom.sets.base import Set
from setgeom.solvers.slabs.table import Faces


def bounding_set(fit: Fit, alpha: float, bounding: Any) -> Set:
    """The set that keeps a slab finite. The named ones miss with a chance that vanishes with N."""
    if isinstance(bounding, Set):
        return bounding
    total = fit.model.units.count
    if bounding == "spn":
        return normalized.spn(fit, alpha / total, critical="sidak")
    # Without residuals the SeN set is a cone, and the others are its apex.
    if bounding == "sen" and fit.model.moments(fit.estimate).any():
        return normalized.sen(fit, 1 / total, critical="bonferroni")
    return normalized.score_ellipsoid(fit, alpha / total)


def slabs(fit: Fit, contrasts: Array, alpha: float, method: str) -> Faces:
    """The "sen" or "spn" slab of each contrast."""
    count, limit = fit.counts[1], quantile.normal(alpha / 2)
    if fit.model.units.clusters is not None:
        limit = quantile.student(count - 1, alpha / 2) * (count / (count - 1)) ** 0.5
    columns = fit.pilot_solution.orient(contrasts)
    errors = common.pilot_errors(fit, columns) if method == "spn" else None
    return fit.evaluation.faces(columns, limit, errors)
