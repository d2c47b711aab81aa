"""The search for the members of a set that are nearest to given points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.measures import bodies, chords, common, enclosures, subdivision
from setgeom.measures.distance import epigraph
from setgeom.memo import remembered
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Box
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import spanned
from setgeom.solvers.lines import pull
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic import nearest as convex
from setgeom.solvers.quadratic import secular
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import STRICT

_LIFTED = 30
"""The highest rank at which a nonconvex set is searched in the epigraph of the norm."""

_BEYOND = 1e-13
"""How far past a crossing a line is followed, so that rounding leaves the point inside."""


@dataclass
class Nearest:
    """A member near a target, with a proved bound on the distance: -inf if nothing is proved.

    `normal` points from the set to the target, and a gap within `tolerance` is closed.
    """

    point: Array
    lower: float
    normal: Array
    tolerance: float = 0.0


class Projector:
    """Finds the points of one set, of which `start` is a member, that are nearest to targets."""

    def __init__(self, s: Set, start: Array, norm: Norm, limits: Limits) -> None:
        self.s, self.start, self.norm, self.limits = enclosures.plain(s), start, norm, limits
        self.moves = np.hstack([self.s.frame.basis, self.s.frame.free])
        self.matrix = norm.factor @ self.moves

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array]:
        return np.linalg.svd(self.matrix, full_matrices=False)

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.pinv(self.matrix)

    @cached_property
    def _outline(self) -> "Projector | None":
        """The projector on an enclosing body, which gives a first bound and a first normal."""
        outer = enclosures.outlines(self.s)
        return Projector(outer[0], outer[0].frame.center, self.norm, self.limits) if outer else None

    @cached_property
    def _pieces(self) -> "list[Projector]":
        """For a union, the projectors on those of its pieces that are not proved empty.

        There are none if some piece has neither that proof nor a member.
        """
        pieces = self.s.pieces if self.s.pieces[1:] else ()
        found = [(piece, *common.member(piece, self.limits)) for piece in pieces]
        if any(start is None and not empty for _, start, empty in found):
            return []
        return [Projector(s, at, self.norm, self.limits) for s, at, _ in found if at is not None]

    def _among(self, target: Array, found: list[Nearest]) -> Nearest:
        """The nearest member of a union, from those of its pieces."""
        best = min(found, key=lambda nearest: float(self.norm(target - nearest.point)))
        return replace(best, lower=min(nearest.lower for nearest in found))

    @property
    def is_batched(self) -> bool:
        """Whether `many` applies: the set is given by convex quadratics."""
        return self.s.system is not None and bool(self.s.system.convex.all())

    def many(self, targets: Array) -> tuple[Array, Array, Array]:
        """For each target: the nearest member, a proved bound on its distance, and the normal."""
        s, norm, frame = self.s, self.norm, self.s.frame
        if not self.moves.size or isinstance(s, Box) and np.array_equal(norm.factor, np.eye(s.dim)):
            ends = (s.low, s.high) if isinstance(s, Box) else (self.start, self.start)
            points = targets.clip(*ends)
            return points, norm(targets - points), norm.tangents(targets - points)
        images = (targets - frame.center) @ norm.factor.T
        if norm.is_round and bodies.kind(s) is bodies.Round and not frame.free.size:
            places, weights = secular.nearest(self._factors, images)
            room = np.vecdot(weights, images) - lengths(weights @ self.matrix)
            lower = room / nonzero(lengths(weights))
        else:
            assert s.system is not None
            parts = blocks(len(targets), (len(s.system.rows) + s.dim) * s.dim)
            solved = [convex.minimize(s.system, self.matrix, images[part], norm) for part in parts]
            places, lower, weights = map(np.concatenate, zip(*solved, strict=True))
        points = frame.center + places @ self.moves.T
        points[np.isnan(points[:, 0])] = self.start
        inside = s.inside(targets)
        points[inside], lower[inside] = targets[inside], 0.0
        return points, lower, norm.directions(weights)

    def rough(self, target: Array, floor: float = 0.0) -> Nearest:
        """A first answer: from `many` where that applies, else from lines and support planes.

        A member nearer than `floor` ends the search.
        """
        if self.s.inside(target[None])[0]:
            return Nearest(target, 0.0, 0 * target)
        if self._pieces:
            return self._among(target, [piece.rough(target, floor) for piece in self._pieces])
        if self.is_batched:
            point, lower, normal = (field[0] for field in self.many(target[None]))
            return Nearest(pull(self.s.inside, self.start, point[None])[0], float(lower), normal)
        found = Nearest(self.start, -np.inf, self.norm.tangents(target - self.start))
        self._offer(target, found, self.s.landmarks)
        if self._outline and (guide := self._outline.rough(target)).lower > 0:
            found.lower, found.normal = guide.lower, guide.normal
        if self.s.dim <= _LIFTED:  # lines cost far less than planes, and aim them better
            self._shoot(target, found, self.s.frame.center)
            if found.lower <= 0:
                found.normal = self.norm.tangents(target - found.point)
        for _ in range(common.rounds(self.limits, 4 if self.s.dim <= 200 else 1)):
            if (before := self.norm(target - found.point)) < floor:
                break
            support = self._separate(target, found)
            self._shoot(target, found, found.point if support is None else support)
            found.normal = self.norm.tangents(target - found.point)
            if self.norm(target - found.point) > 0.99 * before:
                break
        return found

    @remembered
    def best(self, target: Array) -> Nearest:
        """`rough`, then a search in the epigraph, then subdivision, until the gap closes."""
        if self._pieces:
            return self._among(target, [piece.best(target) for piece in self._pieces])
        s, found, rank = self.s, self.rough(target), self.moves.shape[1]
        if rank > _LIFTED and not self._is_closed(target, found):
            self._linearize(target, found)
        if rank <= _LIFTED and s.is_algebraic and not (s.system or s.is_convex):
            self._lift(target, found, Limits(self.limits.rtol, 0))  # one climb is often proved best
        # Without quadratics or convexity, a lift is a round of local searches.
        lifts = 2 if self.s.system or self.s.is_convex else common.rounds(self.limits, 3) - 1
        for _ in range(lifts if rank <= _LIFTED or self.s.is_convex else 0):
            before = self.norm(target - found.point)
            self._lift(target, found, self.limits)
            if self.norm(target - found.point) > 0.2 * before:  # the scale was about right
                break
        if not self._is_closed(target, found) and rank <= 3 and self._is_divisible(target):
            point = Ellipsoid.framed(spanned(target, np.empty((len(target), 0))))
            pair, lower, _ = subdivision.farthest(
                point, self.s, (target, found.point), self.norm, self.limits, found.tolerance / 2
            )
            self._offer(target, found, pair[1][None])
            found.lower = max(found.lower, lower)
        self._is_closed(target, found)
        return found

    def _is_divisible(self, target: Array) -> bool:
        """Whether subdivision can add anything: a proof, or a look that no survey has taken."""
        s = self.s
        if not (s.survey and s.survey.charted) or s.enclosure is not None:
            return not s.is_convex
        return bool(s.sides(target[None], STRICT * s.frame.basis)[0])

    def _is_closed(self, target: Array, found: Nearest) -> bool:
        """Judge the gap by the set's scale along the normal, or if that is nil the distance."""
        upper, frame = float(self.norm(target - found.point)), self.s.frame
        width = max(float(frame.scale(found.normal)), 0.0 if frame.natural else upper)
        pair = target, found.point
        found.tolerance = common.closing_gap(pair, width, self.norm, self.limits.rtol)
        return upper - found.lower <= found.tolerance or upper == 0

    def _offer(self, target: Array, found: Nearest, points: Array) -> None:
        """Keep the nearest of some candidates that is a member."""
        points = points[self.norm(target - points) < self.norm(target - found.point)]
        if len(points) and len(points := points[self.s.inside(points)]):
            # A stack is rounded otherwise than one point, which is what `contains` will be given.
            nearest = points[np.argsort(self.norm(target - points), kind="stable")]
            found.point = next((x for x in nearest if self.s.inside(x[None])[0]), found.point)

    def _separate(self, target: Array, found: Nearest) -> Array | None:
        """Bound the distance by the support plane along the normal, and return where it touches."""
        plane = self.s.reach(found.normal[None], common.hasty(self.limits))
        if plane.upper[0] < np.inf or plane.lower[0] == np.inf:
            found.lower = max(found.lower, float(found.normal @ target - plane.upper[0]), 0.0)
        if not np.isfinite(plane.lower[0]):
            return None
        self._offer(target, found, plane.points)
        return plane.points[0]

    def _shoot(self, target: Array, found: Nearest, support: Array) -> None:
        """Try where lines from the target meet the set: toward members, and down a gradient."""
        s, factor = self.s, self.norm.factor
        if s.is_costly:
            return
        foot, lift = target, self._inverse
        if len(s.frame.normals):  # lines must lie in the affine hull
            foot = self.start + self.moves @ (lift @ (factor @ (target - self.start)))
        shares = np.array([[0.0], [0.1], [0.3], [0.6], [1.0]])
        headings = found.point + shares * (support - found.point) - foot
        for place in (foot, found.point):
            if (slopes := s.gradients(place)) is None or not np.isfinite(slopes).all():
                continue
            if np.isfinite(excess := s.excess(place[None])[0]).all():
                pull = ((excess > -STRICT) * np.maximum(excess, STRICT)) @ slopes @ self.moves
                headings = np.vstack([headings, -self.moves @ (lift @ (pull @ lift))])
        headings = headings[headings.any(axis=1)]
        starts = np.tile(foot, (len(headings), 1))
        steps = s.crossings(starts, headings)
        if s.is_algebraic and steps.shape[1] > 64:  # most of them are far from any member
            edges, inside = chords.stretches(s, starts, headings, steps)
            steps = np.where(np.tile(inside, 2), np.hstack([edges[:, :-1], edges[:, 1:]]), np.nan)
        line, place = np.nonzero(np.isfinite(steps))
        points = foot + (1 + _BEYOND) * steps[line, place, None] * headings[line]
        self._offer(target, found, np.vstack([foot, points]))

    def _linearize(self, target: Array, found: Nearest) -> None:
        """Project again and again on the tangent polyhedron, which finds faces and corners."""
        s, place = self.s, found.point
        for _ in range(5 if s.dim <= 200 else 2):
            slopes, excess = s.gradients(place), s.excess(place[None])[0]
            if slopes is None or len(excess) <= 2 or not np.isfinite(slopes).all():
                break
            faces = Quadratics.linear(slopes @ self.moves, excess - np.inf, -excess)
            image = (target - place)[None] @ self.norm.factor.T
            step = convex.minimize(faces, self.matrix, image, self.norm)[0][0]
            if np.isnan(step).any():
                break
            place = place + self.moves @ step
            self._offer(target, found, pull(s.inside, self.start, place[None]))

    def _lift(self, target: Array, found: Nearest, limits: Limits) -> None:
        """Search in the epigraph of the norm, if a gap is left."""
        if self._is_closed(target, found):
            return
        s, norm, known = self.s, self.norm, float(self.norm(target - found.point))
        # A plain set needs no restarts, and beyond three dimensions the nodes would buy no proof.
        once = s.frame.rank > 3 and s.enclosure is None and s.survey and s.survey.plain
        search = target, norm, known, found.tolerance, Limits(limits.rtol, 0) if once else limits
        points, lower = epigraph.least(s, np.eye(s.dim), *search)
        self._offer(target, found, points)
        found.lower = max(found.lower, lower)
        if not self._is_closed(target, found) and norm.is_round:
            found.normal = norm.tangents(target - found.point)
            self._separate(target, found)
