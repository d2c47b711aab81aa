import pandas as pd
from numpy.testing import assert_allclose


def test_a_study_prints_the_summary_that_it_saves(shell, tmp_path):
    arguments = "study", "three-way-split", "--out", tmp_path / "out", "--quick"
    assert "three-way-split (quick)" in shell.text(*arguments)
    saved = pd.read_csv(tmp_path / "out" / "summary.csv")
    printed = pd.DataFrame(shell.json(*arguments))
    assert list(printed.method) == list(saved.method)
    assert_allclose(printed.coverage, saved.coverage)


def test_refusals(shell, tmp_path):
    assert "three-way-split" in shell.error("study", "unknown", "--out", tmp_path)
    assert "jobs" in shell.error("study", "three-way-split", "--out", tmp_path, "--jobs", 0)
