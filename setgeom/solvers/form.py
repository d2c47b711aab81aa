"""Inequalities in the coordinates of a frame: what the algorithms know of a set."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, TypeAlias

from setgeom.arrays import Array

if TYPE_CHECKING:
    from setgeom.solvers.quadratic.form import Quadratics

Choice: TypeAlias = "tuple[Quadratics, Quadratics]"
"""Two systems, of which a point must satisfy at least one. The first is the likelier."""


class Form(ABC):
    """Only `excess` is required. The rest is None, or False, where it is not known."""

    @abstractmethod
    def excess(self, points: Array) -> Array:
        """The value of each inequality (columns) at each point (rows): at most zero inside."""

    def gradients(self, point: Array) -> Array | None:
        """The Jacobian of `excess` at one point."""
        return None if self.system is None else self.system.gradients(point)

    def crossings(self, points: Array, steps: Array) -> Array | None:
        """Every t at which membership may change on each line point + t * step, padded with NaN."""
        return None if self.system is None else self.system.crossings(points, steps)

    def cell_sides(self, centers: Array, axes: Array) -> Array | None:
        """For each cell center + axes @ (unit cube): 1 if proved inside, -1 if outside, else 0."""
        return None

    def inner(self, point: Array) -> "Quadratics | None":
        """Convex quadratic inequalities that only members satisfy, and are tight at a point."""
        return None if self.system is None else self.system.inner(point)

    def outer(self, point: Array) -> "Quadratics | None":
        """Inequalities that every member satisfies, and are tighter than `enclosure` at a point."""
        return None

    @property
    def is_connected(self) -> bool:
        """Whether the members are proved to form one part, so that no range has a gap."""
        return False

    @property
    def hollow(self) -> "tuple[Form, Form] | None":
        """A solid and a convex hole in it: the members are the solid's, less the hole's inside."""
        return None

    @property
    def system(self) -> "Quadratics | None":
        """The same set as quadratic inequalities."""
        return None

    @property
    def enclosure(self) -> "Quadratics | None":
        """Quadratic inequalities that every member is proved to satisfy."""
        return self.system

    @property
    def choices(self) -> list[Choice]:
        """If there are any, the members are those points of `enclosure` that meet them all."""
        return []

    @property
    def lining(self) -> "Quadratics | None":
        """Quadratic inequalities that only members are proved to satisfy, and nearly all do."""
        return self.system

    @property
    def is_algebraic(self) -> bool:
        """Whether `crossings` is known."""
        return self.system is not None

    @property
    def is_convex(self) -> bool:
        return self.system is not None and bool(self.system.convex.all())

    @property
    def is_cone(self) -> bool:
        """Whether all positive multiples of a member are members, so that there is no scale."""
        return False
