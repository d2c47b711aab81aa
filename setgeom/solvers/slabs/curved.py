"""A ball cut by one smooth slab of any shape, for many slabs at once.

Nothing is proved, so the tangent ascent is run again from further starts, which are dropped as soon
as they head for the maximum that is known. The multistart finishes the ascents that stall.
"""

from collections import defaultdict

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Objective
from setgeom.solvers.slabs.ascent import Slabs, Step, ascend
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.tolerance import FEASIBLE, STRICT

_STEPS = 300
_MORE_STARTS = 24
_PAST = 1e-3
"""How far above the best member a higher one is sought."""
_SHORT = 1e-2
"""The share of `rtol` by which a cut stops short, so that the ascent meets members."""


def maximize(
    slabs: Slabs, objective: Objective, leads: Array, noise: float, limits: Limits
) -> Bounds:
    """Maximise each function over the unit ball and the slab of its own row.

    The functions are nearly linear, with a slope of one at the centre. The rows of `leads` are
    directions in which the slabs are likely to bend most, and `noise` is the rounding error of a
    coordinate. `max_nodes` counts each row's starts after the first.
    """
    count, dim = len(objective), leads.shape[1]
    search = _Search(slabs, objective, dim, noise, limits.rtol)
    rows, bounds = np.arange(count), search.bounds
    with np.errstate(all="ignore"):
        search.run(rows, np.zeros((count, dim)))
        if dim > 1 and limits.max_nodes != 0:
            random = np.random.default_rng(0).normal(size=(_MORE_STARTS, dim))
            sideways = np.repeat(np.vstack([leads, random])[:, None], count, axis=1)
            sideways = np.vstack([-bounds.points[None], sideways])[: limits.max_nodes]
            first = 1 + max(len(leads), 2)
            search.restart(rows, sideways[:first])
            search.restart(rows[search.doubtful], sideways[first:, search.doubtful])
            search.probe(rows)
        for row, starts in search.stalled.items():
            once, region = Limits(limits.rtol, 0), _region(slabs, row, dim, noise)
            found = multistart.maximize(region, objective[[row]], once, np.array(starts))
            bounds.improve(found, [row])
    return bounds


class _Search:
    """The best members so far, the rows that may have several maxima, and where ascents stalled."""

    def __init__(
        self, slabs: Slabs, objective: Objective, dim: int, noise: float, rtol: float
    ) -> None:
        self.slabs, self.objective = slabs, objective
        self.margin, self.rtol = STRICT + 100 * noise, rtol
        self.bounds = Bounds.unknown(len(objective), dim)
        self.doubtful = np.zeros(len(objective), dtype=bool)
        self.stalled: dict[int, list[Array]] = defaultdict(list)

    def restart(self, rows: Array, sideways: Array) -> None:
        """Search again from the height of each best member, at other places on the sphere."""
        best = np.nan_to_num(self.bounds.points[rows])
        directions = self.objective[rows].gradients(0 * best)
        height = np.vecdot(directions, best)[:, None]
        across = sideways - np.vecdot(sideways, directions)[..., None] * directions
        radius = np.sqrt((1 - height**2).clip(0))
        starts = height * directions + radius * unit(np.nan_to_num(across))
        self.run(np.tile(rows, len(starts)), starts.reshape(-1, directions.shape[1]), rival=True)

    def probe(self, rows: Array) -> None:
        """Look straight ahead for a higher member, as the ascents leap to the sphere past it."""
        best = np.nan_to_num(self.bounds.points)
        directions = self.objective.gradients(0 * best)
        probes = (np.vecdot(directions, best)[:, None] + _PAST).clip(0, 1) * directions
        level, spread = self.slabs(rows, probes)[:2]
        higher = self.objective.values(probes[:, None])[:, 0] > self.bounds.lower + _PAST / 2
        for row in rows[higher & (np.abs(level) < spread)]:
            self.stalled[row].append(probes[row])

    def run(self, rows: Array, starts: Array, rival: bool = False) -> None:
        bounds, known = self.bounds, self.bounds.points.copy()

        def watch(state: Step) -> Array:
            step, rows, points, values, member, moves, gains, _ = state
            member = member & (lengths(points) <= 1 + FEASIBLE)  # an empty cut may leave the ball
            bounds.record(rows[member], values[member], points[member])
            if not rival:
                self.doubtful[rows] |= step > 10
                return np.ones(len(rows), dtype=bool)
            size = lengths(moves)
            behind = values + gains < bounds.lower[rows] - 3 * size * np.maximum(size, 0.03)
            merged = lengths(points + moves - known[rows]) < 0.25
            self.doubtful[rows[~merged & (step >= 3)]] = True
            return ~(merged | (behind & (step > 1)))

        ends = ascend(
            self.slabs,
            False,
            self.objective,
            rows,
            starts,
            steps=_STEPS,
            margin=self.margin,
            rtol=self.rtol,
            watch=watch,
            short=_SHORT * self.rtol,
        )
        # Where the sphere pulls outward, the maximum lies inside, higher by about that pull.
        resistance = ends.resistance
        stalled = np.where(ends.settled, resistance < -self.rtol, np.isfinite(resistance))
        for row, point in zip(rows[stalled], ends.points[stalled], strict=True):
            self.stalled[row].append(point)
        if not rival:  # an ascent that ends where the slab is undefined has stalled at an edge
            for row in rows[~np.isfinite(resistance) & np.isfinite(bounds.lower[rows])]:
                self.stalled[row].append(bounds.points[row].copy())


def _region(slabs: Slabs, row: int, dim: int, noise: float) -> Region:
    """The ball and one slab."""
    scale = nonzero(lengths(slabs(np.array([row]), np.zeros((1, dim)))[2][0]))

    def excess(points: Array) -> Array:
        level, spread = slabs(np.full(len(points), row), points)[:2]
        sides = np.column_stack([level - spread, -level - spread]) / scale
        return np.column_stack([np.nan_to_num(sides, nan=np.inf), lengths(points) ** 2 - 1])

    def gradients(point: Array) -> Array:
        level, spread = slabs(np.array([row]), point[None])[2:]
        return np.vstack([(level - spread) / scale, (-level - spread) / scale, 2 * point])

    return Region(dim, excess, lambda v: excess(v).max(axis=1) <= 0, gradients, noise=noise)
