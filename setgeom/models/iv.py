"""Linear regression with instruments."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from setgeom.arrays import Array, blocks, lengths
from setgeom.errors import InputError
from setgeom.models.base import Linearization
from setgeom.models.effects import effect_sets
from setgeom.models.regression import LinearMoments, as_matrix
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import Whitening, product, whiten
from setgeom.solvers.tolerance import ROUNDED


class FirstStage(NamedTuple):
    """The regression of the columns of X, and then y, on the instruments.

    `endogenous` marks the columns of X that leave a residual. `residuals` holds theirs and y's,
    with each row times the root of its weight.
    """

    coefficients: Array
    endogenous: Array
    residuals: Array


class IV(LinearMoments):
    """The θ that makes y - Xθ uncorrelated with the instruments, by two-stage least squares.

    `instruments` repeats the exogenous columns of X, the controls, and has at least as many
    columns as X. No intercept is added. The other arguments are those of `Linear`.
    """

    per_row: ClassVar[tuple[str, ...]] = ("X", "y", "Z")
    designs = "X", "Z"
    has_instruments = True

    def __init__(
        self,
        X: Any,
        y: Any,
        instruments: Any,
        names: Iterable[Any] | None = None,
        clusters: Any = None,
        weights: Any = None,
        absorb: Any = None,
    ) -> None:
        sets = effect_sets(absorb, X)
        super().__init__(X, y, names, clusters, weights, instruments=instruments, **sets)
        self.Z = self.in_use(as_matrix(instruments, "instruments", len(self.units.kept)))
        if self.Z.shape[1] < self.dim:
            raise InputError(
                f"{self.Z.shape[1]} instruments are too few for {self.dim} coefficients; "
                "the instruments must repeat the exogenous columns of X"
            )
        if sets:
            self.absorb(list(sets.values()))

    @classmethod
    def from_formula(
        cls, formula: str, frame: Any, clusters: Any = None, weights: Any = None, absorb: Any = None
    ) -> Self:
        """The model of a formula such as "y ~ w + [x ~ z1 + z2]", as in `Linear.from_formula`."""
        from setgeom.models.formula.design import design  # which loads pandas

        data = design(
            formula, frame, instruments=True, clusters=clusters, weights=weights, absorb=absorb
        )
        model = cls(data.X, data.y, data.instruments, data.names, **data.extras)
        return model.among(data.kept, data.template)

    @cached_property
    def instruments(self) -> Array:
        return self.Z

    @property
    def is_endogenous(self) -> bool:
        return bool(self.endogenous.any())

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.X, self.y, self.Z

    @cached_property
    def whitening(self) -> Whitening:
        """The factors of the instruments."""
        return whiten(self.units.scale(self.Z))

    @property
    def _is_saturated(self) -> bool:
        """Whether the instruments fit any column exactly, as they may in a half of few rows."""
        return len(self.X) <= self.whitening.basis.shape[1]

    @cached_property
    def first_stage(self) -> FirstStage:
        X, y, Z = map(self.units.scale, self.arguments)
        basis = self.whitening.basis
        if self._is_saturated:
            raise InputError(
                f"too few rows: {len(X)} are fitted exactly by {self.Z.shape[1]} instruments"
            )
        # Most controls are plain copies, which a fingerprint finds without a regression.
        probe = np.sqrt(np.arange(1.0, len(X) + 1))
        twins = np.abs(np.subtract.outer(probe @ Z, probe @ X)).argmin(axis=0)
        coefficients, rest = np.eye(Z.shape[1])[:, np.append(twins, 0)], Z.take(twins, axis=1)
        rest -= X
        differs = np.append(probe @ np.abs(rest, out=rest) > 0, True)
        others = np.vstack([X.T[differs[:-1]], y])
        rest, coefficients[:, differs] = residualize(others.T, Z, basis)
        left = lengths(rest.T) > ROUNDED * lengths(others)
        left[-1] = True
        differs[differs] = left
        return FirstStage(coefficients, differs[:-1], rest[:, left])

    @property
    def endogenous(self) -> Array:
        """Which columns of X the instruments do not reproduce. The others are the controls."""
        return self.first_stage.endogenous

    @cached_property
    def solution(self) -> Linearization:
        """Factor the Jacobian by the canonical correlations of X with the instruments."""
        regressors, instruments = self.factor(self.units.scale(self.X)), self.whitening
        cross, weighted = np.zeros((1, 1)), self.units.weigh(self.X)
        for part in blocks(len(weighted), 1, budget=max(2**10, 4 * self.dim)):
            whitened = self.Z[part] @ instruments.basis
            cross = cross + whitened.T @ (weighted[part] @ regressors.basis)
        left, correlations, right = np.linalg.svd(cross)
        noise, root = max(regressors.noise, instruments.noise), self.units.count**0.5
        rank = int((correlations > noise).sum())
        left, seen, strength = left[:, :rank], right[:rank], correlations[:rank, None]
        unseen = np.where(np.abs(right[rank:]) > noise, right[rank:], 0.0)
        frame = Frame(
            np.zeros(self.dim),
            regressors.basis @ (seen / strength).T * root,
            strength * seen @ regressors.inverse / root,
            np.hstack([regressors.null, product(regressors.basis, unseen.T, noise)]) * root,
            np.empty((0, self.dim)),
            natural=False,
            noise=noise,
        )
        dual, slope = instruments.basis @ left * root, instruments.inverse.T @ left / root
        start = Linearization(frame, dual, slope, instruments.null * root)
        return self.solve(start, regressors, instruments)

    def precedence(self, name: str) -> Array:
        """Controls go first, so that they stay controls."""
        ordered = name == "X" and not self._is_saturated
        return super().precedence(name) + (2 * self.endogenous if ordered else 0)

    @cached_property
    def rebased(self) -> tuple[Self, Array] | None:
        """None also if a control is an instrument only to within the rounding of its entries."""
        if not (found := super().rebased) or self._is_saturated:
            return found
        return found if np.array_equal(found[0].endogenous, self.endogenous) else None


def residualize(values: Array, matrix: Array, basis: Array) -> tuple[Array, Array]:
    """Regress columns on a matrix that `basis` whitens: the residuals and the coefficients."""
    coefficients = values.T @ matrix @ basis @ basis.T  # as rows, which keeps the loops long
    rest = values.T - coefficients @ matrix.T
    mend = rest @ matrix @ basis @ basis.T  # the second step mends rounding
    rest -= mend @ matrix.T
    return rest.T, (coefficients + mend).T
