import dataclasses
from math import inf

import pytest

import setgeom as sg


def test_a_union_merges_and_prints():
    union = sg.Interval.union([(0.0521, 1), (-inf, -0.678), (0.5, inf)])
    assert union.pieces == ((-inf, -0.678), (0.0521, inf))
    assert str(union) == "(-inf, -0.678] ∪ [0.0521, inf)"
    assert (0 in union, 1 in union, tuple(union), union.width) == (False, True, (-inf, inf), inf)


def test_a_union_takes_ends_of_any_size_but_only_in_pairs():
    assert sg.Interval.union([(-1e70, 1e70)]).width == 2e70
    with pytest.raises(sg.InputError, match="a piece"):
        sg.Interval.union([(1, 2, 3)])


def test_close_ends_print_apart():
    assert str(sg.Interval(1e8 - 1, 1e8 + 1)) == "[99999999, 100000001]"
    assert str(sg.Interval(999, 1001)) == "[999, 1001]"
    bracket = sg.Bracket(1e8, 1e8 + 1, 1e8, sg.Status.BOUNDED)
    assert str(bracket) == "100000000 (bounded: 100000000 to 100000001)"


def test_a_doubt_is_printed_with_the_number():
    found = sg.Interval(-1, 2, status=sg.Status.LOCAL)
    assert (str(found), f"{found:.1f}") == ("[-1, 2] (local)", "[-1.0, 2.0] (local)")
    assert repr(found) == "Interval([-1, 2], local)"
    assert str(sg.Interval.union([found, (3, 4)])) == "[-1, 2] ∪ [3, 4] (local)"
    assert f"{sg.Bracket(1, inf, 1, sg.Status.LOCAL):.1f}" == "1.0 (local: 1.0 to inf)"


def test_the_empty_interval():
    empty = sg.Interval.union([])
    assert (empty.is_empty, empty.width, empty.pieces, 0 in empty) == (True, 0, (), False)


def test_intervals_are_checked_and_frozen():
    with pytest.raises(sg.InputError, match="low <= high"):
        sg.Interval(1, 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        sg.Interval(0, 1).low = 2


def test_a_status_is_one_of_the_four():
    assert sg.Interval(1, 2, status="local").status is sg.Status.LOCAL
    with pytest.raises(sg.InputError, match="status must be one of 'exact'"):
        sg.Interval(1, 2, status="x")
    with pytest.raises(sg.InputError, match="status must be one of 'exact'"):
        sg.Bracket(1, 2, 1, "x")
