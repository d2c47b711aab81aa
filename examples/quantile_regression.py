"""A model from its moments: the median age of voters, given their education."""

from pathlib import Path

import numpy as np
import pandas as pd

import setgeom as sg


def psi(theta, data):
    """At the median regression, half the rows lie below the line, whatever their x."""
    X, y = data
    return X * ((y <= X @ theta) - 0.5)[:, None]


frame = pd.read_csv(Path(__file__).parent / "data" / "anes96.csv")
X = np.column_stack([np.ones(len(frame)), frame["educ"]])
fit = sg.Moments(psi, (X, frame["age"].to_numpy()), start={"Intercept": 0, "educ": 0}).fit()
print(sg.intervals(fit).round(3).to_string())
