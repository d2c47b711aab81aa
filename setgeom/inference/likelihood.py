"""Sets from likelihoods: universal inference, its two refinements, and the likelihood ratio."""

import math
from functools import partial
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_array, check_choice
from setgeom.errors import InputError
from setgeom.inference import common, nuisance, statistics
from setgeom.inference import critical as quantile
from setgeom.memo import remembered
from setgeom.models.base import Model
from setgeom.models.fit import Fit
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.sets.ellipsoid import square_root

_LARGEST_EXPONENT = 200
_BOUNDLESS = (
    "the pilot half is fitted so closely that the set outgrows floating point and is taken as "
    "the whole space; give sigma, or more rows"
)


def universal(fit: Fit, alpha: float = 0.05, *, sigma: float | None = None) -> Set:
    """The split likelihood-ratio set: every θ with Σ log p(θ̃) / p(θ) <= log(1/α).

    Its guarantee holds at any sample size, but only if the model is right. `sigma` is the error
    standard deviation of a linear regression; None profiles it out.
    """
    alpha = _check(fit, alpha, "the universal set", independent=True)
    fit.require_split("the universal set")
    model, threshold = fit.evaluation, -math.log(alpha)
    if not model.has_variance and sigma is not None:
        raise InputError(f"sigma belongs to linear regression; a {type(model).__name__} has none")
    if model.has_variance and sigma is None:
        slack, (own, observed) = _profiled_slack(fit, threshold), _squared_errors(fit)
        expected = own * fit.counts[1] / fit.counts[0]
        shift = 1 - observed / expected if expected else -math.inf
        statistic = partial(statistics.profiled, model, expected, shift, fit.counts[1] / 2)
    else:
        sigma = 1.0 if sigma is None else _positive(sigma, "sigma")
        slack, pilot = sigma * sigma * threshold, fit.pilot_solution.frame.center
        statistic = partial(statistics.loss_ratio, model, pilot, 1 / sigma / sigma)
    region = build(model.loss_level(fit.pilot_solution.frame.center, slack), fit.model.names)
    region = region.tested(threshold, statistic)
    return nuisance.shown(
        fit, region.labelled("Universal", alpha, (_BOUNDLESS,) if slack == math.inf else ())
    )


def studentized(fit: Fit, alpha: float = 0.05) -> Set:
    """Every θ with mean λ <= z(α) sd(λ) / √n, where λ = log p(θ̃) - log p(θ) for each unit.

    The model need not be right. The set is conservative, the more so with many coefficients.
    """
    alpha = _check(fit, alpha, "the studentized set")
    common.require_units(fit, "the studentized set")
    return _statistic(fit, alpha, None, "Studentized")


def bias_corrected(fit: Fit, alpha: float = 0.05, *, hessian: Any = "evaluation") -> Set:
    """The studentized set with ½ (θ - θ̃)'H(θ - θ̃) added to mean λ, which removes its slack.

    H is the mean Hessian of -log p at θ̃ on the "evaluation" or the "pilot" half, or a matrix.
    For linear regression take σ = 1, so that H is X'X over the number of rows or clusters.
    """
    alpha = _check(fit, alpha, "the bias-corrected set")
    common.require_units(fit, "the bias-corrected set")
    if isinstance(hessian, str):
        check_choice(hessian, "hessian", ("evaluation", "pilot"))
        hessian = fit.half(hessian)
    else:
        hessian = square_root(as_array(hessian, "hessian", (fit.model.dim,) * 2), "hessian").T
    return _statistic(fit, alpha, hessian, "Bias-corrected")


def likelihood_ratio(fit: Fit, alpha: float = 0.05, *, df: float | None = None) -> Set:
    """Every θ with 2 [max log L - log L(θ)] <= χ²(df; α), on all rows.

    `df` is the number of coefficients by default. With 1, projections are profile intervals. A
    linear regression's error variance is profiled out.
    """
    alpha = _check(fit, alpha, "the likelihood-ratio set", independent=True)
    frame, rows = fit.model.solution.frame, fit.model.units.rows
    limit = quantile.chi_square(max(frame.rank, 1) if df is None else _positive(df, "df"), alpha)
    slack, statistic = limit / 2, partial(statistics.loss_ratio, fit.model, frame.center, 2.0)
    if fit.model.has_variance:
        if rows <= frame.rank:
            raise InputError(
                f"too few rows for the likelihood-ratio set: {rows} rows and {frame.rank} "
                "coefficients leave nothing to estimate the error variance from"
            )
        growth = math.expm1(min(limit / rows, _LARGEST_EXPONENT))
        least = _squared_error(fit.model, frame.center)
        slack = least / 2 * growth
        statistic = partial(statistics.profiled, fit.model, least, 0.0, rows)
    region = build(fit.model.loss_level(frame.center, slack), fit.model.names)
    return nuisance.shown(fit, region.tested(limit, statistic).labelled("Likelihood ratio", alpha))


def _check(fit: Fit, alpha: float, what: str, independent: bool = False) -> float:
    alpha = common.check(fit, alpha)
    if not fit.model.has_likelihood:
        raise InputError(
            f"{what} needs a likelihood, which {type(fit.model).__name__} does not have; "
            "use a set built on moments, such as sen"
        )
    units = fit.model.units
    is_weighted = units.weights is not None and np.ptp(units.weights)
    if independent and (units.clusters is not None or is_weighted):
        cause = "weights" if units.clusters is None else "clusters"
        raise InputError(f"{what} loses its coverage with {cause}; use studentized instead")
    return alpha


def _positive(value: Any, what: str) -> float:
    number = float(value if isinstance(value, float) else as_array(value, what, ()))
    if not 0 < number < math.inf:
        raise InputError(f"{what} must be a positive number, not {value!r}")
    return number


def _squared_error(model: Any, theta: Array) -> float:
    residuals = model.squared_errors(theta).residuals
    return float(residuals @ residuals)


@remembered
def _squared_errors(fit: Fit) -> tuple[float, float]:
    """That of the pilot estimate on each half."""
    pilot = fit.pilot_solution.frame.center
    return _squared_error(fit.pilot, pilot), _squared_error(fit.evaluation, pilot)


def _profiled_slack(fit: Fit, threshold: float) -> float:
    """Half of nσ̃² exp(RSS(θ̃) / nσ̃² - 1 + 2 log(1/α) / n) - RSS(θ̃)."""
    pilot, count = fit.counts
    if fit.estimator is None and pilot <= fit.pilot_solution.frame.rank:
        raise InputError(
            f"too few rows to estimate sigma: the pilot half has {pilot}, no more than the number "
            "of coefficients; give sigma, or more rows"
        )
    own, observed = _squared_errors(fit)
    expected = own * count / pilot
    if observed >= _LARGEST_EXPONENT * expected:
        return math.inf if observed else 0.0
    excess = observed / expected - 1
    exponent = excess + 2 * threshold / count
    if exponent > _LARGEST_EXPONENT:
        return math.inf
    return expected * max(math.expm1(exponent) - excess, 0.0) / 2


def _statistic(fit: Fit, alpha: float, hessian: Array | Model | None, label: str) -> Set:
    model, pilot, limit = fit.evaluation, fit.pilot_solution.frame.center, quantile.normal(alpha)
    region = build(model.loss_test(pilot, limit, hessian), fit.model.names)
    region = region.tested(limit, partial(statistics.studentized, model, pilot, hessian))
    return nuisance.shown(fit, region.labelled(label, alpha))
