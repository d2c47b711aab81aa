"""The frame of an intersection or a preimage, which may be far smaller than any part."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from setgeom.arrays import Array
from setgeom.sets import placed
from setgeom.solvers.conic import huge
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import VISIBLE
from setgeom.solvers.conic.scaling import is_roomy, restrict
from setgeom.solvers.frame import Frame
from setgeom.solvers.framing import common_flat, meet, recentred
from setgeom.solvers.tolerance import INSIDE, OVERSHOOT

if TYPE_CHECKING:
    from setgeom.sets.composite import Composite

_Error = Callable[[Array], float]
"""How far the faces may be off, in units of a given basis."""
_SPECK = 1e4
"""A set this many times smaller than a frame is better fitted without it."""


def fit(whole: "Composite") -> tuple[Frame, Cones | None]:
    """The frame, with new cones if it is flat or the parts' own frames did not suit.

    A gap that shows only where the rounding of an image does too may be nothing but that rounding.
    So such a set is fitted again, with an allowance for it.
    """
    frame, cones = _fit(whole, lambda basis: 0.0)
    if frame.void and whole._mapping_error(frame.basis) > VISIBLE:
        return _fit(whole, whole._mapping_error)
    return frame, cones


def _fit(whole: "Composite", error: _Error) -> tuple[Frame, Cones | None]:
    """The frame, if the faces may be off by `error`.

    Linear constraints that leave little room in the parts' frame are fitted as the user wrote
    them, so no part's frame rounds them.
    """
    matrix, shift = whole._turned(np.eye(whole.dim)), whole._target(np.zeros(whole.dim))
    frame = meet(frames := [part.frame for part in whole.parts], matrix, shift)
    written = whole._as_written
    if written and not written[0].curved and not _has_room(frame, *written):
        frame, faces = _fit_as_written(*written, error)
        return _displaced(whole, frame), faces
    cones = placed.cones(parts := whole._conic_parts(frame))
    if cones is None or frame.void:
        return _displaced(whole, frame if frame.natural else whole._scaled(frame)), None
    fitted = frame
    if len(cones.curved) + len(cones.rows) > 1:
        fitted, cones = huge.fit(frame, cones, blur=placed.blur(parts) + error(frame.basis))
    if fitted is not frame:  # it bears the first frame's rounding, which may be far larger
        hull = common_flat(frames, matrix, shift)
        is_speck = frame.scale(fitted.inverse).max(initial=0) > _SPECK
        if fitted.void or is_speck or len(fitted.normals) > len(hull.normals):
            fitted, cones = _refitted(whole, hull, fitted, error) or (fitted, cones)
        if len(fitted.normals) == len(hull.normals) > 0:
            fitted = recentred(fitted, hull)
    cut = any(frame.rank + frame.free.shape[1] < part.dim for part in whole.parts)
    if fitted is not frame and fitted.rank == frame.rank and not fitted.void:
        cones = placed.cones(whole._conic_parts(fitted))  # in one step
    return _displaced(whole, fitted), cones if cut or fitted is not frame else None


def _refitted(
    whole: "Composite", hull: Frame, first: Frame, error: _Error
) -> tuple[Frame, Cones] | None:
    """A fit in the user's units, if it is better than a `first` one that is void, flat or tiny.

    Constraints as written are exact there, and faces nearly so. Curved ones that come out of
    their own frames are not, so for them it must show more room.
    """
    if written := whole._as_written:
        return _fit_as_written(*written, error)
    parts = whole._conic_parts(hull)
    if not all(s.system and (s.frame.natural or not s.frame.inward(x).any()) for s, x, _ in parts):
        return None  # `blur` would not know how well such a part's faces are placed
    given = placed.cones(parts)
    assert given is not None
    frame, cones = huge.fit(hull, given, rounded=False, blur=error(hull.basis))
    is_better = first.void or not given.curved or len(frame.normals) < len(first.normals)
    is_sharp = not frame.void and _displaced(whole, frame).error < OVERSHOOT
    return (frame, cones) if is_better and is_sharp else None


def _displaced(whole: "Composite", frame: Frame) -> Frame:
    """The frame, with the rounding of faces that are far from the origin or of large parts."""
    parts = list(whole._direct(frame.center, frame.basis, whole.is_convex))
    return frame.displaced(np.abs(frame.center), placed.blur(parts))


def _has_room(frame: Frame, cones: Cones, equalities: Array) -> bool:
    if len(equalities) or frame.void or frame.rank < cones.dim or frame.rounding > INSIDE:
        return False
    own = Frame.identity(np.zeros(cones.dim))
    return is_roomy(frame, cones.substitute(own.transition(frame.center, frame.basis)))


def _fit_as_written(cones: Cones, equalities: Array, error: _Error) -> tuple[Frame, Cones]:
    own = Frame.identity(np.zeros(cones.dim))
    flat, cones = restrict(own, cones, equalities)
    return huge.fit(flat, cones, rounded=False, blur=error(flat.basis))
