"""The logarithm of a set's volume, and its effective width."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_generator, blocks, check_share, lengths, unit
from setgeom.measures import bodies, common
from setgeom.progress import progress
from setgeom.results import Bracket, Status
from setgeom.sets.base import AffineImage, Intersection, Set
from setgeom.sets.parallelotope import Parallelotope
from setgeom.solvers import lines, shooting
from setgeom.solvers.bounds import Limits
from setgeom.solvers.shooting import Aim

_NIL = Bracket(-np.inf, -np.inf, -np.inf, Status.EXACT)
_UNKNOWN = Bracket(-np.inf, np.inf, -np.inf, Status.LOCAL)
_ROUGH = Limits(1e-2, 0)

_SURVEYED = 8
"""Up to this dimension, support points show how heavy a line that was never drawn can be."""


def log_volume(s: Set, rng: Any = 0, *, rtol: float = 0.01) -> Bracket:
    """The natural logarithm of the volume: -inf for an empty or flat set.

    Without a closed form the status is `sampled`. Sampling then goes on until the effective width
    is known to `rtol`, and in up to five dimensions the volume too, or until its work limit.

    >>> import setgeom as sg
    >>> print(sg.log_volume(sg.Box([0, 0], [1, 2])))
    0.693147 (exact)
    """
    common.check_set(s, "volume")
    check_share(rtol, "rtol")
    # A stream of its own, as lines would line up with data that were drawn from the same seed.
    stream = np.random.default_rng(as_generator(rng).integers(2**63, size=4))
    return _log_volume(s, stream, rtol * (0.95 if 2 < s.dim <= 5 else 0.45 * s.dim))


def effective_width(s: Set, rng: Any = 0, *, rtol: float = 0.01) -> Bracket:
    """The side of the cube with the set's volume. See `log_volume`.

    >>> import setgeom as sg
    >>> print(sg.effective_width(sg.Box([0, 0], [1, 4])))
    2 (exact)
    """
    found = log_volume(s, rng, rtol=rtol)
    return _mapped(found, lambda value: math.exp(value / s.dim))


def _mapped(found: Bracket, change: Callable[[float], float]) -> Bracket:
    return replace(
        found, **{end: change(getattr(found, end)) for end in ("lower", "upper", "value")}
    )


def _exact(value: float) -> Bracket:
    return Bracket(value, value, value, Status.EXACT)


def _log_volume(s: Set, rng: np.random.Generator, goal: float) -> Bracket:
    """A closed form, or else the test for infinite volume, or else sampling to a margin of `goal`."""
    frame = s.frame
    if frame.void or len(frame.normals):
        return _NIL
    if isinstance(s, AffineImage) and s.base.frame.rank == s.base.dim == s.dim == frame.rank:
        stretch = float(np.linalg.slogdet(s.matrix)[1])
        return _mapped(_log_volume(s.base, rng, goal), lambda value: value + stretch)
    if s.dim == 1 and s.is_algebraic:
        edges, inside = s.chords(frame.center[None], np.hstack([frame.basis, frame.free]))
        body = Aim(frame.center, np.hstack([frame.basis, frame.free]), True)
        return _exact(body.log_volume + float(shooting.log_masses(edges, inside, 1)[0]))
    if bodies.is_bounded(s := bodies.plain(s)):
        return _exact(_aim(s).log_volume)
    if s.frame.void or len(s.frame.normals):
        return _NIL

    outer = sorted(map(_aim, bodies.outlines(s)), key=lambda aim: aim.log_volume)
    points = np.empty((0, s.dim))
    if s.dim <= _SURVEYED or not outer:
        along = frame.inverse if s.dim <= _SURVEYED else np.cos([range(frame.rank)]) @ frame.inverse
        along = np.vstack([along, frame.free.T[:1]])
        found = s.reach(np.vstack([along, -along]), _ROUGH)
        points = found.points[np.isfinite(found.lower)]
        if (found.upper == -np.inf).any():
            return _NIL
        if (found.lower == np.inf).any():
            return _unbounded(s, found.rays, points, rng)
    found_volume = _Sampler(s, outer, points, rng).estimate(goal)
    ceiling = outer[0].log_volume if outer else np.inf
    return _mapped(found_volume, lambda value: min(value, ceiling))


def _aim(body: Set) -> Aim:
    return Aim(body.frame.center, body.frame.basis, isinstance(body, Parallelotope))


def _unbounded(s: Set, rays: Array, points: Array, rng: np.random.Generator) -> Bracket:
    """The volume is infinite if parallel lines through random points stay in the set for ever."""
    frame = s.frame
    start, _ = common.member(s, _ROUGH)
    rays = rays[~np.isnan(rays[:, 0])][:4]
    starts = np.vstack([points, frame.center if start is None else start]).mean(axis=0)
    noise = rng.normal(size=(16, frame.rank)) * np.geomspace(1, 1e-6, 16)[:, None]
    starts = starts + noise @ frame.basis.T
    if frame.free.size and s.inside(starts).any():
        return common.infinite(frame.free[:, 0])
    for ray in [*rays, rays.sum(axis=0)]:
        for step in (1.0, 1e3):
            moved = starts + step * ray / max(lengths(frame.inverse @ ray), 1e-300) * ray.any()
            for base in moved[:: 1 if s.dim <= 30 else 8]:
                edges, inside = _chords(s, base[None], ray[None])
                if ray.any() and (inside & (edges[:, 1:] == np.inf)).any():
                    return common.infinite(ray)
    return _NIL if _rounded(s) is True else _UNKNOWN


def _chords(s: Set, starts: Array, headings: Array) -> tuple[Array, Array]:
    """`Set.chords`, with few membership tests where crossings are many.

    Where k inequalities fail, the set cannot be entered before k crossings have passed.
    """
    if not s.is_algebraic or s.dim <= 3:
        return s.chords(starts, headings)
    edges, places = lines.probes(s.crossings(starts, headings))
    inside, real = np.zeros(places.shape, dtype=bool), edges[:, :-1] < np.inf
    rows, place = np.arange(len(starts)), np.zeros(len(starts), dtype=int)
    while rows.size:
        points = starts[rows] + places[rows, place, None] * headings[rows]
        failing = (s.excess(points) > s.tolerance).sum(axis=1)
        inside[rows, place] = failing == 0
        place = place + np.maximum(failing, 1)
        going = (place < places.shape[1]) & real[rows, place.clip(max=places.shape[1] - 1)]
        rows, place = rows[going], place[going]
    return edges, inside & (edges[:, :-1] < edges[:, 1:])


def _rounded(s: Set) -> Aim | bool:
    """A body that fits the set, or else whether the set is proved flat.

    Each edge is a chord along which the set reaches farthest across the edges before it.
    """
    frame, edges, ends = s.frame, np.empty((0, s.frame.rank)), []
    normals = np.empty((0, frame.rank)) if s.system is None else unit(s.system.rows[:64])
    for _ in range(frame.rank):
        across = np.vstack([np.linalg.qr(edges.T, mode="complete")[0][:, -1], normals])
        found = s.reach(np.vstack([across, -across]) @ frame.inverse, Limits(1e-8, 0))
        if (found.upper.reshape(2, -1).sum(axis=0) <= 1e-8).any():
            return True
        if not np.isfinite(found.lower[:: len(across)]).all():
            return False
        ends += list(pair := found.points[:: len(across)])
        edges, normals = np.vstack([edges, np.subtract(*frame.inward(pair)) / 2]), normals[:0]
    solid = np.linalg.matrix_rank(edges) == s.dim
    return bool(solid) and Aim(np.mean(ends, axis=0), frame.basis @ edges.T, False)


class _Sampler:
    """Chooses the lines' centre and law from pilot draws, then draws afresh for the estimate."""

    def __init__(self, s: Set, outer: list[Aim], points: Array, rng: np.random.Generator) -> None:
        self.s, self.outer, self.points, self.rng = s, outer, points, rng
        self.pilot = 256 if s.is_algebraic and s.dim <= 100 else 64
        self.most = int(4e5 / (1 + s.dim / 2)) if s.is_algebraic else 1_500
        """The most lines to draw."""
        parts = s.parts if isinstance(s, Intersection) else ()
        shapes = [part for part in (s, *parts) if not bodies.is_bounded(part)]
        frames = [part.frame for part in shapes if part.frame.rank == s.dim]
        self.aims = [Aim(f.center, f.basis, cube) for f in frames for cube in (False, True)]
        self.aims += outer[:2]

    def estimate(self, goal: float) -> Bracket:
        aim, logs = self._choose()
        if aim is None:
            return _NIL
        # No line weighs more than a body that encloses the set, or much more than those that
        # pass through support points.
        largest = aim.log_volume if aim in self.outer else np.inf
        if self.s.dim <= _SURVEYED:
            headings = aim.toward(self.points)
            largest = float(self._weigh(aim, headings[headings.any(axis=1)]).max(initial=-np.inf))
            logs = np.append(logs, np.inf) if largest == np.inf else logs

        def margin(logs: Array) -> float:
            tail = np.inf if self.s.dim <= _SURVEYED else shooting.margin(logs)
            return min(shooting.margin(logs, largest), tail)

        if logs.max() < np.inf:
            logs = self._draw(aim, logs, lambda logs: (margin(logs) / goal) ** 2)
        if logs.max() == np.inf and self.s.is_algebraic:
            return common.infinite()  # a random line never leaves, so a whole cone escapes
        if not np.isfinite(logs.max()):
            return _UNKNOWN
        value, error = shooting.log_mean(logs), margin(logs)
        # By Markov's inequality, an unbiased estimate is seldom 200 times too large.
        return Bracket(value - min(error, math.log(200)), value + error, value, Status.SAMPLED)

    def _draw(self, aim: Aim, pilot: Array, shortfall: Callable[[Array], float]) -> Array:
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
                hopeless = len(logs) * need > 50 * self.most and s.dim > _SURVEYED
                if hopeless and s.is_algebraic and np.isfinite(logs).all():
                    return self._anneal(aim, shortfall)
        return logs

    def _anneal(self, aim: Aim, shortfall: Callable[[Array], float]) -> Array:
        def weigh(normals: Array) -> Array:
            return self._weigh(aim, aim.headings(normals))

        for steps in progress([self.most // 400, self.most // 64], 2, "annealing"):
            logs = shooting.anneal(weigh, (128, self.s.dim), steps, self.rng)
            if shortfall(logs) <= 1:
                break
        return logs

    def _choose(self) -> tuple[Aim | None, Array]:
        """The aim whose weights vary least. As all have one mean, it has the largest mean root.

        It comes with its pilot weights, and is None if the set is proved flat.
        """
        tried = [(aim, self._shoot(aim, self.pilot)) for aim in self.aims]

        def best() -> tuple[Aim, Array]:
            return max(tried, key=lambda pair: shooting.log_mean(pair[1] / 2))

        def is_even(logs: Array) -> bool:
            if not np.isfinite(logs.max()):
                return bool(logs.max() > 0)
            return bool(np.exp(logs - shooting.log_mean(logs)).var() < 0.02 * self.s.dim**2)

        if self.s.dim <= 30 and not is_even(best()[1]):
            if np.isfinite(best()[1]).mean() < 0.5:
                if (aim := _rounded(self.s)) is True:
                    return None, np.empty(0)
                tried += [(aim, self._shoot(aim, self.pilot))] if isinstance(aim, Aim) else []
            for _ in range(4):
                if (aim := self._refit(best()[0])) is None:
                    break
                tried.append((aim, self._shoot(aim, self.pilot)))
                if best()[0] is not aim or is_even(best()[1]):
                    break
        return best()

    def _refit(self, aim: Aim) -> Aim | None:
        """The ball with the mean and covariance that a weighted draw of members has."""
        dim = self.s.dim
        headings = aim.headings(self.rng.normal(size=(self.pilot * (1 + dim // 3), dim)))
        edges, inside = _chords(self.s, np.tile(aim.center, (len(headings), 1)), headings)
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
        if values[0] <= 1e-14 * values[-1]:
            return None
        return Aim(
            aim.center + aim.basis @ mean, aim.basis @ axes * (values * (dim + 2)) ** 0.5, False
        )

    def _shoot(self, aim: Aim, count: int) -> Array:
        return self._weigh(aim, aim.headings(self.rng.normal(size=(count, self.s.dim))))

    def _weigh(self, aim: Aim, headings: Array) -> Array:
        """For each line, the logarithm of an unbiased estimate of the volume."""
        if not len(headings):
            return np.empty(0)
        edges, inside = _chords(self.s, np.tile(aim.center, (len(headings), 1)), headings)
        return aim.log_volume + shooting.log_masses(edges, inside, self.s.dim)
