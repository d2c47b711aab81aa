"""Frames for sets that are built from several others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers.frame import Frame, measured, solving, spanned
from setgeom.solvers.linalg import product
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import CANCELLED, FRAME_NOISE, PRODUCT_NOISE, STRICT

_SLIVER = 1e-2
"""The share of an axis below which a frame is shrunk to what a quadratic leaves of it."""


def common_flat(frames: Sequence[Frame], matrix: Array, shift: Array) -> Frame:
    """The y, in the user's units, whose image matrix @ y + shift is in these frames' flats."""
    if not (flats := [frame for frame in frames if len(frame.normals)]):
        return Frame.identity(np.zeros(matrix.shape[1]))
    return solving(
        np.vstack([product(flat.normals, matrix) for flat in flats]),
        np.concatenate([flat.normals @ (shift - flat.center) for flat in flats]),
        np.concatenate([np.abs(f.normals) @ (_center_terms(f) + np.abs(shift)) for f in flats]),
    )


def _center_terms(frame: Frame) -> Array:
    """The size of the terms in a centre. Moves along the basis leave rounding in place of zeros."""
    sizes = np.abs(frame.center)
    return np.maximum(sizes, lengths(frame.basis).clip(max=sizes.max()))


def meet(frames: Sequence[Frame], matrix: Array, shift: Array) -> Frame:
    """A frame for the points y whose image matrix @ y + shift lies in sets with these frames."""
    frames = sorted(frames, key=lambda frame: not frame.natural)
    hull = common_flat(frames, matrix, shift)
    start, moves = matrix @ hull.center + shift, matrix @ hull.basis
    metrics = [product(frame.inverse, moves, FRAME_NOISE) for frame in frames]
    offsets = [frame.inward(start) for frame in frames]
    # The arbitrary scale of a half-space must not distort the natural scale of a bounded part.
    count = sum(frame.natural for frame in frames) or len(frames)
    metric, offset = np.vstack(metrics[:count]), np.concatenate(offsets[:count])
    inner, natural = measured(metric, offset), frames[0].natural
    if inner.free.size and not len(hull.normals) and np.array_equal(matrix, np.eye(len(matrix))):
        # A far wider part still ends a move, though its rows vanish beside those of a narrow one.
        sizes = nonzero(lengths(metric) / nonzero(lengths(metric).max(initial=0)))
        if (level := measured(metric / sizes[:, None], offset / sizes)).rank > inner.rank:
            inner, natural = level, False
    if inner.free.size and count < len(frames):
        metric = np.vstack(metrics[count:])
        offset = np.concatenate(offsets[count:]) + metric @ inner.center
        # A row may hold nothing but rounding where the free moves lie, so judge it by its rest.
        size = np.outer(inner.scale(metric), lengths(inner.inverse.T) @ np.abs(inner.free))
        rates = product(metric, inner.free, inner.noise)
        # A part that the others span many times over, as a hyperbola's neck, lends no scale.
        spans = np.split(inner.scale(metric), np.cumsum([f.rank for f in frames[count:-1]]))
        units = np.concatenate([np.full(len(span), span.max(initial=1)) for span in spans])
        rates *= np.abs(rates) > CANCELLED * size
        rest = measured(rates / units[:, None], offset / units)
        rest = spanned(np.zeros(hull.rank), inner.free).within(rest)
        inner = spanned(inner.center + rest.center, np.hstack([inner.basis, rest.basis]), rest.free)
        natural = not rest.rank
    void = any(frame.void for frame in frames)
    error = max(frame.error for frame in frames)
    return hull.within(replace(inner, natural=natural, void=void, error=error))


def recentred(frame: Frame, flat: Frame) -> Frame:
    """The frame, moved onto a flat that its centre misses by rounding."""
    move = solving(flat.normals, flat.normals @ (frame.center - flat.center)).center
    return replace(frame, center=frame.center + move)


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
    """The frame, shrunk along any axes on which a quadratic leaves only a sliver, as a cone may.

    With the other coordinates of order one, t'At + 2b't + c <= 0 holds for |t| of the order of
    |b| / a + √(|c| / a) at most, where a > 0 is the least eigenvalue of A.
    """
    reach = np.ones(frame.rank)
    for form in system.forms if system else ():
        sizes = np.abs(form)
        steep = np.append(form.diagonal()[:-1] > _SLIVER**2 * sizes.max(), False)
        if steep.any() and (least := np.linalg.eigvalsh(form[steep][:, steep])[0]) > 0:
            across, rest = (sizes[rows][:, ~steep].max() / least for rows in (steep, ~steep))
            if 0 < across + rest**0.5 < _SLIVER:
                reach[steep[:-1]] = reach[steep[:-1]].clip(max=across + rest**0.5)
    return replace(frame, basis=frame.basis * reach, inverse=frame.inverse / reach[:, None])


def grown(frame: Frame, system: Quadratics | None) -> Frame:
    """The frame, stretched along any axis on which the unit that half-spaces lent it is a sliver.

    From the middle of the faces, it takes |t| of the order of |c / b| or √|c / a| to offset the
    constant in at² + 2bt + c. An inequality through that point sets no scale.
    """
    if system is None or not frame.rank or not len(faces := (system := system.normalized()).faces):
        return frame
    middle = np.linalg.lstsq(faces[:, :-1], -faces[:, -1])[0]
    centred = replace(frame, center=frame.outward(middle))
    levels = np.abs(system.excess(middle[None])[0])
    slopes = np.abs(system.gradients(middle))
    bends = np.pad(np.abs(system.forms[:, :-1, :-1]).max(axis=2), [(0, len(faces)), (0, 0)])
    apart = levels > (STRICT + 16 * centred.rounding) * lengths(slopes)
    rates = np.maximum(slopes[apart].T / levels[apart], np.sqrt(bends[apart].T / levels[apart]))
    rates = rates.max(axis=1, initial=0)
    rates = np.where((rates > 0) & (rates < _SLIVER), rates, 1.0)
    wider = replace(centred, basis=frame.basis / rates, inverse=frame.inverse * rates[:, None])
    return wider if (rates < 1).any() else frame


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
