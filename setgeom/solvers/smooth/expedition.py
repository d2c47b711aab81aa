"""The moves by which a survey finds the parts of a set. Nothing here is a proof.

A distant part can be much too small to hit by chance, but the valley of the excess around it is
wide, so an expedition looks for valleys and descends them.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers import lines
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.objective import Linear
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import FAR, Region

DENSE = 3
"""Up to this dimension a scan sees enough of a set to stand in for later restarts."""

_PARTS = 32
"""The most parts that are explored."""
_DESCENTS, _LONG_SHOTS = 8, 2
"""How many valleys of one scan are descended: steep ones, and in few dimensions flat ones."""
_STEEP = 1.25
"""A valley is steep if the excess beside it is this many times its own."""
_SUNKEN = 0.7
"""A point lies in a valley if its excess is below this share of the median at its distance."""
_DENT = 0.93
"""A set is nearly convex if its chords' midpoints are members when drawn in by this factor."""
_SPIKE = 6.0
"""A member this far from the first centre may lie in a thin spike."""
_DISTANT = 1e4, 2 * FAR
"""The radii that stand for infinity."""
_STALLED = 1e-3
"""A pursuit ends when it gains less than this share of its distance."""
_MIRRORED = 12
"""Up to this many coordinates, their changes of sign and swaps are tried."""


def scout(region: Region) -> Array:
    """Members from the separate parts that a region has in the cube [-1, 1] in each coordinate."""
    found, radii = Expedition(region), np.linspace(0.04, region.dim**0.5, 18)
    with np.errstate(all="ignore"):
        cloud, values, hollows, _ = found.look(np.zeros(region.dim), radii)
        ends = [found.descend(point) for point in cloud[hollows[: _PARTS // 2]]]
    return np.reshape([end for end in ends if end is not None], (-1, region.dim))


class Expedition:
    """The parts found so far: a centre and a rim for each, and further members."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.centers: list[Array] = []
        self.rims: list[Array] = []
        self.strays = np.empty((0, region.dim))
        self.rays, self.neighbours = _compass(region.dim)

    def worst(self, points: Array) -> Array:
        return np.fmin(self.region.excess(points).max(axis=1), np.inf)

    def keep(self, points: Array) -> None:
        if len(points) and self.centers:
            self.strays = np.vstack([self.strays, points[self.region.inside(points)]])

    def follow(self, guesses: Iterable[Array]) -> None:
        """Descend from each guess, and explore the member at its end unless that part is known."""
        for guess in guesses:
            if len(self.centers) < _PARTS and not self._is_known(guess):
                member = self.descend(guess)
                if member is not None and (member is guess or not self._is_known(member)):
                    self.centers.append(member)
                    self.rims.append(self._rim(member))

    def descend(self, guess: Array) -> Array | None:
        region = self.region
        if (height := self.worst(guess[None])[0]) < 0 or height == np.inf:
            return guess if height < 0 else None
        ends = np.array([guess if region.rough else region.deepest(guess), guess])
        return next(iter(ends[region.inside(ends)]), None)

    def look(self, center: Array, radii: Array) -> tuple[Array, Array, Array, Array]:
        """A polar grid, the excess on it, its hollows from the lowest up, and which are steep."""
        cloud = lines.along(center[None], self.rays, np.tile(radii, (len(self.rays), 1)))
        values = self.worst(cloud).reshape(len(self.rays), -1)
        padded = np.pad(values, [(0, 0), (1, 1)], constant_values=np.inf)
        padded[:, 0] = self.worst(center[None])[0]
        around = np.stack([padded[:, :-2], padded[:, 2:], *values[self.neighbours.T]])
        hollow = (values <= around.min(axis=0)) & (values < around[0])
        steep = np.where(around < np.inf, around, 0).max(axis=0) > _STEEP * values
        places = np.flatnonzero(hollow)
        places = places[np.argsort(values.flat[places], kind="stable")]
        return cloud, values.ravel(), places, steep.flat[places]

    def scan(self, center: Array) -> None:
        """Look all round a point, ever more coarsely with distance."""
        dim = self.region.dim
        near = np.geomspace(0.6, 1e3, {1: 150, 2: 34, 3: 20}.get(dim, 10))
        cloud, values, hollows, steep = self.look(center, np.append(near, _DISTANT))
        close = lengths(cloud[hollows] - center) < _DISTANT[0] / 2
        inside = values[hollows] <= 0
        self.follow(cloud[hollows[close & inside][:_DESCENTS]])
        self.follow(cloud[hollows[close & steep & ~inside][:_DESCENTS]])
        self.follow(cloud[hollows[close & ~steep & ~inside][: _LONG_SHOTS * (dim <= DENSE)]])
        # Where the grid is too coarse to show a hollow, a valley still lowers its whole shell.
        shells = values.reshape(len(self.rays), -1)[:, : len(near)]
        shares = shells.min(axis=0) / np.median(shells, axis=0)
        lowest = np.argsort(np.where(shares > 0, shares, np.inf))[: _LONG_SHOTS * (dim > 2)]
        lowest = lowest[(shares[lowest] > 0) & (shares[lowest] < _SUNKEN)]
        self.follow(center + near[lowest, None] * self.rays[shells.argmin(axis=0)[lowest]])
        held = (values <= 0).reshape(len(self.rays), -1)
        beyond = held & (np.cumsum(~held, axis=1) > 0)  # members that no rim stands for
        self.keep(cloud[(beyond & ~np.pad(held[:, 1:], [(0, 0), (0, 1)])).ravel()])

    def mirror(self, frame: Frame, center: Array) -> None:
        """Try a part's images under changes of sign and swaps, which likelihoods often ignore."""
        point, eye = frame.outward(center), np.eye(len(frame.center))
        if len(point) > _MIRRORED:
            return
        moves = [-2 * point, *(-2 * point * eye)]
        for size in range(1, len(point) // 2 + 1):  # blocks of coordinates change places
            for first, second in zip(*np.triu_indices(len(point) - size + 1, size), strict=True):
                ours, theirs = first + np.arange(size), second + np.arange(size)
                moves.append((point[theirs] - point[ours]) @ (eye[ours] - eye[theirs]))
        guesses = frame.inward(point + np.array(moves))
        values = self.worst(guesses)
        self.follow(guesses[values <= 0])
        # A near miss, as when a weight must change too, lies lower than the way to it.
        dips = (values > 0) & (values < self.worst((center + 3 * guesses) / 4))
        self.follow(guesses[dips][np.argsort(values[dips])[:_LONG_SHOTS]])

    def repeat(self) -> None:
        """Where parts recur at equal steps, follow them out, doubling the step each time."""
        if len(self.centers) < 3 or self.region.rough:
            return
        floor, taken = self._bottom(self.centers[0]), np.empty((0, self.region.dim))
        for turn in np.argsort(lengths(np.array(self.centers) - floor))[1 : 4 * _DESCENTS]:
            step = self.centers[turn] - floor
            rest = step - step @ np.linalg.pinv(taken) @ taken
            if lengths(rest) < 0.2 * lengths(step) or not self.is_apart(turn):
                continue
            trail = [self._bottom(self.centers[turn])]
            while lengths(trail[-1]) < 2 * FAR and len(trail) < 64:
                ahead = 2 * trail[-1] - floor
                if not self.region.inside(ahead[None])[0]:
                    break
                trail.append(self._bottom(ahead))
            if lengths(trail[-1]) >= 2 * FAR:
                taken = np.vstack([taken, step])
                self.keep(np.array([trail[-1], 2 * floor - trail[-1]]))

    def pursue(self) -> None:
        """Climb on along the longest thin spikes, in which a climb is apt to stall."""
        center, once = self.centers[0], Limits(_STALLED, 0)
        tips = self.strays[lengths(self.strays - center) > _SPIKE]
        if len(tips):  # a cone needs no pursuit
            tips = tips[~self.region.inside(center + _DISTANT[1] * unit(tips - center))]
        for _ in range(_LONG_SHOTS):
            if not len(tips):
                return
            tip = tips[lengths(tips - center).argmax()]
            onward = Linear(unit(tip - center)[None])
            tips = tips[onward.growth(unit(tips - center))[0] < 0.9]
            for _ in range(_DESCENTS):
                end = multistart.maximize(self.region, onward, once, tip[None]).points[0]
                if not onward.growth((end - tip)[None])[0, 0] > once.rtol * lengths(tip):
                    break
                tip = end
            self.keep(tip[None])

    def is_apart(self, turn: int) -> bool:
        """Whether a part lies clear of all that were found before it."""
        return not self._overlaps[turn, :turn].any()

    @property
    def is_rounded(self) -> bool:
        """Whether the parts lie apart, and each is bounded and nearly convex."""
        if not all(map(self.is_apart, range(len(self.centers)))):
            return False
        members, parts = self.members()
        for part, (center, rim) in enumerate(zip(self.centers, self.rims, strict=True)):
            moves = members[parts == part] - center
            beside = rim[np.argsort(-moves @ self.rays.T)[:, len(rim) // 8]] - center
            middles = center + _DENT * (moves + beside) / 2
            if lengths(moves).max() > FAR / 2 or not self.region.inside(middles).all():
                return False
        return True

    def members(self) -> tuple[Array, Array]:
        """With the part of each. Those that overlap are one, and a stray joins the nearest."""
        from scipy.sparse.csgraph import connected_components

        if not self.centers:
            return self.strays, np.empty(0, dtype=int)
        centers = np.array(self.centers)
        labels = connected_components(self._overlaps)[1] if len(centers) > 1 else np.zeros(1, int)
        nearest = lengths(self.strays[:, None] - centers).argmin(axis=1)
        parts = np.concatenate([labels, labels.repeat(len(self.rays)), labels[nearest]])
        return np.vstack([centers, *self.rims, self.strays]), parts

    @property
    def _overlaps(self) -> Array:
        """For each pair of parts, whether their rims meet when seen along the line between them."""
        centers = np.array(self.centers)
        moves = centers - centers[:, None]
        reach = (unit(moves) @ (np.array(self.rims) - centers[:, None]).mT).max(axis=2)
        return 1.1 * (reach + reach.T) >= lengths(moves)

    def _bottom(self, member: Array) -> Array:
        """The lowest point of a part, sought from there so that differences stay fine far out."""
        region = self.region
        near = Region(region.dim, lambda moves: region.excess(member + moves), region.inside)
        return member + near.deepest(0 * member, np.inf)

    def _is_known(self, point: Array) -> bool:
        """Whether a chord inside the set joins a point to a centre, or to the nearest rim."""
        if not self.centers:
            return False
        rims = np.vstack(self.rims)
        ends = [stack[lengths(stack - point).argmin()] for stack in (np.array(self.centers), rims)]
        shares = np.array([[0.0], [0.11], [0.29], [0.5], [0.68], [0.87]])
        return any(self.region.inside(point + shares * (end - point)).all() for end in ends)

    def _rim(self, center: Array) -> Array:
        """About where each ray from a member first leaves the set."""
        inside, rays = self.region.inside, self.rays
        radius = 0.5
        while radius > 1 / FAR and inside(center + radius * rays[:8]).mean() < 0.5:
            radius /= 4
        inner, outer = np.zeros(len(rays)), np.full(len(rays), radius)
        rows, growth = np.arange(len(rays)), 1.5
        while rows.size:
            rows = rows[inside(center + outer[rows, None] * rays[rows])]
            inner[rows] = outer[rows]
            rows = rows[inner[rows] < _DISTANT[1]]
            outer[rows], growth = growth * outer[rows], growth**1.2
        ends = center + inner[:, None] * rays, center + outer[:, None] * rays
        return lines.bisect(inside, *ends, 4)


@cache
def _compass(dim: int) -> tuple[Array, Array]:
    """Unit rays that spread evenly, in no order, and for each the indices of the nearest others."""
    rng = np.random.default_rng(0)
    if dim == 1:
        return np.array([[1.0], [-1.0]]), np.empty((2, 0), dtype=int)
    rays = unit(rng.normal(size=({2: 32, 3: 80}.get(dim, 48), dim)))
    if dim == 2:
        angles = 2 * np.pi * rng.permutation(len(rays)) / len(rays)
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(40 * (dim > 2)):  # like charges, they push each other apart
        moves = rays[:, None] - rays
        rays = unit(rays + 0.04 * unit((moves / nonzero(lengths(moves))[..., None] ** 4).sum(1)))
    return rays, np.argsort(-rays @ rays.T, axis=1)[:, 1 : 1 + min(2 * dim - 2, 6)]
