import numpy as np
import pytest

from setgeom.solvers.radial import inversion

ROOTS = {
    "general": lambda rng, d: rng.normal(size=(d, d)),
    "round": lambda rng, d: np.eye(d),
    "nearly round": lambda rng, d: np.eye(d) + 1e-9 * rng.normal(size=(d, d)),
    "flat": lambda rng, d: rng.normal(size=(1, d)),
    "tiny": lambda rng, d: 1e-7 * rng.normal(size=(d, d)),
}


@pytest.mark.parametrize("kind", ROOTS)
@pytest.mark.parametrize("dim", [1, 2, 30])
@pytest.mark.parametrize("pull", [0.0, 0.3, 5.0])
def test_the_bound_meets_a_member_even_in_the_hard_case(kind, dim, pull):
    rng = np.random.default_rng(dim)
    axis, root = rng.normal(size=dim), ROOTS[kind](rng, dim)
    size = pull * np.linalg.norm(axis) + np.linalg.norm(root, 2)
    drift, root = pull * axis / size, root / size
    values, axes = np.linalg.eigh(np.outer(drift, drift) - root.T @ root)
    stack = np.vstack([rng.normal(size=(9, dim)), axes.T, axis, -axis, 1e-7 - axis])
    stack /= np.linalg.norm(stack, axis=1, keepdims=True)
    ones = np.ones((len(stack), 1))
    upper, headings = inversion.maximize(
        ones[:, 0], ones * (2 * drift @ axes), ones * values, stack @ axes
    )
    headings = np.vstack([headings @ axes.T, stack])
    ends = (headings @ drift + np.linalg.norm(headings @ root.T, axis=1)).clip(0)
    lower = (stack @ headings.T * ends).max(axis=1).clip(0)
    assert (lower <= upper).all() and (upper <= lower + 3e-7).all()
