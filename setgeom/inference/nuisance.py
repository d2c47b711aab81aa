"""Between the coefficients that a fit shows and those of its model.

Fixed effects that cross clusters are the model's last coefficients. Every method treats them like
any others. Contrasts give them no weight, and users see each set's projection on the rest.
"""

from dataclasses import replace

import numpy as np

from setgeom.arrays import Array
from setgeom.errors import UndecidableError
from setgeom.models.fit import Fit
from setgeom.results import Interval
from setgeom.sets.base import AffineImage, Preimage, Set
from setgeom.solvers.bounds import Limits

_SEARCHES = 300
"""The most points of one stack for which fixed effects are sought."""
_LIMITS = Limits(max_nodes=200)
"""The work on each question about one point."""


def padded(fit: Fit, contrasts: Array) -> Array:
    """Contrasts, as rows, over all of the model's coefficients."""
    spare = fit.model.dim - contrasts.shape[1]
    return np.pad(contrasts, ((0, 0), (0, spare))) if spare else contrasts


def shown(fit: Fit, region: Set) -> Set:
    """A set over the model's coefficients, as one over the fit's."""
    if not fit.model.hidden:
        return region
    shadow = Shadow(region, fit)
    image = region.image(shadow.matrix, shadow.shift, fit.names)  # which may have a closed form
    image = shadow if isinstance(image, AffineImage) else image
    return image.labelled(region.label, region.alpha, region.notes)


def lifted(fit: Fit, region: Set) -> Set:
    """A set over the fit's coefficients, as one that leaves the hidden ones free.

    This model's own nonconvex projections stand for their sources, which have inequalities.
    """
    if not fit.model.hidden:
        return region
    if isinstance(region, Shadow) and region.model is fit.model and not region.is_convex:
        return region.base.labelled(region.label, region.alpha, region.notes)
    matrix = np.eye(region.dim, fit.model.dim)
    whole = Preimage(region, matrix, np.zeros(region.dim), fit.model.names)
    return whole.labelled(region.label, region.alpha, region.notes)


def trimmed(fit: Fit, interval: Interval) -> Interval:
    """An interval whose witnesses hold the fit's coefficients alone."""
    if not fit.model.hidden:
        return interval
    low, high = (None if point is None else point[: len(fit.names)] for point in interval.witnesses)
    return replace(interval, witnesses=(low, high))


class Shadow(AffineImage):
    """The projection of a set on its first coordinates.

    A point belongs if a member of the set lies over it, and does not if a bound rules that out.
    """

    def __init__(self, base: Set, fit: Fit) -> None:
        count = len(fit.names)
        super().__init__(base, np.eye(count, base.dim), np.zeros(count), fit.names)
        self.model = fit.model

    def inside(self, points: Array) -> Array:
        if self.is_faithful or self.is_convex:
            return super().inside(points)
        inside = self.base.inside(self._source(points)) & self.frame.holds(points)
        if (~inside).sum() > _SEARCHES:
            raise UndecidableError(
                f"each point of this set takes a search over the fixed effects, so no more than "
                f"{_SEARCHES} are tried at once, and its size is out of reach; use `project`, or "
                "a convex set such as `spn`"
            )
        inside[~inside] = [self._has_slice(point) for point in points[~inside]]
        return inside

    def _has_slice(self, point: Array) -> bool:
        """Try a supporting plane, then the sheet over the line from the centre, then the slice."""
        base, center = self.base, self.base.frame.center
        away = self.frame.inward(point) @ self.frame.inverse
        if self.reach(away[None], _LIMITS).upper[0] < away @ point:
            return False
        sheet = np.eye(base.dim)[:, self.dim - 1 :]
        sheet[: self.dim, 0] = point - center[: self.dim]  # so the slice has first coordinate 1
        if sheet[:, 0].any():
            found = Preimage(base, sheet, center, None).reach(np.eye(1, len(sheet.T)), _LIMITS)
            if found.upper[0] < 1:
                return False
            if 1 <= (far := found.lower[0]) < np.inf:
                member = center + found.points @ sheet.T / far
                if base.inside(member)[0]:
                    return True
        piece = Preimage(base, sheet[:, 1:], point @ self.matrix, None)
        found = piece.reach(np.zeros((1, piece.dim)), _LIMITS)
        if found.lower[0] == -np.inf < found.upper[0]:
            raise UndecidableError(
                "no fixed effects were found that put this point in the set, nor were all ruled "
                "out; use the set's support function, or `interval`"
            )
        return bool(found.lower[0] > -np.inf)
