"""Ellipsoids and parallelotopes that equal or enclose a set, and convex sets within it."""

import numpy as np

from setgeom.arrays import Array, lengths, nonzero
from setgeom.measures import bodies, common
from setgeom.memo import remembered
from setgeom.sets.base import Intersection, Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.parallelotope import Box, Parallelotope
from setgeom.sets.shape import Shape
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame, measured
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.lagrangian import Constraints, relax
from setgeom.solvers.quadratic.quadric import canonical
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.tolerance import STRICT, roundoff

_KEPT = 3
"""How many of a set's enclosing ellipsoids are used, smallest first."""

_RELAXED = 4e8
"""The most multiplications in one step of the search for an enclosing ellipsoid."""


def plain(s: Set) -> Set:
    """The same set as an `Ellipsoid` or a `Parallelotope`, if it is one in disguise."""
    if bodies.kind(s) or (system := s.system) is None or not system.dim:
        return s
    if common.is_quadric(s):
        return ellipsoid(s.frame, system.forms[0]) or s
    return s if len(system.forms) else _parallelotope(s.frame, system) or s


def parts(s: Set) -> tuple[Set, ...]:
    """The sets of which this one is the intersection, if it is one."""
    return s.parts if isinstance(s, Intersection) else ()


@remembered
def outlines(s: Set) -> list[Set]:
    """Bounded bodies that enclose a set, read off its inequalities."""
    if parts(s):
        return [body for part in parts(s) for body in outlines(plain(part))]
    if isinstance(s.form, Cut) and isinstance(s.form.slabs, Scores) and not s.form.slabs.is_dense:
        return outlines(Shape(s.frame, s.form.body))  # its planes are dear, and make no body
    system = None if bodies.kind(s) else s.enclosure or outer(s, s.frame.center)
    if not (system and system.dim):
        return [s] if bodies.of(s) else []
    forms = system.forms[system.convex]
    balls = [ellipsoid(s.frame, form) for form in forms[np.argsort(_log_sizes(forms))[:_KEPT]]]
    return [b for b in [*balls, _parallelotope(s.frame, system)] if b and bodies.of(b)]


def fitted(s: Set, matrix: Array, center: Array, offset: Array | float = 0.0) -> list[bodies.Body]:
    """An enclosing ellipsoid on which |matrix @ (x - center) + offset| is least, if affordable.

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
    image[:, -1] += offset
    goal = np.pad(-image.T @ image / nonzero(np.vdot(image, image)), (1, 0))
    goal[0, 0] = 1.0
    forms = np.concatenate([goal[None], np.pad(system.forms, ((0, 0), (1, 0), (1, 0)))])
    ends = np.array([system.low, system.high])
    slabs = np.isfinite(ends).all(axis=0)
    rows = np.pad(system.rows[slabs], ((0, 0), (1, 0)))
    sides = Constraints(forms, *(np.column_stack([rows, -end])[None] for end in ends[:, slabs]))
    weights = relax(sides, np.eye(1, size - 1), gap=common.GUIDING).multipliers
    weights[:, 0] = 0.0
    return bodies.among([ellipsoid(frame, sides.combine(weights)[0, 1:, 1:])])


def boxed(s: Set, limits: Limits) -> list[bodies.Body]:
    """The box that a set's support values prove, in its own frame."""
    frame = s.frame
    if frame.free.size or np.inf in s.reach(frame.inverse[:1], common.hasty(limits)).upper:
        return []
    along = np.vstack([frame.inverse, -frame.inverse])
    ends = common.reach(s, along, common.hasty(limits)).upper - along @ frame.center
    if not np.isfinite(ends).all():
        return []
    high, low = ends.reshape(2, -1) / 2
    return [bodies.Square(frame.outward(high - low), frame.basis * (high + low).clip(0))]


def outer(s: Set, point: Array) -> Quadratics | None:
    """Inequalities in a set's frame, besides its `enclosure`, that are tight near a point."""
    system = None if s.frame.void or not s.form else s.form.outer(s.chart.inward(point))
    return system and s.from_chart(system)


@remembered
def inscribed(s: Set, point: Array) -> Set | None:
    """A subset given by convex quadratics, which touches the set at a point of its boundary."""
    if s.system and s.is_convex and s.system.convex.all():
        return s
    frame, systems = s.frame, []
    for part in parts(s) or (s,):
        chart = part.chart
        if not (part.form and (system := part.form.inner(chart.inward(point)))):
            return None
        systems.append(system.substitute(chart.transition(frame.center, frame.basis)))
    return plain(Shape(frame, Quadratics.joined(systems)))


def inscribed_ball(s: Set, point: Array) -> bodies.Body | None:
    """The subset that `inscribed` gives, if that is a solid ellipsoid."""
    ball = (inner := inscribed(s, point)) and bodies.of(inner)
    return ball if isinstance(ball, bodies.Round) and ball.basis.shape[1] == s.dim else None


def hollow(s: Set) -> tuple[Set, Set | None]:
    """The set with its hole filled in, and that hole, if it is known to have a convex one."""
    if s.form and (forms := s.form.hollow):
        return Shape(s.chart, forms[0]), Shape(s.chart, forms[1])
    return s, None


def _log_sizes(forms: Array) -> Array:
    """Twice the log-volume of each convex form's ellipsoid, up to a constant."""
    squares, wholes = np.linalg.slogdet(forms[:, :-1, :-1]), np.linalg.slogdet(forms)
    with np.errstate(invalid="ignore"):
        sizes = (forms.shape[-1] - 1) * (wholes[1] - squares[1]) - squares[1]
    return np.where(wholes[0] * squares[0] < 0, sizes, np.inf)


def ellipsoid(frame: Frame, form: Array) -> Ellipsoid | None:
    """The set of one quadratic inequality in a frame, if it is an ellipsoid or a cylinder."""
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
    if inner.rank < len(system.rows) or (box.frame.void and (box.low - box.high).max() < STRICT):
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
    # Rows that differ by more than rounding may yet meet, so they stay apart. Each of the two has
    # been through a sum of d squares, a root and a division.
    if np.abs(rows - rows[first][group]).max(initial=0) > 2 * roundoff(system.dim + 2):
        return Quadratics(system.forms, rows, low, high)
    floor, ceiling = low[first], high[first]
    np.maximum.at(floor, group, low)
    np.minimum.at(ceiling, group, high)
    return Quadratics(system.forms, rows[first], floor, ceiling)
