"""The Wald baselines: an estimate, plus or minus its sandwich errors."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from setgeom.arrays import Array, check_choice, lengths
from setgeom.errors import InputError
from setgeom.inference import common, nuisance, statistics
from setgeom.inference import critical as quantile
from setgeom.memo import remembered
from setgeom.models.base import Model
from setgeom.models.fit import Fit
from setgeom.models.rebasing import changed
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Box
from setgeom.solvers.frame import Frame
from setgeom.solvers.resizing import resized, stilled
from setgeom.solvers.tolerance import STRICT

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
        rank = fit.half(rows).solution.frame.rank
        if fit.model.hidden:
            rank = nuisance.shown(fit, ellipsoid(fit, 1.0, correction, rows)).frame.rank
        radius = quantile.chi_square(max(rank, 1), alpha) ** 0.5
        region = nuisance.shown(fit, ellipsoid(fit, radius, correction, rows))
        region = region.tested(radius**2, partial(statistics.elliptical, region.frame, radius**2))
    else:
        limit = quantile.bonferroni(len(fit.names), alpha)
        low, high = ends(fit, np.eye(len(fit.names)), limit, correction, rows)
        region = Box(low, high, fit.names).tested(
            limit, partial(statistics.boxed, low, high, limit)
        )
    return region.labelled(common.label(fit, _LABELS[correction]), alpha)


def ends(
    fit: Fit, contrasts: Array, limit: float, correction: str | None = None, rows: str = "all"
) -> Array:
    """The lower and the upper ends, `limit` standard errors from each contrast's estimate."""
    model, contrasts = _model(fit, correction, rows), nuisance.padded(fit, contrasts)
    loose = model.solution.frame.drift(contrasts).any(axis=1)
    if fit.rebased is not None:
        fit, change = fit.rebased
        model, contrasts = fit.half(rows), changed(contrasts, change)
    solution = model.solution
    center, columns = solution.frame.center, solution.orient(contrasts)
    if correction is None:  # the scores need not all be held at once
        sizes = model.score_lengths(center, columns)
    else:
        center, corrected = _sandwich(fit, columns, correction, rows)
        sizes = lengths(corrected.T)
    half = limit * sizes / model.units.count
    half[loose] = np.inf
    return contrasts @ center + np.array([-half, half])


def scores(fit: Fit, contrasts: Array, correction: str | None = None, rows: str = "all") -> Array:
    """A column for each contrast, whose Gram matrix over n² is their estimates' covariance."""
    columns = fit.half(rows).solution.orient(nuisance.padded(fit, contrasts))
    return _sandwich(fit, columns, correction, rows)[1]


def ellipsoid(fit: Fit, radius: float, correction: str | None, rows: str) -> Ellipsoid:
    """The ellipsoid that reaches `radius` standard errors from the estimate in every contrast."""
    return Ellipsoid.framed(
        resized(_standard_frame(fit, correction, rows), radius), fit.model.names
    )


@remembered
def _standard_frame(fit: Fit, correction: str | None, rows: str) -> Frame:
    solution = fit.half(rows).solution
    center, scores = _sandwich(fit, solution.dual, correction, rows)
    return replace(stilled(solution.frame, common.score_frame(scores)), center=center)


def _model(fit: Fit, correction: str | None, rows: str) -> Model:
    """The model on the chosen rows, if they are enough for a sandwich."""
    check_choice(correction, "correction", _LABELS)
    check_choice(rows, "rows", ("all", "evaluation"))
    model = fit.half(rows)
    if (count := model.units.count) < 2:
        raise InputError(f"a sandwich needs at least 2 {model.units.noun}, not {count}")
    if model.units.rows < model.dim:
        raise InputError(
            f"too few rows for a sandwich with {model.dim} coefficients: {model.part} has "
            f"{model.units.rows}"
        )
    return model


def _sandwich(fit: Fit, columns: Array, correction: str | None, rows: str) -> tuple[Array, Array]:
    """The estimate, and the scores whose Gram matrix over n² is its covariance along `columns`."""
    model = _model(fit, correction, rows)
    solution, count = model.solution, model.units.count
    center = solution.frame.center
    scores = model.scores(center, columns)
    if correction is None:
        return center, scores
    shares = _leverages(fit, model, correction)
    if correction == "jackknife":
        scores /= (1 - shares)[:, None]  # now n times each leave-one-out change
        scores = (scores - scores.mean(axis=0)) * (1 - 1 / count) ** 0.5
        shares = (1 - 1 / count) / (1 - shares)
    return solution.frame.outward(-(shares @ model.scores(center, solution.dual)) / count), scores


def _leverages(fit: Fit, model: Any, correction: str) -> Array:
    if not model.has_variance or model.units.clusters is not None:
        raise InputError(
            f"correction={correction!r} is defined only for linear regression without clusters"
        )
    leverages = lengths(model.weighted_design @ model.solution.frame.basis) ** 2 / len(model.y)
    if correction == "jackknife" and leverages.max() > 1 - STRICT:
        given = fit.model.units.kept & (True if model is fit.model else ~fit.pilot_mask)
        row = np.flatnonzero(given)[leverages.argmax()]
        raise InputError(
            f"row {row} (counting from 0) has leverage 1, so the jackknife cannot leave it out"
        )
    return leverages
