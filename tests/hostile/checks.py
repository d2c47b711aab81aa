"""What must hold of any set's measures: no bound contradicts a member or another bound."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.linalg import norm

import setgeom as sg

QUICK = {"rtol": 1e-2, "max_nodes": 8}
HASTY = {"rtol": 1e-1, "max_nodes": 1}
"""Two work limits. A status must be true at any limit; these keep runs short."""

FUZZ = 1e-5
"""How far a member may lie past a bound, as a share of the set's size. `contains` allows an excess
of 1e-10, which is worth its square root where an inequality has no slope."""


@dataclass
class Subject:
    """A set under test, and what is known of it without asking its solvers."""

    region: sg.Set
    direction: np.ndarray
    landmarks: np.ndarray
    """Points in or near the set, around which members are sought."""
    rival: sg.Set
    """The other set of a Hausdorff distance."""
    rounding: float
    """The share of its own size by which a coordinate is in doubt."""
    rng: np.random.Generator
    draws: int = field(default=300, kw_only=True)
    """How many points are tried as members."""

    @cached_property
    def reach(self):
        return sg.project(self.region, self.direction)

    @cached_property
    def diameter(self):
        return sg.diameter(self.region, **QUICK)

    @cached_property
    def members(self):
        seeds = np.array([*self.landmarks, *present(self.reach.witnesses)])
        moves = self.rng.normal(size=(self.draws, len(seeds))) @ (seeds - seeds.mean(axis=0))
        moves *= 10 ** self.rng.uniform(-3, 1, (self.draws, 1))
        points = seeds[self.rng.integers(len(seeds), size=self.draws)] + moves
        points = askable(points)
        return points[self.region.contains(points)]

    def check_witnesses(self, *points):
        assert all(map(self.region.contains, askable(present(points)))), "a witness is outside"

    def slack(self, direction=None):
        """The doubt in a length, or in the value along a direction."""
        sizes = np.abs(np.vstack([self.landmarks, self.members])).max(axis=0)
        return self.rounding * (norm(sizes) if direction is None else sizes @ np.abs(direction))


@dataclass
class Refereed(Subject):
    """A set that comes with its definition, and with a twin of unit size at the origin."""

    excess: Callable
    """The definition at a stack of points: of order one, negative inside, NaN if unknown."""
    twin: Callable
    """Returns `reach` as the twin gives it."""

    MARGIN = 1e-3
    """Writing a thin, far set in floating point moves it by less than this share of its size."""

    @cached_property
    def members(self):
        return self.landmarks[self.excess(self.landmarks) < -self.MARGIN]

    def check_witnesses(self, *points):
        for point in present(points):
            assert not self.excess(point[None])[0] > self.MARGIN, "a witness breaks the definition"
        if self.decidable:
            super().check_witnesses(*points)

    @cached_property
    def decidable(self):
        return not np.isnan(self.excess(self.landmarks)).any()


def present(points):
    return [point for point in points if point is not None]


def askable(points):
    """Those within the limit on the size of inputs."""
    points = np.array(points, ndmin=2)
    return points[np.abs(points).max(axis=1) < 1e60] if points.size else []


def at_most(small, large, slack, what):
    """Allows `FUZZ` of the numbers themselves, so it suits lengths."""
    assert small <= large * (1 + FUZZ) + slack, f"{what}: {small!r} > {large!r}"


def proved(found):
    """The ends of an interval that no member may pass."""
    return (-np.inf, np.inf) if found.status == "local" else (found.low, found.high)


def check_covers(found, values, slack, what):
    values = np.asarray(values)
    slack += FUZZ * np.nan_to_num(found.width, posinf=0)
    pieces = [proved(found)] if found.status == "local" else found.pieces
    covered = np.zeros(len(values), dtype=bool)
    for low, high in pieces:
        covered |= (low - slack <= values) & (values <= high + slack)
    assert covered.all(), f"{what} lies outside {found!r}: {values[~covered][0]!r}"


def attained(found):
    """The values that an interval claims to reach, infinite ones included."""
    low, high = found.inner
    return [end for end, blank in [(low, np.inf), (high, -np.inf)] if end != blank]


def check_interval(found, direction, slack):
    assert found.is_empty or found.low <= found.high, f"out of order or NaN: {found!r}"
    assert all(found.low <= end <= found.high for end in attained(found)), f"inner of {found!r}"
    slack += FUZZ * np.nan_to_num(found.width, posinf=0)
    for end, outer, witness in zip(found.inner, found, found.witnesses, strict=True):
        if witness is not None:
            doubt = slack + 1e-9 * np.abs(witness) @ np.abs(direction)
            assert abs(witness @ direction - end) <= doubt, f"a witness misses its end of {found!r}"
        if found.status == "exact" and end != outer and found.width < np.inf:
            assert abs(end - outer) <= slack, f"{found!r} attains only {found.inner}"


def check_agree(first, second, slack, what):
    check_covers(first, attained(second), slack, f"the value from {what}")
    check_covers(second, attained(first), slack, f"a value, against {what},")


def check_brackets(subject, *brackets):
    """Each is in order, and no lower bound passes any upper bound."""
    for found in brackets:
        assert found.lower <= found.value <= found.upper, f"out of order or NaN: {found!r}"
        if found.status == "exact" and found.lower != found.upper:
            assert np.isfinite([found.lower, found.upper]).all(), f"an infinite gap: {found!r}"
    lower, upper = max(b.lower for b in brackets), min(b.upper for b in brackets)
    at_most(lower, upper, subject.slack(), "two work limits disagree")


def check_apart(subject, found, first, second):
    apart = norm(first - second)
    slack = subject.slack() + subject.rounding * norm(first)
    assert abs(apart - found.value) <= FUZZ * apart + slack, (
        f"{found!r} has witnesses {apart} apart"
    )


def support(subject):
    found, direction = subject.reach, subject.direction
    slack = subject.slack(direction)
    hasty = sg.project(subject.region, direction, **HASTY)
    check_interval(found, direction, slack)
    subject.check_witnesses(*found.witnesses, *hasty.witnesses)
    check_covers(found, subject.members @ direction, slack, "a member")
    check_agree(found, hasty, slack, "another work limit")


def diameter(subject):
    found, slack = subject.diameter, subject.slack()
    check_brackets(subject, found, sg.diameter(subject.region, **HASTY))
    if found.witness is not None:
        subject.check_witnesses(*found.witness)
        check_apart(subject, found, *found.witness)
    members = subject.members
    spread = norm(members[:, None] - members, axis=2).max(initial=0)
    at_most(spread, found.upper, slack, "two members are further apart than the diameter")
    low, high = subject.reach.inner
    width = (high - low) / norm(subject.direction) if low < high else 0
    at_most(width, found.upper, slack, "a projection is wider than the diameter")


def volume(subject):
    found = sg.effective_width(subject.region, rtol=0.1)
    check_brackets(subject, found)
    at_most(found.lower, subject.diameter.upper, subject.slack(), "wider than the diameter")
    if isinstance(subject, Refereed) and len(subject.members):
        assert found.upper > 0, "a set with an interior has no volume"


def distance(subject):
    first, last = subject.landmarks[[0, -1]]
    target = first + subject.rng.choice([1, 5, 100]) * (last - first)
    found = sg.distance(subject.region, target, **QUICK)
    slack = subject.slack() + FUZZ * norm(target - first) + subject.rounding * norm(target)
    check_brackets(subject, found, sg.distance(subject.region, target, **HASTY))
    if found.witness is not None:
        subject.check_witnesses(found.witness)
        check_apart(subject, found, found.witness, target)
    nearest = norm(subject.members - target, axis=1).min(initial=np.inf)
    at_most(found.lower, nearest, slack, "a member is nearer than the distance")
    (low, high), value = proved(subject.reach), target @ subject.direction
    beyond = max(low - value, value - high) / norm(subject.direction)
    at_most(beyond, found.upper, slack, "a support plane is further than the distance")


def hausdorff(subject):
    pair = subject.region, subject.rival
    found = sg.hausdorff(*pair, **QUICK)
    check_brackets(subject, found, sg.hausdorff(*pair, **HASTY))
    ranges = subject.reach, sg.project(subject.rival, subject.direction)
    for one, other in ranges, ranges[::-1]:
        low, high = proved(other)
        for end in attained(one):
            beyond = low - end if end < low else end - high if end > high else 0
            beyond /= norm(subject.direction)
            at_most(beyond, found.upper, subject.slack(), "the projections are further apart")


def definition(subject):
    """The set is the one that was written down, whatever its place and its units."""
    excess = subject.excess(subject.landmarks)
    width = np.ptp(subject.landmarks @ subject.direction)
    twin = subject.twin()
    slack = subject.MARGIN * max(width, np.nan_to_num(twin.width, posinf=0))
    check_agree(subject.reach, twin, slack, "the twin at the origin")
    clear = np.abs(excess) > subject.MARGIN
    inside = subject.region.contains(subject.landmarks)
    assert (inside == (excess < 0))[clear].all(), "`contains` breaks the definition"


MEASURES = [support, diameter, volume, distance, hausdorff]
