"""Branch and bound over the directions of a space of two or three dimensions."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.solvers.quadratic.corners import signs

_DEPTH = 24

Probe = Callable[[Array, Array, float], tuple[Array, float]]
"""Takes unit directions, the cones as rows of indices into them, and the accuracy that is useful.

Returns a number L for each cone, and the bound at which a cone is settled. Some sublinear function
that lies above the objective must be at most L at the cone's generators.
"""


def maximize(probe: Probe, dim: int, nodes: int, even: bool = False, sphere: bool = True) -> float:
    """A proved bound on a function over the unit sphere, or else over the unit ℓ1 sphere.

    On a cone whose generators are within an angle θ of its axis, sublinearity gives L / cos θ.
    `even` says that opposite directions tie. About `nodes` directions are probed.
    """
    cones, settled = signs(dim)[: 2 ** (dim - even), :, None] * np.eye(dim), 0.0
    for _ in range(_DEPTH):
        for _ in range(2 if dim > 1 else 0):
            cones = _bisect(cones, sphere)
        directions, index = np.unique(cones.reshape(-1, dim), axis=0, return_inverse=True)
        cosines = np.matvec(unit(cones), unit(cones.sum(axis=1))).min(axis=1)
        levels, target = probe(directions, index.reshape(-1, dim), (1 - cosines.min()) / 8)
        bounds = levels / cosines if sphere else levels
        pending = bounds > target
        cones, settled = cones[pending], max(settled, bounds[~pending].max(initial=0))
        nodes -= len(directions)
        if not 0 < len(cones) * (6 - dim) <= nodes or np.isinf(bounds).any() or dim == 1:
            break
    return float(max(settled, bounds.max()))


def _bisect(cones: Array, sphere: bool) -> Array:
    """Cut each cone through the middle of its longest edge."""
    pairs = np.array(list(combinations(range(cones.shape[1]), 2)))
    spans = ((cones[:, pairs[:, 0]] - cones[:, pairs[:, 1]]) ** 2).sum(axis=2)
    ends, rows = pairs[spans.argmax(axis=1)].T, np.arange(len(cones))
    middles = (cones[rows, ends[0]] + cones[rows, ends[1]]) / 2
    halves = np.array([cones, cones])
    halves[0, rows, ends[0]] = halves[1, rows, ends[1]] = unit(middles) if sphere else middles
    return halves.reshape(-1, *cones.shape[1:])
