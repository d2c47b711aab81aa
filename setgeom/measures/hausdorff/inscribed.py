"""Bounds in any dimension, from bodies around the first set to convex sets within the second."""

from collections.abc import Iterator

import numpy as np

from setgeom.measures import bodies, common, enclosures
from setgeom.measures.distance.projector import Nearest
from setgeom.measures.hausdorff import cells, maps
from setgeom.measures.hausdorff.cover import cover
from setgeom.measures.hausdorff.directed import Directed
from setgeom.measures.hausdorff.radii import toward_ellipsoid
from setgeom.measures.hausdorff.source import Ceiling
from setgeom.sets.base import Set
from setgeom.solvers.bounds import refuted
from setgeom.solvers.tolerance import OVERSHOOT, roundoff

_TANGENTS = 3
"""How many convex subsets are tried for the whole of the first set."""
_INSCRIBED = 6
"""How many ellipsoids are tried in a hole."""


def prove(way: Directed) -> Iterator[None]:
    """A point is as far from a set as from its solid, unless it lies in the hole.

    It pauses after the first bound, which is most of what there is to gain.
    """
    a, b = way.a, way.b
    if a.frame.free.size or not a.frame.rank or not (b.frame.rank == b.dim or bodies.of(b)):
        return
    solid, hole = enclosures.hollow(b)
    if not (enclosures.inscribed(solid, way.anchor) and (way.source.bodies or way.source.boxes)):
        return
    way.flip()
    if (depth := _depth(way, hole) if hole else 0.0) == np.inf:
        return
    way.floor, before = max(way.floor, depth), way.upper
    for count, found in enumerate(filter(None, _ceilings(way, solid))):
        way.cap(max(found.upper, depth))
        if way.upper > way.target:
            way.consider(way.follow(found.lead))
        if way.is_open and not count:
            yield
        if not way.is_open:
            break
    if way.value > way.target:
        way.settle(way.pair[0])
    if refuted(way.upper, way.lower, way.tolerance + OVERSHOOT * way.size):
        way.upper = before
    # The pair's second point need not be the nearest.
    way.upper = min(before, max(way.upper, way.value))


def _ceilings(way: Directed, solid: Set) -> Iterator[Ceiling | None]:
    """Bounds on the distance to a solid. Each may use the best pair that the last one led to."""
    source, touches = way.source, [way.anchor]
    scanned = bodies.kind(solid) is bodies.Round and way.norm.is_round
    if not (scanned and source.bodies):
        source.add_boxes()
    for _ in range(common.rounds(way.limits, _TANGENTS)):
        if not (inner := enclosures.inscribed(solid, np.mean(touches, axis=0))):
            return
        ball, goal = bodies.of(inner), way.goal
        if isinstance(ball, bodies.Round) and way.norm.is_round and ball.basis.any():
            yield toward_ellipsoid(way, source, ball, way.target)
        elif inner.frame.rank == inner.dim:
            yield maps.into_convex(way, inner)
        tightened = len(touches) == 1 and source.tighten(way.pair[0])
        if solid.is_convex and way.lower <= goal and not tightened:
            break
        touches.append(way.pair[1])
    for body in source.bodies:
        if body.order != 2:
            yield cells.corners(way, body, solid)
        elif scanned:
            continue
        elif solid.form and (lining := solid.form.lining):
            yield maps.by_erosion(way, body, solid.chart, lining)
        elif (inner := enclosures.inscribed(solid, way.pair[1])) and inner.system:
            yield maps.by_erosion(way, body, inner.frame, inner.system)
    yield cover(way, solid)
    yield cells.slices(way, solid)


def _depth(way: Directed, hole: Set) -> float:
    """Bound how deep a point of a convex hole can lie, by half of a width of the hole.

    The centre of an ellipsoid in the hole is as deep as its least radius, whose axis is narrow.
    """
    norm, limits = way.norm, common.hasty(way.limits)
    across = norm.directions(np.ones(hole.dim))
    ends = hole.reach(np.array([across, -across]), limits)
    if (depth := float(ends.upper.sum()) / 2) <= way.target:
        return depth
    touch, radius, found = ends.points.mean(axis=0), 0.0, None
    for _ in range(_INSCRIBED if np.isfinite(touch).all() else 0):
        if not (ball := enclosures.inscribed_ball(hole, touch)):
            break
        axes, radii, places = ball.principal(norm)
        sides = ball.center + np.outer([1, -1], ball.basis @ places[-1])
        touch = sides[hole.excess(sides).max(axis=1).argmin()]  # where there is room to grow
        if (least := radii[-1] - roundoff(2 * hole.dim) * radii[0]) > radius:
            radius, across, found = least, norm.directions(axes[:, -1]), (ball.center, touch)
    if found and way.a.inside(found[0][None])[0]:
        # The other norms are at least the Euclidean one, over √d for the ∞-norm.
        lower = radius / (hole.dim**0.5 if norm.order == np.inf else 1)
        way.offer(found[0], Nearest(way.projector.rough(found[1]).point, lower, across))
    narrow = hole.reach(np.array([across, -across]), limits)
    return min(depth, float(narrow.upper.sum()) / 2)
