"""What a study records of each set or interval, and how that becomes the cells of a row."""

import inspect
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from setgeom.arrays import Array, check_choice
from setgeom.errors import InputError
from setgeom.inference.intervals import interval
from setgeom.inference.wald import wald
from setgeom.measures import diameter as diameters
from setgeom.measures.hausdorff import measure as distances
from setgeom.measures.volume import measure as volumes
from setgeom.models.fit import Fit
from setgeom.results import Bracket, Interval, Status
from setgeom.sets.base import Set
from setgeom.sets.section import marginal
from setgeom.studies.grid import listed

CONTEXT = ("truth", "fit", "alpha", "contrast", "started")
"""What a measure receives, if it has a parameter of that name."""
DETAILS = ("_lower", "_upper", "_status")
"""The endings of the columns that say how well a measure is known."""


def covers(region: Set | Interval, truth: Any) -> bool:
    return truth in region if isinstance(region, Interval) else region.contains(truth)


def width(region: Set | Interval) -> Bracket | Interval:
    """For a set, that of its widest coordinate."""
    return region if isinstance(region, Interval) else diameters.diameter(region, norm=math.inf)


def diameter(region: Set | Interval) -> Bracket | Interval:
    return region if isinstance(region, Interval) else diameters.diameter(region)


def effective_width(region: Set | Interval, fit: Fit) -> Bracket:
    """For an interval, its length without the gaps."""
    if isinstance(region, Set):
        return volumes.effective_width(region, rng=fit.seed)
    length = sum(high - low for low, high in region.pieces)
    if len(region.pieces) < 2:
        return _length(region)
    return _graded(length if region.status == Status.EXACT else 0.0, length, region.status)


def hausdorff(region: Set | Interval, fit: Fit, alpha: float, contrast: Array) -> Bracket:
    """The distance to the Wald box, or to the Wald interval, from all rows."""
    if isinstance(region, Interval):
        return distances.hausdorff(region, interval(fit, contrast, alpha, method="wald"))
    box = wald(fit, alpha)
    box = box if box.dim == region.dim else marginal(box, region.names)
    return distances.hausdorff(region, box)


def seconds(region: Set | Interval, started: float) -> float:
    return time.perf_counter() - started


NAMED: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (covers, width, diameter, effective_width, hausdorff, seconds)
}


@dataclass(frozen=True)
class Measure:
    """A function of a set or an interval, and the parts of `CONTEXT` that it asks for."""

    name: str
    function: Callable[..., Any]
    needs: tuple[str, ...]

    def fill(self, row: dict[str, Any], region: Set | Interval, context: dict[str, Any]) -> None:
        """Enter the value in a row, with its bounds and status if it has them."""
        value = self.function(region, **{key: context[key] for key in self.needs})
        if isinstance(value, (bool, np.bool_)):
            row[self.name] = bool(value)
            return
        found = _length(value) if isinstance(value, Interval) else value
        if math.isnan(found):
            raise InputError("the measure returned NaN")
        row[self.name] = float(found)
        if isinstance(found, Bracket):
            details = float(found.lower), float(found.upper), str(found.status)
            row.update(zip([self.name + ending for ending in DETAILS], details, strict=True))


def collect(measures: Any) -> tuple[Measure, ...]:
    """The measures from names and functions."""
    found = []
    for name, function in labelled(measures):
        if not callable(function):
            check_choice(function, "a measure that is not a function", NAMED)
            function = NAMED[function]
        needs = tuple(key for key in list(_signature(function).parameters)[1:] if key in CONTEXT)
        check_call(function, f"the measure {name!r}", ["region"], needs)
        found.append(Measure(name, function, needs))
    if not found:
        raise InputError("a study needs at least one measure")
    return tuple(found)


def labelled(given: Any) -> list[tuple[str, Any]]:
    """Methods or measures with their labels, from one, a list or a mapping."""
    if isinstance(given, Mapping):
        return [(str(name), each) for name, each in given.items()]
    return [(name_of(each), each) for each in listed(given)]


def check_columns(grid_names: Iterable[str], measures: Iterable[Measure]) -> None:
    """Refuse names that would share a column."""
    columns = [measure.name + ending for measure in measures for ending in ("", *DETAILS)]
    fixed = ["method", "replication", "error", "grid_point", "_probe", "replications", "failures"]
    name, count = Counter([*grid_names, *columns, *fixed]).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"two columns would be called {name!r}; rename the grid's entry, "
            "or pass the measures as a mapping from column names"
        )


def name_of(function: Any) -> str:
    """What to call a function, a partial or a callable object that was given without a name."""
    inner = getattr(function, "func", function)
    return inner if isinstance(inner, str) else getattr(inner, "__name__", type(inner).__name__)


def check_call(function: Any, what: str, places: list[str], keywords: Iterable[str]) -> None:
    """Refuse at the start a function that every replication would fail to call."""
    try:
        _signature(function).bind(*places, **dict.fromkeys(keywords))
    except TypeError as error:
        arguments = ", ".join([*places, *(f"{name}=…" for name in keywords)])
        raise InputError(f"{what} cannot be called with ({arguments}): {error}") from None


def _signature(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # some functions written in C, such as attrgetter's, state none
        return inspect.signature(lambda *places, **keywords: None)


def _length(found: Interval) -> Bracket:
    low, high = found.inner
    return _graded(high - low if low < high else 0.0, found.width, found.status)


def _graded(attained: float, reported: float, status: Status) -> Bracket:
    """A length as its user sees it: by the outer ends, which a local search does not prove."""
    return Bracket(attained, math.inf if status == Status.LOCAL else reported, reported, status)
