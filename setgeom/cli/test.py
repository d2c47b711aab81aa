"""`setgeom test`."""

from argparse import Namespace

import setgeom as sg
from setgeom.cli import output
from setgeom.cli.data import fit_file
from setgeom.cli.intervals import method_options
from setgeom.errors import InputError
from setgeom.inference.recipe import Recipe
from setgeom.tables.layout import Layout, Row


def run(options: Namespace) -> None:
    contrasts, values = options.contrast, options.value or [0.0]
    if len(values) not in (1, len(contrasts)):
        raise InputError(f"give --value once, or once for each of {len(contrasts)} contrasts")
    values = values * (len(contrasts) // len(values))
    fit, notes = fit_file(options)
    chosen = method_options(options)
    chance = sg.pvalue(fit, values, contrasts, **chosen)
    recipe = Recipe.of(fit, options.alpha, **chosen)
    claim = ", ".join(f"{text} = {value:g}" for text, value in zip(contrasts, values, strict=True))
    kind = "Joint test" if contrasts[1:] else "Test"
    heading = [
        f"{kind}: {recipe.describe(fit).partition(': ')[2]}",
        fit.describe(recipe.uses_split),
    ]
    layout = Layout([[Row(["hypothesis", "pvalue"]), Row([claim, f"{chance:.3g}"])]], "<>")
    records = [{"hypothesis": claim, "pvalue": chance}]
    output.report([*heading, *notes], records, options.format, layout)
