"""Functions, joint tests, predictions and effects, on the command line as in Python."""

import pandas as pd
import pytest

import setgeom as sg

FORMULA = "selfLR ~ age + I(age**2) + educ + C(vote)"
ENDS = ["low", "high"]


@pytest.fixture
def fit(anes):
    return sg.Linear.from_formula(FORMULA, pd.read_csv(anes)).fit()


def test_functions_together_with_p_values(shell, anes, fit):
    wanted = ["-educ/C(vote)[T.1]", "exp(educ) - 1"]
    words = [anes, FORMULA, "--contrast", wanted[0], "--contrast", wanted[1], "--simultaneous"]
    table = shell.intervals(*words, "--pvalues")[[*ENDS, "pvalue"]]
    expected = sg.intervals(fit, wanted, simultaneous=True, pvalues=True)[table.columns]
    assert table.to_numpy() == pytest.approx(expected.to_numpy())
    text = shell.text("intervals", *words, "--pvalues")
    assert "simultaneous" in text and "pvalue" in text


def test_a_joint_test(shell, anes, fit):
    words = ["test", anes, FORMULA, "--contrast", "age", "--contrast", "educ"]
    (found,) = shell.json(*words, "--value", 0, "--value", "-1e-1", "--method", "sen")
    assert found["pvalue"] == pytest.approx(
        sg.pvalue(fit, [0, -0.1], ["age", "educ"], method="sen")
    )
    assert "age = 0, educ = 0" in shell.text(*words)
    assert "once for each" in shell.error(*words, *["--value", 1] * 3)


def test_a_band_from_a_file(shell, anes, fit, tmp_path):
    new, picture = pd.DataFrame({"age": [20, 40, 60], "educ": 4, "vote": 1}), tmp_path / "band.svg"
    records = shell.json("predict", anes, FORMULA, new, "--simultaneous", "--plot", picture)
    table = pd.DataFrame(records).set_index("name")
    expected = sg.predict(fit, new, simultaneous=True)[ENDS].to_numpy()
    assert table[ENDS].to_numpy() == pytest.approx(expected) and table.index[0] == "age=20"
    assert picture.stat().st_size
    assert "unseen level 7 at line 2" in shell.error("predict", anes, FORMULA, new.assign(vote=7))
    assert "unknown column 'educ'" in shell.error("predict", anes, FORMULA, new[["age", "vote"]])


def test_average_effects(shell, anes, fit):
    table = pd.DataFrame(shell.json("effects", anes, FORMULA)).set_index("name")
    assert list(table.index) == ["age", "educ", "vote"]
    assert table[ENDS].to_numpy() == pytest.approx(sg.average_effects(fit)[ENDS].to_numpy())
