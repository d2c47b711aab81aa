"""The base of the confidence sets that are known only by evaluating a statistic of the data."""

from abc import abstractmethod
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, lengths, unit
from setgeom.errors import InputError
from setgeom.inference.common import rescaled
from setgeom.inference.rays import Hunt
from setgeom.models.base import Model
from setgeom.models.glm import GLM
from setgeom.models.supplied import Custom
from setgeom.sets.base import Intersection, Set
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.smooth import restarts

Curved: TypeAlias = GLM | Custom
"""The models whose moments are not linear in θ."""


class Statistic(Set):
    """The θ at which no column of `margins` is positive.

    A search treats a θ at which the user's function is undefined as outside. It is an error to ask
    about such a point, and to find that such points cut the set short.
    """

    has_open_rays = True  # a hunt's limits are strict, and continuous in the ray's base

    def __init__(self, model: Model) -> None:
        assert isinstance(model, Curved)
        super().__init__(model.dim, model.names)
        self.model = model

    @abstractmethod
    def margins(self, points: Array) -> Array:
        """`excess`, with NaN where it is undefined."""

    def limit_margin(self, model: GLM, base: Array, ray: Array) -> float:
        """The limit of the largest margin at base + t * ray as t grows, or inf if it is unknown."""
        return np.inf

    def excess(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            margins = self.margins(points)
        return np.where(np.isnan(margins), np.inf, margins)

    def contains(self, x: Any) -> Any:
        inside = super().contains(x)
        require_defined(self.model, naming.points(x, self.names, self.dim)[0][~np.ravel(inside)])
        return inside

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        return explore(self, directions)

    def __and__(self, other: Set) -> Set:
        return (
            Joint([self, other]) if isinstance(other, Statistic | Joint) else super().__and__(other)
        )


class Joint(Intersection):
    """An intersection of statistics, which is unbounded along any ray that they share."""

    def __init__(self, parts: list[Set]) -> None:
        super().__init__(parts)
        self.has_open_rays = all(isinstance(part, Statistic) for part in self.parts)

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        if any(part.is_convex for part in self.parts):
            return super().reach(directions, limits)
        return explore(self, directions)


def explore(region: Set, directions: Array) -> Bounds:
    """Local search on a statistic, or an intersection with one, and a hunt for rays of escape."""
    parts = region.parts if isinstance(region, Intersection) else (region,)
    model = next(part.model for part in parts if isinstance(part, Statistic))
    limits = [s.limit_margin for s in parts if isinstance(s, Statistic) and s.model is model]
    bounds, hunt = Bounds.unknown(*directions.shape), None
    if isinstance(model, GLM) and model.family.means is not None and len(limits) == len(parts):
        hunt = Hunt(model, limits, region.frame, directions, bounds)
        hunt.from_estimate()
    if (rows := np.flatnonzero(bounds.lower < np.inf)).size:
        search = restarts.maximize_rough if model.is_rough else restarts.maximize
        found = region.frame.reach(directions[rows], partial(search, region._region()))
        bounds.improve(found, rows)
    if hunt is not None:
        hunt.from_witnesses()
    require_defined(model, nudged(region.frame, directions, bounds))
    return bounds


def require_defined(model: Model, points: Array) -> None:
    """Raise the error that says where a user's function fails, if it does at any of the points."""
    if isinstance(model, Custom):
        for point in points:
            model.require_defined(point)


def nudged(frame: Frame, directions: Array, bounds: Bounds) -> Array:
    """The points just beyond the witnesses, except where distance alone may cause overflow."""
    beyond = bounds.points + 1e-3 * unit(directions @ frame.basis) @ frame.basis.T
    return beyond[lengths(frame.inward(beyond)) < 20]


def ball_frame(model: Model, radius: float, pilot: Array | None = None) -> Frame:
    """A round frame that reaches about `radius` standard errors from the estimate, past `pilot`."""
    solution = model.solution
    frame = solution.frame
    try:
        scores = model.scores(frame.center, solution.dual)
        error = float(np.linalg.norm(scores)) / len(scores) / max(frame.rank, 1) ** 0.5
    except InputError:  # an estimate at the edge of a density's support has no scores
        error = 1.0
    distance = 0.0 if pilot is None else float(lengths(frame.inward(pilot)))
    return rescaled(frame, radius * error + distance or 1.0)


def ratios(top: Array, bottom: Array) -> Array:
    """The quotient, in which 0/0 is 0: a statistic written without division then holds."""
    return np.where(top == 0, 0.0, top / bottom)
