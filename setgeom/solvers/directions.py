"""Branch and bound over the directions of a space of two or three dimensions."""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.tree import Cones, branch_and_bound

Probe = Callable[[Array, Array, float], tuple[Array, float]]
"""Takes unit directions, the cones as rows of indices into them, and the accuracy that is useful.

Returns a number L for each cone, and the bound at which a cone is settled. Some sublinear function
that lies above the objective must be at most L at the cone's generators.
"""


class _Quartered(Cones):
    """A probe costs much the same for any small batch, so cones are halved twice between them."""

    def cuts(self) -> int:
        return 2 if self.edges.shape[1] > 1 else 0


def maximize(probe: Probe, dim: int, nodes: int, even: bool = False, sphere: bool = True) -> float:
    """A proved bound on a function over the unit sphere, or else over the unit ℓ1 sphere.

    On a cone whose generators are within an angle θ of its axis, sublinearity gives L / cos θ. The
    ℓ1 sphere is flat on a cone, so there it gives L. `even` says that opposite directions tie.
    About `nodes` directions are probed.
    """
    bounds, goal = Bounds.unknown(1, dim), 0.0
    bounds.lower[0] = 0.0

    def examine(cones: Cones) -> Array:
        nonlocal goal
        edges = cones.edges if sphere else cones.edges / np.abs(cones.edges).sum(2, keepdims=True)
        directions, index = np.unique(edges.reshape(-1, dim), axis=0, return_inverse=True)
        cosines = np.matvec(cones.edges, unit(cones.edges.sum(axis=1))).min(axis=1)
        levels, goal = probe(directions, index.reshape(-1, dim), (1 - cosines.min()) / 8)
        goal = np.inf if np.isinf(levels).any() else goal
        return levels / cosines if sphere else levels

    cones = _Quartered.orthants(np.eye(dim)[None], whole=not even).split()
    branch_and_bound(cones, examine, bounds, Limits(), nodes=nodes, target=lambda _: goal)
    return float(bounds.upper[0])
