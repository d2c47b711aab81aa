"""The farthest point of one set from another, by cutting both into cells. For rank three or less.

The distance to a set changes no faster than the point moves. So members of the second set bound it
above on each cell of the first, and the cells that cover the second set bound it below.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import common
from setgeom.measures.common import Pair
from setgeom.sets.base import Set
from setgeom.solvers import cells, lines, sandwich
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic.corners import signs
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import STRICT
from setgeom.solvers.tree import NARROWEST, Cells, branch_and_bound

_CELLS, _GUESSED_CELLS = 8_000, 2_000
"""The most cells that a cover may hold, with proofs and without."""

_PATIENCE, _GUESSED_PATIENCE = 64, 4
"""How many times more a cover may hold, in the plane, until the gap is `_GOAL`."""

_PLANES = 600
"""The most support planes that stand in for the inequalities of a convex set."""

_GOAL = 6e-5
"""A share of the diameter."""

_TIES = 1e-6
"""The most by which a query may overstate a distance, to pass over ties along a flat side."""


@dataclass(eq=False)
class _Tiles(Cells):
    """The cells of a `_Cover`, and on which side of its set's boundary each lies."""

    centers: Array
    sides: Array


def farthest(
    a: Set, b: Set, pair: Pair, norm: Norm, limits: Limits, tolerance: float, floor: float = 0.0
) -> tuple[Pair, float, float]:
    """Bound the directed distance from a bounded `a` to `b`, starting from a pair of members.

    Return the best pair found, and a lower and an upper bound, which are infinite where they are
    not proved. The upper one need not come below `floor`.
    """
    outer = _Cover(a, (pair[0], pair[0]), np.inf, norm, limits)
    if outer.span == np.inf:
        return pair, -np.inf, np.inf
    window = 1.01 * (float(norm(pair[0] - pair[1])) + 2 * outer.span)
    inner = _Cover(b, pair, window, norm, limits)
    lower, upper, level, finer = 0.0, np.inf, floor, list[_Cover]()
    partners, trials = inner.seeds, outer.seeds
    goal = _GOAL / limits.rtol * tolerance if a.frame.rank <= 2 and tolerance else np.inf
    slack = 1 + min(limits.rtol / 16, _TIES)

    def gaps(points: Array, cloud: Array) -> tuple[Array, Array]:
        from scipy.spatial import KDTree

        factor = norm.factor
        if norm.is_round:  # the tree's boxes are tight when an axis lies along the pair
            factor = np.linalg.qr(factor @ (pair[0] - pair[1])[:, None], "complete")[0].T @ factor
        images = [(stack - inner.seeds[0]) @ factor.T for stack in (cloud, points)]
        # Plain halving cuts off empty space, which is what makes distant queries quick.
        tree = KDTree(images[0], 32, compact_nodes=False, balanced_tree=False)
        return tree.query(images[1], eps=slack - 1, p=norm.order)

    def examine(tiles: _Tiles) -> Array:
        """Bound the distance on each tile of `a`, and choose the covers to make `finer`."""
        nonlocal pair, partners, trials, lower, upper, level, finer
        cloud, apart_from_b = np.vstack([partners, inner.members]), np.ones(len(tiles), bool)
        if not len(b.frame.normals):  # from outside, the nearest point is on the boundary
            inner.keep(inner.tiles.sides == 0)
            apart_from_b = inner.classify(tiles.centers, outer.axes) < 1
        outer.tiles = tiles[apart_from_b]
        # Above: no point of a cell is farther than its centre, plus its radius.
        apart, closest = gaps(np.vstack([outer.centers, pair[0]]), cloud)
        pair, apart, closest = (pair[0], cloud[closest[-1]]), apart[:-1], closest[:-1]
        tops = np.where(b.inside(outer.centers), 0.0, apart) + outer.radius
        # Below: a member is at least as far as the nearest cell.
        ranked = np.argsort(-tops)
        ranked = np.append(ranked[:32], ranked[a.inside(outer.centers[ranked])][:32])
        trials = np.vstack([trials, outer.members_near(ranked)])
        trials, level = trials[~b.inside(trials)], floor
        # Members a step s apart overstate a distance D by about s² / 8D.
        coarse = inner.radius**2 > goal * upper / 8 and upper - max(lower, floor) > goal
        close = inner.may_split(patient=coarse)
        if len(trials) and len(inner.centers):
            estimates, nearest = gaps(trials, cloud)
            proved = gaps(trials, inner.centers)[0] / slack - inner.radius
            best = proved.argmax() if close else estimates.argmax()
            if proved[best] >= lower or not close and estimates[best] > norm(pair[0] - pair[1]):
                pair, lower = (trials[best], cloud[nearest[best]]), max(lower, proved[best])
            if not close:  # no better members are coming, so the bound cannot fall below this
                level = max(floor, estimates[best] + tolerance)
        level, upper = max(level, lower + tolerance), min(upper, tops.max(initial=0))
        outer.keep(tops > level)
        partners, trials = np.vstack([pair[1], cloud[np.unique(closest[tops > level])]]), trials[:0]
        if 0 < len(outer.centers) <= _CELLS and close:
            # Drop what is too far to be nearest to any later trial.
            reach = upper + 3 * outer.radius + inner.radius
            inner.keep(gaps(inner.centers, outer.centers)[0] <= reach * slack)
        wide = outer.may_split(patient=upper - level > goal and inner.is_proved)
        if not wide and (not close or 8 * inner.radius < outer.radius):
            level = np.inf
        finer = [outer] * bool(wide and (2 * outer.radius >= inner.radius or not close))
        finer += [inner] * bool(close and (2 * inner.radius > outer.radius or not wide))
        found = np.zeros(len(tiles))
        found[apart_from_b] = tops
        return found

    def split(tiles: _Tiles) -> _Tiles:
        outer.tiles = tiles
        for cover in finer:
            cover.split()
        return outer.tiles

    # The covers limit how many cells they hold at a time, in place of a total.
    bounds = Bounds.unknown(1, 0)
    branch_and_bound(
        outer.tiles, examine, bounds, Limits(), nodes=np.inf, target=lambda _: level, split=split
    )
    upper = float(bounds.upper[0]) if outer.is_proved and inner.is_proved else np.inf
    return pair, float(lower) if inner.is_proved else -np.inf, upper


class _Cover:
    """Cells center + axes @ (unit cube) that cover a set within `window` of the point `pair[0]`."""

    def __init__(self, s: Set, pair: Pair, window: float, norm: Norm, limits: Limits) -> None:
        self.s, self.norm, frame = s, norm, s.frame
        moves = np.hstack([frame.basis, frame.free])
        images = (norm.factor @ moves).T
        lift = np.linalg.pinv(unit(images).T) / lengths(images)[:, None]
        middle = lift @ (norm.factor @ (pair[0] - frame.center))
        ends = np.array([middle, -middle]) + window * norm.dual(lift)
        self.is_proved, self.seeds = True, pair[1][None]
        if frame.rank:
            along = np.vstack([frame.inverse, -frame.inverse])
            found = common.fenced(s, along, limits if window == np.inf else common.hasty(limits))
            self.seeds = np.vstack([self.seeds, found.points[np.isfinite(found.lower)]])
            reaches = (found.upper - along @ frame.center).reshape(2, -1)
            if window == np.inf and not np.isfinite(reaches).all():
                reaches = (found.lower - along @ frame.center).reshape(2, -1)
                reaches, self.is_proved = reaches + 0.1 * np.abs(reaches.sum(axis=0)), False
            ends[:, : frame.rank] = np.minimum(ends[:, : frame.rank], reaches)
        self.span = np.inf
        """A bound on the diameter of what is covered."""
        if np.isfinite(ends).all():
            center = frame.center + moves @ (ends[0] - ends[1]) / 2
            self.tiles = _Tiles(np.zeros(1, int), center[None], np.zeros(1, int))
            self.axes = moves * ends.sum(axis=0) * 0.5001
            self.span = 2 * float(norm(self.axes.T).sum())
            self.classify = self._classifier(limits)
            self.most = limits.nodes(_CELLS if self.is_proved else _GUESSED_CELLS)
            self.split(4 if moves.shape[1] < 3 else 3)

    @property
    def centers(self) -> Array:
        return self.tiles.centers

    def _classifier(self, limits: Limits) -> Callable[[Array, Array], Array]:
        """The set's own proofs; else its support planes, if it is convex; else sampling."""
        s, rank = self.s, self.axes.shape[1]
        places = self.centers + np.random.default_rng(0).uniform(-1, 1, (64, rank)) @ self.axes.T
        if not rank or s.sides(places, STRICT * self.axes).all():
            return s.sides
        if s.is_convex and self.is_proved and not s.frame.free.size:
            *_, both = sandwich.closing(s.framed_reach, rank, common.finer(limits), _PLANES)
            self.seeds = np.vstack([self.seeds, s.frame.outward(both.members)])
            floor = np.full(len(both.planes), -np.inf)
            planes = Quadratics.linear(both.planes[:, :-1], floor, -both.planes[:, -1])
            return lambda centers, axes: np.minimum(
                cells.sides(planes, s.frame.inward(centers), s.frame.inverse @ axes), 0
            )
        self.is_proved = False
        return partial(_guessed_sides, s)

    def may_split(self, patient: bool = False) -> bool:
        patience = (_PATIENCE if self.is_proved else _GUESSED_PATIENCE) if patient else 1
        rounding = NARROWEST * (float(self.norm(np.abs(self.seeds[0]))) + self.span)
        count = len(self.centers) * 2 ** self.axes.shape[1]
        return self.radius > rounding and 0 < count <= self.most * patience

    def split(self, times: int = 1) -> None:
        corners = signs(self.axes.shape[1])
        for _ in range(times):
            self.axes = self.axes / 2
            centers = self.centers[:, None] + corners @ self.axes.T
            self.keep(np.arange(len(centers)).repeat(len(corners)))
            self.tiles.centers = centers.reshape(-1, self.s.dim)
        self.radius = float(self.norm(corners @ self.axes.T).max())
        self.tiles.sides = self.classify(self.centers, self.axes)
        self.keep(self.tiles.sides >= 0)
        vars(self).pop("members", None)

    def keep(self, kept: Array) -> None:
        self.tiles = self.tiles[kept]

    @cached_property
    def members(self) -> Array:
        return self.members_near(slice(None))

    def members_near(self, rows: Array | slice) -> Array:
        """Members in or beside cells: their centres, and where their axes meet the boundary."""
        s, points, sides = self.s, self.centers[rows], self.tiles.sides[rows]
        doubtful = points[sides == 0]
        found = [doubtful]
        # Crossings cost more than centres, and matter most where no finer cells will follow.
        snap = s.is_algebraic and (len(doubtful) <= 500 or not self.may_split())
        for axis in self.axes.T if snap and len(doubtful) else ():
            headings = np.tile(axis, (len(doubtful), 1))
            steps = s.crossings(doubtful, headings)
            found.append(lines.along(doubtful, headings, steps)[np.abs(steps.ravel()) <= 1.5])
        trials = np.vstack([*found, points[sides > 0]])
        return trials[s.inside(trials)]


def _guessed_sides(s: Set, centers: Array, axes: Array) -> Array:
    """`Set.sides` without a proof, from how the inequalities vary between centre and faces."""
    steps = np.vstack([np.zeros(s.dim), axes.T, -axes.T])
    values = s.excess((centers + steps[:, None]).reshape(-1, s.dim)).clip(-1e100, 1e100)
    values = values.reshape(len(steps), len(centers), values.shape[1])
    changes = np.abs(values[1:] - values[0]).reshape(2, axes.shape[1], *values.shape[1:])
    return cells.verdict(values[0], 1.25 * changes.max(axis=0).sum(axis=0))
