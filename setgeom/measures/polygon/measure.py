"""A planar set as a shapely geometry."""

from typing import Any

from setgeom import names as naming
from setgeom.arrays import Array, as_array
from setgeom.errors import InputError, UndecidableError
from setgeom.measures.polygon.shadow import Shadow
from setgeom.sets.base import AffineImage, Set, check_set, united
from setgeom.sets.section import marginal
from setgeom.solvers.bounds import Limits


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
    dimensions, `coords` names two coordinates and the result is the projection on them. Beyond
    three dimensions, that of a set that is neither convex nor a quadric is replaced by its convex
    hull. The result is clipped to `window`, which is `(xmin, ymin, xmax, ymax)`, and which an
    unbounded set needs.

    >>> import setgeom as sg
    >>> half = sg.Ellipsoid([0, 0], [[1, 0], [0, 1]]) & sg.Polyhedron([[-1, 0]], [0])
    >>> round(sg.polygon(half).area, 3)
    1.571
    """
    limits, view = Limits(rtol, max_nodes), planar(s, coords)
    if view.frame.is_doubtful:
        raise UndecidableError(f"{s!r} is too thin, for its distance from the origin, to outline")
    shape = geometry(view, check_window(window), limits)
    if shape is None:
        raise InputError("the set seems unbounded, so give a window=(xmin, ymin, xmax, ymax)")
    return shape


def planar(s: Set, coords: Any) -> Set:
    """The set itself, or its projection on two coordinates."""
    check_set(s, "picture")
    if s.dim == 1:
        raise InputError("a set with one coordinate has no outline; `project` gives its interval")
    kept = list(range(s.dim)) if coords is None else naming.coordinates(coords, s.names, s.dim)
    if len(kept) != 2:
        raise InputError(f"choose two of the set's {s.dim} coordinates with `coords`")
    view = s if kept == list(range(s.dim)) else marginal(s, kept)
    pieces = list(map(_revealed, view.pieces))
    return view if tuple(pieces) == view.pieces else united(pieces)


def _revealed(s: Set) -> Set:
    """A projection that is known only by its support, as itself if it loses just one dimension."""
    lossy = isinstance(s, AffineImage) and s.base.frame.rank == s.frame.rank + 1
    if isinstance(s, AffineImage) and lossy and is_hull_only(s) and not is_hull_only(s.base):
        return Shadow(s.base, s.matrix, s.shift, s.names)
    return s


def check_window(window: Any, dim: int = 2) -> Array | None:
    if window is None:
        return None
    window = as_array(window, "window", (2 * dim,))
    if not (window[:dim] < window[dim:]).all():
        ends = ", ".join(axis + end for end in ("min", "max") for axis in "xyz"[:dim])
        raise InputError(f"window is ({ends}), with xmin < xmax and ymin < ymax")
    return window


def is_hull_only(s: Set) -> bool:
    """Whether the set's support function is all that is known of it, and it may not be convex."""
    if s.is_convex:
        return False
    try:
        s.excess(s.frame.center[None])
    except UndecidableError:
        return True
    return False


def geometry(s: Set, window: Array | None, limits: Limits) -> Any:
    """`polygon` for a planar set and checked arguments; None if it is unbounded with no window."""
    from setgeom.measures.polygon.tracing import trace  # this loads shapely

    return trace(s, window, limits)
