"""Maps r(u) = linear(u) + quadratic(u) whose length is the standard error of a radial set.

Its square is u'Su + T3(u) + T4(u), with T3 cubic and T4 quartic.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, blocks, lengths
from setgeom.solvers.linalg import whiten
from setgeom.solvers.radial.losses import Losses
from setgeom.solvers.tolerance import roundoff

_FEATURES = 600
"""The most monomials for which moments are formed: about 33 coefficients."""
_KERNEL = 2500
"""The most rows for which the matrix of their inner products is formed."""
_TENSOR = 1e9
"""The most multiplications for which the tensor of T3 is formed."""


class Norms(NamedTuple):
    """Proved on the unit sphere: |T3(e) - tilt'e| <= cubic, and 0 <= T4(e) <= quartic."""

    tilt: Array
    cubic: float
    quartic: float


@dataclass(frozen=True, eq=False)
class Spread:
    """The map with no quadratic part. Values have one column for each point.

    In a subclass, the rows of `heavy` are directions in which that part is likely to be large.
    """

    linear: Array
    heavy: Array = field(default_factory=lambda: np.empty(0), kw_only=True)

    @cached_property
    def square(self) -> Array:
        """The matrix S."""
        return self.linear.T @ self.linear

    @property
    def width(self) -> int:
        """How many numbers one point takes to evaluate."""
        return len(self.linear)

    def quadratic(self, points: Array) -> Array:
        return np.zeros((len(self.linear), len(points)))

    def bend(self, weights: Array, points: Array) -> Array:
        """The gradient of weights[:, i] @ quadratic(u) at each points[i]."""
        return np.zeros_like(points)

    def matrices(self, weights: Array) -> Array:
        """The symmetric matrix of weights[:, i] @ quadratic(u), for each i."""
        return np.zeros((weights.shape[1], *self.square.shape))

    @property
    def norms(self) -> Norms:
        return Norms(np.zeros(self.linear.shape[1]), 0.0, 0.0)

    def remainders(self, headings: Array) -> Array:
        """How far T3(v) / |v|² and T4(v) / |v|⁴ can rise above their tangents at each unit e.

        Each of the two columns is a multiple of |v - e|². Put v = r (cos θ e + sin θ f), with f a
        unit across e, so that |v - e|² = sin²θ + (r - cos θ)² >= 2r (1 - cos θ). Two facts serve:
        (i) if h(0) = h'(0) = 0 and h'' + h <= m, then h(θ) <= m (1 - cos θ) for |θ| <= π; and
        (ii) the top harmonic of a trigonometric polynomial is no larger than the polynomial.

        The cubic's remainder is r h(θ), where h'' + h is -8 times the third harmonic of T3, which
        the tilt does not touch. So it is at most 8 cubic r (1 - cos θ) <= 4 cubic |v - e|².

        With φ = 2θ, T4 is F(φ) in [0, quartic], with mean F0 and second harmonic F2. Its remainder
        is h(φ) + 2F'(0) sin θ (cos θ - r), where h = F - F(0) - F'(0) sin φ. Here h'' + h <=
        F0 + 3|F2| <= 2 quartic, as F0 + |F2| <= quartic and |F2| <= quartic / 2. Also |F'| <=
        quartic, by Bernstein's inequality. That leaves quartic (4 x² + 2 |x y|) with x² + y² =
        |v - e|², and the largest eigenvalue of this form is 2 + √5.
        """
        _, cubic, quartic = self.norms
        return np.tile([4 * cubic, (2 + 5**0.5) * quartic], (len(headings), 1))

    def __call__(self, points: Array) -> Array:
        values = self.quadratic(points)
        values += self.linear @ points.T
        return values

    def blocks(self, count: int) -> list[slice]:
        """Slices of the points that stay in the cache, or failing that in memory."""
        budget = min(max(2**15, 256 * self.width), 2**23)
        return list(blocks(count, self.width, budget))

    def sizes(self, points: Array) -> Array:
        """|r(u)| at each point."""
        parts = self.blocks(len(points))
        return np.concatenate([lengths(self(points[part]).T) for part in parts])

    def terms(self, points: Array, slopes: bool = False) -> tuple[Array, ...]:
        """u'Su, T3(u) and T4(u) at each point, and on request the gradients of the last two."""
        found = []
        for part in self.blocks(len(points)):
            block = points[part]
            first, second = self.linear @ block.T, self.quadratic(block)
            terms = [lengths(first.T) ** 2, 2 * np.einsum("ij,ij->j", first, second)]
            terms.append(lengths(second.T) ** 2)
            if slopes:
                terms.append(2 * (second.T @ self.linear + self.bend(first, block)))
                terms.append(2 * self.bend(second, block))
            found.append(terms)
        return tuple(map(np.concatenate, zip(*found, strict=True)))

    def _unfolded(self, trace: Array, gram: Array, size: float) -> Norms:
        """Norms from quadratic(u) = Φ vec(uu'), given Φ vec(I) and the matrix ΦΦ'.

        For a unit e, ee' is I / d, whose image is known, plus a matrix of squared norm 1 - 1 / d.
        `size` bounds the norm of the terms behind ΦΦ'. Their rounding, in a sum over monomials and
        then in one over rows for an eigenvalue, is added along the diagonal.
        """
        dim = self.linear.shape[1]
        mean, noise = trace / dim, roundoff(dim * dim + 2 * self.width) * size
        rest = (gram - np.outer(trace, mean) + noise * np.eye(len(gram))) * (1 - 1 / dim)
        cubic = 2 * top_eigenvalue(self.linear.T @ rest @ self.linear) ** 0.5
        quartic = mean @ mean + 2 * abs(mean @ rest @ mean) ** 0.5 + top_eigenvalue(rest)
        tilt = 2 * mean @ self.linear
        if self.width * dim**3 <= _TENSOR:
            slope, harmonic = _harmonic(2 * self.matrices(self.linear))
            harmonic += (
                roundoff(dim * dim + 2 * self.width) * 4 * (size * self.square.trace()) ** 0.5
            )
            if harmonic < cubic:
                tilt, cubic = slope, harmonic
        return Norms(tilt, cubic, quartic + noise)


@dataclass(frozen=True, eq=False)
class MomentSpread(Spread):
    """The quadratic part is `curved` times the monomials of degree two, whatever the row count."""

    curved: Array

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        return _pairs(self.linear.shape[1])

    def quadratic(self, points: Array) -> Array:
        return self.curved @ _monomials(points, *self._pairs)

    def bend(self, weights: Array, points: Array) -> Array:
        return 2 * np.matvec(self.matrices(weights), points)

    def matrices(self, weights: Array) -> Array:
        return self._matrices(weights.T @ self.curved)

    @cached_property
    def norms(self) -> Norms:
        first, second, _ = self._pairs
        gram = self.curved @ self.curved.T
        return self._unfolded(self.curved @ (first == second), gram, gram.trace())

    def remainders(self, headings: Array) -> Array:
        parts = blocks(len(headings), self.linear.size)
        found = np.vstack([self._remainders(headings[part]) for part in parts])
        return np.minimum(found, super().remainders(headings))

    def _remainders(self, headings: Array) -> Array:
        """Expand about e at v = |v| (c e + s f), where only the terms in f alone need the norms."""
        tilt, cubic, quartic = self.norms
        tensor, linear = self._matrices(self.curved), self.linear
        across = np.eye(len(tilt)) - headings[:, :, None] * headings[:, None]
        first, second = headings @ linear.T, self.quadratic(headings).T
        mixed = np.tensordot(headings, tensor, (1, 2)) @ across
        third, fourth = 2 * np.vecdot(first, second), np.vecdot(second, second)
        # The cubic's remainder is |v| s² (a c + b s), and |v| s² <= |v - e|² (1 + c) / 2.
        bent = 2 * np.tensordot(first, tensor, 1) + 2 * (linear.T @ mixed + mixed.mT @ linear)
        a = np.linalg.eigvalsh(across @ bent @ across) - third[:, None]
        slope = np.matvec(across, 2 * second @ linear - tilt) + 4 * np.vecmat(first, mixed)
        b = cubic + lengths(slope)[:, None]
        cardioid = np.hypot(a, b) * np.cos(np.arctan2(b, a) / 3) ** 3
        # The quartic's is s² (a c² + 2 b c s + last s²), plus at most 2 rate s ||v| - c|.
        gram, rate = mixed.mT @ mixed, 2 * lengths(np.vecmat(second, mixed))
        bent = 4 * gram + 2 * across @ np.tensordot(second, tensor, 1) @ across
        a, last = np.linalg.eigvalsh(bent)[:, -1] - 2 * fourth, quartic - fourth
        b = 2 * np.sqrt(quartic * np.linalg.eigvalsh(gram)[:, -1].clip(0)) + rate
        half = ((a + last) / 2 + np.hypot((a - last) / 2, b)) / 2
        return np.column_stack([cardioid.max(axis=1), half + np.hypot(half, rate)])

    def _matrices(self, rows: Array) -> Array:
        """The symmetric matrix of each combination of monomials."""
        first, second, scale = self._pairs
        upper = np.zeros((len(rows), *self.square.shape))
        upper[:, first, second] = rows * scale / 2
        return upper + upper.mT


@dataclass(frozen=True, eq=False)
class RowSpread(Spread):
    """The centred losses of the units, times `factor`."""

    losses: Losses
    factor: float

    @property
    def width(self) -> int:
        return len(self.losses.design)

    def quadratic(self, points: Array) -> Array:
        fitted = self.losses.design @ points.T
        return self._halved(np.square(fitted, out=fitted))

    def bend(self, weights: Array, points: Array) -> Array:
        design, groups = self.losses.design, self.losses.groups
        fitted = design @ points.T
        fitted *= weights if groups is None else groups.T @ weights  # weights are centred already
        return self.factor * (fitted.T @ design)

    def matrices(self, weights: Array) -> Array:
        design, groups = self.losses.design, self.losses.groups
        weights = weights if groups is None else groups.T @ weights
        return self.factor / 2 * np.array([(design.T * column) @ design for column in weights.T])

    @cached_property
    def norms(self) -> Norms:
        design, groups = self.losses.design, self.losses.groups
        sizes = lengths(design) ** 2
        if len(design) <= _KERNEL:
            gram = self._halved(self._halved((design @ design.T) ** 2).T)
            size = float(lengths(self.factor / 2 * self.losses.total(sizes))) ** 2
            return self._unfolded(self._halved(sizes), gram, size)
        # A unit's Σ f² is at most its Σ |x|², and centring only shortens a vector.
        sizes = sizes if groups is None else groups.T @ (groups @ sizes)
        quartic = self.factor**2 / 4 * top_eigenvalue((design.T * sizes) @ design)
        cubic = 2 * (quartic * top_eigenvalue(self.square)) ** 0.5
        return Norms(np.zeros(design.shape[1]), cubic, quartic)

    def _halved(self, values: Array) -> Array:
        return _centred(self.losses.total(values), self.factor / 2)


def loss_spread(losses: Losses, factor: float) -> Spread:
    """`factor` times the centred losses about the origin, in the form that is cheaper to use."""
    rows, dim = losses.design.shape
    linear = _centred(losses.total(losses.design * losses.residuals[:, None]), factor)
    features = dim * (dim + 3) // 2
    if not dim:
        return Spread(linear)
    heavy = losses.design[np.argsort(-lengths(losses.design))[:16]]
    if features > _FEATURES or rows * features > 2**24:
        return RowSpread(linear, losses, factor, heavy=heavy)
    curved = _centred(losses.total(_monomials(losses.design, *_pairs(dim)).T), factor / 2)
    both = np.hstack([linear, curved])
    root = whiten(both).inverse * both.any(axis=0)
    return MomentSpread(root[:, :dim], root[:, dim:], heavy=heavy)


def top_eigenvalue(matrix: Array) -> float:
    """The largest eigenvalue of a symmetric matrix, or zero if that is larger."""
    return float(np.linalg.eigvalsh(matrix).max(initial=0))


def _harmonic(tensor: Array) -> tuple[Array, float]:
    """Split a cubic, symmetric in its last two axes, into tilt'u |u|² and a part with no trace.

    Returns the tilt and a bound on that part, which at a unit e sees only ee' - I / d.
    """
    dim = len(tensor)
    tilt = (np.einsum("ijj->i", tensor) + 2 * np.einsum("jji->i", tensor)) / (dim + 2)
    rest = tensor - np.multiply.outer(tilt, np.eye(dim))
    rest = (rest + rest.transpose(1, 2, 0) + rest.transpose(2, 0, 1)).reshape(dim, -1) / 3
    return tilt, (top_eigenvalue(rest @ rest.T) * (1 - 1 / dim)) ** 0.5


def _centred(values: Array, factor: float) -> Array:
    values = values - values.mean(axis=0)
    values *= factor
    return values


def _pairs(dim: int) -> tuple[Array, Array, Array]:
    """The monomials of degree two, scaled so that their vector is as long as the matrix uu'."""
    first, second = np.triu_indices(dim)
    return first, second, np.where(first == second, 1.0, 2**0.5)


def _monomials(points: Array, first: Array, second: Array, scale: Array) -> Array:
    columns = np.ascontiguousarray(points.T)
    products = columns[first]
    products *= columns[second]
    products *= scale[:, None]
    return products
