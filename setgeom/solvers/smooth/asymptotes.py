"""Rays along which a logistic or Poisson model's set is proved unbounded.

Far along a ray the logistic means saturate and one Poisson row outgrows the others, so a statistic
has a limit. If that is strictly inside its bounds, so is every distant point of the ray.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.objective import Linear
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.smooth.statistic import Index, Statistic
from setgeom.solvers.tolerance import CANCELLED, STRICT

_SURELY_INSIDE = -100 * STRICT


def maximize(form: Statistic, region: Region, directions: Array, limits: Limits) -> Bounds:
    """Try some likely rays, search the other rows locally, and then try the ways that they went."""
    bounds, frame, index = Bounds.unknown(*directions.shape), form.frame, form.index
    contrasts = product(directions, frame.inverse, STRICT)
    if index:
        _hunt(form, contrasts, bounds, _likely(index, contrasts))
    if (rows := np.flatnonzero(bounds.lower < np.inf)).size:
        bounds.improve(multistart.maximize(region, Linear(directions[rows]), limits), rows)
    if index:
        witnesses = bounds.points[np.isfinite(bounds.lower)]
        _hunt(form, contrasts, bounds, frame.outward(witnesses))
        distant = witnesses[lengths(witnesses) > 3 * frame.rank**0.5] @ frame.basis.T
        _hunt(form, contrasts, bounds, _steadied(index.rows, distant), thorough=True)
    return bounds


def _hunt(
    form: Statistic,
    contrasts: Array,
    bounds: Bounds,
    moves: Iterable[Array],
    thorough: bool = False,
) -> None:
    """Try moves of θ. They are only rescaled, as a frame would disturb the rows they hold still."""
    frame = form.frame
    units = np.exp2(np.round(np.log2(nonzero(lengths(frame.basis)))))

    def escapes(ray: Array) -> bool:
        def margins(starts: Array) -> Array:
            return np.array([[form.limit_margin(at, ray * units)] for at in frame.outward(starts)])

        def inside(starts: Array) -> Array:
            return margins(starts)[:, 0] < _SURELY_INSIDE

        start = np.zeros(frame.rank)
        # The rows that the ray leaves alone depend on where it starts.
        if thorough and np.isfinite(margins(start[None])).all():
            start = Region(frame.rank, margins, inside).deepest(start)
        return bool(inside(start[None])[0])

    rows = np.flatnonzero(bounds.lower < np.inf)
    found, candidates = Bounds.unknown(len(rows), len(units)), (m[None] / units for m in moves)
    with np.errstate(all="ignore"):
        rays.hunt(found, Linear(contrasts[rows] * units), candidates, rays.each(escapes))
    proved = found.lower == np.inf
    bounds.escape(rows[proved], unit(found.rays[proved] * units @ frame.inverse.T))


def _likely(index: Index, contrasts: Array) -> Array:
    """The axes, which move one dummy's rows, the estimate, and moves in general position."""
    frame = index.estimate
    noise = np.random.default_rng(0).normal(size=(16 + 2 * frame.rank, frame.rank))
    general = np.vstack([contrasts @ frame.basis, noise]) @ frame.basis.T
    return np.kron(np.vstack([np.eye(len(frame.center)), frame.center, general]), [[1.0], [-1.0]])


def _steadied(rows: Array, moves: Array) -> Iterator[Array]:
    """The moves nearest to each one that hold still the rows which it moves least."""
    for rates in moves @ rows.T:
        sizes = np.sort(np.abs(rates))
        jumps = np.argsort(-np.diff(np.log(sizes + CANCELLED * sizes[-1])))[:3]
        for least in [-1.0, *sizes[jumps]]:
            if (null := whiten(rows[np.abs(rates) <= least]).null).size:
                yield null @ np.linalg.lstsq(rows @ null, rates)[0]
