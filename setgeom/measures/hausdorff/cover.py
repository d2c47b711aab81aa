"""From an ellipsoid to a solid with a dent, in a round norm.

A point is within δ of the solid if erosion by δ takes it into the lining, or if it lies in an
inscribed ellipsoid that has grown by δ. Erosion serves all of the body but a small part in the
dent, and the ellipsoids are placed there one by one.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.measures import bodies, enclosures
from setgeom.measures.hausdorff.directed import Directed
from setgeom.measures.hausdorff.maps import eroded
from setgeom.measures.hausdorff.source import Ceiling
from setgeom.sets.base import Set
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic import secular
from setgeom.solvers.quadratic.containment import uncovered
from setgeom.solvers.tolerance import roundoff

_DEPTHS, _STEPS, _COVERED = 12, 8, 30
"""The most depths that are tried, the most steps toward a nearest member, and the highest rank."""
_NEAR = 0.01
"""The share by which a depth passes the largest distance seen."""
_DISTANCE = attrgetter("distance")


class _Patch(NamedTuple):
    """An ellipsoid in the solid, with its nearest member to a point and the normal there."""

    ball: bodies.Body
    touch: Array
    normal: Array
    distance: float

    @classmethod
    def toward(cls, way: Directed, ball: bodies.Body, point: Array) -> "_Patch":
        image = way.norm.factor @ (point - ball.center)
        places, normals = secular.nearest(ball.principal(way.norm), image[None])
        touch = ball.center + ball.basis @ places[0]
        return cls(ball, touch, unit(normals[0]), float(way.norm(point - touch)))

    def grown(self, body: bodies.Body, norm: Norm, depth: float) -> Array:
        """In a body's coordinates, the form of an ellipsoid within `depth` of this one.

        (M + δO)p is within δ of Mp for any rotation O. This one loses nothing along the normal.
        """
        axes, radii, _ = self.ball.principal(norm)
        shape, eye = axes * radii @ axes.T, np.eye(len(axes))
        place = unit(shape @ self.normal)
        first, second = (eye - 2 * np.outer(v, v) for v in (place, unit(place + self.normal)))
        shape += depth * second @ first
        moves = norm.factor @ np.column_stack([body.basis, body.center - self.ball.center])
        image = np.linalg.solve(shape, moves)
        form = image.T @ image
        # Rounding in the shape, the solution and its square, each a sum of d terms, and in moves.
        form += roundoff(8 * len(eye)) * np.linalg.cond(shape) * form.trace() * np.eye(len(form))
        form[-1, -1] -= 1
        return form


def cover(way: Directed, solid: Set) -> Ceiling | None:
    """Search for the least δ that can be proved, if the bound so far leaves a gap."""
    body, norm, low = bodies.of(way.a), way.norm, max(way.target, way.value)
    if not (isinstance(body, bodies.Round) and norm.is_round and way.a.dim <= _COVERED):
        return None
    if not low * (1 + 3 * _NEAR) < way.upper < np.inf or solid.is_convex or not solid.form:
        return None
    if not (lining := solid.form.lining) or len(lining.rows):
        return None
    worst, high, depth, misses = way.pair[0], way.upper, low * (1 + _NEAR), 0
    if not (first := _patch(way, solid, worst, [])):
        return None
    patches, farthest = [first], first.distance
    for _ in range(_DEPTHS):
        guess = eroded(body, norm, depth)
        system = lining.substitute(solid.chart.transition(body.center, guess.matrix @ body.basis))
        grown = np.array([patch.grown(body, norm, depth) for patch in patches])
        if (places := uncovered(system.forms, grown)) is None:
            high, misses = max(depth, guess.move(way).upper), 0
            depth = (low + high) / 2
        else:
            for point in body.center + places @ body.basis.T:
                if patch := _patch(way, solid, point, patches):
                    patches.append(patch)
                    if patch.distance > farthest:
                        worst, farthest = point, patch.distance
            misses += farthest < depth
            if misses > 2:  # the bound is what falls short, and not the patches
                low, depth = depth, (2 * depth + high) / 3
            depth = max(depth, (low := max(low, farthest)) * (1 + _NEAR))
        if high <= low * (1 + 2 * _NEAR):
            break
    way.consider(worst[None])
    return Ceiling(high, way.normal)


def _patch(way: Directed, solid: Set, point: Array, known: list[_Patch]) -> _Patch | None:
    """The nearest patch that is found. Each step takes the one that is tight at the last `touch`.

    The opposite wall of a dent may be nearer, so a second walk starts there.
    """
    found = [_Patch.toward(way, patch.ball, point) for patch in known]
    nearest = min(found, key=_DISTANCE).touch if found else way.pair[1]
    for touch in nearest, 2 * point - nearest:
        before = np.inf
        for _ in range(_STEPS):
            if not (ball := enclosures.inscribed_ball(solid, touch)):
                break
            found.append(patch := _Patch.toward(way, ball, point))
            if patch.distance >= before * (1 - _NEAR / 10):
                break
            before, touch = patch.distance, patch.touch
    return min(found, key=_DISTANCE, default=None)
