"""The hooks of a Cartesian product."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.names import Names
from setgeom.sets.composite import Composite, Pullback
from setgeom.sets.hooks import Hooks
from setgeom.sets.near import without_huge_limits
from setgeom.sets.placed import Placed
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.frame import Frame
from setgeom.solvers.framing import stacked
from setgeom.solvers.quadratic.form import Quadratics


class Cartesian(Composite):
    """The points that are a member of each of several `terms`, one after another."""

    survey = None  # each term has its own

    def __init__(self, terms: Sequence[Hooks], names: Names | None = None) -> None:
        ends = np.cumsum([0, *(term.dim for term in terms)]).tolist()
        super().__init__(ends[-1], names)
        self.terms, self.spans = tuple(terms), tuple(map(slice, ends, ends[1:]))

    @cached_property
    def parts(self) -> tuple[Hooks, ...]:  # type: ignore[override]
        views = self._placed(np.zeros(self.dim), np.eye(self.dim))
        return tuple(Pullback(term, rows, origin) for term, origin, rows in views)

    def _placed(self, center: Array, basis: Array) -> list[Placed]:
        pairs = zip(self.terms, self.spans, strict=True)
        return [Placed(term, center[span], basis[span]) for term, span in pairs]

    @cached_property
    def _fitted(self) -> tuple[Frame, Cones | None]:
        return stacked([term.frame for term in self.terms]), None

    @cached_property
    def system(self) -> Quadratics | None:
        return self.enclosure if all(term.system for term in self.terms) else None

    @cached_property
    def anchor(self) -> Array | None:
        members = [term.anchor for term in self.terms if term.anchor is not None]
        return np.concatenate(members) if len(members) == len(self.terms) else None

    @cached_property
    def near(self) -> Hooks | None:
        return type(self)(terms) if (terms := without_huge_limits(self.terms)) else None

    def reach(self, directions: Array, limits: Limits) -> Bounds:
        """Supports add. An empty term empties the whole, however far the others reach."""
        pairs = zip(self.terms, self.spans, strict=True)
        found = [term.reach(directions[:, span], limits) for term, span in pairs]
        ends = np.array([(bounds.lower, bounds.upper) for bounds in found])
        lower, upper = np.where((ends == -np.inf).any(axis=0), -np.inf, ends).sum(axis=0)
        points, rays = np.hstack([b.points for b in found]), np.hstack([b.rays for b in found])
        points[np.isinf(lower)] = np.nan
        escaping = (lower == np.inf) & ~np.isnan(rays).all(axis=1)
        rays = np.where(escaping[:, None], unit(np.nan_to_num(rays)), np.nan)
        return Bounds(lower, upper, points, rays, np.sum([b.leeway for b in found], axis=0))
