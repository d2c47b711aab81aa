"""From a formula and a table to the arrays of a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.models.effects import effect_sets
from setgeom.models.formula.columns import Columns
from setgeom.models.formula.expressions import expression
from setgeom.models.formula.sample import Sample
from setgeom.models.formula.template import Template
from setgeom.models.formula.terms import parse
from setgeom.models.labels import as_series, one_way, require_aligned, shape_of
from setgeom.names import Names


@dataclass(frozen=True, eq=False)
class Design:
    """A formula's arrays over the rows in use, which `kept` marks among the rows as given.

    `extras` holds the clusters, weights, absorb and offset that were given, as named Series,
    and for absorb a list of them.
    `instruments` starts with the exogenous columns of X, and the endogenous ones come last in X.
    """

    X: Array
    y: Array
    names: Names
    kept: Array
    extras: dict[str, Any]
    template: Template
    instruments: Array | None = None


@np.errstate(all="ignore")  # NumPy's warnings would come before the error that names the row
def design(formula: str, frame: Any, *, instruments: bool = False, **extras: Any) -> Design:
    """Evaluate a formula on the rows that have no missing value in use, and no weight of zero.

    `instruments` says whether the formula must have a part "[x ~ z]", or must not. The `extras`
    are `clusters`, `weights`, `absorb` and `offset`: each None, a column's name or one value for
    each row of `frame`. `offset` may also be an expression, such as "log(exposure)", and
    `absorb` a list of several sets.
    """
    columns = Columns(frame)
    sets = effect_sets(extras.pop("absorb", None), columns.index)
    extras["clusters"] = one_way(extras.get("clusters"), len(columns.index))
    given = {key: value for key, value in (extras | sets).items() if value is not None}
    terms = parse(formula, columns, [v for v in given.values() if isinstance(v, str)])
    if bool(terms.endogenous) != instruments:
        raise InputError(
            f"{formula!r} names no instruments; write it like 'y ~ w + [x ~ z1 + z2]'"
            if instruments
            else f"{formula!r} names instruments, which only IV.from_formula takes"
        )
    computed = {}
    if isinstance(given.get("offset"), str):
        computed["offset"] = expression(given.pop("offset"), columns)
    named = {key: _extra(key, value, columns) for key, value in given.items()}
    sample = Sample(columns, [*terms.expressions, *computed.values()], named)
    arrays = {key: sample.extra(key, column) for key, column in named.items()}
    arrays |= {key: sample.numbers(value, f"the {key}") for key, value in computed.items()}
    y = sample.numbers(terms.outcome, "the outcome")

    if absorbed := bool(sets):
        arrays["absorb"] = [arrays.pop(key) for key in sets]
    exogenous = [(), *filter(None, terms.exogenous)] if absorbed else terms.exogenous
    # Fixed effects span the intercept, so it shapes the dummies and then goes.
    regressors = exogenous + terms.endogenous
    X, names, _ = encoded = sample.matrix(regressors, absorbed)
    if not names:
        raise InputError(f"{formula!r} leaves no coefficient to estimate")
    Z = sample.matrix(exogenous + terms.excluded, absorbed)[0] if instruments else None
    template = Template(sample, regressors, absorbed, encoded, computed.get("offset"))
    return Design(X, y, names, sample.kept, arrays, template, Z)


def _extra(key: str, value: Any, columns: Columns) -> Any:
    if isinstance(value, str):
        column = columns[value]
    elif shape_of(value) == (len(columns.index),):
        require_aligned(table=columns.frame, **{key: value})
        column = as_series(value)
    else:
        raise InputError(
            f"{key} must be the name of one column, or hold one value for each of the "
            f"{len(columns.index)} rows"
        )
    if key in ("weights", "offset"):
        columns.require_numbers(value if isinstance(value, str) else key, column)
    return column
