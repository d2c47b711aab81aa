"""Inequalities that add up a curve of each row's index, and quadratics that lie below them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.envelopes.cubics import Cubics, trend
from setgeom.solvers.envelopes.parabolas import Curve, Envelope, enclose
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.tolerance import roundoff

Terms: TypeAlias = tuple[Curve, Array, Array, Array, Array]
"""The fields that all `Inequalities` have."""

_CACHED = 2**15
"""How many knots are traced at once, so that they stay in the cache."""
_LARGE = 4e5
"""The rows × dimensions² from which the searches and proofs of a table do less."""
_BLUNTNESS = 2.0
"""How much dearer a constant error is than a parabola that is as far off at a typical t."""
DIGITS = 2**12
"""The roundings that one value of a curve may cost, cancellation included."""


@dataclass(frozen=True, eq=False)
class Inequalities(ABC):
    """Some F_j(v) <= 0, in which f_i is the `curve` of η_i = offsets[i] + rows[i] @ v.

    The rounding in f_i is that of |f_i| + sizes[i], and η_i is known to within blurs[i].
    """

    curve: Curve
    rows: Array
    offsets: Array
    sizes: Array
    blurs: Array

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _below(self, cell: "_Cell", chosen: Array, signs: Array) -> tuple[Array, Array]:
        """One minorant for each cell, and the size of the terms that were added up in it."""

    def substitute(self, change: Array) -> Self:
        """The inequalities on u, where (v, 1) = change @ (u, 1)."""
        moved = self.rows @ change[:-1]
        return replace(self, rows=moved[:, :-1].copy(), offsets=self.offsets + moved[:, -1])

    @cached_property
    def lengths(self) -> Array:
        return lengths(self.rows)

    @property
    def is_large(self) -> bool:
        return len(self.rows) * self.rows.shape[1] ** 2 > _LARGE

    def batches(self, count: int, pieces: int) -> Any:
        """Slices of `count` cells that are best bounded together."""
        return blocks(count, 2 * (pieces + 1) * len(self.rows), _CACHED)

    def minorants(
        self,
        centers: Array,
        low: Array,
        high: Array,
        pieces: int,
        chosen: Array | None = None,
        signs: Array | None = None,
        axes: Array | None = None,
    ) -> Array:
        """For each cell and inequality, an M with sign · F(center + u) >= (u, 1)'M(u, 1).

        It holds wherever low <= rows @ u <= high. Each cell has a row of `chosen` inequalities, by
        default all, and one sign. Where nothing is proved, M is the constant -1. Given
        `axes`, it may be sharper and hold only for u in axes @ (unit ball).
        """
        count, dim = centers.shape
        chosen = np.tile(np.arange(len(self)), (count, 1)) if chosen is None else chosen
        signs = np.ones(count) if signs is None else signs
        forms = np.empty((*chosen.shape, dim + 1, dim + 1))
        with np.errstate(all="ignore"):
            eta, reach = self.offsets + centers @ self.rows.T, np.maximum(high, -low)
            found = enclose(self.curve, eta, low, high, pieces, _BLUNTNESS * (dim + 2))
            rates = np.maximum(found.steepest, -found.gentlest)
            sizes = self.sizes if found.errors is None else self.sizes + found.errors
            spans = np.abs(self.offsets) + lengths(centers)[:, None] * self.lengths + reach + 1
            spans += self.blurs / roundoff(DIGITS)
            sizes = np.abs(found.value) + sizes + rates.max(axis=0) * spans
            cell = _Cell(homogeneous(centers), reach, found, rates, sizes, axes)
            for place, column in enumerate(chosen.T):
                forms[:, place], size = self._below(cell, column, signs[:, None])
                forms[:, place, -1, -1] -= roundoff(len(self.rows) + DIGITS) * size
        forms[~np.isfinite(forms).all(axis=(2, 3))] = np.diag(homogeneous(np.zeros(dim), -1.0))
        return forms

    def cell_sides(self, centers: Array, axes: Array, inside: Array) -> Array:
        """`Form.cell_sides`, given which centres are `inside`. A cell tries that side alone."""
        reach, signs = np.abs(self.rows @ axes).sum(axis=1), np.where(inside, -1.0, 1.0)
        least = np.empty((len(centers), len(self)))
        for part in self.batches(len(centers), 1):
            high = np.broadcast_to(reach, (len(centers[part]), len(reach)))
            forms = self.minorants(centers[part], -high, high, 1, signs=signs[part])
            slopes, bends = forms[..., -1, :-1] @ axes, axes.T @ forms[..., :-1, :-1] @ axes
            least[part] = forms[..., -1, -1] - 2 * np.abs(slopes).sum(axis=-1)
            least[part] -= np.abs(bends).sum(axis=(-2, -1))
        return np.where(inside, (least > 0).all(axis=1), -1 * (least > 0).any(axis=1))

    def _form(self, cell: "_Cell", bends: Array, slopes: Array, values: Array) -> Array:
        """A quadratic below Σ (R t² / 2 + slopes t) + values, where R >= `bends` and t = rows @ u.

        R may first give up any line a·t, whose cubes are then bounded all together.
        """
        rows, size, knots = self.rows, self.rows.shape[1] + 1, cell.envelope.knots
        cubes: Array | float = 0.0
        if cell.axes is not None and self._cubics.is_worthwhile:
            trends = trend(knots, bends)
            bends = bends - trends * knots
            cubes = self._cubics.floors(trends / 2, cell.axes)
        forms, halves = np.zeros((len(values), size, size)), bends.min(axis=0)[:, None] / 2
        for part in blocks(len(rows), size, max(2 * _CACHED, 8 * size**2)):
            forms[:, :-1, :-1] += (self._columns[:, part] * halves[..., part]) @ rows[part]
            forms[:, -1, :-1] += slopes[:, part] @ rows[part] / 2
        forms[:, :-1, -1] = forms[:, -1, :-1]
        forms[:, -1, -1] = values
        return forms + cubes

    @cached_property
    def _cubics(self) -> Cubics:
        return Cubics(self.rows)

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.rows.T)


@dataclass(frozen=True, eq=False)
class _Cell:
    """For each cell: its (center, 1), and each row's largest |t|, envelope, |D| and magnitude."""

    center: Array
    reach: Array
    envelope: Envelope
    rates: Array
    sizes: Array
    axes: Array | None

    def bends(self, weights: Array) -> Array:
        """The least of weights · R at each knot."""
        return np.minimum(weights * self.envelope.least, weights * self.envelope.most)

    @cached_property
    def swings(self) -> Array:
        """The most by which each curve moves."""
        return self.rates.max(axis=0) * self.reach

    @cached_property
    def secants(self) -> tuple[Array, Array]:
        """The middle and the half-width of the range of D."""
        low, high = self.envelope.gentlest.min(axis=0), self.envelope.steepest.max(axis=0)
        return (high + low) / 2, (high - low) / 2


@dataclass(frozen=True, eq=False)
class Sums(Inequalities):
    """F_j = ±Σ s + (v, 1)'forms[j](v, 1) - factors[j] |s|, for the scores s = groups @ (w · f).

    Of k rows of `weights`, F_j has row j mod k as its w, and the minus sign from j = k on. If
    `is_centred`, the norm is that of the scores less their mean.
    """

    weights: Array
    groups: Any
    factors: Array
    forms: Array
    is_centred: bool = False

    def __len__(self) -> int:
        return len(self.factors)

    def substitute(self, change: Array) -> Self:
        return replace(super().substitute(change), forms=change.T @ self.forms @ change)

    def _below(self, cell: _Cell, chosen: Array, signs: Array) -> tuple[Array, Array]:
        """Let s = s₀ + δ. For any S > 0, |s| <= (S² + |s₀|² + 2 s₀'δ + |δ|²) / 2S.

        That leaves a sum of the f_i with other weights, and |δ|². A negative factor needs only
        |s| >= s₀'s / |s₀|. The envelope's errors are added by the triangle inequality.
        """
        found, groups, (count, size) = cell.envelope, self.groups, cell.center.shape
        turn, face = np.divmod(chosen, len(self.weights))
        weights = self.weights[face] * (signs * (1 - 2 * turn[:, None]))
        factors = signs * self.factors[chosen, None]
        scores = weights * found.value
        level = scores.sum(axis=1)
        scores = scores if groups is None else (groups @ scores.T).T
        if self.is_centred:
            scores -= scores.mean(axis=1, keepdims=True)
        # The best S is |s| where the bound is tight, and t is there about this share of its reach.
        moves = weights * found.slope * cell.reach
        square = np.vecdot(scores, scores)[:, None]
        guess = (factors > 0) * np.vecdot(moves, moves)[:, None] / (size + 1)
        norm = nonzero(np.sqrt(square + guess))
        shares, gains = factors / norm, np.maximum(factors, 0) / norm
        level -= (shares * square + gains * (norm**2 - square) / 2)[:, 0]
        tilted = weights * (1 - shares * (scores if groups is None else (groups.T @ scores.T).T))
        bends, extra = cell.bends(tilted), np.zeros((count, size - 1, size - 1))
        if gains.any() and groups is None:
            bends -= gains * weights**2 * cell.rates**2
        elif gains.any():
            extra, rest = self._clustered(cell, weights)
            bends -= gains * rest
        forms = self._form(cell, bends, tilted * found.slope, level)
        forms[:, :-1, :-1] -= gains[..., None] / 2 * extra
        if found.errors is not None:
            errors = np.abs(weights) * found.errors
            spread = lengths(errors if groups is None else (groups @ errors.T).T)
            forms[:, -1, -1] -= errors.sum(axis=1) + np.abs(factors[:, 0]) * spread
        own = signs[..., None] * self.forms[chosen]
        terms = np.abs(weights) * cell.sizes
        moves = np.abs(weights) * cell.swings
        moves = moves if groups is None else (groups @ moves.T).T
        total = terms.sum(axis=1) * (1 + np.abs(factors[:, 0])) + gains[:, 0] * lengths(moves) ** 2
        total += np.abs(own).sum(axis=(1, 2)) * lengths(cell.center) ** 2
        return forms + shifted(own, cell.center), total

    def _clustered(self, cell: _Cell, weights: Array) -> tuple[Array, Array]:
        """A matrix G and numbers g with |δ|² <= u'Gu + Σ g t².

        With D = m ± h, δ is Bu within E = groups @ (|w| h |t|). For any ε > 0 then
        |δ|² <= (1 + ε) |Bu|² + (1 + 1/ε) |E|², and Cauchy-Schwarz bounds each entry of E.
        """
        (middle, half), groups, reach = cell.secants, self.groups, nonzero(cell.reach)
        lines = np.array([groups @ (self.rows * slope[:, None]) for slope in weights * middle])
        errors = np.abs(weights) * half
        errors *= (groups.T @ (groups @ (errors * reach).T)).T / reach
        grams = lines.mT @ lines
        ratio = np.sqrt(errors @ self.lengths**2 / nonzero(np.trace(grams, axis1=1, axis2=2)))
        ratio = nonzero(ratio)[:, None]
        return (1 + ratio[..., None]) * grams, (1 + 1 / ratio) * errors


@dataclass(frozen=True, eq=False)
class Products(Inequalities):
    """F = ±Σ (loadings[i] @ (v, 1)) f_i - |root @ (v, 1)|, with both signs."""

    loadings: Array
    root: Array

    def __len__(self) -> int:
        return 2

    def substitute(self, change: Array) -> Self:
        moved = super().substitute(change)
        return replace(moved, loadings=self.loadings @ change, root=self.root @ change)

    def _below(self, cell: _Cell, chosen: Array, signs: Array) -> tuple[Array, Array]:
        """A term is (w + a'u)(f + D t), where D = m ± h and 2 |a'u| |t| <= γ (a'u)² + t² / γ.

        So is an error e, by 2 |a'u| <= γ (a'u)² + 1 / γ. The norm is bounded as in `Sums`.
        """
        found, (middle, half), rates = cell.envelope, cell.secants, self.loadings[:, :-1]
        sides = signs * (1 - 2 * chosen[:, None])
        weights, balance = sides * (cell.center @ self.loadings.T), self._balance
        bends = cell.bends(weights) - half / balance
        forms = self._form(cell, bends, weights * found.slope, np.vecdot(weights, found.value))
        # About the largest |u|, which tunes the bounds.
        radius = (cell.reach.sum(axis=1) / nonzero(self.lengths.sum()))[:, None]
        squares = half * balance
        if found.errors is not None:
            typical = nonzero(radius * lengths(rates) / 2)
            forms[:, -1, -1] -= np.vecdot(np.abs(weights) + typical / 2, found.errors)
            squares += found.errors / typical
        mixed = (rates.T * (sides * middle)[:, None]) @ self.rows
        forms[:, :-1, :-1] += (mixed + mixed.mT - (rates.T * squares[:, None]) @ rates) / 2
        image, gram = cell.center @ self.root.T, self.root[:, :-1].T @ self.root[:, :-1]
        square, rising = np.vecdot(image, image)[:, None], signs > 0
        norm = nonzero(np.sqrt(square + rising * radius**2 * gram.trace() / (len(gram) + 2) ** 2))
        slopes = (sides * found.value) @ rates - signs * image @ self.root[:, :-1] / norm
        forms[:, -1, :-1] += slopes / 2
        forms[:, :-1, -1] += slopes / 2
        forms[:, :-1, :-1] -= (rising / norm / 2)[..., None] * gram
        forms[:, -1, -1] -= ((signs * square + rising * (norm**2 - square) / 2) / norm)[:, 0]
        extent = lengths(cell.center) + len(gram) * radius[:, 0]
        return forms, extent * (cell.sizes @ lengths(self.loadings) + np.abs(self.root).sum())

    @cached_property
    def _balance(self) -> Array:
        return nonzero(self.lengths) / nonzero(lengths(self.loadings[:, :-1]))


def shifted(forms: Array, centers: Array) -> Array:
    """Each quadratic of (v, 1) as one of (u, 1), where v = center + u. Centres end in a one."""
    slopes, moved = np.matvec(forms, centers), forms.copy()
    moved[..., -1, :] = moved[..., :, -1] = slopes
    moved[..., -1, -1] = np.vecdot(slopes, centers)
    return moved
