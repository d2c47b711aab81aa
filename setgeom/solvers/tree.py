"""Branch and bound: the one loop, and the kinds of cell that several searches share.

A search supplies cells that cover a set, and a function that bounds the objective on each. The
largest bound among the cells that were never split is then a bound over the set, whichever cells
were chosen for splitting. So nothing but `examine` and `split` bears on a proof.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, unit
from setgeom.solvers.bounds import Bounds, Limits

NARROWEST = 64 * EPSILON
"""The relative width at which rounding makes it pointless to split a cell."""


@dataclass(eq=False)
class Cells:
    """A batch of cells. Every field, here and in a subclass, is an array with a row for each.

    A cell belongs to the row `owners` of some `Bounds`, and `uppers` is proved on it. The halves of
    a cell inherit its fields, so these can carry a warm start.
    """

    owners: Array
    uppers: Array = field(init=False)

    def __post_init__(self) -> None:
        self.uppers = np.full(len(self.owners), np.inf)

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, rows: Array | slice) -> Self:
        part, index = object.__new__(type(self)), np.arange(len(self))[rows]
        vars(part).update((k, v.take(index, axis=0)) for k, v in vars(self).items())
        return part

    def __add__(self, other: Self) -> Self:
        both = object.__new__(type(self))
        vars(both).update((k, np.concatenate([v, vars(other)[k]])) for k, v in vars(self).items())
        return both

    def halves(self) -> Self:
        """Two cells that cover each one: all the first halves, then all the second."""
        raise NotImplementedError

    def cuts(self) -> int:
        """How many times to halve these cells before they are examined again."""
        return 1

    def divisible(self) -> Array:
        """Which cells can still be halved."""
        return np.ones(len(self), dtype=bool)

    def split(self) -> Self:
        for _ in range(self.cuts()):
            self = self.halves()
        return self

    def best(self, values: Array) -> Array:
        """For each owner that has cells, the index of its cell with the largest value."""
        order = np.lexsort((-values, self.owners))
        return order[np.diff(self.owners[order], prepend=-1) > 0]


@dataclass(eq=False)
class Boxes(Cells):
    """The boxes |x - center| <= radii, which are halved across their longest side."""

    centers: Array
    radii: Array

    @classmethod
    def between(cls, low: Array, high: Array, count: int) -> Self:
        """The same box for each of `count` owners."""
        center = (low + high) / 2
        radii = np.nextafter(np.maximum(high - center, center - low), np.inf)
        return cls(np.arange(count), np.tile(center, (count, 1)), np.tile(radii, (count, 1)))

    def halves(self) -> Self:
        both = self + self
        sides = np.arange(len(both)), both.radii.argmax(axis=1)
        both.radii[sides] /= 2
        both.centers[sides] += np.repeat([-1, 1], len(self)) * both.radii[sides]
        return both

    def divisible(self) -> Array:
        return lengths(self.radii) > NARROWEST * (1 + lengths(self.centers))

    def alike(self) -> Iterator[tuple[Array, Array]]:
        """The rows of each shape, and the axes with which they are center + axes @ (unit cube)."""
        left = np.arange(len(self))
        while left.size:
            radii = self.radii[left[0]]
            same = (self.radii[left] == radii).all(axis=1)
            yield left[same], np.diag(radii)
            left = left[~same]


@dataclass(eq=False)
class Cones(Cells):
    """The cones spanned by the unit rows of `edges`, which are halved across their widest angle."""

    edges: Array

    @classmethod
    def orthants(cls, axes: Array, whole: bool = False) -> Self:
        """For each owner, the orthants of its rows `axes`: all, or those on the first's side."""
        count, dim, _ = axes.shape
        signs = 1 - 2 * (np.arange(2 ** (dim - 1 + whole))[:, None] >> np.arange(dim)[::-1] & 1)
        edges = axes[:, None] * signs[:, :, None]
        return cls(np.arange(count).repeat(len(signs)), edges.reshape(-1, *axes.shape[1:]))

    def halves(self) -> Self:
        both, rows = self + self, np.arange(len(self))
        first, second = np.nonzero(np.tri(self.edges.shape[1], k=-1).T)
        widest = lengths(self.edges[:, first] - self.edges[:, second]).argmax(axis=1)
        first, second = first[widest], second[widest]
        middles = unit(self.edges[rows, first] + self.edges[rows, second])
        both.edges[rows, first] = both.edges[rows + len(self), second] = middles
        return both

    def divisible(self) -> Array:
        return lengths(self.edges[:, 0] - self.edges[:, -1]) > NARROWEST


C = TypeVar("C", bound=Cells)


def branch_and_bound(
    cells: C,
    examine: Callable[[C], Array],
    bounds: Bounds,
    limits: Limits,
    *,
    nodes: float = 20_000,
    target: Callable[[Array], Array | float] | None = None,
    split: Callable[[C], C] | None = None,
    focus: float = 0.0,
    wave: float = np.inf,
) -> None:
    """Narrow `bounds`, given cells that cover, for each row, the members above its `lower`.

    `examine` returns a proved bound on each of some cells: -inf on one with no member, and inf
    where it knows nothing. It records the members that it finds in `bounds`. The rest is tuning:

    - `nodes`: how many cells an owner may have examined, unless `limits` gives a number.
    - `target`: from that count so far, the bound under which each owner's cells are left alone.
      It is `bounds.lower + rtol / 2` by default, which suits a set and objective of order one.
    - `split`: takes the place of the cells' own, and must cover the members in them.
    - `focus`: a cell waits while its gap is under this share of its owner's largest finite one.
    - `wave`: the most cells of one owner that are split at once, the highest first.
    """
    count, waiting = len(bounds.lower), None
    allowed = nodes if limits.max_nodes is None else limits.max_nodes
    settled, spent = np.full(count, -np.inf), np.zeros(count)
    while len(cells):
        cells.uppers = np.fmin(cells.uppers, examine(cells))
        spent += np.bincount(cells.owners, minlength=count)
        cells = cells + waiting if waiting else cells
        owners, uppers = cells.owners, cells.uppers
        goals = bounds.lower + limits.rtol / 2 if target is None else target(spent)
        goals = np.where(bounds.upper > goals, goals, np.inf)
        if not (alive := uppers > goals[owners]).any():
            waiting = cells
            break
        alive &= cells.divisible()
        chosen = np.flatnonzero(alive)
        if focus:
            chosen = chosen[_prominent(owners[chosen], uppers[chosen], bounds.lower, focus)]
        parents = cells[chosen]
        children = 2 ** parents.cuts() if len(parents) else 1
        room = np.minimum(np.floor((allowed - spent) / children), wave)
        if (np.bincount(parents.owners, minlength=count) > room).any():
            fits = _ranks(parents.owners, parents.uppers) < room[parents.owners]
            chosen, parents = chosen[fits], parents[fits]
            alive &= room[owners] > 0
        np.maximum.at(settled, owners[~alive], uppers[~alive])
        alive[chosen] = False
        waiting = cells[alive]
        cells = (split or type(cells).split)(parents) if len(parents) else parents
    if waiting:
        np.maximum.at(settled, waiting.owners, waiting.uppers)
    bounds.cap(np.where(spent > 0, np.maximum(settled, bounds.lower), np.inf))


def _prominent(owners: Array, uppers: Array, lower: Array, share: float) -> Array:
    """Which cells have at least `share` of the largest finite gap of their owner."""
    gaps, largest = uppers - lower[owners], np.zeros(len(lower))
    np.maximum.at(largest, owners, np.where(gaps < np.inf, gaps, 0.0))
    return gaps >= share * largest[owners]


def _ranks(owners: Array, uppers: Array) -> Array:
    """For each cell, how many cells of its owner come before it, the highest first."""
    order, ranks = np.lexsort((-uppers, owners)), np.empty_like(owners)
    ranks[order] = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return ranks
