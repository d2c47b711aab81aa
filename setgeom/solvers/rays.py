"""The search for rays that prove a set unbounded. A form supplies the candidates and the proof."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from setgeom.arrays import Array, unit
from setgeom.solvers.bounds import Bounds
from setgeom.solvers.objective import Objective
from setgeom.solvers.tolerance import STRICT

Proof: TypeAlias = Callable[[Array], Array]
"""For each of a stack of unit rays, whether the set is proved to hold all its distant points."""

_LEANS = 0.3, 1e-2, 1e-4, 1e-6, 1e-11
"""How far an open ray is turned uphill, in turn."""
_GLANCING = 1e-3
"""An open ray is turned if a function grows along it more slowly than this."""


def each(test: Callable[[Array], bool]) -> Proof:
    """A proof from one that takes a single ray."""
    return lambda rays: np.array([test(ray) for ray in rays], dtype=bool)


def hunt(
    bounds: Bounds,
    objective: Objective,
    candidates: Iterable[Array],
    escapes: Proof,
    *,
    is_open: bool = False,
    least: float = STRICT,
) -> None:
    """Record each function that grows without limit along a candidate that `escapes`.

    Candidates come in stacks, and none is drawn once every function has a ray, so a generator may
    work hard to improve its last. A function must grow faster than `least` times its most
    along an axis.

    `is_open` promises that with a proved ray, its opposite and all rays nearby escape too. One ray
    then settles every function that is not constant.
    """
    axes = np.kron(np.eye(bounds.rays.shape[1]), [[1.0], [-1.0]])
    along_axes = objective.growth(axes)
    scales = along_axes.max(axis=1, initial=0)
    rows = np.flatnonzero((bounds.gap > 0) & (scales > 0))
    for stack in candidates if rows.size else ():
        rays, pending = unit(stack), objective[rows]
        if not is_open:
            rays = rays[(pending.growth(rays) > least * scales[rows, None]).any(axis=0)]
        if not len(rays) or not len(rays := rays[escapes(rays)]):
            continue
        rays = np.vstack([rays, -rays]) if is_open else rays
        rates = pending.growth(rays) / scales[rows, None]
        best, rates = rays[rates.argmax(axis=1)], rates.max(axis=1)
        if is_open:
            glancing = np.flatnonzero(rates < _GLANCING)
            uphill = axes[along_axes[rows[glancing]].argmax(axis=1)]
            best[glancing] = _leaned(best[glancing], uphill, escapes)
            bounds.escape(rows, best)
            return
        bounds.escape(rows[rates > least], best[rates > least])
        if not (rows := rows[rates <= least]).size:
            return


def _leaned(rays: Array, uphill: Array, escapes: Proof) -> Array:
    """Turn each ray uphill as far as the proof allows. NaN if rounding leaves no room."""
    found = np.full_like(rays, np.nan)
    for lean in _LEANS:
        if (rows := np.flatnonzero(np.isnan(found[:, 0]))).size:
            turned = unit(rays[rows] + lean * uphill[rows])
            clear = escapes(turned)
            found[rows[clear]] = turned[clear]
    return found
