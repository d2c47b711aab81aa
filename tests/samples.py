"""Seeded data sets for the tests and benchmarks."""

import numpy as np


def design1(n, d, seed=0):
    """The well-specified design of the Z-functionals paper."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X.sum(axis=1) / np.sqrt(d) + rng.normal(size=n)


def design2(n, d, seed=0):
    """The misspecified design of the Z-functionals paper, whose target is zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) * rng.uniform(1, 3, (n, 1))
    size = (X**2).mean(axis=1)
    noise = np.where(rng.random(n) < 0.5, rng.normal(0.5, 1.2, n), rng.normal(-0.5, 0.7, n))
    return X, size + 0.25 * size * noise + noise


def skewed(n, d, seed=0):
    """An intercept, correlated lognormal covariates and heteroskedastic errors."""
    rng = np.random.default_rng(seed)
    X = np.exp(0.6 * (rng.normal(size=(n, d)) + rng.normal(size=(n, 1))))
    X[:, 0] = 1
    return X, X.sum(axis=1) + X[:, -1] * rng.standard_t(5, size=n)
