"""Data-generating processes. Each is called as `design(rng, n, d)` and returns `(model, truth)`.

`rng` is a seed or a generator, `n` counts all rows, and the truth is the exact target. The papers
are *Assumption-Lean Honest Inference for Z-functionals* and *On the Precise Asymptotics of
Universal Inference*.

>>> model, truth = gaussian(rng=0, n=100, d=4)
>>> truth
array([0.5, 0.5, 0.5, 0.5])
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import special

from setgeom.arrays import Array, as_generator, lengths
from setgeom.models.base import Model
from setgeom.models.glm import GLM
from setgeom.models.linear import Linear

Sample: TypeAlias = tuple[Model, Array]


def gaussian(rng: Any, n: int, d: int) -> Sample:
    """y = x'θ + ε with standard normal x and ε, and θ = (1, …, 1)/√d. Both papers use it."""
    rng = as_generator(rng)
    return _linear(rng.standard_normal((n, d)), rng.standard_normal(n))


def laplace(rng: Any, n: int, d: int) -> Sample:
    """As `gaussian`, with Laplace errors of variance 2: the universal paper's second design."""
    rng = as_generator(rng)
    return _linear(rng.standard_normal((n, d)), rng.laplace(size=n))


def misspecified(rng: Any, n: int, d: int) -> Sample:
    """The Z-functionals paper's second design, with dependent covariates and a nonlinear mean.

    Each row of normal covariates is scaled by one uniform draw from [1, 3]. With q = ‖x‖²/d and
    skewed noise v, y = q + qv/4 + v. That is even in x, so θ = 0.
    """
    rng = as_generator(rng)
    X = rng.standard_normal((n, d)) * rng.uniform(1, 3, (n, 1))
    size = lengths(X) ** 2 / d
    noise = np.where(rng.random(n) < 0.5, rng.normal(0.5, 1.2, n), rng.normal(-0.5, 0.7, n))
    return Linear(X, size + 0.25 * size * noise + noise), np.zeros(d)


def biased(rng: Any, n: int, d: int) -> Sample:
    """y = x₁(‖x‖² - d - 2)/4 + ε, all normal. θ = 0, but least squares is biased as d grows."""
    rng = as_generator(rng)
    X = rng.standard_normal((n, d))
    return Linear(X, X[:, 0] * (lengths(X) ** 2 - d - 2) / 4 + rng.standard_normal(n)), np.zeros(d)


def skewed(rng: Any, n: int, d: int) -> Sample:
    """As `gaussian`, with lognormal covariates, and lognormal errors less their mean."""
    rng = as_generator(rng)
    return _linear(rng.lognormal(size=(n, d)), rng.lognormal(size=n) - np.exp(0.5))


def heavy_tailed(rng: Any, n: int, d: int) -> Sample:
    """As `gaussian`, with Student's t: 5 degrees of freedom for covariates and 3 for errors."""
    rng = as_generator(rng)
    return _linear(rng.standard_t(5, (n, d)), rng.standard_t(3, n))


def logistic(rng: Any, n: int, d: int) -> Sample:
    """A logistic regression on standard normal covariates, with θ = (1, …, 1)/√d."""
    rng = as_generator(rng)
    X, truth = rng.standard_normal((n, d)), diagonal(d)
    return GLM(X, rng.random(n) < special.expit(X @ truth)), truth


def first(d: int) -> Array:
    """The contrast that picks the first coefficient."""
    return np.eye(1, d)[0]


def diagonal(d: int) -> Array:
    """The contrast (1, …, 1)/√d."""
    return np.array([d**-0.5] * d)


def _linear(X: Array, errors: Array) -> Sample:
    truth = diagonal(X.shape[1])
    return Linear(X, X.dot(truth) + errors), truth
