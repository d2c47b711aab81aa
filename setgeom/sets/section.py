"""Slices and coordinate projections of a set."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, as_array
from setgeom.errors import InputError
from setgeom.sets.base import Preimage, Set, check_set, united
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product
from setgeom.solvers.tolerance import FRAME_NOISE


def marginal(s: Set, coords: Any) -> Set:
    """The projection of a set on some of its coordinates, given by name or by index."""
    check_set(s, "marginal")
    kept = naming.coordinates(coords, s.names, s.dim)
    names = s.names and tuple(s.names[index] for index in kept)
    image = s.image(np.eye(s.dim)[kept], np.zeros(len(kept)), names)
    return image.labelled(s.label, s.alpha, s.notes)


def section(s: Set, fixed: Mapping[Any, float]) -> Set:
    """The slice of a set with some coordinates held, as a set in the other coordinates.

    >>> import setgeom as sg
    >>> ellipse = sg.Ellipsoid([0, 0], [[1, 0.99], [0.99, 1]], names=["a", "b"])
    >>> print(sg.project(sg.section(ellipse, {"b": 0}), "a"))
    [-0.141, 0.141]
    """
    check_set(s, "section")
    if not isinstance(fixed, Mapping):
        raise InputError("`fixed` must map names or indices to the values at which they are held")
    if not fixed:
        return s
    held = naming.coordinates(list(fixed), s.names, s.dim)
    kept = [index for index in range(s.dim) if index not in held]
    if not kept:
        raise InputError("a section must leave at least one coordinate free; try `contains`")
    shift = np.zeros(s.dim)
    shift[held] = as_array(list(fixed.values()), "the fixed values", (len(held),))
    names = s.names and tuple(s.names[index] for index in kept)
    slices = [Section(piece, np.eye(s.dim)[:, kept], shift, names) for piece in s.pieces]
    return united(slices).labelled(s.label, s.alpha, s.notes)


class Section(Preimage):
    """A slice. `shift` holds the fixed values, and `matrix` places the free coordinates."""

    @cached_property
    def near(self) -> Set | None:
        return self.base.near and Section(self.base.near, self.matrix, self.shift, self.names)

    @cached_property
    def _exact_rows(self) -> Array:
        """The slopes stay exact, as the matrix only picks coordinates."""
        rows = self.base._exact_rows
        return np.column_stack([rows[:, :-1] @ self.matrix, rows @ np.append(self.shift, 1.0)])

    @property
    def _as_written(self) -> tuple[Cones, Array] | None:
        if (written := self.base._as_written) is None:
            return None
        transition = Frame.identity(np.zeros(self.base.dim)).transition(self.shift, self.matrix)
        return written[0].substitute(transition), product(written[1], transition, FRAME_NOISE)

    def _reach(self, directions: Array, limits: Limits) -> Bounds:
        """A huge limit may be lost in the section's frame, so ask the base before an escape."""
        bounds = super()._reach(directions, limits)
        if self.near is None:
            return bounds
        ends = self.base.reach(directions @ self.matrix.T, limits).upper
        if (rows := (bounds.lower == np.inf) & (ends < np.inf)).any():
            bounds.lower[rows], bounds.upper[rows], bounds.rays[rows] = -np.inf, ends[rows], np.nan
            members = self._near_first(0 * directions[rows], limits).points
            bounds.improve(Bounds.attained(directions[rows], members), rows)
        return bounds
