"""Whether a set is empty, and whether it is bounded."""

from collections.abc import Iterable

import numpy as np

from setgeom.errors import UndecidableError
from setgeom.measures import common
from setgeom.sets.base import Set, check_set
from setgeom.solvers.bounds import Limits

Verdict = bool | None
"""Proved true, proved false, or neither."""

_ROUGH = 0.1
"""The accuracy of a support value of which only the finiteness matters."""


def is_empty(s: Set, *, max_nodes: int | None = None) -> bool:
    """True by a proof, or False by a member. With neither, it raises `UndecidableError`.

    >>> import setgeom as sg
    >>> sg.is_empty(sg.Box([0], [1]) & sg.Box([2], [3]))
    True
    """
    check_set(s, "test of emptiness")
    limits = Limits(max_nodes=max_nodes)
    verdict = every(emptiness(piece, limits) for piece in s.pieces)
    return decided(verdict, f"no member of {s!r} was found, and no proof that it is empty")


def is_bounded(s: Set, *, max_nodes: int | None = None) -> bool:
    """True or False, each by a proof. With neither, it raises `UndecidableError`.

    >>> import setgeom as sg
    >>> sg.is_bounded(sg.Quadric([[1, 0], [0, -1]], [0, 0], -1))
    False
    """
    check_set(s, "test of boundedness")
    limits = Limits(_ROUGH, max_nodes)
    verdict = every(boundedness(piece, limits) for piece in s.pieces)
    return decided(verdict, f"no bound on {s!r} was proved, and no escape from it")


def decided(verdict: Verdict, otherwise: str) -> bool:
    if verdict is None:
        raise UndecidableError(otherwise)
    return verdict


def every(verdicts: Iterable[Verdict]) -> Verdict:
    """False as soon as one is; else True if all are."""
    found: Verdict = True
    for verdict in verdicts:
        if verdict is False:
            return False
        found = found and verdict
    return found


def emptiness(s: Set, limits: Limits) -> Verdict:
    member, empty = common.member(s, limits)
    return False if member is not None else empty or None


def boundedness(s: Set, limits: Limits) -> Verdict:
    frame = s.frame
    axes = np.vstack([frame.inverse, frame.free.T, np.zeros(s.dim)])
    along = np.vstack([axes, -axes])
    for work in common.hasty(limits), limits:
        found = s.reach(along, work)
        if (found.lower == np.inf).any():
            return False
        if (found.upper == -np.inf).any() or not len(along := along[found.upper == np.inf]):
            return True
    return None
