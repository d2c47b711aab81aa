"""Columns from any library as pandas Series, in which no label has been rounded."""

from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import InputError

LARGEST_WHOLE = 2**53
"""From here on, different whole numbers round to one float."""
_MOST_NAMES = 10
"""A longer list of text is a column of labels, whatever its length."""
TWO_WAY = (
    "clusters take one column: two-way clusters are not offered, because every method needs "
    "independent units, and rows that share either label link all rows to each other. Cluster by "
    "one, and absorb the effects of the other"
)


def as_series(values: Any) -> Any:
    """One column, indexed by position. Integers stay integers beside a missing value."""
    import pandas as pd

    if hasattr(values, "null_count") and hasattr(values, "dtype"):
        return _from_polars(values)
    if hasattr(values, "to_pylist"):  # Arrow
        values = values.to_pylist()
    if isinstance(values, pd.MultiIndex):
        values = values.to_flat_index()
    column = pd.Series(values, dtype=None if hasattr(values, "dtype") else object)
    column = column.reset_index(drop=True)
    if column.dtype.kind == "f":  # a nullable type keeps NaN apart from missing values
        return column.astype(np.float32 if column.dtype.itemsize == 4 else float)
    if column.dtype.name.startswith(("dictionary", "string_view", "binary_view")):
        return pd.Series(column.tolist(), dtype=object, name=column.name)
    return column


def _from_polars(values: Any) -> Any:
    import pandas as pd

    if values.dtype.is_integer() and (values.null_count() or "128" in str(values.dtype)):
        return pd.Series(values.to_list(), dtype=object, name=values.name)
    column = values.to_pandas()
    if column.dtype == "category" and not column.cat.ordered:  # polars keeps no order here
        return column.cat.reorder_categories(sorted(column.cat.categories))
    return column


def require_aligned(**columns: Any) -> None:
    """Rows go by position, so refuse pandas objects that hold the same rows in different orders."""
    indexes = [(what, column.index) for what, column in columns.items() if hasattr(column, "iloc")]
    for what, index in indexes[1:]:
        if not index.equals(first := indexes[0][1]) and set(index) == set(first):
            raise InputError(
                f"{what} has the table's index in another order; align it with "
                ".reindex(frame.index), or pass .to_numpy() to go by position"
            )


def require_intact(levels: Array, what: str) -> None:
    """Refuse labels that are floats so large that distinct ones may have merged already."""
    if levels.dtype.kind != "f":
        return
    if (size := np.abs(levels).max(initial=0)) >= 2 / np.finfo(levels.dtype).eps:
        raise InputError(
            f"{what} has labels as large as {size:g} in floating point ({levels.dtype}), which "
            "merges neighbours; read them as integers or text, as with dtype='Int64' or dtype=str"
        )


def codes(labels: Any, what: str, kept: Array) -> tuple[Array, Any]:
    """Number the labels of the kept rows from 0, and list the label of each number."""
    if (shape := shape_of(labels)) != kept.shape:
        raise InputError(f"{what} needs one label for each of {len(kept)} rows, not {shape}")
    try:
        numbers, levels = as_series(labels).array[kept].factorize()
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold labels, such as numbers or text: {error}") from None
    if (numbers < 0).any():
        raise InputError(f"{what} has no label at index {np.flatnonzero(kept)[numbers.argmin()]}")
    require_intact(np.asarray(levels), what)
    return numbers.astype(np.intp, copy=False), levels


def several(value: Any, rows: int) -> list[Any]:
    """The columns of a table or of a list, or else the one column or name given."""
    if hasattr(value, "columns"):
        return [value[name] for name in value.columns]
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return list(value.T)
    if isinstance(value, list | tuple):
        are_names = len(value) < min(rows, _MOST_NAMES) and all(isinstance(x, str) for x in value)
        if are_names or any(shape_of(each) == (rows,) for each in value[:_MOST_NAMES]):
            return list(value)
    return [] if value is None else [value]


def one_way(clusters: Any, rows: int) -> Any:
    """The only column of clusters, or None."""
    first, *others = several(clusters, rows) or [None]
    if others:
        raise InputError(TWO_WAY)
    return first


def shape_of(values: Any) -> tuple[int, ...]:
    return values.shape if hasattr(values, "shape") else np.asarray(values, dtype=object).shape
