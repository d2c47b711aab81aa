"""One sheet of an Excel workbook. Its cells become text, and are checked like a CSV file's."""

import datetime
from argparse import Namespace
from collections.abc import Container
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from setgeom.cli.cells import Cells, headed, shorten
from setgeom.cli.typed import opened
from setgeom.errors import InputError

_ROUNDED_FROM = 1e15
"""Excel keeps 15 digits of a number."""
_TEXT = pd.ArrowDtype(pa.string())


class Sheet(Cells):
    """The values that a sheet was saved with, indexed by row. No formula is computed."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.sheet = self._choose(self._workbook(data_only=True), options.sheet)
        filled = {at: value for at, value in _values(self.sheet).items() if at[0] > self.skip}
        if not filled:
            after = f" after row {self.skip}" if self.skip else ""
            raise InputError(f"sheet {self.sheet.title!r} of {self.path} is empty{after}")
        values = pd.Series(filled, dtype=object).unstack(fill_value="").rename_axis("row")
        texts = values.map(self._text).astype(_TEXT)
        header, typed = list(texts.iloc[0]), texts.where(values.map(type).isin([str]), "")
        self.frame, self.typed = headed(texts.iloc[1:], header), headed(typed.iloc[1:], header)
        self.columns = headed(pd.DataFrame([values.columns]), header).iloc[0]
        """The number in the sheet of each name's column."""
        self.top = values.index[0]
        self.header_hint = (
            f"Row {self.top} of sheet {self.sheet.title!r}, "
            f"{shorten(', '.join(self.frame))!r}, was read as the header; "
            "--skip-rows N skips rows above the header"
        )
        if hidden := [row for row in self.frame.index if self.sheet.row_dimensions[row].hidden]:
            self.notes.append(
                f"hidden or filtered rows, {len(hidden):,} in all and the first row {hidden[0]}, "
                "were read like the others"
            )

    def convert(self, names: list[str], labels: Container[str]) -> None:
        for name in names:
            self._require_values(name)
        super().convert(names, labels)

    def _workbook(self, data_only: bool) -> Any:
        from openpyxl import load_workbook

        with opened(self.path, "Excel") as stream:  # the faster read-only mode hides merged cells
            return load_workbook(stream, data_only=data_only, keep_links=False)

    @cached_property
    def _written(self) -> Any:
        """The sheet with its formulas, which takes a second reading."""
        return self._workbook(data_only=False)[self.sheet.title]

    def _choose(self, workbook: Any, name: str | None) -> Any:
        """The named sheet, or the only one that is visible and holds something."""
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if name is None:
            sheets = {k: s for k, s in sheets.items() if s.sheet_state == "visible" and _values(s)}
            if len(sheets) == 1:
                return sheets.popitem()[1]
        if name in sheets:
            return sheets[name]
        if not sheets:
            raise InputError(f"{self.path} is empty")
        problem = "several sheets" if name is None else f"no sheet {name!r}"
        titles = ", ".join(map(repr, sheets))
        raise InputError(f"{self.path} has {problem}; choose one of {titles} with --sheet NAME")

    def _text(self, value: Any) -> str:
        """A cell with all of its digits, in the style that is stated for numbers held as text."""
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        if type(value) not in (int, float):
            return str(value)
        text = f"{value:.16e}" if abs(value) >= _ROUNDED_FROM else repr(value).removesuffix(".0")
        return text.replace(".", self.decimal)

    def _require_values(self, name: str) -> None:
        """Refuse cells that show one thing and would be read as another."""
        from openpyxl.cell.cell import ERROR_CODES

        cells, column = self.frame[name], int(self.columns[name])
        for merged in self.sheet.merged_cells.ranges:
            # Only the first cell holds the value, so the others would pass for missing.
            blank = range(merged.min_row + (column == merged.min_col), merged.max_row + 1)
            if merged.min_col <= column <= merged.max_col and any(n in cells.index for n in blank):
                raise InputError(
                    f"column {name!r} has the merged cells {merged.coord}; "
                    "unmerge them, and give each row its own value"
                )
        for (row, place), cell in self.sheet._cells.items():  # also in rows with no value at all
            # A number saved without a value is a formatted blank, or a formula never computed.
            unsaved = place == column and cell.value is None and cell.data_type == "n"
            if unsaved and row > self.top and self._written.cell(row, column).data_type == "f":
                raise InputError(
                    f"column {name!r} holds formulas without results, the first on row {row}; open "
                    "the workbook in a spreadsheet program and save it, which stores them"
                )
        if (failed := cells.isin({*ERROR_CODES} - {"#N/A", *self.missing})).any():
            row = failed.idxmax()
            raise InputError(
                f"column {name!r} holds the error {cells[row]} on row {row}; mend its formula, "
                f"or make it missing with --na '{cells[row]}'"
            )


def _values(sheet: Any) -> dict[tuple[int, int], Any]:
    """The filled cells, by row and column. openpyxl's iterators make all those in between."""
    cells = sheet._cells.items()
    return {
        at: cell.value for at, cell in cells if cell.value is not None and str(cell.value).strip()
    }
