"""Upper bounds on a directed Hausdorff distance. Each does nothing where it does not apply."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import bodies, common, enclosures, nesting, subdivision
from setgeom.measures.distance.projector import Nearest
from setgeom.measures.hausdorff import inscribed
from setgeom.measures.hausdorff.directed import Directed, probe, sliced
from setgeom.sets.algebra import Hull
from setgeom.sets.base import Set, Sum
from setgeom.sets.parallelotope import Box
from setgeom.solvers import directions
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import measured
from setgeom.solvers.linalg import product
from setgeom.solvers.quadratic import corners, secular
from setgeom.solvers.quadratic.unbounded import escapes
from setgeom.solvers.tolerance import CANCELLED, STRICT, roundoff

_DIRECTIONS = (0, 2, 2_000, 8_000)
"""By rank, how many directions the search over all directions may try."""


def prove(ways: list[Directed], floor: float, tolerance: float) -> None:
    """Bring the largest bound of some ways down to `floor` or to their largest lower one.

    Each way first gets a fair bound. Then the loosest goes on, and sets the mark for the others.
    """
    proofs = {way: _prove(way) for way in ways}
    for way in sorted(ways, key=lambda way: -way.value):
        way.tolerance, way.floor = tolerance, max(floor, *(other.lower for other in ways))
        next(proofs[way], None)
        if way.ray is not None:
            return
    enough = 0.0
    for way in sorted(ways, key=lambda way: -way.upper):
        way.enough, way.floor = enough, max(way.floor, *(other.lower for other in ways))
        next(proofs[way], None)
        enough = np.inf if way.ray is not None else max(enough, way.upper)


def _prove(way: Directed) -> Iterator[None]:
    """Try each method until one closes the gap. There is at most one pause, at a fair bound."""
    # In a round norm and many dimensions, the overhangs are dear and seldom the best bound.
    late = way.norm.is_round and way.a.frame.rank > 3 and way.a.enclosure is not None
    exact = _pieces, _vertices, _ellipsoid_to_box, _match, _terms
    for method in *exact, *[_overhang] * (not late), _branch, _subdivide, _radii:
        if way.is_open:
            method(way)
    if way.is_open:
        yield from inscribed.prove(way)
    if way.is_open and late:
        _overhang(way)
    if way.value > way.target:
        way.settle(way.pair[0])


def _pieces(way: Directed) -> None:
    """A union is as far as its farthest piece. Toward one, any piece gives a bound.

    Toward a convex set the distance is convex, so a hull is as far as what it is the hull of.
    """
    a = way.a.base if isinstance(way.a, Hull) and way.b.is_convex else way.a
    if len(a.pieces) > 1:
        way.cap(max(_between(way, piece, way.b) for piece in a.pieces))
    elif len(way.b.pieces) > 1:
        way.cap(max(min(_between(way, way.a, piece) for piece in way.b.pieces), way.value))


def _between(way: Directed, a: Set, b: Set) -> float:
    """A bound from a piece of one set to a piece of the other, whose worst point is offered."""
    upper, point = _apart(way, a, b, way.target - way.tolerance)
    if point is not None:
        way.settle(point)
    return upper


def _terms(way: Directed) -> None:
    """Sums are no farther apart than their terms together, and a missing term is the origin.

    Terms are shifted onto each other, and the whole of the shifts goes to the worst match.
    """
    from scipy.optimize import linear_sum_assignment

    a, b = way.a, way.b
    if not any(isinstance(s, Sum) for s in (a, b)) or b.is_convex and a.dim < len(_DIRECTIONS):
        return  # or else the search over all directions does better
    origin = [Box(np.zeros(a.dim), 0)]
    ours, theirs = ([*nesting.terms(s)] for s in (a, b))
    count = max(len(ours), len(theirs))
    ours, theirs = ((terms + origin * count)[:count] for terms in (ours, theirs))
    along = way.probes[0]
    widths = [[_widths(term, along) for term in terms] for terms in (ours, theirs)]
    if not np.isfinite(widths).all():
        return
    mismatch = np.abs(np.array(widths[0])[:, None] - widths[1]).sum(axis=2)
    matches = sorted(zip(*linear_sum_assignment(mismatch), strict=True), key=mismatch.__getitem__)
    shifts = np.array([theirs[j].frame.center - ours[i].frame.center for i, j in matches])
    shifts[-1] = -shifts[:-1].sum(axis=0)
    found = (
        _apart(way, ours[i] + shift if shift.any() else ours[i], theirs[j], 0.0)
        for (i, j), shift in zip(matches, shifts, strict=True)
    )
    uppers, points = zip(*found, strict=True)
    sizes = np.abs([term.frame.center for term in ours + theirs]).sum(axis=0)
    way.cap(sum(uppers) + roundoff(2 * count) * way.norm.length(np.abs(way.norm.factor) @ sizes))
    if way.upper > way.target and all(point is not None for point in points):
        way.settle(np.sum(np.array(points), axis=0))


def _widths(s: Set, along: Array) -> Array:
    """How far a set reaches beyond its centre, by which like terms are recognised."""
    return s.reach(along, common.COARSE).lower - along @ s.frame.center


def _apart(way: Directed, a: Set, b: Set, floor: float) -> tuple[float, Array | None]:
    """A bound from one set to another, which need not come below `floor`, and the worst point."""
    (first, is_empty), (second, _) = (common.member(s, way.limits) for s in (a, b))
    if first is None or second is None:
        return 0.0 if is_empty else np.inf, None
    pair, norm, limits = (first, second), way.norm, way.limits
    part = Directed(a, b, pair, probe(a, b, pair, True, norm, limits), norm, limits)
    part.escape()
    if part.ray is not None:
        return np.inf, None
    part.explore()
    prove([part], floor, way.tolerance)
    return part.upper if part.ray is None else np.inf, part.pair[0]


def _vertices(way: Directed) -> None:
    """The distance to a convex set is convex, so over a polyhedron it peaks at a vertex.

    It cannot grow along a ray of `b`.
    """
    a, system = way.a, way.b.system
    if a.frame.free.size or not (way.b.is_convex or not a.frame.rank):
        return
    most = way.limits.nodes(bodies.VERTICES if way.projector.is_batched else 16)
    if (found := bodies.generators(a, most)) is None:
        return
    vertices, rays = found
    if way.projector.is_batched:
        points = way.offer_farthest(vertices)
    else:
        nearest = [way.projector.best(vertex) for vertex in vertices]
        for vertex, near in zip(vertices, nearest, strict=True):
            way.offer(vertex, near)
        points = np.array([near.point for near in nearest])
    frame = way.b.frame
    if len(rays) and (system is None or product(rays, frame.normals.T, STRICT).any()):
        return
    for ray in product(rays, frame.inverse.T):
        assert system is not None
        if ray.any() and not escapes(system.normalized(), frame.inward(way.pair[1]), ray):
            return
    way.cap(way.norm(vertices - points).max())


def _ellipsoid_to_box(way: Directed) -> None:
    """Toward a parallelotope whose edges are orthogonal in the norm, by a secular equation."""
    a, b, factor = way.a, way.b, way.norm.factor
    fits = bodies.kind(a) is bodies.Round and bodies.kind(b) is bodies.Square
    if not (fits and way.norm.is_round) or a.frame.free.size or b.frame.free.size:
        return
    edges = factor @ b.frame.basis
    axes = np.linalg.qr(edges, mode="complete")[0].T
    extents = axes @ edges
    halves = extents.sum(axis=1)
    if not np.allclose(np.abs(extents).sum(axis=0), lengths(edges.T), rtol=CANCELLED, atol=0):
        return
    sided = np.pad(bodies.one_sided(b), (0, b.dim - b.frame.rank))
    ends = np.array([np.where(sided, np.copysign(np.inf, -halves), -halves), halves * ~sided])
    low, high = np.sort(ends, axis=0) + axes @ factor @ (b.frame.center - a.frame.center)
    if found := secular.farthest_from_box(axes @ factor @ a.frame.basis, low, high):
        way.settle(a.frame.outward(found[0]))
        way.cap(found[1])


def _match(way: Directed) -> None:
    """Between two bodies: no point is farther than from the one with the same coordinates."""
    a, b, factor = bodies.of(way.a), bodies.of(way.b), way.norm.factor
    # The coordinates of `a` must be those of a member of `b`, and the ball lies in the cube.
    if not (a and b and a.basis.shape == b.basis.shape and a.order <= b.order):
        return
    overlap = (factor @ b.basis).T @ factor @ a.basis
    if a.order == 2:  # a ball may be turned
        left, _, right = np.linalg.svd(overlap)
        turn = left @ right
    else:
        turn = np.diag(np.sign(overlap.diagonal()))
    way.cap(replace(a, basis=a.basis - b.basis @ turn).farthest(b.center, way.norm)[1])


def _overhang(way: Directed) -> None:
    """Toward a parallelotope: clip each of its coordinates, by as much as `a` overhangs.

    For a box in the ∞-norm that is the distance itself.
    """
    b, norm = way.b, way.norm
    if bodies.kind(b) is not bodies.Square:
        return
    frame, factor, sided = b.frame, norm.factor, bodies.one_sided(b)
    rows, normals = frame.blind(np.vstack([frame.inverse, frame.normals])), frame.normals
    if len(normals):  # the moves that change one row each
        normals = measured(normals, np.zeros(len(normals))).basis.T
        if len(normals) < len(frame.normals):
            return
    normals = normals - normals @ frame.inverse.T @ frame.basis.T
    edges = factor @ np.hstack([frame.basis, normals.T])
    if norm.is_round:  # the clip may slide along the free directions
        free = np.linalg.qr(factor @ frame.free)[0]
        edges -= free @ (free.T @ edges)
    flat = np.zeros(len(normals))
    ends = np.concatenate([~sided, flat, np.where(sided, np.inf, 1), flat])
    along, bounded = np.vstack([rows, -rows]), np.isfinite(ends)
    along, ends = along[bounded], ends[bounded] + along[bounded] @ frame.center
    weights = np.tile(norm.length(edges.T), 2)[bounded]

    def clip(reaches: Array) -> float:
        moves = np.zeros(len(bounded))
        moves[bounded] = np.maximum(reaches - ends, 0)
        above, below = moves.reshape(2, -1)
        box = np.column_stack([edges * (above + below), edges @ (above - below)]) / 2
        box = box[:, box.any(axis=0)]
        return float(
            corners.longest(box)[1] if norm.is_round else norm.length(abs(box).sum(axis=1))
        )

    def ascend(found: Bounds) -> None:
        leads = np.where(np.isfinite(found.lower), (found.lower - ends) * weights, -np.inf)
        way.ascend(found.points[[row for row in np.argsort(-leads)[:2] if leads[row] > 0]])

    if way.upper < np.inf and norm.is_round:  # see first whether there is much to gain
        found, worth = common.reach(way.a, along, common.COARSE), 0.9 * way.upper + way.target / 10
        if (found.lower < np.inf).all() and clip(found.lower) > worth:
            ascend(found)
            return
    found = common.reach(way.a, along, limits := Limits(way.limits.rtol / 8, 0))
    if len(endless := along[found.lower == np.inf]):  # a slice's ray may be mere rounding
        way.note_ray(endless, common.reach(way.whole, endless, limits))
    for _ in range(0 if norm.is_round or not len(along) else len(along)):
        row = int(((found.upper - ends) * weights).argmax())
        if way.tolerance < found.gap[row] * weights[row] < np.inf:
            found.improve(way.a.reach(along[[row]], common.finer(way.limits)), [row])
        if ((found.upper - ends) * weights).argmax() == row:
            break
    ascend(found)
    if np.isfinite(found.upper).all():
        way.cap(clip(found.upper))


def _branch(way: Directed) -> None:
    """Toward a convex set, the distance is the largest difference of support values.

    For any member y of `b`, h_a(c) - c'y is sublinear and lies above that difference.
    """
    a, b, norm = way.a, way.b, way.norm
    if not b.is_convex or a.frame.free.size or a.frame.rank + b.frame.rank > 3 < a.dim:
        return
    if norm.order == 1:  # the search knows the unit spheres of the other two norms' duals
        return
    axes = np.eye(a.dim)
    if norm.is_round:
        free = np.linalg.qr(norm.factor @ b.frame.free)[0]
        spans = np.column_stack([a.frame.basis, b.frame.basis, np.subtract(*way.pair)])
        spans = unit((norm.factor @ spans).T)
        _, values, axes = np.linalg.svd(spans - spans @ free @ free.T, full_matrices=False)
        axes, b = axes[values > CANCELLED], sliced(b, b)
    if not 0 < len(axes) <= 3 or b.frame.free.size:
        return
    if not np.isfinite(way.probes[1].upper).all():
        return
    if not way.projector.is_batched:
        way.settle(way.pair[0])
    lead, leader = way.value if way.is_guess else way.lower, way.pair[0]

    def probe(weights: Array, cones: Array, accuracy: float) -> tuple[Array, float]:
        nonlocal lead, leader
        along, limits = norm.directions(weights @ axes), common.finer(way.limits, accuracy)
        ours, theirs = (common.reach(s, along, limits) for s in (a, b))
        with np.errstate(invalid="ignore"):
            leads = np.where(np.isfinite(ours.lower), ours.lower - theirs.upper, -np.inf)
        if leads.max() > lead:
            lead, leader = leads.max(), ours.points[leads.argmax()]
            way.offer(leader, way.projector.rough(leader))
        offsets = np.where(np.isnan(theirs.points), way.pair[1], theirs.points) - way.pair[1]
        levels = (ours.upper - along @ way.pair[1])[cones]
        shifted = levels[:, None] - offsets[cones] @ along[cones].mT
        levels = np.minimum(levels.max(axis=1), shifted.max(axis=2).min(axis=1))
        return levels, max(way.target, lead + way.tolerance)

    count = _DIRECTIONS[len(axes)] * (1 + 9 * bool(bodies.of(a)))
    nodes = way.limits.nodes(common.affordable(count, a, b))
    way.cap(directions.maximize(probe, len(axes), nodes, sphere=norm.is_round))
    way.settle(leader)


def _subdivide(way: Directed) -> None:
    a, b = way.a, way.b
    if b.system and common.is_quadric(b):
        # Outside the bounded hole of a quadric, the distance is nil.
        hole = enclosures.ellipsoid(b.frame, -b.system.forms[0])
        if hole and not bodies.of(a) and not len(b.frame.normals):
            a = a & hole
    if a.frame.rank > 3 or a.frame.free.size or b.frame.rank + b.frame.free.shape[1] > 3:
        return
    hopeless = a.is_costly and (way.probes[1].gap == np.inf).all()
    if b.is_convex and (hopeless or way.upper < way.target + common.GUIDING * way.size / 2):
        return
    start, empty = (way.pair[0], False) if a is way.a else common.member(a, way.limits)
    if start is None:
        way.cap(0.0 if empty else np.inf)
        return
    pair, norm, floor = (start, way.pair[1]), way.norm, way.target
    pair, lower, upper = subdivision.farthest(a, b, pair, norm, way.limits, way.tolerance, floor)
    way.cap(upper)
    if (value := norm(np.subtract(*pair))) > floor - way.tolerance:
        if way.lower <= 0:  # the first pair was only a guess
            way.settle(way.pair[0])
        way.offer(pair[0], Nearest(pair[1], lower, 0 * start))
        if value > way.lower + way.tolerance / 2:
            way.settle(pair[0])


def _radii(way: Directed) -> None:
    """No point is farther than from one member."""
    a, b, norm = way.a, way.b, way.norm
    middle = a.frame.center if b.inside(a.frame.center[None])[0] else way.pair[1]
    for body in way.source.bodies or way.source.boxes:
        point, bound = body.farthest(middle, norm)
        way.cap(bound)
        if bodies.of(a):
            way.ascend(point[None])
