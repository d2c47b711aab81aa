"""A natural frame for a set that comes without one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths
from setgeom.solvers.frame import Frame
from setgeom.solvers.lines import bisect
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.tolerance import STRICT

_SMALLEST = 1e-30
"""The first step from a coordinate that is zero."""


def along_axes(inside: Callable[[Array], Array], member: Array) -> Frame:
    """Take the units and the offset out, by the chords through a member along each axis."""
    center, scale = member.copy(), np.maximum(np.abs(member), 1.0)
    for axis in [*range(len(member))] * 2:
        step = np.eye(1, len(member), axis)[0]
        least = max(16 * EPSILON * abs(center[axis]), _SMALLEST)
        ahead, behind = (_extent(inside, center, way, least) for way in (step, -step))
        if least < ahead + behind < np.inf:
            scale[axis], middle = (ahead + behind) / 2, center + (ahead - behind) / 2 * step
            center = middle if inside(middle[None])[0] else center
        elif 1e6 * least < min(ahead, behind) < np.inf:
            scale[axis] = min(ahead, behind)
    return replace(Frame.identity(center), basis=np.diag(scale), inverse=np.diag(1 / scale))


def downhill(region: Region) -> Frame | None:
    """Along each axis, take the power of four that lowers the excess most as a step and a unit.

    The result is None if the excess does not fall by a tenth.
    """
    steps = np.append(0.0, np.outer(4.0 ** np.arange(-25, 26), [1, -1]))
    center, scale = np.zeros(region.dim), np.ones(region.dim)
    for axis, move in enumerate(np.eye(region.dim)):
        excess = region.excess(center + steps[:, None] * move).clip(0).sum(axis=1)
        center[axis] = steps[np.argmax(excess <= excess.min() * (1 + STRICT))]
        scale[axis] = abs(center[axis]) or 1.0
    before, after = region.excess(np.array([0 * center, center])).clip(0).sum(axis=1)
    frame = replace(Frame.identity(center), basis=np.diag(scale), inverse=np.diag(1 / scale))
    return frame if after < 0.9 * before else None


def _extent(inside: Callable[[Array], Array], start: Array, step: Array, least: float) -> float:
    """About how far a ray stays inside. It goes outward, so as not to stray far beyond the set."""
    inner, outer = 0.0, least
    while inside((start + outer * step)[None])[0]:
        if outer > max(1e15, 1e30 * least):
            return np.inf
        inner, outer = outer, 16 * outer
    ends = (start + np.array([[inner], [outer]]) * step)[:, None]
    return float((bisect(inside, ends[0], ends[1], 8 if inner else 0)[0] - start) @ step)


def rounded(dim: int, extremes: Callable[[Array], Array], thin: float) -> tuple[Frame, Array]:
    """A frame whose axes join extreme points of a set, and those points.

    `extremes` gives the maximisers of a stack of directions, NaN where there is none. Each
    direction is orthogonal to the axes found so far, as in Kumar and Yildirim's "Minimum-volume
    enclosing ellipsoids and core sets". An axis stays as it is where the set is unbounded, or
    narrower than `thin`.
    """
    basis, inverse, found, natural = np.eye(dim), np.eye(dim), [np.empty((0, dim))], True
    for axis in range(dim):
        direction = inverse[axis] / lengths(inverse[axis])
        ends = extremes(np.array([direction, -direction]))
        half = (ends[0] - ends[1]) / 2
        found.append(ends[~np.isnan(ends).any(axis=1)])
        natural &= len(found[-1]) == 2
        if direction @ half > thin:
            pivot = inverse[axis] / (inverse[axis] @ half)
            basis[:, axis] = half
            inverse -= np.outer(inverse @ half, pivot)
            inverse[axis] = pivot
    points = np.vstack(found)
    center = points.mean(axis=0) if len(points) else np.zeros(dim)
    return replace(Frame.identity(center, natural), basis=basis, inverse=inverse), points
