"""The parts of lines that lie in a set."""

import numpy as np

from setgeom.arrays import Array
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.sets.shape import Shape
from setgeom.solvers import lines
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics


def pieces(s: Set, start: Array, step: Array) -> Interval:
    """The t for which start + t * step is a member, isolated points included."""
    edges, inside = (row[0] for row in s.chords(start[None], step[None]))
    ends = edges[np.isfinite(edges)]
    ends = ends[s.inside(start + ends[:, None] * step)]
    stretches = np.column_stack([edges[:-1], edges[1:]])[inside]
    return Interval.union([*stretches, *np.column_stack([ends, ends])])


def own_line(s: Set) -> Interval:
    """A set whose frame has one coordinate, in that coordinate, where rounding loses no probe."""
    if s.system is None:
        return pieces(s, s.frame.center, s.frame.basis[:, 0])
    # Each inequality is judged on the finer of two scales: its own, and the frame's.
    both = Quadratics.joined([s.system, s.system.normalized()])
    return pieces(Shape(Frame.identity(np.zeros(1)), both), np.zeros(1), np.ones(1))


def stretches(s: Set, starts: Array, headings: Array, steps: Array) -> tuple[Array, Array]:
    """`Set.chords` from an algebraic set's crossings, with few membership tests.

    Where k inequalities fail, the set cannot be entered before k crossings have passed. Between
    crossings only the sign counts, as a tolerance would thicken a thin set.
    """
    edges, places = lines.probes(steps)
    inside, real = np.zeros(places.shape, dtype=bool), edges[:, :-1] < np.inf
    rows, place = np.arange(len(starts)), np.zeros(len(starts), dtype=int)
    while rows.size:
        points = starts[rows] + places[rows, place, None] * headings[rows]
        failing = (~(s.excess(points) <= 0)).sum(axis=1)
        inside[rows, place] = failing == 0
        place = place + np.maximum(failing, 1)
        going = (place < places.shape[1]) & real[rows, place.clip(max=places.shape[1] - 1)]
        rows, place = rows[going], place[going]
    return edges, inside & (edges[:, :-1] < edges[:, 1:])
