"""Cells of text, from a delimited file or a sheet, and how they become numbers and labels."""

import unicodedata
from argparse import Namespace
from collections.abc import Container

import pandas as pd
import pyarrow as pa

from setgeom.errors import InputError
from setgeom.models.formula.columns import MISSING_MARKS
from setgeom.models.labels import LARGEST_WHOLE

_SPACES = "[ \u00a0\u2009\u202f]"
_GROUPED = r"\s*[+-]?[1-9]\d{0,2}(\.\d{3})+\s*"
_DECIMAL_POINT = r"\s*[+-]?([\d,]*\.(\d\d?|\d{4,})|(0?|\d[\d,]{3,})\.\d+)([eE][+-]?\d+)?\s*"
_DECIMAL_COMMA = r"[^\w(\[]*([\d.]*\d,(\d\d?|\d{4,})|(0|\d[\d.]{3,}),\d+)([eE][+-]?\d+)?\W*"
"""Numbers in which a mark cannot stand between groups of digits."""
_TWO_MARKS = r"\W*[1-9]\d{0,2}(,\d{3}|(\.\d{3}){2,})\W*"
"""Numbers that, beside 7.670, show that the file marks thousands in one way or the other."""
_HUNDREDS = r"\s*[+-]?[1-9]\d\d\s*"


class Cells:
    """A `frame` whose cells are text until they are converted. Its index gives their places.

    `typed` has the cells that the file itself holds as text. `notes` say how anything that is
    open to doubt was read.
    """

    frame: pd.DataFrame
    typed: pd.DataFrame
    header_hint: str
    sep = ""
    cell_hint = (
        "--decimal and --thousands say how numbers are written, and --na TEXT makes a mark missing"
    )

    def __init__(self, options: Namespace) -> None:
        self.path, self.missing = options.file, options.na or []
        self.decimal, self.thousands = options.decimal or ".", options.thousands
        self.styled = (self.decimal, self.thousands) != (".", None)
        self.is_stated = bool(options.decimal or options.thousands)
        if self.decimal == self.thousands:
            raise InputError(
                "--thousands and --decimal must differ, as in --thousands . --decimal ,"
            )
        self.skip = options.skip_rows or 0
        if self.skip < 0:
            raise InputError("--skip-rows cannot be negative")
        self.notes: list[str] = []

    def convert(self, names: list[str], labels: Container[str]) -> None:
        """Turn the named columns into numbers where they can be, and where no `labels` merge."""
        for name in names:
            if not self.is_stated and name not in labels:
                self._require_decimal_points(name)
        for name in names:
            cells = self.frame[name]
            column = None if self.missing or self.styled else _numbers(cells)
            if column is None or column.hasnans:
                cells = cells.str.strip()
                cells = cells.mask(cells.isin(["", *self.missing]))
                column = self._marked_numbers(name, cells)
            if column is not None and name in labels:
                column = self._labels(name, cells.mask(column.isna()), column)
            self.frame[name] = self._categories(name, cells) if column is None else column

    def _require_decimal_points(self, name: str) -> None:
        """Refuse a column whose every point could mark thousands, in a file that suggests so."""
        cells = self.typed[name]
        if _first(_DECIMAL_POINT, cells.iloc[:100]):  # a few cells clear most columns
            return
        dotted = cells[cells.str.contains(".", regex=False)]
        if _first(_DECIMAL_POINT, dotted) or not (grouped := _first(_GROUPED, dotted)):
            return
        others = [column for _, column in self.typed.items()]
        reason = _first(_DECIMAL_COMMA, *others)
        if not reason and not _first(_DECIMAL_POINT, *others):
            reason = _first(_TWO_MARKS, *others) or _first(_HUNDREDS, cells)
            reason = reason or "semicolons often go with decimal commas" * (self.sep == ";")
        if reason:
            raise InputError(
                f"{grouped}, but {reason}; add --decimal , --thousands . if the point marks "
                "thousands, and --decimal . if not"
            )

    def _labels(self, name: str, cells: pd.Series, numbers: pd.Series) -> pd.Series:
        """Labels that read as numbers. They stay text where floats would merge them."""
        if short := _first(r"\d[.,]\d+[eE]\+?[1-9]\d", cells):
            raise InputError(f"{short}, a label that has been rounded; save the labels as text")
        is_long = numbers.dtype.kind == "f" and numbers.abs().max() >= LARGEST_WHOLE
        as_text = is_long or self._note_lookalikes(name, cells, numbers)
        return cells.astype("string") if as_text else numbers

    def _marked_numbers(self, name: str, cells: pd.Series) -> pd.Series | None:
        """The numbers in a column that may also hold marks for missing values."""
        marked = cells.isin(MISSING_MARKS)
        column = _numbers((self._plain(cells) if self.styled else cells).mask(marked))
        if marked.any():
            line = marked.idxmax()
            kept = f"a category; --na {cells[line]} makes it missing"
            self.notes.append(
                f"column {name!r} holds {cells[line]!r}, first on {cells.index.name} {line}, "
                f"which was read as {kept if column is None else 'missing'}"
            )
        if column is None or not self.missing:
            return column
        return column.mask(column.isin(pd.to_numeric(self.missing, errors="coerce")))  # -99.0 too

    def _categories(self, name: str, cells: pd.Series) -> pd.Series:
        """Text, with each accent in the one form that keyboards type."""
        levels = cells.dropna().drop_duplicates().astype(object)
        composed = levels.map(lambda text: unicodedata.normalize("NFC", text))
        folded = composed.map(lambda text: unicodedata.normalize("NFKC", text).casefold())
        self._note_lookalikes(name, composed, folded.map(lambda text: text.rstrip(".\0")))
        if not composed.equals(levels):
            cells = cells.map(dict(zip(levels, composed, strict=True)))
        return cells.astype("string")

    def _note_lookalikes(self, name: str, cells: pd.Series, keys: pd.Series) -> bool:
        """Whether two different cells have the same key."""
        cells = cells.dropna().drop_duplicates()
        keys = keys[cells.index]
        if keys.is_unique:
            return False
        line = keys.duplicated().idxmax()
        self.notes.append(
            f"column {name!r} holds {cells[(keys == keys[line]).idxmax()]!r} and, on "
            f"{cells.index.name} {line}, {cells[line]!r}, which were read as different labels"
        )
        return True

    def _plain(self, cells: pd.Series) -> pd.Series:
        """Rewrite the cells that are numbers in the stated style, so that "1,5" is never 15."""
        mark = _SPACES if self.thousands == " " else _literal(self.thousands or "\0")
        whole = rf"(\d*|[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}})"
        styled = cells.str.fullmatch(rf"[+-]?{whole}({_literal(self.decimal)}\d*)?([eE][+-]?\d+)?")
        styled = (styled & cells.str.contains(r"\d")).fillna(False)
        if dotted := _first(r"[+-]?\d*\.\d+([eE][+-]?\d+)?", cells[~styled]):
            hint = "; for thousands, add --thousands ." * (not self.thousands)
            raise InputError(f"{dotted}, but the decimal mark is {self.decimal!r}{hint}")
        plain = cells.str.replace(mark, "", regex=True).str.replace(self.decimal, ".", regex=False)
        return plain.where(styled, cells)


def _first(pattern: str, *columns: pd.Series) -> str:
    """The first cell that matches, with its place, as a message puts it. Or else ""."""
    for cells in columns:
        if (found := cells.str.fullmatch(pattern).fillna(False)).any():
            at = found.idxmax()
            return f"column {cells.name!r} holds {cells[at]!r} on {cells.index.name} {at}"
    return ""


def _numbers(cells: pd.Series) -> pd.Series | None:
    """Integers, floats or booleans, if every cell is one."""
    texts = pa.array(cells)
    if cells.iloc[:100].str.contains("0[xX]").any():  # codes, which Arrow would read in base 16
        return None
    for kind in (pa.int64(), pa.float64(), pa.bool_()):
        try:
            texts[:100].cast(kind)  # a cast that fails is slow, so let it fail on a few cells
            numbers = texts.cast(kind)
        except pa.ArrowInvalid:
            continue
        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        return numbers.to_pandas(types_mapper=nullable.get).set_axis(cells.index)
    return None


def _literal(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"


def headed(frame: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """The columns that have a name, which is put on one line."""
    names = [" ".join(name.strip().splitlines()) for name in header]
    return frame.set_axis(names, axis=1).loc[:, list(map(bool, names))]


def shorten(line: str) -> str:
    return line.rstrip("\n")[:60] + ("..." if line[61:] else "")
