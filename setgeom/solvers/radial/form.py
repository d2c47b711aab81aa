"""A quadratic that vanishes at the origin, compared with a standard error that does too."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from setgeom.arrays import EPSILON, Array, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.cells import verdict
from setgeom.solvers.form import Form
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.radial.polynomial import Spread, top_eigenvalue
from setgeom.solvers.tolerance import CANCELLED, STRICT, roundoff

OUTER, SHELL, CORE = ((1, 1),), ((1, 1), (-1, 1)), ((1, -1),)
"""The signs (j, k) of the inequalities j q <= k s: q <= s, |q| <= s and q <= -s."""
_CHORDS = 24
"""The levels of the lining, which then misses under 1% of the standard error."""
_LEAST_LEAD = 1e-30
"""Stands in for a quartic's missing leading coefficient, which sends its spare roots far away."""
_NEARLY_REAL = 1e-6
"""Rounding can turn a double root into a complex pair. A spare crossing does no harm."""


@dataclass(frozen=True, eq=False)
class Radial(Form):
    """Inequalities between q(u) = Σ signs u² - drift'u and s(u) = |spread(u)|.

    Along a line through the origin, the boundary solves a quadratic.
    """

    signs: Array
    drift: Array
    spread: Spread
    sides: tuple[tuple[int, int], ...]
    blur: float = 0.0
    """A line that passes this near to the origin meets it."""
    is_algebraic = True

    @property
    def dim(self) -> int:
        return len(self.drift)

    @property
    def is_cone(self) -> bool:
        """An exact fit leaves only terms of the second degree."""
        return not (self.drift.any() or self.spread.linear.any())

    @property
    def anchor(self) -> Array:
        """The deepest of a few points between the origin and the far side of q = 0."""
        guesses = np.outer([1.0, 0.5, 0.1, 0.0], self.signs * self.drift)
        return guesses[self.excess(guesses).max(axis=1).argmin()]

    def mean(self, points: Array) -> Array:
        """q at each point."""
        return points**2 @ self.signs - points @ self.drift

    def excess(self, points: Array) -> Array:
        mean, error = self.mean(points), self.spread.sizes(points)
        return np.array([j * mean - k * error for j, k in self.sides]).T

    def gradients(self, point: Array) -> Array:
        """The Jacobian of `excess`. Where s is zero, and has a kink, its part is taken as zero."""
        heading = unit(self.spread(point[None]).T)
        error = (heading @ self.spread.linear + self.spread.bend(heading.T, point[None]))[0]
        mean = 2 * self.signs * point - self.drift
        return np.array([j * mean - k * error for j, k in self.sides])

    def ray_roots(self, headings: Array, terms: tuple[Array, ...] | None = None) -> Array:
        """The two t, besides zero, with q² = s² at t * heading. NaN stands for a missing one."""
        second, third, fourth = (terms or self.spread.terms(headings))[:3]
        a, b = headings**2 @ self.signs, headings @ self.drift
        # The discriminant is expanded so that its largest terms, which cancel, are never formed.
        square = a * a * second + a * b * third + b * b * fourth + third**2 / 4 - second * fourth
        half = a * b + third / 2
        pivot = half + np.copysign(np.sqrt(square.clip(0)), half)
        with np.errstate(all="ignore"):
            roots = np.column_stack([pivot / (a * a - fourth), (b * b - second) / pivot])
        return np.where(np.isfinite(roots), roots, np.nan)

    def far_ends(self, headings: Array, terms: tuple[Array, ...] | None = None) -> Array:
        """The largest t with t * heading a member. For unit headings, signs of 1, not CORE."""
        terms = terms or self.spread.terms(headings)
        ends = np.fmax.reduce(self.ray_roots(headings, terms), axis=1, initial=0.0)
        return np.where(terms[2] > 1 + STRICT, np.inf, np.where(terms[2] < 1 - STRICT, ends, 0.0))

    def along(
        self, headings: Array, directions: Array, terms: tuple[Array, ...] | None = None
    ) -> Bounds:
        """What the far end of each heading's ray shows of its own direction."""
        ends = np.where(np.vecdot(headings, directions) > 0, self.far_ends(headings, terms), 0.0)
        endless = ends == np.inf
        bounds = Bounds.attained(directions, np.where(endless, 0.0, ends)[:, None] * headings)
        bounds.escape(endless, headings[endless])
        return bounds

    def cell_sides(self, centers: Array, axes: Array) -> Array:
        """For each cell center + axes @ (unit cube): 1 if proved inside, -1 if outside, else 0."""
        radius = lengths(np.abs(axes.T @ axes).sum(axis=1) ** 0.5)
        spread, stretch = self.spread, np.abs(axes.T @ self.spread.square @ axes).sum() ** 0.5
        slopes = np.abs((2 * self.signs * centers - self.drift) @ axes).sum(axis=1)
        # The quadratic part of r changes by B(u - x, u + x), where B has norm at most √quartic.
        curved = spread.norms.quartic**0.5 * radius * (2 * lengths(centers) + radius)
        return verdict(self.excess(centers), (slopes + radius**2 + stretch + curved)[:, None])

    def crossings(self, points: Array, steps: Array) -> Array:
        """The t at which q² = s² or q = 0 on each line."""
        pace, headings = lengths(steps), unit(steps)
        nearest = -np.vecdot(points, headings)
        base = points + nearest[:, None] * headings
        central = lengths(base) <= self.blur + 16 * EPSILON * lengths(points)
        base[central] = 0.0
        a, c = headings**2 @ self.signs, self.mean(base)
        b = np.vecdot(self.signs * base - self.drift / 2, headings)
        roots = np.full((len(points), 4), np.nan)
        roots[central, :2] = self.ray_roots(headings[central])
        rows = np.flatnonzero(~central & (pace > 0))
        for part in (rows[block] for block in self.spread.blocks(len(rows))):
            mean = np.column_stack([a[part], 2 * b[part], c[part]])
            roots[part] = self._quartic_roots(base[part], headings[part], mean)
        roots = np.hstack([roots, quadratic_roots(a[:, None], b[:, None], c[:, None])])
        roots[central, 2], roots[pace == 0] = 0.0, np.nan
        return (roots + nearest[:, None]) / nonzero(pace)[:, None]

    def _quartic_roots(self, base: Array, headings: Array, mean: Array) -> Array:
        spread, step = self.spread, 1 + lengths(base)
        ahead, behind = (spread(base + sign * step[:, None] * headings) for sign in (1, -1))
        error = np.array([spread.quadratic(headings), (ahead - behind) / (2 * step), spread(base)])
        products = mean[:, :, None] * mean[:, None] - np.einsum("akl,bkl->lab", error, error)
        powers = np.add.outer(range(3), range(3)).reshape(9, 1) == np.arange(5)
        polynomial = products.reshape(-1, 9) @ powers
        least = _LEAST_LEAD * nonzero(np.abs(polynomial).max(axis=1, keepdims=True))
        lead = np.where(np.abs(polynomial[:, :1]) > least, polynomial[:, :1], least)
        companion = np.tile(np.eye(4, k=-1), (len(base), 1, 1))
        companion[:, 0] = -polynomial[:, 1:] / lead
        roots = np.linalg.eigvals(companion)
        real = np.abs(roots.imag) <= _NEARLY_REAL * np.abs(roots)
        real &= CANCELLED * np.abs(roots) < step[:, None]
        return np.where(real, roots.real, np.nan)

    @property
    def is_connected(self) -> bool:
        """Read off the rays t e from the origin, for unit e, where q = t (t - drift'e).

        If s is linear in t, a ray meets |q| <= s in one stretch about t = drift'e. That stretch
        reaches the origin or the sphere q = 0, which holds the origin and beyond one dimension is
        connected. And s / t is convex in t, so (q - s) / t is concave. If T4 < 1 it grows without
        bound, so it never falls, and the stretch with q <= s starts at the origin.
        """
        if (self.signs != 1).any() or self.sides == CORE or self.dim < 2:
            return False
        quartic = self.spread.norms.quartic
        return bool(quartic < 1 if self.sides == OUTER else quartic == 0)

    @property
    def hollow(self) -> tuple[Form, Form] | None:
        if self.sides != SHELL or (self.signs <= 0).any() or self.spread.norms.quartic:
            return None
        return replace(self, sides=OUTER), replace(self, sides=CORE)

    def tangent(self, weights: Array) -> Array:
        """The quadratic form of weights @ spread(u), which is at most s(u) if |weights| <= 1."""
        return _form(self.spread.matrices(weights[:, None])[0], weights @ self.spread.linear)

    def inner(self, point: Array) -> Quadratics | None:
        """From s >= its tangent, or for the core from s <= (s² / level + level) / 2."""
        mean, error = _form(np.diag(self.signs), -self.drift), self.spread(point[None])[:, 0]
        if self.sides == OUTER:
            return Quadratics.curved((mean - self.tangent(unit(error)))[None]).inner(point)
        if self.sides == SHELL or self.spread.norms.quartic or not (level := lengths(error)):
            return None
        above = _form(self.spread.square / (2 * level), 0 * point, level / 2)
        return Quadratics.curved((mean + above)[None]).inner(point)

    @cached_property
    def lining(self) -> Quadratics | None:
        """Quadratic inequalities, from the chords of the root in a = √(u'Su).

        Between two levels l <= a <= h, the root is above its chord: a >= (a² + lh) / (l + h). The
        first level is zero, unless the members surround the origin: |drift'u| <= βa with β < 1
        gives q <= a up to a = (1 - β) λmin(S) / weight. That weight on |u|² pays for the quartic
        terms, as s >= a + T3 / 2a >= a - cubic |u|² / 2√λmin(S).
        """
        square, (tilt, cubic, _) = self.spread.square, self.spread.norms
        values, axes = np.linalg.eigh(square)
        least = values.min(initial=np.inf) - roundoff(self.dim + self.spread.width) * square.trace()
        if self.sides != OUTER or (self.signs <= 0).any() or not 0 < least < np.inf:
            return None
        weight = 1 + (cubic + lengths(tilt)) / (2 * least**0.5)
        share = lengths(self.drift @ axes / np.sqrt(values - values[0] + least))
        top = values[-1] ** 0.5 * (lengths(self.drift) + values[-1] ** 0.5)
        first = max((1 - share) * least / weight, 0.0)
        levels = np.append(first, np.geomspace(max(first, top / 300), top, _CHORDS))
        mean = _form(weight * np.eye(self.dim), -self.drift)
        chords = [mean - _form(square, 0 * tilt, a * b) / (a + b) for a, b in pairwise(levels)]
        return Quadratics.curved(np.array([*chords, _form(square, 0 * tilt, -(top**2))]))

    @cached_property
    def _majorant(self) -> tuple[Array, float]:
        """A matrix M with s² <= u'Mu at members, and a bound on s there. Needs T4 < 1.

        The tilt points mostly against the drift, as -pull drift. Members have -drift'u <= s - |u|²,
        so that part of T3 is at most pull (s - |u|²) |u|², which about cancels T4.
        """
        square, (tilt, cubic, quartic) = self.spread.square, self.spread.norms
        top, drift = top_eigenvalue(square), float(lengths(self.drift))
        if not quartic:
            return square, top**0.5
        # Members have |u| - |drift| <= √(|S| + whole |u| + quartic |u|²).
        whole = cubic + float(lengths(tilt))
        half, rest = drift + whole / 2, drift**2 - top
        radius = (half + abs(half**2 - (1 - quartic) * rest) ** 0.5) / (1 - quartic)
        extra = whole * radius + quartic * radius**2
        pull = max(-float(tilt @ self.drift), 0.0) / (drift**2 or 1.0)
        slope = cubic + float(lengths(tilt + pull * self.drift)) + pull * (top + extra) ** 0.5
        bend = quartic - pull
        peak = radius if slope >= -2 * bend * radius else slope / (-2 * bend)
        extra = min(extra, slope * peak + bend * peak**2)
        radius = min(radius, drift + (top + extra) ** 0.5)
        return square + extra * np.eye(self.dim), (top + extra) ** 0.5 * radius

    def outer(self, point: Array) -> Quadratics | None:
        """As `enclosure`, but with s² expanded about the point, so that only a move v is charged.

        With r = r₀ + (linear + J) v + Q(v), the terms past the second order are
        T3(v) + 2 (Jv)'Q(v) + T4(v). Members have q <= max s, so they lie in a ball that bounds |v|.
        """
        spread, eye = self.spread, np.eye(self.dim)
        tilt, cubic, quartic = spread.norms
        error = spread(point[None])[:, 0]
        if self.sides != OUTER or not 0 < quartic < 1 or not (level := lengths(error)):
            return None
        turn = (spread.quadratic(point + eye) - spread.quadratic(point - eye)) / 2
        middle = self.drift / 2
        reach = lengths(point - middle) + (middle @ middle + self._majorant[1]) ** 0.5
        cubic += lengths(tilt) + 2 * (quartic * top_eigenvalue(turn.T @ turn)) ** 0.5
        first = np.column_stack([spread.linear + turn, error])
        square = first.T @ first
        square[:-1, :-1] += 2 * self.tangent(error)[:-1, :-1]
        square[:-1, :-1] += (cubic * reach + quartic * reach**2) * eye
        square += roundoff(spread.width + self.dim) * square.trace() * np.eye(len(square))
        move = np.block([[eye, -point[:, None]], [0 * point, 1.0]])
        mean = _form(eye, -self.drift, -level / 2)
        return Quadratics.curved((mean - move.T @ square @ move / (2 * level))[None])

    @cached_property
    def enclosure(self) -> Quadratics | None:
        """Quadratic inequalities, from s <= (s² / level + level) / 2 at a range of levels."""
        mean = _form(np.diag(self.signs), -self.drift)
        if self.sides == CORE:
            return Quadratics.curved(mean[None])
        if self.spread.norms.quartic >= 1:
            return None
        square, largest = self._majorant
        if not largest:
            return Quadratics.curved(np.array([j * mean for j, _ in self.sides]))
        count = 20 if self.dim <= 30 else 8
        levels = largest * np.geomspace(1, 1 / min(50, 2**count / 32), count)
        errors = np.zeros((count, *mean.shape))
        errors[:, :-1, :-1], errors[:, -1, -1] = square / (2 * levels[:, None, None]), levels / 2
        # A hole needs fewer levels than the outer boundary, on which every support point lies.
        forms = [j * mean - errors[:: 1 if j > 0 else 4] for j, _ in self.sides]
        return Quadratics.curved(np.concatenate(forms))


def _form(square: Array, slope: Array, level: Array | float = 0.0) -> Array:
    """The matrix M with w'Mw = u' square u + slope'u + level, for w = (u, 1)."""
    return np.block([[square, slope[:, None] / 2], [slope / 2, level]])
