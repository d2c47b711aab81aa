"""Frames for sets that are built from several others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.tolerance import roundoff


def around(frames: Sequence[Frame]) -> Frame:
    """A frame for the union, or the convex hull, of sets with these frames."""
    if not (kept := [frame for frame in frames if not frame.void]) or len(kept) == 1:
        return (kept or frames)[0]
    centers = np.array([frame.center for frame in kept])
    # Centres that differ by rounding alone must not lend a flat union a further dimension.
    moves = centers - centers[0]
    moves *= np.abs(moves) > roundoff(8) * np.abs(centers).max(axis=0)
    middle = moves.mean(axis=0)
    spans = [np.hstack([frame.basis, frame.free]) for frame in kept]
    generators = np.hstack([*spans, 2 * (moves - middle).T]) / len(kept) ** 0.5
    natural = all(frame.natural and not frame.free.size for frame in kept)
    return _covering(kept, centers[0] + middle, generators, None, natural)


def summed(frames: Sequence[Frame]) -> Frame:
    """A frame for the Minkowski sum of sets with these frames."""
    center = np.sum([frame.center for frame in frames], axis=0)
    generators, free = np.hstack([f.basis for f in frames]), np.hstack([f.free for f in frames])
    return _covering(frames, center, generators, free, all(frame.natural for frame in frames))


def _covering(
    frames: Sequence[Frame], center: Array, generators: Array, free: Array | None, natural: bool
) -> Frame:
    """`spanned`, but never flat around a solid part, however small that is beside the whole."""
    frame = spanned(center, generators, free)
    if len(frame.normals) and any(not len(part.normals) for part in frames):
        frame = spanned(center, np.diag(nonzero(lengths(generators))), free)
    return replace(
        frame,
        natural=natural,
        void=any(part.void for part in frames),
        noise=max(part.noise for part in (frame, *frames)),
        error=max(part.error for part in frames),
    )
