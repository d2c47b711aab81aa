import numpy as np
import pytest

import setgeom as sg
from setgeom.inference.merging import majority, resplit
from tests.instruments import clustered, instrumented
from tests.samples import skewed

INF = np.inf


@pytest.mark.parametrize(
    ("votes", "pieces"),
    [
        ([[(0, 2)], [(1, 3)]], [(1, 2)]),
        ([[(0, 1)], [(1, 2)]], [(1, 1)]),
        ([[(0, 1)], [(2, 3)]], []),
        ([[(0, 1)], [(2, 3)], [(-INF, INF)]], [(0, 1), (2, 3)]),
        ([[(-INF, 0), (2, INF)], [], [(-1, INF)]], [(-1, 0), (2, INF)]),
    ],
)
def test_the_vote_needs_more_than_half(votes, pieces):
    merged = majority([sg.Interval.union(vote) for vote in votes], 1e-6)
    assert list(merged.pieces) == pieces and merged.status == "exact"


def test_bounds_and_status_follow_the_deciding_votes():
    loose = sg.Interval(-9, 9, inner=(-3, 3), status=sg.Status.BOUNDED)
    assert majority([loose, sg.Interval(0, 1), sg.Interval(0, 2)], 1e-6).status == "exact"
    merged = majority([loose, sg.Interval(0, 1), sg.Interval(0, 5)], 1e-6)
    assert (tuple(merged), merged.inner, merged.status) == ((0, 5), (0, 3), "bounded")
    local = sg.Interval(0, 1, status=sg.Status.LOCAL)
    assert majority([local, sg.Interval(0, 2), sg.Interval(0, 3)], 1e-6).status == "local"


def test_merging_counts_intervals_at_half_the_level():
    model = sg.Linear(*skewed(300, 3))
    merged = sg.interval(model.fit(0.3), "x1", 0.1, splits=5)
    fits = list(resplit(model.fit(0.3), 5))
    assert len({fit.pilot_mask.tobytes() for fit in fits}) == 5
    assert {fit.pilot_mask.sum() for fit in fits} == {90}
    ends = np.array([tuple(sg.interval(fit, "x1", 0.05, method="sen")) for fit in fits])
    assert tuple(merged) == pytest.approx(np.median(ends, axis=0))
    assert [witness[1] for witness in merged.witnesses] == pytest.approx(merged.inner)

    table = sg.intervals(model.fit(0.3), alpha=0.1, splits=5)
    assert (table.low["x1"], table.high["x1"]) == pytest.approx(tuple(merged))
    assert "90% intervals" in table.attrs["title"] and "5 splits" in table.attrs["title"]
    assert sg.interval(model.fit(0.3, rng=1), "x1", 0.1, splits=5) != merged


def test_each_split_keeps_clusters_and_the_estimator():
    X, y, labels = clustered(30, 4)
    seen = []

    def estimator(X, y):
        seen.append(len(y))
        return np.ones(2)

    fit = sg.Linear(X, y, clusters=labels).fit(1 / 3, estimator=estimator)
    sg.interval(fit, "x1", splits=3)
    assert seen == [40] * 3
    assert all(set(f.pilot_mask.reshape(30, 4).sum(axis=1)) == {0, 4} for f in resplit(fit, 3))


def test_contrasts_may_come_from_a_generator():
    table = sg.intervals(sg.Linear(*skewed(100, 2)).fit(), iter(["x1", "x0 - x1"]), splits=3)
    assert table.index.tolist() == ["x1", "x0 - x1"]


def test_a_note_says_in_how_many_splits_it_arose():
    X, y = skewed(200, 2)
    fit = sg.Linear(np.column_stack([X, np.arange(200) < 2]), y).fit()
    notes = sg.interval(fit, "x2", splits=9).notes
    assert notes and all(" of 9 splits, " in note for note in notes)


@pytest.mark.parametrize("splits", [0, -1, 2.0, True, "3", 10**6])
def test_a_bad_count_is_refused(splits):
    with pytest.raises(sg.InputError, match="splits must be an integer"):
        sg.interval(sg.Linear(*skewed(50, 2)).fit(), "x1", splits=splits)


def test_what_does_not_split_is_refused():
    model = sg.IV(*instrumented())
    for method in None, "wald":
        with pytest.raises(sg.InputError, match="no splits to merge"):
            sg.intervals(model.fit(), method=method, splits=3)
    with pytest.raises(sg.InputError, match="needs a split"):
        sg.intervals(model.fit(pilot=0), method="sen", splits=3)
    assert 1 in sg.interval(model.fit(), "x0", method="wald", rows="evaluation", splits=3)


def test_a_split_with_separation_rules_nothing_out():
    row = np.arange(120)
    fit = sg.GLM(np.column_stack([row >= 0, row < 8]), row % 2).fit(row % 4 < 2)
    found = sg.interval(fit, "x0", splits=9)
    assert 0 in found and found.width < np.inf
    assert any(" of 9 splits, separation in the " in note for note in found.notes)
