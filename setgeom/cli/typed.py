"""Parquet and Stata files, whose columns have their types already."""

import warnings
from argparse import Namespace
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from setgeom.errors import InputError
from setgeom.models.labels import as_series

_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.string(): pd.StringDtype(),
    pa.large_string(): pd.StringDtype(),
    **{
        pa.type_for_alias(name.lower()): pd.api.types.pandas_dtype(name)
        for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
    },
}
"""The types that keep integers, booleans and text as they are beside a missing value."""


class TypedFile:
    """A file's columns, indexed by row. Stata's hold their codes until they are converted."""

    header_hint = ""

    def __init__(self, options: Namespace, kind: str) -> None:
        self.path, self.kind = options.file, kind
        self.is_labelled = kind == "Stata" and not options.no_labels
        self.cell_hint = "--no-labels reads labelled values as numbers" * self.is_labelled
        self.notes: list[str] = []
        self.frame = self._read(convert_categoricals=False)

    def _read(self, **stata: Any) -> pd.DataFrame:
        with opened(self.path, self.kind) as stream:
            frame = pd.read_stata(stream, **stata) if self.kind == "Stata" else _parquet(stream)
        frame = frame.reset_index(drop=None in frame.index.names, allow_duplicates=True)
        return frame.rename(columns=str).set_axis(pd.RangeIndex(1, len(frame) + 1))

    def convert(self, names: list[str], labels: Container[str]) -> None:
        """Apply Stata's labels to the named columns, and make empty text missing, as it has it."""
        if self.is_labelled:
            self._label([name for name in names if name not in labels], keep_numerals=False)
            with suppress(InputError):  # where two codes share a label, the codes name the groups
                self._label([name for name in names if name in labels], keep_numerals=True)
        for name in names:
            column = as_series(self.frame[name]).set_axis(self.frame.index)
            if column.dtype.kind == "O":
                self.frame[name] = column.mask(column.isin([""]))

    def _label(self, names: list[str], keep_numerals: bool) -> None:
        for name, column in self._read(columns=names).items() if names else ():
            if column.dtype != "category":
                continue
            levels = column.cat.categories.astype(object)
            if any(isinstance(level, str) for level in levels):  # else no value has a label
                numerals = pd.to_numeric(levels, errors="coerce").notna().any()
                # As text, labels among numbers are refused like any stray word.
                is_text = numerals and not keep_numerals
                self.frame[name] = column.astype(object) if is_text else column


@contextmanager
def opened(path: str, kind: str) -> Iterator[IO[bytes]]:
    """A file for a library to read, which on a damaged one may warn or fail in any way."""
    with open(path, "rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            yield stream
        except Exception as error:
            reason, hint = " ".join(str(error).split()), "is it damaged, locked or of another kind?"
            hint = "try --no-labels" if kind == "Stata" and "label" in reason else hint
            raise InputError(f"cannot read {path} as {kind}: {reason}; {hint}") from None


def _parquet(stream: IO[bytes]) -> pd.DataFrame:
    """The file's table, whose floats stay in the memory into which they were read."""
    from pyarrow.parquet import ParquetFile

    pa.array(pd.PeriodIndex([], freq="D"))  # pandas now tells Arrow of its periods and intervals
    table = ParquetFile(stream, pre_buffer=False).read()
    return table.to_pandas(split_blocks=True, types_mapper=_NULLABLE.get)
