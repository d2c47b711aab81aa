"""The sets and intervals of GLMs, against their raw definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import setgeom as sg
from tests.benchmarks.logistic_coverage import coverage
from tests.curved import CUMULANTS, Raw, sample

SETS = {
    "sen": (lambda fit: sg.sen(fit, critical=2.2), lambda raw, x: raw.faces(x, raw.Q, 2.2)),
    "spn": (lambda fit: sg.spn(fit, critical=2.2), lambda raw, x: raw.faces(x, raw.Q, 2.2, True)),
    "gan": (sg.gan, Raw.gan),
    "universal": (sg.universal, Raw.universal),
    "studentized": (sg.studentized, Raw.studentized),
    "bias_corrected": (sg.bias_corrected, lambda raw, x: raw.studentized(x, True)),
}
POISSON_ESCAPES = ("sen", "studentized", "bias_corrected")


def fitted(family, X, y, rng=0):
    fit = sg.GLM(X, y, family).fit(rng=rng)
    return fit, Raw(X, y, family, fit.pilot_mask)


def assert_escapes(bracket, raw, room, c, distance):
    assert (bracket.value, bracket.status) == (np.inf, "exact") and bracket.ray @ c > 0
    ray = bracket.ray / np.abs(raw.X @ bracket.ray).max()
    assert (room(raw, raw.center + distance * ray) >= 0).all()


@pytest.mark.parametrize("family", ["logistic", "poisson"])
@pytest.mark.parametrize("name", SETS)
def test_sets_follow_their_definitions(family, name):
    (fit, raw), (build, room) = fitted(family, *sample(family, 600, 3)), SETS[name]
    region, c = build(fit), np.array([1.0, -2.0, 0.5])
    points = raw.center + np.random.default_rng(0).normal(size=(200, 3)) * 1.5 @ raw.basis.T
    inside = [(room(raw, point) >= 0).all() for point in points]
    assert 0 < sum(inside) < 200 and region.contains(points).tolist() == inside
    steps = 1e-6 * np.eye(3)
    slopes = (region.excess(points[0] + steps) - region.excess(points[0] - steps)).T / 2e-6
    np.testing.assert_allclose(region.gradients(points[0]), slopes, atol=1e-6)
    found = region.support(c)
    if family == "poisson" and name in POISSON_ESCAPES:
        assert_escapes(found, raw, room, c, 300)
        assert region.contains(raw.center + 1e9 * found.ray)
        return
    assert found.status != "local"
    assert found.status == "exact" or name != "universal"
    assert region.contains(found.witness) and (room(raw, found.witness) > -1e-8).all()
    best = raw.best(lambda x: room(raw, x), c, starts=5)
    assert found.value == pytest.approx(best, abs=2e-6) and found.upper >= best - 1e-8


@pytest.mark.parametrize("name", ["sen", "spn"])
def test_logistic_moments_saturate(name):
    (fit, raw), (build, room) = fitted("logistic", *sample("logistic", 60, 2)), SETS[name]
    c = np.array([0.0, 1.0])
    assert_escapes(build(fit).support(c), raw, room, c, 1e7)
    assert np.isfinite(build(fit).support(-c).value)


def test_a_rare_reference_level_escapes_along_no_axis():
    level = np.tile(np.repeat([0, 1, 2], [6, 50, 50]), 2)
    y = np.tile(np.r_[[1, 1, 1, 1, 1, 0], np.arange(100) % 5 == 0], 2)
    fit = sg.GLM(np.column_stack([level >= 0, level == 1, level == 2]), y).fit(np.arange(212) < 106)
    found = sg.spn(fit).support("x0")
    assert found.value == np.inf
    np.testing.assert_allclose(found.ray * 3**0.5, [1, -1, -1])


def test_a_poisson_slab_in_the_sen_set_is_the_whole_line():
    found = sg.interval(sg.GLM(*sample("poisson", 300, 2), "poisson").fit(), "x1", bounding="sen")
    assert (*found, found.status) == (-np.inf, np.inf, "exact")


@pytest.mark.parametrize("family", ["logistic", "poisson"])
@pytest.mark.parametrize(("n", "skew"), [(14, False), (60, True), (2000, False)])
def test_profile_intervals_are_proved(family, n, skew):
    X, y = sample(family, n, 2, seed=3, skew=skew)
    fit = sg.GLM(X, y, family).fit(pilot=0)

    def deviance(slope):
        def loss(intercept):
            eta = X @ [intercept, slope]
            return 2 * (CUMULANTS[family](eta) - y * eta).sum()

        return optimize.minimize_scalar(loss).fun

    found, middle = sg.project(sg.likelihood_ratio(fit, df=1), "x1"), fit.estimate[1]
    level = deviance(middle) + stats.chi2.isf(0.05, 1)
    low, high = (
        optimize.brentq(lambda x: deviance(x) - level, middle, middle + far) for far in (-20, 20)
    )
    assert found.status == "exact" and found.width < (high - low) * (1 + 2e-6)
    assert (
        found.low - 1e-10 <= low <= found.inner[0] <= found.inner[1] <= high <= found.high + 1e-10
    )


@pytest.mark.parametrize("family", ["logistic", "poisson"])
@pytest.mark.parametrize(("n", "d", "skew"), [(200, 1, False), (200, 2, True), (300, 5, True)])
def test_split_intervals_match_the_best_of_many_starts(family, n, d, skew):
    fit, raw = fitted(family, *sample(family, n, d, seed=1, skew=skew))
    for c in np.eye(d):
        found, best = (
            sg.interval(fit, c, method="sen"),
            (-raw.slab_end(-c, 10), raw.slab_end(c, 10)),
        )
        np.testing.assert_allclose(found.inner, best, atol=2e-6)
        assert found.status in (("exact",) if d == 1 else ("exact", "bounded"))
        assert d > 3 or found.width <= 1.01 * np.ptp(best)


def test_default_intervals_on_the_example_data():
    frame = pd.read_csv(Path(__file__).parents[2] / "examples/data/anes96.csv")
    table = sg.intervals(sg.GLM.from_formula("vote ~ selfLR + age + educ + income", frame).fit())
    assert (table.status == "bounded").all()
    assert (table.high - table.low <= 3 * (table.wald_high - table.wald_low)).all()


def test_the_spn_slab_in_the_box():
    fit, raw = fitted("poisson", *sample("poisson", 600, 3))
    c, limit = np.array([0.0, 1.0, 0.0]), stats.norm.isf((1 - (1 - 0.05 / 600) ** (1 / 3)) / 2)

    def room(x):
        slab = raw.faces(x, raw.Q[[1]], stats.norm.isf(0.025), True)
        return np.concatenate([slab, raw.faces(x, raw.Q, limit, True)])

    found = sg.interval(fit, c, method="spn", bounding="spn")
    np.testing.assert_allclose(found.inner, [-raw.best(room, -c), raw.best(room, c)], atol=1e-6)
    assert found.status != "local" and found.width <= 1.01 * np.ptp(found.inner)


@pytest.mark.parametrize("nudge", range(4))
def test_a_distant_part_of_the_box_is_found(nudge):
    rng = np.random.default_rng(112)
    n, d = rng.choice([150, 500]), rng.integers(3, 7)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, d - 1))])
    y = rng.poisson(np.exp(0.3 * X @ rng.normal(size=d)))
    X[:, 1:] += rng.integers(-nudge, nudge + 1, (n, d - 1)) * np.spacing(X[:, 1:])
    fit, raw = fitted("poisson", X, y)
    found = sg.interval(fit, "x1", bounding="spn", max_nodes=0 if nudge else None)
    far, limit = found.witnesses[0], stats.norm.isf((1 - (1 - 0.05 / n) ** (1 / d)) / 2)
    assert found.inner[0] < -2.3  # the part that holds the estimate ends at -1.21
    assert nudge or found.width <= 1.01 * np.ptp(found.inner)
    assert raw.faces(far, raw.Q, limit, True).min() > -1e-8
    assert raw.faces(far, raw.Q[[1]], stats.norm.isf(0.025)).min() > -1e-8


def test_a_restriction_shortens_the_interval():
    fit = sg.GLM(*sample("logistic", 600, 2)).fit()
    free, floor = sg.interval(fit, "x1"), fit.evaluation_estimate[1]
    found = sg.interval(fit, "x1", within=sg.Box([-np.inf, floor], [np.inf, np.inf]))
    np.testing.assert_allclose(found.inner, [floor, free.inner[1]], atol=1e-6)
    assert sg.interval(fit, "x1", within=sg.Box([-np.inf, 50], [np.inf, np.inf])).is_empty


def test_methods_without_a_meaning_refuse():
    X, y = sample("logistic", 200, 2)
    moments = sg.Moments(lambda theta, y: y - theta, y, [0]).fit()
    for call, message in [
        (lambda: sg.studentized(moments), "needs a likelihood"),
        (lambda: sg.universal(sg.GLM(X, y).fit(), sigma=1), "sigma belongs to linear"),
        (lambda: sg.universal(sg.GLM(X, y, weights=1 + y).fit()), "weights; use studentized"),
        (lambda: sg.likelihood_ratio(sg.GLM(X, y, clusters=np.arange(200) // 2).fit()), "clusters"),
        (lambda: sg.wald(sg.GLM(X, y).fit(), correction="bias"), "only for linear"),
        (lambda: sg.gan(sg.GLM(X, y).fit(0)), "needs a split"),
    ]:
        with pytest.raises(sg.InputError, match=message):
            call()


def test_coverage_when_the_logistic_model_is_wrong():
    rates = coverage(n=400, d=2, draws=100)
    assert min(rates[name] for name in ("interval", "sen", "gan", "bias_corrected")) >= 0.9
