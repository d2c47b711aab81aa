"""Rays along which a logistic or Poisson model's set is proved unbounded.

Far along a ray the logistic means saturate and one Poisson row outgrows the others, so a statistic
has a limit. If that is strictly inside its bounds, so is every distant point of the ray.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from setgeom.arrays import Array, lengths, nonzero, unit
from setgeom.memo import remembered
from setgeom.solvers import rays
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.linalg import product, whiten
from setgeom.solvers.objective import Linear
from setgeom.solvers.smooth import multistart
from setgeom.solvers.smooth.region import FAR, Region
from setgeom.solvers.smooth.statistic import Index, Statistic
from setgeom.solvers.tolerance import CANCELLED, STRICT

_SURELY_INSIDE = -100 * STRICT
_TURNS = 0.4, 0.004
"""How far a ray is turned at random: at first, and at least."""
_ROUNDS, _TRIALS = 30, 16
"""The most rounds of turns, and how many are tried in each."""
_PRODUCTS = 2**14
"""Small samples have thin cones of rays, and get about this many headings times rows."""
_WITHIN_REACH = -0.7
"""A known ray is turned toward a direction only if their cosine is above this."""


def maximize(form: Statistic, region: Region, directions: Array, limits: Limits) -> Bounds:
    """Try the survey's rays, search the other rows locally, and then try the ways they went."""
    bounds, frame, index = Bounds.unknown(*directions.shape), form.frame, form.index
    contrasts = product(directions, frame.inverse, STRICT)
    if index:
        members = region.survey.members if region.survey else np.empty((0, frame.rank))
        known = _surveyed_rays(form, members)
        _hunt(form, contrasts, bounds, [known], lambda rays: np.ones(len(rays), dtype=bool))
        headings = unit(known @ frame.inverse.T)
        for direction in directions[bounds.lower < np.inf] if len(known) else ():
            if (cosines := headings @ direction).max() > _WITHIN_REACH:
                turned = _turned(form, headings[cosines.argmax()], direction) @ frame.basis.T
                _hunt(form, contrasts, bounds, [turned[None]], _proof(form))
    if (rows := np.flatnonzero(bounds.lower < np.inf)).size:
        bounds.improve(multistart.maximize(region, Linear(directions[rows]), limits), rows)
    if index:
        moves = _onward(form, index, bounds.points[np.isfinite(bounds.lower)])
        _hunt(form, contrasts, bounds, (move[None] for move in moves), _proof(form, thorough=True))
    return bounds


@remembered
def _surveyed_rays(form: Statistic, members: Array) -> Array:
    """The moves of θ that are proved rays, among likely ones and those that the members suggest."""
    frame, index = form.frame, form.index
    assert index is not None
    count = max(16 * min(frame.rank, 4), min(_PRODUCTS // len(index.rows), 256))
    noise = unit(np.random.default_rng(0).normal(size=(count, frame.rank)))
    general = np.vstack([noise, -noise, unit(members[lengths(members) > FAR])])
    ranked = general[np.argsort(_far_excess(form, general), kind="stable")]
    # The axes move one dummy's rows.
    likely = np.kron(np.vstack([np.eye(len(frame.center)), index.estimate.center]), [[1.0], [-1.0]])
    general = np.vstack([ranked, _turned(form, ranked[0], 0 * ranked[0])])
    moves = np.vstack([likely, general[_far_excess(form, general) < 0] @ frame.basis.T])
    ends = members[np.unique((noise @ members.T).argmax(axis=1))] if len(members) else members
    distant = ends[np.argsort(-lengths(ends))[: 2 * frame.rank]]
    onward = np.reshape(list(_onward(form, index, distant)), (-1, len(frame.center)))
    return np.vstack([moves[_proof(form)(moves)], onward[_proof(form, thorough=True)(onward)]])


def _far_excess(form: Statistic, headings: Array) -> Array:
    """About the limit along each heading. Where a mean overflows, it is the true limit."""
    values, frame = form.excess(FAR * headings).max(axis=1), form.frame
    lost = np.isinf(values)
    with np.errstate(all="ignore"):
        values[lost] = [form.limit_margin(frame.center, u) for u in headings[lost] @ frame.basis.T]
    return np.fmin(values, np.inf)


def _turned(form: Statistic, heading: Array, direction: Array) -> Array:
    """Turn a heading at random until its far points are members, and then toward a direction."""
    rng, least = np.random.default_rng(0), _far_excess(form, heading[None])[0]
    turn, smallest = _TURNS
    for _ in range(_ROUNDS if least < 1 else 0):
        if turn < smallest or (least < _SURELY_INSIDE and heading @ direction >= 0):
            break
        noise = unit(rng.normal(size=(_TRIALS, len(heading))))
        trials = unit(heading + turn * (noise + 0.5 * direction))
        values = np.append(least, _far_excess(form, trials)).clip(min=2 * _SURELY_INSIDE)
        trials = np.vstack([heading, trials])
        best = np.lexsort([-trials @ direction, values])[0]
        heading, least, turn = trials[best], values[best], turn * (0.9 if best else 0.5)
    return heading


def _proof(form: Statistic, thorough: bool = False) -> rays.Proof:
    """The proof for moves of θ. A `thorough` one also looks for a point to start from."""
    frame = form.frame

    def escapes(move: Array) -> bool:
        def margins(starts: Array) -> Array:
            return np.array([[form.limit_margin(at, move)] for at in frame.outward(starts)])

        def inside(starts: Array) -> Array:
            return margins(starts)[:, 0] < _SURELY_INSIDE

        start = np.zeros(frame.rank)
        with np.errstate(all="ignore"):
            # The rows that the ray leaves alone depend on where it starts.
            if thorough and _SURELY_INSIDE <= margins(start[None])[0, 0] < np.inf:
                start = Region(frame.rank, margins, inside).deepest(start)
            return bool(move.any() and inside(start[None])[0])

    return rays.each(escapes)


def _hunt(
    form: Statistic, contrasts: Array, bounds: Bounds, moves: Iterable[Array], escapes: rays.Proof
) -> None:
    """Try moves of θ. They are only rescaled, as a frame would disturb the rows they hold still."""
    frame = form.frame
    units = np.exp2(np.round(np.log2(nonzero(lengths(frame.basis)))))
    rows = np.flatnonzero(bounds.lower < np.inf)
    found, candidates = Bounds.unknown(len(rows), len(units)), (m / units for m in moves)
    rays.hunt(found, Linear(contrasts[rows] * units), candidates, lambda u: escapes(u * units))
    proved = found.lower == np.inf
    bounds.escape(rows[proved], unit(found.rays[proved] * units @ frame.inverse.T))


def _onward(form: Statistic, index: Index, members: Array) -> Iterator[Array]:
    """The moves of θ that go on through the distant ones among some members."""
    distant = members[lengths(members) > 3 * form.frame.rank**0.5]
    yield from form.frame.outward(distant)
    yield from (form.frame.basis @ _turned(form, u, 0 * u) for u in unit(distant))
    yield from _steadied(index.rows, distant @ form.frame.basis.T)


def _steadied(rows: Array, moves: Array) -> Iterator[Array]:
    """The moves nearest to each one that hold still the rows which it moves least."""
    for rates in moves @ rows.T:
        sizes = np.sort(np.abs(rates))
        jumps = np.argsort(-np.diff(np.log(sizes + CANCELLED * sizes[-1])))[:3]
        slowest = [np.abs(rates) <= least for least in (-1.0, *sizes[jumps])]
        singles = [np.abs(rates) == size for size in sizes[:3]]
        for held in np.unique([*slowest, *singles], axis=0):
            if (null := whiten(rows[held]).null).size:
                yield null @ np.linalg.lstsq(rows @ null, rates)[0]
