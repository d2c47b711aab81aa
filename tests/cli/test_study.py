from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from setgeom.studies.experiments import EXPERIMENTS


def test_a_study_prints_the_summary_that_it_saves(shell, tmp_path, monkeypatch):
    full = EXPERIMENTS["three-way-split"]
    parts = {
        label: replace(part, counts={("gaussian", 60, 2): 80}) for label, part in full.parts.items()
    }
    small = replace(full, parts=parts, draw=lambda summary: Figure())
    monkeypatch.setitem(EXPERIMENTS, "three-way-split", small)
    arguments = "study", "three-way-split", "--out", tmp_path / "out", "--quick"
    assert "three-way-split (quick)" in shell.text(*arguments)
    saved = pd.read_csv(tmp_path / "out" / "summary.csv")
    printed = pd.DataFrame(shell.json(*arguments))
    assert list(printed.method) == list(saved.method)
    assert_allclose(printed.coverage, saved.coverage)
    grown = pd.DataFrame(shell.json(*arguments, "--method", "wald", "--measure", "seconds"))
    assert {*grown.method} == {*saved.method, "wald"} and (grown.seconds_median > 0).all()
    assert_allclose(grown.coverage[grown.method != "wald"], saved.coverage)
    assert r"coverage\_se" in shell.text(*arguments, "--format", "latex")


def test_refusals(shell, tmp_path):
    assert "three-way-split" in shell.error("study", "unknown", "--out", tmp_path)
    assert "jobs" in shell.error("study", "three-way-split", "--out", tmp_path, "--jobs", 0)
    arguments = "study", "contrasts", "--out", tmp_path, "--method"
    assert "compares intervals" in shell.error(*arguments, "gan")
    assert "leave_out" in shell.error(*arguments, "unknown")
