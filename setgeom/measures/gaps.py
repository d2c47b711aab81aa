"""Gaps in the range of c'x over a set: found, ruled out, or left in doubt.

Each function takes the range's hull. A gap below `STRICT` of the width is not resolved, nor one
within `rtol` of the width from an end.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.measures.polygon.measure import is_hull_only
from setgeom.results import Interval, Pair, Status, weakest
from setgeom.sets.base import Set
from setgeom.solvers import grading, lines
from setgeom.solvers.bounds import Limits
from setgeom.solvers.smooth.region import FAR
from setgeom.solvers.tolerance import STRICT

_SPARE_LINES = 48
"""How many lines through the frame's ball are tried when those through the witnesses fail."""
_ZOOMS, _TURNS = 30, 6
"""How often the samples on a line are refined, and round how many places at most."""
_STEPS = np.concatenate([np.linspace(0, 4, 65)[1:], np.geomspace(4, FAR, 100)[1:]])
"""Where a set on a line is sampled, either side of its frame's centre."""


def hulls(s: Set, directions: Array, limits: Limits) -> list[Interval]:
    """The least and the greatest c'x, for a stack of directions."""
    bounds = s.reach(np.vstack([directions, -directions]), limits)
    return grading.intervals(bounds, s.frame.scale(directions), limits.rtol)


def joined(parts: list[Interval]) -> Interval:
    """The range over a union, with the witnesses of its ends."""
    first, last = min(parts, key=lambda p: p.inner[0]), max(parts, key=lambda p: p.inner[1])
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    ends = first.witnesses[0], last.witnesses[1]
    return replace(Interval.union(parts), witnesses=ends, notes=notes)


def added(hull: Interval, parts: Sequence[Interval]) -> Interval:
    """The range over a sum, from those over its terms."""
    pieces: Any = [(0.0, 0.0)]
    for part in parts:
        pieces = Interval.union(np.add(a, b) for a in pieces for b in part.pieces).pieces
    status = weakest(part.status for part in (hull, *parts)) if pieces[1:] else hull.status
    return cut(replace(hull, status=status), pieces, any(part.is_hull for part in parts))


def cut(hull: Interval, pieces: Sequence[Pair], doubt: bool) -> Interval:
    """A hull with the gaps between some pieces. It keeps its ends, unless those are rays."""
    if pieces[1:]:
        ends = np.array(pieces)
        ends[0, 0], ends[-1, 1] = min(hull.low, ends[0, 0]), max(hull.high, ends[-1, 1])
        found = Interval.union(ends)
        hull = replace(hull, low=found.low, high=found.high, pieces=found.pieces)
    return replace(hull, is_hull=doubt)


def without(found: Interval, gap: Pair | None) -> Interval:
    """A range less a gap that one part of an intersection has. If that is news, it may be wider."""
    if gap is None or not (found.inner[0] <= gap[0] and gap[1] <= found.inner[1]):
        return found
    sides = [((a, min(b, gap[0])), (max(a, gap[1]), b)) for a, b in found.pieces]
    pieces = [(a, b) for pair in sides for a, b in pair if a <= b]
    return cut(found, pieces, found.is_hull or (gap[0] + gap[1]) / 2 in found)


def covered(s: Set, directions: Array, found: list[Interval], rtol: float) -> Array:
    """Which ranges over an algebraic set are proved to have no gap.

    A chord maps to a stretch of the range, so it is enough that some chords cover all of it. First
    come the lines that join two witnesses and a member between them, and then a fan of others.
    """
    if s.form is not None and s.form.is_connected:
        return np.ones(len(directions), dtype=bool)
    frame, anchor = s.frame, s.anchor
    middle = frame.center if anchor is None else anchor
    axes = unit(directions @ frame.basis) @ frame.basis.T
    ends = middle + axes[:, None] * [[-1], [1]]  # these stand in for the witness of an infinite end
    for row, each in enumerate(found):
        for side, witness in enumerate(each.witnesses):
            ends[row, side] = ends[row, side] if witness is None else witness
    starts, targets = ends[:, [0, 1, 0]], np.stack([ends[:, 1]] * 3, axis=1)
    targets[:, :2] = middle
    spans = _images(s, directions, starts, targets - starts)
    done = _fills(spans, found, frame.scale(directions), rtol)
    spare = _spare(frame.rank) @ frame.basis.T
    for row in np.flatnonzero(~done).tolist():
        through = frame.center + spare
        starts = np.vstack([through, np.resize(ends[row], through.shape)])
        steps = np.vstack(
            [np.broadcast_to(axes[row], through.shape), through - starts[len(spare) :]]
        )
        more = np.hstack([spans[[row]], _images(s, directions[[row]], starts[None], steps[None])])
        done[row] = _fills(more, [found[row]], frame.scale(directions[[row]]), rtol)[0]
    return done


@cache
def _spare(dim: int) -> Array:
    rng = np.random.default_rng(0)
    return unit(rng.normal(size=(_SPARE_LINES, dim))) * rng.uniform(0, 1.5, (_SPARE_LINES, 1))


def _images(s: Set, directions: Array, starts: Array, steps: Array) -> Array:
    """The ends of c'x on each chord of the lines that go with each c, padded with inf."""
    edges, inside = s.chords(starts.reshape(-1, s.dim), steps.reshape(-1, s.dim))
    offsets, rates = (np.vecdot(a, directions[:, None]).reshape(-1, 1) for a in (starts, steps))
    values = offsets + rates * np.where(rates == 0, 0, edges)
    spans = np.sort(np.stack([values[:, :-1], values[:, 1:]], axis=-1))
    return np.where(inside[..., None], spans, np.inf).reshape(len(directions), -1, 2)


def _fills(spans: Array, found: list[Interval], scales: Array, rtol: float) -> Array:
    """Whether each row's spans leave no hole between the attained ends of its range."""
    low, high = np.array([each.inner for each in found]).T[..., None]
    size = np.abs(np.where(np.isfinite(high - low), high - low, scales[:, None]))
    is_attained, low, high = (low <= high)[:, 0], low + rtol * size, high - rtol * size
    spans = np.take_along_axis(spans, spans[..., :1].argsort(axis=1), axis=1)
    ends = np.where(spans[..., 0] < np.inf, spans[..., 1], -np.inf)
    reached = np.maximum.accumulate(np.hstack([low, ends]), axis=1)
    following = np.minimum(np.hstack([spans[..., 0], high]), high)
    return (following <= reached + STRICT * size).all(axis=1) & is_attained


def with_rays(s: Set, directions: Array, found: list[Interval]) -> list[Interval]:
    """Ranges, read again by `sampled_line` if the set lies on a line and a search ran away."""
    frame = s.frame
    if frame.rank != 1 or found[0].status != Status.LOCAL or frame.drift(directions).any():
        return found
    ends = [end for end in found[0].witnesses if end is not None]
    is_far = bool(ends) and np.abs(frame.inward(np.array(ends))).max() >= FAR / 2
    return sampled_line(s, directions, found) if is_far and not is_hull_only(s) else found


def _closer(excess: Callable[[Array], Array], grid: Array) -> Array:
    """More places round the samples at which the excess comes nearest to zero without a change.

    The gap of a ratio's set can be a mere spike on the scale of its frame.
    """
    values = excess(grid[:, None]).max(axis=1)
    for _ in range(_ZOOMS):
        size, outside = np.abs(values).clip(max=1e100), values > 0
        nearer = size[1:-1] < (1 - STRICT) * np.minimum(size[:-2], size[2:])
        turns = 1 + np.flatnonzero(nearer & (outside[:-2] == outside[2:]))
        turns = turns[outside[turns] == outside[turns - 1]]
        turns = turns[np.argsort(size[turns])[:_TURNS]]
        if not turns.size:
            break
        cells = np.unique([turns, turns + 1])
        middles = (grid[cells - 1] + grid[cells]) / 2
        values = np.insert(values, cells, excess(middles[:, None]).max(axis=1))
        grid = np.insert(grid, cells, middles)
    return np.unique(grid)


def sampled_line(s: Set, directions: Array, found: list[Interval]) -> list[Interval]:
    """The ranges over a set on a line that is known only by evaluation, with the status `local`.

    A piece that goes on to where searches give up is taken to be a ray.
    """
    from setgeom.measures.polygon.sampled import sampled_crossings  # this loads SciPy's optimisers

    frame = s.frame
    witnesses = [end for end in found[0].witnesses if end is not None]
    seen = frame.inward(np.vstack([s.landmarks, *witnesses]))
    # Far members that are no ray are parts that recur, of which a grid would miss most.
    beyond = np.outer(np.sign(seen[np.abs(seen) > FAR]), np.linspace(1, 2, 7) ** 0.5 * FAR)
    if beyond.size and not s.inside(frame.outward(beyond.reshape(-1, 1))).all():
        return [replace(hull, is_hull=True) for hull in found]
    known = np.unique(seen.clip(-FAR, FAR))
    grid = np.unique(np.concatenate([-_STEPS, [0], _STEPS, known]))

    def excess(points: Array) -> Array:
        return s.excess(frame.outward(points[:, -1:])) - s.tolerance

    grid = _closer(excess, grid)
    edges, places = lines.probes(sampled_crossings(excess, np.zeros(1), grid, STRICT))
    inside = s.inside(frame.outward(places.T.clip(-FAR, FAR)))
    stretches = np.column_stack([edges[0, :-1], edges[0, 1:]])[inside]
    members = known[s.inside(frame.outward(known[:, None]))]
    apart = np.abs(members[:, None] - edges).min(axis=1) > STRICT * (1 + np.abs(members))
    line = Interval.union([*stretches, *np.c_[members, members][apart]])
    if line.is_empty or not line.pieces[1:] and line.width < np.inf:
        return [replace(hull, is_hull=hull.status != Status.LOCAL) for hull in found]
    results, offsets, rates = [], directions @ frame.center, directions @ frame.basis[:, 0]
    for hull, offset, rate in zip(found, offsets, rates, strict=True):
        if rate:
            image = Interval.union(np.sort(offset + rate * np.array(line.pieces)))
            status = Status.LOCAL if image.pieces[1:] else hull.status
            hull = replace(image, inner=hull.inner, witnesses=hull.witnesses, status=status)
        results.append(hull)
    return results
