"""The forms of moments that are affine in θ, which are algebraic."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero
from setgeom.models.forms.curved import ModelFaces
from setgeom.solvers.bodies import Cube
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame, measured, solving
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.radial.whitening import limacon
from setgeom.solvers.resizing import resized, stilled, widened
from setgeom.solvers.slabs.form import Scores

if TYPE_CHECKING:
    from setgeom.models.regression import LinearMoments


class _Affine(ModelFaces):
    model: "LinearMoments"

    @property
    def batch(self) -> int:  # type: ignore[override]
        return max(2**24 // self.model.units.rows, self.model.dim // 2, 1)

    def levels(self, frame: Frame | None = None) -> Array:
        """The rows that give each a'ψ̄ from (v, 1), by default in the frame of the estimate."""
        solution = self.model.solution
        own, slopes = solution.frame, self.columns.T @ solution.slope
        offset = np.zeros(len(slopes))
        if len(solution.dual) > own.rank:  # spare moments need not vanish at the estimate
            offset = self.model.scores(own.center, self.columns).mean(axis=0)
        if frame is not None:
            offset += slopes @ own.inward(frame.center)
            slopes = slopes @ (own.inverse @ frame.basis)
        return np.column_stack([slopes, offset])

    @property
    def _base(self) -> Frame:
        """Collinear columns cost digits twice: in each face, and again where two faces meet."""
        frame = self.model.solution.frame
        several = self.columns.shape[1] > 1
        error = max(frame.error, EPSILON * frame.condition**2) if several else frame.error
        return replace(frame, error=error)

    def _factored(self, frame: Frame) -> tuple[Array, Array]:
        """The rows and the loadings of the scores."""
        model = self.model
        return model.affine_residuals(frame), model.units.weigh(model.instruments @ self.columns)

    def _scaled(
        self, means: Array, rows: Array, loadings: Array, ratios: Array | None = None
    ) -> Scores:
        """The faces, with unit spread at the frame's centre. `loadings` are overwritten."""
        spreads = self.model.spreads(loadings, rows[:, -1])
        # A face without residuals is a cone, which has no scale, so it takes the frame's.
        spreads = nonzero(np.where(spreads > 0, spreads, lengths(means)))
        loadings *= 1 / spreads
        return Scores(means / spreads[:, None], rows, loadings, self.model.units.groups, ratios)


class BentFaces(_Affine):
    """Each mean lies within `limit` of its own standard error at θ."""

    def seen(self, frame: Frame) -> Scores:
        count = self.model.units.count
        means = self.levels(frame) * (count * (count / self.limit**2 + 1)) ** 0.5
        return self._scaled(means, *self._factored(frame))

    def alone(self) -> tuple[Frame, Form]:
        base = self._base
        scores, whole = self.seen(base), Frame.identity(np.zeros(base.rank))
        inner = measured(scores.means[:, :-1], scores.means[:, -1])
        if inner.rank < base.rank:  # the spreads still vary where the means do not
            size = 1 / nonzero(lengths(scores.means[:, :-1]).max(initial=0))
            inner = replace(resized(whole, float(size)), natural=False)
        change = whole.transition(inner.center, inner.basis)
        square = len(scores.means) == inner.rank and inner.natural
        means = np.eye(inner.rank, inner.rank + 1) if square else scores.means @ change
        return base.within(inner), replace(scores, means=means, rows=scores.rows @ change)


class SkewedFaces(_Affine):
    """Bent faces with their own limit on either side, on scores that need not vanish anywhere."""

    is_square = True

    def seen(self, frame: Frame) -> Scores:
        (rows, loadings), (below, above) = self._factored(frame), self.factors
        return self._scaled(loadings.T @ rows / above[:, None], rows, loadings, below / above)

    def alone(self) -> tuple[Frame, Form]:
        assert self.home is not None
        return replace(self.home, natural=False), self.seen(self.home)


class FlatFaces(_Affine):
    """Each mean lies within a fixed width."""

    errors: Array

    def seen(self, frame: Frame) -> Quadratics:
        levels, widths = self.levels(frame), self.limit * self.errors
        return Quadratics.linear(levels[:, :-1], -widths - levels[:, -1], widths - levels[:, -1])

    def alone(self) -> tuple[Frame, Form]:
        """Independent faces give a cube, and those of no width a flat frame."""
        frame, levels, thick = self._base, self.levels(), self.errors > 0
        if not thick.all():
            rows, offset = levels[:, :-1], levels[:, -1]
            hull = solving(rows[~thick], offset[~thick])
            levels = np.column_stack([product(rows, hull.basis), rows @ hull.center + offset])
            frame = stilled(frame, hull)
        levels = levels[thick] / (self.limit * self.errors[thick, None])
        inner = measured(levels[:, :-1], levels[:, -1])
        if inner.rank == len(levels):
            return frame.within(inner), Cube.unit(inner.rank)
        shift = levels[:, :-1] @ inner.center + levels[:, -1]
        rows = product(levels[:, :-1], inner.basis)
        return frame.within(inner), Quadratics.linear(rows, -1 - shift, 1 - shift)


def aligned(
    model: "LinearMoments", pilot: Array, columns: Array, limit: float
) -> tuple[Frame, Form]:
    """`Model.aligned`, where a'ψ̄(θ) = a'J(θ - θ̃) + a'ψ̄(θ̃) is quadratic in θ."""
    solution = model.solution
    frame = replace(solution.frame, center=pilot)
    if frame.free.size:  # a move that the design cannot see may still change a
        frame = widened(frame, product(model.instruments, columns))
    loadings = columns @ frame.basis
    square = np.zeros((frame.rank, frame.rank))
    square[:, : solution.frame.rank] = loadings.T @ solution.slope
    scores = model.scores(pilot, loadings)
    mean = scores.mean(axis=0)
    scores -= mean
    return limacon(frame, square, -mean, whiten(scores).inverse * limit / len(scores))
