from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import setgeom as sg
from tests.samples import design1

ODD = ["$a_1$", r"_<b>$\bad{$"]
DISC = sg.Ellipsoid([0, 0], np.eye(2))
BALL = sg.Ellipsoid([0, 0, 0], np.eye(3), names=["a", "b", "c"])
HOLLOW = BALL & sg.Quadric(-np.eye(3), [0, 0, 0], 0.25)
HOLLOW4 = sg.Box([-1] * 4, [1] * 4) & sg.Quadric(-np.eye(4), [0] * 4, 0.25)


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def line(ax, start):
    return next(line for line in ax.lines if line.get_label().startswith(start))


def test_names_stay_plain_text_and_labels_may_hold_mathematics(printed):
    region = sg.Ellipsoid([0, 0], np.eye(2), names=ODD)
    sets = {r"$\beta$": region, r"_$\worse{$": region.labelled("unused")}
    for figure in sg.plot(sets).figure, sg.plot_pairs(sets):
        assert {*ODD, r"_$\worse{$", "β"} <= set(printed(figure))
    assert {"γ", ODD[1]} <= set(printed(sg.plot(region, labels={ODD[0]: r"$\gamma$"}).figure))
    assert "δ" in printed(sg.plot(region.labelled(r"$\delta$")).figure)


@pytest.mark.parametrize(
    ("region", "coords", "title"),
    [
        (DISC, None, "The set"),
        (DISC.labelled("Disc", 0.1), None, "90% confidence set"),
        (BALL, ("c", "a"), "Projection"),
        (HOLLOW, (0, 1), "Projection"),
        (sg.marginal(HOLLOW, [0, 1]), None, "Projection"),
        (HOLLOW4, (0, 1), "Convex hull of projection"),
        (HOLLOW4, (0, 1, 2), "Convex hull of projection"),
        (sg.section(HOLLOW, {"b": 0}), None, "Slice"),
    ],
)
def test_the_title_says_what_is_shown(region, coords, title):
    assert sg.plot(region, coords).get_title() == title


def test_the_legend_says_so_where_the_sets_differ():
    ax = sg.plot({"A": sg.Box([0] * 4, [1] * 4, names=list("abcd")), "B": HOLLOW4}, ("c", "a"))
    assert entries(ax) == ["A (projection)", "B (convex hull of projection)"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")


def test_a_cut_edge_has_no_outline():
    ax = sg.plot({"Disc": DISC}, window=(0, -2, 2, 2))
    outline = line(ax, "Disc").get_xydata()
    middles = (outline[1:] + outline[:-1]) / 2
    assert np.nanmin(np.hypot(*middles.T)) > 0.99
    assert entries(ax) == ["Disc (clipped)"] and ax.get_xlim() == (0, 2)
    assert [mark.get_marker() for mark in ax.lines].count("<") == 1


def test_a_hole_is_not_shaded():
    ax = sg.plot(sg.section(HOLLOW, {"b": 0}))
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    hole, ring = (pixels[int(y), int(x)] for x, y in ax.transData.transform([(0, 0), (0.75, 0)]))
    assert hole.min() == 255 > ring.min()


def test_degenerate_sets_are_drawn(printed):
    sets = {
        "none": sg.Box([1, 1], [0, 0]),
        "point": sg.Box([5, 5], [5, 5]),
        "segment": sg.Box([0, 0], [1, 0]),
        "half": sg.Polyhedron([[1, 0]], [20]),
    }
    for label, region in sets.items():
        assert any(text.startswith(label) for text in printed(sg.plot({label: region}).figure))
    ax = sg.plot(sets)
    assert entries(ax) == ["none (empty)", "point", "segment", "half (unbounded)"]
    assert ax.get_xlim()[0] < 0 and ax.get_xlim()[1] > 5


def test_a_second_call_adds_to_the_users_axes():
    ax = Figure().subplots()
    sg.plot({"A": DISC}, ax=ax, estimate=[0, 0])
    assert sg.plot({"B": DISC + 5}, ax=ax) is ax
    assert entries(ax) == ["A", "Estimate", "B"]
    assert line(ax, "A").get_color() != line(ax, "B").get_color()
    assert ax.get_xlim()[0] < -1 and ax.get_xlim()[1] > 6
    assert not pyplot.get_fignums()


def test_marks_and_witnesses():
    region = sg.Ellipsoid([0, 0, 0], np.diag([1, 1, 9]), names=["a", "b", "c"])
    ax = sg.plot(region, ("c", "a"), estimate=[1, 2, 3], truth=[7, 8], diameter=True, contrast="a")
    assert line(ax, "Estimate").get_xydata().tolist() == [[3, 1]]
    assert line(ax, "True").get_xydata().tolist() == [[7, 8]] and ax.get_ylim()[1] > 8
    assert np.abs(line(ax, "Diameter").get_xydata()) == pytest.approx(np.array([[3, 0], [3, 0]]))
    assert line(ax, "a on").get_xydata() == pytest.approx(np.array([[0, -1], [0, 1]]))


def test_a_corner_plot_shares_each_coordinates_range():
    figure = sg.plot_pairs([sg.Box([0, 10, 100], [1, 20, 300]), sg.Polyhedron([[0, 1, 0]], [15])])
    panels = {
        (ax.get_subplotspec().rowspan[0], ax.get_subplotspec().colspan[0]): ax for ax in figure.axes
    }
    assert len(panels) == 6
    assert panels[1, 0].get_ylim() == panels[2, 1].get_xlim() == panels[1, 1].get_xlim()
    assert panels[2, 0].get_ylim() == pytest.approx((100, 300), abs=20)


def test_notebook_views():
    svg = sg.Ellipsoid([0, 0], np.eye(2), names=ODD)._repr_svg_()
    assert ElementTree.fromstring(svg).tag.endswith("svg") and "<b>" not in svg
    assert BALL._repr_svg_() is None and not pyplot.get_fignums()
    html = sg.Linear(*design1(50, 2), names=ODD).fit()._repr_html_()
    assert set(ODD) <= set(ElementTree.fromstring(html).itertext())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sg.plot({}), "give a set"),
        (lambda: sg.plot({"a": 1}), "give a set"),
        (lambda: sg.plot(sg.Box([0] * 4, [1] * 4)), "choose two or three"),
        (lambda: sg.plot(BALL, ax=Figure().subplots()), 'projection="3d"'),
        (lambda: sg.plot(DISC, colors="no colour"), "colors must be"),
        (lambda: sg.plot(DISC, fill=2), "fill must be"),
        (lambda: sg.plot(DISC, legend="nowhere"), "legend must be"),
        (lambda: sg.plot(DISC, labels=["x"]), "labels must be"),
        (lambda: sg.plot(BALL, ("a", "z")), "unknown name"),
        (lambda: sg.plot([BALL, DISC], (0, 1)), "dimensions"),
        (lambda: sg.plot(DISC, estimate=[1, 2, 3]), "2 coordinates"),
        (lambda: sg.plot(DISC, points=[[0, 0]]), "map labels to points"),
        (lambda: sg.plot(DISC, contrast="z"), "unknown name"),
        (lambda: sg.plot_pairs(sg.Box([0] * 13, [1] * 13)), "2 to 12"),
    ],
)
def test_bad_input_leaves_no_figure(call, message):
    with pytest.raises(sg.InputError, match=message):
        call()
    assert not pyplot.get_fignums()


def test_a_label_has_one_colour_in_every_panel():
    left, right = Figure().subplots(1, 2)
    sg.plot({"A": DISC, "B": DISC + 1}, ax=left, colors={"A": "purple"}, fill=False, legend=False)
    sg.plot({"C": DISC, "B": DISC + 1, "A": DISC + 2}, ax=right, legend="upper left")
    colors = [line(right, label).get_color() for label in "ABC"]
    assert colors[:2] == ["purple", line(left, "B").get_color()] and len(set(colors)) == 3
    assert not left.patches and right.patches and left.get_legend() is None


def test_a_solid_is_drawn_in_three_dimensions():
    sets = {"hollow": HOLLOW, "half": sg.Polyhedron([[0, 0, 1]], [0]), "flat": 0 * BALL}
    ax = sg.plot(sets | {"none": sg.Box([1] * 3, [0] * 3)}, ("c", "a", "b"), estimate=[0, 0, 0])
    ax.figure.canvas.draw()
    assert (ax.name, ax.get_zlabel(), len(ax.collections)) == ("3d", "b", 3)
    assert entries(ax) == ["hollow", "half (unbounded)", "flat", "none (empty)", "Estimate"]


def test_an_extent_that_is_not_proved_is_marked(printed):
    class Squircle(sg.Set):
        def excess(self, points):
            return (points**4).sum(axis=1, keepdims=True) - 1

    sets = {"searched": Squircle(2), "proved": sg.Ellipsoid([0, 0], np.eye(2))}
    legend = {"searched (extent not proved: local)", "proved"}
    assert legend <= set(printed(sg.plot(sets).figure))
    assert legend | {"local"} <= set(printed(sg.plot_pairs(sets)))
