"""What a regression takes out of each unit's residuals, and how a sandwich makes up for it.

The corrections are Bell and McCaffrey's, from "Bias Reduction in Standard Errors for Linear
Regression with Multi-Stage Samples". They are HC2 for rows, and CR2 for clusters.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import EPSILON, Array, blocks, nonzero
from setgeom.models.units import Units
from setgeom.solvers.tolerance import STRICT

_LIGHT = 0.1
"""The size of H_gg up to which a power series is faster than an eigendecomposition."""


@dataclass(frozen=True, eq=False)
class Leverage:
    """The hat matrix H = UU' of orthonormal `columns` U, and its block H_gg for each unit.

    A *loading* is a column l for which l'y is a statistic, such as a coefficient.
    """

    columns: Array
    units: Units

    def power(self, loadings: Array, exponent: float) -> Array:
        """(I - H_gg)^exponent times each unit's rows, less what the unit alone fits exactly.

        The exponent lies in [-1, 0]. With g(λ) = ((1 - λ)^exponent - 1) / λ, the power is both
        I + H_gg g(H_gg) and I + U_g g(U_g'U_g) U_g', so the smaller Gram matrix serves.
        """
        if self.units.clusters is None:
            return loadings * _power(np.vecdot(self.columns, self.columns), exponent)[:, None]
        scaled = np.empty_like(loadings) if exponent else loadings.copy()
        for rows, grams in self._batches:
            if exponent == 0 and grams.spectra is None:
                continue
            block = loadings.take(rows, axis=0)
            if rows.shape[1] < self.columns.shape[1]:
                block += grams.matrices @ grams.growth(block, exponent)
            else:
                own = self.columns.take(rows, axis=0)
                block += own @ grams.growth(own.mT @ block, exponent)
            scaled[rows] = block
        return scaled

    @cached_property
    def largest(self) -> float:
        """A bound on the eigenvalues of every H_gg."""
        if self.units.clusters is None:
            return float(np.vecdot(self.columns, self.columns).max())
        return max(grams.norm for _, grams in self._batches)

    def lone(self) -> tuple[Array, Array]:
        """The units outside which some combination of the columns is zero, and those."""
        owners, found = [np.empty(0, dtype=int)], [self.columns[:0]]
        if self.largest > 1 - STRICT and self.units.clusters is None:
            owners.append(np.flatnonzero(np.vecdot(self.columns, self.columns) > 1 - STRICT))
            found.append(self.columns[owners[-1]])
        elif self.units.clusters is not None:
            for rows, grams in self._batches:
                if grams.spectra is not None:
                    which, place = np.nonzero(grams.spectra[0] > 1 - STRICT)
                    vectors = grams.spectra[1][which, :, place]
                    if rows.shape[1] < self.columns.shape[1]:
                        vectors = np.vecmat(vectors, self.columns[rows[which]])
                    owners.append(self.units.clusters[rows[which, 0]])
                    found.append(vectors)
        return np.concatenate(owners), np.vstack(found).T

    def unseen(self, loadings: Array) -> Array:
        """The share of each statistic's variance that no residual shows, as one unit fits it."""
        lost = loadings - self.power(loadings, 0.0)
        return np.vecdot(lost.T, lost.T) / nonzero(np.vecdot(loadings.T, loadings.T))

    def freedom(self, loadings: Array, scaled: Array) -> Array:
        """A lower bound on the degrees of freedom (tr Γ)² / tr Γ² of each statistic's sandwich.

        With q = `scaled`, the power -1/2 of the loadings, Γ_gh = q_g'(I - H)_gh q_h, and so Γ_gg is
        |l_g|². The row and column of the unit with the largest |q_g| are summed exactly. The rest
        of Γ lies below D = diag |q_g|², so its square has a trace of at most Σ Γ_gg D_g. That costs
        no more than the loadings did, and is exact for the mean of some equal units.
        """
        diagonal, ceiling = self._total(loadings**2), self._total(scaled**2)
        heaviest = np.arange(len(ceiling))[:, None] == ceiling.argmax(axis=0)
        own = scaled * (heaviest if self.units.clusters is None else heaviest[self.units.clusters])
        across = self._total(scaled * (self.columns @ (self.columns.T @ own)))
        squares = np.where(heaviest, diagonal**2, 2 * across**2 + diagonal * ceiling).sum(axis=0)
        return np.maximum(diagonal.sum(axis=0) ** 2 / nonzero(squares), 1.0)

    def _total(self, values: Array) -> Array:
        return values if self.units.groups is None else self.units.groups @ values

    @cached_property
    def _batches(self) -> list[tuple[Array, "_Grams"]]:
        """The rows of clusters that share a size, and their Gram matrices. Few can be heavy."""
        batches = []
        for rows in self._rows_by_size():
            own = self.columns.take(rows, axis=0)
            grams = own @ own.mT if rows.shape[1] < own.shape[2] else own.mT @ own
            norms = np.sqrt(np.einsum("gij,gij->g", grams, grams))
            for part in filter(np.any, (norms <= _LIGHT, norms > _LIGHT)):
                batches.append((rows[part], _Grams(grams[part], float(norms[part].max()))))
        return batches

    def _rows_by_size(self) -> Iterator[Array]:
        """A row of indices for each cluster, in stacks that stay in the cache."""
        order, starts = self.units.groups.indices, self.units.groups.indptr
        sizes = np.diff(starts)
        for size in np.unique(sizes).tolist():
            rows = order[starts[:-1][sizes == size, None] + np.arange(size)]
            for part in blocks(len(rows), size * self.columns.shape[1], budget=2**16):
                yield rows[part]


class _Grams:
    """A stack of Gram matrices, whose eigenvalues are at most `norm` and at most 1."""

    def __init__(self, matrices: Array, norm: float) -> None:
        self.matrices, self.norm = matrices, max(norm, EPSILON)
        self.spectra = np.linalg.eigh(matrices) if norm > _LIGHT else None

    def growth(self, values: Array, exponent: float) -> Array:
        """The function g of each matrix, times its values.

        The binomial series has coefficients in [0, 1], so it is cut where norm^k falls below ε.
        """
        if self.spectra is not None:
            shares, vectors = self.spectra
            rates = (_power(shares, exponent) - 1) / nonzero(shares)
            return vectors @ (rates[..., None] * (vectors.mT @ values))
        term = -exponent * values
        total = term.copy()
        for order in range(1, int(math.log(EPSILON, self.norm))):
            term = self.matrices @ term
            term *= (order - exponent) / (order + 1)
            total += term
        return total


def _power(shares: Array, exponent: float) -> Array:
    """(1 - λ)^exponent, or zero where λ is 1."""
    fitted = shares > 1 - STRICT
    return np.where(fitted, 0.0, np.where(fitted, 1.0, 1 - shares) ** exponent)
