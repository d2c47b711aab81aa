"""The points of a study's grid, each known by its values alone."""

import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from setgeom.errors import InputError

Point: TypeAlias = dict[str, Any]

MAX_POINTS = 100_000


def expand(grid: Any) -> dict[str, Point]:
    """The distinct points of a grid, by key: from a mapping of axes, or from a list of points."""
    if isinstance(grid, Mapping):
        names, axes = list(grid), map(listed, grid.values())
        grid = (dict(zip(names, values, strict=True)) for values in itertools.product(*axes))
    points = listed(grid)
    if not points:
        raise InputError("the grid is empty; give each name at least one value")
    if len(points) > MAX_POINTS:
        raise InputError(f"the grid has more points than the limit of {MAX_POINTS:,}")
    for point in points:
        if not isinstance(point, Mapping) or not all(isinstance(name, str) for name in point):
            raise InputError(
                'the grid must map names to values, as in {"n": [100, 200], "d": [2]}, '
                "or be a list of such points"
            )
        if point.keys() != points[0].keys():
            raise InputError(f"grid points differ in their names: {points[0]} and {point}")
    plain = ({name: _plain(point[name], name) for name in points[0]} for point in points)
    return {key(point): point for point in plain}


def key(point: Point) -> str:
    """The point as JSON, with its names in order. Equal numbers, like 1 and 1.0, read the same."""
    return json.dumps({name: _canonical(value) for name, value in point.items()}, sort_keys=True)


def from_key(text: str, names: Iterable[str]) -> Point:
    values = json.loads(text)
    return {name: _plain(values[name], name) for name in names}


def listed(values: Any) -> list[Any]:
    """One value or several, as a list that stops just past the limit on a grid."""
    if isinstance(values, str) or not np.iterable(values):
        return [values]
    return list(itertools.islice(values, MAX_POINTS + 1))


def _plain(value: Any, name: str) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return tuple(_plain(item, name) for item in value)
    if not isinstance(value, int | float | str | None):
        raise InputError(
            f"the grid's {name!r} holds a {type(value).__name__}, but values must be numbers, "
            "strings, None or tuples of those; name your choices, and look them up in the design"
        )
    return value


def _canonical(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
