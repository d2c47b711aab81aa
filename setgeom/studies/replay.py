"""The check that a stored study is the one being resumed: today's code must give its rows again.

A row that says only "covered" would agree with almost any method. So the first replication of each
point also stores a probe, a few numbers that move with the set or interval itself. Where there is
no such evidence, the replay goes on until it finds some, or has reproduced every row.
"""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.studies import workers
from setgeom.studies.grid import Point
from setgeom.studies.plan import Plan, Row
from setgeom.studies.store import KEYS

if TYPE_CHECKING:
    import pandas as pd

AGREEMENT = 1e-5
"""The relative difference that another machine or release may make to a number."""


class Replay:
    """`doubted` names the measures that their digests cannot vouch for."""

    def __init__(
        self, plan: Plan, points: Mapping[str, Point], doubted: Collection[str], runner: Any
    ) -> None:
        self.plan, self.points, self.doubted, self.runner = plan, points, doubted, runner
        self.columns = [each.name for each in plan.measures if "started" not in each.needs]
        self.probes: dict[Any, str] = {}
        """New evidence by the row's index, which once stored shortens the next replay."""

    def difference(self, saved: "pd.DataFrame") -> str | None:
        """Say where a stored row is not reproduced, if one is not."""
        import pandas as pd

        saved = saved.reindex(columns=[*dict.fromkeys([*saved, *self.columns, "_probe"])])
        saved = saved.sort_values("replication")
        # A failure may have been a passing one, so it is replayed only if there is nothing else.
        filled = saved[[*self.columns, "_probe"]].notna().any(axis=1)
        cells = [saved["grid_point"], saved["method"]]
        first = saved.groupby(cells).cumcount() == 0
        saved = saved[filled | (first & ~filled.groupby(cells).transform("any"))]
        saved = saved.sort_values("_probe", key=lambda probes: probes.isna(), kind="stable")
        needed = {"_probe", *self.doubted} & {"_probe", *self.columns}
        unproved: dict[Any, set[str]] = {}
        size = 1
        while len(saved):
            chosen = saved.groupby(KEYS[::2]).head(size)
            rows = chosen.to_dict("index")
            for (index, old), new in zip(rows.items(), self._run(rows.values()), strict=True):
                old = {name: value for name, value in old.items() if pd.notna(value)}
                shown = self._evidence(old)
                if changed := self._changed(old, new):
                    # What differs between two runs today, as a timing does, cannot be checked.
                    noisy = self._changed(new, self._run([old])[0])
                    if "_probe" not in noisy and changed - noisy:
                        return _describe(min(changed - noisy), old, new)
                    shown |= needed if "_probe" in noisy else noisy
                elif "_probe" in new and "_probe" not in old:
                    self.probes[index] = new["_probe"]
                cell = old["grid_point"], old["method"]
                unproved[cell] = unproved.get(cell, needed) - shown
            saved, size = saved.drop(chosen.index), 4 * size
            going = [cell for cell, names in unproved.items() if names]
            saved = saved[saved.set_index(KEYS[::2]).index.isin(going)]
        return None

    def _run(self, rows: Iterable[Any]) -> list[Row]:
        """Today's version of each row."""
        keys = [tuple(row[name] for name in KEYS) for row in rows]
        wanted: dict[str, list[int]] = {}
        for point, number in sorted({key[:2] for key in keys}):
            wanted.setdefault(point, []).append(number)
        names = {key[2] for key in keys}
        methods = {name: method for name, method in self.plan.methods.items() if name in names}
        plan = replace(self.plan, methods=methods, probes_all=True)
        batches = workers.replicate(plan, self.points, wanted, self.runner)
        found = {tuple(row[name] for name in KEYS): row for batch in batches for row in batch}
        return [found[key] for key in keys]

    def _changed(self, old: Row, new: Row) -> set[str]:
        names = [name for name in [*self.columns, "_probe"] if name in old]
        if not names:
            return {name for name in self.columns if name in new}
        return {name for name in names if name not in new or not _agree(old[name], new[name])}

    def _evidence(self, old: Row) -> set[str]:
        """The columns that could not have agreed by chance. A set's size is as good as a probe."""
        shown = {name for name in self.columns if _is_telling(old.get(name, 0))}
        if "_probe" in old or any(f"{name}_status" in old for name in shown):
            shown.add("_probe")
        return shown


def _is_telling(value: float) -> bool:
    return math.isfinite(value) and value != round(value)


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
