"""The code in the README, the manual, the docstrings and the examples runs as written."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import setgeom
from setgeom.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.fixture(autouse=True)
def scratch_checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_in_pages(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(block, namespace)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_commands_on_the_example_data_print_what_pages_show(page, capsys):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ setgeom (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            if "examples/data" in command:
                assert main(shlex.split(command)) == 0
                printed = capsys.readouterr().out
                assert not shown or printed.split() == shown.split()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_examples(example, tmp_path, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out or list(tmp_path.glob("*.png"))


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(setgeom.__path__, "setgeom.")]
    results = [doctest.testmod(importlib.import_module(n)) for n in names if "__main__" not in n]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
