"""A new confidence set from `fit.moments`, on which every measure and picture works.

At the true θ the whitened mean moments are standard normal. The set bounds the sum of their fourth
powers, so it lies between the score ellipsoid and a box.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import setgeom as sg


def rounded_box(fit, alpha=0.05):
    scores = fit.moments(fit.pilot_estimate)
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(scores.T) / len(scores)))
    draws = np.random.default_rng(0).normal(size=(100_000, len(whitening)))
    limit = np.quantile((draws**4).sum(axis=1), 1 - alpha)

    def statistics(theta):
        return whitening @ fit.moments(theta).mean(axis=0)

    region = sg.LevelSet(
        lambda theta: (statistics(theta) ** 4).sum() - limit,
        start=fit.evaluation_estimate,
        jac=lambda theta: 4 * statistics(theta) ** 3 @ whitening @ fit.jacobian(theta),
        convex=True,  # as the moments of a linear regression are linear in θ
        names=fit.names,
    )
    return region.labelled("Rounded box", alpha)


frame = pd.read_csv(Path(__file__).parent / "data" / "anes96.csv")
fit = sg.Linear.from_formula("selfLR ~ educ", frame).fit()
region, wald = rounded_box(fit), sg.wald(fit, kind="ellipsoid")

print("educ               ", sg.project(region, "educ"))
print("diameter           ", sg.diameter(region))
print("distance to (4, 0) ", sg.distance(region, [4, 0]))
print("Hausdorff to Wald  ", sg.hausdorff(region, wald))
print("effective width    ", sg.effective_width(region))
sg.plot({"Rounded box": region, "Wald": wald}).figure.savefig("own_confidence_set.png")
