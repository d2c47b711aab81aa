"""How far the joint sets lie from Wald's as the sample grows."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from setgeom.inference.gan import gan
from setgeom.inference.leave_out import leave_out
from setgeom.inference.likelihood import bias_corrected
from setgeom.inference.normalized import sen, spn
from setgeom.inference.wald import wald
from setgeom.measures.diameter import diameter
from setgeom.measures.hausdorff.measure import hausdorff
from setgeom.models.fit import Fit
from setgeom.results import Bracket
from setgeom.sets.base import Set
from setgeom.studies import figures
from setgeom.studies.experiments.base import Experiment, Methods, Part, crossed

_BOXES: Methods = {"O-SeN": sen, "O-SpN": spn}
_SETS: Methods = {**_BOXES, "GaN": gan, "Bias-corrected": bias_corrected, "Leave-out": leave_out}
_TITLES = {"box": "Wald box", "ellipsoid": "Wald ellipsoid", "half": "Box of the evaluation half"}


def apart(region: Set, fit: Fit, alpha: float, **options: Any) -> Bracket:
    """The Hausdorff distance to a Wald set, as a share of that set's diameter."""
    reference = wald(fit, alpha, **options)
    found, size = hausdorff(region, reference, rtol=1e-3), diameter(reference).value
    ends = {name: getattr(found, name) / size for name in ("lower", "value", "upper")}
    return replace(found, **ends)


def _part(methods: Methods, **options: Any) -> Part:
    counts = crossed(["misspecified"], {(n, 5): 20 for n in (1000, 4000, 16_000, 64_000)})
    return Part(counts, methods, {"distance": partial(apart, **options)})


def _draw(summary: pd.DataFrame) -> Figure:
    # Only the last panel has a rate to state: the others level off.
    summary = summary.copy()
    summary.loc[summary["part"] != "half", "distance_rate"] = float("nan")
    tables = [summary[summary["part"] == part] for part in _TITLES]
    labels = {"n": "N", "distance": "Median distance / Wald's diameter"}
    titles = list(_TITLES.values())
    return figures.compare(titles, tables, ["distance"], "n", list(_SETS), labels=labels)


JOINT_DISTANCE = Experiment(
    "Hausdorff distance from the joint sets to Wald's, as N grows",
    {
        "box": _part(_SETS),
        "ellipsoid": _part(_SETS, kind="ellipsoid"),
        "half": _part(_BOXES, rows="evaluation"),
    },
    _draw,
)
