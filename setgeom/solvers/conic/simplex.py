"""The simplex method, for many objectives at once. It only proposes; `Program` checks."""

import numpy as np

from setgeom.arrays import Array, lengths

_NEGLIGIBLE = 1e-13
"""The gain along a unit edge that is not worth a pivot."""
_PIVOT = 1e-9
"""The least rate at which a unit edge must approach a unit face to be stopped by it."""
_PIVOTS = 12
"""The most pivots for each variable. What still cycles is left to the interior-point method."""


def solve(rows: Array, offset: Array, start: Array, directions: Array) -> tuple[Array, Array]:
    """Maximise each c'u with rows @ u + offset >= 0, from a member, by the steepest edge.

    Returns the vertices and their multipliers, with NaN in a row that reached no optimal vertex.
    The walk begins with each coordinate pinned, and trades the pins for faces one at a time.
    """
    count, size = directions.shape
    faces, done = np.full((count, size), -1), np.zeros(count, dtype=bool)
    # Row j of `edges` leaves face j at unit rate, and keeps to the others.
    edges = np.tile(np.eye(size), (count, 1, 1))
    slacks, live = np.tile(rows @ start + offset, (count, 1)), np.arange(count)
    for step in range(_PIVOTS * size):
        gains, pinned = np.matvec(edges, directions[live]) / lengths(edges), faces[live] < 0
        leaving = np.where(pinned, 2 + np.abs(gains), gains).argmax(axis=1)
        at = np.arange(len(live)), leaving
        edge, gain = edges[at], gains[at]
        rates = edge @ rows.T
        closing = np.where(gain < 0, 1, -1)[:, None] * rates
        blocked = closing > _PIVOT * lengths(edge)[:, None]
        steps = np.divide(slacks.clip(0), closing, out=np.full_like(rates, np.inf), where=blocked)
        optimal = (gain <= _NEGLIGIBLE) & (step >= size)
        done[live[optimal]] = True
        if not (going := ~optimal & blocked.any(axis=1)).all():
            state = live, edges, slacks, leaving, edge, rates, steps
            live, edges, slacks, leaving, edge, rates, steps = (part[going] for part in state)
        if not live.size:
            break
        each, entering = np.arange(len(live)), steps.argmin(axis=1)
        pivots = rates[each, entering, None]
        slacks -= slacks[each, entering, None].clip(0) / pivots * rates
        edges -= np.matvec(edges, rows[entering])[:, :, None] * (edge / pivots)[:, None]
        edges[each, leaving], faces[live, leaving] = edge / pivots, entering
    vertices, duals = np.full((count, size), np.nan), np.full((count, len(rows)), np.nan)
    done[done] = np.linalg.slogdet(rows[faces[done]])[0] != 0
    bases, duals[done] = rows[faces[done]], 0.0
    vertices[done] = np.linalg.solve(bases, -offset[faces[done], None])[..., 0]
    weights = np.linalg.solve(bases.mT, -directions[done, :, None])[..., 0]
    duals[np.flatnonzero(done)[:, None], faces[done]] = weights
    return vertices, duals
