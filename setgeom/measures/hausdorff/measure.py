"""The Hausdorff distance between two sets or two intervals."""

from dataclasses import replace
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.measures import common, nesting
from setgeom.measures.distance.measure import nearest_to
from setgeom.measures.hausdorff import ceilings, intervals
from setgeom.measures.hausdorff.directed import Directed, probe
from setgeom.measures.project import ranges
from setgeom.results import Bracket, Interval
from setgeom.sets.base import Set
from setgeom.sets.parallelotope import Box
from setgeom.solvers.bounds import Limits
from setgeom.solvers.conic import huge
from setgeom.solvers.norms import Norm


def hausdorff(
    a: Set | Interval,
    b: Set | Interval,
    directed: bool = False,
    norm: Any = 2,
    *,
    rtol: float = Limits.rtol,
    max_nodes: int | None = None,
) -> Bracket:
    """The farthest that a point of either set lies from the other; if `directed`, of `a` from `b`.

    `norm` is 1, 2, inf, or M for √(x'Mx). The witness is a member of `a` and one of `b`.

    >>> import setgeom as sg
    >>> print(sg.hausdorff(sg.Interval(0, 10), sg.Interval.union([(0, 1), (9, 10)])))
    4 (exact)
    """
    limits = common.as_limits(rtol, max_nodes)
    if not isinstance(directed, bool | np.bool_):
        raise InputError(f"directed must be True or False, not {directed!r}")
    if isinstance(a, Interval) and isinstance(b, Interval):
        return intervals.hausdorff(a, b, directed, float(common.as_norm(norm, 1)(np.ones(1))))
    if not (isinstance(a, Set) and isinstance(b, Set)):
        kinds = f"{type(a).__name__} and {type(b).__name__}"
        raise InputError(f"a Hausdorff distance is between two sets or two intervals, not {kinds}")
    if a.dim != b.dim:
        raise InputError(f"the sets have different dimensions: {a.dim} and {b.dim}")
    naming.common_names(a.names, b.names)
    metric = common.as_norm(norm, a.dim)
    if a.dim == 1 and a.is_algebraic and b.is_algebraic:
        left, right = (ranges(s, np.ones((1, 1)), limits)[0] for s in (a, b))
        found = hausdorff(left, right, directed, norm)
        return replace(found, witness=found.witness and tuple(np.array(found.witness)[:, None]))

    (first, a_is_empty), (second, b_is_empty) = (common.member(s, limits) for s in (a, b))
    if a_is_empty and (directed or b_is_empty):
        return common.NOTHING
    if first is None or second is None:
        one_is_empty = (a_is_empty and second is not None) or (b_is_empty and first is not None)
        return common.infinite() if one_is_empty else common.UNKNOWN
    if nesting.is_built_inside(a, b) and (directed or nesting.is_built_inside(b, a)):
        return replace(common.NOTHING, witness=(first, first))
    if directed and isinstance(b.near, Set):
        b, second = _within_reach(b, a, first, metric, limits) or (b, second)
    along, ours, theirs = probe(a, b, (first, second), directed, metric, limits)
    ways = [Directed(a, b, (first, second), (along, ours, theirs), metric, limits)]
    if not directed:
        ways.append(Directed(b, a, (second, first), (along, theirs, ours), metric, limits))
    doubts = (common.doubt(s, metric.factor) for s in (a, b))
    doubt = 0.0 if a is b else metric.length(np.add(*doubts))
    return _largest(ways, float(doubt), limits)


def _within_reach(
    b: Set, a: Set, start: Array, norm: Norm, limits: Limits
) -> tuple[Set, Array] | None:
    """The part of `b` that can be nearest to `a`, and a member. Huge limits no longer blur it."""
    axes, gap = np.eye(a.dim), nearest_to(b, start, norm, limits)
    high, low = a.reach(np.vstack([axes, -axes]), common.hasty(limits)).upper.reshape(2, -1)
    if gap.witness is None or not np.isfinite(high + low).all():
        return None
    # No point of `a` is farther than this from the witness, and each norm is above the ∞-norm.
    radius = gap.upper + norm.length(np.abs(norm.factor) @ (high + low))
    room = 2 * radius * np.abs(np.linalg.inv(norm.factor)).sum(axis=1)
    if huge.among(np.append(room, 1.0)).any():  # such a window would only blur `b` more
        return None
    return b & Box(-low - room, high + room), gap.witness


def _largest(ways: list[Directed], doubt: float, limits: Limits) -> Bracket:
    """Look both ways before proving either, as the smaller need only be shown to be smaller."""
    for way in ways:
        way.escape()
        if way.ray is not None:
            return common.infinite(way.ray)
    for way in ways:
        way.explore()
    size = max(way.size for way in ways)
    ceilings.prove(ways, 0.0, limits.rtol * size / 2)
    for way in ways:
        if way.ray is not None:
            return common.infinite(way.ray)
    # Without a proof, the pair that was found is all there is to go by.
    best = max(ways, key=lambda way: (way.value if way.is_guess else way.lower, -way.value))
    upper = max(way.upper for way in ways) + doubt
    if best.is_guess and upper > limits.rtol * size:
        upper = np.inf
    lower = max(0.0, *(way.lower - doubt for way in ways))
    pair = best.pair if best is ways[0] else best.pair[::-1]
    blur = 8 * (best.a.frame.rounding + best.b.frame.rounding) * size
    return common.graded(lower, upper, best.value, limits.rtol * size, pair, blur)
