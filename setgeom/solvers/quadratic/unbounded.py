"""A quadratic system far away: rays that prove it unbounded, and charts that prove it is not."""

from collections.abc import Iterator

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous, product, whiten
from setgeom.solvers.objective import Linear
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import FEASIBLE, FRAME_NOISE, roundoff

_MARGINS = 1e-2, 1e-5
"""How far inside the cone of rays a search aims, in turn."""


def escapes(system: Quadratics, anchor: Array | None, ray: Array) -> bool:
    """Whether anchor + t * ray is a member for all large t. The system must be normalized.

    Each inequality is a polynomial in t, and its leading coefficient must be negative. A quadratic
    term counts as absent only if the whole form is flat along the ray. That is judged against the
    other terms of its own degree, as a large constant does not make up for it far away.
    Otherwise u'Au must be negative beyond its rounding, γ(2 dim) |u|'|A||u|, and the frame's noise.
    """
    start = homogeneous(np.zeros(system.dim) if anchor is None else anchor)
    images = system.forms @ homogeneous(unit(ray), 0.0)
    noise, sizes = system.dim * FRAME_NOISE, np.abs(unit(ray))
    curvature = images[:, :-1] @ unit(ray)
    curvature += roundoff(system.dim) * np.abs(system.forms[:, :-1, :-1]) @ sizes @ sizes
    flat = lengths(images[:, :-1]) <= noise * np.linalg.norm(system.forms[:, :-1, :-1], axis=(1, 2))
    if (curvature[~flat] >= -noise).any():
        return False
    rates = unit(system.gradients(start[:-1])) @ unit(ray)
    linear = np.append(flat, np.ones(len(rates) - len(flat), dtype=bool))
    still = linear & (np.abs(rates) <= noise)
    satisfied = system.excess(start[None, :-1])[0, still] <= FEASIBLE
    return bool((rates[linear & ~still] < 0).all() and satisfied.all())


def hunt(system: Quadratics, anchor: Array | None, directions: Array, bounds: Bounds) -> None:
    """Record the proved rays that a search finds. One direction's ray often serves others too."""

    def candidates() -> Iterator[Array]:
        for row in bounds.unsettled(0.0):
            guesses = _candidates(system, directions[row])
            while bounds.lower[row] < np.inf and (guess := next(guesses, None)) is not None:
                yield guess[None]

    proof = rays.each(lambda ray: escapes(system, anchor, ray))
    rays.hunt(bounds, Linear(directions), candidates(), proof)


def _candidates(system: Quadratics, direction: Array) -> Iterator[Array]:
    """Moves with c'u > 0 on which the leading coefficients may be negative, from a few starts.

    A smooth penalty takes half the time of `Region.deepest` here, and misses fewer thin cones.
    """
    from scipy.optimize import minimize

    # A ray cannot cross a slab, nor move where a convex form curves.
    two_sided = np.isfinite(system.low) & np.isfinite(system.high)
    barriers = [system.rows[two_sided], *system.forms[system.convex, :-1, :-1]]
    moves = np.linalg.qr(whiten(np.vstack(barriers)).null)[0]
    heading = product(direction, moves)
    if not heading.any():
        return
    squares = moves.T @ system.forms[~system.convex, :-1, :-1] @ moves
    slopes = system.gradients(np.zeros(system.dim))
    slopes = slopes[np.append(system.convex, np.ones(len(slopes) - len(system.forms), dtype=bool))]
    slopes = unit(np.vstack([product(slopes, moves), -heading]))
    slopes = slopes[slopes.any(axis=1)]

    def shortfall(vector: Array, margin: float) -> tuple[float, Array]:
        ray = unit(vector)
        images = squares @ ray
        curved = np.maximum(images @ ray + margin, 0) / margin
        straight = np.maximum(slopes @ ray + margin, 0) / margin
        gradient = 2 * (2 * curved @ images + straight @ slopes) / margin
        gradient -= (gradient @ ray) * ray
        return curved @ curved + straight @ straight, gradient / lengths(vector)

    noise = np.random.default_rng(0).normal(size=(3, len(heading)))
    falling = np.linalg.eigh(squares.sum(axis=0))[1][:, 0]
    for vector in unit(np.vstack([heading, falling, -falling, noise])):
        yield moves @ vector
        for margin in _MARGINS:
            found = minimize(shortfall, vector, margin, "L-BFGS-B", True, options={"maxiter": 60})
            vector = unit(found.x)
            yield moves @ vector


def horizons(system: Quadratics, radius: float) -> Iterator[Quadratics]:
    """Bounded systems that are all empty only if no member has a coordinate beyond `radius`.

    A far member is (v, 1) in proportion to (radius · u, s), where the largest u_j is ±1 and
    0 < s <= 1. There is one system for each such face, with s in the place of u_j.
    """
    dim = system.dim
    for axis in range(dim):
        for sign in (1.0, -1.0):
            chart = np.diag(np.full(dim + 1, radius))
            chart[[axis, dim], [axis, dim]] = 0.0
            chart[axis, dim], chart[dim, axis] = sign * radius, 1.0
            rows = system.faces @ chart
            low = np.append(np.full(len(rows), -np.inf), -1.0 * (np.arange(dim) != axis))
            high = np.append(-rows[:, -1], np.ones(dim))
            rows = np.vstack([rows[:, :-1], np.eye(dim)])
            yield Quadratics(chart.T @ system.forms @ chart, rows, low, high)
