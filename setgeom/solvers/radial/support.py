"""The support function of the radial set |u|² - drift'u <= s(u).

With v = u / |u|², its boundary is (1 - drift'v)² = v'Sv + π(v), where π(v) = T3(v) / |v|² +
T4(v) / |v|⁴. A quadratic in place of π leaves the problem that `inverted` solves. Tangents to π
lead to the best point, and quadratics that lie above π prove the bound.
"""

from functools import cached_property

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.objective import Linear
from setgeom.solvers.radial import bernstein, inversion
from setgeom.solvers.radial.form import Radial

_STEPS = 25
_BRANCHED = 5
"""The most coordinates at which branching pays."""
_SMALL = 1e-9
"""Keeps a heading or a radius from zero. Any positive radius gives a valid bound."""


class Reach:
    """What all directions share. The form's signs must be 1, and its outer side q <= s."""

    def __init__(self, form: Radial) -> None:
        self.form = form
        square = np.outer(form.drift, form.drift) - form.spread.square
        self.curvature, self.axes = np.linalg.eigh(square)

    def maximize(self, directions: Array, limits: Limits) -> Bounds:
        """Bound the support along directions of length one."""
        form, count = self.form, len(directions)
        tilt, _, quartic = form.spread.norms
        if quartic >= 1:  # the cone T4 > 1 is open and symmetric
            bounds, objective = Bounds.unknown(*directions.shape), Linear(directions)
            rays.hunt(bounds, objective, [self.spikes], self._escapes, is_open=True)
            if not bounds.gap.any():
                return bounds
        upper, headings = self._solve(np.ones(count), np.tile(tilt, (count, 1)), 0.0, directions)
        if not quartic:
            bounds = form.along(headings, directions)
            bounds.cap(upper)
            return bounds
        gap = 0.2 * limits.rtol  # the set holds a ball of diameter about a half
        bounds = self._climb(headings, directions, gap)
        rows = bounds.unsettled(gap)
        if rows.size and quartic > 0.03:
            bounds.improve(self._rivals(directions[rows], bounds.lower[rows], gap), rows)
            rows = bounds.unsettled(gap)
        if rows.size and form.dim <= _BRANCHED:
            nodes = limits.nodes(min(40_000 if form.dim <= 3 else 4000, 10**7 // form.spread.width))
            if nodes >= 2 ** (form.dim - 1):
                found = bernstein.refine(form, directions[rows], bounds[rows], gap, nodes)
                bounds.improve(found, rows)
        return bounds

    @cached_property
    def spikes(self) -> Array:
        """Headings near local maxima of T4. Above one, the set is unbounded along them."""
        spread = self.form.spread
        headings = best = unit(spread.heavy)
        heights = np.zeros(len(best))
        for _ in range(_STEPS):
            *_, fourth, _, slopes = spread.terms(headings, slopes=True)
            if fourth.max() > 1.001 or (fourth <= heights * 1.0001).all():
                return np.where((fourth > heights)[:, None], headings, best)
            best = np.where((fourth > heights)[:, None], headings, best)
            heights, headings = np.maximum(heights, fourth), unit(slopes + _SMALL * headings)
        return best

    def _escapes(self, headings: Array) -> Array:
        return self.form.far_ends(headings) == np.inf

    def _rivals(self, directions: Array, lower: Array, gap: float) -> Bounds:
        """Climb from the most promising heavy headings, which may lead to other summits."""
        form, bounds = self.form, Bounds.unknown(*directions.shape)
        starts = np.vstack([self.spikes, unit(form.spread.heavy)])
        starts = np.vstack([starts, -starts])
        values = directions @ starts.T * form.far_ends(starts).clip(max=1 / _SMALL)
        chosen = np.full((3, len(directions)), -1)
        for choice in chosen:
            rows = np.flatnonzero(values.max(axis=1) > 0.3 * lower)
            choice[rows] = values[rows].argmax(axis=1)
            values[rows] *= starts[choice[rows]] @ starts.T < 0.9  # neighbours share its summit
        turns, rows = np.nonzero(chosen >= 0)
        if rows.size:
            found = self._climb(starts[chosen[turns, rows]], directions[rows], gap)
            for turn in np.unique(turns):
                bounds.improve(found[turns == turn], rows[turns == turn])
        return bounds

    def _solve(
        self, level: Array, slope: Array, bend: Array | float, directions: Array
    ) -> tuple[Array, Array]:
        """The bound and the best heading when π(v) is 1 - level + slope'v + bend |v|²."""
        curvature = self.curvature - np.broadcast_to(bend, level.shape)[:, None]
        slope = (slope + 2 * self.form.drift) @ self.axes
        upper, headings = inversion.maximize(level, slope, curvature, directions @ self.axes)
        return upper, headings @ self.axes.T

    def _climb(self, headings: Array, directions: Array, gap: float) -> Bounds:
        """Improve the headings by solving with π's tangent, and prove what can be at the last."""
        form, count = self.form, len(directions)
        bounds = Bounds.solved(directions, np.zeros_like(directions))
        bounds.upper[:] = np.inf
        values, radii, levels = np.full(count, -np.inf), np.zeros(count), np.ones(count)
        slopes, trials = np.zeros_like(headings), headings.copy()
        rows = np.arange(count)
        for _ in range(_STEPS):
            tried = trials[rows]
            terms = form.spread.terms(tried, slopes=True)
            bounds.improve(form.along(tried, directions[rows], terms), rows)
            ends = form.far_ends(tried, terms).clip(_SMALL, 1 / _SMALL)
            reached = ends * np.vecdot(tried, directions[rows])
            rose = reached > values[rows]
            _, third, fourth, cubic, quartic = terms
            tangent = cubic - 2 * third[:, None] * tried
            tangent += ends[:, None] * (quartic - 4 * fourth[:, None] * tried)
            risen, fallen = rows[rose], rows[~rose]
            values[risen], radii[risen], levels[risen] = reached[rose], ends[rose], 1 - fourth[rose]
            headings[risen], slopes[risen] = tried[rose], tangent[rose]
            trials[fallen] = unit(trials[fallen] + 1.5 * headings[fallen])
            promised, trials[risen] = self._solve(
                levels[risen], slopes[risen], 0.0, directions[risen]
            )
            fallen = fallen[lengths(trials[fallen] - headings[fallen]) ** 2 > 0.01 * gap]
            rows = np.concatenate([risen[promised > values[risen] + 0.05 * gap], fallen])
            rows = rows[bounds.lower[rows] < np.inf]
            if not rows.size:
                break
        tilt, cubic_norm, quartic_norm = form.spread.norms
        if quartic_norm >= 1:
            return bounds
        # π exceeds its tangent at v₀ = e / t by at most bend |v - v₀|².
        rises = form.spread.remainders(headings)
        bends = radii * (rises[:, 0] + radii * rises[:, 1])
        touching = (
            levels - bends / radii**2,
            slopes - (2 * bends / radii)[:, None] * headings,
            bends,
        )
        # And π(v) <= tilt'v + cubic (t |v|² + 1 / t) / 2 + quartic, for any t.
        radii = np.maximum(radii, cubic_norm / (1 - quartic_norm) + _SMALL)
        plain = 1 - quartic_norm - cubic_norm / (2 * radii), tilt, cubic_norm * radii / 2
        for share in (1.0, 0.0, 0.6, 0.3):  # an average of two majorants is a third
            if (rows := bounds.unsettled(gap)).size:
                level, slope, bend = (
                    (share * a + (1 - share) * b)[rows]
                    for a, b in zip(touching, plain, strict=True)
                )
                bounds.cap(self._solve(level, slope, bend, directions[rows])[0], rows)
        return bounds
