"""Designs in which fitting the controls takes much out of the residuals. Every coefficient is 0."""

import numpy as np

import setgeom as sg


def model(rng, controls, k=1, labels=None, **options):
    """One endogenous column, then the controls. Clusters have shocks, and constant instruments."""
    n = len(controls)
    z, shock = rng.normal(size=(n, k)), rng.normal(size=n)
    if labels is not None:
        shared = rng.normal(size=(labels.max() + 1, k + 1))[labels]
        z, shock = shared[:, 1:] + z * ("absorb" in options), shock + shared[:, 0]
    X = np.column_stack([2 * z[:, 0] + shock + rng.normal(size=n), controls])
    return sg.IV(X, shock, np.column_stack([controls, z]), clusters=labels, **options)


def pairs(rng, k=1):
    return model(rng, np.repeat(np.eye(100), 2, axis=0), k)


def normal(rng, k=1, **options):
    return model(rng, rng.normal(size=(200, 60)), k, **options)


def clusters(rng, sizes, treated=0, k=1):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    controls = np.column_stack([np.ones(len(labels)), labels < treated])
    return model(rng, controls[:, : 1 + bool(treated)], k, labels)


def panel(rng):
    unit, year = np.divmod(np.arange(300), 10)
    controls = np.column_stack([np.eye(10)[year, 1:], (unit < 3) & (year > 4)])
    return model(rng, controls, 1, unit, absorb=unit, weights=rng.uniform(0.2, 3, 300))


UNEVEN = [1000] + [10] * 39
DESIGNS = {
    "100 dummies with two rows each": pairs,
    "Those dummies, 3 instruments": lambda rng: pairs(rng, 3),
    "60 normal controls, 200 rows": normal,
    "Those controls, weighted": lambda rng: normal(rng, weights=rng.uniform(0.2, 3, 200)),
    "One cluster of 1,000 rows, 39 of 10": lambda rng: clusters(rng, UNEVEN),
    "Those clusters, 3 instruments": lambda rng: clusters(rng, UNEVEN, k=3),
    "40 equal clusters": lambda rng: clusters(rng, [10] * 40),
    "A control in 2 of 50 clusters": lambda rng: clusters(rng, [10] * 50, 2),
    "A control in 5 of 50 clusters, one large": lambda rng: clusters(rng, [200] + [10] * 49, 5),
    "30 units absorbed, 3 treated, weighted": panel,
}


def coverage(name, draws):
    """The shares of default intervals that cover: the endogenous one, and the last control's."""
    covered = []
    for seed in range(draws):
        fit = DESIGNS[name](np.random.default_rng(seed)).fit(pilot=0)
        covered.append([0 in sg.interval(fit, fit.names[index]) for index in (0, -1)])
    return np.mean(covered, axis=0)
