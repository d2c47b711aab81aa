"""The choice of lines from which a volume is estimated."""

import math
from collections.abc import Callable

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.measures import bodies, chords, common, enclosures
from setgeom.measures.bodies import Body, Round, Square
from setgeom.measures.volume import shooting
from setgeom.progress import progress
from setgeom.results import Bracket, Status
from setgeom.sets.base import Set
from setgeom.solvers import lines
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import spanned
from setgeom.solvers.tolerance import CANCELLED, INSIDE

NIL = Bracket(-np.inf, -np.inf, -np.inf, Status.EXACT)
UNKNOWN = Bracket(-np.inf, np.inf, -np.inf, Status.LOCAL)

SURVEYED = 8
"""Up to this dimension, support points show how heavy a line that was never drawn can be."""

_LONG_RUNS = 6
"""The most full runs of annealing, each of which draws twice the usual limit of lines."""
_DEEP = 1e-6
"""How far inside a centre must be for the first crossings to end its chords."""
_REMOTE = 1e6
"""The distance, in the set's frame, from which rounding would blur the chords of a centre."""


def rounded(s: Set) -> Body | bool:
    """A body that fits the set, or else whether the set is proved flat.

    Each edge is a chord along which the set reaches farthest across the edges before it.
    """
    frame, edges, ends = s.frame, np.empty((0, s.frame.rank)), []
    normals = np.empty((0, frame.rank)) if s.system is None else unit(s.system.rows[:64])
    normals = normals[normals.any(axis=1)]  # every set has no width along a row of zeros
    for _ in range(frame.rank):
        across = np.vstack([np.linalg.qr(edges.T, mode="complete")[0][:, -1], normals])
        found = s.reach(np.vstack([across, -across]) @ frame.inverse, Limits(INSIDE, 0))
        if (found.upper.reshape(2, -1).sum(axis=0) <= CANCELLED + frame.rounding).any():
            return True
        if not np.isfinite(found.lower[:: len(across)]).all():
            return False
        ends += list(pair := found.points[:: len(across)])
        edges, normals = np.vstack([edges, np.subtract(*frame.inward(pair)) / 2]), normals[:0]
    solid = np.linalg.matrix_rank(edges) == s.dim
    return bool(solid) and Round(np.mean(ends, axis=0), frame.basis @ edges.T)


class Sampler:
    """Chooses the lines' centre and law from pilot draws, then draws afresh for the estimate."""

    def __init__(self, s: Set, outer: list[Body], points: Array, rng: np.random.Generator) -> None:
        self.s, self.outer, self.points, self.rng = s, outer, points, rng
        self.pilot = 64 if s.dim > 100 or not s.is_algebraic else 256 if s.dim > SURVEYED else 96
        cheap = (2e6 if s.is_convex else 4e5) / (1 + s.dim / 2)
        self.most = int(cheap) if s.is_algebraic else 1_500
        """The most lines to draw."""
        shapes = [part for part in (s, *enclosures.parts(s)) if not bodies.of(part)]
        frames = [part.frame for part in shapes if part.frame.rank == s.dim]
        self.aims = [*(b(f.center, f.basis) for f in frames for b in (Round, Square)), *outer[:2]]
        if s.frame.natural:
            self.aims = [aim for aim in self.aims if lengths(s.frame.inward(aim.center)) < _REMOTE]
        solid = s.is_convex and s.frame.rank == s.dim
        if solid and s.system and (inner := shooting.barrier(s.system)):
            self.aims.append(Round(s.frame.outward(inner[0]), s.frame.basis @ inner[1]))
        if not s.is_algebraic and len(points) > s.dim:  # its frame may fit only one part of it
            middle = points.mean(axis=0)
            around = spanned(middle, (points - middle).T * (s.dim / len(points)) ** 0.5)
            if s.survey and s.survey.plain and s.inside(s.frame.center[None])[0]:
                middle = s.frame.center  # so that one pilot vouches for every aim
            self.aims += [Round(middle, around.basis)] * (around.rank == s.dim)
        self.starlike: dict[bytes, bool] = {}
        """For a centre, whether every line of a whole pilot left the set once on each side."""

    def estimate(self, goal: float) -> Bracket:
        aim, logs = self._choose()
        if aim is None:
            return NIL
        # No line weighs more than a body that encloses the set, or much more than those that
        # pass through support points.
        largest = aim.log_volume if aim in self.outer else np.inf
        if self.s.dim <= SURVEYED:
            headings = aim.toward(self.points)
            largest = float(self._weigh(aim, headings[headings.any(axis=1)]).max(initial=-np.inf))
            logs = np.append(logs, np.inf) if largest == np.inf else logs

        def margin(logs: Array) -> float:
            tail = np.inf if self.s.dim <= SURVEYED else shooting.margin(logs)
            return min(shooting.margin(logs, largest), tail)

        if logs.max() < np.inf:
            logs = self._draw(aim, logs, lambda logs: (margin(logs) / goal) ** 2)
        if logs.max() == np.inf and self.s.is_algebraic:
            return common.infinite()  # a random line never leaves, so a whole cone escapes
        if not np.isfinite(logs.max()):
            return UNKNOWN
        value, error = shooting.log_mean(logs), margin(logs)
        # By Markov's inequality, an unbiased estimate is seldom 200 times too large.
        return Bracket(value - min(error, math.log(200)), value + error, value, Status.SAMPLED)

    def _draw(self, aim: Body, pilot: Array, shortfall: Callable[[Array], float]) -> Array:
        """Fresh log-weights, until `shortfall`, the factor by which they are too few, is one."""
        s, logs = self.s, np.empty(0)
        wanted = len(pilot) * min(shortfall(pilot), 8)
        with progress(None, self.most, "lines") as bar:
            while len(logs) < min(wanted, self.most):
                extra = int(min(max(wanted - len(logs), self.pilot), self.most - len(logs)))
                for part in blocks(extra, s.dim, budget=2**14):
                    logs = np.append(logs, self._shoot(aim, len(range(extra)[part])))
                    bar.update(len(logs) - bar.n)
                need = shortfall(logs)
                wanted = len(logs) * min(1.05 * need, 8) if need > 1 else 0
                allowed = (2 if s.is_convex else 50) * self.most
                hopeless = s.dim > SURVEYED and len(logs) * need > allowed
                if hopeless and s.is_algebraic and np.isfinite(logs).all():
                    return self._anneal(aim, shortfall)
        return logs

    def _anneal(self, aim: Body, shortfall: Callable[[Array], float]) -> Array:
        def weigh(normals: Array) -> Array:
            return self._weigh(aim, aim.headings(normals))

        runs: dict[int, list[Array]] = {}
        schedule = [self.most // 1024, *_LONG_RUNS * [self.most // 128]]
        for steps in progress(schedule, len(schedule), "annealing"):
            chains = shooting.anneal(weigh, self.s.dim, steps, self.rng)
            runs.setdefault(steps, []).append(chains)
            logs = np.concatenate(runs[steps])
            if shortfall(logs) <= 1:
                break
        return logs

    def _choose(self) -> tuple[Body | None, Array]:
        """The aim whose weights vary least. As all have one mean, it has the largest mean root.

        It comes with its pilot weights, and is None if the set is proved flat.
        """
        tried = [(aim, self._shoot(aim, self.pilot)) for aim in self.aims]

        def best() -> tuple[Body, Array]:
            return max(tried, key=lambda pair: shooting.log_mean(pair[1] / 2))

        def is_even(logs: Array) -> bool:
            if not np.isfinite(logs.max()):
                return bool(logs.max() > 0)
            return bool(np.exp(logs - shooting.log_mean(logs)).var() < 0.02 * self.s.dim**2)

        if self.s.dim <= 50 and not is_even(best()[1]):
            if np.isfinite(best()[1]).mean() < 0.5:
                if (aim := rounded(self.s)) is True:
                    return None, np.empty(0)
                tried += [(aim, self._shoot(aim, self.pilot))] if isinstance(aim, Body) else []
            for _ in range(4 + self.s.dim // 4):
                if (ball := self._refit(best()[0])) is None:
                    break
                tried.append((ball, self._shoot(ball, self.pilot)))
                if best()[0] is not ball or is_even(best()[1]):
                    break
        return best()

    def _refit(self, aim: Body) -> Body | None:
        """The ball with the mean and covariance that a weighted draw of members has."""
        dim = self.s.dim
        headings = aim.headings(self.rng.normal(size=(self.pilot * (2 + dim // 3), dim)))
        edges, inside = self._chords(aim.center, headings)
        line, place = np.nonzero(inside)
        ends = np.array([edges[line, place], edges[line, place + 1]])
        if len(line) <= 2 * dim or not np.isfinite(ends).all():
            return None
        top = np.abs(ends).max()
        mass, first, second = (
            np.diff(np.sign(ends) ** (k + 1) * np.abs(ends / top) ** (dim + k), axis=0)[0]
            / (dim + k)
            for k in range(3)
        )
        moves = top * np.linalg.solve(aim.basis, headings[line].T).T
        mean = first @ moves / mass.sum()
        spread = (moves.T * second) @ moves / mass.sum() - np.outer(mean, mean)
        values, axes = np.linalg.eigh(spread)
        if values[0] <= shooting.SINGULAR * values[-1]:
            return None
        return Round(aim.center + aim.basis @ mean, aim.basis @ axes * (values * (dim + 2)) ** 0.5)

    def _shoot(self, aim: Body, count: int) -> Array:
        return self._weigh(aim, aim.headings(self.rng.normal(size=(count, self.s.dim))))

    def _weigh(self, aim: Body, headings: Array) -> Array:
        """For each line, the logarithm of an unbiased estimate of the volume."""
        if not len(headings):
            return np.empty(0)
        edges, inside = self._chords(aim.center, headings)
        return aim.log_volume + shooting.log_masses(edges, inside, self.s.dim)

    def _stratified(self, center: Array, headings: Array, places: Array) -> Array:
        """Which places on each line are members.

        Bisection gives the same in a convex set, or once a survey and a pilot saw no ray come back.
        """
        s, count, side = self.s, len(headings), places.shape[1] // 2
        solid = s.is_convex and s.inside(center[None])[0]
        if not (solid or self.starlike.get(center.tobytes())):
            inside = s.inside(lines.along(center[None], headings, places)).reshape(places.shape)
            if count >= self.pilot and s.survey and s.survey.plain:
                rays = np.vstack([inside[:, side - 1 :: -1], inside[:, side:]])
                returns = (rays[:, 1:] > rays[:, :-1]).any()
                self.starlike.setdefault(center.tobytes(), not returns)
            return inside
        steps = np.vstack([places[:, side - 1 :: -1], places[:, side:]])
        low, high = np.zeros(2 * count, dtype=int), np.full(2 * count, side)
        while (rows := np.flatnonzero(low < high)).size:
            middle = (low[rows] + high[rows]) // 2
            held = s.inside(center + steps[rows, middle, None] * headings[rows % count])
            low[rows[held]], high[rows[~held]] = middle[held] + 1, middle[~held]
        behind, ahead = np.split(np.arange(side) < low[:, None], 2)
        return np.hstack([behind[:, ::-1], ahead])

    def _chords(self, center: Array, headings: Array) -> tuple[Array, Array]:
        """`Set.chords` from one point, by the cheapest route that keeps the weights unbiased."""
        s = self.s
        # Each point near the boundary of a costly set takes a search, so its ends are not sought.
        simple = s.is_convex and not s.is_costly and (s.excess(center[None]) < -_DEEP).all()
        if not (simple or s.is_algebraic):
            edges, places = shooting.strata(len(headings), s.dim, self.rng)
            return edges, self._stratified(center, headings, places)
        steps = s.crossings(np.tile(center, (len(headings), 1)), headings)
        if simple:
            ends = [np.where(t > 0, t, np.inf).min(axis=1, initial=np.inf) for t in (-steps, steps)]
            return np.column_stack(ends) * [-1, 1], np.ones((len(steps), 1), dtype=bool)
        return chords.stretches(s, np.broadcast_to(center, headings.shape), headings, steps)
