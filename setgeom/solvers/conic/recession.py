"""Moves that never leave a conic set, which prove it unbounded or loosen its constraints."""

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, unit
from setgeom.solvers.conic.cones import Cone, Orthant

_NOISE = 1e-13
"""A slope that changes of frame can give to a row that is level."""


def _snap(rows: Array, move: Array, near: float) -> Array | None:
    """Turn a move so that the rows that it nearly keeps level are level to rounding."""
    rows, move = unit(rows), unit(move)
    level = rows[np.abs(rows @ move) < near]
    move = move - np.linalg.lstsq(level, level @ move, rcond=1e-14)[0]
    sound = lengths(move) > 0.5 and (np.abs(level @ move) <= _NOISE).all()
    return unit(np.where(np.abs(move) > 4 * EPSILON, move, 0.0)) if sound else None


def _recedes(cones: list[Cone], move: Array) -> bool:
    for cone in cones:
        moving = cone.matrix[:, :-1]
        rates = moving @ move
        rates[np.abs(rates) <= 2 * _NOISE * lengths(moving)] = 0.0
        slack = 1e-200 + (0 if isinstance(cone, Orthant) else 4 * EPSILON * lengths(rates))
        if (cone.margins(rates[None]) < -slack).any():
            return False
    return True


def mend(cones: list[Cone], guess: Array) -> Array | None:
    """A proved ray near a solver's guess at one, if there is any."""
    ray = _snap(np.vstack([cone.matrix[:, :-1] for cone in cones]), guess, 1e-6)
    return ray if ray is not None and _recedes(cones, ray) else None


def loosen(cones: list[Cone], direction: Array) -> tuple[Array | None, list[Cone]]:
    """A ray that does not lower c'u and that raises it or some slack, and what still binds then.

    Far enough along the ray, any point strictly inside the remaining cones is inside them all. So
    dropping the others leaves the supremum as it is: y >= x² puts no limit on x.
    """
    from scipy.optimize import linprog

    rows, curved = cones[0].matrix, cones[1:]
    edges = [cone.edges() for cone in curved]
    pairs = list(zip(curved, edges, strict=True))
    free = unit(np.vstack([rows, *(edge[0] @ cone.matrix for cone, edge in pairs)])[:, :-1])
    fixed = unit(np.vstack([rows[:0], *(edge[1] @ cone.matrix for cone, edge in pairs)])[:, :-1])
    rising = np.vstack([free, direction])
    for gain in (direction, rising.sum(axis=0)):
        found = linprog(-gain, -rising, 0 * rising[:, 0], fixed, 0 * fixed[:, 0], bounds=(-1, 1))
        if found.success and found.fun < -1e-9:
            break
    else:
        return None, cones
    move = _snap(np.vstack([rising, fixed]), found.x, 1e-9)
    if move is None or not _recedes(cones, move) or direction @ move < -_NOISE:
        return None, cones
    grown = np.split(free @ move > 1e-10, np.cumsum([len(rows), *(len(e[0]) for e in edges)]))
    rest: list[Cone] = [Orthant(rows[~grown[0]])]
    for (cone, edge), coordinates in zip(pairs, grown[1:], strict=False):
        chosen = np.flatnonzero(coordinates)
        rest.append(Orthant(edge[2][chosen[-1]] @ cone.matrix) if chosen.size else cone)
    return move, rest
