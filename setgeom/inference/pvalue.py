"""P-values, by inverting a confidence set or an interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array, check_choice, lengths, nonzero
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference.catalogue import SETS
from setgeom.inference.functions import require_weights, solve, tangents
from setgeom.inference.nuisance import padded
from setgeom.inference.recipe import Recipe, check_options, default_method
from setgeom.models.fit import Fit
from setgeom.models.regression import LinearMoments
from setgeom.quantities.algebra import peeled
from setgeom.quantities.kinds import Affine, Quantity, Ratio
from setgeom.quantities.reading import direction, directions, labelled, quantities
from setgeom.results import Interval
from setgeom.solvers.tolerance import roundoff

_MIDDLE = 0.7
_STEPS = {False: (2.0, 4.5, 8.5, 15.3), True: (0.05, 1e-6)}
"""The normal quantiles tried after the middle one, down to α = 1e-52 or up to 1 - 1e-6."""
_RESOLUTION, _SEARCHED = 1e-9, 1e-3
"""How finely that quantile is found, and how finely where each try is a search."""
_TOUCHING = 1e-300
"""The depth of an end, which belongs to its interval."""


def pvalue(
    fit: Fit, value: Any, contrast: Any = None, *, method: Any = None, **options: Any
) -> float:
    """The least α at which a confidence set, or the interval for `contrast`, leaves out `value`.

    With a contrast or a function, `method` and the other options are those of `interval`. With a
    list of them and a value for each, the test is joint: the result is the least α at which one of
    their simultaneous intervals leaves out its value. Without a contrast, `value` is a whole
    vector, and `method` is a set's name, such as "sen" or "gan", or a function of `(fit, alpha)`
    that returns a set; the options go to it.
    """
    common.check(fit, 0.5)
    if "alpha" in options:
        raise InputError("pvalue takes no `alpha`, as it searches over all levels")
    if contrast is not None:
        recipe = Recipe.of(fit, 0.05, method, **options)
        if isinstance(contrast, Mapping):
            wanted, single = labelled(contrast, fit.names)[1], False
        else:
            wanted, single = quantities(contrast, fit.names, len(fit.names))
        if not wanted:
            raise InputError("the list of contrasts is empty")
        require_weights(wanted)
        shape = () if single or np.ndim(value) == 0 else (len(wanted),)
        values = np.broadcast_to(as_array(value, "the value of a contrast", shape), len(wanted))
        depths = _depths(fit, wanted, values, recipe, len(wanted) > 1)
        every = np.arange(len(wanted))
        return _least_level(
            lambda alpha: float(depths(alpha, every).min()), _resolution(fit, wanted, recipe)
        )
    if method is None:  # these two options belong to the sets that split
        method = default_method(fit, bool(options.keys() & {"orient", "critical"}))
    if method == "leave_out" and fit.model.hidden:  # membership would need a search over them
        point = direction(value, fit.names, len(fit.names))
        chosen = options.pop("contrasts", None)
        rows = directions(fit.names if chosen is None else chosen, fit.names, len(point))[0]
        return pvalue(fit, rows @ point, rows, method=method, **options)
    if not callable(method):
        check_choice(method, "method", SETS)
        method = SETS[method]
        check_options(options, method)
    usual = method(fit, alpha=0.05, **options)
    if usual.dim != len(fit.names) == np.size(value):
        raise InputError(
            f"this set ({usual.label}) is over {usual.names} alone, so give only those values; "
            "for another coefficient, pass a contrast"
        )
    point = direction(value, usual.names, usual.dim)
    return _least_level(lambda alpha: method(fit, alpha=alpha, **options).contains(point) - 0.5)


def least_levels(
    fit: Fit, wanted: Sequence[Quantity], values: Array, recipe: Recipe, together: bool
) -> Array:
    """The p-value of each quantity. The levels that every search tries are solved as one table."""
    depths, count = _depths(fit, wanted, values, recipe, together), len(wanted)
    known = [dict[float, float]() for _ in wanted]

    def try_all(quantile: float, rows: Array) -> Array:
        found = depths(_level(quantile), rows) if rows.size else np.empty(0)
        for row, depth in zip(rows, found.tolist(), strict=True):
            known[row][quantile] = depth
        return found > 0

    fine, is_covered = _resolution(fit, wanted, recipe), try_all(_MIDDLE, np.arange(count))
    for covered, steps in _STEPS.items():
        rows = np.flatnonzero(is_covered == covered)
        for far in steps:
            rows = rows[try_all(far, rows) == covered]
    return np.array(
        [
            _least_level(lambda alpha, row=row: depths(alpha, np.array([row]))[0], fine, known[row])
            for row in range(count)
        ]
    )


def _depths(
    fit: Fit, wanted: Sequence[Quantity], values: Array, recipe: Recipe, together: bool
) -> Callable[[float, Array], Array]:
    """A function of α and some rows, which says how deep each value lies in its interval.

    The unit is the value's distance from the estimate.
    """
    tested, nulls = zip(*map(_simplest, wanted, values, [recipe] * len(wanted)), strict=True)
    vectors, shifts = tangents(fit, tested, fit.estimate)
    frame = fit.model.solution.frame
    scales = frame.scale(padded(fit, np.nan_to_num(vectors)))
    # The fitted values round by a share of their terms, and so does the point of an exact fit.
    terms = lengths(frame.inverse.T) @ np.abs(frame.center)
    blurs = roundoff(len(frame.center) + 8) * terms * scales
    distances = np.abs(vectors @ fit.estimate + shifts - nulls)
    distances = nonzero(np.fmax(distances, blurs))

    def depths(alpha: float, rows: Array) -> Array:
        chosen, family = [tested[row] for row in rows], wanted if together else False
        found = solve(fit, chosen, replace(recipe, alpha=alpha), family)
        inside = np.array(list(map(_depth, np.take(nulls, rows), found, blurs[rows])))
        # The search interpolates, and an endless depth would stall it.
        return np.nan_to_num(inside / distances[rows], posinf=1, neginf=-1)

    return depths


@np.errstate(all="ignore")
def _simplest(wanted: Quantity, value: float, recipe: Recipe) -> tuple[Quantity, float]:
    """The same test with less work: that of a ratio's value is the test of one contrast."""
    core, chain = peeled(wanted)
    if recipe.method == "wald" or not isinstance(core, Ratio):
        return wanted, value
    inner = value
    for step in reversed(chain):
        inner = np.nan if step.inverse is None else float(step.inverse(inner))
    if not np.isfinite(inner):
        return wanted, value
    row = [1, -inner] @ core.rows
    return Affine(row[:-1]), -row[-1]


def _resolution(fit: Fit, wanted: Sequence[Quantity], recipe: Recipe) -> float:
    is_plain = all(isinstance(peeled(each)[0], Affine | Ratio) for each in wanted)
    is_direct = recipe.method == "wald" or (is_plain and isinstance(fit.model, LinearMoments))
    return _RESOLUTION if is_direct else _SEARCHED


def _level(quantile: float) -> float:
    return math.erfc(quantile / math.sqrt(2))


def _depth(number: float, found: Interval, blur: float) -> float:
    """How far inside an interval a number lies, or a negative distance. It is never zero.

    An interval that is one point holds what lies within `blur` of it.
    """
    if found.low == found.high and abs(number - found.low) <= blur:
        return _TOUCHING
    depth = max((min(number - low, high - number) for low, high in found.pieces), default=-np.inf)
    return depth or _TOUCHING


def _least_level(
    depth: Callable[..., float],
    resolution: float = _RESOLUTION,
    known: dict[float, float] | None = None,
) -> float:
    """Where the depth turns negative, as sets shrink when α grows.

    The unknown is the normal quantile z(α/2), in which an interval's ends are nearly linear. The
    search starts among the usual levels, because the extreme ones can be slow to solve.
    """
    from scipy.optimize import brentq

    tried = dict(known or {})

    def at(quantile: float) -> float:
        if quantile not in tried:
            tried[quantile] = depth(_level(quantile))
        return tried[quantile]

    near, covered = _MIDDLE, at(_MIDDLE) > 0
    for far in _STEPS[covered]:
        if (at(far) > 0) != covered:
            return _level(brentq(at, near, far, xtol=resolution, maxiter=1000))
        near = far
    return float(covered)
