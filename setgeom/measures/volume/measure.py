"""The logarithm of a set's volume, and its effective width."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from setgeom.arrays import Array, as_generator, check_share, lengths, nonzero
from setgeom.measures import bodies, chords, common, enclosures
from setgeom.measures.predicates import boundedness
from setgeom.measures.volume import overlap, squeeze
from setgeom.measures.volume.parts import Territory, total
from setgeom.measures.volume.sampling import NIL, SURVEYED, UNKNOWN, Sampler, rounded
from setgeom.results import Bracket, Status, weakest
from setgeom.sets.algebra import Hull, Product
from setgeom.sets.base import AffineImage, Set, Sum, check_set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import spanned
from setgeom.solvers.grading import status
from setgeom.solvers.smooth.region import FAR
from setgeom.solvers.tolerance import STRICT, roundoff

_ROUGH = Limits(1e-2, 0)

_FINEST = 1e-6
"""The smallest share of a set that sampling aims to resolve. The work limit comes far sooner."""


def log_volume(s: Set, rng: Any = 0, *, rtol: float = 0.01) -> Bracket:
    """The natural logarithm of the volume: -inf for an empty or flat set.

    Without a closed form the status is `sampled`. Sampling then goes on until the effective width
    is known to `rtol`, and in up to five dimensions the volume too, or until its work limit.

    >>> import setgeom as sg
    >>> print(sg.log_volume(sg.Box([0, 0], [1, 2])))
    0.693147 (exact)
    """
    check_set(s, "volume")
    rtol = max(check_share(rtol, "rtol"), _FINEST)
    # A stream of its own, as lines would line up with data that were drawn from the same seed.
    stream = np.random.default_rng(as_generator(rng).integers(2**63, size=4))
    goal = rtol * (0.95 if 2 < s.dim <= 5 else 0.45 * s.dim)
    found = _log_volume(s, stream, goal)
    # To first order, the log-volume moves by the sum of the stretches along the frame's axes.
    if not (np.isfinite(found.value) and (doubt := common.doubt(s, s.frame.inverse).sum())):
        return found
    grade = weakest([found.status, status(doubt, doubt <= goal)])
    return Bracket(found.lower - float(doubt), found.upper + float(doubt), found.value, grade)


def effective_width(s: Set, rng: Any = 0, *, rtol: float = 0.01) -> Bracket:
    """The side of the cube with the set's volume. See `log_volume`.

    >>> import setgeom as sg
    >>> print(sg.effective_width(sg.Box([0, 0], [1, 4])))
    2 (exact)
    """
    found = log_volume(s, rng, rtol=rtol)
    with np.errstate(over="ignore"):  # at the work limit, the upper end can be astronomical
        return _mapped(found, lambda value: float(np.exp(value / s.dim)))


def _mapped(found: Bracket, change: Callable[[float], float]) -> Bracket:
    lower, upper, value = map(change, (found.lower, found.upper, found.value))
    return Bracket(lower, upper, value, found.status, notes=found.notes)


def _exact(value: float) -> Bracket:
    return Bracket(value, value, value, Status.EXACT)


def _multiplied(sizes: list[Bracket]) -> Bracket:
    """The log-volume of a product. One term of no volume leaves none, however large the others."""
    ends = np.array([(size.lower, size.upper, size.value) for size in sizes])
    lower, upper, value = (
        np.where((ends == -np.inf).any(axis=0), -np.inf, ends).sum(axis=0).tolist()
    )
    if upper == -np.inf or lower == np.inf:
        return _exact(value)
    notes = max(size.notes for size in sizes)
    return Bracket(lower, upper, value, weakest(size.status for size in sizes), notes=notes)


def _log_volume(s: Set, rng: np.random.Generator, goal: float) -> Bracket:
    """A closed form, or the test for infinite volume, or sampling to a margin of `goal`."""
    frame = s.frame
    if frame.is_doubtful:
        return UNKNOWN
    if frame.void or len(frame.normals):
        return NIL
    if isinstance(s, AffineImage) and s.base.frame.rank == s.base.dim == s.dim == frame.rank:
        stretch = float(np.linalg.slogdet(s.matrix)[1])
        return _mapped(_log_volume(s.base, rng, goal), lambda value: value + stretch)
    if isinstance(s, Product):
        return _multiplied([_log_volume(term, rng, goal / len(s.terms) ** 0.5) for term in s.terms])
    # One frame serves a union on a line, unless its pieces are specks in it.
    if s.pieces[1:] and not (s.dim == 1 and s.is_algebraic and _is_sharp(s)):
        sizes = [_log_volume(piece, rng, 0.7 * goal) for piece in s.pieces]
        return overlap.total(s.pieces, sizes, rng, 0.7 * goal)
    blended = isinstance(s, Sum | Hull)
    small = s.dim <= squeeze.MAX_DIM and not frame.free.size
    if small and s.is_convex and (blended or s.is_costly):
        between = squeeze.log_volume(s, goal)
        if between and (blended or between.status != Status.LOCAL):
            return between
    if s.dim == 1 and s.is_algebraic:
        step = np.hstack([frame.basis, frame.free])[0]
        line = chords.own_line(s) if frame.rank else chords.pieces(s, frame.center, step)
        length = sum(high - low for low, high in line.pieces)
        return _exact(math.log(length * abs(step[0]))) if length else NIL
    if body := bodies.of(s := enclosures.plain(s)):
        return _exact(body.log_volume)
    if s.frame.void or len(s.frame.normals):
        return NIL

    outer = sorted(bodies.among(enclosures.outlines(s)), key=lambda body: body.log_volume)
    points = np.empty((0, s.dim))
    if s.dim <= SURVEYED or not outer:
        along = frame.inverse if s.dim <= SURVEYED else np.cos([range(frame.rank)]) @ frame.inverse
        along = np.vstack([along, frame.free.T[:1]])
        found = s.reach(np.vstack([along, -along]), _ROUGH)
        points = found.points[np.isfinite(found.lower)]
        if (found.upper == -np.inf).any():
            return NIL
        if (found.lower == np.inf).any():
            endless = _is_endless(s, found.rays, points, rng) or _has_solid_term(s, rng)
            return common.infinite() if endless else _at_least(s, rng, goal)
    volume = _sampled(s, outer, points, rng, goal)
    ceiling = outer[0].log_volume if outer else np.inf
    if volume is UNKNOWN or volume.lower == np.inf > ceiling:
        volume = _at_least(s, rng, goal)
    return _mapped(volume, lambda value: min(value, ceiling))


def _is_sharp(s: Set) -> bool:
    """Whether rounding at the scale of a union is nothing beside the size of each piece."""
    sizes = np.array([lengths(piece.frame.basis.ravel()) for piece in s.pieces])
    blur = roundoff(1) * (np.abs(s.frame.center).max() + lengths(s.frame.basis.ravel()))
    return bool(blur <= STRICT * sizes[sizes > 0].min(initial=np.inf))


def _sampled(
    s: Set, outer: list[bodies.Body], points: Array, rng: np.random.Generator, goal: float
) -> Bracket:
    """Sample the set, or each of its parts if the survey found several."""
    if not outer and (lengths(s.frame.inward(s.landmarks)) >= FAR).any():
        return UNKNOWN
    groups = s.survey.groups if s.survey else []
    if len(groups) < 2:
        return Sampler(s, outer, points, rng).estimate(goal)
    parts = [Territory(s, groups, index) for index in range(len(groups))]
    sizes = np.array([np.linalg.slogdet(part.frame.basis)[1] for part in parts])
    goals = np.minimum(goal * np.exp((np.logaddexp.reduce(sizes) - sizes) / 2), 0.5)
    samplers = [Sampler(part, [], part.members, rng) for part in parts]
    return total([sampler.estimate(own) for sampler, own in zip(samplers, goals, strict=True)])


def _is_endless(s: Set, rays: Array, points: Array, rng: np.random.Generator) -> bool:
    """Whether a set that is proved unbounded is proved to have infinite volume.

    A random member shows an interior, which is enough for a convex set, a cylinder, or a set whose
    rays are open. Otherwise a line through a random point must stay in the set for ever, as then
    do its neighbours.
    """
    frame, start = s.frame, common.member(s, _ROUGH)[0]
    middle = np.vstack([points, frame.center if start is None else start]).mean(axis=0)
    noise = rng.normal(size=(32, frame.rank)) * np.geomspace(1, _FINEST, 32)[:, None]
    starts = middle + noise @ frame.basis.T
    rays = rays[~np.isnan(rays[:, 0])]
    trials = starts if start is None else np.vstack([starts, starts - middle + start])
    enough = s.is_convex or frame.free.size or s.has_open_rays
    if enough and s.inside(trials).any():
        return True
    for ray in [*rays[:4], rays.sum(axis=0)] if s.is_algebraic and len(rays) else []:
        headings = np.tile(ray / nonzero(lengths(frame.inverse @ ray)), (len(starts), 1))
        edges, inside = chords.stretches(s, starts, headings, s.crossings(starts, headings))
        if ray.any() and (inside & (edges[:, 1:] == np.inf)).any():
            return True
    return False


def _has_solid_term(s: Set, rng: np.random.Generator) -> bool:
    """Whether a nonempty sum holds an infinite volume, or endless copies of a finite one."""
    if not isinstance(s, Sum):
        return False
    sizes = np.array([_log_volume(term, rng, 1.0).lower for term in s.terms])
    solid = sizes > -np.inf
    loose = np.array([boundedness(term, _ROUGH) is False for term in s.terms])
    return bool((sizes == np.inf).any() or (loose & (solid.sum() > solid)).any())


def _at_least(s: Set, rng: np.random.Generator, goal: float) -> Bracket:
    """For a set that may go on for ever: the volume of the part near its centre."""
    frame, center, member = s.frame, s.frame.center, None
    for radius in 2.0, 0.1, 1e-3:  # a thin set may show only in a close view of a member
        ball = bodies.Round(center, radius * np.hstack([frame.basis, frame.free]))
        window = Ellipsoid.framed(spanned(center, ball.basis))
        near = Sampler(s & window, [ball], np.empty((0, s.dim)), rng).estimate(10 * goal)
        if near.lower > -np.inf or (member := common.member(s, _ROUGH)[0]) is None:
            break
        center = member
    if near.lower == -np.inf and rounded(s) is True:
        return NIL
    unseen = near.lower == -np.inf and member is None
    return Bracket(
        near.lower, np.inf, near.lower, Status.LOCAL, notes=common.UNKNOWN.notes * unseen
    )
