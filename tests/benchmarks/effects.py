"""One coefficient beside state and year effects, against pyfixest's CRV3."""

from functools import partial

import numpy as np
import pandas as pd
import pyfixest

import setgeom as sg
from tests.benchmarks.timing import report, seconds


def panel(states, years, rows=100_000):
    rng = np.random.default_rng(0)
    state, year = rng.integers(states, size=rows), rng.integers(years, size=rows)
    x = rng.normal(size=(states, years))[state, year] + rng.normal(size=rows)
    y = x + rng.normal(size=(states, years))[state, year] + year + rng.normal(size=rows)
    return pd.DataFrame({"state": state, "year": year, "x": x, "y": y})


def ours(frame):
    found = sg.interval(sg.Linear.from_formula("y ~ x", frame, absorb=["state", "year"]).fit(), "x")
    assert found.status == "exact"


def peer(frame):
    return pyfixest.feols("y ~ x | state + year", frame, vcov={"CRV3": "state"}).confint()


if __name__ == "__main__":
    for states, years in (50, 20), (50, 50), (20, 100):
        frame = panel(states, years)
        times = (seconds(partial(work, frame)) for work in (ours, peer))
        report(f"100,000 rows, {states} states and {years} years", *times, target=1)
