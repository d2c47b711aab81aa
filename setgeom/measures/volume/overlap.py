"""The volume of a union, from the volumes of its pieces."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from setgeom.measures import common
from setgeom.measures.sample import Drawer, mixed
from setgeom.measures.volume.sampling import NIL, rounded
from setgeom.results import Bracket, Status, weakest
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Limits

_ROUGH = Limits(1e-2)
_PAIRS = 64
"""The most pairs of pieces that are examined one by one, once their boxes overlap."""
_PILOT, _MOST = 1024, 2**18
"""The fewest and the most points that are drawn to measure an overlap."""
_QUANTILE = 2.807
"""The normal quantile of a 99.5% interval, which leaves some of the 1% to the pieces' own."""


def total(
    pieces: Sequence[Set], volumes: Sequence[Bracket], rng: np.random.Generator, goal: float
) -> Bracket:
    """The sum of the volumes, times the mean over their points of 1 / (pieces that hold one)."""
    kept = [pair for pair in zip(pieces, volumes, strict=True) if pair[1].upper > -np.inf]
    if not kept:
        return NIL
    solid, sizes = zip(*kept, strict=True)
    ends = np.array([(size.lower, size.upper, size.value) for size in sizes])
    lower, upper, value = np.logaddexp.reduce(ends).tolist()
    grade = weakest(size.status for size in sizes)
    if lower == np.inf:
        return common.infinite()
    if _are_disjoint(solid):
        return Bracket(lower, upper, value, grade)
    if upper == np.inf or value == -np.inf:  # it is no smaller than its largest piece
        return Bracket(ends[:, 0].max().item(), upper, ends[:, 2].max().item(), grade)
    drawers, shares = [Drawer(piece, rng) for piece in solid], np.empty(0)
    wanted = _PILOT
    while len(shares) < wanted:
        shares = np.append(shares, 1 / mixed(drawers, ends[:, 2], wanted - len(shares), rng)[1])
        # An overlap too small to have been met still counts, as if by a few more draws.
        error = _QUANTILE * (shares.var() / len(shares) + 4 / len(shares) ** 2) ** 0.5
        error /= shares.mean()
        wanted = min(int(len(shares) * 1.1 * (error / goal) ** 2), _MOST) if error > goal else 0
    value += math.log(shares.mean())
    below, above = (
        math.hypot(error, end - np.logaddexp.reduce(ends[:, 2])) for end in (lower, upper)
    )
    return Bracket(value - below, min(value + above, max(upper, value)), value, Status.SAMPLED)


def _are_disjoint(pieces: Sequence[Set]) -> bool:
    """Whether no two pieces share any volume: their boxes are apart, or they meet in a flat."""
    axes = np.eye(pieces[0].dim)
    ends = [p.reach(np.vstack([axes, -axes]), common.hasty(_ROUGH)).upper for p in pieces]
    high, low = np.hsplit(np.array(ends), 2)
    pairs = combinations(range(len(pieces)), 2)
    close = [(i, j) for i, j in pairs if min(*(high[i] + low[j]), *(high[j] + low[i])) > 0]
    return len(close) <= _PAIRS and all(_is_null(pieces[i] & pieces[j]) for i, j in close)


def _is_null(s: Set) -> bool:
    if s.frame.void or len(s.frame.normals):
        return True
    return s.enclosure is not None and (common.member(s, _ROUGH)[1] or rounded(s) is True)
