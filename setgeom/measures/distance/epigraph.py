"""A distance posed as a support value, so that a set's own solvers and proofs apply."""

import numpy as np

from setgeom.arrays import Array
from setgeom.sets.base import Preimage, Set
from setgeom.sets.shape import Shape
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import STRICT

_ACCURACY = 1e-10, 1e-3
"""The range of relative accuracy that is asked of the search."""


def least(
    s: Set, matrix: Array, target: Array, norm: Norm, known: float, tolerance: float, limits: Limits
) -> tuple[Array, float]:
    """Minimise norm(matrix @ x - target) over a set, one of whose members gives `known`.

    Returns a stack of at most one member, and a proved lower bound or -inf.
    """
    radius = 1.01 * known
    above = _epigraph(target, radius, norm)
    own, heights = np.split(np.eye(s.dim + above.dim - len(target)), [s.dim])
    lifted = Preimage(s, own, np.zeros(s.dim), None)
    linked = Preimage(above, np.vstack([matrix @ own, heights]), np.zeros(above.dim), None)
    accuracy = float(np.clip(tolerance / radius / 4, *_ACCURACY))
    work = Limits(accuracy, limits.nodes(200 if len(target) <= 8 else 16))
    found = (lifted & linked).reach(-heights.sum(axis=0)[None], work)
    points, share = found.points[np.isfinite(found.lower), : s.dim], -float(found.upper[0])
    if not (np.isfinite(share) and (share > STRICT or s.is_algebraic)):
        return points, -np.inf
    return points, radius * max(share, 0) ** (0.5 if norm.is_round else 1)


def _epigraph(target: Array, radius: float, norm: Norm) -> Set:
    """The (x, t) with |x - target| <= radius Σt and 0 <= t <= 1; in a round norm, radius √t."""
    dim, caps = len(target), norm.caps
    axes, count = np.eye(dim + caps.shape[1]), caps.shape[1]
    inverse = axes.copy()
    inverse[:dim, :dim] = norm.factor / radius
    frame = Frame(
        np.pad(target, (0, count)), np.linalg.inv(inverse), inverse, axes[:, :0], axes[:0]
    )
    if norm.is_round:
        bowl = np.diag(np.append(np.ones(dim), [0, 0]))
        bowl[-1, -2] = bowl[-2, -1] = -0.5
        return Shape(frame, Quadratics(bowl[None], axes[-1:], np.zeros(1), np.ones(1)))
    rows = np.vstack([np.hstack([np.eye(dim), -caps]), np.hstack([-np.eye(dim), -caps]), axes])
    low = np.repeat([-np.inf, -1.0, 0.0], [2 * dim, dim, count])
    return Shape(frame, Quadratics.linear(rows, low, np.repeat([0.0, 1.0], [2 * dim, len(axes)])))
