"""Inclusions that follow from how two sets were built."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from itertools import islice, permutations
from typing import Any

import numpy as np

from setgeom.measures import enclosures
from setgeom.sets.algebra import Hull, Product
from setgeom.sets.base import AffineImage, Preimage, Set, Sum
from setgeom.sets.losses import Quartic
from setgeom.sets.parallelotope import Box
from setgeom.sets.shape import Shape
from setgeom.solvers.smooth.statistic import Statistic

_ORDERS, _COMPARED = 24, 30
"""The most ways to match the terms of two sums, and the highest rank at which forms are built."""


def is_built_inside(a: Set, b: Set) -> bool:
    """Whether the inclusion follows from how the sets were made; it is then exact."""
    if a.original is b.original:
        return True
    if a.pieces[1:]:
        return all(is_built_inside(piece, b) for piece in a.pieces)
    if isinstance(a, Quartic) and isinstance(b, Quartic):
        return a.test.implies(b.test)
    if isinstance(b, Hull):
        return is_built_inside(a, b.base)
    if b.pieces[1:]:
        return any(is_built_inside(a, piece) for piece in b.pieces)
    if parts := enclosures.parts(b):
        return all(is_built_inside(a, part) for part in parts)
    if parts := enclosures.parts(a):
        return any(is_built_inside(part, b) for part in parts)
    if isinstance(b, Sum):  # the terms that `a` lacks must hold the origin
        ours, theirs = (Counter(term.original for term in terms(s)) for s in (a, b))
        origin = np.zeros((1, b.dim))
        return ours <= theirs and all(
            not t.is_costly and t.inside(origin)[0] for t in theirs - ours
        )
    if isinstance(a, Shape) and type(b) is type(a) and not isinstance(a, Box):  # its frame rounds
        return _same(a.chart, b.chart) and _same(a.form, b.form)
    return isinstance(a.form, Statistic) and a.form.implies(b.form)


def is_copy(a: Set, b: Set) -> bool:
    """Whether two sets are described alike, but for the centres of their frames."""
    alike = _same(a.frame.basis, b.frame.basis) and _same(a.frame.free, b.frame.free)
    small = a.frame.rank <= _COMPARED
    return a is b or alike and small and bool(a.system) and _same(a.system, b.system)


def sufficient(a: Set, b: Set) -> Iterator[Sequence[tuple[Set, Set]]]:
    """Lists of simpler inclusions, of which each implies this one."""
    if b.pieces[1:]:
        yield from ([(a, piece)] for piece in b.pieces)
        return
    if isinstance(b, Hull):
        yield [(a, b.base)]
    yield from ([(part, b)] for part in enclosures.parts(a))
    if isinstance(a, Product) and isinstance(b, Product) and a.spans == b.spans:
        yield list(zip(a.terms, b.terms, strict=True))
    if isinstance(b, Sum):  # term by term, where the terms left over must hold the origin
        ours = [*terms(a)]
        ours += [Box(np.zeros(a.dim), 0)] * (len(b.terms) - len(ours))
        for order in islice(permutations(ours), _ORDERS if len(ours) == len(b.terms) else 0):
            yield list(zip(order, b.terms, strict=True))
    if isinstance(a, AffineImage | Preimage) and isinstance(b, AffineImage | Preimage):
        alike = np.array_equal(a.matrix, b.matrix) and np.array_equal(a.shift, b.shift)
        if alike and isinstance(a, Preimage) == isinstance(b, Preimage):
            yield [(a.base, b.base)]


def terms(s: Set) -> tuple[Set, ...]:
    return s.terms if isinstance(s, Sum) else (s,)


def _same(first: Any, second: Any) -> bool:
    """Whether two frames or forms hold the same numbers."""
    if first is second or type(first) is not type(second):
        return first is second
    if is_dataclass(first):
        return all(_same(getattr(first, f.name), getattr(second, f.name)) for f in fields(first))
    return isinstance(first, np.ndarray | float | int | tuple) and np.array_equal(first, second)
