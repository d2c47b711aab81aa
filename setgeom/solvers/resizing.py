"""Frames that differ from a given one in size, or in which moves count."""

from dataclasses import replace

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product, whiten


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
