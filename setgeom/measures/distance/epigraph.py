"""A distance posed as a support value, so that the set's own solvers and proofs apply."""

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
"""The range of relative accuracy that is asked of the support value."""


def nearest(
    s: Set, target: Array, radius: float, norm: Norm, tolerance: float, limits: Limits
) -> tuple[Array, float]:
    """Candidates for the nearest member within `radius`, and a proved bound, which may be -inf.

    It minimises t over the members x with |x - target| <= radius t, or with √t in a round norm.
    """
    dim, axes = s.dim, np.eye(s.dim + 1)
    inverse = np.pad(norm.factor / radius, (0, 1))
    inverse[-1, -1] = 1.0
    frame = Frame(np.append(target, 0), np.linalg.inv(inverse), inverse, axes[:, :0], axes[:0])
    if norm.is_round:
        bowl = np.diag(np.append(np.ones(dim), [0, 0]))
        bowl[-1, -2] = bowl[-2, -1] = -0.5
        system = Quadratics(bowl[None], axes[-1:], np.zeros(1), np.ones(1))
    else:
        rows = np.vstack([np.vstack([axes[:-1], -axes[:-1]]) - axes[-1], axes])
        low = np.append(np.full(2 * dim, -np.inf), axes[-1] - 1)
        system = Quadratics.linear(rows, low, np.repeat([0.0, 1.0], [2 * dim, dim + 1]))
    lifted = Preimage(s, axes[:-1], np.zeros(dim), None) & Shape(frame, system)
    accuracy = np.clip(tolerance / radius / 4, *_ACCURACY)
    least = lifted.reach(-axes[-1:], Limits(accuracy, limits.nodes(200 if dim <= 8 else 16)))
    points, share = least.points[np.isfinite(least.lower), :-1], -float(least.upper[0])
    if not (np.isfinite(share) and (share > STRICT or s.is_algebraic)):
        return points, -np.inf
    return points, radius * max(share, 0.0) ** (0.5 if norm.is_round else 1)
