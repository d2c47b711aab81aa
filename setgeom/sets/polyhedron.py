"""The polyhedron."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array, as_floats
from setgeom.sets.convex import ConicSet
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

    @property
    def _exact_rows(self) -> Array:
        return self._given[1].rows
