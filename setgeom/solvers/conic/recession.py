"""Moves that never leave a conic set, which prove it unbounded or loosen its constraints."""

from fractions import Fraction

import numpy as np

from setgeom.arrays import LARGEST, Array, lengths, unit
from setgeom.solvers.conic.cones import Cone, Orthant
from setgeom.solvers.tolerance import CANCELLED, STRICT, roundoff

_NOISE = roundoff(16)
"""The slope that changes of frame can give to a unit row that is level."""
_NEARLY_LEVEL = 1e-6
"""The slope up to which a row is tried as level along a solver's guess."""
_MOST_EXACT = 400
"""The most nonzero entries of dependent level rows for which a ray is checked in fractions."""

_exactly = np.vectorize(Fraction, [object])


def _snap(rows: Array, move: Array, near: float) -> Array | None:
    """Turn a move so that the rows that it nearly keeps level are level to rounding."""
    rows, move = unit(rows), unit(move)
    level = rows[np.abs(rows @ move) < near]
    for _ in range(2):
        move = move - np.linalg.lstsq(level, level @ move, rcond=_NOISE)[0]
    sound = lengths(move) > 0.5 and (np.abs(level @ move) <= _NOISE).all()
    return unit(np.where(np.abs(move) > roundoff(4), move, 0.0)) if sound else None


def recedes(cones: list[Cone], move: Array) -> bool:
    """The proof of a ray: the slack's rate along a unit move lies in every cone.

    A rate counts as zero if it is within twice `_NOISE` of its terms, whatever their units.
    """
    for cone in cones:
        moving = cone.matrix[:, :-1]
        rates = moving @ move
        rates[np.abs(rates) <= 2 * _NOISE * np.abs(moving) @ np.abs(move)] = 0.0
        error = 0.0 if isinstance(cone, Orthant) else roundoff(4) * float(lengths(rates))
        if not cone.holds(rates, error):
            return False
    return True


def is_exact(rows: Array, direction: Array, ray: Array) -> bool:
    """Whether a ray that recedes to rounding shows a move r with rows @ r >= 0 and c'r > 0.

    If the level rows are independent, a slight turn makes them exactly level. Otherwise each
    broken row is made level in fractions, by solving for one entry of r.
    """
    if not ray.all():
        rows, direction, ray = rows[:, ray != 0], direction[ray != 0], ray[ray != 0]
    level = rows[np.abs(rows @ ray) < STRICT * np.abs(rows) @ np.abs(ray)]
    leading = level[np.arange(len(level)), (level != 0).argmax(axis=1)]
    level = np.unique(level * np.sign(leading)[:, None], axis=0)  # a slab's faces count once
    independent = (np.linalg.svd(unit(level * ray), compute_uv=False) > STRICT).sum()
    if independent == len(level) or np.count_nonzero(level) > _MOST_EXACT:
        return True
    table, move = _exactly(np.vstack([rows, direction])), _exactly(ray)
    while min((rates := table @ move)[:-1]) < 0:
        broken = table[rates[:-1].argmin()]
        column = np.abs(broken * move).argmax()
        table = table - np.outer(table[:, column], broken / broken[column])
    return bool(rates[-1] > 0)


def longest_step(rows: Array, start: Array, move: Array) -> float:
    """How far a member of rows @ (u, 1) >= 0 can go along a move that some row ends."""
    rates = (_exactly(rows[:, :-1]) @ _exactly(move)).astype(float)
    slacks = np.maximum(rows[:, :-1] @ start + rows[:, -1], 0)
    return float((slacks[rates < 0] / -rates[rates < 0]).min(initial=LARGEST))


def mend(cones: list[Cone], guess: Array) -> Array | None:
    """A proved ray near a guess at one, if there is any."""
    rows = np.vstack([cone.matrix[:, :-1] for cone in cones])
    ray = _snap(rows, guess, _NEARLY_LEVEL)
    return ray if ray is not None and recedes(cones, ray) else None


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
        if found.success and found.fun < -STRICT:
            break
    else:
        return None, cones
    move = _snap(np.vstack([rising, fixed]), found.x, STRICT)
    if move is None or not recedes(cones, move) or direction @ move < -_NOISE:
        return None, cones
    raised = free @ move > STRICT
    if not raised.any() and direction @ move <= CANCELLED:
        return None, cones  # snapping took away all that the move gained
    grown = np.split(raised, np.cumsum([len(rows), *(len(e[0]) for e in edges)]))
    rest: list[Cone] = [Orthant(rows[~grown[0]])]
    for (cone, edge), coordinates in zip(pairs, grown[1:], strict=False):
        chosen = np.flatnonzero(coordinates)
        rest.append(Orthant(edge[2][chosen[-1]] @ cone.matrix) if chosen.size else cone)
    return move, rest
