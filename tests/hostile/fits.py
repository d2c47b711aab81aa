"""Models of hostile data: few rows, heavy tails, ties and near-collinear columns."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from scipy.special import expit

import setgeom as sg
from tests.hostile import checks

SETS = {
    "sen": sg.sen,
    "sen, identity": partial(sg.sen, orient="identity"),
    "leave_out": sg.leave_out,
    "spn": sg.spn,
    "gan": sg.gan,
    "gan, jacobian": partial(sg.gan, orient="jacobian"),
    "gan, sidak": partial(sg.gan, critical="sidak"),
    "score_ellipsoid": sg.score_ellipsoid,
    "universal": sg.universal,
    "studentized": sg.studentized,
    "bias_corrected": sg.bias_corrected,
    "likelihood_ratio": sg.likelihood_ratio,
    "wald": sg.wald,
}
INSTRUMENT_SETS = {
    "anderson_rubin": sg.anderson_rubin,
    "anderson_rubin, classical": partial(sg.anderson_rubin, robust=False),
}
INTERVALS = {
    "default": {},
    "wald": {"method": "wald"},
    "sen, jacobian": {"orient": "jacobian"},
    **{
        f"{method} in {bounding}": {"method": method, "bounding": bounding}
        for method in ("sen", "spn")
        for bounding in ("ellipsoid", "spn", "sen")
    },
}

ROUNDING = 1e-8
"""The doubt in a coefficient, as a share of its size: collinear columns cost half the digits."""

COSTLY_SHARE = 0.15
"""The share of a GLM's or a panel's sets that get every measure. Each needs many searches."""


@dataclass
class Sample:
    """Data, and the model that they call for."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    clusters: np.ndarray | None
    family: str | None = None
    instruments: np.ndarray | None = None
    endogenous: int = 0
    """How many of the last columns of X the instruments do not repeat."""
    absorb: list[np.ndarray] | None = None

    def __str__(self):
        extras = [
            name for name in ("weights", "clusters", "absorb") if getattr(self, name) is not None
        ]
        return " ".join([str(self.X.shape), *filter(None, [self.family]), *extras])

    @cached_property
    def fit(self):
        shared = {"weights": self.weights, "clusters": self.clusters}
        if self.family:
            return sg.GLM(self.X, self.y, self.family, **shared).fit()
        if self.endogenous:
            return sg.IV(self.X, self.y, self.instruments, **shared).fit()
        return sg.Linear(self.X, self.y, absorb=self.absorb, **shared).fit()

    def tasks(self, rng):
        yield "fit", lambda: self.fit.estimate
        if "fit" not in vars(self):
            return
        for name, options in INTERVALS.items():
            yield f"interval: {name}", partial(self.check_interval, options, rng)
        for name in "default", "sen in ellipsoid":
            for check in self.check_ratio, self.check_together:
                yield f"interval: {name}, {check.__name__}", partial(check, INTERVALS[name])
        for name, method in (SETS | (INSTRUMENT_SETS if self.endogenous else {})).items():
            subject = cache(partial(self.subject, method, rng))
            costly = (self.family or self.absorb) and rng.random() > COSTLY_SHARE
            for check in [checks.support] if costly else checks.MEASURES:
                yield f"{name}: {check.__name__}", lambda c=check, s=subject: c(s())

    @cached_property
    def estimates(self):
        try:
            halves = [self.fit.pilot_estimate, self.fit.evaluation_estimate]
        except sg.InputError:  # the methods that split meet this refusal, and are judged on it
            halves = []
        return np.array([self.fit.estimate, *halves])

    @cached_property
    def units(self):
        """The size of a coefficient that moves the predictions by one."""
        return 1 / np.abs(self.X).max(axis=0).clip(1e-9)

    def subject(self, method, rng):
        region = method(self.fit)
        own = [self.fit.names.index(name) for name in region.names]
        rival = sg.marginal(sg.wald(self.fit), own)
        direction = rng.normal(size=region.dim) / self.units[own]
        landmarks = np.vstack([self.estimates, self.fit.estimate + self.units])[:, own]
        draws = {"draws": 6} if self.absorb else {}  # each takes a search over the effects
        return checks.Subject(region, direction, landmarks, rival, ROUNDING, rng, **draws)

    def check_interval(self, options, rng):
        contrast = np.eye(len(self.units))[rng.choice([0, -1])]
        interval = partial(sg.interval, self.fit, contrast, **options)
        found = interval()
        slack = ROUNDING * (np.abs(self.estimates).max(axis=0) + self.units) @ contrast
        checks.check_interval(found, contrast, slack)
        checks.check_agree(found, interval(**checks.HASTY), slack, "another work limit")
        narrower = checks.attained(interval(alpha=0.3, **checks.HASTY))
        checks.check_covers(found, narrower, slack, "a value at a lower level")

    def check_ratio(self, options):
        """A value is kept if the interval of top - value * bottom attains both signs."""
        if len(self.units) < 2:
            return
        bottom, *_, top = self.fit.names
        found = sg.interval(self.fit, f"{top} / {bottom}", **options, **checks.QUICK)
        values = np.tan(np.linspace(-1.5, 1.5, 6)) * self.units[-1] / self.units[0]
        for value in values:
            low, high = sg.interval(self.fit, {top: 1, bottom: -value}, **options).inner
            if min(-low, high) > 1e-3 * (high - low) and found.status != "local":
                assert value in found, f"{found!r} leaves out {value}"

    def check_together(self, options):
        """A function holds its contrast's values, and each row of a band or of effects has ends."""
        options, last = options | checks.HASTY, self.fit.names[-1]
        plain, curved = (
            sg.interval(self.fit, text, **options) for text in (last, f"{last} - tanh({last})")
        )
        ends = np.array([end for end in checks.attained(plain) if np.isfinite(end)])
        slack = ROUNDING * np.abs(ends).max(initial=0)
        checks.check_covers(curved, ends - np.tanh(ends), slack, "the function at an end")

        def check_complete(table):
            assert table[["estimate", "low", "high"]].notna().all(axis=None), "a number is NaN"

        if np.ptp(self.X[self.fit.model.units.kept, -1]):
            check_complete(sg.average_effects(self.fit, variables=last, **options))
        check_complete(sg.predict(self.fit, self.X[:3], simultaneous=True, **options))


def linear(rng):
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
    return Sample(X, y, weights, clusters)


def grouped(rng):
    """Uneven clusters with shocks of their own, and weights that span decades or are zero."""
    sample = linear(rng)
    n = len(sample.y)
    clusters = (n // 2 * rng.random(n) ** rng.choice([1, 3])).astype(int)
    weights = 10 ** rng.uniform(-rng.choice([1, 6]), 0, n) * (rng.random(n) < 0.9)
    weights[0] = 1
    return replace(
        sample,
        y=sample.y + rng.standard_t(3, n)[clusters] + rng.choice([0, 1e5]),
        weights=weights if rng.random() < 0.6 else None,
        clusters=clusters if rng.random() < 0.8 else None,
    )


def panel(rng):
    """An unbalanced panel, whose period effects cross the clusters."""
    n, d, periods = rng.integers([60, 1, 2], [160, 3, 4])
    groups = [rng.integers(0, n // 4, n), rng.integers(0, periods, n)]
    shocks = sum(rng.standard_t(3, n)[labels] for labels in groups)
    X = rng.standard_t(rng.choice([2, 30]), size=(n, d)) + rng.choice([0, 5]) * shocks[:, None]
    y = X @ rng.normal(size=d) + shocks + rng.standard_t(2, size=n)
    weights = rng.exponential(size=n) if rng.random() < 0.3 else None
    return Sample(X * 10.0 ** rng.uniform(-6, 6, d), y, weights, groups[0], absorb=groups)


def glm(rng):
    sample = linear(rng)
    sizes = np.abs(sample.X).mean(axis=0).clip(1e-9)
    eta = sample.X @ (rng.normal(size=len(sizes)) / sizes) * rng.choice([0.2, 1])
    if rng.random() < 0.5:
        family = ("logistic", "probit")[len(sizes) % 2]
        return replace(sample, y=1.0 * (rng.random(len(eta)) < expit(eta)), family=family)
    counts = rng.poisson(np.exp(eta.clip(max=8)) * rng.choice([1, 1, 1000]))
    return replace(sample, y=1.0 * counts, family="poisson")


def instrumented(rng):
    """Instruments from strong to useless, with up to two spare."""
    sample = (grouped if rng.random() < 0.25 else linear)(rng)
    n, d = sample.X.shape
    count = int(rng.integers(1, min(d, 2) + 1))
    controls, regressors = np.hsplit(sample.X, [d - count])
    first_stage = rng.normal(size=(count, count + rng.integers(3))) * rng.choice([0, 0.2, 3])
    excluded = regressors / np.abs(regressors).mean(axis=0).clip(1e-9) @ first_stage
    excluded += rng.standard_t(3, excluded.shape)
    if rng.random() < 0.2:
        excluded = 1.0 * (excluded > 0)
    return replace(sample, instruments=np.hstack([excluded, controls]), endogenous=count)
