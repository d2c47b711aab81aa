"""Solving moment equations and minimising losses, for functions that come with no scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero
from setgeom.solvers import differences
from setgeom.solvers.differences import FINE, RowFunction
from setgeom.solvers.linalg import whiten

STEPS = 200


@dataclass(eq=False)
class Expansion:
    """The mean of some rows of moments near a point, to first order.

    The rows of `moves` are any independent directions. `jacobian` gives the Jacobian of the mean,
    where that is known.
    """

    function: RowFunction
    point: Array
    moves: Array
    jacobian: Callable[[Array], Array] | None = None

    def __post_init__(self) -> None:
        self.values = self.function(self.point)
        self.sizes = nonzero(np.abs(self.values).mean(axis=0))
        self.moves = differences.spacing(self.function, self.point, self.moves, self.sizes)

    def mean(self, point: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.function(point).mean(axis=0)

    @cached_property
    def is_rough(self) -> bool:
        return differences.jumps(self.function, self.point, self.moves)

    @cached_property
    def metric(self) -> Array:
        """The matrix that turns a mean of moments into standard errors."""
        factors, count = whiten(self.values), len(self.values)
        idle = factors.null * count**0.5 / nonzero(lengths(factors.null.T * self.sizes))
        return np.hstack([factors.basis * count, idle])

    @cached_property
    def changes(self) -> Array:
        """The change in the mean along each move, as columns."""
        if self.jacobian is not None:
            return self.jacobian(self.point) @ self.moves.T
        # Jumps are averaged over about n^(2/3) rows, as for the density at a quantile.
        share = 2 * len(self.values) ** (1 / 6) if self.is_rough else FINE
        return differences.along(self.mean, self.point, share * self.moves) / share

    def whitened(self) -> "Expansion":
        """The expansion along moves that are nearer to orthogonal, in which jumps blur less."""
        _, values, vectors = np.linalg.svd(np.nan_to_num(self.metric.T @ self.changes))
        stretch = np.maximum(values / nonzero(values[0]), 0.1)[:, None]
        moves = vectors / stretch @ self.moves
        return replace(self, moves=moves)


def solve(start: Expansion) -> tuple[Expansion, bool]:
    """Gauss-Newton steps on the whitened mean: the last expansion, and whether it converged.

    With spare moments this is iterated efficient GMM. Moments that jump need have no root, so
    their search ends when it stops gaining within a standard error or so of one.
    """
    here, best, least, idle = start, start, np.inf, 0
    for _ in range(STEPS):
        slope, miss = here.metric.T @ here.changes, here.values.mean(axis=0) @ here.metric
        if not np.isfinite(slope).all():
            break
        coordinates = np.linalg.lstsq(slope, -miss, rcond=1e-10)[0]
        step, size = coordinates @ here.moves, lengths(slope @ coordinates)
        spare = len(miss) > len(step)
        if here.is_rough:
            aim = -slope @ coordinates if spare else miss  # the part that a move can remove
            distance = float(lengths(aim))
            idle = 0 if distance < 0.99 * least else idle + 1
            best, least = (here, distance) if distance <= least else (best, least)
            if idle >= 5 and (least < len(step) ** 0.5 or _straddles(best)):
                return best, True
            point, here = _cross(here, step, miss, aim), here.whitened()
        elif size < 1e-6 or (np.abs(step) <= 1e-12 * np.abs(here.point)).all():
            end = replace(here, point=here.point + step)
            return end, spare or bool(lengths(miss) < max(1e-3, 2 * size))
        else:
            shares = (s for s in 0.5 ** np.arange(40) if s * size < 1e-4 or _gains(here, s * step))
            point = here.point + next(shares, 0.0) * step
        if not np.isfinite(here.mean(point)).all():
            break
        here = replace(here, point=point)
    return here, False


def _gains(here: Expansion, step: Array) -> bool:
    with np.errstate(all="ignore"):
        before, after = np.array([here.values.mean(axis=0), here.mean(here.point + step)])
        return bool(lengths(after @ here.metric) < lengths(before @ here.metric))


def _straddles(here: Expansion) -> bool:
    """Whether the moments jump across zero at the point, as they do at a median with ties."""
    steps = 1e-6 * np.vstack([here.moves, -here.moves])
    means = np.array([here.mean(here.point + step) for step in steps])
    return bool(((means.min(axis=0) <= 0) & (means.max(axis=0) >= 0)).all())


def _cross(here: Expansion, step: Array, miss: Array, aim: Array) -> Array:
    """The best point at which the mean turns against `aim`, along a few lines.

    Far from the data, moments that jump are flat and Newton's `step` is a poor guide. If they are
    the gradient of a loss, their own second moment gives a direction of descent.
    """
    descent = here.metric @ miss / len(here.values)
    best, least = here.point, np.inf
    for direction in [step] if len(miss) > len(step) else [step, -descent, descent]:
        near, far, share = 0.0, np.inf, 1.0
        for _ in range(120):
            reached = here.mean(here.point + share * direction) @ here.metric
            turned = not reached @ aim > 0
            near, far = (near, share) if turned else (share, far)
            if far - near < 1e-9 * near or (far == np.inf and reached @ aim > 1.5 * miss @ aim):
                break
            share = 4 * share if far == np.inf else (near + far) / 2
        for end in (near, far) if far < np.inf else ():
            point = here.point + end * direction
            if (size := float(lengths(here.mean(point) @ here.metric))) < least:
                best, least = point, size
    return best


def minimize(
    losses: RowFunction, gradient: Callable[[Array, Array], Array], start: Array
) -> tuple[Array, bool]:
    """The minimum of a sum of losses, and whether there is one to be found.

    `gradient(point, steps)` gives that of the sum. Newton's method runs with the Hessian's
    eigenvalues made positive. At a kink or an edge of the domain, a simplex search takes over.
    """

    def total(point: Array) -> float:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(losses(point).sum(), nan=np.inf, posinf=np.inf))

    point, moves = start, np.eye(len(start))
    for _ in range(STEPS):
        moves = differences.spacing(losses, point, moves, 1.0)
        scale, level = moves.diagonal(), total(point)
        fine = FINE * scale
        slope = scale * gradient(point, fine)
        bend = differences.central(lambda x: gradient(x, fine), point, fine)  # noqa: B023
        if not np.isfinite(bend).all() or not np.isfinite(slope).all():
            break
        values, vectors = np.linalg.eigh((bend + bend.T) * np.outer(scale, scale) / 2)
        values = np.maximum(np.abs(values), 1e-9 * max(np.abs(values).max(), 1e-9))
        coordinates = -vectors @ (slope @ vectors / values)
        step, size = scale * coordinates, float(-slope @ coordinates) ** 0.5
        noise = 64 * EPSILON * np.abs(losses(point)).sum()
        if size < 1e-5:
            # At a minimum the loss rises within a standard error. Under separation it does not.
            return point + step, not size or total(point + step / size) > level + 1e-6
        shares = (s for s in 0.5 ** np.arange(60) if total(point + s * step) < level + noise)
        share = next(shares, 0.0)
        point = point + share * step
        if share * size < 1e-6 or (share < 1 and level - total(point) < 1e-3):
            break
    return _simplex(losses, total, point, moves)


def _simplex(
    losses: RowFunction, total: Callable[[Array], float], point: Array, moves: Array
) -> tuple[Array, bool]:
    """Nelder and Mead's search, restarted until it gains nothing."""
    from scipy import optimize

    dim = len(point)
    corners = np.vstack([np.zeros(dim), np.eye(dim)])
    options = {"initial_simplex": corners, "xatol": 1e-8, "fatol": 1e-8, "adaptive": dim > 2}
    for _ in range(20):
        moves, level = differences.spacing(losses, point, moves, 1.0), total(point)
        with np.errstate(all="ignore"):
            found = optimize.minimize(
                lambda v, origin, basis: total(origin + v @ basis),
                corners[0],
                (point, moves),
                method="Nelder-Mead",
                options=options,
            )
        point = point + found.x @ moves
        if not np.isfinite(found.fun) or np.abs(point).max() > 1e100:
            break
        if level - found.fun < 1e-7:
            return point, True
    return point, False
