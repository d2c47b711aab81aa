"""The leave-out interval beside Wald's, the jackknife and the split methods, on hard designs."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array
from setgeom.inference import critical, leave_out
from setgeom.inference.intervals import interval
from setgeom.models.fit import Fit
from setgeom.models.omission import omission
from setgeom.plotting.style import PALETTE
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.studies import designs, figures
from setgeom.studies.experiments.base import Experiment, Methods, Part

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

CASES = {
    # The design, N and d: the replications, and what the figure calls it.
    ("card", 3010, 16): (1000, "Card's wage data, resampled"),
    ("misspecified", 2000, 44): (600, "Nonlinear mean, d = 44"),
    ("misspecified", 2000, 437): (100, "Nonlinear mean, d = 437"),
    ("biased", 200, 40): (1000, "Biased least squares, N = 200, d = 40"),
    ("many_controls", 100, 50): (500, "d = N/2, normal controls"),
    ("pairs", 100, 51): (500, "d = N/2, dummies for pairs"),
    ("lognormal", 100, 2): (2000, "Lognormal x and errors, N = 100"),
    ("leverage", 200, 2): (1000, "Extreme leverage, N = 200"),
    ("cubic", 100, 2): (2000, "y = x³, N = 100"),
    ("costs", 1000, 2): (2000, "Lognormal costs, 50 treated"),
    ("spending", 1000, 2): (2000, "Spending by 5%, N = 1,000"),
    ("small_trial", 30, 2): (1000, "5 treated of 30"),
    ("rare_outcome", 1000, 2): (1000, "2% events, linear"),
    ("heavy_weights", 500, 3): (1000, "Lognormal weights"),
    ("clusters", 800, 3): (1000, "40 clusters"),
    ("clusters", 100, 2): (1000, "5 clusters"),
    ("uneven_clusters", 800, 2): (1000, "One cluster holds half the rows"),
    ("skewed_clusters", 600, 2): (1000, "30 clusters with skewed shocks"),
    ("three_treated", 1000, 20): (500, "Panel, 3 of 50 units treated"),
    ("two_treated", 500, 10): (500, "Panel, 2 of 50 units treated"),
    ("five_treated", 600, 60): (300, "Panel, 10 units and 60 years"),
    ("strong_logistic", 1000, 100): (200, "Logistic, d = 100, coefficient 2"),
    ("rare_logistic", 1000, 4): (400, "Logistic, 3% events"),
    ("counts", 200, 3): (400, "Poisson, overdispersed"),
    ("spending", 200, 2): (2000, "Spending by 5%, N = 200"),
    ("quadratic", 100, 2): (2000, "y = x² for exponential x, N = 100"),
}


def jackknife(fit: Fit, contrast: Array, alpha: float) -> Interval:
    """HC3, or CR3 with clusters, with Student's t on one less than the number of units."""
    left, count = omission(fit.model), fit.model.units.count
    column, middle = contrast @ left.frame.basis, contrast @ left.frame.center
    half = critical.student(count - 1, alpha / 2) * (column @ left.variance @ column) ** 0.5
    return Interval(middle - half, middle + half)


def over_wald(found: Interval, fit: Fit, contrast: Array, alpha: float) -> float:
    """The width between the reported ends, as a multiple of Wald's."""
    usual = interval(fit, contrast, alpha, method="wald").width
    return found.width / usual if 0 < usual < np.inf else np.inf


def slab(fit: Fit, alpha: float) -> Set:
    """The leave-out slab of the first coefficient, which is meant to miss with chance 0.9α."""
    contrast, ball = designs.first(fit.model.dim)[None], leave_out.ball(fit, alpha)
    if not ball.frame.rank:
        return ball
    return build(leave_out.slabs(fit, contrast, alpha, ball.frame).alone(), fit.names)


_INTERVALS: Methods = {
    "Wald": partial(interval, method="wald"),
    "Jackknife": jackknife,
    **{
        name: partial(interval, method=method, rtol=1e-3, max_nodes=0)
        for name, method in [("Leave-out", "leave_out"), ("SeN", "sen"), ("SpN", "spn")]
    },
}
_MARKERS = "osD^v"


def _draw(summary: "pd.DataFrame") -> "Figure":
    """A row for each design: the intervals' coverage and width, and the two parts' coverage."""
    figure, axes = figures.panels(1, 3)
    summary = summary[summary["failures"] <= summary["replications"] / 2]
    places = {case: row for row, case in enumerate(CASES)}
    figure.set_size_inches(11, 1.4 + 0.27 * len(CASES))
    panels: Any = [
        ("intervals", "coverage", "Coverage", 0.95),
        ("intervals", "over_wald_median", "Median width over Wald's", 1.0),
        ("parts", "coverage", "Coverage of the slab and the ball", 0.95),
    ]
    methods = [*_INTERVALS, "Slab", "Ball"]
    for ax, (part, column, title, level) in zip(axes[0], panels, strict=True):
        ax.axvline(level, color="0.45", linewidth=1)
        for method, table in summary[summary["part"] == part].groupby("method", sort=False):
            rows = [places[case] for case in zip(table.design, table.n, table.d, strict=True)]
            index = methods.index(method)
            style = {"color": PALETTE[index % len(PALETTE)], "marker": f"{_MARKERS}PX"[index]}
            ax.plot(
                table[column].clip(upper=100), rows, linestyle="", markersize=5, gid=method, **style
            )
        ax.set_xlabel(title)
        ax.tick_params(labelleft=ax is axes[0, 0])
    axes[0, 2].locator_params(axis="x", nbins=4)
    axes[0, 1].set_xscale("log")
    axes[0, 1].set_xticks([1, 2, 5, 10, 30, 100], ["1", "2", "5", "10", "30", "≥100"])
    axes[0, 0].set_yticks(range(len(CASES)), [label for _, label in CASES.values()])
    axes[0, 0].set_ylim(len(CASES) - 0.5, -0.5)
    return figures.with_legend(figure)


_COUNTS = {case: count for case, (count, _) in CASES.items()}

LEAVE_OUT = Experiment(
    "The default interval beside Wald's, the jackknife and the split methods, on hard designs",
    {
        "intervals": Part(
            _COUNTS, _INTERVALS, {"covers": "covers", "over_wald": over_wald}, designs.first
        ),
        "parts": Part(_COUNTS, {"Slab": slab, "Ball": leave_out.ball}),
    },
    _draw,
)
