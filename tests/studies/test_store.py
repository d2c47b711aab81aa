import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.api.types import is_string_dtype
from pandas.testing import assert_frame_equal

import setgeom as sg

FIXTURE = Path(__file__).parent / "version1"
METHODS = {"Wald": sg.wald, '=SpN, "plain"': partial(sg.spn, critical="sidak")}
CALLS = []

SCRIPT = """
import os, sys, time
import setgeom as sg

def design(rng, n, d):
    print("drawn", flush=True)
    time.sleep(float(os.environ["PAUSE"]))
    return sg.designs.gaussian(rng, n, d)

def scaled(sigma):
    return lambda fit, alpha: sigma * sg.wald(fit, alpha)

methods = {"a": scaled(1.0), "b": lambda fit, alpha: sg.spn(fit, alpha, critical="sidak")}
grid = {"n": [int(n) for n in sys.argv[2:]], "d": [2]}
sg.study(design, grid, methods, ["covers", "width"], 20, out=sys.argv[1])
"""


def counted(rng, n, d):
    CALLS.append(n)
    return sg.designs.gaussian(rng, n, d)


def run(out=None, **options):
    defaults = {
        "design": counted,
        "grid": {"n": [40, 80], "d": [2]},
        "methods": METHODS,
        "measures": ["covers", "width"],
        "replications": 3,
    }
    CALLS.clear()
    return sg.study(**{**defaults, **options}, out=out)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_saved_rows_are_those_returned_and_plain_pandas_reads_them(tmp_path):
    rows = run(tmp_path, grid={"n": [3, 40], "d": [2]})
    assert sorted(contents(tmp_path)) == ["rows.parquet", "study.json"]
    assert_frame_equal(sg.load_study(tmp_path), rows, check_exact=True)
    plain = pd.read_parquet(tmp_path / "rows.parquet")[rows.columns]
    text = [name for name in plain if is_string_dtype(plain[name].dtype)]  # object before pandas 3
    assert_frame_equal(plain.astype(rows.dtypes[text]), rows)


def test_a_study_is_extended_after_replaying_one_replication_a_point(tmp_path):
    run(tmp_path)
    larger = {"grid": {"d": [2], "n": [80, 60, 40]}, "replications": 5}
    rows = run(tmp_path, **larger)
    assert sorted(CALLS[:2]) == [40, 80]  # the replay
    assert CALLS[2:] == [80] * 2 + [60] * 5 + [40] * 2
    assert_frame_equal(rows, run(**larger), check_exact=True)
    smaller = {"grid": {"n": [60], "d": [2]}, "replications": 2}
    assert_frame_equal(run(**smaller), run(tmp_path, **smaller), check_exact=True)
    assert sorted(CALLS) == [40, 60, 80] and len(sg.load_study(tmp_path)) == len(rows)


def test_a_killed_run_resumes_and_extends_in_another_process(tmp_path, monkeypatch):
    def start(*sizes):
        command = [sys.executable, "-c", SCRIPT, tmp_path, *sizes]
        return subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(sg.__file__).parents[1])

    monkeypatch.setenv("PAUSE", "0.2")
    with start("40") as process:
        assert [process.stdout.readline() for _ in range(4)] == [b"drawn\n"] * 4
        process.kill()
    saved = sg.load_study(tmp_path)["replication"].nunique()
    assert 3 <= saved < 20
    assert len(pd.read_json(tmp_path / "journal.jsonl", lines=True)) == 2 * saved
    monkeypatch.setenv("PAUSE", "0")
    with start("40", "50") as process:
        assert len(process.stdout.readlines()) == 40 - saved + 1
    assert process.returncode == 0
    methods = {"a": sg.wald, "b": partial(sg.spn, critical="sidak")}
    whole = run(grid={"n": [40, 50], "d": [2]}, methods=methods, replications=20)
    assert_frame_equal(sg.load_study(tmp_path), whole)


def test_a_journal_cut_anywhere_loses_only_its_last_replication(tmp_path):
    whole = run(tmp_path)
    table = pd.read_parquet(tmp_path / "rows.parquet").drop(columns=["n", "d"])
    records = table.sort_values(["grid_point", "replication"]).to_dict("records")
    journal = "".join(json.dumps(record) + "\n" for record in records)
    ends = np.cumsum([len(line) for line in journal.splitlines(True)])[1::2] - 1
    for length in range(0, len(journal), 331):
        (tmp_path / "rows.parquet").unlink()
        (tmp_path / "journal.jsonl").write_text(journal[:length])
        assert_frame_equal(run(tmp_path), whole, check_exact=True)
        kept = (ends <= length).sum()
        assert len(CALLS) == 6 - kept + (kept > 0) + (kept > 3)
    (tmp_path / "journal.jsonl").write_text(journal)  # as if killed just after the table's save
    assert_frame_equal(sg.load_study(tmp_path), whole)


def test_an_interrupt_keeps_what_was_done(tmp_path):
    def design(rng, n, d):
        CALLS.append(n)
        if len(CALLS) == 5:
            raise KeyboardInterrupt
        return sg.designs.gaussian(rng, n, d)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, design=design)
    assert len(pd.read_parquet(tmp_path / "rows.parquet")) == 8
    assert_frame_equal(run(tmp_path, design=design), run())


@pytest.mark.parametrize(
    "options",
    [
        {"design": sg.designs.laplace},
        {"methods": {**METHODS, "Wald": partial(sg.wald, kind="ellipsoid")}},
        {"methods": {"Wald": sg.wald}},
        {"measures": ["covers"]},
        {"measures": {"covers": "covers", "width": "diameter"}},
        {"alpha": 0.1},
        {"pilot": 0.4},
        {"rng": 1},
        {"contrast": [1, 0], "methods": [sg.interval]},
    ],
)
def test_a_different_study_is_refused_and_left_alone(options, tmp_path):
    run(tmp_path, replications=1)
    before = contents(tmp_path)
    with pytest.raises(sg.InputError, match=f"different study.*{next(iter(options))}|seed"):
        run(tmp_path, **options)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["rows.parquet", "journal.jsonl", "study.json"])
def test_a_stranger_s_file_is_never_overwritten(name, tmp_path):
    (tmp_path / name).write_text("[]")
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(sg.InputError):
            run(out)
    assert contents(tmp_path) == {name: b"[]"}


def test_a_damaged_table_or_a_later_version_is_refused(tmp_path):
    run(tmp_path)
    (tmp_path / "rows.parquet").write_text("damaged")
    with pytest.raises(sg.InputError, match="cannot be read"):
        run(tmp_path)
    assert contents(tmp_path)["rows.parquet"] == b"damaged"
    manifest = tmp_path / "study.json"
    manifest.write_text(manifest.read_text().replace('"version": 2', '"version": 3'))
    with pytest.raises(sg.InputError, match="format version 3"):
        sg.load_study(tmp_path)


def test_mixed_grid_values_and_infinite_measures_survive(tmp_path):
    def design(rng, kind):
        return sg.designs.gaussian(rng, 30, 2)

    def everything(fit, alpha):
        return sg.Box([-np.inf, 0], [np.inf, 1])

    options = {"design": design, "grid": {"kind": ["NA", 1, None, (1, 2)]}, "methods": [everything]}
    rows = run(tmp_path, **options)
    assert list(rows["kind"][::3]) == ["NA", 1, None, (1, 2)] and np.isposinf(rows["width"]).all()
    assert_frame_equal(sg.load_study(tmp_path), rows)


def test_a_study_stored_in_version_1_opens_and_extends(tmp_path):
    """The folder was left by a killed run. It must never be regenerated."""
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    stored = sg.load_study(tmp_path)
    assert list(stored["replication"]) == [0, 1, 2] * 4
    assert list(stored["error"].notna()) == [True] * 6 + [False] * 6
    options = {"design": sg.designs.gaussian, "grid": {"n": [3, 40], "d": [2]}}
    np.testing.assert_allclose(stored["width"][6:], run(**options)["width"][6:], rtol=1e-9)
    assert len(run(tmp_path, **options, replications=4)) == 16
    assert json.loads((tmp_path / "study.json").read_text())["version"] == 2
    extended = sg.load_study(tmp_path)
    assert_frame_equal(extended[extended["replication"] < 3].reset_index(drop=True), stored)
    assert pd.read_parquet(tmp_path / "rows.parquet")["_probe"].notna().sum() == 2


def test_a_different_study_cannot_extend_version_1(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    for options in [
        {"design": sg.designs.laplace},
        {"methods": {**METHODS, "Wald": partial(sg.wald, kind="ellipsoid")}},
        {"measures": {"covers": lambda region: False, "width": "width"}},
        {"rng": 1},
    ]:
        with pytest.raises(sg.InputError, match="different study"):
            run(tmp_path, **options)
        assert contents(tmp_path) == before


def tallied(name):
    def measure(region):
        CALLS.append(name)
        return region.support([1, 0]).value

    return measure


def tallied_wald(fit, alpha):
    CALLS.append("old")
    return sg.wald(fit, alpha)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_study_gains_a_method_a_measure_and_replications_at_once(n_jobs, tmp_path):
    grid = {"n": [1, 40], "d": [2]}
    run(tmp_path, grid=grid)
    grown = {
        "grid": grid,
        "methods": {"SeN": sg.sen, **METHODS},
        "measures": ["diameter", "covers", "width"],
        "replications": 4,
    }
    assert_frame_equal(
        run(tmp_path, **grown, n_jobs=n_jobs), whole := run(**grown), check_exact=True
    )
    assert len(sg.load_study(tmp_path)) == len(whole) == 24
    assert_frame_equal(run(tmp_path, **grown), whole, check_exact=True)
    assert len(CALLS) <= 2  # the replay alone


def test_what_is_stored_is_not_run_again(tmp_path):
    old = {"methods": {"a": tallied_wald}, "measures": {"m": tallied("m")}, "replications": 10}
    run(tmp_path, **old)
    old["methods"]["b"] = sg.spn
    run(tmp_path, **old)
    assert (CALLS.count("old"), CALLS.count("m")) == (2, 2 + 20)
    old["measures"]["k"] = tallied("k")
    run(tmp_path, **old)
    assert (CALLS.count("m"), CALLS.count("k")) == (4, 40)


def test_an_interrupted_gain_loses_nothing_and_a_gain_may_be_left_out(tmp_path):
    def fragile(region):
        if len(CALLS) == 5 and (tmp_path / "stop").exists():
            raise KeyboardInterrupt
        raise ValueError("a slip")

    before = run(tmp_path)
    (tmp_path / "stop").touch()
    grown = {"measures": ["covers", "width", fragile], "methods": {**METHODS, "SeN": sg.sen}}
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, **grown)
    kept = sg.load_study(tmp_path).query("method != 'SeN'")
    assert list(kept["width"]) == list(before["width"])
    (tmp_path / "stop").unlink()
    assert_frame_equal(run(tmp_path, **grown), run(**grown))
    assert_frame_equal(run(tmp_path, replications=4), run(replications=4))
    assert set(sg.load_study(tmp_path)["method"]) == set(grown["methods"])


def test_version_1_gains_a_method_and_a_measure(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    grown = {
        "design": sg.designs.gaussian,
        "grid": {"n": [40], "d": [2]},
        "methods": {**METHODS, "SeN": sg.sen},
        "measures": ["covers", "width", "diameter"],
    }
    assert_frame_equal(run(tmp_path, **grown), run(**grown))
    assert len(sg.load_study(tmp_path)) == 12 + 3


def test_rows_of_the_old_default_are_never_joined_by_the_new(tmp_path):
    """Release 0.1.0 stored these three rows, which say only that `sg.interval` covered."""
    shutil.copytree(FIXTURE.with_name("old_default"), tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    study = partial(sg.study, sg.designs.gaussian, {"n": 60, "d": 2}, measures=["covers"])
    study = partial(study, contrast=[1, 0], replications=5)
    assert sg.load_study(tmp_path)["covers"].all() and study(sg.interval)["covers"].all()
    for new in (sg.interval, lambda fit, contrast, alpha: sg.interval(fit, contrast, alpha)):
        with pytest.raises(sg.InputError, match="newer than its rows"):
            study({"Default": new}, out=tmp_path)
    assert contents(tmp_path) == before
    methods = {"Default": partial(sg.interval, method="sen"), "Leave-out": sg.interval}
    assert_frame_equal(study(methods, out=tmp_path), study(methods))


def test_a_second_run_is_refused_until_the_first_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("PAUSE", "60")
    command = [sys.executable, "-c", SCRIPT, tmp_path, "40"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(sg.__file__).parents[1]) as one:
        try:
            assert one.stdout.readline() == b"drawn\n"
            with pytest.raises(sg.InputError, match="another run is writing"):
                run(tmp_path)
            assert sg.load_study(tmp_path).empty
        finally:
            one.kill()
    with pytest.raises(sg.InputError, match="different study"):
        run(tmp_path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text + text[:50] + b"\n\n",
        lambda text: text + bytes(100),
    ],
    ids=["blank lines", "saved on Windows", "no last line end", "torn line", "power cut"],
)
def test_a_journal_opens_as_editors_and_crashes_leave_it(edit, tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(edit(journal.read_bytes()))
    assert_frame_equal(sg.load_study(tmp_path), sg.load_study(FIXTURE))


def test_a_damaged_line_is_named(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b"\n", b"\n[1, 2]\n", 1))
    with pytest.raises(sg.InputError, match=r"line 2 of journal\.jsonl"):
        sg.load_study(tmp_path)
