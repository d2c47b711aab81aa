"""A study's rows condensed, with Monte Carlo errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.inference import critical
from setgeom.results import Status
from setgeom.studies.measures import DETAILS

_Z = critical.normal(0.025)


@dataclass(frozen=True)
class Layout:
    """Which columns of a study's rows are which. The grid's are those before `method`."""

    grid: list[str]
    shares: list[str]
    """The measures that are true or false."""
    sizes: list[str]
    """The measures that are numbers."""

    @classmethod
    def of(cls, rows: Any) -> "Layout":
        if not isinstance(rows, pd.DataFrame) or not {"method", "replication"} <= set(rows):
            raise InputError("expected the rows of a study, with columns method and replication")
        if rows.empty:
            raise InputError("the study has no rows")
        columns = list(rows.columns)
        start = columns.index("method")
        others = {"replication", "error", *(f"{name}{end}" for name in columns for end in DETAILS)}
        kinds = {
            name: "boolean" if name == "covers" else pd.api.types.infer_dtype(rows[name])
            for name in columns[start + 1 :]
            if name not in others
        }
        return cls(
            columns[:start],
            [name for name, kind in kinds.items() if kind == "boolean"],
            [name for name, kind in kinds.items() if kind in ("floating", "integer")],
        )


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
    layout = Layout.of(rows)
    if size is None:
        size = next((name for name in ("n", "N") if name in layout.grid), None)
    elif size not in layout.grid:
        raise InputError(f"size must be one of the grid's columns {layout.grid}, not {size!r}")
    keys = [*layout.grid, "method"]
    cells = groups(rows, keys)
    table = rows[keys].iloc[[cell[0] for cell in cells]].reset_index(drop=True)
    failed = rows["error"].notna().to_numpy() if "error" in rows else np.zeros(len(rows), bool)
    table["replications"] = [len(cell) for cell in cells]
    table["failures"] = [failed[cell].sum() for cell in cells]
    parts = [table]
    for name in [*layout.shares, *layout.sizes]:
        kind, condense = ("boolean", _share) if name in layout.shares else (float, _center)
        values = rows[name].astype(kind).to_numpy(float, na_value=np.nan)
        known = [cell[~np.isnan(values[cell])] for cell in cells]
        parts.append(pd.DataFrame([condense(name, values[cell]) for cell in known]))
        if f"{name}_status" in rows:
            parts.append(pd.DataFrame(_details(name, rows, known)))
    table = pd.concat(parts, axis=1)
    if size is not None and table[size].dtype.kind in "iuf" and table[size].nunique() > 1:
        for name in layout.sizes:
            _add_rate(table, name, size, [key for key in keys if key != size])
    table.attrs = dict(rows.attrs)
    return table


def share_name(measure: str) -> str:
    return "coverage" if measure == "covers" else f"{measure}_share"


def groups(table: pd.DataFrame, keys: list[str]) -> list[Array]:
    """The positions of the rows that agree in `keys`, in order of first appearance."""
    labels = np.zeros(len(table), dtype=int)
    if keys:
        labels = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _share(measure: str, values: Array) -> dict[str, float]:
    """The mean, its standard error, and Wilson's interval, which has a width even at 0 and 1."""
    name, count, share = share_name(measure), len(values) or np.nan, _mean(values)
    variance, pull = share * (1 - share) / count, _Z**2 / count
    middle, half = share + pull / 2, _Z * (variance + pull / (4 * count)) ** 0.5
    return {
        name: share,
        f"{name}_se": variance**0.5,
        f"{name}_low": np.clip((middle - half) / (1 + pull), 0, share),
        f"{name}_high": np.clip((middle + half) / (1 + pull), share, 1),
    }


def _center(name: str, values: Array) -> dict[str, float]:
    """The median, and the order statistics that enclose the true one with probability 95%."""
    count, ordered = len(values), np.concatenate([[-np.inf], np.sort(values), [np.inf]])
    rank = np.count_nonzero(special.bdtr(np.arange(count // 2), count, 0.5) <= 0.025)
    return {
        f"{name}_median": _median(values),
        f"{name}_median_low": ordered[rank],
        f"{name}_median_high": ordered[-1 - rank],
        f"{name}_unbounded": _mean(np.isinf(values)),
    }


def _details(name: str, rows: pd.DataFrame, cells: list[Array]) -> dict[str, list[float]]:
    found = {}
    for bound in (f"{name}_lower", f"{name}_upper"):
        values = rows[bound].to_numpy(float)
        found[bound] = [_median(values[cell]) for cell in cells]
    for status in Status:
        matches = rows[f"{name}_status"].isin([status.value]).to_numpy()
        found[f"{name}_{status}"] = [_mean(matches[cell]) for cell in cells]
    return found


def _add_rate(table: pd.DataFrame, name: str, size: str, others: list[str]) -> None:
    """Least squares on the logs. The error carries over those of the medians."""
    columns = [size, f"{name}_median", f"{name}_median_low", f"{name}_median_high"]
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y, low, high = np.log(table[columns].to_numpy(float).T)
        errors = np.nan_to_num((high - low) / (2 * _Z), nan=np.inf, posinf=np.inf)
    rates = np.full((len(table), 2), np.nan)
    for cell in groups(table, others):
        used = cell[np.isfinite(x[cell]) & np.isfinite(y[cell])]
        if len(used) > 1:
            centred = x[used] - x[used].mean()
            weights = centred / (centred @ centred)
            error = np.linalg.norm(weights * np.where(weights, errors[used], 0))
            rates[cell] = weights @ y[used], error
    table[[f"{name}_rate", f"{name}_rate_se"]] = rates


def _mean(values: Array) -> float:
    return float(values.mean()) if len(values) else np.nan


def _median(values: Array) -> float:
    with np.errstate(invalid="ignore"):
        return float(np.median(values)) if len(values) else np.nan
