"""The experiments of both papers, some that they do not plot, and that of the default."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import pandas as pd
from matplotlib import pyplot

from setgeom.arrays import check_choice
from setgeom.errors import InputError
from setgeom.inference.catalogue import SETS
from setgeom.studies import store
from setgeom.studies.experiments import distances, leave_out, universal, zfunctionals
from setgeom.studies.experiments.base import INTERVALS, Experiment
from setgeom.studies.summary import summarize

EXPERIMENTS: dict[str, Experiment] = {
    "leave-out": leave_out.LEAVE_OUT,
    "universal-normal": universal.NORMAL,
    "universal-laplace": universal.LAPLACE,
    "three-way-split": universal.THREE_WAY,
    "joint-sets": zfunctionals.JOINT_SETS,
    "diameter-rate": zfunctionals.DIAMETER,
    "contrasts": zfunctionals.CONTRASTS,
    "hausdorff-rate": zfunctionals.HAUSDORFF,
    "joint-distance": distances.JOINT_DISTANCE,
    "bounding-sets": zfunctionals.BOUNDING,
}

_HEADLINE = ("coverage", "coverage_se", "_median", "_unbounded")


def run_experiment(
    name: str,
    out: Any,
    quick: bool = False,
    n_jobs: int = 1,
    scheduler: str | None = None,
    methods: Sequence[str] = (),
    measures: Sequence[str] = (),
) -> pd.DataFrame:
    """Run or resume an experiment, and return its summary.

    The folder `out` receives `summary.csv`, the figure `<name>.png`, and a stored study for each
    part. A quick run is the start of the full one. The table's `attrs` list the `files` written
    and the `headline` columns. Further `methods` and `measures`, by name, join the rows and the
    summary; the figure keeps to the experiment's own.
    """
    check_choice(name, "the experiment", EXPERIMENTS)
    experiment, files = EXPERIMENTS[name], ["summary.csv", f"{name}.png"]
    grown = {label: part.gaining(methods, measures) for label, part in experiment.parts.items()}
    for method in methods:
        check_choice(method, "a method", {**SETS, **INTERVALS})
        if not any(method in part.methods for part in grown.values()):
            kind = "sets" if method in INTERVALS else "intervals"
            raise InputError(f"{name} compares {kind}, which the method {method!r} does not give")
    parts = list(grown)
    with store.claim(out, {"experiment": name, "parts": parts}, [*files, *parts]) as claimed:
        folder, options = claimed.folder, {"n_jobs": n_jobs, "scheduler": scheduler}
        summaries = {
            label: summarize(part.run(quick, out=folder / label, **options))
            for label, part in grown.items()
        }
        table = pd.concat(summaries, names=["part"]).reset_index("part").reset_index(drop=True)
        store.replace(folder / files[0], table.to_csv(index=False).encode())
        pairs = zip(table["part"], table["method"], strict=True)
        own = [method in experiment.parts[label].methods for label, method in pairs]
        figure, picture = experiment.draw(table[own]), BytesIO()
        figure.savefig(picture, format="png", dpi=120)
        pyplot.close(figure)
        store.replace(folder / files[1], picture.getvalue())
    leading = list(table.columns[: list(table.columns).index("failures") + 1])
    table.attrs["headline"] = leading + [c for c in table.columns if c.endswith(_HEADLINE)]
    table.attrs["files"] = [str(folder / file) for file in [*files, *parts]]
    return table
