"""A planar set as a shapely geometry."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, as_array, check_share, lengths, nonzero, unit
from setgeom.errors import InputError, UndecidableError
from setgeom.sets.base import Set
from setgeom.sets.section import marginal
from setgeom.solvers import outline
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.local import FAR
from setgeom.solvers.outline import SQUARE
from setgeom.solvers.sweep import Sweep
from setgeom.solvers.zeros import sampled_crossings, scout


def polygon(
    s: Set,
    coords: Any = None,
    window: Any = None,
    *,
    rtol: float = 1e-4,
    max_nodes: int | None = None,
) -> Any:
    """A planar set as a valid shapely geometry, whose area is right to about `rtol`.

    Holes, separate parts and corners are kept, and a flat set gives lines or points. In more
    dimensions, `coords` names two coordinates and the result is the projection on them: exact for
    a quadric or a convex set, and otherwise its convex hull. The result is clipped to `window`,
    which is `(xmin, ymin, xmax, ymax)`, and which an unbounded set needs.

    >>> import setgeom as sg
    >>> half = sg.Ellipsoid([0, 0], [[1, 0], [0, 1]]) & sg.Polyhedron([[-1, 0]], [0])
    >>> round(sg.polygon(half).area, 3)
    1.571
    """
    limits = Limits(check_share(rtol, "rtol"), max_nodes)
    shape = geometry(planar(s, coords), check_window(window), limits)
    if shape is None:
        raise InputError("the set seems unbounded, so give a window=(xmin, ymin, xmax, ymax)")
    return shape


def planar(s: Set, coords: Any) -> Set:
    """The set itself, or its projection on two coordinates."""
    if not isinstance(s, Set):
        raise InputError(f"only a set can be drawn, not {type(s).__name__}")
    if s.dim == 1:
        raise InputError("a set with one coordinate has no outline; `project` gives its interval")
    kept = list(range(s.dim)) if coords is None else naming.coordinates(coords, s.names, s.dim)
    if len(kept) != 2:
        raise InputError(f"choose two of the set's {s.dim} coordinates with `coords`")
    return s if kept == list(range(s.dim)) else marginal(s, kept)


def check_window(window: Any) -> Array | None:
    if window is None:
        return None
    window = as_array(window, "window", (4,))
    if not (window[:2] < window[2:]).all():
        raise InputError("window is (xmin, ymin, xmax, ymax), with xmin < xmax and ymin < ymax")
    return window


def is_hull_only(s: Set) -> bool:
    """Whether the set's support function is all that is known of it, and it may not be convex."""
    try:
        return not s.is_convex and s.excess(s.frame.center[None]) is None
    except UndecidableError:
        return True


def geometry(s: Set, window: Array | None, limits: Limits) -> Any:
    """`polygon` for a planar set and checked arguments; None if it is unbounded with no window."""
    import shapely

    frame = s.frame
    axes = np.hstack([frame.basis, frame.free])
    if frame.void:
        return shapely.Polygon()
    if not axes.size:
        found = s.reach(np.eye(1, 2), limits).lower[0] > -np.inf
        shape = shapely.Point(frame.center) if found else shapely.Polygon()
    elif axes.shape[1] == 1:
        shape = _on_line(s, frame.center, axes[:, 0], window, limits)
    else:
        shape = _in_plane(s, _chart(frame.center, axes), window, limits)
    if shape is None:
        return None
    if not shape.is_valid:  # rounding, far from the origin, can close a narrow neck
        shape = shapely.make_valid(shape, method="structure")
    if window is not None and not (box := shapely.box(*window)).covers(shape):
        shape &= box
    if shape.area > 0 and shape.geom_type == "GeometryCollection":
        shape = shapely.union_all([part for part in shape.geoms if part.area > 0])
    return shapely.Polygon() if shape.is_empty else shapely.orient_polygons(shape)


def _chart(center: Array, axes: Array) -> Frame:
    """The coordinates in which the parallelogram center + axes @ [-1, 1]² is a square."""
    return replace(Frame.identity(center), basis=axes, inverse=np.linalg.inv(axes))


@dataclass(frozen=True)
class _Survey:
    """The support of a set in the eight compass directions of a chart."""

    chart: Frame
    directions: Array
    bounds: Bounds
    members: Array

    @classmethod
    def of(cls, s: Set, chart: Frame, limits: Limits) -> "_Survey":
        directions = outline.compass(8) @ chart.inverse
        bounds = s.reach(directions, limits)
        # A search that has run away leaves no edge to draw.
        bounds.escape(np.isinf(bounds.upper) & (lengths(s.frame.inward(bounds.points)) >= FAR / 2))
        return cls(chart, directions, bounds, bounds.points[np.isfinite(bounds.lower)])

    @property
    def is_proved(self) -> bool:
        return bool(np.isfinite(self.bounds.upper[::2]).all())

    def box(self, levels: Array, margin: float = 0.0) -> tuple[Array, Array]:
        """The centre and axes of the box whose sides lie at these support values."""
        sides = levels[::2] - self.directions[::2] @ self.chart.center
        half = (sides[:2] + sides[2:]) / 2
        return self.chart.outward(sides[:2] - half), self.chart.basis * half * (1 + margin)


def _in_plane(s: Set, chart: Frame, window: Array | None, limits: Limits) -> Any:
    import shapely

    survey = _Survey.of(s, chart, replace(limits, rtol=1e-2))
    if (survey.bounds.upper == -np.inf).any():
        return shapely.Polygon()
    if np.isfinite(survey.bounds.lower).all():
        survey = _aligned(s, survey, limits)
        center, axes = survey.box(survey.bounds.lower)
        noise = 1e-9 * s.frame.natural * s.frame.scale(survey.chart.inverse)
        noise += 16 * EPSILON * np.abs(survey.chart.inverse) @ np.abs(survey.members).max(axis=0)
        wide = np.diag(survey.chart.inverse @ axes) > noise
        if not wide.any():
            return shapely.Point(survey.members[0])
        if not wide.all():
            return _on_line(s, survey.members[0], axes[:, wide][:, 0], window, limits)
    elif window is None and (survey.bounds.lower == np.inf).any():
        return None
    if window is None and not survey.is_proved:
        return _unfenced(s, survey, limits)
    domain = _domain(survey, window)
    shape = _in_square(s, domain, survey, limits)
    if shape.is_empty and len(survey.members):  # as where two discs touch
        return shapely.Point(survey.members[0])
    return _placed(shape, domain)


def _aligned(s: Set, survey: _Survey, limits: Limits) -> _Survey:
    """Survey again along the set's own axes, if its witnesses fill little of their box."""
    points = survey.chart.inward(survey.members)
    center, size = points.mean(axis=0), nonzero(np.ptp(points, axis=0))
    if outline.area(points / size) > 0.2 and size.min() > 1e-3 * size.max():
        return survey
    turn = np.linalg.svd((points - center) / size)[2].T
    chart = _chart(survey.chart.outward(center), survey.chart.basis * size @ turn)
    closer = _Survey.of(s, chart, Limits(1e-6, limits.nodes(8)))
    closer.bounds.improve(_best(closer.directions, survey.members))
    return replace(closer, members=closer.bounds.points)


def _best(directions: Array, members: Array) -> Bounds:
    return Bounds.attained(directions, members[(directions @ members.T).argmax(axis=1)])


def _domain(survey: _Survey, window: Array | None) -> Frame:
    """A parallelogram that fits closely round the part of the set that is wanted."""
    import shapely

    upper = survey.bounds.upper
    if survey.is_proved:
        whole = _chart(*survey.box(upper, margin=0.01))
        corners = whole.outward(SQUARE)
        if window is None or ((window[:2] <= corners) & (corners <= window[2:])).all():
            return whole
    assert window is not None
    view = _chart((window[:2] + window[2:]) / 2, np.diag(window[2:] - window[:2]) * 0.501)
    room = outline.clipped(survey.directions @ view.basis, upper - survey.directions @ view.center)
    if not 0 < outline.area(room) < 1:
        return view
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapely.multipoints(room)))
    axes = (corners[[1, 3]] - corners[0]).T * 0.505
    return _chart(view.outward(corners[:4].mean(axis=0)), view.basis @ axes)


def _unfenced(s: Set, survey: _Survey, limits: Limits) -> Any:
    """Trace a set whose extent is not proved, in a domain that grows until it is clear of it."""
    known = np.isfinite(survey.bounds.lower).all()
    domain = _chart(*survey.box(survey.bounds.lower, 0.1)) if known else _scaled(survey.chart, 4)
    if not (s.is_convex or is_hull_only(s)):  # a local search may overlook whole parts
        found = np.vstack([_scouted(s, _scaled(domain, factor)) for factor in (4, 16, 64)])
        places = domain.inward(found)
        if (far := np.abs(places).max(axis=1) > 1).any():
            survey = replace(survey, members=np.vstack([survey.members, found[far]]))
            low, high = places.min(axis=0).clip(max=0) - 2, places.max(axis=0).clip(min=0) + 2
            domain = _chart(domain.outward((low + high) / 2), domain.basis * (high - low) / 2)
    for _ in range(8):
        shape = _in_square(s, domain, survey, limits)
        if shape.is_empty or np.abs(shape.bounds).max() < 1 - 1e-6:
            return _placed(shape, domain)
        domain = _scaled(domain, 3)
    return None


def _scouted(s: Set, domain: Frame) -> Array:
    return domain.outward(scout(lambda points: s.excess(domain.outward(points)) - s.tolerance))


def _scaled(chart: Frame, factor: float) -> Frame:
    return _chart(chart.center, chart.basis * factor)


def _placed(shape: Any, domain: Frame) -> Any:
    import shapely

    return shapely.transform(shape, domain.outward)


def _in_square(s: Set, domain: Frame, survey: _Survey, limits: Limits) -> Any:
    """The set in the coordinates of a domain: by half-planes, by support values or by chords."""
    if s.system is not None and not len(s.system.forms):
        system = s.pulled_back(s.system, domain.center, domain.basis)
        rows, levels = np.vstack([system.rows, -system.rows]), np.append(system.high, -system.low)
        return _convex_hull(outline.clipped(rows, levels))
    if is_hull_only(s) or (s.is_convex and not s.is_algebraic):

        def support(directions: Array) -> Bounds:
            found = s.reach(directions @ domain.inverse, replace(limits, rtol=limits.rtol / 10))
            return replace(found, points=domain.inward(found.points))

        directions = np.vstack([outline.compass(24), unit(survey.directions @ domain.basis)])
        return _convex_hull(outline.supported(support, directions, limits.rtol))
    unseen = [] if s.is_algebraic else [_scouted(s, domain)]
    members = domain.inward(np.vstack([survey.members, *unseen]))
    # Horizontal chords reveal the thin upright parts that fall between the first vertical lines.
    start = np.linspace(-1, 1, 129 if s.is_algebraic else 33)
    turned = _chart(domain.center, domain.basis[:, ::-1])
    ends = _sweep(s, turned, members[:, 0], limits).chords(start[2::4])
    middles = ((ends[:, :-1] + ends[:, 1:]) / 2).ravel()
    lines = np.concatenate([start, _one_per_cell(middles, start), members[:, 0]])
    return _sweep(s, domain, members[:, 1], limits).trace(lines, limits.rtol)


def _one_per_cell(values: Array, grid: Array) -> Array:
    return values[np.unique(np.searchsorted(grid, values), return_index=True)[1]]


def _sweep(s: Set, domain: Frame, heights: Array, limits: Limits) -> Sweep:
    """The sweep along a domain's second axis. A set that must be sampled is tried at `heights`."""
    finest = max(1e-9 if s.is_algebraic else 1e-6, 100 * domain.rounding)
    grid = np.unique(np.append(np.linspace(-1, 1, 33), heights[np.abs(heights) < 1].round(6)))

    def inside(points: Array) -> Array:
        return s.inside(domain.outward(points))

    def exact(x: Array) -> Array:
        starts = domain.center + x[:, None] * domain.basis[:, 0]
        return s.crossings(starts, np.broadcast_to(domain.basis[:, 1], starts.shape))

    def excess(points: Array) -> Array:
        return s.excess(domain.outward(points)) - s.tolerance

    def sampled(x: Array) -> Array:
        return sampled_crossings(excess, x, grid, finest / 100)

    if s.is_algebraic:
        return Sweep(exact, inside, finest, 12, int(300 / limits.rtol**0.5))
    return Sweep(sampled, inside, finest, 4, int(20 / limits.rtol**0.5))


def _convex_hull(points: Array) -> Any:
    """The hull of points in the square, as a segment where only rounding gives it an area."""
    import shapely

    hull = shapely.simplify(shapely.multipoints(points).convex_hull, 1e-13)
    if hull.area > 1e-13 * hull.length or hull.length == 0:
        return hull
    first = points[lengths(points - points[0]).argmax()]
    return shapely.LineString([first, points[lengths(points - first).argmax()]])


def _on_line(s: Set, start: Array, step: Array, window: Array | None, limits: Limits) -> Any:
    """The segments and points of a set that lies in the line start + t * step."""
    import shapely

    if s.is_convex or is_hull_only(s):
        along = step / (step @ step)
        high, low = s.reach(np.array([along, -along]), limits).lower * [1, -1] - along @ start
        pieces = np.array([[low, max(low, high)]] if high > -np.inf else [])
    else:
        edges, inside = (row[0] for row in s.chords(start[None], step[None]))
        corners = edges[np.isfinite(edges)]
        corners = corners[s.inside(start + corners[:, None] * step)]
        stretches = np.column_stack([edges[:-1], edges[1:]])[inside]
        pieces = np.vstack([stretches, np.column_stack([corners, corners])])
    if np.isinf(pieces).any():
        if window is None:
            return None
        far = (
            2 * np.abs((window.reshape(2, 2) - start)[:, step != 0] / step[step != 0]).max(0).min()
        )
        pieces = pieces.clip(-far, far)
    ends = [shapely.multipoints(start + piece[:, None] * step).convex_hull for piece in pieces]
    return shapely.union_all(ends)
