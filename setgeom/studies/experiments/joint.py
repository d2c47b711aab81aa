"""The experiments on the joint sets of *Assumption-Lean Honest Inference for Z-functionals*."""

from functools import partial
from typing import TYPE_CHECKING

from setgeom.inference.gan import gan
from setgeom.inference.normalized import sen, spn
from setgeom.inference.wald import wald
from setgeom.measures.diameter import diameter
from setgeom.measures.volume.measure import effective_width
from setgeom.models.base import Fit
from setgeom.sets.base import Set
from setgeom.studies import figures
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


def _draw_comparison(summary: "pd.DataFrame") -> "Figure":
    figure, axes = figures.panels(3, 2)
    for column, (design, table) in zip(axes.T, with_gamma(summary).groupby("design"), strict=True):
        coverage, sizes = (table[table["part"] == part] for part in COMPARISON.parts)
        baseline = coverage["method"].str.endswith("Wald")
        figures.draw(column[0], coverage[baseline], "covers", GAMMA, list(SETS))
        figures.draw(column[1], coverage[~baseline], "covers", GAMMA, list(SETS))
        figures.draw(column[2], sizes, "effective_width", GAMMA, list(SETS))
        column[0].set_title(f"{design}, N = 2,000")
        column[2].set_ylabel("Median effective width")
    return figures.with_legend(figure)


COMPARISON = Experiment(
    "Coverage and effective width of the joint sets as d grows (Figure 2)",
    {
        "coverage": Part(
            _DESIGNS,
            at_size(2000, {3: 1500, 9: 1000, 20: 1000, 44: 500, 95: 300, 204: 250, 437: 60}),
            SETS,
            quick_dim=204,
        ),
        "width": Part(
            _DESIGNS,
            at_size(2000, {3: 30, 9: 20, 20: 12, 44: 6, 95: 6, 204: 6, 437: 6}),
            _BOXED,
            {"effective_width": partial(effective_width, rtol=0.03)},
            quick_dim=20,
        ),
    },
    _draw_comparison,
)

_DIAMETER = {"diameter": partial(diameter, rtol=1e-2, max_nodes=0)}
_RATIOS = (100, 300, 1000, 3000)

DIAMETER = Experiment(
    "Diameter against √(d/N), for linear and logistic regression (Theorems 8 and 13)",
    {
        "linear": Part(
            ["gaussian"],
            {(ratio * d, d): 40 for d in (2, 5, 10, 20) for ratio in _RATIOS},
            {name: SETS[name] for name in ("O-SeN", "O-SpN", "GaN")},
            _DIAMETER,
        ),
        "logistic": Part(
            ["logistic"],
            {(ratio * d, d): 6 for d in (2, 5, 10) for ratio in _RATIOS},
            {"O-SpN": spn},
            _DIAMETER,
            quick_dim=2,
        ),
    },
    partial(draw_rates, measure="diameter", x="√(d/N)", power=0.5),
)
