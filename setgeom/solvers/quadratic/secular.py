"""Nearest and farthest points of the ellipsoid `matrix @ (unit ball)`, by the secular equation."""

from itertools import product

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers.tolerance import roundoff

_CONVERGED = roundoff(48)
"""How far above one the squared length may end."""
_NUDGE = 1e-13
"""The least pull along the longest axis, which moves the hard case to an easy one beside it."""


def on_sphere(pulls: Array, gaps: Array, shifts: Array) -> tuple[Array, Array]:
    """The v = pulls / (gaps + shift) of length one, and its shift, from a start where it is longer.

    1/|v| is concave between poles, so Newton's steps never pass the first root.
    """
    gaps, rows = np.broadcast_to(gaps, pulls.shape), np.arange(len(pulls))
    with np.errstate(all="ignore"):
        for _ in range(100):
            poles = gaps[rows] + shifts[rows, None]
            squares = (pulls[rows] / poles) ** 2
            size = squares.sum(axis=1)
            steps = (np.sqrt(size) - 1) * size / (squares / poles).sum(axis=1)
            moving = (size > 1 + _CONVERGED) & (steps * shifts[rows] >= 0) & np.isfinite(steps)
            rows = rows[moving]
            if not rows.size:
                break
            shifts[rows] += steps[moving]
        points = np.nan_to_num(pulls / (gaps + shifts[:, None]), posinf=0, neginf=0)
    return points / np.maximum(lengths(points), 1)[:, None], shifts


def nearest(factors: tuple[Array, Array, Array], targets: Array) -> tuple[Array, Array]:
    """From its thin SVD: the v whose image is nearest each target, and the normal there."""
    left, values, right = factors
    along = targets @ left
    points, shifts = on_sphere(along * values, values**2, np.zeros(len(targets)))
    normals = along * shifts[:, None] / nonzero(values**2 + shifts[:, None]) @ left.T
    if len(left) > len(values):
        normals += targets - along @ left.T
    return points @ right, normals


def farthest(matrix: Array, target: Array) -> Array:
    """The v whose image is farthest from the target."""
    squares, axes = np.linalg.eigh(matrix.T @ matrix)  # short axes need few digits
    axes = axes.T[::-1]
    return _maxima((axes @ (-target @ matrix))[None], squares[None, ::-1], 1.0)[0] @ axes


def _maxima(pulls: Array, squares: Array, side: float) -> Array:
    """Maxima of Σ squares v² + 2 pulls v on the sphere: the global one, or with side -1 the other.

    There is at most one other, and its multiplier lies between the two largest squares.
    """
    top = nonzero(squares[:, :1])
    pulls, gaps = pulls / top, 1 - squares / top
    gaps[:, 0] = 0.0
    pulls[:, 0] = np.copysign(np.maximum(np.abs(pulls[:, 0]), _NUDGE), pulls[:, 0])
    return unit(on_sphere(pulls, gaps, side * np.abs(pulls[:, 0]))[0])


def farthest_from_box(matrix: Array, low: Array, high: Array) -> tuple[Array, float] | None:
    """The v whose image is farthest from a box, and that distance, unless faces are too many.

    The image lies beyond some face of the box, so it is a local maximum of the distance to that
    face's affine hull. Every such maximum of every face is tried.
    """
    reach = lengths(matrix)
    choices = [
        [np.nan, *([a] if a > -r else []), *([b] if b < r and (b > a or a <= -r) else [])]
        for a, b, r in zip(low, high, reach, strict=True)
    ]
    if sum(np.log(len(choice)) for choice in choices) > np.log(3**10.5):
        return None
    faces = np.array(list(product(*choices)))
    best, most = np.zeros(matrix.shape[1]), 0.0
    held = ~np.isnan(faces)
    _, first, kind = np.unique(
        np.packbits(held, axis=1), axis=0, return_index=True, return_inverse=True
    )
    left, values, right = np.linalg.svd(held[first, :, None] * matrix, full_matrices=False)
    for part in blocks(len(faces), matrix.size):
        kinds = kind.ravel()[part]
        pulls = np.vecmat(-np.nan_to_num(faces[part]), left[kinds]) * values[kinds]
        for side in (1.0, -1.0):
            points = np.vecmat(_maxima(pulls, values[kinds] ** 2, side), right[kinds])
            images = points @ matrix.T
            distances = lengths(images - images.clip(low, high))
            if distances.max() > most:
                best, most = points[distances.argmax()], float(distances.max())
    return best, most
