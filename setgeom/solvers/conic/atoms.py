"""Constraints on which cvxpy's conic form is exact. It relaxes some atoms, and rounds others."""

from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.geo_mean import GeoMean
from cvxpy.atoms.pnorm import Pnorm
from scipy.sparse import issparse

from setgeom.arrays import Array, nonzero, require_finite
from setgeom.errors import InputError
from setgeom.solvers.tolerance import CANCELLED, roundoff

_QUADRATURES = "RelEntrConeQuad", "OpRelEntrConeQuad", "PowCone3DApprox"
_STAND_INS = "log_normcdf", "loggamma"
"""Functions for which cvxpy returns another function's expression, with no name to know it by."""


def faithful(constraints: list[Any]) -> list[Any]:
    """Copies of constraints that mean the same in conic form, with their atoms' domains."""
    copies: list[Any] = []
    for constraint in constraints:
        needed: list[Any] = []
        copy = _rewritten(constraint, needed)
        _refuse_inexact(copy)
        if not all(part.is_dcp() for part in [copy, *needed]):
            what = "the domain of this constraint" if copy.is_dcp() else "this constraint"
            raise InputError(f"cvxpy's rules do not show {what} to be convex: {constraint}")
        copies += [copy, *needed]
    return copies


def _rewritten(node: Any, needed: list[Any]) -> Any:
    """A copy with Parameters at their present values. `needed` gains what cvxpy would leave out."""
    if isinstance(node, list):
        return [_rewritten(item, needed) for item in node]
    if isinstance(node, cp.Parameter):
        if node.value is None:
            raise InputError(f"the parameter {node.name()} has no value")
        return cp.Constant(deepcopy(node.value))
    if not getattr(node, "args", None):
        return node
    first, *rest = arguments = _rewritten(list(node.args), needed)
    if isinstance(node, cp.atoms.QuadForm) and rest[0].is_constant() and rest[0].is_real():
        return _squares(first, rest[0].value)
    copy = node.copy(arguments)
    if isinstance(node, Power) and isinstance(node.p, cp.Parameter):
        copy = cp.power(first, float(_rewritten(node.p, needed).value))
    for kind in (Power, Pnorm, GeoMean):  # their subclasses round the exponents to fractions
        if isinstance(copy, kind) and _is_rounded(copy):
            copy = kind(first, *copy.get_data())
    exponent = float(copy.p.value) if isinstance(copy, Power) else 1.0
    one_sided = exponent > 1 and np.log2(exponent) % 1  # cvxpy's rule, as in x³ and unlike x⁴
    if (one_sided or isinstance(copy, GeoMean) and len(copy.w) == 1) and not first.is_nonneg():
        needed += copy._domain()
    if isinstance(copy, cp.tr_inv) and not first.is_symmetric():
        needed.append(first == first.T)
    return copy


def _is_rounded(atom: Any) -> bool:
    return bool(getattr(atom, "approx_error", 0) > roundoff(16))


def _squares(vector: Any, matrix: Any) -> Any:
    """A quadratic form as a sum of squares, as cvxpy would drop its small eigenvalues."""
    matrix = np.atleast_2d(matrix.toarray() if issparse(matrix) else matrix)
    require_finite(matrix, "the matrix of a quad_form")
    scale = nonzero(np.sqrt(np.abs(matrix.diagonal())))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / np.outer(2 * scale, scale))
    top = values[np.abs(values).argmax()] or 1.0
    kept = values / top > roundoff(4 * len(values))
    roots = (vectors * np.sqrt(np.abs(values) * kept)).T * scale
    squares = cp.sum_squares(roots[kept | ~kept.any()] @ cp.vec(vector, order="C"))
    if (values / top).min() < -CANCELLED and not vector.is_constant():
        raise InputError("a quad_form with an indefinite matrix is not convex")
    return cp.quad_form(vector, matrix) if vector.is_constant() else np.sign(top) * squares


def _refuse_inexact(constraint: Any) -> None:
    nodes = list(_nodes(constraint))
    if any(isinstance(node, cp.FiniteSet) for node in nodes):
        raise InputError("FiniteSet is an integer constraint, which a convex set cannot have")
    inexact = [
        type(node).__name__
        for node in nodes
        if type(node).__name__ in _QUADRATURES
        or getattr(node, "quad_approx", None)
        or _is_rounded(node)
    ]
    numbers = _numbers(constraint)
    inexact += [name for name in _STAND_INS if np.isin(_signature(name), numbers).all()]
    if inexact:
        raise InputError(
            f"cvxpy only approximates {inexact[0]}, so its answers would be for another set; "
            "use LevelSet(..., convex=True) with the function itself"
        )


def _nodes(node: Any) -> Iterator[Any]:
    """All of a tree, with what `perspective` and `suppfunc` keep beside their arguments."""
    yield node
    kept = [getattr(node, "f", None), *getattr(getattr(node, "_parent", None), "constraints", [])]
    for child in [*(node if isinstance(node, list) else getattr(node, "args", [])), *kept]:
        if child is not None:
            yield from _nodes(child)


@cache
def _signature(name: str) -> Array:
    """The constants in the expression that one of cvxpy's functions returns."""
    return np.unique(_numbers(getattr(cp, name)(cp.Variable())))


def _numbers(tree: Any) -> Array:
    values: list[Any] = [node.value for node in _nodes(tree) if isinstance(node, cp.Constant)]
    return np.concatenate([[], *(np.ravel(v.data if issparse(v) else v) for v in values)])
