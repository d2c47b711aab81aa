"""Tables and pictures for people, and CSV and JSON for programs."""

import csv
import io
import json
import math
import shutil
import sys
import textwrap
import unicodedata
from pathlib import Path
from typing import Any, TypeAlias

from setgeom.tables import markup
from setgeom.tables.layout import Layout, marks

Record: TypeAlias = dict[str, Any]

PAPER = {"latex": markup.latex, "markdown": markup.markdown}


def report(heading: list[str], records: list[Record], style: str, layout: Layout) -> None:
    """Print a table, or data with every digit, whose heading goes to standard error."""
    text = "\n".join(map(printable, heading))
    if style == "table":
        print(text, end="\n\n")
        _print_table(layout)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if style in PAPER:
        print(PAPER[style](layout, heading), end="")
        return
    print(text, file=sys.stderr)
    if style == "json":
        print(json.dumps(_strict(records), indent=2, allow_nan=False))
        return
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, records[0]))
    writer.writerows(map(_inert, record.values()) for record in records)


def save(figure: Any, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.close(figure)  # which leaves it whole, and leaks nothing if the saving fails
    figure.savefig(path, dpi=200)


def _print_table(layout: Layout) -> None:
    """Print aligned columns with the marks of their notes, and then the notes."""
    notes, alignment = layout.footnotes(), layout.alignment + "<"
    rows: list[list[str]] = []
    for block in layout.blocks:
        rows += [[""] * len(alignment)] * bool(rows)
        for entry in block:
            marked = " ".join(f"[{number}]" for number in marks(entry, notes))
            rows.append([*map(printable, entry.cells), marked])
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


def printable(text: str) -> str:
    """Escape what a terminal would obey or fail to encode, so that columns stay aligned."""
    text = "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in text)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("∪", "U").replace("∅", "empty")
    return text.encode(encoding, "backslashreplace").decode(encoding)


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
