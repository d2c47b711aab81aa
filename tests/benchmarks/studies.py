"""A study against a plain NumPy loop, and two workers against one."""

import numpy as np
from scipy import special

import setgeom as sg
from setgeom.studies.experiments.universal import SETS
from tests.benchmarks.timing import report, seconds

N, D, ALPHA = 1000, 5, 0.05


def plain_loop(replications):
    """The coverage of the four sets, from their definitions at the truth."""
    rng, truth, half = np.random.default_rng(0), np.full(D, D**-0.5), N // 2
    threshold, quantile = np.log(1 / ALPHA), -special.ndtri(ALPHA)
    covers = np.empty((replications, 4), dtype=bool)
    for replication in range(replications):
        X = rng.standard_normal((N, D))
        y = X @ truth + rng.standard_normal(N)
        order = rng.permutation(N)
        first, second = order[:half], order[half:]
        pilot = np.linalg.lstsq(X[first], y[first])[0]
        X, y = X[second], y[second]
        ratios = ((y - X @ truth) ** 2 - (y - X @ pilot) ** 2) / 2
        total, limit = ratios.sum(), quantile * ratios.std(ddof=1) * half**0.5
        bias = np.sum((X @ (truth - pilot)) ** 2) / 2
        covers[replication] = (
            total <= threshold,
            total / 0.1**2 <= threshold,
            total <= limit,
            total + bias <= limit,
        )
    return covers.mean(axis=0)


def ours(replications, n_jobs=1):
    grid = {"n": N, "d": D}
    return sg.study(sg.designs.gaussian, grid, SETS, ["covers"], replications, n_jobs=n_jobs)


def main():
    count = 3000
    coverage = sg.summarize(ours(count))["coverage"].to_numpy()
    errors = np.sqrt(2 * coverage * (1 - coverage) / count)
    assert (np.abs(coverage - plain_loop(count)) < 4 * errors).all()
    alone, loop = seconds(lambda: ours(count), 3), seconds(lambda: plain_loop(count), 3)
    report(f"Coverage of four sets, {count:,} draws, against a NumPy loop", alone, loop, 1)

    count, tables = round(60 * count / alone), []
    one, two = (seconds(lambda k=k: tables.append(ours(count, k)), 1) for k in (1, 2))
    assert tables[0].equals(tables[1])
    report(f"The same study, {count:,} draws, two workers against one", two, one, 1.7)


if __name__ == "__main__":
    main()
