"""Volume from random lines through a centre, each of which is integrated exactly.

For a body K and a point u drawn from its cone measure, the volume of any set is vol(K) times the
mean of d/2 ∫ |t|^(d-1) dt over the t at which center + t u is a member.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from setgeom.arrays import Array, lengths
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.witnesses import interior_point

SINGULAR = 1e-14
"""A ratio of eigenvalues at which a fitted ellipsoid is too thin to aim by."""


def barrier(system: Quadratics) -> tuple[Array, Array] | None:
    """The analytic centre and axes of a bounded convex system, if an inner point is found."""
    point, curved = interior_point(system), len(system.forms)
    if point is None:
        return None
    for _ in range(100):
        slacks = -system.excess(point[None])[0]
        if not (slacks > 0).all():
            return None
        slopes = system.gradients(point) / slacks[:, None]
        bends = np.tensordot(2 / slacks[:curved], system.forms[:, :-1, :-1], 1)
        values, axes = np.linalg.eigh(slopes.T @ slopes + bends)
        if not values[0] > SINGULAR * values[-1]:
            return None
        root = axes / np.sqrt(values) @ axes.T  # equal values would leave the axes to rounding
        step = slopes.sum(axis=0) @ root
        if lengths(step) < 0.05:
            break
        point = point - root @ step / (1 + lengths(step))  # damped, so it stays inside
    return point, root


def log_masses(edges: Array, inside: Array, dim: int) -> Array:
    """The logarithm of d/2 ∫ |t|^(d-1) dt over the stretches of each line that are inside."""
    low, high = np.where(inside, edges[:, :-1], 0.0), np.where(inside, edges[:, 1:], 0.0)
    top = np.maximum(-low.min(axis=1), high.max(axis=1))
    line, place = np.nonzero(inside & np.isfinite(top)[:, None])
    ends = np.array([low[line, place], high[line, place]]) / top[line]
    pieces = np.diff(np.copysign(np.abs(ends) ** dim, ends), axis=0)[0] / 2
    with np.errstate(divide="ignore"):
        return dim * np.log(top) + np.log(np.bincount(line, pieces, len(top)) + np.isinf(top))


def strata(count: int, dim: int, rng: Generator) -> tuple[Array, Array]:
    """Fixed stretches of each line, and a place in each that is drawn in proportion to its mass.

    Counting a stretch when its place is inside gives an unbiased weight, however thin the set.
    """
    spread = min(0.9, 2.5 / dim**0.5)
    fine = np.exp(np.linspace(-spread, spread, 30))
    side = np.concatenate([fine, np.geomspace(1.3 * fine[-1], 1e6, 9)])
    shares = (np.append(0, side[:-1]) / side) ** dim
    places = side * (shares + (1 - shares) * rng.random((2, count, len(side)))) ** (1 / dim)
    places[..., -1], side[-1] = side[-1], np.inf
    edges = np.concatenate([-side[::-1], [0], side])
    return np.tile(edges, (count, 1)), np.hstack([-places[0, :, ::-1], places[1]])


def anneal(weigh: Callable[[Array], Array], dim: int, steps: int, rng: Generator) -> Array:
    """Log-weights with the mean of those that `weigh` gives normal vectors, and less spread.

    This is annealed importance sampling, with moves that keep the standard normal law.
    """
    normals, stride = rng.normal(size=(256, dim)), 0.4
    levels, total = weigh(normals), np.zeros(len(normals))
    # A set's spikes take the weight only near full heat, so most steps are spent there.
    heats = 1 - np.linspace(1, 0, steps + 1) ** 3
    for heat, rise in zip(heats[1:], np.diff(heats), strict=True):
        total += levels * rise
        trials = (1 - stride**2) ** 0.5 * normals + stride * rng.normal(size=normals.shape)
        reached = weigh(trials)
        taken = heat * reached > heat * levels - rng.exponential(size=len(normals))
        normals[taken], levels[taken] = trials[taken], reached[taken]
        stride = min(1.0, stride * math.exp(0.5 * (taken.mean() - 0.3)))
    return total


def log_mean(logs: Array) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).mean()) if np.isfinite(top) else top)


def margin(logs: Array, largest: float | None = None) -> float:
    """The half-width of a 99% interval for `log_mean`.

    It adds to the normal error an allowance for lines too rare to have been drawn. Those weigh up
    to exp(`largest`) where that is known; otherwise the upper tail is taken to be lognormal.
    """
    count, mean = len(logs), log_mean(logs)
    if not np.isfinite(mean):
        return np.inf if mean < 0 else 0.0
    variance = float(np.exp(logs - mean).var())
    if largest is None:
        ranked = np.sort(logs).clip(mean - 1e3)
        # For normal logs, the mean of the top 5% is 1.39 deviations above the upper quartile.
        spread = (ranked[-(count // 20) :].mean() - ranked[-(count // 4)]) / 1.39
        variance, largest = max(variance, math.expm1(min(spread**2, 50))), mean
    rare = 4.6 * math.exp(min(max(largest, logs.max()) - mean, 50)) / count  # e^-4.6 is 1%
    return math.hypot(2.7 * (variance / (count - 1)) ** 0.5, rare)
