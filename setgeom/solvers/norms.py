"""The norms in which lengths are measured."""

from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.errors import InputError
from setgeom.solvers.quadratic.corners import signs
from setgeom.solvers.tolerance import STRICT

_DUALS = {1: np.inf, 2: 2, np.inf: 1}

MOST_SIGNS = 12
"""The most coordinates for which every face of the 1-norm's unit ball is listed."""


def magnitudes(vectors: Array, order: float) -> Array:
    """Norms of any order, along the last axis."""
    if order == np.inf:
        return np.abs(vectors).max(axis=-1, initial=0)
    return lengths(vectors) if order == 2 else np.linalg.norm(vectors, order, axis=-1)


@dataclass(frozen=True, eq=False)
class Norm:
    """The norm of `factor @ x` of an `order`, which is 2 unless its unit ball is a polyhedron."""

    factor: Array
    order: float = 2

    @property
    def is_round(self) -> bool:
        return self.order == 2

    @property
    def faces(self) -> Array:
        """The rows c with norm(x) = max |c'x|, for a norm that is not round."""
        if self.order != 1:
            return self.factor
        if (count := len(self.factor)) > MOST_SIGNS:
            raise InputError(f"this takes norm=1 in at most {MOST_SIGNS} dimensions, not {count}")
        return signs(count)[: 2 ** (count - 1)] @ self.factor

    @property
    def caps(self) -> Array:
        """The T for which a norm that is not round is the least Σt with |factor @ x| <= Tt."""
        count = len(self.factor)
        return np.eye(count) if self.order == 1 else np.ones((count, 1))

    def __call__(self, vectors: Array) -> Array:
        return self.length(vectors @ self.factor.T)

    def length(self, images: Array) -> Array:
        """The norm of vectors to which `factor` has been applied."""
        return magnitudes(images, self.order)

    def dual(self, weights: Array) -> Array:
        """The least L with weights @ factor @ x <= L * norm(x) for all x."""
        return magnitudes(weights, _DUALS[self.order])

    def directions(self, weights: Array) -> Array:
        """The c with c'x <= norm(x) that are proportional to weights @ factor."""
        return weights / nonzero(self.dual(weights))[..., None] @ self.factor

    def tangents(self, vectors: Array) -> Array:
        """For each x, a direction c as above with c'x = norm(x)."""
        images = vectors @ self.factor.T
        if self.order == np.inf:
            images *= np.abs(images) >= self.length(images)[..., None] * (1 - STRICT)
        return self.directions(np.sign(images) if self.order == 1 else images)
