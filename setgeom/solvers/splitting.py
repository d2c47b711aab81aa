"""Membership of a sum of balls and cubes, for a whole stack of points at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths
from setgeom.solvers.bodies import Ball, Body
from setgeom.solvers.conic.membership import SOLVED_INSIDE

_ROUNDS, _WORTH = 400, 16
"""The most rounds, and about how many of them cost as much as solving for one point."""
_SHRUNK = 1 - 1e-4
"""The size of the bodies that the search aims at, so that it ends inside the real ones."""
_STRIDE = 1.5
"""The over-relaxation of a step."""


@dataclass(frozen=True, eq=False)
class Splitting:
    """The sums of basis @ u, with each u in its bounded body. They span the space at unit scale."""

    bodies: Sequence[Body]
    bases: Sequence[Array]

    def sides(self, points: Array) -> Array:
        """For each point: 1 by a split into members, -1 by a support plane, and else 0.

        The search is Douglas and Rachford's, between the splits of the point and the bodies.
        """
        matrix = np.hstack(self.bases)
        gram = np.linalg.inv(matrix @ matrix.T)
        sides, rows = np.zeros(len(points), dtype=int), np.arange(len(points))
        state = points @ (lift := gram @ matrix)
        for step in range(_ROUNDS):
            members = state * (_SHRUNK / self._gauges(state).clip(_SHRUNK))
            normals = (points - members @ matrix.T) @ gram
            slopes = normals @ matrix
            held = (self._gauges(members + slopes) <= 1).all(axis=1)
            beyond = np.vecdot(normals, points) - self._support(slopes)
            sides[rows] = np.where(held, 1, -1 * (beyond > SOLVED_INSIDE * lengths(normals)))
            mirrored, going = 2 * members - state, sides[rows] == 0
            state += _STRIDE * (mirrored + (points - mirrored @ matrix.T) @ lift - members)
            rows, points, state = rows[going], points[going], state[going]
            if len(rows) * _WORTH <= step:
                break
        return sides

    @cached_property
    def _spans(self) -> list[tuple[slice, bool]]:
        """The columns of each body, and whether it is a ball."""
        ends = np.cumsum([0, *(basis.shape[1] for basis in self.bases)]).tolist()
        kinds = (isinstance(body, Ball) for body in self.bodies)
        return list(zip(map(slice, ends, ends[1:]), kinds, strict=True))

    def _gauges(self, splits: Array) -> Array:
        """For each entry: its own size in a cube, and in a ball the length of its part."""
        sizes = np.abs(splits)
        for span, is_ball in self._spans:
            if is_ball:
                sizes[:, span] = lengths(splits[:, span])[:, None]
        return sizes

    def _support(self, slopes: Array) -> Array:
        parts = ((slopes[:, span], is_ball) for span, is_ball in self._spans)
        return np.sum([lengths(p) if is_ball else np.abs(p).sum(1) for p, is_ball in parts], axis=0)
