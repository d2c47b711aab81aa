"""A set of separate parts, cut up so that each part is sampled from its own centre."""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.results import Bracket, weakest
from setgeom.sets.base import Set
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.smooth.survey import Survey


class Territory(Set):
    """The members of a set that are nearer to one surveyed part than to any other.

    The territories make up the whole set, however wrong the survey is about its parts.
    """

    def __init__(self, whole: Set, groups: list[Array], index: int) -> None:
        super().__init__(whole.dim)
        self.whole, self.index, self.members = whole, index, groups[index]
        inner = [whole.frame.inward(group) for group in groups]
        self.centers = np.array([group.mean(axis=0) for group in inner])
        self.radii = np.array([lengths(group - group.mean(axis=0)).max() for group in inner])

    @cached_property
    def frame(self) -> Frame:
        whole, middle = self.whole.frame, self.members.mean(axis=0)
        fitted = spanned(middle, (self.members - middle).T * (self.dim / len(self.members)) ** 0.5)
        ball = whole.basis * nonzero(self.radii[self.index])
        return fitted if fitted.rank == self.dim else spanned(middle, ball)

    @cached_property
    def survey(self) -> Survey:
        center = self.frame.center
        between = np.vstack([center + share * (self.members - center) for share in (0.4, 0.8)])
        plain = bool(self.inside(between).all())
        return Survey(self.members, np.zeros(len(self.members), dtype=int), plain)

    def excess(self, points: Array) -> Array:
        return np.where(self._is_own(points)[:, None], self.whole.excess(points), 1.0)

    def inside(self, points: Array) -> Array:
        inside = self._is_own(points)
        if inside.any():
            inside[inside] = self.whole.inside(points[inside])
        return inside

    def _is_own(self, points: Array) -> Array:
        gaps = lengths(self.whole.frame.inward(points)[:, None] - self.centers) - self.radii
        return gaps.argmin(axis=1) == self.index


def total(logs: list[Bracket]) -> Bracket:
    """The logarithm of the sum of independent estimates, whose errors add in squares."""
    lower, upper, values = np.array([(log.lower, log.upper, log.value) for log in logs]).T
    value, grade = float(np.logaddexp.reduce(values)), weakest(log.status for log in logs)
    if not np.isfinite(value):
        return Bracket(value, float(upper.max()), value, grade)
    below, above = (lengths(np.exp(end - value) - np.exp(values - value)) for end in (lower, upper))
    return Bracket(value + float(np.log1p(-below)), value + float(np.log1p(above)), value, grade)
