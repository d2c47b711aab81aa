"""The columns of a user's table, in one form whatever library or type holds them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from setgeom.errors import InputError
from setgeom.models.labels import as_series, require_intact

MISSING_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
"""How programs write a missing number. Among categories the same words may be names."""

_DIGITS = r"\d[\d.,'’\s]*+(?:[eE][+-]?\d+|[dD][+-]\d+|(?<!\d{4})/\d+)?"  # 2019/20 is a name
_CURRENCY = r"[A-Z]{3}\s|[A-Za-z]{1,3}[$€£¥]|(?i:usd|eur|gbp|chf|jpy|cny|inr|r[spm]|kr|fr|zł|kč)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_QUANTITY = re.compile(
    rf"\W*(?:(?:{_CURRENCY})\W*)?{_DIGITS}\W*"  # -$1,500, 12% and USD 1500
    r"|\D+\s\d+(?:[.,'’]\d+)+\D*"  # other words need a mark after them: "firm 12" is a name
    r"|(?:\d{1,4}[-/.]\d\d?[-/.]\d+|\d\d?:\d\d).*|\d{4}[-/](?:0\d|1[012])|\d\d?/\d{4}"  # dates
    rf"|(?:\w+, )?(?:\d\d?\W*{_MONTH}\W*\d\d|{_MONTH}\W+\d\d?\w*\W+\d{{4}}|{_MONTH}\W\d{{4}}).*"
)
_UNIT = re.compile(rf"\W*{_DIGITS}(?!(?:st|nd|rd|th)\b)(\D*[^\W\d][23]?\W*)")
_NUMERIC = ("boolean", "decimal", "floating", "integer", "mixed-integer-float", "empty")


class NotNumericError(InputError):
    """Text among the numbers of a column."""


class UnknownColumnError(InputError):
    """A name that no column has."""


class Columns:
    """A pandas or polars frame, or a mapping of columns, read one column at a time."""

    def __init__(self, frame: Any) -> None:
        if isinstance(frame, Mapping):
            try:
                frame = pd.DataFrame({name: _unrounded(cells) for name, cells in frame.items()})
            except ValueError as error:
                raise InputError(f"cannot make a table of these columns: {error}") from None
        elif not (isinstance(frame, pd.DataFrame) or hasattr(frame, "get_column")):
            raise InputError(f"expected a pandas or polars DataFrame, not {type(frame).__name__}")
        self.frame, self.names = frame, [str(name) for name in frame.columns]
        self.index = frame.index if isinstance(frame, pd.DataFrame) else pd.RangeIndex(len(frame))
        self._spellings = {_plain(name): name for name in self.names} | {n: n for n in self.names}

    def find(self, name: str) -> str | None:
        """The column that a name stands for. Unicode spells some letters in several ways."""
        return self._spellings.get(name, self._spellings.get(_plain(name)))

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            shown = ", ".join(repr(n[:60]) for n in self.names[:20])
            shown += ", ..." if self.names[20:] else ""
            odd = [n for n in self.names if name in n[:60] and not n.isidentifier()]
            folded = {n.casefold(): n for n in self.names}
            close = odd or [folded[n] for n in difflib.get_close_matches(name.casefold(), folded)]
            hint = f" Did you mean {quoted(close[0][:60])}?" if close else ""
            raise UnknownColumnError(f"unknown column {name!r}; the columns are {shown}.{hint}")
        if self.names.count(found) > 1:
            raise InputError(f"{self.names.count(found)} columns are named {found!r}; rename them")
        return found

    def __getitem__(self, name: str) -> Any:
        """A column as a pandas Series, indexed by position."""
        position = self.names.index(self.require(name))
        is_pandas = hasattr(self.frame, "iloc")
        column = self.frame.iloc[:, position] if is_pandas else self.frame.to_series(position)
        return as_series(column).rename(self.names[position])

    def place(self, position: int) -> str:
        """What a message calls a row: its label, such as "row 7" or "line 9"."""
        return f"{self.index.name or 'row'} {self.index[position]}"

    def require_numbers(self, name: str, column: Any) -> None:
        """Refuse a column that does not hold numbers."""
        if not is_numeric(column):
            levels = sorted(_counts(column).index)
            hint = ""
            if len(levels) == 2:
                hint = f"; to make it 0 or 1, write I({quoted(name)} == {levels[1]!r})"
            raise self._stray(name, column, "must be numeric", hint)

    def require_unambiguous(self, name: str, column: Any) -> None:
        """Refuse text that is mostly numbers or dates, which would become dummies by accident."""
        if not is_text(column):
            return
        counts = _counts(column)
        like = _quantities(counts.index.tolist())
        if 2 * like.sum() >= len(like) > 0 or 2 * counts[like].sum() > counts.sum():
            hint = f"; if it holds categories, write C({quoted(name)})"
            raise self._stray(name, column, "looks numeric", hint)

    def _stray(self, name: str, column: Any, claim: str, hint: str) -> InputError:
        """The error that names the first cell that is not a number."""
        texts = _counts(column).index.astype(object)
        words = texts[pd.to_numeric(texts, errors="coerce").isna()]
        strays = column.notna() & column.astype(str).isin(words if len(words) else MISSING_MARKS)
        if not strays.any():
            return InputError(f"column {name!r} holds numbers as text or labels: convert it{hint}")
        first = int(strays.argmax())
        cell = f"{self.place(first)} holds {str(column.iloc[first])!r}"
        kind = NotNumericError if texts.str.contains(r"\d").any() else InputError
        return kind(f"column {name!r} {claim}, but {cell}{hint}")


def is_numeric(column: Any) -> bool:
    return infer_dtype(column) in _NUMERIC


def is_text(column: Any) -> bool:
    return infer_dtype(column) in ("string", "bytes", "mixed", "mixed-integer")


def as_factor(column: Any) -> Any:
    """A categorical with only the levels that occur. Whole numbers are labelled 1, not 1.0."""
    factor = pd.Series(column).astype("category").cat.remove_unused_categories()
    levels = factor.cat.categories
    require_intact(np.asarray(levels), "a factor")
    if levels.dtype.kind == "f" and all(x.is_integer() for x in levels.tolist()):
        return factor.cat.rename_categories([int(x) for x in levels])
    return factor


def quoted(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if name.isidentifier() else f"`{name}`"


def _unrounded(cells: Any) -> Any:
    """A list as Python objects, where pandas would make floats of integers beside a None."""
    return np.fromiter(cells, object) if isinstance(cells, list | tuple) else cells


def _quantities(texts: list[str]) -> Any:
    """Which texts are amounts or dates. Words after a number are a unit if two texts share them."""
    units = [match and match[1] for match in map(_UNIT.fullmatch, texts)]
    shared = {unit for unit, count in Counter(units).items() if unit and count > 1}
    pairs = zip(texts, units, strict=True)
    return np.array([unit in shared or _QUANTITY.fullmatch(text) for text, unit in pairs], bool)


def _counts(column: Any) -> Any:
    """How often each text occurs, apart from marks for missing values."""
    counts = column.dropna().astype(str).value_counts(sort=False)
    return counts.drop(list(MISSING_MARKS), errors="ignore")


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name)
