"""The outline of a planar set, by the method that suits it."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import shapely

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.errors import NO_MEMBER, InputError, NoMemberError
from setgeom.measures import chords, common, enclosures
from setgeom.measures.polygon import convex, convolution
from setgeom.measures.polygon.domain import Extent, enlarged, narrowed, parallelogram
from setgeom.measures.polygon.measure import geometry, is_hull_only
from setgeom.measures.polygon.sampled import sampled_crossings
from setgeom.measures.polygon.sweep import Sweep
from setgeom.sets import placed
from setgeom.sets.base import Set, Sum
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.smooth.expedition import scout
from setgeom.solvers.tolerance import STRICT

_EXACT_DETAIL, _SAMPLED_DETAIL = 1e-9, 1e-6
"""The narrowest share of a domain that exact chords resolve, and that sampled ones do."""

_BLURS = 8
"""Lines are drawn at least this many roundings apart. No bound rests on it."""

_ROOM = 1e-5
"""The width, in its frame, that a proof must leave a set for its area to be sought."""

_SLIVER = 1e-13
"""The thickness, in the square, that rounding can give a segment."""


def trace(s: Set, window: Array | None, limits: Limits) -> Any:
    """The part of a planar set in a window; None if it is unbounded and there is no window."""
    if s.pieces[1:]:  # each piece is traced by its own method, and on its own scale
        shapes = [trace(piece, window, limits) for piece in s.pieces]
        if any(shape is None for shape in shapes):
            return None
        return shapely.orient_polygons(shapely.union_all([shapely.Polygon(), *shapes]))
    frame = s.frame
    axes = np.hstack([frame.basis, frame.free])
    if frame.void:
        return shapely.Polygon()
    if not axes.size:
        found = s.reach(np.eye(1, 2), limits).lower[0] > -np.inf
        shape = shapely.Point(frame.center) if found else shapely.Polygon()
    elif axes.shape[1] == 1:
        shape = _on_line(s, frame.center, axes[:, 0], window, limits)
    elif isinstance(s, Sum) and not (s.is_convex or s.is_faithful or is_hull_only(s)):
        shape = _summed(s, window, limits)
    elif s.is_costly and enclosures.parts(s) and not is_hull_only(s):
        shape = _met(s, window, limits)
    else:
        shape = _in_plane(s, Extent.of(s, parallelogram(frame.center, axes)), window, limits)
    if shape is None:
        return None
    if shape.is_empty and not s.is_algebraic:
        member, is_empty = common.member(s, limits)
        if member is None and not is_empty:
            raise NoMemberError(NO_MEMBER)
    if not shape.is_valid:  # rounding, far from the origin, can close a narrow neck
        shape = shapely.make_valid(shape, method="structure")
    if window is not None and not (box := shapely.box(*window)).covers(shape):
        shape &= box
    if shape.area > 0 and shape.geom_type == "GeometryCollection":
        shape = shapely.union_all([part for part in shape.geoms if part.area > 0])
    return shapely.Polygon() if shape.is_empty else shapely.orient_polygons(shape)


def _summed(s: Sum, window: Array | None, limits: Limits) -> Any:
    """Add the terms' outlines. An unbounded one is needed only where it can reach the window."""
    shapes = [geometry(term, None, limits) for term in s.terms]
    endless = [term for term, shape in zip(s.terms, shapes, strict=True) if shape is None]
    if len(endless) == len(shapes) or endless[1:]:
        return _in_plane(s, Extent.of(s, s.frame), window, limits)
    total = reduce(convolution.add, (shape for shape in shapes if shape is not None))
    if not endless or total.is_empty:
        return total
    if window is None:
        return None
    return convolution.add(geometry(endless[0], window - np.roll(total.bounds, 2), limits), total)


def _met(s: Set, window: Array | None, limits: Limits) -> Any:
    """Intersect the parts' outlines, each drawn in the box that the set's support values give."""
    found = s.reach(np.vstack([-np.eye(2), np.eye(2)]), common.hasty(limits))
    if (found.upper == -np.inf).any():
        return shapely.Polygon()
    box = np.where(found.upper < np.inf, found.upper, found.lower) * [-1, -1, 1, 1]
    if window is None and not np.isfinite(box).all():
        return None
    if window is None:
        window = box + 0.1 * (box[2:] - box[:2]).max() * np.array([-1, -1, 1, 1])
    return shapely.intersection_all([geometry(p, window, limits) for p in enclosures.parts(s)])


def _in_plane(s: Set, extent: Extent, window: Array | None, limits: Limits) -> Any:
    lower, upper = extent.bounds.lower, extent.bounds.upper
    if (upper == -np.inf).any():
        return shapely.Polygon()
    if window is None and (lower == np.inf).any():
        return None
    axes = extent.wide_axes(s.frame, lower, STRICT) if extent.is_attained else np.eye(2)
    # Witnesses in a line show a flat set, unless a proof leaves room round them to search.
    roomy = len(axes) == 2 or extent.is_proved and len(extent.wide_axes(s.frame, upper, _ROOM)) == 2
    if roomy:
        if window is None and not extent.is_proved:
            return _unfenced(s, extent, limits)
        if window is None:
            shape = _traced(s, extent.box(upper, 0.01), extent, limits)
        else:
            shape = _in_window(s, extent, window, limits)
        if not shape.is_empty or not len(extent.members):
            return shape
    if len(axes) == 1:
        return _on_line(s, extent.members[0], axes[0], window, limits)
    return shapely.Point(extent.members[0])


def _traced(s: Set, domain: Frame, extent: Extent, limits: Limits) -> Any:
    return shapely.transform(_in_square(s, domain, extent, limits), domain.outward)


def _in_window(s: Set, extent: Extent, window: Array, limits: Limits) -> Any:
    """Trace a set in a window, and again more closely if it is a mere speck there."""
    domain = extent.domain(window)
    shape = _traced(s, domain, extent, limits)
    share = shape.area / abs(4 * np.linalg.det(domain.basis))
    size = np.abs(extent.chart.inverse @ domain.basis).max()
    if extent.is_proved or share > 1e-2 or size < 10:
        return shape
    if extent.is_attained and (whole := _unfenced(s, extent, limits)) and whole.area:
        closer = narrowed(window, shapely.get_coordinates([whole, shape]))
        return _traced(s, extent.domain(closer), extent, limits)
    seen = shapely.contains_xy(shapely.box(*window), extent.members).any()
    if seen and max(share, 1 / size) < _SAMPLED_DETAIL:
        raise InputError("the set is too thin to trace in so large a window; give a smaller one")
    return shape


def _unfenced(s: Set, extent: Extent, limits: Limits) -> Any:
    """Trace a set whose extent is not proved, in a domain that grows until it is clear of it."""
    known = extent.is_attained
    domain = extent.box(extent.bounds.lower, 0.1) if known else enlarged(extent.chart, 4)
    for _ in range(5):
        shape = _in_square(s, domain, extent, limits)
        if shape.is_empty or np.abs(shape.bounds).max() < 1 - _SAMPLED_DETAIL:
            return shapely.transform(shape, domain.outward)
        domain = enlarged(domain, 4)
    return None


def _scouted(s: Set, domain: Frame) -> Array:
    """The survey's members, and more from a domain in which it may not have seen every part."""
    if s.survey and s.survey.plain:
        return s.landmarks[:1]
    view = placed.region([placed.Placed(s, domain.center, domain.basis)], domain.rounding)
    groups = s.survey.groups if s.survey else []
    return np.vstack([*(group[:1] for group in groups), domain.outward(scout(view))])


def _excess(s: Set, domain: Frame, points: Array) -> Array:
    """Between exact crossings only the sign counts, as a tolerance would thicken a thin set."""
    allowed = 0.0 if s.is_algebraic else min(s.tolerance, _SAMPLED_DETAIL)
    return s.excess(domain.outward(points)) - allowed


def _in_square(s: Set, domain: Frame, extent: Extent, limits: Limits) -> Any:
    """The set in the coordinates of a domain: by half-planes, by support values or by chords."""
    if s.system is not None and not len(s.system.forms):
        system = s.pulled_back(s.system, domain.center, domain.basis)
        rows, levels = np.vstack([system.rows, -system.rows]), np.append(system.high, -system.low)
        return _convex_hull(convex.clipped(rows, levels))
    if limits.rtol < _EXACT_DETAIL:
        raise InputError(f"a curved outline takes an rtol of {_EXACT_DETAIL:g} or more")
    if is_hull_only(s) or (s.is_convex and not s.is_algebraic):

        def support(directions: Array) -> Bounds:
            found = s.reach(directions @ domain.inverse, replace(limits, rtol=limits.rtol / 10))
            return replace(found, points=domain.inward(found.points))

        directions = np.vstack([convex.compass(24), unit(extent.directions @ domain.basis)])
        return _convex_hull(convex.supported(support, directions, limits.rtol))
    unseen = [] if s.is_algebraic else [_scouted(s, domain)]
    members = domain.inward(np.vstack([extent.members, *unseen]))
    # Horizontal chords reveal the thin upright parts that fall between the first vertical lines.
    start = np.linspace(-1, 1, 129 if s.is_algebraic else 33)
    turned = parallelogram(domain.center, domain.basis[:, ::-1])
    ends = _sweep(s, turned, members[:, 0], limits).chords(start[2::4])
    middles = ((ends[:, :-1] + ends[:, 1:]) / 2).ravel()
    one_per_slab = np.unique(np.searchsorted(start, middles), return_index=True)[1]
    lines = np.concatenate([start, middles[one_per_slab], members[:, 0]])
    return _sweep(s, domain, members[:, 1], limits).trace(lines, limits.rtol)


def _sweep(s: Set, domain: Frame, heights: Array, limits: Limits) -> Sweep:
    """The sweep along a domain's second axis. A set that must be sampled is tried at `heights`."""
    finest = max(_EXACT_DETAIL if s.is_algebraic else _SAMPLED_DETAIL, _BLURS * domain.rounding)
    grid = np.unique(np.append(np.linspace(-1, 1, 33), heights[np.abs(heights) < 1].round(6)))

    def inside(points: Array) -> Array:
        return _excess(s, domain, points).max(axis=1, initial=-1) <= 0

    def exact(x: Array) -> Array:
        starts, step = domain.center + x[:, None] * domain.basis[:, 0], domain.basis[:, 1]
        # Roots lose digits far from the set, so each line starts where it passes nearest.
        pace = s.frame.inverse @ step
        shift = (s.frame.inward(starts) @ pace / -nonzero(pace @ pace)).clip(-1, 1)[:, None]
        return shift + s.crossings(starts + shift * step, np.broadcast_to(step, starts.shape))

    def sampled(x: Array) -> Array:
        return sampled_crossings(partial(_excess, s, domain), x, grid, finest / 100)

    if s.is_algebraic:
        return Sweep(exact, inside, finest, 16, int(300 / limits.rtol**0.5))
    return Sweep(sampled, inside, finest, 4, int(20 / limits.rtol**0.5))


def _convex_hull(points: Array) -> Any:
    """The hull of points in the square, as a segment where only rounding gives it an area."""
    hull = shapely.simplify(shapely.multipoints(points).convex_hull, _SLIVER)
    if hull.area > _SLIVER * hull.length or hull.length == 0:
        return hull
    first = points[lengths(points - points[0]).argmax()]
    return shapely.LineString([first, points[lengths(points - first).argmax()]])


def _on_line(s: Set, start: Array, step: Array, window: Array | None, limits: Limits) -> Any:
    """The segments and points of a set that lies in the line start + t * step."""
    if s.is_convex or is_hull_only(s):
        along = step / (step @ step)
        high, low = s.reach(np.array([along, -along]), limits).lower * [1, -1] - along @ start
        pieces = np.array([[low, max(low, high)]] if high > -np.inf else [])
    else:
        pieces = np.array(chords.pieces(s, start, step).pieces)
    if np.isinf(pieces).any():
        if window is None:
            return None
        moving = step != 0
        exits = np.abs((window.reshape(2, 2) - start)[:, moving] / step[moving]).max(axis=0)
        far = 2 * exits.min()
        pieces = pieces.clip(-far, far)
    ends = [shapely.multipoints(start + piece[:, None] * step).convex_hull for piece in pieces]
    return shapely.union_all(ends)
