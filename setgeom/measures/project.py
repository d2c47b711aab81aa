"""The range of a contrast over a set."""

from dataclasses import replace
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array
from setgeom.measures import bodies, chords
from setgeom.results import Interval
from setgeom.sets.base import Set, check_set
from setgeom.sets.shape import Shape
from setgeom.solvers import grading
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics


def project(s: Set, c: Any, *, rtol: float = 1e-6, max_nodes: int | None = None) -> Any:
    """The values of c'x over a set: an `Interval`, or a list of them for several directions.

    >>> import setgeom as sg
    >>> print(sg.project(sg.Box([0, 0], [1, 2]), [1, 1]))
    [0, 3]
    """
    check_set(s, "projection")
    directions, single = naming.directions(c, s.names, s.dim)
    found = ranges(s, directions, Limits(rtol, max_nodes))
    return found[0] if single else found


def ranges(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    """`project` for a stack of directions."""
    if not len(directions):
        return []
    frame = s.frame
    line = frame.rank == 1 and s.is_algebraic and bodies.kind(s) is not bodies.Square
    if line and not frame.void and not frame.drift(directions).any():
        found = _along_line(s, directions)
    else:
        bounds = s.reach(np.vstack([directions, -directions]), limits)
        hulls = grading.intervals(bounds, frame.scale(directions), limits.rtol)
        found = [_with_gap(s, c, hull) for c, hull in zip(directions, hulls, strict=True)]
    return [replace(i, notes=(*s.notes, *i.notes)) for i in found] if s.notes else found


def _with_gap(s: Set, direction: Array, hull: Interval) -> Interval:
    gap = s.gap(direction) if (hull.low, hull.high) == (-np.inf, np.inf) else None
    return replace(hull, pieces=((-np.inf, gap[0]), (gap[1], np.inf))) if gap else hull


def _along_line(s: Set, directions: Array) -> list[Interval]:
    """Read a one-dimensional set off its crossings, isolated points included."""
    start, step = s.frame.center, s.frame.basis[:, 0]
    probed, origin, pace = s, start, step
    if s.system is not None:  # in its own frame, no probe is lost to rounding
        origin, pace = np.zeros(1), np.ones(1)
        # Each inequality is judged on the finer of two scales: its own, and the frame's.
        both = Quadratics.joined([s.system, s.system.normalized()])
        probed = Shape(Frame.identity(origin), both)
    line = chords.pieces(probed, origin, pace)
    if line.is_empty:
        return [line] * len(directions)
    ends = [start + t * step if np.isfinite(t) else None for t in line]
    member = start + np.clip(0.0, *line.pieces[0]) * step
    found = []
    for offset, rate in zip(directions @ start, directions @ step, strict=True):
        if rate == 0:
            found.append(Interval(offset, offset, witnesses=(member, member)))
        else:
            image = Interval.union(np.sort(offset + rate * np.array(line.pieces)))
            found.append(replace(image, witnesses=(ends[int(rate < 0)], ends[int(rate > 0)])))
    return found
