"""Intervals for contrasts, one at a time or as a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.inference import critical as quantile
from setgeom.inference import strength, wald
from setgeom.inference.merging import abstention, majority, resplit
from setgeom.inference.recipe import Recipe
from setgeom.measures.hausdorff.intervals import farthest
from setgeom.models.base import Fit
from setgeom.results import Interval, Status
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Limits

if TYPE_CHECKING:
    import pandas as pd


def interval(
    fit: Fit,
    contrast: Any,
    alpha: float = 0.05,
    *,
    method: str | None = None,
    bounding: Any = None,
    within: Set | None = None,
    splits: int | None = None,
    rows: str = "all",
    correction: str | None = None,
    rtol: float = Limits.rtol,
    max_nodes: int | None = None,
) -> Interval:
    """The honest interval for one contrast: a vector, a name or a string such as "a - 2*b".

    `method` is "leave_out" (the default), "anderson_rubin" (the default with endogenous
    regressors), "wald", which takes `rows` and `correction`, or one of the split methods "sen" and
    "spn". `within` is a set known to hold θ.

    `bounding` keeps a split method's slab finite: "ellipsoid" (the default), "spn", "sen" or any
    set. With `splits=k` the result holds the values that more than half of k intervals cover, each
    from a new split and at level α/2. Naming either makes "sen" the default. So does a fit with its
    own estimator, and so do moments that jump or outnumber the coefficients.
    """
    limits = Limits(rtol, max_nodes)
    recipe = Recipe.of(fit, alpha, method, bounding, within, splits, rows, correction, limits)
    return _solve(fit, naming.direction(contrast, fit.names, len(fit.names))[None], recipe)[0]


def intervals(
    fit: Fit,
    contrasts: Any = None,
    alpha: float = 0.05,
    *,
    method: str | None = None,
    bounding: Any = None,
    within: Set | None = None,
    splits: int | None = None,
    rows: str = "all",
    correction: str | None = None,
    rtol: float = Limits.rtol,
    max_nodes: int | None = None,
) -> "pd.DataFrame":
    """A table of honest intervals beside Wald's, by default one for each coefficient.

    `contrasts` is one contrast, a list of them, or a mapping from row names to contrasts. The
    options are those of `interval`. The table's `attrs` hold a `title`, a line on the `sample`,
    and the `pieces` of any interval that has gaps. With instruments, `first_stage` maps each
    endogenous regressor to its robust F statistic, which the notes show too.
    """
    import pandas as pd

    limits = Limits(rtol, max_nodes)
    recipe = Recipe.of(fit, alpha, method, bounding, within, splits, rows, correction, limits)
    names, vectors = _named_contrasts(fit, contrasts)
    honest, (wald_low, wald_high) = _solve(fit, vectors, recipe), _wald(fit, vectors, recipe.alpha)
    table = pd.DataFrame(
        {
            "estimate": vectors @ fit.estimate,
            "low": np.array([found.low for found in honest]),
            "high": np.array([found.high for found in honest]),
            "status": [found.status.value for found in honest],
            "wald_low": wald_low,
            "wald_high": wald_high,
            "hausdorff": np.array(list(map(_apart, honest, wald_low.tolist(), wald_high.tolist()))),
            "note": list(map(_note, honest, strength.notes(fit, vectors))),
        },
        index=pd.Index(names, name="name"),
        copy=False,
    )
    pieces = {n: found.pieces for n, found in zip(names, honest, strict=True) if found.pieces[1:]}
    table.attrs = {
        "title": recipe.describe(fit),
        "sample": fit.describe(recipe.uses_split),
        "pieces": pieces,
    }
    if first_stage := strength.first_stage(fit):
        table.attrs["first_stage"] = dict(first_stage)
    return table


def _note(found: Interval, first_stage: str) -> str:
    """A doubtful status leads the note, as pandas hides the middle columns of a wide table."""
    status = [found.status] * (found.status != Status.EXACT)
    return "; ".join(filter(None, [*status, *found.notes, first_stage]))


def _named_contrasts(fit: Fit, contrasts: Any) -> tuple[list[str], Array]:
    dim = len(fit.names)
    if contrasts is None:
        return list(fit.names), np.eye(dim)
    given: Any = [contrasts] if isinstance(contrasts, str) else contrasts
    given = list(given) if isinstance(given, Iterator) else given
    if isinstance(given, Mapping) and not all(isinstance(c, Real) for c in given.values()):
        return list(map(str, given)), naming.directions(list(given.values()), fit.names, dim)[0]
    vectors, single = naming.directions(given, fit.names, dim)
    if not len(vectors):
        raise InputError("the list of contrasts is empty")
    written = [None] if single else list(given.index if hasattr(given, "iterrows") else given)
    return [
        text if isinstance(text, str) else naming.describe(vector, fit.names)
        for text, vector in zip(written, vectors, strict=True)
    ], vectors


def _solve(fit: Fit, contrasts: Array, recipe: Recipe) -> list[Interval]:
    if not contrasts.any(axis=1).all():
        raise InputError("a contrast is zero; it needs at least one weight that is not")
    if recipe.splits == 1:
        found = recipe.apply(fit, contrasts)
    else:
        each = replace(recipe, alpha=recipe.alpha / 2)
        draws = [
            each.apply(new, contrasts)
            if isinstance(new, Fit)
            else [abstention(new)] * len(contrasts)
            for new in resplit(fit, recipe.splits)
        ]
        found = [majority(row, recipe.limits.rtol) for row in zip(*draws, strict=True)]
    return _annotated(fit, contrasts, found, recipe)


def _wald(fit: Fit, contrasts: Array, alpha: float) -> Array:
    """The lower and the upper ends of the all-rows sandwich intervals."""
    return wald.ends(fit, contrasts, quantile.normal(alpha / 2))


def _apart(honest: Interval, low: float, high: float) -> float:
    """The Hausdorff distance to Wald's interval."""
    if len(honest.pieces) == 1 and high - low < np.inf:
        return max(abs(honest.low - low), abs(honest.high - high))
    usual = Interval(low, high)
    return max(farthest(honest, usual)[0], farthest(usual, honest)[0])


def _annotated(fit: Fit, contrasts: Array, found: list[Interval], recipe: Recipe) -> list[Interval]:
    """Add what a reader must know: gaps, the level that remains, and why one is empty or wide."""
    added: list[list[str]] = [[] for _ in found]
    if fit.model.units.clusters is not None and recipe.has_slab:
        low, high = _wald(fit, contrasts, recipe.alpha)
        for notes, honest, width in zip(added, found, high - low, strict=True):
            if 10 * width < honest.width and not honest.notes:
                notes.append(
                    f"over 10 times as wide as Wald's: the evaluation half has n = {fit.counts[1]} "
                    f"clusters for d = {fit.model.dim} coefficients"
                )
    extra = recipe.miss_rate - recipe.alpha
    for notes, honest in zip(added, found, strict=True):
        if honest.is_empty and not any(note.startswith("empty") for note in honest.notes):
            notes.append(f"empty: {recipe.why_empty}")
        if honest.pieces[1:]:
            notes.append(f"in pieces: {honest}")
        if extra > 0:
            notes.append(
                f"the level that remains is {max(0, 1 - recipe.miss_rate):.6g}, "
                f"as the given set adds {extra:.6g} to the miss rate"
            )
    return [
        replace(honest, notes=(*honest.notes, *notes)) if notes else honest
        for honest, notes in zip(found, added, strict=True)
    ]
