"""What a regression takes out of each unit's residuals, and how a sandwich makes up for it.

The corrections are Bell and McCaffrey's, from "Bias Reduction in Standard Errors for Linear
Regression with Multi-Stage Samples". They are HC2 for rows, and CR2 for clusters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, nonzero
from setgeom.models.units import Units
from setgeom.solvers.tolerance import STRICT


@dataclass(frozen=True, eq=False)
class Leverage:
    """The hat matrix H = UU' of orthonormal `columns` U, and its block H_gg for each unit.

    A *loading* is a column l for which l'y is a statistic, such as a coefficient.
    """

    columns: Array
    units: Units

    def power(self, loadings: Array, exponent: float) -> Array:
        """(I - H_gg)^exponent times each unit's rows, less what the unit alone fits exactly.

        With H_gg = RR' and R'R = diag(λ), a function f of H_gg is I + R diag((f(λ) - 1) / λ) R'.
        """
        scaled = np.empty_like(loadings)
        for rows, roots, shares in self._blocks:
            fitted = shares > 1 - STRICT
            growth = np.where(fitted, 0.0, np.where(fitted, 1.0, 1 - shares) ** exponent) - 1
            block = loadings[rows]
            if roots is None:
                scaled[rows] = block * (growth + 1)[..., None]
            else:
                scaled[rows] = block + roots @ (
                    (growth / nonzero(shares))[..., None] * (roots.mT @ block)
                )
        return scaled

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
    def _blocks(self) -> list[tuple[Array, Array | None, Array]]:
        """For the units of each size: their rows, R and λ. Single rows need no R."""
        blocks: list[tuple[Array, Array | None, Array]] = []
        for rows in self._rows_by_size():
            block = self.columns[rows]
            if rows.shape[1] == 1:
                blocks.append((rows, None, np.vecdot(block, block)))
            elif rows.shape[1] < block.shape[2]:  # the smaller Gram matrix serves
                shares, vectors = np.linalg.eigh(block @ block.mT)
                blocks.append((rows, vectors * np.sqrt(np.abs(shares))[:, None], np.abs(shares)))
            else:
                shares, vectors = np.linalg.eigh(block.mT @ block)
                blocks.append((rows, block @ vectors, shares))
        return blocks

    def _rows_by_size(self) -> Iterator[Array]:
        clusters = self.units.clusters
        if clusters is None:
            yield np.arange(self.units.rows)[:, None]
            return
        order, sizes = np.argsort(clusters, kind="stable"), np.bincount(clusters)
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes):
            yield order[starts[sizes == size, None] + np.arange(size)]
