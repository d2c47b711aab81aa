"""A new confidence set from `fit.moments`, on which every measure and picture works.

At the true θ the whitened mean moments are standard normal. The set bounds the sum of their fourth
powers, so it lies between the score ellipsoid and a box.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import setgeom as sg


class RoundedBox(sg.Set):
    """`excess` alone defines a set. `frame` gives its scale, and the rest earns proofs."""

    is_convex = True

    def __init__(self, fit, alpha=0.05):
        super().__init__(len(fit.names), fit.names)
        self.pivot = fit.pilot_estimate
        moments = fit.moments(self.pivot)
        whitening = np.linalg.inv(np.linalg.cholesky(np.cov(moments.T) / len(moments)))
        # In a linear regression the mean moments are linear in θ.
        self.level = whitening @ moments.mean(axis=0)
        self.slope = whitening @ fit.jacobian(self.pivot)
        draws = np.random.default_rng(0).normal(size=(100_000, self.dim))
        self.limit = np.quantile((draws**4).sum(axis=1), 1 - alpha)
        self.frame = sg.score_ellipsoid(fit, alpha).frame

    def statistics(self, points):
        return self.level + (points - self.pivot) @ self.slope.T

    def excess(self, points):
        return (self.statistics(points) ** 4).sum(axis=1, keepdims=True) / self.limit - 1

    def gradients(self, point):
        return 4 * self.statistics(point[None]) ** 3 @ self.slope / self.limit


frame = pd.read_csv(Path(__file__).parent / "data" / "anes96.csv")
fit = sg.Linear.from_formula("selfLR ~ educ", frame).fit()
region, wald = RoundedBox(fit), sg.wald(fit, kind="ellipsoid")

print("educ               ", sg.project(region, "educ"))
print("diameter           ", sg.diameter(region))
print("distance to (4, 0) ", sg.distance(region, [4, 0]))
print("Hausdorff to Wald  ", sg.hausdorff(region, wald))
print("effective width    ", sg.effective_width(region))
sg.plot({"Rounded box": region, "Wald": wald}).figure.savefig("own_confidence_set.png")
