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


class Cells:
    """A `frame` whose cells are text until they are converted. Its index gives their places.

    `notes` say how anything that is open to doubt was read.
    """

    frame: pd.DataFrame
    header_hint: str
    cell_hint = (
        "--decimal and --thousands say how numbers are written, and --na TEXT makes a mark missing"
    )

    def __init__(self, options: Namespace) -> None:
        self.path, self.missing = options.file, options.na or []
        self.decimal, self.thousands = options.decimal or ".", options.thousands
        self.styled = (self.decimal, self.thousands) != (".", None)
        if self.decimal == self.thousands:
            raise InputError("--thousands and --decimal must differ")
        self.skip = options.skip_rows or 0
        if self.skip < 0:
            raise InputError("--skip-rows cannot be negative")
        self.notes: list[str] = []

    @property
    def noun(self) -> str:
        return self.frame.index.name

    def convert(self, names: list[str], labels: Container[str]) -> None:
        """Turn the named columns into numbers where they can be, and where no `labels` merge."""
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

    def _labels(self, name: str, cells: pd.Series, numbers: pd.Series) -> pd.Series:
        """Labels that read as numbers. They stay text where floats would merge them."""
        if (short := cells.str.fullmatch(r"\d[.,]\d+[eE]\+?[1-9]\d").fillna(False)).any():
            raise InputError(
                f"column {name!r} holds the label {cells[short.idxmax()]!r} on "
                f"{self.noun} {short.idxmax()}, which has been rounded; save the labels as text"
            )
        is_long = numbers.dtype.kind == "f" and numbers.abs().max() >= LARGEST_WHOLE
        as_text = is_long or self._note_lookalikes(name, cells, numbers)
        return cells.astype("string") if as_text else numbers

    def _marked_numbers(self, name: str, cells: pd.Series) -> pd.Series | None:
        """The numbers in a column that may also hold marks for missing values."""
        marked = cells.isin(MISSING_MARKS)
        column = _numbers((self._plain(name, cells) if self.styled else cells).mask(marked))
        if marked.any():
            line = marked.idxmax()
            kept = f"a category; --na {cells[line]} makes it missing"
            self.notes.append(
                f"column {name!r} holds {cells[line]!r}, first on {self.noun} {line}, "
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
            f"{self.noun} {line}, {cells[line]!r}, which were read as different labels"
        )
        return True

    def _plain(self, name: str, cells: pd.Series) -> pd.Series:
        """Rewrite the cells that are numbers in the stated style, so that "1,5" is never 15."""
        mark = _SPACES if self.thousands == " " else _literal(self.thousands or "\0")
        whole = rf"(\d*|\d{{1,3}}({mark}\d{{2,3}})*{mark}\d{{3}})"
        styled = cells.str.fullmatch(rf"[+-]?{whole}({_literal(self.decimal)}\d*)?([eE][+-]?\d+)?")
        styled = (styled & cells.str.contains(r"\d")).fillna(False)
        dotted = (cells.str.fullmatch(r"[+-]?\d*\.\d+([eE][+-]?\d+)?") & ~styled).fillna(False)
        if dotted.any():
            raise InputError(
                f"column {name!r} holds {cells[dotted.idxmax()]!r} on {self.noun} "
                f"{dotted.idxmax()}, but the decimal mark is {self.decimal!r}; for thousands, "
                "add --thousands ."
            )
        plain = cells.str.replace(mark, "", regex=True).str.replace(self.decimal, ".", regex=False)
        return plain.where(styled, cells)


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


def shorten(line: str) -> str:
    return line.rstrip("\n")[:60] + ("..." if line[61:] else "")
