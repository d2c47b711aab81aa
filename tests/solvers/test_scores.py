"""Slabs of linear scores: bounds on their curvature, and their ends in a ball or cube."""

import numpy as np
import pytest

import setgeom as sg
from setgeom.sets.shape import Shape
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.slabs import joint, linear
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.sketch import Sketch
from setgeom.solvers.slabs.table import Cut
from tests.samples import skewed


def random_slabs(seed, rows, dim, count, tilt=0.1, shift=0.2):
    """Skewed slabs, each about square to its direction, with a unit spread at the centre."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(count, dim))
    directions /= np.linalg.norm(directions, axis=1)[:, None]
    residuals, loadings = rng.standard_t(4, (rows, dim + 1)), rng.normal(size=(rows, count))
    loadings /= np.linalg.norm(loadings * residuals[:, -1:], axis=0)
    slopes = 4 * directions + tilt * rng.normal(size=(count, dim))
    means = np.column_stack([slopes, shift * rng.normal(size=count)])
    scores = Scores(means, residuals, loadings, None, rng.uniform(0.5, 2, count))
    return scores, np.vstack([directions, -directions])


def room(scores, face, points):
    """How far inside one face each point is, from the definition."""
    lifted = np.column_stack([points, np.ones(len(points))])
    spreads = np.linalg.norm(lifted @ scores.rows.T * scores.loadings[:, face], axis=1)
    levels = lifted @ scores.means[face]
    return np.minimum(spreads - levels, scores.ratios[face] * spreads + levels)


@pytest.mark.parametrize(("count", "dim"), [(30, 20), (400, 12), (3000, 3)])
@pytest.mark.parametrize("slack", [0.5, 0.9999, 1.02, 3])
@pytest.mark.parametrize("slow", [False, True])
def test_curvature_bounds_hold_and_reach_any_goal_that_is_true(count, dim, slack, slow):
    rng = np.random.default_rng(count)
    rows, loadings = rng.standard_t(4, (count, dim + 1)), rng.normal(size=(count, 6))
    rows[0], normals = 0, count**0.5 * rng.normal(size=(6, dim))
    scaled = loadings.T[:, :, None] * rows[:, :-1]
    true = np.linalg.eigvalsh(scaled.mT @ scaled - normals[:, :, None] * normals[:, None])[:, -1]
    sketch = Sketch(Scores(np.zeros((6, dim + 1)), rows, loadings), slow)
    bounds = sketch.curvature_below(slack * true, normals)
    assert (true <= bounds).all()
    assert slack < 1 or (bounds <= slack * true).all()


@pytest.mark.parametrize("cube", [False, True])
@pytest.mark.parametrize(("rows", "tilt", "shift"), [(2, 0.1, 0.2), (20, 0.0, 0.2), (20, 2, 4)])
def test_no_member_in_the_plane_beats_an_end(cube, rows, tilt, shift):
    scores, directions = random_slabs(rows, rows, 2, 4 if cube else 30, tilt, shift)
    body = Cube.unit(2) if cube else Ball(2)
    found = linear.maximize(Cut(body, scores, True), directions, Limits())
    angles = np.linspace(0, 2 * np.pi, 500)
    rim = np.column_stack([np.cos(angles), np.sin(angles)])
    rim /= np.abs(rim).max(axis=1)[:, None] if cube else 1
    grid = np.vstack([radius * rim for radius in np.linspace(0, 1, 12)])
    assert (found.gap < 1e-6).all()
    for row, direction in enumerate(directions):
        face = row % len(scores.means)
        members = grid[room(scores, face, grid) >= 0]
        assert (members @ direction).max(initial=-np.inf) <= found.upper[row] + 1e-12
        if found.upper[row] > -np.inf:
            assert room(scores, face, found.points[[row]]) > -1e-9
            assert body.excess(found.points[[row]]).max() < 1e-9


@pytest.mark.parametrize("rows", [8, 60, 600])
def test_the_ascent_and_the_slices_prove_the_same_ends(rows, monkeypatch):
    scores, directions = random_slabs(rows, rows, 25, 12)
    found = []
    for few in 0, np.inf:
        monkeypatch.setattr(linear, "_FEW", few)
        found.append(linear.maximize(Cut(Ball(25), scores, True), directions, Limits()))
    for one, other in found, found[::-1]:
        assert (one.gap <= 1e-6 * one.lower).all() and (other.lower <= one.upper).all()


def test_a_large_table_is_left_a_little_open_unless_more_is_asked_for(monkeypatch):
    scores, directions = random_slabs(0, 4000, 6, 6, tilt=0.01)
    scores.rows[:, :-1] *= 0.03
    monkeypatch.setattr(linear, "_COSTLY", 0)
    cut = Cut(Ball(6), scores, True)
    rough, full = (linear.maximize(cut, directions, Limits(max_nodes=n)) for n in (None, 10))
    assert (full.gap <= 1e-6 * full.lower).all()
    assert (1e-6 * rough.lower < rough.gap).all() and (rough.gap < 0.01 * rough.lower).all()
    assert (rough.lower <= full.upper).all() and (full.lower <= rough.upper).all()
    assert all(room(scores, row % 6, rough.points[[row]]) >= 0 for row in range(12))


@pytest.mark.parametrize("boxed", [False, True])
def test_several_skewed_slabs_have_exact_supports(boxed):
    scores, _ = random_slabs(5, 20, 3, 4)
    region = Shape(Frame.identity(np.zeros(3)), Cut(Ball(3), scores))
    rng = np.random.default_rng(0)
    cloud, directions = rng.uniform(-0.6, 0.6, (40_000, 3)), rng.normal(size=(6, 3))
    rooms = np.min([room(scores, face, cloud) for face in range(4)], axis=0)
    inside = (rooms >= 0) & (np.linalg.norm(cloud, axis=1) <= 1)
    if boxed:
        region &= sg.Box([-1, -0.1, -1], [0.1, 1, 1])
        inside &= (cloud[:, 0] <= 0.1) & (cloud[:, 1] >= -0.1)
    assert (region.contains(cloud) == inside).all()
    for direction, found in zip(directions, region.support(directions), strict=True):
        assert found.status == "exact" and (cloud[inside] @ direction).max() <= found.upper
        assert min(room(scores, face, found.witness[None]) for face in range(4)) > -1e-9


def test_cells_and_crossings_of_skewed_slabs_agree_with_the_definition():
    scores, _ = random_slabs(1, 20, 2, 3)
    rng = np.random.default_rng(0)
    centers, axes = rng.uniform(-0.5, 0.5, (2000, 2)), np.diag([0.02, 0.01])

    def rooms(points):
        return np.min([room(scores, face, points) for face in range(3)], axis=0)

    sides = scores.cell_sides(centers, axes)
    assert (sides != 0).mean() > 0.8 and (sides == 1).any()
    for corner in rng.choice([-1, 1], (8, 2)):
        assert (sides * rooms(centers + axes @ corner) >= 0).all()
    crossings = scores.crossings(np.zeros_like(centers), centers)
    first = np.where(crossings > 0, crossings, np.inf)
    edges = [np.abs(rooms(np.nan_to_num(t, posinf=0)[:, None] * centers)) for t in first.T]
    assert (np.min(edges, axis=0)[rooms(centers) < 0] < 1e-9).all()


def test_a_restricted_interval_of_a_skewed_slab_is_exact():
    fit = sg.Linear(*skewed(200, 3)).fit()
    free, center = sg.interval(fit, [0, 1, 0]), fit.estimate
    box = sg.Box(center - [0.01, 9, 0.01], center + [0.01, 9, 0.01])
    found = sg.interval(fit, [0, 1, 0], within=box)
    other = sg.project(sg.leave_out(fit, contrasts=[0, 1, 0]) & box, [0, 1, 0])
    assert found.status == other.status == "exact"
    assert free.low < found.low < found.high < free.high
    assert list(found) == pytest.approx(list(other), abs=1e-5 * found.width)


def test_planes_hold_every_member_of_the_ball():
    scores, _ = random_slabs(2, 20, 2, 3)
    cloud = np.random.default_rng(0).uniform(-0.7, 0.7, (5000, 2))
    inside = np.min([room(scores, face, cloud) for face in range(3)], axis=0) >= 0
    held = scores.planes().excess(cloud).max(axis=1) <= 0
    assert inside.any() and held[inside].all() and not held.all()


@pytest.mark.parametrize("seed", range(6))
def test_many_slabs_are_bounded_above_every_member(seed):
    scores, _ = random_slabs(seed, 20, 3, 2 + seed)
    cloud = np.random.default_rng(seed).normal(size=(20_000, 3))
    cloud /= np.linalg.norm(cloud, axis=1)[:, None]
    found = joint.maximize(Cut(Ball(3), scores), directions := cloud[:20].copy(), 1e-6)
    cloud = np.vstack([found.points, cloud * np.linspace(0, 1, len(cloud))[:, None] ** 0.3])
    rooms = np.min([room(scores, face, cloud) for face in range(2 + seed)], axis=0)
    assert (rooms[:20] > -1e-12).all()
    assert (cloud[rooms >= 0] @ directions.T <= found.upper).all()


def test_a_joint_set_of_many_coefficients_has_a_proved_corner_and_a_sample():
    X = np.random.default_rng(0).normal(size=(300, 131))
    region = sg.leave_out(sg.Linear(X[:, 1:], X[:, 0]).fit())
    found = region.support(np.arange(130) < 2)
    assert found.upper < 1.05 * found.lower and region.contains(found.witness)
    points = sg.sample(region, 50)
    assert region.contains(points).all() and (points[:, :2].sum(axis=1) < found.upper).all()


def test_many_slabs_have_members_where_the_centre_is_outside():
    scores, directions = random_slabs(0, 200, 6, 3)
    scores.means[0, -1] = 1.5
    assert room(scores, 0, np.zeros((1, 6))) < 0
    found = joint.maximize(Cut(Ball(6), scores), directions, 1e-6)
    assert all((room(scores, face, found.points) > -1e-12).all() for face in range(3))
    assert (found.upper - found.lower < 0.05).all()
