"""Sets with mixed parts: members by local search, and proofs by cuts from the convex parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.cones import Block, Lorentz, Orthant
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import Program
from setgeom.solvers.form import Choice
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.objective import Linear
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.smooth import multistart, tangents
from setgeom.solvers.smooth.region import CLOSE, FAR, Region
from setgeom.solvers.smooth.scaling import rounded
from setgeom.solvers.tolerance import INSIDE, STRICT

_RADII = 2e-4, 3e-3, 3e-2
"""How far from a witness tangents are taken, round by round. The gap is about the square."""
_NEAR = 1e-4
"""An inequality gives a cut only at points this near its boundary."""
_LOST = 1e-7
"""A bound that loses a member by this much, beyond noise, refutes the promise of convexity."""
_LONG = 4.0
"""How much longer than wide the cones may be before they get coordinates of their own."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """A set in its frame: the members of `region` that also meet the `cones`.

    Every member satisfies `enclosure`, and lies in each `smooth` region, whose inequalities are
    convex and have gradients. If `faithful`, these three say all there is to say. If there are
    `choices`, the enclosure and they do.
    """

    region: Region
    enclosure: Quadratics
    cones: Cones | None
    smooth: list[Region]
    faithful: bool
    planes: Callable[[Array], Array]
    choices: list[Choice]

    @property
    def complete(self) -> bool:
        """Whether the enclosure and the cones alone describe the set."""
        return self.faithful and not self.smooth

    @property
    def is_smooth(self) -> bool:
        """Whether `region` is the whole set, and has convex inequalities with gradients."""
        alone = self.faithful and self.cones is None and bool(self.smooth and self.region.dim)
        return alone and self.region.convex and self.region.gradients is not None

    @cached_property
    def convex_part(self) -> Cones:
        return Cones.joined([Cones.of(self.enclosure), *([self.cones] if self.cones else [])])

    @cached_property
    def program(self) -> Program:
        return Program(self.convex_part)

    @cached_property
    def view(self) -> Frame:
        """Coordinates in which the cones are round, as branching is slow on a long set."""
        if self.cones:
            fitted = rounded(self.region.dim, lambda c: self.program.maximize(c).points, CLOSE)[0]
            if fitted.natural and np.linalg.cond(fitted.basis) > _LONG:
                return fitted
        return Frame.identity(np.zeros(self.region.dim))

    @cached_property
    def lifted(self) -> Region:
        """The whole set, with the auxiliaries of the cones as further coordinates."""
        region, dim = self.region, self.region.dim
        if self.cones is None:
            return region
        cones = self.cones.normalized()
        conic = Region(cones.size, cones.excess, partial(cones.holds, tolerance=INSIDE / 10))
        padding = [(0, 0), (0, cones.hidden)]
        return replace(
            region,
            dim=cones.size,
            excess=lambda u: np.hstack([region.excess(u[:, :dim]), cones.excess(u)]),
            inside=lambda u: region.inside(u[:, :dim]) & conic.inside(u),
            gradients=lambda u: np.vstack(
                [np.pad(region.slopes(u[:dim]), padding), conic.slopes(u)]
            ),
            hint=self.program.anchor,
        )

    @cached_property
    def _squares(self) -> list[tuple[Array, Array]]:
        """Each form that is not convex, as |rising @ w|² - |falling @ w|²."""
        values, vectors = np.linalg.eigh(self.enclosure.forms[~self.enclosure.convex])
        roots = (vectors * np.sqrt(np.abs(values))[:, None]).mT
        return [
            (root[value > 0], root[value < 0]) for root, value in zip(roots, values, strict=True)
        ]

    def restricted(self, point: Array) -> Program:
        """A convex part of the enclosure and the cones: |falling @ w| gives way to its tangent."""
        blocks: list[Block] = []
        for rising, falling in self._squares:
            rows = np.vstack([unit(falling @ homogeneous(point)) @ falling, rising])
            rows = np.insert(rows, [-1] * self.convex_part.hidden, 0.0, axis=1)
            blocks.append(Lorentz(rows) if len(rising) else Orthant(rows))
        return Program(self.convex_part.adding(blocks))


def boxed(system: Quadratics) -> Quadratics:
    """The same system with the box that its half-spaces imply, if they bound it.

    A half-space alone adds no curvature to a Lagrangian, and a slab does.
    """
    if np.isfinite(system.high - system.low).all():
        return system
    if np.linalg.eigvalsh(system.forms[system.convex, :-1, :-1].sum(axis=0))[0] > STRICT:
        return system
    program, eye = Program(Cones.of(system)), np.eye(system.dim)
    if program.solver()(unit(program.axis @ program.moving)).runaway:
        return system
    high, low = np.split(program.maximize(np.vstack([eye, -eye])).upper, 2)
    if (high == -np.inf).any():
        return Quadratics.joined([Quadratics.curved(np.eye(system.dim + 1)[None]), system])
    return Quadratics.joined([system, Quadratics.linear(eye, -low - CLOSE, high + CLOSE)])


def maximize(mixture: Mixture, directions: Array, limits: Limits) -> Bounds:
    """Bound the support function along unit directions."""
    bounds = Bounds.unknown(*directions.shape)
    if mixture.is_smooth and mixture.region.looks_convex:
        bounds = tangents.maximize(mixture.region, directions)
    if (rows := bounds.unsettled(0.2 * limits.rtol)).size:
        bounds.improve(_search(mixture, directions[rows], limits), rows)
    if mixture.is_smooth:  # a bound that loses a member shows that the set is not convex
        members = bounds.points[np.isfinite(bounds.lower)][:256]
        if (members @ directions.T > bounds.upper + _LOST + 10 * mixture.region.noise).any():
            bounds.upper[:] = np.inf
    return bounds


def _search(mixture: Mixture, directions: Array, limits: Limits) -> Bounds:
    dim, enclosure = mixture.region.dim, mixture.enclosure
    bounds = Bounds.unknown(*directions.shape)
    if mixture.cones and mixture.program.anchor is None and mixture.program.is_empty:
        return Bounds.empty(*directions.shape)
    if not (mixture.complete and dim):
        padded = np.pad(directions, [(0, 0), (0, mixture.lifted.dim - dim)])
        found = multistart.maximize(mixture.lifted, Linear(padded), limits)
        bounds = Bounds.attained(directions, found.points[:, :dim])
    if not dim:
        bounds.cap(bounds.lower)
    elif not all(part.looks_convex for part in mixture.smooth):
        return bounds
    elif mixture.cones or mixture.smooth or len(enclosure.forms) or len(enclosure.rows):
        members = bounds.points[np.isfinite(bounds.lower)]
        for row, direction in enumerate(directions):
            found = _Refinement(mixture, direction, bounds[[row]], members, limits).run()
            if found.upper[0] == -np.inf:
                return Bounds.empty(*directions.shape)
            bounds.improve(found, [row])
    return bounds


class _Refinement:
    """One direction's outer approximation, by cuts `rows @ (v, 1) >= 0` that hold the set."""

    def __init__(
        self, mixture: Mixture, direction: Array, bounds: Bounds, members: Array, limits: Limits
    ) -> None:
        self.mixture, self.direction, self.bounds = mixture, direction, bounds
        self.members, self.limits = members, limits
        self.rows = np.empty((0, len(direction) + 1))
        self.convex = bool(mixture.enclosure.convex.all())

    def run(self) -> Bounds:
        mixture, bounds, dim = self.mixture, self.bounds, len(self.direction)
        point = np.nan_to_num(bounds.points[0])
        if lengths(point) > 0.1 * FAR:
            return bounds
        if mixture.smooth and bounds.lower[0] == -np.inf:
            point = mixture.lifted.deepest(np.zeros(mixture.lifted.dim))[:dim]
        if not self.convex and not mixture.enclosure.convex.any():
            self._fence()
        self._add(mixture.planes(point))
        witness, upper = point, np.inf
        rounds = self.limits.nodes(min(40 * dim, 200) if self.convex else 20)
        for step in range(1 + rounds):
            count = len(self.rows)
            if mixture.cones and not self.convex:
                self._climb(point)
            if step < len(_RADII) and (self.convex or not step):
                self._surround(witness, _RADII[step] * self.convex)
            if step:
                self._separate(point)
            if not self.direction.any() and bounds.lower[0] == 0:  # any member settles it
                upper = 0.0
                break
            if bounds.lower[0] == np.inf or (step and len(self.rows) == count):
                break
            if (homogeneous(self.members) @ self.rows.T < -_LOST - 10 * mixture.region.noise).any():
                return bounds  # a cut that loses a member shows that a part is not convex
            relaxed = self._relax()
            upper = min(upper, relaxed.upper[0])
            if upper <= bounds.lower[0] + 0.2 * self.limits.rtol:
                break
            point = np.nan_to_num(relaxed.points[0]) + 1e3 * np.nan_to_num(relaxed.rays[0])
            point /= max(1.0, np.abs(point).max() / FAR**2)  # an open relaxation may near overflow
            self._offer(point, within_cones=self.convex and np.isfinite(relaxed.lower[0]))
        bounds.cap(np.maximum(upper, bounds.lower))
        return bounds

    def _relax(self) -> Bounds:
        mixture, direction, rows = self.mixture, self.direction[None], self.rows
        if self.convex:
            wide = np.insert(rows, [-1] * mixture.convex_part.hidden, 0.0, axis=1)
            return Program(mixture.convex_part.adding([Orthant(wide)])).maximize(direction)
        cuts = Quadratics.linear(-rows[:, :-1], np.full(len(rows), -np.inf), rows[:, -1])
        # Branching on an enclosure that is not the set itself would only sharpen the wrong answer.
        nodes = self.limits.max_nodes if mixture.faithful else 0
        view, system = mixture.view, Quadratics.joined([mixture.enclosure, cuts])
        change = Frame.identity(0 * view.center).transition(view.center, view.basis)
        search = Search(boxed(system.substitute(change)), Limits(self.limits.rtol, nodes))

        def solve(heading: Array) -> Bounds:
            known = Bounds.attained(heading, view.inward(self.bounds.points))
            slack = known.leeway + 8 * mixture.region.noise  # a member may miss by its rounding
            return search.maximize(heading, replace(known, slack=slack))

        return view.reach(direction, solve)

    def _add(self, rows: Array) -> None:
        rows = rows[np.isfinite(rows).all(axis=1)]
        for row in rows / nonzero(lengths(rows[:, :-1]))[:, None]:
            if (np.abs(self.rows - row).max(axis=1) > STRICT).all():
                self.rows = np.vstack([self.rows, row])

    def _fence(self) -> None:
        """Cut along every axis, as branching needs a bounded relaxation."""
        eye = np.eye(len(self.direction))
        for axis in (*eye, *-eye):
            if self.mixture.cones:
                self._support(axis)
            for part in self.mixture.smooth:
                top = multistart.maximize(part, Linear(axis[None]), self.limits)
                self._touch(part, top.points, _NEAR)

    def _offer(self, point: Array, within_cones: bool) -> None:
        """Take the member that lies toward a point of the relaxation.

        From a point that meets the cones the whole chord does, so their auxiliaries are not needed.
        """
        mixture = self.mixture
        region = mixture.region if within_cones else mixture.lifted
        if not mixture.complete and region.dim == len(point) and mixture.lifted.anchor is not None:
            member = region.pull(mixture.lifted.anchor[: len(point)], point[None])
            self.members = np.vstack([self.members, member])
            self.bounds.improve(Bounds.attained(self.direction[None], member))

    def _touch(self, part: Region, points: Array, near: float) -> None:
        """A convex f is above its tangents, so f(p) + f'(p)(v - p) <= 0 on the set."""
        for point, values in zip(points, part.excess(np.nan_to_num(points)), strict=True):
            if np.isfinite(values).all() and np.isfinite(point).all():
                slopes = part.slopes(point)
                rows = np.column_stack([-slopes, slopes @ point - values])
                self._add(rows[values > -near * lengths(slopes)])

    def _surround(self, point: Array, radius: float) -> None:
        """One tangent only nearly faces the direction. Those all around a maximiser enclose it."""
        steps = radius * np.eye(len(point))[: len(point) if radius else 0]
        for part in self.mixture.smooth:
            self._touch(part, np.vstack([point, point + steps, point - steps]), _NEAR + 4 * radius)

    def _separate(self, point: Array) -> None:
        """Cut off a point of the relaxation from each convex part that it is not in."""
        mixture = self.mixture
        for part in mixture.smooth:
            if not part.inside(point[None])[0]:
                anchor = mixture.lifted.anchor
                edge = (
                    point[None] if anchor is None else part.pull(anchor[: len(point)], point[None])
                )
                self._touch(part, edge, _NEAR)
        if mixture.cones and not self.convex:
            fibre = next(mixture.program.fibres(point[None]))
            if fibre.point[-1] < 0:
                self._support(mixture.program.normal(fibre))

    def _support(self, normal: Array) -> None:
        if normal.any():
            level = self.mixture.program.maximize(unit(normal)[None]).upper[0]
            self._add(np.append(-unit(normal), level)[None])

    def _climb(self, point: Array) -> None:
        """Climb through convex restrictions, then cut where the multipliers say the cones bind."""
        mixture, direction = self.mixture, self.direction
        padded = np.pad(direction, (0, mixture.convex_part.hidden))
        for _ in range(30):
            program = mixture.restricted(point)
            guess = program.solver()(padded)
            last, point = point, guess.point[: len(point)]
            if guess.runaway or lengths(point - last) < 10 * CLOSE:
                break
        if mixture.complete:
            found = program.maximize(direction[None])
            found.upper[:] = np.inf
            self.bounds.improve(found)
        concave = slice(program.parts[len(mixture.convex_part.curved)].stop, None)
        held = guess.dual[concave] @ program.moving[concave, : len(point)]
        self._support(direction + held)
