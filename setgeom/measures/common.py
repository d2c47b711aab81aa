"""What the measures share: their arguments, their statuses, and first looks at a set."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array, blocks
from setgeom.errors import NO_MEMBER, InputError
from setgeom.progress import progress
from setgeom.results import Bracket, Status
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import square_root
from setgeom.sets.placed import sums_of
from setgeom.solvers.bounds import Bounds, Limits, refuted
from setgeom.solvers.grading import status
from setgeom.solvers.norms import Norm
from setgeom.solvers.tolerance import INSIDE, OVERSHOOT, STRICT, roundoff

Pair = tuple[Array, Array]
"""A member of one set and a member of another."""

NOTHING = Bracket(0.0, 0.0, 0.0, Status.EXACT)
UNKNOWN = Bracket(0.0, np.inf, 0.0, Status.LOCAL, notes=(NO_MEMBER,))
"""The size of a set in which no member was found, though it is not proved empty."""
UNREACHED = Bracket(0.0, np.inf, np.inf, Status.LOCAL, notes=(NO_MEMBER,))
"""The distance to such a set."""

GUIDING = 1e-4
"""The accuracy of values that only guide a search."""

COARSE = Limits(0.5, 0)
"""Limits for many support values, of which a first bound is all that can be afforded."""

_MOST_NODES = 2**16
"""The measures' searches hold all their nodes at once, so memory limits them whatever is asked."""
_DEAR_DIRECTIONS = 200


def as_limits(rtol: float, max_nodes: int | None) -> Limits:
    asked = Limits(rtol, max_nodes)
    return Limits(rtol, _MOST_NODES) if asked.nodes(0) > _MOST_NODES else asked


def doubt(s: Set, directions: Array) -> Array:
    """How far rounding in a set's frame may move it along each direction: 0 unless it is a needle.

    Closed forms take the frame as it stands, so they add this allowance of `Frame.reach`.
    """
    frame = s.frame
    if frame.void or max(frame.error, roundoff(s.dim) * frame.condition) <= INSIDE:
        return np.zeros(len(directions))
    centred = replace(frame, center=np.zeros(s.dim))
    return centred.reach(directions, lambda c: Bounds.solved(c, np.sign(c))).gap


def is_quadric(s: Set) -> bool:
    """Whether a set is given by one quadratic inequality."""
    return s.system is not None and len(s.system.forms) == 1 and not len(s.system.rows)


def infinite(ray: Array | None = None) -> Bracket:
    present = ray is not None and not np.isnan(ray).any()
    return Bracket(np.inf, np.inf, np.inf, Status.EXACT, ray=ray if present else None)


def graded(
    lower: float, upper: float, value: float, tolerance: float, witness: Any, blur: float = 0.0
) -> Bracket:
    """A maximum between proved bounds, of which rounding may put `value` up to `blur` past one.

    An upper bound that `value` passes is widened by that much, or discarded if it is still short.
    """
    upper += blur if upper < value else 0.0
    if refuted(upper, value, tolerance + OVERSHOOT * abs(value)):
        upper = np.inf
    lower, upper, value = float(min(lower, value)), float(max(upper, value)), float(value)
    return Bracket(lower, upper, value, status(upper, upper - lower <= tolerance), witness)


def least(lower: float, value: float, tolerance: float, witness: Any) -> Bracket:
    """A distance that `witness` attains, above a proved bound, or above -inf if there is none."""
    proved, lower = lower > -np.inf, min(max(lower, 0.0), value)
    grade = Status.EXACT if value - lower <= tolerance else Status.BOUNDED
    return Bracket(lower, value, value, grade if proved else Status.LOCAL, witness)


def closing_gap(pair: Pair, width: float, norm: Norm, rtol: float) -> float:
    """The gap at which a distance is exact: `rtol` of the sets' width, or else of the distance.

    It allows for rounding in a member (d + 1 terms), its move (1), the factor (d) and the length
    (d + 1).
    """
    apart, terms = float(norm(np.subtract(*pair))), np.abs(norm.factor) @ np.abs(pair).sum(axis=0)
    rounding = roundoff(3 * len(pair[0]) + 3) * float(norm.length(terms))
    return rtol * (width if width > STRICT * apart else apart) + rounding


def as_norm(norm: Any, dim: int, definite: bool = True) -> Norm:
    """Read 1, 2, inf or a matrix. A semidefinite matrix passes unless `definite`."""
    if norm is None or isinstance(norm, str | Real):
        if norm not in (1, 2, np.inf, "inf"):
            raise InputError(f"norm must be 1, 2, inf or a {dim} × {dim} matrix, not {norm!r}")
        return Norm(np.eye(dim), float(norm))
    what = "the matrix of a norm"
    factor = square_root(as_array(norm, what, (dim, dim)), what).T
    if len(factor) < (dim if definite else 1):
        raise InputError(f"{what} must be {'positive definite' if definite else 'nonzero'}")
    return Norm(factor)


def finer(limits: Limits, rtol: float = 0.0) -> Limits:
    """Limits for support values, several of which add up to one measure."""
    return Limits(max(limits.rtol / 8, rtol), limits.max_nodes)


def hasty(limits: Limits) -> Limits:
    """Limits for support values that only guide a search."""
    return Limits(max(limits.rtol, GUIDING), 0)


def rounds(limits: Limits, most: int) -> int:
    """How often a local search may repeat. A round costs about as much as 16 nodes."""
    return min(most, 1 + limits.nodes(16 * most) // 16)


def affordable(directions: int, *sets: Set) -> int:
    """How many directions to try by default: few, if each one branches over a model's rows."""
    leaves = [leaf.set for s in sets for leaf in s._leaves(s.frame.center, s.frame.basis)]
    is_dear = any(not leaf.is_convex and sums_of(leaf) for leaf in leaves)
    return min(directions, _DEAR_DIRECTIONS) if is_dear else directions


def reach(s: Set, directions: Array, limits: Limits) -> Bounds:
    """`Set.reach`, with a progress bar if the directions are many."""
    parts = list(blocks(len(directions), s.dim, budget=2**16))
    if len(parts) == 1:
        return s.reach(directions, limits)
    bounds = Bounds.unknown(*directions.shape)
    for part in progress(parts, len(parts), "support values"):
        bounds.improve(s.reach(directions[part], limits), part)
    return bounds


def fenced(s: Set, directions: Array, limits: Limits) -> Bounds:
    """Hasty support values, with branching where only that can show whether a small set ends."""
    found = s.reach(directions, hasty(limits))
    rows = np.flatnonzero(found.gap == np.inf)
    if rows.size and s.is_algebraic and s.frame.rank <= 3 and rounds(limits, 2) > 1:
        found.improve(s.reach(directions[rows], Limits(0.1, limits.max_nodes)), rows)
    return found


def member(s: Set, limits: Limits) -> tuple[Array | None, bool]:
    """A point of the set if one is found, and whether the set is proved empty."""
    if s.anchor is not None:
        return s.anchor, False
    still = np.zeros((1, s.dim))
    for work in hasty(limits), limits:  # any member will do, so branch only to find one
        found = s.reach(np.vstack([still, s.frame.inverse[:1], -s.frame.inverse[:1]]), work)
        if len(points := found.points[np.isfinite(found.lower)]):
            return points[0], False
    return None, bool((found.upper == -np.inf).any() or sum(found.upper[1:]) < 0)
