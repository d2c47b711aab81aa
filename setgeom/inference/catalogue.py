"""The confidence sets by name."""

from collections.abc import Callable

from setgeom.inference.anderson_rubin import anderson_rubin
from setgeom.inference.gan import gan
from setgeom.inference.leave_out import leave_out
from setgeom.inference.likelihood import bias_corrected, likelihood_ratio, studentized, universal
from setgeom.inference.normalized import score_ellipsoid, sen, spn
from setgeom.inference.wald import wald
from setgeom.sets.base import Set

SETS: dict[str, Callable[..., Set]] = {
    "leave_out": leave_out,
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
UNSPLIT = {"leave_out", "likelihood_ratio", "anderson_rubin", "wald"}
"""The sets that use all rows, and no split."""
