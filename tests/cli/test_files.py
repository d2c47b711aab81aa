import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import setgeom as sg

FORMULA = "y ~ pay + région"


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "y": rng.normal(size=80),
            "pay": rng.integers(2000, 9_000_000, 80) / 4,
            "région": rng.choice(["EU", "NA", "None", "a, b; c"], 80),
            "remark": "fine",
        }
    )


@pytest.fixture
def expected(frame):
    return sg.intervals(sg.Linear.from_formula(FORMULA, frame).fit())


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def grouped(frame, thousands, decimal):
    marks = str.maketrans(",.", thousands + decimal)
    pay = frame.pay.map(lambda value: f"{value:,}".translate(marks))
    return text(frame.assign(pay=pay), sep=";", decimal=decimal)


CLEAN = {
    "plain": text,
    "tabs": lambda f: text(f, sep="\t"),
    "semicolons": lambda f: text(f, sep=";"),
    "byte-order mark": lambda f: "\ufeff" + text(f, quoting=1),
    "CRLF": lambda f: text(f, lineterminator="\r\n"),
    "CR": lambda f: text(f, lineterminator="\r"),
    "no last line end": lambda f: text(f).rstrip(),
    "empty rows": lambda f: "\n,,,\n" + text(f).replace("\n", "\n\n,,,\n  \n,\n"),
    "padding": lambda f: text(f, sep="\t").replace("\t", " \t "),
    "unnamed columns": lambda f: f.to_csv().replace("\n", ",,\n"),
    "unused mess": lambda f: text(pd.concat([f, f.remark + '\n"x"'], axis=1)),
}
AMBIGUOUS = {
    "decimal commas": (lambda f: text(f, sep=";", decimal=","), ["--decimal", ","], "line 2"),
    "thousands": (lambda f: grouped(f, ",", "."), ["--thousands", ","], "'pay'"),
    "spaces": (lambda f: grouped(f, "\u202f", "."), ["--thousands", "space"], "'pay'"),
    "both": (lambda f: grouped(f, ".", ","), ["--decimal", ",", "--thousands", "."], "'y'"),
    "title": (lambda f: "Survey\n\n" + text(f), ["--skip-rows", "1"], "'Survey'"),
    "padded title": (lambda f: "Survey,,,\n" + text(f), ["--skip-rows", "1"], "'Survey,,,'"),
    "bars": (lambda f: text(f[["y", "pay", "région"]], sep="|"), ["--sep", "|"], "y|pay"),
    "cp1252": (lambda f: text(f).encode("cp1252"), ["--encoding", "cp1252"], r"r\xe9gion"),
    "utf-16": (lambda f: text(f).encode("utf-16"), ["--encoding", "utf-16"], r"\xff\xfe"),
    "mark": (lambda f: text(f) + "1,?,EU,\n", ["--na", "?"], "line 82 holds '?'"),
}


@pytest.mark.parametrize("write", CLEAN.values(), ids=CLEAN)
def test_plain_variations_give_the_clean_result(shell, frame, expected, write):
    assert_frame_equal(shell.intervals(write(frame).encode(), FORMULA), expected, check_exact=True)


@pytest.mark.parametrize(("write", "options", "shown"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    shell, frame, expected, write, options, shown
):
    data = write(frame)
    data = data if isinstance(data, bytes) else data.encode()
    message = shell.error("intervals", data, FORMULA)
    assert options[0] in message and shown in message
    assert_frame_equal(shell.intervals(data, FORMULA, *options), expected, check_exact=True)


@pytest.mark.parametrize(
    ("ending", "options", "message"),
    [
        ("1,2,5,EU,fine\n", [], "line 83 of"),
        ("1,2\n", [], "has 2 cells, but the header has 4"),
        ('1,2,EU,"open\n3,4,EU,fine\n', [], "line 83 of"),
        ("1,NA,EU,\n1,ten,EU,\n", [], "'pay' looks numeric, but line 84 holds 'ten'"),
        ("1,inf,EU,\n", [], "pay is infinite at line 83"),
        ('1,"1,5",EU,\n', ["--thousands", ","], "line 83 holds '1,5'"),
        ('1,"0,125",EU,\n', ["--thousands", ","], "line 83 holds '0,125'"),
        ("1,7,670,EU,\n", [], "even in a number, needs quotes"),
        ("", ["--decimal", ","], "the decimal mark is ','"),
        ("", ["--encoding", "klingon"], "not a known encoding"),
        ("", ["--skip-rows", "500"], "empty after line 500"),
    ],
)
def test_a_bad_line_is_named(shell, frame, ending, options, message):
    data = f"{text(frame)} \n{ending}".encode()
    assert message in shell.error("intervals", data, FORMULA, *options)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "is empty"), (b"y,x", "no rows"), (b"y,x,x\n1,2,3\n", "2 columns are named 'x'")],
)
def test_files_without_a_table(shell, data, message):
    assert message in shell.error("intervals", data, "y ~ x")


def test_na_is_missing_among_numbers_and_a_name_among_categories(shell, frame):
    data = (text(frame) + "NA,1,EU,\n1,-99.0,EU,\n").encode()
    heading = shell.text("intervals", data, FORMULA, "--na", "-99")
    assert "80 rows used, 2 dropped" in heading and "région[T.NA]" in heading
    assert "--na NA makes it missing" in heading
    lost = (frame["région"] == "NA").sum()
    assert f"{lost + 1} dropped" in shell.text("intervals", data, FORMULA, "--na", "NA")


def test_a_row_of_totals_is_refused(shell, frame):
    data = f"{text(frame[['remark', 'y', 'pay']])}Summe,9,{frame.pay.sum():.0f}\n".encode()
    assert "line 82 holds the sum of column 'pay'" in shell.error("intervals", data, "y ~ pay")


def test_rows_between_stray_quotes_are_pointed_out(shell, frame):
    data = text(frame[["y", "pay", "remark"]]).replace("fine", '"', 2)
    heading = shell.text("intervals", data.encode(), "y ~ pay")
    assert "79 rows used" in heading and "the first on line 2," in heading
    assert "line 82 holds 'ten'" in shell.error("intervals", f"{data}1,ten,".encode(), "y ~ pay")


@pytest.mark.parametrize("label", ["11529215046068469{:02}", "1" + 20 * "0" + "{}", "1.{}"])
def test_labels_that_are_equal_as_floats_stay_distinct(shell, frame, label):
    frame["id"] = [label.format(row // 2) for row in range(80)]
    assert "40 clusters" in shell.text("intervals", frame, "y ~ pay", "--clusters", "id")


def test_labels_that_look_alike(shell, frame):
    frame["code"] = ["1.1", "1.10"] * 40
    frame["place"] = ["Côte", "Co\u0302te", "Sud", "SUD"] * 20
    heading = shell.text("intervals", frame, "y ~ C(code) + place", "--method", "wald")
    assert "C(code)[T.1.10]" in heading and "'1.1' and, on line 3, '1.10'" in heading
    assert heading.count("place[T.") == 2 and "'Sud' and, on line 5, 'SUD'" in heading


def test_a_comma_in_a_name_beside_a_semicolon(shell, frame):
    data = text(frame[["y", "pay"]], sep=";").replace("pay", "pay, net").encode()
    assert "pay, net" in shell.intervals(data, "y ~ .").index


def test_other_formats(shell, frame, expected, tmp_path, monkeypatch):
    frame.set_index("pay").to_parquet(tmp_path / "a.parquet")
    frame.astype({"région": "category"}).to_stata(tmp_path / "a.dta", version=118)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text(frame).encode()))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text(frame).encode())))
    for path in [*tmp_path.iterdir(), "-"]:
        assert_frame_equal(shell.intervals(path, FORMULA), expected, check_exact=True)


def test_parquet_periods_stay_periods_in_a_new_process(frame, tmp_path):
    months = pd.period_range("2020-01", periods=2, freq="M").repeat(40)
    frame.assign(month=months).to_parquet(tmp_path / "a.parquet")
    command = [sys.executable, "-m", "setgeom", "intervals", tmp_path / "a.parquet", "y ~ C(month)"]
    assert b"C(month)[T.2020-02]" in subprocess.run(command, capture_output=True).stdout


def test_stata_labels_among_numbers(shell, frame, tmp_path):
    frame = frame[["y"]].assign(age=np.arange(20, 100))
    frame.to_stata(tmp_path / "a.dta", value_labels={"age": {99: "oldest"}})
    message = shell.error("intervals", tmp_path / "a.dta", "y ~ age")
    assert "row 80 holds 'oldest'" in message and "--no-labels" in message
    found = shell.intervals(tmp_path / "a.dta", "y ~ age", "--no-labels")
    assert_frame_equal(found, shell.intervals(frame, "y ~ age"))


@pytest.mark.parametrize("name", ["a.parquet", "a.dta", "a.xlsx", "a.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(shell, tmp_path, name):
    (tmp_path / name).write_text("y,x\n1,2\n")
    assert name in shell.error("intervals", tmp_path / name, "y ~ x")


def test_stata_labels_that_no_value_in_use_has(shell, frame, tmp_path):
    frame = frame[["y"]].assign(
        school=np.resize(range(8, 14), 80), firm=np.arange(80) // 2, other=1
    )
    frame.loc[0, "other"] = 2
    twins = {1: "same", 2: "same"}
    labels = {"school": {99: "refused"}, "other": twins, "firm": twins}
    frame.to_stata(tmp_path / "a.dta", value_labels=labels)
    arguments = "y ~ school", "--clusters", "firm"
    found = shell.intervals(tmp_path / "a.dta", *arguments)
    assert list(found.index) == ["Intercept", "school"]
    assert_frame_equal(found, shell.intervals(frame, *arguments))
    assert "--no-labels" in shell.error("intervals", tmp_path / "a.dta", "y ~ other")


def test_long_labels_beside_a_missing_one(shell, frame, tmp_path):
    ids = [None, *(10**16 + row // 2 for row in range(1, 80))]
    table = pl.DataFrame({"y": frame.y.to_numpy(), "pay": frame.pay.to_numpy(), "id": ids})
    table.write_parquet(tmp_path / "a.parquet")
    for data in (tmp_path / "a.parquet", table.write_csv().encode()):
        assert "40 clusters" in shell.text("intervals", data, "y ~ pay", "--clusters", "id")


@pytest.mark.parametrize(
    ("sep", "other", "last"),
    [
        *((";", other, "1.950") for other in ["-0,11", "text", "01.02.2024"]),
        *(("\t", other, "1.950") for other in ["−1,5 %", "1,5E-05", "1,234", "1.234.567"]),
        (",", "text", "950"),
    ],
)
def test_a_point_that_may_mark_thousands(shell, sep, other, last):
    rows = (f"{row % 7};7.{670 + row};{other}\n" for row in range(40))
    data = "".join(["y;pay;unused\n", *rows, f";{last};\n"]).replace(";", sep).encode()
    assert "--decimal , --thousands ." in shell.error("intervals", data, "y ~ pay")
    small = shell.intervals(data, "y ~ pay", "--decimal", ".")
    large = shell.intervals(data, "y ~ pay", "--decimal", ",", "--thousands", ".")
    assert small.estimate["pay"] == pytest.approx(1000 * large.estimate["pay"])
    assert_frame_equal(shell.intervals(data.replace(other.encode(), b"0.5"), "y ~ pay"), small)


@pytest.mark.parametrize("option", ["--clusters", "--weights", "--encoding"])
def test_an_option_given_twice_is_refused(shell, frame, option):
    message = shell.error("intervals", frame, "y ~ pay", option, "pay", option, "y")
    assert f"{option} can be given only once" in message


def test_labels_that_a_spreadsheet_has_rounded(shell, frame):
    frame["id"] = [f"{123456789012345 + 10**8 * row:.5E}" for row in range(80)]
    assert "rounded" in shell.error("intervals", frame, "y ~ pay", "--clusters", "id")


def test_codes_are_not_read_in_base_sixteen(shell, frame):
    frame["code"] = [f"0x{'abc'[row % 3]}" for row in range(80)]
    names = list(shell.intervals(frame, "y ~ C(code)").index)
    assert names == ["Intercept", "C(code)[T.0xb]", "C(code)[T.0xc]"]
