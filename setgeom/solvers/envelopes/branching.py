"""Branch and bound over boxes in a unit ball, with quadratics below the sums on each box.

Each direction has axes of its own, of which it is the first. On a box the quadratics join those
that hold anyway, and their Lagrangian is the bound. Its error is of third order in the box's width.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.envelopes.cubics import hulls
from setgeom.solvers.envelopes.sums import Inequalities, shifted
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.lagrangian import Constraints, relax
from setgeom.solvers.tolerance import roundoff
from setgeom.solvers.tree import NARROWEST, Cells, branch_and_bound

_PIECES = 6
_GAP = 1e-3
"""The duality gap on a box, as a share of its height."""
_LOOSE = 0.3
"""The share of the ball's radius from which a side of a box counts as loose."""
_UNCUT = 0.999
"""The share of that radius from which a side is left out of the rows' ranges."""
_EVEN = 0.02
"""The worth of a cut across which the relaxation's points do not spread at all."""
_THINNEST = 1e-9
"""The least radius of a box, which keeps its coordinates regular."""


@dataclass(eq=False)
class _Boxes(Cells):
    """The boxes low <= x <= high in their owners' axes, and the worth of a cut across each."""

    low: Array
    high: Array
    worth: Array

    def halves(self) -> Self:
        both, count = self + self, len(self)
        rows, axes = np.arange(count), self.worth.argmax(axis=1)
        middles = (self.low + self.high)[rows, axes] / 2
        both.high[rows, axes] = both.low[rows + count, axes] = middles
        both.worth[np.arange(2 * count), np.tile(axes, 2)] /= 4
        return both

    def cuts(self) -> int:
        return 2 if len(self) < 16 else 1

    def divisible(self) -> Array:
        return lengths(self.high - self.low) > max(NARROWEST, 16 * _THINNEST)


@dataclass(frozen=True, eq=False)
class Branching:
    """A set in the unit ball that satisfies some `sums`, and w'Mw <= 0 for each of the `forms`.

    `axes` holds an orthogonal matrix for each direction, which is its first row. If `chosen` is
    given, each direction heeds only that row of inequalities. `offer` is shown points that may be
    members, with their directions' numbers. `excludes` may rule out cells center + axes @ cube.
    """

    sums: Sequence[Inequalities]
    forms: Array
    axes: Array
    chosen: Array | None = None
    offer: Callable[[Array, Array], None] | None = None
    excludes: Callable[[Array, Array], Array] | None = None

    def narrow(
        self, bounds: Bounds, target: Callable[[Array], Array], limits: Limits, nodes: int
    ) -> None:
        """Lower the bounds toward their `target`, with about that many `nodes` for each."""
        count, dim = bounds.points.shape
        rows = np.flatnonzero(bounds.upper > target(np.zeros(count)))
        low, high = np.full((len(rows), dim), -1.0), np.ones((len(rows), dim))
        high[:, 0] = np.minimum(bounds.upper[rows], 1.0)

        def examine(boxes: _Boxes) -> Array:
            boxes.low[:, 0] = np.maximum(boxes.low[:, 0], bounds.lower[boxes.owners])
            upper, kept = np.full(len(boxes), -np.inf), np.flatnonzero(_tighten(boxes))
            if kept.size:
                upper[kept], boxes.worth[kept] = self._bound(boxes[kept])
                boxes.high[kept, 0] = np.clip(upper[kept], boxes.low[kept, 0], boxes.high[kept, 0])
            return np.minimum(upper, boxes.high[:, 0])

        boxes = _Boxes(rows, low, high, np.ones_like(low))
        branch_and_bound(boxes, examine, bounds, limits, nodes=nodes, target=target, focus=0.6)

    def _bound(self, boxes: _Boxes) -> tuple[Array, Array]:
        (count, dim), axes = boxes.low.shape, self.axes[boxes.owners]
        middles = (boxes.low + boxes.high) / 2
        radii = (boxes.high - boxes.low) / 2 + _THINNEST
        centers, edges = np.vecmat(middles, axes), axes.mT * radii[:, None]
        ball = np.diag(homogeneous(np.ones(dim), -1.0))
        fixed = np.tile(np.concatenate([ball[None], self.forms]), (count, 1, 1, 1))
        fixed = shifted(fixed, homogeneous(centers)[:, None])
        # The shift is two products, and |center| + |move| is at most 2 in each coordinate.
        fixed[..., -1, -1] -= roundoff(4 * dim) * np.abs([ball, *self.forms]).sum(axis=(1, 2)) * 4
        forms = np.concatenate([fixed, *(self._minorants(s, boxes) for s in self.sums)], axis=1)
        # The coordinates z in which each box is the unit cube.
        change = np.tile(np.eye(dim + 1), (count, 1, 1, 1))
        change[:, 0, :-1, :-1] = edges
        forms = change.mT @ forms @ change
        forms /= nonzero(np.abs(forms).max(axis=(2, 3), keepdims=True))
        # Each of the (dim + 1)² entries, now at most one, came by two more products.
        forms[..., -1, -1] -= roundoff(4 * (dim + 1) ** 3)
        corners = forms[..., -1, -1]
        is_open = (corners <= np.abs(forms).sum(axis=(2, 3)) - np.abs(corners)).all(axis=1)
        if self.excludes is not None:
            is_open[is_open] = ~self.excludes(centers[is_open], edges[is_open])
        upper, worth = np.full(count, -np.inf), radii**2
        if not (rows := np.flatnonzero(is_open)).size:
            return upper, worth
        sides = (np.tile(unit(homogeneous(np.eye(dim), k)), (len(rows), 1, 1)) for k in (-1, 1))
        aims = np.tile(np.eye(1, dim), (len(rows), 1))
        found = relax(Constraints(forms[rows], *sides), aims, -1.0, _GAP)
        heights = np.where(found.upper < -1, -np.inf, np.minimum(found.upper, 1.0))
        upper[rows] = middles[rows, 0] + radii[rows, 0] * heights
        if self.offer is not None:
            means = np.nan_to_num(found.moments[:, -1, :-1]).clip(-1, 1)
            points = centers[rows], centers[rows] + np.matvec(edges[rows], means)
            self.offer(np.tile(boxes.owners[rows], 2), np.vstack(points))
        # A cut is worth most where the relaxation's points lie far from the centre.
        offsets = (middles - _centered(boxes.low, boxes.high)[0])[rows] / radii[rows]
        spreads = np.diagonal(found.moments, axis1=1, axis2=2)[:, :-1]
        spreads = np.nan_to_num(spreads + offsets * (2 * found.moments[:, -1, :-1] + offsets))
        worth[rows] *= _EVEN + spreads.clip(0, 4)
        worth[rows, 0] *= ((heights + 1).clip(0) / 2) ** 2
        return upper, worth

    def _minorants(self, sums: Inequalities, boxes: _Boxes) -> Array:
        axes, low, high, forms = self.axes[boxes.owners], boxes.low, boxes.high, []
        middles, loose, rest = _centered(low, high)
        radii = np.maximum(high - middles, middles - low) + _THINNEST
        hull = axes.mT * hulls(radii, rest, loose)[:, None]
        is_cut = np.minimum(high, -low) < _UNCUT * rest[:, None]
        for part in sums.batches(len(boxes), _PIECES):
            turned = axes[part] @ sums.rows.T
            levels = np.vecmat(middles[part], turned)
            least, most = _ranges(turned, low[part], high[part], is_cut[part].any(axis=0)) - levels
            chosen = None if self.chosen is None else self.chosen[boxes.owners[part]]
            centers = np.vecmat(middles[part], axes[part])
            forms.append(sums.minorants(centers, least, most, _PIECES, chosen, axes=hull[part]))
        moves = homogeneous(np.vecmat((low + high) / 2 - middles, axes))
        return shifted(np.concatenate(forms), moves[:, None])


def _tighten(boxes: _Boxes) -> Array:
    """Cut the boxes down to the ball, and say which of them still meet it."""
    nearest = np.clip(0, boxes.low, boxes.high) ** 2
    room = 1 + roundoff(2 * nearest.shape[1]) - nearest.sum(axis=1, keepdims=True)
    reach = np.sqrt(np.maximum(room + nearest, 0))
    np.maximum(boxes.low, -reach, out=boxes.low)
    np.minimum(boxes.high, reach, out=boxes.high)
    return (room[:, 0] >= 0) & (boxes.low <= boxes.high).all(axis=1)


def _centered(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Where each box is expanded, its loose coordinates, and the radius that the ball leaves them.

    A coordinate is loose if the ball limits it about as much as the box does. Those are expanded
    at zero, as the middle of such a box is far from most of what it holds.
    """
    nearest = np.clip(0, low, high)
    rest = np.sqrt(np.maximum(1 + _THINNEST - lengths(nearest) ** 2, 0))
    loose = (nearest == 0) & (np.maximum(high, -low) > _LOOSE * rest[:, None])
    loose &= loose.sum(axis=1, keepdims=True) > 2
    return np.where(loose, 0.0, (low + high) / 2), loose, rest


def _ranges(columns: Array, low: Array, high: Array, is_cut: Array) -> Array:
    """Bounds below and above on x'v over each box in the ball, for each column x.

    Where only the ball limits v, x'v is at most |x| |v|, so those coordinates count as one.
    """
    slack = 18 * roundoff(len(is_cut) + 4) * np.abs(columns).sum(axis=1)  # see `_reach`
    rest = lengths(columns[:, ~is_cut].mT)
    columns = np.concatenate([columns[:, is_cut], rest[:, None]], axis=1)
    low = homogeneous(low[:, is_cut], -1.0)[..., None] - _THINNEST
    high = homogeneous(high[:, is_cut], 1.0)[..., None] + _THINNEST
    return np.array([-_reach(-columns, low, high) - slack, _reach(columns, low, high) + slack])


def _reach(columns: Array, low: Array, high: Array) -> Array:
    """A bound on x'v over each box in the ball, for each column x, but for rounding.

    For any s > 0, the v = clip(s x) maximises x'v + (1 - |v|²) / 2s over the box. That is least
    for the s at which |v| = 1.

    Here s|x| stays within a factor of 16 of one, and |v|² <= 1 + s²|x|². So the terms come to at
    most 18 Σ|x|, in sums of dim + 3 steps.
    """
    best = np.maximum(columns * low, columns * high).sum(axis=1)
    scales = 1 / nonzero(np.sqrt(np.einsum("bdn,bdn->bn", columns, columns)))
    for _ in range(3):
        stretched = columns * scales[:, None]
        points = np.minimum(np.maximum(stretched, low), high)
        room = 1 - np.einsum("bdn,bdn->bn", points, points)
        np.minimum(best, np.einsum("bdn,bdn->bn", columns, points) + room / scales / 2, out=best)
        points *= points == stretched
        free = np.einsum("bdn,bdn->bn", points, points)
        scales *= np.sqrt(np.clip(1 + room / (free + _THINNEST), 1 / 16, 16))
    return best
