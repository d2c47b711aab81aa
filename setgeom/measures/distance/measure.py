"""The distance from a set to a point or to another set."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.measures import common
from setgeom.measures.distance.between import between
from setgeom.measures.distance.projector import Projector
from setgeom.quantities import reading
from setgeom.results import Bracket, Status, weakest
from setgeom.sets.base import Set, Sum, check_set, shared_names
from setgeom.sets.parallelotope import Box
from setgeom.solvers.bounds import Limits
from setgeom.solvers.norms import Norm


def distance(
    s: Set, x: Any, norm: Any = 2, *, rtol: float = Limits.rtol, max_nodes: int | None = None
) -> Bracket:
    """The distance from a set to a point or a set. `norm` is 1, 2, inf, or M for √(x'Mx).

    The witness is the nearest member found, or for two sets a member of each. `value` and `upper`
    are its distance.

    >>> import setgeom as sg
    >>> print(sg.distance(sg.Box([0, 0], [1, 1]), [4, 5]))
    5 (exact)
    >>> print(sg.distance(sg.Box([0, 0], [1, 1]), sg.Box([4, 5], [6, 7]), norm=1))
    7 (exact)
    """
    check_set(s, "distance to a point")
    limits, metric = common.as_limits(rtol, max_nodes), common.as_norm(norm, s.dim)
    if isinstance(x, Set):
        shared_names([s, x], "compared")
        return _nearest([between(*pair, metric, limits) for pair in product(s.pieces, x.pieces)])
    points, shape = reading.points(x, s.names, s.dim)
    if shape:
        raise InputError(f"a distance is from one point, not from a stack of shape {shape}")
    return nearest_to(s, points[0], metric, limits)


def nearest_to(s: Set, point: Array, norm: Norm, limits: Limits) -> Bracket:
    """`distance` to a point, with its arguments checked."""
    return _nearest([_to_point(piece, point, norm, limits) for piece in s.pieces])


def _nearest(found: list[Bracket]) -> Bracket:
    """The least of several distances. Only those that may be the least bear on its status."""
    best = min(found, key=lambda bracket: (bracket.upper, bracket.status != Status.EXACT))
    rivals = [best, *(bracket for bracket in found if bracket.lower < best.lower)]
    grade = weakest(bracket.status for bracket in rivals)
    return replace(best, lower=min(bracket.lower for bracket in rivals), status=grade)


def _to_point(s: Set, point: Array, norm: Norm, limits: Limits) -> Bracket:
    if isinstance(s.near, Set):  # the frame of a set with huge limits does not show the others
        apart = _to_point(s.near, point, norm, limits)
        if apart.witness is None or s.inside(apart.witness[None])[0]:
            return apart
    if isinstance(s, Sum):  # x is as far from a + b as x - b is from a
        first, *rest = s.terms
        apart = between(first, -(Sum(rest) if rest[1:] else rest[0]) + point, norm, limits)
        return replace(apart, witness=apart.witness and point + np.subtract(*apart.witness))
    if s.is_costly:
        apart = between(s, Box(point, point), norm, limits)
        return replace(apart, witness=apart.witness and apart.witness[0])
    start, empty = common.member(s, limits)
    if start is None and not s.inside(point[None])[0]:
        return common.infinite() if empty else common.UNREACHED
    found = Projector(s, point if start is None else start, norm, limits).best(point)
    upper = float(norm(point - found.point))
    lower = found.lower - float(norm.length(common.doubt(s, norm.factor)) if upper else 0)
    return common.least(lower, upper, found.tolerance, found.point)
