"""Data and referees for GLMs. They use the raw definitions, and share no code with the product."""

import numpy as np
from scipy import optimize, special, stats

MEANS = {"logistic": special.expit, "poisson": np.exp}
CUMULANTS = {"logistic": lambda eta: np.logaddexp(0, eta), "poisson": np.exp}


def sample(family, n, d, seed=0, skew=False):
    """An intercept and d - 1 covariates, with an outcome that the model fits only roughly."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X = np.exp(0.7 * X) - 1 if skew else X
    X[:, 0] = 1
    eta = np.tanh(X.sum(axis=1) / d**0.5) * 1.5 + 0.2 * X[:, -1]
    if family == "logistic":
        return X, (rng.random(n) < special.expit(eta)).astype(float)
    return X, rng.poisson(np.exp(eta / 2) * rng.gamma(4, 1 / 4, n)).astype(float)


class Raw:
    """The statistics of a GLM without weights or clusters, given which rows are the pilot half."""

    def __init__(self, X, y, family, pilot):
        self.family, self.mean, self.total = family, MEANS[family], len(y)
        self.X, self.y, self.n, self.d = X[~pilot], y[~pilot], (~pilot).sum(), X.shape[1]
        self.pilot, self.center = self.newton(X[pilot], y[pilot]), self.newton(self.X, self.y)
        self.Q = np.linalg.inv(self.jacobian(X[pilot], self.pilot))
        self.V = np.cov(self.moments(self.pilot).T, bias=True).reshape(self.d, self.d)
        # Coordinates in which the evaluation estimate has unit covariance.
        self.basis = np.linalg.solve(self.jacobian(self.X, self.center), np.linalg.cholesky(self.V))
        self.basis /= self.n**0.5

    def point(self, v):
        return self.center + self.basis @ v

    def variance(self, mean):
        return mean * (1 - mean) if self.family == "logistic" else mean

    def jacobian(self, X, theta):
        return X.T * self.variance(self.mean(X @ theta)) @ X / len(X)

    def newton(self, X, y):
        theta = np.zeros(X.shape[1])
        for _ in range(50):
            gradient = X.T @ (self.mean(X @ theta) - y) / len(y)
            step = np.linalg.solve(self.jacobian(X, theta), gradient)
            size = np.abs(X @ step).max()
            theta = theta - step / max(1, size / 3)
            if size < 1e-7:
                return theta
        raise AssertionError("no convergence")

    def moments(self, theta):
        return self.X * (self.mean(self.X @ theta) - self.y)[:, None]

    def losses(self, theta):
        eta = self.X @ theta
        return CUMULANTS[self.family](eta) - self.y * eta

    def faces(self, theta, Q, K, split=False):
        """Non-negative inside the SeN set, or the SpN set if `split`."""
        scores = self.moments(theta) @ Q.T
        spread = np.sqrt(np.diag(Q @ self.V @ Q.T)) if split else scores.std(axis=0)
        statistic = self.n**0.5 * scores.mean(axis=0) / spread
        return np.concatenate([K - statistic, K + statistic])

    def gan(self, theta, alpha=0.05):
        a = theta - self.pilot
        statistic = self.n**0.5 * self.moments(theta).mean(axis=0) @ a / np.sqrt(a @ self.V @ a)
        return stats.norm.isf(alpha / 2) + np.array([statistic, -statistic])

    def universal(self, theta, alpha=0.05):
        return np.array([-np.log(alpha) - (self.losses(theta) - self.losses(self.pilot)).sum()])

    def studentized(self, theta, corrected=False, alpha=0.05):
        ratios, move = self.losses(theta) - self.losses(self.pilot), theta - self.pilot
        level = ratios.mean() + corrected * move @ self.jacobian(self.X, self.pilot) @ move / 2
        return np.array([stats.norm.isf(alpha) - self.n**0.5 * level / ratios.std(ddof=1)])

    def radius(self, alpha=0.05):
        n, d = self.n, self.d
        return (d * n / (n - d) * stats.f.isf(alpha / self.total, d, n - d)) ** 0.5

    def climb(self, c, starts, room, slopes=None, ftol=1e-10):
        """The largest c'θ with room(v) >= 0 that SLSQP finds, in whitened coordinates v."""
        aim, found = c @ self.basis / np.linalg.norm(c @ self.basis), -np.inf
        for start in starts:
            with np.errstate(all="ignore"):
                end = optimize.minimize(
                    lambda v: -aim @ v,
                    start,
                    jac=lambda v: -aim,
                    method="SLSQP",
                    constraints={"type": "ineq", "fun": room, "jac": slopes},
                    options={"ftol": ftol, "maxiter": 200},
                ).x
                if (room(end) >= -max(10 * ftol, 1e-8)).all():
                    found = max(found, c @ self.point(end))
        return found

    def best(self, room, c, starts=10):
        """The largest c'θ with room(θ) >= 0 that SLSQP finds from random starts."""
        noise = 2 * np.random.default_rng(1).normal(size=(starts, self.d))
        return self.climb(c, noise, lambda v: room(self.point(v)))

    def slab_end(self, c, starts=1, alpha=0.05):
        """The same for the default interval, with analytic gradients, from Wald's end first."""
        z, radius, n = stats.norm.isf(alpha / 2), self.radius(alpha), self.n
        rows, offset, loadings = self.X @ self.basis, self.X @ self.center, self.X @ (c @ self.Q)
        aim = c @ self.basis / np.linalg.norm(c @ self.basis)

        def room(v):
            scores = loadings * (self.mean(offset + rows @ v) - self.y)
            level = scores.sum() / n
            statistic = n**0.5 * level / np.sqrt(scores @ scores / n - level**2)
            return np.array([z - statistic, z + statistic, (radius**2 - v @ v) / (2 * radius)])

        def slopes(v):
            mean = self.mean(offset + rows @ v)
            scores = loadings * (mean - self.y)
            level = scores.sum() / n
            scores -= level
            variance = scores @ scores / n
            weights = loadings * self.variance(mean) * (1 - level * scores / variance)
            slope = weights @ rows / np.sqrt(n * variance)
            return np.array([-slope, slope, -v / radius])

        noise = np.random.default_rng(1).normal(size=(starts - 1, self.d))
        sphere = radius * noise / np.linalg.norm(noise, axis=1)[:, None]
        return self.climb(c, [z * aim, *sphere], room, slopes, ftol=1e-8)
