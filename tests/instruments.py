"""Data with instruments or clusters, and raw definitions that share no code with the product."""

import numpy as np
from scipy import stats

CARD_CONTROLS = ["exper", "expersq", "black", "south", "smsa", "smsa66"]
CARD_CONTROLS += [f"reg66{region}" for region in range(1, 9)]


def instrumented(n=600, m=1, k=1, strength=0.6, seed=0, flaw=0.0):
    """X, y and the instruments: m endogenous columns, then an intercept and one control.

    Every coefficient is 1 and the errors are heteroskedastic. `flaw` makes the last instrument
    invalid.
    """
    rng = np.random.default_rng(seed)
    z, controls = rng.normal(size=(n, k)), np.column_stack([np.ones(n), rng.normal(size=n)])
    shock = rng.normal(size=n)
    first = np.eye(k, m) + 0.3 * (np.arange(k)[:, None] >= m)
    x = strength * z @ first + (0.9 * shock + 0.3 * controls[:, 1])[:, None]
    X = np.column_stack([x + 0.45 * rng.normal(size=(n, m)), controls])
    y = X.sum(axis=1) + shock * np.sqrt(0.5 + 0.5 * z[:, 0] ** 2) + flaw * z[:, -1]
    return X, y, np.column_stack([controls, z])


def clustered(count, size=20, seed=0):
    """X, y and labels, with a shock to each cluster's regressor and error. θ is (1, 1)."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(count), size)
    x, noise = rng.normal(size=(2, count))[:, labels] + rng.normal(size=(2, len(labels)))
    return np.column_stack([np.ones(len(x)), x]), 1 + x + noise, labels


class Raw:
    """The Anderson–Rubin procedure as defined, for a model laid out as by `instrumented`."""

    def __init__(self, X, y, Z, clusters=None, weights=None):
        self.m = X.shape[1] - 2
        self.x, self.controls, self.y = X[:, : self.m], X[:, self.m :], y
        self.weights = np.ones(len(y)) if weights is None else weights
        self.adder = None if clusters is None else np.equal.outer(np.unique(clusters), clusters)
        weighted = self.controls.T * self.weights
        self.regress = np.linalg.solve(weighted @ self.controls, weighted)
        self.z = self.residual(Z[:, 2:])
        self.degrees = {}
        self.root = np.sqrt(self.weights)
        self.maker = self.root[:, None] * self.residual(np.diag(1 / self.root))
        together = np.eye(len(y)) if clusters is None else np.equal.outer(clusters, clusters)
        values, vectors = np.linalg.eigh(self.maker * together)
        self.scaling = vectors / np.sqrt(values) @ vectors.T

    def residual(self, values):
        return values - self.controls @ (self.regress @ values)

    def total(self, rows):
        return rows if self.adder is None else self.adder @ rows

    def slack(self, beta, alpha=0.05):
        """Positive inside the robust set."""
        errors = self.residual(self.x @ np.atleast_1d(beta) - self.y)
        scaled = self.root * (self.scaling @ (self.root * errors))
        moments = self.total(self.z * scaled[:, None])
        (n, k), mean = moments.shape, self.weights * errors @ self.z / len(moments)
        variance = moments.T @ moments / n - np.outer(mean, mean)
        limit = k * n / (n - k) * stats.f.isf(alpha, k, n - k)
        return 1 - n * mean @ np.linalg.solve(variance, mean) / limit

    def freedom(self, contrast, exact=False):
        """Bell and McCaffrey's degrees of freedom, or the manual's bound on them."""
        scaled = self.scaling @ (contrast[self.m :] @ self.regress / self.root)
        gram = self.total(self.total(scaled[:, None] * self.maker * scaled).T)
        sizes = self.total(scaled**2)
        rest = np.arange(len(sizes)) != sizes.argmax()
        excess = gram.diagonal()[rest] @ sizes[rest] - (gram[np.ix_(rest, rest)] ** 2).sum()
        return max(gram.trace() ** 2 / ((gram**2).sum() + (0 if exact else excess)), 1)

    def sandwich(self, beta, contrast, alpha):
        """The interval for a contrast of all of θ, given β."""
        beta = np.atleast_1d(beta)
        outcome, loadings = self.y - self.x @ beta, contrast[self.m :] @ self.regress
        scaled = self.scaling @ (self.root * self.residual(outcome)) / self.root
        error = np.linalg.norm(self.total(loadings * scaled))
        if (key := tuple(contrast)) not in self.degrees:
            self.degrees[key] = self.freedom(contrast)
        middle = contrast[: self.m] @ beta + loadings @ outcome
        return middle + np.array([-1, 1]) * stats.t.isf(alpha / 2, self.degrees[key]) * error
