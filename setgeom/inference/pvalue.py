"""P-values, by inverting a confidence set or an interval."""

from collections.abc import Callable
from typing import Any

from scipy import special

from setgeom import names as naming
from setgeom.arrays import as_array, check_choice
from setgeom.inference import common
from setgeom.inference.catalogue import SETS
from setgeom.inference.intervals import default_method, interval
from setgeom.models.base import Fit

_LOG_ODDS = -120.0, 24.0
"""The levels searched: from about 1e-52 to 1 - 4e-11."""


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
            lambda alpha: number in interval(fit, contrast, alpha, method=method, **options)
        )
    method = default_method(fit) if method is None else method
    if not callable(method):
        check_choice(method, "method", SETS)
        method = SETS[method]
    usual = method(fit, alpha=0.05, **options)
    point = naming.direction(value, usual.names, usual.dim)
    return _least_level(lambda alpha: method(fit, alpha=alpha, **options).contains(point))


def _least_level(covers: Callable[[float], bool]) -> float:
    """Bisect on the log-odds of α, as sets shrink when α grows.

    The search starts among the usual levels, because the extreme ones can be slow to solve.
    """
    low, high = _LOG_ODDS
    while high - low > 1e-8:
        middle = min(max((low + high) / 2, 3 * min(high, 0) - 3), 3 * max(low, 0) + 3)
        low, high = (middle, high) if covers(float(special.expit(middle))) else (low, middle)
    return (
        0.0 if low == _LOG_ODDS[0] else 1.0 if high == _LOG_ODDS[1] else float(special.expit(high))
    )
