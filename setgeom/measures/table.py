"""The range of each of many contrasts or functions over its own slab, inside one region."""

from collections.abc import Sequence

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero
from setgeom.measures.functions import Signed, searched
from setgeom.measures.gaps import joined, with_rays
from setgeom.measures.project import ranges
from setgeom.quantities.kinds import Quantity
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.sets.partial import beyond
from setgeom.sets.shape import Shape
from setgeom.solvers import grading
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.objective import Paired
from setgeom.solvers.slabs import curved
from setgeom.solvers.slabs.table import Cut, Faces
from setgeom.solvers.smooth.statistic import Slabs, Statistic

_STARTS = 5
"""The further starts for each end of a gentle function, wherever they are costly."""
_BENT = 0.45
"""The change in a function's slope, as a share, from which the ascent may miss its extremes."""


def paired_ranges(
    faces: Faces, contrasts: Array, region: Set, within: Set | None, limits: Limits
) -> list[Interval]:
    """The range of contrast i over slab i, inside `region` and `within`.

    In a ball or a cube all are solved at once. Only those that `within` moves are solved again.
    """
    found: list[Interval | None] = [None] * len(contrasts)
    if _suits(faces, region):
        for part in blocks(len(contrasts), 1, faces.batch):
            found[part] = _together(faces[part], contrasts[part], region, limits)
    whole = region if within is None else region & within
    return [
        interval
        if interval is not None and stands(interval, within)
        else _alone(faces[[row]], contrasts[[row]], whole, limits)
        for row, interval in enumerate(found)
    ]


def function_ranges(
    faces: Faces,
    quantities: Sequence[Quantity],
    dim: int,
    region: Set,
    within: Set | None,
    limits: Limits,
) -> list[Interval]:
    """`paired_ranges` for functions of `dim` coordinates. Gentle ones are solved at once."""
    found: list[Interval | None] = [None] * len(quantities)
    bent = np.zeros(len(quantities), dtype=bool)
    if all(each.is_gentle for each in quantities):
        if region.frame.rank and _suits(faces, region):
            found, bent = _ascended(faces, quantities, region.frame, limits)
        limits = Limits(limits.rtol, limits.nodes(_STARTS))

    def finished(row: int, interval: Interval | None) -> Interval:
        kept = [interval] if interval is not None and stands(interval, within) else []
        if bent[row] or not kept:
            kept.append(_searched(faces[[row]], quantities[row], dim, region, within, limits))
        return joined(kept) if kept[1:] else kept[0]

    return [finished(*pair) for pair in enumerate(found)]


def stands(interval: Interval, within: Set | None) -> bool:
    """Whether a restriction leaves both witnesses, and so the interval, as they are.

    The restriction's own tolerance gets no say, as it may be wide on the scale of the data.
    """
    if within is not None and (within.pieces[1:] or within.is_costly):
        return False  # a union may open a gap between them, and a costly set may be undecided
    return within is None or all(
        witness is not None
        and within.contains(witness)
        and all((s._about(witness).excess(witness[None]) <= 0).all() for s in within._factors)
        for witness in interval.witnesses
    )


def _suits(faces: Faces, region: Set) -> bool:
    """Whether the region is a ball or cube in a frame that sees all that the slabs depend on."""
    if not (isinstance(region.form, Ball | Cube) and faces.suits(region.form)):
        return False
    return not region.frame.free.size or np.array_equal(region.frame.free, faces.free)


def _together(faces: Faces, contrasts: Array, body: Set, limits: Limits) -> list[Interval | None]:
    frame, directions = body.frame, np.vstack([contrasts, -contrasts])
    assert isinstance(body.form, Ball | Cube)
    slabs = faces.seen(frame)
    bounds = Shape(frame, Cut(body.form, slabs, faces.is_square)).maximize(
        Paired(directions), limits
    )
    if isinstance(slabs, Statistic):
        slabs.require_defined(beyond(frame, directions, bounds))
    return _graded(bounds, frame.scale(contrasts), limits.rtol)


def _graded(bounds: Bounds, scales: Array, rtol: float) -> list[Interval | None]:
    """None stands for a slab in which a search found no member."""
    found = grading.intervals(bounds, scales, rtol)
    missed: Array = ((bounds.lower == -np.inf) & (bounds.upper == np.inf)).reshape(2, -1).any(0)
    return [None if miss else interval for interval, miss in zip(found, missed, strict=True)]


def _ascended(
    faces: Faces, quantities: Sequence[Quantity], frame: Frame, limits: Limits
) -> tuple[list[Interval | None], Array]:
    """The ranges by the tangent ascent, and which are worth a general search as well."""
    slabs, centers = faces.seen(frame), np.tile(frame.center, (len(quantities), 1))
    assert isinstance(slabs, Slabs)
    levels, slopes = quantities[0].expand(quantities, centers, frame.basis.T)
    objective = Signed.of(quantities, levels, nonzero(lengths(slopes)), frame.center, frame.basis)
    if is_large := slabs.sums is not None and slabs.sums.is_large:
        limits = Limits(limits.rtol, limits.nodes(_STARTS))
    bounds = curved.maximize(slabs.expand, objective, slabs.leads, frame.rounding, limits)
    found = _graded(bounds, np.ones(len(quantities)), limits.rtol)
    ends = np.nan_to_num(bounds.points)
    changes = lengths(objective.gradients(ends) - objective.gradients(0 * ends)).reshape(2, -1)
    bent = (changes.max(axis=0) > _BENT) & (not is_large)
    return [each and objective.restored(row, each) for row, each in enumerate(found)], bent


def _searched(
    face: Faces, quantity: Quantity, dim: int, region: Set, within: Set | None, limits: Limits
) -> Interval:
    frame, body = region.frame, region.form
    if within is None and isinstance(body, Ball | Cube) and frame.rank and not frame.free.size:
        inner = Frame.identity(np.zeros(frame.rank), natural=True)
        whole: Set = Shape(inner, Cut(body, face.seen(frame)))
        return searched(whole, quantity, limits, frame.center[:dim], frame.basis[:dim])
    whole = build(face.alone(), region.names) & region
    whole = whole if within is None else whole & within
    return searched(whole, quantity, limits, np.zeros(dim), np.eye(dim, region.dim))


def _alone(face: Faces, contrast: Array, region: Set, limits: Limits) -> Interval:
    band = build(face.alone(), region.names)
    if band.form is not None and band.form.choices:  # each piece of a skewed slab has every route
        first, second = (Shape(band.frame, part, band.names) for part in band.form.choices[0])
        return ranges((first & region) | (second & region), contrast, limits)[0]
    if not band.is_searched:
        return ranges(band & region, contrast, limits)[0]
    both, directions = band & region, np.vstack([contrast, -contrast])
    bounds = both.reach(directions, limits)
    assert isinstance(band.form, Statistic)
    if band.form.sums is None and not (bounds.lower == -np.inf).any():
        # Only the region's own bounds are known, which are far too loose to report.
        bounds.upper[bounds.unsettled(limits.rtol * both.frame.scale(directions))] = np.inf
    band.form.require_defined(beyond(both.frame, directions, bounds))
    found = grading.intervals(bounds, both.frame.scale(contrast), limits.rtol)
    return with_rays(both, contrast, found)[0]
