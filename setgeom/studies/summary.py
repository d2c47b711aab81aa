"""A study's rows condensed, with Monte Carlo errors."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import special

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.inference import critical
from setgeom.results import Status
from setgeom.studies.measures import DETAILS

_Z = critical.normal(0.025)


def kinds(rows: Any) -> tuple[list[str], list[str], list[str]]:
    """The grid's columns, which precede `method`, the true-or-false measures and the numeric."""
    if not isinstance(rows, pd.DataFrame) or not {"method", "replication"} <= set(rows):
        raise InputError("expected the rows of a study, with columns method and replication")
    if rows.empty:
        raise InputError("the study has no rows")
    columns, start = list(rows), list(rows).index("method")
    others = {"replication", "error", *(f"{name}{end}" for name in columns for end in DETAILS)}
    types = {name: infer_dtype(rows[name]) for name in columns[start + 1 :] if name not in others}
    shares = [name for name, kind in types.items() if kind == "boolean" or name == "covers"]
    sizes = [name for name, kind in types.items() if kind in ("floating", "integer")]
    return columns[:start], shares, [name for name in sizes if name not in shares]


def summarize(rows: pd.DataFrame, size: str | None = None) -> pd.DataFrame:
    """One row for each grid point and method, with its `replications` and `failures`.

    `covers` gives `coverage`, its standard error `coverage_se`, and a 95% interval from
    `coverage_low` to `coverage_high`. A numeric measure such as `width` gives:

    - `width_median`, with a 95% interval from `width_median_low` to `width_median_high`;
    - `width_unbounded`, the share that is infinite;
    - `width_lower` and `width_upper`, the medians of the solver's bounds;
    - `width_exact`, `width_bounded`, `width_local` and `width_sampled`, the share of each status;
    - `width_rate` and `width_rate_se`: the slope of log median on log `size`, with the other grid
      columns held fixed. `size` is by default the column "n" or "N", if that varies.

    Each statistic is taken over the replications in which its measure did not fail.
    """
    grid, shares, sizes = kinds(rows)
    if size is None:
        size = next((name for name in ("n", "N") if name in grid), None)
    elif size not in grid:
        raise InputError(f"size must be one of the grid's columns {grid}, not {size!r}")
    keys, rows = [*grid, "method"], rows.reset_index(drop=True)
    cells = cell_numbers(rows, keys)
    errors = rows.reindex(columns=["error"])["error"].groupby(cells)
    table = rows.loc[~cells.duplicated(), keys].reset_index(drop=True)
    parts = [table.assign(replications=errors.size(), failures=errors.count())]
    for name in shares:
        values = rows[name].astype("boolean").astype(float).groupby(cells)
        parts.append(_share(share_name(name), values.mean(), values.count()))
    parts += [_size(name, rows, cells) for name in sizes]
    table = pd.concat(parts, axis=1)
    if size is not None and table[size].dtype.kind in "iuf" and table[size].nunique() > 1:
        for name in sizes:
            _add_rate(table, name, size, [key for key in keys if key != size])
    table.attrs = dict(rows.attrs)
    return table


def share_name(measure: str) -> str:
    return "coverage" if measure == "covers" else f"{measure}_share"


def cell_numbers(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    """One number for the rows that agree in `keys`, in order of first appearance."""
    labels = keys or np.zeros(len(table))
    return table.groupby(labels, sort=False, dropna=False, observed=True).ngroup()


def _share(name: str, share: pd.Series, count: pd.Series) -> pd.DataFrame:
    """The mean, its standard error, and Wilson's interval, which has a width even at 0 and 1."""
    variance, pull = share * (1 - share) / count, _Z**2 / count
    middle, half = share + pull / 2, _Z * (variance + pull / (4 * count)) ** 0.5
    low = ((middle - half) / (1 + pull)).clip(0, share)
    high = ((middle + half) / (1 + pull)).clip(share, 1)
    return pd.DataFrame({"": share, "_se": variance**0.5, "_low": low, "_high": high}).add_prefix(
        name
    )


def _size(name: str, rows: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    """The statistics of a numeric measure, over the rows that have it."""
    values = rows[name].astype(float)

    def grouped(column: pd.Series) -> Any:
        return column.astype(float).where(values.notna()).groupby(cells)

    found = {"median": grouped(values).median()}
    ends = np.transpose([_enclosure(cell.dropna()) for _, cell in grouped(values)])
    found |= {"median_low": ends[0], "median_high": ends[1]}
    found["unbounded"] = grouped(np.isinf(values)).mean()
    if f"{name}_status" in rows:
        found |= {end: grouped(rows[f"{name}_{end}"]).median() for end in ("lower", "upper")}
        found |= {s.value: grouped(rows[f"{name}_status"].isin([s.value])).mean() for s in Status}
    return pd.DataFrame(found).add_prefix(f"{name}_")


def _enclosure(values: pd.Series) -> Array:
    """The order statistics that enclose the true median with probability 95%."""
    count, ordered = len(values), np.concatenate([[-np.inf], np.sort(values), [np.inf]])
    rank = np.count_nonzero(special.bdtr(np.arange(count // 2), count, 0.5) <= 0.025)
    return ordered[[rank, -1 - rank]]


def _add_rate(table: pd.DataFrame, name: str, size: str, others: list[str]) -> None:
    """Least squares on the logs. The error carries over those of the medians."""
    columns = [size, f"{name}_median", f"{name}_median_low", f"{name}_median_high"]
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y, low, high = np.log(table[columns].to_numpy(float).T)
        errors = np.nan_to_num((high - low) / (2 * _Z), nan=np.inf, posinf=np.inf)
    rates = np.full((len(table), 2), np.nan)
    for cell in table.groupby(cell_numbers(table, others)).indices.values():
        used = cell[np.isfinite(x[cell]) & np.isfinite(y[cell])]
        if len(used) > 1:
            centred = x[used] - x[used].mean()
            weights = centred / (centred @ centred)
            error = np.linalg.norm(weights * np.where(weights, errors[used], 0))
            rates[cell] = weights @ y[used], error
    table[[f"{name}_rate", f"{name}_rate_se"]] = rates
