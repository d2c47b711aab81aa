from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import setgeom as sg
from setgeom.studies import hard
from setgeom.studies.experiments import (
    EXPERIMENTS,
    leave_out,
    run_experiment,
    universal,
    zfunctionals,
)

JOINT = {name: zfunctionals.SETS[name] for name in ("Wald", "SeN", "O-SeN", "SpN", "O-SpN", "GaN")}
TABLES = [  # from a separate simulation of the definitions: its draws and coverage, then our draws
    ("gaussian", 1000, 5, universal.SETS, 10_000, [0.996, 0.848, 0.995, 0.953], 1000),
    ("gaussian", 500, 2, universal.SETS, 10_000, [0.998, 0.745, 0.986, 0.950], 1000),
    ("gaussian", 500, 100, universal.SETS, 3000, [1, 1, 1, 0.965], 100),
    ("misspecified", 2000, 20, JOINT, 2000, [0.936, 0.952, 0.951, 0.956, 0.954, 0.948], 60),
]


@pytest.mark.parametrize(("design", "n", "d", "methods", "draws", "expected", "count"), TABLES)
def test_coverage_matches_a_separate_simulation(design, n, d, methods, draws, expected, count):
    rows = sg.study(getattr(sg.designs, design), {"n": n, "d": d}, methods, "covers", count)
    found, expected = sg.summarize(rows)["coverage"], np.array(expected)
    errors = np.sqrt(expected * (1 - expected) * (1 / draws + 1 / count))
    assert rows["error"].isna().all() and (abs(found - expected) <= 3 * errors).all()


def test_each_verdict_is_that_of_the_definition():
    def by_definition(region, fit, truth):
        (X, y), first = fit.model.arguments, fit.pilot_mask
        pilot, X, y = np.linalg.lstsq(X[first], y[first])[0], X[~first], y[~first]
        ratios = ((y - X @ truth) ** 2 - (y - X @ pilot) ** 2) / 2
        limit = 1.6448536 * ratios.std(ddof=1) * len(y) ** 0.5
        corrected = limit - np.sum((X @ (truth - pilot)) ** 2) / 2
        limits = {"Universal": np.log(20), "Studentized": limit, "Bias-corrected": corrected}
        return ratios.sum() <= limits[region.label]

    methods = [universal.SETS["Universal, σ = 1"], sg.studentized, sg.bias_corrected]
    rows = sg.study(sg.designs.laplace, {"n": 500, "d": 2}, methods, ["covers", by_definition], 400)
    assert rows["covers"].equals(rows["by_definition"])
    assert not rows.groupby("method")["covers"].all().any()


def test_a_spare_third_gives_the_hessian_and_nothing_else():
    model, _ = sg.designs.gaussian(0, 60, 3)
    fit, (X, y) = model.fit(1 / 3), model.arguments
    spare, used = np.flatnonzero(~fit.pilot_mask).reshape(-1, 2).T
    pilot = np.linalg.lstsq(X[fit.pilot_mask], y[fit.pilot_mask])[0]
    points = pilot + 0.3 * np.random.default_rng(0).normal(size=(200, 3))
    losses = (y[used] - points @ X[used].T) ** 2 - (y[used] - X[used] @ pilot) ** 2
    bias = (((points - pilot) @ X[spare].T) ** 2).mean(axis=1)
    inside = losses.mean(axis=1) + bias <= 1.6448536 * losses.std(axis=1, ddof=1) / 20**0.5
    assert 0 < inside.sum() < 200
    assert list(universal.corrected_from(fit, 0.05, "spare").contains(points)) == list(inside)


def least(part):
    return min(at[1:] for at in part.counts)


@pytest.fixture
def tiny(monkeypatch):
    """Cut every part of every experiment down to one replication at its smallest size."""
    for name, experiment in EXPERIMENTS.items():
        parts = {
            label: replace(part, counts={at: 1 for at in part.counts if at[1:] == least(part)})
            for label, part in experiment.parts.items()
        }
        monkeypatch.setitem(EXPERIMENTS, name, replace(experiment, parts=parts))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_runs_and_saves_its_files(name, tiny, tmp_path):
    table = run_experiment(name, tmp_path)
    assert not table["failures"].any() and (table["replications"] == 1).all()
    assert list(pd.read_csv(tmp_path / "summary.csv").columns) == list(table.columns)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    stored = sum(len(sg.load_study(tmp_path / part)) for part in table["part"].unique())
    assert stored == len(table)


@pytest.mark.parametrize("case", [case for case in leave_out.CASES if hasattr(hard, case[0])])
def test_a_hard_design_states_its_true_slope(case):
    name, n, d = case
    draws = [getattr(hard, name)(np.random.default_rng(seed), n, d) for seed in range(40)]
    scores = np.array([model.moments(truth)[:, 0].mean() for model, truth in draws])
    assert draws[0][0].dim == d and abs(scores.mean()) < 4 * scores.std() / 40**0.5


def test_the_jackknife_is_hc3():
    import statsmodels.api as sm

    model, _ = hard.lognormal(np.random.default_rng(0), 50, 3)
    referee = sm.OLS(model.y, model.X).fit(cov_type="HC3")
    found = leave_out.jackknife(model.fit(), np.eye(3)[0], 0.05)
    assert found.width / 2 == pytest.approx(2.009575 * referee.bse[0])


def test_a_folder_serves_one_experiment(tiny, tmp_path):
    first = run_experiment("three-way-split", tmp_path, quick=True)
    assert run_experiment("three-way-split", tmp_path, quick=True).equals(first)
    with pytest.raises(sg.InputError, match="different study"):
        run_experiment("universal-normal", tmp_path)
    with pytest.raises(sg.InputError, match="holds an experiment"):
        sg.load_study(tmp_path)
    (tmp_path / "study.json").unlink()
    with pytest.raises(sg.InputError, match="already holds summary.csv"):
        run_experiment("three-way-split", tmp_path)
    with pytest.raises(sg.InputError, match="must be one of"):
        run_experiment("figure-9", tmp_path)
