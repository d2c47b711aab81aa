"""Members of a quadratic system, found from points that are nearly in it."""

from functools import partial

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers import lines
from setgeom.solvers.objective import Linear
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.smooth.region import FAR, HORIZON, Region
from setgeom.solvers.tolerance import FEASIBLE, roundoff

_FAR = 4 * FAR
_SHORT = 1e-13
"""The share by which a chord stops short of its first crossing."""


def feasible(system: Quadratics, points: Array) -> Array:
    """Far away, rounding alone can reach another sheet of the set, so a margin is needed there."""
    excess, size = system.excess(points), lengths(points)[:, None]
    degree = 1 + (np.arange(excess.shape[1]) < len(system.forms))
    allowed = np.where(size < 1e3, FEASIBLE, -roundoff(4) * size**degree)
    return (excess - allowed).max(axis=1, initial=0) <= 0


def region(system: Quadratics) -> Region:
    """The system as local search wants it."""
    return Region(system.dim, system.excess, partial(feasible, system), system.gradients)


def interior_point(system: Quadratics) -> Array | None:
    """A member, with room around it if a search finds any."""
    return region(system).anchor


def restore(system: Quadratics, anchor: Array | None, guesses: Array, directions: Array) -> Array:
    """For each guess, the member with the largest c'v on the line from `anchor`, or NaN."""
    if anchor is None:
        return np.where(feasible(system, guesses)[:, None], guesses, np.nan)
    starts, moves = np.broadcast_to(anchor, guesses.shape), guesses - anchor
    crossings = system.crossings(starts, moves)
    # Only the first crossing and those nearest the guess are worth a membership test.
    first = np.where(crossings > 0, crossings, np.inf).min(axis=1, initial=np.inf)
    nearest = np.take_along_axis(crossings, np.argsort(np.abs(crossings - 1), axis=1)[:, :3], 1)
    steps = np.column_stack([first * (1 - _SHORT), nearest, np.ones_like(first)])
    steps = np.where(np.abs(steps) < HORIZON / nonzero(lengths(moves))[:, None], steps, 0.0)
    points = lines.along(starts, moves, steps)
    gain = steps * np.vecdot(directions, moves)[:, None]
    gain[~feasible(system, points).reshape(steps.shape)] = -np.inf
    best = steps[np.arange(len(steps)), gain.argmax(axis=1)]
    return anchor + np.where(gain.max(axis=1) > -np.inf, best, 0.0)[:, None] * moves


def polish(system: Quadratics, anchor: Array | None, start: Array, direction: Array) -> Array:
    """The member that one climb reaches from `start`, or NaN."""
    objective, whole = Linear(direction[None]), region(system)
    end = whole.climb(objective, start)
    if lengths(end) > _FAR:  # stop where membership can still be checked
        wall = Quadratics.linear(unit(end)[None], np.array([-np.inf]), np.array([_FAR]))
        end = region(Quadratics.joined([system, wall])).climb(objective, start)
    member = whole.step_in(end)
    return restore(system, anchor, end[None], direction[None])[0] if member is None else member
