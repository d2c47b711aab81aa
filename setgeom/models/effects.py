"""Fixed effects: those nested in the clusters are projected out, and the others become dummies.

A projection within clusters passes nothing from one cluster to another. So halves stay independent,
and leaving a cluster out changes no other's rows. Effects that cross clusters lack that property,
and are estimated like any other coefficient.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.errors import InputError
from setgeom.models.labels import codes, several, shape_of
from setgeom.models.units import Units, name_of, summation
from setgeom.solvers.linalg import independent, whiten
from setgeom.solvers.tolerance import COLLINEAR

MAX_LEVELS = 1000
"""The most levels that may cross clusters, and that further nested sets may have in one cluster."""
MAX_CELLS = 10**8
"""The most rows times crossing levels."""

_RIDGE = 1e-12
"""Makes singular normal equations solvable. Each round leaves this share of what remains."""
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Effect:
    """One set of fixed effects: each row's number in `groups`, and each number's label."""

    name: str
    groups: Array
    levels: Any

    @classmethod
    def of(cls, labels: Any, kept: Array) -> "Effect":
        return cls(name_of(labels), *codes(labels, "absorb", kept))

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def first(self) -> Array:
        """The first row of each level. Levels are numbered in the order in which they appear."""
        return np.flatnonzero(np.diff(np.maximum.accumulate(self.groups), prepend=-1))

    def lies_within(self, groups: Array) -> bool:
        return np.array_equal(groups[self.first][self.groups], groups)

    def dummies(self) -> Array:
        """A column for each level but the least, in the order of a formula's C(...)."""
        order = np.arange(len(self))
        with suppress(TypeError):  # labels of mixed types have no order
            order = self.levels.argsort()
        return self.groups[:, None] == order[1:]


def effect_sets(absorb: Any, table: Any) -> dict[str, Any]:
    """The sets in a user's `absorb` for this table, by what a message calls each."""
    sets = [] if absorb is None else several(absorb, (*shape_of(table), 0)[0])
    return {f"absorb[{at}]" if sets[1:] else "absorb": each for at, each in enumerate(sets)}


def remove(
    effects: list[Effect], units: Units
) -> tuple[Callable[[Array], Array], Array, Effect | None]:
    """The map that takes the nested effects out of an array, and the columns for the others.

    Those columns have been through the map, and are independent. The finest nested set comes last.
    """
    assert units.clusters is not None
    nested: list[Effect] = []
    crossing: list[Effect] = []
    for effect in sorted(effects, key=len, reverse=True):
        if not any(finer.lies_within(effect.groups) for finer in nested + crossing):
            (nested if effect.lies_within(units.clusters) else crossing).append(effect)
    crossing.sort(key=effects.index)
    _check_size(nested, crossing, units)
    project = _projection(nested, units) if nested else np.asarray
    intercept = np.ones((units.rows, int(not nested)))
    dummies = project(np.hstack([intercept, *(effect.dummies() for effect in crossing)]))
    return project, _independent(dummies, units), next(iter(nested), None)


def _check_size(nested: list[Effect], crossing: list[Effect], units: Units) -> None:
    assert units.clusters is not None
    count = sum(map(len, crossing))
    if count > MAX_LEVELS or count * units.rows > MAX_CELLS:
        widest = max(crossing, key=len)
        raise InputError(
            f"{count:,} fixed effects cross the clusters, {len(widest):,} of them by "
            f"{widest.name or 'one set'}, in {units.rows:,} rows; the limits are {MAX_LEVELS:,} "
            f"such levels and {MAX_CELLS:,} rows times levels. The finest set nested in the "
            "clusters has no limit, and without `clusters` the first set gives them"
        )
    owners = [units.clusters[effect.first] for effect in nested[1:]]
    if owners and (most := np.bincount(np.concatenate(owners)).max()) > MAX_LEVELS:
        raise InputError(
            f"one cluster holds {most:,} fixed effects beside those of the largest set, and the "
            f"limit is {MAX_LEVELS:,}"
        )


def _projection(nested: list[Effect], units: Units) -> Callable[[Array], Array]:
    """Weighted residuals from the effects' dummies. One set needs only its means."""
    groups, first, weigh = nested[0].groups, nested[0].first, units.weigh
    total = summation(groups)
    sizes = total @ weigh(np.ones(units.rows))
    steps = [_regression(nested, units)] * _ROUNDS if nested[1:] else []

    def project(values: Array) -> Array:
        rest = values - values[first][groups]  # what is constant in a group becomes exactly zero
        rest -= ((total @ weigh(rest)).T / sizes).T[groups]
        for fitted in steps:
            rest -= fitted(rest)
        rest *= lengths(rest.T) > COLLINEAR * lengths(values.T)
        return rest

    return project


def _regression(nested: list[Effect], units: Units) -> Callable[[Array], Array]:
    """Fitted values on several sets of dummies, whose equations have a block for each cluster."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    totals = sparse.vstack([summation(effect.groups) for effect in nested], format="csr")
    gram = totals @ sparse.diags_array(units.weigh(np.ones(units.rows))) @ totals.T
    gram = (gram + sparse.diags_array(_RIDGE * gram.diagonal())).tocsc()
    factors = splu(gram, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
    return lambda values: totals.T @ factors.solve(totals @ units.weigh(values))


def _independent(dummies: Array, units: Units) -> Array:
    """The columns less some that the others span, as when a panel falls into separate parts."""
    if not (used := dummies.any(axis=0)).all():
        dummies = dummies[:, used]
    if not (dummies.size and (null := whiten(units.scale(dummies)).null).size):
        return dummies
    return dummies[:, independent(null)]
