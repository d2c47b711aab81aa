"""P-values, by inverting a confidence set or an interval."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import LARGEST, as_array, check_choice
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference.catalogue import SETS
from setgeom.inference.intervals import interval
from setgeom.inference.recipe import default_method
from setgeom.models.base import Fit
from setgeom.results import Interval

_MIDDLE = 0.7
_STEPS = {False: (2.0, 4.5, 8.5, 15.3), True: (0.05, 1e-6)}
"""The normal quantiles tried after the middle one, down to α = 1e-52 or up to 1 - 1e-6."""
_RESOLUTION = 1e-9
_TOUCHING = 1e-300
"""The depth of an end, which belongs to its interval."""


def pvalue(
    fit: Fit, value: Any, contrast: Any = None, *, method: Any = None, **options: Any
) -> float:
    """The least α at which a confidence set, or the interval for `contrast`, leaves out `value`.

    With a contrast, `method` and the other options are those of `interval`. Without one, `value`
    is a whole vector, and `method` is a set's name, such as "sen" or "gan", or a function of
    `(fit, alpha)` that returns a set; the options go to it.
    """
    common.check(fit, 0.5)
    if contrast is not None:
        number = float(as_array(value, "the value of a contrast", ()))
        return _least_level(
            lambda alpha: _depth(number, interval(fit, contrast, alpha, method=method, **options))
        )
    if method is None:  # these two options belong to the sets that split
        method = default_method(fit, bool(options.keys() & {"orient", "critical"}))
    if not callable(method):
        check_choice(method, "method", SETS)
        method = SETS[method]
    usual = method(fit, alpha=0.05, **options)
    if usual.dim != len(fit.names) == np.size(value):
        raise InputError(
            f"this set ({usual.label}) is over {usual.names} alone, so give only those values; "
            "for another coefficient, pass a contrast"
        )
    point = naming.direction(value, usual.names, usual.dim)
    return _least_level(lambda alpha: method(fit, alpha=alpha, **options).contains(point) - 0.5)


def _depth(number: float, found: Interval) -> float:
    """How far inside an interval a number lies, or a negative distance. It is never zero."""
    depth = max((min(number - low, high - number) for low, high in found.pieces), default=-LARGEST)
    return min(depth, LARGEST) or _TOUCHING


def _least_level(depth: Callable[[float], float]) -> float:
    """Where the depth turns negative, as sets shrink when α grows.

    The unknown is the normal quantile z(α/2), in which an interval's ends are nearly linear. The
    search starts among the usual levels, because the extreme ones can be slow to solve.
    """
    from scipy.optimize import brentq

    @cache
    def at(quantile: float) -> float:
        return depth(math.erfc(quantile / math.sqrt(2)))

    near, covered = _MIDDLE, at(_MIDDLE) > 0
    for far in _STEPS[covered]:
        if (at(far) > 0) != covered:
            return math.erfc(brentq(at, near, far, xtol=_RESOLUTION, maxiter=1000) / math.sqrt(2))
        near = far
    return float(covered)
