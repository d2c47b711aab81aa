"""Hotelling's statistic of scores that are affine in the parameter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers import cells, lines
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.quadratic.form import Quadratics, form_values
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.tolerance import OVERSHOOT

_RIDGE = 1e-14
_ANGLES = np.arange(7) * np.pi / 7


@dataclass(frozen=True, eq=False)
class Hotelling:
    """The w = (v, 1) with s(w)'G(w)⁻¹s(w) <= 1, which holds or fails for all multiples of w alike.

    The sum of the scores is s(w) = w @ sums, and G(w) = Σ w_a w_b grams[a, b] is their Gram matrix.
    """

    sums: Array
    grams: Array

    @classmethod
    def of(cls, sums: Array, scores: Array, limit: float) -> Self:
        """The set where the statistic is at most `limit`, if unit i adds w @ scores[i] to G.

        A ridge of the size of rounding keeps G(w) invertible, and can only enlarge the set.
        """
        count, size, width = scores.shape
        flat = scores.reshape(count, size * width)
        gram = flat.T @ flat
        scale = float(nonzero(gram.diagonal().max()))
        grams = (gram / scale + _RIDGE * np.eye(len(gram))).reshape(size, width, size, width)
        return cls(sums / (limit * scale) ** 0.5, grams.swapaxes(1, 2).copy())

    @property
    def form(self) -> Array:
        """With a single score the set is the quadric s² <= G, which needs no ridge."""
        return self.sums @ self.sums.T - (self.grams[..., 0, 0] - _RIDGE * np.eye(len(self.sums)))

    def gram(self, left: Array, right: Array) -> Array:
        """The bilinear form behind G, for each pair of rows."""
        return np.tensordot(left[:, :, None] * right[:, None], self.grams, axes=2)

    def worst(self, points: Array) -> Array:
        """At each w, the combination a = G⁻¹s of the scores that lies furthest from zero."""
        parts = (points[part] for part in blocks(len(points), self.grams[0, 0].size))
        solved = [np.linalg.solve(self.gram(w, w), (w @ self.sums)[..., None]) for w in parts]
        return np.concatenate(solved)[..., 0]

    def statistic(self, points: Array) -> Array:
        points = unit(points)
        return np.vecdot(self.worst(points), points @ self.sums)

    def gradient(self, point: Array) -> Array:
        worst = self.worst(point[None])[0]
        return 2 * (self.sums @ worst - self.grams @ worst @ worst @ point)

    @cached_property
    def ellipsoid(self) -> Frame | None:
        """A frame whose unit ball is proved to hold every member, if one is found.

        For positive weights p, Cauchy–Schwarz gives G(w) ⪯ (Σ w_a² / p_a) Σ p_a grams[a, a].
        """
        size, frames = len(self.sums), []
        for weight in np.geomspace(1 / 8, 512, 13):
            weights = homogeneous(np.full(size - 1, weight))
            gram = np.einsum("a,aaij->ij", weights, self.grams)
            shape = canonical(self.sums @ np.linalg.solve(gram, self.sums.T) - np.diag(1 / weights))
            if shape.frame.natural and shape.frame.rank == size - 1:
                frames.append(shape.frame)
        return min(frames, key=lambda frame: np.linalg.slogdet(frame.basis)[1], default=None)

    def crossings(self, points: Array, steps: Array) -> Array:
        """Every t at which the statistic is 1 at point + t * step, padded with NaN.

        These are the roots of det(G - ss'), a quadratic eigenproblem. The line is a circle of
        directions w, and it is cut open where G - ss' is furthest from singular. So the companion
        matrix is well conditioned, even when a root is near infinity.
        """
        pace, axis = nonzero(lengths(steps))[:, None], unit(steps)
        along = np.vecdot(points, axis)[:, None]
        height, foot = lengths(points - along * axis)[:, None], unit(points - along * axis)
        trials = [np.cos(angle) * foot + np.sin(angle) * axis for angle in _ANGLES]
        clearance = [np.abs(np.log(self.statistic(w) + 1e-3) - np.log(1 + 1e-3)) for w in trials]
        angle = _ANGLES[np.argmax(clearance, axis=0)][:, None]
        cos, sin = np.cos(angle), np.sin(angle)
        lead, rest = cos * foot + sin * axis, cos * axis - sin * foot
        mixed = self._margin(lead, rest)
        lower = np.concatenate([self._margin(rest, rest), mixed + mixed.mT], axis=2)
        lower = -np.linalg.solve(self._margin(lead, lead), lower)
        width = lower.shape[1]
        upper = np.broadcast_to(np.eye(width, 2 * width, width), lower.shape)
        roots = np.linalg.eigvals(np.concatenate([upper, lower], axis=1))
        # Rounding can turn a double root into a complex pair. A spare crossing does no harm.
        real = np.where(np.abs(roots.imag) <= OVERSHOOT * (1 + np.abs(roots)), roots.real, np.nan)
        with np.errstate(all="ignore"):  # each root is the direction root * lead + rest
            found = (height * (real * sin + cos) / (real * cos - sin) - along) / pace
        return np.where(np.isfinite(found) & steps.any(axis=1, keepdims=True), found, np.nan)

    def _margin(self, left: Array, right: Array) -> Array:
        return (
            self.gram(left, right) - (left @ self.sums)[:, :, None] * (right @ self.sums)[:, None]
        )


@dataclass(frozen=True, eq=False)
class Passing(Form):
    """The v that pass Hotelling's test."""

    test: Hotelling
    is_algebraic = True

    def excess(self, points: Array) -> Array:
        return self.test.statistic(homogeneous(points))[:, None] - 1

    def gradients(self, point: Array) -> Array:
        return self.test.gradient(homogeneous(point))[None, :-1]

    def crossings(self, points: Array, steps: Array) -> Array:
        return self.test.crossings(homogeneous(points), homogeneous(steps, 0.0))

    @cached_property
    def system(self) -> Quadratics | None:
        """In one dimension, an inequality for each stretch that is left out."""
        if len(self.test.sums) != 2:
            return None
        edges, places = lines.probes(self.crossings(np.zeros((1, 1)), np.ones((1, 1))))
        inside = self.excess(places.T)[:, 0] <= 0
        if not inside.any():
            return Quadratics.curved(np.eye(2)[None])
        starts, ends = edges[0, :-1][inside], edges[0, 1:][inside]
        gaps = [(a, b) for a, b in zip(ends[:-1], starts[1:], strict=True) if a < b]
        forms = np.array([[-1, (a + b) / 2, (a + b) / 2, -a * b] for a, b in gaps])
        return Quadratics(forms.reshape(-1, 2, 2), np.eye(1), starts[:1], ends[-1:]).normalized()

    @cached_property
    def enclosure(self) -> Quadratics | None:
        if self.system is not None or (ball := self.test.ellipsoid) is None:
            return self.system
        inward = ball.transition(np.zeros(ball.rank), np.eye(ball.rank))
        return Quadratics.ball(ball.rank).substitute(inward)

    def cell_sides(self, centers: Array, axes: Array) -> Array:
        """Members have G - ss' ⪰ 0, whose eigenvalues move no further than its entries (Weyl)."""
        sums, (size, width) = self.test.sums, self.test.sums.shape
        margins = self.test.grams - np.einsum("ai,bj->abij", sums, sums)
        forms = (margins + margins.swapaxes(0, 1)).reshape(size, size, -1).T / 2
        values = form_values(forms, homogeneous(centers)).reshape(-1, width, width)
        moves = lengths(cells.swing(forms, centers, axes))
        return cells.verdict(-np.linalg.eigvalsh(values)[:, :1], moves[:, None])
