"""The raw definitions and general-purpose solvers, sharing no code with the product."""

import itertools

import numpy as np
from scipy import optimize, stats


class Split:
    """A linear regression cut in two by a mask, with the statistics written as in the paper."""

    def __init__(self, X, y, mask):
        self.X, self.y = X[~mask], y[~mask]
        self.total, (self.n, self.d) = len(y), self.X.shape
        self.pilot = np.linalg.lstsq(X[mask], y[mask], rcond=None)[0]
        self.center = np.linalg.lstsq(self.X, self.y, rcond=None)[0]
        self.Q = np.linalg.inv(X[mask].T @ X[mask] / mask.sum())
        self.gram = self.X.T @ self.X / self.n

    def moments(self, theta):
        return self.X * (self.X @ theta - self.y)[:, None]

    def sen(self, theta, Q):
        scores = self.moments(theta) @ np.atleast_2d(Q).T
        return np.sqrt(self.n) * scores.mean(axis=0) / scores.std(axis=0)

    def spn(self, theta, Q):
        Q = np.atleast_2d(Q)
        errors = (self.moments(self.pilot) @ Q.T).std(axis=0)
        return np.sqrt(self.n) * (Q @ self.moments(theta).mean(axis=0)) / errors

    def whitener(self, alpha):
        """W such that the score ellipsoid is center + W @ (unit ball)."""
        n, d = self.n, self.d
        radius = np.sqrt(d / (n - d) * stats.f.isf(alpha, d, n - d))
        variance = np.atleast_2d(np.cov(self.moments(self.pilot).T, bias=True))
        return np.linalg.solve(self.gram, np.linalg.cholesky(variance)) * radius

    def sen_forms(self, Q, K, W):
        """Matrices M_j with (v, 1)'M_j (v, 1) <= 0 on face j, where θ = center + W @ v."""
        residuals = np.column_stack([self.X @ W, self.X @ self.center - self.y])
        forms = []
        for loading in np.atleast_2d(Q) @ self.X.T:
            scores = loading[:, None] * residuals
            mean = scores.mean(axis=0)
            form = self.n * np.outer(mean, mean) - K**2 * np.cov(scores.T, bias=True)
            forms.append(form / -form[-1, -1])
        return np.array(forms)

    def face_coordinates(self, Q, K):
        """W such that the SeN set is about center + W @ (unit cube)."""
        errors = (self.moments(self.center) @ Q.T).std(axis=0)
        return np.linalg.solve(Q @ self.gram, np.diag(K * errors / np.sqrt(self.n)))

    def sen_vertices(self, Q, K):
        W = self.face_coordinates(Q, K)
        for signs in itertools.product([-1.0, 1.0], repeat=self.d):
            signs = np.array(signs)
            root = optimize.root(lambda v, s=signs: self.sen(self.center + W @ v, Q) - K * s, signs)
            yield self.center + W @ root.x


def sidak(d, alpha):
    return stats.norm.isf((1 - (1 - alpha) ** (1 / d)) / 2)


def best_of_slsqp(c, slack, starts):
    """The largest c'v that SLSQP reaches with slack(v) >= 0, over several starts."""
    best = -np.inf
    for start in starts:
        result = optimize.minimize(
            lambda v: -c @ v / np.linalg.norm(c),
            start,
            method="SLSQP",
            constraints={"type": "ineq", "fun": slack},
            options={"ftol": 1e-12, "maxiter": 200},
        )
        if np.min(slack(result.x)) > -1e-8:
            best = max(best, c @ result.x)
    return best


def scip(c, forms, box=None, gap=1e-7, seconds=60):
    """SCIP's bounds on max c'v subject to (v, 1)'M (v, 1) <= 0 and |v| <= box."""
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.setParams({"limits/gap": gap, "limits/time": seconds, "numerics/feastol": 1e-7})
    v = [model.addVar(lb=box and -box, ub=box) for _ in c]
    w = [*v, 1.0]
    for form in forms:
        terms = (
            (1 + (i != j)) * form[i, j] * w[i] * w[j] for i in range(len(w)) for j in range(i + 1)
        )
        model.addCons(pyscipopt.quicksum(terms) <= 0)
    scale = np.linalg.norm(c)
    model.setObjective(
        pyscipopt.quicksum(a * x for a, x in zip(c / scale, v, strict=True)), "maximize"
    )
    model.optimize()
    if model.getStatus() == "infeasible":
        return -np.inf, -np.inf
    return scale * model.getPrimalbound(), scale * model.getDualbound()
