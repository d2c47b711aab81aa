"""The honest interval for a contrast: its range over a slab inside a bounding set."""

from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks, lengths
from setgeom.inference import common, normalized
from setgeom.inference import critical as quantile
from setgeom.inference.curved import Faces
from setgeom.inference.statistic import explore, nudged, require_defined
from setgeom.measures.project import ranges
from setgeom.models.base import Fit
from setgeom.models.glm import GLM
from setgeom.models.regression import LinearMoments
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Parallelotope
from setgeom.solvers import grading
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.slabs import ascent, curved
from setgeom.solvers.slabs.flat import cut_ball, cut_cube


def bounding_set(fit: Fit, alpha: float, bounding: Any) -> Set:
    """The set that keeps a slab finite. The named ones miss with a chance that vanishes with N."""
    if isinstance(bounding, Set):
        return bounding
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
    linear = isinstance(fit.model, LinearMoments)
    if not linear and _is_plain_body(fit, region):
        found = _cut_curved(fit, contrasts, columns, limit, method, region, limits)
    elif _is_plain_body(fit, region):
        rows = fit.evaluation.units.rows  # half the coefficients at a time keeps memory in bounds
        found = [
            interval
            for part in blocks(len(contrasts), rows, budget=max(2**24, rows * fit.model.dim // 2))
            for interval in _cut_body(
                fit, contrasts[part], columns[:, part], limit, method, region, limits
            )
        ]
    build = normalized.self_normalized if method == "sen" else normalized.split_normalized
    whole = region if within is None else region & within

    def alone(contrast: Array, column: Array) -> Interval:
        band = build(fit, column[:, None], limit)
        if linear:
            return ranges(band & whole, contrast[None], limits)[0]
        return _searched(band, whole, contrast, limits)

    return [
        interval if interval is not None and stands(interval, within) else alone(contrast, column)
        for interval, contrast, column in zip(found, contrasts, columns.T, strict=True)
    ]


def stands(interval: Interval, within: Set | None) -> bool:
    """Whether a restriction leaves both witnesses, and so the interval, as they are.

    The restriction's own tolerance gets no say, as it may be wide on the scale of the data.
    """
    return within is None or all(
        witness is not None
        and within.contains(witness)
        and (within.excess(witness[None]) <= 0).all()
        for witness in interval.witnesses
    )


def _is_plain_body(fit: Fit, region: Set) -> bool:
    """Whether the region is a ball or cube in a frame that sees all that the slabs depend on."""
    cube = isinstance(region, Parallelotope) and not region.one_sided.any()
    if not (isinstance(region, Ellipsoid) or (cube and isinstance(fit.model, LinearMoments))):
        return False
    if fit.evaluation.is_rough:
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
            return ascent.maximize(scores, cube, directions, limits)
        normals, offset, errors = _flat_slabs(fit, columns, frame)
        width = limit * errors * (1 - 1e-13)
        low, high = np.tile([-width - offset, width - offset], 2)
        cut, points = cut_cube if cube else cut_ball, np.empty_like(directions)
        faces = np.arange(len(directions)) % len(normals)
        for rows in blocks(len(directions), frame.rank, 2**14):  # these stay in the cache
            points[rows] = cut(directions[rows], normals[faces[rows]], low[rows], high[rows])[0]
        return Bounds.solved(directions, points)

    bounds = frame.reach(np.vstack([contrasts, -contrasts]), solve)
    return grading.intervals(bounds, frame.scale(contrasts), limits.rtol)


def _flat_slabs(fit: Fit, columns: Array, frame: Frame) -> tuple[Array, Array, Array]:
    """Each a'ψ̄ as normals @ v + offset in a frame, and its pilot standard error."""
    solution, levels = fit.evaluation.solution, common.mean_levels(fit, columns)
    own, root, radius = fit.cache.get("score ellipsoid", (None, None, None))
    if frame is own and len(solution.dual) == solution.frame.rank:
        # The score ellipsoid reaches `radius` standard errors in every combination of moments.
        normals = levels[:, :-1] @ root
        return normals, levels[:, -1], lengths(normals) / radius
    levels = levels @ solution.frame.transition(frame.center, frame.basis)
    return levels[:, :-1], levels[:, -1], normalized.pilot_errors(fit, columns)


def _cut_curved(
    fit: Fit,
    contrasts: Array,
    columns: Array,
    limit: float,
    method: str,
    ball: Set,
    limits: Limits,
) -> list[Interval | None]:
    """As `_cut_body`, for moments that are not linear. None where no member was found."""
    errors = normalized.pilot_errors(fit, columns) if method == "spn" else None
    faces, frame = Faces.of(fit.evaluation, columns, limit, errors), ball.frame

    def slabs(rows: Array, points: Array) -> tuple[Array, Array, Array, Array]:
        level, spread, *slopes = faces.expand(rows % len(contrasts), frame.outward(points))
        return level, spread, slopes[0] @ frame.basis, slopes[1] @ frame.basis

    leads = np.empty((0, frame.rank))
    if isinstance(faces.model, GLM):  # the rows whose η moves most bend the slabs most
        rows = faces.model.X @ frame.basis
        leads = np.kron(rows[np.argsort(-lengths(rows))[:6]], [[1], [-1]])
    directions = np.vstack([contrasts, -contrasts])
    bounds = frame.reach(directions, lambda c: curved.maximize(slabs, c, leads, frame.rounding))
    require_defined(faces.model, nudged(frame, directions, bounds))
    found = grading.intervals(bounds, frame.scale(contrasts), limits.rtol)
    return [interval if np.isfinite(interval.inner).all() else None for interval in found]


def _searched(band: Set, region: Set, contrast: Array, limits: Limits) -> Interval:
    """The attained range over a curved slab in any region, or failing that the region's own."""
    both = band & region
    bounds = explore(both, np.array([contrast, -contrast]))
    if (bounds.lower == -np.inf).any():
        bounds.cap(region.reach(np.array([contrast, -contrast]), limits).upper)
    return grading.intervals(bounds, both.frame.scale(contrast[None]), limits.rtol)[0]
