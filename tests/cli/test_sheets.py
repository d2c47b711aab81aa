import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 40)).round(6)
    groups = np.arange(40) % 8
    return pd.DataFrame({"y": (x + noise).round(6), "x": x, "g": groups, "k": ["NA", "b"] * 20})


@pytest.fixture
def book(frame):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.itertuples(index=False)]:
        book.active.append(list(row))
    return book


@pytest.fixture
def saved(book, tmp_path):
    def save():
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def test_a_sheet_gives_what_its_csv_gives(shell, frame, book, saved):
    sheet = book.active
    sheet["B5"], sheet["B6"], sheet["B7"] = None, "#N/A", f" {frame.x[5]} "
    sheet["ZZ90000"].number_format = "0.0"  # formatting alone widens the sheet
    book.create_sheet("Sheet2")
    book.create_sheet("Lookup").sheet_state = "hidden"
    book["Lookup"]["A1"] = 1
    frame.loc[3:4, "x"] = None
    options = "y ~ x + k", "--clusters", "g"
    assert_frame_equal(shell.intervals(saved(), *options), shell.intervals(frame, *options))


def test_several_sheets_need_a_name(shell, frame, book, saved):
    book.create_sheet("Read me", 0)["A1"] = "notes"
    assert "one of 'Read me', 'Sheet' with --sheet" in shell.error("intervals", saved(), "y ~ x")
    assert "no sheet 'a'" in shell.error("intervals", saved(), "y ~ x", "--sheet", "a")
    found = shell.intervals(saved(), "y ~ x", "--sheet", "Sheet")
    assert_frame_equal(found, shell.intervals(frame, "y ~ x"))
    assert "for Excel files" in shell.error("intervals", frame, "y ~ x", "--sheet", "a")


def test_a_title_above_the_header(shell, frame, book, saved):
    book.active.insert_rows(1, 2)
    book.active["A1"] = "Survey of 2020"
    book.active.merge_cells("A1:D1")
    assert "--skip-rows" in shell.error("intervals", saved(), "y ~ x")
    found = shell.intervals(saved(), "y ~ x", "--skip-rows", 1)
    assert_frame_equal(found, shell.intervals(frame, "y ~ x"))


def test_a_stated_decimal_mark_is_for_text_alone(shell, frame, book, saved):
    book.active["B2"] = str(frame.x[0]).replace(".", ",")
    found = shell.intervals(saved(), "y ~ x", "--decimal", ",", "--thousands", ".")
    assert_frame_equal(found, shell.intervals(frame, "y ~ x"))


def test_a_point_may_mark_thousands_in_text_alone(shell, book, saved):
    for row in range(2, 42):
        book.active.cell(row, 2, f"7.{600 + row}"), book.active.cell(row, 3, 7.001 + row)
    book.active["D2"] = "-0,11"
    assert "'7.602' on row 2, but" in shell.error("intervals", saved(), "y ~ x")
    assert "40 rows used" in shell.text("intervals", saved(), "y ~ g")


@pytest.mark.parametrize(
    "cell, value, message",
    [
        ("B9", "#DIV/0!", "the error #DIV/0! on row 9"),
        ("B9", "=B8+1", "formulas without results, the first on row 9"),
        ("B9", "12 kg", "row 9 holds '12 kg'"),
        ("B9", datetime.date(2020, 3, 1), "row 9 holds '2020-03-01'"),
        ("C9", 1234567890123456789, "has been rounded"),
        ("D1", "x", "2 columns are named 'x'"),
    ],
)
def test_a_bad_cell_is_named(cell, value, message, shell, book, saved):
    book.active[cell] = value
    assert message in shell.error("intervals", saved(), "y ~ x", "--clusters", "g")


def test_a_row_of_uncomputed_formulas_is_not_lost(shell, book, saved):
    book.active.append(["=A2+1", "=B2+1"])
    message = shell.error("intervals", saved(), "y ~ x")
    assert f"formulas without results, the first on row {book.active.max_row}" in message


def test_merged_cells_uncomputed_formulas_and_hidden_rows(shell, book, saved):
    book.active.merge_cells("C2:C4")
    book.active["E1"], book.active["E2"] = "z", "=B2*2"
    book.active.row_dimensions[7].hidden = True
    assert "merged cells C2:C4" in shell.error("intervals", saved(), "y ~ x", "--clusters", "g")
    assert "formulas" in shell.error("intervals", saved(), "y ~ z")
    assert "the first row 7" in shell.text("intervals", saved(), "y ~ x")
