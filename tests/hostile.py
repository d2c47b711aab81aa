"""Seeded hostile problems: few rows, heavy tails, ties and near-collinear columns."""

import functools
import time
import traceback
import warnings

import numpy as np

import setgeom as sg

SETS = {
    "sen": sg.sen,
    "sen, identity": functools.partial(sg.sen, orient="identity"),
    "spn": sg.spn,
    "gan": sg.gan,
    "gan, jacobian": functools.partial(sg.gan, orient="jacobian"),
    "score_ellipsoid": sg.score_ellipsoid,
    "universal": sg.universal,
    "studentized": sg.studentized,
    "bias_corrected": sg.bias_corrected,
    "likelihood_ratio": sg.likelihood_ratio,
    "wald": sg.wald,
}

QUICK = {"rtol": 1e-2, "max_nodes": 8}
"""The work limit of the measures. A status must be true at any limit; this one keeps runs short."""


def problem(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(1, 5))
    n = int(rng.integers(2 * d, rng.choice([16, 40, 120])))
    X = rng.standard_t(rng.choice([2, 30]), size=(n, d))
    if rng.random() < 0.3:
        X = np.round(X)
    if rng.random() < 0.5:
        X[:, 0] = 1
    if rng.random() < 0.3 and d > 1:
        X[:, -1] = X[:, 0] + rng.choice([0, 1e-7, 1e-3]) * X[:, -1]
    y = X @ rng.normal(size=d) + rng.choice([0, 1, 1, 1, 1, 1]) * rng.standard_t(2, size=n)
    if rng.random() < 0.3:
        y = np.round(y) if rng.random() < 0.6 else 1.0 * (y > 0)
    if rng.random() < 0.2:
        X = X * 10.0 ** rng.uniform(-6, 6, d)
    weights = rng.exponential(size=n) if rng.random() < 0.15 else None
    clusters = rng.integers(0, n // 2 + 1, n) if rng.random() < 0.15 else None
    return X, y, weights, clusters


def check_bracket(found):
    assert found.lower <= found.value <= found.upper, f"out of order or NaN: {found!r}"
    if found.status == "exact" and found.lower != found.upper:
        assert np.isfinite([found.lower, found.upper]).all(), f"an infinite gap: {found!r}"


def check_interval(found):
    assert found.is_empty or found.low <= found.high, f"out of order or NaN: {found!r}"
    assert not np.isnan(found.inner).any()


def check_support(region, fit, rng):
    c = rng.normal(size=region.dim) / np.abs(fit.model.X).max(axis=0).clip(1e-9)
    found = sg.project(region, c)
    check_interval(found)
    witnesses = [witness for witness in found.witnesses if witness is not None]
    assert all(map(region.contains, witnesses)), "a witness is outside"
    seeds = np.array([fit.estimate, fit.pilot_estimate, fit.evaluation_estimate, *witnesses])
    moves = rng.normal(size=(300, len(seeds))) @ (seeds - seeds.mean(axis=0))
    points = seeds[rng.integers(len(seeds), size=300)] + moves * 10 ** rng.uniform(-3, 1, (300, 1))
    members = points[region.contains(points)]
    if found.status != "local":
        slack = 1e-5 * min(found.width, 1e300) * np.isfinite(found.width)
        slack += 1e-8 * np.abs(members) @ np.abs(c)
        beaten = (members @ c > found.high + slack) | (members @ c < found.low - slack)
        assert not beaten.any(), f"a member lies outside {found!r}"


def check_diameter(region):
    found = sg.diameter(region, **QUICK)
    check_bracket(found)
    assert found.witness is None or all(map(region.contains, found.witness)), "a witness is outside"


def tasks(fit, rng):
    for method in "sen", "spn":
        for bounding in "ellipsoid", "spn", "sen":
            options = {"method": method, "bounding": bounding}
            last = fit.names[-1]
            yield str(options), lambda o=options, c=last: check_interval(sg.interval(fit, c, **o))
    for name, method in SETS.items():
        build = functools.cache(lambda method=method: method(fit))
        yield f"{name}: support", lambda s=build: check_support(s(), fit, rng)
        yield f"{name}: diameter", lambda s=build: check_diameter(s())
        yield f"{name}: volume", lambda s=build: check_bracket(sg.effective_width(s(), rtol=0.1))
        yield (
            f"{name}: distance",
            lambda s=build: check_bracket(sg.distance(s(), fit.estimate + 1, **QUICK)),
        )
        yield (
            f"{name}: hausdorff",
            lambda s=build: check_bracket(sg.hausdorff(s(), sg.wald(fit), **QUICK)),
        )


def check(seed, times=None):
    """Return a line for each failure. `times`, if given, collects the seconds of each task."""
    X, y, weights, clusters = problem(seed)
    try:
        fit = sg.Linear(X, y, weights=weights, clusters=clusters).fit()
    except sg.SetgeomError:
        return []
    failures = []
    for name, task in tasks(fit, np.random.default_rng(seed)):
        start = time.process_time()
        try:
            with warnings.catch_warnings(action="error"):
                task()
        except sg.SetgeomError:
            pass
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{place.filename.rpartition('/')[2]}:{place.lineno}"
            failures.append(f"seed {seed}, {X.shape}, {name}: {error!r} at {where}")
        if times is not None:
            times.append((time.process_time() - start, seed, name))
    return failures
