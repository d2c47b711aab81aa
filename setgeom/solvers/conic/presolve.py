"""The removal of equalities and auxiliary variables from conic constraints."""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.conic.cones import Block, Bowl, Orthant
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.linalg import product
from setgeom.solvers.tolerance import FRAME_NOISE

_MOST_HIDDEN, _MOST_LEVELS = 500, 2000
"""The most auxiliaries, and inequalities, for which elimination is worth trying."""


def solve_hidden(cones: Cones, equalities: Array) -> tuple[Cones, Array]:
    """Solve `equalities @ (u, 1) = 0` for auxiliaries. What remains of them binds only (v, 1)."""
    transition = np.eye(cones.size + 1)
    kept = np.ones(cones.size + 1, dtype=bool)
    while (pivots := np.abs(equalities[:, cones.dim : -1])).any():
        pivots /= nonzero(lengths(equalities[:, :-1]))[:, None]
        row, column = divmod(int(pivots.argmax()), cones.hidden)
        column += cones.dim
        pivot, kept[column] = equalities[row] / equalities[row, column], False
        transition = _cleared(transition, pivot, column)
        equalities = _cleared(np.delete(equalities, row, axis=0), pivot, column)
    rest = np.delete(equalities, np.s_[cones.dim : -1], axis=1)
    return cones.mapped(transition[:, kept], cones.dim), rest


def project(cones: Cones, matrix: Array) -> Cones:
    """The set of matrix @ v, for a matrix with independent rows."""
    return simplify(image(cones, np.empty((0, cones.dim + 1)), matrix, np.zeros(len(matrix)))[0])


def image(cones: Cones, equalities: Array, matrix: Array, shift: Array) -> tuple[Cones, Array]:
    """The cones and equalities of matrix @ v + shift, from those of v."""
    dim = len(matrix)
    wide = cones.mapped(np.eye(dim + cones.size + 1)[dim:], dim)
    rows = np.vstack([np.column_stack([matrix, shift]), equalities])
    blocks = -np.eye(len(rows), dim), rows[:, :-1], np.zeros((len(rows), cones.hidden))
    return solve_hidden(wide, np.hstack([*blocks, rows[:, -1:]]))


def simplify(cones: Cones, room: int = 128) -> Cones:
    """Remove the auxiliaries that can be, making at most `room` inequalities to remove them all."""
    cones = _recognize(cones)
    if cones.hidden > _MOST_HIDDEN:
        return cones
    for column in range(cones.dim, cones.size):
        cones = _tighten(cones, column)
    cones = _combine(cones, room)
    used = np.abs(np.vstack([block.matrix for block in cones.blocks])).sum(axis=0) > 0
    used[: cones.dim] = used[-1] = True
    return cones.mapped(np.eye(len(used))[:, used], cones.dim)


def _cleared(matrix: Array, pivot: Array, column: int) -> Array:
    """Clear a column by subtracting multiples of `pivot`, whose entry there is one."""
    change = np.outer(matrix[:, column], pivot)
    noise = FRAME_NOISE * np.abs(change)
    return np.where(np.abs(matrix - change) > noise, matrix - change, 0.0)


def _recognize(cones: Cones) -> Cones:
    simpler = (part for block in cones.curved for part in block.simplified())
    return Cones(cones.dim, cones.rows).adding(simpler)


def _tighten(cones: Cones, column: int) -> Cones:
    """If all but one row welcome a move in an auxiliary, move it until that row binds."""
    touched = [block.conic() for block in cones.curved if block.matrix[:, column].any()]
    if not any(block.matrix[:, column].any() for block in cones.curved if type(block) is not Bowl):
        return cones
    for sign in (1.0, -1.0):
        against = cones.rows[sign * cones.rows[:, column] < 0]
        moves = (cone.holds(sign * cone.matrix[:, column]) for cone in touched)
        if len(against) == 1 and all(moves):
            pivot = against[0] / against[0, column]
            blocks = (block.over(_cleared(block.matrix, pivot, column)) for block in cones.blocks)
            return _recognize(Cones(cones.dim, cones.rows[:0]).adding(blocks))
    return cones


def _combine(cones: Cones, room: int) -> Cones:
    """Fourier-Motzkin elimination, of the auxiliaries that enter only linearly.

    Each new inequality is a positive combination of the first ones. By Chernikov's rule it is
    redundant if, after k eliminations, it combines more than k + 1 of them.
    """
    bowls = [block for block in cones.curved if isinstance(block, Bowl)]
    others = [block for block in cones.curved if not isinstance(block, Bowl)]
    levels = np.vstack([*(bowl.matrix[0] for bowl in bowls), cones.rows])
    curving = np.vstack([levels[:0], *(b.matrix[1:] for b in bowls), *(b.matrix for b in others)])
    linear = cones.dim + np.flatnonzero(~curving[:, cones.dim : -1].any(axis=0))
    if not linear.size or not 0 < len(levels) <= _MOST_LEVELS:
        return cones
    weights = chosen = np.eye(len(levels))
    for step in range(len(linear)):
        rates = product(weights, levels[:, linear])
        rising, falling = (rates > 0).sum(axis=0), (rates < 0).sum(axis=0)
        best = np.argmin(rising * falling - rising - falling)
        rate, linear = rates[:, best], np.delete(linear, best)
        up, down = (weights[side] / np.abs(rate[side, None]) for side in (rate > 0, rate < 0))
        sizes = (
            (up > 0).sum(axis=1)[:, None] + (down > 0).sum(axis=1) - np.sign(up) @ np.sign(down).T
        )
        first, second = np.nonzero(sizes <= step + 2)
        if len(first) + (rate == 0).sum() > max(room, len(levels)):
            break
        weights = np.vstack([weights[rate == 0], up[first] + down[second]])
        weights /= weights.max(axis=1, keepdims=True)
        bent = weights[:, : len(bowls)].any(axis=1).sum()
        complete = not linear.size and not curving[:, cones.dim : -1].any()
        if (complete or len(weights) <= len(levels)) and bent <= max(len(bowls), room // 8):
            chosen = weights
    blocks: list[Block] = []
    for weight, level in zip(chosen, product(chosen, levels), strict=True):
        roots = [
            share**0.5 * b.matrix[1:] for share, b in zip(weight, bowls, strict=False) if share
        ]
        blocks.append(Bowl(np.vstack([level, *roots])) if roots else Orthant(level[None]))
    return Cones(cones.dim, cones.rows[:0]).adding(blocks + others)
