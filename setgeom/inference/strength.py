"""How strong the instruments are: a robust F statistic for each endogenous regressor."""

from itertools import compress

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.inference.anderson_rubin import reduction
from setgeom.memo import remembered
from setgeom.models.fit import Fit
from setgeom.solvers.linalg import whiten


@remembered
def first_stage(fit: Fit) -> dict[str, float]:
    """The F statistic of the excluded instruments, with an HC1 or CR1 variance, by regressor.

    With m regressors and k instruments it is Sanderson and Windmeijer's conditional one. From each
    regressor the others' part is taken by two-stage least squares. The Wald statistic of the rest
    on the instruments is divided by k - m + 1. It is empty where there is no first stage to test.
    """
    if not fit.model.is_endogenous:
        return {}
    try:
        reduced = reduction(fit)
    except InputError:  # too few clusters or instruments, which the methods that need them report
        return {}
    model, units, instruments = reduced.model, reduced.model.units, reduced.instruments
    slopes = instruments.T @ units.scale(model.X[:, model.endogenous])
    width, count = slopes.shape
    freedom = (units.rows - model.whitening.basis.shape[1]) / (units.rows - 1)
    freedom *= (units.count - 1) / units.count
    found = {}
    for at, name in enumerate(np.compress(model.endogenous, model.names).tolist()):
        others = np.delete(slopes, at, axis=1)
        basis = whiten(others).basis if count > 1 else np.empty((0, 0))
        weights = np.insert(-basis @ (others @ basis).T @ slopes[:, at], at, 1.0)
        scores = instruments * (model.first_stage.residuals[:, :-1] @ weights)[:, None]
        spread = whiten(scores if units.groups is None else units.groups @ scores)
        spare = width - basis.shape[1]
        statistic = np.sum((slopes @ weights @ spread.basis) ** 2) * freedom / max(spare, 1)
        found[name] = float(statistic) * bool(spare)
    return found


def notes(fit: Fit, contrasts: Array) -> list[str]:
    """For each contrast, the strength behind its endogenous regressors; if none has any, all."""
    if not (found := first_stage(fit)):
        return [""] * len(contrasts)
    kind = "conditional first-stage F" if len(found) > 1 else "first-stage F"
    texts = {name: f"{f:.0f}" if f >= 100 else f"{f:.3g}" for name, f in found.items()}
    involved = contrasts[:, [fit.names.index(name) for name in found]] != 0
    written = []
    for contrast, chosen in zip(contrasts, involved | ~involved.any(), strict=True):
        is_plain = involved.any() and np.count_nonzero(contrast) == 1
        parts = [texts[n] + f" for {n}" * (not is_plain) for n in compress(found, chosen)]
        written.append(f"{kind} = {', '.join(parts)}" if parts else "")
    return written
