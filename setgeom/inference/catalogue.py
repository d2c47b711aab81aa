"""The confidence sets by name."""

from collections.abc import Callable

from setgeom.inference.anderson_rubin import anderson_rubin
from setgeom.inference.gan import gan
from setgeom.inference.likelihood import bias_corrected, likelihood_ratio, studentized, universal
from setgeom.inference.normalized import score_ellipsoid, sen, spn
from setgeom.inference.wald import wald
from setgeom.sets.base import Set

SETS: dict[str, Callable[..., Set]] = {
    "sen": sen,
    "spn": spn,
    "gan": gan,
    "score_ellipsoid": score_ellipsoid,
    "universal": universal,
    "studentized": studentized,
    "bias_corrected": bias_corrected,
    "likelihood_ratio": likelihood_ratio,
    "anderson_rubin": anderson_rubin,
    "wald": wald,
}
