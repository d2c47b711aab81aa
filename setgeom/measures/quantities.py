"""The range of any quantity over one set, by the route that its shape allows."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.measures import gaps
from setgeom.measures.fieller import Family, ratio_range, sharpened
from setgeom.measures.functions import along, mapped, regraded, searched
from setgeom.measures.project import HULL, projections, ranges
from setgeom.quantities.algebra import peeled
from setgeom.quantities.kinds import Affine, Quantity, Ratio, only_contrast
from setgeom.quantities.maps import Map
from setgeom.quantities.reading import quantities
from setgeom.results import Interval, Status
from setgeom.sets.base import Set, check_set
from setgeom.solvers.bounds import Limits
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.tolerance import OVERSHOOT


def project(s: Set, c: Any, *, rtol: float = Limits.rtol, max_nodes: int | None = None) -> Any:
    """The values of c'x over a set: an `Interval`, or a list of them for several directions.

    Gaps are shown for unions, for sets on a line and for algebraic sets in a plane. Where one is
    neither shown nor ruled out, `is_hull` is true and a note says so.

    `c` may also be a function of x, as text such as "a / b" or as a Python function.

    >>> import setgeom as sg
    >>> print(sg.project(sg.Box([0, 0], [1, 2]), [1, 1]))
    [0, 3]
    """
    check_set(s, "projection")
    (wanted, single), limits = quantities(c, s.names, s.dim), Limits(rtol, max_nodes)
    vectors = [q.vector if isinstance(q, Affine) and not q.shift else None for q in wanted]
    linear = iter(projections(s, np.array([v for v in vectors if v is not None]), limits))
    pairs = zip(wanted, vectors, strict=True)
    found = [range_of(s, q, limits) if vector is None else next(linear) for q, vector in pairs]
    return found[0] if single else found


def range_of(s: Set, wanted: Quantity, limits: Limits) -> Interval:
    if len(s.pieces) > 1:
        return gaps.joined([range_of(piece, wanted, limits) for piece in s.pieces])
    core, chain = peeled(wanted)
    if (line := only_contrast(core.leaves)) is not None:
        found = projections(s, line[None], limits)[0]
        if not isinstance(core, Affine):
            found = along(found, line, core, limits)
    else:
        found = (
            ratio_over(s, core.rows, limits)
            if isinstance(core, Ratio)
            else searched(s, core, limits)
        )
        if not (s.is_convex or found.is_empty):
            found = replace(found, is_hull=True, notes=(*found.notes, HULL))
    image = mapped(found, chain, limits.rtol)
    # A set with gaps may skip the value at which a function of one number is largest.
    turns = not _keeps_order(found, chain) or (line is not None and not isinstance(core, Affine))
    return _checked(s, wanted, image, limits) if found.is_hull and turns else image


def _keeps_order(found: Interval, chain: list[Map]) -> bool:
    """Whether the functions are monotone from one end of the interval to the other."""
    pieces = [(found.low, found.high)]
    for step in chain if found.pieces else ():
        if not any(a <= pieces[0][0] and pieces[0][1] <= b for a, b in step.branches):
            return False
        pieces = step.pieces(pieces) or pieces
    return True


def _checked(s: Set, wanted: Quantity, outer: Interval, limits: Limits) -> Interval:
    """Outer bounds, with the values that a search attains."""
    inner = searched(s, wanted, limits)
    outer = replace(outer, inner=inner.inner, witnesses=inner.witnesses)
    return regraded(outer, limits.rtol)


def ratio_over(s: Set, rows: Array, limits: Limits) -> Interval:
    """The ρ for which the set meets top - ρ · bottom = 0, for `rows` that act on (x, 1)."""
    found = ratio_range(rows, s.frame, _Fixed(s, sharpened(limits)), limits)
    if (
        found.status == Status.EXACT
        and found.width == np.inf
        and not _meets_pole(s, rows[1], limits)
    ):
        found = replace(found, status=Status.BOUNDED)
    return replace(found, notes=s.notes)


def _meets_pole(s: Set, bottom: Array, limits: Limits) -> bool:
    """Whether the bottom is known to reach zero, and not to leap over it between two parts."""
    found = ranges(s, bottom[None, :-1], limits)[0]
    low, high = found.low + bottom[-1], found.high + bottom[-1]
    if s.is_convex or not low < 0 < high:
        return True
    members = [point for point in (*found.witnesses, s.anchor) if point is not None]
    for first, last in combinations(members, 2):
        start, end = homogeneous(np.array([first, last])) @ bottom
        if start * end < 0:
            shares = start / (start - end) + OVERSHOOT * np.array([[-1], [1]])
            if s.inside(first + shares * (last - first)).all():
                return True
    return False


@dataclass(frozen=True, eq=False)
class _Fixed(Family):
    """On one set, a mixture of two positive functions is positive."""

    s: Set
    limits: Limits

    def intervals(self, contrasts: Array) -> list[Interval]:
        return ranges(self.s, contrasts, self.limits)

    def margins(self, firsts: Array, lasts: Array) -> Array:
        """Both ends of a cell leave out zero on the same side, and nothing more is needed."""
        return np.ones(len(firsts))
