"""Delimited text. What a file leaves ambiguous is settled by an option, never by a guess."""

import csv
import gzip
import io
import itertools
import re
import sys
import zlib
from argparse import Namespace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from setgeom.arrays import Array
from setgeom.cli.cells import Cells, headed, shorten
from setgeom.errors import InputError

_SEPARATORS = "\t;,"  # in a tie the first wins, as a name is likeliest to hold a comma


class TextFile(Cells):
    """A delimited file, indexed by line."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        encoding = options.encoding or "utf-8"
        try:
            with _open(self.path) as binary, io.TextIOWrapper(binary, encoding) as stream:
                header, line = self._header(stream, options.sep, self.skip)
                self.frame = self.typed = headed(self._cells(stream, header, line + 1), header)
        except LookupError:
            raise InputError(f"--encoding {encoding} is not a known encoding") from None
        except UnicodeError as error:
            start = getattr(error, "start", 0)
            found = getattr(error, "object", b"")[max(start - 15, 0) : start + 15]
            raise InputError(
                f"{self.path} is not {encoding} text{f': it holds {found!r}' if found else ''}; "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None
        except (csv.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"cannot read {self.path}: {error}") from None

    def _header(self, stream: IO[str], sep: str | None, skip: int) -> tuple[list[str], int]:
        """The names on the first line that is not empty, and the line on which they end."""
        for line, text in enumerate(stream, 1):  # noqa: B007
            text = text.removeprefix("\ufeff")
            if line > skip and not _is_blank(text, sep):
                break
        else:
            raise InputError(f"{self.path} is empty{f' after line {skip}' if skip else ''}")
        self.sep = sep or max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", text).count)
        if not self.sep.isascii():
            raise InputError("--sep must be an ASCII character")
        self.header_hint = (
            f"Line {line}, {shorten(text)!r}, was read as the header and split at {self.sep!r}; "
            "--skip-rows N skips lines above the header, and --sep and --encoding name another "
            "separator and encoding"
        )
        reader = csv.reader(itertools.chain([text], stream), delimiter=self.sep)
        return next(reader), line + reader.line_num - 1

    def _cells(self, stream: IO[str], header: list[str], first_line: int) -> pd.DataFrame:
        keys, skipped, ragged = list(map(str, range(len(header)))), [], []

        def irregular(row: Any) -> str:
            if _is_blank(row.text, self.sep):
                skipped.append(row.number - 1)
                return "skip"
            ragged.append(row)
            return "error"

        body = bytearray()
        while text := stream.read(2**18):  # in pieces, so that the text is held only once
            body += text.encode()
        body += b"\n\n"  # an open quote would swallow this empty row
        strings, is_quoted = dict.fromkeys(keys, pa.string()), b'"' in body
        try:
            table = pa.csv.read_csv(  # only on one thread does it number the irregular rows
                pa.BufferReader(body),
                pa.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**24),
                pa.csv.ParseOptions(
                    delimiter=self.sep,
                    newlines_in_values=is_quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=irregular,
                ),
                pa.csv.ConvertOptions(column_types=strings, check_utf8=False),
            )
        except pa.ArrowInvalid as error:
            if not ragged:
                raise InputError(f"cannot read {self.path}: {error}; is a quote open?") from None
            row = ragged[0]
            hint = f"A cell that holds {self.sep!r}, even in a number, needs quotes. "
            raise InputError(
                f"line {first_line + row.number - 1} of {self.path}, {shorten(row.text)!r}, has "
                f"{row.actual_columns} cells, but the header has {len(header)}. "
                f"{hint * (row.actual_columns > len(header))}{self.header_hint}"
            ) from None
        lines = np.delete(np.arange(len(table) + len(skipped)), skipped) + first_line
        filled = _filled_rows(table)
        if filled[-1]:
            raise InputError(f"line {lines[-1]} of {self.path} opens a quote that is never closed")
        if is_quoted and body.count(b"\n") > len(table) + len(skipped):  # stray quotes do this
            breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns)
            lines += np.cumsum(breaks) - breaks
            self.notes.append(
                f"line breaks within quotes, {np.sum(breaks):,} in all and the first on line "
                f"{lines[np.argmax(breaks > 0)]}, were read as parts of cells"
            )
        count = filled.sum()
        table = table.slice(0, count) if filled[:count].all() else table.filter(filled)
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
        return frame.set_axis(pd.Index(lines[filled], name="line"))


def _open(path: str) -> Any:
    if path == "-":
        return sys.stdin.buffer
    return gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb")


def _filled_rows(table: pa.Table) -> Array:
    empty = np.ones(len(table), dtype=bool)
    for column in table.columns:
        empty[empty] = pc.equal(pc.utf8_trim_whitespace(column.filter(empty)), "").to_numpy()
    return ~empty


def _is_blank(line: str, sep: str | None) -> bool:
    return not line.strip(f'{sep or _SEPARATORS}" \t\n')
