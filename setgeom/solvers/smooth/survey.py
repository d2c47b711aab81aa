"""One search of a set for all its parts, from whose members every later search starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.objective import Linear
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.expedition import DENSE, Expedition
from setgeom.solvers.smooth.region import Region

_LOOKOUTS = 3
"""From how many parts the surroundings are scanned."""
_SPARSE, _CORNERED = 6, 4
"""Beyond this dimension a scan cannot call a set plain: of one inequality, and of several."""
_CHARTING = Limits(1e-3, 24)
"""The survey's own climbs only lead later ones."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Some `members` of a set, and for each the number of the part in which it lies.

    A `plain` set showed one nearly convex part, so one climb will do for each function. Of a
    `charted` set, the members lie near all the maxima that restarts would find.
    """

    members: Array
    parts: Array
    plain: bool = False
    charted: bool = False

    @property
    def groups(self) -> list[Array]:
        """The members of each part."""
        return [self.members[self.parts == part] for part in np.unique(self.parts)]

    def at(self, members: Array) -> "Survey":
        """The same survey in other coordinates."""
        return replace(self, members=members)


def take(region: Region, frame: Frame, seeds: Sequence[Array], scan: bool = True) -> Survey:
    """Survey a region that lies in `frame`, to whose outer coordinates symmetries belong.

    Each of `seeds` is a stack of points that may lie in or near one part. Without `scan`, only
    those are followed, and later searches restart as they would have.
    """
    with np.errstate(all="ignore"):
        found = Expedition(region)
        found.follow([] if region.anchor is None else [region.anchor])
        for stack in seeds:
            found.follow(stack[[found.worst(stack).argmin()]])
            found.keep(stack)
        if not scan:
            return Survey(*found.members())
        if not found.centers:
            found.scan(np.zeros(region.dim))
        for turn, center in enumerate(found.centers):  # the list grows meanwhile
            if turn < _LOOKOUTS and found.is_apart(turn):
                found.scan(center)
            if found.is_apart(turn):
                found.mirror(frame, center)
        found.repeat()
        faces = region.excess(np.zeros((1, region.dim))).size
        if not found.centers or region.dim > (_CORNERED if faces > 1 else _SPARSE):
            return Survey(*found.members())
        dense = region.dim <= DENSE
        if dense or faces > 1:  # a climb may yet find a spike or a corner that no ray met
            found.keep(_peaks(region, Survey(*found.members(), charted=True)))
        rounded = found.is_rounded
        if not (rounded or region.rough):
            if region.dim > 2:  # in the plane, restarts add nothing to the scan
                found.keep(_peaks(region, Survey(*found.members())))
            found.pursue()
        return Survey(*found.members(), plain=rounded and len(found.centers) == 1, charted=dense)


def _peaks(region: Region, known: Survey) -> Array:
    """The maxima along the axes and, in few dimensions, toward the corners between them.

    They are sought with restarts unless what is `known` counts as charted.
    """
    if region.rough:  # no climb works, and each later evolution has a crowd of its own
        return known.members[:0]
    ways = np.kron(np.eye(region.dim), [[1.0], [-1.0]])
    if 1 < region.dim <= _CORNERED and known.charted:
        corners = unit(np.array(list(product([1.0, -1.0], repeat=region.dim))))
        ways = np.vstack([ways, corners]) if region.dim <= DENSE else corners
    return multistart.peaks(replace(region, surveyed=lambda: known), Linear(ways), _CHARTING)
