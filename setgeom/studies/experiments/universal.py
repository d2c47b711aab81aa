"""The experiments of *On the Precise Asymptotics of Universal Inference*."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from setgeom.arrays import Array
from setgeom.inference.likelihood import bias_corrected, studentized, universal
from setgeom.memo import remembered
from setgeom.models.fit import Fit
from setgeom.models.linear import Linear
from setgeom.plotting.style import PALETTE
from setgeom.sets.base import Set
from setgeom.studies import figures, theory
from setgeom.studies.experiments.base import Experiment, Methods, Part, at_size, crossed

SETS: Methods = {
    "Universal, σ = 1": partial(universal, sigma=1.0),
    "Universal, σ = 0.1": partial(universal, sigma=0.1),
    "Studentized": studentized,
    "Bias-corrected": bias_corrected,
}
_LIMIT = "Pale: limits of Theorem 1 and Remark 2"
_BY_SIZE = {(n, 5): 10_000 for n in (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)}
_BY_DIM = at_size(500, {2: 10_000, 10: 5000, 25: 3000, 50: 3000, 100: 3000, 175: 500, 250: 300})


def _coverage(description: str, design: str, variance: float) -> Experiment:
    parts = {"coverage": Part(crossed([design], _BY_SIZE | _BY_DIM), SETS)}
    return Experiment(description, parts, partial(_draw_coverage, variance=variance))


def _draw_coverage(summary: pd.DataFrame, variance: float) -> Figure:
    figure, axes = figures.panels(2, 2)
    summary = summary.rename(columns={"n": "N"})
    views = {"N": ("d", 5, 10, 5000), "d": ("N", 500, 2, 250)}
    for column, (x, (fixed, value, *ends)) in zip(axes.T, views.items(), strict=True):
        part = summary[summary[fixed] == value]
        places = np.geomspace(ends[0], ends[1], 60)
        dims = places if x == "d" else value
        limits = [
            theory.universal_coverage(dims, ratio=variance),
            theory.universal_coverage(dims, ratio=variance / 0.1**2),
            theory.studentized_coverage(dims),
        ]
        for ax in column:
            figures.draw(ax, part, "covers", x, list(SETS))
            for limit, color in zip(limits, PALETTE, strict=False):
                figures.guide(ax, places, limit, _LIMIT, color=color, linewidth=4, alpha=0.25)
            floor = theory.universal_floor(ratio=variance)
            figures.guide(ax, places, floor, "Floor of Corollary 1.2, σ = 1", linestyle="-.")
        column[0].set_title(f"{fixed} = {value}")
        column[1].set(ylim=(0.905, 1.003), ylabel="Coverage, enlarged")
    return figures.with_legend(figure)


@remembered
def _thirds(fit: Fit) -> tuple[Fit, Array]:
    """The fit on the pilot third and one to evaluate on, and the spare third's Hessian."""
    X, y = fit.model.arguments
    spare = np.flatnonzero(~fit.pilot_mask)[::2]
    kept = np.delete(np.arange(len(y)), spare)
    return Linear(X[kept], y[kept]).fit(fit.pilot_mask[kept]), X[spare].T @ X[spare] / len(spare)


def corrected_from(fit: Fit, alpha: float, hessian: str) -> Set:
    """The bias-corrected set on thirds, with the Hessian from one of them."""
    thirds, spare = _thirds(fit)
    return bias_corrected(thirds, alpha, hessian=spare if hessian == "spare" else hessian)


_THIRDS = {2: 4000, 5: 4000, 10: 4000, 25: 3000, 50: 2000, 100: 1000, 150: 600, 200: 400, 240: 300}
_HESSIANS = {
    f"Hessian from the {third} third": partial(corrected_from, hessian=third)
    for third in ("evaluation", "spare", "pilot")
}


def _draw_hessians(summary: pd.DataFrame) -> Figure:
    title = "The bias-corrected set, on three parts of 250 rows"
    return figures.compare([title], [summary], ["covers"], "d", list(_HESSIANS))


NORMAL = _coverage("Coverage of universal inference and its remedies (Figure 2)", "gaussian", 1)
LAPLACE = _coverage("The same with Laplace errors (Figure A.2)", "laplace", 2)
THREE_WAY = Experiment(
    "Coverage of the bias-corrected set by where its Hessian comes from (section S.6)",
    {"coverage": Part(crossed(["gaussian"], at_size(750, _THIRDS)), _HESSIANS, pilot=1 / 3)},
    _draw_hessians,
)
