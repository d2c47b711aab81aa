"""Local search from many starts, which finds members and proves nothing."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers import lines
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Objective
from setgeom.solvers.smooth.region import CLOSE, FAR, HORIZON, Region

_GIVEN = 6
"""How many of the caller's starts are climbed for one function."""
_SCATTERED = 24
"""The most random starts for one function."""
_SAMPLE = 4
"""If this many functions of a batch show one maximum each, the others get no random starts."""
_STRETCHES = 1.25, 1.6, 2.0, 3.0, 5.0
"""The values at which distant parts are sought, as multiples of the best rise from the anchor."""
_CLOUD = 128
"""How many points of each such value are looked at."""
_HOPELESS = 0.35
"""No descent starts from an excess above this, times the stretch."""
_PROMISE = 0.25
"""How far below the best, as a share of its part's radius, a surveyed member may start a climb."""
_HILL = 0.45
"""Within this share of that radius, a surveyed member is on the same hill as a higher one."""
_GAIN = 1e-3
"""A gain below this share of `rtol` is none."""


def maximize(
    region: Region, objective: Objective, limits: Limits, starts: Array | None = None
) -> Bounds:
    """The best member found for each function. The functions should vary by about one.

    `starts` are further points to climb from, in or near the set: one stack for all functions, or
    one for each, padded with NaN. `max_nodes` counts each function's climbs beyond those and its
    first. With none to spend, `starts` replace the first climb. Climbs from the members of a
    survey are not counted, so that a hasty answer does not contradict a careful one.
    """
    bounds = Bounds.unknown(len(objective), region.dim)
    for row, climber in enumerate(_climbers(region, objective, limits, starts)):
        bounds.improve(climber.bounds, [row])
    return bounds


def peaks(region: Region, objective: Objective, limits: Limits) -> Array:
    """Every maximum that `maximize` meets, as one stack of members."""
    climbers = _climbers(region, objective, limits, None)
    with np.errstate(all="ignore"):
        ends = [region.step_in(peak) for climber in climbers for peak in climber.peaks]
    return np.vstack([*(c.best for c in climbers), *(end for end in ends if end is not None)])


def _climbers(
    region: Region, objective: Objective, limits: Limits, starts: Array | None
) -> list["_Climber"]:
    anchor, count = region.anchor, len(objective)
    bounds = Bounds.unknown(count, region.dim)
    if anchor is not None:
        bounds = objective.attained(np.tile(anchor, (count, 1)))
    climbers = [_Climber(region, objective[[row]], bounds[[row]], limits) for row in range(count)]
    if not region.dim:
        return climbers
    with np.errstate(all="ignore"):
        if starts is not None:
            stacks = np.broadcast_to(starts, (count, *starts.shape[-2:]))
            for climber, stack in zip(climbers, stacks, strict=True):
                climber.from_best(stack[~np.isnan(stack).any(axis=1)])
        if anchor is not None and (starts is None or limits.max_nodes != 0):
            _search(region, anchor, objective, climbers, limits)
    return climbers


def _search(
    region: Region, anchor: Array, objective: Objective, climbers: list["_Climber"], limits: Limits
) -> None:
    rng, dim = np.random.default_rng(0), region.dim
    headings = unit(objective.gradients(np.tile(anchor, (len(objective), 1))))
    probes = np.vstack([anchor, anchor + np.eye(dim)])
    rows = np.flatnonzero(np.ptp(objective.values(probes), axis=1) > 0)
    if not rows.size:
        return
    objective, headings, climbers = objective[rows], headings[rows], [climbers[row] for row in rows]
    survey = region.survey
    settled = region.convex or bool(survey and (survey.plain or survey.charted))
    scouts = unit(rng.normal(size=(0 if settled else min(8 * dim, 32), dim)))
    if region.convex or not settled:
        firsts, scouts = np.split(
            region.shoot(anchor, np.vstack([headings, scouts, -scouts])), [len(rows)]
        )
        for climber, first in zip(climbers, firsts, strict=True):
            climber.from_best(first[None])
    if survey:
        radii = np.zeros(len(survey.members))
        for part, group in zip(np.unique(survey.parts), survey.groups, strict=True):
            radii[survey.parts == part] = np.median(lengths(group - np.median(group, axis=0)))
        for climber in climbers:
            climber.from_survey(survey.members, radii, 2 if survey.plain else _GIVEN)
    if not (settled or region.rough):
        for climber in climbers:
            climber.from_scouts(scouts)
        for turn, row in enumerate(np.random.default_rng(0).permutation(len(rows))):
            if turn == _SAMPLE and all(len(climber.maxima) < 2 for climber in climbers):
                break
            climbers[row].restart(anchor)
    pool = np.vstack([scouts, *(climber.best for climber in climbers)])
    for climber, values in zip(climbers, objective.values(pool), strict=True):
        if values.max() > climber.value + _GAIN * limits.rtol:
            climber.from_best(pool[[values.argmax()]])
    # Kinks and steps stop a climb short, so carry on from membership alone.
    rows = np.flatnonzero([climber.is_stuck for climber in climbers])
    if not rows.size:
        return
    objective, leaders = objective[rows], np.array([climbers[row].best for row in rows])
    found = objective.attained(leaders)
    for _ in range(1 + min(limits.nodes(2), dim - 1, 2) * region.rough):
        found.improve(objective.attained(_evolve(region, anchor, objective, leaders, rng, limits)))
    if region.rough:
        found.improve(objective.attained(_slide(region, objective, found.points, limits)))
    for row, point in zip(rows, found.points, strict=True):
        climbers[row].offer(point)


class _Climber:
    """The climbs of one function: its best member, and the maxima that it has met."""

    def __init__(self, region: Region, objective: Objective, known: Bounds, limits: Limits) -> None:
        self.region, self.objective, self.bounds = region, objective, known
        self.rtol, self.spare = limits.rtol, limits.nodes(200)
        self.maxima: list[float] = []
        self.peaks: list[Array] = []  # those that are stationary: a climb may get past a pinch

    @property
    def best(self) -> Array:
        return self.bounds.points[0].copy()

    @property
    def value(self) -> float:
        return float(self.bounds.lower[0])

    @property
    def has_run_away(self) -> bool:
        return bool(lengths(self.best) >= FAR)

    @property
    def is_stuck(self) -> bool:
        return not self.has_run_away and (self.region.rough or not self._is_stationary(self.best))

    def offer(self, member: Array) -> None:
        self.bounds.improve(self.objective.attained(member[None]))

    def from_best(self, starts: Array) -> None:
        """Climb from the few highest starts that lie apart. Those that are members count too."""
        taken: list[Array] = []
        for start in starts[np.argsort(-self._values(starts))]:
            if len(taken) < _GIVEN and all(lengths(start - other) > 0.1 for other in taken):
                taken.append(start)
                if self.region.inside(start[None])[0]:
                    self.offer(start)
                if not (self.region.rough or self.has_run_away):
                    self._climb(start)

    def from_survey(self, members: Array, radii: Array, most: int) -> None:
        """Climb from the highest member of each hill that might prove the highest hill."""
        values = self._values(members)
        order = np.argsort(-values, kind="stable")[: 8 * _GIVEN]
        members, values = members[order], values[order]
        radii = np.minimum(radii[order], 1 + lengths(members))
        near = lengths(members[:, None] - members) <= _HILL * radii[:, None]
        if self.region.inside(members[:1])[0]:
            self.offer(members[0])
        for row in np.flatnonzero(~np.tril(near, -1).any(axis=1))[:most]:
            hope = _PROMISE * radii[row] * lengths(self.objective.gradients(members[[row]])[0])
            if values[row] + hope >= self.value and not (self.region.rough or self.has_run_away):
                self._climb(members[row], self.peaks)

    def from_scouts(self, scouts: Array) -> None:
        for scout in scouts[np.argsort(-self._values(scouts))[: 2 if self.region.dim > 1 else 0]]:
            self._again(scout)

    def restart(self, anchor: Array) -> None:
        """Look for other maxima, for as long as new ones turn up."""
        # Where the faces bend, other maxima lie as far out as this one, and often further.
        starts = np.random.default_rng(1).uniform(-1, 1, (_SCATTERED, len(anchor)))
        starts *= np.resize([1.0, 2.0, 3.0], (_SCATTERED, 1)) * np.abs(self.best).max().clip(1, 10)
        for count, start in enumerate(starts):
            if count < 9 * max(len(self.maxima), 1) - 3:
                self._again(start)
        for _ in range(5):
            before = self.value
            self._tunnel(anchor)
            if len(self.maxima) > 1:  # try the next vertices: opposite faces have an excess of -2
                for start in self.best - 2 * np.linalg.pinv(self.region.tight_slopes(self.best)).T:
                    self._again(start)
            if self.value <= before + self.rtol:
                break

    def _tunnel(self, anchor: Array) -> None:
        """Look for members of a far higher value, by descending the excess from where it is least.

        A distant part can be much too small to hit by chance, but the valley around it is wide.
        """
        top, best = self.value, self.best
        rise = top - self._values(anchor[None])[0]
        if not rise > 0:
            return
        noise = np.random.default_rng(2).normal(size=(_CLOUD, len(anchor))) / len(anchor) ** 0.5
        moves = best - anchor + noise * np.linspace(0, 2, _CLOUD)[:, None] * lengths(best - anchor)
        rates = (self._values(anchor + moves) - top) / rise + 1
        moves = moves[rates > 0.2] / rates[rates > 0.2, None]  # these rise as much as the best
        for stretch in _STRETCHES:
            cloud = anchor + stretch * moves
            worst = self.region.excess(cloud).max(axis=1)
            if worst.min() < _HOPELESS * stretch and self._spend():
                beyond = self._above(top + (stretch - 1) * rise, 10 / rise)
                point = beyond.deepest(cloud[worst.argmin()])
                if beyond.excess(point[None]).max() <= 0:
                    self.from_best(point[None])
                    return

    def _above(self, floor: float, weight: float) -> Region:
        """The region with one more inequality, that the value is at least `floor`."""
        region = self.region

        def excess(points: Array) -> Array:
            return np.column_stack([region.excess(points), weight * (floor - self._values(points))])

        def gradients(point: Array) -> Array:
            rise = self.objective.gradients(point[None])
            return np.vstack([region.slopes(point), -weight * rise])

        return replace(region, excess=excess, gradients=gradients)

    def _values(self, points: Array) -> Array:
        return self.objective.values(points)[0]

    def _is_stationary(self, point: Array) -> bool:
        return self.region.is_stationary(point, unit(self.objective.gradients(point[None])[0]))

    def _spend(self) -> bool:
        self.spare -= 1
        return self.spare >= 0 and not self.has_run_away

    def _again(self, start: Array) -> None:
        if self._spend():
            self._climb(start, self.peaks)

    def _climb(self, start: Array, peaks: Iterable[Array] = ()) -> None:
        region = self.region
        end = region.climb(self.objective, start, self.rtol, peaks)
        value = self._values(end[None])[0]
        fresh = all(abs(value - known) > 10 * max(self.rtol, CLOSE) for known in self.maxima)
        if fresh and region.excess(end[None]).max(initial=0) < CLOSE:
            self.maxima.append(value)
            if not region.convex and self._is_stationary(end):
                self.peaks.append(end)
        if value > self.value + _GAIN * self.rtol:
            if (member := region.step_in(end)) is not None:
                self.offer(member)
            elif region.anchor is not None:
                self.offer(region.pull(region.anchor, end[None])[0])


def _evolve(
    region: Region,
    anchor: Array,
    objective: Objective,
    leaders: Array,
    rng: np.random.Generator,
    limits: Limits,
) -> Array:
    """Differential evolution, for all functions at once. It asks only for membership."""
    count, dim = leaders.shape
    size, headings = min(12 + 6 * dim, 60), unit(objective.gradients(leaders))
    rays = unit(headings[:, None] + rng.normal(size=(count, size, dim)) / dim**0.5)
    crowd = region.shoot(anchor, rays.reshape(-1, dim)).reshape(count, size, dim)
    nearer = anchor + (crowd - anchor) * rng.uniform(0.8, 1, (size, 1))  # on a line, rays coincide
    crowd = np.where(region.inside(nearer.reshape(-1, dim)).reshape(count, size, 1), nearer, crowd)
    crowd[:, 0] = leaders
    values, rows = objective.values(crowd), np.arange(count)
    for _ in range(min(100 * dim, 400)):
        ranked = np.argsort(-values[rows], axis=1)
        elite = crowd[rows[:, None], ranked[:, rng.integers(size // 3, size=size)]]
        first, second = (crowd[rows][:, rng.permutation(size)] for _ in range(2))
        trials = elite + rng.uniform(0.2, 1, (size, 1)) * (first - second)
        gains = objective[rows].values(trials)
        better = (gains > values[rows]) & (lengths(trials) < HORIZON)
        if better.any():
            better[better] = region.inside(trials[better])
            row, place = np.nonzero(better)
            crowd[rows[row], place], values[rows[row], place] = trials[better], gains[better]
        varied = np.ptp(values[rows], axis=1) > 10 * _GAIN * limits.rtol
        rows = rows[varied & (values[rows].max(axis=1) < FAR)]
        if not rows.size:
            break
    return crowd[np.arange(count), values.argmax(axis=1)]


def _slide(region: Region, objective: Objective, members: Array, limits: Limits) -> Array:
    """The last member uphill of each, a step short of the jump so that rounding cannot cross it."""
    headings = unit(objective.gradients(members))
    steps = np.fmax.reduce(lines.scan(region.inside, members, headings), axis=1, initial=0)
    points = members + (steps[:, None] - _GAIN * limits.rtol - 100 * region.noise) * headings
    return np.where(region.inside(points)[:, None], points, np.nan)
