"""Ellipsoids and parallelotopes that equal a set, or are proved to enclose it."""

from typing import TypeAlias

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import common
from setgeom.sets.base import Intersection, Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Box, Parallelotope
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame, measured
from setgeom.solvers.norms import Norm
from setgeom.solvers.quadratic import corners, secular
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.lagrangian import Constraints, relax
from setgeom.solvers.quadratic.quadric import canonical

Body: TypeAlias = Ellipsoid | Parallelotope

_KEPT = 3
"""How many of a set's enclosing ellipsoids are used, smallest first."""

_RELAXED = 4e8
"""The most multiplications in one step of the search for an enclosing ellipsoid."""


def plain(s: Set) -> Set:
    """The same set as an `Ellipsoid` or a `Parallelotope`, if it is one in disguise."""
    if isinstance(s, Body) or (system := s.system) is None or not system.dim:
        return s
    if len(system.forms) == 1 and not len(system.rows):
        return ellipsoid(s.frame, system.forms[0]) or s
    return s if len(system.forms) else _parallelotope(s.frame, system) or s


def is_bounded(body: Set) -> bool:
    """Whether a set is a bounded ellipsoid or parallelotope."""
    sided = isinstance(body, Parallelotope) and body.one_sided.any()
    return isinstance(body, Body) and not sided and not body.frame.free.size


def outlines(s: Set) -> list[Set]:
    """Bounded bodies that enclose a set, read off its inequalities."""
    if isinstance(s, Intersection):
        return [body for part in s.parts for body in outlines(plain(part))]
    if isinstance(s, Body) or (system := s.enclosure) is None or not system.dim:
        return [s] if is_bounded(s) else []
    forms = system.forms[system.convex]
    bodies = [ellipsoid(s.frame, form) for form in forms[np.argsort(_log_sizes(forms))[:_KEPT]]]
    return [b for b in [*bodies, _parallelotope(s.frame, system)] if b and is_bounded(b)]


def fitted(s: Set, matrix: Array, center: Array) -> list[Set]:
    """An enclosing ellipsoid on which |matrix @ (x - center)| is least, where that is affordable.

    It is the combination of the set's inequalities that the Lagrangian bound on that length picks.
    """
    frame, size = s.frame, s.frame.rank + 2
    if size**3 * 8 > _RELAXED or s.enclosure is None or frame.free.size:
        return []
    system = _merged(s.enclosure.normalized())
    if (len(system.forms) + 8) * size**3 + (4 * len(system.rows)) ** 2 * size > _RELAXED:
        return []
    # The new first coordinate is at most that length, and is maximised.
    image = matrix @ np.column_stack([frame.basis, frame.center - center])
    goal = np.pad(-image.T @ image / max(np.vdot(image, image), 1e-300), (1, 0))
    goal[0, 0] = 1.0
    forms = np.concatenate([goal[None], np.pad(system.forms, ((0, 0), (1, 0), (1, 0)))])
    ends = np.array([system.low, system.high])
    slabs = np.isfinite(ends).all(axis=0)
    rows = np.pad(system.rows[slabs], ((0, 0), (1, 0)))
    sides = Constraints(forms, *(np.column_stack([rows, -end])[None] for end in ends[:, slabs]))
    weights = relax(sides, np.eye(1, size - 1), gap=1e-4).multipliers
    weights[:, 0] = 0.0
    body = ellipsoid(frame, sides.combine(weights)[0, 1:, 1:])
    return [body] if body and is_bounded(body) else []


def farthest(body: Set, point: Array, norm: Norm) -> tuple[Array, float]:
    """A member of a bounded body far from a point, and a proved bound on all such distances."""
    frame = body.frame
    matrix, offset = norm.factor @ frame.basis, norm.factor @ (frame.center - point)
    ball = isinstance(body, Ellipsoid)
    if not frame.rank:
        return frame.center, float(norm.length(offset))
    if not norm.is_round:
        row = (np.abs(offset) + np.linalg.norm(matrix, 2 if ball else 1, axis=1)).argmax()
        best = np.copysign(1, offset[row]) * (unit if ball else np.sign)(matrix[row])
    elif ball:
        best = secular.farthest(matrix, -offset)
    else:
        signs, bound = corners.longest(np.column_stack([matrix, offset]))
        return frame.outward(signs[:-1] * signs[-1]), bound
    return frame.outward(best), float(norm.length(matrix @ best + offset))


def generators(s: Set, most: int) -> tuple[Array, Array] | None:
    """The vertices and rays of a polyhedron in its frame, if there are at most `most` vertices."""
    if not s.frame.rank:
        return np.zeros((1, 0)), np.zeros((0, 0))
    if isinstance(s, Parallelotope):
        axes, count = np.eye(s.frame.rank), int((~s.one_sided).sum())
        few = 2**count <= most
        return (corners.signs(count) @ axes[~s.one_sided], -axes[s.one_sided]) if few else None
    found = s.system and corners.generators(s.system)
    return found if found and len(found[0]) <= most else None


def boxed(s: Set, limits: Limits) -> list[Set]:
    """The box that a set's support values prove, in its own frame."""
    frame = s.frame
    if frame.free.size or s.reach(frame.inverse[:1], common.hasty(limits)).upper[0] == np.inf:
        return []
    along = np.vstack([frame.inverse, -frame.inverse])
    ends = common.reach(s, along, common.hasty(limits)).upper - along @ frame.center
    high, low = ends.reshape(2, -1)
    box = Box(np.minimum(-low, high), high)
    return [Parallelotope(frame.within(box.frame))] if np.isfinite(ends).all() else []


def _log_sizes(forms: Array) -> Array:
    """Twice the log-volume of each convex form's ellipsoid, up to a constant."""
    squares, wholes = np.linalg.slogdet(forms[:, :-1, :-1]), np.linalg.slogdet(forms)
    with np.errstate(invalid="ignore"):
        sizes = (forms.shape[-1] - 1) * (wholes[1] - squares[1]) - squares[1]
    return np.where(wholes[0] * squares[0] < 0, sizes, np.inf)


def ellipsoid(frame: Frame, form: Array) -> Ellipsoid | None:
    shape = canonical(form)
    if shape.level >= 0 or (shape.signs <= 0).any():
        return None
    return Ellipsoid.framed(frame.within(shape.frame))


def _parallelotope(frame: Frame, system: Quadratics) -> Parallelotope | None:
    """The linear inequalities of a system, if they are independent slabs."""
    system = _merged(system)
    if not 0 < len(system.rows) <= system.dim or not lengths(system.rows).all():
        return None
    inner, box = measured(system.rows, np.zeros(len(system.rows))), Box(system.low, system.high)
    if inner.rank < len(system.rows) or (box.frame.void and (box.low - box.high).max() < 1e-9):
        return None
    return Parallelotope(frame.within(inner.within(box.frame)), None, box.one_sided)


def _merged(system: Quadratics) -> Quadratics:
    """Join parallel rows into slabs, and drop rows of zeros that hold."""
    sizes = lengths(system.rows)
    kept = (sizes > 0) | (system.low > 0) | (system.high < 0)
    sizes = np.where(sizes > 0, sizes, 1.0)[kept]
    sizes = np.copysign(sizes, system.rows[kept] @ np.cos(np.arange(system.dim)))
    rows = system.rows[kept] / sizes[:, None]
    low, high = np.array([system.low, system.high])[:, kept] / sizes
    low, high = np.where(sizes > 0, [low, high], [high, low])
    keys = [row.tobytes() for row in rows.round(12) + 0.0]
    _, first, group = np.unique(np.array(keys, dtype=object), True, True)
    floor, ceiling = low[first], high[first]
    np.maximum.at(floor, group, low)
    np.minimum.at(ceiling, group, high)
    return Quadratics(system.forms, rows[first], floor, ceiling)
