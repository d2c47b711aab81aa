"""The independent units of a sample: its rows or its clusters, with their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array, as_array
from setgeom.errors import InputError
from setgeom.models.labels import codes, one_way

if TYPE_CHECKING:
    from setgeom.models.effects import Effect


@dataclass(frozen=True, eq=False)
class Units:
    """`kept` marks the rows in use among the rows as given. The other arrays cover those in use.

    Clusters are numbered from 0 in order of first appearance, and weights have mean one.
    """

    kept: Array
    rows: int
    clusters: Array | None = None
    weights: Array | None = None
    effects: tuple[tuple[str, int], ...] = ()
    """The name and the number of levels of each set of fixed effects."""
    sources: dict[str, str] = field(default_factory=dict)
    """The names of the columns that gave the "clusters" and the "weights"."""
    labels: Any = None
    """The label of each cluster."""

    @classmethod
    def of(cls, rows: int, clusters: Any = None, weights: Any = None) -> "Units":
        """Check a user's labels and weights. Rows of weight zero are dropped."""
        kept, clusters = np.ones(rows, dtype=bool), one_way(clusters, rows)
        sources = {"clusters": name_of(clusters), "weights": name_of(weights)}
        if weights is not None:
            weights = as_array(weights, "weights", (rows,))
            if (weights < 0).any() or not weights.any():
                raise InputError("weights must be non-negative, and not all zero")
            kept = weights > 0
            weights = weights[kept] / weights[kept].mean()
        clusters, labels = (None, None) if clusters is None else codes(clusters, "clusters", kept)
        return cls(kept, int(np.count_nonzero(kept)), clusters, weights, (), sources, labels)

    def absorbing(self, effects: Sequence["Effect"]) -> "Units":
        """These units with fixed effects, the first of which are the default clusters."""
        units = replace(self, effects=tuple((effect.name, len(effect)) for effect in effects))
        if self.clusters is not None:
            return units
        first, sources = effects[0], self.sources | {"clusters": effects[0].name}
        return replace(units, clusters=first.groups, labels=first.levels, sources=sources)

    def name(self, chosen: Array) -> str:
        """Some of the units, as a message lists them."""
        more = f" and {len(chosen) - 3} more" if len(chosen) > 3 else ""
        plural = "s" * (len(chosen) > 1)
        if self.clusters is None:
            rows = ", ".join(map(str, np.flatnonzero(self.kept)[chosen[:3]]))
            return f"row{plural} {rows}{more} (counting from 0)"
        return f"cluster{plural} {', '.join(repr(str(self.labels[g])) for g in chosen[:3])}{more}"

    def describe(self) -> str:
        """The rows used and dropped, and what was absorbed, clustered and weighted."""
        by = {key: f" by {name}" for key, name in self.sources.items() if name}
        parts = [f"{self.rows:,} rows used, {len(self.kept) - self.rows:,} dropped"]
        if self.effects:
            sets = [
                f"{count:,}{' fixed effects' * (at == 0)}{f' by {name}' if name else ''}"
                for at, (name, count) in enumerate(self.effects)
            ]
            parts.append(f"absorbed {' and '.join(sets)}")
        if self.clusters is not None:
            parts.append(f"{self.count:,} clusters{by.get('clusters', '')}")
        if self.weights is not None:
            parts.append(f"weighted{by.get('weights', '')}")
        return "; ".join(parts)

    @property
    def count(self) -> int:
        return self.rows if self.clusters is None else self.groups.shape[0]

    @property
    def noun(self) -> str:
        return "rows" if self.clusters is None else "clusters"

    @property
    def hint(self) -> str:
        """What a message adds when the clusters are too few to go round."""
        advice = "; if the model has a dummy for each cluster, remove those with `absorb`"
        return "" if self.clusters is None else advice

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


def name_of(column: Any) -> str:
    """The name of a Series, or "" for a column that has none."""
    name = getattr(column, "name", None)
    return name if isinstance(name, str) else ""


def summation(numbers: Array) -> Any:
    """The sparse matrix that adds up the rows that share a number."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))))
