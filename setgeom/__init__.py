"""The geometry of confidence sets: honest intervals with proved endpoints."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from setgeom.errors import FitError, InputError, SetgeomError, UndecidableError
from setgeom.inference.anderson_rubin import anderson_rubin
from setgeom.inference.effects import average_effects
from setgeom.inference.gan import gan
from setgeom.inference.intervals import interval, intervals
from setgeom.inference.leave_out import leave_out
from setgeom.inference.likelihood import bias_corrected, likelihood_ratio, studentized, universal
from setgeom.inference.normalized import score_ellipsoid, sen, spn
from setgeom.inference.prediction import predict
from setgeom.inference.pvalue import pvalue
from setgeom.inference.wald import wald
from setgeom.measures.diameter import diameter
from setgeom.measures.distance.measure import distance
from setgeom.measures.hausdorff.measure import hausdorff
from setgeom.measures.polygon.measure import polygon
from setgeom.measures.predicates import is_bounded, is_empty
from setgeom.measures.quantities import project
from setgeom.measures.sample import sample
from setgeom.measures.subset import is_subset
from setgeom.measures.volume.measure import effective_width, log_volume
from setgeom.models.custom import Likelihood, Moments
from setgeom.models.fit import Fit
from setgeom.models.glm import GLM, Cumulant
from setgeom.models.iv import IV
from setgeom.models.linear import Linear
from setgeom.models.statsmodels import from_statsmodels
from setgeom.results import Bracket, Interval, Status
from setgeom.sets.algebra import hull, product
from setgeom.sets.base import Set
from setgeom.sets.convex import ConvexSet
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.levelset import LevelSet
from setgeom.sets.parallelotope import Box
from setgeom.sets.polyhedron import Polyhedron
from setgeom.sets.quadratic import Quadric
from setgeom.sets.section import marginal, section
from setgeom.studies import designs, theory
from setgeom.tables import to_latex, to_markdown

_HOMES = dict.fromkeys(["plot", "plot_band", "plot_intervals", "plot_pairs"], "plotting")
_HOMES |= {"study": "studies.runner", "summarize": "studies.summary"}
_HOMES |= {"load_study": "studies.store", "plot_study": "studies.figures"}
"""These load matplotlib or pandas, so they are imported when they are first used."""

if TYPE_CHECKING:
    from setgeom.plotting import plot, plot_band, plot_intervals, plot_pairs
    from setgeom.studies.figures import plot_study
    from setgeom.studies.runner import study
    from setgeom.studies.store import load_study
    from setgeom.studies.summary import summarize
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'setgeom' has no attribute {name!r}")
        return getattr(import_module(f"setgeom.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]


__all__ = [
    "Box",
    "Bracket",
    "ConvexSet",
    "Cumulant",
    "Ellipsoid",
    "Fit",
    "FitError",
    "GLM",
    "IV",
    "InputError",
    "Interval",
    "LevelSet",
    "Likelihood",
    "Linear",
    "Moments",
    "Polyhedron",
    "Quadric",
    "Set",
    "SetgeomError",
    "Status",
    "UndecidableError",
    "anderson_rubin",
    "bias_corrected",
    "designs",
    "diameter",
    "distance",
    "effective_width",
    "from_statsmodels",
    "gan",
    "hausdorff",
    "hull",
    "interval",
    "intervals",
    "is_bounded",
    "is_empty",
    "is_subset",
    "leave_out",
    "likelihood_ratio",
    "load_study",
    "log_volume",
    "marginal",
    "plot",
    "plot_band",
    "plot_intervals",
    "plot_pairs",
    "plot_study",
    "polygon",
    "product",
    "project",
    "pvalue",
    "predict",
    "average_effects",
    "sample",
    "score_ellipsoid",
    "section",
    "sen",
    "spn",
    "studentized",
    "study",
    "summarize",
    "theory",
    "to_latex",
    "to_markdown",
    "universal",
    "wald",
]
