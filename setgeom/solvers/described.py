"""What a model hands over, from which a set is built."""

from typing import TypeAlias

from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame
from setgeom.solvers.radial.whitening import LossTest
from setgeom.solvers.smooth.statistic import Statistic

Described: TypeAlias = tuple[Frame, Form] | Statistic | LossTest
"""A form with its frame, or one that finds its own."""
