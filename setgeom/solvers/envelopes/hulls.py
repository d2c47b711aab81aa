"""A small ellipsoid around a bounded set of sums, in which its proofs take place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.envelopes.sums import Inequalities
from setgeom.solvers.linalg import homogeneous, quadratic_minimum
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import STRICT, roundoff

_ROUNDS, _PIECES = 12, 6
_SHRINKAGE = 0.97
"""The rounds end when one leaves the ellipsoid's mean radius above this share."""


@dataclass(frozen=True, eq=False)
class Enveloped:
    """A set whose members satisfy `sums` and `enclosure`, and are (v, 1) = hull @ (u, 1), |u| <= 1.

    `excludes` may rule out cells center + axes @ (unit cube), each with axes of its own.
    """

    sums: Sequence[Inequalities]
    enclosure: Quadratics
    hull: Array
    excludes: Callable[[Array, Array], Array] | None

    def shrunk(self) -> Self:
        """Quadratics below the sums on the ellipsoid hold the set too, and may give a smaller."""
        dim, change = self.enclosure.dim, self.hull
        for _ in range(_ROUNDS):
            forms = np.concatenate([_on_ball(sums.substitute(change)) for sums in self.sums])
            inner = hull(Quadratics.joined([Quadratics.curved(forms), _slabs(forms)]))
            if inner is None or np.linalg.slogdet(inner)[1] > dim * np.log(_SHRINKAGE):
                break
            change = change @ inner
        return replace(self, hull=change)


def hull(enclosure: Quadratics) -> Array | None:
    """The smallest of some ellipsoids that hold a system, as in `Enveloped`, if there is one.

    Any sum of the inequalities holds, and each convex one is tried alone, as is the sum of slabs.
    """
    system = enclosure.normalized()
    convex, dim = system.forms[system.convex], system.dim
    closed = np.isfinite(system.high - system.low) & (system.high > system.low)
    slabs = squared(Quadratics.linear(*(a[closed] for a in (system.rows, system.low, system.high))))
    slabs = (slabs.T / (system.high - system.low)[closed] ** 2).T.sum(axis=0)
    forms = np.array([*convex, slabs, slabs + convex.sum(axis=0)])
    values, vectors = np.linalg.eigh(forms[:, :-1, :-1])
    with np.errstate(all="ignore"):
        blur = roundoff(8 * dim) * values[:, -1:] / values[:, :1]
        squares = np.maximum(-quadratic_minimum(forms), STRICT * values[:, 0])
        centers = -np.matvec(vectors, np.vecmat(forms[:, -1, :-1], vectors) / values)
        radii = np.sqrt(squares[:, None] / values)
        radii = radii * (1 + blur + blur * lengths(centers)[:, None] / radii[:, -1:])
        volumes = np.where((blur > 0) & (blur < 1e-3), np.log(radii), np.inf).sum(axis=1)
    if not volumes[best := np.argmin(np.nan_to_num(volumes, nan=np.inf))] < np.inf:
        return None
    change = np.eye(dim + 1)
    change[:-1, :-1], change[:-1, -1] = vectors[best] * radii[best], centers[best]
    return change


def squared(system: Quadratics) -> Array:
    """A system as forms: each slab is the product of its two faces, and a half-space is itself."""
    one, rows = np.eye(1, system.dim + 1, system.dim), homogeneous(system.rows, 0.0)
    low, high = system.low[:, None], system.high[:, None]
    left = np.where(np.isfinite(high), rows - np.nan_to_num(high) * one, -one)
    right = np.where(np.isfinite(low), rows - np.nan_to_num(low) * one, one)
    products = left[:, :, None] * right[:, None]
    return np.concatenate([system.forms, (products + products.mT) / 2])


def _on_ball(sums: Inequalities) -> Array:
    reach, eye = sums.lengths[None], np.eye(sums.rows.shape[1])
    return sums.minorants(0 * eye[:1], -reach, reach, _PIECES, axes=eye[None])[0]


def _slabs(forms: Array) -> Quadratics:
    """Slabs that some quadratics imply in the unit ball.

    Each gives a half-space n'u <= h, and then any other n₂ has -n₂'u <= h + |n + n₂|.
    """
    slopes, least = 2 * forms[:, -1, :-1], np.linalg.eigvalsh(forms[:, :-1, :-1])[:, 0]
    room = roundoff(8 * forms.shape[1]) * np.abs(forms).sum(axis=(1, 2)) - least.clip(None, 0)
    normals, high = (
        unit(slopes),
        np.minimum((room - forms[:, -1, -1]) / nonzero(lengths(slopes)), 1),
    )
    low = -np.minimum((high + lengths(normals + normals[:, None])).min(axis=1), 1)
    return Quadratics.linear(normals, low, high)
