"""Tables for people, and CSV and JSON for programs."""

import csv
import io
import json
import math
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]

_DIGITS = 4


def report(
    heading: Iterable[str], records: list[Record], style: str, tabulate: Callable[..., None]
) -> None:
    """Print a table, or data with every digit, whose heading goes to standard error."""
    text = "\n".join(map(printable, heading))
    if style == "table":
        print(text, end="\n\n")
        tabulate(records)
        return
    print(text, file=sys.stderr)
    if style == "json":
        print(json.dumps(_strict(records), indent=2, allow_nan=False))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, records[0]))
    writer.writerows(map(_inert, record.values()) for record in records)


def print_table(rows: Sequence[Sequence[str]], alignment: str, notes: Iterable[str] = ()) -> None:
    """Print columns, each aligned by its "<" or ">", and then the footnotes."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            f"{cell:{side}{width + len(cell) - _width(cell)}}"
            for cell, side, width in zip(row, alignment, widths, strict=True)
        )
        print("  ".join(cells).rstrip())
    if notes:
        print()
    width = max(shutil.get_terminal_size().columns, 40)
    for number, note in enumerate(notes, 1):
        print(textwrap.fill(f"[{number}] {printable(note)}", width, subsequent_indent="    "))


def footnote(note: str, notes: dict[str, int]) -> str:
    """The mark of a note, which joins the table's numbered `notes` if it is new."""
    return f"[{notes.setdefault(note, len(notes) + 1)}]" if note else ""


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
