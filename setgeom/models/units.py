"""The independent units of a sample: its rows or its clusters, with their weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array
from setgeom.errors import InputError


@dataclass(frozen=True, eq=False)
class Units:
    """`kept` marks the rows in use among the rows as given. The other arrays cover those in use.

    Clusters are numbered from 0 in order of first appearance, and weights have mean one.
    """

    kept: Array
    rows: int
    clusters: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, rows: int, clusters: Any = None, weights: Any = None) -> "Units":
        """Check a user's labels and weights. Rows of weight zero are dropped."""
        kept = np.ones(rows, dtype=bool)
        if weights is not None:
            weights = as_array(weights, "weights", (rows,))
            if (weights < 0).any() or not weights.any():
                raise InputError("weights must be non-negative, and not all zero")
            kept = weights > 0
            weights = weights[kept] / weights[kept].mean()
        if clusters is not None:
            clusters = codes(clusters, "clusters", kept)
        return cls(kept, int(np.count_nonzero(kept)), clusters, weights)

    @property
    def count(self) -> int:
        return self.rows if self.clusters is None else self.groups.shape[0]

    @property
    def noun(self) -> str:
        return "rows" if self.clusters is None else "clusters"

    @cached_property
    def groups(self) -> Any:
        """The sparse matrix that adds rows up by cluster, or None."""
        return None if self.clusters is None else summation(self.clusters)

    def take(self, index: Array) -> "Units":
        """The units of some of the rows in use."""
        clusters, weights = self.clusters, self.weights
        return Units(
            np.ones(len(index), dtype=bool),
            len(index),
            None if clusters is None else np.unique(clusters[index], return_inverse=True)[1],
            None if weights is None else weights[index],
        )

    def weigh(self, values: Array) -> Array:
        """Multiply each row by its weight."""
        return values if self.weights is None else (values.T * self.weights).T

    def scale(self, values: Array) -> Array:
        """Multiply each row by the root of its weight, which turns weighted squares into plain."""
        return values if self.weights is None else (values.T * np.sqrt(self.weights)).T

    def total(self, values: Array) -> Array:
        """Turn values for rows into values for units: weighted, and summed by cluster."""
        values = self.weigh(values)
        return values if self.clusters is None else self.groups @ values


def codes(labels: Any, what: str, kept: Array) -> Array:
    """Number the labels of the kept rows from 0."""
    import pandas as pd

    labels = np.asarray(labels, dtype=None if hasattr(labels, "dtype") else object)
    if labels.shape != kept.shape:
        raise InputError(f"{what} needs one label for each of {len(kept)} rows, not {labels.shape}")
    try:
        numbers = pd.factorize(labels[kept])[0]
    except TypeError as error:
        raise InputError(f"{what} must hold labels, such as numbers or text: {error}") from None
    if (numbers < 0).any():
        raise InputError(f"{what} has no label at index {np.flatnonzero(kept)[numbers.argmin()]}")
    return numbers


def summation(numbers: Array) -> Any:
    """The sparse matrix that adds up the rows that share a number."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))))
