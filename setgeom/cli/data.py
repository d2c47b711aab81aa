"""From a command's options to a fit."""

from argparse import Namespace
from collections.abc import Callable

import setgeom as sg
from setgeom.cli import files
from setgeom.errors import InputError
from setgeom.models import terms
from setgeom.models.base import Fit, Model
from setgeom.models.columns import Columns, NotNumericError, UnknownColumnError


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
        notes = source.convert(_used(options.formula, Columns(source.frame), keywords))
        family = {} if options.family == "linear" else {"family": options.family}
        model = build(options.formula, source.frame, **keywords, **family)
    except UnknownColumnError as error:
        raise InputError(f"{error} {source.header_hint}".strip()) from None
    except NotNumericError as error:
        raise InputError(f"{error}. {source.cell_hint}".strip()) from None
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


def _used(formula: str, columns: Columns, keywords: dict[str, str]) -> list[str]:
    """Only these columns are converted, so the others cost little and cannot be at fault."""
    expressions = terms.parse(formula, columns, list(keywords.values())).expressions
    for key, text in keywords.items():
        expressions.append(
            terms.expression(text if key == "offset" else columns.require(text), columns)
        )
    return [columns.names[p] for p in sorted({p for e in expressions for p in e.positions})]
