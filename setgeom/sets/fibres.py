"""Membership of a nonconvex image, by a search of what each point may be the image of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks
from setgeom.errors import UndecidableError
from setgeom.memo import remembered
from setgeom.sets.composite import Pullback
from setgeom.sets.image import Image
from setgeom.sets.placed import Placed, least_excess
from setgeom.sets.supported import Supported
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.membership import SOLVED_INSIDE
from setgeom.solvers.linalg import whiten
from setgeom.solvers.tolerance import STRICT
from setgeom.solvers.tree import Boxes, branch_and_bound

_TREE_DIM, _NODES, _WAVE = 3, 1024, 16
"""The most dimensions of a fibre that is cut into boxes; the boxes for a point, and for a round."""
_SOLVED = 64
"""The most points of one stack whose fibres are handed to the solvers one by one."""
_SORTED = 256
"""The size of a stack beyond which it pays to sort it by the hull first."""
_ROOM = 1.05
"""How much wider than the members found the boxes are drawn."""
_UNDECIDED = (
    f"membership of this nonconvex sum cannot be decided, or not for more than {_SOLVED} points at "
    "once; use its support function, or its convex hull"
)


@dataclass(frozen=True, eq=False)
class Fibres:
    """A point is in the image exactly if its fibre, a flat, meets the base."""

    image: Image
    hull: Supported
    """The image's convex hull, which spares the search of the points beyond it."""

    @property
    def _allowed(self) -> float:
        """The excess of the base that still counts as inside."""
        return SOLVED_INSIDE + self.image.base.tolerance

    def excess(self, points: Array) -> Array:
        """The least that was found, along each fibre, of the base's largest excess."""
        if not self._box:
            raise UndecidableError(_UNDECIDED)
        return self._search(points)[0][:, None] - self._allowed

    def inside(self, points: Array) -> Array:
        return (self._search(points)[0] <= self._allowed) & self.image.frame.holds(points)

    def doubts(self, points: Array) -> Array:
        return ~self._search(points, True)[1] & self.image.frame.holds(points)

    @cached_property
    def _is_empty(self) -> bool:
        found = self.image.reach(np.zeros((1, self.image.dim)), Limits(_ROOM - 1))
        return self.image.base.frame.void or bool(found.upper[0] == -np.inf)

    @cached_property
    def _moves(self) -> tuple[Array, Array, Array]:
        """The base's moves as columns, a lift of the image's into them, and those that are lost."""
        base, frame = self.image.base.frame, self.image.frame
        moves = np.hstack([base.basis, base.free])
        seen = np.vstack([frame.inverse, np.linalg.pinv(frame.free)]) @ self.image.matrix @ moves
        lift = np.linalg.pinv(seen) @ np.vstack([frame.inverse, np.linalg.pinv(frame.free)])
        return moves, lift, np.linalg.qr(whiten(seen).null)[0]

    @cached_property
    def _box(self) -> tuple[Array, Array, Array, bool] | None:
        """Coordinates of the base that are bounded and fix a fibre's points, if there are such.

        They come with their middles and radii, and whether these are proved.
        """
        from scipy.linalg import qr

        base, lost = self.image.base, self._moves[2]
        along = np.vstack([base.frame.inverse, -base.frame.inverse])
        found = base.reach(along, Limits(_ROOM - 1))
        ends = np.where(found.upper < np.inf, found.upper, found.lower) - along @ base.frame.center
        (high, low), size = ends.reshape(2, -1), lost.shape[1]
        rows = np.flatnonzero(np.isfinite(high) & np.isfinite(low))
        if size > _TREE_DIM or np.linalg.matrix_rank(lost[rows], STRICT) < size:
            return None
        rows = rows[qr(lost[rows].T, pivoting=True)[2][:size]]
        proved = bool((found.upper.reshape(2, -1)[:, rows] < np.inf).all())
        high, low = high[rows], low[rows]
        return rows, (high - low) / 2, _ROOM * (high + low) / 2, proved

    @remembered
    def _search(self, points: Array, thorough: bool = False) -> tuple[Array, Array]:
        """For each point: the least excess found, and whether its fibre is proved empty."""
        base, (moves, lift, lost) = self.image.base, self._moves
        least, empty = np.ones(len(points)), np.full(len(points), self._is_empty)
        if self._is_empty:
            return least, empty
        places = (points - self.image.frame.center) @ lift.T
        if self._box:
            rows, middle, radii, proved = self._box
            lost = lost @ np.linalg.inv(lost[rows])
            places, lost = places + (middle - places[:, rows]) @ lost.T, lost * radii
        starts, axes = base.frame.center + places @ moves.T, moves @ lost
        rows = np.arange(len(points))
        if len(points) > _SORTED and self._box:
            beyond, open_ = self.hull.sort(self.hull.frame.inward(points))
            empty, rows = beyond > self._allowed, rows[open_ & (beyond <= self._allowed)]
        for part in (rows[p] for p in blocks(len(rows), _WAVE) if self._box and rows.size):
            found = self._tree(starts[part], axes)
            least[part], empty[part] = -found.lower, (found.upper <= found.lower) & proved
            starts[part] += np.nan_to_num(found.points) @ axes.T
        rows = np.flatnonzero((least > self._allowed) & ~empty)
        for row in rows if len(rows) <= _SOLVED else ():
            least[row] = least_excess(Placed(base, starts[row], axes))
            # The solvers cost far more than all the rest, so they are the last resort.
            if least[row] > self._allowed and (thorough or not self._box):
                least[row], empty[row] = self._solve(starts[row], axes, least[row])
        if not self._box and ((least > self._allowed) & ~empty).any():
            raise UndecidableError(_UNDECIDED)
        return least, empty

    def _tree(self, starts: Array, axes: Array) -> Bounds:
        """Halve the cubes start + axes @ u, in search of a member.

        `lower` is the greatest depth found, and `upper` comes down to it if no cell is left.
        """
        base, (count, size) = self.image.base, (len(starts), axes.shape[1])
        bounds, ceiling = Bounds.unknown(count, size), 1.0

        def examine(boxes: Boxes) -> Array:
            places = starts[boxes.owners] + boxes.centers @ axes.T
            depths = -base.excess(places).max(axis=1, initial=-1.0).clip(max=1 / SOLVED_INSIDE)
            best = boxes.best(depths)
            seen = Bounds.unknown(len(best), size)
            seen.lower, seen.points = depths[best], boxes.centers[best]
            bounds.improve(seen, boxes.owners[best])
            # Any number above a depth will do as a bound. This one ranks the cells by their depth.
            upper = ceiling + np.exp(depths.clip(max=0))
            for rows, shape in boxes.alike():
                upper[rows[base.sides(places[rows], axes @ shape) < 0]] = -np.inf
            boxes.uppers[:] = np.inf
            return upper

        def target(spent: Array) -> Array:
            return np.where(bounds.lower >= 0, np.inf, 0.0)

        cubes = Boxes.between(-np.ones(size), np.ones(size), count)
        branch_and_bound(cubes, examine, bounds, Limits(), nodes=_NODES, target=target, wave=_WAVE)
        return bounds

    def _solve(self, start: Array, axes: Array, least: float) -> tuple[float, bool]:
        """Ask the solvers for a member of one fibre, or a proof that it has none."""
        fibre, way = Pullback(self.image.base, axes, start), np.eye(1, axes.shape[1])
        found = fibre.reach(np.vstack([way, -way]), Limits(_ROOM - 1))
        if (found.lower > -np.inf).any():
            return 0.0, False
        return least, bool((found.upper == -np.inf).any() or found.upper.sum() < 0)
