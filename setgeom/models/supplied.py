"""What models share when a user supplies their function: calls, checks and derivatives."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, as_array, as_floats, as_stack, lengths, nonzero, unit
from setgeom.errors import FitError, InputError
from setgeom.models.base import Linearization, Model, name_columns
from setgeom.models.estimation import Expansion
from setgeom.models.labels import require_aligned
from setgeom.models.units import Units
from setgeom.solvers import differences
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import whiten

_IDENTIFIED = 1e-8
"""The share of its largest singular value that a differenced Jacobian can tell from zero."""
_PAST = 10 * differences.FINE
"""How far beyond a witness an edge is sought: a search stops a difference's step short of it."""
_VANISHED = 1e-4
"""The share of its change over a fine step below which a row's moment counts as zero."""


class Custom(Model):
    """A function of θ and the data, with one row of results for each row of the data.

    Methods with `strict=False` pass NaN on, so that a search may step outside the function's
    domain and come back.
    """

    per_row = ("positions",)
    shared = ("function", "jac", "starts", "width")
    is_iterative = True
    title: ClassVar[str]
    """What messages call the function."""

    def __init__(
        self,
        function: Callable[..., Any],
        data: Any,
        start: Any,
        jac: Callable[..., Any] | None,
        names: Iterable[Any] | None,
        clusters: Any,
        weights: Any,
    ) -> None:
        if not callable(function) or not (jac is None or callable(jac)):
            raise InputError(f"{self.title} and jac must be functions of (theta, data)")
        keys, self.starts = _starts(start)
        self.function, self.jac, names = function, jac, keys if names is None else names
        if not (dim := len(self.start)):
            raise InputError("start needs at least one entry")
        self.names = naming.check_names(names, dim) or naming.default_names(dim)
        parts = dict(_parts(data, "data"))
        require_aligned(**parts, clusters=clusters, weights=weights)
        self.units = Units.of(_row_count(parts.values()), clusters, weights)
        self.positions = np.flatnonzero(self.units.kept)
        self.data = _rows(data, self.positions)
        self.width: int | None = None

    @property
    def start(self) -> Array:
        return self.starts[0]

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (self.data,)

    def take(self, index: Array, part: str) -> Self:
        half = super().take(index, part)
        half.data = _rows(self.data, index)
        return half

    @abstractmethod
    def row_moments(self, theta: Array, strict: bool = True) -> Array: ...

    @abstractmethod
    def expand(self, theta: Array) -> Expansion:
        """The weighted moments near a point."""

    @property
    @abstractmethod
    def expansion(self) -> Expansion:
        """The weighted moments near the estimate."""

    @property
    def is_rough(self) -> bool:
        return self.expansion.is_rough

    def require_defined(self, theta: Array) -> None:
        self.row_moments(theta)

    def is_past_edge(self, theta: Array) -> bool:
        """NaN shows an edge, unless it comes of a number too large or too small for a float."""
        try:
            with np.errstate(over="raise", divide="raise", under="ignore", invalid="ignore"):
                values = self.function(theta.copy(), self.data)
        except FloatingPointError:
            return False
        return bool(np.isnan(as_floats(values, f"the result of {self.title}")).any())

    def ends_at_edge(self, witness: Array) -> bool:
        away = witness - self.expansion.point
        step = _PAST * away / nonzero(lengths(np.linalg.solve(self.moves.T, away)))
        if np.isfinite(self.tried_moments(witness + step)).all():
            return False
        # A differenced score is NaN some way before the edge itself.
        if not (found := any(self.is_past_edge(witness + 4**k * step) for k in range(6))):
            self.require_defined(witness + step)
        return found

    @property
    def is_binary(self) -> bool:
        """No outcome is named, so any lone vector of 0s and 1s among the data may be it."""
        parts = (part for _, part in _parts(self.data, "data") if np.ndim(part) == 1)
        return any(np.isin(part, (0, 1)).all() for part in parts)

    @cached_property
    def blind_spots(self) -> Array:
        """Directions that only rows whose moments vanish at the estimate inform."""
        near, nothing = self.expansion, np.empty((self.dim, 0))
        if near.is_rough or not np.isfinite(near.changes).all():
            return nothing
        moves = differences.FINE * near.moves
        squares = np.zeros_like(near.values)
        for move in moves:
            squares += differences.along(near.function, near.point, move[None])[..., 0] ** 2
        informative = (np.abs(near.values) > _VANISHED * np.sqrt(squares)).any(axis=1)
        if informative.all() or not informative.any():  # an exact fit leaves no doubt
            return nothing
        seen = differences.along(lambda x: informative @ near.function(x), near.point, moves)
        whole = near.changes * differences.FINE * len(near.values)
        _, shares, axes = np.linalg.svd(np.linalg.pinv(whole, rtol=0) @ seen)
        spots = axes[shares < _VANISHED]
        return (np.where(np.abs(spots) < _VANISHED, 0.0, spots) @ near.moves).T

    def jacobian(self, theta: Array) -> Array:
        near = self.expand(theta)
        self._require_slope(near)
        return np.linalg.solve(near.moves, near.changes.T).T * self.units.rows / self.units.count

    def linearize(self, theta: Array) -> Linearization:
        return self._factor(self.expand(theta))

    @cached_property
    def solution(self) -> Linearization:
        return self._factor(self.expansion)

    def tried_moments(self, theta: Array) -> Array:
        return self.units.total(self.row_moments(theta, strict=False))

    @property
    def moves(self) -> Array:
        return self.expansion.moves

    def _call(self, function: Any, title: str, theta: Array, shapes: list[Any]) -> Array:
        """Run a user's function, and return its result in the first of `shapes` that it fits."""
        with np.errstate(all="ignore"):
            values = as_floats(function(theta.copy(), self.data), f"the result of {title}")
        if values.shape == shapes[0]:
            return values
        for shape in shapes:
            if values.squeeze().shape == tuple(length for length in shape if length != 1):
                return values.reshape(shape)
        raise InputError(
            f"{title} must return the shape {' or '.join(map(str, shapes))} on the "
            f"{self.units.rows} rows of {self.part}, but returned {values.shape} {at(theta)}"
        )

    def _refuse(self, bad: Array, values: Array, title: str, theta: Array) -> None:
        if bad.any():
            place = tuple(np.argwhere(bad)[0])
            found = "NaN" if np.isnan(values[place]) else f"{values[place]}"
            raise InputError(
                f"{title} returned {found} for row {self.positions[place[0]]} "
                f"(counting from 0), in {self.part}, {at(theta)}"
            )

    def _unsolved(self, theta: Array) -> FitError:
        return FitError(
            f"the fit did not converge in {self.part}, and stopped {at(theta)}; try another "
            f"start, and check that {self.title} has a finite solution there (separation has none)"
            + ("" if self.jac is None else " and that jac is its derivative")
        )

    def _require_slope(self, near: Expansion) -> None:
        if not np.isfinite(near.changes).all():
            raise FitError(
                f"{self.title} has no derivative {at(near.point)} in {self.part}, "
                "as it is not finite next to that point"
            )

    def _factor(self, near: Expansion) -> Linearization:
        """Factor the Jacobian. With spare moments its inverse is the map of efficient GMM."""
        self._require_slope(near)
        # An exact fit leaves moments that are all rounding, and these make a poor metric.
        for metric in (near.metric, np.diag(1 / nonzero(lengths(near.changes)))):
            slope = metric.T @ near.changes
            _, values, vectors = np.linalg.svd(unit(slope.T).T, full_matrices=False)
            if values[-1] > _IDENTIFIED * values[0]:
                break
        else:
            idle = np.abs(vectors[-1] @ unit(near.moves)) > 1e-4
            involved = name_columns([self.names[j] for j in np.flatnonzero(idle)])
            raise FitError(
                f"θ is not identified in {self.part}: the Jacobian is singular in {involved} "
                f"{at(near.point)}"
            )
        factors, per_unit = whiten(slope), self.units.rows / self.units.count
        basis, inverse = near.moves.T @ factors.basis, factors.inverse @ np.linalg.inv(near.moves.T)
        dual = metric @ slope @ factors.basis / per_unit
        return Linearization(
            square_frame(near.point, basis, inverse), dual, near.changes @ factors.basis * per_unit
        )


def square_frame(center: Array, basis: Array, inverse: Array) -> Frame:
    return replace(Frame.identity(center), basis=basis, inverse=inverse)


def at(theta: Array) -> str:
    return f"at theta = [{', '.join(f'{value:.6g}' for value in theta)}]"


def _starts(start: Any) -> tuple[list[Any] | None, Array]:
    """One start or several as a stack, with the keys if they are mappings."""
    several = [start] if isinstance(start, Mapping) else start
    if not (isinstance(several, list | tuple) and any(isinstance(s, Mapping) for s in several)):
        return None, as_stack(start, "start")
    if not all(isinstance(s, Mapping) and set(s) == set(several[0]) for s in several):
        raise InputError("starts that are given by name must all have the same names")
    keys = list(several[0])
    return keys, np.array([as_array([s[key] for key in keys], "start", (None,)) for s in several])


def _parts(data: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The arrays and tables inside tuples and dicts, with what a message calls them."""
    if isinstance(data, tuple | Mapping):
        for key, part in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from _parts(part, f"{name}[{key!r}]")
    else:
        yield name, data


def _row_count(parts: Iterable[Any]) -> int:
    try:
        counts = sorted({(*np.shape(part), 0)[0] for part in parts})
    except ValueError:
        raise InputError("data is ragged; pass several arrays as a tuple or a dict") from None
    if 0 in counts:
        raise InputError("data must be an array or DataFrame with rows, or a tuple or dict of them")
    if len(counts) != 1:
        raise InputError(f"the parts of data must have one number of rows, not {counts}")
    return counts[0]


def _rows(data: Any, index: Array) -> Any:
    """A copy of some rows of the data, in the same kind of container."""
    if isinstance(data, Mapping):
        return {key: _rows(part, index) for key, part in data.items()}
    if isinstance(data, tuple):
        return getattr(data, "_make", tuple)(_rows(part, index) for part in data)
    if hasattr(data, "iloc"):
        return data.iloc[index]
    return (data if hasattr(data, "shape") else np.asarray(data))[index]
