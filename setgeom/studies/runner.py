"""The study: every method on the same simulated data sets, over a grid of settings."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from setgeom.arrays import as_generator, check_share
from setgeom.errors import InputError
from setgeom.inference.intervals import interval
from setgeom.inference.normalized import sen
from setgeom.progress import progress
from setgeom.studies import growth, store, workers
from setgeom.studies.grid import Point, expand
from setgeom.studies.measures import check_call, check_columns, collect, labelled
from setgeom.studies.plan import Plan, Row
from setgeom.studies.replay import resume

MAX_ROWS = 10_000_000


def study(
    design: Callable[..., Any],
    grid: Any = None,
    methods: Any = None,
    measures: Any = ("covers", "diameter"),
    replications: int | Callable[..., int] = 200,
    alpha: float = 0.05,
    pilot: Any = 0.5,
    contrast: Any = None,
    rng: Any = 0,
    n_jobs: int = 1,
    out: Any = None,
    *,
    client: Any = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Simulate, and return one row for each grid point, method and replication.

    `design(rng=..., **point)` returns `(model, truth)`. `grid` maps names to their values, all
    combinations of which are run, or lists the points. `methods` maps labels to functions, called
    as `method(fit, alpha=alpha)`; with a `contrast`, which may be a function of the number of
    coefficients, as `method(fit, contrast, alpha=alpha)`. `replications` may be a function of
    the grid point.

    `measures` holds "covers", "width", "diameter", "effective_width", "hausdorff", "seconds" and
    your own functions. These get the set or interval, and any of `truth`, `fit`, `alpha` and
    `contrast` that they name. A row's `error` says what failed in it, if anything did.

    The rows do not depend on `n_jobs`, nor on the use of a Dask `client` or `scheduler`. With
    `out`, they are saved in that folder as they come, and those already there are not run again,
    but for one replication at each point, which checks that the study is still the same. A
    later call may add methods and measures to those of the first.

    >>> import setgeom as sg
    >>> rows = sg.study(sg.designs.gaussian, {"n": 200, "d": [2, 5]}, {"Wald": sg.wald}, ["covers"])
    >>> rows.shape, list(rows.columns)
    ((400, 6), ['n', 'd', 'method', 'replication', 'covers', 'error'])
    """
    alpha, points = check_share(alpha, "alpha"), expand({} if grid is None else grid)
    plan = Plan(
        design,
        tuple(next(iter(points.values()))),
        _methods(methods, contrast),
        collect(measures),
        alpha,
        _pilot(pilot),
        contrast,
        _seed(rng),
    )
    if "rng" in plan.grid_names:
        raise InputError("the grid cannot have an entry 'rng', which is the design's random stream")
    check_columns(plan.grid_names, plan.measures)
    check_call(design, "the design", [], ["rng", *plan.grid_names])
    if callable(replications):
        check_call(replications, "replications", [], plan.grid_names)
    counts = _counts(replications, points, len(plan.methods))
    with ExitStack() as stack:
        runner = stack.enter_context(workers.pool(n_jobs, client, scheduler))
        saved = store.tabulate([])
        if out is not None:
            files = store.ROWS, store.JOURNAL
            folder = stack.enter_context(store.claim(out, plan.describe(), files, points))
            saved = resume(folder, plan, points, runner)
            folder.fold()  # so that nothing is appended to a line that was cut short
            stack.callback(folder.fold)
            saved = saved[saved["replication"] < saved["grid_point"].map(counts).astype(float)]
        jobs = growth.jobs(plan, counts, saved)
        bar = stack.enter_context(progress(None, sum(map(len, jobs)), "Replications"))
        rows: list[Row] = []
        for job in jobs:
            for batch in stack.enter_context(closing(job.run(points, runner))):
                if out is not None:
                    folder.append(batch)
                rows += batch
                bar.update(len(batch) // len(job.plan.methods))
    columns = [measure.name for measure in plan.measures]
    layout = {"grid": plan.grid_names, "methods": plan.methods, "measures": columns, "alpha": alpha}
    table = store.join([saved, store.tabulate(rows)]).drop_duplicates(store.KEYS, keep="last")
    if out is not None:
        table = growth.without(table, folder.study["measures"].keys() - columns)
    return store.arrange(table, points, layout).drop(columns=store.INTERNAL)


def _methods(methods: Any, contrast: Any) -> dict[str, Callable[..., Any]]:
    if methods is None:
        methods = {"O-SeN": sen} if contrast is None else {"Default": interval}
    pairs = labelled(methods)
    named = dict(pairs)
    if not named or len(named) < len(pairs):
        raise InputError('methods must map distinct labels to functions, as in {"O-SeN": sg.sen}')
    places = ["fit"] if contrast is None else ["fit", "contrast"]
    for name, method in named.items():
        check_call(method, f"the method {name!r}", places, ["alpha"])
    return named


def _pilot(pilot: Any) -> Any:
    if not np.isscalar(pilot):
        return np.asarray(pilot)
    return 0.0 if pilot == 0 else check_share(pilot, "pilot")


def _seed(rng: Any) -> int:
    generator = as_generator(rng)
    return int(rng if isinstance(rng, Integral) else generator.integers(2**63))


def _counts(replications: Any, points: Mapping[str, Point], methods: int) -> dict[str, int]:
    """The number of replications at each point."""
    counts = {
        key: replications(**point) if callable(replications) else replications
        for key, point in points.items()
    }
    for count in counts.values():
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"replications must be a positive whole number, not {count!r}")
    if (total := methods * sum(map(int, counts.values()))) > MAX_ROWS:
        raise InputError(f"the study would have {total:,} rows, past the limit of {MAX_ROWS:,}")
    return counts
