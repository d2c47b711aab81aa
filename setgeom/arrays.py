"""Checks made once at the door, and the array helpers that every layer uses."""

from collections.abc import Collection, Iterator
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from setgeom.errors import InputError

Array: TypeAlias = NDArray[Any]

EPSILON = float(np.finfo(float).eps)
LARGEST = 1e60
"""The limit on the size of any input, which keeps fourth powers from overflowing."""


def as_array(value: Any, what: str, shape: tuple[int | None, ...], infinite: bool = False) -> Array:
    """Return a read-only float copy of `value`. None in `shape` stands for any length."""
    array = as_floats(value, what, copy=True)
    if array.ndim == 0 and all(length in (1, None) for length in shape):
        array = array.reshape((1,) * len(shape))
    if array.shape != shape and (
        array.ndim != len(shape)
        or any(want not in (None, have) for want, have in zip(shape, array.shape, strict=True))
    ):
        lengths = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"{what} must have shape ({lengths}), not {array.shape}")
    require_finite(array, what, infinite)
    array.flags.writeable = False
    return array


def as_stack(value: Any, what: str) -> Array:
    """One point or several, as the rows of an array."""
    points = as_floats(value, what)
    if points.ndim < 2:
        return as_array(points, what, (None,))[None]
    if not len(points):
        raise InputError(f"{what} needs at least one point")
    return as_array(points, what, (None, None))


def as_floats(value: Any, what: str, copy: bool | None = None, order: Any = "C") -> Array:
    """Convert to floats, or say why that cannot be done."""
    try:
        if hasattr(value, "recordmask") and value.mask.any():
            raise ValueError("some are masked")
        array = np.asarray(value)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return np.array(array, dtype=float, copy=copy, order=order)
    except MemoryError:
        raise InputError(f"{what} does not fit in the memory that is available") from None
    except Exception as error:  # each library of tables has errors of its own
        raise InputError(f"{what} must hold real numbers, none missing: {error}") from None


def require_finite(array: Array, what: str, infinite: bool = False) -> None:
    """Refuse NaN and huge values, and infinite ones unless they are allowed, naming the first."""
    if np.vdot(array, array) < LARGEST**2:  # one fast pass clears nearly every array
        return
    fine = (np.abs(array) < LARGEST) | (infinite & np.isinf(array))
    if not fine.all():
        place = np.argwhere(~fine)[0].tolist()
        value = array[tuple(place)]
        found = "NaN" if np.isnan(value) else "an infinite value"
        if np.isfinite(value):
            found = f"{value:g}, past the limit of {LARGEST:g},"
        raise InputError(f"{what} holds {found} at index {place}")


def check_share(value: Any, what: str) -> float:
    """Return a number strictly between 0 and 1."""
    if not (isinstance(value, (float, Real)) and 0 < value < 1):  # type: ignore[operator]
        raise InputError(f"{what} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def check_choice(value: Any, what: str, choices: Collection[str | None]) -> None:
    """Refuse a value that is not one of the named choices."""
    if not (isinstance(value, str | None) and value in choices):
        raise InputError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def as_generator(rng: Any) -> np.random.Generator:
    """Return the generator for a seed, or the generator that was given."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        message = f"the seed must be a non-negative integer or a Generator, not {rng!r}"
        raise InputError(message) from None


def blocks(count: int, width: int, budget: int = 2**18) -> Iterator[slice]:
    """Cut `count` items of `width` numbers each into slices of about `budget` numbers."""
    step = max(1, budget // max(width, 1))
    return (slice(start, start + step) for start in range(0, max(count, 1), step))


def combine(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`. Many rows along the axes, as in a full table, only pick and scale."""
    if rows.ndim == 2 and rows.size > 10_000:
        used = rows != 0
        axes = used.argmax(axis=1)
        weights = rows[np.arange(len(rows)), axes]
        if np.count_nonzero(used) == np.count_nonzero(weights):
            picked = matrix[axes]
            return np.multiply(picked, weights[:, None], out=picked)
    return rows @ matrix


def lengths(vectors: Array) -> Array:
    """Euclidean lengths along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def nonzero(scales: Array) -> Array:
    """Replace zeros by ones, so that the result is safe to divide by."""
    return np.add(scales, scales == 0, dtype=float)


def unit(vectors: Array) -> Array:
    """Scale to length one along the last axis. A zero vector stays zero."""
    return vectors / nonzero(lengths(vectors))[..., None]
