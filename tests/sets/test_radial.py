import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats

import setgeom as sg
from tests.referees import best_of_slsqp
from tests.samples import design1, design2, skewed

METHODS = {
    "gan": sg.gan,
    "studentized": sg.studentized,
    "evaluation": sg.bias_corrected,
    "pilot": partial(sg.bias_corrected, hessian="pilot"),
}
QUARTICS = list(METHODS)[1:]


class Raw:
    """One set's definition, as a mean and a standard error at a stack of points."""

    def __init__(self, kind, X, y, alpha=0.05, Q=None, W=None, **options):
        model = sg.Linear(X, y, **options) if W is None else sg.IV(X, y, W, **options)
        self.fit, self.kind = model.fit(), kind
        self.set = METHODS[kind](self.fit, alpha, **({} if Q is None else {"orient": Q}))
        mask, self.pilot = self.fit.pilot_mask, self.fit.pilot_estimate
        weights = options.get("weights", np.ones(len(y)))
        labels = options.get("clusters", np.arange(len(y)))
        self.total = (np.unique(labels[~mask])[:, None] == labels[~mask]) * weights[~mask]
        if not options:
            self.total = None
        self.X, self.y, self.W = X[~mask], y[~mask], (X if W is None else W)[~mask]
        self.Q = np.eye(X.shape[1]) if Q is None else Q
        rows = mask if kind == "pilot" else ~mask
        self.hessian = (X[rows].T * weights[rows]) @ X[rows] / len(np.unique(labels[rows]))
        self.z = stats.norm.isf(alpha / 2 if kind == "gan" else alpha)
        self.whitener = np.linalg.inv(np.linalg.qr(self.X, mode="r")) * np.std(self.before)

    @property
    def before(self):
        return (self.X @ self.pilot - self.y)[:, None]

    def units(self, values):
        return values if self.total is None else self.total @ values

    def parts(self, points):
        moves = np.atleast_2d(points) - self.pilot
        after = self.before + self.X @ moves.T
        if self.kind == "gan":
            loadings = self.W @ (moves @ self.Q).T
            scores = self.units(loadings * self.before)
            mean = np.abs(self.units(loadings * after).mean(axis=0))
            return mean, self.z * scores.std(axis=0) / len(scores) ** 0.5
        losses = self.units(after**2 - self.before**2) / 2
        bias = (self.kind != "studentized") * np.vecdot(moves @ self.hessian, moves) / 2
        return losses.mean(axis=0) + bias, self.z * losses.std(axis=0, ddof=1) / len(losses) ** 0.5

    def holds(self, points, room=0.0):
        mean, error = self.parts(points)
        return mean <= error + room * np.abs(error)

    def cloud(self, count, seed=0):
        rng = np.random.default_rng(seed)
        moves = rng.normal(size=(count, len(self.pilot))) @ self.whitener.T
        toward = self.fit.evaluation_estimate - self.pilot
        return self.pilot + rng.random((count, 1)) * (2 * moves + 1.5 * toward)

    def far_ends(self, headings):
        """The last member on each ray from the pilot estimate, from a quadratic fitted along it."""
        moves, steps = headings @ self.whitener.T, np.array([1.0, 3.0, 7.0])
        parts = np.array([self.parts(self.pilot + t * moves) for t in steps])
        values = (parts[:, 0] ** 2 - parts[:, 1] ** 2) / steps[:, None] ** 2
        a, b, c = np.linalg.solve(np.vander(steps), values)
        assert (a > 0).all()
        ends = (np.sqrt(b * b - 4 * a * c) - b) / (2 * a)
        return self.pilot + ends.clip(0)[:, None] * moves

    def slsqp(self, c, starts=4):
        def slack(v):
            mean, error = self.parts(self.pilot + self.whitener @ v)
            return (error - mean) * len(self.y) / np.var(self.before)

        members = self.cloud(400)
        members = members[self.holds(members)]
        best = members[np.argsort(-members @ c)[:starts]]
        starts = np.linalg.solve(self.whitener, (best - self.pilot).T).T
        return c @ self.pilot + best_of_slsqp(c @ self.whitener, slack, starts)


def directions(raw, count=6):
    """Axes, dense directions, and the two through the dimple, where there is a ring of optima."""
    dim = len(raw.pilot)
    dimple = raw.X.T @ raw.X @ (raw.pilot - raw.fit.evaluation_estimate)
    return np.vstack([np.eye(dim), np.random.default_rng(1).normal(size=(count, dim)), dimple])


def sphere(dim, count):
    if dim == 2:
        angles = np.linspace(0, 2 * np.pi, count)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    heights, angles = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - 5**0.5)
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def extras(rows, weighted, clustered):
    options = {"weights": np.random.default_rng(2).exponential(size=rows)} if weighted else {}
    return options | ({"clusters": np.arange(rows) // 3} if clustered else {})


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize(
    ("rows", "dim", "alpha", "weighted", "clustered"),
    [
        (60, 1, 0.05, False, False),
        (10, 5, 0.05, False, False),
        (200, 2, 0.8, False, False),
        (300, 3, 0.05, True, False),
        (300, 3, 0.3, True, True),
        (600, 40, 0.05, False, True),
    ],
)
def test_membership_crossings_and_enclosure(kind, rows, dim, alpha, weighted, clustered):
    raw = Raw(kind, *skewed(rows, dim), alpha, **extras(rows, weighted, clustered))
    s, points = raw.set, raw.cloud(500)
    inside = raw.holds(points)
    assert [s.contains(point) for point in points[:40]] == list(inside[:40])
    assert (s.contains(points) == inside).all()
    assert s.contains(raw.pilot) and s.contains(s.anchor)
    if s.enclosure is not None:
        assert (s.enclosure.excess(s.frame.inward(points[inside])) <= 1e-10).all()
    starts, moves = np.vstack([points[:6], [raw.pilot] * 3]), points[10:19] - points[20:29]
    steps = np.linspace(-4, 4, 100)
    for start, move, edges, kept in zip(starts, moves, *s.chords(starts, moves), strict=True):
        expected = raw.holds(start + steps[:, None] * move)
        assert (kept[np.searchsorted(edges, steps) - 1] == expected).all()
    ahead, behind = (s.excess(points[0] + 1e-6 * sign * moves) for sign in (1, -1))
    assert moves @ s.gradients(points[0]).T == pytest.approx((ahead - behind) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize(("dim", "count", "near"), [(2, 4000, 1e-5), (3, 8000, 3e-3)])
@pytest.mark.parametrize(("design", "seed"), [(design1, 0), (design2, 1), (skewed, 2)])
def test_support_in_few_coordinates_matches_a_dense_scan(kind, dim, count, near, design, seed):
    raw = Raw(kind, *design(300, dim, seed))
    boundary, stack = raw.far_ends(sphere(dim, count)), directions(raw, 12)
    for c, found in zip(stack, sg.project(raw.set, stack), strict=True):
        assert found.status == "exact"
        low, high = (boundary @ c).min(), (boundary @ c).max()
        assert -1e-9 <= (found.high - high) / found.width <= near
        assert -1e-9 <= (low - found.low) / found.width <= near
        assert raw.holds(np.array(found.witnesses), 1e-6).all()


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize("design", [design1, design2])
@pytest.mark.parametrize(("dim", "allowed"), [(3, 1e-6), (5, 0.01), (20, 0.03)])
def test_gaps_on_the_papers_designs(kind, design, dim, allowed):
    raw = Raw(kind, *design(2000, dim, 3))
    stack = directions(raw)
    found = sg.project(raw.set, stack)
    for each in found:
        assert each.width - np.ptp(each.inner) <= (1e-6 if kind == "gan" else allowed) * each.width
        assert raw.holds(np.array(each.witnesses), 1e-6).all()
    best = raw.slsqp(stack[-2], starts=1)
    assert found[-2].inner[1] == pytest.approx(best, abs=1e-6 * found[-2].width)
    assert best <= found[-2].high + 1e-8 * found[-2].width


@pytest.mark.parametrize("kind", METHODS)
@pytest.mark.parametrize(("rows", "dim", "clustered"), [(600, 6, True), (5100, 34, False)])
def test_slsqp_never_beats_the_bound_on_skewed_data(kind, rows, dim, clustered):
    X, y = skewed(rows, dim, 5)
    raw = Raw(kind, X ** (1 if dim < 10 else 0.3), y, **extras(rows, clustered, clustered))
    c = np.eye(dim)[-1]
    found = sg.project(raw.set, c)
    assert found.status in ("exact", "bounded") and found.width < np.inf
    best = raw.slsqp(c, starts=3 if dim < 10 else 1)
    assert -np.inf < best <= found.inner[1] + 1e-6 * found.width


@pytest.mark.parametrize("kind", QUARTICS)
@pytest.mark.parametrize("alpha", [0.5, 0.7, 0.999999])
def test_levels_above_one_half(kind, alpha):
    raw = Raw(kind, *design2(400, 3), alpha)
    members = raw.cloud(4000)
    members = np.vstack([members[raw.holds(members)], raw.pilot])
    stack = directions(raw)
    stack = np.vstack([stack, -stack])
    for c, found in zip(stack, raw.set.support(stack), strict=True):
        assert found.status == "exact" and raw.set.contains(found.witness)
        assert (members @ c).max() <= found.upper + 1e-9


@pytest.mark.parametrize("kind", METHODS)
def test_a_smaller_alpha_gives_a_larger_set(kind):
    fit = sg.Linear(*design2(500, 4)).fit()
    found = [METHODS[kind](fit, alpha).support(np.eye(4)) for alpha in (0.3, 0.05, 1e-4)]
    assert (np.diff([[each.lower for each in row] for row in found], axis=0) > 0).all()


def test_the_bias_corrected_set_lies_inside_the_studentized_one():
    raw = Raw("studentized", *skewed(400, 3))
    points = raw.cloud(3000)
    for hessian in ("evaluation", "pilot", np.diag([0.0, 1.0, 2.0])):
        inner = sg.bias_corrected(raw.fit, hessian=hessian)
        members = points[inner.contains(points)]
        ends = [found.witness for found in inner.support(directions(raw))]
        assert len(members) > 50 and raw.set.contains(np.vstack([members, ends])).all()


def test_a_matrix_hessian_is_on_the_scale_of_the_mean_gram_matrix():
    raw = Raw("evaluation", *skewed(300, 3))
    given = sg.project(sg.bias_corrected(raw.fit, hessian=raw.hessian), [0, 1, 1])
    assert tuple(given) == pytest.approx(tuple(sg.project(raw.set, [0, 1, 1])), abs=1e-6)


@pytest.mark.parametrize("kind", METHODS)
def test_units_and_raw_calendar_years_change_nothing(kind):
    rng = np.random.default_rng(0)
    years, y = rng.integers(1990, 2021, 800).astype(float), rng.normal(size=800)
    found = []
    for column, units in [(years - 2005, 1.0), (years, 1.0), (years, [1, 1e9, 1e-6, 1e-7])]:
        s = METHODS[kind](sg.Linear(column[:, None] ** np.arange(4) * units, y).fit())
        found.append(sg.project(s, np.eye(4)[3] * units))
        assert found[-1].status == "exact" and s.contains(np.array(found[-1].witnesses)).all()
        assert tuple(found[-1]) == pytest.approx(tuple(found[0]), abs=1e-6 * found[0].width)


def test_gan_with_an_indefinite_orientation_escapes_along_a_ray():
    X, y = skewed(600, 4)
    X = X * [1, 1e3, 1e-2, 10]
    fit = sg.Linear(X, y).fit()
    pilot = X[fit.pilot_mask]
    raw = Raw("gan", X, y, Q=np.linalg.inv(pilot.T @ pilot / len(pilot)))
    s, points = sg.gan(fit, orient="jacobian"), raw.cloud(2000)
    assert (s.contains(points) == raw.holds(points)).all() and s.contains(points).any()
    stack = np.vstack([np.eye(4), -np.eye(4)])
    for c, found in zip(stack, s.support(stack), strict=True):
        assert found.lower == np.inf and found.status == "exact" and found.ray @ c > 0
        step = found.ray / np.linalg.norm(np.linalg.solve(raw.whitener, found.ray))
        assert raw.holds(raw.pilot + np.outer([1, 1e2, 1e4], step)).all()


def test_gan_ignores_the_sign_and_size_of_its_orientation():
    fit = sg.Linear(*skewed(300, 3)).fit()
    flipped = sg.project(sg.gan(fit, orient=-1e-9 * np.eye(3)), [1, 2, 3])
    assert tuple(flipped) == pytest.approx(tuple(sg.project(sg.gan(fit), [1, 2, 3])))


@pytest.mark.parametrize("seed", range(4))
def test_gan_with_a_singular_square(seed):
    X, y = design1(100, 2, seed)
    evaluation = X[~sg.Linear(X, y).fit().pilot_mask]
    raw = Raw(
        "gan", X, y, 0.6, Q=np.array([[1, 1], [-1, 0]]) @ np.linalg.inv(evaluation.T @ evaluation)
    )
    grid = raw.pilot + np.random.default_rng(0).normal(size=(4000, 2)) * [0.3, 3]
    assert (raw.set.contains(grid) == raw.holds(grid)).all()
    assert raw.set.support([0, 1]).lower > grid[raw.holds(grid), 1].max() - 1e-9
    assert sg.project(raw.set, [0, 1]).inner[0] < grid[raw.holds(grid), 1].min() + 1e-9


def test_gan_for_instruments():
    rng = np.random.default_rng(0)
    W, noise = rng.normal(size=(300, 3)), rng.normal(size=300)
    X = W[:, :2] + 0.3 * W[:, 2:] + 0.5 * noise[:, None]
    for instruments, Q in [(W[:, :2], None), (W, np.array([[1, 0, 0.3], [0, 1, 0.3]]))]:
        raw = Raw("gan", X, X.sum(axis=1) + noise, Q=Q, W=instruments)
        found = raw.set.support([1, -2])
        scanned = (raw.far_ends(sphere(2, 4000)) @ [1, -2]).max()
        assert found.status == "exact" and found.value == pytest.approx(scanned, abs=1e-5)
    with pytest.raises(sg.InputError, match="jacobian"):
        sg.gan(raw.fit, orient="identity")


@pytest.mark.parametrize("dim", [2, 8, 40])
def test_a_row_of_high_leverage_makes_the_studentized_set_unbounded(dim):
    X, y = design1(300, dim)
    X[np.flatnonzero(~sg.Linear(X, y).fit().pilot_mask)[0]] *= 40
    raw, stack = Raw("studentized", X, y), np.vstack([np.eye(dim), -np.eye(dim)])
    for c, found in zip(stack, raw.set.support(stack), strict=True):
        assert found.lower == np.inf and found.status == "exact" and found.ray @ c > 0
        assert raw.holds(raw.pilot + 1e7 * found.ray)


@pytest.mark.parametrize("kind", METHODS)
def test_collinear_columns_give_a_cylinder_and_an_exact_fit_a_point(kind):
    X, y = design1(100, 2)
    doubled = METHODS[kind](sg.Linear(np.column_stack([X, X[:, 0]]), y).fit())
    plain = sg.project(METHODS[kind](sg.Linear(X, y).fit()), [1, 0])
    assert sg.project(doubled, [1, 0, 0]).width == np.inf
    assert tuple(sg.project(doubled, [1, 0, 1])) == pytest.approx(tuple(plain), abs=1e-6)
    point = METHODS[kind](sg.Linear(X, X @ [2, 3]).fit())
    assert tuple(sg.project(point, [1, 1])) == pytest.approx((5, 5), abs=1e-12)
    assert point.contains([2, 3]) and not point.contains([2, 3 + 1e-8])


def test_gan_on_a_line_keeps_its_isolated_pinch():
    X, y = design1(200, 1)
    fit = sg.Linear(X, y).fit(estimator=lambda X, y: [3.0])
    found = sg.project(sg.gan(fit), [1])
    assert len(found.pieces) == 2 and found.pieces[1] == pytest.approx((3, 3))


@pytest.mark.parametrize("kind", METHODS)
def test_cells_are_on_the_side_claimed(kind):
    raw, rng = Raw(kind, *skewed(60, 2)), np.random.default_rng(0)
    centers, axes = raw.cloud(400), 0.05 * raw.whitener
    sides = raw.set.sides(centers, axes)
    assert (sides == 1).any() and (sides == -1).any()
    for corner in rng.choice([-1.0, 1.0], (8, 2)):
        assert (raw.holds(centers + axes @ corner) == (sides > 0))[sides != 0].all()


def test_work_limits_leave_a_true_bracket():
    raw = Raw("studentized", *skewed(100, 3))
    exact, quick = raw.set.support([0, 0, 1]), raw.set.support([0, 0, 1], max_nodes=0)
    assert (exact.status, quick.status) == ("exact", "bounded")
    assert quick.lower <= exact.upper and exact.lower <= quick.upper
    assert pickle.loads(pickle.dumps(raw.set)).support([0, 0, 1]).upper == exact.upper


@pytest.mark.parametrize("seed", range(24))
def test_hostile_small_problems(seed):
    rng = np.random.default_rng(seed)
    dim = 2 + seed % 3
    X = rng.standard_t(2, size=(2 * dim + rng.choice([2, 10, 60]), dim))
    if seed % 4 == 1:
        X[:, -1] = X[:, 0] + 1e-4 * X[:, -1]
    y = X[:, 0] + rng.standard_t(2, size=len(X))
    if seed % 4 == 2:
        X, y = np.round(2 * X), np.round(y)
    for kind in METHODS:
        raw = Raw(kind, X, y)
        members = raw.pilot + (raw.cloud(2000) - raw.pilot) * 10 ** rng.uniform(0, 2, (2000, 1))
        members, stack = members[raw.holds(members)], directions(raw, 1)[:-1]
        for c, found in zip(stack, raw.set.support(stack), strict=True):
            assert found.lower <= found.upper and (members @ c <= found.upper).all()
            assert found.status == "exact" or dim > 3
            assert found.witness is None or raw.set.contains(found.witness)


@pytest.mark.parametrize("kind", METHODS)
def test_a_section_is_proved_by_the_supporting_plane(kind):
    raw = Raw(kind, *design2(2000, 3))
    held = raw.fit.evaluation_estimate[0]
    found = sg.section(raw.set, {0: held}).support([1, 0])
    assert found.status == "exact" and raw.holds([held, *found.witness], 1e-6)
    members = raw.cloud(2000)
    members[:, 0] = held
    assert members[raw.holds(members), 1].max() <= found.upper


@pytest.mark.parametrize("kind", ["gan", "studentized"])
def test_a_set_that_claims_one_part_shows_no_gap_on_a_grid(kind):
    claims = []
    for seed in range(12):
        raw = Raw(kind, *skewed(8 + 4 * seed, 2, seed))
        claims.append(raw.set.form.is_connected)
        if claims[-1]:
            ends = [np.linspace(*sg.project(raw.set, axis), 150) for axis in np.eye(2)]
            inside = raw.holds(np.dstack(np.meshgrid(*ends)).reshape(-1, 2)).reshape(150, 150)
            assert inside.any(axis=0)[5:-5].all() and inside.any(axis=1)[5:-5].all()
    assert any(claims) and (kind != "studentized" or not all(claims))
