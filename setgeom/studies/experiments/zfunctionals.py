"""The experiments of *Assumption-Lean Honest Inference for Z-functionals*."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from setgeom.arrays import Array
from setgeom.inference.gan import gan
from setgeom.inference.intervals import interval
from setgeom.inference.normalized import sen, spn
from setgeom.inference.wald import wald
from setgeom.measures.diameter import diameter
from setgeom.measures.hausdorff.measure import hausdorff
from setgeom.measures.volume.measure import effective_width
from setgeom.models.fit import Fit
from setgeom.results import Bracket, Interval
from setgeom.sets.base import Set
from setgeom.studies import designs, figures
from setgeom.studies.experiments.base import Experiment, Methods, Part, at_size, crossed

_GAMMA = "log d / log N"


def _with_gamma(summary: pd.DataFrame) -> pd.DataFrame:
    return summary.assign(**{_GAMMA: np.log(summary["d"]) / np.log(summary["n"])})


def _draw_rates(summary: pd.DataFrame, measure: str, x: str, power: float) -> Figure:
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


SETS: Methods = {
    "Wald": wald,
    "Bias-corrected Wald": partial(wald, correction="bias"),
    "Jackknife Wald": partial(wald, correction="jackknife"),
    "SeN": partial(sen, orient="identity"),
    "O-SeN": sen,
    "SpN": partial(spn, orient="identity"),
    "O-SpN": spn,
    "GaN": gan,
}
_DESIGNS = ("gaussian", "misspecified")


def boxed_sen(fit: Fit, alpha: float, orient: str) -> Set:
    """SeN inside the SpN set of level 1/N, which keeps its volume finite."""
    return sen(fit, alpha, orient=orient) & spn(fit, 1 / sum(fit.counts), orient=orient)


_BOXED: Methods = {
    **SETS,
    "SeN": partial(boxed_sen, orient="identity"),
    "O-SeN": partial(boxed_sen, orient="jacobian"),
}


def _draw_sets(summary: pd.DataFrame) -> Figure:
    figure, axes = figures.panels(3, 2)
    for column, (design, table) in zip(axes.T, _with_gamma(summary).groupby("design"), strict=True):
        coverage, sizes = (table[table["part"] == part] for part in JOINT_SETS.parts)
        baseline = coverage["method"].str.endswith("Wald")
        figures.draw(column[0], coverage[baseline], "covers", _GAMMA, list(SETS))
        figures.draw(column[1], coverage[~baseline], "covers", _GAMMA, list(SETS))
        figures.draw(column[2], sizes, "effective_width", _GAMMA, list(SETS))
        column[0].set_title(f"{design}, N = 2,000")
        column[2].set_ylabel("Median effective width")
    return figures.with_legend(figure)


JOINT_SETS = Experiment(
    "Coverage and effective width of the joint sets as d grows (Figure 2)",
    {
        "coverage": Part(
            crossed(
                _DESIGNS,
                at_size(2000, {3: 1500, 9: 1000, 20: 1000, 44: 500, 95: 300, 204: 250, 437: 60}),
            ),
            SETS,
            quick_dim=204,
        ),
        "width": Part(
            crossed(_DESIGNS, at_size(2000, {3: 30, 9: 20, 20: 12, 44: 6, 95: 6, 204: 6, 437: 6})),
            _BOXED,
            {"effective_width": partial(effective_width, rtol=0.03)},
            quick_dim=20,
        ),
    },
    _draw_sets,
)

_DIAMETER = {"diameter": partial(diameter, rtol=1e-2, max_nodes=0)}
_RATIOS = (100, 300, 1000, 3000)

DIAMETER = Experiment(
    "Diameter against √(d/N), for linear and logistic regression (Theorems 8 and 13)",
    {
        "linear": Part(
            crossed(
                ["gaussian"], {(ratio * d, d): 40 for d in (2, 5, 10, 20) for ratio in _RATIOS}
            ),
            {name: SETS[name] for name in ("O-SeN", "O-SpN", "GaN")},
            _DIAMETER,
        ),
        "logistic": Part(
            crossed(["logistic"], {(ratio * d, d): 6 for d in (2, 5, 10) for ratio in _RATIOS}),
            {"O-SpN": spn},
            _DIAMETER,
            quick_dim=2,
        ),
    },
    partial(_draw_rates, measure="diameter", x="√(d/N)", power=0.5),
)

_MEASURES = ("covers", "width")
_BOUNDS = {"ellipsoid": "the ellipsoid", "spn": "the SpN box", "sen": "the SeN set"}


def _slabs(methods: list[str], bounds: list[str]) -> dict[str, partial[Interval]]:
    """Without branching, the outer ends are still proved, and all but as tight."""
    names = {"sen": "SeN", "spn": "SpN"}
    return {
        f"{names[method]} slab in {_BOUNDS[bounding]}": partial(
            interval, method=method, bounding=bounding, rtol=1e-3, max_nodes=0
        )
        for bounding in bounds
        for method in methods
    }


_WALD = {"Wald": partial(interval, method="wald")}
_OURS = _WALD | _slabs(["sen", "spn"], ["ellipsoid"])
_PAPER = _slabs(["sen", "spn"], ["sen"])
_SYMBOLS = {"first": "e₁", "diagonal": "(1, …, 1)/√d"}


def _draw_contrasts(summary: pd.DataFrame) -> Figure:
    figure, axes = figures.panels(4, 3)
    summary = _with_gamma(summary)
    for rows, (name, symbol) in zip(axes.reshape(2, 2, 3), _SYMBOLS.items(), strict=True):
        tables = summary[summary["part"].str.startswith(name)].groupby("design", sort=False)
        for column, (design, table) in zip(rows.T, tables, strict=True):
            for ax, measure in zip(column, _MEASURES, strict=True):
                figures.draw(ax, table, measure, _GAMMA, [*_OURS, *_PAPER])
                ax.set_title(f"{design}, contrast {symbol}")
    return figures.with_legend(figure)


def _comparison(contrast: str, methods: Methods, counts: dict[int, int], quick_dim: int) -> Part:
    names, vector = ("gaussian", "misspecified", "biased"), getattr(designs, contrast)
    return Part(
        crossed(names, at_size(2000, counts)), methods, _MEASURES, vector, quick_dim=quick_dim
    )


_MANY = {3: 1000, 9: 1000, 20: 600, 44: 500, 95: 400, 204: 400, 437: 100}
_FEW = {3: 150, 9: 50, 20: 20, 44: 20}

CONTRASTS = Experiment(
    "Coverage and width of the intervals for a contrast as d grows (Figure 3)",
    {
        "first": _comparison("first", _OURS, _MANY, 204),
        "first-in-sen": _comparison("first", _PAPER, _FEW, 44),
        "diagonal": _comparison("diagonal", _OURS, {d: k // 3 for d, k in _MANY.items()}, 204),
        "diagonal-in-sen": _comparison("diagonal", _PAPER, _FEW, 44),
    },
    _draw_contrasts,
)


def overshoot(found: Interval, fit: Fit, contrast: Array, alpha: float) -> Bracket:
    """The one-sided Hausdorff distance to the Wald interval of the evaluation half."""
    reference = interval(fit, contrast, alpha, method="wald", rows="evaluation")
    return hausdorff(found, reference, directed=True)


HAUSDORFF = Experiment(
    "Hausdorff distance from the intervals to Wald's, against d/N (Theorem 10)",
    {
        "distance": Part(
            crossed(
                ["misspecified"],
                {(ratio * d, d): 60 for d in (3, 6, 12) for ratio in (200, 600, 2000, 6000)},
            ),
            _slabs(["sen", "spn"], ["ellipsoid", "sen"]),
            {"distance": overshoot},
            designs.first,
        )
    },
    partial(_draw_rates, measure="distance", x="d/N", power=1),
)

_BOUNDED = _WALD | _slabs(["sen"], list(_BOUNDS))
_HARD = ("misspecified", "skewed", "heavy_tailed")
_HARD_COUNTS = at_size(1000, {2: 600, 5: 400, 10: 200, 20: 100, 40: 100})


def _draw_bounding(summary: pd.DataFrame) -> Figure:
    tables = [summary[summary["design"] == design] for design in _HARD]
    titles = [f"{design}, N = 1,000" for design in _HARD]
    return figures.compare(titles, tables, [*_MEASURES, "width_unbounded"], "d", list(_BOUNDED))


BOUNDING = Experiment(
    "Coverage and width with each bounding set, on skewed and heavy-tailed data too",
    {"intervals": Part(crossed(_HARD, _HARD_COUNTS), _BOUNDED, _MEASURES, designs.first)},
    _draw_bounding,
)
