"""What computations return: numbers that say how well they are known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import Any, TypeAlias

from setgeom.arrays import Array, as_floats, check_choice
from setgeom.errors import NO_MEMBER, InputError

Pair: TypeAlias = tuple[float, float]


class Status(StrEnum):
    """How well a number is known, from best to worst."""

    EXACT = "exact"
    """Proved, with bounds that agree to within `rtol` of the set's width."""
    BOUNDED = "bounded"
    """Both bounds are proved, but the work limit left them further apart."""
    LOCAL = "local"
    """The value is attained; no finite bound on the other side is proved."""
    SAMPLED = "sampled"
    """A Monte Carlo estimate, whose bounds are a 99% interval."""

    def __repr__(self) -> str:
        return repr(self.value)


def weakest(statuses: Iterable[Status]) -> Status:
    """The status of a result that rests on all of these."""
    return max(statuses, key=list(Status).index, default=Status.EXACT)


def _as_status(status: Any) -> Status:
    if not isinstance(status, Status):
        check_choice(status, "status", list(Status))
    return Status(status)


def digits_apart(numbers: Iterable[float], least: int) -> int:
    """The significant digits that show each gap between the numbers to within a fifth of itself."""
    gaps = list(pairwise(sorted({float(x) for x in numbers if math.isfinite(x)})))
    for digits in range(least, 17):
        if all(abs(float(f"{x:.{digits}g}") - x) <= (b - a) / 10 for a, b in gaps for x in (a, b)):
            return digits
    return 17


@dataclass(frozen=True)
class Bracket:
    """A number known to lie between `lower` and `upper`.

    `value` is the best attained number, or the estimate when sampled. `witness` is the point, or
    pair of points, that attains it. `ray` is a direction of escape from an unbounded set. `notes`
    say why a number could not be found, and what to do.
    """

    lower: float
    upper: float
    value: float
    status: Status
    witness: Any = field(default=None, compare=False, repr=False)
    ray: Array | None = field(default=None, compare=False, repr=False)
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        vars(self).update(status=_as_status(self.status))

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        if self.status == Status.EXACT:
            return f"{self.value:{spec or '.6g'}} (exact)"
        spec = spec or f".{digits_apart((self.lower, self.upper), 6)}g"
        bounds = f"{self.status}: {self.lower:{spec}} to {self.upper:{spec}}"
        return f"{self.value:{spec}} ({'; '.join([bounds, *self.notes])})"


@dataclass(frozen=True)
class Interval:
    """The values that a contrast takes on a set.

    `low` and `high` are the outer bounds wherever those are proved, and `inner` is the pair that
    `witnesses` attain. `pieces` shows the gaps, and `is_hull` says that `project` could not rule
    out others. The empty interval has no pieces, and its ends are the infimum and supremum of
    nothing: `inf` and `-inf`. Any status but `exact` is printed with the numbers.

    >>> print(Interval.union([(-math.inf, -0.678), (0.0521, math.inf)]))
    (-inf, -0.678] ∪ [0.0521, inf)
    """

    low: float
    high: float
    inner: Pair = None  # type: ignore[assignment]
    pieces: tuple[Pair, ...] = None  # type: ignore[assignment]
    status: Status = Status.EXACT
    witnesses: tuple[Array | None, Array | None] = field(default=(None, None), compare=False)
    notes: tuple[str, ...] = ()
    is_hull: bool = False

    def __post_init__(self) -> None:
        try:
            ends = float(self.low), float(self.high)
        except (TypeError, ValueError):
            raise InputError("the ends of an interval must be numbers") from None
        empty = ends == (math.inf, -math.inf)
        if not (empty or ends[0] <= ends[1]):
            raise InputError(f"an interval needs low <= high, not {ends[0]} and {ends[1]}")
        pieces = self.pieces or (() if empty else (ends,))
        vars(self).update(status=_as_status(self.status))
        vars(self).update(low=ends[0], high=ends[1], inner=self.inner or ends, pieces=pieces)

    @classmethod
    def union(cls, pairs: Iterable[Iterable[float]]) -> "Interval":
        """The union of `(low, high)` pairs or of intervals. Pieces that touch are merged."""
        parts = [pair if isinstance(pair, Interval) else cls(*_ends(pair)) for pair in pairs]
        merged: list[Pair] = []
        for low, high in sorted(piece for part in parts for piece in part.pieces):
            if merged and low <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(high, merged[-1][1])
            else:
                merged.append((low, high))
        status = weakest(part.status for part in parts)
        if not merged:
            return cls(math.inf, -math.inf, status=status)
        inner = min(part.inner[0] for part in parts), max(part.inner[1] for part in parts)
        sure = [piece for part in parts if not part.is_hull for piece in part.pieces]
        hulls = [piece for part in parts if part.is_hull for piece in part.pieces]
        doubt = not all(any(a <= low and high <= b for a, b in sure) for low, high in hulls)
        return cls(merged[0][0], merged[-1][1], inner, tuple(merged), status, is_hull=doubt)

    @property
    def is_empty(self) -> bool:
        return not self.pieces

    @property
    def width(self) -> float:
        return self.high - self.low if self.low < self.high else 0.0

    def __contains__(self, value: float) -> bool:
        return any(low <= value <= high for low, high in self.pieces)

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        caveat = "; ".join([self.status, *(note for note in self.notes if note == NO_MEMBER)])
        return self._numbers(spec) + ("" if self.status == Status.EXACT else f" ({caveat})")

    def _numbers(self, spec: str = "") -> str:
        spec = spec or f".{digits_apart((end for piece in self.pieces for end in piece), 3)}g"
        pieces = (
            f"{'(' if low == -math.inf else '['}{low + 0:{spec}}, "
            f"{high + 0:{spec}}{')' if high == math.inf else ']'}"
            for low, high in self.pieces
        )
        return " ∪ ".join(pieces) or "∅"

    def __repr__(self) -> str:
        return f"Interval({'; '.join([f'{self._numbers()}, {self.status}', *self.notes])})"


def _ends(piece: Iterable[float]) -> Array:
    """Computed ends may be past the limit on inputs, so any size will do."""
    ends = as_floats(piece, "a piece")
    if ends.shape != (2,):
        raise InputError(f"a piece must have shape (2), not {ends.shape}")
    return ends
