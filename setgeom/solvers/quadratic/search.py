"""Global maximisation over quadratic inequalities: relax, round, and branch where a gap remains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic import sheets, witnesses
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.lagrangian import Constraints, Relaxation, relax
from setgeom.solvers.quadratic.unbounded import horizons, hunt
from setgeom.solvers.tolerance import INSIDE, STRICT
from setgeom.solvers.tree import Cells, branch_and_bound

_WAVE = 8
"""How many nodes are split at once, so that their relaxations share each NumPy call."""
_ROUGH = 0.014
"""The gap, as a share of the depth, above which a search is patient."""
_MARGIN = 1e-6
"""Widens the slab of the objective's values, so that its relaxation has an interior."""


class Search:
    """What the searches in all directions over one system have in common."""

    def __init__(self, system: Quadratics, limits: Limits) -> None:
        self.system = system.normalized()
        self.rtol = limits.rtol
        size, forms = system.dim + 1, len(system.forms)
        self.cost = size**3 * (forms + 8) + size**2 * forms**2
        # With many inequalities in many dimensions, branching costs much and seldom closes a gap.
        few = forms + len(system.rows) <= 12 and self.cost < 2e9
        self.nodes = limits.nodes(max(60 * few, int(2000 * min(1, 13 / size) ** 5) - 30))
        self.patience = limits.nodes(min(600, int(4e9 / self.cost)))
        """The nodes that may be spent while a gap is still over about 1% of the width."""

    @cached_property
    def anchor(self) -> Array | None:
        return witnesses.interior_point(self.system)

    def maximize(self, directions: Array, known: Bounds | None = None) -> Bounds:
        """Bound the support function along unit directions, improving on what is `known`."""
        system = self.system
        if self.anchor is None and self._falls_short():
            return Bounds.empty(*directions.shape)
        bounds = known or Bounds.unknown(*directions.shape)
        still = np.flatnonzero(~directions.any(axis=1))
        if still.size and self.anchor is not None:  # any member settles a zero direction
            bounds.improve(Bounds.solved(directions, self.anchor + 0 * directions)[still], still)
        bounded, pending = self._plainly_bounded(), bounds.unsettled(0.0)
        if not bounded:
            hunt(system, self.anchor, directions, bounds)
            if (pending := bounds.unsettled(0.0)).size:
                pieces = sheets.maximize(system, directions[pending], self.rtol)
                bounds.improve(pieces, pending)
                pending = pending[pieces.gap == np.inf]
        for part in blocks(len(pending), self.cost // (system.dim + 1), budget=2**22):
            rows = pending[part]
            if not rows.size:
                break
            root = self.relax(system.rows, system.low, system.high, directions[rows])
            bounds.cap(root.upper, rows)
            if (bounds.upper == -np.inf).any():
                return Bounds.empty(*directions.shape)
            means = np.nan_to_num(root.moments[:, -1, :-1]).clip(-1e9, 1e9)
            points = witnesses.restore(system, self.anchor, means, directions[rows])
            bounds.improve(Bounds.attained(directions[rows], points), rows)
            for row, moments in zip(rows, root.moments, strict=True):
                if bounds.gap[row] > self.tolerance(bounds[[row]], directions[row]):
                    bounds.improve(_Tree(self, directions[row], bounds[[row]]).grow(moments), [row])
        if system.dim <= 8 and self.nodes and not bounded:
            for row in np.flatnonzero(bounds.gap == np.inf).tolist():
                bounds.improve(self._fence(directions[[row]], bounds[[row]]), [row])
        return bounds

    def _fence(self, direction: Array, bounds: Bounds) -> Bounds:
        """Where the relaxation is unbounded, search a cube and prove nothing beyond it better."""
        dim, nodes = self.system.dim, min(self.nodes, 100)
        for radius in 4.0, 64.0, 1024.0:
            shrunk = self.system.substitute(np.diag(homogeneous(np.full(dim, radius))))
            fine = Limits(self.rtol / radius, nodes)
            cubed = Quadratics.joined([shrunk, Quadratics.cube(dim)])
            near = Search(cubed, fine).maximize(direction)
            start = np.nan_to_num(radius * near.points[0])
            point = witnesses.polish(self.system, self.anchor, start, direction[0])
            bounds.improve(Bounds.attained(direction, point[None]))
            better = Quadratics.linear(direction, bounds.lower, np.array([np.inf]))
            charts = horizons(Quadratics.joined([self.system, better]), radius)
            if all(Search(chart, Limits(self.rtol, nodes)).is_empty() for chart in charts):
                bounds.cap(radius * near.upper)
                break
        return bounds

    def is_empty(self) -> bool:
        """Whether the system is proved to have no member."""
        return self.anchor is None and self.maximize(np.eye(1, self.system.dim)).upper[0] == -np.inf

    def _falls_short(self) -> bool:
        """Whether the forms are proved to need a slack t > 0 before they can all hold.

        Unlike the system itself, this problem is feasible, which keeps the iteration well behaved.
        """
        if not len(self.system.forms):
            return False
        dim = self.system.dim
        wide = self.system.substitute(np.delete(np.eye(dim + 2), dim, axis=0))
        wide.forms[:, dim, -1] = wide.forms[:, -1, dim] = -0.5
        down = -np.eye(1, dim + 1, dim)
        wide = Quadratics.joined([wide, Quadratics.linear(down, np.array([-2.0]), np.ones(1))])
        found = Search(wide, Limits(self.rtol)).relax(wide.rows, wide.low, wide.high, down, -STRICT)
        return bool(found.upper[0] < -INSIDE)

    def depth(self, bounds: Bounds, direction: Array) -> float:
        """A lower bound on the set's width: how far the incumbent lies beyond the anchor."""
        return 0.0 if self.anchor is None else max(0.0, bounds.lower[0] - direction @ self.anchor)

    def tolerance(self, bounds: Bounds, direction: Array) -> float:
        return 0.5 * self.rtol * float(np.clip(self.depth(bounds, direction), 1e-3, 1.0))

    def relax(
        self,
        rows: Array,
        low: Array,
        high: Array,
        directions: Array,
        cutoff: Array | float = -np.inf,
        rough: bool = False,
    ) -> Relaxation:
        """Relax the forms with other slabs. `low` and `high` may differ across the batch."""
        shape = len(directions), len(rows)
        low, high = np.broadcast_to(low, shape)[..., None], np.broadcast_to(high, shape)[..., None]
        lifted, one = homogeneous(rows, 0.0), np.eye(1, self.system.dim + 1, self.system.dim)
        # (a'v - high)(a'v - low) <= 0, with a constant in place of a factor that is missing.
        left = np.where(np.isfinite(high), lifted - np.nan_to_num(high) * one, -one)
        right = np.where(np.isfinite(low), lifted - np.nan_to_num(low) * one, one)
        constraints = Constraints(self.system.forms, unit(left), unit(right))
        return relax(constraints, directions, cutoff, 1e-3 * (1.0 if rough else self.rtol))

    def _plainly_bounded(self) -> bool:
        system = self.system
        slabs = system.rows[np.isfinite(system.low) & np.isfinite(system.high)]
        squares = system.forms[:, :-1, :-1]
        totals = np.array([squares.sum(axis=0), squares[system.convex].sum(axis=0)])
        totals += slabs.T @ slabs
        return bool(np.linalg.eigvalsh(totals)[:, 0].max() > STRICT)


_Sides = dict[int, tuple[float, float]]


@dataclass(eq=False)
class _Slabs(Cells):
    """For each cell, the `_Sides` of the slabs that it narrows, and its relaxation's moments."""

    sides: Array
    moments: Array


class _Tree:
    """Branch and bound in one direction. A node narrows some slabs `low <= rows @ v <= high`.

    Only points at least as good as the incumbent matter, so the slabs need hold only those.
    """

    def __init__(self, search: Search, direction: Array, bounds: Bounds) -> None:
        self.search, self.direction, self.bounds = search, direction, bounds
        system = search.system
        self.rows, self.low, self.high = system.rows, system.low.copy(), system.high.copy()
        self.noise = np.random.default_rng(0).normal(size=(12, system.dim))

    @property
    def target(self) -> float:
        """A node whose bound is below this is settled."""
        return self.bounds.lower[0] + self.search.tolerance(self.bounds, self.direction)

    def grow(self, moments: Array) -> Bounds:
        bounds = self.bounds
        if bounds.upper[0] == np.inf:  # the relaxation says nothing, so look all around
            moments = np.diag(homogeneous(np.full(len(self.direction), 4.0)))
        self._round(moments[None], polishes=3 if self.search.system.dim <= 100 else 0)
        if bounds.upper[0] == np.inf or self.search.system.convex.all():
            return bounds  # branching cannot help
        search, root = self.search, _Slabs(np.zeros(1, int), np.array([{}]), moments[None])
        work = Limits(search.rtol, 1 + max(search.nodes, search.patience))
        branch_and_bound(
            root, self._examine, bounds, work, target=self._goal, split=self._split, wave=_WAVE
        )
        return bounds

    def _goal(self, spent: Array) -> float:
        """Past the usual count of nodes, only a wide gap is worth more."""
        rough = self.bounds.lower[0] + _ROUGH * self.search.depth(self.bounds, self.direction)
        return self.target if spent[0] <= self.search.nodes else max(self.target, rough)

    def _examine(self, cells: _Slabs) -> Array:
        if not cells.sides[0]:  # the root was relaxed in a batch with the other directions
            return self.bounds.upper
        low, high, directions = (
            np.tile(row, (len(cells), 1)) for row in (self.low, self.high, self.direction)
        )
        for cell, sides in enumerate(cells.sides):
            for row, side in sides.items():
                low[cell, row], high[cell, row] = side
        found = self.search.relax(self.rows, low, high, directions, self.target)
        cells.moments = found.moments
        self._round(found.moments[found.upper > self.bounds.lower[0]], polishes=0)
        return found.upper

    def _round(self, moments: Array, polishes: int) -> None:
        """Look for better members near the distributions that the relaxations describe."""
        if not len(moments):
            return
        search, direction = self.search, self.direction
        means, spreads, axes = _distribution(moments)
        main = spreads[:, -1:] * axes[:, :, -1]
        draws = means[0] + self.noise * spreads[0] @ axes[0].T
        guesses = np.vstack([means, means + main, means - main, draws])
        points = witnesses.restore(search.system, search.anchor, guesses, direction)
        values = np.nan_to_num(points @ direction, nan=-np.inf)
        order = np.argsort(-values)
        improved = values[order[0]] > self.target or search.anchor is None
        self._offer(points[order[0]])
        for guess in guesses[order[: max(polishes, improved and search.system.dim <= 100)]]:
            if self.bounds.upper[0] > self.target:
                self._offer(witnesses.polish(search.system, search.anchor, guess, direction))

    def _offer(self, point: Array) -> None:
        self.bounds.improve(Bounds.attained(self.direction[None], point[None]))

    def _split(self, cells: _Slabs) -> _Slabs:
        cells = cells[np.argsort(-cells.uppers)]
        halves = cells[np.arange(len(cells)).repeat(2)]
        halves.sides = np.ravel([*map(self._halves, cells.sides, *_distribution(cells.moments))])
        return halves

    def _halves(self, sides: _Sides, mean: Array, spreads: Array, axes: Array) -> Array:
        """Cut across the direction in which the relaxation spreads most, through its mean."""
        root = axes * spreads
        variances = lengths(self.rows @ root) ** 2
        if variances.max(initial=0) > 0.3 * spreads[-1] ** 2:
            row = int(variances.argmax())
        else:
            row, widest = len(self.rows), lengths(root).argmax()
            aligned = lengths(root[widest]) ** 2 > 0.3 * spreads[-1] ** 2
            normal = np.eye(len(mean))[widest] if aligned else axes[:, -1]
            self.rows = np.vstack([self.rows, normal])
            self.low, self.high = np.append(self.low, -np.inf), np.append(self.high, np.inf)
        if np.isinf(self.high[row] - self.low[row]):
            self._confine(row)
        low, high = sides.get(row, (self.low[row], self.high[row]))
        margin = 0.1 * min(high - low, 4 * float(lengths(self.rows[row] @ root)))
        cut = float(np.clip(self.rows[row] @ mean, low + margin, high - margin))
        return np.array([sides | {row: side} for side in ((low, cut), (cut, high))])

    def _confine(self, row: int) -> None:
        """Prove how far a slab need reach to hold every point as good as the incumbent."""
        rows = np.vstack([self.rows, self.direction])
        low = np.append(self.low, self.bounds.lower - _MARGIN)
        high = np.append(self.high, self.bounds.upper + _MARGIN)
        both = np.array([self.rows[row], -self.rows[row]])
        top, bottom = self.search.relax(rows, low, high, both, rough=True).upper.clip(-1e6)
        self.high[row] = min(self.high[row], top)
        self.low[row] = min(max(self.low[row], -bottom), self.high[row])


def _distribution(moments: Array) -> tuple[Array, Array, Array]:
    """The mean, and the principal spreads and axes, that a stack of moments describes."""
    moments = np.nan_to_num(moments).clip(-1e18, 1e18)
    means = moments[:, -1, :-1]
    variances, axes = np.linalg.eigh(moments[:, :-1, :-1] - means[:, :, None] * means[:, None])
    return means, np.sqrt(variances.clip(0)), axes
