import io
import os
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest

from setgeom.cli import main


@pytest.mark.parametrize(
    ("command", "word"),
    [([], "intervals"), (["intervals"], "--na"), (["region"], "gan"), (["study"], "joint-sets")],
)
def test_help(shell, command, word):
    assert word in shell.text(*command, "--help")


def test_version_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "setgeom", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == f"setgeom {version('setgeom')}\n"
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in loaded and not loaded & {"pandas", "matplotlib", "cvxpy", "formulaic"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "FORMULA"),
        (["vote ~ agee"], "Did you mean age?"),
        (["vote ~ age +"], "cannot read the formula"),
        (["vote ~ age", "--alpha", "5"], "alpha must lie"),
        (["vote ~ age", "--alpha", "x"], "--alpha"),
        (["vote ~ age", "--seed", "-1"], "seed"),
        (["vote ~ age", "--splits", "0"], "splits"),
        (["vote ~ age", "--pilot", "0", "--method", "sen"], "needs a split"),
        (["vote ~ age", "--contrast", "age - age"], "zero"),
        (["vote ~ age", "--clusters", "firm"], "unknown column 'firm'"),
        (["vote ~ age", "--offset", "educ"], "--offset needs"),
        (["vote ~ age", "--family", "logistic", "--absorb", "educ"], "--absorb needs"),
        (["vote ~ [age ~ educ]", "--family", "logistic"], "instruments need"),
    ],
)
def test_bad_input_gets_one_message(shell, anes, arguments, message):
    assert message in shell.error("intervals", anes, *arguments)


def test_a_path_that_is_no_file(shell, tmp_path):
    assert "absent.csv: No such file" in shell.error("intervals", tmp_path / "absent.csv", "y ~ x")
    assert tmp_path.name in shell.error("intervals", tmp_path, "y ~ x")


def test_an_ascii_terminal(shell, anes, monkeypatch):
    path = shell.path(pd.read_csv(anes).rename(columns={"age": "âge"}))
    for style, name in [("table", rb"\xe2ge"), ("csv", "âge".encode()), ("json", rb"\u00e2ge")]:
        monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
        assert main(["intervals", str(path), "vote ~ âge", "--format", style]) == 0
        assert name in sys.stdout.buffer.getvalue()


def test_a_closed_pipe_is_quiet(shell, anes, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", pipe)
        result = shell.run("intervals", anes, "vote ~ age")
    assert (result.status, result.err) == (141, "")


def test_an_interrupt_is_quiet(shell, anes, monkeypatch):
    def interrupt(options):
        raise KeyboardInterrupt

    monkeypatch.setattr("setgeom.cli.data.TextFile", interrupt)
    result = shell.run("intervals", anes, "vote ~ age")
    assert (result.status, result.out, result.err) == (130, "", "")
