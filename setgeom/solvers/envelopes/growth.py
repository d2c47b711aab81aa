"""Proofs that a set is bounded, because a sum over its rows outgrows what the set allows.

Let t = rows @ u. If the curves are monotone let G(u) = Σ w t f(η + t), and if they are convex let
G(u) = Σ w (f(η + t) - f(η)) + u'Pu. Either way G(λu) / λ rises with λ. Members satisfy
G(u) <= Σ √(u'S_j u), whose right side is homogeneous. So if that fails all over a sphere, it fails
everywhere outside.
"""

from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.envelopes.parabolas import enclose
from setgeom.solvers.envelopes.sums import Inequalities
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import roundoff

_RADII = np.geomspace(1.1, 60, 16)
"""The spheres that are tried, as multiples of the one through the unit cube's corners."""
_MOST_KNOTS = 2**22


def enclosure(
    sums: Inequalities, weights: Array, center: Array, gauges: Array, penalty: Any = 0.0
) -> Quadratics | None:
    """A ball about `center` that holds the set, given the S_j as `gauges`, if one is proved.

    On a sphere, G is at least a quadratic, and 2 √q <= γ + q / γ for any γ > 0.
    """
    rows, curve, dim = sums.rows, sums.curve, len(center)
    eta, sizes = (sums.offsets + rows @ center)[None], sums.lengths
    typical = nonzero(np.sqrt(np.trace(gauges, axis1=1, axis2=2) / dim))
    for radius in _RADII * (dim**0.5 + lengths(center)):
        reach = radius * sizes[None]
        pieces = int(np.clip(min(reach.max(), _MOST_KNOTS / len(rows)), 2, 16))
        with np.errstate(all="ignore"):
            found = enclose(curve, eta, -reach, reach, pieces, np.inf)
            slopes = found.slope if curve.is_convex else found.value
            bends = np.fmax((found.least / 2 if curve.is_convex else found.gentlest).min(axis=0), 0)
            rising = (rows.T * (weights * bends[0])) @ rows + penalty
        falling = (gauges.T / typical).T.sum(axis=0) / (2 * radius)
        if not np.isfinite(rising).all():
            break
        least = np.linalg.eigvalsh(rising - falling)[0] * radius
        terms = weights * (np.abs(slopes[0]) + sums.sizes) @ sizes
        noise = roundoff(len(rows) + 2**12) * (terms + radius * np.trace(rising + falling))
        noise += weights * (1 + np.abs(found.slope[0])) * sums.blurs @ sizes
        if least > lengths((weights * slopes[0]) @ rows) + typical.sum() / 2 + noise:
            form = np.diag(homogeneous(np.ones(dim), center @ center - radius**2))
            form[-1, :-1] = form[:-1, -1] = -center
            return Quadratics.curved(form[None] / radius**2)
    return None
