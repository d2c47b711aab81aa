"""Intervals for contrasts, one at a time or as a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, check_choice
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.inference.estimability import obstacles
from setgeom.inference.slab import bounding_set, slab_intervals
from setgeom.inference.wald import sandwich
from setgeom.measures.project import ranges
from setgeom.measures.unions import farthest
from setgeom.models.base import Fit
from setgeom.models.iv import IV
from setgeom.results import Interval
from setgeom.sets.base import Preimage, Set
from setgeom.sets.parallelotope import Box
from setgeom.solvers.bounds import Limits

if TYPE_CHECKING:
    import pandas as pd

METHODS = {"sen": "SeN slab", "spn": "SpN slab", "wald": "Wald"}


@dataclass(frozen=True)
class Recipe:
    """How intervals are made: the checked options of `interval` and `intervals`."""

    alpha: float
    method: str
    bounding: Any
    within: Set | None
    splits: int
    rows: str
    correction: str | None
    limits: Limits

    def check(self, fit: Fit) -> None:
        common.check(fit, self.alpha)
        check_choice(self.method, "method", METHODS)
        if self.method != "wald" and (self.rows != "all" or self.correction is not None):
            raise InputError('`rows` and `correction` belong to method="wald"')
        if not isinstance(self.within, Set | None):
            raise InputError(f"within must be a set, not {type(self.within).__name__}")
        for region in self.given_sets:
            if region.dim != fit.model.dim:
                raise InputError(
                    f"the set has {region.dim} coordinates, and the fit has {fit.model.dim}"
                )
            naming.common_names(fit.names, region.names)

    @property
    def given_sets(self) -> list[Set]:
        return [region for region in (self.bounding, self.within) if isinstance(region, Set)]

    @property
    def miss_rate(self) -> float:
        """α, plus that of any confidence set that the user passed."""
        return self.alpha + sum(region.alpha or 0.0 for region in self.given_sets)

    def describe(self) -> str:
        text = METHODS[self.method]
        if self.method in ("sen", "spn"):
            named = {"ellipsoid": "score ellipsoid", "spn": "SpN box", "sen": "SeN set"}
            bounding = self.bounding
            name = (bounding.label or "given set") if isinstance(bounding, Set) else named[bounding]
            text += f" in the {name}"
        return f"{100 * max(0, 1 - self.miss_rate):.6g}% intervals: {text} (method {self.method})"


def default_method(fit: Fit) -> str:
    """The method of `interval` when none is named."""
    model = fit.model
    return "anderson_rubin" if isinstance(model, IV) and model.endogenous.any() else "sen"


def interval(
    fit: Fit,
    contrast: Any,
    alpha: float = 0.05,
    *,
    method: str | None = None,
    bounding: Any = "ellipsoid",
    within: Set | None = None,
    splits: int = 1,
    rows: str = "all",
    correction: str | None = None,
    rtol: float = 1e-6,
    max_nodes: int | None = None,
) -> Interval:
    """The honest interval for one contrast: a vector, a name or a string such as "a - 2*b".

    `method` is "sen" (the default), "spn" or "wald", which takes `rows` and `correction`.
    `bounding` is "ellipsoid", "spn", "sen" or any set. `within` is a set known to hold θ.
    """
    limits = Limits(rtol, max_nodes)
    recipe = Recipe(alpha, method or "sen", bounding, within, splits, rows, correction, limits)
    recipe.check(fit)
    return _solve(fit, naming.direction(contrast, fit.names, fit.model.dim)[None], recipe)[0]


def intervals(
    fit: Fit,
    contrasts: Any = None,
    alpha: float = 0.05,
    *,
    method: str | None = None,
    bounding: Any = "ellipsoid",
    within: Set | None = None,
    splits: int = 1,
    rows: str = "all",
    correction: str | None = None,
    rtol: float = 1e-6,
    max_nodes: int | None = None,
) -> "pd.DataFrame":
    """A table of honest intervals beside Wald's, by default one for each coefficient.

    `contrasts` is one contrast, a list of them, or a mapping from row names to contrasts. The
    options are those of `interval`. The table's `attrs` hold a `title`, a line on the `sample`,
    and the `pieces` of any interval that has gaps.
    """
    import pandas as pd

    limits = Limits(rtol, max_nodes)
    recipe = Recipe(alpha, method or "sen", bounding, within, splits, rows, correction, limits)
    recipe.check(fit)
    names, vectors = _named_contrasts(fit, contrasts)
    honest, baseline = _solve(fit, vectors, recipe), _wald(fit, vectors, alpha, limits)
    table = pd.DataFrame(
        {
            "estimate": vectors @ fit.estimate,
            "low": [found.low for found in honest],
            "high": [found.high for found in honest],
            "status": [found.status.value for found in honest],
            "wald_low": [found.low for found in baseline],
            "wald_high": [found.high for found in baseline],
            "hausdorff": [
                max(farthest(a, b)[0], farthest(b, a)[0])
                for a, b in zip(honest, baseline, strict=True)
            ],
            "note": ["; ".join(found.notes) for found in honest],
        },
        index=pd.Index(names, name="name"),
    )
    pieces = {n: found.pieces for n, found in zip(names, honest, strict=True) if found.pieces[1:]}
    table.attrs = {"title": recipe.describe(), "sample": fit.describe(), "pieces": pieces}
    return table


def _named_contrasts(fit: Fit, contrasts: Any) -> tuple[list[str], Array]:
    dim = fit.model.dim
    if contrasts is None:
        return list(fit.names), np.eye(dim)
    given: Any = [contrasts] if isinstance(contrasts, str) else contrasts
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


def _wald(fit: Fit, contrasts: Array, alpha: float, limits: Limits) -> list[Interval]:
    return ranges(sandwich(fit, quantile.normal(alpha / 2)), contrasts, limits)


def _solve(fit: Fit, contrasts: Array, recipe: Recipe) -> list[Interval]:
    if not contrasts.any(axis=1).all():
        raise InputError("a contrast is zero; it needs at least one weight that is not")
    split = recipe.method != "wald"
    if split:
        fit.require_split(f"method={recipe.method!r}")
        common.require_units(fit, 2, "an interval")
    reasons = obstacles(fit, contrasts, split)
    sound = [reason is None for reason in reasons]
    solved = iter(_sound_intervals(fit, contrasts[sound], recipe) if any(sound) else [])
    found = [
        Interval(-np.inf, np.inf, notes=(reason,)) if reason else next(solved) for reason in reasons
    ]
    return _annotated(fit, contrasts, found, recipe)


def _sound_intervals(fit: Fit, contrasts: Array, recipe: Recipe) -> list[Interval]:
    alpha, within, limits = recipe.alpha, recipe.within, recipe.limits
    if recipe.method == "wald":
        ball = sandwich(fit, quantile.normal(alpha / 2), recipe.correction, recipe.rows)
        found = ranges(ball, contrasts, limits)
        if within is None:
            return found
        return [
            ranges(_band(contrast, wald) & within, contrast[None], limits)[0]
            for contrast, wald in zip(contrasts, found, strict=True)
        ]
    region = bounding_set(fit, alpha, recipe.bounding)
    return slab_intervals(fit, contrasts, alpha, recipe.method, region, within, limits)


def _band(contrast: Array, ends: Interval) -> Set:
    """The θ whose contrast lies between the ends of an interval."""
    return Preimage(Box([ends.low], [ends.high]), contrast[None], np.zeros(1), None)


def _annotated(fit: Fit, contrasts: Array, found: list[Interval], recipe: Recipe) -> list[Interval]:
    """Add what a reader must know: gaps, the level that remains, and why one is empty or wide."""
    notes: list[list[str]] = [[] for _ in found]
    units = fit.model.units
    if units.clusters is not None:
        baseline = _wald(fit, contrasts, recipe.alpha, recipe.limits)
        for note, honest, wald in zip(notes, found, baseline, strict=True):
            if 10 * wald.width < honest.width and not honest.notes:
                note.append(
                    f"over 10 times as wide as Wald's: the evaluation half has n = {fit.counts[1]} "
                    f"clusters for d = {fit.model.dim} coefficients"
                )
    for note, honest in zip(notes, found, strict=True):
        if honest.is_empty and recipe.given_sets:
            note.append("empty: the data reject the restrictions")
        if honest.pieces[1:]:
            note.append(f"in pieces: {honest}")
        if recipe.miss_rate > recipe.alpha:
            note.append(
                f"the level that remains is {max(0, 1 - recipe.miss_rate):.6g}, "
                f"as the given set adds {recipe.miss_rate - recipe.alpha:.6g} to the miss rate"
            )
    return [
        replace(honest, notes=(*honest.notes, *note)) if note else honest
        for honest, note in zip(found, notes, strict=True)
    ]
