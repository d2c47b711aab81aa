"""Sets that share free directions, in coordinates of uneven units."""

import itertools

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import lsq_linear

import setgeom as sg

INF = np.inf


def swept(columns, low=-INF, high=INF):
    return columns @ sg.Box(np.full(np.shape(columns)[1], low), high)


class Prisms:
    """Two zonotopes and a flat with whole entries, which `units` then stretch."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        dim = rng.integers(2, 5)
        shape = dim, rng.integers(1, dim)
        self.flat = np.zeros(shape)
        while np.linalg.matrix_rank(self.flat) < shape[1]:
            self.flat = rng.integers(-2, 3, shape) * (rng.random(shape) < 0.7)
        self.units = 10.0 ** rng.integers(*[(0, 1), (-3, 4), (-9, 5)][seed % 3], (dim, 1))
        self.a, self.b = (
            (rng.integers(-3, 4, (dim, rng.integers(1, dim + 1))), rng.integers(-2, 3, dim))
            for _ in range(2)
        )
        self.across, self.norm = null_space(self.flat.T).T, np.diag(self.units[:, 0] ** -2)

    def summed(self, edges, center, flat):
        return swept(self.units * edges, -1, 1) + self.at(center) + swept(self.units * flat)

    def at(self, center):
        return self.units[:, 0] * center

    def toward_b(self, s):
        return sg.hausdorff(s, self.summed(*self.b, self.flat), directed=True, norm=self.norm)

    def check(self, found):
        """Compare with bounded least squares from each vertex, across the flat and in no units."""
        (edges, center), (theirs, middle) = self.a, self.b
        vertices = np.array([*itertools.product([-1, 1], repeat=edges.shape[1])]) @ edges.T + center
        fits = (
            lsq_linear(self.across @ theirs, self.across @ (vertex - middle), (-1, 1), "bvls")
            for vertex in vertices
        )
        true = max(np.linalg.norm(fit.fun) for fit in fits)
        assert found.lower - 1e-7 <= true <= found.upper + 1e-7


@pytest.mark.parametrize("seed", [8, 104, 122, 130, 146, 167, 263])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_shared_flat_is_no_escape_in_any_units_or_basis(seed, mixed):
    p = Prisms(seed)
    flat = p.flat.cumsum(axis=1) if mixed else p.flat
    found = p.toward_b(p.summed(*p.a, flat))
    p.check(found)
    assert found.upper - found.lower < 1e-3
    half, whole = p.summed(p.a[0] / 2, p.a[1], flat), p.summed(*p.a, p.flat)
    assert sg.is_subset(half, whole)
    assert not sg.is_subset(whole, half)


@pytest.mark.parametrize("seed", [8, 104, 122, 130, 146, 167, 263])
def test_a_slightly_tilted_flat_or_a_ray_across_it_escapes(seed):
    p = Prisms(seed)
    tilted = p.flat + 1e-5 * p.across[:1].T * (np.arange(p.flat.shape[1]) == 0)
    ray = swept(p.units * (p.across[:1].T + p.flat[:, :1]), 0)
    for s in p.summed(*p.a, tilted), p.summed(*p.a, p.flat) + ray:
        found = p.toward_b(s)
        assert found.status == "exact" and found.value == INF


@pytest.mark.parametrize("seed", [1, 6, 8, 11, 66, 234])
@pytest.mark.parametrize("rays", [0, 1])
def test_the_rounding_of_a_cross_section_is_no_escape(seed, rays):
    p = Prisms(seed)
    (edges, center), along = p.a, p.flat.sum(axis=1, keepdims=True)[:, :rays]
    counts = edges.shape[1], p.flat.shape[1], rays
    box = sg.Box(np.repeat([-1, -INF, 0], counts), np.repeat([1, INF, INF], counts))
    p.check(p.toward_b((p.units * np.hstack([edges, p.flat, along])) @ box + p.at(center)))


def test_a_flat_whose_basis_bears_rounding_is_the_same_flat():
    plane, cube = np.array([[1.0, 0], [0, 1], [0, 1]]), sg.Box([-1, -1, -1], 1)
    noisy = plane + [[0, 0], [1e-16, 0], [-1e-16, 0]]
    found = sg.hausdorff(cube + swept(noisy), swept(plane) + swept(noisy))
    assert found.status == "exact" and found.value == pytest.approx(2**0.5)
