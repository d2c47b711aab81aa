"""The geometry of confidence sets: honest intervals with proved endpoints."""

from importlib import import_module
from typing import Any

_HOMES = {
    "errors": "FitError InputError SetgeomError UndecidableError",
    "results": "Bracket Interval Status",
    "sets.base": "Set",
    "sets.convex": "ConvexSet",
    "sets.ellipsoid": "Ellipsoid",
    "sets.levelset": "LevelSet",
    "sets.parallelotope": "Box",
    "sets.polyhedron": "Polyhedron",
    "sets.quadratic": "Quadric",
    "sets.section": "marginal section",
    "measures.diameter": "diameter",
    "measures.distance": "distance",
    "measures.hausdorff": "hausdorff",
    "measures.polygon": "polygon",
    "measures.project": "project",
    "measures.volume": "effective_width log_volume",
    "models.base": "Fit",
    "models.glm": "GLM Cumulant",
    "models.iv": "IV",
    "models.linear": "Linear",
    "models.custom": "Likelihood Moments",
    "models.statsmodels": "from_statsmodels",
    "inference.anderson_rubin": "anderson_rubin",
    "inference.gan": "gan",
    "inference.intervals": "interval intervals",
    "inference.likelihood": "bias_corrected likelihood_ratio studentized universal",
    "inference.normalized": "score_ellipsoid sen spn",
    "inference.pvalue": "pvalue",
    "inference.wald": "wald",
    "plotting": "plot plot_intervals plot_pairs",
    "studies": "designs load_study plot_study study summarize theory",
}
_MODULES = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    globals()[name] = getattr(import_module(f"setgeom.{_MODULES[name]}"), name)
    return globals()[name]
