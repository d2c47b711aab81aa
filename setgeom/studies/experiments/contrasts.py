"""The experiments on the intervals of *Assumption-Lean Honest Inference for Z-functionals*."""

from functools import partial
from typing import TYPE_CHECKING

from setgeom.arrays import Array
from setgeom.inference.intervals import interval
from setgeom.measures.hausdorff.measure import hausdorff
from setgeom.models.base import Fit
from setgeom.results import Bracket, Interval
from setgeom.studies import designs, figures
from setgeom.studies.experiments.base import (
    GAMMA,
    Experiment,
    Methods,
    Part,
    at_size,
    draw_rates,
    with_gamma,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MEASURES = ("covers", "width")
_SETS = {"ellipsoid": "the ellipsoid", "spn": "the SpN box", "sen": "the SeN set"}


def _slabs(methods: list[str], bounds: list[str]) -> dict[str, partial[Interval]]:
    """Without branching, the outer ends are still proved, and all but as tight."""
    names = {"sen": "SeN", "spn": "SpN"}
    return {
        f"{names[method]} slab in {_SETS[bounding]}": partial(
            interval, method=method, bounding=bounding, rtol=1e-3, max_nodes=0
        )
        for bounding in bounds
        for method in methods
    }


_WALD = {"Wald": partial(interval, method="wald")}
_OURS = _WALD | _slabs(["sen", "spn"], ["ellipsoid"])
_PAPER = _slabs(["sen", "spn"], ["sen"])
_CONTRASTS = {"first": "e₁", "diagonal": "(1, …, 1)/√d"}


def _draw_comparison(summary: "pd.DataFrame") -> "Figure":
    figure, axes = figures.panels(4, 3)
    summary = with_gamma(summary)
    for rows, (name, symbol) in zip(axes.reshape(2, 2, 3), _CONTRASTS.items(), strict=True):
        tables = summary[summary["part"].str.startswith(name)].groupby("design", sort=False)
        for column, (design, table) in zip(rows.T, tables, strict=True):
            for ax, measure in zip(column, _MEASURES, strict=True):
                figures.draw(ax, table, measure, GAMMA, [*_OURS, *_PAPER])
                ax.set_title(f"{design}, contrast {symbol}")
    return figures.with_legend(figure)


def _comparison(contrast: str, methods: Methods, counts: dict[int, int], quick_dim: int) -> Part:
    names, vector = ("gaussian", "misspecified", "biased"), getattr(designs, contrast)
    return Part(names, at_size(2000, counts), methods, _MEASURES, vector, quick_dim=quick_dim)


_MANY = {3: 1000, 9: 1000, 20: 600, 44: 500, 95: 400, 204: 400, 437: 100}
_FEW = {3: 150, 9: 50, 20: 20, 44: 20}

COMPARISON = Experiment(
    "Coverage and width of the intervals for a contrast as d grows (Figure 3)",
    {
        "first": _comparison("first", _OURS, _MANY, 204),
        "first-in-sen": _comparison("first", _PAPER, _FEW, 44),
        "diagonal": _comparison("diagonal", _OURS, {d: k // 3 for d, k in _MANY.items()}, 204),
        "diagonal-in-sen": _comparison("diagonal", _PAPER, _FEW, 44),
    },
    _draw_comparison,
)


def overshoot(found: Interval, fit: Fit, contrast: Array, alpha: float) -> Bracket:
    """The one-sided Hausdorff distance to the Wald interval of the evaluation half."""
    wald = interval(fit, contrast, alpha, method="wald", rows="evaluation")
    return hausdorff(found, wald, directed=True)


HAUSDORFF = Experiment(
    "Hausdorff distance from the intervals to Wald's, against d/N (Theorem 10)",
    {
        "distance": Part(
            ["misspecified"],
            {(ratio * d, d): 60 for d in (3, 6, 12) for ratio in (200, 600, 2000, 6000)},
            _slabs(["sen", "spn"], ["ellipsoid", "sen"]),
            {"distance": overshoot},
            designs.first,
        )
    },
    partial(draw_rates, measure="distance", x="d/N", power=1),
)

_BOUNDED = _WALD | _slabs(["sen"], list(_SETS))


def _draw_bounding(summary: "pd.DataFrame") -> "Figure":
    figure, axes = figures.panels(3, 3)
    for column, (design, table) in zip(axes.T, summary.groupby("design", sort=False), strict=True):
        for ax, measure in zip(column, [*_MEASURES, "width_unbounded"], strict=True):
            figures.draw(ax, table, measure, "d", list(_BOUNDED))
        column[0].set_title(f"{design}, N = 1,000")
    return figures.with_legend(figure)


BOUNDING = Experiment(
    "Coverage and width with each bounding set, on skewed and heavy-tailed data too",
    {
        "intervals": Part(
            ("misspecified", "skewed", "heavy_tailed"),
            at_size(1000, {2: 600, 5: 400, 10: 200, 20: 100, 40: 100}),
            _BOUNDED,
            _MEASURES,
            designs.first,
        )
    },
    _draw_bounding,
)
