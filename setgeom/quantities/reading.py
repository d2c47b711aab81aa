"""Directions, points and quantities, from what users write."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, cast

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, as_array, as_floats, require_finite
from setgeom.errors import InputError
from setgeom.names import Names
from setgeom.quantities.kinds import Affine, Quantity, Supplied
from setgeom.quantities.parsing import parse


def direction(value: Any, names: Names | None, dim: int) -> Array:
    """One vector, from a vector, a name, a string such as "a - 2*b" or a mapping of weights."""
    if isinstance(value, str):
        return cast(Affine, parse(value, names, dim, linear=True)).vector
    if names and hasattr(value, "to_dict") and all(isinstance(k, str) for k in value.to_dict()):
        value = value.to_dict()  # a labelled Series is matched by name, never by position
    if isinstance(value, Mapping):
        vector = np.zeros(dim)
        positions = naming.coordinates(list(value), names, dim)
        vector[positions] = as_array(list(value.values()), "the weights", (len(positions),))
        return vector
    return as_array(value, "a direction or contrast", (dim,))


def directions(value: Any, names: Names | None, dim: int) -> tuple[Array, bool]:
    """A stack of vectors, and whether `value` was a single one."""
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return as_array(value, "the directions", (None, dim)), False
    if hasattr(value, "iterrows"):
        value = [row for _, row in value.iterrows()]
    listed = not isinstance(value, str | Mapping) and isinstance(value, Iterable)
    if listed and not np.isscalar(value) and getattr(value, "ndim", 1) > 0:
        items = list(value)
        if all(isinstance(item, Iterable) for item in items):
            return np.array([direction(item, names, dim) for item in items]).reshape(-1, dim), False
    return direction(value, names, dim)[None], True


def points(value: Any, names: Names | None, dim: int) -> tuple[Array, tuple[int, ...]]:
    """A stack of points, and the shape in which to return one answer for each."""
    if hasattr(value, "iterrows"):
        value = value[list(names)] if names and set(value.columns) == set(names) else value
    elif hasattr(value, "keys"):  # a mapping or a Series
        if len(value) != dim:
            raise InputError(f"a point needs {dim} coordinates, not {len(value)}")
        value = direction(value, names, dim)
    array = as_floats(value, "a point")
    if dim == 1 and array.shape[-1:] != (1,):
        array = array[..., None]
    if array.shape[-1:] != (dim,):
        raise InputError(f"a point needs {dim} coordinates; the shape given is {array.shape}")
    require_finite(array, "a point")
    return array.reshape(-1, dim), array.shape[:-1]


def quantity(value: Any, names: Names | None, dim: int) -> Quantity:
    """One quantity, from a contrast, a text such as "exp(a) / b" or a function of θ."""
    if isinstance(value, Quantity):
        return value
    if isinstance(value, str):
        return parse(value, names, dim)
    return Supplied(value, names) if callable(value) else Affine(direction(value, names, dim))


def quantities(value: Any, names: Names | None, dim: int) -> tuple[list[Quantity], bool]:
    """A list of quantities, and whether `value` was a single one."""
    if isinstance(value, str) or callable(value):
        return [quantity(value, names, dim)], True
    value = list(value) if isinstance(value, Iterator) else value
    is_listed = np.iterable(value) and not isinstance(value, Mapping) and not hasattr(value, "iloc")
    if is_listed and any(isinstance(item, str) or callable(item) for item in value):
        return [quantity(item, names, dim) for item in value], False
    vectors, single = directions(value, names, dim)
    return list(map(Affine, vectors)), single


def labelled(value: Any, names: Names) -> tuple[list[str], list[Quantity]]:
    """The rows of a table: a name for each quantity, which a mapping may give."""
    value = list(value) if isinstance(value, Iterator) else value
    if isinstance(value, Mapping) and not all(isinstance(c, Real) for c in value.values()):
        return list(map(str, value)), [quantity(c, names, len(names)) for c in value.values()]
    found, single = quantities(value, names, len(names))
    if not found:
        raise InputError("the list of contrasts is empty")
    written = [value] if single else list(value.index if hasattr(value, "iterrows") else value)
    rows = enumerate(zip(written, found, strict=True))
    return [_label(text, each, names, row) for row, (text, each) in rows], found


def _label(written: Any, found: Quantity, names: Names, row: int) -> str:
    if isinstance(written, str):
        return written
    if isinstance(found, Affine):
        return naming.describe(found.vector, names)
    name = getattr(written, "__name__", "")
    return name if name.isidentifier() else f"function {row + 1}"
