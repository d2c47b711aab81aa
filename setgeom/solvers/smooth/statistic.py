"""Inequalities that are known only by evaluating a statistic of the data."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.envelopes.sums import Inequalities
from setgeom.solvers.form import Form
from setgeom.solvers.frame import Frame


class NearBall(NamedTuple):
    """A convex f with its gradients, a radius that holds {f <= 0}, and the rounding error of f."""

    function: Callable[[Array], tuple[Array, Array]]
    radius: float
    noise: float


class Index(NamedTuple):
    """The `rows` whose products with θ are all that a statistic sees, and its estimate's frame."""

    rows: Array
    estimate: Frame


class Statistic(Form):
    """The θ at which no column of `margins` is positive, in the coordinates of `frame`.

    A θ at which the statistic is undefined counts as outside.
    """

    frame: Frame
    is_rough = False
    """Whether the margins jump."""

    @abstractmethod
    def margins(self, thetas: Array) -> Array:
        """`excess` as a function of θ, with NaN where it is undefined."""

    def slopes(self, theta: Array) -> Array | None:
        """The Jacobian of `margins`, where it is known."""
        return None

    @property
    def seeds(self) -> Array:
        """Some θ that may lie in or near other parts of the set."""
        return np.empty((0, len(self.frame.center)))

    @property
    def is_band(self) -> bool:
        """Whether the set is too open to be worth a survey before it is met with another."""
        return False

    def require_defined(self, thetas: Array) -> None:  # noqa: B027
        """Raise the error that says where a user's function fails, if it does at any θ."""

    @property
    def index(self) -> Index | None:
        """What a search for rays goes by, if `limit_margin` is known."""
        return None

    def limit_margin(self, base: Array, ray: Array) -> float:
        """The limit of the largest margin at base + t * ray as t grows, or inf if it is unknown."""
        return np.inf

    @property
    def near_ball(self) -> NearBall | None:
        return None

    @property
    def sums(self) -> Inequalities | None:
        """The same inequalities in the frame's coordinates, if their terms can be bounded."""
        return None

    def implies(self, other: Form | None) -> bool:
        """Whether another statistic is known, by its formula, to accept all that this one does."""
        return False

    def excess_at(self, thetas: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.fmin(self.margins(thetas), np.inf)

    def excess(self, points: Array) -> Array:
        return self.excess_at(self.frame.outward(points))

    def cell_sides(self, centers: Array, axes: Array) -> Array | None:
        if self.sums is None:
            return None
        return self.sums.cell_sides(centers, axes, self.excess(centers).max(axis=1) <= 0)

    def gradients(self, point: Array) -> Array | None:
        slopes = self.slopes(self.frame.outward(point))
        return None if slopes is None else slopes @ self.frame.basis


class Joint(Statistic):
    """Several statistics at once, which are unbounded along any ray that they share."""

    def __init__(self, frame: Frame, parts: Sequence[Statistic]) -> None:
        self.frame, self.parts = frame, parts
        self.is_rough = any(part.is_rough for part in parts)

    def margins(self, thetas: Array) -> Array:
        return np.hstack([part.margins(thetas) for part in self.parts])

    def require_defined(self, thetas: Array) -> None:
        for part in self.parts:
            part.require_defined(thetas)

    @property
    def index(self) -> Index | None:
        indices = [part.index for part in self.parts]
        return indices[0] if all(indices) else None

    def limit_margin(self, base: Array, ray: Array) -> float:
        return float(np.max([part.limit_margin(base, ray) for part in self.parts]))


class Slabs(Statistic):
    """Smooth slabs |level| <= spread. Of k slabs, row i of a batch has slab i mod k."""

    @property
    def is_band(self) -> bool:
        return self.excess_at(self.frame.center[None]).shape[1] < 2 * self.frame.rank

    @abstractmethod
    def expand(self, rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        """For each row at its own point: the level, the spread, and their two gradients."""

    @property
    @abstractmethod
    def leads(self) -> Array:
        """Directions in which the slabs are likely to bend most."""
