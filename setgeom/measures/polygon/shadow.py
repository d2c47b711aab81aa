"""A projection that loses one dimension: a point is in it if its line meets the set."""

from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks
from setgeom.sets.base import AffineImage
from setgeom.solvers import lines
from setgeom.solvers.linalg import whiten

_BULK = np.linspace(-1.5, 1.5, 7)
"""Where every line is tried, in the frame of the set."""
_HOLLOWS = 2
"""How many of the lowest hollows along a line are descended."""
_HALVINGS = 16
_LEVEL = 0.05
"""A hollow is descended until its sides rise by less than this share of its height or depth."""


class Shadow(AffineImage):
    """An image whose excess is the least of its base along the line that maps to each point.

    An algebraic base is tried between all its crossings, so the sign is right. Any other is
    searched along the line, which is enough for a picture and decides nothing.
    """

    def excess(self, points: Array) -> Array:
        parts = blocks(len(points), 32 * self.base.dim)
        return np.concatenate([self._least(self._source(points[part])) for part in parts])[:, None]

    @cached_property
    def _step(self) -> Array:
        return self.base.frame.basis @ whiten(self._turn).null[:, 0]

    @cached_property
    def _places(self) -> Array:
        """Steps that take in the frame's ball, and each part that the survey found."""
        frame, survey = self.base.frame, self.base.survey
        groups = survey.groups if survey and not survey.plain else []
        heights = (frame.inward(group) @ (frame.inverse @ self._step) for group in groups)
        spread = [np.quantile(each, np.linspace(0, 1, 7)) for each in heights]
        return np.unique(np.concatenate([_BULK, *spread]).round(2))

    def _along(self, starts: Array, places: Array) -> Array:
        points = lines.along(starts, np.broadcast_to(self._step, starts.shape), places)
        worst = self.base.excess(points).max(axis=1, initial=-1.0)
        return np.nan_to_num(worst, nan=np.inf).clip(max=1e100).reshape(places.shape)

    def _least(self, starts: Array) -> Array:
        places = np.tile(self._places, (len(starts), 1))
        if self.base.is_algebraic:
            crossings = self.base.crossings(starts, np.broadcast_to(self._step, starts.shape))
            return self._along(starts, np.hstack([places, lines.probes(crossings)[1]])).min(axis=1)
        values = self._along(starts, places)
        least = values.min(axis=1)
        values, places = (np.pad(a, [(0, 0), (1, 1)], mode="edge") for a in (values, places))
        middle = values[:, 1:-1]
        hollows = np.where((middle <= values[:, :-2]) & (middle <= values[:, 2:]), middle, np.inf)
        best = hollows.argsort(axis=1)[:, :_HOLLOWS]
        line, rank = np.nonzero(np.take_along_axis(hollows, best, axis=1) < np.inf)
        # Each hollow is three places, of which the middle is lowest. Both halves are bisected.
        three: Any = line[:, None], best[line, rank][:, None] + [0, 1, 2]
        places, values = places[three], values[three]
        for _ in range(_HALVINGS):
            going = (np.ptp(values, axis=1) > _LEVEL * np.abs(values[:, 1])) & (least[line] > -0.1)
            if not going.any():
                break
            line, places, values = line[going], places[going], values[going]
            halves = (places[:, 1:] + places[:, :-1]) / 2
            places = np.insert(places, [1, 2], halves, axis=1)
            values = np.insert(values, [1, 2], self._along(starts[line], halves), axis=1)
            # The middle wins a tie, which it has with its own copy at the end of the grid.
            lowest = np.array([2, 1, 3])[values[:, [2, 1, 3]].argmin(axis=1)]
            three = np.arange(len(line))[:, None], lowest[:, None] + [-1, 0, 1]
            places, values = places[three], values[three]
            np.minimum.at(least, line, values[:, 1])
        return least
