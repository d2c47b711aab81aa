"""The support function of conic constraints. Clarabel proposes, and every claim is checked here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import LARGEST, Array, blocks, lengths, unit
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic import recession, simplex
from setgeom.solvers.conic.cones import Bowl, Cone, Orthant
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.lines import pull
from setgeom.solvers.objective import Linear
from setgeom.solvers.tolerance import CANCELLED, FEASIBLE, INSIDE, roundoff

_ACCURACY = 1e-10
"""The gap and the residuals that Clarabel is asked for."""
VISIBLE = 1e-6
"""The least quantity of order one that Clarabel's answers are trusted to show."""
NEAR = 1e3
"""The distance up to which a point is in plain view."""
_FARTHEST = 1e6
"""The distance up to which Clarabel is asked about a point as it stands."""
_AT_VERTEX = roundoff(16)
"""The excess with which a computed vertex still counts as a member."""
_IDLE = roundoff(4)
"""Multipliers that are this small a share of the largest are dropped, before any check."""
_LARGEST_MULTIPLIER = 1e7
"""Multipliers beyond this are diverging, and not worth correcting."""
_STRIDES = 0.99, 0.8, 0.5
"""Clarabel's step as a share of the way to the boundary. Short steps get past a stall."""
_BATCH, _WIDEST = 8, 64
"""The fewest directions, and the most variables, with which the simplex method beats Clarabel."""


@dataclass(frozen=True)
class Guess:
    """Where Clarabel stopped. With `runaway`, it offers `point` as a ray."""

    point: Array
    slack: Array
    dual: Array
    runaway: bool


def _solver(
    cones: list[Cone], moving: Array, offset: Array, stride: float = _STRIDES[0]
) -> Callable[..., Guess]:
    """A function that maximises c'u with moving @ u + offset in the cones, for any offset."""
    import clarabel
    from scipy.sparse import csc_matrix

    settings = clarabel.DefaultSettings()
    settings.verbose = settings.equilibrate_enable = False
    settings.presolve_enable = settings.chordal_decomposition_enable = False  # these bar updates
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _ACCURACY
    settings.max_step_fraction, settings.max_threads = stride, 1
    size = moving.shape[1]
    kinds = [cone.native(clarabel) for cone in cones if len(cone.matrix)]
    data = csc_matrix((size, size)), np.zeros(size), csc_matrix(-moving), offset
    solver = clarabel.DefaultSolver(*data, kinds, settings)

    def solve(direction: Array, offset: Array | None = None) -> Guess:
        changes: dict[str, Any] = {} if offset is None else {"b": offset.tolist()}
        solver.update(q=(-direction).tolist(), **changes)
        failed = Guess(np.zeros(size), np.zeros(len(moving)), np.zeros(len(moving)), False)
        try:
            found = solver.solve()
        except BaseException as error:  # Rust's panics are no Exception, and cannot be imported
            if type(error).__name__ != "PanicException":
                raise
            return failed
        point, slack, dual = (np.array(part) for part in (found.x, found.s, found.z))
        if not (np.isfinite(np.append(slack, dual)).all() and (np.abs(point) < LARGEST**2).all()):
            return failed  # it diverged, and the point's length might overflow
        return Guess(point, slack, dual, "DualInfeasible" in str(found.status))

    return solve


class Program:
    """Conic constraints, ready to be solved in many directions. They should be of unit scale."""

    def __init__(self, cones: Cones) -> None:
        self.cones = cones = cones.normalized()
        always = homogeneous(np.zeros((1, cones.size)))  # Clarabel needs at least one row
        rows = cones.rows if len(cones.rows) or cones.curved else always
        self.blocks = [Orthant(rows), *(block.conic() for block in cones.curved)]
        matrix = np.vstack([block.matrix for block in self.blocks])
        self.moving, self.offset = np.ascontiguousarray(matrix[:, :-1]), matrix[:, -1]
        self.axis = np.concatenate([block.axis for block in self.blocks])
        ends = np.cumsum([0, *(len(block.matrix) for block in self.blocks)])
        self.parts = [slice(*pair) for pair in zip(ends[:-1], ends[1:], strict=True)]

    def solver(self, stride: float = _STRIDES[0]) -> Callable[..., Guess]:
        return _solver(self.blocks, self.moving, self.offset, stride)

    def _depth_solver(self, moving: Array) -> Callable[[Array], Guess]:
        """Maximise a last variable, up to a half, by which the slack is inside along the axis."""
        last = homogeneous(np.zeros(moving.shape[1]))
        wide = np.vstack([np.column_stack([moving, -self.axis]), -last])
        solve = _solver([*self.blocks, Orthant(last[None])], wide, np.append(self.offset, 0.5))

        def deepest(offset: Array) -> Guess:
            found = solve(last, np.append(offset, 0.5))
            return Guess(found.point, found.slack[:-1], found.dual[:-1], False)

        return deepest

    @cached_property
    def deepest(self) -> Guess:
        """The u that is deepest inside, followed by its depth."""
        return self._depth_solver(self.moving)(self.offset)

    @cached_property
    def is_empty(self) -> bool:
        """Whether multipliers prove that there is no member."""
        depth, nowhere = self.deepest.point[-1], np.zeros(self.cones.size)
        return bool(depth < 0 and self.bound(nowhere, self.deepest) < -FEASIBLE)

    @cached_property
    def anchor(self) -> Array | None:
        """A u that meets every constraint strictly, if one is found."""
        origin = np.zeros(self.cones.size)
        if (self.cones.excess(origin[None]) < -1e-2).all():
            return origin
        point = self.deepest.point[:-1]
        return point if (self.cones.excess(point[None]) < 0).all() else None

    def fibres(self, points: Array) -> Iterator[Guess]:
        """For each v, the auxiliaries that put it deepest inside, followed by that depth.

        A cone holds every multiple of a slack, so a far v, which Clarabel fails on, is scaled down.
        """
        visible, hidden = np.hsplit(self.moving, [self.cones.dim])
        deepest = self._depth_solver(hidden)
        for point in points:
            size = max(1.0, float(lengths(point)) / _FARTHEST)
            found = deepest((self.offset + visible @ point) / size)
            yield Guess(size * found.point, size * found.slack, found.dual, False)

    def chord(self, point: Array, step: Array) -> Array:
        """The greatest and least t for which point + t * step is a member, or NaN."""
        visible, hidden = np.hsplit(self.moving, [self.cones.dim])
        moving, offset = np.column_stack([hidden, visible @ step]), self.offset + visible @ point
        last, ends = homogeneous(np.zeros(hidden.shape[1])), np.full(2, np.nan)
        for stride in _STRIDES:
            solve, stalled = _solver(self.blocks, moving, offset, stride), False
            for side in np.flatnonzero(np.isnan(ends)):
                guess = solve(-last if side else last)
                if np.abs(moving @ guess.point + offset - guess.slack).max() < VISIBLE:
                    ends[side] = np.nan if guess.runaway else guess.point[-1]
                stalled |= np.isnan(ends[side]) and not guess.runaway
            if not stalled or np.isnan(ends).all():  # with neither end, the line misses the set
                break
        return ends

    def normal(self, guess: Guess) -> Array:
        """The direction in v that a guess's multipliers hold back."""
        return -guess.dual @ self.moving[:, : self.cones.dim]

    def bound(self, direction: Array, guess: Guess) -> float:
        """A proved bound on c'u, or inf.

        With the slack Gu + h in the cones, any z in the dual cones with G'z = -c gives c'u <= h'z.
        The solver's z meets that equation only roughly, so it is corrected until it does so to
        `CANCELLED` of its terms, in each column. What is left, and the rounding of the sums, is
        charged at the size of the solver's point.
        """
        if guess.runaway or not np.abs(guess.dual).max() < _LARGEST_MULTIPLIER:
            return np.inf
        binding = guess.dual.copy()  # leaving out the slack rows is sharper, and mostly enough
        binding[self.parts[0]] *= binding[self.parts[0]] > guess.slack[self.parts[0]]
        found = self._corrected(direction, guess, binding, 3)
        return found if found < np.inf else self._corrected(direction, guess, guess.dual, 12)

    def _corrected(self, direction: Array, guess: Guess, dual: Array, steps: int) -> float:
        pairs = list(zip(self.blocks, self.parts, strict=True))
        for _ in range(steps):
            dual = np.where(np.abs(dual) > _IDLE * np.abs(dual).max(), dual, 0.0)
            dual = np.concatenate([cone.repair(dual[part]) for cone, part in pairs])
            miss = -direction - dual @ self.moving
            if self._cancels(direction, dual, miss):
                return float(self._charged(direction, dual, miss, guess.point))
            maps = [(cone.leeway(guess.slack[part], dual[part]), part) for cone, part in pairs]
            scaled = np.concatenate([apply(self.moving[part]) for apply, part in maps])
            step = np.linalg.lstsq(scaled.T, miss, rcond=_IDLE)[0][:, None]
            dual = dual + np.concatenate([apply(step[part]) for apply, part in maps])[:, 0]
        return np.inf

    def _cancels(self, directions: Array, duals: Array, misses: Array) -> Array:
        """Whether multipliers meet G'z = -c as `bound` asks."""
        sizes = np.abs(duals) @ self._pattern + (directions != 0)
        return (np.abs(misses) <= np.minimum(CANCELLED * sizes, INSIDE)).all(axis=-1)

    def _charged(self, directions: Array, duals: Array, misses: Array, points: Array) -> Array:
        """The bound h'z, with the charges that `bound` describes."""
        sizes = np.abs(duals) @ self._pattern + (directions != 0)
        reach = 1 + np.abs(points).max(axis=-1, initial=0)
        terms = sizes.sum(axis=-1) * reach + np.abs(duals) @ np.abs(self.offset)
        allowance = roundoff(1) * (np.count_nonzero(duals, axis=-1) + 1) * terms
        return duals @ self.offset + np.abs(misses).sum(axis=-1) * reach + allowance

    @cached_property
    def _pattern(self) -> Array:
        return (self.moving != 0) * lengths(self.moving)[:, None]

    def maximize(self, directions: Array, rtol: float = Limits.rtol) -> Bounds:
        """Bound the support function along unit directions in v."""
        dim = self.cones.dim
        found = self._lifted(np.pad(directions, [(0, 0), (0, self.cones.hidden)]), rtol)
        return Bounds(found.lower, found.upper, found.points[:, :dim], found.rays[:, :dim])

    def _lifted(self, directions: Array, rtol: float) -> Bounds:
        if self.anchor is None and self.is_empty:
            return Bounds.empty(*directions.shape)
        bounds = self._pivoted(directions)
        if (rows := bounds.unsettled(INSIDE)).size:
            bounds.improve(self._attempt(directions[rows], _STRIDES[0]), rows)
        member = self.deepest.point[:-1] if self.anchor is None else self.anchor
        tolerance = 0.5 * rtol * np.clip(bounds.lower - directions @ member, 0.2, 1e2)
        for stride in _STRIDES[1:]:
            if (rows := bounds.unsettled(tolerance)).size:
                bounds.improve(self._attempt(directions[rows], stride), rows)
        for row in bounds.unsettled(tolerance):
            if bounds.lower[row] > -np.inf:
                bounds.improve(self._recede(directions[row], rtol), [row])
        return bounds

    def _pivoted(self, directions: Array) -> Bounds:
        """What the simplex method settles, for many directions over a polyhedron with an inside."""
        bounds, size = Bounds.unknown(*directions.shape), self.cones.size
        suits = len(directions) >= _BATCH and 0 < size <= min(_WIDEST, len(self.moving))
        if self.cones.curved or not suits or self.anchor is None:
            return bounds
        for part in blocks(len(directions), size * size + len(self.moving)):
            along = directions[part]
            vertices, duals = simplex.solve(self.moving, self.offset, self.anchor, along)
            duals = np.where(duals > _IDLE * np.abs(duals).max(axis=1)[:, None], duals, 0.0)
            misses = -along - duals @ self.moving
            held = self.cones.holds(vertices, _AT_VERTEX) & self._cancels(along, duals, misses)
            found = Bounds.attained(along, np.where(held[:, None], vertices, np.nan))
            found.cap(np.where(held, self._charged(along, duals, misses, vertices), np.inf))
            bounds.improve(found, part)
        return bounds

    def _attempt(self, directions: Array, stride: float) -> Bounds:
        solve = self.solver(stride)
        guesses = [solve(direction) for direction in directions]
        ends = np.array([guess.point for guess in guesses]).reshape(directions.shape)
        runaway = np.array([guess.runaway for guess in guesses], dtype=bool)
        members = self._members(np.where(runaway[:, None], np.nan, ends))
        bounds = Bounds.attained(directions, members)
        if not self.cones.curved:
            corners = np.array([self._corner(guess) for guess in guesses]).reshape(ends.shape)
            corners[runaway | ~self.cones.holds(corners, _AT_VERTEX)] = np.nan
            bounds.improve(Bounds.attained(directions, corners))
        bounds.cap(np.array([self.bound(*pair) for pair in zip(directions, guesses, strict=True)]))
        if len(starts := ends[runaway & (bounds.lower > -np.inf)]):
            mended = (recession.mend(self.blocks, start) for start in starts)
            candidates = (ray[None] for ray in mended if ray is not None)
            proof = rays.each(lambda ray: recession.recedes(self.blocks, ray))
            rays.hunt(bounds, Linear(directions), candidates, proof, least=VISIBLE)
        return bounds

    def _corner(self, guess: Guess) -> Array:
        """The nearest point at which the rows with multipliers are tight."""
        rows, offset = (part[guess.dual > guess.slack] for part in (self.moving, self.offset))
        return guess.point - np.linalg.lstsq(rows, rows @ guess.point + offset)[0]

    def _members(self, guesses: Array) -> Array:
        if self.anchor is not None:
            return pull(self.cones.holds, self.anchor, guesses)
        guesses = np.where(np.isnan(guesses), self.deepest.point[:-1], guesses)
        members = self.cones.holds(guesses, 10 * FEASIBLE)
        if any(not isinstance(block, Bowl) for block in self.cones.curved):
            members &= np.abs(guesses).max(axis=1, initial=0) < NEAR  # asymptotes meet to rounding
        return np.where(members[:, None], guesses, np.nan)

    def _recede(self, direction: Array, rtol: float) -> Bounds:
        """Settle a supremum that is not attained, by moves to infinity that leave c'u as it is."""
        bounds = Bounds.unknown(1, len(direction))
        move, rest = recession.loosen(self.blocks, direction)
        if move is not None and direction @ move > CANCELLED:
            bounds.escape(0, move)
        elif move is not None and self.anchor is not None:
            cones = Cones(self.cones.dim, self.cones.rows[:0]).adding(rest)
            loose = Program(cones)._lifted(direction[None], rtol)
            if loose.lower[0] == np.inf:
                bounds.escape(0)
            elif loose.lower[0] > -np.inf:
                start = loose.points[0] + 0.1 * rtol * unit(self.anchor - loose.points[0])
                path = start + np.append(0, np.geomspace(1, 1e12, 25))[:, None] * move
                members = path[self.cones.holds(path)][:1]
                if len(members):
                    bounds.improve(Bounds.attained(direction[None], members))
                bounds.cap(loose.upper)
        return bounds
