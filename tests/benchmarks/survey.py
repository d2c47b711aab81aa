"""What each measure of a searched set costs, in fits of its model. Each pays for its own survey."""

from functools import partial

import numpy as np

import setgeom as sg
from tests.benchmarks.timing import seconds
from tests.curved import sample


def table(rows):
    X, y = sample("poisson", rows, 4)

    def fitted():
        fit = sg.GLM(X, y, family="poisson").fit()
        return fit, fit.pilot_estimate, fit.evaluation_estimate

    fit, once = fitted()[0], seconds(fitted, repeats=20)
    measures = {
        "projection": partial(sg.project, c=[0, 1, 0, 0]),
        "diameter": sg.diameter,
        "∞-diameter": partial(sg.diameter, norm=np.inf),
        "distance": partial(sg.distance, x=np.zeros(4)),
        "Hausdorff to Wald": partial(sg.hausdorff, b=sg.wald(fit)),
        "effective width": sg.effective_width,
    }
    for name, measure in measures.items():
        spent = seconds(lambda measure=measure: measure(sg.spn(fit)), repeats=3)
        cost = f"{1e3 * spent:,.0f} ms | {spent / once:,.0f} fits"
        print(f"| Poisson SpN, N = {rows:,}: {name} | {cost} |")


if __name__ == "__main__":
    table(2_000)
    table(20_000)
