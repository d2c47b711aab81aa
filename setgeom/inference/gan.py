"""The Gateaux-normalised set."""

from functools import partial
from typing import Any

from setgeom.errors import InputError
from setgeom.inference import common, nuisance, statistics
from setgeom.inference import critical as quantile
from setgeom.inference.normalized import critical_value
from setgeom.models.fit import Fit
from setgeom.sets.base import Set
from setgeom.sets.build import build


def gan(fit: Fit, alpha: float = 0.05, *, orient: Any = "identity", critical: Any = None) -> Set:
    """The GaN set: every θ with ``√n |a'ψ̄(θ)| <= K √(a'V̂(θ̃)a)``, where a = Q'(θ - θ̃).

    `orient` gives Q: "identity", "jacobian" or a matrix with one row for each coefficient. The set
    is unbounded when the symmetric part of Q times the Jacobian is indefinite, as is usual for
    "jacobian" on real data. `critical` gives K: by default z(α/2), or else as in `sen`.
    """
    alpha = common.check(fit, alpha)
    common.require_units(fit, "the GaN set")
    columns, dim = common.orientation(fit, orient), fit.model.dim
    if columns.shape[1] != dim:
        raise InputError(
            f"GaN needs an orientation with one row for each of the {dim} coefficients, not "
            f'{columns.shape[1]}; use orient="jacobian" or a {dim} by {len(columns)} matrix'
        )
    limit = quantile.normal(alpha / 2)
    if critical is not None:
        limit = critical_value(fit, alpha, columns, critical)
    model, pilot = fit.evaluation, fit.pilot_solution.frame.center
    region = build(model.aligned(pilot, columns, limit), fit.model.names)
    region = region.tested(limit, partial(statistics.aligned, model, pilot, columns))
    return nuisance.shown(fit, region.labelled(common.label(fit, "GaN"), alpha))
