"""Coordinates in which a set is about a unit ball, so that tolerances mean something."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from setgeom.arrays import EPSILON, Array, combine, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.linalg import echelon, independent, product, whiten
from setgeom.solvers.tolerance import (
    CANCELLED,
    COLLINEAR,
    FRAME_NOISE,
    INSIDE,
    PRODUCT_NOISE,
    STRICT,
    roundoff,
)

_COARSE = 1e-5
"""The spacing of floats, in a frame's coordinates, at which membership is visibly blurred."""
HOPELESS = 2 * EPSILON / COLLINEAR
"""The relative error of a frame from which on nothing is proved in it."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The coordinates v of x = center + basis @ v + free @ z, with v = inverse @ (x - center).

    Two of its statements are exact: the set is unchanged by any move along `free`, and it lies
    where `normals @ (x - center)` is zero. The rest only conditions the problem. A frame is
    `natural` if its scale comes from the set's own size, and `void` if it holds no point at all.
    `noise` is the relative error of `free` and `normals`, and `error` that of the set's extent.
    """

    center: Array
    basis: Array
    inverse: Array
    free: Array
    normals: Array
    natural: bool = True
    void: bool = False
    noise: float = INSIDE
    error: float = 0.0

    @classmethod
    def identity(cls, center: Array, natural: bool = False) -> "Frame":
        dim = len(center)
        eye = np.eye(dim)
        return cls(center, eye, eye, np.empty((dim, 0)), np.empty((0, dim)), natural)

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @property
    def is_doubtful(self) -> bool:
        """Whether the set may reach out of the flat, so that nothing is proved in this frame."""
        return self.error == np.inf

    def doubted(self) -> "Frame":
        return replace(self, error=np.inf)

    @cached_property
    def rounding(self) -> float:
        """The most that floating point can blur the coordinates of a point of the set."""
        return float(self.blur(np.abs(self.center) + lengths(self.basis)))

    @property
    def condition(self) -> float:
        """How much longer than thick the unit ball is, after the best choice of units."""
        return float(lengths(np.abs(self.inverse) @ lengths(self.basis)))

    def blur(self, points: Array) -> Array:
        """How far floating point can move the coordinates of these points."""
        size = np.maximum(np.abs(points), np.abs(self.center))
        reach = np.minimum(lengths(size) / nonzero(lengths(self.basis.ravel())), 1.0)
        return EPSILON * lengths(size @ np.abs(self.inverse).T) + lengths(self._mismatch) * reach

    @cached_property
    def _mismatch(self) -> Array:
        """The length of each row of inverse @ basis - I, as computed."""
        return lengths(self.inverse @ self.basis - np.eye(self.rank))

    def inward(self, points: Array) -> Array:
        # Column order keeps NumPy's inner loops long for many points in few dimensions.
        moves = np.subtract(points, self.center, order="F")
        return (self.inverse @ moves.T).T if moves.ndim == 2 else moves @ self.inverse.T

    def outward(self, coordinates: Array) -> Array:
        return self.center + coordinates @ self.basis.T

    def scale(self, directions: Array) -> Array:
        """The whitened scale in each direction: the half-width of the frame's unit ball."""
        return lengths(combine(directions, self.basis))

    def holds(self, points: Array) -> Array:
        """Whether points lie in the frame's affine hull."""
        if not len(self.normals):
            return np.full(len(points), not self.void)
        size = COLLINEAR * (np.abs(points) + np.abs(self.center)) + self.noise * lengths(self.basis)
        size += self.noise * np.abs(points - self.center)
        off = np.abs((points - self.center) @ self.normals.T)
        near = (off <= size @ np.abs(self.normals).T).all(axis=1) & (not self.void)
        if len(self.normals) == len(self.center):  # a point, though its normals be nearly parallel
            near &= lengths(points - self.center) <= STRICT * lengths(self.center)
        return near

    def drift(self, directions: Array) -> Array:
        """For each direction c, a free move that raises c'x, or zero if there is none."""
        return product(directions, self.free, self.noise) @ self.free.T

    @cached_property
    def _quotient(self) -> tuple[Array, Array]:
        """Rows that span what no free move changes, and the axes on which they are the identity."""
        return echelon(self.free.T)[1:]

    def blind(self, rows: Array) -> Array:
        """Rows that no free move changes in theory, less any rounding by which one seems to.

        Their entries on the quotient's axes fix the others, which then cancel term by term.
        """
        if not self.free.size:
            return rows
        quotient, kept = self._quotient
        return product(rows[:, kept], quotient)

    def frees(self, moves: Array) -> bool:
        """Whether there are free moves, and these are all among them."""
        return bool(self.free.size) and not product(moves, self._quotient[0].T, self.noise).any()

    def transition(self, center: Array, basis: Array) -> Array:
        """The matrix that takes (u, 1) to this frame's (v, 1), where x = center + basis @ u."""
        matrix = np.zeros((self.rank + 1, basis.shape[1] + 1))
        matrix[:-1, :-1] = product(self.inverse, basis, PRODUCT_NOISE)
        matrix[:-1, -1], matrix[-1, -1] = self.inward(center), 1.0
        return matrix

    def reach(self, directions: Array, solve: Callable[[Array], Bounds]) -> Bounds:
        """Maximise in the frame's coordinates, along unit directions, and map the answer back."""
        if self.void:
            return Bounds.empty(*directions.shape)
        inner = combine(directions, self.basis)
        if len(self.normals) or self.free.size:
            inner = product(directions, self.basis, EPSILON * len(self.center))
        drift = self.drift(directions) if self.free.size else directions[:, :0]
        inner[drift.any(axis=1)] = 0.0  # where a free move raises c'x, any member settles it
        found = solve(unit(inner))
        scale = np.where(np.isfinite(found.lower), lengths(inner), 1.0)
        # Across a flat set, c'x is constant and any member settles it.
        across = ~inner.any(axis=1) & (found.lower > -np.inf)
        found.upper[across] = found.lower[across] = 0.0
        shift = directions @ self.center
        upper = found.upper * np.where(np.isfinite(found.upper), lengths(inner), 1.0)
        allowance = self._allowance(directions, inner, np.fmax(lengths(found.points), 1.0))
        upper += np.where(np.isfinite(upper), allowance, 0.0)
        if self.error > HOPELESS:  # nor is the set proved empty
            upper[found.upper == -np.inf] = np.inf
        bounds = Bounds(
            shift + scale * found.lower,
            shift + upper,
            self.outward(found.points),
            np.full(directions.shape, np.nan),
            lengths(inner) * found.leeway + self.slack(directions, lengths(inner)),
        )
        escaping = found.lower == np.inf
        bounds.rays[escaping] = unit(found.rays[escaping] @ self.basis.T)
        bounds.points[np.isinf(found.lower)] = np.nan
        if self.free.size:
            loose = drift.any(axis=1) & (found.upper > -np.inf)
            bounds.upper[loose] = np.inf
            loose &= found.lower > -np.inf
            bounds.escape(loose, unit(drift[loose]))
        return bounds

    def slack(self, directions: Array, scale: Array) -> Array:
        """How far past a bound on c'x, of this `scale`, a point may lie and pass for a member."""
        digits = roundoff(len(self.center)) * np.abs(directions) @ np.abs(self.center)
        return 8 * self.rounding * scale + digits

    def _allowance(self, directions: Array, inner: Array, radius: Array) -> Array:
        """The most by which c'x exceeds c'center + inner'v, as computed, for |v| <= radius.

        A point x = center + basis @ w is judged by v = (I + E) w, where E = inverse @ basis - I. So
        c'x = c'center + (c'basis) v - (c'basis) E w. With γ(k) the rounding of k products, and to
        first order in E, the computed value errs by at most the sum of:

        1. γ(k + 1) |c|'|center|, for the k nonzero terms of c'center and for adding it on;
        2. γ(k) |c|'|basis| |v|, for `inner`;
        3. |inner|'|E| |v|, where E is within γ(dim) |inverse| |basis| of its computed value;
        4. |inner|'1 times `error`, which may move the set that far along each axis, or else that
           share of the set's reach: faces about the unit ball that move so far stretch it as much.

        A sum below `INSIDE` of the scale, which membership cannot resolve, is left off. Across a
        slanted needle where floats are `_COARSE`, the bound also covers points that only pass for
        members. There is none if the frame is as thin as one that `whiten` would call flat.
        """
        sizes, widths, scale = np.abs(directions), lengths(self.basis), lengths(inner)
        if max(self.condition * EPSILON, self.error) > HOPELESS:
            return np.where((scale > 0) | self.is_doubtful, np.inf, 0.0)
        terms, step = np.count_nonzero(directions, axis=1), roundoff(1) / 2  # γ(k) is k steps
        skew = self._mismatch + len(self.center) * step * np.abs(self.inverse) @ widths
        total = (terms + 1) * step * (sizes @ np.abs(self.center))
        total += radius * (terms * step * (sizes @ widths) + np.abs(inner) @ skew)
        total += self.error * np.maximum(np.abs(inner).sum(axis=1), radius * scale)
        if EPSILON * self.condition > INSIDE and self.rounding > _COARSE:
            total += 8 * self.rounding * scale
        return np.where((total > INSIDE * scale) & (scale > 0), total, 0.0)

    def within(self, inner: "Frame") -> "Frame":
        """The frame that `inner`, given in this frame's coordinates, is in the outer ones."""
        free = np.hstack([self.free, product(self.basis, inner.free, inner.noise)])
        # A coordinate that a flat holds still must not move by rounding.
        multiply = partial(product, noise=FRAME_NOISE) if len(inner.normals) else np.matmul
        frame = Frame(
            self.outward(inner.center),
            multiply(self.basis, inner.basis),
            inner.inverse @ self.inverse,
            free,
            np.vstack([self.normals, product(inner.normals, self.inverse, inner.noise)]),
            inner.natural,
            self.void or inner.void,
            max(self.noise, inner.noise),
            max(self.error, inner.error),
        )
        if not len(inner.normals):
            return frame
        return frame.zeroed(inner.terms(self.basis, self.center))

    def displaced(self, terms: Array, blur: float = 0.0) -> "Frame":
        """The frame of a set whose faces were each placed by two sums, of terms of these sizes.

        Rounding moves each face by its own amount, and where faces meet at a slant, that moves the
        set along every axis. So it counts as `error`, where that of one centre need not. `blur` is
        that move, in the frame's coordinates, where the terms are those of a larger set instead.
        """
        moved = max(blur, roundoff(len(terms) + 1) * float(lengths(np.abs(self.inverse) @ terms)))
        return replace(self, error=max(self.error, moved)) if moved > INSIDE else self

    def image(self, matrix: Array, shift: Array) -> "Frame":
        """The frame of matrix @ x + shift. It keeps the coordinates v unless the map loses some."""
        moved = spanned(
            matrix @ self.center + shift,
            product(matrix, self.basis, PRODUCT_NOISE),
            product(matrix, self.free, self.noise),
        )
        terms = self.terms(matrix, shift)
        noise = max(self.noise, moved.noise)
        moved = replace(moved, natural=self.natural, void=self.void, noise=noise, error=self.error)
        return moved.zeroed(terms).displaced((terms - np.abs(moved.center)).clip(0))

    def terms(self, matrix: Array, shift: Array) -> Array:
        """The size of the terms in each entry of matrix @ center + shift."""
        return np.abs(matrix) @ np.abs(self.center) + np.abs(shift)

    def zeroed(self, terms: Array) -> "Frame":
        """The frame with zero for each fixed coordinate that is only the rounding of its terms."""
        is_fixed = ~(self.basis.any(axis=1) | self.free.any(axis=1))
        is_zero = is_fixed & (np.abs(self.center) <= PRODUCT_NOISE * terms)
        return replace(self, center=np.where(is_zero, 0.0, self.center)) if is_zero.any() else self


def spanned(center: Array, generators: Array, free: Array | None = None) -> Frame:
    """The frame whose unit ball is center + generators @ (unit ball), plus the span of `free`."""
    quotient, seen = None, generators
    if free is not None and free.any():
        moves, quotient, _ = echelon(free.T)
        free, seen = unit(moves).T, product(quotient, generators)
    else:
        free = np.empty((len(center), 0))
    span = whiten(seen.T)
    inverse, normals = span.basis.T, span.null.T
    rotation = inverse @ seen
    if len(inverse) == generators.shape[1]:
        basis, inverse = generators, np.linalg.solve(rotation, inverse)
    else:
        basis = generators @ rotation.T
    inverse = inverse * (np.abs(inverse) * lengths(seen) > PRODUCT_NOISE)  # rounding in place of 0
    if quotient is not None:
        inverse, normals = product(inverse, quotient), product(normals, quotient)
    return Frame(center, basis, inverse, free, normals, noise=span.noise)


def measured(metric: Array, offset: Array) -> Frame:
    """The frame centred where |metric @ x + offset| is least, and whitened by that norm.

    If the rows of `metric` are independent, they are the coordinates.
    """
    span = whiten(metric)
    basis, inverse = span.basis, span.inverse
    if len(metric) == len(inverse):
        basis, inverse = basis @ np.linalg.inv(metric @ basis), metric
    center = -basis @ ((metric @ basis).T @ offset)
    return Frame(center, basis, inverse, span.null, np.empty((0, len(center))), noise=span.noise)


def solving(normals: Array, offset: Array, size: Array | float = 0.0) -> Frame:
    """The flat frame of normals @ x + offset = 0; `size` is that of the terms in `offset`."""
    # Rotating dependent rows would put rounding in the place of zeros, so they are only checked.
    used = _spanning(normals)
    best = measured(normals[used], offset[used])
    # The product is nearly I, but its transpose would pass the large rows' rounding to the small.
    solve, center = best.basis @ np.linalg.pinv(normals[used] @ best.basis), best.center
    for _ in range(2):
        center = center - solve @ (normals @ center + offset)[used]
    terms = np.abs(normals) @ np.abs(center) + np.abs(offset) + size
    # A coordinate that should be zero is left at the rounding of the rows that set it, if any do.
    residue = PRODUCT_NOISE * np.abs(solve) @ terms[used]
    residue += FRAME_NOISE**2 * lengths(best.basis) * lengths(offset)
    center = np.where(np.abs(center) > residue, center, 0.0)
    # A row that pins one coordinate takes no part of the rounding by which other rows clash.
    rows, axes = np.nonzero(normals * (np.count_nonzero(normals, axis=1) == 1)[:, None])
    center[axes] = -offset[rows] / normals[rows, axes]
    terms += np.abs(normals @ solve) @ terms[used]  # dependent rows share their rounding
    void = np.delete(np.abs(normals @ center + offset) > 10 * CANCELLED * terms, used).any()
    along = spanned(center, echelon(normals[used])[1].T)  # wide axes stay out of narrow ones
    return replace(along, normals=normals[used], natural=False, void=bool(void))


def _spanning(rows: Array) -> Array:
    """The indices of independent rows that span the others."""
    if (rank := len(whiten(rows).inverse)) == len(rows):
        return np.arange(rank)
    return independent(np.linalg.svd(unit(unit(rows.T).T)).U[:, rank:])
