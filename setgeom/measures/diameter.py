"""The largest distance between two points of a set."""

from dataclasses import replace
from typing import Any

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import bodies, common, enclosures
from setgeom.results import Bracket
from setgeom.sets.algebra import Hull
from setgeom.sets.base import Set, Sum, check_set
from setgeom.solvers import directions
from setgeom.solvers.bounds import Limits
from setgeom.solvers.linalg import product
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic import corners
from setgeom.solvers.tolerance import STRICT

_DIRECTIONS = (0, 2, 1_000, 20_000)
"""By rank, how many directions the search over all directions may try."""
_NEARLY = 1.03
"""A bound that cannot be closed is brought within this factor of the best that it can be."""
_PIECES = 32
"""The most pieces of a union that are compared pair by pair."""
_GLANCED = 3
"""Beyond this many faces of a norm, coarse bounds first rule most of them out."""
_SIGNED = 10
"""The most dimensions in which the width is taken across every face of the 1-norm's unit ball."""


def diameter(
    s: Set, norm: Any = 2, *, rtol: float = Limits.rtol, max_nodes: int | None = None
) -> Bracket:
    """The diameter in the 1-, 2- or ∞-norm, or √(x'Mx) for a matrix M.

    The witness is a pair of members that far apart. The empty set has diameter 0.

    >>> import setgeom as sg
    >>> print(sg.diameter(sg.Box([0, 0], [3, 4])))
    5 (exact)
    """
    check_set(s, "diameter")
    limits, metric = common.as_limits(rtol, max_nodes), common.as_norm(norm, s.dim, definite=False)
    return _diameter(s, metric, limits)


def _diameter(s: Set, metric: Norm, limits: Limits) -> Bracket:
    search = _Search(s.base if isinstance(s, Hull) else s, metric, limits)  # a hull is no wider
    if metric.is_round:
        search.euclidean()
    elif metric.order == 1 and s.dim > _SIGNED:
        search.signs()
    else:
        search.faces()
    return search.bracket()


class _Search:
    """The best pair of members so far, and the best proved bound."""

    def __init__(self, s: Set, norm: Norm, limits: Limits) -> None:
        self.s, self.norm, self.limits = s, norm, limits
        self.pair: Array | None = None
        self.lower, self.upper = 0.0, np.inf
        self.verdict: Bracket | None = None
        """The answer, once the set is proved empty or unbounded."""

    @property
    def target(self) -> float:
        return self.lower * (1 + self.limits.rtol / 2)

    @property
    def is_open(self) -> bool:
        return self.verdict is None and self.upper > self.target

    def bracket(self) -> Bracket:
        if self.verdict:
            return self.verdict
        if self.pair is None:
            notes = common.UNKNOWN.notes if self.upper else ()
            return replace(common.graded(0.0, self.upper, 0.0, 0.0, None), notes=notes)
        scale = self.norm(self.s.frame.basis.T).max(initial=0)
        tolerance = self.limits.rtol * (self.lower if self.lower > STRICT * scale else scale)
        upper = self.upper + 2 * self.norm.length(common.doubt(self.s, self.norm.factor))
        blur = 16 * self.s.frame.rounding * scale
        return common.graded(self.lower, upper, self.lower, tolerance, tuple(self.pair), blur)

    def offer(self, pair: Array, length: float) -> None:
        if length > self.lower or self.pair is None:
            self.pair, self.lower = pair, length

    def widths(self, along: Array, limits: Limits) -> tuple[Array, Array]:
        """Proved widths along directions of unit dual norm, and the chords that show them."""
        found = common.reach(self.s, np.vstack([along, -along]), limits)
        if (found.lower == np.inf).any():
            self.verdict = common.infinite(found.rays[found.lower.argmax()])
        elif (found.upper == -np.inf).any():
            self.verdict = common.NOTHING
        if self.verdict:
            return np.zeros(len(along)), np.zeros_like(along)
        pairs = found.points.reshape(2, *along.shape)
        whole = np.isfinite(found.lower.reshape(2, -1).sum(axis=0))
        chords = np.where(whole[:, None], pairs[0] - pairs[1], 0.0)
        if whole.any():
            best = np.where(whole, self.norm(chords), -1.0).argmax()
            self.offer(pairs[:, best], float(self.norm(chords[best])))
        return found.upper.reshape(2, -1).sum(axis=0), chords

    def signs(self) -> None:
        """The 1-norm in many dimensions: alternation below, and above the sum of the widths."""
        widths, chords = self.widths(self.norm.factor, common.finer(self.limits))
        self.upper = float(widths.sum())
        if self.is_open:
            self._alternate(np.vstack([chords[:8], np.ones(self.s.dim)]))

    def faces(self) -> None:
        """The widest way across a face of the norm. Only those in the running get full effort."""
        axes, unbranched = self.norm.faces, Limits(self.limits.rtol / 8, 0)
        widths, waiting = self._glance(axes), np.ones(len(axes), dtype=bool)
        for most in (1, len(axes)) if np.isfinite(widths).all() else (len(axes),):
            rows = np.flatnonzero(waiting & (widths > self.target) | (self.pair is None))
            if (rows := rows[np.argsort(-widths[rows], kind="stable")[:most]]).size:
                widths[rows] = np.minimum(widths[rows], self.widths(axes[rows], unbranched)[0])
                waiting[rows] = False
            if self.verdict:
                return
        while not self.verdict and self.target < widths.max() < np.inf:
            row, before = widths.argmax(), widths.max()
            widths[row] = min(before, self.widths(axes[[row]], common.finer(self.limits))[0][0])
            if widths.argmax() == row:
                break
        self.upper = max(widths.max(), 0.0)

    def _glance(self, axes: Array) -> Array:
        """First bounds on some widths, from those parts of the set for which they are cheap."""
        widths, both = np.full(len(axes), np.inf), np.vstack([axes, -axes])
        for part in enclosures.parts(self.s) or (self.s,):
            if part.is_algebraic and not part.is_convex and len(axes) > _GLANCED:
                reaches = common.reach(part, both, common.COARSE).upper
                widths = np.fmin(widths, reaches.reshape(2, -1).sum(axis=0))
        return widths

    def euclidean(self) -> None:
        """A closed form; else alternation below, and enclosures or branching above."""
        s, norm = self.s, self.norm
        free = product(norm.factor, s.frame.free, s.frame.noise)
        matrix = norm.factor @ s.frame.basis
        if free.size and free.any():
            self.widths(norm.directions(free.T[[lengths(free.T).argmax()]]), self.limits)
            return
        if s.frame.void or not matrix.any():
            self.widths(np.zeros((1, s.dim)), self.limits)
            self.upper = 0.0
            return
        if body := bodies.of(s):
            self.offer(*self._within(body))
            return
        axes, values, _ = np.linalg.svd(matrix, full_matrices=False)
        axes = axes.T[values > 0]
        generic = unit(np.cos(np.arange(len(axes)))[None]) @ axes
        chords = self.widths(norm.directions(generic), common.hasty(self.limits))[1]
        if self.verdict:
            return
        if body := bodies.of(enclosures.plain(s)):
            self.offer(*self._within(body))
            return
        if (found := bodies.generators(s, bodies.VERTICES)) and not len(found[1]):
            self.upper = self._among(found[0])
        self._among(s.landmarks)
        guesses = [np.subtract(*self._within(b)[0]) for b in bodies.among(enclosures.outlines(s))]
        if len(axes) <= 3:
            self._branch(axes)
        if self.is_open and len(axes) <= 3 and self.pair is not None:  # every way was looked at
            self._alternate(np.vstack([np.subtract(*self.pair), *guesses[:1]]))
        elif self.is_open:
            if len(s.landmarks) and self.pair is not None:
                chords = np.subtract(*self.pair)[None]
            self._alternate(np.vstack([chords, *guesses[:2], *self._starts(matrix)]))
        if self.is_open and len(axes) > 3:
            self._by_parts()
        if self.is_open and len(axes) > 3:
            self._enclose(axes)

    def _within(self, body: bodies.Body) -> tuple[Array, float]:
        """Take the bound of a body that holds the set. Return its own ends and their distance."""
        ends, length, bound = body.diameter(self.norm.factor, self.limits.max_nodes)
        self.upper = min(self.upper, bound)
        return ends, length

    def _by_parts(self) -> None:
        """A sum is no wider than its terms together, and a union than its widest pair of pieces.

        For any point c, no x and y are farther apart than the farthest x and y are from c.
        """
        s, norm, limits = self.s, self.norm, self.limits
        if isinstance(s, Sum):
            self.upper = min(self.upper, sum(_diameter(t, norm, limits).upper for t in s.terms))
        if not 1 < len(s.pieces) <= _PIECES:
            return
        pieces = [enclosures.plain(piece) for piece in s.pieces]
        found = [
            bodies.among(enclosures.outlines(p)) or enclosures.boxed(p, limits) for p in pieces
        ]
        if all(found):
            outer = [around[0] for around in found]
            radii = np.array([[b.farthest(c.center, norm)[1] for c in outer] for b in outer])
            apart = radii + radii.diagonal()
            np.fill_diagonal(apart, [_diameter(piece, norm, limits).upper for piece in pieces])
            self.upper = min(self.upper, float(np.minimum(apart, apart.T).max()))

    def _among(self, members: Array) -> float:
        """Offer the farthest pair of some members, and return their distance."""
        if not len(members):
            return 0.0
        from scipy.spatial.distance import cdist

        images = (members - members[0]) @ self.norm.factor.T
        apart = cdist(images, images)
        self.offer(members[list(divmod(apart.argmax(), len(members)))], float(apart.max()))
        return float(apart.max())

    def _starts(self, matrix: Array) -> Array:
        """Long chords of the frame's ball and of its cube, one of which the set resembles."""
        ball = np.linalg.eigh(matrix.T @ matrix)[1][:, -2:].T
        return np.vstack([ball, corners.longest(matrix)[0]]) @ self.s.frame.basis.T

    def _alternate(self, chords: Array) -> None:
        """The far points along a chord are at least as far apart as its ends."""
        for _ in range(12):
            before = self.lower
            chords = self.widths(self.norm.tangents(chords), common.hasty(self.limits))[1]
            slack = 1e-3 * min(self.upper - self.lower, self.lower * 1e-3 * self.s.frame.rank)
            slack = max(slack, self.target - self.lower)
            if not self.is_open or self.lower - before <= slack:
                break
            chords = chords[np.argsort(-self.norm(chords))[: max(1, len(chords) - 1)]]

    def _branch(self, axes: Array) -> None:
        """The width is sublinear in the direction, and its largest value is the diameter."""

        def probe(weights: Array, cones: Array, accuracy: float) -> tuple[Array, float]:
            along = self.norm.directions(weights @ axes)
            widths = self.widths(along, common.finer(self.limits, accuracy))[0]
            # Where only an enclosure bounds a searched set, no split will close the gap.
            goal = max(self.target, _NEARLY * widths.max() * (widths.max() > _NEARLY * self.lower))
            goal = goal if len(self.s.landmarks) else self.target
            return widths[cones].max(axis=1), goal if self.is_open else np.inf

        if self.is_open:
            nodes = self.limits.nodes(common.affordable(_DIRECTIONS[len(axes)], self.s))
            self.upper = min(self.upper, directions.maximize(probe, len(axes), nodes, even=True))

    def _enclose(self, axes: Array) -> None:
        """Fit enclosing ellipsoids. Failing that, use the box along the principal axes."""
        center = self.s.frame.center if self.pair is None else self.pair.mean(axis=0)
        for _ in range(2 if len(axes) <= 40 else int(self.upper > 1.1 * self.lower)):
            for body in enclosures.fitted(self.s, self.norm.factor, center):
                center, ends = body.center, self._within(body)[0]
                self._alternate(ends[:1] - ends[1:])
        along, limits = self.norm.directions(axes), common.hasty(self.limits)
        if self.upper == np.inf and self.widths(along[:1], limits)[0][0] < np.inf:
            self.upper = float(lengths(self.widths(along, limits)[0]))
