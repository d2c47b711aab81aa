"""Bounds in any dimension, from bodies around the first set to convex sets within the second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array
from setgeom.measures import bodies, common, enclosures
from setgeom.measures.distance.projector import Nearest, Projector
from setgeom.measures.hausdorff import maps
from setgeom.measures.hausdorff.directed import Directed
from setgeom.measures.hausdorff.radii import toward_ellipsoid
from setgeom.measures.hausdorff.source import Ceiling
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.quadratic.corners import signs
from setgeom.solvers.tolerance import roundoff
from setgeom.solvers.tree import Boxes, branch_and_bound

_TANGENTS = 3
"""How many convex subsets are tried for the whole of the first set."""
_INSCRIBED = 6
"""How many ellipsoids are tried in a hole."""
_CELLS, _CLOSED, _SOLVED = 128, 2**16, 2**10
"""The most cells of a parallelotope, and of their vertices: toward an ellipsoid, and otherwise."""


def sandwich(way: Directed) -> None:
    """A point is as far from a set as from its solid, unless it lies in the hole."""
    if way.a.frame.free.size or not (way.b.frame.rank == way.b.dim or bodies.of(way.b)):
        return
    solid, hole = enclosures.hollow(way.b)
    if not (way.source.bodies or way.source.boxes) or not (hole or _subset(solid, way.anchor)):
        return
    way.flip()
    depth = _depth(way, hole) if hole else 0.0
    way.floor, upper = max(way.floor, depth), way.upper
    for found in filter(None, _ceilings(way, solid)):
        if (upper := min(upper, found.upper)) > way.target:
            way.consider(way.follow(found.lead))
        if upper <= way.target:
            break
    if way.value > way.target:
        way.settle(way.pair[0])
    way.cap(max(upper, depth, way.value))  # the pair's second point need not be the nearest


def _subset(solid: Set, touch: Array) -> Set | None:
    return solid if solid.system and solid.is_convex else enclosures.inscribed(solid, touch)


def _ceilings(way: Directed, solid: Set) -> Iterator[Ceiling | None]:
    """Bounds on the distance to a solid. Each may use the best pair that the last one led to."""
    source, touches = way.source, [way.anchor]
    scanned = bodies.kind(solid) is bodies.Round and way.norm.is_round
    if not (scanned and source.bodies):
        source.add_boxes()
    for _ in range(common.rounds(way.limits, _TANGENTS)):
        if not (inner := _subset(solid, np.mean(touches, axis=0))):
            return
        ball, goal = bodies.of(inner), way.goal
        if ball and ball.order == 2 and way.norm.is_round and ball.basis.any():
            yield toward_ellipsoid(way, ball)
        elif inner.frame.rank == inner.dim:
            yield maps.into_convex(way, inner)
        tightened = len(touches) == 1 and source.tighten(way.pair[0])
        if solid.is_convex and way.lower <= goal and not tightened:
            break
        touches.append(way.pair[1])
    for body in source.bodies:
        if body.order != 2:
            yield _corners(way, body, solid)
        elif scanned:
            continue
        elif solid.form and (lining := solid.form.lining):
            yield maps.by_erosion(way, body, solid.chart, lining)
        elif (inner := _subset(solid, way.pair[1])) and inner.system:
            yield maps.by_erosion(way, body, inner.frame, inner.system)


@dataclass(eq=False)
class _Cells(Boxes):
    """Boxes in a parallelotope's coordinates, each with the point at which its subset touches."""

    touches: Array


def _corners(way: Directed, body: bodies.Body, solid: Set) -> Ceiling | None:
    """Cut a parallelotope into cells. Each is farthest from a convex subset at a vertex.

    The halves of a cell get a subset that touches the solid nearer to that cell's far vertices.
    """
    rank, norm, first = body.basis.shape[1], way.norm, _subset(solid, way.anchor)
    if not (first and rank) or 2**rank > bodies.VERTICES:
        return None
    corners, bounds, tried = signs(rank), Bounds.unknown(1, rank), set()
    worst, lead = way.pair[0], norm.tangents(np.subtract(*way.pair))

    def examine(cells: _Cells) -> Array:
        nonlocal worst, lead
        uppers = np.full(len(cells), np.inf)
        for row, touch in enumerate(cells.touches):
            inner = _subset(solid, touch)
            if not inner or (start := common.member(inner, way.limits)[0]) is None:
                continue
            places = cells.centers[row] + corners * cells.radii[row]
            vertices = body.center + places @ body.basis.T
            points, _, normals = Projector(inner, start, norm, way.limits).many(vertices)
            apart = norm(vertices - points)
            uppers[row], weights = apart.max(), (apart - way.target).clip(0)
            if weights.any():
                touch += (weights @ points / weights.sum() - touch) / 2
                if uppers[row] >= uppers[: row + 1].max():
                    worst, lead = vertices[apart.argmax()], normals[apart.argmax()]
        if (corner := (lead @ body.basis > 0).tobytes()) not in tried:
            tried.add(corner)
            way.follow(lead)
        return uppers

    closed = bodies.kind(first) is bodies.Round and norm.is_round
    nodes = min(_CELLS, (_CLOSED if closed else _SOLVED) / len(corners))
    whole = np.zeros(1, dtype=int), np.zeros((1, rank)), np.ones((1, rank))
    branch_and_bound(
        _Cells(*whole, way.anchor[None].copy()),
        examine,
        bounds,
        Limits(max_nodes=0) if solid.is_convex else way.limits,
        nodes=nodes,
        target=lambda _: way.target,
        wave=4,
    )
    way.consider(worst[None])
    return Ceiling(float(bounds.upper[0]), lead)


def _depth(way: Directed, hole: Set) -> float:
    """Bound how deep a point of a convex hole can lie, by half of a width of the hole.

    The centre of an ellipsoid in the hole is as deep as its least radius, whose axis is narrow.
    """
    norm, limits = way.norm, common.hasty(way.limits)
    across = norm.directions(np.ones(hole.dim))
    ends = hole.reach(np.array([across, -across]), limits)
    touch, radius, found = ends.points.mean(axis=0), 0.0, None
    for _ in range(_INSCRIBED if np.isfinite(touch).all() else 0):
        inner = enclosures.inscribed(hole, touch)
        if not (inner and (ball := bodies.of(inner)) and ball.basis.shape[1] == hole.dim):
            break
        axes, radii, places = np.linalg.svd(norm.factor @ ball.basis)
        sides = ball.center + np.outer([1, -1], ball.basis @ places[-1])
        touch = sides[hole.excess(sides).max(axis=1).argmin()]  # where there is room to grow
        if (least := radii[-1] - roundoff(2 * hole.dim) * radii[0]) > radius:
            radius, across, found = least, norm.directions(axes[:, -1]), (ball.center, touch)
    if found and way.a.inside(found[0][None])[0]:
        # The other norms are at least the Euclidean one, over √d for the ∞-norm.
        lower = radius / (hole.dim**0.5 if norm.order == np.inf else 1)
        way.offer(found[0], Nearest(way.projector.rough(found[1]).point, lower, across))
    narrow = hole.reach(np.array([across, -across]), limits)
    return float(min(ends.upper.sum(), narrow.upper.sum())) / 2
