"""Newton's method, and its steps for moments and losses that come with no scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.solvers import differences
from setgeom.solvers.differences import FINE, RowFunction
from setgeom.solvers.linalg import whiten
from setgeom.solvers.tolerance import CANCELLED, roundoff

STEPS = 200
_HALVINGS = 0.5 ** np.arange(60)

# Distances in standard errors.
_SOLVED = 1e-6
_MINIMIZED = 1e-5
_UNCHECKED = 1e-4
"""A step this short gains less than the error of a differenced Jacobian can hide."""
_BISECTED = 1e-9
_SIMPLEX = 1e-8

_FLAT = 1e-10
"""The share of the largest slope or curvature below which there is none to follow."""
_ROUNDED = 1e-11
"""A moment is rounding if it is less than what this share of the point changes it by."""
_SADDLE = 1e-4
"""The share of the largest curvature by which the least must be negative to show a saddle."""
_RISE = 1e-6
"""The least rise in a loss, a standard error away, that shows a minimum."""


class Step(NamedTuple):
    """A move from the present point. It is halved until the sum of `losses`, if given, falls.

    A halved move that gains less than `stall` ends the search.
    """

    move: Array
    losses: RowFunction | None = None
    is_last: bool = False
    stall: float = -np.inf


def newton(propose: Callable[[Array], Step | None], point: Array) -> tuple[Array, bool]:
    """Take damped steps: the last point, and whether it converged. None gives up."""
    known, terms = None, np.empty(0)
    for _ in range(STEPS):
        if (step := propose(point)) is None:
            break
        if step.is_last:
            return point + step.move, True
        if step.losses is None:
            known, point = None, point + step.move
            continue
        with np.errstate(all="ignore"):
            known, terms = step.losses, terms if step.losses is known else step.losses(point)
            before = terms
            for share in _HALVINGS:
                terms = known(point + share * step.move)
                gain = before.sum() - terms.sum()
                if gain >= 0 or gain >= -roundoff(64) * np.abs(before).sum():
                    break
            else:
                break
        point = point + share * step.move
        if share < 1 and gain < step.stall:
            break
    return point, False


@dataclass(eq=False)
class Expansion:
    """The mean of some rows of moments near a point, to first order.

    The rows of `moves` are any independent directions. `jacobian` gives the Jacobian of the mean,
    where that is known. `scales` are known sizes of the coordinates, which matter near zero.
    """

    function: RowFunction
    point: Array
    moves: Array
    jacobian: Callable[[Array], Array] | None = None
    scales: Array | float = 0.0

    def __post_init__(self) -> None:
        self.values = self.function(self.point)
        self.sizes = nonzero(np.abs(self.values).mean(axis=0))
        # A moment that one row alone supports vanishes at the estimate, so it gives no scale.
        sizes = np.where(np.count_nonzero(self.values, axis=0) == 1, np.inf, self.sizes)
        # Nor does one that is only rounding, as in a cell with a constant outcome. It counts as 0.
        blur = _ROUNDED * (np.abs(self.point) + self.scales)
        nearby = self.point + blur * np.cos(np.arange(len(self.point)))
        with np.errstate(all="ignore"):
            is_noise = self.sizes < np.abs(self.function(nearby) - self.values).mean(axis=0)
        if not is_noise.all():
            sizes[is_noise & (sizes < np.inf)] = 1.0
        self.moves = differences.spacing(self.function, self.point, self.moves, sizes)

    def mean(self, point: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.function(point).mean(axis=0)

    def squares(self, point: Array) -> Array:
        """The mean at any point, in this point's standard errors, squared."""
        return (self.mean(point) @ self.metric) ** 2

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
        return replace(self, moves=vectors / stretch @ self.moves)


def solve(start: Expansion) -> tuple[Expansion, bool]:
    """Gauss-Newton steps on the whitened mean: the last expansion, and whether it converged.

    With spare moments this is iterated efficient GMM. Moments that jump need have no root, so
    their search ends when it stops gaining within a standard error or so of one.
    """
    here, best, least, idle, is_root = start, start, np.inf, 0, True

    def propose(point: Array) -> Step | None:
        nonlocal here, best, least, idle, is_root
        if point is not here.point:
            if not np.isfinite(here.mean(point)).all():
                return None
            here = replace(here.whitened() if here.is_rough else here, point=point)
        slope, miss = here.metric.T @ here.changes, here.values.mean(axis=0) @ here.metric
        if not np.isfinite(slope).all():
            return None
        coordinates = np.linalg.lstsq(slope, -miss, rcond=_FLAT)[0]
        move, size = coordinates @ here.moves, lengths(slope @ coordinates)
        spare = len(miss) > len(move)
        if here.is_rough:
            aim = -slope @ coordinates if spare else miss  # the part that a move can remove
            distance = float(lengths(aim))
            idle = 0 if distance < 0.99 * least else idle + 1
            best, least = (here, distance) if distance <= least else (best, least)
            if idle >= 5 and (least < len(move) ** 0.5 or _straddles(best)):
                here = best
                return Step(0 * move, is_last=True)
            return Step(_cross(here, move, miss, aim) - point)
        if size < _SOLVED or (np.abs(move) <= CANCELLED * np.abs(point)).all():
            here = replace(here, point=point + move)
            is_root = spare or bool(lengths(miss) < max(1e-3, 2 * size))
            return Step(move, is_last=True)
        return Step(move, here.squares if size > _UNCHECKED else None)

    converged = newton(propose, start.point)[1]
    return here, converged and is_root


def _straddles(here: Expansion) -> bool:
    """Whether the moments jump across zero at the point, as they do at a median with ties."""
    steps = _SOLVED * np.vstack([here.moves, -here.moves])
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
            is_lost = far == np.inf and reached @ aim > 1.5 * miss @ aim
            if is_lost or far - near < _BISECTED * near:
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
    SciPy's BFGS and trust regions stop early on nearly collinear columns, and report success.
    """

    def total(point: Array) -> float:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(losses(point).sum(), nan=np.inf, posinf=np.inf))

    moves, rises, trust = np.eye(len(start)), True, len(losses(start)) ** 0.5

    def propose(point: Array) -> Step | None:
        nonlocal moves, rises, trust
        moves = differences.spacing(losses, point, moves, 1.0)
        scale = moves.diagonal()
        slope = scale * gradient(point, FINE * scale)
        bend = differences.central(lambda x: gradient(x, FINE * scale), point, FINE * scale)
        if not np.isfinite(bend).all() or not np.isfinite(slope).all():
            return None
        values, vectors = np.linalg.eigh((bend + bend.T) * np.outer(scale, scale) / 2)
        is_saddle = values[0] < -_SADDLE * abs(values[-1])
        values = np.maximum(np.abs(values), _FLAT * max(np.abs(values).max(), _FLAT))
        coordinates = -vectors @ (slope @ vectors / values)
        move, size = scale * coordinates, float(-slope @ coordinates) ** 0.5
        if size < _MINIMIZED and is_saddle:  # as when a mixture starts with equal components
            off = scale * vectors[:, 0] * np.sign(vectors[:, 0] @ np.cos(np.arange(len(point))))
            if total(point + off) < total(point) - _RISE:
                return Step(off, losses)
        if 0 < size < _MINIMIZED:  # under separation the loss does not rise again
            rises = total(point + move / size) > total(point) + _RISE
        # Without a bowl to aim at, a long step can throw a mixture's component clear of all rows.
        if is_saddle and (length := float(lengths(coordinates))) > trust:
            move, trust = move * trust / length, 2 * trust
        return Step(move, losses, size < _MINIMIZED, stall=1e-3)

    point, converged = newton(propose, start)
    return (point, rises) if converged else _simplex(losses, total, point, moves)


def _simplex(
    losses: RowFunction, total: Callable[[Array], float], point: Array, moves: Array
) -> tuple[Array, bool]:
    """Nelder and Mead's search, restarted until it gains nothing."""
    from scipy import optimize

    dim = len(point)
    corners = np.vstack([np.zeros(dim), np.eye(dim)])
    options = {"initial_simplex": corners, "adaptive": dim > 2}
    for _ in range(20):
        moves, level = differences.spacing(losses, point, moves, 1.0), total(point)
        with np.errstate(all="ignore"):
            found = optimize.minimize(
                lambda v, origin, basis: total(origin + v @ basis),
                corners[0],
                (point, moves),
                method="Nelder-Mead",
                tol=_SIMPLEX,
                options=options,
            )
        point = point + found.x @ moves
        if not np.isfinite(found.fun) or np.abs(point).max() > 1e100:
            break
        if level - found.fun < 10 * _SIMPLEX:
            return point, True
    return point, False
