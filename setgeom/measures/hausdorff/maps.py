"""Affine maps that take one set into another. No point is farther from that set than it is moved.

The maps are guesses, and only `_share` and `protrusion` prove where they lead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.measures import bodies, enclosures
from setgeom.measures.hausdorff.directed import Directed
from setgeom.measures.hausdorff.source import Ceiling, least
from setgeom.sets.base import Set
from setgeom.solvers.frame import Frame
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic.containment import protrusion
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import roundoff

_BISECTIONS = 9


class Map(NamedTuple):
    """The map x -> image + matrix @ (x - body.center), on a body that holds the source."""

    body: bodies.Body
    matrix: Array
    image: Array

    def move(self, way: Directed, goal: float = np.inf) -> Ceiling:
        """The farthest that a member of the source is moved."""
        return way.source.longest(*self.motion(way.norm), goal)

    def motion(self, norm: Norm) -> tuple[Norm, Array, Array]:
        """The length of each point's move, as `Source.longest` takes it."""
        factor, center = norm.factor, self.body.center
        moved = Norm(factor - factor @ self.matrix, norm.order)
        return moved, center, factor @ (center - self.image)


def into_convex(way: Directed, b: Set) -> Ceiling | None:
    """The best of some maps into a set of half-spaces and ellipsoids."""
    frame, system = b.frame, b.system
    assert system is not None
    found = [enclosures.ellipsoid(frame, form) for form in system.forms]
    balls = [ball.frame for ball in found if ball]
    hubs = np.array([*(ball.center for ball in balls), frame.center, way.anchor])
    hubs = hubs[(system.excess(frame.inward(hubs)) < -way.b.tolerance).all(axis=1)]
    if len(balls) < len(found) or not len(hubs):
        return None
    source, motions, rows = way.source, [], system.rows @ frame.inverse
    room = np.array([system.low, system.high]) - system.rows @ frame.inward(hubs[0])
    for body in source.bodies:
        guesses = _guesses(way, body, b, balls, hubs[0])
        if bodies.kind(b) is bodies.Square:
            guesses = (clipped for guess in guesses for clipped in _clipped(guess, frame))
        for guess in guesses:
            share = _share(way, guess, Quadratics.linear(rows, *room), balls, hubs[0])
            image = hubs[0] + share * (guess.image - hubs[0])
            motions.append(Map(body, share * guess.matrix, image).motion(way.norm))
    hopes = np.array([source.glances(*motion).min() for motion in motions])
    best, index = least(hopes, lambda index: source.longest(*motions[index]), way.target)
    return source.longest(*motions[index], way.target, best)


def _guesses(
    way: Directed, body: bodies.Body, b: Set, balls: list[Frame], hub: Array
) -> Iterator[Map]:
    """Edges to edges, an erosion, the projection on each ellipsoid, and two copies."""
    eye, factor, frame = np.eye(b.dim), way.norm.factor, b.frame
    if body.order == 2:
        yield eroded(body, way.norm, way.target)
    elif bodies.kind(b) is bodies.Square and body.basis.shape == eye.shape:
        from scipy.optimize import linear_sum_assignment

        overlap = frame.inverse @ body.basis
        cosines = overlap / nonzero(lengths(overlap))[:, None]
        paired = eye[linear_sum_assignment(np.abs(cosines), maximize=True)[1]]
        paired *= np.sign(overlap) * np.abs(overlap).sum(axis=1, keepdims=True)
        yield Map(body, frame.basis @ paired @ np.linalg.pinv(body.basis), body.center)
    for ball in balls:  # with the multiplier of the best pair
        metric, edges = factor.T @ factor, factor @ ball.basis
        weight = lengths(factor @ np.subtract(*way.pair) @ edges)
        matrix = np.linalg.solve(metric + weight * ball.inverse.T @ ball.inverse, metric)
        yield Map(body, matrix, ball.center + matrix @ (body.center - ball.center))
    yield Map(body, eye, body.center)
    if not (bodies.kind(b) is bodies.Square and b.inside(body.center[None])[0]):
        yield Map(body, eye, hub)  # or else clipping finds a better centre


def _clipped(guess: Map, frame: Frame) -> Iterator[Map]:
    """Squeeze each coordinate of the image into the frame's cube: by its ends, or evenly."""
    inward = frame.inverse @ guess.matrix
    half, middle = guess.body.reaches(inward), frame.inward(guess.image)
    low, high = np.clip([middle - half, middle + half], -1, 1)
    for center in (low + high) / 2, middle.clip(-1, 1):
        scales = np.minimum(high - center, center - low) / nonzero(half)
        yield Map(guess.body, frame.basis * scales @ inward, frame.outward(center))


def _share(way: Directed, guess: Map, slabs: Quadratics, balls: list[Frame], hub: Array) -> float:
    """A factor by which the image, shrunk toward the member `hub`, satisfies every inequality.

    Each is convex, so it is at most linear in that factor, between its values at 0 and at 1. The
    `slabs` limit the move from the hub.
    """
    body, shift, rows = guess.body, guess.image - hub, slabs.rows
    terms = np.abs(shift) + np.abs(guess.matrix) @ np.abs(body.basis).sum(axis=1)
    halves = body.reaches(rows @ guess.matrix) + roundoff(4 * len(hub)) * np.abs(rows) @ terms
    shares = [*(rows @ shift + halves) / slabs.high, *(rows @ shift - halves) / slabs.low]
    for ball in balls:
        start = lengths(ball.inward(hub))
        norm = Norm(ball.inverse @ guess.matrix)
        end = way.source.longest(norm, body.center, ball.inward(guess.image)).upper
        shares.append((end - start) / (1 - start))
    return 1 / max(1.0, *shares)


def eroded(body: bodies.Body, norm: Norm, depth: float) -> Map:
    """Take `depth` off each of an ellipsoid's radii, which moves no point farther than that."""
    axes, radii, places = body.principal(norm)
    kept = (radii - depth).clip(0) / nonzero(radii) ** 2
    return Map(body, body.basis @ places.T * kept @ axes.T @ norm.factor, body.center)


def by_erosion(way: Directed, body: bodies.Body, frame: Frame, system: Quadratics) -> Ceiling:
    """Erode an ellipsoid until it satisfies some quadratic inequalities, convex or not.

    Those see only the frame's coordinates, so the map goes on to the frame's flat.
    """
    norm, (axes, radii, places) = way.norm, body.principal(way.norm)
    lead, low, high = way.normal, way.target, min(way.upper, float(radii[0]))
    best, depth = None, max(low, high)
    for step in range(_BISECTIONS):
        guess = eroded(body, way.norm, depth)
        inner = system.substitute(frame.transition(body.center, guess.matrix @ body.basis))
        if (outside := protrusion(inner)) is None:
            best, high = guess, depth
        else:
            low, lead = depth, outside @ places.T / nonzero(radii) @ axes.T @ norm.factor
        if high <= low:
            break
        depth = (low + high) / 2 if step else low
    if best and len(frame.normals):
        image = frame.outward(frame.inward(body.center))
        best = Map(body, frame.basis @ frame.inverse @ best.matrix, image)
    return Ceiling(best.move(way).upper if best else np.inf, lead)
