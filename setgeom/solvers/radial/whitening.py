"""The coordinates in which a pinched set has the standard form of `Radial`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.radial.form import CORE, OUTER, SHELL, Radial
from setgeom.solvers.radial.losses import Losses
from setgeom.solvers.radial.polynomial import Spread, loss_spread, top_eigenvalue
from setgeom.solvers.resizing import resized, widened


class LossTest(NamedTuple):
    """The points with Σ loss + penalty <= slack + critical √n sd(loss), as in `Losses.verdict`."""

    losses: Losses
    critical: float = 0.0
    slack: float = 0.0
    penalty: Array | float = 0.0

    def implies(self, other: "LossTest") -> bool:
        """Whether `other` tests the same losses, and term by term asks no more."""
        same = self.losses is other.losses
        lighter = not np.any(other.penalty) or np.array_equal(self.penalty, other.penalty)
        return same and lighter and self.critical <= other.critical and self.slack <= other.slack


def limacon(frame: Frame, square: Array, drift: Array, root: Array) -> tuple[Frame, Radial]:
    """The points whose coordinates u in `frame` have |u' square u - drift'u| <= |root @ u|."""
    quadric = -np.eye(frame.rank + 1)
    quadric[:-1, :-1] = (square + square.T) / 2
    shape = canonical(quadric, whitened=True)
    signs = shape.signs
    if not (signs > 0).any():
        signs, drift = -signs, -drift
    # Where the square is flat, only the linear terms can tell points apart.
    inner = widened(replace(shape.frame, natural=True), np.vstack([drift, root]))
    signs = np.append(signs, np.zeros(inner.rank - len(signs)))
    drift, root = drift @ inner.basis, root @ inner.basis
    size = float(lengths(drift)) + top_eigenvalue(root.T @ root) ** 0.5
    polar = resized(frame.within(inner), size if size or (signs > 0).all() else None)
    kept, size = polar.rank, size or 1.0
    return polar, Radial(signs[:kept], drift[:kept] / size, Spread(root[:, :kept] / size), SHELL)


def quartic(losses: Losses, critical: float, penalty: Array | float) -> tuple[Frame, Radial]:
    """The points with Σ loss + penalty <= critical √n sd(loss), as in `Losses.verdict`."""
    if isinstance(penalty, float):
        frame = resized(losses.frame(), (2 / (1 + penalty)) ** 0.5)
    else:
        frame = resized(losses.frame(penalty), 2**0.5)
    design, count = losses.design @ frame.basis, losses.count
    drift = -losses.residuals @ design
    factor = abs(critical) * (count / (count - 1)) ** 0.5
    spread = loss_spread(replace(losses, design=design), factor)
    sides = OUTER if critical > 0 else CORE
    size = float(lengths(drift)) + top_eigenvalue(spread.square) ** 0.5
    if not size and (sides == CORE or spread.norms.quartic < 1):
        none = np.empty(0)
        return resized(frame, 0.0), Radial(none, none, Spread(np.empty((0, 0))), sides)
    frame, size = resized(frame, size or None), size or 1.0
    spread = replace(spread, linear=spread.linear / size)
    return frame, Radial(np.ones(frame.rank), drift / size, spread, sides)
