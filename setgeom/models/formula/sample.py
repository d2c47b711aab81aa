"""The rows of a table that a formula uses, and the values of its terms on them."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from formulaic import SimpleFormula
from formulaic.errors import DataMismatchWarning
from formulaic.parser import types
from formulaic.utils.stateful_transforms import stateful_eval

from setgeom.arrays import Array, blocks
from setgeom.errors import InputError
from setgeom.models.formula.columns import Columns, as_factor, is_numeric, is_text
from setgeom.models.formula.expressions import FUNCTIONS, MAX_CELLS, MAX_COLUMNS, Expression
from setgeom.models.formula.terms import Term
from setgeom.models.labels import LARGEST_WHOLE
from setgeom.names import Names

_KEY = re.compile(r"_factor\d+_")
_COPIES = 6
"""Building and fitting a design takes up to about this many times its own memory."""
_Check: TypeAlias = Callable[[str, Any], None]


class Encoding(NamedTuple):
    """formulaic's record of how a matrix was made, and the keys by which it knows the factors."""

    spec: Any
    keys: dict[Expression, str]

    def involving(self, factors: list[Expression]) -> tuple["Encoding", list[int]]:
        """That of the terms with any of these factors, and their columns in the matrix."""
        keys = {self.keys[factor] for factor in factors}
        terms = [term for term in self.spec.terms if keys & {f.expr for f in term.factors}]
        part = self.spec.subset(terms)
        columns = [column for term in part.terms for column in self.spec.term_indices[term]]
        return Encoding(part, self.keys), columns


class Encoded(NamedTuple):
    """A design matrix, and how it was made."""

    matrix: Array
    names: Names
    encoding: Encoding


class Sample:
    """The rows in use, and the values of expressions on them.

    `states` is what transforms such as center() have learnt, which a new sample learns afresh.
    `names` are those of the table on which the expressions were read, if that was another.
    """

    def __init__(
        self,
        columns: Columns,
        used: list[Expression],
        named: dict[str, Any],
        states: dict[Expression, Any] | None = None,
        names: list[str] | None = None,
    ) -> None:
        self.columns, self.states, self.names = columns, states or {}, names or columns.names
        self.given = {p: columns[self.names[p]] for factor in used for p in factor.positions}
        gaps = {repr(self.names[p]): c.isna().to_numpy() for p, c in self.given.items()}
        gaps |= {key: column.isna().to_numpy() for key, column in named.items()}
        if "weights" in named:
            gaps["weights"] = gaps["weights"] | (_floats(named["weights"]) == 0)
        self.kept = ~np.logical_or.reduce([np.zeros(len(columns.index), bool), *gaps.values()])
        self.rows = int(self.kept.sum())
        if not self.rows:
            counts = [f"{name} in {gap.sum():,}" for name, gap in gaps.items() if gap.any()]
            reason = f": of {len(self.kept):,} rows, a value is missing for {', '.join(counts)}"
            raise InputError(f"no rows are left{reason}" if counts else "the table has no rows")
        self.scope: dict[str, Any] = {}
        for position, column in self.given.items():
            raw = column if self.rows == len(column) else column[self.kept].reset_index(drop=True)
            self.scope[f"raw{position}"] = self.scope[f"x{position}"] = raw.infer_objects()
            if is_numeric(raw):  # in floating point no power overflows, and True + True is 2
                self.scope[f"x{position}"] = raw.astype(float)
        self.values: dict[Expression, Any] = {}

    def extra(self, key: str, column: Any) -> Any:
        column = column[self.kept]
        if key in ("weights", "offset"):
            values = _floats(column)
            self.refuse(~np.isfinite(values), f"{key} is infinite")
            self.refuse((values < 0) & (key == "weights"), "the weight is negative")
        return column

    def numbers(self, factor: Expression, what: str) -> Array:
        """The values of an expression that must give one number for each row."""
        values = self._evaluate(factor, self.columns.require_numbers)
        if is_factor(values):
            self.check_columns(factor, self.columns.require_numbers)
        if is_factor(values) or _width(values) != 1:
            raise InputError(f"{what} {factor.label} must be one column of numbers")
        return _stacked(values).ravel()

    def matrix(self, terms: list[Term], absorbed: bool, known: Encoding | None = None) -> Encoded:
        """Let formulaic encode and multiply the factors, afresh or in a way that is `known`."""
        # formulaic merges what shares a name, such as a column "a:b" and that product, so it
        # gets keys in place of the labels.
        factors = list(dict.fromkeys(factor for term in terms for factor in term))
        spec, keys = known or (None, {f: f"_factor{number}_" for number, f in enumerate(factors)})
        values = {keys[factor]: self.evaluate(factor) for factor in factors}
        if spec is None:
            self.check_size(terms)
            intercept = types.Factor("1", eval_method="literal")
            lookups = [[types.Factor(keys[f], eval_method="lookup") for f in t] for t in terms]
            spec = SimpleFormula([types.Term(f or [intercept]) for f in lookups], _ordering="none")
        try:
            with warnings.catch_warnings(action="error", category=UserWarning):
                warnings.simplefilter("error", DataMismatchWarning)
                table = spec.get_model_matrix(
                    pd.DataFrame(index=range(self.rows)), context=values, na_action="ignore"
                )
        except DataMismatchWarning as error:
            reason = str(error).partition(". They")[0]
            raise InputError(f"{reason}; list them in `levels`, or drop their rows") from None
        except Exception as error:  # the contrasts of C(...) are the user's own code
            raise InputError(f"cannot encode the factors: {error}") from None
        spec, table = table.model_spec, table.iloc[:, int(absorbed) :]
        matrix = _by_rows(table)
        labels = {key: factor.label for factor, key in keys.items()}
        names = tuple(_KEY.sub(lambda key: labels[key[0]], name) for name in table.columns)
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise InputError(f"{count} coefficients would be named {name!r}; rename the column")
        if any(len(term) > 1 for term in terms):
            for name, column in zip(names, matrix.T, strict=True):
                self.refuse(~np.isfinite(column), f"{name} overflows")
        return Encoded(matrix, names, Encoding(spec, keys))

    def evaluate(self, factor: Expression) -> Any:
        if factor not in self.values:
            self.values[factor] = self._evaluate(factor, self.columns.require_unambiguous)
        return self.values[factor]

    def _evaluate(self, factor: Expression, check_text: _Check) -> Any:
        """Numbers or categories. If the result is text, `check_text` sees the columns in it."""
        try:
            values = self._run(factor)
            shape = _shape(values)
        except Exception as error:  # the expression is the user's own code
            self.check_columns(factor, self.columns.require_unambiguous)
            for position in factor.positions:
                self._check_finite(self.scope[f"x{position}"], self.names[position])
            raise InputError(f"cannot compute {factor.label}: {error}") from None
        if shape[:1] != (self.rows,):
            raise InputError(f"{factor.label} must give one value for each row")
        if len(shape) == 1 and not hasattr(values, "__formulaic_metadata__"):
            values = pd.Series(values).reset_index(drop=True)
            if is_numeric(values):
                values = values.astype(float)
            elif is_text(values) or values.dtype == "category":
                if is_text(values):
                    self.check_columns(factor, check_text)
                values = as_factor(values)
            else:
                raise InputError(
                    f"{factor.label} holds values of type {values.dtype}; turn them into numbers, "
                    "or into categories with C(...)"
                )
        self._check_finite(values, factor.label)
        return values

    def _run(self, factor: Expression) -> Any:
        if factor.code in self.scope:
            return self.scope[factor.code]
        # formulaic walks through all of a scope, so it gets only what this factor uses.
        used = {key: self.scope[key] for p in factor.positions for key in (f"x{p}", f"raw{p}")}
        for p in factor.computed if factor.is_discrete else ():
            if is_numeric(used[f"x{p}"]) and used[f"x{p}"].abs().max() >= LARGEST_WHOLE:
                used[f"x{p}"] = used[f"raw{p}"].astype(object)  # Python's integers are exact
        state = self.states.setdefault(factor, {})
        return stateful_eval(factor.code, FUNCTIONS | used, None, state, None)

    def _check_finite(self, values: Any, label: str) -> None:
        if is_factor(values):
            self.refuse(np.asarray(values.isna()), f"{label} is missing")
        elif isinstance(values, dict) or np.asarray(values).dtype.kind == "f":
            numbers = _stacked(values)
            if not np.isfinite(numbers).all():
                self.refuse(np.isnan(numbers).any(axis=1), f"{label} is NaN")
                self.refuse(np.isinf(numbers).any(axis=1), f"{label} is infinite")

    def check_columns(self, factor: Expression, check: _Check) -> None:
        for position in factor.positions:
            check(self.names[position], self.given[position])

    def check_size(self, terms: list[Term]) -> None:
        """Refuse a matrix past the limits, by two lower bounds on its width."""
        advice = "is it an ID column? Fixed effects are removed with `absorb`"
        full, reduced = {}, 0
        for term in terms:
            parts = [self.values[factor] for factor in term]
            label = ":".join(factor.label for factor in term)
            full[label] = math.prod(map(_width, parts))
            reduced += math.prod(_width(part) - is_factor(part) for part in parts)
            levels = max((_width(part) for part in parts if is_factor(part)), default=0)
            if levels > max(0.9 * self.rows, 10):
                raise InputError(f"{label} has {levels:,} levels in {self.rows:,} rows; {advice}")
        width = max([reduced, *full.values()])
        if width > MAX_COLUMNS or width * self.rows > MAX_CELLS:
            limit = f"the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        elif not _can_allocate(needed := 8 * _COPIES * width * self.rows):
            limit = f"the {needed / 1e9:.2g} GB of memory that they need are not available"
        else:
            return
        widest = max(full, key=full.__getitem__)
        cause = f". {widest} alone gives {full[widest]:,}; {advice}" * (10 * full[widest] > width)
        size = f"{width:,} columns of {self.rows:,} rows"
        raise InputError(f"the formula expands to at least {size}, and {limit}{cause}")

    def refuse(self, bad: Any, problem: str) -> None:
        if bad.any():
            first, others = np.flatnonzero(self.kept)[bad.argmax()], int(bad.sum()) - 1
            more = f" and {others:,} more" if others else ""
            raise InputError(f"{problem} at {self.columns.place(first)}{more}")


def _can_allocate(size: int) -> bool:
    """Ask the system for that many bytes. Pages that are never touched cost nothing."""
    try:
        np.empty(size, dtype=np.uint8)
    except MemoryError:
        return False
    return True


def _by_rows(table: Any) -> Array:
    """A table as a matrix that is stored row by row, turned in blocks that stay in the cache."""
    matrix, columns = np.empty(table.shape), [column.to_numpy(float) for _, column in table.items()]
    for rows in blocks(len(matrix), 1, budget=2**12) if columns else ():
        matrix[rows] = np.transpose([column[rows] for column in columns])
    return matrix


def _floats(column: Any) -> Array:
    return column.to_numpy(dtype=float, na_value=np.nan)


def is_factor(values: Any) -> bool:
    return hasattr(values, "cat")


def _stacked(values: Any) -> Array:
    """Numbers as a matrix. Splines come as a mapping of columns."""
    if isinstance(values, dict):
        return np.column_stack(list(values.values()))
    return np.asarray(values, dtype=float).reshape(len(values), -1)


def _width(values: Any) -> int:
    return len(values.cat.categories) if is_factor(values) else math.prod(_shape(values)[1:])


def _shape(values: Any) -> tuple[int, ...]:
    if isinstance(values, dict):
        return _stacked(values).shape
    return (len(values),) if hasattr(values, "to_frame") else np.asarray(values).shape
