"""Rays along which a logistic or Poisson model's set is proved unbounded.

Far along a ray the logistic means saturate and one Poisson row outgrows the others, so a statistic
has a limit. If that is strictly inside its bounds, so is every distant point of the ray.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import whiten
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.statistic import Index, Statistic

_STRICT = -1e-7
"""The margin below which a limit is surely inside."""


@dataclass(frozen=True, eq=False)
class Hunt:
    """A search for rays, which it records in `bounds`, in the coordinates of the form."""

    form: Statistic
    index: Index
    directions: Array
    bounds: Bounds

    def from_estimate(self) -> None:
        """Try the axes, which move one dummy's rows, the estimate, and rays in general position."""
        frame, directions = self.index.estimate, self.directions @ self.form.frame.inverse
        noise = np.random.default_rng(0).normal(size=(16 + 2 * frame.rank, frame.rank))
        general = np.vstack([directions @ frame.basis, noise]) @ frame.basis.T
        for ray in np.vstack([np.eye(len(frame.center)), frame.center, general]):
            self._try(ray, thorough=False)
            self._try(-ray, thorough=False)

    def from_witnesses(self) -> None:
        """Carry on as the local searches went."""
        frame = self.form.frame
        for witness in self.bounds.points[np.isfinite(self.bounds.lower)]:
            distant = lengths(witness) > 3 * frame.rank**0.5
            self._try(frame.outward(witness), thorough=False)
            for ray in self._steadied(frame.basis @ witness) if distant else ():
                self._try(ray, thorough=True)

    def _steadied(self, move: Array) -> Iterator[Array]:
        """The rays nearest to a move that hold still the rows which it moves least."""
        X = self.index.rows
        rates = X @ move
        sizes = np.sort(np.abs(rates))
        jumps = np.argsort(-np.diff(np.log(sizes + 1e-12 * sizes[-1])))[:3]
        for least in [-1.0, *sizes[jumps]]:
            if (null := whiten(X[np.abs(rates) <= least]).null).size:
                yield null @ np.linalg.lstsq(X @ null, rates)[0]

    def _try(self, ray: Array, thorough: bool) -> None:
        frame = self.form.frame
        gain = (self.directions @ unit(frame.inverse @ ray) > 1e-9) & (self.bounds.lower < np.inf)
        if not gain.any():
            return

        def margins(coordinates: Array) -> Array:
            bases = frame.outward(coordinates)
            return np.array([[self.form.limit_margin(base, ray)] for base in bases])

        def strict(coordinates: Array) -> Array:
            return margins(coordinates).max(axis=1) < _STRICT

        start = np.zeros(frame.rank)
        with np.errstate(all="ignore"):
            # The rows that the ray leaves alone depend on where it starts.
            if thorough and np.isfinite(margins(start[None])).all():
                start = multistart.Region(len(start), margins, strict).deepest(start)
            if strict(start[None])[0]:
                self.bounds.escape(gain, unit(frame.inverse @ ray))
