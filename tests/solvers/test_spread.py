import numpy as np
import pytest

from setgeom.models.units import summation
from setgeom.solvers.radial import polynomial as module
from setgeom.solvers.radial.losses import Losses


@pytest.mark.parametrize("route", ["moments", "kernel", "leverages"])
@pytest.mark.parametrize("dim", [1, 2, 3, 6])
@pytest.mark.parametrize("size", [1, 4])
def test_norms_and_remainders_hold_at_sampled_points(monkeypatch, route, dim, size):
    monkeypatch.setattr(module, "_FEATURES", 600 * (route == "moments"))
    monkeypatch.setattr(module, "_KERNEL", 600 * (route == "kernel"))
    rng = np.random.default_rng(dim)
    design, residuals = rng.standard_t(3, size=(24, dim)), rng.standard_t(3, size=24)
    groups = None if size == 1 else summation(np.arange(24) // size)
    spread = module.loss_spread(Losses(np.zeros(dim), design, residuals, groups), 0.7)

    def terms(points):
        """T3(v) / |v|² and T4(v) / |v|⁴, from the rows."""
        fitted, square = design @ points.T, (points**2).sum(axis=1)
        parts = np.array([fitted * residuals[:, None], fitted**2 / 2])
        parts = 0.7 * parts.reshape(2, -1, size, len(points)).sum(axis=2)
        first, second = parts - parts.mean(axis=1, keepdims=True)
        return np.array([2 * (first * second).sum(0) / square, (second**2).sum(0) / square**2])

    headings = np.vstack([design, rng.normal(size=(500, dim))])
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)
    (third, fourth), (tilt, cubic, quartic) = terms(headings), spread.norms
    assert (np.abs(third - headings @ tilt) <= cubic + 1e-9).all() and (fourth <= quartic).all()
    points, steps = headings * rng.uniform(0.05, 2, (len(headings), 1)), 1e-6 * np.eye(dim)
    for heading, rises in zip(headings[:40], spread.remainders(headings[:40]), strict=True):
        slopes = (terms(heading + steps) - terms(heading - steps)) / 2e-6
        above = terms(points) - terms(heading[None]) - slopes @ (points - heading).T
        assert (above <= np.outer(rises, ((points - heading) ** 2).sum(axis=1)) + 1e-5).all()
