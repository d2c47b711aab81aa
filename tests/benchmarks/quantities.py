"""What a band costs beside a table of the same contrasts, and a column of p-values."""

from functools import partial

import numpy as np
import pandas as pd

import setgeom as sg
from tests.benchmarks.timing import report, seconds

if __name__ == "__main__":
    for count, dim in (500, 5), (5000, 20), (100_000, 20):
        rng = np.random.default_rng(0)
        data = pd.DataFrame(rng.normal(size=(count, dim - 2))).add_prefix("x")
        formula = f"y ~ I(x0**2) + {' + '.join(data)}"
        data["y"] = data.x0 + rng.exponential(size=count)
        fit = sg.Linear.from_formula(formula, data).fit()
        new = pd.DataFrame(dict.fromkeys(data, 0.5) | {"x0": np.linspace(-2, 2, 100)})
        table = seconds(partial(sg.intervals, fit, fit.model.template.design(new)[0]))
        for name, together in ("pointwise", False), ("simultaneous", True):
            band = seconds(partial(sg.predict, fit, new, simultaneous=together))
            report(f"A {name} band at 100 points, {count:,} × {dim}", band, table, 1)
        tests = seconds(partial(sg.intervals, fit, pvalues=True), repeats=2)
        print(f"| A table with p-values, {count:,} × {dim} | {1e3 * tests:,.1f} ms | | | |")
