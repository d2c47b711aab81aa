"""A model from its log-density: a gamma distribution for the ages of voters."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import gammaln

import setgeom as sg


def logpdf(theta, age):
    shape, mean = theta
    if min(theta) <= 0:
        return np.full(len(age), -np.inf)
    return shape * np.log(shape * age / mean) - shape * age / mean - np.log(age) - gammaln(shape)


ages = pd.read_csv(Path(__file__).parent / "data" / "anes96.csv")["age"].to_numpy()
fit = sg.Likelihood(logpdf, ages, start={"shape": 1, "mean": 30}).fit()

# The first two sets assume that ages are gamma. The last two cover the best gamma approximation.
for build in (sg.likelihood_ratio, sg.universal, sg.studentized, sg.bias_corrected):
    region = build(fit)
    shape, mean = sg.project(region, ["shape", "mean"])
    print(f"{region.label:<17} shape {shape}  mean {mean}  {shape.status}")
