import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import setgeom as sg


def table(sizes=(100, 400, 1600), count=41, seed=0):
    """Widths that shrink as 1/√n for one method, and as 1/n for the other."""
    rng = np.random.default_rng(seed)
    levels = [sizes, ["a $1$", "_b"], range(count)]
    rows = pd.MultiIndex.from_product(levels, names=["n", "method", "replication"])
    rows = rows.to_frame(index=False)
    rate = np.where(rows["method"] == "_b", -1, -0.5)
    width = rows["n"] ** rate * rng.lognormal(0, 0.3, len(rows))
    status = np.where(rows["replication"] < 10, "bounded", "exact")
    width[rows["replication"] == 0] = np.inf
    bounds = {"width_lower": width, "width_upper": 1.1 * width, "width_status": status}
    return rows.assign(covers=rng.random(len(rows)) < 0.8, width=width, **bounds, error=None)


def test_shares_and_medians_agree_with_scipy():
    rows = table()
    found, cell = sg.summarize(rows).iloc[3], rows.query("n == 400 and method == '_b'")
    assert list(found[:4]) == [400, "_b", 41, 0]
    wilson = stats.binomtest(cell["covers"].sum(), 41).proportion_ci(method="wilson")
    expected = [cell["covers"].mean(), stats.sem(cell["covers"], ddof=0), *wilson]
    assert list(found["coverage":"coverage_high"]) == pytest.approx(expected)
    interval = stats.quantile_test(cell["width"].to_numpy()).confidence_interval()
    expected = [cell["width"].median(), *interval, 1 / 41]
    assert list(found["width_median":"width_unbounded"]) == pytest.approx(expected)
    assert found["width_upper"] == pytest.approx(1.1 * found["width_lower"])
    assert list(found["width_exact":"width_sampled"]) == pytest.approx([31 / 41, 10 / 41, 0, 0])


def test_the_rate_is_found_and_its_error_is_true():
    found = pd.concat([sg.summarize(table(seed=seed)).iloc[:2] for seed in range(40)])
    scores = (found["width_rate"] - np.tile([-0.5, -1], 40)) / found["width_rate_se"]
    assert found["width_rate_se"].max() < 0.1
    assert abs(scores.mean()) < 0.35 and 0.7 < scores.std() < 1.3


def test_a_rate_needs_two_sizes_with_finite_medians():
    assert "width_rate" not in sg.summarize(table(sizes=[100]))
    summary = sg.summarize(table().assign(width=np.inf))
    assert summary["width_rate"].isna().all() and (summary["width_unbounded"] == 1).all()


def test_rows_may_come_back_from_a_csv_file():
    rows = table()
    copy = pd.read_csv(io.StringIO(rows.to_csv(index=False)))
    pd.testing.assert_frame_equal(sg.summarize(copy), sg.summarize(rows))


@pytest.mark.parametrize("rows", [None, pd.DataFrame({"a": [1]}), table()[:0]])
def test_other_tables_are_refused(rows):
    with pytest.raises(sg.InputError, match="rows"):
        sg.summarize(rows)


def test_the_figure_shows_the_summary_and_keeps_labels_as_text():
    rows = table()
    rows.loc[rows["n"] == 1600, "width"] = np.inf
    rows.attrs["alpha"] = 0.1
    summary, figure = sg.summarize(rows), sg.plot_study(rows, ["covers", "width", "width_exact"])
    figure.canvas.draw()
    pyplot.close(figure)
    coverage, width, exact = figure.axes
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["a $1$", "_b", "Nominal 0.9"]
    assert list(coverage.lines[1].get_ydata()) == list(summary["coverage"][1::2])
    bars = np.array(coverage.collections[0].get_segments())[:, :, 1]
    np.testing.assert_allclose(bars, summary[["coverage_low", "coverage_high"]][::2])
    assert [text.get_text() for text in width.texts].count("∞") == 2
    assert list(exact.lines[0].get_ydata()) == [31 / 41] * 3


def test_other_grid_columns_make_panels_up_to_a_limit():
    rows = table(count=3)
    rows = pd.concat(
        [pd.concat([pd.DataFrame({"kind": [k] * len(rows)}), rows], axis=1) for k in "xy"]
    )
    figure = sg.plot_study(rows, x="kind")
    pyplot.close(figure)
    assert [ax.get_title() for ax in figure.axes] == ["n = 100", "n = 400", "n = 1600", "", "", ""]
    with pytest.raises(sg.InputError, match="panels"):
        sg.plot_study(table(range(1, 50), count=1), x="method")
    with pytest.raises(sg.InputError, match="must be one of"):
        sg.plot_study(rows, "volume")
