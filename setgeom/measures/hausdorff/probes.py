"""A first look at two sets, along a few directions that are likely to tell them apart."""

import numpy as np

from setgeom.arrays import Array, nonzero
from setgeom.measures import bodies, common
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.norms import Norm
from setgeom.solvers.tolerance import roundoff

Probes = tuple[Array, Bounds, Bounds]
"""Some directions, and how far each of two sets reaches along them."""


def probe(
    a: Set, b: Set, pair: tuple[Array, Array], directed: bool, norm: Norm, limits: Limits
) -> Probes:
    """Look along the directions in which one set is likely to reach beyond the other."""
    along = _telling(a, b) if directed else np.vstack([_telling(a, b), _telling(b, a)])
    along = along / nonzero(norm.dual(np.linalg.solve(norm.factor.T, along.T).T))[:, None]
    along = np.vstack([along, norm.tangents(np.subtract(*pair))])
    along = np.vstack([along, -along])
    ours, theirs = (Bounds.unknown(*along.shape) for _ in range(2))
    # A local search pays for each direction, and one of them often shows an escape.
    first = np.arange(len(along)) % (len(along) // 2) == max(len(along) // 2 - 2, 0)
    for rows in [first | True] if a.is_algebraic and b.is_algebraic else [first, ~first]:
        if rows.any() and not ((ours.lower == np.inf) & (theirs.upper < np.inf)).any():
            ours.improve(a.reach(along[rows], common.hasty(limits)), rows)
            theirs.improve(b.reach(along[rows], common.hasty(limits)), rows)
    return along, ours, theirs


def _telling(a: Set, b: Set) -> Array:
    """A few directions in which `b` ends, or `a` does not."""
    frame, dim = b.frame, a.dim
    free = np.linalg.qr(frame.free)[0]
    across = np.eye(dim) - free @ free.T
    across[np.abs(across) <= 8 * roundoff(dim + 2)] = 0.0
    rows = [frame.inverse[:8], frame.normals, a.frame.free.T @ across]
    if frame.rank <= 8 and b.system is not None and not frame.natural:
        rows.append(b.system.rows[:64] @ frame.inverse)
    dear = not (a.is_algebraic and b.is_algebraic)
    # The faces of a parallelotope are probed later in any case.
    boxed = bodies.Square in (bodies.kind(a), bodies.kind(b))
    if frame.natural and (dim > 8 or dim > 3 and dear and boxed):
        del rows[0]
    mixtures = np.random.default_rng(0).normal(size=(1 if dim > 8 else 4 - 2 * dear, frame.rank))
    return np.vstack([*rows, mixtures @ frame.inverse])
