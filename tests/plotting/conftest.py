import io
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def settings_are_left_alone():
    before = dict(matplotlib.rcParams)
    yield
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == before


@pytest.fixture
def printed():
    """The strings that a figure prints. Mathematics comes out as its symbols."""

    def strings(figure):
        svg = io.StringIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg, format="svg")
        nodes = ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
        return ["".join(map(str.strip, node.itertext())) for node in nodes]

    return strings
