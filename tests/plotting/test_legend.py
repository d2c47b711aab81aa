"""Legends are judged by the extents at which things are drawn."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import setgeom as sg
from tests.studies.test_summary import table as study

LABELS = [r"A long name for the set of $\hat\beta_1 + \beta_2$ under a second model", "x" * 60]
LABELS += [f"Set {index}" for index in range(6)]
BOXES = {label: sg.Box([-1 - k] * 3, [1000.0 + k] * 3) for k, label in enumerate(LABELS)}
ROWS = pd.DataFrame({"estimate": [0, 1], "low": -1, "high": 2, "wald_low": 0, "wald_high": 1})
TABLES = dict.fromkeys(LABELS[:4], ROWS)
PANELS = {
    "sets": lambda ax: sg.plot(BOXES, (0, 1), ax, estimate=[0, 0]),
    "intervals": lambda ax: sg.plot_intervals(TABLES, ax),
    "band": lambda ax: sg.plot_band(TABLES, [0, 1], ax),
}


def check(figure, count):
    figure.canvas.draw()
    keys = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    boxes = [key.get_window_extent() for key in keys]
    parts = [ax.bbox for ax in figure.axes]
    parts += [axis.get_tightbbox() for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    assert len(keys) == count
    for index, box in enumerate(boxes):
        assert (box.p0 >= 0).all() and (box.p1 <= figure.bbox.p1).all()
        assert not any(box.fully_overlaps(other) for other in parts + boxes[:index] if other)
    assert min(text.get_size() for key in keys for text in key.get_texts()) > 5
    assert np.min([ax.bbox.size for ax in figure.axes]) > 0.3 * figure.dpi


@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
@pytest.mark.parametrize(("kind", "panels"), [("sets", 2), ("intervals", 1), ("band", 1)])
def test_on_the_users_axes(kind, panels, layout):
    figure, axes = pyplot.subplots(1, panels, figsize=(3.25 * panels, 3), layout=layout)
    for ax in np.ravel(axes):
        PANELS[kind](ax)
    check(figure, panels)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: sg.plot(BOXES, (0, 1)).figure,
        lambda: sg.plot(dict(list(BOXES.items())[:2])).figure,
        lambda: sg.plot_pairs(BOXES, (0, 1)),
        lambda: sg.plot_study(study(count=3).replace({"_b": LABELS[0]})),
    ],
)
def test_a_figure_that_is_resized(draw):
    figure = draw()
    for size in (6.5, 4), (3.25, 3.5):
        figure.set_size_inches(size)
        check(figure, 1)


def test_a_layout_keeps_its_panels_when_the_figure_is_saved():
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(6.5, 3), layout="constrained")
    sg.plot_intervals(ROWS, left, numbers=True)
    sg.plot_band(ROWS, [0, 1], right)
    figure.savefig(io.BytesIO(), format="raw")  # which draws once more, without the engine
    assert min(left.bbox.width, right.bbox.width) > 2 * figure.dpi


def test_a_solid_leaves_its_legend_the_whole_width():
    ax = pyplot.figure(figsize=(3.25, 2.6), layout="constrained").add_subplot(projection="3d")
    sg.plot({"A set with a long name": BOXES["Set 0"]}, (0, 1, 2), ax)
    ax.figure.savefig(io.BytesIO(), format="raw")
    assert "\n" not in ax.get_legend().get_texts()[0].get_text()


def test_rows_of_panels_and_a_removed_legend():
    figure, axes = pyplot.subplots(2, figsize=(3.25, 6))
    for ax in axes:
        PANELS["sets"](ax)
    check(figure, 2)
    axes[0].get_legend().remove()
    figure.tight_layout()
    check(figure, 1)


def check_writing(figure):
    """No two pieces of writing overlap, and all are on the page."""
    figure.canvas.draw()
    texts = [
        text
        for ax in figure.axes
        for text in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts)
        if text.get_text()
    ]
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        low, high = sorted(axis.get_view_interval())
        texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    boxes = [text.get_window_extent() for text in texts]
    for index, box in enumerate(boxes):
        assert (box.p0 >= 0).all() and (box.p1 <= figure.bbox.p1).all(), texts[index]
        assert not any(box.fully_overlaps(other) for other in boxes[:index]), texts[index]


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_two_panels_in_one_column_of_a_journal(layout):
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(3.25, 2.4), layout=layout)
    sg.plot_intervals(ROWS.set_axis(["Intercept", "age"]) / 7, left, scale="row")
    sg.plot(BOXES["Set 0"].labelled("Wald", 0.05), (0, 1), right)
    check_writing(figure)


def test_the_offset_of_a_narrow_axis_keeps_clear_of_its_label():
    figure, (left, _) = pyplot.subplots(1, 2, figsize=(3.25, 2.4), layout="constrained")
    sg.plot(sg.Box([2020.49, 0], [2020.51, 1]), ax=left)
    figure.canvas.draw()
    offset, label = left.xaxis.offsetText, left.xaxis.label
    assert offset.get_text() and offset.get_size() == label.get_size()
    assert not offset.get_window_extent().overlaps(label.get_window_extent())


def test_a_narrow_logarithmic_axis():
    figure = sg.plot_study(study((100, 1000, 100_000), count=3), "covers")
    figure.set_size_inches(2, 2.4)
    check_writing(figure)
