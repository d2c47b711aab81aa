"""Self-normalised inequalities, kept as data so that large ones are never formed as matrices."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.solvers import cells
from setgeom.solvers.form import Choice, Form
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.lines import quadratic_roots
from setgeom.solvers.quadratic.form import Quadratics, form_values
from setgeom.solvers.tolerance import roundoff

_DENSE = 2e6
"""The most numbers that the faces may take as matrices: about 125 coefficients."""


@dataclass(frozen=True, eq=False)
class Scores(Form):
    """The faces -ratios[j] * spread_j(w) <= means[j] @ w <= spread_j(w), with w = (v, 1).

    Row i scores loadings[i, j] * (rows[i] @ w) on face j, and the spread is the root sum of
    squared scores. `groups` is a sparse matrix that first adds rows up, or None. The `ratios` are
    positive, and all one by default. Any other makes a skewed face, which is not one quadratic.
    """

    means: Array
    rows: Array
    loadings: Array
    groups: Any = None
    ratios: Array | None = None
    is_algebraic = True

    @property
    def dim(self) -> int:
        return self.means.shape[1] - 1

    @property
    def is_dense(self) -> bool:
        """Whether the faces may all be formed as matrices."""
        return len(self.means) <= 1 or self.means.size * (self.dim + 1) <= _DENSE

    @cached_property
    def system(self) -> Quadratics | None:
        return self.enclosure if self.ratios is None else None

    @cached_property
    def enclosure(self) -> Quadratics | None:
        """Each face with both sides as wide as its wider one, and a bound on its narrow side.

        That bound is spread <= (spread² + S²) / 2S, with S the spread at the centre.
        """
        if not self.is_dense:
            return None
        if self.ratios is None:
            return Quadratics.curved(self._forms(self.means))
        spreads = nonzero(np.sqrt(self.grams[:, -1, -1]))
        narrow, levels = -self.grams, spreads[:, None] * self._narrowest
        narrow[:, -1] += levels
        narrow[:, :, -1] += levels
        narrow[:, -1, -1] -= spreads**2
        return Quadratics.curved(np.concatenate([self._forms(self.widest), narrow]))

    @cached_property
    def choices(self) -> list[Choice]:
        """A point lies in the even face of the narrow width, or else on the wide side."""
        if self.ratios is None or self.enclosure is None:
            return []
        narrow, wide = self._forms(self._narrowest)[:, None], self._forms(self.widest)[:, None]
        floor = np.full(1, -np.inf)
        return [
            (Quadratics.curved(inner), Quadratics(outer, level[:, :-1], floor, -level[:, -1]))
            for inner, outer, level in zip(narrow, wide, self._narrowest[:, None], strict=True)
        ]

    @property
    def is_convex(self) -> bool:
        return self.dim <= 1 and bool(Quadratics.curved(self._forms(self.widest)).convex.all())

    @cached_property
    def is_cone(self) -> bool:
        """Whether no face sees a residual."""
        return not (np.abs(self.rows[:, -1]) @ (self.loadings != 0)).any()

    @cached_property
    def is_bent_cube(self) -> bool:
        """Whether face j bounds coordinate j, about the origin."""
        cube = np.array_equal(self.means, np.eye(self.dim, self.dim + 1))
        return cube and self.dim > 1 and self.ratios is None

    def widths(self, levels: Array) -> Array:
        """How many spreads each face (the last axis) allows, on the side of these levels."""
        return np.where(levels < 0, 1.0 if self.ratios is None else self.ratios, 1.0)

    @property
    def widest(self) -> Array:
        """The means of the even faces that are as wide as these are on their wider side."""
        return self.means / np.maximum(self.widths(-np.ones(len(self.means))), 1)[:, None]

    @property
    def _narrowest(self) -> Array:
        """The same for the narrow side, signed so that it is the upper one."""
        lower = self.widths(-np.ones(len(self.means)))
        return self.means / np.where(lower < 1, -lower, 1.0)[:, None]

    def excess(self, points: Array) -> Array:
        excess = np.empty((len(points), len(self.means)), order="F")
        for part in blocks(len(points), 1, budget=max(2**12, 2 * self.dim**2)):
            lifted = homogeneous(points[part])
            levels = (self.means @ lifted.T).T
            levels = levels if self.ratios is None else levels / self.widths(levels)
            excess[part] = levels**2 - self.squares(lifted)
        return excess

    def gradients(self, point: Array) -> Array:
        levels = self.means @ (lifted := homogeneous(point))
        slopes = (levels / self.widths(levels) ** 2)[:, None] * self.means
        return 2 * (slopes - self._images(lifted))[:, :-1]

    def _images(self, lifted: Array) -> Array:
        """G_j w for every face."""
        if self._prefers_grams(1):
            return self.grams @ lifted
        return self._squared_loadings.T * (self.rows @ lifted) @ self.rows

    def crossings(self, points: Array, steps: Array) -> Array:
        pace = nonzero(lengths(steps))[:, None]
        base, step = homogeneous(points), homogeneous(steps / pace, 0.0)
        level, rate = base @ self.means.T, step @ self.means.T
        a, c = self.squares(step), self.squares(base)
        b = (self.squares(base + step) - a - c) / 2
        roots = [
            quadratic_roots(share * rate**2 - a, share * rate * level - b, share * level**2 - c)
            for share in ([1.0] if self.ratios is None else [1.0, self.ratios**-2.0])
        ]
        return np.hstack(roots) / pace

    def cell_sides(self, centers: Array, axes: Array) -> Array | None:
        """On a cell, `excess` lies between the quadratics of the sides that the level reaches."""
        if self.ratios is None or self.enclosure is None:
            return None
        lifted = homogeneous(centers)
        levels, reach = lifted @ self.means.T, np.abs(self.means[:, :-1] @ axes).sum(axis=1)
        low, high = np.full((2, *levels.shape), [[[np.inf]], [[-np.inf]]])
        for reached, widths in (levels >= -reach, 1.0), (levels <= reach, self.ratios):
            forms = self._forms((self.means.T / widths).T)
            values, moves = form_values(forms, lifted), cells.swing(forms, centers, axes)
            np.minimum(low, values - moves, out=low, where=reached)
            np.maximum(high, values + moves, out=high, where=reached)
        return cells.verdict((high + low) / 2, (high - low) / 2)

    @cached_property
    def summed(self) -> Quadratics:
        """The sum of the faces, each as wide as its wider side, which costs one Gram matrix."""
        ones = np.ones(len(self.means))
        means = self.means / np.maximum(self.widths(-ones), 1)[:, None]
        return Quadratics.curved(means.T @ means - self.combine(ones[None]))

    def outer(self, point: Array) -> Quadratics | None:
        return self.summed if self.enclosure is None else None

    def inner(self, point: Array) -> Quadratics:
        """A polyhedron: each spread is convex, so it is at least its tangent."""
        images = self._images(lifted := homogeneous(point))
        return self._under(images / nonzero(np.sqrt(np.abs(images @ lifted)))[:, None])

    def planes(self) -> Quadratics:
        """Half-spaces that hold the members in the unit ball, for one face's matrix at a time.

        There spread² = s + 2b'v + v'Av is at most S² + 2b'v, with S² = s + |A|, and so the spread
        is at most S + b'v / S.
        """
        count = len(self.means)
        grams = (self.some_grams(np.array([face]))[0, :-1, :-1] for face in range(count))
        tops = np.array([np.linalg.eigvalsh(gram)[-1] for gram in grams])
        sizes = nonzero(np.sqrt((self.central[:, -1] + tops) * (1 + roundoff(self.dim**2))))
        return self._under(np.column_stack([self.central[:, :-1] / sizes[:, None], sizes]))

    def _under(self, spreads: Array) -> Quadratics:
        """The faces with the affine functions `spreads` in place of their own."""
        count = len(self.means)
        below = self.means + self.widths(-np.ones(count))[:, None] * spreads
        faces = np.vstack([self.means - spreads, -below])
        return Quadratics.linear(faces[:, :-1], np.full(2 * count, -np.inf), -faces[:, -1])

    def faces(self, chosen: Array | slice) -> "Scores":
        ratios = None if self.ratios is None else self.ratios[chosen]
        means, loadings = self.means[chosen], self.loadings[:, chosen]
        return replace(self, means=means, loadings=loadings, ratios=ratios)

    def some_grams(self, chosen: Array) -> Array:
        """`grams[chosen]`, without forming the others."""
        formed = "grams" in self.__dict__ or len(chosen) == len(self.means)
        return self.grams[chosen] if formed else self.faces(chosen).grams

    @cached_property
    def grams(self) -> Array:
        """The matrices G_j with spread_j(w)² = w'G_j w."""
        count, size = self.means.shape
        grams = np.zeros((count, size, size))
        if self.groups is None and count >= size // 2 + 4:  # enough faces to pay for the products
            for part in self._blocks(count + size):
                grams += weighted_grams(self.rows[part], self.loadings[part].T ** 2)
            return grams
        for part in self._blocks(size):
            rows = self.rows[part]
            for gram, loading in zip(grams, self.loadings[part].T, strict=True):
                if self.groups is None:
                    scores = loading[:, None] * rows
                else:
                    scores = self._summing(loading) @ rows
                gram += scores.T @ scores
        return grams

    def _forms(self, means: Array) -> Array:
        """The quadratic inequalities |means[j] @ w| <= spread_j(w)."""
        return means[:, :, None] * means[:, None] - self.grams

    def squares(self, points: Array) -> Array:
        """The squared spread of every face (columns) at every w (rows)."""
        if self._prefers_grams(len(points)):
            return np.maximum(form_values(self.grams, points), 0.0)
        return np.vstack(
            [
                (points[part] @ self.rows.T) ** 2 @ self._squared_loadings
                for part in blocks(len(points), len(self.rows), budget=2**21)
            ]
        )

    def expand(self, points: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The spreads at each w, and a map from weights to the gradient of Σ weight·spread²/2."""
        count, size = self.means.shape
        if self._prefers_grams(len(points)):
            images = (points @ self.grams.reshape(-1, size).T).reshape(len(points), count, size)
            squares = np.abs(np.matvec(images, points))
            return np.sqrt(squares), lambda weights: np.vecmat(weights, images)[:, :-1]
        residuals, loadings = points @ self.rows.T, self._squared_loadings
        spreads = np.sqrt(residuals**2 @ loadings)
        return spreads, lambda weights: (weights @ loadings.T * residuals @ self.rows)[:, :-1]

    def combine(self, weights: Array) -> Array:
        """Σ_j weights[i, j] G_j for each row of non-negative weights."""
        size = self.rows.shape[1]
        if self._prefers_grams(len(weights) * size):
            return (weights @ self.grams.reshape(len(self.grams), -1)).reshape(-1, size, size)
        loadings = np.sqrt(self._squared_loadings @ weights.T.clip(0))
        return Scores(np.empty((len(weights), size)), self.rows, loadings).grams

    @cached_property
    def central(self) -> Array:
        """G_j w for each face at the centre, where w = (0, 1)."""
        count, size = self.means.shape
        if self.groups is not None:
            return self.grams[:, -1]
        images = np.zeros((count, size))
        for part in self._blocks(count, budget=2**16):
            rows, weights = self.rows[part], self.loadings[part] ** 2
            weights *= rows[:, -1:]
            images += weights.T @ rows
        return images

    def paired(self, faces: Array, points: Array) -> Array:
        """G_j w for each face j and its own point w."""
        if self.groups is not None:
            images = np.empty_like(points)
            for face in np.unique(faces):
                images[faces == face] = points[faces == face] @ self.grams[face]
            return images
        images = np.zeros_like(points)
        for part in self._blocks(len(points), budget=max(2**15, 4 * points.size)):
            scores = self.rows[part] @ points.T
            scores *= np.square(self.loadings[part]).take(faces, axis=1)
            images += scores.T @ self.rows[part]
        return images

    @property
    def is_large(self) -> bool:
        """Whether even one matrix is costly to form from the rows."""
        size = self.rows.shape[1]
        return self.groups is None and size > 125 and len(self.rows) * size**2 > 3e8

    def bend(self, weights: Array) -> Array:
        """A cheap bound on the curvature of Σ_j weights[i, j] G_j, where there are no groups."""
        return (self._squared_loadings @ weights.T).max(axis=0) * self._row_norm

    @cached_property
    def _row_norm(self) -> float:
        return float(np.linalg.eigvalsh((self.rows.T @ self.rows)[:-1, :-1]).max(initial=0))

    @cached_property
    def _squared_loadings(self) -> Array:
        return np.square(self.loadings, order="F")

    def _summing(self, loading: Array) -> Any:
        """`groups` with a loading on each row."""
        groups, rows = self._by_row
        entries = groups.data * loading[rows], groups.indices, groups.indptr
        return type(groups)(entries, shape=groups.shape)

    @cached_property
    def _by_row(self) -> tuple[Any, Array]:
        """`groups` stored so that a product reads the rows in order, and each entry's row."""
        groups = self.groups.tocsc()
        return groups, np.repeat(np.arange(len(self.rows)), np.diff(groups.indptr))

    def _prefers_grams(self, points: int) -> bool:
        count, size = self.means.shape
        cheaper = count * size**2 < len(self.rows) * (count + size)
        formed = "grams" in self.__dict__ or points > size**2 or count * size**2 < 1e5
        return self.groups is not None or (cheaper and formed)

    def _blocks(self, width: int, budget: int = 2**18) -> Any:
        return [slice(None)] if self.groups is not None else blocks(len(self.rows), width, budget)


def weighted_grams(rows: Array, weights: Array) -> Array:
    """Σ w_i x_i x_i' for each row of weights, from products of two columns that they all share."""
    columns, size = np.ascontiguousarray(rows.T), rows.shape[1]
    grams = np.empty((len(weights), size, size), rows.dtype)
    for band in blocks(size, 1, budget=2):
        rest = slice(band.start, None)
        pairs = columns[band, None] * columns[rest]
        sums = (weights @ pairs.reshape(-1, len(rows)).T).reshape(-1, *pairs.shape[:2])
        grams[:, band, rest], grams[:, rest, band] = sums, sums.mT
    return grams
