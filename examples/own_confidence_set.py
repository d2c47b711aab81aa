"""A new confidence set from `fit.moments`, on which every measure and picture works.

The set inverts the score test n ψ̄'V̂⁻¹ψ̄ <= χ², with the variance taken at θ itself.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2

import setgeom as sg


def score_test_set(fit, alpha=0.05):
    limit = chi2.isf(alpha, len(fit.names))

    def excess(theta):
        moments = fit.moments(theta, rows="all")
        mean = moments.mean(axis=0)
        return len(moments) * mean @ np.linalg.solve(np.cov(moments.T), mean) - limit

    return sg.LevelSet(excess, fit.estimate, names=fit.names).labelled("Score test", alpha)


frame = pd.read_csv(Path(__file__).parent / "data" / "anes96.csv")
fit = sg.Linear.from_formula("selfLR ~ educ", frame).fit()
region, wald = score_test_set(fit), sg.wald(fit, kind="ellipsoid")

print("educ               ", sg.project(region, "educ"))
print("diameter           ", sg.diameter(region))
print("distance to (4, 0) ", sg.distance(region, [4, 0]))
print("Hausdorff to Wald  ", sg.hausdorff(region, wald))
print("effective width    ", sg.effective_width(region))
sg.plot({"Score test": region, "Wald": wald}).figure.savefig("own_confidence_set.png")
