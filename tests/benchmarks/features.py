"""One piece of work for each feature, from arrays, a table or a file to the answer."""

from functools import cache, partial
from io import BytesIO
from operator import or_

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special

import setgeom as sg
from tests.benchmarks.command import command, save

SETS = sg.leave_out, sg.sen, sg.spn, sg.gan, sg.universal, sg.bias_corrected


class Data:
    """Correlated, skewed covariates with uneven errors, in a panel of up to 50 states."""

    def __init__(self, n, d):
        rng = np.random.default_rng(1)
        self.X = X = np.exp(0.3 * (rng.normal(size=(n, d)) + rng.normal(size=(n, 1)))) - 1
        index = X.sum(axis=1) / d
        self.y = index + (1 + X[:, 0] / 2) * rng.standard_t(8, n)
        self.Z = np.column_stack([X[:, 0] + rng.normal(size=n) / 2, X[:, 1:]])
        self.frame = (covariates := pd.DataFrame(X).add_prefix("x")).assign(
            y=self.y,
            binary=1.0 * (rng.random(n) < special.expit(index)),
            count=rng.poisson(np.exp(index)),
            pair=np.arange(n) // 2,
            state=rng.integers(min(50, n // 4), size=n),
            year=rng.integers(min(12, n // 20), size=n),
        )
        self.terms = " + ".join(covariates.columns)

    def fit(self, **options):
        return sg.Linear(self.X, self.y, **options).fit()

    def formula(self, **options):
        return sg.Linear.from_formula(f"y ~ {self.terms}", self.frame, **options).fit()

    def glm(self, family):
        outcome = "count" if family == "poisson" else "binary"
        return sg.GLM.from_formula(f"{outcome} ~ {self.terms}", self.frame, family=family).fit()


def tables(data):
    fit, formula, rows = data.fit, data.formula, data.frame[:50]
    yield "`intervals`", lambda: sg.intervals(fit())
    yield "`intervals`, formula", lambda: sg.intervals(formula())
    for method in "sen", "spn":
        yield f'`intervals`, "{method}"', lambda m=method: sg.intervals(fit(), method=m)
    yield "`intervals`, simultaneous", lambda: sg.intervals(fit(), simultaneous=True)
    yield "`intervals`, p-values", lambda: sg.intervals(fit(), pvalues=True)
    yield "`interval`, clusters", lambda: sg.interval(formula(clusters="pair"), "x0")
    for absorb in ["state"], ["state", "year"]:
        name = f"`interval`, effects of {' and '.join(absorb)}"
        yield name, lambda a=absorb: sg.interval(formula(absorb=a), "x0")
    for family in "logistic", "probit", "poisson":
        yield f"`interval`, {family}", lambda f=family: sg.interval(data.glm(f), "x0")
    yield "`interval`, IV", lambda: sg.interval(sg.IV(data.X, data.y, data.Z).fit(), "x0")
    for function in "x0 / x1", "exp(x0)", "x0 * x1":
        yield f"`interval`, {function}", lambda f=function: sg.interval(fit(), f)
    yield "`predict`, 50 rows", lambda: sg.predict(formula(), rows)
    yield "`predict`, band", lambda: sg.predict(formula(), rows, simultaneous=True)
    yield "`predict`, logistic", lambda: sg.predict(data.glm("logistic"), rows)
    yield "`average_effects`", lambda: sg.average_effects(formula())
    yield "`average_effects`, logistic", lambda: sg.average_effects(data.glm("logistic"))
    yield "`pvalue`", lambda: sg.pvalue(fit(), 0, "x0")
    yield "`pvalue`, joint", lambda: sg.pvalue(fit(), [0, 0], ["x0", "x1"])


def sets(data):
    fit = data.fit

    def pair():
        return sg.spn(both := fit()), sg.gan(both)

    def total():
        return sg.spn(both := fit()) + sg.wald(both, kind="ellipsoid")

    def panel():
        return sg.gan(data.formula(absorb=["state", "year"]))

    for method in SETS:
        yield f"`project`, {method.__name__}", lambda m=method: sg.project(m(fit()), "x0")
    for method in sg.leave_out, sg.sen:
        yield f"`diameter`, {method.__name__}", lambda m=method: sg.diameter(m(fit()))
    yield "`diameter`, gan with two effects", lambda: sg.diameter(panel())
    yield "`hausdorff`, spn to Wald", lambda: sg.hausdorff(sg.spn(f := fit()), sg.wald(f))
    yield "`effective_width`, gan", lambda: sg.effective_width(sg.gan(fit()))
    yield "`polygon`, gan", lambda: sg.polygon(sg.gan(fit()), coords=(0, 1))
    yield "`diameter`, union", lambda: sg.diameter(or_(*pair()))
    yield "`diameter`, sum", lambda: sg.diameter(total())
    yield "`is_subset`", lambda: sg.is_subset(*pair())
    for method in sg.leave_out, sg.gan:
        yield f"`sample`, 1,000 of {method.__name__}", lambda m=method: sg.sample(m(fit()), 1000)


def pictures(data):
    def drawn(draw):
        (figure := draw().figure).savefig(BytesIO())
        plt.close(figure)

    def band():
        rows = data.frame[:50].sort_values("x0")
        return sg.plot_band(sg.predict(data.formula(), rows), rows["x0"].to_numpy())

    works = {
        "`plot`, leave_out": lambda: sg.plot(sg.leave_out(data.fit()), (0, 1)),
        "`plot_pairs`, spn": lambda: sg.plot_pairs(sg.spn(data.fit()), range(len(data.X.T))[:3]),
        "`plot_intervals`": lambda: sg.plot_intervals(sg.intervals(data.fit())),
        "`plot_band`": band,
    }
    return ((name, partial(drawn, draw)) for name, draw in works.items())


def commands(data, folder):
    """The file is written in the first run, which the later ones beat."""
    file = cache(lambda: save(data.frame, folder / "data.parquet"))

    def run(name, *options):
        return command(name, file(), f"y ~ {data.terms}", *options)

    effects = "--absorb state --absorb year"
    for line in "intervals", f"intervals {effects}", "region --set spn", "region":
        yield f"`setgeom {line}`", partial(run, *line.split())


def features(n, d, folder):
    data = Data(n, d)
    return dict([*tables(data), *sets(data), *pictures(data), *commands(data, folder)])
