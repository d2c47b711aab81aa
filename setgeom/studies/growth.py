"""The work that stored rows leave: further replications, and the methods and measures they lack.

No set is stored. So a new measure needs each set to be built again, but no other measure taken.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from setgeom.studies.grid import Point
from setgeom.studies.plan import Plan, Row
from setgeom.studies.store import KEYS, key_of, present
from setgeom.studies.workers import replicate


@dataclass(frozen=True)
class Job:
    """Some replications of a part of a plan, and the `stored` rows that its cells complete."""

    plan: Plan
    wanted: Mapping[str, Sequence[int]]
    stored: Mapping[Any, Row] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(map(len, self.wanted.values()))

    def run(self, points: Mapping[str, Point], runner: Any) -> Generator[list[Row], None, None]:
        with closing(replicate(self.plan, points, self.wanted, runner)) as batches:
            for batch in batches:
                yield list(map(self._completed, batch)) if self.stored else batch

    def _completed(self, new: Row) -> Row:
        old = self.stored[key_of(new)]
        errors = [row["error"] for row in (old, new) if "error" in row]
        return new | old | ({"error": "; ".join(dict.fromkeys(errors))} if errors else {})


def lacks(rows: pd.DataFrame, measure: str) -> pd.Series:
    """Which rows were never given a measure. One that was tried has a value, or is to blame."""
    cells = rows.reindex(columns=[measure, "error"])
    blamed = rf"(?:^|; )(?:data|method|{re.escape(measure)}): \w+: "
    return cells[measure].isna() & ~cells["error"].astype("string").str.contains(blamed, na=False)


def without(rows: pd.DataFrame, measures: Collection[str]) -> pd.DataFrame:
    """The rows less the errors of these measures, which a call has left out."""
    if not measures or "error" not in rows:
        return rows
    blamed = rf"(?s)(?:^|; )(?:{'|'.join(map(re.escape, measures))}): \w+: .*?(?=; [^;]+?: \w+: |$)"
    errors = rows["error"].map(
        lambda text: re.sub(blamed, "", text).removeprefix("; ") or None, na_action="ignore"
    )
    return rows.assign(error=errors)


def jobs(plan: Plan, counts: Mapping[str, int], saved: pd.DataFrame) -> list[Job]:
    """What turns the saved rows into the plan's, in `counts` replications of each point."""
    done = {key: set(numbers) for key, numbers in saved.groupby("grid_point")["replication"]}
    new: dict[str, Sequence[int]] = {key: range(count) for key, count in counts.items()}
    new |= {key: sorted(set(new[key]) - numbers) for key, numbers in done.items()}
    return [*_gains(plan, saved), Job(plan, new)] if len(saved) else [Job(plan, new)]


def _gains(plan: Plan, saved: pd.DataFrame) -> list[Job]:
    """A job for each combination of methods and measures that some replications lack."""
    methods = pd.Series(list(plan.methods), name="method")
    rows = saved[KEYS[:2]].drop_duplicates().merge(methods, "cross").merge(saved, "left", KEYS)
    gaps = np.column_stack([lacks(rows, each.name) for each in plan.measures])
    stored = {key_of(row): present(row) for row in rows[gaps.any(axis=1)].to_dict("records")}
    needs: dict[Any, list[str]] = defaultdict(list)
    for (point, number, method), lacking in zip(stored, gaps[gaps.any(axis=1)], strict=True):
        needs[point, number, tuple(lacking)].append(method)
    wanted: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for (point, number, lacking), names in needs.items():
        wanted[tuple(names), lacking][point].append(number)
    return [Job(_part(plan, *kind), numbers, stored) for kind, numbers in wanted.items()]


def _part(plan: Plan, names: Sequence[str], lacking: Sequence[bool]) -> Plan:
    """The plan for some methods, and for the measures that are lacking."""
    taken = list(lacking)
    for at, measure in enumerate(plan.measures):
        if taken[at] and "started" in measure.needs:  # a time includes the measures before it
            taken[:at] = [True] * at
    methods = {name: plan.methods[name] for name in names}
    return replace(plan, methods=methods, measures=tuple(compress(plan.measures, taken)))
