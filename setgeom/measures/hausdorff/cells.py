"""From a body to a solid that is not convex: each cell of the body gets its own convex subset."""

from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.measures import bodies, common, enclosures
from setgeom.measures.distance.projector import Projector
from setgeom.measures.hausdorff.directed import Directed
from setgeom.measures.hausdorff.radii import toward_ellipsoid
from setgeom.measures.hausdorff.source import Ceiling, Source
from setgeom.sets.base import Set
from setgeom.sets.shape import Shape
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.quadratic.corners import signs
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import roundoff
from setgeom.solvers.tree import Boxes, branch_and_bound

_CELLS, _CLOSED, _SOLVED = 128, 2**16, 2**10
"""The most cells of a parallelotope, and of their vertices: toward an ellipsoid, and otherwise."""
_SLICES, _SLICED, _LONG, _NEAR = 16, 20, 3.0, 0.04
"""An ellipsoid gets this many cells, up to this rank, if it is this much longer than its median
radius, and until the gap is this share of the distance."""


@dataclass(eq=False)
class _Cells(Boxes):
    """Boxes in a parallelotope's coordinates, each with the point at which its subset touches."""

    touches: Array


def corners(way: Directed, body: bodies.Body, solid: Set) -> Ceiling | None:
    """Cut a parallelotope into cells. Each is farthest from a convex subset at a vertex.

    The halves of a cell get a subset that touches the solid nearer to that cell's far vertices.
    """
    rank, norm = body.basis.shape[1], way.norm
    if not (1 < 2**rank <= bodies.VERTICES and (first := enclosures.inscribed(solid, way.anchor))):
        return None
    ends, bounds, tried = signs(rank), Bounds.unknown(1, rank), set()
    worst, lead = way.pair[0], way.normal

    def examine(cells: _Cells) -> Array:
        nonlocal worst, lead
        uppers = np.full(len(cells), np.inf)
        for row, touch in enumerate(cells.touches):
            inner = enclosures.inscribed(solid, touch)
            if not inner or (start := common.member(inner, way.limits)[0]) is None:
                continue
            places = cells.centers[row] + ends * cells.radii[row]
            vertices = body.center + places @ body.basis.T
            points, _, normals = Projector(inner, start, norm, way.limits).many(vertices)
            apart = norm(vertices - points)
            uppers[row], weights = apart.max(), (apart - way.target).clip(0)
            if weights.any():
                touch += (weights @ points / weights.sum() - touch) / 2
                if uppers[row] >= uppers[: row + 1].max():
                    worst, lead = vertices[apart.argmax()], normals[apart.argmax()]
        if (corner := (lead @ body.basis > 0).tobytes()) not in tried:
            tried.add(corner)
            way.follow(lead)
        return uppers

    closed = bodies.kind(first) is bodies.Round and norm.is_round
    nodes = min(_CELLS, (_CLOSED if closed else _SOLVED) / len(ends))
    whole = np.zeros(1, dtype=int), np.zeros((1, rank)), np.ones((1, rank))
    branch_and_bound(
        _Cells(*whole, way.anchor[None].copy()),
        examine,
        bounds,
        Limits(max_nodes=0) if solid.is_convex else way.limits,
        nodes=nodes,
        target=lambda _: way.target,
        wave=4,
    )
    way.consider(worst[None])
    return Ceiling(float(bounds.upper[0]), lead)


def slices(way: Directed, solid: Set) -> Ceiling | None:
    """Cut a long ellipsoid across its axes, if the bound so far leaves a wide gap."""
    frame, norm, rank, goal = way.a.frame, way.norm, way.a.frame.rank, way.target * (1 + _NEAR)
    fits = bodies.kind(way.a) is bodies.Round and norm.is_round and 0 < rank <= _SLICED
    if not fits or solid.is_convex or way.upper <= goal:
        return None
    _, radii, axes = np.linalg.svd(norm.factor @ frame.basis, full_matrices=False)
    if not radii[0] > _LONG * np.median(radii) >= radii[-1] > 0:
        return None
    scales = np.sqrt(radii / radii[0])  # the cells are boxes in these units, so long axes go first
    bounds, leads = Bounds.unknown(1, rank), []

    def bound(center: Array, half: Array, touch: Array) -> float:
        low, high = (center - half) / scales - roundoff(4), (center + half) / scales + roundoff(4)
        if lengths(np.clip(0, low, high)) > 1 + roundoff(2 * rank):
            return -np.inf
        cut, upper = half < scales, np.inf
        cell = Quadratics(Quadratics.ball(rank).forms, axes[cut], low[cut], high[cut])
        source = Source(Shape(frame, cell), way.anchor, norm)
        for _ in range(2):
            if not (ball := enclosures.inscribed_ball(solid, touch)):
                break
            leads.append(found := toward_ellipsoid(way, source, ball, goal))
            if (upper := min(upper, found.upper)) <= goal:
                break
            far = unit(axes @ (found.lead @ frame.basis)).clip(low, high) @ axes
            touch += 0.6 * (way.projector.rough(frame.outward(far)).point - touch)
        return upper

    whole = np.zeros(1, dtype=int), np.zeros((1, rank)), scales[None].copy()
    branch_and_bound(
        _Cells(*whole, way.anchor[None].copy()).split(),
        lambda cells: np.array(list(map(bound, cells.centers, cells.radii, cells.touches))),
        bounds,
        way.limits,
        nodes=_SLICES,
        target=lambda _: goal,
        wave=1,
    )
    return Ceiling(float(bounds.upper[0]), leads[-1].lead) if leads else None
