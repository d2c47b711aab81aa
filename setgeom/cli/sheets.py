"""One sheet of an Excel workbook. Its cells become text, and are checked like a CSV file's."""

import datetime
import warnings
from argparse import Namespace
from collections.abc import Container
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from setgeom.cli.cells import Cells, shorten
from setgeom.errors import InputError

_ROUNDED_FROM = 1e15
"""Excel keeps 15 digits of a number."""


def _stored(sheet: Any) -> dict[tuple[int, int], Any]:
    """The cells in the file, by row and column. openpyxl's iterators make all those in between."""
    return dict(sheet._cells)


class Sheet(Cells):
    """The values that a sheet was saved with, indexed by row. No formula is computed."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.sheet = self._choose(self._workbook(), options.sheet)
        filled = [at for at, cell in _stored(self.sheet).items() if cell.value is not None]
        height, width = map(max, zip((1, 1), *filled, strict=True))
        values = self.sheet.iter_rows(max_row=height, max_col=width, values_only=True)
        # What is saved without a value is a formatted blank, or a formula that was never computed.
        self.blank = {
            at
            for at, cell in _stored(self.sheet).items()
            if cell.value is None and cell.data_type == "n"
        }
        rows = {
            number: cells
            for number, row in enumerate(values, 1)
            if number > self.skip and "".join(cells := list(map(self._text, row))).strip()
        }
        if not rows:
            after = f" after row {self.skip}" if self.skip else ""
            raise InputError(f"sheet {self.sheet.title!r} of {self.path} is empty{after}")
        self.top = min(rows)
        self.header = [" ".join(name.strip().splitlines()) for name in rows.pop(self.top)]
        self.header_hint = (
            f"Row {self.top} of sheet {self.sheet.title!r}, "
            f"{shorten(', '.join(filter(None, self.header)))!r}, was read as the header; "
            "--skip-rows N skips rows above the header"
        )
        index, text = pd.Index(list(rows), name="row"), pd.ArrowDtype(pa.string())
        frame = pd.DataFrame(list(rows.values()), index, self.header, dtype=text)
        self.frame = frame.loc[:, [bool(name) for name in self.header]]
        if hidden := [
            n for n, row in self.sheet.row_dimensions.items() if row.hidden and n in rows
        ]:
            self.notes.append(
                f"hidden or filtered rows, {len(hidden):,} in all and the first row {min(hidden)}, "
                "were read like the others"
            )

    def convert(self, names: list[str], labels: Container[str]) -> None:
        for name in names:
            self._require_values(name)
        super().convert(names, labels)

    def _workbook(self, data_only: bool = True) -> Any:
        from openpyxl import load_workbook

        with open(self.path, "rb") as stream, warnings.catch_warnings(action="ignore"):
            try:  # the faster read-only mode does not show merged cells
                return load_workbook(stream, data_only=data_only, keep_links=False)
            except Exception as error:  # a damaged file fails in any way
                raise InputError(
                    f"cannot read {self.path} as Excel: {' '.join(str(error).split())}; "
                    "is it damaged, locked by a password, or a renamed file of another kind?"
                ) from None

    @cached_property
    def _written(self) -> dict[tuple[int, int], Any]:
        """The cells with their formulas, which takes a second reading."""
        return _stored(self._workbook(data_only=False)[self.sheet.title])

    def _choose(self, workbook: Any, name: str | None) -> Any:
        """The named sheet, or the only one that is visible and holds something."""
        sheets = {sheet.title: sheet for sheet in workbook.worksheets}
        if name is None:
            sheets = {
                title: sheet
                for title, sheet in sheets.items()
                if sheet.sheet_state == "visible"
                and any(cell.value is not None for cell in _stored(sheet).values())
            }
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
            return "" if value is None else str(value)
        text = f"{value:.16e}" if abs(value) >= _ROUNDED_FROM else repr(value).removesuffix(".0")
        return text.replace(".", self.decimal)

    def _require_values(self, name: str) -> None:
        """Refuse cells that show one thing and would be read as another."""
        from openpyxl.cell.cell import ERROR_CODES

        cells, column = self.frame[name], self.header.index(name) + 1
        for merged in self.sheet.merged_cells.ranges:
            # Only the first cell holds the value, so the others would pass for missing.
            blank = range(merged.min_row + (column == merged.min_col), merged.max_row + 1)
            if merged.min_col <= column <= merged.max_col and any(n in cells.index for n in blank):
                raise InputError(
                    f"column {name!r} has the merged cells {merged.coord}; "
                    "unmerge them, and give each row its own value"
                )
        for row in cells.index[cells == ""]:
            if (row, column) in self.blank and self._written[row, column].data_type == "f":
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
