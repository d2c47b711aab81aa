"""What a table shows, whichever way it is written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

_DIGITS = 4


class Number(str):
    """A cell of our own digits and brackets, which may be set as mathematics. Others are text."""


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Layout:
    """Blocks of rows, each led by its header. `alignment` has "<" or ">" for each column."""

    blocks: Sequence[Sequence[Row]]
    alignment: str

    def footnotes(self) -> dict[str, int]:
        """The number of each distinct note."""
        notes = (note for block in self.blocks for row in block for note in row.notes if note)
        return {note: number for number, note in enumerate(dict.fromkeys(notes), 1)}


def marks(row: Row, footnotes: dict[str, int]) -> list[str]:
    """The numbers of a row's notes."""
    return [str(footnotes[note]) for note in dict.fromkeys(row.notes) if note]


def numbers(values: Sequence[float], *spans: Sequence[float]) -> list[str]:
    """Format with four digits, or as many as show the length of each (low, high) in `spans`."""
    digits = _DIGITS
    for low, high in spans:
        if 0 < high - low < math.inf:
            digits = max(digits, 2 + math.ceil(math.log10(max(-low, high) / (high - low))))
    return [Number(_significant(value + 0.0, min(digits, 17))) for value in values]


def cell(value: Any, decimals: int | None = None) -> str:
    """Any value of a frame. What is missing is blank."""
    import pandas as pd

    if pd.isna(value) is True:
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return Number(value)
    return numbers([float(value)])[0] if decimals is None else Number(f"{value:.{decimals}f}")


def _significant(value: float, digits: int) -> str:
    if value == 0 or 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")
