"""The Anderson–Rubin set, which keeps its level however weak the instruments are."""

from dataclasses import dataclass, replace

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.errors import InputError
from setgeom.inference import common
from setgeom.inference import critical as quantile
from setgeom.models.base import Fit
from setgeom.models.iv import IV, residualize
from setgeom.sets.base import Set
from setgeom.sets.hotelling import HotellingSet
from setgeom.sets.quadratic import Quadric
from setgeom.solvers import cones
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame, measured, spanned
from setgeom.solvers.hotelling import Hotelling
from setgeom.solvers.linalg import whiten


@dataclass(frozen=True, eq=False)
class Reduction:
    """An IV model with its controls regressed out. Rows are scaled by their weights' roots.

    For the endogenous coefficients β with coordinates v in `frame`, and w = (v, 1), regress
    y - x'β on the controls. Then `lift @ w` is θ, and `residuals @ w` is the fitted value less the
    outcome. The excluded `instruments` are orthonormal, and so are the controls, `X @ basis`.
    """

    model: IV
    frame: Frame
    lift: Array
    residuals: Array
    instruments: Array
    basis: Array

    def test(self, alpha: float) -> Hotelling:
        """Nψ̄'V̂⁻¹ψ̄ <= c is s'G⁻¹s <= c / (1 + c/N), with the sum s and Gram matrix G of the ψ_i."""
        units, (size, width) = self.model.units, self.shape
        if size - 1 > cones.MAX_DIM:
            raise InputError(
                f"the robust Anderson–Rubin set takes at most {cones.MAX_DIM} endogenous "
                f"regressors, not {size - 1}; do the instruments repeat the exogenous columns of X?"
            )
        scores = np.einsum("ia,ij->iaj", self.residuals, self.instruments).reshape(units.rows, -1)
        scores = scores if units.groups is None else units.groups @ scores
        limit = quantile.hotelling(width, units.count, alpha)
        return Hotelling.of(scores.reshape(-1, size, width), limit / (1 + limit / units.count))

    def classical(self, alpha: float) -> Array:
        """The form of the F test: explained² <= c · unexplained², with c = k F / (n - k)."""
        if self.model.units.clusters is not None:
            raise InputError(
                "the classical Anderson–Rubin set assumes independent rows, so it takes neither "
                "clusters nor absorb; use robust=True"
            )
        count = self.model.units.rows - self.basis.shape[1]
        limit = quantile.hotelling(self.shape[1], count, alpha) / count
        explained = self.instruments.T @ self.residuals
        return (1 + limit) * explained.T @ explained - limit * self.residuals.T @ self.residuals

    @property
    def shape(self) -> tuple[int, int]:
        """The length of w, and the number of excluded instruments."""
        return self.residuals.shape[1], self.instruments.shape[1]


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
    if robust not in (True, False):
        raise InputError(f"robust must be True or False, not {robust!r}")
    reduced = reduction(fit)
    frame, width = reduced.frame, reduced.shape[1]
    names = tuple(fit.names[index] for index in np.flatnonzero(reduced.model.endogenous))
    region: Set
    if not robust:
        region = Quadric.framed(frame, reduced.classical(alpha), names)
    elif width == 1:
        region = Quadric.framed(frame, reduced.test(alpha).form, names)
    else:
        region = HotellingSet(frame, reduced.test(alpha), names)
    rejected = width > frame.rank and _is_empty(region)
    note = f"empty: the over-identifying restrictions are rejected at level {alpha:g}"
    label = "Anderson–Rubin" if robust else "Classical Anderson–Rubin"
    return region.labelled(label, alpha, (note,) if rejected else ())


def reduction(fit: Fit) -> Reduction:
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
    if "reduction" not in fit.cache:
        fit.cache["reduction"] = _reduce(model)
    return fit.cache["reduction"]


def _reduce(model: IV) -> Reduction:
    units, (first, endogenous) = model.units, model.first_stage
    # In whitened instruments the controls are a small matrix, and the rest is what those add.
    controls = model.whitening.inverse @ first[:, ~endogenous]
    inner = whiten(controls).basis
    added = np.linalg.qr(controls @ inner, mode="complete")[0][:, inner.shape[1] :]
    _check_width(model, added.shape[1])
    X, basis = units.scale(model.X), np.zeros((model.dim, inner.shape[1]))
    basis[~endogenous] = inner
    instruments = units.scale(model.Z @ (model.whitening.basis @ added))
    instruments -= X @ (basis @ (basis.T @ (X.T @ instruments)))  # this mends rounding
    given = np.column_stack([X[:, endogenous], -units.scale(model.y)])
    rest, coefficients = residualize(given, X, basis)
    frame, exact = _frame(model, rest, instruments, lengths(given.T))
    change = np.eye(len(frame.center) + 1, frame.rank + 1, frame.rank - len(frame.center))
    change[:-1] = np.column_stack([frame.basis, frame.center])
    lift = -coefficients @ change
    lift[endogenous] = change[:-1]
    residuals = rest @ change
    residuals[:, -1] *= not exact
    return Reduction(model, frame, lift, residuals, instruments, basis)


def _check_width(model: IV, width: int) -> None:
    units = model.units
    if not width:
        raise InputError("the instruments add nothing to the controls, so they identify nothing")
    if units.count <= width:
        raise InputError(
            f"too few {units.noun} for the Anderson–Rubin set with {width} excluded "
            f"instruments: the data has {units.count} and needs at least {width + 1}"
        )


def _frame(model: IV, rest: Array, instruments: Array, sizes: Array) -> tuple[Frame, bool]:
    """Coordinates for β, given the residuals `rest @ (β, 1)`, and whether the fit is exact.

    The metric is that of two-stage least squares, plus as much of that of ordinary least squares as
    chance alone would give. So it stays finite when the instruments are irrelevant.
    """
    units, width = model.units, instruments.shape[1]
    chance = ((width + 3) / units.rows) ** 0.5
    metric = np.vstack([instruments.T @ rest, chance * np.linalg.qr(rest, mode="r")])
    if rest.shape[1] == 2:
        frame = measured(metric[:, :-1], metric[:, -1])
    else:  # collinear regressors show in X, but not in the rounding that is left of them here
        null = whiten(units.scale(model.X)).null[model.endogenous]
        base = spanned(np.zeros(len(null)), np.diag(1 / nonzero(lengths(rest.T)[:-1])), null)
        frame = base.within(measured(metric[:, :-1] @ base.basis, metric[:, -1]))
    point = np.append(frame.center, 1.0)
    error, size = float(lengths(rest @ point)), float(sizes @ np.abs(point))
    exact = error <= 1e-14 * size
    scale = chance * (1e-10 * size + 1e-100 if exact else error)
    return replace(frame, basis=frame.basis * scale, inverse=frame.inverse / scale), exact


def _is_empty(region: Set) -> bool:
    if region.anchor is not None:
        return False
    return bool(region.reach(np.zeros((1, region.dim)), Limits()).upper[0] == -np.inf)
