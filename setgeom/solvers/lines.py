"""Where lines cross a set, and the best members found along them."""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.tolerance import roundoff

_TANGENT = roundoff(48)
"""A discriminant that is negative by this share of its terms counts as zero."""
RETREATS = 1e-13, 1e-11, 1e-10, 1e-9
"""The shares of its length by which a point that just misses the set is moved, in turn."""
_NEARLY = 1e-6
"""Most points that need a bisection are members once moved by this share."""


def quadratic_roots(a: Array, b: Array, c: Array) -> Array:
    """The real roots of at² + 2bt + c, joined along the last axis, with NaN where none."""
    with np.errstate(all="ignore"):
        discriminant = b * b - a * c
        discriminant[(discriminant < 0) & (discriminant > -_TANGENT * b * b)] = 0.0
        pivot = -(b + np.copysign(np.sqrt(discriminant), b))  # this sum never cancels
        roots = np.concatenate([pivot / a, c / pivot], axis=-1)
    return np.where(np.isfinite(roots), roots, np.nan)


def probes(crossings: Array) -> tuple[Array, Array]:
    """Sort the crossings of each line, and place one probe in each stretch that they bound.

    The edges run from -inf to inf, padded with inf. Stretch i lies between edges i and i + 1.
    """
    ends = np.full((len(crossings), 1), np.inf)
    inner = np.sort(np.where(np.isnan(crossings), np.inf, crossings), axis=1)
    inner = inner[:, : np.isfinite(inner).sum(axis=1).max(initial=0)]
    edges = np.hstack([-ends, inner, ends])
    low, high = edges[:, :-1], edges[:, 1:]
    with np.errstate(invalid="ignore"):
        places = np.where(np.isinf(low), high - 1 - np.abs(high), (low + high) / 2)
        places = np.where(np.isinf(high), low + 1 + np.abs(low), places)
    return edges, np.where(np.isfinite(places), places, 0.0)


def along(points: Array, directions: Array, steps: Array) -> Array:
    """The points at the given steps along each line, as one stack."""
    grid = points[:, None] + steps[..., None] * directions[:, None]
    return grid.reshape(steps.size, points.shape[1])


def bisect(inside: Callable[[Array], Array], inner: Array, outer: Array, steps: int) -> Array:
    """Halve segments that lead from a member to a point outside, and return their inner ends."""
    for _ in range(steps if len(inner) else 0):
        middle = (inner + outer) / 2
        kept = inside(middle)[:, None]
        inner, outer = np.where(kept, middle, inner), np.where(kept, outer, middle)
    return inner


def pull(inside: Callable[[Array], Array], anchor: Array, guesses: Array) -> Array:
    """The first member on the way from each guess to `anchor`, which must be one."""
    points = np.where(np.isfinite(guesses), guesses, anchor)
    rows, moves = np.arange(len(points)), points - anchor
    for share in (0.0, *RETREATS):
        points[rows] = anchor + (1 - share) * moves[rows]
        rows = rows[~inside(points[rows])]
        if not rows.size:
            return points
    inner = anchor + (1 - _NEARLY) * moves[rows]
    close = inside(inner)
    inner[~close] = anchor
    points[rows] = bisect(inside, inner, points[rows], 14 if close.all() else 44)
    return points


def scan(inside: Callable[[Array], Array], points: Array, directions: Array) -> Array:
    """Find crossings from membership alone, along directions of about the set's own length.

    A grid, fine near the point and geometric beyond, is followed by bisection. Each result is on
    the inner side of the boundary. A stretch thinner than the grid can be missed.
    """
    side = np.concatenate([np.linspace(0.125, 3, 24), np.geomspace(4, 1e6, 16)])
    grid = np.concatenate([-side[::-1], [0], side])
    member = inside(along(points, directions, np.tile(grid, (len(points), 1))))
    member = member.reshape(len(points), -1)
    line, cell = np.nonzero(member[:, :-1] != member[:, 1:])
    leaving = member[line, cell]
    ends = grid[cell + ~leaving, None], grid[cell + leaving, None]
    inner = bisect(lambda steps: inside(points[line] + steps * directions[line]), *ends, 40)
    crossings = np.full((len(points), len(grid)), np.nan)
    crossings[line, cell] = inner[:, 0]
    return crossings
