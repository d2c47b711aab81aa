"""Hausdorff distances beyond three dimensions, against searches that share no code with them."""

import itertools

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import lsq_linear

import setgeom as sg
from tests.measures.test_hausdorff import checked
from tests.referees import Split, sidak
from tests.samples import design2
from tests.shapes import ball, fitted

DUALS = {1: np.inf, 2: 2, np.inf: 1}


def body(rng, d, order):
    """An ellipsoid or a parallelotope in uneven units, with its support function."""
    center = rng.normal(size=d) / 3
    basis = (np.eye(d) + rng.normal(size=(d, d)) / d) * rng.uniform(0.5, 2, (d, 1))
    unit = ball(1, [0] * d) if order == 2 else sg.Box([-1] * d, [1] * d)
    return basis @ unit + center, lambda c: c @ center + np.linalg.norm(c @ basis, DUALS[order], -1)


def largest(function, d, rng):
    """The largest value of a function of directions that a shrinking random search finds."""
    best = rng.normal(size=(8, d))
    for step in np.geomspace(1, 1e-4, 150):
        trials = best[:, None] + step * rng.normal(size=(8, 100, d)) * (rng.random((100, d)) < 0.6)
        trials[:, 0] = best
        best = trials[np.arange(8), function(trials).argmax(axis=1)]
        best /= np.linalg.norm(best, axis=1)[:, None]
    return function(best).max()


@pytest.mark.parametrize("orders", list(itertools.product([2, np.inf], repeat=2)))
@pytest.mark.parametrize(("d", "norm"), [(3, 1), (4, 2), (5, np.inf), (5, 1), (7, 2), (14, 2)])
def test_bodies_against_their_support_functions(orders, d, norm):
    rng = np.random.default_rng(d)
    (a, ours), (b, theirs) = (body(rng, d, order) for order in orders)
    truth = largest(lambda c: (ours(c) - theirs(c)) / np.linalg.norm(c, DUALS[norm], -1), d, rng)
    found = checked(a, b, True, norm)
    assert truth <= found.upper * (1 + 1e-9)
    if d <= 7:  # the search then finds the summit
        assert found.lower <= truth * 1.01
    if norm == 2 and orders == (2, 2):
        assert found.upper <= truth * 1.002


def nearest(slack, x, members, scale):
    """The distance that SLSQP reaches from the nearest of some members."""
    apart = np.linalg.norm(members - x, axis=1)
    found = optimize.minimize(
        lambda v: v @ v,
        (members[apart.argmin()] - x) / scale,
        jac=lambda v: 2 * v,
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda v: slack(x + scale * v)},
    )
    feasible = np.min(slack(x + scale * found.x)) > -1e-6
    return min(apart.min(), scale * found.fun**0.5 if feasible else np.inf)


@pytest.mark.parametrize("method", [sg.sen, sg.gan, sg.bias_corrected, sg.leave_out])
@pytest.mark.parametrize("kind", ["box", "ellipsoid"])
def test_papers_sets_against_clouds_of_members(method, kind):
    fit, rng = fitted(600, 4, seed=3), np.random.default_rng(0)
    s, wald = method(fit), sg.wald(fit, kind=kind)
    size = sg.diameter(wald).value
    points = fit.estimate + size * rng.uniform(-0.8, 0.8, (60_000, 4))
    for a, b in (s, wald), (wald, s):
        found, members = checked(a, b, True), points[b.contains(points)]

        def slack(x, b=b):
            return -b.excess(x[None])[0]

        ours = [end.witness for end in a.support(rng.normal(size=(60, 4)), rtol=0.1, max_nodes=0)]
        ours = np.vstack([ours, points[a.contains(points)][:200]])
        ours = ours[~b.contains(ours)]
        rough = [np.linalg.norm(members - x, axis=1).min() for x in ours]
        for x in ours[np.argsort(rough)[-6:]]:
            assert nearest(slack, x, members, size) <= found.upper + 1e-5 * size
        assert found.lower <= nearest(slack, found.witness[0], members, size) + 1e-5 * size


def test_sen_is_farthest_at_a_vertex_of_the_papers_definition():
    X, y = design2(1000, 6)
    fit = sg.Linear(X, y).fit()
    split, box = Split(X, y, fit.pilot_mask), sg.wald(fit)
    vertices = np.array(list(split.sen_vertices(split.Q, sidak(6, 0.05))))
    truth = np.linalg.norm(vertices - vertices.clip(box.low, box.high), axis=1).max()
    found = checked(sg.sen(fit), box, True)
    assert found.lower == pytest.approx(truth, rel=1e-5)
    assert truth <= found.upper <= 1.1 * truth


def test_the_hole_of_gan_is_as_deep_as_any_line_shows():
    fit, rng = fitted(4000, 20), np.random.default_rng(0)
    s = sg.gan(fit)
    assert not s.contains(fit.estimate)
    found = checked(sg.wald(fit, 0.999, kind="ellipsoid"), s, True)
    assert found.upper <= 1.05 * found.lower
    moves = rng.normal(size=(5000, 20))
    moves *= found.lower / np.linalg.norm(moves, axis=1)[:, None]
    toward = found.witness[1] - found.witness[0]
    assert not s.contains(found.witness[0] + np.vstack([moves, 0.99 * toward])).any()


@pytest.mark.parametrize("method", [sg.sen, sg.spn, sg.gan, sg.bias_corrected, sg.leave_out])
def test_the_distance_to_wald_is_known_well_in_twenty_dimensions(method):
    fit = fitted(4000, 20)
    found = checked(method(fit), sg.wald(fit))
    assert found.upper <= 1.15 * found.lower


def test_ranking_by_ascent_loses_little_in_many_dimensions(monkeypatch):
    fit = fitted(1000, 52)
    ranked = checked(sg.gan(fit), sg.wald(fit))
    monkeypatch.setattr("setgeom.measures.hausdorff.source._GLANCED", np.inf)
    assert ranked.upper <= 1.01 * checked(sg.gan(fit), sg.wald(fit)).upper <= 1.2 * ranked.lower


def test_unions():
    near, far, origin = ball(1, [3, 0, 0, 0]), ball(2, [0, -6, 0, 0]), ball(1, [0] * 4)
    for a, b, truth in (near | far, origin, 7), (origin, near | far, 3):
        found = checked(a, b, True)
        assert (found.status, found.value) == ("exact", pytest.approx(truth))


def test_a_long_ellipsoid_is_cut_until_the_gap_is_narrow():
    X, y = design2(600, 4, seed=2)
    fit, rng = sg.Linear(X * [0.02, 1, 1, 1], y).fit(), np.random.default_rng(0)
    wald, s = sg.wald(fit, 0.001, kind="ellipsoid"), sg.bias_corrected(fit)
    found = checked(wald, s, True)
    assert found.upper <= 1.05 * found.lower
    for end in wald.support(rng.normal(size=(12, 4))):
        assert sg.distance(s, end.witness, max_nodes=0).lower <= found.upper


@pytest.mark.parametrize("method", [sg.gan, sg.bias_corrected])
def test_the_dent_at_a_pinch_is_covered(method):
    fit, rng = sg.Linear(*design2(4000, 5, seed=3)).fit(), np.random.default_rng(0)
    wald, s = sg.wald(fit, kind="ellipsoid"), method(fit)
    found = checked(wald, s, True)
    assert found.upper <= 1.1 * found.lower
    pinch, size = fit.pilot_solution.frame.center, found.upper
    points = pinch + size * rng.normal(size=(4000, 5))
    members = points[s.contains(points)]

    def apart(x):
        return nearest(lambda at: -s.excess(at[None])[0], x, members, size)

    assert found.lower <= apart(found.witness[0]) * (1 + 1e-4)
    places = wald.frame.inward(found.witness[0]) + 0.07 * rng.normal(size=(8, 5))
    for x in wald.frame.outward(places / np.linalg.norm(places, axis=1)[:, None]):
        assert apart(x) <= found.upper


def test_the_way_to_a_flat_counts():
    solid = sg.Ellipsoid(np.zeros(4), np.diag([4.0, 1, 36, 36]))
    edges = np.array([[-1, 1, -1], [1, 2, -2], [-2, 2, -2], [1, 1, 2.0]])
    member = np.array([-0.2383, 0.0407, 4.0068, 4.4016])
    apart = np.linalg.norm(lsq_linear(edges, member, (-1, 1)).fun)
    found = sg.hausdorff(solid, edges @ sg.Box([-1] * 3, 1), directed=True)
    assert solid.contains(member) and apart <= found.upper < 1.5 * apart
