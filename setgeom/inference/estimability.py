"""Contrasts about which a sample says nothing, and why."""

from collections.abc import Sequence

import numpy as np

from setgeom.arrays import Array
from setgeom.memo import remembered
from setgeom.models.base import Model, name_columns
from setgeom.models.fit import Fit
from setgeom.models.identification import Valley, valleys
from setgeom.models.supplied import Custom
from setgeom.models.units import Units
from setgeom.names import Names
from setgeom.solvers.linalg import product

_BLIND = 1e-8
"""The relative accuracy of the entries of a blind spot."""


def obstacles(fit: Fit, contrasts: Array, split: bool) -> list[str | None]:
    """For each contrast, the reason that its interval is the whole line, or None."""
    frames = {"not identified: {} in the data": fit.model.solution.frame}
    if split:
        frames["not identified in the evaluation half: {} there"] = fit.evaluation.solution.frame
        frames["not identified in the pilot half: {} there"] = fit.pilot_solution.frame
    reasons: list[str | None] = [None] * len(contrasts)
    for message, frame in frames.items():
        for row, names in _exposed(contrasts, frame.free, frame.noise, fit.names):
            cause = _cause(fit.model.units, len(names))
            cause += ", or beyond the instruments' reach," * fit.model.has_instruments
            reasons[row] = reasons[row] or message.format(f"{name_columns(names)} {cause}")
    model = fit.evaluation if split else fit.model
    for row, names in _exposed(contrasts, model.blind_spots, _BLIND, fit.names):
        reasons[row] = reasons[row] or (
            f"no variance to go by in {model.part}: the outcome is constant, or fitted exactly, "
            f"on the rows set apart by {name_columns(names)}"
        )
    return reasons


def weakness(model: Model, found: Sequence[Valley], contrasts: Array) -> list[str | None]:
    """For each contrast that one of the valleys carries away, the reason that it is not finite."""
    reasons: list[str | None] = [None] * len(contrasts)
    for valley in reversed(found):
        for row in np.flatnonzero(valley.carries(contrasts)):
            reasons[row] = (
                f"weakly identified in {model.part}: values of {valley.name!r} very far from the "
                'estimate fit about as well, so no ball about it is safe; try bounding="sen", '
                "other parameters, or with instruments the Anderson–Rubin set"
            )
    return reasons


@remembered
def evaluation_valleys(fit: Fit) -> list[Valley]:
    """Those of a user's own model, on the half whose estimate centres a bounding set."""
    if not isinstance(model := fit.evaluation, Custom):
        return []
    return valleys(model, model.solution.frame, model.solution.dual)


def _cause(units: Units, columns: int) -> str:
    if not units.effects:
        return "is zero" if columns == 1 else "are collinear"
    effects = (
        f"the {' and '.join(name for name, _ in units.effects if name) or 'given'} fixed effects"
    )
    return f"is absorbed by {effects}" if columns == 1 else f"are collinear, given {effects},"


def _exposed(contrasts: Array, moves: Array, noise: float, names: Names) -> list[tuple[int, Names]]:
    """The contrasts that change along some of the `moves`, each with the columns involved."""
    if not moves.size:
        return []
    involved = product(product(contrasts, moves, noise), moves.T, noise) != 0
    return [
        (int(row), tuple(names[column] for column in np.flatnonzero(involved[row, : len(names)])))
        for row in np.flatnonzero(involved.any(axis=1))
    ]
