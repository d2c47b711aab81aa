"""Whether the unit ball satisfies some quadratic inequalities, by the S-lemma."""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.linalg import quadratic_minimum
from setgeom.solvers.quadratic import secular
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.lagrangian import Constraints, relax
from setgeom.solvers.tolerance import roundoff

_NUDGE = 1e-7
"""The least pull along a form's top axis, which keeps the multiplier clear of the hard case."""
_GAP = 1e-5
"""The duality gap at which the search for a cover's multipliers stops."""


def protrusion(system: Quadratics) -> Array | None:
    """None if the ball is proved to satisfy the system, and else where it does so least."""
    system = system.normalized()
    (excess, tops), faces = peaks(system.forms), system.faces
    flat = lengths(faces[:, :-1]) * (1 + roundoff(system.dim + 2)) + faces[:, -1]
    if ((excess := np.append(excess, flat)) <= 0).all():
        return None
    return np.vstack([tops, unit(faces[:, :-1])])[excess.argmax()]


def uncovered(forms: Array, patches: Array) -> Array | None:
    """None if each point of the ball is proved to satisfy all the forms or one of the patches.

    For each form, duality bounds the largest t <= 1 that it and all the patches reach at one point
    of the ball. Where that may be positive, some likely points are returned.
    """
    dim = forms.shape[-1] - 1
    forms, patches = (
        f / nonzero(np.abs(f).max(axis=(1, 2)))[:, None, None] for f in (forms, patches)
    )
    if not len(forms := forms[~(peaks(forms)[0] <= 0)]):
        return None
    # The coordinates are (t, v, 1).
    lifted = np.zeros((len(forms), len(patches) + 3, dim + 2, dim + 2))
    lifted[:, 0, 1:, 1:], lifted[:, 1:-2, 1:, 1:] = -forms, -patches
    lifted[:, :-2, 0, -1] = lifted[:, :-2, -1, 0] = 0.5
    lifted[:, -2, 1:, 1:] = Quadratics.ball(dim).forms
    lifted[:, -1, 0, 0], lifted[:, -1, -1, -1] = 1.0, -1.0
    none, height = np.empty((len(forms), 0, dim + 2)), np.eye(dim + 1)[[0] * len(forms)]
    found = relax(Constraints(lifted, none, none), height, 0.0, _GAP)
    if (found.upper <= 0).all():
        return None
    moments = found.moments[found.upper.argmax(), 1:, 1:]
    mean = moments[-1, :-1]
    values, axes = np.linalg.eigh(moments[:-1, :-1] - np.outer(mean, mean))
    return unit(mean + np.outer([0, 1, -1], axes[:, -1]) * values.clip(0).sum() ** 0.5)


def peaks(forms: Array) -> tuple[Array, Array]:
    """For each form, a proved bound on the ball, and the point of the sphere where it is largest.

    On the ball, w'Mw <= w'Mw - ν (|v|² - 1) for any ν >= 0. The secular equation proposes the ν for
    which the two have the same maximum, and Cholesky's method bounds the second's.
    """
    dim = forms.shape[-1] - 1
    values, axes = np.linalg.eigh(forms[:, :-1, :-1])
    pulls = np.vecmat(forms[:, -1, :-1], axes)
    pulls[:, -1] = np.copysign(np.maximum(np.abs(pulls[:, -1]), _NUDGE), pulls[:, -1])
    tops, shifts = secular.on_sphere(pulls, values[:, -1:] - values, np.abs(pulls[:, -1]))
    weights = (values[:, -1] + shifts).clip(_NUDGE)[:, None, None]
    relaxed = weights * Quadratics.ball(dim).forms - forms
    return -quadratic_minimum(relaxed, roundoff(dim + 1)), np.matvec(axes, tops)
