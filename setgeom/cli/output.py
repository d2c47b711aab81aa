"""Tables for people, and CSV and JSON for programs."""

import csv
import io
import json
import math
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]

_DIGITS = 4


class Footnotes:
    """Numbers the distinct notes of a table."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def mark(self, note: str) -> str:
        return f"[{self.numbers.setdefault(note, len(self.numbers) + 1)}]" if note else ""

    def print(self) -> None:
        if self.numbers:
            print()
        width = max(shutil.get_terminal_size().columns, 40)
        for note, number in self.numbers.items():
            print(textwrap.fill(f"[{number}] {printable(note)}", width, subsequent_indent="    "))


def print_heading(lines: Iterable[str], style: str) -> None:
    """Print above a table. Beside data it goes to standard error, which leaves the data pure."""
    text = "\n".join(map(printable, lines))
    if style == "table":
        print(text, end="\n\n")
    else:
        print(text, file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """Print columns, each aligned by its "<" or ">"."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            f"{cell:{side}{width + len(cell) - _width(cell)}}"
            for cell, side, width in zip(row, alignment, widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def print_data(records: list[Record], style: str) -> None:
    """Print JSON or CSV, with every digit."""
    if style == "json":
        print(json.dumps(_strict(records), indent=2, allow_nan=False))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, records[0]))
    writer.writerows(map(_inert, record.values()) for record in records)


def numbers(values: Sequence[float], *spans: Sequence[float]) -> list[str]:
    """Format with four digits, or as many as show the length of each (low, high) in `spans`."""
    digits = _DIGITS
    for low, high in spans:
        if 0 < high - low < math.inf:
            digits = max(digits, 2 + math.ceil(math.log10(max(-low, high) / (high - low))))
    return [_number(value + 0.0, min(digits, 17)) for value in values]


def printable(text: str) -> str:
    """Escape what a terminal would obey or fail to encode, so that columns stay aligned."""
    text = "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("∪", "U").replace("∅", "empty")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _number(value: float, digits: int) -> str:
    if value == 0 or 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def _strict(value: Any) -> Any:
    """JSON has no infinity. Python's float() and JavaScript's Number() both read these words."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
