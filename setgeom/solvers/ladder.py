"""The one table that picks an algorithm, for a set given in coordinates where it has unit size."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from setgeom.arrays import Array, blocks, lengths
from setgeom.memo import remembered
from setgeom.solvers import boxes
from setgeom.solvers.bodies import Ball, Cube
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.form import Cones
from setgeom.solvers.conic.program import Program
from setgeom.solvers.envelopes import support as envelopes
from setgeom.solvers.form import Form
from setgeom.solvers.hotelling import sectors
from setgeom.solvers.hotelling.form import Passing
from setgeom.solvers.objective import Linear, Objective, Paired, Radical
from setgeom.solvers.quadratic import choices, witnesses
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.quadratic.quadric import Canonical, canonical
from setgeom.solvers.quadratic.search import Search
from setgeom.solvers.radial import degenerate
from setgeom.solvers.radial.form import Radial
from setgeom.solvers.slabs import curved, joint, linear, signs
from setgeom.solvers.slabs.flat import cut_ball, cut_cube
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.slabs.table import Cut
from setgeom.solvers.smooth import asymptotes, cuts, multistart, profile
from setgeom.solvers.smooth.region import Region
from setgeom.solvers.smooth.statistic import Slabs, Statistic
from setgeom.solvers.tolerance import CANCELLED, FEASIBLE, STRICT


class Problem(Protocol):
    """A set as the routes see it. `system` and `cones` describe it exactly, where they exist."""

    form: Form | None

    @property
    def system(self) -> Quadratics | None: ...

    @property
    def cones(self) -> Cones | None: ...

    @property
    def region(self) -> Region:
        """Its inequalities and membership, for a local search."""

    @property
    def mixture(self) -> cuts.Mixture:
        """Its parts, sorted by what each can prove."""

    @property
    def enveloped(self) -> envelopes.Enveloped | None:
        """Its sums of curves, if it has some that are not convex and is proved to be bounded."""

    def sides(self, centers: Array, axes: Array) -> Array:
        """For each cell center + axes @ (unit cube): 1 if proved inside, -1 if outside, else 0."""

    def support(self, directions: Array, limits: Limits) -> Bounds:
        """Its support function, by whichever route."""


class Route(NamedTuple):
    """An algorithm, with the kinds of objective and the problems for which it is valid.

    `solve(problem, objective, known, limits)` returns bounds, and may start from those `known`.
    Rows that it leaves unsettled go on to the next route only if it `passes` the problem on.
    """

    name: str
    objectives: tuple[type[Objective], ...]
    accepts: Callable[[Any], Any]
    solve: Callable[[Any, Any, Bounds, Limits], Bounds]
    passes: Callable[[Any], Any] = lambda problem: False

    def takes(self, problem: Problem, objective: Objective) -> bool:
        """A route that lists `Objective` takes every kind but `Paired`."""
        kind = type(objective)
        general = Objective in self.objectives and kind is not Paired
        return (general or kind in self.objectives) and bool(self.accepts(problem))


def maximize(problem: Problem, objective: Objective, limits: Limits, dim: int) -> Bounds:
    """Bound each function's maximum. The directions of linear ones have length one or zero."""
    bounds, rows = Bounds.unknown(len(objective), dim), None
    if type(objective) is Linear and isinstance(problem.form, Cut) and problem.form.is_single:
        objective = Paired(objective.directions)
    for route in ROUTES:
        if not route.takes(problem, objective):
            continue
        if rows is None:
            bounds = route.solve(problem, objective, bounds, limits)
        else:
            bounds.improve(route.solve(problem, objective[rows], bounds[rows], limits), rows)
        if not route.passes(problem):
            break
        # The width of the set is seldom less than its reach from the origin.
        rows = bounds.unsettled(0.51 * limits.rtol * np.clip(bounds.lower, 1e-3, 1))
        if not rows.size:
            break
    if type(objective) is Linear and problem.form and problem.form.is_cone:
        # On a cone, any finite bound leaves the apex as the maximum.
        held = np.isfinite(bounds.upper)
        bounds.lower[held] = bounds.upper[held] = bounds.points[held] = 0.0
    return bounds


def _is(kind: Any) -> Callable[[Any], bool]:
    return lambda problem: isinstance(problem.form, kind)


def _cut_by(kind: Any) -> Callable[[Any], bool]:
    return lambda problem: isinstance(problem.form, Cut) and isinstance(problem.form.slabs, kind)


def _body(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return problem.form.maximize(objective.directions)


def _flat_table(problem: Any, objective: Paired, known: Bounds, limits: Limits) -> Bounds:
    directions, slabs = objective.directions, problem.form.slabs
    cut = cut_cube if isinstance(problem.form.body, Cube) else cut_ball
    margin = CANCELLED / 16 * (slabs.high - slabs.low)  # so that the witnesses are members
    low, high, points = slabs.low + margin, slabs.high - margin, np.empty_like(directions)
    for part in blocks(len(directions), directions.shape[1], 2**14):  # these stay in the cache
        faces = np.arange(len(directions))[part] % len(low)
        points[part] = cut(directions[part], slabs.rows[faces], low[faces], high[faces])[0]
    return Bounds.solved(directions, points)


def _bent_table(problem: Any, objective: Paired, known: Bounds, limits: Limits) -> Bounds:
    return linear.maximize(problem.form, objective.directions, limits)


def _one_slab(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return linear.relaxed(problem.form, objective.directions, limits)


def _many_slabs(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return joint.maximize(problem.form, objective.directions, limits.rtol)


def _curved_table(problem: Any, objective: Paired, known: Bounds, limits: Limits) -> Bounds:
    slabs, directions = problem.form.slabs, objective.directions
    work = envelopes.searching(slabs, limits)
    bounds = curved.maximize(slabs.expand, objective, slabs.leads, slabs.frame.rounding, work)
    # The ball's own bound is far too loose to report, except where it is attained.
    reach = lengths(directions)
    bounds.cap(np.where(bounds.lower >= reach * (1 - FEASIBLE), reach, np.inf))
    envelopes.table(slabs, directions, bounds, limits)
    return bounds


_radial_solver = remembered(degenerate.solver)


def _radial(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    headings = objective.directions
    bounds = Bounds.attained(headings, np.zeros_like(headings))  # the pinch is a member
    if (moving := headings.any(axis=1)).any():
        bounds.improve(_radial_solver(problem.form)(headings[moving], limits), moving)
    # A witness far along a spike needs more room for rounding than the frame suggests.
    far = np.isfinite(bounds.lower) & (lengths(bounds.points) > 10)
    bounds.points[far] *= 1 - STRICT
    bounds.lower[far] *= 1 - STRICT
    return bounds


def _sectors(problem: Any, objective: Linear | Radical, known: Bounds, limits: Limits) -> Bounds:
    return sectors.maximize(problem.form.test, objective, limits)


def _signs(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    scores, directions = problem.form, objective.directions
    if (bounds := signs.unbounded(scores, directions)) is not None:
        return bounds
    if scores.is_cone and scores.system is not None:  # any finite bound will do
        return Search(scores.system, Limits(max_nodes=0)).maximize(directions)
    return signs.maximize(scores, directions, limits)


def _profile(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return profile.maximize(problem.form.near_ball, objective.directions, limits.rtol / 4)


def _point(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    directions = objective.directions
    holds = witnesses.feasible(problem.system, directions[:1]).all()
    return Bounds.solved(directions, directions) if holds else Bounds.empty(*directions.shape)


@remembered
def _canonical(system: Quadratics) -> Canonical:
    return canonical(system.forms[0], whitened=True)


def _quadric(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    shape = _canonical(problem.system)
    return shape.frame.reach(objective.directions, shape.maximize)


def _conic(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return Program(problem.cones).maximize(objective.directions, limits.rtol)


def _duality(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return Search(cuts.boxed(problem.system), limits).maximize(objective.directions, known)


def _envelopes(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    found = (_cuts if problem.mixture.cones else _search)(problem, objective, known, limits)
    shape, region = problem.enveloped, problem.region
    return envelopes.maximize(shape, region, objective.directions, found, limits)


def _statistic(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return asymptotes.maximize(problem.form, problem.region, objective.directions, limits)


def _choices(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    mixture = problem.mixture
    found = choices.maximize(
        mixture.enclosure, mixture.choices, objective.directions, known, limits
    )
    if (rows := found.unsettled(limits.rtol)).size:
        found.improve(_search(problem, objective[rows], found[rows], limits), rows)
    return found


def _cuts(problem: Any, objective: Linear, known: Bounds, limits: Limits) -> Bounds:
    return cuts.maximize(problem.mixture, objective.directions, limits)


def _search(problem: Any, objective: Objective, known: Bounds, limits: Limits) -> Bounds:
    starts = None if np.isnan(known.points).all() else known.points[:, None]
    return multistart.maximize(problem.region, objective, limits, starts)


ROUTES = [
    Route("body", (Linear,), _is(Ball | Cube), _body),
    Route("flat table", (Paired,), _cut_by(Quadratics), _flat_table),
    Route("bent table", (Paired,), _cut_by(Scores), _bent_table),
    Route("one slab", (Linear,), _cut_by(Scores), _one_slab, passes=lambda p: True),
    Route(
        "many slabs",
        (Linear,),
        lambda p: _cut_by(Scores)(p) and isinstance(p.form.body, Ball) and p.form.slabs.dim,
        _many_slabs,
        passes=lambda p: p.form.slabs.is_dense,
    ),
    Route("curved table", (Paired,), _cut_by(Slabs), _curved_table),
    Route("radial", (Linear,), _is(Radial), _radial),
    Route("sectors", (Linear, Radical), _is(Passing), _sectors),
    Route(
        "signs",
        (Linear,),
        lambda p: isinstance(p.form, Scores) and p.form.is_bent_cube,
        _signs,
        passes=lambda p: p.system and not p.form.is_cone,
    ),
    Route(
        "profile",
        (Linear,),
        lambda p: isinstance(p.form, Statistic) and p.form.near_ball,
        _profile,
        passes=lambda p: True,
    ),
    Route("point", (Linear,), lambda p: p.system and not p.system.dim, _point),
    Route(
        "quadric",
        (Linear,),
        lambda p: p.system and len(p.system.forms) == 1 and not len(p.system.rows),
        _quadric,
    ),
    Route("conic", (Linear,), lambda p: p.cones, _conic),
    Route("duality", (Linear,), lambda p: p.system and p.system.dim, _duality),
    Route("envelopes", (Linear,), lambda p: p.enveloped, _envelopes),
    Route(
        "statistic",
        (Linear,),
        lambda p: isinstance(p.form, Statistic) and not p.form.is_convex,
        _statistic,
    ),
    Route("choices", (Linear,), lambda p: p.mixture.choices and p.region.dim, _choices),
    Route("cuts", (Linear,), lambda p: not p.system or p.system.dim, _cuts),
    Route(
        "boxes",
        (Objective,),
        lambda p: 0 < p.region.dim <= boxes.MAX_DIM,
        boxes.maximize,
        passes=lambda p: True,
    ),
    Route("search", (Objective,), lambda p: True, _search),
]
"""From closed forms, through duality and branching, to local search."""
