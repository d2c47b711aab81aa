"""`setgeom effects`."""

from argparse import Namespace

import setgeom as sg
from setgeom.cli import pictures
from setgeom.cli.data import fit_file
from setgeom.cli.intervals import show, table_options


def run(options: Namespace) -> None:
    pictures.check(options.plot)
    fit, notes = fit_file(options)
    chosen = table_options(options)
    table = sg.average_effects(fit, options.alpha, variables=options.variable, **chosen)
    if options.plot is not None:
        pictures.save(sg.plot_intervals(table), options.plot)
    show(table, ["Average marginal effects, on the outcome's scale", *notes], options)
