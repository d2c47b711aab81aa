"""Intervals for contrasts, one at a time or as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array, nonzero
from setgeom.errors import InputError
from setgeom.inference import critical as quantile
from setgeom.inference import leave_out, strength, wald
from setgeom.inference.functions import require_weights, solve, tangents, wald_level
from setgeom.inference.pvalue import least_levels
from setgeom.inference.recipe import Recipe
from setgeom.measures.functions import mapped
from setgeom.measures.hausdorff.intervals import farthest
from setgeom.models.fit import Fit
from setgeom.quantities.kinds import Affine, Quantity
from setgeom.quantities.maps import Map
from setgeom.quantities.reading import labelled, quantity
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
    orient: Any = None,
    rows: str = "all",
    correction: str | None = None,
    rtol: float = Limits.rtol,
    max_nodes: int | None = None,
) -> Interval:
    """The honest interval for one contrast: a vector, a name or a string such as "a - 2*b".

    It may also be a function of the coefficients: a string such as "exp(a)" or "-a / (2*b)", or a
    Python function of θ.

    `method` is "leave_out" (the default), "anderson_rubin" (the default with endogenous
    regressors), "wald", which takes `rows` and `correction`, or one of the split methods "sen" and
    "spn". `within` is a set known to hold θ.

    `bounding` keeps a split method's slab finite: "ellipsoid" (the default), "spn", "sen" or any
    set. With `splits=k` the result holds the values that more than half of k intervals cover, each
    from a new split and at level α/2. Naming either makes "sen" the default. So does a fit with its
    own estimator, and so do moments that jump or outnumber the coefficients.

    `orient` gives the Q of a split method's scores ξ'Qψ: "jacobian" (the default), "identity" or a
    matrix with one row for each coefficient. Naming it makes "sen" the default too.
    """
    recipe = Recipe.of(
        fit, alpha, method, bounding, within, splits, rows, correction, rtol, max_nodes, orient
    )
    wanted = [quantity(contrast, fit.names, len(fit.names))]
    require_weights(wanted)
    return _annotated(fit, wanted, solve(fit, wanted, recipe), recipe)[0]


def intervals(
    fit: Fit,
    contrasts: Any = None,
    alpha: float = 0.05,
    *,
    simultaneous: bool = False,
    pvalues: bool = False,
    method: str | None = None,
    bounding: Any = None,
    within: Set | None = None,
    splits: int | None = None,
    orient: Any = None,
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

    With `simultaneous` all the intervals hold together, and so do Wald's. `pvalues` adds the least
    α at which each row's interval leaves out zero.
    """
    recipe = Recipe.of(
        fit, alpha, method, bounding, within, splits, rows, correction, rtol, max_nodes, orient
    )
    if contrasts is None:
        names, wanted = list(fit.names), list[Quantity](map(Affine, np.eye(len(fit.names))))
    else:
        names, wanted = labelled(contrasts, fit.names)
        require_weights(wanted)
    table = tabulate(fit, names, wanted, recipe, simultaneous, pvalues)
    if isinstance(contrasts, Mapping):
        table.attrs["labels"] = [name for name in names if name in contrasts]
    return table


def tabulate(
    fit: Fit,
    names: Any,
    wanted: Sequence[Quantity],
    recipe: Recipe,
    simultaneous: bool,
    pvalues: bool,
    link: Map | None = None,
) -> "pd.DataFrame":
    """The table of `intervals`. A rising `link` takes estimates and ends to another scale."""
    import pandas as pd

    for name, flag in ("simultaneous", simultaneous), ("pvalues", pvalues):
        if not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r}")
    vectors, shifts = tangents(fit, wanted, fit.estimate)
    found = solve(fit, wanted, recipe, simultaneous)
    if link is not None:
        found = [mapped(each, [link], recipe.limits.rtol) for each in found]
    honest = _annotated(fit, wanted, found, recipe)
    level = wald_level(fit, vectors, recipe.alpha) if simultaneous else recipe.alpha
    numbers = np.vstack([vectors @ fit.estimate, _wald(fit, vectors, level)]) + shifts
    estimate, wald_low, wald_high = numbers if link is None else link.value(numbers)
    tests = {}
    if pvalues:
        tests["pvalue"] = least_levels(fit, wanted, np.zeros(len(wanted)), recipe, simultaneous)
    table = pd.DataFrame(
        {
            "estimate": estimate,
            "low": np.array([found.low for found in honest]),
            "high": np.array([found.high for found in honest]),
            **tests,
            "status": [found.status.value for found in honest],
            "wald_low": wald_low,
            "wald_high": wald_high,
            "hausdorff": np.array(list(map(_apart, honest, wald_low.tolist(), wald_high.tolist()))),
            "note": list(map(_note, honest, strength.notes(fit, vectors))),
        },
        index=names if isinstance(names, pd.Index) else pd.Index(names, name="name"),
        copy=False,
    )
    pieces = {n: found.pieces for n, found in zip(names, honest, strict=True) if found.pieces[1:]}
    table.attrs = {
        "title": recipe.describe(fit, simultaneous),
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


def _wald(fit: Fit, contrasts: Array, alpha: float) -> Array:
    """The lower and the upper ends of the all-rows sandwich intervals."""
    sizes = nonzero(np.abs(contrasts).max(axis=1))  # the square of a function's slope may overflow
    with np.errstate(over="ignore"):
        return sizes * wald.ends(fit, contrasts / sizes[:, None], quantile.normal(alpha / 2))


def _apart(honest: Interval, low: float, high: float) -> float:
    """The Hausdorff distance to Wald's interval."""
    if not low <= high:  # the function has no slope at the estimate
        return np.nan
    if len(honest.pieces) == 1 and high - low < np.inf:
        return max(abs(honest.low - low), abs(honest.high - high))
    usual = Interval(low, high)
    return max(farthest(honest, usual)[0], farthest(usual, honest)[0])


def _annotated(
    fit: Fit, wanted: Sequence[Quantity], found: list[Interval], recipe: Recipe
) -> list[Interval]:
    """Add what a reader must know: gaps, the level that remains, and why one is empty or wide."""
    added: list[list[str]] = [[] for _ in found]
    if fit.model.units.clusters is not None and recipe.has_slab:
        low, high = _wald(fit, tangents(fit, wanted, fit.estimate)[0], recipe.alpha)
        for notes, each, honest, width in zip(added, wanted, found, high - low, strict=True):
            if isinstance(each, Affine) and 10 * width < honest.width and not honest.notes:
                notes.append(
                    f"over 10 times as wide as Wald's: the evaluation half has n = {fit.counts[1]} "
                    f"clusters for d = {fit.model.dim} coefficients"
                )
    extra = recipe.miss_rate - recipe.alpha
    for notes, honest in zip(added, found, strict=True):
        if honest.is_empty and not any(note.startswith("empty") for note in honest.notes):
            notes.append(f"empty: {recipe.why_empty}")
        ends = (end for end in honest.witnesses if end is not None)
        if recipe.method == "leave_out" and any(map(fit.model.ends_at_edge, ends)):
            notes.append(leave_out.EDGE)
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
