"""The choice of algorithm for a quadratic system."""

from setgeom.arrays import Array
from setgeom.solvers import members
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.branch import Search
from setgeom.solvers.quadratics import Quadratics
from setgeom.solvers.quadric import canonical


def maximize(system: Quadratics, directions: Array, limits: Limits) -> Bounds:
    """The support function along unit directions, by a closed form or else by duality."""
    if not system.dim:
        holds = members.feasible(system, directions[:1]).all()
        return Bounds.solved(directions, directions) if holds else Bounds.empty(*directions.shape)
    if len(system.forms) == 1 and not len(system.rows):
        shape = canonical(system.forms[0])
        return shape.frame.reach(directions, shape.maximize)
    return Search(system, limits).maximize(directions)
