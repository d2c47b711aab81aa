"""Membership of a convex set that is known by conic constraints."""

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.presolve import simplify
from setgeom.solvers.conic.program import Program
from setgeom.solvers.tolerance import INSIDE

SOLVED_INSIDE = 1e-8
"""The excess that still counts as inside, where it is itself a solver's answer."""


class Membership:
    """Points are tested all at once if the auxiliaries can be removed, and otherwise one by one."""

    def __init__(self, cones: Cones) -> None:
        self.program, self.explicit = Program(cones), simplify(cones, room=2048).normalized()
        self.tolerance = SOLVED_INSIDE if self.explicit.hidden else INSIDE

    def excess(self, points: Array) -> Array:
        """The largest violation at each point, as one column."""
        if self.explicit.hidden:
            return np.array([-fibre.point[-1] for fibre in self.program.fibres(points)])[:, None]
        parts = (points[part] for part in blocks(len(points), len(self.explicit.rows)))
        return np.vstack([self.explicit.excess(p).max(axis=1, initial=-1)[:, None] for p in parts])

    def crossings(self, points: Array, directions: Array) -> Array:
        """The two ends of each line's chord, NaN where there is none."""
        pace = nonzero(lengths(directions))[:, None]
        ends = [self.program.chord(*line) for line in zip(points, directions / pace, strict=True)]
        return np.reshape(ends, (-1, 2)) / pace
