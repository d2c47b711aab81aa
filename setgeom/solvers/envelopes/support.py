"""Proofs for the support values that a local search has attained on a bounded set of sums."""

from collections.abc import Callable, Sequence

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.envelopes import caps
from setgeom.solvers.envelopes.branching import Branching
from setgeom.solvers.envelopes.hulls import Enveloped, squared
from setgeom.solvers.envelopes.sums import Inequalities
from setgeom.solvers.objective import Linear
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.smooth.statistic import Slabs
from setgeom.solvers.tolerance import STRICT, roundoff

FEW = 3
"""Up to this many dimensions, branching closes any gap."""
_CLOSE, _ROUGH = 0.004, 0.024
"""The gaps, as shares of the width, that are left by default in `FEW` dimensions and in more."""
_NODES, _WORK = 4000, 3e8
"""The default nodes of a direction in `FEW` dimensions, and its multiplications in more."""
_PATIENCE = 400
"""The nodes for which a set in `FEW` dimensions goes for `rtol`, as its measures do."""
_HASTY = 2e-3
"""The `rtol` of the search for members in a large table."""


def searching(slabs: Slabs, limits: Limits) -> Limits:
    """The limits of the search for members. A large table's proofs say what one start missed."""
    if limits.max_nodes is None and slabs.sums is not None and slabs.sums.is_large:
        return Limits(max(limits.rtol, _HASTY), 0)
    return limits


def table(slabs: Slabs, directions: Array, bounds: Bounds, limits: Limits) -> None:
    """Cap the ends of a table in the unit ball, and raise those that missed a distant part.

    Of k slabs, row i has slab i mod k. The side of it that is tighter at the witness comes first.
    Rows with no witness are left alone.
    """
    rows, sums = np.flatnonzero(np.isfinite(bounds.lower) & (bounds.gap > 0)), slabs.sums
    if sums is None or not rows.size:
        return
    found, aims, count, dim = bounds[rows], directions[rows], len(sums) // 2, directions.shape[1]
    both: Array = rows[:, None] % count + np.array([0, count])
    order = np.argsort(-np.take_along_axis(slabs.excess(found.points), both, axis=1))
    sides = np.take_along_axis(both, order, axis=1)[:, : 1 + (dim <= FEW)]
    # An interval's width is known where the table holds its other end.
    others = (rows + count) % len(directions)
    widths = np.where((directions[others] == -aims).all(axis=1), bounds.lower[others], np.inf)
    widths = np.abs(found.lower + np.where(np.isfinite(widths), widths, found.lower))
    goals = found.lower + _share(limits, dim) * widths
    quick = found.lower + _share(limits, min(dim, FEW)) / 4 * widths
    found.cap(
        caps.ceilings(sums, sides[:, 0], aims, found.lower, goals if sums.is_large else quick)
    )
    nodes = _nodes([sums], 1)
    if (left := np.flatnonzero(found.upper > goals)).size and limits.nodes(nodes) > 2:
        part, chosen, margin = found[left], sides[left], STRICT + 100 * slabs.frame.rounding

        def offer(owners: Array, points: Array) -> None:
            def inside(better: Array) -> Array:
                own = both[left[owners[better]]]
                faces = np.take_along_axis(slabs.excess(points[better]), own, axis=1)
                return np.maximum(faces.max(axis=1), lengths(points[better]) - 1) < -margin

            _record(part, aims[left], owners, points, inside)

        def target(spent: Array) -> Array:
            return goals[left] + (part.lower - found.lower[left])

        axes = _axes(sums, aims[left], part.lower, chosen[:, :1])
        branching = Branching([sums], np.empty((0, dim + 1, dim + 1)), axes, chosen, offer)
        branching.narrow(part, target, limits, nodes)
        found.improve(part, left)
    bounds.improve(found, rows)


def maximize(
    shape: Enveloped, region: Region, directions: Array, bounds: Bounds, limits: Limits
) -> Bounds:
    """Cap what is attained along unit directions, and climb from any better members."""
    basis, center, dim = shape.hull[:-1, :-1], shape.hull[:-1, -1], directions.shape[1]
    rows = np.flatnonzero(directions.any(axis=1) & (bounds.gap > 0))
    if not rows.size:
        return bounds
    scales, shifts = lengths(directions[rows] @ basis), directions[rows] @ center
    aims, sums = unit(directions[rows] @ basis), [s.substitute(shape.hull) for s in shape.sums]
    inner, known = Bounds.unknown(len(rows), dim), bounds.points[np.isfinite(bounds.lower)]
    known = known if region.anchor is None else np.vstack([known, region.anchor])
    floors = ((known @ directions[rows].T).min(axis=0, initial=np.inf) - shifts) / scales
    inner.lower, inner.upper = (
        (end[rows] - shifts) / scales for end in (bounds.lower, bounds.upper)
    )
    inner.cap(1.0)

    def offer(owners: Array, points: Array) -> None:
        def inside(better: Array) -> Array:
            tried = center + points[better] @ basis.T
            return region.inside(tried) & (region.excess(tried).max(axis=1) <= 0)

        _record(inner, aims, owners, points, inside)
        np.minimum(floors, inner.lower, out=floors, where=inner.lower > -np.inf)

    def excludes(centers: Array, axes: Array) -> Array:
        assert shape.excludes is not None
        return shape.excludes(center + centers @ basis.T, basis @ axes)

    def target(spent: Array) -> Array:
        widths = np.subtract(inner.lower, floors, out=np.zeros(len(rows)), where=floors < np.inf)
        shares = np.where((spent < _PATIENCE) & (dim <= FEW), limits.rtol / 4, _share(limits, dim))
        return inner.lower + shares * widths.clip(0)

    forms = squared(shape.enclosure.substitute(shape.hull).normalized())
    axes = caps.reflections(aims)
    branching = Branching(sums, forms, axes, None, offer, shape.excludes and excludes)
    branching.narrow(inner, target, limits, _nodes(sums, sum(map(len, sums))))
    if (moved := np.flatnonzero(~np.isnan(inner.points[:, 0]))).size:
        starts, linear = center + inner.points[moved] @ basis.T, Linear(directions[rows[moved]])
        bounds.improve(linear.attained(starts), rows[moved])
        once = Limits(limits.rtol, 0)
        bounds.improve(multistart.maximize(region, linear, once, starts[:, None]), rows[moved])
    if (inner.upper == -np.inf).any() and not len(known):
        return Bounds.empty(*directions.shape)
    slack = roundoff(4 * dim) * (lengths(basis.ravel()) + lengths(center))
    bounds.cap(np.maximum(shifts + scales * inner.upper + slack, bounds.lower[rows]), rows)
    return bounds


def _record(
    bounds: Bounds, aims: Array, owners: Array, points: Array, inside: Callable[[Array], Array]
) -> None:
    """Keep each owner's best member. `inside` is asked about the numbers of those that may be."""
    values = np.vecdot(aims[owners], points)
    better = np.flatnonzero(values > bounds.lower[owners])
    better = better[inside(better)] if better.size else better
    bounds.record(owners[better], values[better], points[better])


def _share(limits: Limits, dim: int) -> float:
    """The gap that is left, as a share of the width. Given `max_nodes`, it is for `rtol` to say."""
    default = _ROUGH if dim > FEW else _CLOSE * (dim > 1)
    return max(limits.rtol / 4, default if limits.max_nodes is None else 0.0)


def _nodes(sums: Sequence[Inequalities], faces: int) -> int:
    rows, dim = max(s.rows.shape for s in sums)
    cost = faces * (rows * (dim**3 + 4000) + 400 * dim**3)
    return _NODES if dim <= FEW else int(min(_WORK / cost, 45))


def _axes(sums: Inequalities, aims: Array, heights: Array, chosen: Array) -> Array:
    """Axes across each direction, along which the quadratic on its slice bends."""
    axes = caps.reflections(aims)
    for part in sums.batches(len(aims), 2):
        reach = np.tile(sums.lengths, (len(aims[part]), 1))
        centers = heights[part, None] * aims[part]
        forms = sums.minorants(centers, -reach, reach, 2, chosen[part], axes=axes[part].mT)
        across = axes[part, 1:]
        axes[part, 1:] = np.linalg.eigh(across @ forms[:, 0, :-1, :-1] @ across.mT)[1].mT @ across
    return axes
