"""The set for each kind of form that a model hands over."""

import numpy as np

from setgeom.names import Names
from setgeom.sets.base import Set
from setgeom.sets.losses import LossEllipsoid, Quartic
from setgeom.sets.parallelotope import Parallelotope
from setgeom.sets.partial import StatisticSet
from setgeom.sets.radial import RadialSet
from setgeom.sets.shape import Shape
from setgeom.solvers.bodies import Cube
from setgeom.solvers.described import Described
from setgeom.solvers.radial.form import Radial
from setgeom.solvers.radial.whitening import LossTest
from setgeom.solvers.smooth.statistic import Statistic


def build(described: Described, names: Names | None) -> Set:
    match described:
        case Statistic():
            return StatisticSet(described, names)
        case LossTest():
            plain = not (described.critical or np.count_nonzero(described.penalty))
            return (LossEllipsoid if plain else Quartic)(described, names)
        case frame, Cube() as cube:
            return Parallelotope(frame, names, cube.one_sided)
        case frame, Radial() as radial:
            return RadialSet(frame, radial, names)
    return Shape(*described, names)
