"""The subsets and supersets that forms propose, against membership on sampled points."""

import numpy as np
import pytest

import setgeom as sg
from setgeom.solvers.quadratic.containment import protrusion, uncovered
from setgeom.solvers.quadratic.form import Quadratics
from tests.samples import design1, design2, skewed
from tests.shapes import fitted

SETS = sg.sen, sg.gan, sg.studentized, sg.bias_corrected, sg.leave_out


def cloud(dim, count=20_000):
    """Points at all scales about the origin, where a radial set is pinched."""
    rng = np.random.default_rng(dim)
    return rng.normal(size=(count, dim)) * np.geomspace(1e-3, 1, count)[:, None] ** 0.5


def holds(form, points, slack=0.0):
    return (form.excess(points) <= slack).all(axis=1)


@pytest.mark.parametrize("method", SETS)
@pytest.mark.parametrize(("n", "d", "design"), [(400, 2, skewed), (600, 4, design2)])
@pytest.mark.parametrize("seed", range(3))
def test_subsets_and_supersets(method, n, d, design, seed):
    form, points = method(fitted(n, d, seed, design)).form, cloud(d)
    forms = form.hollow or [form]
    if form.hollow:
        solid, hole = (holds(part, points) for part in forms)
        assert np.array_equal(holds(form, points), solid & ~hole)
    for form in forms:
        members = holds(form, points, 1e-12)
        touches = points[members][-3:]
        for point in touches:
            inner, outer = form.inner(point), form.outer(point)
            assert inner.convex.all()
            assert holds(inner, point[None], 1e-9)[0]
            assert members[holds(inner, points)].all()
            assert outer is None or holds(outer, points[members], 1e-12).all()
        if form.lining:
            assert members[holds(form.lining, points)].all()


@pytest.mark.parametrize("method", [sg.studentized, sg.bias_corrected])
@pytest.mark.parametrize(
    ("n", "d", "design"), [(400, 2, skewed), (600, 4, design2), (900, 35, design1)]
)
def test_the_far_end_of_every_ray_is_enclosed(method, n, d, design):
    form = method(fitted(n, d, 1, design)).form
    headings = cloud(d, 1000) + np.linspace(-1, 1, 1000)[:, None] * form.drift
    headings /= np.linalg.norm(headings, axis=1)[:, None]
    tilt, cubic, _ = form.spread.norms
    assert np.abs(form.spread.terms(headings)[1] - headings @ tilt).max() <= cubic
    assert holds(form.enclosure, form.far_ends(headings)[:, None] * headings, 1e-12).all()


def test_a_lining_misses_little():
    form, points = sg.gan(fitted(600, 4)).form.hollow[0], cloud(4)
    assert holds(form.lining, points).sum() > 0.98 * holds(form, points).sum()


@pytest.mark.parametrize("seed", range(20))
def test_protrusion_against_the_sampled_disc(seed):
    form = np.random.default_rng(seed).normal(size=(3, 3))
    form = form + form.T
    form[2, :2] *= seed % 4 > 0  # the hard case
    form[:2, 2] = form[2, :2]
    angles, radii = np.meshgrid(np.linspace(0, 2 * np.pi, 700), np.linspace(0, 1, 60))
    disc = np.stack([radii * np.cos(angles), radii * np.sin(angles), 1 + 0 * radii], -1)
    form[2, 2] -= np.vecdot(disc @ form, disc).max()
    margin = np.diag([0, 0, 2e-3])
    assert protrusion(Quadratics.curved((form - margin)[None])) is None
    assert protrusion(Quadratics.curved((form + 1e-6 * margin)[None])) is not None


@pytest.mark.parametrize(("radius", "covered"), [(0.85, True), (0.75, False)])
def test_a_patch_must_hold_all_that_a_form_leaves(radius, covered):
    """The half-plane x <= 0.6 leaves a cap of the disc, whose corners are 0.8 from (0.6, 0)."""
    form = np.array([[0, 0, 0.5], [0, 0, 0], [0.5, 0, -0.6]])
    patch = np.array([[1, 0, -0.6], [0, 1, 0], [-0.6, 0, 0.36 - radius**2]])
    assert (uncovered(form[None], patch[None]) is None) == covered
