"""Proofs that a small cell, center + axes @ (unit cube), lies inside or outside a set."""

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import FEASIBLE


def sides(system: Quadratics, centers: Array, axes: Array) -> Array:
    """For each cell: 1 if it satisfies every inequality, -1 if one fails all over it, else 0."""
    rates = np.abs(system.rows @ axes).sum(axis=1)
    flat = np.concatenate([rates[np.isfinite(system.high)], rates[np.isfinite(system.low)]])
    moves = np.hstack([swing(system.forms, centers, axes), np.tile(flat, (len(centers), 1))])
    return verdict(system.excess(centers), moves)


def swing(forms: Array, centers: Array, axes: Array) -> Array:
    """How far each quadratic w'Mw (columns) can move from its value at each centre (rows)."""
    slopes = 2 * homogeneous(centers) @ (forms[:, :, :-1] @ axes)
    bends = np.abs(axes.T @ forms[:, :-1, :-1] @ axes).sum(axis=(1, 2))
    return np.abs(slopes).sum(axis=2).T + bends


def verdict(values: Array, moves: Array) -> Array:
    """`sides` for inequalities (columns) that stay within `moves` of `values` on each cell."""
    outside = (values - moves > FEASIBLE).any(axis=1)
    return np.where(outside, -1, (values + moves <= 0).all(axis=1))
