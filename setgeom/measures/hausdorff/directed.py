"""The farthest that a point of one set lies from another, which has members too."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, nonzero
from setgeom.measures import bodies, common, enclosures, nesting
from setgeom.measures.common import Pair
from setgeom.measures.distance.projector import Nearest, Projector
from setgeom.measures.hausdorff.source import Source
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import product
from setgeom.solvers.norms import Norm
from setgeom.solvers.tolerance import FRAME_NOISE, STRICT

_WORTHWHILE = 0.003
"""The share by which a costly search must promise to raise the lower bound."""
_FLIPPED = 50
"""The highest rank at which all the neighbours of a corner are tried."""

Probes = tuple[Array, Bounds, Bounds]
"""Some directions, and how far each of two sets reaches along them."""


def probe(a: Set, b: Set, pair: Pair, directed: bool, norm: Norm, limits: Limits) -> Probes:
    """Look along the directions in which one set is likely to reach beyond the other."""
    along = _telling(a, b) if directed else np.vstack([_telling(a, b), _telling(b, a)])
    along = along / nonzero(norm.dual(np.linalg.solve(norm.factor.T, along.T).T))[:, None]
    along = np.vstack([along, norm.tangents(np.subtract(*pair))])
    along = np.vstack([along, -along])
    ours, theirs = (Bounds.unknown(*along.shape) for _ in range(2))
    # A local search pays for each direction, and one of them often shows an escape.
    first = np.arange(len(along)) % (len(along) // 2) == max(len(along) // 2 - 2, 0)
    for rows in [first | True] if a.is_algebraic and b.is_algebraic else [first, ~first]:
        if rows.any() and not ((ours.lower == np.inf) & (theirs.upper < np.inf)).any():
            ours.improve(a.reach(along[rows], common.hasty(limits)), rows)
            theirs.improve(b.reach(along[rows], common.hasty(limits)), rows)
    return along, ours, theirs


def _telling(a: Set, b: Set) -> Array:
    """A few directions in which `b` ends, or `a` does not."""
    frame, dim = b.frame, a.dim
    across = np.vstack([frame.inverse, frame.normals])  # these span what no free move of b changes
    rows = [frame.inverse[:8], frame.normals, product(a.frame.free.T, across.T) @ across]
    if frame.rank <= 8 and b.system is not None and not frame.natural:
        rows.append(b.system.rows[:64] @ frame.inverse)
    dear = not (a.is_algebraic and b.is_algebraic)
    # The faces of a parallelotope are probed later in any case.
    boxed = bodies.Square in (bodies.kind(a), bodies.kind(b))
    if frame.natural and (dim > 8 or dim > 3 and dear and boxed):
        del rows[0]
    mixtures = np.random.default_rng(0).normal(size=(1 if dim > 8 else 4 - 2 * dear, frame.rank))
    return np.vstack([*rows, mixtures @ frame.inverse])


class Directed:
    """Bounds on the directed Hausdorff distance from `a` to `b`, and the best pair so far.

    `lower` is -inf until the distance of some member of `a` has a proof.
    """

    def __init__(
        self, a: Set, b: Set, pair: Pair, probes: Probes, norm: Norm, limits: Limits
    ) -> None:
        self.a, self.b, self.probes, self.norm, self.limits = a, b, probes, norm, limits
        self.whole = a
        """`a` as it was given, before `explore` slices it."""
        self.pair, self.lower, self.upper = pair, -np.inf, np.inf
        self.value, self.size = -np.inf, 0.0
        """The distance of the pair, and the largest distance seen within `a`."""
        self.is_guess = True
        """Whether nothing at all is proved of the pair's distance."""
        self.ray: Array | None = None
        """A ray, possibly NaN, once `a` is proved unbounded in a direction where `b` is not."""
        self.floor = self.tolerance = 0.0
        """A bound need not come below `floor`, nor nearer than `tolerance` to that or `lower`."""
        self.enough = 0.0
        """A bound that the opposite way cannot improve on, so that a lower one is of no use."""

    @cached_property
    def projector(self) -> Projector:
        return Projector(self.b, self.pair[1], self.norm, self.limits)

    @cached_property
    def anchor(self) -> Array:
        """A member of `b`, well inside it if one is known."""
        return self.pair[1] if self.b.anchor is None else self.b.anchor

    @cached_property
    def source(self) -> Source:
        return Source(self.a, self.b.frame.center, self.norm)

    def escape(self) -> None:
        """Look for a `ray` among the probes."""
        if self.a is self.b:
            return
        along, ours, theirs = self.probes
        doubtful = np.flatnonzero((ours.lower == np.inf) & (theirs.gap == np.inf))[:2]
        if doubtful.size and not (ours.lower[theirs.upper < np.inf] == np.inf).any():
            theirs.improve(common.fenced(self.b, along[doubtful], self.limits), doubtful)
        self.note_ray(along[theirs.upper < np.inf], ours[theirs.upper < np.inf])

    def note_ray(self, along: Array, ours: Bounds) -> None:
        """Read how far `whole` reaches along directions in which `b` is proved to end.

        A free move of `b` raises none of them, whatever their rounding makes it seem to do.
        """
        for row in np.flatnonzero(ours.lower == np.inf):
            if np.isnan(ray := ours.rays[row]).any() or (
                product(along[row], ray, STRICT) > 0 and not self.b.frame.frees(ray)
            ):
                self.ray = ray

    def explore(self) -> None:
        """Find a good pair, from the directions in which `a` reaches beyond `b`."""
        if nesting.is_copy(self.a, self.b):  # then no point is farther than the copy is shifted
            self.cap(self.norm(self.a.frame.center - self.b.frame.center))
        self.a, self.b = enclosures.plain(sliced(self.a, self.b)), enclosures.plain(self.b)
        _, ours, theirs = self.probes
        found = np.isfinite(ours.lower)
        points = np.vstack([self.pair[0], ours.points[found]])
        self.size = float(self.norm(points[-64:, None] - points[-64:]).max())
        if not (found.all() and self.size > 0):
            self.size = max(self.size, self.norm(self.a.frame.basis.T).max(initial=0))
        leads = np.append(-np.inf, ours.lower[found] - theirs.lower[found])
        self.ascend(points[np.argsort(-leads)[: 2 if self.a.dim <= 30 else 1]])
        if len(marks := self.a.landmarks) and len(marks := marks[~self.b.inside(marks)]):
            # No support plane sees an island of `a` that lies between two parts of `b`.
            known = np.vstack([self.pair[1], self.b.landmarks, theirs.points[theirs.gap < np.inf]])
            apart = np.array([np.nanmin(self.norm(mark - known)) for mark in marks])
            self.ascend(marks[np.argsort(-apart)[:2]])

    @property
    def normal(self) -> Array:
        """The direction in which the pair lies apart."""
        return self.norm.tangents(np.subtract(*self.pair))

    @property
    def is_open(self) -> bool:
        return self.ray is None and self.upper > max(self.target, self.enough)

    @property
    def target(self) -> float:
        return max(self.lower, self.floor, 0.0) + self.tolerance

    @property
    def goal(self) -> float:
        """What a pair must seem to pass, to be worth a costly search."""
        return self.target * (1 + _WORTHWHILE)

    def offer(self, point: Array, found: Nearest) -> bool:
        """Keep the pair if it is proved farther, or seems so where nothing is proved."""
        value = float(self.norm(point - found.point))
        same = np.array_equal(point, self.pair[0])
        if same and value > self.value > -np.inf:
            self.lower = max(self.lower, found.lower)
            self.is_guess &= found.lower == -np.inf
        elif same or (max(found.lower, 0), value) > (max(self.lower, 0), self.value):
            self.pair, self.value = (point, found.point), value
            self.is_guess = found.lower == -np.inf and (self.is_guess or not same)
            self.lower = max(self.lower, found.lower)
            return True
        return False

    def offer_farthest(self, members: Array) -> Array:
        """Offer the member that `Projector.many` proves farthest. Return the partners of all."""
        points, lower, normals = self.projector.many(members)
        row = lower.argmax()
        self.offer(members[row], Nearest(points[row], float(lower[row]), normals[row]))
        return points

    def settle(self, point: Array) -> None:
        self.offer(point, self.projector.best(point))

    def ascend(self, points: Array) -> None:
        """Go from a point to its nearest, and from there to where `a` reaches along the normal."""
        limits = common.hasty(self.limits)
        for point in points[: common.rounds(self.limits, len(points))]:
            for left in reversed(range(common.rounds(self.limits, 8 if self.a.dim <= 30 else 2))):
                before, found = self.value, self.projector.rough(point, self.lower)
                gained = self.offer(point, found) and self.value - before > limits.rtol * self.size
                if not (gained and left and found.normal.any()):
                    break
                onward = self.a.reach(found.normal[None], limits)
                if not np.isfinite(onward.lower[0]):
                    break
                point = onward.points[0]

    def follow(self, direction: Array) -> Array:
        """Ascend from where `a` reaches farthest along a direction. Returns that point, if any."""
        found = self.a.reach(direction[None], common.hasty(self.limits))
        self.ascend(points := found.points[np.isfinite(found.lower)])
        return points

    def consider(self, points: Array) -> None:
        """Settle those members that seem far, as no support plane shows a point in a dent to be."""
        for point in points[self.a.inside(points) & (not self.projector.is_batched)]:
            if self.norm(point - self.projector.rough(point, self.target).point) > self.goal:
                self.settle(point)

    def flip(self) -> None:
        """Every corner is a summit of the ascent, so try those that differ in one sign."""
        frame = self.a.frame
        if self.source.is_rounded or frame.rank > _FLIPPED or not self.projector.is_batched:
            return
        for _ in range(common.rounds(self.limits, frame.rank)):
            flips = np.copysign(1, frame.inward(self.pair[0])) * (1 - 2 * np.eye(frame.rank))
            found = self.a.reach(flips @ frame.inverse, common.COARSE)
            before = self.lower
            if len(corners := found.points[np.isfinite(found.lower)]):
                self.offer_farthest(corners)
            if self.lower <= before + self.tolerance:
                break

    def cap(self, upper: float | Array) -> None:
        self.upper = min(self.upper, float(upper))


def sliced(a: Set, b: Set) -> Set:
    """A cross-section of `a`, if moving along its free directions changes no distance to `b`."""
    if not (a.frame.free.size and b.frame.frees(a.frame.free.T)):
        return a
    lifted = a.frame.blind(product(a.frame.basis, a.frame.inverse, FRAME_NOISE))
    section = a.image(lifted, a.frame.center - lifted @ a.frame.center, None)
    return a if section.frame.free.size else section  # rounding may pass for a new direction
