"""Distances between unions of intervals."""

import math
from itertools import pairwise

from setgeom.results import Bracket, Interval, Status, weakest


def hausdorff(a: Interval, b: Interval, directed: bool, scale: float) -> Bracket:
    """The Hausdorff distance, times `scale`. It is in doubt by no more than the ends are."""
    value, pair = farthest(a, b)
    if not directed and (back := farthest(b, a))[0] > value:
        value, pair = back[0], back[1] and back[1][::-1]
    value, doubt = scale * value, scale * (_doubt(a) + _doubt(b))
    if doubt == math.inf:
        return Bracket(0.0, math.inf, value, Status.LOCAL, pair)
    status = weakest([a.status, b.status])
    return Bracket(max(value - doubt, 0.0), value + doubt, value, status, pair)


def _doubt(interval: Interval) -> float:
    if interval.status != Status.BOUNDED:
        return 0.0 if interval.status == Status.EXACT else math.inf
    ends = zip(interval, interval.inner, strict=True)
    return max(0.0 if outer == inner else abs(outer - inner) for outer, inner in ends)


def farthest(a: Interval, b: Interval) -> tuple[float, tuple[float, float] | None]:
    """The directed Hausdorff distance from `a` to `b`, and the pair of points that attains it."""
    if a.is_empty:
        return 0.0, None
    if b.is_empty or a.low == -math.inf < b.low or a.high == math.inf > b.high:
        return math.inf, None
    # The worst point is an end of a piece, or the middle of one of the other's gaps.
    middles = [(left[1] + right[0]) / 2 for left, right in pairwise(b.pieces)]
    ends = [end for piece in a.pieces for end in piece if math.isfinite(end)]
    pairs = []
    for x in ends + [x for x in middles if x in a] or [0.0]:
        clipped = [min(max(x, low), high) for low, high in b.pieces]
        pairs.append(min((abs(x - y), x, y) for y in clipped))
    value, x, y = max(pairs, key=lambda pair: pair[0])
    return value, (x, y)
