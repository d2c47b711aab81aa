"""The support of a convex region where its boundary is smooth, for many directions at once.

Tangents are taken at the corners of a small simplex across the direction c. The weights that
combine their normals into c give a Newton step. Once no weight is negative they give a proof too,
since a convex function lies above its tangents.
"""

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.tolerance import INSIDE, roundoff

_STEPS = 14
_RADIUS = 1e-5
"""The size of the simplex. The gap is about its square."""
_CONDITION = 1e10
"""Normals that are more nearly dependent than this give no weights."""


def maximize(region: Region, directions: Array) -> Bounds:
    """Bounds along unit directions. A row stays unknown at a corner, a flat spot or infinity."""
    bounds, anchor = Bounds.unknown(*directions.shape), region.anchor
    if anchor is None or not (region.excess(anchor[None]) < 0).all():
        return bounds
    with np.errstate(all="ignore"):
        for part in blocks(len(directions), region.dim**2):
            bounds.improve(_solve(region, anchor, directions[part]), part)
    return bounds


def _solve(region: Region, anchor: Array, directions: Array) -> Bounds:
    count, dim = directions.shape
    simplices, points = _RADIUS * _simplices(directions), anchor + directions
    rows, upper = np.flatnonzero(directions.any(axis=1)), np.full(count, np.inf)
    for _ in range(_STEPS):
        if not rows.size:
            break
        c, offsets = directions[rows], simplices[rows]
        values, normals = _tangents(region, points[rows, None] + offsets)
        weights = _weights(normals, c)
        middle = np.vecmat(weights, offsets) / weights.sum(axis=1, keepdims=True)
        # Weighted, the tangents read c'(v - point) <= rise.
        levels = np.vecdot(normals, offsets) - values
        rise = np.vecdot(weights, levels)
        # At one corner, the tangent from another is below the function, unless a gradient is wrong.
        above = offsets @ normals.mT - levels[:, None] - values[:, :, None]
        sound = above.max(axis=(1, 2)) < INSIDE / 10 + 100 * region.noise
        # The exact weights lie within `error` of these, and it is they that must be positive.
        error = roundoff(dim) * _CONDITION * lengths(weights)
        enclosed = weights.min(axis=1) > error + 1e-3 * weights.mean(axis=1)
        allowance = error * lengths(levels) + roundoff(dim + 2) * lengths(points[rows])
        # A tangent taken at a rounded corner is off by that rounding times its normal's length.
        blur = region.noise * (1 + lengths(points[rows]))
        allowance += blur * np.vecdot(weights, lengths(normals))
        done = enclosed & (np.abs(rise) < _RADIUS)
        upper[rows[done & sound]] = (np.vecdot(c, points[rows]) + rise + allowance)[done & sound]
        # The tangents overstate the rise by half of what they promise across the direction.
        rise -= np.vecdot(weights, np.vecdot(normals, middle[:, None] - offsets)) / 2
        steps = middle + rise[:, None] * c
        points[rows] += steps / np.maximum(2 * lengths(steps), 1)[:, None]
        rows = rows[sound & ~done & (weights.sum(axis=1) > 0)]
    proved = upper < np.inf
    bounds = Bounds.unknown(count, dim)
    if proved.any():
        members = region.pull(anchor, points[proved])
        bounds.improve(Bounds.attained(directions[proved], members), proved)
        bounds.cap(upper)
    return bounds


def _simplices(directions: Array) -> Array:
    """The corners of a regular simplex about zero, reflected to lie across each direction."""
    dim = directions.shape[1]
    corners = np.eye(dim) - 1 / dim
    mirrors = unit(directions + np.copysign(dim**-0.5, directions.sum(axis=1, keepdims=True)))
    return corners - 2 * (mirrors @ corners)[:, :, None] * mirrors[:, None]


def _tangents(region: Region, corners: Array) -> tuple[Array, Array]:
    """On each simplex, the values and gradients of the inequality that is largest there."""
    count, dim, _ = corners.shape
    flat = corners.reshape(-1, dim)
    values = region.excess(flat)
    columns = values[::dim].argmax(axis=1).repeat(dim)
    values = values[np.arange(len(flat)), columns]
    normals = np.zeros_like(flat)
    for row in np.flatnonzero(np.isfinite(values)):
        normals[row] = region.slopes(flat[row])[columns[row]]
    return values.reshape(count, dim), normals.reshape(corners.shape)


def _weights(normals: Array, directions: Array) -> Array:
    """What combines each stack of normals into its direction, or NaN if rounding hides that."""
    left, sizes, right = np.linalg.svd(np.nan_to_num(normals, posinf=0, neginf=0))
    clear = np.isfinite(normals).all(axis=(1, 2)) & (_CONDITION * sizes[:, -1] > sizes[:, 0])
    return np.where(clear[:, None], np.matvec(left, np.matvec(right, directions) / sizes), np.nan)
