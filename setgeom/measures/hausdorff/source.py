"""The set that distances are measured from, seen through the bodies that enclose it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import bodies, enclosures
from setgeom.sets.base import Set
from setgeom.sets.shape import Shape
from setgeom.solvers.bounds import Limits
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import roundoff

_BOXED, _BOXING = 50, Limits(0.02, 0)
"""Up to this rank a set with corners gets a box of its own, from support values this coarse."""
_GLANCED, _ASCENT = 50, 12
"""Beyond this dimension, an ascent of so many steps first shows which bounds are worth a proof."""
_TIED = 1.01
"""A bound within this factor of where such an ascent ended is as good as that one would be."""


@dataclass(frozen=True, order=True)
class Ceiling:
    """A proved bound, and a direction in which to look for a member that comes near it."""

    upper: float
    lead: Array = field(compare=False)


def least(
    hopes: Array, bound: Callable[[int], Ceiling], goal: float = -np.inf
) -> tuple[Ceiling, int]:
    """About the least bound, or one within `goal`, and its index. No bound is below its hope."""
    found: list[tuple[Ceiling, int]] = []
    for index in np.argsort(hopes, kind="stable").tolist():
        if found and min(found)[0].upper <= max(_TIED * hopes[index], goal):
            break
        found.append((bound(index), index))
    return min(found)


class Source:
    """A set, with bodies around it. One is fitted to its distances from `center` in a norm."""

    def __init__(self, s: Set, center: Array, norm: Norm) -> None:
        self.s, self.relaxed, self.is_body = s, s, bool(bodies.of(s))
        """The set, a superset with more inequalities, and whether it is its own body."""
        self.bodies, self._aim = bodies.among(enclosures.outlines(s)), (norm.factor, center)
        self.is_rounded = any(body.order == 2 for body in self.bodies)
        """Whether one of the set's own inequalities is an ellipsoid."""
        if not self.is_body:
            self.bodies += enclosures.fitted(s, *self._aim)

    @cached_property
    def boxes(self) -> list[bodies.Body]:
        """A parallelotope from 2d support values, where that is likely to be worth them."""
        cornered = not (self.is_body or self.is_rounded) and self.s.frame.rank <= _BOXED
        return enclosures.boxed(self.s, _BOXING) if cornered or not self.bodies else []

    def add_boxes(self) -> None:
        self.bodies = list(dict.fromkeys([*self.boxes, *self.bodies]))

    def tighten(self, member: Array) -> bool:
        """Add any inequalities that are tight at a member, and say whether they gave a body."""
        s, count = self.s, len(self.bodies)
        if s.enclosure and (outer := enclosures.outer(s, member)):
            self.relaxed = Shape(s.frame, Quadratics.joined([s.enclosure, outer]))
            self.bodies += enclosures.fitted(self.relaxed, *self._aim)
        return len(self.bodies) > count

    def glances(self, norm: Norm, center: Array, offset: Array) -> Array:
        """For each body, a value that `longest` cannot come under there, from a short ascent."""
        if len(center) <= _GLANCED or not norm.is_round:
            return np.zeros(len(self.bodies))
        matrix, found = norm.factor, []
        for body in self.bodies:
            far = middle = matrix @ (body.center - center) + offset
            for _ in range(_ASCENT):
                pull = unit(far) @ matrix @ body.basis
                far = middle + matrix @ (body.basis @ (unit if body.order == 2 else np.sign)(pull))
            found.append(lengths(far))
        return np.array(found)

    def longest(
        self,
        norm: Norm,
        center: Array,
        offset: Array,
        goal: float = np.inf,
        best: Ceiling | None = None,
    ) -> Ceiling:
        """Bound norm.length(norm.factor @ (x - center) + offset) over the members x.

        If the `best` of the bodies is above `goal`, an ellipsoid is fitted for the purpose.
        """
        matrix, plain = norm.factor, Norm(np.eye(len(offset)), norm.order)

        def over(body: bodies.Body) -> Ceiling:
            move = body.center - center
            image = replace(body, center=matrix @ move + offset, basis=matrix @ body.basis)
            far, bound = image.farthest(0 * offset, plain)
            # Rounding in the image, and then in a sum over its columns and one over its rows.
            terms = np.abs(matrix) @ (np.abs(move) + np.abs(body.basis).sum(axis=1)) + abs(offset)
            rounding = roundoff(3 * len(center) + 3) * float(plain.length(terms))
            return Ceiling(bound + rounding, plain.tangents(far) @ matrix)

        best = best or least(self.glances(norm, center, offset), lambda i: over(self.bodies[i]))[0]
        if best.upper > goal and norm.is_round and not self.is_body:
            return min([best, *map(over, enclosures.fitted(self.relaxed, matrix, center, offset))])
        return best
