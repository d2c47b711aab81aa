"""Further random starts for a local search, for as long as they keep finding other maxima."""

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers import local
from setgeom.solvers.bounds import Bounds

_MOST_STARTS = 48


def maximize(region: local.Region, directions: Array) -> Bounds:
    """`local.maximize`, and then five starts for each distinct maximum in each direction."""
    bounds, anchor = local.maximize(region, directions), region.anchor
    if anchor is None or not region.dim:
        return bounds
    starts = np.random.default_rng(1).uniform(-1, 1, (_MOST_STARTS, region.dim))
    for row in np.flatnonzero(directions.any(axis=1) & (lengths(bounds.points) < local.FAR)):
        direction, maxima = directions[row], [bounds.lower[row]]
        for count, start in enumerate(starts):
            if count >= 5 * len(maxima) - 2:
                break
            end = local.climb(region.excess, region.slopes, direction, start)[None]
            if not region.excess(end).max() < 1e-6:
                continue
            value = direction @ end[0]
            if np.abs(np.subtract(maxima, value)).min() > 1e-5:
                maxima.append(value)
            if value > bounds.lower[row] + 1e-7:
                bounds.improve(Bounds.attained(direction[None], region.pull(anchor, end)), [row])
    return bounds
