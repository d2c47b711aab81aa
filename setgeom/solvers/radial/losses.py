"""The change in squared-error loss from a pivot, for each independent unit of a regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import Whitening, whiten

_MOVE, _PIVOT, _RESIDUALS = 1e-6, 1e-11, 1e-7
"""Shares of these three sizes within which a near miss is left to the set's own, slower test."""


@dataclass(frozen=True, eq=False)
class Losses:
    """Row i loses f (f / 2 + residuals[i]), where f = design[i] @ (x - pivot).

    Weights are already in the rows. `groups` is a sparse matrix that adds rows up by unit, or None.
    """

    pivot: Array
    design: Array
    residuals: Array
    groups: Any = None

    @property
    def count(self) -> int:
        return len(self.design) if self.groups is None else self.groups.shape[0]

    def total(self, values: Array) -> Array:
        """Turn values for rows into values for units."""
        return values if self.groups is None else self.groups @ values

    def frame(self, penalty: Array | None = None) -> Frame:
        """The frame about the pivot where Σ f² + |penalty @ (x - pivot)|² is the squared length."""
        span = self._span if penalty is None else whiten(np.vstack([self._span.inverse, penalty]))
        flat = np.empty((0, len(self.pivot)))
        return Frame(self.pivot, span.basis, span.inverse, span.null, flat, noise=span.noise)

    def verdict(
        self,
        point: Array,
        critical: float = 0.0,
        slack: float = 0.0,
        penalty: Array | float = 0.0,
    ) -> bool | None:
        """Whether Σ loss + penalty <= slack + critical √n sd(loss), or None if rounding may matter.

        The penalty is half of |penalty @ (x - pivot)|², or that multiple of half of Σ f².
        """
        move, total, square, error = self._sums(point)
        extra = penalty * square if isinstance(penalty, float) else lengths(penalty @ move) ** 2
        gap = total + extra / 2 - slack - critical * error
        if gap <= 0:
            return True
        signal, noise = self._sizes
        blur = _MOVE * square**0.5 + _PIVOT * signal
        doubt = blur * (square**0.5 + noise) + _MOVE * (extra + slack) + _RESIDUALS * noise**2
        return False if gap > doubt else None

    def _sums(self, point: Array) -> tuple[Array, float, float, float]:
        """x - pivot, Σ loss, Σ f² and √n sd(loss). The sets of one fit share the last point's."""
        key, last = point.tobytes(), vars(self).get("_last")
        if last is None or last[0] != key:
            move = point - self.pivot
            fitted = self.design.dot(move)
            losses = self.total(fitted * (0.5 * fitted + self.residuals))
            total, count = float(losses.sum()), len(losses)
            losses -= total / count
            error = (float(losses.dot(losses)) * count / max(count - 1, 1)) ** 0.5
            last = vars(self)["_last"] = key, (move, total, float(fitted.dot(fitted)), error)
        return last[1]

    @cached_property
    def _span(self) -> Whitening:
        return whiten(self.design)

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        return float(lengths(self.design.T) @ np.abs(self.pivot)), float(lengths(self.residuals))
