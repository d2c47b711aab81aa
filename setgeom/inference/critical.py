"""Critical values. Each takes an upper tail probability, so that tiny levels keep their digits."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from setgeom.arrays import Array, as_array, check_choice, nonzero, unit
from setgeom.errors import InputError
from setgeom.solvers.tolerance import CANCELLED

DRAWS = 10_000
SMALLEST_BOOTSTRAP_LEVEL = 50 / DRAWS
"""Below this level too few draws lie in the tail, and Šidák's value is used."""
_MOST_DRAWN = 600
"""The most normals whose joint level is simulated, at a cost of their number cubed."""
_SMALLEST = 1e-150
"""The least divisor of a quantile, whose square must not overflow."""


def normal(tail: float) -> float:
    return -float(special.ndtri(tail))


def student(df: float, tail: float) -> float:
    return math.sqrt(hotelling(1, df + 1, 2 * tail) * df / (df + 1))


def chi_square(df: float, tail: float) -> float:
    return float(special.chdtri(df, tail))


def hotelling(dim: int, count: float, tail: float) -> float:
    """dn/(n - d) times the upper quantile of F(d, n - d)."""
    half, rest = dim / 2, (count - dim) / 2
    below = max(float(special.betaincinv(rest, half, tail)), _SMALLEST)
    return count * float(special.betainccinv(half, rest, tail)) / below


def sidak(dim: int, alpha: float) -> float:
    return normal(sidak_level(dim, alpha) / 2)


def sidak_level(dim: int, alpha: float) -> float:
    return -math.expm1(math.log1p(-alpha) / dim)


def bonferroni(dim: int, alpha: float) -> float:
    return normal(alpha / (2 * dim))


def fixed(critical: Any, dim: int, alpha: float) -> float:
    """The value of a choice that needs no data. For "bootstrap" that is its cap, Šidák's."""
    if isinstance(critical, str):
        check_choice(critical, "critical", ("bootstrap", "sidak", "bonferroni"))
        return (bonferroni if critical == "bonferroni" else sidak)(dim, alpha)
    value = float(as_array(critical, "critical", ()))
    if value <= 0:
        raise InputError(f"critical must be positive, not {value}")
    return value


def gaussian_maxima(scores: Array, seed: int) -> Array:
    """Sorted draws of max |W_j|, for normal W with the correlation of the centred `scores`."""
    covariance = scores.T @ scores
    scale = nonzero(np.sqrt(covariance.diagonal()))
    root = _root(covariance / np.outer(scale, scale))
    draws = root @ np.random.default_rng(seed).standard_normal((len(root), DRAWS))
    return np.sort(np.abs(draws, out=draws).max(axis=0))


def each_of(correlation: Array, miss: float) -> float:
    """The two-sided level at which any of k correlated normals misses with chance `miss`.

    That chance is k times the level times the mean of 1 / (the number that miss), given that one
    chosen at random does: Owen, Maximov and Chertkov, "Importance sampling the union of rare events
    with an application to power systems analysis". The draws are the same in every call, and
    resolve any level. Šidák's level is valid for every correlation, so none is taken below it.
    """
    count = len(correlation)
    level = least = sidak_level(count, miss)
    if count == 1:
        return miss
    correlation = np.where(np.eye(count, dtype=bool), 1.0, correlation)
    others = _root(correlation).astype(np.float32) @ _normals(count)
    size = others.shape[1]
    chosen, shares = np.arange(size) % count, (np.arange(size) + 0.5) / size
    pulls = np.tile(correlation.astype(np.float32), size // count)
    others -= pulls * others[chosen, np.arange(size)]
    for _ in range(4):
        draws = pulls * special.ndtri(shares * level / 2).astype(np.float32)
        draws += others
        misses = (np.abs(draws, out=draws) >= normal(level / 2)).sum(axis=0, dtype=np.int32)
        level = min(max(miss / count / float(np.mean(1 / misses.clip(1))), least), miss)
    return level


@lru_cache(maxsize=2)
def _normals(count: int) -> Array:
    """The draws of `each_of`, as columns."""
    size = count * max(4, min(2**14 // count, 2**18 // count**2))
    return np.random.default_rng(0).standard_normal((count, size), np.float32)


def each_of_scores(scores: Array, miss: float) -> float:
    """`each_of`, for normals that are correlated like the columns of `scores`.

    Past `_MOST_DRAWN` columns nothing is drawn. The level is then Šidák's or, if that is larger,
    Scheffé's, which serves every combination of the normals.
    """
    rows, count = scores.shape
    if count > _MOST_DRAWN:
        rank = np.linalg.matrix_rank(unit(scores.T), rtol=CANCELLED) if rows < count else count
        scheffe = math.erfc(math.sqrt(chi_square(max(rank, 1), miss) / 2))
        return max(scheffe, sidak_level(count, miss))
    covariance = scores.T @ scores
    scale = nonzero(np.sqrt(covariance.diagonal()))
    return each_of(covariance / np.outer(scale, scale), miss)


def _root(correlation: Array) -> Array:
    """The symmetric root, which unlike the eigenvectors does not jump with rounding."""
    values, vectors = np.linalg.eigh(correlation)
    return vectors * np.sqrt(np.where(values > CANCELLED, values, 0.0)) @ vectors.T
