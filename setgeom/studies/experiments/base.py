"""What an experiment is made of, and the pieces that several of them share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from setgeom.studies import designs, figures
from setgeom.studies.runner import study

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Methods: TypeAlias = Mapping[str, Callable[..., Any]]

GAMMA = "log d / log N"


@dataclass(frozen=True)
class Part:
    """One study. `counts` gives the replications at each (n, d), for each of the `designs`.

    A quick run takes the first tenth of them, and leaves out the points past `quick_dim`.
    """

    designs: Sequence[str]
    counts: Mapping[tuple[int, int], int]
    methods: Methods
    measures: Any = ("covers",)
    contrast: Any = None
    pilot: float = 0.5
    quick_dim: int = 250

    def run(self, quick: bool, **options: Any) -> "pd.DataFrame":
        counts = self.counts
        if quick:
            counts = {at: max(6, k // 10) for at, k in counts.items() if at[1] <= self.quick_dim}
        return study(
            sample,
            [{"design": design, "n": n, "d": d} for design in self.designs for n, d in counts],
            self.methods,
            self.measures,
            lambda design, n, d: counts[n, d],
            pilot=self.pilot,
            contrast=self.contrast,
            **options,
        )


@dataclass(frozen=True)
class Experiment:
    """Some studies, and the function that draws their joint summary."""

    description: str
    parts: Mapping[str, Part]
    draw: Callable[["pd.DataFrame"], "Figure"]


def sample(rng: Any, design: str, n: int, d: int) -> designs.Sample:
    return getattr(designs, design)(rng, n, d)


def at_size(n: int, counts: Mapping[int, int]) -> dict[tuple[int, int], int]:
    """The replications at one sample size, from those for each dimension."""
    return {(n, d): count for d, count in counts.items()}


def with_gamma(summary: "pd.DataFrame") -> "pd.DataFrame":
    return summary.assign(**{GAMMA: np.log(summary["d"]) / np.log(summary["n"])})


def draw_rates(summary: "pd.DataFrame", measure: str, x: str, power: float) -> "Figure":
    """A measure against (d/N) ** power: a panel for each of four methods, and a line for each d."""
    summary = summary.assign(**{x: (summary["d"] / summary["n"]) ** power})
    figure, axes = figures.panels(2, 2, sharey=True)
    dims = [f"d = {d}" for d in summary["d"].unique()]
    tables = summary.groupby(["design", "method"], sort=False)
    for ax, ((design, method), table) in zip(axes.flat, tables, strict=True):
        lines = table.assign(method="d = " + table["d"].astype(str))
        figures.draw(ax, lines, measure, x, dims)
        figures.power_law(ax, lines, measure, x)
        ax.set_title(f"{method}, {design}")
    return figures.with_legend(figure)
