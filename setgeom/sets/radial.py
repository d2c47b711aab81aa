"""The shapes of the GaN, studentized and bias-corrected sets, which are pinched at one point."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.radial import degenerate
from setgeom.solvers.radial.form import CORE, OUTER, SHELL, Radial
from setgeom.solvers.radial.losses import Losses
from setgeom.solvers.radial.polynomial import Spread, loss_spread, top_eigenvalue


class RadialSet(Set):
    """The points whose coordinates in `polar`, a frame centred on the pinch, satisfy `form`."""

    polar: Frame
    form: Radial

    @cached_property
    def frame(self) -> Frame:
        """Centred on the ball q <= 0, which the standard error widens."""
        middle = self.form.signs * self.form.drift / 2
        centred = replace(self.polar, center=self.polar.outward(middle))
        return resized(centred, 1 - float(lengths(middle))) if centred.natural else centred

    def excess(self, points: Array) -> Array:
        return self.form.excess(self.polar.inward(points))

    def gradients(self, point: Array) -> Array:
        return self.form.gradients(self.polar.inward(point)) @ self.polar.inverse

    def crossings(self, points: Array, directions: Array) -> Array:
        frame = self.polar
        steps = directions @ frame.inverse.T
        return self.form.crossings(frame.inward(points), steps, frame.rounding)

    def sides(self, centers: Array, axes: Array) -> Array:
        return self.form.cell_sides(self.polar.inward(centers), self.polar.inverse @ axes)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        def maximize(headings: Array) -> Bounds:
            bounds = Bounds.attained(headings, np.zeros_like(headings))  # the pinch is a member
            if (moving := headings.any(axis=1)).any():
                bounds.improve(self._solver(headings[moving], limits), moving)
            # A witness far along a spike needs more room for rounding than the frame suggests.
            far = np.isfinite(bounds.lower) & (lengths(bounds.points) > 10)
            bounds.points[far] *= 1 - 1e-9
            bounds.lower[far] *= 1 - 1e-9
            return bounds

        return self.polar.reach(directions, maximize)

    def planes(self, point: Array) -> Array:
        """The supporting half-space that is parallel to the outer boundary at a point."""
        normal = self.gradients(point)[:1]
        return np.append(-normal, self.reach(normal, Limits(1e-8)).upper)[None]

    @cached_property
    def _solver(self) -> degenerate.Solver:
        return degenerate.solver(self.form)

    @cached_property
    def enclosure(self) -> Quadratics | None:
        system, frame = self.form.enclosure(), self.frame
        return system and system.substitute(self.polar.transition(frame.center, frame.basis))

    @property
    def is_algebraic(self) -> bool:
        return True

    @cached_property
    def anchor(self) -> Array:
        return self.polar.outward(self.form.anchor)


class Limacon(RadialSet):
    """The points whose coordinates u in `frame` have |u' square u - drift'u| <= |root @ u|."""

    def __init__(
        self, frame: Frame, square: Array, drift: Array, root: Array, names: Names | None
    ) -> None:
        super().__init__(len(frame.center), names)
        rank = frame.rank
        quadric = -np.eye(rank + 1)
        quadric[:-1, :-1] = (square + square.T) / 2
        shape = canonical(quadric, whitened=True)
        axes, signs = shape.frame.basis, shape.signs
        if not (signs > 0).any():
            signs, drift = -signs, -drift
        inner = replace(shape.frame, natural=True)
        if inner.free.size:  # where the square is flat, only the linear terms can tell points apart
            inner = widened(inner, np.vstack([drift, root]))
            axes, signs = inner.basis, np.append(signs, np.zeros(inner.rank - len(signs)))
        drift, root = drift @ axes, root @ axes
        size = float(lengths(drift)) + top_eigenvalue(root.T @ root) ** 0.5
        definite = bool((signs > 0).all())
        self.polar = resized(frame.within(inner), size if size or definite else None)
        kept, size = self.polar.rank, size or 1.0
        self.form = Radial(signs[:kept], drift[:kept] / size, Spread(root[:, :kept] / size), SHELL)


class Quartic(RadialSet):
    """The points with Σ loss + penalty <= critical √n sd(loss), as in `Losses.verdict`.

    Nothing is factored until a question needs more than the membership of one point.
    """

    def __init__(
        self, losses: Losses, critical: float, penalty: Array | float, names: Names | None
    ) -> None:
        super().__init__(len(losses.pivot), names)
        self.losses, self.critical, self.penalty = losses, critical, penalty

    def inside(self, points: Array) -> Array:
        if len(points) == 1:
            verdict = self.losses.verdict(points[0], self.critical, 0.0, self.penalty)
            if verdict is not None:
                return np.array([verdict])
        return super().inside(points)

    @cached_property
    def polar(self) -> Frame:  # type: ignore[override]
        return self._whitened[0]

    @cached_property
    def form(self) -> Radial:  # type: ignore[override]
        return self._whitened[1]

    @cached_property
    def _whitened(self) -> tuple[Frame, Radial]:
        losses, penalty, count = self.losses, self.penalty, self.losses.count
        if isinstance(penalty, float):
            frame = resized(losses.frame(), (2 / (1 + penalty)) ** 0.5)
        else:
            frame = resized(losses.frame(penalty), 2**0.5)
        design = losses.design @ frame.basis
        drift = -losses.residuals @ design
        factor = abs(self.critical) * (count / (count - 1)) ** 0.5
        spread = loss_spread(replace(losses, design=design), factor)
        sides = OUTER if self.critical > 0 else CORE
        size = float(lengths(drift)) + top_eigenvalue(spread.square) ** 0.5
        if not size and (sides == CORE or spread.norms.quartic < 1):
            none = np.empty(0)
            return resized(frame, 0.0), Radial(none, none, Spread(np.empty((0, 0))), sides)
        frame, size = resized(frame, size or None), size or 1.0
        spread = replace(spread, linear=spread.linear / size)
        return frame, Radial(np.ones(frame.rank), drift / size, spread, sides)


def resized(frame: Frame, size: float | None) -> Frame:
    """The frame with its unit ball `size` times as large. None marks a cone, which has no size."""
    if size is None:
        return replace(frame, natural=False)
    if size == 0:
        normals = np.vstack([frame.normals, frame.inverse])
        return replace(frame, basis=frame.basis[:, :0], inverse=frame.inverse[:0], normals=normals)
    return replace(frame, basis=frame.basis * size, inverse=frame.inverse / size)


def widened(frame: Frame, rows: Array) -> Frame:
    """Make coordinates of the free moves that change `rows @ x`. They come last."""
    span = whiten(product(rows, frame.free, frame.noise))
    basis = np.hstack([frame.basis, frame.free @ span.basis])
    free = product(frame.free, span.null, span.noise)
    if basis.shape == frame.basis.shape:
        return frame
    inverse = np.linalg.inv(np.hstack([basis, free]))[: basis.shape[1]]
    return replace(frame, basis=basis, inverse=inverse, free=free)
