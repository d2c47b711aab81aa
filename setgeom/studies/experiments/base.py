"""What an experiment is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from setgeom.inference.catalogue import SETS
from setgeom.inference.intervals import interval
from setgeom.inference.recipe import METHODS
from setgeom.studies import designs, hard
from setgeom.studies.measures import labelled
from setgeom.studies.runner import study

Methods: TypeAlias = Mapping[str, Callable[..., Any]]

INTERVALS: Methods = {name: partial(interval, method=name) for name in METHODS}


@dataclass(frozen=True)
class Part:
    """One study. `counts` gives the replications for each design, n and d.

    A quick run takes the first tenth of them, and leaves out the points past `quick_dim`.
    """

    counts: Mapping[tuple[str, int, int], int]
    methods: Methods
    measures: Any = ("covers",)
    contrast: Any = None
    pilot: float = 0.5
    quick_dim: int = 250

    def gaining(self, methods: Sequence[str], measures: Sequence[str]) -> "Part":
        """This part with the named measures, and the methods that give its kind of result."""
        known = SETS if self.contrast is None else INTERVALS
        added = {name: known[name] for name in methods if name in known}
        own = dict(labelled(self.measures))
        measured = own | {name: name for name in measures if name not in own}
        return replace(self, methods={**self.methods, **added}, measures=measured)

    def run(self, quick: bool, **options: Any) -> pd.DataFrame:
        counts = self.counts
        if quick:
            counts = {at: max(6, k // 10) for at, k in counts.items() if at[2] <= self.quick_dim}
        return study(
            sample,
            [{"design": design, "n": n, "d": d} for design, n, d in counts],
            self.methods,
            self.measures,
            lambda design, n, d: counts[design, n, d],
            pilot=self.pilot,
            contrast=self.contrast,
            **options,
        )


@dataclass(frozen=True)
class Experiment:
    """Some studies, and the function that draws their joint summary."""

    description: str
    parts: Mapping[str, Part]
    draw: Callable[[pd.DataFrame], Figure]


def sample(rng: Any, design: str, n: int, d: int) -> designs.Sample:
    return (vars(hard) | vars(designs))[design](rng, n, d)


def crossed(
    names: Sequence[str], counts: Mapping[tuple[int, int], int]
) -> dict[tuple[str, int, int], int]:
    """The same replications at each (n, d) for each of some designs."""
    return {(name, *size): count for name in names for size, count in counts.items()}


def at_size(n: int, counts: Mapping[int, int]) -> dict[tuple[int, int], int]:
    """The replications at one sample size, from those for each dimension."""
    return {(n, d): count for d, count in counts.items()}
