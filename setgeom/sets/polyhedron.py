"""The polyhedron."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array, as_floats
from setgeom.sets.convex import ConicSet
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import recession
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.translation import finite_rows
from setgeom.solvers.frame import Frame


class Polyhedron(ConicSet):
    """The x with Ax <= b. An entry of b may be infinite.

    >>> import setgeom as sg
    >>> print(sg.project(sg.Polyhedron([[-1, 0], [0, -1], [1, 1]], [-1, 0, 3]), [1, 0]))
    [1, 3]
    """

    def __init__(self, A: Any, b: Any, names: Iterable[Any] | None = None) -> None:
        self.A = as_array(np.atleast_2d(as_floats(A, "A")), "A", (None, None))
        self.b = as_array(b, "b", (len(self.A),), infinite=True)
        rows = finite_rows(np.column_stack([-self.A, self.b]))
        dim = self.A.shape[1]
        super().__init__(Frame.identity(np.zeros(dim)), Cones(dim, rows), names)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """The rows are exact data, so a ray that needs two faces to be parallel is checked."""
        bounds, rows = super().reach(directions, limits), self._given[1].rows
        for row in np.flatnonzero(~np.isnan(bounds.rays[:, 0])):
            ray = bounds.rays[row]
            if not recession.is_exact(rows[:, :-1], directions[row], ray):
                start = super().reach(0 * directions[[row]], limits).points[0]
                far = start + recession.longest_step(rows, start, ray) * ray
                bounds.lower[row] = -np.inf
                bounds.improve(Bounds.attained(directions[[row]], far[None]), [row])
        return bounds
