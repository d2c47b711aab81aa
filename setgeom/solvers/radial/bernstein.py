"""Branch and bound over the cones from a radial set's pinch, for sets of few coordinates.

Let h = c'u for a point u on the ray through p, and write q² - s² = F2 + F3 + F4 by degree. Where
the ray leaves the set, h² F4(p) + h F3(p) (c'p) + F2(p) (c'p)² = 0. On a simplicial cone that is a
quartic in p, so it is an average of its Bernstein coefficients. Each is a quadratic in h, and
beyond the largest of their roots all are positive. The excess shrinks as the cone's width squared.
"""

from functools import cache, partial
from itertools import combinations_with_replacement

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.radial.form import Radial
from setgeom.solvers.tolerance import roundoff
from setgeom.solvers.tree import Cones, branch_and_bound

_FOCUS = 0.3
"""Only the cones with about the largest gap are cut, which makes the most of the limit."""


def refine(form: Radial, directions: Array, bounds: Bounds, gap: float, nodes: int) -> Bounds:
    """Narrow `bounds` to within `gap`, looking at no more than `nodes` cones for each direction."""
    count, dim = directions.shape
    # The orthants about c cover the half-space c'u >= 0, and the pinch itself reaches zero.
    axes = np.linalg.qr(directions[:, :, None], mode="complete")[0].mT
    axes[:, 0] = directions
    for part in blocks(count, nodes * dim * dim // 8, budget=2**22):
        found = bounds[part]
        examine, limits = partial(_examine, form, directions[part], found), Limits(2 * gap, nodes)
        branch_and_bound(Cones.orthants(axes[part]), examine, found, limits, focus=_FOCUS)
        bounds.improve(found, part)
    return bounds


def _examine(form: Radial, directions: Array, bounds: Bounds, cones: Cones) -> Array:
    parts = blocks(len(cones), len(_lattice(form.dim)[0]), budget=2**14)
    return np.concatenate([_bound(form, directions, bounds, cones[part]) for part in parts])


def _bound(form: Radial, directions: Array, bounds: Bounds, cones: Cones) -> Array:
    """Bound c'u on each cone, and record in `bounds` the best members on its lattice of rays."""
    (lattice, interpolation), owners = _lattice(form.dim), cones.owners
    rays = lattice @ cones.edges
    heights = np.matvec(rays, directions[owners])
    rays = rays.reshape(-1, form.dim)
    square, tilt = (x.reshape(heights.shape) for x in (lengths(rays) ** 2, rays @ form.drift))
    second, third, fourth = (term.reshape(heights.shape) for term in form.spread.terms(rays))
    values = np.array(
        [square**2 - fourth, (square * tilt + third / 2) * heights, (tilt**2 - second) * heights**2]
    )
    a, b, c = values @ interpolation
    reached = _largest_root(*values)
    best = np.where(np.isfinite(reached), reached, 0.0).argmax(axis=1)
    places = np.arange(len(cones)) * len(lattice) + best
    reached = reached.ravel()[places]
    better = np.flatnonzero(reached > bounds.lower[owners])
    if better.size:
        better = better[cones[better].best(reached[better])]
        rows = owners[better]
        bounds.improve(form.along(unit(rays[places[better]]), directions[rows]), rows)
    # Rays are no longer than one, so `sizes` bounds the terms of each value, up to powers of c'p.
    # A value sums over the spread's width and a ray's coordinates, and a coefficient over values.
    drift, linear = lengths(form.drift), form.spread.square.trace() ** 0.5
    curved, height = form.spread.norms.quartic**0.5, np.abs(heights).max(axis=1, keepdims=True)
    sizes = 1 + curved**2, drift + linear * curved, drift**2 + linear**2
    noise = roundoff(form.spread.width + 4 * form.dim + len(lattice))
    noise *= np.abs(interpolation).sum(axis=0)
    da, db, dc = (noise * (size * height**power) for power, size in enumerate(sizes))
    return _largest_root(a - da, b + db, c - dc).max(axis=1)


def _largest_root(a: Array, b: Array, c: Array) -> Array:
    """A value of h beyond which a h² - 2 b h + c is positive."""
    top = b + np.sqrt((b * b - a * c).clip(0))
    return np.divide(top, a, out=np.full_like(top, np.inf), where=a > 0)


@cache
def _lattice(dim: int) -> tuple[Array, Array]:
    """The simplex's lattice of order four, and the map from values to Bernstein coefficients."""
    from scipy.special import factorial

    powers = np.eye(dim, dtype=int)[list(combinations_with_replacement(range(dim), 4))].sum(axis=1)
    basis = 24 * ((powers[:, None] / 4) ** powers / factorial(powers)).prod(axis=2)
    return powers / 4, np.linalg.inv(basis).T
