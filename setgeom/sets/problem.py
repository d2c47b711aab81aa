"""A set as the ladder sees it: its parts, sorted by what each can prove."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array
from setgeom.memo import remembered
from setgeom.sets.placed import Placed, cones, region, sums_of
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.envelopes.hulls import Enveloped, hull
from setgeom.solvers.form import Choice
from setgeom.solvers.frame import Frame
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.smooth.cuts import Mixture, boxed
from setgeom.solvers.smooth.region import FAR, Region

if TYPE_CHECKING:
    from setgeom.sets.hooks import Hooks


@remembered
def _enveloped(s: "Hooks", chart: Frame) -> Enveloped | None:
    leaves = s._leaves(chart.center, chart.basis)
    return enveloped(leaves, lambda: Problem(s, chart).mixture.enclosure)


class Problem:
    """A set's hooks in the coordinates of `chart`, as a `ladder.Problem`."""

    def __init__(self, s: "Hooks", chart: Frame) -> None:
        self.set, self.chart = s, chart
        self.form = s.form if chart is s.chart else None

    @property
    def system(self) -> Quadratics | None:
        return self.set.system if self.chart is self.set.frame else None

    @property
    def cones(self) -> Cones | None:
        return self.set.cones if self.chart is self.set.frame else None

    @cached_property
    def region(self) -> Region:
        return self.set._region(self.chart)

    @property
    def enveloped(self) -> Enveloped | None:
        return _enveloped(self.set, self.chart)

    @cached_property
    def mixture(self) -> Mixture:
        s, chart, enclosure = self.set, self.chart, self.set.enclosure
        if enclosure is not None and chart is not s.frame:
            enclosure = s.pulled_back(enclosure, chart.center, chart.basis)
        return mixture(
            s._leaves(chart.center, chart.basis), lambda: self.region, enclosure, chart.rounding
        )

    def sides(self, centers: Array, axes: Array) -> Array:
        return self.set.sides(self.chart.outward(centers), self.chart.basis @ axes)

    def support(self, directions: Array, limits: Limits) -> Bounds:
        along = directions @ self.chart.inverse
        found, shift = self.set.reach(along, limits), along @ self.chart.center
        points, rays = self.chart.inward(found.points), found.rays @ self.chart.inverse.T
        return Bounds(found.lower - shift, found.upper - shift, points, rays)


def mixture(
    leaves: Sequence[Placed],
    whole: Callable[[], Region],
    enclosure: Quadratics | None,
    noise: float,
) -> Mixture:
    """The sets that meet in the `whole` region, sorted by what each can prove."""
    rank = leaves[0].basis.shape[1]
    conic = [leaf for leaf in leaves if leaf.set.system is None and leaf.set.cones]
    rest = [leaf for leaf in leaves if leaf.set.system or leaf.set.cones is None]
    opaque = [region([leaf], noise) for leaf in rest if leaf.set.system is None]
    smooth = [part for part in opaque if part.convex and part.gradients]
    none = Quadratics.linear(np.empty((0, rank)), np.empty(0), np.empty(0))
    return Mixture(
        region(rest, noise) if conic and rest else whole(),
        (enclosure or none).normalized(),
        cones(conic) if conic else None,
        smooth,
        faithful=len(smooth) == len(opaque),
        planes=partial(_planes, leaves),
        choices=_choices([leaf for leaf in leaves if leaf.set.system is None]),
    )


def enveloped(leaves: Sequence[Placed], enclosure: Callable[[], Quadratics]) -> Enveloped | None:
    """The intersection as sums of curves, if some are not convex and it is proved to be bounded."""
    curved = [(leaf, sums) for leaf in leaves if (sums := sums_of(leaf.set))]
    if all(leaf.set.is_convex for leaf, _ in curved) or not leaves[0].basis.size:
        return None
    others = [leaf for leaf in leaves if leaf.set.system is None and not leaf.set.is_searched]
    others = [leaf for leaf in others if not isinstance(leaf.set.form, Cut)]
    boxes = [s.pulled_back(_box(s), center, basis) for s, center, basis in others]
    system = boxed(Quadratics.joined([enclosure(), *boxes]).normalized())
    if (change := hull(system)) is None:
        return None
    placed = [sums.substitute(s.chart.transition(at, basis)) for (s, at, basis), sums in curved]
    return Enveloped(
        placed, system, change, partial(_excludes, others) if others else None
    ).shrunk()


def _excludes(placed: Sequence[Placed], centers: Array, axes: Array) -> Any:
    sides = [
        [s.sides((at + basis @ center)[None], basis @ edges)[0] for s, at, basis in placed]
        for center, edges in zip(centers, axes, strict=True)
    ]
    return (np.reshape(sides, (-1, len(placed))) < 0).any(axis=1)


@remembered
def _box(s: "Hooks") -> Quadratics:
    """What is proved of a set's range along each axis of its frame."""
    eye = np.eye(s.frame.rank)
    high, low = np.split(s.framed_reach(np.vstack([eye, -eye]), Limits(1e-2)).upper.clip(-FAR), 2)
    return Quadratics.linear(eye, -low, high)


def _choices(placed: Sequence[Placed]) -> list[Choice]:
    """The choices of all the sets, if each is described by some."""
    choices = []
    for s, center, basis in placed:
        if s.form is None or not s.form.choices:
            return []
        change = s.chart.transition(center, basis)
        choices += [(a.substitute(change), b.substitute(change)) for a, b in s.form.choices]
    return choices


def _planes(placed: Sequence[Placed], point: Array) -> Array:
    """The half-spaces that the sets prove near a point, as rows for (u, 1)."""
    rows = []
    for s, center, basis in placed:
        found = s.planes(center + basis @ point)
        rows.append(np.column_stack([found[:, :-1] @ basis, found[:, :-1] @ center + found[:, -1]]))
    return np.vstack(rows)
