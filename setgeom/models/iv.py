"""Linear regression with instruments."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.errors import InputError
from setgeom.models.base import Linearization
from setgeom.models.regression import LinearMoments, as_matrix
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import Whitening, product, whiten


class IV(LinearMoments):
    """The θ that makes y - Xθ uncorrelated with the instruments, by two-stage least squares.

    `instruments` repeats the exogenous columns of X, the controls, and has at least as many
    columns as X. No intercept is added. The other arguments are those of `Linear`.
    """

    per_row: ClassVar[tuple[str, ...]] = ("X", "y", "Z")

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
        super().__init__(X, y, names, clusters, weights)
        self.Z = self.in_use(as_matrix(instruments, "instruments", len(self.units.kept)))
        if self.Z.shape[1] < self.dim:
            raise InputError(
                f"{self.Z.shape[1]} instruments are too few for {self.dim} coefficients; "
                "the instruments must repeat the exogenous columns of X"
            )
        if absorb is not None:
            self.absorb(absorb)

    @property
    def instruments(self) -> Array:
        return self.Z

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self.X, self.y, self.Z

    @cached_property
    def factors(self) -> tuple[Whitening, Whitening]:
        """The factors of X and of the instruments."""
        return whiten(self.units.scale(self.X)), whiten(self.units.scale(self.Z))

    @cached_property
    def endogenous(self) -> Array:
        """Which columns of X the instruments do not reproduce. The others are the controls."""
        X = self.units.scale(self.X)
        rest = residualize(X, self.units.scale(self.Z), self.factors[1].basis)[0]
        return lengths(rest.T) > 1e-11 * lengths(X.T)

    @cached_property
    def solution(self) -> Linearization:
        """Factor the Jacobian by the canonical correlations of X with the instruments."""
        design, instruments = self.factors
        cross = (self.Z @ instruments.basis).T @ self.units.weigh(self.X @ design.basis)
        left, correlations, right = np.linalg.svd(cross)
        noise, root = max(design.noise, instruments.noise), self.units.count**0.5
        rank = int((correlations > noise).sum())
        left, seen, strength = left[:, :rank], right[:rank], correlations[:rank, None]
        unseen = np.where(np.abs(right[rank:]) > noise, right[rank:], 0.0)
        frame = Frame(
            np.zeros(self.dim),
            design.basis @ (seen / strength).T * root,
            strength * seen @ design.inverse / root,
            np.hstack([design.null, product(design.basis, unseen.T, noise)]) * root,
            np.empty((0, self.dim)),
            natural=False,
            noise=noise,
        )
        dual, slope = instruments.basis @ left * root, instruments.inverse.T @ left / root
        return self.solve(Linearization(frame, dual, slope))


def residualize(values: Array, design: Array, basis: Array) -> tuple[Array, Array]:
    """Regress columns on a design that `basis` whitens: the residuals and the coefficients."""
    coefficients = basis @ (basis.T @ (design.T @ values))
    rest = values - design @ coefficients
    mend = basis @ (basis.T @ (design.T @ rest))  # the second step mends rounding
    rest -= design @ mend
    return rest, coefficients + mend
