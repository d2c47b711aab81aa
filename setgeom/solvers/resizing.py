"""Frames that differ from a given one in size, or in which moves count."""

from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.tolerance import ROUNDED


def resized(frame: Frame, size: float | None) -> Frame:
    """The frame with its unit ball `size` times as large. None marks a cone, which has no size."""
    if size is None:
        return replace(frame, natural=False)
    if size == 0:
        normals = np.vstack([frame.normals, frame.inverse])
        frame = replace(frame, basis=frame.basis[:, :0], inverse=frame.inverse[:0], normals=normals)
    return replace(
        frame, basis=frame.basis * size, inverse=frame.inverse / (size or 1), natural=True
    )


def stilled(outer: Frame, inner: Frame) -> Frame:
    """`outer.within(inner)`, where a flat `inner` moves no coordinate by mere rounding.

    The coordinates of `outer` must be on one scale, as those of a whitened design are.
    """
    frame = outer.within(inner)
    if not len(inner.normals):
        return frame
    shares = lengths(frame.basis) / nonzero(lengths(outer.basis))
    frame = replace(frame, basis=frame.basis * (shares > ROUNDED * shares.max())[:, None])
    return frame.image(np.eye(len(shares)), 0 * shares)  # which finds the normals anew


def widened(frame: Frame, rows: Array) -> Frame:
    """Make coordinates of the free moves that change `rows @ x`. They come last."""
    if not frame.free.size:
        return frame
    span = whiten(product(rows, frame.free, frame.noise))
    basis = np.hstack([frame.basis, frame.free @ span.basis])
    free = product(frame.free, span.null, span.noise)
    if basis.shape == frame.basis.shape:
        return frame
    inverse = np.linalg.inv(np.hstack([basis, free, frame.normals.T]))[: basis.shape[1]]
    return replace(frame, basis=basis, inverse=inverse, free=free)
