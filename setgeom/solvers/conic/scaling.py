"""A frame for conic constraints, whatever their units and offset, and however thin the set."""

from dataclasses import dataclass, replace

import numpy as np

from setgeom.arrays import EPSILON, LARGEST, Array, lengths, nonzero, unit
from setgeom.solvers.conic import recession
from setgeom.solvers.conic.cones import Bowl
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.presolve import simplify, solve_hidden
from setgeom.solvers.conic.program import NEAR, VISIBLE, Program
from setgeom.solvers.doubled import doubled_product
from setgeom.solvers.frame import Frame, measured, solving, spanned
from setgeom.solvers.linalg import homogeneous, whiten
from setgeom.solvers.tolerance import (
    CANCELLED,
    FEASIBLE,
    FRAME_NOISE,
    OVERSHOOT,
    PRODUCT_NOISE,
    STRICT,
    roundoff,
)

_ZOOM = 1e-5
"""The most by which one step magnifies or shrinks the view."""
_FINEST = 1e-8
"""The smallest first scale of a variable, as a share of its distance from the origin."""
_MOVES = 8
"""The most steps that widen the view."""


def restrict(frame: Frame, cones: Cones, equalities: Array) -> tuple[Frame, Cones]:
    """Impose `equalities @ (u, 1) = 0`, as a flat frame."""
    cones, rest = solve_hidden(cones, equalities)
    if len(rest):
        rest = rest / nonzero(lengths(rest[:, :-1]))[:, None]
        hull = solving(rest[:, :-1], rest[:, -1])
        whole = Frame.identity(np.zeros(cones.dim))
        size = np.abs(cones.rows[:, : cones.dim]) @ np.abs(hull.center) + np.abs(cones.rows[:, -1])
        cones = replace(cones, rows=cones.rows / nonzero(size)[:, None])
        frame = frame.within(hull)
        cones = cones.without_constants(hull.center, hull.basis, FEASIBLE)
        cones = cones.substitute(whole.transition(hull.center, hull.basis))
    return frame, simplify(cones)


@dataclass(frozen=True)
class _View:
    """Coordinates for u: a frame for v, and a centre and scale for each auxiliary."""

    frame: Frame
    center: Array
    scale: Array

    @classmethod
    def stretched(cls, dim: int, center: Array, scale: Array) -> "_View":
        frame = Frame.identity(center[:dim])
        frame = replace(frame, basis=np.diag(scale[:dim]), inverse=np.diag(1 / scale[:dim]))
        return cls(frame, center[dim:], scale[dim:])

    @classmethod
    def along(cls, dim: int, center: Array, move: Array) -> "_View":
        """The view in which a move is much shorter, and all across it is as it was."""
        axes = np.linalg.qr(move[:dim, None], mode="complete")[0]
        axes[:, :1] *= 1 / _ZOOM if move[:dim].any() else 1
        frame = replace(Frame.identity(center[:dim]), basis=axes, inverse=np.linalg.inv(axes))
        return cls(frame, center[dim:], np.maximum(np.abs(unit(move)[dim:]) / _ZOOM, 1))

    def within(self, inner: "_View") -> "_View":
        center = self.center + self.scale * inner.center
        return _View(self.frame.within(inner.frame), center, self.scale * inner.scale)

    def outward(self, point: Array) -> Array:
        visible, hidden = np.split(point, [self.frame.rank])
        return np.append(self.frame.outward(visible), self.center + self.scale * hidden)

    def of(self, cones: Cones, noise: float = PRODUCT_NOISE, exact: bool = False) -> Cones:
        """The constraints in this view. Those that are `exact` keep every digit of a constant."""
        dim, rank = self.frame.basis.shape
        matrix = np.zeros((cones.size + 1, rank + cones.hidden + 1))
        matrix[:dim, :rank], matrix[dim:-1, rank:-1] = self.frame.basis, np.diag(self.scale)
        matrix[:, -1] = np.concatenate([self.frame.center, self.center, [1.0]])
        moved = cones.mapped(matrix, rank, noise)
        for given, block in zip(cones.blocks, moved.blocks, strict=True) if exact else ():
            block.matrix[:, -1] = doubled_product(matrix[None, :, -1], given.matrix.T)[0]
        return moved


def fit(frame: Frame, cones: Cones, rounded: bool = True, blur: float = 0.0) -> tuple[Frame, Cones]:
    """A frame in which the set is round, with the constraints in it. It may be flat or void.

    The search zooms in on the deepest point until the depth is plainly positive, proved negative,
    or lost in rounding. `rounded` says that the constraints already bear the frame's rounding, and
    `blur` how far they may be off besides.
    """
    origin = np.zeros(cones.size)
    if frame.void or not cones.size:
        broken = cones.excess(origin[None]) > FEASIBLE + 16 * frame.rounding
        void = frame.void or bool(broken.any())
        nothing = Cones(frame.rank, np.empty((0, frame.rank + 1)))
        return replace(frame, void=void, natural=True), nothing
    if is_roomy(frame, cones):
        return frame, cones
    fair = frame.natural or (rounded and _is_in_view(cones))
    view = _View.stretched(cones.dim, origin, origin + 1) if fair else _balanced(frame, cones)
    view = _approached(view, cones) if cones.is_graded else view
    first = frame.within(view.frame)
    noise = max(first.rounding, EPSILON) * (rounded or bool(cones.curved))
    noise = max(noise, blur / 4 * lengths(view.frame.inverse).max(initial=0), _solved(first))
    zooms, moves, bounded, moved, whitened = 0, 0, False, False, False
    for step in range(30):
        current, fitted = view.of(cones, exact=not rounded), frame.within(view.frame)
        if not current.size:
            return fit(fitted, current)
        program, dim = Program(current), current.dim
        point, depth = program.deepest.point[:-1], program.deepest.point[-1]
        floor = 16 * max(noise, fitted.rounding)
        short = depth < -max(16 * noise, min(floor, 16 * _blur(program, fitted)), VISIBLE)
        if depth > max(floor, VISIBLE) and program.cones.holds(point[None])[0]:
            if frame.natural and not step and depth > 1e-2:
                return frame, cones
            middle = program.solver()(0 * point).point  # with no objective, about the centre
            if not bounded:
                far = program.solver()(unit(program.axis @ program.moving))
                distant = far.runaway or np.abs(far.point).max() > 0.1 / _ZOOM
                if distant and _is_unbounded(program, far.point):
                    break
                if distant and far.point[:dim].any() and moves < _MOVES:
                    view, moves = view.within(_View.along(dim, point, far.point)), moves + 1
                    continue
                middle = (middle + far.point) / 2 if moves else middle
            point = middle if (program.cones.excess(middle[None]) < 0).all() else point
            inner, stretch = _dikin(program.cones, point)
            if bounded and stretch < 10:
                break
            bounded, noise = True, 0.0
        elif short and np.abs(point).max() < NEAR and (whitened or program.is_empty):
            return replace(fitted, void=program.is_empty), program.cones
        elif np.abs(point).max() > 10 and not moved:
            inner, moved = _View.stretched(dim, point, np.ones(current.size)), True
        elif short and not whitened:
            # With no proof that the set is empty, nearly parallel faces may have stalled Clarabel.
            rows = _level_rows(program.cones)[:, :dim]
            span = replace(measured(rows, np.zeros(len(rows))), center=point[:dim])
            inner, moved, whitened = _View(span, point[dim:], np.ones(current.hidden)), False, True
        elif floor < (100 if whitened or not rounded else 0.1) * VISIBLE and zooms < 5:
            # A whitened view is blurred by its own length, which a zoom shortens.
            zoom = max(_ZOOM, 1e3 * floor)
            inner = _View.stretched(dim, point, np.full(current.size, zoom))
            noise, zooms, moved = noise / zoom, zooms + 1, False
        elif bounded or moves or depth * np.abs(point).max() > 1e3 * max(floor, VISIBLE):
            break  # there is room inside, though this view shows it badly
        elif whitened and not zooms:
            break  # too blurred to tell a flat set from a small one
        else:
            equalities, rest = _tight(cones, current, program, view.outward(point))
            if not len(equalities):
                break
            slopes = equalities[:, :-1]  # solving for a slope of mere rounding would magnify it
            slopes[np.abs(slopes) < FRAME_NOISE * rounded * lengths(slopes)[:, None]] = 0.0
            flat, rest = fit(*restrict(frame, rest, equalities), rounded, blur)
            doubtful = _hides_room(flat, frame, fitted, program, noise, blur)
            return flat.doubted() if doubtful else flat, rest
        view = view.within(inner)
    return replace(fitted, natural=bounded), program.cones


def is_roomy(frame: Frame, cones: Cones) -> bool:
    """Whether a frame has the set's size, and its centre lies well inside every constraint."""
    origin = np.zeros((1, cones.size))
    return frame.natural and bool((cones.normalized().excess(origin) < -2e-2).all())


def _solved(frame: Frame) -> float:
    """How far solving a flat's equalities may have moved the other constraints, in its frame."""
    if not len(frame.normals):
        return 0.0
    normals = unit(frame.normals)
    errors = np.abs(np.linalg.pinv(normals)) @ np.abs(normals) @ np.abs(frame.center)
    return EPSILON * float(lengths(np.abs(frame.inverse) @ errors))


def _blur(program: Program, frame: Frame) -> float:
    """How far rounding moves the depth. Coordinates that no multiplier touches do not count."""
    weights = np.abs(program.deepest.dual) @ np.abs(program.moving[:, : frame.rank])
    return EPSILON * weights @ np.abs(frame.inverse) @ (np.abs(frame.center) + lengths(frame.basis))


def _hides_room(
    flat: Frame, given: Frame, zoomed: Frame, program: Program, noise: float, blur: float
) -> bool:
    """Whether a set may reach out of the flat that was found where its depth seemed to vanish."""
    point, depth = program.deepest.point[:-1], program.deepest.point[-1]
    room = depth * zoomed.scale(np.linalg.qr(flat.normals.T).Q.T).max(initial=0)
    roots = [block.matrix[1:] for block in program.cones.curved if isinstance(block, Bowl)]
    return bool(
        # Multipliers found out of view name nothing.
        np.abs(point).max() > NEAR
        # The depth stands out from the noise, and floats could show it.
        or (depth > max(STRICT, 4 * noise) and room > roundoff(2) * lengths(flat.center))
        # A ball that is small in this view is as wide as the root of its depth.
        or any(depth * np.vdot(root, root) > STRICT for root in roots)
        # So is a cap that the blur of a far larger set has cut off.
        or blur ** (0.5 if roots else 1) > OVERSHOOT
        # Rounding shows on the given scale, and so may the room that it hides.
        or (max(depth, noise) > STRICT and given.blur(flat.center) > VISIBLE)
    )


def _is_in_view(cones: Cones) -> bool:
    """Whether every face, and some room inside them all, lies at about unit distance."""
    program = Program(cones)
    near = (lengths(program.cones.rows[:, :-1]) > 1e-3).all()
    return bool(near and program.deepest.point[-1] > 1e-2 and lengths(program.deepest.point) < NEAR)


def _balanced(frame: Frame, cones: Cones) -> _View:
    """Centre and scale the variables from the coefficients alone, and find the free directions."""
    dim, origin, scale = cones.dim, np.zeros(cones.size), _scales(cones)
    rows = _level_rows(_View.stretched(dim, origin, scale).of(cones))
    center = scale * measured(rows[:, :-1], rows[:, -1]).center
    center[np.abs(center) < FRAME_NOISE * scale] = 0.0
    offset = np.pad(np.abs(frame.inverse) @ np.abs(frame.center), (0, cones.hidden))
    units = np.minimum(scale, 1.0)  # a variable whose constants all cancel keeps these
    centred = _View.stretched(dim, center, units).of(cones, noise=10 * CANCELLED)
    blur = 4 * FRAME_NOISE * np.abs(centred.rows[:, :-1]) @ (offset / units)
    centred.rows[np.abs(centred.rows[:, -1]) < blur, -1] = 0.0  # rounding is no guide to scale
    scale = units * _scales(centred)
    view = _View.stretched(dim, center, np.maximum(scale, _FINEST * (offset + np.abs(center))))
    if cones.hidden:
        return view
    rows = _level_rows(view.of(cones))
    span = measured(rows[:, :-1], np.zeros(len(rows)))
    return replace(view, frame=view.frame.within(span)) if span.free.size else view


def _tight(cones: Cones, zoomed: Cones, program: Program, center: Array) -> tuple[Array, Cones]:
    """The equalities that a depth of zero forces, and the other constraints.

    The multipliers weigh the constraints into a sum that is nowhere positive. So each row with a
    multiplier is tight on the whole set, and each such quadratic is constant there.
    """
    from scipy.linalg import qr

    found, rows = program.deepest, cones.rows[zoomed.binding]
    held = (found.dual > np.maximum(VISIBLE, found.slack))[: len(rows)]
    equalities, normals = [rows[held]], [program.cones.rows[held, :-1]]
    for given, block, part in zip(cones.curved, zoomed.curved, program.parts[1:], strict=True):
        if isinstance(given, Bowl) and found.dual[part][0] > 100 * VISIBLE:
            slopes = given.matrix[:, :-1]
            equalities.append(np.column_stack([slopes, -slopes @ center]))
            normals.append(block.matrix[:, :-1])
    # Rounding makes dependent equalities clash, so keep an independent few.
    axes, triangle, order = qr(unit(np.vstack(normals)).T, pivoting=True)
    rank = int((np.abs(triangle.diagonal()) > STRICT).sum())

    def moves(matrix: Array) -> Array:
        return lengths(unit(matrix[:, :-1]) @ axes[:, rank:]) > STRICT

    pairs = zip(cones.curved, zoomed.curved, strict=True)
    loose = tuple(given for given, block in pairs if moves(block.matrix).any())
    rest = Cones(cones.dim, rows[moves(program.cones.rows)], loose)
    return np.vstack(equalities)[order[:rank]], rest


def _approached(view: _View, cones: Cones) -> _View:
    """Widen the view, a little at a time, until it shows room inside. If it never does, keep it."""
    wider = view
    for _ in range(round(np.log10(LARGEST) / 2)):
        program = Program(wider.of(cones))
        point, depth = program.deepest.point[:-1], program.deepest.point[-1]
        if np.abs(point).max() < NEAR:
            return wider if depth > VISIBLE else view
        point = point * NEAR / np.abs(point).max()
        wider = wider.within(_View.stretched(program.cones.dim, point, np.abs(point).clip(10) / 10))
    return view


def _is_unbounded(program: Program, guess: Array) -> bool:
    """Whether some ray raises a slack. Rays in the auxiliaries alone do not count."""
    ray = recession.mend(program.blocks, guess)
    if ray is None:
        ray = recession.loosen(program.blocks, unit(program.axis @ program.moving))[0]
    return ray is not None and bool(ray[: program.cones.dim].any())


def _dikin(cones: Cones, point: Array) -> tuple[_View, float]:
    """The ellipsoid of room about a point, and how far it is from the unit ball."""
    slacks = (block.matrix @ homogeneous(point) for block in cones.blocks)
    metric = np.vstack([b.metric(s) for b, s in zip(cones.blocks, slacks, strict=True)])
    span, dim = whiten(metric), cones.dim
    slopes = np.abs(_level_rows(cones)[:, :-1] @ unit(span.null.T).T).max(axis=0, initial=0)
    if (slopes > STRICT).any():  # a far face ends this move, so it is not free
        return _View.along(dim, point, span.null[:, slopes.argmax()]), np.inf
    axes = span.basis / nonzero(lengths(metric @ span.basis).max(initial=0))
    inner = spanned(point[:dim], axes[:dim], span.null[:dim])
    if inner.rank + inner.free.shape[1] < dim:  # too thin to whiten in one step
        inner = Frame.identity(point[:dim], True)
    widths = np.linalg.svd(inner.basis, compute_uv=False)
    stretch = max(widths.max(initial=1), 1 / widths.min(initial=1))
    return _View(inner, point[dim:], nonzero(lengths(axes[dim:]))), float(stretch)


def _level_rows(cones: Cones) -> Array:
    """Every row that depends on u, scaled to have a gradient of length one."""
    rows = np.vstack([block.matrix for block in cones.blocks])
    rows = rows[rows[:, :-1].any(axis=1)]
    return rows / lengths(rows[:, :-1])[:, None]


def _scales(cones: Cones) -> Array:
    """The powers of two that make the terms of each constraint most alike, by least squares."""
    sizes = np.vstack([block.profile() for block in cones.blocks])
    present, logs, degrees = sizes > 0, np.log2(nonzero(sizes)), np.array([1.0, 2.0])
    # Each term's log, plus its variable's power, should be its degree times its row's own unit.
    loads, totals = degrees @ present, nonzero((degrees**2 @ present).sum(axis=1))
    normal = np.diag(present.sum(axis=(0, 1))) - loads.T @ (loads / totals[:, None])
    target = ((degrees @ logs).sum(axis=1) / totals) @ loads - logs.sum(axis=(0, 1))
    powers = np.linalg.lstsq(normal[:-1, :-1], target[:-1], rcond=CANCELLED)[0]
    return np.exp2(powers.round())
