"""Tables of results, laid out for a paper."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.results import Interval, Pair, Status
from setgeom.tables import markup
from setgeom.tables.layout import Layout, Number, Row, cell

if TYPE_CHECKING:
    import pandas as pd

_TITLES = {
    "estimate": "Estimate",
    "low": "Interval",
    "status": "Status",
    "wald_low": "Wald interval",
    "pvalue": "p-value",
}
_UPPER_ENDS = {"low": "high", "wald_low": "wald_high"}
_WIDTH_DIGITS = 3
_FIXED_SIZES = range(-4, 9)
"""The powers of ten at which numbers are written without an exponent."""
_STATUSES = {
    Status.BOUNDED: "bounded: the ends are proved outer bounds, and the interval may be shorter.",
    Status.LOCAL: "local: the ends were found by a search, and the interval may be longer.",
    Status.SAMPLED: "sampled: a Monte Carlo estimate.",
}


def to_latex(
    table: "pd.DataFrame",
    *,
    caption: str | None = None,
    label: str | None = None,
    digits: int | None = None,
) -> str:
    """A table of `intervals`, or any other frame, as LaTeX that needs only the booktabs package.

    Each interval is one cell, with its pieces and infinite ends. Statuses are shown if any is not
    exact, and notes become footnotes. A `caption` moves the table's own title to the notes.
    `digits` fixes the decimals, which by default show three digits of each row's width.
    """
    return markup.latex(arrange(table, digits), heading(table, caption), label)


def to_markdown(
    table: "pd.DataFrame", *, caption: str | None = None, digits: int | None = None
) -> str:
    """The table of `to_latex`, as Markdown."""
    return markup.markdown(arrange(table, digits), heading(table, caption))


def heading(table: "pd.DataFrame", caption: str | None = None, legend: bool = True) -> list[str]:
    """The title, and the lines that say what the table rests on and, in a legend, its statuses."""
    given = [caption, *map(table.attrs.get, ("title", "sample"))]
    lines = [str(line) for line in given if line]
    shown = set(table["status"]) if legend and "status" in table else set()
    return (lines or [""]) + [text for status, text in _STATUSES.items() if status in shown]


def arrange(table: "pd.DataFrame", digits: int | None = None) -> Layout:
    """Two ends make one cell, and the distance to Wald's interval is left to the reader."""
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise InputError(f"expected a table, as from `intervals`, not {type(table).__name__}")
    if not (digits is None or isinstance(digits, Integral) and 0 <= digits <= 17):
        raise InputError(f"digits must be a whole number from 0 to 17, not {digits!r}")
    if not table.columns.is_unique:
        raise InputError("two columns of the table share a name; rename one")
    ends = {low: high for low, high in _UPPER_ENDS.items() if {low, high} <= set(table)}
    hidden = {*ends.values(), "note", "hausdorff"} if ends else set()
    if ends and "status" in table and (table["status"] == Status.EXACT).all():
        hidden.add("status")
    shown = [column for column in table if column not in hidden]
    labelled = table.index.names != [None] or table.index.dtype.kind != "i"
    titles = [_TITLES.get(column, _label(column)) if ends else _label(column) for column in shown]
    rows = [Row([""] * labelled + titles)]
    if ends:
        numeric = [*ends, *ends.values(), *{"estimate", "pvalue"} & set(table)]
        table = table.assign(**{column: _numbers(table[column]) for column in numeric})
    for name, record in zip(table.index, table.to_dict("records"), strict=True):
        pieces = {low: [(record[low], record[high])] for low, high in ends.items()}
        note = cell(record.get("note")) if ends else ""
        if "status" in shown:
            note = re.sub(f"^{re.escape(str(record['status']))}(; |$)", "", note)
        if "low" in ends and (gaps := pieces_of(table, name, record))[1:]:
            pieces["low"] = list(gaps)
            note = re.sub(r"(^|; )in pieces: [^;]*", "", note).lstrip("; ")
        cells = _cells({column: record[column] for column in shown}, pieces, digits)
        rows.append(Row([_label(name)] * labelled + cells, [note]))
    sides = [">" if table[column].dtype.kind in "fiu" else "<" for column in shown]
    if not rows[0].cells:
        raise InputError("the table has no columns")
    return Layout([rows], "<" * labelled + "".join(sides))


def pieces_of(table: "pd.DataFrame", name: Any, record: Mapping[Any, Any]) -> Sequence[Pair]:
    """A row's interval. Its stored gaps follow it to a new name, but not to other ends."""
    stored, note = table.attrs.get("pieces", {}), str(record.get("note"))
    noted = (each for each in stored.values() if str(Interval.union(each)) in note)
    gaps = stored.get(name) or ("in pieces" in note and next(noted, None))
    ends = record["low"], record["high"]
    return gaps if gaps and (gaps[0][0], gaps[-1][1]) == ends else [ends]


def _numbers(column: "pd.Series") -> Array:
    try:
        return column.to_numpy(float, na_value=math.nan)
    except (TypeError, ValueError):
        raise InputError(f"in a table of intervals, {column.name!r} must hold numbers") from None


def _cells(record: dict[Any, Any], pieces: dict[str, Any], digits: int | None) -> list[str]:
    """A row, whose estimate and ends all have the same decimals."""
    estimate = record.get("estimate", math.nan) if pieces else math.nan
    spec = _style(list(pieces.values()), estimate) if digits is None else f".{digits}f"
    special = {column: _interval(parts, spec) for column, parts in pieces.items()}
    if math.isfinite(estimate):
        special["estimate"] = Number(f"{estimate + 0.0:{spec}}")
    if pieces and 0 <= (chance := record.get("pvalue", math.nan)) <= 1:
        special["pvalue"] = Number("<0.001" if chance < 0.001 else f"{chance:.3f}")
    return [special.get(column, cell(value, digits)) for column, value in record.items()]


def _style(intervals: Sequence[Sequence[Pair]], estimate: float) -> str:
    """The format that shows three digits of the first interval's shortest piece or gap.

    Where that has no finite length, the next interval's serves, and then the largest number.
    """
    ends = [sorted({x for piece in each for x in piece if math.isfinite(x)}) for each in intervals]
    known = [estimate] * math.isfinite(estimate) + [x for each in ends for x in each]
    size = max(map(abs, known), default=0.0) or 1.0
    lengths = [min(b - a for a, b in pairwise(each)) for each in ends if each[1:]]
    # An interval far wider than Wald's must not round Wald's away.
    length = min([*lengths[:1], *(10 * other for other in lengths[1:])], default=size)
    first, last = math.floor(math.log10(size)), math.floor(math.log10(length)) + 1 - _WIDTH_DIGITS
    return f".{max(-last, 0)}f" if first in _FIXED_SIZES else f".{min(max(first - last, 1), 16)}e"


def _interval(pieces: Sequence[Pair], spec: str) -> str:
    if any(math.isnan(end) for piece in pieces for end in piece):
        return ""
    written = (
        f"{'(' if low == -math.inf else '['}{low + 0.0:{spec}}, "
        f"{high + 0.0:{spec}}{')' if high == math.inf else ']'}"
        for low, high in pieces
        if low <= high
    )
    return Number(" ∪ ".join(written) or "∅")


def _label(name: Any) -> str:
    return ", ".join(map(str, name)) if isinstance(name, tuple) else str(name)
