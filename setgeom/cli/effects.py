"""`setgeom effects`."""

from argparse import Namespace

import setgeom as sg
from setgeom.cli import output
from setgeom.cli.data import fit_file
from setgeom.cli.intervals import show, table_options


def run(options: Namespace) -> None:
    fit, notes = fit_file(options)
    chosen = table_options(options)
    table = sg.average_effects(fit, options.alpha, variables=options.variable, **chosen)
    if options.plot is not None:
        output.save(sg.plot_intervals(table), options.plot)
    show(table, ["Average marginal effects, on the outcome's scale", *notes], options)
