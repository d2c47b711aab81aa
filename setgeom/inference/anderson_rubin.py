"""The Anderson–Rubin set, which keeps its level however weak the instruments are."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.memo import remembered
from setgeom.models.fit import Fit
from setgeom.models.forms.curved import ratios
from setgeom.models.iv import IV, residualize
from setgeom.models.leverage import Leverage
from setgeom.models.rebasing import fitting_error
from setgeom.sets.base import Set
from setgeom.sets.quadratic import Quadric
from setgeom.sets.shape import Shape
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame, measured, spanned
from setgeom.solvers.hotelling.form import Hotelling, Passing
from setgeom.solvers.linalg import homogeneous, whiten
from setgeom.solvers.tolerance import INSIDE

MAX_ENDOGENOUS = 12
"""The search of the robust set starts from a cone in every orthant."""
_EXACT = 1e-14
"""Residuals that are this share of their terms are rounding."""
_SMALLEST_SCALE = 1e-100
"""The scale of a frame when the outcome is all zero."""


@dataclass(frozen=True, eq=False)
class Reduction:
    """An IV model with its controls regressed out. Rows are scaled by their weights' roots.

    For the endogenous coefficients β with coordinates v in `frame`, and w = (v, 1), regress
    y - x'β on the controls. Then `lift @ w` is θ. The fitted values less the outcomes have the
    coordinates `explained @ w` along the excluded instruments, `Z @ excluded`, and the rest of them
    has the length of `unexplained @ w`. The excluded instruments are orthonormal, and so are the
    controls, `X @ basis`. An `exact` fit leaves nothing at v = 0.
    """

    model: IV
    frame: Frame
    lift: Array
    explained: Array
    unexplained: Array
    excluded: Array
    basis: Array
    exact: bool

    @cached_property
    def residuals(self) -> Array:
        """The rows whose product with w is the fitted value less the outcome."""
        rows = self.model.X @ self.lift
        rows[:, -1] = 0.0 if self.exact else rows[:, -1] - self.model.y
        return self.model.units.scale(rows)

    @cached_property
    def leverage(self) -> Leverage:
        """That of the regression on the controls."""
        return Leverage(self.model.units.scale(self.model.X @ self.basis), self.model.units)

    @cached_property
    def instruments(self) -> Array:
        rows, controls = self.model.units.scale(self.model.Z @ self.excluded), self.leverage.columns
        return rows - controls @ (controls.T @ rows)  # this mends rounding

    def test(self, alpha: float) -> Hotelling:
        """Nψ̄'V̂⁻¹ψ̄ <= c is s'G⁻¹s <= c / (1 + c/N), with the sum s and Gram matrix G of the ψ_i.

        In G each unit's residuals are scaled by (I - H_gg)^(-1/2), which restores the variance that
        fitting the controls took. That matrix is symmetric, so it scales the instruments instead.
        """
        units, (width, size) = self.model.units, self.explained.shape
        if size - 1 > MAX_ENDOGENOUS:
            raise InputError(
                f"the robust Anderson–Rubin set takes at most {MAX_ENDOGENOUS} endogenous "
                f"regressors, not {size - 1}; do the instruments repeat the exogenous columns of X?"
            )
        scaled = self.leverage.power(self.instruments, -0.5)
        scores = np.einsum("ia,ij->iaj", self.residuals, scaled).reshape(units.rows, -1)
        scores = scores if units.groups is None else units.groups @ scores
        limit = quantile.hotelling(width, units.count, alpha)
        sums = self.residuals.T @ self.instruments
        return Hotelling.of(
            sums, scores.reshape(-1, size, width), limit / (1 + limit / units.count)
        )

    def classical(self, alpha: float) -> Array:
        """The form of the F test: explained² <= c · unexplained², with c = k F / (n - k)."""
        if self.model.units.clusters is not None:
            raise InputError(
                "the classical Anderson–Rubin set assumes independent rows, so it takes neither "
                "clusters nor absorb; use robust=True"
            )
        count = self.model.units.rows - self.basis.shape[1]
        explained, unexplained = self.explained, self.unexplained
        limit = quantile.hotelling(len(explained), count, alpha) / count
        return explained.T @ explained - limit * unexplained.T @ unexplained

    def critical(self, alpha: float, robust: bool) -> float:
        """Hotelling's value for the robust test, and the F quantile for the classical one."""
        width, count = len(self.explained), self.model.units.rows - self.basis.shape[1]
        if robust:
            return quantile.hotelling(width, self.model.units.count, alpha)
        return quantile.hotelling(width, count, alpha) * (count - width) / (width * count)

    def statistic(self, alpha: float, robust: bool, points: Array) -> Array:
        """Nψ̄'V̂⁻¹ψ̄ of `test`, or else the classical F statistic, at each β."""
        rows, units = homogeneous(self.frame.inward(points)), self.model.units
        if robust:
            limit = self.critical(alpha, robust)
            share = self.test(alpha).statistic(rows) * limit / (units.count + limit)
            return units.count * ratios(share, (1 - share).clip(0))
        width, count = len(self.explained), units.rows - self.basis.shape[1]
        explained, unexplained = (lengths(rows @ m.T) for m in (self.explained, self.unexplained))
        return ratios(explained, unexplained) ** 2 * (count - width) / width


def anderson_rubin(fit: Fit, alpha: float = 0.05, *, robust: bool = True) -> Set:
    """The endogenous coefficients β at which the instruments do not predict y - x'β.

    It uses all rows and F critical values. With weak instruments it is often unbounded, and it is
    empty when the over-identifying restrictions are rejected. `robust=False` gives the classical
    set, which assumes that the errors have equal variances.

    >>> import setgeom as sg
    >>> z, u, e = np.random.default_rng(0).normal(size=(3, 500))
    >>> fit = sg.IV(z + u, 2 * (z + u) + u + e, z).fit(pilot=0)
    >>> sg.anderson_rubin(fit).contains([2.0])
    True
    """
    alpha = common.check(fit, alpha)
    if np.ndim(robust) or robust not in (True, False):
        raise InputError(f"robust must be True or False, not {robust!r}")
    reduced = reduction(fit)
    frame, width = reduced.frame, len(reduced.explained)
    names = tuple(fit.names[index] for index in np.flatnonzero(reduced.model.endogenous))
    region: Set
    if not robust:
        region = Quadric.framed(frame, reduced.classical(alpha), names)
    elif width == 1:
        region = Quadric.framed(frame, reduced.test(alpha).form, names)
    else:
        region = Shape(frame, Passing(reduced.test(alpha)), names)
    region = region.tested(
        reduced.critical(alpha, robust), partial(reduced.statistic, alpha, robust)
    )
    rejected = width > frame.rank and _is_empty(region)
    note = f"empty: the over-identifying restrictions are rejected at level {alpha:g}"
    label = "Anderson–Rubin" if robust else "Classical Anderson–Rubin"
    return region.labelled(label, alpha, (note,) if rejected else ())


@remembered
def reduction(fit: Fit) -> Reduction:
    """In whitened instruments the first stage is a small matrix, so no row is needed again.

    It is kept on the fit: on the model it would make a cycle, which holds the data in memory.
    """
    model = fit.model
    if not isinstance(model, IV):
        raise InputError(
            f"the Anderson–Rubin set needs instruments, and a {type(model).__name__} model has none"
        )
    if not model.endogenous.any():
        raise InputError(
            "the Anderson–Rubin set needs an endogenous regressor, but the instruments reproduce "
            "every column of X"
        )
    first, endogenous, left = model.first_stage
    fitted, signs = model.whitening.inverse @ first, np.append(np.ones(endogenous.sum()), -1.0)
    controls, given = fitted[:, :-1][:, ~endogenous], fitted[:, np.append(endogenous, True)] * signs
    inner = whiten(controls).basis
    added = np.linalg.qr(controls @ inner, mode="complete")[0][:, inner.shape[1] :]
    _check_width(model, added.shape[1])
    rest, coefficients = residualize(given, controls, inner)
    explained, unexplained = added.T @ rest, signs * np.linalg.qr(left, mode="r")
    frame, exact = _frame(model, explained, unexplained, lengths(np.vstack([given, unexplained]).T))
    change = np.zeros((len(signs), frame.rank + 1))
    change[:-1, :-1], change[:-1, -1], change[-1, -1] = frame.basis, frame.center, 1.0
    lift, basis = np.empty((model.dim, frame.rank + 1)), np.zeros((model.dim, inner.shape[1]))
    lift[endogenous], lift[~endogenous] = change[:-1], -coefficients @ change
    basis[~endogenous] = inner
    size = float(lengths(fitted[:, :-1].T) @ np.abs(lift[:, -1]))
    change[:, -1] *= not exact
    residual = float(lengths(np.vstack([explained, unexplained]) @ change[:, -1]))
    error = fitting_error(model.units.rows, model.whitening.condition, size, residual)
    frame = replace(frame, error=error)
    excluded = model.whitening.basis @ added
    return Reduction(
        model, frame, lift, explained @ change, unexplained @ change, excluded, basis, exact
    )


def _check_width(model: IV, width: int) -> None:
    units = model.units
    if not width:
        raise InputError("the instruments add nothing to the controls, so they identify nothing")
    if units.count <= width:
        raise InputError(
            f"too few {units.noun} for the Anderson–Rubin set with {width} excluded "
            f"instruments: the data has {units.count} and needs at least {width + 1}"
        )


def _frame(model: IV, explained: Array, unexplained: Array, sizes: Array) -> tuple[Frame, bool]:
    """Coordinates for β, and whether the fit is exact. The two parts of the residuals take (β, 1).

    The metric is that of two-stage least squares, plus as much of that of ordinary least squares as
    chance alone would give. So it stays finite when the instruments are irrelevant.
    """
    units, rest = model.units, np.vstack([explained, unexplained])
    chance = ((len(explained) + 3) / units.rows) ** 0.5
    metric = np.vstack([explained, chance * rest])
    if rest.shape[1] == 2:
        frame = measured(metric[:, :-1], metric[:, -1])
    else:  # collinear regressors show in X, but not in the rounding that is left of them here
        null = whiten(units.scale(model.X)).null[model.endogenous]
        base = spanned(np.zeros(len(null)), np.diag(1 / nonzero(lengths(rest.T)[:-1])), null)
        frame = base.within(measured(metric[:, :-1] @ base.basis, metric[:, -1]))
    point = np.append(frame.center, 1.0)
    error, size = float(lengths(rest @ point)), float(sizes @ np.abs(point))
    exact = error <= _EXACT * size
    scale = chance * (INSIDE * size + _SMALLEST_SCALE if exact else error)
    return replace(frame, basis=frame.basis * scale, inverse=frame.inverse / scale), exact


def _is_empty(region: Set) -> bool:
    if region.anchor is not None:
        return False
    return bool(region.reach(np.zeros((1, region.dim)), Limits()).upper[0] == -np.inf)
