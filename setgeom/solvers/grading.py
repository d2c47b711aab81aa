"""The one place where bounds on a support function earn a status."""

import numpy as np

from setgeom.arrays import Array
from setgeom.results import Bracket, Interval, Status, weakest
from setgeom.solvers.bounds import Bounds


def narrow(bounds: Bounds, floor: Array, scale: Array | float, rtol: float) -> Array:
    """Whether each gap is within `rtol` of the width, given an attained `floor` on c'x.

    Where the width is nil or infinite, the whitened `scale` takes its place.
    """
    with np.errstate(invalid="ignore"):
        width = bounds.lower - floor
        measurable = np.isfinite(width) & (width > 1e-9 * scale)
    return bounds.gap <= rtol * np.where(measurable, width, scale)


def status(upper: float, exact: bool) -> Status:
    return Status.EXACT if exact else Status.BOUNDED if upper < np.inf else Status.LOCAL


def brackets(bounds: Bounds, exact: Array) -> list[Bracket]:
    points, rays = _present(bounds.points), _present(bounds.rays)
    rows = zip(bounds.lower.tolist(), bounds.upper.tolist(), exact, points, rays, strict=True)
    return [
        Bracket(lower, upper, lower, status(upper, closed), point, ray)
        for lower, upper, closed, point, ray in rows
    ]


def intervals(bounds: Bounds, scale: Array, rtol: float) -> list[Interval]:
    """The range of each c'x, from bounds for the directions c followed by the directions -c."""
    count = len(scale)
    other = np.roll(np.arange(2 * count), count)
    exact = narrow(bounds, -bounds.lower[other], np.tile(scale, 2), rtol)
    ends = brackets(bounds, exact)
    return [_interval(top, bottom) for top, bottom in zip(ends[:count], ends[count:], strict=True)]


def _interval(top: Bracket, bottom: Bracket) -> Interval:
    found = top.lower > -np.inf or bottom.lower > -np.inf
    if not found and (min(top.upper, bottom.upper) == -np.inf or top.upper < -bottom.upper):
        return Interval(np.inf, -np.inf)
    high, low = (
        end.lower if end.status == Status.LOCAL and end.lower > -np.inf else end.upper
        for end in (top, bottom)
    )
    inner = 0.0 - bottom.lower, top.lower
    if inner[0] > inner[1] > -np.inf and inner[0] < np.inf:  # rounding, across a flat set
        inner = inner[::-1]
    return Interval(
        min(0.0 - low, inner[0]),
        max(high, inner[1]),
        inner,
        status=weakest([top.status, bottom.status]),
        witnesses=(bottom.witness, top.witness),
    )


def _present(rows: Array) -> list[Array | None]:
    rows.flags.writeable = False
    return [None if blank else row for row, blank in zip(rows, np.isnan(rows[:, 0]), strict=True)]
