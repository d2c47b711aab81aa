"""The check that a stored study is the one being resumed: today's code must give its rows again.

A row that says only "covered" would agree with almost any method. So the first replication of each
point also stores a probe, a few numbers that move with the set or interval itself. Where there is
no such evidence, the replay goes on until it finds some, or has reproduced every row.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from setgeom.inference.anderson_rubin import reduction
from setgeom.memo import recalled
from setgeom.models.fit import Fit
from setgeom.models.omission import omission
from setgeom.studies import growth
from setgeom.studies.grid import Point
from setgeom.studies.measures import Measure
from setgeom.studies.plan import Plan, Row
from setgeom.studies.store import Store, key_of, present
from setgeom.studies.workers import replicate

AGREEMENT = 1e-5
"""The relative difference that another machine or release may make to a number."""
_CELL = ["grid_point", "method"]


def resume(store: Store, plan: Plan, points: Mapping[str, Point], runner: Any) -> pd.DataFrame:
    """The stored rows of the plan's methods, once a replay has shown that they are its own."""
    saved = store.read()
    ours = saved[saved["method"].isin(list(plan.methods))]
    gained = {each.name for each in plan.measures if growth.lacks(ours, each.name).all()}
    plan = replace(plan, measures=tuple(m for m in plan.measures if m.name not in gained))
    rerun = partial(_rerun, {**store.points(saved), **points}, runner)
    measures = [each.name for each in plan.measures if "started" not in each.needs]
    lacking = {name: growth.lacks(ours, name) for name in measures}
    columns = [*measures, "_probe"]
    needed = {"_probe", *store.doubted()} & set(columns)
    unproved: dict[Any, set[str]] = {}
    probes = {}  # new evidence, which once stored shortens the next replay
    queue, size = _queue(ours, columns), 1
    while len(queue):
        rows = queue.groupby(_CELL).head(size).to_dict("index")
        for (index, row), new in zip(rows.items(), rerun(rows.values(), plan), strict=True):
            old = present(row)
            shown = _evidence(old, measures)
            taken = [name for name in columns if name == "_probe" or not lacking[name][index]]
            if changed := _changed(old, new, taken):
                # What differs between two runs today, as a timing does, cannot be checked.
                noisy = _changed(new, rerun([old], plan)[0], columns)
                if "_probe" not in noisy and changed - noisy:
                    raise store.different(_describe(min(changed - noisy), old, new))
                shown |= needed if "_probe" in noisy else noisy
            elif "_probe" in new and "_probe" not in old:
                probes[index] = new["_probe"]
            cell = old["grid_point"], old["method"]
            unproved[cell] = unproved.get(cell, needed) - shown
        queue, size = queue.drop(list(rows)), 4 * size
        queue = queue[queue.set_index(_CELL).index.isin([c for c in unproved if unproved[c]])]
    if store.version == 1:
        spy = replace(plan, measures=(Measure("renewed", _is_renewed, ("fit",)),))
        for old in _queue(ours, columns).drop_duplicates(_CELL).to_dict("records"):
            cell = old["grid_point"], old["method"]
            if "_probe" in unproved.get(cell, ()) and rerun([old], spy)[0].get("renewed"):
                raise store.different(
                    f"the method {old['method']!r} now takes a default that is newer than its "
                    'rows; the old one without instruments is method="sen"'
                )
    if probes:
        probes |= saved["_probe"].dropna().to_dict() if "_probe" in saved else {}
        store.write(saved.assign(_probe=saved.index.map(probes)))
    store.describe()
    return ours


def _is_renewed(region: Any, fit: Fit) -> bool:
    """Whether a method has used what version 1 lacked: leaving out, or leverage in Anderson–Rubin.

    Rows that hold only coverage may all agree with those of a new default, so this decides.
    """
    reduced = recalled(reduction, fit)
    return bool(recalled(omission, fit.model) or reduced and "leverage" in vars(reduced))


def _queue(saved: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The rows to replay, those with a probe first."""
    saved = saved.reindex(columns=[*dict.fromkeys([*saved, *columns])]).sort_values("replication")
    # A failure may have been a passing one, so it is replayed only if its method has no more.
    filled, methods = saved[columns].notna().any(axis=1), saved["method"]
    saved = saved[filled | ~(saved.duplicated(_CELL) | filled.groupby(methods).transform("any"))]
    return saved.sort_values("_probe", key=lambda probes: probes.isna(), kind="stable")


def _rerun(points: Mapping[str, Point], runner: Any, rows: Iterable[Any], plan: Plan) -> list[Row]:
    """Today's version of each row."""
    keys = list(map(key_of, rows))
    wanted: dict[str, list[int]] = {}
    for point, number in sorted({key[:2] for key in keys}):
        wanted.setdefault(point, []).append(number)
    names = {key[2] for key in keys}
    methods = {name: method for name, method in plan.methods.items() if name in names}
    batches = replicate(replace(plan, methods=methods, probes_all=True), points, wanted, runner)
    found = {key_of(row): row for batch in batches for row in batch}
    return [found[key] for key in keys]


def _changed(old: Row, new: Row, columns: list[str]) -> set[str]:
    if names := old.keys() & columns:
        return {name for name in names if name not in new or not _agree(old[name], new[name])}
    return (new.keys() & columns) - {"_probe"}  # what failed before has a value now


def _evidence(old: Row, measures: list[str]) -> set[str]:
    """The columns that could not have agreed by chance. A set's size is as good as a probe."""
    shown = {name for name in measures if math.isfinite(x := old.get(name, 0)) and x != round(x)}
    if "_probe" in old or any(f"{name}_status" in old for name in shown):
        shown.add("_probe")
    return shown


def _agree(old: Any, new: Any) -> bool:
    if isinstance(old, str):
        old, new = json.loads(old), json.loads(new)
    return np.shape(old) == np.shape(new) and np.allclose(old, new, rtol=AGREEMENT, atol=0)


def _describe(name: str, old: Row, new: Row) -> str:
    where = f"the method {old['method']!r} at {old['grid_point']}, replication {old['replication']}"
    if name == "_probe":
        return f"{where}, now gives {new.get('error', 'another set or interval')}"
    before, now = (row.get(name, row.get("error")) for row in (old, new))
    return f"{where}, had {name} = {before} and now has {now}"
