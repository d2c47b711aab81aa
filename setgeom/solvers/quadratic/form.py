"""A system of quadratic and linear inequalities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setgeom.arrays import EPSILON, Array, blocks, lengths, nonzero
from setgeom.solvers.form import Form
from setgeom.solvers.linalg import homogeneous, product
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.tolerance import FRAME_NOISE


@dataclass(frozen=True, eq=False)
class Quadratics(Form):
    """The v with low <= rows @ v <= high, and w'Mw <= 0 for w = (v, 1) and each M in `forms`."""

    forms: Array
    rows: Array
    low: Array
    high: Array

    @classmethod
    def curved(cls, forms: Array) -> "Quadratics":
        return cls(forms, np.empty((0, forms.shape[-1] - 1)), np.empty(0), np.empty(0))

    @classmethod
    def linear(cls, rows: Array, low: Array, high: Array) -> "Quadratics":
        size = rows.shape[1] + 1
        return cls(np.empty((0, size, size)), rows, low, high)

    @classmethod
    def ball(cls, dim: int) -> "Quadratics":
        return cls.curved(np.diag(homogeneous(np.ones(dim), -1.0))[None])

    @classmethod
    def cube(cls, dim: int) -> "Quadratics":
        return cls.linear(np.eye(dim), -np.ones(dim), np.ones(dim))

    @classmethod
    def joined(cls, systems: Sequence["Quadratics"]) -> "Quadratics":
        """All the inequalities of several systems in the same coordinates."""
        fields = zip(*((s.forms, s.rows, s.low, s.high) for s in systems), strict=True)
        return cls(*map(np.concatenate, fields))

    @property
    def dim(self) -> int:
        return self.rows.shape[1]

    @property
    def system(self) -> "Quadratics":
        return self

    @cached_property
    def convex(self) -> Array:
        """Which forms are convex, to rounding."""
        values = np.linalg.eigvalsh(self.forms[:, :-1, :-1])
        noise = 4 * self.dim * EPSILON * np.abs(values).max(axis=1, initial=0)
        return values.min(axis=1, initial=0) >= -noise

    @property
    def faces(self) -> Array:
        """The linear inequalities, as rows (a, b) with a'v + b <= 0."""
        rows, levels = np.vstack([self.rows, -self.rows]), np.append(-self.high, self.low)
        return np.column_stack([rows, levels])[np.isfinite(levels)]

    def inner(self, point: Array) -> "Quadratics":
        """Add to each form the square of v - point that cancels its negative curvature."""
        if self.convex.all():
            return self
        values, axes = np.linalg.eigh(self.forms[:, :-1, :-1])
        moves = axes.mT @ np.column_stack([np.eye(self.dim), -point])
        return replace(self, forms=self.forms - moves.mT * values.clip(max=0)[:, None] @ moves)

    def substitute(self, transition: Array) -> "Quadratics":
        """The system in coordinates u, where (v, 1) = transition @ (u, 1)."""
        shift = self.rows @ transition[:-1, -1]
        rows = product(self.rows, transition[:-1, :-1], FRAME_NOISE)
        forms = transition.T @ self.forms @ transition
        return Quadratics(forms, rows, self.low - shift, self.high - shift)

    def loosened(self, slack: float) -> "Quadratics":
        """The system in which every inequality may miss by `slack`."""
        forms = self.forms.copy()
        forms[:, -1, -1] -= slack
        return Quadratics(forms, self.rows, self.low - slack, self.high + slack)

    def without_constants(self, tolerance: float) -> "Quadratics":
        """The system in which a row without slopes, if true to a tolerance, is plainly true."""
        idle = ~self.rows.any(axis=1) & (np.maximum(self.low, -self.high) <= tolerance)
        low, high = np.where(idle, -np.inf, self.low), np.where(idle, 1.0, self.high)
        return replace(self, low=low, high=high)

    def normalized(self) -> "Quadratics":
        """The same set, with terms of order one, and with every linear inequality as a row."""
        curved = self.forms[:, :-1, :-1].any(axis=(1, 2))
        forms, flat = self.forms[curved], self.forms[~curved, -1]
        rows = np.vstack([self.rows, 2 * flat[:, :-1]])
        low = np.append(self.low, np.full(len(flat), -np.inf))
        high = np.append(self.high, -flat[:, -1])
        size, length = np.abs(forms).max(axis=(1, 2), initial=0), nonzero(lengths(rows))
        return Quadratics(
            forms / size[:, None, None], rows / length[:, None], low / length, high / length
        )

    def excess(self, points: Array) -> Array:
        """The value of every inequality at each point: at most zero inside."""
        levels = points @ self.rows.T
        above, below = np.isfinite(self.high), np.isfinite(self.low)
        curved = form_values(self.forms, homogeneous(points))
        return np.hstack([curved, (levels - self.high)[:, above], (self.low - levels)[:, below]])

    def gradients(self, point: Array) -> Array:
        """The Jacobian of `excess` at one point."""
        curved = 2 * (self.forms[:, :-1] @ homogeneous(point))
        rows = self.rows
        return np.vstack([curved, rows[np.isfinite(self.high)], -rows[np.isfinite(self.low)]])

    def crossings(self, points: Array, directions: Array) -> Array:
        """Every t at which an inequality is tight at point + t * direction, padded with NaN."""
        base, step = homogeneous(points), homogeneous(directions, 0.0)
        a, b = form_values(self.forms, step), form_values(self.forms, step, base)
        levels, rates = points @ self.rows.T, directions @ self.rows.T
        with np.errstate(all="ignore"):
            flat = np.hstack([(self.high - levels) / rates, (self.low - levels) / rates])
        curved = quadratic_roots(a, b, form_values(self.forms, base))
        return np.hstack([curved, np.where(np.isfinite(flat), flat, np.nan)])


def form_values(forms: Array, left: Array, right: Array | None = None) -> Array:
    """left[i] @ forms[j] @ right[i], for every point i and form j."""
    right = left if right is None else right
    count, size = forms.shape[:2]
    flat = forms.reshape(count * size, size)
    values = np.empty((count, len(left)))
    for part in blocks(len(left), count * size, budget=max(2**16, 64 * count * size)):
        columns = np.ascontiguousarray(right[part].T)
        images = (flat @ left[part].T).reshape(count, size, columns.shape[1])
        np.einsum("jip,ip->jp", images, columns, out=values[:, part])
    return values.T
