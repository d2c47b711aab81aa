"""Frames for sets that are built from several others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import PRODUCT_NOISE

_SLIVER = 1e-2
"""The share of an axis below which a frame is shrunk to what a quadratic leaves of it."""


def around(frames: Sequence[Frame]) -> Frame:
    """A frame for the union, or the convex hull, of sets with these frames."""
    if not (kept := [frame for frame in frames if not frame.void]) or len(kept) == 1:
        return (kept or frames)[0]
    centers = np.array([frame.center for frame in kept])
    # Centres that differ by rounding alone must not lend a flat union a further dimension.
    moves = centers - centers[0]
    moves *= np.abs(moves) > PRODUCT_NOISE * np.abs(centers).max(axis=0)
    middle = moves.mean(axis=0)
    spans = [np.hstack([frame.basis, frame.free]) for frame in kept]
    generators = np.hstack([*spans, 2 * (moves - middle).T]) / len(kept) ** 0.5
    natural = all(frame.natural and not frame.free.size for frame in kept)
    frame = spanned(centers[0] + middle, generators)
    if len(frame.normals) and any(not len(part.normals) for part in kept):
        frame = spanned(frame.center, np.diag(nonzero(lengths(generators))))  # a speck is not flat
    return _inheriting(replace(frame, natural=natural), kept)


def stacked(frames: Sequence[Frame]) -> Frame:
    """A frame for the Cartesian product of sets with these frames."""
    fields = zip(*((f.basis, f.inverse, f.free, f.normals) for f in frames), strict=True)
    basis, inverse, free, normals = map(_diagonal, fields)
    center = np.concatenate([frame.center for frame in frames])
    natural = all(frame.natural for frame in frames)
    return _inheriting(Frame(center, basis, inverse, free, normals, natural), frames)


def confined(frame: Frame, system: Quadratics | None) -> Frame:
    """The frame, shrunk along any axis on which a quadratic leaves only a sliver, as a cone may.

    With the other coordinates of order one, at² + 2bt + c <= 0 holds for |t| of the order of
    |b| / a + √(|c| / a) at most, where a > 0.
    """
    if system is None or not system.forms.size:
        return frame
    sizes, reach = np.abs(system.forms), np.ones(frame.rank)
    for axis in np.flatnonzero((system.forms.diagonal(0, 1, 2)[:, :-1] > 0).any(axis=0)):
        rising = sizes[system.forms[:, axis, axis] > 0]
        others = np.delete(rising / rising[:, axis, axis, None, None], axis, axis=2)
        rest = np.delete(others, axis, axis=1).max(axis=(1, 2))
        reach[axis] = (others[:, axis].max(axis=1) + np.sqrt(rest)).min()
    reach = np.where((reach > 0) & (reach < _SLIVER), reach, 1.0)
    return replace(frame, basis=frame.basis * reach, inverse=frame.inverse / reach[:, None])


def _diagonal(blocks: Sequence[Array]) -> Array:
    corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0)
    matrix = np.zeros(corners[-1])
    for block, start, end in zip(blocks, corners, corners[1:], strict=False):
        matrix[start[0] : end[0], start[1] : end[1]] = block
    return matrix


def _inheriting(frame: Frame, parts: Sequence[Frame]) -> Frame:
    """A frame with the doubts of its parts."""
    noise, error = max(f.noise for f in (frame, *parts)), max(f.error for f in parts)
    return replace(frame, void=any(f.void for f in parts), noise=noise, error=error)
