"""Quadratic inequalities, and choices between two further systems, by branching on the choices.

A cell has made some choices and ignores the rest, so its system holds all its members. A choice is
made only when the maximiser of that system meets neither alternative.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.form import Choice
from setgeom.solvers.quadratic import witnesses
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.smooth.cuts import boxed
from setgeom.solvers.tree import Cells, branch_and_bound

_WORK = 1e8
"""By default a direction gets this many products' worth of cells, at one Newton step for each."""
_MOST = 200


@dataclass(eq=False)
class _Picks(Cells):
    """The alternative taken at each choice, or -1, and the choices that the maximiser fails."""

    picks: Array
    failed: Array

    def divisible(self) -> Array:
        return np.count_nonzero(self.failed, axis=1) > 0

    def split(self) -> "_Picks":
        """Of the failed choices, all take the first alternative, or one is the first not to."""
        parents, picks = [], []
        for cell, failed in enumerate(map(np.flatnonzero, self.failed)):
            for count in range(len(failed), -1, -1):
                child = self.picks[cell].copy()
                child[failed[:count]], child[failed[count : count + 1]] = 0, 1
                parents.append(cell)
                picks.append(child)
        children = self[np.array(parents)]
        children.picks = np.array(picks)
        return children


def maximize(
    system: Quadratics, choices: Sequence[Choice], directions: Array, bounds: Bounds, limits: Limits
) -> Bounds:
    """Narrow `bounds` on the support function along unit directions."""
    choices = [(first.normalized(), second.normalized()) for first, second in choices]

    def goals() -> Array:
        return bounds.lower + 0.5 * limits.rtol * np.clip(bounds.lower, 1e-3, 1)

    def failures(points: Array) -> Array:
        met = [[witnesses.feasible(part, points) for part in choice] for choice in choices]
        return (~np.any(met, axis=1)).T & ~np.isnan(points[:, :1])

    @cache
    def search(picks: tuple[int, ...], branching: bool) -> Search:
        taken = [choice[pick] for choice, pick in zip(choices, picks, strict=True) if pick >= 0]
        work = limits if branching else Limits(limits.rtol, 0)
        return Search(boxed(Quadratics.joined([system, *taken])), work)

    def solve(picks: Array, rows: Array) -> tuple[Array, Array]:
        """Bound one system in some directions, with as little work as settles each."""
        key, aims = tuple(picks.tolist()), directions[rows]
        found, failed = Bounds.unknown(*aims.shape), np.zeros((len(rows), len(picks)), dtype=bool)
        if 1 in key:  # most such cells are far from the best
            quick = search(key, False)
            own = quick.system
            found.upper = quick.relax(own.rows, own.low, own.high, aims, goals()[rows]).upper
        for branching in False, True:
            going = np.flatnonzero((found.upper > goals()[rows]) & ~failed.any(axis=1))
            if going.size:
                found.improve(search(key, branching).maximize(aims[going], found[going]), going)
                failed = failures(found.points) & (picks < 0)
                held = np.isfinite(found.lower) & ~failed.any(axis=1)
                bounds.improve(Bounds.attained(aims, found.points)[held], rows[held])
        return found.upper, failed

    def examine(cells: _Picks) -> Array:
        kinds, kind = np.unique(cells.picks, axis=0, return_inverse=True)
        uppers = np.empty(len(cells))
        for place in np.argsort((kinds == 1).sum(axis=1), kind="stable"):
            alike = np.flatnonzero(kind.ravel() == place)
            uppers[alike], cells.failed[alike] = solve(kinds[place], cells.owners[alike])
        return uppers

    shape = len(directions), len(choices)
    root = _Picks(np.arange(len(directions)), np.full(shape, -1), np.zeros(shape, dtype=bool))
    root.uppers = bounds.upper.copy()
    nodes = min(_MOST, _WORK / search((-1,) * len(choices), False).cost)
    branch_and_bound(root, examine, bounds, limits, nodes=nodes, target=lambda spent: goals())
    return bounds
