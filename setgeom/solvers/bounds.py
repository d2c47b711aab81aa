"""What every solver takes and returns."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from setgeom.arrays import Array, check_share
from setgeom.errors import InputError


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


@dataclass
class Bounds:
    """What is known of max c'x, for each direction c of a batch.

    `points` attain `lower`, and `upper` is proved. Both are -inf for a set proved empty, and +inf
    for one proved unbounded. A row of `points` or `rays` is NaN where there is none.
    """

    lower: Array
    upper: Array
    points: Array
    rays: Array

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
        return Bounds(self.lower[rows], self.upper[rows], self.points[rows], self.rays[rows])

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
        self.cap(other.upper, rows)

    def cap(self, upper: Array | float, rows: Any = slice(None)) -> None:
        """Take further proved upper bounds. Rounding never puts one below an attained value."""
        self.upper[rows] = np.maximum(np.fmin(self.upper[rows], upper), self.lower[rows])

    def unsettled(self, tolerance: Array | float) -> Array:
        """The rows whose gap is above `tolerance`."""
        return np.flatnonzero(self.gap > tolerance)
