"""Cartesian products and convex hulls."""

from collections.abc import Sequence
from functools import cached_property

from setgeom.arrays import Array
from setgeom.errors import InputError
from setgeom.names import Names
from setgeom.sets.base import Set, check_set, distributed
from setgeom.sets.cartesian import Cartesian
from setgeom.sets.hull import Envelope


def product(*sets: Set) -> Set:
    """The Cartesian product. It keeps the names if every set has them, and none is used twice.

    >>> import setgeom as sg
    >>> print(sg.project(sg.product(sg.Box([0], [1]), sg.Ellipsoid([0], [[4]])), [1, 1]))
    [-2, 3]
    """
    if not sets:
        raise InputError("a product needs at least one set")
    for s in sets:
        check_set(s, "product")
    return distributed(Product, sets, " × ") if sets[1:] else sets[0]


def hull(s: Set) -> Set:
    """The closed convex hull.

    >>> import setgeom as sg
    >>> sg.hull(sg.Box([0], [1]) | sg.Box([2], [3])).contains([1.5])
    True
    """
    check_set(s, "convex hull")
    if s.is_convex:
        return s
    return Hull(s).labelled(s.label and f"Hull of {s.label}", s.alpha, s.notes)


class Product(Cartesian, Set):
    """The points that are a member of each of several sets, one after another."""

    terms: tuple[Set, ...]

    def __init__(self, sets: Sequence[Set]) -> None:
        names = tuple(name for s in sets for name in s.names or ())
        super().__init__(sets, names if len(set(names)) == sum(s.dim for s in sets) else None)


class Hull(Envelope, Set):
    """The least closed convex set that holds another."""

    base: Set

    def __init__(self, s: Set) -> None:
        super().__init__(s, s.pieces)

    @cached_property
    def near(self) -> Set | None:
        return Hull(self.base.near) if isinstance(self.base.near, Set) else None

    def image(self, matrix: Array, shift: Array, names: Names | None) -> Set:
        return hull(self.base.image(matrix, shift, names))
