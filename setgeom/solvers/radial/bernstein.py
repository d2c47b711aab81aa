"""Branch and bound over the cones from a radial set's pinch, for sets of few coordinates.

Let h = c'u for a point u on the ray through p, and write q² - s² = F2 + F3 + F4 by degree. Where
the ray leaves the set, h² F4(p) + h F3(p) (c'p) + F2(p) (c'p)² = 0. On a simplicial cone that is a
quartic in p, so it is an average of its Bernstein coefficients. Each is a quadratic in h, and
beyond the largest of their roots all are positive. The excess shrinks as the cone's width squared.
"""

from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np

from setgeom.arrays import Array, blocks, lengths, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.radial.form import Radial


def refine(form: Radial, directions: Array, bounds: Bounds, gap: float, nodes: int) -> Bounds:
    """Narrow `bounds` to within `gap`, looking at no more than `nodes` cones for each direction."""
    count, dim = directions.shape
    for part in blocks(count, nodes * dim * dim // 8, budget=2**22):
        bounds.improve(_grow(form, directions[part], bounds[part], gap, nodes), part)
    return bounds


def _grow(form: Radial, directions: Array, bounds: Bounds, gap: float, nodes: int) -> Bounds:
    count, dim = directions.shape
    # The orthants about c cover the half-space c'u >= 0, and the pinch itself reaches zero.
    axes = np.linalg.qr(directions[:, :, None], mode="complete")[0].mT
    axes[:, 0] = directions
    signs = np.array([(1, *rest) for rest in product((1, -1), repeat=dim - 1)])
    cones = (axes[:, None] * signs[:, :, None]).reshape(-1, dim, dim)
    owners = np.repeat(np.arange(count), len(signs))
    uppers, settled, spent = np.full(len(cones), np.inf), np.zeros(count), np.zeros(count)
    fresh = len(cones)  # the new cones come first
    while fresh:
        for part in blocks(fresh, len(_lattice(dim)[0]), budget=2**14):
            part = slice(part.start, min(part.stop, fresh))
            found = _examine(form, cones[part], directions, owners[part], bounds)
            uppers[part] = np.minimum(uppers[part], found)
        spent += np.bincount(owners[:fresh], minlength=count)
        alive = uppers > bounds.lower[owners] + gap
        alive &= lengths(cones[:, 0] - cones[:, -1]) > 1e-9
        # Only the cones with about the largest excess are cut, which makes the most of the limit.
        excess, worst = np.zeros(len(cones)), np.zeros(count)
        np.subtract(uppers, bounds.lower[owners], out=excess, where=alive)
        np.maximum.at(worst, owners, np.where(excess < np.inf, excess, 0.0))
        split = alive & (excess >= 0.3 * worst[owners])
        alive &= (spent + 2 * np.bincount(owners[split], minlength=count) <= nodes)[owners]
        np.maximum.at(settled, owners[~alive], uppers[~alive])
        cut = np.flatnonzero(alive & split)
        kept, fresh = np.concatenate([cut, cut, np.flatnonzero(alive & ~split)]), 2 * len(cut)
        cones, owners, uppers = cones[kept], owners[kept], uppers[kept]
        _halve(cones[:fresh])
    bounds.cap(settled)
    return bounds


def _examine(form: Radial, cones: Array, directions: Array, owners: Array, bounds: Bounds) -> Array:
    """Bound c'u on each cone, and record in `bounds` the best members on its lattice of rays."""
    lattice, interpolation = _lattice(form.dim)
    rays = lattice @ cones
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
        better = better[np.argsort(-reached[better])]
        rows, first = np.unique(owners[better], return_index=True)
        bounds.improve(form.along(unit(rays[places[better[first]]]), directions[rows]), rows)
    rounding = 1e-14 * np.abs(values).max(axis=2, keepdims=True)
    return _largest_root(a - rounding[0], b + rounding[1], c - rounding[2]).max(axis=1)


def _largest_root(a: Array, b: Array, c: Array) -> Array:
    """A value of h beyond which a h² - 2 b h + c is positive."""
    top = b + np.sqrt((b * b - a * c).clip(0))
    return np.divide(top, a, out=np.full_like(top, np.inf), where=a > 0)


def _halve(cones: Array) -> None:
    """Cut each cone, which is listed twice, across its longest edge."""
    count, dim, _ = cones.shape
    edges = lengths(cones[:, :, None] - cones[:, None]).reshape(count, dim * dim)
    first, second = np.divmod(edges.argmax(axis=1), dim)
    rows = np.arange(count)
    middles = unit(cones[rows, first] + cones[rows, second])
    cones[rows, np.where(rows < count // 2, first, second)] = middles


@cache
def _lattice(dim: int) -> tuple[Array, Array]:
    """The simplex's lattice of order four, and the map from values to Bernstein coefficients."""
    from scipy.special import factorial

    powers = np.eye(dim, dtype=int)[list(combinations_with_replacement(range(dim), 4))].sum(axis=1)
    basis = 24 * ((powers[:, None] / 4) ** powers / factorial(powers)).prod(axis=2)
    return powers / 4, np.linalg.inv(basis).T
