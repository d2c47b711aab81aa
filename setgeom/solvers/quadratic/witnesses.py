"""Members of a quadratic system, found from points that are nearly in it."""

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero, unit
from setgeom.solvers import lines
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.smooth import multistart

FEASIBLE = 1e-12
"""The violation that a witness may have, where inequalities are of order one."""
_FAR = 4e6


def feasible(system: Quadratics, points: Array) -> Array:
    """Far away, rounding alone can reach another sheet of the set, so a margin is needed there."""
    excess, size = system.excess(points), lengths(points)[:, None]
    degree = 1 + (np.arange(excess.shape[1]) < len(system.forms))
    allowed = np.where(size < 1e3, FEASIBLE, -4 * EPSILON * size**degree)
    return (excess - allowed).max(axis=1, initial=0) <= 0


def interior_point(system: Quadratics) -> Array | None:
    """A member with room around it: the origin, or else the deepest point that a search finds."""
    origin = np.zeros(system.dim)
    if (system.excess(origin[None]) < -1e-3).all():
        return origin

    def excess(points: Array) -> Array:  # the last coordinate is a depth, of at most 0.1
        depth = points[:, -1:]
        return np.hstack([system.excess(points[:, :-1]) + depth, depth - 0.1])

    def gradients(point: Array) -> Array:
        return homogeneous(np.vstack([system.gradients(point[:-1]), origin]))

    noise = np.random.default_rng(0).normal(size=(8, system.dim))
    for start in noise * np.geomspace(0.01, 10, 8)[:, None]:
        depth = -system.excess(start[None]).max(initial=0.0)
        deepest = multistart.climb(excess, gradients, homogeneous(origin), np.append(start, depth))
        if feasible(system, deepest[None, :-1])[0]:
            return deepest[:-1]
    return None


def restore(system: Quadratics, anchor: Array | None, guesses: Array, directions: Array) -> Array:
    """For each guess, the member with the largest c'v on the line from `anchor`, or NaN."""
    if anchor is None:
        return np.where(feasible(system, guesses)[:, None], guesses, np.nan)
    starts, moves = np.broadcast_to(anchor, guesses.shape), guesses - anchor
    crossings = system.crossings(starts, moves)
    # Only the first crossing and those nearest the guess are worth a membership test.
    first = np.where(crossings > 0, crossings, np.inf).min(axis=1, initial=np.inf)
    nearest = np.take_along_axis(crossings, np.argsort(np.abs(crossings - 1), axis=1)[:, :3], 1)
    steps = np.column_stack([first * (1 - 1e-13), nearest, np.ones_like(first)])
    steps = np.where(np.abs(steps) < 1e12 / nonzero(lengths(moves))[:, None], steps, 0.0)
    points = lines.along(starts, moves, steps)
    gain = steps * np.vecdot(directions, moves)[:, None]
    gain[~feasible(system, points).reshape(steps.shape)] = -np.inf
    best = steps[np.arange(len(steps)), gain.argmax(axis=1)]
    return anchor + np.where(gain.max(axis=1) > -np.inf, best, 0.0)[:, None] * moves


def polish(system: Quadratics, anchor: Array | None, start: Array, direction: Array) -> Array:
    """The member that a local search reaches from `start`, or NaN."""
    end = multistart.climb(system.excess, system.gradients, direction, start)
    if lengths(end) > _FAR:  # stop where membership can still be checked
        wall = Quadratics.linear(unit(end)[None], np.array([-np.inf]), np.array([_FAR]))
        walled = Quadratics.joined([system, wall])
        end = multistart.climb(walled.excess, walled.gradients, direction, start)
    member = restore(system, anchor, end[None], direction[None])[0]
    size = 1 + lengths(end)
    for depth in 1e-14 * size, 1e-12 * size, 1e-10 * size:
        if direction @ (end - member) <= 10 * depth:
            break
        # The chord from the anchor misses this corner, so step off it along the inward normals.
        gradients = system.gradients(end)
        values = system.excess(end[None])[0] / nonzero(lengths(gradients)) + depth
        moved = end - np.linalg.lstsq(unit(gradients[values > 0]), values[values > 0])[0]
        if feasible(system, moved[None])[0] and not direction @ (moved - member) <= 0:
            return moved
    return member
