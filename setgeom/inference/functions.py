"""Intervals for functions of the coefficients, one at a time or together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.errors import InputError
from setgeom.inference import common, leave_out, nuisance, wald
from setgeom.inference import critical as quantile
from setgeom.inference.controls import anderson_rubin_region
from setgeom.inference.merging import abstention, majority, resplit
from setgeom.inference.normalized import slab_columns
from setgeom.inference.ratios import ratio_interval
from setgeom.inference.recipe import Recipe
from setgeom.measures.functions import along, mapped, searched
from setgeom.measures.table import function_ranges
from setgeom.memo import remembered
from setgeom.models.fit import Fit
from setgeom.models.iv import IV
from setgeom.quantities.algebra import peeled
from setgeom.quantities.kinds import Affine, Quantity, Ratio, only_contrast
from setgeom.results import Interval

_STEP = 0.1
"""The share of a standard error that counts as a move that matters, for a gradient."""


def solve(
    fit: Fit,
    wanted: Sequence[Quantity],
    recipe: Recipe,
    together: bool | Sequence[Quantity] = False,
) -> list[Interval]:
    """The interval of each quantity, at a level at which they, or those listed, hold `together`.

    Over several splits, an interval that misses has missed in most of them. So they hold together
    if those of each split do.
    """
    family = together if isinstance(together, Sequence) else wanted if together else ()
    if recipe.splits == 1:
        return _one_split(fit, wanted, recipe, family)
    each = replace(recipe, alpha=recipe.alpha / 2)
    draws = [
        _one_split(new, wanted, each, family)
        if isinstance(new, Fit)
        else [abstention(new)] * len(wanted)
        for new in resplit(fit, recipe.splits)
    ]
    return [majority(row, recipe.limits.rtol) for row in zip(*draws, strict=True)]


def require_weights(wanted: Sequence[Quantity]) -> None:
    if not all(each.vector.any() for each in wanted if isinstance(each, Affine)):
        raise InputError("a contrast is zero; it needs at least one weight that is not")


@np.errstate(all="ignore")
def tangents(fit: Fit, wanted: Sequence[Quantity], point: Array) -> tuple[Array, Array]:
    """The contrast and the shift of each quantity's tangent at a point, or NaN if it has none."""
    vectors, shifts = np.empty((len(wanted), len(point))), np.empty(len(wanted))
    for row, each in enumerate(wanted):
        if isinstance(each, Affine):
            vectors[row], shifts[row] = each.vector, each.shift
        else:
            steps = _steps(fit) if each.leaves is None else np.ones(len(point))
            vectors[row] = each.gradient(point, np.diag(steps)) / steps
            shifts[row] = each.values(point[None])[0] - vectors[row] @ point
    vectors[~np.isfinite(shifts)] = np.nan
    return vectors, shifts


@remembered
def _steps(fit: Fit) -> Array:
    errors = lengths(wald.scores(fit, np.eye(len(fit.names))).T) / fit.model.units.count
    return _STEP * nonzero(np.where(errors > 0, errors, np.abs(fit.estimate)))


def _one_split(
    fit: Fit, wanted: Sequence[Quantity], recipe: Recipe, family: Sequence[Quantity]
) -> list[Interval]:
    if len(family) > 1:
        recipe = replace(recipe, share=_share(fit, family, recipe))
    if recipe.method == "wald":
        wanted = _linearized(fit, wanted, recipe)
    parts = list(map(peeled, wanted))
    lines = [_line(core) for core, _ in parts]
    contrasts = np.reshape([line for line in lines if line is not None], (-1, len(fit.names)))
    varies = np.count_nonzero(contrasts, axis=1) > 0
    solved, found = iter(recipe.apply(fit, contrasts[varies]) if varies.any() else []), []
    plain = (next(solved) if each else Interval(0.0, 0.0) for each in varies.tolist())
    cores = [core for (core, _), line in zip(parts, lines, strict=True) if line is None]
    curved = iter(_curved(fit, cores, recipe))
    for (core, chain), line in zip(parts, lines, strict=True):
        if line is None:
            interval = next(curved)
        elif isinstance(core, Affine):
            interval = next(plain)
        else:
            interval = along(next(plain), line, core, recipe.limits)
        found.append(mapped(interval, chain, recipe.limits.rtol))
    return found


def _line(core: Quantity) -> Array | None:
    """The one contrast from whose interval that of a quantity follows, if there is one.

    A gentle quantity has no `enclosure` to follow it by, and is climbed over its slab instead.
    """
    if isinstance(core, Affine):
        return core.vector
    return None if core.is_gentle else only_contrast(core.leaves)


def _linearized(fit: Fit, wanted: Sequence[Quantity], recipe: Recipe) -> list[Quantity]:
    """The delta method."""
    center = fit.half(recipe.rows).solution.frame.center[: len(fit.names)]
    vectors, shifts = tangents(fit, wanted, center)
    for each, vector in zip(wanted, vectors, strict=True):
        if not isinstance(each, Affine):
            _require_slope(vector, "the estimate")
    return list(map(Affine, vectors, shifts))


def _pivot(fit: Fit, recipe: Recipe) -> Array:
    """Where a function's gradient orients its slab."""
    return fit.pilot_estimate if recipe.has_slab else fit.estimate


def _require_slope(gradient: Array, place: str) -> None:
    if not np.isfinite(gradient).all():
        raise InputError(f"the function is undefined at {place}, or has no slope there")
    if not gradient.any():
        raise InputError(f"the function is flat at {place}, so nothing orients its interval")


def _share(fit: Fit, family: Sequence[Quantity], recipe: Recipe) -> float:
    """The share of the level that each slab gets, so that all of them hold together.

    It follows from their scores' correlation. That of a ratio depends on the ratio's true value,
    so it gets Šidák's level, which serves any correlation.
    """
    cores = family if recipe.method == "wald" else [peeled(each)[0] for each in family]
    if recipe.method == "anderson_rubin":  # one set serves all that involve no control
        unions = sum(_controls(fit, _dependence(fit, core)).any() for core in cores)
        return 1 / (unions + (unions < len(cores)))
    miss = recipe.alpha * (leave_out.SLAB_SHARE if recipe.method == "leave_out" else 1)
    vectors = np.nan_to_num(tangents(fit, cores, _pivot(fit, recipe))[0])
    if recipe.method == "wald":
        return wald_level(fit, vectors, miss, recipe.correction, recipe.rows) / miss
    if any(isinstance(core, Ratio) for core in cores):
        return quantile.sidak_level(len(cores), miss) / miss
    sound = [reason is None for reason in recipe.obstacles(fit, vectors)]

    def scores(contrasts: Array) -> Array:
        contrasts = nuisance.padded(fit, contrasts)
        if recipe.has_slab:
            return common.pilot_scores(fit, slab_columns(fit, contrasts, recipe.orient))
        return leave_out.centred_scores(fit, contrasts)

    return _level(scores, vectors[sound], miss) / miss


def wald_level(
    fit: Fit, contrasts: Array, alpha: float, correction: str | None = None, rows: str = "all"
) -> float:
    """The level at which Wald's intervals hold together."""
    return _level(lambda c: wald.scores(fit, c, correction, rows), np.nan_to_num(contrasts), alpha)


def _level(scores: Callable[[Array], Array], contrasts: Array, miss: float) -> float:
    """`each_of` for scores that are linear in the contrast, so that a band needs those of few."""
    contrasts = contrasts[contrasts.any(axis=1)]
    count, dim = contrasts.shape
    if count < 2:
        return miss
    if count > 2 * dim:
        used = contrasts.any(axis=0)
        root = np.linalg.qr(scores(np.eye(dim)[used]), "r")
        return quantile.each_of_scores(root @ contrasts[:, used].T, miss)
    return quantile.each_of_scores(scores(contrasts), miss)


def _dependence(fit: Fit, core: Quantity) -> Array:
    """Contrasts through which a quantity depends on θ. Those of a function are found by trial."""
    if core.leaves is not None:
        return core.leaves[core.leaves.any(axis=1)]
    steps = _steps(fit) / _STEP
    points = fit.estimate + steps * np.random.default_rng(0).normal(size=(3, len(steps)))
    slopes = np.vstack([tangents(fit, [core], point)[0] for point in [fit.estimate, *points]])
    return np.eye(len(steps))[np.nan_to_num(slopes).any(axis=0)]


def _controls(fit: Fit, contrasts: Array) -> Array:
    """Which contrasts involve a coefficient that is not endogenous."""
    assert isinstance(fit.model, IV)
    return np.count_nonzero(nuisance.padded(fit, contrasts)[:, ~fit.model.endogenous], axis=1) > 0


def _curved(fit: Fit, cores: Sequence[Quantity], recipe: Recipe) -> list[Interval]:
    """The intervals of quantities that depend on more than one contrast."""
    found, gradients = dict[int, Interval](), dict[int, Array]()
    for row, core in enumerate(cores):
        if has_slab := not isinstance(core, Ratio) and recipe.method != "anderson_rubin":
            gradient = tangents(fit, [core], _pivot(fit, recipe))[0]
            _require_slope(gradient, "the pilot estimate" if recipe.has_slab else "the estimate")
        if not len(leaves := _dependence(fit, core)):
            raise InputError("the function does not depend on the coefficients")
        if reason := next(filter(None, recipe.obstacles(fit, leaves)), None):
            found[row] = Interval(-np.inf, np.inf, notes=(reason,))
        elif has_slab:
            gradients[row] = nuisance.padded(fit, gradient)
        elif isinstance(core, Ratio):
            is_fixed = recipe.method == "anderson_rubin" and not _controls(fit, leaves).any()
            found[row] = nuisance.trimmed(fit, ratio_interval(fit, core, recipe, is_fixed))
        else:
            found[row] = _anderson_rubin(fit, core, leaves, recipe)
    if gradients:
        region, within = recipe.region(fit), recipe.restriction(fit)
        faces = recipe.faces(fit, np.vstack([*gradients.values()]), region)
        chosen = [cores[row] for row in gradients]
        solved = function_ranges(faces, chosen, len(fit.names), region, within, recipe.limits)
        found.update(zip(gradients, solved, strict=True))
    return [found[row] for row in range(len(cores))]


def _anderson_rubin(fit: Fit, core: Quantity, leaves: Array, recipe: Recipe) -> Interval:
    """Each contrast with a control gets a band, and together they have the level."""
    chosen = np.unique(leaves[_controls(fit, leaves)], axis=0)
    chosen = nuisance.padded(fit, chosen if len(chosen) else leaves[:1])
    level, within = recipe.level / len(chosen), recipe.restriction(fit)
    region = reduce(and_, (anderson_rubin_region(fit, row, level) for row in chosen))
    region = region if within is None else region & within
    shown = np.eye(len(fit.names), region.dim)
    return searched(region, core, recipe.limits, np.zeros(len(shown)), shown)
