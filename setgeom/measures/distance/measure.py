"""The distance from a point to a set."""

from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.errors import InputError
from setgeom.measures import common
from setgeom.measures.distance.projector import Projector
from setgeom.results import Bracket, Status
from setgeom.sets.base import Set, check_set


def distance(
    s: Set, x: Any, norm: Any = 2, *, rtol: float = 1e-6, max_nodes: int | None = None
) -> Bracket:
    """The distance from a point to a set, in the 2-norm, the ∞-norm, or √(x'Mx) for a matrix M.

    The witness is the nearest member found, and `value` and `upper` are its distance.

    >>> import setgeom as sg
    >>> print(sg.distance(sg.Box([0, 0], [1, 1]), [4, 5]))
    5 (exact)
    """
    check_set(s, "distance to a point")
    limits, metric = common.as_limits(rtol, max_nodes), common.as_norm(norm, s.dim)
    points, shape = naming.points(x, s.names, s.dim)
    if shape:
        raise InputError(f"a distance is from one point, not from a stack of shape {shape}")
    start, empty = common.member(s, limits)
    if start is None and not s.inside(points)[0]:
        return common.infinite() if empty else Bracket(0.0, np.inf, np.inf, Status.LOCAL)
    found = Projector(s, points[0] if start is None else start, metric, limits).best(points[0])
    upper = float(metric(points[0] - found.point))
    lower = found.lower - float(metric.length(common.doubt(s, metric.factor)) if upper else 0)
    proved = Status.BOUNDED if lower > -np.inf else Status.LOCAL
    lower = min(max(lower, 0.0), upper)
    exact = upper - lower <= found.tolerance and proved == Status.BOUNDED
    return Bracket(lower, upper, upper, Status.EXACT if exact else proved, found.point)
