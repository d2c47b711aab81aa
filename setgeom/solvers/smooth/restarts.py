"""Further starts for a local search, for as long as they keep finding other maxima."""

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers import lines
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.smooth import multistart

_MOST_STARTS = 24


def maximize(region: multistart.Region, directions: Array) -> Bounds:
    """`local.maximize`, followed by more starts in each direction."""
    bounds = multistart.maximize(region, directions)
    for row in np.flatnonzero(directions.any(axis=1) & (lengths(bounds.points) < multistart.FAR)):
        best = _improved(region, directions[row], bounds.points[row])
        bounds.improve(Bounds.attained(directions[[row]], best[None]), [row])
    return bounds


def maximize_rough(region: multistart.Region, directions: Array) -> Bounds:
    """For an excess that jumps: the best of several evolutions, each ended by a line search."""
    bounds, anchor = Bounds.unknown(*directions.shape), region.anchor
    if anchor is None or not region.dim:
        return multistart.maximize(region, directions)
    rng = np.random.default_rng(0)
    for _ in range(min(region.dim, 3)):
        with np.errstate(all="ignore"):
            points = multistart._evolve(
                region, anchor, directions, region.shoot(anchor, directions), rng
            )
        bounds.improve(Bounds.attained(directions, points))
    steps = np.fmax.reduce(lines.scan(region.inside, bounds.points, directions), axis=1, initial=0)
    # A step short of the jump, so that rounding cannot carry the witness across it.
    points = bounds.points + (steps[:, None] - 1e-9 - 100 * region.noise) * directions
    points[~region.inside(points)] = np.nan
    bounds.improve(Bounds.attained(directions, points))
    return bounds


def _improved(region: multistart.Region, direction: Array, best: Array) -> Array:
    """Start at random, and if there are several maxima, from the vertices next to the best."""
    maxima = [direction @ best]

    def shrunk(points: Array) -> Array:
        """Searches aim just inside, as the chord back to a member may leave the set at once."""
        return region.excess(points) + 1e-9 + 100 * region.noise

    def attempt(start: Array) -> Array:
        end = multistart.climb(shrunk, region.slopes, direction, start)
        if not region.inside(end[None])[0]:
            return best
        if np.abs(np.subtract(maxima, direction @ end)).min() > 1e-5:
            maxima.append(direction @ end)
        return end if direction @ (end - best) > 1e-7 else best

    # Where the faces bend, other maxima lie as far out as this one, and often further.
    starts = np.random.default_rng(1).uniform(-1, 1, (_MOST_STARTS, region.dim))
    starts *= np.resize([1.0, 2.0, 3.0], (_MOST_STARTS, 1)) * np.clip(np.abs(best).max(), 1, 10)
    for count, start in enumerate(starts):
        if count < 9 * len(maxima) - 3:
            best = attempt(start)
    for _ in range(5 if len(maxima) > 1 else 0):
        vertex, active = best, region.excess(best[None])[0] > -1e-6
        with np.errstate(all="ignore"):
            normals = np.nan_to_num(region.slopes(vertex)[active], posinf=0, neginf=0)
        for edge in np.linalg.pinv(normals).T:  # the opposite face lies at an excess of about -2
            best = attempt(vertex - 2 * edge)
        if best is vertex:
            break
    return best
