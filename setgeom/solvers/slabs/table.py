"""Slabs before they have coordinates, and a ball or cube that they cut."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers import cells
from setgeom.solvers.bodies import Ball, Body
from setgeom.solvers.form import Choice, Form
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.smooth.statistic import Statistic


class Faces(ABC):
    """Slabs on θ, one for each of some combinations of moments."""

    free: Array
    """Moves, as columns, that change no slab."""
    batch: int
    """How many slabs may be given coordinates at once, which keeps memory in bounds."""
    is_square = False
    """Whether each slab is nearly square to the direction in which it will be measured."""

    @abstractmethod
    def __getitem__(self, chosen: Any) -> Self:
        """Some of the slabs."""

    @abstractmethod
    def seen(self, frame: Frame) -> Form:
        """The slabs in the coordinates of a frame."""

    @abstractmethod
    def alone(self) -> tuple[Frame, Form] | Statistic:
        """The set where all the slabs meet, in a frame of its own."""

    def suits(self, body: Body) -> bool:
        """Whether there is a route for a table of these slabs in that body."""
        return body.is_bounded


@dataclass(frozen=True, eq=False)
class Cut(Form):
    """The members of a body that lie in every one of some slabs."""

    body: Body
    slabs: Form
    is_square: bool = False
    """As for `Faces`. It picks an algorithm, and bears on no proof."""
    is_single: bool = False
    """Whether there is known to be one slab, so that every direction is paired with it."""

    def excess(self, points: Array) -> Array:
        return np.hstack([self.body.excess(points), self.slabs.excess(points)])

    def gradients(self, point: Array) -> Array | None:
        slopes = self.slabs.gradients(point)
        return None if slopes is None else np.vstack([self.body.system.gradients(point), slopes])

    def crossings(self, points: Array, steps: Array) -> Array | None:
        found = self.slabs.crossings(points, steps)
        if found is None:
            return None
        return np.hstack([self.body.system.crossings(points, steps), found])

    def cell_sides(self, centers: Array, axes: Array) -> Array | None:
        found = self.slabs.cell_sides(centers, axes)
        if found is None:
            return None
        return np.minimum(cells.sides(self.body.system, centers, axes), found)

    def inner(self, point: Array) -> Quadratics | None:
        slabs = self.slabs.inner(point)
        return slabs and Quadratics.joined([self.body.system, slabs])

    @cached_property
    def system(self) -> Quadratics | None:
        return self.slabs.system and self.enclosure

    @cached_property
    def enclosure(self) -> Quadratics:
        slabs = self.slabs.enclosure
        if slabs is None and isinstance(self.slabs, Scores) and isinstance(self.body, Ball):
            slabs = self.slabs.planes()
        return Quadratics.joined([self.body.system, *([slabs] if slabs else [])])

    @property
    def choices(self) -> list[Choice]:
        return self.slabs.choices

    @property
    def is_algebraic(self) -> bool:
        return self.slabs.is_algebraic

    @property
    def is_convex(self) -> bool:
        return self.slabs.is_convex
