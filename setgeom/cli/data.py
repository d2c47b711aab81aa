"""From a command's options to a fit."""

import math
from argparse import Namespace
from collections.abc import Callable

import numpy as np

import setgeom as sg
from setgeom.cli import files
from setgeom.errors import InputError
from setgeom.models.base import Fit, Model
from setgeom.models.formula import terms
from setgeom.models.formula.columns import Columns, NotNumericError, UnknownColumnError


def fit_file(options: Namespace) -> tuple[Fit, list[str]]:
    """The fit, and notes on how the file was read."""
    keywords = {
        key: getattr(options, key)
        for key in ("clusters", "weights", "absorb", "offset")
        if getattr(options, key) is not None
    }
    build = _builder(options)
    source = files.read(options)
    try:
        used, labels = _used(options.formula, Columns(source.frame), keywords)
        source.convert(used, labels)
        family = {} if options.family == "linear" else {"family": options.family}
        model = build(options.formula, source.frame, **keywords, **family)
    except UnknownColumnError as error:
        raise InputError(f"{error} {source.header_hint}".strip()) from None
    except NotNumericError as error:
        raise InputError(f"{error}. {source.cell_hint}".strip()) from None
    notes = [*source.notes, *_totals(Columns(source.frame), used)]
    return model.fit(pilot=options.pilot, rng=options.seed), notes


def _builder(options: Namespace) -> Callable[..., Model]:
    instrumented = terms.has_instruments(options.formula)
    if options.family == "linear":
        if options.offset is not None:
            raise InputError("--offset needs --family logistic or poisson; here write I(y - o) ~ x")
        return (sg.IV if instrumented else sg.Linear).from_formula
    if instrumented:
        raise InputError(f"instruments need --family linear, not {options.family}")
    if options.absorb is not None:
        raise InputError("--absorb needs --family linear: demeaning removes only linear effects")
    return sg.GLM.from_formula


def _used(formula: str, columns: Columns, keywords: dict[str, str]) -> tuple[list[str], set[str]]:
    """The columns in use, and those of them that are only labels.

    No others are converted, so they cost little and cannot be at fault.
    """
    expressions = terms.parse(formula, columns, list(keywords.values())).expressions
    if "weights" in keywords:
        expressions.append(terms.expression(columns.require(keywords["weights"]), columns))
    if "offset" in keywords:
        expressions.append(terms.expression(keywords["offset"], columns))
    used = {columns.names[p] for expression in expressions for p in expression.positions}
    used |= {columns.require(keywords[key]) for key in ("clusters", "absorb") if key in keywords}
    computed = {columns.names[p] for expression in expressions for p in expression.computed}
    return [name for name in columns.names if name in used], used - computed


def _totals(columns: Columns, used: list[str]) -> list[str]:
    """A note if a column ends in its own sum, as a spreadsheet's row of totals does."""
    for name in used:
        if (column := columns[name]).dtype.kind in "fi":
            values = column.to_numpy(float, na_value=np.nan)
            above, last = values[:-1], values[-1]
            if np.count_nonzero(above) > 9 and math.isclose(np.nansum(above), last, rel_tol=1e-4):
                place = columns.place(len(above))
                return [f"{place} holds the sum of column {name!r}; delete a row of totals"]
    return []
