"""Local search, which finds members and proves nothing."""

from collections.abc import Callable

import numpy as np

from setgeom.arrays import Array
from setgeom.solvers.bounds import Bounds


def climb(
    excess: Callable[[Array], Array],
    gradients: Callable[[Array], Array] | None,
    direction: Array,
    start: Array,
) -> Array:
    """Where SLSQP ends when it maximises c'v from `start`. The caller checks membership."""
    from scipy.optimize import minimize

    constraint = {"type": "ineq", "fun": lambda v: -excess(v[None])[0]}
    if gradients is not None:
        constraint["jac"] = lambda v: -gradients(v)
    with np.errstate(all="ignore"):
        result = minimize(
            lambda v: -direction @ v,
            start,
            jac=lambda v: -direction,
            method="SLSQP",
            constraints=constraint,
            options={"ftol": 1e-13, "maxiter": 100},
        )
    return result.x if np.abs(result.x).max() < 1e12 else start


def maximize(excess: Callable[[Array], Array], directions: Array) -> Bounds:
    points = np.array([climb(excess, None, c, c / 2) for c in directions])
    points[(excess(points) > 1e-10).any(axis=1)] = np.nan
    return Bounds.attained(directions, points)
