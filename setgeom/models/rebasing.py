"""The rounding of a regression's fit, and the change of coefficients that removes most of it.

With θ = Tφ, the model with the design XT is the same model, whatever the invertible T. So T need
not be accurate. Only XT must be, and that product is taken in doubled precision.
"""

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero
from setgeom.solvers.doubled import doubled_product
from setgeom.solvers.linalg import independent, whiten
from setgeom.solvers.tolerance import INSIDE

_INFLATED = 100.0
"""A column is replaced if the others inflate its standard error by this factor."""


def fitting_error(rows: int, condition: float, size: float, residual: float) -> float:
    """How far rounding in a fit may move a set, in units of two standard errors.

    Each product with X errs as if its entries had a relative error u = ε/2. To first order the
    fitted values then move by u (κ |r| + size), for the condition number κ, the residuals r and
    size >= ||X| |θ||, while a standard error of theirs is about |r| / √n. No set's frame is smaller
    than two. An exact fit has no width to compare `size` with, and an ordinary fit gets zero.
    """
    growth = EPSILON * (condition + (size / residual if residual else 0.0))
    return growth / 4 * rows**0.5 if growth > INSIDE else 0.0


def straightening(design: Array, precedence: Array) -> Array:
    """A T that takes from each nearly collinear column its regression on such columns before it.

    Columns go in the order of their `precedence`. T is triangular in that order, with ones on the
    diagonal, except that it drops the columns that the others span.
    """
    factors = whiten(design)
    root = factors.inverse  # a small matrix with the design's angles
    kept = independent(factors.null * nonzero(lengths(root.T))[:, None])
    kept = kept[np.argsort(precedence[kept], kind="stable")]
    inflation = lengths(whiten(root[:, kept]).basis) * lengths(root[:, kept].T)
    tangled, change = kept[inflation > _INFLATED], np.zeros((design.shape[1],) * 2)
    change[kept, kept] = 1.0
    triangle = np.linalg.qr(root[:, tangled], mode="r")
    change[np.ix_(tangled, tangled)] = np.linalg.inv(triangle / np.diagonal(triangle)[:, None])
    return change


def changed(rows: Array, change: Array, anchors: Array | None = None) -> Array:
    """`rows @ change` to the last digit, for a `straightening`.

    With `anchors`, the columns that it mixes are taken relative to their values in those rows.
    """
    mixed = np.count_nonzero(change, axis=0) > 1
    used = np.count_nonzero(change[:, mixed], axis=1) > 0
    left, right, result = rows[:, used], change[np.ix_(used, mixed)], rows * change.diagonal()
    if anchors is not None:
        left, right = np.hstack([left, left[anchors]]), np.vstack([right, -right])
    result[:, mixed] = doubled_product(left, right)
    return result
