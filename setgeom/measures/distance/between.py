"""The least distance between a member of one set and a member of another."""

import numpy as np

from setgeom.arrays import Array
from setgeom.measures import common
from setgeom.measures.distance import epigraph
from setgeom.results import Bracket, Status
from setgeom.sets.algebra import Product
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Limits
from setgeom.solvers.norms import Norm

_LIFTS, _RESCALED = 4, 0.2
"""The most searches, and the fall in the distance that calls for another on the new scale."""


def between(a: Set, b: Set, norm: Norm, limits: Limits) -> Bracket:
    """The distance between two sets that are not unions. The witness is a member of each."""
    if any(isinstance(s.near, Set) for s in (a, b)):  # huge limits blur the others
        ours, theirs = (s.near if isinstance(s.near, Set) else s for s in (a, b))
        found = between(ours, theirs, norm, limits)
        if not found.witness or Product([a, b]).inside(np.hstack(found.witness)[None])[0]:
            return found
    (first, a_is_empty), (second, b_is_empty) = (common.member(s, limits) for s in (a, b))
    if first is None or second is None:
        return common.infinite() if a_is_empty or b_is_empty else common.UNREACHED
    pairs, apart = Product([a, b]), np.hstack([np.eye(a.dim), -np.eye(a.dim)])
    pair = np.append(first, second)

    def offer(members: Array) -> float:
        """Keep the closest pair, and return its distance."""
        nonlocal pair
        members = np.vstack([pair, members])
        pair = members[norm(members @ apart.T).argmin()]
        return float(norm(apart @ pair))

    def separate() -> float:
        """The gap between the supporting planes across the pair."""
        found = pairs.reach(-norm.tangents(apart @ pair)[None] @ apart, common.finer(limits))
        offer(found.points[np.isfinite(found.lower)])
        return -float(found.upper[0])

    def tolerance() -> float:
        normal = norm.tangents(apart @ pair)
        width = sum(float(s.frame.scale(normal)) for s in (a, b) if s.frame.natural)
        return common.closing_gap((pair[: a.dim], pair[a.dim :]), width, norm, limits.rtol)

    lower = separate()
    if lower <= 0 and (shared := common.member(a & b, common.hasty(limits))[0]) is not None:
        return Bracket(0.0, 0.0, 0.0, Status.EXACT, (shared, shared))
    for _ in range(_LIFTS):
        if (before := float(norm(apart @ pair))) - max(lower, 0) <= tolerance():
            break
        origin = np.zeros(a.dim)
        members, bound = epigraph.least(pairs, apart, origin, norm, before, tolerance(), limits)
        after = offer(members)
        lower = max(lower, bound, separate())
        if after > _RESCALED * before:
            break
    lower -= float(norm.length(common.doubt(a, norm.factor) + common.doubt(b, norm.factor)))
    return common.least(lower, float(norm(apart @ pair)), tolerance(), tuple(np.split(pair, 2)))
