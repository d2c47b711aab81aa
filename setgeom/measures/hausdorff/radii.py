"""The directed distance to an ellipsoid in a round norm, by a search over one number.

Where the norm is Euclidean, the distance of x from M @ (unit ball) is the largest c'x - |M'c| over
unit c, if that is positive. Where l <= |M'c| <= h, the chord of the square root gives
|M'c| >= (c'MM'c + lh) / (l + h). Add δ (1 - |c|²) / 2, which is zero, and free c:

    distance <= δ / 2 - lh / (l + h) + x'(2δI + 4MM' / (l + h))⁻¹x    for any δ > 0.

That is a convex quadratic in x. It is tight where δ is the distance and the interval is narrow, and
the intervals need only cover the range of the ellipsoid's radii.
"""

import numpy as np

from setgeom.arrays import Array
from setgeom.measures import bodies
from setgeom.measures.hausdorff.directed import Directed
from setgeom.measures.hausdorff.source import Ceiling, Source
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.norms import Norm
from setgeom.solvers.tolerance import roundoff
from setgeom.solvers.tree import Boxes, branch_and_bound

_INTERVALS = 2000
"""The intervals that are examined, times the dimension."""
_SLACK, _FITTED = 0.1, 0.005
"""The search stops within this share of the gap, or where bodies are fitted, of the distance."""


def toward_ellipsoid(way: Directed, source: Source, ball: bodies.Body, goal: float) -> Ceiling:
    """Bound the distance from a source to an ellipsoid, which may be flat. `goal` is low enough."""
    factor = way.norm.factor
    axes, radii, _ = np.linalg.svd(factor @ ball.basis)
    radii, turned = np.pad(radii, (0, len(axes) - len(radii))), axes.T @ factor
    guess, bounds, leads = max(goal, way.value), Bounds.unknown(1, 1), []

    def bound(middle: float, half: float) -> float:
        loss = half**2 / (2 * middle)  # the arithmetic less the harmonic mean of l and h, halved
        rest = (guess - middle) / 2 + loss
        norm = Norm(turned / np.sqrt(2 * guess + 2 * radii**2 / middle)[:, None])
        enough = max(max(goal, bounds.lower[0]) - rest, 0) ** 0.5
        far = source.longest(norm, ball.center, 0 * radii, enough)
        # The radii and their axes are good to a sum of d terms, and the rest takes eight steps.
        upper = far.upper**2 + rest + roundoff(len(radii) + 8) * (radii[0] + far.upper**2)
        bounds.lower[0] = max(bounds.lower[0], upper - 4 * loss)  # it only steers the search
        leads.append(Ceiling(upper - loss, far.lead))
        return upper

    def target(_: Array) -> Array:
        least = 0.0 if source.is_body else _FITTED * goal
        return goal + least + (1 + _SLACK) * (bounds.lower - goal).clip(0)

    branch_and_bound(
        Boxes.between(radii[-1:], radii[:1], 1),
        lambda cells: np.array(list(map(bound, cells.centers[:, 0], cells.radii[:, 0]))),
        bounds,
        way.limits,
        nodes=min(48, 1 + _INTERVALS / len(radii)),
        target=target,
        wave=1,
    )
    return Ceiling(max(float(bounds.upper[0]), 0.0), max(leads).lead)
