"""The set on which a user's function is at most zero."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_floats, as_stack, lengths, nonzero
from setgeom.errors import InputError
from setgeom.sets.partial import Partial
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.objective import Linear
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import FAR, Region
from setgeom.solvers.smooth.scaling import along_axes, downhill, rounded

_OFF_KINK = 1e-6
"""How far from the start, as a share of it, a Jacobian is tried again."""
_NEEDLE = 5e8
"""How much longer than its chords along the axes a tilted set may be, and still get a frame."""
_LONG, _REFITS = 1e3, 3
"""Climbs stop short in a frame that the set outreaches this far, so it is fitted again so often."""


class LevelSet(Partial):
    """The x with f(x) <= 0 in every entry. An entry of +inf just means that x is outside.

    `start` is a point in the set, or near it, or a stack of such points for a set of several
    parts. `jac(x)` has one row for each entry of f. If every entry is a convex function, say
    `convex=True`: with `jac`, support values are then proved.

    >>> import setgeom as sg
    >>> print(sg.project(sg.LevelSet(lambda x: (x**4).sum() - 16, [0, 0]), [1, 0]))
    [-2, 2] (local)
    """

    def __init__(
        self,
        f: Callable[[Array], Any],
        start: Any,
        jac: Callable[[Array], Any] | None = None,
        convex: bool = False,
        names: Iterable[Any] | None = None,
    ) -> None:
        if not (callable(f) and (jac is None or callable(jac))):
            raise InputError("f, and jac if it is given, must be functions of a point")
        self.starts = as_stack(start, "start")
        self.start = self.starts[0]
        super().__init__(len(self.start), names)
        self.f, self.jac, self.convex = f, jac, bool(convex)
        with np.errstate(all="ignore"):
            returned = f(self.start.copy())
        first = as_floats(returned, "the value of f")
        if np.asarray(returned).dtype == bool:  # True would count as outside
            raise InputError("f must return numbers that are at most 0 inside, not True or False")
        if first.ndim > 1 or not first.size:
            raise InputError(f"f must return a number or a vector, not shape {first.shape}")
        self._count = first.size
        self.require_defined(self.starts)
        if np.isfinite(self._values(self.start[None])).all() and jac is not None:
            self._check_jacobian()

    def excess(self, points: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._values(points) / self._fitted[1]

    def gradients(self, point: Array) -> Array | None:
        return None if self.jac is None else self._jacobian(point) / self._fitted[1][:, None]

    @cached_property
    def frame(self) -> Frame:
        return self._fitted[0]

    @property
    def is_convex(self) -> bool:
        return self.convex

    @property
    def seeds(self) -> list[Array]:
        return [member[None] for member in self._members[1:]]

    def require_defined(self, points: Array) -> None:
        for point in points[np.isnan(self._evaluate(points)).any(axis=1)]:
            raise InputError(f"f returned NaN at {point}; return inf for a point that is outside")

    def _values(self, points: Array) -> Array:
        return np.fmin(self._evaluate(points), np.inf)  # NaN counts as outside

    def _evaluate(self, points: Array) -> Array:
        values = np.empty((len(points), self._count))
        with np.errstate(all="ignore"):
            for row, point in enumerate(points):
                try:
                    value = self.f(point.copy())
                except OverflowError:
                    value = np.full(self._count, np.inf)
                if isinstance(value, float) and self._count == 1:  # the usual case needs no check
                    values[row] = value
                    continue
                value = as_floats(value, "the value of f")
                if value.ndim > 1 or value.size != self._count:
                    raise InputError(
                        f"f returned shape {value.shape} at {point}, "
                        f"but {self._count} entries at start"
                    )
                values[row] = value
        return values

    def _jacobian(self, point: Array) -> Array:
        assert self.jac is not None
        with np.errstate(all="ignore"):
            slopes = as_floats(self.jac(point.copy()), "the value of jac")
        shape = self._count, self.dim
        if slopes.shape != shape and not (slopes.ndim < 2 and slopes.size == sum(shape) - 1):
            raise InputError(f"jac must return shape {shape}, not {slopes.shape}")
        return slopes.reshape(shape)

    def _check_jacobian(self) -> None:
        """A Jacobian may be NaN at a kink, as at the centre of a norm, but not all around it."""
        nearby = self.start + _OFF_KINK * (1 + np.abs(self.start))
        if np.isnan(self._jacobian(self.start)).any() and np.isnan(self._jacobian(nearby)).any():
            raise InputError(f"jac returned NaN at {self.start}")

    def _within(self, frame: Frame, scales: Array, hint: Array | None) -> Region:
        def excess(coordinates: Array) -> Array:
            return self._values(frame.outward(coordinates)) / scales

        def gradients(coordinates: Array) -> Array:
            return self._jacobian(frame.outward(coordinates)) @ frame.basis / scales[:, None]

        def inside(coordinates: Array) -> Any:
            return self._holds(frame.outward(coordinates))

        known = None if self.jac is None else gradients
        return Region(self.dim, excess, inside, known, hint, True, frame.rounding)

    def _holds(self, points: Array) -> Any:
        return (self._values(points) <= 0).all(axis=1)

    def _sizes(self, points: Array) -> Array:
        """The largest finite size of each entry of f over some points."""
        return nonzero(np.nan_to_num(np.abs(self._values(points)), posinf=0).max(axis=0))

    def _nearby_sizes(self, frame: Frame) -> Array:
        return self._sizes(frame.outward(1e-3 * np.eye(self.dim + 1, self.dim)))

    @cached_property
    def _members(self) -> list[Array]:
        return [member for member in map(self._member, self.starts) if member is not None]

    def _member(self, start: Array) -> Array | None:
        """Search from `start`. If that fails, its units may be far from the set's, so find them."""
        if (self._values(start[None]) < 0).all():
            return start
        frame = Frame.identity(start)
        for _ in range(8):
            region = self._within(frame, self._nearby_sizes(frame), None)
            if (found := replace(region, convex=self.convex).anchor) is not None:
                return frame.outward(found)
            with np.errstate(over="ignore"):
                inner = downhill(region)
            if inner is None:
                break
            frame = frame.within(inner)
        return None

    @cached_property
    def _fitted(self) -> tuple[Frame, Array]:
        """A frame, and a scale for each entry of f, found from the first member alone."""
        frame = Frame.identity(self.start)
        if not self._members:
            return frame, self._nearby_sizes(frame)
        last = upright = along_axes(self._holds, self._members[0])
        frame, ends = self._rounded(upright, _NEEDLE)
        for _ in range(_REFITS):
            if (lengths(last.inward(ends)) < _LONG).all():
                break
            last, (frame, ends) = frame, self._rounded(frame, FAR)
            if len(ends) < 2 * self.dim:  # it is unbounded, so the far ends were runaways
                frame, ends = self._rounded(upright, FAR)
                break
        # The slope of f near the boundary sets its scale, where that is less than its depth.
        rim = self._values(0.99 * ends + 0.01 * frame.center)
        slope = 100 * np.where(rim < 0, -rim, np.inf).min(axis=0, initial=np.inf)
        return frame, np.minimum(self._sizes(frame.center[None]), slope)

    def _rounded(self, frame: Frame, far: float) -> tuple[Frame, Array]:
        """A frame whose axes join the extreme members that are not `far` out in this one."""
        region = self._within(frame, self._sizes(frame.center[None]), np.zeros(self.dim))

        def extremes(directions: Array) -> Array:
            points = multistart.maximize(region, Linear(directions), Limits()).points
            return np.where(lengths(points)[:, None] < far, points, np.nan)

        inner, points = rounded(self.dim, extremes, 1e3 * frame.rounding)
        if not region.inside(inner.center[None])[0]:
            inner = replace(inner, center=np.zeros(self.dim))
        return frame.within(inner), frame.outward(points)
