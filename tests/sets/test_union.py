"""Distances to a union, whose cells and lines need not lie in the flats of its parts."""

import numpy as np
import pytest

import setgeom as sg


@pytest.mark.parametrize("seed", range(6))
def test_the_farthest_point_of_a_disc_from_two_segments_and_a_ring(seed):
    rng = np.random.default_rng(seed)
    ends, center = rng.uniform(-1, 1, (2, 2, 2)), rng.uniform(-1, 1, 2)
    segments = [(b - a)[:, None] @ sg.Box([0], [1]) + a for a, b in ends]
    ring = sg.Ellipsoid([0, 0], np.eye(2) / 4) & sg.Quadric(-np.eye(2), [0, 0], 0.16)
    union = segments[0] | segments[1] | ring + center

    radii, angles = np.meshgrid(np.linspace(0, 3, 301), np.linspace(0, 2 * np.pi, 2001))
    grid = np.column_stack([(radii * np.cos(angles)).ravel(), (radii * np.sin(angles)).ravel()])
    apart = [np.abs(np.linalg.norm(grid - center, axis=1) - 0.45) - 0.05]
    for a, b in ends:
        shares = ((grid - a) @ (b - a) / ((b - a) @ (b - a))).clip(0, 1)
        apart.append(np.linalg.norm(grid - a - np.outer(shares, b - a), axis=1))
    attained = np.min(apart, axis=0).max()

    found = sg.hausdorff(sg.Ellipsoid([0, 0], 9 * np.eye(2)), union, rtol=1e-4)
    assert found.status == "exact"
    assert attained <= found.upper and found.lower <= attained + 0.01
