"""The choice of algorithm for a radial set, and the cases that `support` does not cover."""

from collections.abc import Callable
from functools import partial

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Linear
from setgeom.solvers.radial.form import CORE, Radial
from setgeom.solvers.radial.support import Reach
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.tolerance import CANCELLED, roundoff

Solver = Callable[[Array, Limits], Bounds]

_PINCH = 1e-7
"""A best point this near the origin is taken to be the pinch."""
_FLAT = 1e-6
"""A cut with less curvature than this is not used."""


def solver(form: Radial) -> Solver:
    """What bounds the support of `form` along directions of length one."""
    if form.sides == CORE:
        return partial(_core, form)
    return Reach(form).maximize if (form.signs > 0).all() else partial(_indefinite, form)


def _indefinite(form: Radial, directions: Array, limits: Limits) -> Bounds:
    bounds = _escape(form, directions)
    if (rows := bounds.unsettled(0.0)).size:
        bounds.improve(_search(form, directions[rows], limits), rows)
    return bounds


def _core(form: Radial, directions: Array, limits: Limits) -> Bounds:
    bounds = _search(form, directions, limits)
    bounds.cap(directions @ form.drift / 2 + lengths(form.drift) / 2)  # the ball q <= 0
    bounds.cap(
        np.array([_cut(form, *pair) for pair in zip(bounds.points, directions, strict=True)])
    )
    return bounds


def _search(form: Radial, directions: Array, limits: Limits) -> Bounds:
    convex = form.sides == CORE and form.spread.norms.quartic < 1
    return multistart.maximize(Region.of(form, form.anchor, convex), Linear(directions), limits)


def _cut(form: Radial, point: Array, direction: Array) -> float:
    """A bound on c'u where q <= -s, which is tight if `point` is the best.

    For |w| <= 1, members have q + w'r <= 0. The best w points along r at the point. At the pinch,
    where r is zero, it is the shortest that turns the quadric's normal into c.

    The cut is u'Bu <= g'u, an ellipsoid. Each entry of B is a sum over r's entries, whose terms
    come to at most 1 + √quartic, so B's rounding is taken off its eigenvalues. The bound is at most
    |g| / λ for the least of them, and loses the share of that which g and the last products cost.
    """
    spread, eye = form.spread, np.eye(form.dim)
    weights = unit(spread(point[None])[:, 0])
    if lengths(point) < _PINCH:
        base, rate = np.linalg.lstsq(spread.linear.T, np.array([form.drift, direction]).T)[0].T
        weights = base + max(-base @ rate, 0.0) / nonzero(rate @ rate) * rate
        weights /= max(1.0, float(lengths(weights)))
    values, axes = np.linalg.eigh(eye + spread.bend(np.tile(weights[:, None], form.dim), eye) / 2)
    share = roundoff(spread.width + 4 * form.dim) * form.dim
    values -= share * (1 + spread.norms.quartic**0.5)
    if values[0] < _FLAT:
        return np.inf
    root = axes / np.sqrt(values)
    middle, heading = (form.drift - weights @ spread.linear) @ root / 2, direction @ root
    rounding = share * (lengths(form.drift) + spread.square.trace() ** 0.5) / values[0]
    return middle @ heading + lengths(middle) * lengths(heading) + rounding


def _escape(form: Radial, directions: Array) -> Bounds:
    """Where |q| <= s is proved unbounded, for signs that are not all 1. Other rows stay unknown."""
    bounds = Bounds.unknown(*directions.shape)
    rising, falling, flat = form.signs > 0, form.signs < 0, form.signs == 0
    draws = np.random.default_rng(0).normal(size=(512, form.dim))
    # q has no square term along these, so they are members if the error outgrows the drift.
    null = unit(unit(draws * rising) + unit(draws * falling) if falling.any() else draws * flat)
    if falling.any() and flat.any():
        null[::2] = unit(null[::2] + (draws * flat)[::2])

    def outgrows(moves: Array) -> Array:
        return form.spread.sizes(moves) > np.abs(moves @ form.drift)

    both, objective = np.vstack([null, -null]), Linear(directions)
    rays.hunt(bounds, objective, [both], outgrows)
    if falling.any():
        rays.hunt(bounds, objective, [both], lambda moves: lengths(moves) > 0)
    # The surface q = 0 is in the set. A hyperboloid reaches everywhere, along its asymptotes; a
    # paraboloid does unless c points straight against its axis.
    cosines = unit(directions * flat) @ unit(form.drift * flat)
    against = (-cosines if rising.any() else np.abs(cosines)) > 1 - CANCELLED
    bounds.escape((bounds.lower < np.inf) & (falling.any() | outgrows(null).any() | ~against))
    return bounds
