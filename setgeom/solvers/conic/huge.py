"""Conic sets with huge limits, which act like infinite ones wherever they do not bind.

A frame that showed the whole of 1.1 <= x <= 1e20 would round the near end away. So the frame comes
from the other constraints, and a wide one is made only for directions that reach a huge limit.
"""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.conic import scaling
from setgeom.solvers.conic.cones import Block, Bowl, Orthant
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import Program
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.smooth import multistart

_HUGE = 1e8
"""A limit is huge if it is this many times further than one, and than all nearer limits."""


def fit(frame: Frame, cones: Cones, rounded: bool = True) -> tuple[Frame, Cones]:
    """`scaling.fit` without regard to huge limits, which the constraints still include."""
    if (parts := _split(cones)) is None:
        return scaling.fit(frame, cones, rounded)
    inner, near = scaling.fit(frame, parts[0], rounded)
    if inner.free.shape[1] > frame.free.shape[1]:  # the huge limits may end these moves
        moves = frame.basis @ frame.inverse @ inner.free
        wide = spanned(inner.center, np.hstack([inner.basis, moves]), frame.free)
        near = near.substitute(inner.transition(wide.center, wide.basis))
        inner = replace(wide, natural=False, void=inner.void)
    far = parts[1].substitute(frame.transition(inner.center, inner.basis))
    return inner, cones if inner is frame else Cones.joined([near, far]).normalized()


def maximize(cones: Cones, directions: Array, rtol: float) -> Bounds:
    """Bound the support function along unit directions, in a wide frame where that is needed."""
    program = Program(cones)
    bounds = program.maximize(directions, rtol)
    rows = np.flatnonzero(bounds.gap > rtol * np.abs(bounds.lower).clip(1))
    if rows.size and program.anchor is not None and _split(cones):
        frame, wide = scaling.fit(Frame.identity(np.zeros(cones.dim)), cones, rounded=False)
        found = frame.reach(directions[rows], partial(Program(wide).maximize, rtol=rtol))
        if not cones.hidden:  # the wide frame has blurred the near faces
            points = multistart.pull(program.cones.holds, program.anchor, found.points)
            bounds.improve(Bounds.attained(directions[rows], points), rows)
            found.lower[np.isfinite(found.lower)] = -np.inf
        bounds.improve(found, rows)
    return bounds


def _split(cones: Cones) -> tuple[Cones, Cones] | None:
    """The other constraints and the huge limits, if there are any."""
    blocks = [Orthant(cones.rows[cones.binding]), *cones.curved]
    distances = np.concatenate([_distances(block, cones.dim) for block in blocks])
    ranked = np.sort(np.append(np.abs(distances).clip(1), 1.0))
    edge = ranked[:-1][ranked[1:] > _HUGE * ranked[:-1]].min(initial=np.inf)
    huge, count = distances > edge, len(blocks[0].matrix)
    if huge.all() or not huge.any() or (distances < -edge).any():
        return None
    near, far = (
        Cones(cones.dim, blocks[0].matrix[side[:count]], (*compress(cones.curved, side[count:]),))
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
