"""The one place where bounds on a support function earn a status."""

from dataclasses import replace

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import NO_MEMBER
from setgeom.results import Bracket, Interval, Status, weakest
from setgeom.solvers.bounds import Bounds, refuted
from setgeom.solvers.frame import HOPELESS
from setgeom.solvers.tolerance import INSIDE, STRICT


def narrow(bounds: Bounds, floor: Array, scale: Array | float, rtol: float) -> Array:
    """Whether each gap is within `rtol` of the width, given an attained `floor` on c'x.

    Where the width is nil or infinite, the whitened `scale` takes its place.
    """
    with np.errstate(invalid="ignore"):
        width = bounds.lower - floor
        measurable = np.isfinite(width) & (width > STRICT * scale)
    return bounds.gap <= rtol * np.where(measurable, width, scale)


def status(upper: float, exact: bool) -> Status:
    return Status.EXACT if exact else Status.BOUNDED if upper < np.inf else Status.LOCAL


def brackets(bounds: Bounds, exact: Array) -> list[Bracket]:
    points, rays = _present(bounds.points), _present(bounds.rays)
    rows = zip(bounds.lower.tolist(), bounds.upper.tolist(), exact, points, rays, strict=True)
    notes = (NO_MEMBER,) * bool((bounds.lower == -np.inf).all() and (bounds.upper > -np.inf).all())
    return [
        Bracket(lower, upper, lower, status(upper, closed), point, ray, notes)
        for lower, upper, closed, point, ray in rows
    ]


def intervals(bounds: Bounds, scale: Array, rtol: float) -> list[Interval]:
    """The range of each c'x, from bounds for the directions c followed by the directions -c."""
    count = len(scale)
    # Each member bears on both ends: what attains the top must respect the bound on the bottom.
    opposite = np.roll(np.arange(2 * count), count)
    attained = np.where(np.isfinite(bounds.lower), -bounds.lower, -np.inf)[opposite]
    slack = bounds.leeway
    wrong = refuted(bounds.upper, np.maximum(attained, bounds.lower), slack + slack[opposite])
    bounds = replace(bounds, upper=np.where(wrong, np.inf, bounds.upper))
    lower, upper = bounds.lower.reshape(2, count), bounds.upper.reshape(2, count)
    exact = narrow(bounds, -lower[::-1].ravel(), np.tile(scale, 2), rtol).reshape(2, count)
    found, local = lower > -np.inf, ~exact & (upper == np.inf)
    outer = np.where(local & found, lower, upper)
    empty = ~found.any(axis=0) & ((upper == -np.inf).any(axis=0) | (upper[0] < -upper[1]))
    inner = np.array([0.0 - lower[1], lower[0]])
    both = found.all(axis=0)
    inner[:, both] = np.sort(inner[:, both], axis=0)  # across a flat set, rounding may cross them
    low, high = np.minimum(0.0 - outer[1], inner[0]), np.maximum(outer[0], inner[1])
    low, high = np.minimum(low, high), np.maximum(low, high)
    grades = np.where(local.any(axis=0), 2, ~exact.all(axis=0))
    statuses, points = (Status.EXACT, Status.BOUNDED, Status.LOCAL), _present(bounds.points)
    rows = zip(*(field.tolist() for field in (empty, low, high, *inner, grades)), strict=True)
    ranges = [
        Interval(np.inf, -np.inf)
        if void
        else Interval(start, end, (first, last), ((start, end),), statuses[grade], (bottom, top))
        for (void, start, end, first, last, grade), top, bottom in zip(
            rows, points[:count], points[count:], strict=True
        )
    ]
    for row in np.flatnonzero(~found.any(axis=0) & ~empty):
        ranges[row] = replace(ranges[row], notes=(NO_MEMBER,))
    return ranges


def blurred(found: Interval, error: float, scale: float, rtol: float) -> Interval:
    """A range read off a frame as it stands, widened by the frame's `error`.

    That is a share of the frame's `scale` in this direction, or of half the width if that is more.
    """
    if error <= INSIDE or found.is_empty:
        return found
    if error > HOPELESS:
        return replace(found, status=Status.LOCAL)
    width = found.width if found.width < np.inf else scale
    move = error * max(scale, width / 2)
    wider = Interval.union((low - move, high + move) for low, high in found.pieces)
    grade = weakest([found.status, status(move, move <= rtol * (width or scale))])
    return replace(found, low=wider.low, high=wider.high, pieces=wider.pieces, status=grade)


def _present(rows: Array) -> list[Array | None]:
    blanks = np.isnan(rows[:, 0]).tolist()
    return [None if blank else row for row, blank in zip(rows, blanks, strict=True)]
