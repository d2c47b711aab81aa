"""Translation between cvxpy's constraints and `Cones`."""

import warnings
from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, require_finite
from setgeom.errors import InputError
from setgeom.solvers.conic.cones import Block, Bowl, Exponential, Lorentz, Power, Semidefinite
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame

MAX_ENTRIES = 10**7
"""The most rows times variables that a conic form may have, as it is held in dense arrays."""

_REDUCING = "symmetric", "PSD", "NSD", "diag", "sparsity"
"""The attributes for which cvxpy keeps fewer columns than the variable has entries."""


def read(variable: Any, constraints: list[Any]) -> tuple[Cones, Array]:
    """The cones, and the equalities on (u, 1), that constraints put on a variable."""
    import cvxpy as cp

    from setgeom.solvers.conic.atoms import faithful  # which loads cvxpy too

    given = faithful(constraints)
    flat = cp.vec(variable, order="C")
    if any(variable.attributes[name] for name in _REDUCING):
        given.append(flat == (flat := cp.Variable(variable.size)))
    tags = np.arange(1.0, variable.size + 1)  # the objective shows which columns are the set's
    if any(v.is_complex() for c in [flat, *given] for v in c.variables()):
        raise InputError("the variables of a convex set must be real, not complex")
    problem = cp.Problem(cp.Minimize(tags @ flat), given)
    if problem.is_mixed_integer():
        raise InputError("the variables of a convex set cannot be integer or boolean")
    try:
        with warnings.catch_warnings():  # cvxpy remarks on its own workings, and on exact fractions
            warnings.filterwarnings("ignore", ".*(being approximated|SCIPY backend|value_sparse)")
            data = problem.get_problem_data(cp.CLARABEL, ignore_dpp=True)[0]
    except (ValueError, NotImplementedError, cp.SolverError, cp.error.ParameterError) as error:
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
    curved += [Power(next(pieces), np.divide(weights, sum(weights))) for weights in powers]
    for part in (equalities, rows, *(block.matrix for block in curved)):
        require_finite(part, "a constraint")
    return Cones(variable.size, rows, tuple(curved)), equalities


def finite_rows(rows: Array) -> Array:
    """Drop the rows (a, b) of a'u + b >= 0 whose b is inf. Those whose b is -inf become 0 >= 1."""
    never = -np.eye(1, rows.shape[1], rows.shape[1] - 1)
    return np.where(rows[:, -1:] == -np.inf, never, rows)[rows[:, -1] != np.inf]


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
        block = block.conic() if isinstance(block, Power) else block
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
            case Power() if len(block.weights) == 2:
                written.append(cp.PowCone3D(slack[0], slack[1], slack[2], block.weights[0]))
            case Power():
                written.append(cp.PowConeND(slack[:-1], slack[-1], block.weights))
            case Semidefinite():
                shape = block.order, block.order
                written.append(cp.reshape(block.unpacking.T @ slack, shape, order="C") >> 0)
            case _:
                written.append(slack >= 0)
    return written
