"""Conic constraints for a convex hull."""

from collections.abc import Sequence

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.conic import presolve
from setgeom.solvers.conic.form import Cones


def hull(parts: Sequence[Cones], placings: Sequence[Array]) -> Cones:
    """The hull of sets, none empty, whose points are (v, 1) = placing @ (own coordinates, 1).

    A member is Σ placing @ (y, w), where each (y, w) meets its part's constraints with the weight
    w >= 0 in place of the constant one. At w = 0 this admits the part's directions of recession, as
    the closure needs (Rockafellar's "Convex Analysis", Theorem 9.8).
    """
    dim = len(placings[0]) - 1
    ends = np.cumsum([dim, *(part.size + 1 for part in parts)])
    eye = np.eye(ends[-1] + 1)
    whole, links = Cones(dim, eye[ends[1:] - 1]), -eye[[*range(dim), -1]]
    for part, placing, start, end in zip(parts, placings, ends, ends[1:], strict=False):
        blocks = (block.conic() for block in part.normalized().blocks)
        whole = whole.adding(block.over(block.matrix @ eye[start:end]) for block in blocks)
        links += placing @ eye[[*range(start, start + part.dim), end - 1]]
    return presolve.simplify(presolve.solve_hidden(whole, links)[0])
