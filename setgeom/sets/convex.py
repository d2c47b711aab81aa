"""Convex sets given by conic constraints, and by a user's cvxpy constraints."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.errors import InputError
from setgeom.sets.base import Set
from setgeom.sets.conic import ConicForm
from setgeom.sets.hooks import Hooks
from setgeom.sets.near import Limited
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import huge, scaling, translation
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.presolve import solve_hidden
from setgeom.solvers.conic.program import Program
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous

_AS_WRITTEN = 1e-8
"""The share of its own size by which each coordinate of a member may be off."""
_STOUT = 1e3
"""The condition up to which a frame can do without turning the axes."""


class _Faces(ConicForm):
    """Linear constraints in a frame that is already chosen."""

    is_convex = True

    def __init__(self, frame: Frame, cones: Cones) -> None:
        super().__init__(len(frame.center))
        self.frame, self.cones = frame, cones

    def _far_rounding(self, points: Array, coordinates: Array) -> float:
        return 0.0  # the points are near, and a faint face would drown in it


class ConicSet(ConicForm, Limited, Set):
    """The x whose coordinates in a first, unscaled frame meet `cones`."""

    def __init__(self, frame: Frame, cones: Cones, names: Iterable[Any] | None = None) -> None:
        super().__init__(len(frame.center), names)
        self._given = frame, cones

    @cached_property
    def _fitted(self) -> tuple[Frame, Cones]:
        frame, cones = huge.fit(*self._given, rounded=False)
        solved = self._given[0].center.any()  # solving equalities has rounded the constants
        return frame.displaced(np.abs(frame.center) * solved), cones

    @cached_property
    def frame(self) -> Frame:
        return self._fitted[0]

    @cached_property
    def cones(self) -> Cones:
        return self._fitted[1]

    @property
    def is_convex(self) -> bool:
        return True

    @property
    def _as_written(self) -> tuple[Cones, Array] | None:
        frame, cones = self._given
        is_whole = np.array_equal(frame.basis, np.eye(self.dim))
        return (cones, np.empty((0, self.dim + 1))) if is_whole else None

    @cached_property
    def _interior(self) -> Array | None:
        """A point that meets every constraint strictly, within the frame's affine hull."""
        point = Program(self.cones).anchor
        return None if point is None else self.frame.outward(point[: self.frame.rank])

    @cached_property
    def near(self) -> "ConicSet | None":
        frame, cones = self._given
        parts = huge.split(cones)
        return parts and ConicSet(frame, parts[0])

    def _about(self, center: Array) -> Hooks:
        (given, cones), frame = self._given, self.frame
        if cones.hidden or cones.curved or frame.void or len(frame.normals) > len(given.normals):
            return self
        sizes = lengths(cones.rows @ given.transition(frame.center, frame.basis))
        rows = cones.rows / nonzero(sizes)[:, None]  # as in `excess`
        if frame.condition < _STOUT:
            # Turned axes would round a wide coordinate into a face that bounds a narrow one.
            widths = nonzero(lengths(given.inverse @ frame.basis))
            basis, inverse = given.basis * widths, given.inverse / widths[:, None]
            frame = replace(frame, basis=basis, inverse=inverse, free=given.free)
        middle = given.outward(given.inward(center))
        faces = Cones(cones.dim, rows).mapped(given.transition(middle, frame.basis), frame.rank)
        return _Faces(replace(frame, center=middle), faces)

    def inside(self, points: Array) -> Array:
        parts = (points[part] for part in blocks(len(points), len(self.cones.rows)))
        inside = np.concatenate([ConicForm.inside(self, part) for part in parts])
        frame, cones = self._given
        if self.frame.rank < frame.rank and len(self.frame.normals) and not cones.hidden:
            # Where curved constraints only touch, the frame finds the place to some digits only.
            inside |= frame.holds(points) & (cones.excess(frame.inward(points)) <= 0).all(axis=1)
        if self.near is not None:
            inside &= self.near.inside(points)
        if cones.is_graded:
            coordinates = frame.inward(points)
            errors = _AS_WRITTEN * np.abs(homogeneous(coordinates))
            inside &= ~cones.refutes(coordinates, errors)
            if cones.hidden and self._interior is None:  # the frame may have missed the set
                for row in np.flatnonzero(inside):
                    at = homogeneous(coordinates[row])[:, None]
                    inside[row] = not Program(cones.substitute(at)).is_empty
        return inside

    def _reach(self, directions: Array, limits: Limits) -> Bounds:
        """Pull in the witnesses that left the set when they left the frame."""
        bounds = super()._reach(directions, limits)
        return bounds if self.cones.hidden else self._pulled_in(bounds, directions, self.inside)

    def _deep_member(self) -> Array | None:
        held = self._interior is not None and self.inside(self._interior[None])[0]
        return self._interior if held else self.anchor


class ConvexSet(ConicSet):
    """The values of a cvxpy variable that its attributes and a list of constraints allow.

    Other variables in the constraints are auxiliary, and may take any values. Parameters are read
    once, here. No variable's value is read or changed. A matrix is flattened row by row.

    >>> import cvxpy as cp
    >>> import setgeom as sg
    >>> x = cp.Variable(2, nonneg=True)
    >>> print(sg.project(sg.ConvexSet(x, [cp.norm(x) <= 5, x[0] >= 3]), [0, 1]).status)
    exact
    """

    def __init__(self, variable: Any, constraints: Any, names: Iterable[Any] | None = None) -> None:
        import cvxpy as cp

        if not isinstance(variable, cp.Variable):
            raise InputError(f"variable must be a cvxpy Variable, not {type(variable).__name__}")
        listed = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        for constraint in listed:
            if not isinstance(constraint, cp.Constraint):
                raise InputError(f"constraints must be cvxpy constraints, not {constraint!r}")
        whole = Frame.identity(np.zeros(variable.size))
        self._read = solve_hidden(*translation.read(variable, listed))
        super().__init__(*scaling.restrict(whole, *self._read), names)

    @property
    def _as_written(self) -> tuple[Cones, Array]:
        return super()._as_written or self._read
