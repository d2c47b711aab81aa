import pandas as pd
import pytest

import setgeom as sg
from setgeom.quantities.reading import direction

NAMES = ("a", "ab", "a - ab", "C(g)[T.b]", "âge moyen", "2")


@pytest.mark.parametrize(
    "contrast, weights",
    [
        ("a - 2*ab", {"a": 1, "ab": -2}),
        ("a - ab", {"a - ab": 1}),
        ("`a` - `ab`", {"a": 1, "ab": -1}),
        ("-(a + ab)/2 + 1e-1*a", {"a": -0.4, "ab": -0.5}),
        ("C(g)[T.b] - âge moyen", {"C(g)[T.b]": 1, "âge moyen": -1}),
        ("2*`2` + a*3", {"2": 2, "a": 3}),
        ({"ab": 2}, {"ab": 2}),
        (pd.Series({"ab": 2, "a": 1}), {"a": 1, "ab": 2}),
    ],
)
def test_contrasts(contrast, weights):
    assert direction(contrast, NAMES, 6) == pytest.approx([weights.get(n, 0) for n in NAMES])


@pytest.mark.parametrize("text", ["a * ab", "a + 1", "3", "", "a /", "a ** 2", "a(ab)"])
def test_what_is_not_linear_is_refused(text):
    with pytest.raises(sg.InputError, match="linear combination"):
        direction(text, NAMES, 6)


def test_a_division_by_zero_is_refused():
    with pytest.raises(sg.InputError, match="undefined"):
        direction("a / 0", NAMES, 6)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(sg.InputError, match="unknown name 'abb'.*Did you mean 'ab'"):
        direction("a - abb", NAMES, 6)
