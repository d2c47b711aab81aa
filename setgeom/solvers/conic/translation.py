"""Translation between cvxpy's constraints and `Cones`."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, require_finite
from setgeom.errors import InputError
from setgeom.solvers.conic.cones import Block, Bowl, Exponential, Lorentz, Power, Semidefinite
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame

MAX_ENTRIES = 10**7
"""The most rows times variables that a conic form may have, as it is held in dense arrays."""

_REFUSED = "integer", "boolean", "complex", "imag", "hermitian", "diag", "sparsity"


def read(variable: Any, constraints: list[Any]) -> tuple[Cones, Array]:
    """The cones, and the equalities on (u, 1), that constraints put on a variable."""
    import cvxpy as cp

    special = [name for name in _REFUSED if variable.attributes.get(name)]
    if special:
        raise InputError(f"a convex set's variable cannot have the attribute {special[0]!r}")
    flat = cp.Variable(variable.size)  # a stand-in with no attributes keeps its own columns
    stand_in = cp.reshape(flat, variable.shape, order="C")
    given = [_frozen(c, variable, stand_in) for c in [*constraints, *variable.domain]]
    if variable.ndim == 2 and variable.is_symmetric():
        given.append(stand_in == stand_in.T)
    tags = np.arange(1.0, variable.size + 1)
    problem = cp.Problem(cp.Minimize(tags @ flat), given)
    if any(c.is_complex() for c in problem.variables()) or problem.is_mixed_integer():
        raise InputError("the variables of a convex set must be real, and not integer or boolean")
    for constraint, copy in zip(constraints, given, strict=False):
        if not copy.is_dcp():
            raise InputError(
                f"cvxpy's rules do not show this constraint to be convex: {constraint}"
            )
    try:
        with warnings.catch_warnings():  # cvxpy warns even of an approximation that is exact
            warnings.filterwarnings("ignore", r".*being approximated.*error: 0\.00e\+00")
            data = problem.get_problem_data(cp.CLARABEL)[0]
    except (ValueError, cp.SolverError) as error:
        raise InputError(f"cvxpy cannot put these constraints in conic form: {error}") from None
    if np.prod(shape := data["A"].shape) > MAX_ENTRIES:
        raise InputError(
            f"the constraints expand to {shape[0]} rows in {shape[1]} variables, past the limit "
            f"of {MAX_ENTRIES:,} entries; try LevelSet(..., convex=True) with a Jacobian"
        )
    order = np.argsort(np.where(data["c"] > 0, data["c"], np.inf), kind="stable")
    matrix, sizes = np.column_stack([-data["A"].toarray()[:, order], data["b"]]), data["dims"]
    powers = [[share, 1 - share] for share in sizes.p3d] + list(getattr(sizes, "pnd", []))
    counts = [sizes.zero, sizes.nonneg, *sizes.soc, *(n * (n + 1) // 2 for n in sizes.psd)]
    counts += [3] * sizes.exp + [len(weights) + 1 for weights in powers]
    pieces = iter(np.split(matrix, np.cumsum(counts)))
    equalities, rows = next(pieces), finite_rows(next(pieces))
    curved: list[Block] = [Lorentz(next(pieces)) for _ in sizes.soc]
    curved += [Semidefinite(next(pieces)) for _ in sizes.psd]
    curved += [Exponential(next(pieces)) for _ in range(sizes.exp)]
    curved += [Power(next(pieces), np.array(weights, dtype=float)) for weights in powers]
    for part in (equalities, rows, *(block.matrix for block in curved)):
        require_finite(part, "a constraint")
    return Cones(variable.size, rows, tuple(curved)), equalities


def finite_rows(rows: Array) -> Array:
    """Drop the rows (a, b) of a'u + b >= 0 whose b is inf. Those whose b is -inf become 0 >= 1."""
    never = -np.eye(1, rows.shape[1], rows.shape[1] - 1)
    return np.where(rows[:, -1:] == -np.inf, never, rows)[rows[:, -1] != np.inf]


def _frozen(node: Any, variable: Any, stand_in: Any) -> Any:
    """A copy of an expression or constraint, with each Parameter at its present value."""
    import cvxpy as cp

    if isinstance(node, list):
        return [_frozen(item, variable, stand_in) for item in node]
    if isinstance(node, cp.Parameter):
        if node.value is None:
            raise InputError(f"the parameter {node.name()} has no value")
        return cp.Constant(deepcopy(node.value))
    if not node.args:
        return stand_in if node is variable else node
    arguments = _frozen(list(node.args), variable, stand_in)
    if isinstance(node, cp.atoms.QuadForm) and arguments[1].is_constant():
        # cvxpy drops the small eigenvalues of the matrix, so take the units out of it first.
        square = arguments[1].value
        square = square.toarray() if hasattr(square, "toarray") else np.atleast_2d(square)
        scale = nonzero(np.sqrt(np.abs(square.diagonal())))
        vector = cp.multiply(scale, cp.vec(arguments[0], order="C"))
        return cp.quad_form(vector, square / np.outer(scale, scale))
    return node.copy(arguments)


def write(variable: Any, frame: Frame, cones: Cones) -> list[Any]:
    """cvxpy constraints that keep an expression in the set that cones describe in a frame."""
    import cvxpy as cp

    dim = len(frame.center)
    if not isinstance(variable, cp.Expression) or variable.size != dim:
        raise InputError(f"constraints need a cvxpy variable or expression with {dim} entries")
    shift = cp.vec(variable, order="C") - frame.center
    if frame.void:
        return [shift[0] >= 1, shift[0] <= -1]
    normals = frame.normals / nonzero(lengths(frame.normals))[:, None]
    written = [normals @ shift == 0] if len(normals) else []
    hidden = cp.Variable(cones.hidden) if cones.hidden else None
    for block in cones.normalized().blocks[not len(cones.normalized().rows) :]:
        slack = block.matrix[:, : cones.dim] @ frame.inverse @ shift + block.matrix[:, -1]
        slack += 0 if hidden is None else block.matrix[:, cones.dim : -1] @ hidden
        match block:
            case Bowl() if not block.matrix[0, :-1].any() and block.matrix[0, -1] >= 0:
                written.append(cp.norm(slack[1:]) <= block.matrix[0, -1] ** 0.5)
            case Bowl():
                written.append(cp.sum_squares(slack[1:]) <= slack[0])
            case Lorentz():
                written.append(cp.norm(slack[1:]) <= slack[0])
            case Exponential():
                written.append(cp.ExpCone(slack[0], slack[1], slack[2]))
            case Power():
                written.append(cp.PowConeND(slack[:-1], slack[-1], block.weights))
            case Semidefinite():
                shape = block.order, block.order
                written.append(cp.reshape(block.unpacking.T @ slack, shape, order="C") >> 0)
            case _:
                written.append(slack >= 0)
    return written
