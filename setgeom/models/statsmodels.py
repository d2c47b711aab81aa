"""Models from the fitted results of statsmodels."""

from typing import Any

import numpy as np

from setgeom.arrays import lengths
from setgeom.errors import InputError
from setgeom.models.glm import GLM
from setgeom.models.linear import Linear
from setgeom.solvers.linalg import whiten

_MODELS = {
    "OLS": "linear",
    "WLS": "linear",
    "Logit": "logistic",
    "Probit": "probit",
    "Poisson": "poisson",
}
_FAMILIES = {
    ("Gaussian", "Identity"): "linear",
    ("Binomial", "Logit"): "logistic",
    ("Binomial", "Probit"): "probit",
    ("Poisson", "Log"): "poisson",
}
_INDEPENDENT = ("nonrobust", "hc0", "hc1", "hc2", "hc3")
_CLUSTERED = ("cluster", "cluster-crv3", "cluster-jk")
_OFFSETS = {
    "Logit": ["offset"],
    "Probit": ["offset"],
    "Poisson": ["offset", "exposure"],
    "GLM": ["offset", "exposure"],
}
"""What each model adds to its predictor. It stores any other keyword too, and ignores it."""
_AGREEMENT = 0.05
"""The distance between two estimates that counts as none, in about their standard errors."""
_PRECISION = 1e-8
"""The share of the outcome that rounding may leave in the residuals of an exact fit."""


def from_statsmodels(result: Any) -> Linear | GLM:
    """The model behind a result of OLS, WLS, Logit, Probit, Poisson, or a GLM of the same kinds.

    Names, weights, one-way clusters, offset and exposure carry over. Whatever would change the
    target or the units of independence, and has no counterpart here, is refused.
    """
    model: Any = getattr(result, "model", None)
    if not (type(model).__module__.startswith("statsmodels.") and hasattr(result, "params")):
        raise InputError(
            f"expected a result of statsmodels, as from OLS(...).fit(), not {type(result).__name__}"
        )
    family = _family(model)
    kind = type(getattr(result, "_results", result)).__name__
    marked = hasattr(result, "constraints") or hasattr(result, "regularized")
    if marked or kind.startswith(("L1", "Regularized")):
        raise InputError("a penalised or constrained fit cannot be carried over; see `within=`")
    if model.exog is None:
        raise InputError("this result has had its data removed")
    if model.endog.ndim != 1:
        raise InputError("a result with several outcomes cannot be carried over; fit each alone")
    if np.any(getattr(model, "freq_weights", 1) != 1):
        raise InputError(
            "freq_weights cannot be carried over, as the split needs every observation as a row "
            "of its own; repeat the rows"
        )
    # statsmodels keeps the exposure as its logarithm.
    offsets = [getattr(model, name, None) for name in _OFFSETS.get(type(model).__name__, ())]
    offset = sum((part for part in offsets if part is not None), np.zeros(len(model.endog)))
    weights = _weights(model)
    options = {"names": model.exog_names, "clusters": _clusters(result), "weights": weights}
    carried: Linear | GLM
    if family == "linear":
        carried = Linear(model.exog, model.endog - offset, **options)
    else:
        offset = offset if offset.any() else None
        carried = GLM(model.exog, model.endog, family, offset=offset, **options)
    _require_solution(carried, np.asarray(result.params))
    return carried


def _require_solution(model: Linear | GLM, params: Any) -> None:
    """At the model's own estimate, the columns of X explain nothing of the residuals."""
    X, y, residuals = map(model.units.scale, (model.X, model.y, model.residuals(params)))
    explained = lengths(residuals @ X @ whiten(X).basis)
    if not explained <= _AGREEMENT * lengths(residuals) / len(y) ** 0.5 + _PRECISION * lengths(y):
        raise InputError(
            "the result's params do not solve the model that its data describe: the fit has not "
            "converged, lost digits to nearly collinear columns, or used an unknown option"
        )


def _family(model: Any) -> str:
    name = type(model).__name__
    if name == "GLM":
        family, link = type(model.family).__name__, type(model.family.link).__name__
        if (family, link.title()) in _FAMILIES:
            return _FAMILIES[family, link.title()]
        name = f"a {family} GLM with the {link} link"
    if name not in _MODELS:
        raise InputError(
            f"{name} cannot be carried over; OLS, WLS, Logit, Probit, Poisson and the matching "
            "GLMs can. Give any other model's score to Moments, or its log-density to Likelihood"
        )
    return _MODELS[name]


def _weights(model: Any) -> Any:
    if type(model).__name__ == "GLM":
        weights = model.var_weights * model.n_trials
    elif type(model).__name__ == "WLS":
        weights = np.broadcast_to(model.weights, model.endog.shape[:1])
    else:
        return None
    return None if (weights == 1).all() else weights


def _clusters(result: Any) -> Any:
    kind = getattr(result, "cov_type", "nonrobust")
    if kind.lower() in _INDEPENDENT:
        return None
    if kind.lower() not in _CLUSTERED:
        raise InputError(
            f"cov_type={kind!r} cannot be carried over: rows must be independent, or in clusters"
        )
    groups = np.asarray(result.cov_kwds["groups"]).squeeze()
    if groups.ndim != 1:
        raise InputError("two-way clusters cannot be carried over, as no split keeps both whole")
    return groups
