import importlib
import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import setgeom as sg

METHODS = {"Wald": sg.wald, "SpN": partial(sg.spn, critical="sidak")}


def run(**options):
    defaults = {
        "design": sg.designs.gaussian,
        "grid": {"n": [40, 80], "d": [2]},
        "methods": METHODS,
        "measures": ["covers", "width"],
        "replications": 4,
    }
    return sg.study(**{**defaults, **options})


def test_there_is_one_row_for_each_point_method_and_replication():
    rows = run()
    assert list(rows.columns) == [
        *("n", "d", "method", "replication", "covers"),
        *("width", "width_lower", "width_upper", "width_status", "error"),
    ]
    keys = list(rows[["n", "method", "replication"]].itertuples(index=False, name=None))
    assert keys == list(itertools.product([40, 80], METHODS, range(4)))
    assert rows["covers"].dtype == bool and rows["error"].isna().all()
    assert rows["width"].is_unique and (rows["width_status"] == "exact").all()


def test_a_stream_depends_on_the_values_of_its_point_and_not_on_its_place():
    small = run(grid={"n": [80], "d": [2]}, replications=2)
    large = run(grid={"d": np.array([3, 2]), "n": [50, 80, 40]}, methods={"SpN": METHODS["SpN"]})
    shared = large.query("n == 80 and d == 2 and replication < 2")
    assert list(shared["width"]) == list(small.query("method == 'SpN'")["width"])
    assert not set(run(rng=1)["width"]) & set(run(rng=2)["width"])


def test_points_may_be_listed_and_hold_text_none_and_tuples():
    seen = []

    def design(rng, label, shape):
        seen.append((label, shape))
        return sg.designs.gaussian(rng, *shape)

    points = [{"label": "NA", "shape": (30, 2)}, {"shape": (40, 1), "label": None}]
    rows = run(design=design, grid=[*points, points[0]], replications=lambda label, shape: shape[1])
    assert seen == [("NA", (30, 2)), ("NA", (30, 2)), (None, (40, 1))]
    assert list(sg.summarize(rows)["replications"]) == [2, 2, 1, 1]


def test_methods_share_one_fit_and_get_the_level_and_the_split():
    calls = []

    def method(fit, alpha):
        calls.append((fit, alpha))
        return sg.wald(fit, alpha)

    run(methods={"a": method, "b": method}, grid={"n": 40, "d": 2}, alpha=0.2, pilot=0.25)
    assert [calls[k][0] is calls[k + 1][0] for k in range(3)] == [True, False, True]
    assert {(fit.counts, alpha) for fit, alpha in calls} == {((10, 30), 0.2)}


def test_the_measures_of_a_box_have_their_closed_forms():
    def box(fit, alpha):
        wald = sg.wald(fit, alpha)
        return sg.Box(wald.low - [0, 0.5], wald.high)

    def sides(region):
        return region.high - region.low

    own = {
        "longest": lambda s: sides(s).max(),
        "across": lambda s: np.hypot(*sides(s)),
        "mean": lambda s: sides(s).prod() ** 0.5,
        "holds": lambda s, truth: bool(((s.low <= truth) & (truth <= s.high)).all()),
    }
    named = ["covers", "width", "diameter", "effective_width", "hausdorff", "seconds"]
    rows = run(methods=[box], measures={**dict(zip(named, named, strict=True)), **own}, alpha=0.6)
    assert rows["error"].isna().all() and (rows["seconds"] > 0).all()
    assert list(rows["covers"]) == list(rows["holds"]) and 0 < rows["covers"].mean() < 1
    np.testing.assert_allclose(
        rows[["width", "diameter", "effective_width"]], rows[["longest", "across", "mean"]]
    )
    np.testing.assert_allclose(rows["hausdorff"], 0.5, rtol=1e-5)


def test_a_contrast_gives_intervals_whose_bounds_and_gaps_are_kept():
    def pieces(fit, contrast, alpha):
        assert list(contrast) == [0.5] * 4
        return sg.Interval.union([(0, 0.9), (1.1, 3)])

    def loose(fit, contrast, alpha):
        return sg.Interval(0, 2, inner=(0.25, 1.5), status=sg.Status.BOUNDED)

    rows = run(
        grid={"n": 40, "d": 4},
        methods={"gap": pieces, "loose": loose, "Wald": partial(sg.interval, method="wald")},
        measures=["covers", "width", "effective_width", "hausdorff"],
        contrast=sg.designs.diagonal,
        replications=1,
    ).set_index("method")
    assert list(rows.loc["gap", ["covers", "width"]]) == [False, 3]
    assert rows.loc["gap", "effective_width"] == pytest.approx(2.8)
    assert list(rows.loc["loose", "covers":"width_status"]) == [True, 2, 1.25, 2, "bounded"]
    assert rows.loc["Wald", "hausdorff"] == 0
    distance, lower, upper, status = rows.loc["loose", "hausdorff":"hausdorff_status"]
    assert status == "bounded" and lower < distance == pytest.approx(upper - 0.5)


def test_a_set_for_some_coefficients_is_judged_on_those():
    def second(fit, alpha):
        return sg.Box([0.7], [0.71], names=["x1"])

    rows = run(methods=[second], measures=["covers", "hausdorff"])
    assert rows["covers"].all() and rows["error"].isna().all()


def test_failures_are_recorded_and_spoil_nothing_else():
    def fragile(fit, alpha):
        if fit.estimate[0] > 0.5**0.5:
            raise ZeroDivisionError("too high")
        return sg.wald(fit, alpha)

    rows = run(
        grid={"n": [1, 40], "d": 2},
        methods={"fragile": fragile, "Wald": sg.wald},
        measures={"covers": "covers", "nothing": lambda s: np.nan if s.low[0] > 0.4 else 1.0},
        replications=20,
    )
    assert (
        rows.query("n == 1")["error"].str.startswith("data: InputError: 1 rows are too few").all()
    )
    broken = rows["error"] == "method: ZeroDivisionError: too high"
    assert 0 < broken.sum() < 20 and rows.loc[broken, "covers"].isna().all()
    wald = rows.query("n == 40 and method == 'Wald'")
    assert wald["covers"].notna().all() and 0 < wald["nothing"].count() < 20
    assert list(wald["error"].notna()) == list(wald["nothing"].isna())
    summary = sg.summarize(rows)
    assert list(summary["replications"]) == [20] * 4
    assert summary["failures"].sum() == rows["error"].count()
    assert list(summary["coverage"].isna()) == [True, True, False, False]


def test_a_study_in_which_everything_fails_still_has_a_summary():
    summary = sg.summarize(run(design=lambda rng, n, d: None))
    assert list(summary["failures"]) == [4] * 4
    assert summary[["coverage", "width_median"]].isna().all(axis=None)


def test_two_workers_give_the_same_bits():
    options = {"replications": 30, "methods": {"own": lambda fit, alpha: sg.spn(fit, alpha)}}
    assert_frame_equal(run(n_jobs=2, **options), run(**options), check_exact=True)


class Unloadable:
    """A design whose code the workers do not have."""

    def __call__(self, rng, n, d):
        return sg.designs.gaussian(rng, n, d)

    def __reduce__(self):
        return importlib.import_module, ("a_module_that_is_not_installed",)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    # Without a port of its own, the scheduler's status server would ask for Dask's usual one.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    place = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster:
        yield cluster


def test_a_dask_cluster_gives_the_same_bits(cluster, tmp_path):
    with cluster.get_client() as client:
        assert_frame_equal(run(client=client), run(), check_exact=True)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert sum(tasks.values()) >= 2
    rows = run(scheduler=cluster.scheduler_address, out=tmp_path)
    assert_frame_equal(rows, run(), check_exact=True)
    assert len(pd.read_parquet(tmp_path / "rows.parquet")) == len(rows)


def test_a_task_that_the_cluster_cannot_load_ends_the_study(cluster):
    with pytest.raises(sg.SetgeomError, match="workers failed.*deserialization"):
        run(design=Unloadable(), scheduler=cluster.scheduler_address)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"n": range(10**12), "d": [2]}}, "limit of 100,000"),
        ({"grid": {"n": range(1000), "d": range(1000)}}, "limit of 100,000"),
        ({"replications": 10**9}, "limit of 10,000,000"),
        ({"grid": {"n": [], "d": [2]}}, "grid is empty"),
        ({"grid": [40, 80]}, "must map names"),
        ({"grid": [{"n": 40, "d": 2}, {"n": 40}]}, "differ in their names"),
        ({"grid": {"n": [40], "d": [len]}}, "must be numbers"),
        ({"grid": {"N": [40], "d": [2]}}, "design cannot be called"),
        ({"grid": {"method": [1]}}, "called 'method'"),
        ({"grid": {"n": [40], "d": [2], "rng": [1]}}, "entry 'rng'"),
        ({"measures": ["volume"]}, "must be one of"),
        ({"measures": []}, "at least one measure"),
        ({"measures": [lambda s: 0, lambda s: 1]}, "two columns"),
        ({"measures": [lambda s, other: 0]}, "cannot be called"),
        ({"measures": {"_probe": "covers"}}, "called '_probe'"),
        ({"methods": "sen"}, "method 'sen' cannot be called"),
        ({"replications": lambda: 2}, "replications cannot be called"),
        ({"methods": {}}, "distinct labels"),
        ({"methods": {"a": "sen"}}, "method 'a' cannot be called"),
        ({"contrast": [1, 0]}, r"cannot be called with \(fit, contrast, alpha"),
        ({"replications": 0}, "positive whole number"),
        ({"replications": 2.5}, "positive whole number"),
        ({"alpha": 5}, "alpha"),
        ({"pilot": 1}, "pilot"),
        ({"rng": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"client": "cluster"}, "Dask Client"),
    ],
)
def test_bad_input_is_refused_before_anything_is_saved(options, message, tmp_path):
    with pytest.raises(sg.InputError, match=message):
        run(out=tmp_path / "study", **options)
    assert not list(tmp_path.iterdir())


def test_out_must_be_a_path():
    with pytest.raises(sg.InputError, match="path of a folder"):
        run(out=True)
