"""Whether the unit ball satisfies some quadratic inequalities, by the S-lemma."""

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers.linalg import quadratic_minimum
from setgeom.solvers.quadratic import secular
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import roundoff

_NUDGE = 1e-7
"""The least pull along a form's top axis, which keeps the multiplier clear of the hard case."""


def protrusion(system: Quadratics) -> Array | None:
    """None if the ball is proved to satisfy the system, and else where it does so least.

    On the ball, w'Mw <= w'Mw - ν (|v|² - 1) for any ν >= 0. The secular equation proposes the ν for
    which the two have the same maximum, and Cholesky's method bounds the second's.
    """
    system, dim = system.normalized(), system.dim
    forms, faces = system.forms, system.faces
    values, axes = np.linalg.eigh(forms[:, :-1, :-1])
    pulls = np.vecmat(forms[:, -1, :-1], axes)
    pulls[:, -1] = np.copysign(np.maximum(np.abs(pulls[:, -1]), _NUDGE), pulls[:, -1])
    peaks, shifts = secular.on_sphere(pulls, values[:, -1:] - values, np.abs(pulls[:, -1]))
    weights = (values[:, -1] + shifts).clip(_NUDGE)[:, None, None]
    relaxed = weights * Quadratics.ball(dim).forms - forms
    flat = lengths(faces[:, :-1]) * (1 + roundoff(dim + 2)) + faces[:, -1]
    excess = np.append(-quadratic_minimum(relaxed, roundoff(dim + 1)), flat)
    if (excess <= 0).all():
        return None
    return np.vstack([np.matvec(axes, peaks), unit(faces[:, :-1])])[excess.argmax()]
