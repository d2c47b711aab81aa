"""Parquet and Stata files, whose columns have their types already."""

import warnings
from argparse import Namespace
from collections.abc import Container
from contextlib import suppress
from typing import Any

import pandas as pd

from setgeom.errors import InputError
from setgeom.models.labels import as_series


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
        with open(self.path, "rb") as stream, warnings.catch_warnings(action="ignore"):
            try:
                if self.kind == "Stata":
                    frame = pd.read_stata(stream, **stata)
                else:  # nullable types keep integers whole beside a missing value
                    frame = pd.read_parquet(stream, dtype_backend="numpy_nullable")
            except Exception as error:  # a damaged file fails in any way
                reason = " ".join(str(error).split())
                reason += "; try --no-labels" * ("label" in reason)
                raise InputError(f"cannot read {self.path} as {self.kind}: {reason}") from None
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
