"""Proofs that a set is bounded, because a sum over its rows outgrows what the set allows.

Let t = rows @ u. If the curves are monotone let G(u) = Σ w t f(η + t), and if they are convex let
G(u) = Σ w (f(η + t) - f(η)) + u'Pu. Either way G(λu) / λ rises with λ. Members satisfy
G(u) <= Σ √(u'S_j u), whose right side is homogeneous. So if that fails all over a sphere, or over
the surface of a cube, it fails everywhere outside.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.envelopes.parabolas import enclose
from setgeom.solvers.envelopes.sums import DIGITS, Inequalities, Sums
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import roundoff
from setgeom.solvers.tree import Boxes, branch_and_bound

_RADII = np.geomspace(1.1, 60, 16)
"""The spheres that are tried, as multiples of the one through the unit cube's corners."""
_MOST_KNOTS = 2**20
_FEW, _NODES = 3, 6000
"""The most dimensions in which the surface of a cube is searched, and the most boxes."""
_STRIDE, _SMALLER = 2, 1.5
"""Which of the radii serve for cubes, and by what factor a cube must promise to beat a sphere."""

_Margins: TypeAlias = Callable[[Array, Array, float], Array]
"""For boxes (centres and radii) on a cube of some radius, a bound that is negative if they fail."""


def enclosure(
    sums: Inequalities, weights: Array, center: Array, gauges: Array, penalty: Any = 0.0
) -> Quadratics | None:
    """A ball or cube about `center` that holds the set, if one is proved. `gauges` are the S_j."""
    dim, eta = len(center), sums.offsets + sums.rows @ center
    growth = _Growth(sums, weights, eta, gauges, np.zeros((dim, dim)) + penalty)
    with np.errstate(all="ignore"):
        spheres = _RADII * (dim**0.5 + lengths(center))
        radius = next(filter(growth.fails_on_sphere, spheres), np.inf)
        cube = _cube(growth.margins, sums, center, radius / dim**0.5 / _SMALLER)
    if cube is not None or radius == np.inf:
        return cube
    shrink = np.eye(dim + 1)
    shrink[:-1] = np.column_stack([np.eye(dim), -center]) / radius
    return Quadratics.ball(dim).substitute(shrink)


def saturated(sums: Sums) -> Quadratics | None:
    """A cube that holds the set ±Σ s <= κ |s|, for curves that rise between finite limits.

    Beyond a box on its surface lie the points λu with λ >= 1. There an index whose move has one
    sign on the box only goes further that way, and any other may be anywhere. So each f has a known
    range, which bounds Σ s and |s|, and one inequality that must then fail rules all of them out.
    """
    rows, weights, groups = sums.rows, sums.weights, sums.groups
    factors, share = sums.factors.reshape(2, -1), roundoff(len(rows) + DIGITS)
    # The rounding in each f is at most a share of 1 + sizes.
    rounding = share * (1 + factors) * (np.abs(weights) @ (1 + sums.sizes))

    def margins(centers: Array, radii: Array, radius: float) -> Array:
        blurs = (sums.blurs + share) * (1 + radius * len(rows.T)) * (1 + sums.lengths)
        moves, reach = centers @ rows.T, radii @ np.abs(rows.T) + blurs
        low = sums.curve.values(np.where(moves > reach, sums.offsets + moves - reach, -np.inf))
        high = sums.curve.values(np.where(-moves > reach, sums.offsets + moves + reach, np.inf))
        largest = np.maximum(-low, high)[:, None] * np.abs(weights)
        largest = largest.reshape(-1, len(rows))
        norms = lengths(largest if groups is None else (groups @ largest.T).T)
        levels, doubts = (high + low) / 2 @ weights.T, (high - low) / 2 @ np.abs(weights.T)
        room = factors * norms.reshape(len(centers), 1, -1) + doubts[:, None] + rounding
        return (room - np.stack([levels, -levels], axis=1)).min(axis=(1, 2))

    return _cube(margins, sums, np.zeros(rows.shape[1]), np.inf)


def _cube(margins: _Margins, sums: Inequalities, center: Array, limit: float) -> Quadratics | None:
    """The least of some cubes, with radii under `limit`, on whose surface a margin is negative."""
    radii = _RADII[::_STRIDE] * (1 + lengths(center))
    for radius in radii[radii < limit] if len(center) <= _FEW else ():
        if _is_negative(margins, sums, radius):
            return Quadratics.linear(np.eye(len(center)), center - radius, center + radius)
    return None


def _is_negative(margins: _Margins, sums: Inequalities, radius: float) -> bool:
    """Branch on the surface of a cube, whose faces are boxes with one radius of zero."""
    dim = sums.rows.shape[1]
    normals, bounds = np.vstack([np.eye(dim), -np.eye(dim)]), Bounds.unknown(1, dim)
    faces = Boxes(np.zeros(2 * dim, int), radius * normals, radius * (1 - np.abs(normals)))

    def examine(boxes: Boxes) -> Array:
        found = np.empty((2, len(boxes)))
        for part in sums.batches(len(boxes), 1):
            centers, radii = boxes.centers[part], boxes.radii[part]
            found[:, part] = [margins(centers, k * radii, radius) for k in (0, 1)]
        bounds.lower[0] = max(bounds.lower[0], found[0].max())
        return found[1]

    def target(spent: Array) -> float:
        return 0.0 if bounds.lower[0] < 0 else np.inf

    branch_and_bound(faces, examine, bounds, Limits(), nodes=_NODES, target=target)
    return bool(bounds.upper[0] < 0)


@dataclass(frozen=True, eq=False)
class _Growth:
    sums: Inequalities
    weights: Array
    eta: Array
    gauges: Array
    penalty: Array

    def fails_on_sphere(self, radius: float) -> bool:
        """There G is at least a quadratic, and 2 √q <= γ + q / γ for any γ > 0."""
        rows, curve, reach = self.sums.rows, self.sums.curve, radius * self.sums.lengths[None]
        pieces = int(np.clip(min(reach.max(), _MOST_KNOTS / len(rows)), 2, 16))
        found = enclose(curve, self.eta[None], -reach, reach, pieces, np.inf)
        slopes = (found.slope if curve.is_convex else found.value)[0]
        bends = np.fmax((found.least / 2 if curve.is_convex else found.gentlest).min(axis=0), 0)
        typical = nonzero(np.sqrt(np.trace(self.gauges, axis1=1, axis2=2) / rows.shape[1]))
        rising = (rows.T * (self.weights * bends[0])) @ rows + self.penalty
        falling = (self.gauges.T / typical).sum(axis=-1) / (2 * radius)
        if not np.isfinite(rising - falling).all():
            return False
        least = np.linalg.eigvalsh(rising - falling)[0] * radius
        least -= lengths((self.weights * slopes) @ rows) + typical.sum() / 2
        return bool(least * radius > self._rounding(np.abs(slopes) + bends * reach, radius))

    def margins(self, centers: Array, radii: Array, radius: float) -> Array:
        """A bound on Σ √(u'S_j u) - G(u) over each box.

        A convex G is above its tangent. Otherwise t and f each lie between their two ends.
        """
        rows, curve, weights = self.sums.rows, self.sums.curve, self.weights
        moves = centers @ rows.T
        if curve.is_convex:
            (values, slopes, _), push = curve.jet(self.eta + moves), centers @ self.penalty
            least = (values - curve.values(self.eta)) @ weights + np.vecdot(push, centers)
            least -= np.vecdot(np.abs((weights * slopes) @ rows + 2 * push), radii)
            sizes = np.abs(slopes) + np.abs(curve.jet(self.eta)[1])
        else:
            ends = moves + np.multiply.outer([-1, 1], radii @ np.abs(rows.T))
            values = curve.values(self.eta + ends)
            least, sizes = (ends[:, None] * values).min(axis=(0, 1)) @ weights, abs(values).max(0)
        steps = np.sqrt(np.diagonal(self.gauges, axis1=1, axis2=2)).sum(axis=0)
        squares = np.vecdot(centers @ self.gauges, centers)
        # u'Su takes two products, and |S_ij| <= √(S_ii S_jj).
        squares += roundoff(len(steps) + 1) * (radius * steps.sum()) ** 2
        margins = np.sqrt(squares).sum(axis=0) + radii @ steps - least
        return np.nan_to_num(margins + self._rounding(sizes, radius * len(steps)), nan=np.inf)

    def _rounding(self, slopes: Array, radius: float) -> Array:
        """The error in G within that radius, where its terms are at most `slopes` times |t|."""
        sums, share = self.sums, roundoff(len(self.eta) + DIGITS)
        errors = (1 + radius * sums.lengths) * (share + sums.blurs) * self.weights
        own = np.sqrt(np.trace(self.gauges, axis1=1, axis2=2)).sum() + radius * self.penalty.trace()
        return (slopes + sums.sizes) @ errors + share * radius * own
