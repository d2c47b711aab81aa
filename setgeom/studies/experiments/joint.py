"""The experiments on the joint sets of *Assumption-Lean Honest Inference for Z-functionals*."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from setgeom.inference.gan import gan
from setgeom.inference.normalized import sen, spn
from setgeom.inference.wald import wald
from setgeom.measures.diameter import diameter
from setgeom.models.base import Fit
from setgeom.sets.base import Set
from setgeom.studies import figures
from setgeom.studies.experiments.base import GAMMA, Experiment, Part, at_size, with_gamma

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SETS = {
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


_BOXED = {
    **SETS,
    "SeN": partial(boxed_sen, orient="identity"),
    "O-SeN": partial(boxed_sen, orient="jacobian"),
}


def _draw_comparison(summary: "pd.DataFrame") -> "Figure":
    figure, axes = figures.panels(3, 2)
    for column, (design, table) in zip(axes.T, with_gamma(summary).groupby("design"), strict=True):
        coverage, sizes = (table[table["part"] == part] for part in COMPARISON.parts)
        for ax in column[:2]:
            figures.draw(ax, coverage, "covers", GAMMA, list(SETS))
        figures.draw(column[2], sizes, "effective_width", GAMMA, list(SETS))
        column[0].set_title(f"{design}, N = 2,000")
        column[1].set(ylim=(0.88, 1.005), ylabel="Coverage, enlarged")
        column[2].set_ylabel("Median effective width")
    return figures.with_legend(figure)


COMPARISON = Experiment(
    "Coverage and effective width of the joint sets as d grows (Figure 2)",
    {
        "coverage": Part(
            _DESIGNS,
            at_size(2000, {3: 2000, 9: 1000, 20: 1000, 44: 600, 95: 400, 204: 250, 437: 100}),
            SETS,
            quick_dim=204,
        ),
        "width": Part(
            _DESIGNS,
            at_size(2000, {3: 20, 9: 12, 20: 9, 44: 6, 95: 6, 204: 6, 437: 6}),
            _BOXED,
            ["effective_width"],
            quick_dim=20,
        ),
    },
    _draw_comparison,
)

_ROOT = "√(d/N)"
_RATES = {"gaussian": {"O-SeN": sen, "O-SpN": spn, "GaN": gan}, "logistic": {"O-SpN": spn}}


def _draw_diameters(summary: "pd.DataFrame") -> "Figure":
    summary = summary.assign(**{_ROOT: np.sqrt(summary["d"] / summary["n"])})
    methods, dims = list(_RATES["gaussian"]), summary["d"].unique()
    figure, axes = figures.panels(2, len(dims))
    for row, (design, table) in zip(axes, summary.groupby("design"), strict=True):
        for ax, (d, part) in zip(row, table.groupby("d"), strict=False):
            figures.draw(ax, part, "diameter", _ROOT, methods)
            figures.power_law(ax, part, "diameter", _ROOT)
            ax.set_title(f"{design}, d = {d}")
    return figures.with_legend(figure)


DIAMETER = Experiment(
    "Diameter against √(d/N), for linear and logistic regression (Theorems 8 and 13)",
    {
        design: Part(
            [design],
            {(ratio * d, d): 12 for d in (2, 5, 10) for ratio in (100, 300, 1000, 3000)},
            methods,
            {"diameter": partial(diameter, rtol=1e-2, max_nodes=0)},
            quick_dim=5,
        )
        for design, methods in _RATES.items()
    },
    _draw_diameters,
)
