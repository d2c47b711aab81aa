"""The rounding of a regression's fit, and the change of coefficients that removes most of it.

With θ = Tφ, the model with the design XT is the same model, whatever the invertible T. So T need
not be accurate. Only XT must be, and that product is taken in doubled precision.
"""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero
from setgeom.models.labels import LARGEST_WHOLE
from setgeom.solvers.doubled import doubled_product
from setgeom.solvers.linalg import Whitening, independent, whiten
from setgeom.solvers.tolerance import COLLINEAR, INSIDE

_INFLATED = 100.0
"""A column is replaced if the others inflate its standard error by this factor."""
_BLURRED = 0.1 * COLLINEAR**-0.5
"""The condition number from which on one more power of a variable may pass for collinear."""
_INVOLVED = 0.01
"""The weight from which on a column takes part in a dependence of length one."""
_EXACT = EPSILON / 100
"""A dependence that holds to this share of its terms is closer than rounded entries can be."""


def fitting_error(rows: int, condition: float, size: float, residual: float) -> float:
    """How far rounding in a fit may move a set, in units of two standard errors.

    Each product with X errs as if its entries had a relative error u = ε/2. To first order the
    fitted values then move by u (κ |r| + size), for the condition number κ, the residuals r and
    size >= ||X| |θ||, while a standard error of theirs is about |r| / √n. No set's frame is smaller
    than two. An exact fit has no width to compare `size` with, and an ordinary fit gets zero.
    """
    growth = EPSILON * (condition + (size / residual if residual else 0.0))
    return growth / 4 * rows**0.5 if growth > INSIDE else 0.0


def blurred(design: Array, factors: Whitening, shrinkage: Array | float) -> Array:
    """The columns that may seem collinear only because floats have too few digits.

    A true dependence is exact, or else the other columns in it are well apart. The powers of a raw
    year instead lose digits one after another, until the last has none left. Entries were
    rounded at their size as given, which fixed effects have divided by each column's `shrinkage`.
    """
    is_shrunk = np.count_nonzero(shrinkage > 1)
    if is_shrunk:  # what is left of a column may be that rounding alone
        root = factors.inverse / nonzero(lengths(factors.inverse.T) * shrinkage)
        _, values, directions = np.linalg.svd(root, full_matrices=False)
        lost = np.flatnonzero(np.linalg.norm(directions[values < COLLINEAR], axis=0) > _INVOLVED)
        values = np.linalg.svd(root[:, lost], compute_uv=False)
        if ((values >= COLLINEAR) & (values < 1 / _BLURRED)).any():
            return lost
    tied = np.flatnonzero(factors.null.any(axis=1))
    if not tied.size or whiten(factors.inverse[:, tied]).condition < _BLURRED:
        return tied[:0]
    part = whiten(columns := design[:, tied])
    null, span = part.null, columns @ part.basis
    for _ in range(3):  # this leaves only the rounding of `null`, whose product is in the span
        null = null - part.basis @ (span.T @ doubled_product(columns, null))
    rest = doubled_product(columns, null)
    rest -= span @ (span.T @ rest)
    sizes = (lengths(design.T) * shrinkage)[tied]
    is_exact = lengths(rest.T) <= _EXACT * sizes @ np.abs(null)
    is_true = is_exact.all() and (is_shrunk or not _rests_on_rounding(columns))
    return tied[:0] if is_true else tied


def blurred_as_given(
    given: Array, free: Array, shrinkage: Array, project: Callable[[Array], Array]
) -> Array:
    """The columns that rounding made collinear before `project` took fixed effects out of them.

    Those all lie far from zero, and their dependence leans on the effects, as t² = 2t₀t - t₀² does.
    A change of unit or of time zone does not.
    """
    tied = np.flatnonzero(free.any(axis=1) & (shrinkage > _BLURRED))
    if not tied.size:
        return tied
    null = whiten(project(columns := given[:, tied])).null
    leans = lengths((columns @ null).T) > _INVOLVED * lengths(columns.T) @ np.abs(null)
    return tied if leans.any() and _rests_on_rounding(columns, project) else tied[:0]


def _rests_on_rounding(columns: Array, project: Callable[[Array], Array] = np.asarray) -> bool:
    """Whether the rank grows when the numbers that may have been rounded change, equal ones alike.

    Rounding can make a dependence exact: it leaves the squares of a few seconds' timestamps on a
    line. One that comes of dummies, of copies or of numbers with bits to spare survives the change.
    """
    values, places = np.unique(columns, return_inverse=True)
    is_full = (np.abs(values) >= LARGEST_WHOLE) | (values % (4 * np.spacing(values)) != 0)
    nudges = is_full * np.random.default_rng(0).random(len(values))
    before, after = (whiten(project(each)) for each in (columns, columns * (1 + nudges[places])))
    return after.null.size < before.null.size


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
