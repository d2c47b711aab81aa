"""The norms in which lengths are measured."""

from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array, lengths, nonzero


@dataclass(frozen=True, eq=False)
class Norm:
    """The 2-norm of `factor @ x`, or its ∞-norm if not `is_round`."""

    factor: Array
    is_round: bool = True

    @property
    def order(self) -> float:
        return 2 if self.is_round else np.inf

    def __call__(self, vectors: Array) -> Array:
        return self.length(vectors @ self.factor.T)

    def length(self, images: Array) -> Array:
        """The norm of vectors to which `factor` has been applied."""
        return lengths(images) if self.is_round else np.abs(images).max(axis=-1, initial=0)

    def dual(self, weights: Array) -> Array:
        """The least L with weights @ factor @ x <= L * norm(x) for all x."""
        return lengths(weights) if self.is_round else np.abs(weights).sum(axis=-1)

    def directions(self, weights: Array) -> Array:
        """The c with c'x <= norm(x) that are proportional to weights @ factor."""
        return weights / nonzero(self.dual(weights))[..., None] @ self.factor

    def tangents(self, vectors: Array) -> Array:
        """For each x, a direction c as above with c'x = norm(x)."""
        images = vectors @ self.factor.T
        if not self.is_round:
            images *= np.abs(images) >= self.length(images)[..., None] * (1 - 1e-9)
        return self.directions(images)
