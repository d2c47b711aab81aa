"""The range of each of many contrasts over its own slab, inside one region."""

import numpy as np

from setgeom.arrays import Array, blocks
from setgeom.measures.gaps import with_rays
from setgeom.measures.project import ranges
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.sets.build import build
from setgeom.sets.partial import beyond
from setgeom.sets.shape import Shape
from setgeom.solvers import grading
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.bounds import Limits
from setgeom.solvers.objective import Paired
from setgeom.solvers.slabs.table import Cut, Faces
from setgeom.solvers.smooth.statistic import Statistic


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


def stands(interval: Interval, within: Set | None) -> bool:
    """Whether a restriction leaves both witnesses, and so the interval, as they are.

    The restriction's own tolerance gets no say, as it may be wide on the scale of the data.
    """
    if within is not None and (within.pieces[1:] or within.is_costly):
        return False  # a union may open a gap between them, and a costly set may be undecided
    return within is None or all(
        witness is not None
        and within.contains(witness)
        and (within.excess(witness[None]) <= 0).all()
        for witness in interval.witnesses
    )


def _suits(faces: Faces, region: Set) -> bool:
    """Whether the region is a ball or cube in a frame that sees all that the slabs depend on."""
    if not (isinstance(region.form, Ball | Cube) and faces.suits(region.form)):
        return False
    return not region.frame.free.size or np.array_equal(region.frame.free, faces.free)


def _together(faces: Faces, contrasts: Array, body: Set, limits: Limits) -> list[Interval | None]:
    """None stands for a slab in which a search found no member."""
    frame, directions = body.frame, np.vstack([contrasts, -contrasts])
    assert isinstance(body.form, Ball | Cube)
    slabs = faces.seen(frame)
    bounds = Shape(frame, Cut(body.form, slabs, faces.is_square)).maximize(
        Paired(directions), limits
    )
    if isinstance(slabs, Statistic):
        slabs.require_defined(beyond(frame, directions, bounds))
    found = grading.intervals(bounds, frame.scale(contrasts), limits.rtol)
    missed: Array = ((bounds.lower == -np.inf) & (bounds.upper == np.inf)).reshape(2, -1).any(0)
    return [None if miss else interval for interval, miss in zip(found, missed, strict=True)]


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
