import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import setgeom as sg

FORMULA = "selfLR ~ age + educ"


def test_the_wald_box_matches_statsmodels(shell, anes):
    [found] = shell.json("region", anes, FORMULA, "--set", "wald", "--alpha", 0.09)
    box = smf.ols(FORMULA, pd.read_csv(anes)).fit(cov_type="HC0").conf_int(0.03)
    widths = box[1] - box[0]
    assert_allclose([[row["low"], row["high"]] for row in found["projections"]], box)
    assert_allclose(found["diameter"]["value"], np.linalg.norm(widths))
    assert_allclose(found["effective_width"]["value"], widths.prod() ** (1 / 3))
    assert found["hausdorff"]["value"] == pytest.approx(0, abs=1e-12)


def test_each_format_gives_the_measures_with_their_statuses(shell, anes):
    arguments = "region", anes, "selfLR ~ age", "--set", "spn", "--set", "score-ellipsoid"
    fit = sg.Linear.from_formula("selfLR ~ age", pd.read_csv(anes)).fit()
    distance = sg.hausdorff(sg.spn(fit), sg.wald(fit))
    found = shell.json(*arguments)[0]["hausdorff"]
    assert (found["value"], found["status"]) == (distance.value, distance.status)
    rows = pd.read_csv(io.StringIO(shell.run(*arguments, "--format", "csv").out))
    assert list(rows.set) == ["spn"] * 5 + ["score_ellipsoid"] * 5
    assert rows.value[4] == pytest.approx(distance.value, rel=1e-14)
    lines = shell.text(*arguments).splitlines()
    line = next(line for line in lines if "Hausdorff" in line).split()
    assert float(line[4]) == pytest.approx(distance.value, rel=1e-3) and line[-1] == distance.status


def test_a_set_over_crossing_effects_has_its_diameter_and_no_other_size(shell):
    rng, rows = np.random.default_rng(0), np.arange(1200)
    frame = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["x", "y"])
    frame = frame.assign(state=rows // 4, year=rows % 4)
    effects = "--absorb", "state", "--absorb", "year"
    [found] = shell.json("region", frame, "y ~ x", *effects, "--set", "sen")
    [ends] = found["projections"]
    assert found["diameter"]["value"] == pytest.approx(ends["high"] - ends["low"], rel=1e-5)
    assert "hausdorff" not in found and "left out" in found["notes"][-1]


def test_instruments_default_to_anderson_rubin(shell, anes):
    found = shell.json("region", anes, "selfLR ~ age + [PID ~ vote]")
    assert [record["set"] for record in found] == ["anderson_rubin", "wald"]
    [ends] = found[0]["projections"]
    assert found[0]["diameter"]["value"] == pytest.approx(ends["high"] - ends["low"])


def test_an_unbounded_set_is_valid_json(shell, anes):
    [found] = shell.json("region", anes, "selfLR ~ age + I(2 * age)", "--set", "spn")
    assert found["diameter"]["value"] == found["projections"][1]["high"] == "Infinity"


def test_an_infinite_projection_settles_the_other_measures(shell, anes):
    formula = f"{FORMULA} + income"
    [found] = shell.json("region", anes, formula, "--set", "sen")
    fit = sg.Linear.from_formula(formula, pd.read_csv(anes)).fit()
    assert sg.hausdorff(sg.sen(fit), sg.wald(fit)).lower == sg.diameter(sg.sen(fit)).lower == np.inf
    assert found["hausdorff"]["lower"] == found["diameter"]["lower"] == "Infinity"
    assert "center(x)" in found["notes"][0]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_plot(shell, anes, tmp_path, suffix, start):
    data = pd.read_csv(anes).rename(columns={"age": "âge $ y$"})
    picture = tmp_path / f"out.{suffix}"
    flags = "--set", "spn", "--coords", "educ", "âge $ y$", "--plot", picture
    [found] = shell.json("region", data, "selfLR ~ `âge $ y$` + educ", *flags)
    assert [row["name"] for row in found["projections"]] == ["educ", "âge $ y$"]
    assert picture.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--plot", "out.txt"], ".png, .svg or .pdf"),
        (["--plot", "nowhere/out.png"], "no folder"),
        (["--coords", "age", "edu"], "Did you mean 'educ'"),
        (["--coords", "age", "age"], "distinct"),
        (["--set", "box"], "invalid choice"),
        (["--set", "wald", "--orient", "identity"], "--orient belongs"),
    ],
)
def test_refusals(shell, anes, flags, message):
    assert message in shell.error("region", anes, FORMULA, *flags)


def test_three_coordinates_are_drawn_as_a_solid(shell, anes, tmp_path):
    flags = "--set", "spn", "--coords", "age", "educ", "income", "--plot", tmp_path / "out.svg"
    [found] = shell.json("region", anes, f"{FORMULA} + income", *flags)
    assert len(found["projections"]) == 3
    assert "Poly3DCollection" in (tmp_path / "out.svg").read_text()
