"""A formula as it was fitted, which turns new rows into rows of the same design."""

from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.models.formula.columns import Columns, as_factor, is_numeric
from setgeom.models.formula.expressions import Expression
from setgeom.models.formula.sample import Encoded, Sample, is_factor
from setgeom.models.formula.terms import Term
from setgeom.solvers.tolerance import STRICT

_PROBES = 100
"""How many rows of the sample go along with new rows, to show that they come out as before."""


class Template:
    """The terms, what their transforms learnt from the sample, and the columns that they use."""

    def __init__(
        self,
        sample: Sample,
        terms: list[Term],
        absorbed: bool,
        encoded: Encoded,
        offset: Expression | None,
    ) -> None:
        self.terms, self.absorbed, self.offset = terms, absorbed, offset
        X, self.coefficients, self.encoding = encoded
        self.states, self.names = sample.states, sample.names
        values = {factor: sample.values[factor] for factor in self.factors}
        self.levels = {f: list(v.cat.categories) for f, v in values.items() if is_factor(v)}
        flags = [f for f in values if f.is_discrete and f not in self.levels]
        self.coarse = [*self.levels, *(f for f in flags if np.isin(values[f], (0, 1)).all())]
        """The factors that are categories, or 0 and 1."""
        used = [p for factor in [*values, *filter(None, [offset])] for p in factor.positions]
        self.data = {self.names[p]: sample.scope[f"raw{p}"] for p in used}
        """The columns in use, over the rows in use."""
        self.probes = np.linspace(0, sample.rows - 1, min(sample.rows, _PROBES)).astype(int)
        self.probed = X[self.probes]

    @property
    def factors(self) -> list[Expression]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def variables(self) -> list[str]:
        """The columns that stand in the terms."""
        return list(dict.fromkeys(self.names[p] for f in self.factors for p in f.positions))

    def categories(self, name: str) -> list[Any] | None:
        """The values of a variable that serves as a label, in order, or None for a number."""
        column = self.data[name]
        is_label = any(
            f.code.startswith("C(raw") and self.names[f.positions[0]] == name for f in self.levels
        )
        if is_numeric(column) and column.dtype != "category" and not is_label:
            return None
        return list(as_factor(column).cat.categories)

    def is_cut(self, name: str) -> bool:
        """Whether some factor turns a variable into categories, or into true and false."""
        return any(self.names[p] == name for f in self.coarse for p in f.positions)

    def about(self, name: str) -> tuple[Self, Array]:
        """The template of the terms in which a variable stands, and their columns in the design."""
        own = [f for f in self.factors if name in (self.names[p] for p in f.positions)]
        part = copy(self)
        part.terms = [term for term in self.terms if any(factor in own for factor in term)]
        part.offset, part.absorbed = None, False
        part.encoding, places = self.encoding.involving(own)
        columns = np.array(places, dtype=int) - self.absorbed
        part.levels = {f: levels for f, levels in self.levels.items() if f in part.factors}
        part.coefficients = tuple(self.coefficients[column] for column in columns)
        part.data = {key: self.data[key] for key in part.variables}
        part.probed = self.probed[:, columns]
        return part, columns

    def design(self, frame: Any) -> tuple[Array, Array | None, Any]:
        """The design at a table's rows, any offset that the formula computes, and their index."""
        given = Columns(frame)
        if not (count := len(given.index)):
            raise InputError("the table of new rows is empty")
        joined = {
            name: pd.concat([self._column(given, name), old.iloc[self.probes]], ignore_index=True)
            for name, old in self.data.items()
        }
        columns = Columns(pd.DataFrame(joined, pd.RangeIndex(count + len(self.probes))))
        # A message names a new row as its own table does.
        columns.index = given.index.take(np.arange(len(columns.index)).clip(max=count - 1))
        used = [*self.factors, *filter(None, [self.offset])]
        with np.errstate(all="ignore"):
            sample = Sample(columns, used, {}, deepcopy(self.states), self.names)
            for factor, levels in self.levels.items():
                values = sample.evaluate(factor)
                if not is_factor(values):
                    raise InputError(f"{factor.label} must hold categories, such as {levels[0]!r}")
                _require_seen(given, factor.label, values.iloc[:count], levels)
            matrix = sample.matrix(self.terms, self.absorbed, self.encoding).matrix
            offset = sample.numbers(self.offset, "the offset")[:count] if self.offset else None
        self._require_unmoved(matrix[count:])
        return matrix[:count], offset, given.index

    def _column(self, given: Columns, name: str) -> Any:
        """A new column, of the kind of the sample's."""
        column, old = given[name], self.data[name]
        if (gaps := column.isna().to_numpy()).any():
            raise InputError(f"column {name!r} has no value at {given.place(int(gaps.argmax()))}")
        if old.dtype == "category":
            _require_seen(given, name, column, list(old.cat.categories))
            return column.astype(object).astype(old.dtype)
        if is_numeric(old):
            column = column.astype(object) if column.dtype == "category" else column
            given.require_numbers(name, column)
            return column.infer_objects()
        if is_numeric(column):
            _require_seen(given, name, column, sorted(map(str, old.unique())))
        return column

    def _require_unmoved(self, probed: Array) -> None:
        moved = np.abs(probed - self.probed) > STRICT * np.abs(self.probed).max(axis=0)
        if moved.any():
            name = self.coefficients[moved.any(axis=0).argmax()]
            raise InputError(
                f"{name} depends on the other rows of its table, so it has no meaning at new "
                "ones; use center(), scale(), poly() or bs(), which remember the sample, or "
                "write the constant out"
            )


def _require_seen(given: Columns, label: str, values: Any, levels: list[Any]) -> None:
    unseen = ~values.astype(object).isin(levels).to_numpy()
    if unseen.any():
        first = int(unseen.argmax())
        shown = ", ".join(map(repr, levels[:12])) + ", ..." * (len(levels) > 12)
        raise InputError(
            f"{label} has the unseen level {values.tolist()[first]!r} at {given.place(first)}; "
            f"the fit's levels are {shown}"
        )
