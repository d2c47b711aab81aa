"""What every solver takes and returns."""

import warnings
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from setgeom.arrays import Array, check_share, lengths
from setgeom.errors import ContradictionWarning, InputError
from setgeom.solvers.tolerance import OVERSHOOT


@dataclass(frozen=True)
class Limits:
    """When to stop: at a gap of `rtol` times the width, or after `max_nodes` subproblems.

    With `max_nodes=None` each solver picks a count from the size of its problem.
    """

    rtol: float = 1e-6
    max_nodes: int | None = None

    def __post_init__(self) -> None:
        check_share(self.rtol, "rtol")
        nodes = self.max_nodes
        if nodes is not None and not (isinstance(nodes, Integral) and nodes >= 0):
            raise InputError(f"max_nodes must be a non-negative integer or None, not {nodes!r}")

    def nodes(self, default: int) -> int:
        return default if self.max_nodes is None else self.max_nodes


def refuted(upper: Any, attained: Any, slack: Any) -> Any:
    """Whether bounds lie below attained values by more than `slack`, which is warned of."""
    wrong = upper + slack < attained
    if np.any(wrong):
        message = "a proved bound was contradicted by a member of the set, and has been discarded"
        warnings.warn(message, ContradictionWarning, stacklevel=2)
    return wrong


@dataclass
class Bounds:
    """What is known of max c'x, for each direction c of a batch.

    `points` attain `lower`, and `upper` is proved. Both are -inf for a set proved empty, and +inf
    for one proved unbounded. A row of `points` or `rays` is NaN where there is none.

    `slack` is how far rounding may put `lower` above `upper`. NaN stands for a frame's coordinates,
    where all is of order one, and `Frame.reach` gives it in the units of c'x.
    """

    lower: Array
    upper: Array
    points: Array
    rays: Array
    slack: Array = field(default_factory=lambda: np.array(np.nan))

    def __post_init__(self) -> None:
        self.slack = np.full(np.shape(self.lower), self.slack)

    @classmethod
    def unknown(cls, count: int, dim: int) -> "Bounds":
        blank = np.full((count, dim), np.nan)
        return cls(np.full(count, -np.inf), np.full(count, np.inf), blank, blank.copy())

    @classmethod
    def empty(cls, count: int, dim: int) -> "Bounds":
        bounds = cls.unknown(count, dim)
        bounds.upper[:] = -np.inf
        return bounds

    @classmethod
    def attained(cls, directions: Array, points: Array) -> "Bounds":
        """Lower bounds from one member for each direction. A row of NaN proves nothing."""
        values = np.vecdot(directions, points)
        lower = np.where(np.isnan(points).any(axis=1), -np.inf, values)
        return cls(lower, np.full_like(lower, np.inf), points, np.full_like(points, np.nan))

    @classmethod
    def solved(cls, directions: Array, points: Array) -> "Bounds":
        """The result of a closed form, whose maximisers are `points`. NaN means empty."""
        bounds = cls.attained(directions, points)
        bounds.upper = bounds.lower.copy()
        return bounds

    @property
    def gap(self) -> Array:
        differ = self.upper > self.lower
        return np.subtract(self.upper, self.lower, out=np.zeros_like(self.lower), where=differ)

    def __getitem__(self, rows: Any) -> "Bounds":
        fields = self.lower, self.upper, self.points, self.rays, self.slack
        return Bounds(*(values[rows] for values in fields))

    @property
    def leeway(self) -> Array:
        """`slack`, with a frame's own in place of NaN."""
        framed = OVERSHOOT * np.fmax(lengths(self.points), 1.0)
        return np.where(np.isnan(self.slack), framed, self.slack)

    def escape(self, rows: Any, rays: Array | float = np.nan) -> None:
        """Record that the set is proved unbounded in these directions."""
        self.lower[rows] = self.upper[rows] = np.inf
        self.points[rows] = np.nan
        self.rays[rows] = rays

    def improve(self, other: "Bounds", rows: Any = slice(None)) -> None:
        """Take whatever `other`, which covers the given rows, knows better."""
        rows = np.arange(len(self.lower))[rows]
        better = other.lower > self.lower[rows]
        self.lower[rows[better]] = other.lower[better]
        self.points[rows[better]] = other.points[better]
        self.rays[rows[better]] = other.rays[better]
        # A much larger part of an intersection leaves no slack behind once its bounds are replaced.
        kept = np.where(better & (other.upper <= self.upper[rows]), np.nan, self.slack[rows])
        self.slack[rows] = np.fmax(kept, other.slack)
        self.cap(other.upper, rows)

    def record(self, rows: Array, values: Array, members: Array) -> None:
        """Keep the best of some members for each row. A row may come any number of times."""
        np.maximum.at(self.lower, rows, values)
        best = values == self.lower[rows]
        self.points[rows[best]] = members[best]

    def cap(self, upper: Array | float, rows: Any = slice(None)) -> None:
        """Take further proved upper bounds.

        Any bound, old or new, that lies below an attained value is raised to it if rounding
        explains that, and is otherwise discarded.
        """
        lower, least = self.lower[rows], np.fmin(self.upper[rows], upper)
        if (least < lower).any():
            both = np.array(np.broadcast_arrays(self.upper[rows], upper))
            both[refuted(both, lower, self.leeway[rows])] = np.inf
            least = np.maximum(np.fmin(*both), lower)
        self.upper[rows] = least

    def unsettled(self, tolerance: Array | float) -> Array:
        """The rows whose gap is above `tolerance`."""
        return np.flatnonzero(self.gap > tolerance)
