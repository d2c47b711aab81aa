import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import setgeom as sg
from tests.samples import design1

INF = np.inf


def table(**rows):
    columns = ["estimate", "low", "high", "wald_low", "wald_high"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def bars(figure):
    """The two ends of each honest bar."""
    (lines,) = (c for c in figure.axes[0].collections if c.get_label() == "Honest")
    return np.array(lines.get_segments())[..., 0]


def test_a_real_table_with_odd_names(printed):
    names = ["$a$", "_b<c>"]
    found = sg.intervals(sg.Linear(*design1(200, 2), names=names).fit())
    figure = sg.plot_intervals(found)
    assert {*names, found.attrs["title"]} <= set(printed(figure))
    assert bars(figure) == pytest.approx(found[["low", "high"]].to_numpy())


def test_infinite_ends_gaps_and_empty_intervals(printed):
    rows = table(gap=[0, -INF, INF, -1, 1], none=[0, INF, -INF, -1, 1], point=[1, 1, 1, 1, 1])
    rows.attrs["pieces"] = {"gap": ((-INF, -2), (0.5, INF))}
    figure = sg.plot_intervals(rows)
    left, right = figure.axes[0].get_xlim()
    assert bars(figure).tolist() == [[left, -2], [0.5, right], [1, 1]]
    assert {"<", ">"} <= {line.get_marker() for line in figure.axes[0].lines}
    assert {"empty", "(−∞, −2] ∪ [0.5, ∞)"} <= set(printed(figure))


def test_very_different_scales_stay_readable():
    rows = table(big=[1e8, 1e8 - 4, 1e8 + 4, 1e8 - 1, 1e8 + 1], tiny=[0, -2e-9, 3e-9, -1e-9, 1e-9])
    figure = sg.plot_intervals(rows)
    assert (np.ptp(bars(figure), axis=1) > np.ptp(figure.axes[0].get_xlim()) / 2).all()
    assert bars(sg.plot_intervals(rows, scale="common"))[0, 0] == 1e8 - 4


def test_hundreds_of_rows_keep_their_room():
    figure = sg.plot_intervals(table(**{f"x{i}": [0, -2, 2, -1, 1] for i in range(300)}))
    assert len(bars(figure)) == 300 and figure.get_figheight() > 300 * 0.25


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1, 2], "columns"),
        (table(), "1 to 1,000 rows"),
        (table(a=[0, np.nan, 1, 0, 1]), "'low' holds NaN"),
        (table(a=[0, 2, 1, 0, 1]), "low <= high"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(sg.InputError, match=message):
        sg.plot_intervals(given)


def test_an_interval_that_is_not_proved_looks_so(printed):
    rows = table(a=[0, -2, 2, -1, 1], b=[0, -3, 3, -1, 1]).assign(status=["exact", "local"])
    figure = sg.plot_intervals(rows)
    assert {"[−2, 2]", "[−3, 3] (local)"} <= set(printed(figure))
    (lines,) = (c for c in figure.axes[0].collections if c.get_label() == "Honest")
    assert [dashes is None for _, dashes in lines.get_linestyle()] == [True, False]


def test_a_control_character_is_spelled_out(printed):
    assert r"a\x01b" in printed(sg.plot_intervals(table(**{"a\x01b": [0, -2, 2, -1, 1]})))


def drawn(ax, label):
    (lines,) = (c for c in ax.collections if c.get_label() == label)
    return np.array(lines.get_segments())


def test_several_tables_share_their_rows():
    first, second = table(a=[0, -1, 1, 0, 0], b=[1, 0, 2, 1, 1]), table(b=[2, 1, 3, 2, 2])
    ax = Figure().subplots()
    assert sg.plot_intervals({"one": first, "two": second}, ax, labels={"b": "B"}) is ax.figure
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "B"]
    assert drawn(ax, "one")[1] == pytest.approx(np.array([[0, 0.8], [2, 0.8]]))
    assert drawn(ax, "two")[0] == pytest.approx(np.array([[1, 1.2], [3, 1.2]]))


@pytest.mark.parametrize(
    ("pattern", "levels", "time", "omitted"),
    [
        ("C(t)[T.{}]", [-3, -2, 0, 1], True, -1),
        ("d:C(t)[T.{}.0]", [2002, 2004, 2006], True, 2000),
        ("C(t, contr.treatment(base=3))[T.{}]:d", [0, 1, 2], "C(t,", 3),
        ("lag {}", [-2, 0], {"lag -2": -2, "lag 0": 0}, -1),
    ],
)
def test_an_event_study_lies_along_time(pattern, levels, time, omitted):
    rows = table(age=[9, 8, 10, 8, 10], **{pattern.format(t): [1, 0, 2, 1, 1] for t in levels})
    (ax,) = sg.plot_intervals(rows, time=time, wald=False).axes
    assert drawn(ax, "Honest").tolist() == [[[t, 0], [t, 2]] for t in levels]
    (zero,) = (line for line in ax.lines if line.get_label() == "Omitted period")
    assert zero.get_xydata().tolist() == [[omitted, 0]]


def test_a_time_that_is_unclear_is_refused():
    rows = table(**{f"{term}[T.{t}]": [1, 0, 2, 1, 1] for term in ("t", "d:t") for t in (1, 2, 7)})
    for time, message in (True, "one of the terms"), ("t", "omitted"), ([1], "time"):
        with pytest.raises(sg.InputError, match=message):
            sg.plot_intervals(rows, time=time)


def test_a_band_shows_gaps_infinite_ends_and_doubts(printed):
    rows = table(**{str(x): [x, x - 2, x + 2.0, x - 1, x + 1] for x in range(6)})
    rows.loc["5", "high"], rows["status"] = INF, ["local"] + ["exact"] * 5
    rows.attrs["pieces"] = {"2": ((0, 1), (3, 4))}
    ax = sg.plot_band(rows[::-1], pd.Series(range(6), rows.index, name="$x$"))
    paths = [path for shade in ax.collections for path in shade.get_paths()]
    points = (0.5, 2), (2, 0.5), (4.9, 6.3), (2, 2), (0.5, 3)
    assert [any(p.contains_point(at) for p in paths) for at in points] == [1, 1, 1, 0, 0]
    assert {"$x$", "Honest", "Wald", "Not exact: local"} <= set(printed(ax.figure))
    assert [line.get_xdata().tolist() for line in ax.lines if line.get_marker() == "^"] == [[5]]
    with pytest.raises(sg.InputError, match="several estimates"):
        sg.plot_band(rows, [0, 1, 2] * 2)
