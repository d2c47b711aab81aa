"""From a command's options to a fit."""

import math
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import setgeom as sg
from setgeom.cli.cells import Cells
from setgeom.cli.files import TextFile
from setgeom.cli.sheets import Sheet
from setgeom.cli.typed import TypedFile
from setgeom.errors import InputError
from setgeom.models.base import Model
from setgeom.models.fit import Fit
from setgeom.models.formula import terms
from setgeom.models.formula.columns import Columns, NotNumericError, UnknownColumnError
from setgeom.models.formula.expressions import expression

_KINDS = {".parquet": "Parquet", ".pq": "Parquet", ".dta": "Stata"}
_KINDS |= {".xlsx": "Excel", ".xlsm": "Excel"}
_READ_BY = {
    "sheet": ["Excel"],
    **dict.fromkeys(["sep", "encoding"], ["text"]),
    **dict.fromkeys(["decimal", "thousands", "skip_rows", "na"], ["text", "Excel"]),
}
"""The kinds of file that each option applies to."""
_SUM_RTOL = 1e-4
"""How closely a total matches the sum of cells that were rounded for display."""


def fit_file(options: Namespace) -> tuple[Fit, list[str]]:
    """The fit, and notes on how the file was read."""
    keywords = {
        key: getattr(options, key)
        for key in ("clusters", "weights", "absorb", "offset")
        if getattr(options, key) is not None
    }
    build = _builder(options)
    source = _read(options)
    try:
        used, labels = _used(options.formula, Columns(source.frame), keywords)
        source.convert(used, labels)
        family = {} if options.family == "linear" else {"family": options.family}
        model = build(options.formula, source.frame, **keywords, **family)
    except UnknownColumnError as error:
        raise InputError(f"{error} {source.header_hint}".strip()) from None
    except NotNumericError as error:
        raise InputError(f"{error}. {source.cell_hint}".strip()) from None
    totals = _totals(Columns(source.frame), used) if model.units.kept[-1] else []
    return model.fit(pilot=options.pilot, rng=options.seed), [*source.notes, *totals]


def read_rows(options: Namespace, used: list[str], labels: set[str]) -> Any:
    """The `used` columns of the file of new rows. Options for another kind of file are left out."""
    kind = _KINDS.get(Path(options.new).suffix.lower(), "text")
    spare = {name: None for name, kinds in _READ_BY.items() if kind not in kinds}
    source = _read(Namespace(**vars(options) | spare | {"file": options.new}))
    used = list(map(Columns(source.frame).require, used))
    source.convert(used, labels)
    return source.frame[used]


def _read(options: Namespace) -> Cells | TypedFile:
    suffix = Path(options.file).suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(
            f"{options.file} is a spreadsheet of another kind; save it as .xlsx or CSV"
        )
    kind = _KINDS.get(suffix, "text")
    for name, kinds in _READ_BY.items():
        if getattr(options, name) is not None and kind not in kinds:
            option = name.replace("_", "-")
            raise InputError(f"--{option} is for {' and '.join(kinds)} files, not {kind} files")
    if kind == "text":
        return TextFile(options)
    return Sheet(options) if kind == "Excel" else TypedFile(options, kind)


def _builder(options: Namespace) -> Callable[..., Model]:
    instrumented = terms.has_instruments(options.formula)
    if options.family == "linear":
        if options.offset is not None:
            raise InputError("--offset needs another --family; here write I(y - o) ~ x")
        return (sg.IV if instrumented else sg.Linear).from_formula
    if instrumented:
        raise InputError(f"instruments need --family linear, not {options.family}")
    if options.absorb is not None:
        raise InputError("--absorb needs --family linear: demeaning removes only linear effects")
    return sg.GLM.from_formula


def _used(formula: str, columns: Columns, keywords: dict[str, Any]) -> tuple[list[str], set[str]]:
    """The columns in use, and those of them that are only labels.

    No others are converted, so they cost little and cannot be at fault.
    """
    labels = [keywords["clusters"]] if "clusters" in keywords else []
    labels += keywords.get("absorb", [])
    others = [keywords[key] for key in ("weights", "offset") if key in keywords]
    expressions = terms.parse(formula, columns, labels + others).expressions
    if "weights" in keywords:
        expressions.append(expression(columns.require(keywords["weights"]), columns))
    if "offset" in keywords:
        expressions.append(expression(keywords["offset"], columns))
    used = {columns.names[p] for factor in expressions for p in factor.positions}
    used |= set(map(columns.require, labels))
    computed = {columns.names[p] for factor in expressions for p in factor.computed}
    return [name for name in columns.names if name in used], used - computed


def _totals(columns: Columns, used: list[str]) -> list[str]:
    """Refuse a last row of totals. A sum as small as its terms may be chance, and gets a note."""
    notes = []
    for name in used:
        if (column := columns[name]).dtype.kind in "fi":
            values = column.to_numpy(float, na_value=np.nan)
            values = values if np.isfinite(values).all() else np.nan_to_num(values)
            above, last = values[:-1], values[-1]
            if math.isclose(above.sum(), last, rel_tol=_SUM_RTOL) and np.count_nonzero(above) > 9:
                place = columns.place(len(above))
                notes.append(f"{place} holds the sum of column {name!r}; delete a row of totals")
                if abs(last) > 2 * np.abs(above).max():
                    raise InputError(notes[-1])
    return notes[:1]
