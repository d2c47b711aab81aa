"""Whether one set lies in another: by how they were built, by a stray member, or by a bound."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from setgeom.arrays import Array, lengths, unit
from setgeom.errors import UndecidableError
from setgeom.measures import bodies, common, enclosures, nesting
from setgeom.measures.predicates import Verdict, decided, emptiness, every
from setgeom.sets.algebra import Hull, Product
from setgeom.sets.base import Preimage, Set, Sum, check_set, shared_names, united
from setgeom.sets.placed import Magnified
from setgeom.sets.shape import Shape
from setgeom.solvers import sandwich
from setgeom.solvers.bounds import Bounds, Limits
from setgeom.solvers.conic.membership import SOLVED_INSIDE
from setgeom.solvers.frame import Frame
from setgeom.solvers.framing import stacked
from setgeom.solvers.quadratic.corners import signs
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import INSIDE, roundoff
from setgeom.solvers.tree import Boxes, branch_and_bound

_PROBES, _BLENDS = 32, 512
"""How many directions, and how many blends of their witnesses, are tried for a stray member."""
_STAGES = 0.3, 1e-2, 1e-5, INSIDE
"""The accuracies that are asked in turn of a quadratic's maximum. Only touching needs the last."""
_CUTS = 200
"""The most parts into which the pieces of a union may cut a set."""
_TREE_DIM, _NODES = 3, 40_000
"""The most dimensions in which a set is covered with cells, and the most cells."""


def is_subset(a: Set, b: Set, *, max_nodes: int | None = None) -> bool:
    """True by a proof, or False by a member of `a` that is not in `b`; else `UndecidableError`.

    So that sets may touch, a proof lets `a` stick out by up to 1e-8 of the smaller set's size.

    >>> import setgeom as sg
    >>> sg.is_subset(sg.Ellipsoid([0, 0], [[1, 0], [0, 1]]), sg.Box([-1, -1], [1, 1]))
    True
    """
    for s in a, b:
        check_set(s, "test of inclusion")
    shared_names([a, b], "compared")
    verdict = _Test(Limits(INSIDE, max_nodes)).run(a, b)
    return decided(
        verdict, f"no member of {a!r} was found outside {b!r}, and no proof that none is"
    )


@dataclass
class _Test:
    limits: Limits
    cuts: int = 0

    def run(self, a: Set, b: Set) -> Verdict:
        if a.pieces[1:]:
            return every(self.run(piece, b) for piece in a.pieces)
        if nesting.is_built_inside(a, b):
            return True
        if a.frame.is_doubtful or b.frame.is_doubtful:
            return None
        if isinstance(a, Hull) and b.is_convex:
            return self.run(a.base, b)
        if (parts := b._factors) != (b,):  # also a box whose far ends would blur the near ones
            return every(self.run(a, part) for part in parts)
        if isinstance(b.near, Set) and not (verdict := self.run(a, b.near)):
            return verdict  # the frame of a set with huge limits does not show the others
        if self._crosses_faint_face(a, b):
            return False
        if (verdict := self._by_vertices(a, b)) is not None:
            return verdict
        if b.system is not None and (verdict := self._in_system(a, b)) is not None:
            return verdict
        if emptiness(a, common.hasty(self.limits)):
            return True
        if self._strays(a, b):
            return False
        if any(all(self.run(*pair) for pair in pairs) for pairs in nesting.sufficient(a, b)):
            return True
        for route in self._by_cuts, self._by_cells:
            if (verdict := route(a, b)) is not None:
                return verdict
        return None

    def _crosses_faint_face(self, a: Set, b: Set) -> bool:
        """Whether a member of `a` lies outside a far larger `b`, whose own test would pass it."""
        seen = b.system and Magnified(b, a.frame.center, a.frame.basis)
        if not (seen and seen.slopes is not None and seen.faint.any()):
            return False
        found = a.reach(unit(seen.slopes[seen.faint]), common.hasty(self.limits))
        members = found.points[np.isfinite(found.lower)]
        return bool(seen.refuses(members, SOLVED_INSIDE + a.tolerance).any())

    def _strays(self, a: Set, b: Set) -> bool:
        """Whether `a` reaches beyond `b`, or has a member outside it among a few likely ones."""
        count = _PROBES if a.is_algebraic or a.is_convex else 0
        across = np.vstack([a.frame.inverse, a.frame.normals, a.frame.free.T])
        along = sandwich.spread(count, a.dim) @ across
        ours, theirs = (s.reach(along, common.hasty(self.limits)) for s in (a, b))
        if ((ours.lower == np.inf) & (theirs.upper < np.inf)).any():
            return True
        members = ours.points[np.isfinite(ours.lower)]
        if _has_outsider(members, b):
            return True
        if len(members) and not b.is_convex:
            weights = np.random.default_rng(0).dirichlet([2 / len(members)] * len(members), _BLENDS)
            blends = np.vstack([weights @ members, *(piece.frame.center for piece in b.pieces)])
            return _has_outsider(blends[_held(a, blends)], b)
        return False

    def _in_system(self, a: Set, b: Set) -> Verdict:
        """Bound each inequality of `b` over `a`, and the moves of `a` out of its affine hull."""
        frame = b.frame
        if frame.void:
            return emptiness(a, self.limits)
        verdicts: list[Verdict] = []
        if len(frame.normals):
            along = frame.blind(np.vstack([frame.normals, -frame.normals]))
            found = a.reach(along, self.limits)
            room = INSIDE * np.abs(along) @ (np.abs(frame.center) + lengths(frame.basis))
            verdicts.append(_judged(found, along @ frame.center + room, b))
        assert b.system is not None
        system = b.system.normalized()
        if len(faces := system.faces):
            along = frame.blind(faces[:, :-1] @ frame.inverse)
            levels = along @ frame.center - faces[:, -1] + _allowance(a, b, faces[:, :-1])
            verdicts.append(_judged(a.reach(along, self.limits), levels, b))
        if False in verdicts:
            return False
        return every([*verdicts, every(self._under(a, b, form) for form in system.forms)])

    def _under(self, a: Set, b: Set, form: Array) -> Verdict:
        """Whether a quadratic q of `b` stays negative on `a`: the largest t <= min(q(x), 1)."""
        source, onto, rank = a, np.eye(a.dim), b.frame.rank
        if isinstance(a, Sum) and a.system is None:  # its terms may be quadratic, though it is not
            source, onto = Product(a.terms), a.matrix
        axes = np.eye(source.dim + 1)
        above = np.insert(np.insert(-form, rank, 0.0, axis=0), rank, 0.0, axis=1)
        above[rank, -1] = above[-1, rank] = 0.5
        height = Quadratics(above[None], np.eye(1, rank + 1, rank), -np.ones(1), np.ones(1))
        graph = stacked([b.frame, Frame.identity(np.zeros(1), natural=True)])
        under: Set = Shape(graph, height)
        if source is not a:
            under = Preimage(under, np.vstack([onto @ axes[:-1], axes[-1]]), np.zeros(under.dim))
        lifted = Preimage(source, axes[:-1], np.zeros(source.dim), None) & under
        for rtol in _STAGES:
            found = lifted.reach(axes[-1:], Limits(rtol, self.limits.max_nodes))
            found.points = found.points[:, :-1] @ onto.T
            verdict = _judged(found, _allowance(a, b), b)
            if verdict is not None or found.lower[0] + 10 * rtol < found.upper[0]:
                break
        return verdict

    def _by_vertices(self, a: Set, b: Set) -> Verdict:
        """A convex set holds a polytope if it holds its vertices."""
        found = bodies.generators(enclosures.plain(a), bodies.VERTICES) if b.is_convex else None
        if found is None or len(found[1]) or a.frame.free.size:
            return None
        return True if _held(b, found[0]).all() else False if _has_outsider(found[0], b) else None

    def _by_cuts(self, a: Set, b: Set) -> Verdict:
        """What breaks an inequality of one piece of a union must lie in the other pieces."""
        solid = [p for p in b.pieces if p.system is not None and not len(p.frame.normals)]
        solid = [p for p in solid if not any(factor.near for factor in p._factors)]
        if not b.pieces[1:] or not solid:
            return None
        rest = united([piece for piece in b.pieces if piece is not solid[0]] or solid)
        for outside in _complements(solid[0], a):
            self.cuts += 1
            if not (verdict := self.run(a & outside, rest) if self.cuts <= _CUTS else None):
                return verdict
        return True

    def _by_cells(self, a: Set, b: Set) -> Verdict:
        """Cover `a` with cells that each lie outside it or inside `b`. They must not touch."""
        frame = a.frame
        if not 0 < frame.rank <= _TREE_DIM or not (boxes := enclosures.boxed(a, self.limits)):
            return None
        center, basis, bounds = boxes[0].center, boxes[0].basis, Bounds.unknown(1, frame.rank)
        corners, strays = signs(frame.rank), []

        def examine(cells: Boxes) -> Array:
            places, open_ = center + cells.centers @ basis.T, np.zeros(len(cells), dtype=bool)
            for rows, shape in cells.alike():
                axes = basis @ shape
                rows = rows[a.sides(places[rows], axes) >= 0]
                open_[rows] = ~_covered(b, places[rows], axes, corners)
            if _has_outsider(places[open_][_held(a, places[open_])], b):
                strays.append(True)
            return np.where(open_ & (not strays), 1.0, -np.inf)

        whole = Boxes.between(-np.ones(frame.rank), np.ones(frame.rank), 1)
        branch_and_bound(whole, examine, bounds, self.limits, nodes=_NODES, target=lambda _: 0.0)
        return False if strays else bool(bounds.upper[0] == -np.inf) or None


def _complements(s: Set, a: Set) -> Iterator[Set]:
    """For each inequality of a solid set, the points that break it by more than `a` may."""
    assert s.system is not None
    system, margin = s.system.normalized(), float(_allowance(a, s)[0])
    for face in system.faces:
        levels = np.array([margin - face[-1]]), np.array([np.inf])
        yield Shape(s.frame, Quadratics.linear(face[None, :-1], *levels))
    for form in system.forms:
        turned = -form
        turned[-1, -1] += margin
        yield Shape(s.frame, Quadratics.curved(turned[None]))


def _allowance(a: Set, b: Set, rows: Array | None = None) -> Array:
    """How far `a` may break inequalities in the frame of `b`: some rows, or else any one.

    It shrinks with the size of `a` in that frame, so that a huge `b` hides no small set.
    """
    moves = b.frame.inverse @ a.frame.basis
    if rows is None:
        sizes = np.linalg.svd(moves, compute_uv=False).min(initial=1.0, keepdims=True)
    else:
        sizes = lengths(rows @ moves)
    blur = b.frame.rounding + a.frame.rounding * sizes + roundoff(b.dim)
    return SOLVED_INSIDE * sizes.clip(max=1) + 4 * blur


def _judged(found: Bounds, levels: Array, b: Set) -> Verdict:
    """From bounds over one set on functions that are below `levels` on `b`."""
    if (found.upper <= levels).all():
        return True
    if (found.lower == np.inf).any():
        return False
    return None if _held(b, found.points[found.lower > levels]).all() else False


def _covered(b: Set, centers: Array, axes: Array, corners: Array) -> Array:
    """Which cells are proved to lie in some piece of a set. A convex one is asked of corners."""
    covered = np.zeros(len(centers), dtype=bool)
    for piece in b.pieces if len(centers) else ():
        if piece.is_convex:
            ends = (centers[:, None] + corners @ axes.T).reshape(-1, b.dim)
            covered |= _held(piece, ends).reshape(len(centers), -1).all(axis=1)
        elif not len(piece.frame.normals):
            covered |= piece.sides(centers, axes) > 0
    return covered


def _held(s: Set, points: Array) -> Array:
    """Which points are known to be members."""
    try:
        return s.inside(points) if len(points) else np.zeros(0, dtype=bool)
    except UndecidableError:
        return np.zeros(len(points), dtype=bool)


def _has_outsider(points: Array, s: Set) -> bool:
    """Whether some point is outside a set by more than rounding or a witness's tolerance."""
    try:
        if not len(points) or not len(points := points[~s.inside(points)]):
            return False
        clear = np.ones(len(points), dtype=bool)
        for piece in s.pieces:
            near = piece.excess(points).max(axis=1, initial=-1.0) <= SOLVED_INSIDE + piece.tolerance
            clear &= ~(near & piece.frame.holds(points) | piece.doubts(points))
        return bool(clear.any())
    except UndecidableError:
        return False
