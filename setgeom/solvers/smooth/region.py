"""A set known only by evaluating it, and the single moves that find its members."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero, unit
from setgeom.solvers import differences, lines
from setgeom.solvers.bounds import Limits
from setgeom.solvers.form import Form
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.objective import Linear, Objective
from setgeom.solvers.tolerance import FEASIBLE

if TYPE_CHECKING:
    from setgeom.solvers.smooth.survey import Survey

FAR = 1e6
"""A member this far out, in a frame's coordinates, means that the search has run away."""
HORIZON = 1e12
"""No search goes further out."""
CLOSE = 1e-6
"""A climb that ends this near the set has converged."""

_MERGED = 0.03
"""How near a known peak a climb stops. Near the origin, where a set may be pinched, it is less."""
_WALL = 1e8
"""What stands in for an infinite excess, so that a line search can back away from it."""
_PRECISION = 1e-7
"""SLSQP's tolerance as a share of `rtol`, as it tests the last step and not the distance left."""
_ACTIVE = 1e-7
"""The distance within which an inequality counts as tight."""
_RADII = np.concatenate([[0.5, 0.8, 1.1, 1.5, 2.2], np.geomspace(4, 1e3, 5), [1e4, FAR, 1e9]])


@dataclass(frozen=True, eq=False)
class Region:
    """A set known by its inequalities, in coordinates where it has about unit size.

    `hint` is a member, if one is known, and `noise` is the rounding error of a coordinate. The
    excess of a `rough` region jumps, so that its slopes say nothing. `surveyed` gives the set's
    survey in these coordinates, and is called only when a search needs that.
    """

    dim: int
    excess: Callable[[Array], Array]
    inside: Callable[[Array], Array]
    gradients: Callable[[Array], Array] | None = None
    hint: Array | None = None
    convex: bool = False
    noise: float = EPSILON
    rough: bool = False
    surveyed: Callable[[], "Survey | None"] = lambda: None

    @classmethod
    def of(cls, form: Form, member: Array, convex: bool = False) -> Self:
        """The region of a form that has gradients, and inequalities of order one."""

        def inside(points: Array) -> Array:
            return form.excess(points).max(axis=1) <= FEASIBLE

        return cls(len(member), form.excess, inside, cast(Any, form.gradients), member, convex)

    def slopes(self, point: Array) -> Array:
        """The Jacobian of `excess`, by central differences where it is not known."""
        if self.gradients is not None:
            return self.gradients(point)
        steps = max(self.noise, EPSILON) ** (1 / 3) * np.maximum(np.abs(point), 1)
        return _finite(differences.stacked(self.excess, point, steps))

    @cached_property
    def survey(self) -> "Survey | None":
        """The survey, if there is one and it found members."""
        survey = self.surveyed()
        return survey if survey and len(survey.members) else None

    @cached_property
    def anchor(self) -> Array | None:
        """A member, with room around it if a search finds any."""
        start = np.zeros(self.dim) if self.hint is None else self.hint
        member = start if self.inside(start[None])[0] else None
        if not self.dim or (
            member is not None and self.excess(start[None]).max(initial=-1) < -1e-3
        ):
            return member
        if self.survey and self.inside(first := self.survey.members[:1])[0]:
            return first[0]
        noise = np.random.default_rng(0).normal(size=(256, self.dim))
        cloud = start + unit(noise) * np.geomspace(0.01, 10, len(noise))[:, None]
        ranked = cloud[np.argsort(self.excess(cloud).max(axis=1), kind="stable")]
        for guess in [start, ranked[0]] if self.convex else [start, *ranked[:4], *cloud[::-64]]:
            for point in (self.deepest(guess), guess):
                if self.inside(point[None])[0]:
                    if self.excess(point[None]).max() < 0:
                        return point
                    member = point if member is None else member
        return member

    def climb(
        self,
        objective: Objective,
        start: Array,
        rtol: float = Limits.rtol,
        peaks: Iterable[Array] = (),
    ) -> Array:
        """Where SLSQP ends when it maximises one function from `start`. That may be outside.

        A step that comes near one of the known `peaks` goes straight there.
        """
        from scipy.optimize import minimize

        def slopes(point: Array) -> Array:
            for peak in peaks:
                if lengths(point - peak) < _MERGED * lengths(peak).clip(max=1):
                    raise StopIteration(peak)
            return -self.slopes(point)

        def room(point: Array) -> Array:
            if not np.abs(point).max() < HORIZON:
                raise StopIteration(HORIZON * unit(point) if np.abs(point).max() < 1e20 else start)
            return np.fmax(-self.excess(point[None])[0], -_WALL).clip(max=1e100)

        precision = max(_PRECISION * rtol, 4 * EPSILON, self.noise / 10)
        scale = -1 / nonzero(lengths(objective.gradients(start[None])[0]))
        try:
            with np.errstate(all="ignore"), _blas().limit(limits=1):
                return minimize(
                    lambda v: scale * objective.values(v[None])[0, 0],
                    start,
                    jac=lambda v: scale * objective.gradients(v[None])[0],
                    method="SLSQP",
                    constraints={"type": "ineq", "fun": room, "jac": slopes},
                    options={"ftol": precision, "maxiter": 100},
                ).x
        except StopIteration as stop:
            return stop.value

    def deepest(self, start: Array, most: float = 0.1) -> Array:
        """Where a climb from `start` makes the largest excess least, down to -`most`."""

        def excess(points: Array) -> Array:  # the last coordinate is the depth
            depth = points[:, -1:]
            return np.hstack([self.excess(points[:, :-1]) + depth, depth - most])

        def gradients(point: Array) -> Array:
            return homogeneous(np.vstack([self.slopes(point[:-1]), 0 * start]))

        depth = -min(self.excess(start[None]).max(initial=0.0), _WALL)
        lifted = Region(self.dim + 1, excess, self.inside, gradients)
        return lifted.climb(Linear(homogeneous(0 * start)[None]), np.append(start, depth))[:-1]

    def step_in(self, point: Array) -> Array | None:
        """A member beside the end of a climb, along the inward normals, or None.

        This finds corners that the chord from an anchor misses.
        """
        excess, size = self.excess(point[None])[0], 1 + lengths(point)
        if (excess <= 0).all() and self.inside(point[None])[0]:
            return point
        slopes = self.slopes(point)
        distances = excess / nonzero(lengths(slopes))
        if np.isfinite(slopes).all() and distances.max(initial=0) < CLOSE * size:
            for share in lines.RETREATS:
                misses = distances + share * size * max(0.1, self.noise / lines.RETREATS[1])
                moved = point - np.linalg.lstsq(unit(slopes[misses > 0]), misses[misses > 0])[0]
                if (self.excess(moved[None]) <= 0).all() and self.inside(moved[None])[0]:
                    return moved
        return None

    def pull(self, anchor: Array, guesses: Array) -> Array:
        """Move each guess along its chord toward a member, just far enough to be inside."""
        strict = self.excess(anchor[None]).max(initial=-1) < 0

        def inside(points: Array) -> Any:  # with room to spare, spend none of the tolerance
            return (self.excess(points) <= 0).all(axis=1) if strict else self.inside(points)

        return lines.pull(inside, anchor, guesses)

    def shoot(self, anchor: Array, rays: Array) -> Array:
        """About the farthest member on each ray from the anchor."""
        radii = np.append(0.0, _RADII)
        grid = lines.along(np.tile(anchor, (len(rays), 1)), rays, np.tile(_RADII, (len(rays), 1)))
        member = self.inside(grid).reshape(len(rays), -1)
        last = (member * np.arange(1, len(radii))).max(axis=1)
        inner, outer = radii[last], radii[np.minimum(last + 1, len(_RADII))]
        return lines.bisect(
            self.inside, anchor + inner[:, None] * rays, anchor + outer[:, None] * rays, 4
        )

    @cached_property
    def looks_convex(self) -> bool:
        """Whether the chords between some scattered members stay inside."""
        if self.anchor is None:
            return True
        rays = unit(np.random.default_rng(0).normal(size=(64, self.dim)))
        with np.errstate(all="ignore"):
            cloud = self.anchor + rays * np.geomspace(0.5, 8, len(rays))[:, None]
            members = np.vstack([self.anchor, cloud[self.inside(cloud)]])
            return bool(self.inside((members + np.roll(members, 1, axis=0)) / 2).all())

    def tight_slopes(self, point: Array) -> Array:
        """The gradients of the inequalities that are tight at a point."""
        slopes = _finite(self.slopes(point))
        return slopes[self.excess(point[None])[0] > -(_ACTIVE + 100 * self.noise) * lengths(slopes)]

    def is_stationary(self, point: Array, direction: Array) -> bool:
        """Whether a unit direction is a positive combination of the tight normals."""
        from scipy.optimize import nnls

        normals, near = unit(self.tight_slopes(point)), _ACTIVE + 100 * self.noise
        return bool(normals.any()) and nnls(normals.T, direction)[1] < near**0.5


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


@cache
def _blas() -> Any:
    """SciPy's and NumPy's thread pools, which slow each other when their calls alternate."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
