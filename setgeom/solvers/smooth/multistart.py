"""Local search, which finds members and proves nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, unit
from setgeom.solvers import lines
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import homogeneous

FAR = 1e6
"""A member this far out, in a frame's coordinates, means that the search has run away."""

_WALL = 1e8
"""What stands in for an infinite excess, so that a line search can back away from it."""

_RADII = np.concatenate([[0.5, 0.8, 1.1, 1.5, 2.2], np.geomspace(4, 1e3, 5), [1e4, FAR, 1e9]])


@dataclass(frozen=True, eq=False)
class Region:
    """A set known by its inequalities, in coordinates where it has about unit size.

    `hint` is a member, if one is known, and `noise` is the rounding error of a coordinate.
    """

    dim: int
    excess: Callable[[Array], Array]
    inside: Callable[[Array], Array]
    gradients: Callable[[Array], Array] | None = None
    hint: Array | None = None
    convex: bool = False
    noise: float = EPSILON

    def slopes(self, point: Array) -> Array:
        """The Jacobian of `excess`, by central differences where it is not known."""
        if self.gradients is not None:
            return self.gradients(point)
        step = max(self.noise, EPSILON) ** (1 / 3) * np.maximum(np.abs(point), 1)
        moves = np.diag(step)
        ahead, behind = np.split(self.excess(point + np.vstack([moves, -moves])), 2)
        return np.nan_to_num((ahead - behind).T / (2 * step), posinf=0, neginf=0)

    @cached_property
    def anchor(self) -> Array | None:
        """A member, with room around it if a search finds any."""
        origin = np.zeros(self.dim)
        start = origin if self.hint is None else self.hint
        member = start if self.inside(start[None])[0] else None
        if not self.dim or (
            member is not None and self.excess(start[None]).max(initial=-1) < -1e-3
        ):
            return member
        noise = np.random.default_rng(0).normal(size=(256, self.dim))
        cloud = start + unit(noise) * np.geomspace(0.01, 10, len(noise))[:, None]
        cloud = cloud[np.argsort(self.excess(cloud).max(axis=1), kind="stable")]
        for guess in [start, *cloud[: 1 if self.convex else 4]]:
            for point in (self.deepest(guess), guess):
                if self.inside(point[None])[0]:
                    if self.excess(point[None]).max() < 0:
                        return point
                    member = point if member is None else member
        return member

    def deepest(self, start: Array) -> Array:
        """Where a search from `start` makes the largest excess least, down to -0.1."""

        def excess(points: Array) -> Array:  # the last coordinate is the depth
            depth = points[:, -1:]
            return np.hstack([self.excess(points[:, :-1]) + depth, depth - 0.1])

        def gradients(point: Array) -> Array:
            return homogeneous(np.vstack([self.slopes(point[:-1]), 0 * start]))

        depth = -min(self.excess(start[None]).max(initial=0.0), _WALL)
        return climb(excess, gradients, homogeneous(0 * start), np.append(start, depth))[:-1]

    def pull(self, anchor: Array, guesses: Array) -> Array:
        """Move each guess along its chord toward a member, just far enough to be inside."""
        strict = self.excess(anchor[None]).max(initial=-1) < 0

        def inside(points: Array) -> Any:  # with room to spare, spend none of the tolerance
            return (self.excess(points) <= 0).all(axis=1) if strict else self.inside(points)

        return pull(inside, anchor, guesses)

    def summit(self, anchor: Array, direction: Array, start: Array) -> Array:
        """The member that a climb from `start` reaches."""
        end = climb(self.excess, self.slopes, direction, start)
        member = self.pull(anchor, end[None])[0]
        if not self.convex and lengths(end - member) > 1e-5 and lengths(end) < FAR:
            # The chord misses this corner, so climb again with a margin that ends inside it.
            margin = 1e-9 + 100 * self.noise
            end = climb(lambda v: self.excess(v) + margin, self.slopes, direction, end)
            if self.inside(end[None])[0] and direction @ (end - member) > 0:
                return end
        return member

    def shoot(self, anchor: Array, rays: Array) -> Array:
        """About the farthest member on each ray from the anchor."""
        radii = np.append(0.0, _RADII)
        grid = lines.along(np.tile(anchor, (len(rays), 1)), rays, np.tile(_RADII, (len(rays), 1)))
        member = self.inside(grid).reshape(len(rays), -1)
        last = (member * np.arange(1, len(radii))).max(axis=1)
        inner, outer = radii[last], radii[np.minimum(last + 1, len(_RADII))]
        return bisect(
            self.inside, anchor + inner[:, None] * rays, anchor + outer[:, None] * rays, 4
        )

    @cached_property
    def looks_convex(self) -> bool:
        """Whether the chords between some scattered members stay inside."""
        if self.anchor is None:
            return True
        rays = unit(np.random.default_rng(0).normal(size=(64, self.dim)))
        with np.errstate(all="ignore"):
            cloud = self.anchor + rays * np.geomspace(0.5, 8, len(rays))[:, None]
            members = np.vstack([self.anchor, cloud[self.inside(cloud)]])
            return bool(self.inside((members + np.roll(members, 1, axis=0)) / 2).all())

    def is_stationary(self, point: Array, direction: Array) -> bool:
        """Whether the direction is a positive combination of the normals that are active."""
        from scipy.optimize import nnls

        slopes = np.nan_to_num(self.slopes(point), posinf=0, neginf=0)
        near = 1e-7 + 100 * self.noise
        active = unit(slopes[self.excess(point[None])[0] > -near * lengths(slopes)])
        return bool(active.any()) and nnls(active.T, direction)[1] < near**0.5


def bisect(inside: Callable[[Array], Array], inner: Array, outer: Array, steps: int) -> Array:
    """Halve segments that lead from a member to a point outside, and return their inner ends."""
    for _ in range(steps if len(inner) else 0):
        middle = (inner + outer) / 2
        kept = inside(middle)[:, None]
        inner, outer = np.where(kept, middle, inner), np.where(kept, outer, middle)
    return inner


def pull(inside: Callable[[Array], Array], anchor: Array, guesses: Array) -> Array:
    """The first member on the way from each guess to `anchor`, which must be one."""
    points = np.where(np.isfinite(guesses), guesses, anchor)
    rows, moves = np.arange(len(points)), points - anchor
    for share in (0.0, 1e-13, 1e-11, 1e-10, 1e-9):
        points[rows] = anchor + (1 - share) * moves[rows]
        rows = rows[~inside(points[rows])]
        if not rows.size:
            return points
    inner = anchor + (1 - 1e-6) * moves[rows]
    close = inside(inner)
    inner[~close] = anchor
    points[rows] = bisect(inside, inner, points[rows], 14 if close.all() else 44)
    return points


def climb(
    excess: Callable[[Array], Array],
    gradients: Callable[[Array], Array] | None,
    direction: Array,
    start: Array,
) -> Array:
    """Where SLSQP ends when it maximises c'v from `start`. The caller checks membership."""
    from scipy.optimize import minimize

    def room(point: Array) -> Array:
        if not np.abs(point).max() < 1e12:
            raise StopIteration(point.copy())
        return np.fmax(-excess(point[None])[0], -_WALL).clip(max=1e100)

    constraint = {"type": "ineq", "fun": room}
    if gradients is not None:
        constraint["jac"] = lambda v: -gradients(v)
    try:
        with np.errstate(all="ignore"):
            return minimize(
                lambda v: -direction @ v,
                start,
                jac=lambda v: -direction,
                method="SLSQP",
                constraints=constraint,
                options={"ftol": 1e-13, "maxiter": 100},
            ).x
    except StopIteration as runaway:
        return 1e12 * unit(runaway.value) if np.abs(runaway.value).max() < 1e20 else start


def maximize(region: Region, directions: Array) -> Bounds:
    """The best members that searches from several starts find, along unit directions."""
    anchor = region.anchor
    if anchor is None:
        return Bounds.unknown(*directions.shape)
    bounds = Bounds.attained(directions, np.tile(anchor, (len(directions), 1)))
    rows = np.flatnonzero(directions.any(axis=1))
    if rows.size:
        with np.errstate(all="ignore"):
            points = _search(region, anchor, directions[rows])
        bounds.improve(Bounds.attained(directions[rows], points), rows)
    return bounds


def _search(region: Region, anchor: Array, directions: Array) -> Array:
    rng, (count, dim) = np.random.default_rng(0), directions.shape
    scouts = unit(rng.normal(size=(0 if region.convex else min(8 * dim, 32), dim)))
    pool = region.shoot(anchor, np.vstack([directions, scouts, -scouts]))
    best, settled = pool[:count].copy(), np.zeros(count, dtype=bool)

    def ascend(rows: Array, starts: Array) -> None:
        for row, start in zip(rows, starts, strict=True):
            end = region.summit(anchor, directions[row], start)
            if directions[row] @ (end - best[row]) >= 1e-9 * settled[row]:
                best[row], settled[row] = end, region.is_stationary(end, directions[row])

    def near() -> Array:
        return lengths(best) < FAR

    rows = np.flatnonzero(near())
    ascend(rows, best[rows])
    if not region.convex:
        # Start again from the best other members, and from any that beats the result.
        others = pool[count:]
        for choice in np.argsort(-directions @ others.T, axis=1)[:, : 2 if dim > 1 else 0].T:
            rows = np.flatnonzero(near())
            ascend(rows, others[choice[rows]])
    pool = np.vstack([pool, best])
    leaders = pool[(directions @ pool.T).argmax(axis=1)]
    rows = np.flatnonzero(np.vecdot(directions, leaders - best) > 1e-9)
    best[rows], settled[rows] = leaders[rows], False
    rows = rows[near()[rows]]
    ascend(rows, best[rows])
    if (rows := np.flatnonzero(near() & ~settled)).size:
        best[rows] = _evolve(region, anchor, directions[rows], best[rows], rng)
    return best


def _evolve(
    region: Region, anchor: Array, directions: Array, leaders: Array, rng: np.random.Generator
) -> Array:
    """Differential evolution, which asks only for membership, so kinks and steps do not stop it."""
    count, dim = directions.shape
    size = min(12 + 6 * dim, 60)
    rays = unit(directions[:, None] + rng.normal(size=(count, size, dim)) / dim**0.5)
    crowd = region.shoot(anchor, rays.reshape(-1, dim)).reshape(count, size, dim)
    nearer = anchor + (crowd - anchor) * rng.uniform(0.8, 1, (size, 1))  # on a line, rays coincide
    crowd = np.where(region.inside(nearer.reshape(-1, dim)).reshape(count, size, 1), nearer, crowd)
    crowd[:, 0] = leaders
    values, rows = np.matvec(crowd, directions), np.arange(count)
    for _ in range(min(100 * dim, 400)):
        ranked = np.argsort(-values[rows], axis=1)
        elite = crowd[rows[:, None], ranked[:, rng.integers(size // 3, size=size)]]
        first, second = (crowd[rows][:, rng.permutation(size)] for _ in range(2))
        trials = elite + rng.uniform(0.2, 1, (size, 1)) * (first - second)
        gains = np.matvec(trials, directions[rows])
        row, place = np.nonzero((gains > values[rows]) & (lengths(trials) < 1e12))
        if row.size:
            kept = region.inside(trials[row, place])
            row, place = row[kept], place[kept]
            crowd[rows[row], place], values[rows[row], place] = (
                trials[row, place],
                gains[row, place],
            )
        rows = rows[(np.ptp(values[rows], axis=1) > 1e-8) & (values[rows].max(axis=1) < FAR)]
        if not rows.size:
            break
    return crowd[np.arange(count), values.argmax(axis=1)]
