"""The honest interval for a contrast: its range over a slab inside a bounding set."""

from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks, check_choice
from setgeom.inference import common, normalized
from setgeom.inference import critical as quantile
from setgeom.measures.project import ranges
from setgeom.models.base import Fit
from setgeom.models.regression import LinearMoments
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Parallelotope
from setgeom.solvers import grading, slab
from setgeom.solvers.bodies import cut_ball, cut_cube
from setgeom.solvers.bounds import Bounds, Limits

BOUNDING = ("ellipsoid", "spn", "sen")


def bounding_set(fit: Fit, alpha: float, bounding: Any) -> Set:
    """The set that keeps a slab finite. The named ones miss with a chance that vanishes with N."""
    if isinstance(bounding, Set):
        return bounding
    check_choice(bounding, "bounding", BOUNDING)
    total = fit.model.units.count
    if bounding == "ellipsoid":
        return normalized.score_ellipsoid(fit, alpha / total)
    if bounding == "spn":
        return normalized.spn(fit, alpha / total, critical="sidak")
    return normalized.sen(fit, 1 / total, critical="bonferroni")


def slab_intervals(
    fit: Fit,
    contrasts: Array,
    alpha: float,
    method: str,
    region: Set,
    within: Set | None,
    limits: Limits,
) -> list[Interval]:
    """The range of each contrast over its own "sen" or "spn" slab, inside `region` and `within`."""
    count = fit.counts[1]
    limit = quantile.normal(alpha / 2)
    if fit.model.units.clusters is not None:
        limit = quantile.student(count - 1, alpha / 2) * (count / (count - 1)) ** 0.5
    columns = fit.pilot_solution.orient(contrasts)
    found: list[Interval | None] = [None] * len(contrasts)
    if _is_plain_body(fit, region):
        found = [
            interval
            for part in blocks(len(contrasts), fit.evaluation.units.rows, budget=2**24)
            for interval in _cut_body(
                fit, contrasts[part], columns[:, part], limit, method, region, limits
            )
        ]
    build = normalized.self_normalized if method == "sen" else normalized.split_normalized
    whole = region if within is None else region & within
    return [
        interval
        if interval is not None and _stands(interval, within)
        else ranges(build(fit, column[:, None], limit) & whole, contrast[None], limits)[0]
        for interval, contrast, column in zip(found, contrasts, columns.T, strict=True)
    ]


def _stands(interval: Interval, within: Set | None) -> bool:
    """Whether a restriction leaves both witnesses, and so the interval, as they are."""
    return within is None or all(
        witness is not None and within.contains(witness) for witness in interval.witnesses
    )


def _is_plain_body(fit: Fit, region: Set) -> bool:
    """Whether the region is a ball or cube in a frame that sees all that the slabs depend on."""
    cube = isinstance(region, Parallelotope) and not region.one_sided.any()
    if not (cube or isinstance(region, Ellipsoid)) or not isinstance(fit.model, LinearMoments):
        return False
    free = region.frame.free
    return not free.size or np.array_equal(free, fit.evaluation.solution.frame.free)


def _cut_body(
    fit: Fit,
    contrasts: Array,
    columns: Array,
    limit: float,
    method: str,
    body: Set,
    limits: Limits,
) -> list[Interval]:
    """Solve for both ends of all the contrasts at once."""
    frame, cube = body.frame, isinstance(body, Parallelotope)

    def solve(directions: Array) -> Bounds:
        if method == "sen":
            scores = normalized.linear_scores(fit, frame, columns, limit)
            return slab.maximize(scores, cube, directions, limits)
        change = fit.evaluation.solution.frame.transition(frame.center, frame.basis)
        levels = np.tile(common.mean_levels(fit, columns) @ change, (2, 1))
        width = np.tile(limit * normalized.pilot_errors(fit, columns), 2) * (1 - 1e-13)
        low, high = -width - levels[:, -1], width - levels[:, -1]
        cut = cut_cube if cube else cut_ball
        return Bounds.solved(directions, cut(directions, levels[:, :-1], low, high)[0])

    bounds = frame.reach(np.vstack([contrasts, -contrasts]), solve)
    return grading.intervals(bounds, frame.scale(contrasts), limits.rtol)
