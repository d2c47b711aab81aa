"""The limiting coverage that *On the Precise Asymptotics of Universal Inference* predicts.

These hold for fixed d as n grows, when the pilot estimate maximises the working likelihood and
the variance of the score is `ratio` times the Hessian. A correct model has `ratio=1`. In linear
regression with equal error variances, it is that variance over the σ² assumed.

With s² the squared error of the pilot estimate in the evaluation half's standard errors, s² is
χ²(d) times the ratio of the halves' sizes.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from setgeom.arrays import Array, as_array, as_floats, check_share
from setgeom.errors import InputError
from setgeom.inference import critical


def universal_coverage(d: Any, alpha: float = 0.05, *, ratio: float = 1, pilot: float = 0.5) -> Any:
    """Theorem 1: the universal set covers with probability E Φ(log(1/α)/(ratio · s) + s/2).

    >>> print(f"{universal_coverage(5):.3f} {universal_coverage(5, ratio=100):.3f}")
    0.995 0.847
    """
    level = _level(alpha, ratio)
    return _mean_coverage(lambda s: level / s + s / 2, d, pilot)


def universal_floor(alpha: float = 0.05, *, ratio: float = 1) -> float:
    """Corollary 1.2: whatever the pilot estimator, it covers at least Φ(√(2 log(1/α)/ratio)).

    >>> print(f"{universal_floor():.4f}")
    0.9928
    """
    return float(special.ndtr(math.sqrt(2 * _level(alpha, ratio))))


def studentized_coverage(d: Any, alpha: float = 0.05, *, pilot: float = 0.5) -> Any:
    """Remark 2: the studentized set covers with probability E Φ(z(α) + s/2), at any `ratio`."""
    quantile = critical.normal(check_share(alpha, "alpha"))
    return _mean_coverage(lambda s: quantile + s / 2, d, pilot)


def _level(alpha: float, ratio: float) -> float:
    if as_array(ratio, "ratio", ()) <= 0:
        raise InputError(f"ratio must be positive, not {ratio}")
    return -math.log(check_share(alpha, "alpha")) / ratio


def _mean_coverage(margin: Callable[[Array], Array], d: Any, pilot: float) -> Any:
    """E Φ(margin(s)) for each d, by Gauss-Legendre quadrature over the quantiles of s."""
    dims, pilot = as_floats(d, "d"), check_share(pilot, "pilot")
    if not (np.isfinite(dims) & (dims >= 1)).all():
        raise InputError(f"d must be at least 1, not {d!r}")
    nodes, weights = special.roots_sh_legendre(400)
    errors = np.sqrt(special.chdtri(dims[..., None], nodes) * (1 - pilot) / pilot)
    return np.minimum(special.ndtr(margin(errors)) @ weights, 1.0)
