"""The work that stored rows leave: further replications, and the methods and measures they lack.

No set is stored. So a new measure needs each set to be built again, but no other measure taken.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import pandas as pd

from setgeom.studies.grid import Point
from setgeom.studies.plan import Plan, Row
from setgeom.studies.store import KEYS
from setgeom.studies.workers import replicate

_key = itemgetter(*KEYS)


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
        old = {name: value for name, value in self.stored[_key(new)].items() if pd.notna(value)}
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
    new = {
        key: sorted(set(range(count)) - done[key]) if key in done else range(count)
        for key, count in counts.items()
    }
    return [*_gains(plan, saved), Job(plan, new)] if len(saved) else [Job(plan, new)]


def _gains(plan: Plan, saved: pd.DataFrame) -> list[Job]:
    """A job for each combination of methods and measures that some replications lack."""
    gaps = pd.DataFrame({each.name: lacks(saved, each.name) for each in plan.measures})
    partial = saved[gaps.any(axis=1)]
    stored = {_key(row): row for row in partial.to_dict("records")}
    needs: dict[Any, list[str]] = defaultdict(list)
    flags = gaps.loc[partial.index].itertuples(index=False, name=None)
    for (point, number, method), lacking in zip(stored, flags, strict=True):
        needs[point, number, lacking].append(method)
    sizes = saved.groupby(KEYS[:2])["method"].transform("size")
    for (point, number), have in saved[sizes < len(plan.methods)].groupby(KEYS[:2])["method"]:
        needs[point, int(number), None] = [name for name in plan.methods if name not in {*have}]
    wanted: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for (point, number, lacking), methods in needs.items():
        wanted[frozenset(methods), lacking][point].append(number)
    return [
        Job(_part(plan, methods, lacking), numbers, stored if lacking else {})
        for (methods, lacking), numbers in wanted.items()
    ]


def _part(plan: Plan, names: frozenset[str], lacking: tuple[bool, ...] | None) -> Plan:
    """The plan for some methods, and for the measures that are lacking, or else for all."""
    taken = list(lacking or [True] * len(plan.measures))
    for at, measure in enumerate(plan.measures):
        if taken[at] and "started" in measure.needs:  # a time includes the measures before it
            taken[:at] = [True] * at
    return replace(
        plan,
        methods={name: method for name, method in plan.methods.items() if name in names},
        measures=tuple(each for each, take in zip(plan.measures, taken, strict=True) if take),
    )
