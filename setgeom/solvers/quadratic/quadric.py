"""A single quadratic inequality, solved in closed form through its canonical coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.doubled import doubled_product
from setgeom.solvers.frame import Frame
from setgeom.solvers.linalg import homogeneous, product
from setgeom.solvers.tolerance import CANCELLED, COLLINEAR, FRAME_NOISE, PRODUCT_NOISE, roundoff

_SHARPEST = 1e-6
"""The most noise that is put down to a flat axis, however uneven the curved ones are."""
_FAINT = 1e-6
"""The largest level that is put down to a cone's rounded apex. Whole coefficients leave more."""


@dataclass(frozen=True, eq=False)
class Canonical:
    """The inequality sum(signs * v²) + level <= 0 in the coordinates v of `frame`.

    Each sign is 1 or -1, and so is `level` unless it is 0. A last sign of 0 marks a paraboloid,
    and that coordinate is then added to the sum.
    """

    frame: Frame
    signs: Array
    level: float

    @property
    def paraboloid(self) -> bool:
        return bool(self.signs.size and self.signs[-1] == 0)

    @property
    def form(self) -> Array:
        form = np.diag(np.append(self.signs, self.level))
        if self.paraboloid:
            form[-1, -2] = form[-2, -1] = 0.5
        return form

    def maximize(self, directions: Array) -> Bounds:
        """The support function, in the canonical coordinates."""
        falling, moving = self.signs < 0, directions.any(axis=1)
        if self.paraboloid:
            rate = np.where(np.abs(directions[:, -1]) > FRAME_NOISE, directions[:, -1], 0.0)
            points = directions / (2 * nonzero(rate)[:, None])
            inward = 1 + roundoff(len(self.signs)) + FRAME_NOISE
            points[:, -1] = -inward * lengths(points[:, :-1]) ** 2
            bounds = Bounds.solved(directions, points)
            bounds.escape(moving & (rate == 0))  # unbounded, though along no ray
            bounds.escape(rate < 0, -1.0 * (self.signs == 0))
        elif self.level > 0 and not falling.any():
            return Bounds.empty(*directions.shape)
        else:
            points = directions * -self.level if self.level < 0 else np.zeros_like(directions)
            points[:, np.flatnonzero(falling)[:1]] = max(self.level, 0.0)
            bounds = Bounds.solved(directions, points)
        if falling.any():
            # The cone of escape is symmetric and holds every vector within 45° of this axis.
            axis = np.flatnonzero(falling)[0]
            rays = directions / 2
            rays[:, axis] = np.copysign(1.0, directions[:, axis])
            bounds.escape(moving, rays[moving])
        return bounds

    def gap(self, direction: Array) -> tuple[float, float] | None:
        """The open stretch of c'x that falls between the two sheets of a hyperboloid, if any."""
        inner = direction @ self.frame.basis
        square = -float(self.signs @ inner**2) - 2 * self.frame.error * float(inner @ inner)
        sheets = self.level > 0 and (self.signs < 0).sum() == 1 and not self.paraboloid
        if (
            not sheets
            or square <= (roundoff(len(inner)) + FRAME_NOISE) * (inner @ inner)
            or self.frame.drift(direction).any()
        ):
            return None
        middle = float(direction @ self.frame.center)
        return middle - square**0.5, middle + square**0.5


def canonical(form: Array, whitened: bool = False) -> Canonical:
    """Reduce w'Mw <= 0, with w = (x, 1), by a change of coordinates.

    In `whitened` coordinates a tiny term is rounding. Otherwise it may be a matter of units or of
    a far centre, so M is taken as it stands, and need not be symmetric.

    Each eigenvalue is known to roundoff(dim) of the largest, and the level to within `doubt`. An
    axis has length √(level / eigenvalue), so the frame's `error` is half their shares.
    """
    dim, given, form = len(form) - 1, form, (form + form.T) / 2
    scale = np.ones(dim) if whitened else _equilibrate(form[:-1, :-1])
    square, linear = form[:-1, :-1] / np.outer(scale, scale), form[:-1, -1] / scale
    values, vectors = np.linalg.eigh(square)
    largest = np.abs(np.append(values, 1e-2 * whitened * linear)).max(initial=0)
    curved = np.abs(values) > largest * (COLLINEAR if whitened else 2 * dim * PRODUCT_NOISE)
    values, axes, flat = values[curved], vectors[:, curved], vectors[:, ~curved]
    condition = np.abs(values).max() / np.abs(values).min() if values.size else 1.0
    noise = min(_SHARPEST, dim * FRAME_NOISE * condition)
    flat = np.where(np.abs(flat) > noise, flat, 0.0)
    center = -axes @ (linear @ axes / values)
    level = float(form[-1, -1] + linear @ center)
    terms = np.abs(linear) @ np.abs(center)
    is_saddle = values.size and values[0] < 0 < values[-1]
    if is_saddle:  # the terms of a cone cancel among themselves
        terms = 8 * dim * np.abs(values).max() * (center @ center)
    doubt = rounding = roundoff(2) * (abs(form[-1, -1]) + terms)
    if not whitened:
        # One Newton step in doubled precision. Its own error is that of the eigenvalues.
        level, slopes, doubt = _expanded(given, center / scale)
        pull = slopes / scale @ axes
        center, level = center - axes @ (pull / values), level - float(pull @ (pull / values))
        step = float(pull @ (pull / np.abs(values)))
        doubt += roundoff(dim) * condition * (step + 2 * (step * abs(level)) ** 0.5)
    # What misses a point or a cone only by the rounding of its coefficients is kept as one.
    is_point = 0 < level <= rounding and (values > 0).all()
    is_cone = is_saddle and abs(level) <= min(rounding, _FAINT)
    if abs(level) <= doubt or is_point or is_cone:
        level = 0.0
    tilt = product(linear, flat, noise)
    if whitened and lengths(tilt) < COLLINEAR * np.abs(form).max():
        tilt[:] = 0.0
    error = roundoff(dim) * condition / 2
    if level and not tilt.any():
        error += doubt / abs(level) / 2
    signs, stretch = np.sign(values), np.abs(values) ** -0.5
    if tilt.any():
        slope, axis = 2 * float(lengths(tilt)), flat @ unit(tilt)
        flat = product(flat, np.linalg.svd(tilt[None])[2][1:].T)
        center, level = center - axis * level / slope, 0.0
        axes = np.column_stack([axes, axis])
        signs, stretch = np.append(signs, 0.0), np.append(stretch * slope**0.5, 1.0)
    elif level:
        stretch *= abs(level) ** 0.5
    frame = Frame(
        center / scale,
        axes * stretch / scale[:, None],
        (axes / stretch).T * scale,
        flat / scale[:, None],
        np.empty((0, dim)),
        natural=bool(level < 0 and (signs > 0).all()),
        noise=max(noise, CANCELLED),
        error=error,
    )
    if not level and (signs > 0).all():  # a sum of squares that must vanish: a point or a flat
        none = np.empty((dim, 0))
        frame = replace(frame, basis=none, inverse=none.T, normals=frame.inverse, natural=True)
        signs = np.empty(0)
    return Canonical(frame, signs, float(np.sign(level)))


def _expanded(form: Array, point: Array) -> tuple[float, Array, float]:
    """The value w'Mw at a point, half its gradient, and a bound on the error of the value.

    The vector g = (M + M')w / 2 errs as `doubled_product` says. Near the centre its entries are
    small, so the value w'g loses little to the rounding of its own sum.
    """
    lifted, both = homogeneous(point), np.vstack([form, form.T])
    halves = np.tile(lifted / 2, 2)
    image = doubled_product(halves[None], both)[0]
    errors = roundoff(len(form) + 2) * np.abs(image)
    errors += len(both) * roundoff(len(both)) ** 2 * (np.abs(halves) @ np.abs(both))
    return float(lifted @ image), image[:-1], float(np.abs(lifted) @ errors)


def _equilibrate(matrix: Array) -> Array:
    """Scales that take the units out of a symmetric matrix."""
    scale = np.sqrt(np.abs(matrix.diagonal()))
    known = scale > 0
    borrowed = (np.abs(matrix[:, known]) / scale[known]).max(axis=1, initial=0)
    scale = nonzero(np.where(known, scale, borrowed))
    for _ in range(20):
        largest = nonzero(np.abs(matrix / np.outer(scale, scale)).max(axis=1, initial=0))
        if np.all((largest > 0.5) & (largest < 2)):
            break
        scale = scale * np.sqrt(largest)
    return scale
