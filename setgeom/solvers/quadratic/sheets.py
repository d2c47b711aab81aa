"""Quadratic systems that fall into convex pieces, one for each sheet of a hyperboloid or cone."""

from itertools import product

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.conic.cones import Lorentz
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import Program
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.quadratic.witnesses import feasible
from setgeom.solvers.tolerance import FEASIBLE, FRAME_NOISE

_MOST = 3
"""The most inequalities that are split, as each doubles the number of pieces."""


def maximize(system: Quadratics, directions: Array, rtol: float) -> Bounds:
    """The best over the pieces, or no bounds at all if the system does not fall into such."""
    best = Bounds.unknown(*directions.shape)
    forms = system.forms[~system.convex]
    if not 0 < len(forms) <= _MOST or not all(pairs := [_sheets(form) for form in forms]):
        return best
    uppers = [best.lower.copy()]
    convex = Cones.of(system)
    for sheets in product(*pairs):
        if any(_is_fenced_off(sheet, convex.rows) for sheet in sheets):
            continue
        program = Program(convex.adding(sheets))
        piece = program.maximize(directions, rtol)
        uppers.append(piece.upper)
        best.escape(piece.lower == np.inf, piece.rays[piece.lower == np.inf])
        # A far point must step inside before its membership can be told from rounding.
        inward = 0.0 if program.anchor is None else program.anchor - piece.points
        for share in 0.0, *np.geomspace(FEASIBLE, 1, 25):
            points = piece.points + share * inward
            points[~feasible(system, points)] = np.nan
            best.improve(Bounds.attained(directions, points))
    best.cap(np.max(uppers, axis=0))
    return best


def _sheets(form: Array) -> list[Lorentz]:
    """|v|² + level <= t², with level 0 or 1, is the union of ±t >= |(v, level)|."""
    shape = canonical(form, whitened=True)
    falling = shape.signs < 0
    if shape.paraboloid or shape.level < 0 or falling.sum() != 1:
        return []
    lifted = shape.frame.transition(np.zeros(len(form) - 1), np.eye(len(form) - 1))
    axis, rest = lifted[:-1][falling], [lifted[:-1][~falling], shape.level * lifted[-1:]]
    return [Lorentz(np.vstack([sign * axis, *rest])) for sign in (1.0, -1.0)]


def _is_fenced_off(sheet: Lorentz, rows: Array) -> bool:
    """Whether a half-space ends at an asymptote of the sheet, as x >= 0 does for xy >= 1.

    No margin then separates the two, so duality cannot. But t > |v| all over the sheet, so a row
    that is -a·t + b'v with |b| <= a, to rounding, is negative there.
    """
    cone, level = sheet.matrix[:-1], sheet.matrix[-1, -1]
    weights = np.linalg.lstsq(cone[:, :-1].T, rows[:, :-1].T)[0].T
    noise = FRAME_NOISE * (np.abs(weights) @ np.abs(cone) + np.abs(rows))
    rest = rows - weights @ cone
    spanned = (lengths(rest[:, :-1]) <= lengths(noise[:, :-1])) & (rest[:, -1] <= noise[:, -1])
    falling = -weights[:, 0] * (1 + FRAME_NOISE) > lengths(weights[:, 1:])
    return bool(level and (spanned & falling).any())
