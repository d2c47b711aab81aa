"""Fieller's interval for a ratio, where each value of the ratio is tested by a slab of its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setgeom.arrays import Array
from setgeom.inference import leave_out, nuisance
from setgeom.inference.anderson_rubin import anderson_rubin, reduction
from setgeom.inference.controls import anderson_rubin_region, completed
from setgeom.inference.recipe import Recipe
from setgeom.inference.wald import ellipsoid
from setgeom.measures.fieller import Family, ratio_range, sharpened
from setgeom.measures.quantities import ratio_over
from setgeom.measures.table import paired_ranges
from setgeom.models.fit import Fit
from setgeom.models.forms.curved import ModelFaces
from setgeom.quantities.kinds import Ratio
from setgeom.results import Interval, Status
from setgeom.sets.base import Set


def ratio_interval(fit: Fit, ratio: Ratio, recipe: Recipe, is_fixed: bool) -> Interval:
    """`is_fixed` says that the Anderson–Rubin set serves every contrast of the top and bottom."""
    rows = np.column_stack([nuisance.padded(fit, ratio.rows[:, :-1]), ratio.rows[:, -1]])
    if is_fixed:
        if (within := recipe.restriction(fit)) is not None:
            region = anderson_rubin_region(fit, rows[0, :-1], recipe.level)
            return ratio_over(region & within, rows, recipe.limits)
        reduced, joint = reduction(fit), anderson_rubin(fit, recipe.level)
        found = ratio_over(joint, rows[:, np.append(reduced.model.endogenous, True)], recipe.limits)
        return completed(reduced, rows[0, :-1], found)
    sharp = replace(recipe, limits=sharpened(recipe.limits))
    if recipe.method == "anderson_rubin":
        family, frame = _Tests(fit, sharp), ellipsoid(fit, 3.0, None, "all").frame
    else:
        family = slabs = _Slabs(fit, sharp)
        frame = slabs.region.frame
    return ratio_range(rows, frame, family, recipe.limits)


@dataclass(frozen=True, eq=False)
class _Tests(Family):
    """A method's intervals, of which nothing is known between two contrasts."""

    fit: Fit
    recipe: Recipe

    def intervals(self, contrasts: Array) -> list[Interval]:
        return self.recipe.solve(self.fit, contrasts)

    def margins(self, firsts: Array, lasts: Array) -> Array | None:
        return None


class _Slabs(_Tests):
    """The proof for slabs in a convex region, which needs only the intervals at a cell's two ends.

    Let h = (1 - t) h₁ + t h₂, and let a member θ of h's slab have h(θ) <= 0. Then

        h_i(θ) <= loss_i = max(0, the largest h_i - h_j on the region),   for i = 1, 2 and j ≠ i.

    Suppose that the interval of each h_i lies above loss_i, with limits as wide as any on the cell.
    Then θ is in both of the sets K_i of points of the region below that interval. Each K_i is
    convex and misses its slab, so it lies beyond one face. One point of each shows that the face is
    the same for both. But the scores are linear in t, so their sum is linear and their spread is
    convex: θ lies beyond that face for h too. So there is no such θ, and h's interval is above
    zero. The same holds for -h.
    """

    @cached_property
    def region(self) -> Set:
        return self.recipe.region(self.fit)

    def margins(self, firsts: Array, lasts: Array) -> Array | None:
        """A cell needs no slab if the region alone keeps h from zero, nor `within` if slabs do."""
        region, within = self.region, self.recipe.restriction(self.fit)
        if not region.is_convex:
            return None
        cells = np.array([firsts, lasts])
        floors = [self._floors(region, sign * cells).min(axis=0) for sign in (1, -1)]
        found = np.maximum(*floors)
        for restriction in [None, within] if within is not None and within.is_convex else [None]:
            if (left := ~(found > 0)).any():
                found[left] = self._margins(cells[:, left], restriction)
        return found

    def _floors(self, region: Set, functions: Array) -> Array:
        """Proved bounds below affine functions on a set."""
        rows = functions.reshape(-1, functions.shape[-1])
        floors = rows[:, -1] - region.reach(-rows[:, :-1], self.recipe.limits).upper
        return floors.reshape(functions.shape[:-1])

    @np.errstate(invalid="ignore")
    def _margins(self, cells: Array, within: Set | None) -> Array:
        """`cells` holds h₁ of every cell, and then h₂."""
        fit, recipe, region, limits = self.fit, self.recipe, self.region, self.recipe.limits
        whole, contrasts = (
            region if within is None else region & within,
            np.vstack([*cells])[:, :-1],
        )
        faces = recipe.faces(fit, contrasts, region)
        assert isinstance(faces, ModelFaces)
        if recipe.method == "leave_out":
            faces = replace(faces, limit=np.tile(self._widest(contrasts), 2))
        found = paired_ranges(faces, contrasts, region, within, limits)
        ends = [(-np.inf, np.inf) if each.status == Status.LOCAL else [*each] for each in found]
        low, high = np.reshape(np.transpose(ends), (2, 2, -1)) + cells[..., -1]
        signs = np.where((low > 0).all(axis=0), 1.0, -1.0)
        cells, depths = signs[:, None] * cells, np.where(signs > 0, low, -high)
        bounded = region if region.frame.natural else whole
        losses = np.maximum(-self._floors(bounded, cells[::-1] - cells), 0)
        margins = (depths - losses).min(axis=0)
        for cell in np.flatnonzero(margins > 0):
            lowest = whole.reach(-cells[:, cell, :-1], limits)
            if (cells[:, cell, -1] - lowest.upper > losses[:, cell]).any():  # there is no such θ
                continue
            columns = faces.columns[:, cell :: len(margins)].T
            sums = [
                faces.model.scores(point, column[:, None]).sum() if np.isfinite(point).all() else 0
                for point, column in zip(lowest.points, columns, strict=True)
            ]
            if not np.prod(np.sign(sums)) > 0:
                margins[cell] = 0.0
        return margins

    def _widest(self, contrasts: Array) -> Array:
        """The leave-out limits of each cell. All its contrasts are mixtures of one pair."""
        slopes = contrasts @ self.region.frame.basis
        mixtures = np.linalg.svd(slopes, full_matrices=False)[0][:, :2]
        pair = mixtures.T @ contrasts
        firsts, lasts = np.split(mixtures, 2)
        return leave_out.widest(self.fit, pair, firsts, lasts, self.recipe.level)
