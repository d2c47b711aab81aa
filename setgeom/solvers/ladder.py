"""The choice of algorithm for a support function, for a set given in its own frame."""

from collections.abc import Callable

from setgeom.arrays import Array
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import Program
from setgeom.solvers.quadratic import witnesses
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.smooth import cuts


def maximize(
    system: Quadratics | None,
    cones: Cones | None,
    mixture: Callable[[], cuts.Mixture],
    directions: Array,
    limits: Limits,
) -> Bounds:
    """Bound the support function along unit directions, by the first rung that applies.

    `system` and `cones` each describe the set exactly, where they are not None.
    """
    # Closed forms: a point, and one quadric.
    if system is not None and not system.dim:
        holds = witnesses.feasible(system, directions[:1]).all()
        return Bounds.solved(directions, directions) if holds else Bounds.empty(*directions.shape)
    if system is not None and len(system.forms) == 1 and not len(system.rows):
        shape = canonical(system.forms[0], whitened=True)
        return shape.frame.reach(directions, shape.maximize)
    # Quadratic duality, with branching, where some inequality is not convex.
    if system is not None and cones is None:
        return Search(cuts.boxed(system), limits).maximize(directions)
    # Conic duality, for convex sets.
    if cones is not None:
        return Program(cones).maximize(directions, limits.rtol)
    # Local search, with whatever proof the set's convex and quadratic parts allow.
    return cuts.maximize(mixture(), directions, limits)
