"""The farthest that a point of one set lies from another, which has members too."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import bodies, common, subdivision
from setgeom.measures.distance import Nearest, Projector
from setgeom.measures.hausdorff.probes import Probes
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Parallelotope
from setgeom.solvers import directions
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import product
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic import corners, secular
from setgeom.solvers.quadratic.unbounded import escapes

_DIRECTIONS = (0, 2, 2_000, 8_000)
"""By rank, how many directions the search over all directions may try."""

_VERTICES = 2**12


class Directed:
    """Bounds on the directed Hausdorff distance from `a` to `b`, and the best pair so far.

    `lower` is -inf until the distance of some member of `a` has a proof.
    """

    def __init__(
        self, a: Set, b: Set, pair: tuple[Array, Array], probes: Probes, norm: Norm, limits: Limits
    ) -> None:
        self.a, self.b, self._probes, self.norm, self.limits = a, b, probes, norm, limits
        self.pair, self.lower, self.upper = pair, -np.inf, np.inf
        self.value, self.size = -np.inf, 0.0
        """The distance of the pair, and the largest distance seen within `a`."""
        self.is_guess = True
        """Whether nothing at all is proved of the pair's distance."""
        self.ray: Array | None = None
        """A ray, possibly NaN, once `a` is proved unbounded in a direction where `b` is not."""

    @cached_property
    def projector(self) -> Projector:
        return Projector(self.b, self.pair[1], self.norm, self.limits)

    def escape(self) -> None:
        """Look for a `ray` among the probes."""
        if self.a is self.b:
            return
        along, ours, theirs = self._probes
        doubtful = np.flatnonzero((ours.lower == np.inf) & (theirs.gap == np.inf))[:2]
        if doubtful.size and not (ours.lower[theirs.upper < np.inf] == np.inf).any():
            theirs.improve(common.fenced(self.b, along[doubtful], self.limits), doubtful)
        self._note_ray(along[theirs.upper < np.inf], ours[theirs.upper < np.inf])

    def _note_ray(self, along: Array, ours: Bounds) -> None:
        """Read how far `a` reaches along directions in which `b` is proved to end."""
        for row in np.flatnonzero(ours.lower == np.inf):
            if np.isnan(ray := ours.rays[row]).any() or product(along[row], ray, 1e-9) > 0:
                self.ray = ray

    def explore(self) -> None:
        """Find a good pair, from the directions in which `a` reaches beyond `b`."""
        if _is_copy(self.a, self.b):  # then no point is farther than the copy is shifted
            self._cap(self.norm(self.a.frame.center - self.b.frame.center))
        self.a, self.b = bodies.plain(_sliced(self.a, self.b)), bodies.plain(self.b)
        _, ours, theirs = self._probes
        found = np.isfinite(ours.lower)
        points = np.vstack([self.pair[0], ours.points[found]])
        self.size = float(self.norm(points[-64:, None] - points[-64:]).max())
        if not (found.all() and self.size > 0):
            self.size = max(self.size, self.norm(self.a.frame.basis.T).max(initial=0))
        leads = np.append(-np.inf, ours.lower[found] - theirs.lower[found])
        self._ascend(points[np.argsort(-leads)[: 2 if self.a.dim <= 30 else 1]])

    def prove(self, floor: float, tolerance: float) -> None:
        """Bring the bound down to `floor` or to the lower one, by the first method that can."""
        methods = [
            self._vertices,
            self._ellipsoid_to_box,
            self._match,
            self._overhang,
            self._branch,
            self._subdivide,
            self._radii,
        ]
        self.tolerance, self._floor = tolerance, floor
        for method in methods:
            if self.ray is None and self.upper > self.target:
                method()
        if self.value > max(self.lower, floor, 0) + tolerance:
            self._settle(self.pair[0])

    @property
    def target(self) -> float:
        return max(self.lower, self._floor, 0.0) + self.tolerance

    # Lower bounds.

    def _offer(self, point: Array, found: Nearest) -> bool:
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

    def _settle(self, point: Array) -> None:
        self._offer(point, self.projector.best(point))

    def _ascend(self, points: Array) -> None:
        """Go from a point to its nearest, and from there to where `a` reaches along the normal."""
        limits = common.hasty(self.limits)
        for point in points[: common.rounds(self.limits, len(points))]:
            for left in reversed(range(common.rounds(self.limits, 8 if self.a.dim <= 30 else 2))):
                before, found = self.value, self.projector.rough(point, self.lower)
                gained = self._offer(point, found) and self.value - before > limits.rtol * self.size
                if not (gained and left and found.normal.any()):
                    break
                onward = self.a.reach(found.normal[None], limits)
                if not np.isfinite(onward.lower[0]):
                    break
                point = onward.points[0]

    # Upper bounds.

    def _cap(self, upper: float | Array) -> None:
        self.upper = min(self.upper, float(upper))

    def _vertices(self) -> None:
        """The distance to a convex set is convex, so over a polyhedron it peaks at a vertex.

        It cannot grow along a ray of `b`.
        """
        a, system = self.a, self.b.system
        if a.frame.free.size or not (self.b.is_convex or not a.frame.rank):
            return
        most = self.limits.nodes(_VERTICES if self.projector.is_batched else 16)
        if (found := bodies.generators(a, most)) is None:
            return
        vertices, rays = a.frame.outward(found[0]), found[1] @ a.frame.basis.T
        if not (len(vertices) and a.inside(vertices).all()):
            return
        if self.projector.is_batched:
            points, lower, normals = self.projector.many(vertices)
            row = int(lower.argmax())
            self._offer(vertices[row], Nearest(points[row], float(lower[row]), normals[row]))
        else:
            nearest = [self.projector.best(vertex) for vertex in vertices]
            for vertex, near in zip(vertices, nearest, strict=True):
                self._offer(vertex, near)
            points = np.array([near.point for near in nearest])
        frame = self.b.frame
        if len(rays) and (system is None or product(rays, frame.normals.T, 1e-9).any()):
            return
        for ray in product(rays, frame.inverse.T):
            assert system is not None
            if ray.any() and not escapes(system.normalized(), frame.inward(self.pair[1]), ray):
                return
        self._cap(self.norm(vertices - points).max())

    def _ellipsoid_to_box(self) -> None:
        a, b, factor = self.a, self.b, self.norm.factor
        fits = isinstance(a, Ellipsoid) and bodies.is_bounded(a) and isinstance(b, Parallelotope)
        if not (fits and self.norm.is_round and not b.frame.free.size):
            return
        assert isinstance(b, Parallelotope)
        edges = factor @ b.frame.basis
        axes = np.linalg.qr(edges, mode="complete")[0].T
        extents = axes @ edges
        halves = extents.sum(axis=1)
        if not np.allclose(np.abs(extents).sum(axis=0), lengths(edges.T), rtol=1e-12, atol=0):
            return
        sided = np.pad(b.one_sided, (0, b.dim - b.frame.rank))
        ends = np.array([np.where(sided, np.copysign(np.inf, -halves), -halves), halves * ~sided])
        low, high = np.sort(ends, axis=0) + axes @ factor @ (b.frame.center - a.frame.center)
        if found := secular.farthest_from_box(axes @ factor @ a.frame.basis, low, high):
            self._settle(a.frame.outward(found[0]))
            self._cap(found[1])

    def _match(self) -> None:
        """Between two bodies: no point is farther than from the one with the same coordinates."""
        a, b, factor = self.a, self.b, self.norm.factor
        if not (bodies.is_bounded(a) and bodies.is_bounded(b) and a.frame.rank == b.frame.rank):
            return
        overlap = (factor @ b.frame.basis).T @ factor @ a.frame.basis
        if isinstance(a, Ellipsoid):  # a ball may be turned
            left, _, right = np.linalg.svd(overlap)
            turn = left @ right
        elif isinstance(b, Parallelotope):
            turn = np.diag(np.sign(overlap.diagonal()))
        else:
            return
        moves = replace(a.frame, basis=a.frame.basis - b.frame.basis @ turn)
        body = Ellipsoid.framed(moves) if isinstance(a, Ellipsoid) else Parallelotope(moves)
        self._cap(bodies.farthest(body, b.frame.center, self.norm)[1])

    def _overhang(self) -> None:
        """Toward a parallelotope: clip each of its coordinates, by as much as `a` overhangs.

        For a box in the ∞-norm that is the distance itself.
        """
        b, norm = self.b, self.norm
        if not isinstance(b, Parallelotope):
            return
        frame, factor = b.frame, norm.factor
        normals = np.linalg.solve(frame.normals @ frame.normals.T, frame.normals)
        rows = np.vstack([frame.inverse, frame.normals])
        edges = factor @ np.hstack(
            [frame.basis, (normals - normals @ frame.inverse.T @ frame.basis.T).T]
        )
        if norm.is_round:  # the clip may slide along the free directions
            free = np.linalg.qr(factor @ frame.free)[0]
            edges -= free @ (free.T @ edges)
        flat = np.zeros(len(normals))
        ends = np.concatenate([~b.one_sided, flat, np.where(b.one_sided, np.inf, 1), flat])
        along, bounded = np.vstack([rows, -rows]), np.isfinite(ends)
        along, ends = along[bounded], ends[bounded] + along[bounded] @ frame.center
        weights = np.tile(norm.length(edges.T), 2)[bounded]
        found = common.reach(self.a, along, Limits(self.limits.rtol / 8, 0))
        self._note_ray(along, found)
        for _ in range(0 if norm.is_round or not len(along) else len(along)):
            row = int(((found.upper - ends) * weights).argmax())
            if self.tolerance < found.gap[row] * weights[row] < np.inf:
                found.improve(self.a.reach(along[[row]], common.finer(self.limits)), [row])
            if ((found.upper - ends) * weights).argmax() == row:
                break
        leads = np.where(np.isfinite(found.lower), (found.lower - ends) * weights, -np.inf)
        self._ascend(found.points[[row for row in np.argsort(-leads)[:2] if leads[row] > 0]])
        if np.isfinite(found.upper).all():
            moves = np.zeros(len(bounded))
            moves[bounded] = np.maximum(found.upper - ends, 0)
            above, below = moves.reshape(2, -1)
            box = np.column_stack([edges * (above + below), edges @ (above - below)]) / 2
            box = box[:, box.any(axis=0)]
            self._cap(corners.longest(box)[1] if norm.is_round else np.abs(box).sum(axis=1).max())

    def _branch(self) -> None:
        """Toward a convex set, the distance is the largest difference of support values.

        For any member y of `b`, h_a(c) - c'y is sublinear and lies above that difference.
        """
        a, b, norm = self.a, self.b, self.norm
        if not b.is_convex or a.frame.free.size or a.frame.rank + b.frame.rank > 3 < a.dim:
            return
        axes = np.eye(a.dim)
        if norm.is_round:
            free = np.linalg.qr(norm.factor @ b.frame.free)[0]
            spans = np.column_stack([a.frame.basis, b.frame.basis, np.subtract(*self.pair)])
            spans = unit((norm.factor @ spans).T)
            _, values, axes = np.linalg.svd(spans - spans @ free @ free.T, full_matrices=False)
            axes, b = axes[values > 1e-12], _sliced(b, b)
        if not 0 < len(axes) <= 3 or b.frame.free.size:
            return
        if not np.isfinite(self._probes[1].upper).all():
            return
        if not self.projector.is_batched:
            self._settle(self.pair[0])
        lead, leader = self.value if self.is_guess else self.lower, self.pair[0]

        def probe(weights: Array, cones: Array, accuracy: float) -> tuple[Array, float]:
            nonlocal lead, leader
            along, limits = norm.directions(weights @ axes), common.finer(self.limits, accuracy)
            ours, theirs = (common.reach(s, along, limits) for s in (a, b))
            with np.errstate(invalid="ignore"):
                leads = np.where(np.isfinite(ours.lower), ours.lower - theirs.upper, -np.inf)
            if leads.max() > lead:
                lead, leader = leads.max(), ours.points[leads.argmax()]
                self._offer(leader, self.projector.rough(leader))
            offsets = np.where(np.isnan(theirs.points), self.pair[1], theirs.points) - self.pair[1]
            levels = (ours.upper - along @ self.pair[1])[cones]
            shifted = levels[:, None] - offsets[cones] @ along[cones].mT
            levels = np.minimum(levels.max(axis=1), shifted.max(axis=2).min(axis=1))
            return levels, max(self.target, lead + self.tolerance)

        nodes = self.limits.nodes(_DIRECTIONS[len(axes)] * (1 + 9 * bodies.is_bounded(a)))
        self._cap(directions.maximize(probe, len(axes), nodes, sphere=norm.is_round))
        self._settle(leader)

    def _subdivide(self) -> None:
        a, b = self.a, self.b
        if b.system and len(b.system.forms) == 1 and not len(b.system.rows):
            # Outside the bounded hole of a quadric, the distance is nil.
            hole = bodies.ellipsoid(b.frame, -b.system.forms[0])
            if hole and not bodies.is_bounded(a) and not len(b.frame.normals):
                a = a & hole
        if a.frame.rank > 3 or a.frame.free.size or b.frame.rank + b.frame.free.shape[1] > 3:
            return
        if b.is_convex and self.upper < self.target + 1e-4 * self.size / 2:
            return
        start, empty = (self.pair[0], False) if a is self.a else common.member(a, self.limits)
        if start is None:
            self._cap(0.0 if empty else np.inf)
            return
        pair, floor = (start, self.pair[1]), self.target
        found = subdivision.farthest(a, b, pair, self.norm, self.limits, self.tolerance, floor)
        self._cap(found.upper)
        if self.norm(np.subtract(*found.pair)) > floor - self.tolerance:
            if self.lower <= 0:  # the first pair was only a guess
                self._settle(self.pair[0])
            self._offer(found.pair[0], Nearest(found.pair[1], found.lower, 0 * start))
            if self.norm(np.subtract(*found.pair)) > self.lower + self.tolerance / 2:
                self._settle(found.pair[0])

    def _radii(self) -> None:
        """No point is farther than from one member; or, from an ellipsoid, than from a dilation."""
        a, b, norm = self.a, self.b, self.norm
        middle = a.frame.center if b.inside(a.frame.center[None])[0] else self.pair[1]
        outer = (
            bodies.outlines(a)
            or bodies.fitted(a, norm.factor, middle)
            or bodies.boxed(a, self.limits)
        )
        for body in outer:
            point, bound = bodies.farthest(body, middle, norm)
            self._cap(bound)
            if body is a:
                self._ascend(point[None])
            if isinstance(b, Ellipsoid) and bodies.is_bounded(b) and b.frame.rank == b.dim:
                point, scale = bodies.farthest(body, b.frame.center, Norm(b.frame.inverse))
                self._cap(max(scale - 1, 0) * bodies.farthest(b, b.frame.center, norm)[1])
                if body is a:
                    self._ascend(point[None])


def _sliced(a: Set, b: Set) -> Set:
    """A cross-section of `a`, if moving along its free directions changes no distance to `b`."""
    free, frame = a.frame.free, b.frame
    if not free.size or product(np.vstack([frame.inverse, frame.normals]), free, 1e-10).any():
        return a
    lifted = a.frame.basis @ a.frame.inverse
    return a.image(lifted, a.frame.center - lifted @ a.frame.center, None)


def _is_copy(a: Set, b: Set) -> bool:
    """Whether two sets are described alike, but for the centres of their frames."""
    if a is b or a.frame.rank > 30 or not (a.system and b.system):
        return a is b
    ours, theirs = (
        (s.frame.basis, s.frame.free, system.forms, system.rows, system.low, system.high)
        for s, system in ((a, a.system), (b, b.system))
    )
    return all(map(np.array_equal, ours, theirs))
