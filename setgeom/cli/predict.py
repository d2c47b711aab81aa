"""`setgeom predict`."""

from argparse import Namespace
from typing import Any

import setgeom as sg
from setgeom.cli import output
from setgeom.cli.data import fit_file, read_rows
from setgeom.cli.intervals import show, table_options
from setgeom.errors import InputError
from setgeom.models.formula.columns import Columns


def run(options: Namespace) -> None:
    if options.file == options.new == "-":
        raise InputError("only one of the two files can be standard input")
    fit, notes = fit_file(options)
    template = fit.model.template
    assert template is not None
    used = list(dict.fromkeys([*template.data, *filter(None, [options.along])]))
    try:
        rows = read_rows(options, used, set(filter(template.categories, template.data)))
        template.design(rows)
    except InputError as error:
        raise InputError(f"in the new rows, {error}") from None
    varying = [name for name in used if rows[name].nunique() > 1]
    if options.plot is not None and options.along is None and len(varying) != 1:
        raise InputError(f"{len(varying)} columns vary in the new rows; choose an axis by --along")
    table = sg.predict(
        fit, rows.set_axis(_labels(rows, varying)), options.alpha, **table_options(options)
    )
    if options.plot is not None:
        along = options.along or varying[0]
        outcome = options.formula.partition("~")[0].strip()
        axes = sg.plot_band(table, rows[along].to_numpy(), xlabel=along, ylabel=outcome)
        output.save(axes.figure, options.plot)
    show(table, ["The fitted mean, on the outcome's scale", *notes], options)


def _labels(rows: Any, varying: list[str]) -> list[str]:
    """Rows are named by the few columns that tell them apart, or else by their place."""
    if 1 <= len(varying) <= 2 and not rows.duplicated(varying).any():
        cells = rows[varying].to_dict("records")
        return [", ".join(f"{name}={value}" for name, value in row.items()) for row in cells]
    return list(map(Columns(rows).place, range(len(rows))))
