"""Sets made of parts with huge limits, whose frames blur the other limits.

Such a set lies in its `near`, which is the same operation on the parts without those limits.
"""

from collections.abc import Callable, Sequence

import numpy as np

from setgeom.arrays import Array
from setgeom.sets.hooks import Hooks


def without_huge_limits(parts: Sequence[Hooks]) -> list[Hooks]:
    """The parts of a set's `near`, or none if no part has a huge limit."""
    return [part.near or part for part in parts] if any(part.near for part in parts) else []


def inside_both(near: Hooks | None, inside: Callable[[Array], Array], points: Array) -> Array:
    """A member must pass the set's own test, and the sharper one of its `near`."""
    if near is None:
        return inside(points)
    if (held := near.inside(points)).any():
        held[held] = inside(points[held])
    return held


def doubts_of_both(near: Hooks | None, doubts: Callable[[Array], Array], points: Array) -> Array:
    """The doubts that go with `inside_both`: those of the test that refused the point."""
    if near is None:
        return doubts(points)
    return np.where(near.inside(points), doubts(points), near.doubts(points))
