"""The Wald baselines: an estimate, plus or minus its sandwich errors."""

from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, check_choice, lengths
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.models.base import Fit, Model
from setgeom.models.linear import Linear
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Box
from setgeom.solvers.frame import Frame

_LABELS = {None: "Wald", "bias": "Bias-corrected Wald", "jackknife": "Jackknife Wald"}


def wald(
    fit: Fit,
    alpha: float = 0.05,
    *,
    kind: str = "box",
    correction: str | None = None,
    rows: str = "all",
) -> Set:
    """The Bonferroni "box" or the chi-square "ellipsoid" of the HC0 or cluster sandwich.

    `correction` is None, or for linear regression "bias" or "jackknife". `rows` is "all" or
    "evaluation".
    """
    alpha = common.check(fit, alpha)
    check_choice(kind, "kind", ("box", "ellipsoid"))
    region: Set
    if kind == "ellipsoid":
        rank = max(fit.half(rows).solution.frame.rank, 1)
        region = sandwich(fit, quantile.chi_square(rank, alpha) ** 0.5, correction, rows)
    else:
        frame = sandwich(fit, quantile.bonferroni(fit.model.dim, alpha), correction, rows).frame
        half = np.where(frame.free.any(axis=1), np.inf, lengths(frame.basis))
        region = Box(frame.center - half, frame.center + half, fit.names)
    return region.labelled(common.label(fit, _LABELS[correction]), alpha)


def sandwich(
    fit: Fit, radius: float, correction: str | None = None, rows: str = "all"
) -> Ellipsoid:
    """The ellipsoid that reaches `radius` standard errors from the estimate in every contrast."""
    check_choice(correction, "correction", _LABELS)
    check_choice(rows, "rows", ("all", "evaluation"))
    key = "sandwich", correction, rows
    if key not in fit.cache:
        fit.cache[key] = _standard_frame(fit, fit.half(rows), correction)
    return Ellipsoid.framed(common.rescaled(fit.cache[key], radius), fit.names)


def _standard_frame(fit: Fit, model: Model, correction: str | None) -> Frame:
    solution, count = model.solution, model.units.count
    if count < 2:
        raise InputError(f"a sandwich needs at least 2 {model.units.noun}, not {count}")
    scores = model.scores(solution.frame.center, solution.dual)
    if correction is None:
        return solution.frame.within(common.score_frame(scores, 1.0))
    leverages = _leverages(fit, model, correction)
    if correction == "bias":
        shift = -(leverages @ scores) / count
    else:
        scores /= (1 - leverages)[:, None]  # now n times each leave-one-out change
        shift = -(count - 1) * scores.mean(axis=0) / count
        scores = (scores - scores.mean(axis=0)) * (1 - 1 / count) ** 0.5
    frame = solution.frame.within(common.score_frame(scores, 1.0))
    return replace(frame, center=solution.frame.outward(shift))


def _leverages(fit: Fit, model: Model, correction: str) -> Array:
    if not isinstance(model, Linear) or model.units.clusters is not None:
        raise InputError(
            f"correction={correction!r} is defined only for linear regression without clusters"
        )
    leverages = lengths(model.weighted_design @ model.solution.frame.basis) ** 2 / len(model.y)
    if correction == "jackknife" and leverages.max() > 1 - 1e-9:
        given = fit.model.units.kept & (True if model is fit.model else ~fit.pilot_mask)
        row = np.flatnonzero(given)[leverages.argmax()]
        raise InputError(
            f"row {row} (counting from 0) has leverage 1, so the jackknife cannot leave it out"
        )
    return leverages
