"""Whether columns are truly collinear, or seem so because floats have too few digits.

A smooth function of a variable that lies far from zero is a series whose terms fall off quickly:
t² = t₀² + 2t₀s + s². Once a term is lost to rounding, the others seem to span the function. So a
dependence is in doubt if its weakest term is so small that one more would not show. It is then
believed only if it is a plain sum, or holds more closely than rounding can explain.

Each entry was rounded at its size as given, so terms are measured against that size even where
fixed effects have since been taken out.
"""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths
from setgeom.models.labels import LARGEST_WHOLE
from setgeom.solvers.doubled import doubled_product
from setgeom.solvers.linalg import independent, whiten
from setgeom.solvers.tolerance import COLLINEAR, STRICT

_PLAIN = 1e-4
"""A dependence whose terms all exceed this share of the largest needs no closer look."""
_MAJOR = 0.01
"""The share of the largest term from which on a term is a major one."""
_ROUNDED = EPSILON / 4
"""The share of its terms by which rounded entries may miss a true dependence."""
_EXACT = EPSILON / 100
"""A dependence that holds to this share of its terms is closer than rounded entries can be."""
_UNITS = 1e6
"""Columns whose sizes differ by this factor may differ by a power of an offset."""


def dependences(root: Array, sizes: Array) -> tuple[Array, Array]:
    """A basis of the null space with no needless entries, and which of its vectors have weak terms.

    `root` is a root of the design's Gram matrix, and `sizes` are its columns' lengths as given.
    """
    root, used = root / sizes, np.flatnonzero(root.any(axis=0))
    _, values, vectors = np.linalg.svd(root[:, used])
    kept = used[independent(vectors[np.count_nonzero(values > COLLINEAR) :].T)]
    spare = np.setdiff1d(used, kept)
    null = -np.eye(root.shape[1])[:, spare]
    null[kept], terms = _regress(root[:, kept], root[:, spare])
    is_needed = (terms > COLLINEAR) | (np.abs(null[kept]) > _MAJOR)
    for needed in np.unique(is_needed.T, axis=0):
        alike, few = np.flatnonzero((needed == is_needed.T).all(axis=1)), kept[needed]
        weights, pruned = _regress(root[:, few], root[:, spare[alike]])
        fits = lengths((root[:, few] @ weights - root[:, spare[alike]]).T) < 10 * COLLINEAR
        null[np.ix_(kept, alike[fits])] = 0.0
        null[np.ix_(few, alike[fits])] = weights[:, fits]
        terms[np.ix_(needed, alike[fits])] = pruned[:, fits]
    return null / sizes[:, None], np.where(is_needed, terms, 1.0).min(axis=0, initial=1.0) < _PLAIN


def blurred(
    null: Array,
    design: Array,
    given: Array,
    hidden: int = 0,
    project: Callable[[Array], Array] = np.asarray,
) -> Array:
    """The columns of those `dependences` that rounding may have made.

    `project` made the design, whose last `hidden` columns are what it left of dummies. It takes two
    columns other than dummies to make a series.
    """
    found, varies = np.zeros((2, len(null)), dtype=bool)
    named = np.flatnonzero(null[: len(null) - hidden].any(axis=1))
    varies[named] = ~two_valued(given.T[named].T)  # each column is then one run of memory
    for vector in null.T:
        if varies[tied := vector != 0].sum() > 1:
            columns = given[:, tied]
            is_true = _is_true(vector[tied], design[:, tied], columns, varies[tied], project)
            found[tied] |= not (is_true or _lacks_rows(columns))
    return np.flatnonzero(found)


def two_valued(values: Array) -> Array:
    return ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)


def _is_true(
    slopes: Array, design: Array, given: Array, varies: Array, project: Callable[[Array], Array]
) -> bool:
    """Whether to believe that `design @ slopes` is zero."""
    sizes = lengths(given.T)
    weights = np.abs(slopes) * sizes
    pivot, major = int(weights.argmax()), weights > _MAJOR * weights.max()
    others = np.arange(len(weights)) != pivot
    miss = lengths(_residual(design[:, pivot], design[:, others])) / sizes[pivot]
    if miss > STRICT:  # only the rows' weights made it
        return True
    # A series leans on its constant: on an intercept, dummies or fixed effects, or on a column in
    # far smaller units. Small terms beside no such constant are addends, as a duration is.
    leans = lengths(given[:, varies] @ slopes[varies]) > _MAJOR * weights[pivot]
    is_mixed = sizes[major].max() > _UNITS * sizes[major].min()
    others &= major | leans | (varies & is_mixed)
    columns = (design if leans else given) / sizes
    terms = _regress(columns[:, others], columns[:, [pivot]])[1][varies[others]]
    following = terms.min(initial=1.0) ** 2
    if leans:  # the next term can then be measured: it is smaller if the values come in bunches
        largest = int((weights * varies).argmax())
        square = project(_square(given[:, largest] / sizes[largest]))
        following = min(following, lengths(_residual(square, columns[:, others])))
    if following > 100 * max(miss, _ROUNDED if leans else COLLINEAR):
        return True
    # Sums have equal slopes, and means have like ones. So do t², tu and u², but they are huge.
    spread = 1.001 if leans or np.abs(given).max() >= LARGEST_WHOLE else 1 / _MAJOR
    slopes, share = np.abs(slopes[varies]), miss * weights[pivot] / weights.sum()
    if (slopes <= spread * slopes.min(initial=np.inf)).all():
        return bool(share <= _ROUNDED)
    return bool(share <= _EXACT) and not _rests_on_rounding(given, major, project)


def _lacks_rows(columns: Array) -> bool:
    """Whether any numbers in so few distinct rows would be dependent, as in a rare level."""
    return len(np.unique(columns[columns.any(axis=1)], axis=0)) < columns.shape[1]


def _square(column: Array) -> Array:
    """The quadratic term of a column's square about its largest entry. Zeros stay zeros."""
    offset = column[np.abs(column).argmax()]
    return (column != 0) * (column - offset) ** 2 / offset


def _regress(columns: Array, targets: Array) -> tuple[Array, Array]:
    """The coefficients, and the length of what each column adds to the fit of the others."""
    span, triangle = np.linalg.qr(columns)
    weights = np.linalg.solve(triangle, span.T @ targets)
    return weights, np.abs(weights) / lengths(np.linalg.inv(triangle))[:, None]


def _residual(target: Array, columns: Array) -> Array:
    """What independent columns leave of a vector, in doubled precision."""
    span, triangle = np.linalg.qr(columns)
    both, weights, rest = np.column_stack([columns, target]), np.zeros(len(triangle)), target
    for _ in range(3):  # this leaves only the rounding of `weights`, whose product is in the span
        weights -= np.linalg.solve(triangle, rest @ span)
        rest = doubled_product(both, np.append(weights, 1.0)[:, None])[:, 0]
    return rest - span @ (rest @ span)


def _rests_on_rounding(columns: Array, major: Array, project: Callable[[Array], Array]) -> bool:
    """Whether the rank grows when the numbers that luck may have rounded change, equal ones alike.

    Rounding can make a dependence exact: it leaves the squares of a few seconds' timestamps on a
    line. One that comes of dummies, of copies or of numbers with bits to spare survives the change.
    """
    values, places = np.unique(columns, return_inverse=True)
    is_full = (np.abs(values) >= LARGEST_WHOLE) | (values % (64 * np.spacing(values)) != 0)
    nudges = (is_full * np.random.default_rng(0).random(len(values)))[places]
    nudges *= major & [_is_regular(column) for column in columns.T]
    return not whiten(project(columns * (1 + nudges))).null.size if nudges.any() else False


def _is_regular(column: Array) -> bool:
    """Whether the values are few, or lie on a grid whose step is no power of two.

    Others cannot all round onto a line by luck.
    """
    values = np.unique(np.abs(column[column != 0]))
    step = np.gcd.reduce(np.rint(np.diff(values) / np.spacing(values[-1])).astype(np.int64))
    return len(values) < 6 or int(step).bit_count() > 1
