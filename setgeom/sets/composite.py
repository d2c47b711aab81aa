"""The hooks of a set that is made of other sets."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeGuard

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.names import Names
from setgeom.sets import joint_frame, placed, refining
from setgeom.sets.compound import Compound
from setgeom.sets.hooks import Hooks
from setgeom.sets.image import Image
from setgeom.sets.near import Limited, without_huge_limits
from setgeom.sets.placed import Magnified, Placed
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.framing import confined, grown, meet
from setgeom.solvers.objective import Objective
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.smooth.statistic import Joint, Statistic
from setgeom.solvers.smooth.survey import Survey
from setgeom.solvers.tolerance import INSIDE, STRICT


class Composite(Compound, Limited):
    """The points whose image under an affine map, by default the identity, lies in every part."""

    def _target(self, points: Array) -> Array:
        """The images of points, given as rows."""
        return points

    def _turned(self, moves: Array) -> Array:
        """The images of moves, given as columns."""
        return moves

    def _placed(self, center: Array, basis: Array) -> list[Placed]:
        """Each part, with its view of center + basis @ u."""
        return [Placed(part, self._target(center), self._turned(basis)) for part in self.parts]

    def _direct(self, center: Array, basis: Array, is_conic: bool) -> Iterator[Placed]:
        """`_placed`, without the frames in between, each of which would round the faces again.

        A convex composite stays if its frame has settled what is flat, or quadratics are wanted.
        """
        for s, at, moves in self._placed(center, basis):
            if isinstance(s, Composite) and (not s.is_convex or is_conic and s._is_solid):
                yield from s._direct(at, moves, is_conic)
            else:
                yield Placed(s._about(at), at, moves)

    def _conic_parts(self, frame: Frame) -> list[Placed]:
        return list(self._direct(frame.center, frame.basis, is_conic=True))

    @property
    def _is_solid(self) -> bool:
        return not (self.frame.void or len(self.frame.normals) or self.near)

    def _leaves(self, center: Array, basis: Array) -> list[Placed]:
        return [leaf for s, *view in self._placed(center, basis) for leaf in s._leaves(*view)]

    def _mapping_error(self, basis: Array) -> float:
        return max(part._mapping_error(self._turned(basis)) for part in self.parts)

    def excess(self, points: Array) -> Array:
        return np.hstack([part.excess(self._target(points)) for part in self._centred])

    def gradients(self, point: Array) -> Array | None:
        blocks = [part.gradients(self._target(point)) for part in self._centred]
        known = [block for block in blocks if block is not None]
        if len(known) < len(blocks):
            return None
        return np.vstack(known) @ self._turned(np.eye(self.dim))

    def inside(self, points: Array) -> Array:
        targets, inside = self._target(points), np.ones(len(points), dtype=bool)
        for part in self.parts:
            if inside.any():
                inside[inside] = part.inside(targets[inside])
        if inside.any() and self._has_sizeless_part:
            inside[inside] = self._encloses(points[inside])
        for large in self._far_larger if inside.any() else ():
            inside &= ~large.refuses(targets, self.tolerance + min(self.frame.error, 1))
        return inside

    @cached_property
    def _far_larger(self) -> list[Magnified]:
        """The parts whose own tolerance would show on the scale of the whole."""
        leaves = self._placed(self.frame.center, self.frame.basis)
        parts = [Magnified(*leaf) for leaf in leaves if leaf.set.system]
        return [part for part in parts if part.faint.any()]

    @cached_property
    def _has_sizeless_part(self) -> bool:
        """Whether some part, such as a half-space, can only judge points by the user's unit."""
        return any(not part.frame.natural and part.system for part in self.parts) and not self.near

    def _encloses(self, points: Array) -> Array:
        """Whether points meet the joint enclosure, on whose scale a part may be too lenient."""
        if self._unit_enclosure is None:
            return np.ones(len(points), dtype=bool)
        places = self.frame.inward(points)
        room = self.tolerance * (1 + lengths(places) ** 2)
        return (self._unit_enclosure.excess(places) <= room[:, None]).all(axis=1)

    @cached_property
    def _unit_enclosure(self) -> Quadratics | None:
        return self.enclosure and self.enclosure.normalized()

    def doubts(self, points: Array) -> Array:
        points = self._target(points)
        doubts = [part.doubts(points) for part in self.parts]
        if not np.any(doubts):
            return doubts[0]
        possible = [doubt | s.inside(points) for s, doubt in zip(self.parts, doubts, strict=True)]
        return np.all(possible, axis=0)

    def crossings(self, points: Array, directions: Array) -> Array:
        points, directions = self._target(points), self._turned(directions.T).T
        return np.hstack([part.crossings(points, directions) for part in self._centred])

    def sides(self, centers: Array, axes: Array) -> Array:
        centers, axes = self._target(centers), self._turned(axes)
        return np.min([part.sides(centers, axes) for part in self._centred], axis=0)

    @cached_property
    def _centred(self) -> list[Hooks]:
        """The parts, each with its faces placed as exactly as it can near the whole."""
        return [part._about(self._target(self.frame.center)) for part in self.parts]

    @cached_property
    def _fitted(self) -> tuple[Frame, Cones | None]:
        return joint_frame.fit(self)

    def _scaled(self, frame: Frame) -> Frame:
        """Give a nonconvex set the scale of its inequalities, where its parts lent it a unit."""
        convex = [part for part in self.parts if part.system and part.is_convex]
        has_faces = 1 < len(convex) < len(self.parts) and not frame.void
        if has_faces and (bound := Meet(convex).frame).natural and not len(bound.normals):
            frames = [bound, *(part.frame for part in self.parts if part not in convex)]
            matrix, shift = self._turned(np.eye(self.dim)), self._target(np.zeros(self.dim))
            frame = meet(frames, matrix, shift)
        frame = frame if frame.natural else confined(frame, self._enclosure(frame))
        is_lent = not frame.natural and all(part.system for part in self.parts)
        return grown(frame, self._enclosure(frame)) if is_lent else frame

    @cached_property
    def frame(self) -> Frame:
        return self._fitted[0]

    @cached_property
    def cones(self) -> Cones | None:
        return self._fitted[1] or placed.cones(self._conic_parts(self.frame))

    @cached_property
    def system(self) -> Quadratics | None:
        exact = all(part.system is not None for part in self.parts)
        return self.enclosure if exact else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        if cones := self._fitted[1]:
            return cones.enclosure
        return self._enclosure(self.frame)

    def _enclosure(self, frame: Frame) -> Quadratics | None:
        parts = self._direct(frame.center, frame.basis, is_conic=False)
        systems = [s.pulled_back(s.enclosure, *view) for s, *view in parts if s.enclosure]
        return Quadratics.joined(systems) if systems else None

    @property
    def is_convex(self) -> bool:
        return all(part.is_convex for part in self.parts)

    @cached_property
    def _lifted(self) -> Hooks | None:
        """If a part is a projection known only as such, the whole as one: M@a & b = M@(a & b∘M)."""
        leaves = self._leaves(np.zeros(self.dim), np.eye(self.dim))
        hidden = [s.base.dim if _is_shadow(s) else 0 for s, _, _ in leaves]
        if not any(hidden):
            implicit = any(refining.is_implicit(s) for s, _, _ in leaves)
            return _Refined(self) if implicit else None
        own, *sources = np.split(
            np.eye(self.dim + sum(hidden)), np.cumsum([self.dim, *hidden[:-1]])
        )
        parts: list[Hooks] = []
        for (s, shift, matrix), source in zip(leaves, sources, strict=True):
            if _is_shadow(s):
                parts.append(Pullback(s.base, source, np.zeros(len(source))))
                link = matrix @ own - s.matrix @ source
                parts.append(Pullback(_Origin(s.dim), link, shift - s.shift))
            else:
                parts.append(Pullback(s, matrix @ own, shift))
        return Image(Meet(parts), own, np.zeros(self.dim))

    @cached_property
    def anchor(self) -> Array | None:
        return self._lifted.anchor if self._lifted else super().anchor

    @property
    def seeds(self) -> list[Array]:
        """The points whose images are nearest to what the parts' own surveys found."""
        frame, seeds = self.frame, []
        for s, center, basis in self._leaves(frame.center, frame.basis):
            if not (isinstance(s.form, Statistic) and s.form.is_band) and s.survey:
                back = np.linalg.pinv(s.frame.inverse @ basis) @ s.frame.inverse
                seeds += [frame.outward((group - center) @ back.T) for group in s.survey.groups]
        return seeds

    @cached_property
    def survey(self) -> Survey | None:
        """Within a bounded body there is no need to look far, and the seeds will do.

        A slice of such a meet may miss the seeds, so it is scanned if any of its sets needs them.
        """
        if self._lifted:
            return self._lifted.survey
        leaves = [leaf.set for leaf in self._leaves(self.frame.center, self.frame.basis)]
        parts = leaves if all(s.is_convex or s.is_algebraic for s in leaves) else self.parts
        return self._surveyed(scan=not any(s.is_convex and s.frame.natural for s in parts))

    def _reach(self, directions: Array, limits: Limits) -> Bounds:
        if self._lifted:
            return self._lifted.reach(directions, limits)
        # A part may judge membership on a much finer scale than the whole.
        return self._pulled_in(super()._reach(directions, limits), directions, self.inside)

    def _maximize(self, objective: Objective, limits: Limits) -> Bounds:
        if self._lifted:
            return self._lifted._maximize(objective, limits)
        bounds = super()._maximize(objective, limits)
        if (bounds.upper == -np.inf).any() and self._may_touch:
            bounds.upper[bounds.upper == -np.inf] = np.inf
        return bounds

    @cached_property
    def _may_touch(self) -> bool:
        """Whether inequalities that have no solution might have one, but for their `error`."""
        frame, system = self.frame, self._unit_enclosure
        if self.is_convex or frame.void or frame.error <= INSIDE or not (system and frame.rank):
            return False
        return not Search(system.loosened(4 * min(frame.error, 1)), Limits()).is_empty()


class Meet(Composite):
    """The points that lie in all of several sets of one dimension."""

    def __init__(self, parts: Sequence[Hooks], names: Names | None = None) -> None:
        super().__init__(parts[0].dim, names)
        self.parts = tuple(parts)

    @cached_property
    def form(self) -> Form | None:
        searched = [s.form for s in self.parts if s.is_searched and isinstance(s.form, Statistic)]
        return Joint(self.frame, searched) if len(searched) == len(self.parts) else self.system

    @property
    def has_open_rays(self) -> bool:  # type: ignore[override]
        return all(part.is_searched and part.has_open_rays for part in self.parts)

    @cached_property
    def near(self) -> Hooks | None:
        parts = without_huge_limits(self.parts)
        return type(self)(parts) if parts and not isinstance(self._lifted, Image) else None

    @cached_property
    def _as_written(self) -> tuple[Cones, Array] | None:
        known = [written for part in self.parts if (written := part._as_written)]
        if len(known) < len(self.parts):
            return None
        cones, equalities = zip(*known, strict=True)
        return Cones.joined(cones), np.vstack(equalities)

    @cached_property
    def _exact_rows(self) -> Array:
        return np.vstack([part._exact_rows for part in self.parts])

    def _reach(self, directions: Array, limits: Limits) -> Bounds:
        """Ask the parts first, and let one of them branch only if the whole leaves a gap."""
        parts, whole, quick = self._reach_of_parts, super()._reach, Limits(limits.rtol, 0)
        # Each step is a method, its work limit, and the share of `rtol` that then settles a row.
        steps = [(parts, limits, 0.0), (whole, limits, 0.0)]
        if self.system is not None and not self.is_convex:
            unfenced = [] if self.frame.natural else [(whole, quick, 0.5)]
            steps = [(parts, quick, 0.0), *unfenced, (whole, limits, 0.5), (parts, limits, 0.0)]
        bounds, rows = Bounds.unknown(*directions.shape), np.arange(len(directions))
        scale = self.frame.scale(directions)
        for reach, work, share in steps:
            if rows.size:
                bounds.improve(reach(directions[rows], work), rows)
                # A part's allowance for rounding grows with its reach, and no step can close that.
                rise = np.nan_to_num(abs(bounds.lower - directions @ self.frame.center), posinf=0)
                closed = min(STRICT, limits.rtol / 8) * np.maximum(scale, rise)
                rows = bounds.unsettled(np.maximum(share * limits.rtol * scale, closed))
        return bounds

    def _reach_of_parts(self, directions: Array, limits: Limits) -> Bounds:
        """The parts' own upper bounds, and those of their witnesses that all parts share."""
        bounds = Bounds.unknown(*directions.shape)
        for part in (part for part in self.parts if not part.is_searched):
            alone = part.reach(directions, limits)
            shared = np.zeros(len(directions), dtype=bool) if self._lifted else self._attains(alone)
            points = alone.points[shared]  # the flat is tested too, as `_Origin` takes any point
            held = self.frame.holds(points) & self._encloses(points)
            if held.any() and self.frame.error > INSIDE:  # the others' tolerances would show
                for other in (other for other in self.parts if other is not part):
                    held &= (other.excess(points) <= 0).all(axis=1)
            shared[shared] = held
            # A far larger part knows the value less well than its witness shows it.
            alone.lower = np.where(shared, np.vecdot(directions, alone.points), -np.inf)
            bounds.improve(alone)
        return bounds


class Pullback(Composite):
    """The y for which matrix @ y + shift is a member of another set."""

    def __init__(
        self, base: Hooks, matrix: Array, shift: Array, names: Names | None = None
    ) -> None:
        super().__init__(matrix.shape[1], names)
        self.parts, self.matrix, self.shift = (base,), matrix, shift

    def _target(self, points: Array) -> Array:
        return points @ self.matrix.T + self.shift

    def _turned(self, moves: Array) -> Array:
        return self.matrix @ moves


class _Refined(Hooks):
    """A composite with parts that are known only by their support functions."""

    anchor = survey = None

    def __init__(self, whole: Composite) -> None:
        super().__init__(whole.dim)
        self.whole, self.frame = whole, whole.frame

    def excess(self, points: Array) -> Array:
        return self.whole.excess(points)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        def meet(leaves: Sequence[Placed]) -> Hooks:
            return Meet([Pullback(s, matrix, shift) for s, shift, matrix in leaves])

        leaves = self.whole._leaves(np.zeros(self.dim), np.eye(self.dim))
        return refining.reach(leaves, meet, directions, limits)


class _Origin(Hooks):
    """The single point zero, whose preimages are flats."""

    def excess(self, points: Array) -> Array:
        return np.full((len(points), 1), -1.0)

    def inside(self, points: Array) -> Array:
        return np.ones(len(points), dtype=bool)  # the frame of whatever uses it keeps to the flat

    @cached_property
    def frame(self) -> Frame:
        return spanned(np.zeros(self.dim), np.empty((self.dim, 0)))

    @cached_property
    def system(self) -> Quadratics:
        return Quadratics.linear(np.zeros((1, 0)), np.array([-np.inf]), np.ones(1))


def _is_shadow(s: Hooks) -> TypeGuard[Image]:
    """Whether a set is a projection with no description of its own."""
    return isinstance(s, Image) and not s.is_faithful and s.cones is None
