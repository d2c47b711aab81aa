"""The support function of conic constraints. Clarabel proposes, and every claim is checked here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, unit
from setgeom.solvers import local, recession
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.blocks import Cone, Orthant
from setgeom.solvers.conicform import Cones
from setgeom.solvers.linalg import homogeneous


@dataclass(frozen=True)
class Guess:
    """Where Clarabel stopped. With `runaway`, it offers `point` as a ray."""

    point: Array
    slack: Array
    dual: Array
    runaway: bool


def _solver(cones: list[Cone], moving: Array, offset: Array) -> Callable[..., Guess]:
    """A function that maximises c'u with moving @ u + offset in the cones, and may change offset."""
    import clarabel
    from scipy.sparse import csc_matrix

    settings = clarabel.DefaultSettings()
    settings.verbose = settings.equilibrate_enable = False
    settings.presolve_enable = settings.chordal_decomposition_enable = False  # these bar updates
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    settings.max_iter, settings.max_threads = 100, 1
    size = moving.shape[1]
    kinds = [cone.native(clarabel) for cone in cones if len(cone.matrix)]
    data = csc_matrix((size, size)), np.zeros(size), csc_matrix(-moving), offset
    solver = clarabel.DefaultSolver(*data, kinds, settings)

    def solve(direction: Array, offset: Array | None = None) -> Guess:
        changes: dict[str, Any] = {} if offset is None else {"b": offset.tolist()}
        solver.update(q=(-direction).tolist(), **changes)
        found = solver.solve()
        point, slack, dual = (np.array(part) for part in (found.x, found.s, found.z))
        if not np.isfinite(point.sum() + slack.sum() + dual.sum()):
            point, slack, dual = (np.zeros_like(part) for part in (point, slack, dual))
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

    def solver(self) -> Callable[..., Guess]:
        return _solver(self.blocks, self.moving, self.offset)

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
        depth = self.deepest.point[-1]
        return bool(depth < 0 and self.bound(np.zeros(self.cones.size), self.deepest) < -1e-13)

    @cached_property
    def anchor(self) -> Array | None:
        """A u that meets every constraint strictly, if one is found."""
        origin = np.zeros(self.cones.size)
        if (self.cones.excess(origin[None]) < -1e-2).all():
            return origin
        point = self.deepest.point[:-1]
        return point if (self.cones.excess(point[None]) < 0).all() else None

    def inside(self, points: Array, tolerance: float = 0.0) -> Array:
        return np.max(self.cones.excess(points), axis=1, initial=-1.0) <= tolerance

    def fibres(self, points: Array) -> Iterator[Guess]:
        """For each v, the auxiliaries that put it deepest inside, followed by that depth."""
        visible, hidden = np.hsplit(self.moving, [self.cones.dim])
        deepest = self._depth_solver(hidden)
        return (deepest(self.offset + visible @ point) for point in points)

    def normal(self, guess: Guess) -> Array:
        """The direction in v that a guess's multipliers hold back."""
        return -guess.dual @ self.moving[:, : self.cones.dim]

    def bound(self, direction: Array, guess: Guess) -> float:
        """A proved bound on c'u, or inf.

        With the slack Gu + h in the cones, any z in the dual cones with G'z = -c gives c'u <= h'z.
        The solver's z meets that equation only roughly, so it is corrected until it does so to
        rounding, term by term.
        """
        pairs, dual = list(zip(self.blocks, self.parts, strict=True)), guess.dual
        if guess.runaway or not np.abs(dual).max() < 1e7:
            return np.inf
        for _ in range(8):
            dual = np.where(np.abs(dual) > 1e-15 * np.abs(dual).max(), dual, 0.0)
            dual = np.concatenate([cone.repair(dual[part]) for cone, part in pairs])
            miss = -direction - dual @ self.moving
            size = np.abs(dual) @ self._pattern + (direction != 0)
            if (np.abs(miss) <= np.minimum(32 * EPSILON * size, 1e-10)).all():
                reach = 1 + np.abs(guess.point).max(initial=0)
                return float(self.offset @ dual + (np.abs(miss) + EPSILON * size).sum() * reach)
            rooms = [(cone, guess.slack[part], dual[part], part) for cone, part in pairs]
            scaled = np.vstack([cone.leeway(s, z, self.moving[part]) for cone, s, z, part in rooms])
            step = np.linalg.lstsq(scaled.T, miss, rcond=1e-15)[0][:, None]
            dual = dual + np.vstack([cone.leeway(s, z, step[p]) for cone, s, z, p in rooms])[:, 0]
        return np.inf

    @cached_property
    def _pattern(self) -> Array:
        return (self.moving != 0) * lengths(self.moving)[:, None]

    def maximize(self, directions: Array, rtol: float = 1e-6) -> Bounds:
        """Bound the support function along unit directions in v."""
        dim = self.cones.dim
        found = self._lifted(np.pad(directions, [(0, 0), (0, self.cones.hidden)]), rtol)
        return Bounds(found.lower, found.upper, found.points[:, :dim], found.rays[:, :dim])

    def _lifted(self, directions: Array, rtol: float) -> Bounds:
        if self.anchor is None and self.is_empty:
            return Bounds.empty(*directions.shape)
        solve = self.solver()
        guesses = [solve(direction) for direction in directions]
        ends = np.array([guess.point for guess in guesses]).reshape(directions.shape)
        ends[[guess.runaway for guess in guesses]] = np.nan
        bounds = Bounds.attained(directions, self._members(ends))
        bounds.cap(np.array([self.bound(*pair) for pair in zip(directions, guesses, strict=True)]))
        for row in bounds.unsettled(0.1 * rtol):
            direction, guess = directions[row], guesses[row]
            if bounds.lower[row] == -np.inf:
                continue
            ray = recession.mend(self.blocks, guess.point) if guess.runaway else None
            if ray is not None and direction @ ray > 1e-6:
                bounds.escape(row, ray)
            else:
                bounds.improve(self._recede(direction, rtol), [row])
        return bounds

    def _members(self, guesses: Array) -> Array:
        if self.anchor is not None:
            return local.pull(self.inside, self.anchor, guesses)
        guesses = np.where(np.isnan(guesses), self.deepest.point[:-1], guesses)
        return np.where(self.inside(guesses, 1e-11)[:, None], guesses, np.nan)

    def _recede(self, direction: Array, rtol: float) -> Bounds:
        """Settle a supremum that is not attained, by moves to infinity that leave c'u as it is."""
        bounds = Bounds.unknown(1, len(direction))
        move, rest = recession.loosen(self.blocks, direction)
        if move is not None and direction @ move > 1e-12:
            bounds.escape(0, move)
        elif move is not None and self.anchor is not None:
            cones = Cones(self.cones.dim, self.cones.rows[:0]).adding(rest)
            loose = Program(cones)._lifted(direction[None], rtol)
            if loose.lower[0] == np.inf:
                bounds.escape(0)
            elif loose.lower[0] > -np.inf:
                start = loose.points[0] + 0.1 * rtol * unit(self.anchor - loose.points[0])
                path = start + np.append(0, np.geomspace(1, 1e12, 25))[:, None] * move
                members = path[self.inside(path)][:1]
                if len(members):
                    bounds.improve(Bounds.attained(direction[None], members))
                bounds.cap(loose.upper)
        return bounds
