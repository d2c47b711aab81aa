import json
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest

import setgeom as sg

SETTINGS = {}


@pytest.fixture(autouse=True)
def settings():
    SETTINGS.clear()


def design(rng, n):
    X = rng.normal(size=(n, 2))
    return sg.Linear(X, SETTINGS.setdefault(f"sigma {n}", 1.0) * rng.normal(size=n)), [0, 0]


def default(fit, contrast, alpha):
    """A method whose meaning changes while its source does not, as with an upgrade."""
    return sg.interval(fit, contrast, alpha * SETTINGS.setdefault("level", 1.0), method="wald")


def narrow(interval):
    return interval.width < SETTINGS.setdefault("limit", 9.0)


def run(out, count, methods=(default,), measures=("covers",), contrast=(1, 0)):
    return sg.study(design, {"n": [30, 40]}, methods, measures, count, contrast=contrast, out=out)


def as_version_1(folder):
    manifest = json.loads((folder / "study.json").read_text())
    del manifest["study"]["variables"]
    (folder / "study.json").write_text(json.dumps({**manifest, "version": 1}))
    rows = folder / "rows.parquet"
    pd.read_parquet(rows).drop(columns="_probe").to_parquet(rows)


@pytest.mark.parametrize("change", [{"level": 0.99}, {"sigma 40": 2.0}, {"limit": 0.85}], ids=str)
def test_a_change_that_leaves_the_first_rows_as_they_were_is_caught(change, tmp_path):
    options = {"measures": ["covers", narrow]}
    first = run(tmp_path, 20, **options)
    assert len(run(tmp_path, 21, **options)) == 42
    SETTINGS.update(change)
    assert run(None, 1, **options).iloc[1].equals(first.iloc[20])
    with pytest.raises(sg.InputError, match=r"different study.*'default'"):
        run(tmp_path, 22, **options)


def test_a_changed_set_is_caught_by_its_probe(tmp_path):
    def box(fit, alpha, size):
        return sg.wald(fit, alpha * SETTINGS.setdefault("level", size))

    methods = {"plain": lambda fit, alpha: sg.wald(fit, alpha), "box": partial(box, size=1.0)}
    run(tmp_path, 2, methods, contrast=None)
    run(tmp_path, 3, methods, contrast=None)
    SETTINGS["level"] = 0.99
    with pytest.raises(sg.InputError, match=r"'box'.*another set"):
        run(tmp_path, 4, methods, contrast=None)


def test_version_1_with_only_coverage_is_replayed_in_full(tmp_path):
    first = run(tmp_path, 40)
    as_version_1(tmp_path)
    SETTINGS["level"] = 4.0
    assert run(None, 1)["covers"].tolist() == first["covers"][::40].tolist()
    with pytest.raises(sg.InputError, match="had covers = True and now has False"):
        run(tmp_path, 41)
    SETTINGS["level"] = 1.0
    assert len(run(tmp_path, 41)) == 82
    SETTINGS["level"] = 0.99  # the migration has added probes
    with pytest.raises(sg.InputError, match="another set or interval"):
        run(tmp_path, 42)


def test_a_method_that_always_failed_is_not_continued_by_one_that_works(tmp_path):
    SETTINGS["level"] = -1.0
    assert run(tmp_path, 2)["error"].notna().all() and len(run(tmp_path, 3)) == 6
    SETTINGS["level"] = 1.0
    with pytest.raises(sg.InputError, match="different study"):
        run(tmp_path, 4)


def test_what_cannot_be_reproduced_does_not_stop_a_study(tmp_path):
    stream = np.random.default_rng(0)
    methods = {"drawn": lambda fit, contrast, alpha: sg.Interval(-stream.random(), 1), "b": default}
    measures = {"width": "width", "seconds": "seconds", "clock": lambda _: time.perf_counter() % 1}
    run(tmp_path, 2, methods, measures)
    assert len(run(tmp_path, 3, methods, measures)) == 12
