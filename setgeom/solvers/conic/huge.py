"""Conic sets with huge limits, which act like infinite ones wherever they do not bind.

A frame centred in 1.1 <= x <= 1e20 would round the near end away, so it is centred at that end.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.conic import scaling
from setgeom.solvers.conic.cones import Block, Bowl, Orthant
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import NEAR, Program
from setgeom.solvers.frame import Frame, spanned

_HUGE = 1e8
"""A limit is huge if it is this many times further than one, and than all nearer limits."""


def fit(frame: Frame, cones: Cones, rounded: bool = True, blur: float = 0.0) -> tuple[Frame, Cones]:
    """`scaling.fit`, with huge limits left out of the centre, and out of the scale if it can be."""
    shrink = 1 / lengths(frame.basis.T).clip(1)  # "huge" is meant in the user's units
    stretched = cones.substitute(np.diag(np.append(shrink, 1)))
    if (parts := split(stretched)) is None:
        return scaling.fit(frame, cones, rounded, blur)
    basis, inverse = frame.basis * shrink, frame.inverse / shrink[:, None]
    frame, cones = replace(frame, basis=basis, inverse=inverse, natural=False), stretched
    inner, near = scaling.fit(frame, parts[0], rounded)
    far = parts[1]
    ends = inner.reach(-far.rows[:, :-1] @ frame.inverse, Program(near).maximize).upper
    if not inner.void and (far.curved or (ends == np.inf).any()):
        reached = Cones.joined([parts[0], replace(far, rows=far.rows[ends == np.inf])])
        whole = scaling.fit(frame, reached, rounded)[0]
        if whole.void or len(whole.normals) > len(inner.normals):  # too long to show its width
            moves = np.hstack([inner.basis, inner.free])
            whole = replace(spanned(inner.center, moves, frame.free), natural=False)
        if lengths(whole.inward(inner.center)) < NEAR:
            whole = replace(whole, center=inner.center)
        near, inner = near.substitute(inner.transition(whole.center, whole.basis)), whole
    far = far.substitute(frame.transition(inner.center, inner.basis))
    return inner, Cones.joined([near, far]).normalized()


def among(distances: Array) -> Array:
    """Which limits are huge, given how far the origin is inside each. Not all of them can be."""
    ranked = np.sort(np.append(np.abs(distances).clip(1), 1.0))
    edge = ranked[:-1][ranked[1:] > _HUGE * ranked[:-1]].min(initial=np.inf)
    huge = distances > edge
    return huge & (not huge.all() and not (distances < -edge).any())


def split(cones: Cones) -> tuple[Cones, Cones] | None:
    """The other constraints and the huge limits, if there are any."""
    rows = cones.rows[cones.binding]
    huge = among(np.concatenate([_distances(b, cones.dim) for b in (Orthant(rows), *cones.curved)]))
    if not huge.any():
        return None
    near, far = (
        Cones(cones.dim, rows[side[: len(rows)]], (*compress(cones.curved, side[len(rows) :]),))
        for side in (~huge, huge)
    )
    return near, far.mapped(np.eye(far.size + 1)[:, [*range(far.dim), -1]], far.dim)


def _distances(block: Block, dim: int) -> Array:
    """About how far the origin is inside each inequality. Only a row or a quadratic in v counts."""
    constants, slopes = block.matrix[:, -1], lengths(block.matrix[:, :-1])
    hidden = block.matrix[:, dim:-1].any(axis=1)
    if isinstance(block, Orthant):
        return np.where(hidden, -np.abs(constants), constants) / nonzero(slopes)
    if hidden.any() or not isinstance(block, Bowl):
        return -np.abs(constants).max(keepdims=True) / nonzero(slopes.max())
    room = block.margins(constants[None])[0]
    return room / nonzero(np.maximum(slopes[0], np.abs(room) ** 0.5 * slopes[1:].max(initial=0)))
