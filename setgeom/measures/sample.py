"""Members of a bounded set, drawn about uniformly."""

from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_generator
from setgeom.errors import InputError, UndecidableError
from setgeom.measures import bodies, common, enclosures
from setgeom.sets import placed
from setgeom.sets.algebra import Product
from setgeom.sets.base import Set, check_set
from setgeom.sets.placed import Placed
from setgeom.solvers.bounds import Limits
from setgeom.solvers.linalg import whiten
from setgeom.solvers.smooth.region import FAR

_ROUGH = Limits(1e-2)
_MOST_NUMBERS = 10**8
"""The largest sample, counted in coordinates."""
_PILOT, _RAREST = 2048, 2e-3
"""The first batch of proposals, and the least share of members at which rejection is kept up."""
_GLANCE, _SNUG = 128, 0.05
"""A body of whose first proposals this share are members is not worth 2d support values to beat."""
_SIZE = attrgetter("log_volume")
_BATCH = 2**20
"""The most numbers that are proposed at once."""
_ROOM = 1.25
"""How much wider than the members found a box is drawn, where no bound is proved."""
_CHAINS, _SHRINKS = 256, 40
"""How many chains run side by side, and how often one step may shrink its stretch of line."""
_WALKED, _PATIENCE = 80, 20
"""Beyond this rank chains take minutes to mix, so rejection goes on for members so much rarer."""
_CLIMBS, _DEEP = 64, 1e-7
"""From how many members a start for the chains is sought, and how far inside it must lie."""


def sample(s: Set, size: int, rng: Any = 0) -> Array:
    """An array of `size` members, one a row, about uniform over a bounded set.

    A flat set is sampled within its affine hull, and a union over its pieces of most dimensions.

    >>> import setgeom as sg
    >>> sg.sample(sg.Box([0, 0], [1, 2]), 5).shape
    (5, 2)
    """
    from setgeom.measures.volume.measure import log_volume  # which samples overlapping pieces

    check_set(s, "sample")
    if isinstance(size, bool) or not isinstance(size, Integral) or not int(size) >= 0:
        raise InputError(f"size must be a whole number of points, not {size!r}")
    if (size := int(size)) * s.dim > _MOST_NUMBERS:
        raise InputError(f"a sample may hold at most {_MOST_NUMBERS:,} numbers")
    stream = as_generator(rng)
    drawers = [Drawer(p, stream) for p in s.pieces if not common.member(p, _ROUGH)[1]]
    if not drawers:
        raise InputError("the set is empty, so it has no members to sample")
    rank = max(drawer.s.frame.rank for drawer in drawers)
    drawers = [drawer for drawer in drawers if drawer.s.frame.rank == rank]
    logs = np.zeros(len(drawers))
    if drawers[1:] and rank:
        logs = np.array([log_volume(_solid(drawer.s), stream).value for drawer in drawers])
    if logs.max() == -np.inf:
        raise _too_thin(s)
    kept = np.empty((0, s.dim))
    while len(kept) < size:
        points, covers = mixed(drawers, logs, size, stream)
        kept = np.vstack([kept, points[stream.random(size) * covers < 1]])
    return kept[:size]


def mixed(
    drawers: list["Drawer"], logs: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws from sets in proportion to their volumes, and how many of the sets hold each."""
    weights = np.exp(logs - logs.max())
    owners = rng.choice(len(drawers), count, p=weights / weights.sum())
    points, covers = np.empty((count, drawers[0].s.dim)), np.ones(count)
    for index, drawer in enumerate(drawers):
        points[owners == index] = drawer.draw(int((owners == index).sum()))
    for index, drawer in enumerate(drawers):
        if (others := owners != index).any():
            covers[others] += drawer.s.inside(points[others])
    return points, covers


class Drawer:
    """Draws from one set: by rejection from a body around it, or where that fails by chains."""

    def __init__(self, s: Set, rng: np.random.Generator) -> None:
        self.s, self.rng = enclosures.plain(s), rng
        self.chains: Array | None = None
        self.terms = [Drawer(term, rng) for term in s.terms] if isinstance(s, Product) else []
        self.body, self.members = self._surround()
        """A body that holds the set, and some members, both in the set's frame."""

    def _surround(self) -> tuple[bodies.Body, Array]:
        """The least body that the set's inequalities give, or if that is loose, a box may do."""
        s, frame = self.s, self.s.frame
        outer = [
            type(body)(frame.inward(body.center), frame.inverse @ body.basis)
            for body in (bodies.among(enclosures.outlines(s)) if frame.rank else ())
            if body.basis.shape[1] == frame.rank
        ]
        if outer:
            trials = self._propose(least := min(outer, key=_SIZE), _GLANCE)
            if (held := s.inside(frame.outward(trials))).mean() >= _SNUG:
                return least, trials[held]
        box, members = _boxed(s)
        return min([box, *outer], key=_SIZE) if outer else box, members

    def draw(self, count: int) -> Array:
        s, frame = self.s, self.s.frame
        if self.terms:
            return np.hstack([term.draw(count) for term in self.terms])
        if not frame.rank or not count:
            return np.tile(frame.center, (count, 1))
        found, tried, batch = np.empty((0, frame.rank)), 0, min(_PILOT, 4 * count)
        patience = 1 if frame.rank <= _WALKED else _PATIENCE
        while len(found) < count:
            if self.chains is None and max(_PILOT, len(found) / _RAREST) * patience <= tried:
                self.chains = self._burn_in(np.vstack([found, self.members]))
            if self.chains is not None:
                fresh = self.chains = self._walk(self.chains, 2 * frame.rank)
            else:
                fresh, tried = self._propose(self.body, batch), tried + batch
                fresh = fresh[s.inside(frame.outward(fresh))]
            found = np.vstack([found, fresh])
            wanted = 1.1 * (count - len(found)) * tried / max(len(found), 1) + 16
            batch = int(min(wanted, 4 * tried, _BATCH // s.dim))
        return frame.outward(found[:count])

    def _propose(self, body: bodies.Body, count: int) -> Array:
        rank = self.s.frame.rank
        headings = body.headings(self.rng.normal(size=(count, rank)))
        return body.center + headings * self.rng.random((count, 1)) ** (1 / rank)

    def _burn_in(self, members: Array) -> Array:
        """Start chains well inside, as a corner would hold them fast, and let them spread."""
        s, rank = self.s, self.s.frame.rank
        if rank > _WALKED:
            raise UndecidableError(
                f"too few points around {s!r} are members to sample it by rejection, and chains "
                f"take at most {_WALKED} dimensions; sample a projection or a section of it"
            )
        pool = self.rng.dirichlet(np.ones(len(members)), _CHAINS) @ members
        if not s.is_convex:
            region = placed.region([Placed(s, s.frame.center, s.frame.basis)], s.frame.rounding)
            pool = np.array([region.deepest(member) for member in members[:_CLIMBS]])
            pool = pool[region.excess(pool).max(axis=1) < -_DEEP]
        if not len(pool) or not len(pool := pool[s.inside(s.frame.outward(pool))]):
            raise _too_thin(s)
        chains = pool[self.rng.integers(len(pool), size=max(_CHAINS, 4 * rank))]
        for _ in range(4 + rank // 2):
            chains = self._walk(chains, 2 * rank + 8)
        return chains

    def _walk(self, chains: Array, steps: int) -> Array:
        """Hit and run, with the shrinking stretches of Neal's "Slice sampling".

        Lines follow the spread of the chains, which makes a long set look round. A stretch is as
        long as the body, so that a step can cross a hole.
        """
        s, rng, (count, rank) = self.s, self.rng, chains.shape
        spread = whiten(chains - chains.mean(axis=0)).inverse
        shape = spread if len(spread) == rank else self.body.basis.T
        across, chains = np.linalg.inv(self.body.basis), chains.copy()
        lines, (low, high) = np.empty_like(chains), np.empty((2, count))
        left, shrinks = np.full(count, steps), np.zeros(count, dtype=int)
        while (rows := np.flatnonzero(left)).size:  # no chain waits for another to end its step
            fresh = rows[shrinks[rows] == 0]
            drawn = rng.normal(size=(len(fresh), rank)) @ shape
            lines[fresh] = 2 * drawn / bodies.magnitudes(drawn @ across.T, self.body.order)[:, None]
            high[fresh] = rng.random(len(fresh))
            low[fresh] = high[fresh] - 1
            moves = rng.uniform(low[rows], high[rows])
            trials = chains[rows] + moves[:, None] * lines[rows]
            held = s.inside(s.frame.outward(trials))
            chains[rows[held]] = trials[held]
            low[rows], high[rows] = np.where(moves < 0, [moves, high[rows]], [low[rows], moves])
            shrinks[rows] = np.where(held, 0, shrinks[rows] + 1) % _SHRINKS
            left[rows] -= shrinks[rows] == 0
        return chains


def _boxed(s: Set) -> tuple[bodies.Body, Array]:
    """A box around a set from its support values, and some members, in the set's frame."""
    frame, eye = s.frame, np.eye(s.frame.rank)
    found = s.framed_reach(np.vstack([eye, -eye, np.zeros(frame.rank)]), _ROUGH)
    members = found.points[np.isfinite(found.lower)]
    if frame.free.size or (found.lower == np.inf).any():
        raise InputError("the set is unbounded, so it has no uniform law; meet it with a Box first")
    if (found.lower == -np.inf).any():
        raise UndecidableError(f"too few members of {s!r} were found to sample it")
    if ((found.upper == np.inf) & (found.lower > FAR)).any():
        raise InputError("the set seems unbounded; meet it with a Box to sample it")
    high, low = np.where(found.upper < np.inf, found.upper, found.lower)[:-1].reshape(2, -1)
    room = 1.0 if (found.upper < np.inf).all() else _ROOM
    if frame.rank and (high + low).min() <= 2 * s.tolerance:
        raise _too_thin(s)
    return bodies.Square((high - low) / 2, eye * room * (high + low) / 2), members


def _solid(s: Set) -> Set:
    """A flat set in orthonormal coordinates of its affine hull."""
    axes = np.linalg.qr(s.frame.basis)[0]
    return s if s.frame.rank == s.dim else axes.T @ s


def _too_thin(s: Set) -> UndecidableError:
    return UndecidableError(f"{s!r} shows no volume within its affine hull, so it has no sample")
