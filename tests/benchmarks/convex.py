"""Support values of convex sets, against a fresh cvxpy problem for each direction."""

import cvxpy as cp
import numpy as np

import setgeom as sg
from tests.benchmarks.timing import report, seconds


def compare(work, dim, constraints, build=None):
    x = cp.Variable(dim)
    given = constraints(x)
    directions = np.random.default_rng(1).normal(size=(100, dim))

    def ours():
        return (build() if build else sg.ConvexSet(x, given)).support(directions)

    def peer():
        return [cp.Problem(cp.Maximize(c @ x), given).solve(cp.CLARABEL) for c in directions]

    found = ours()
    assert all(bracket.status == "exact" for bracket in found)
    np.testing.assert_allclose([bracket.value for bracket in found], peer(), rtol=1e-5, atol=1e-6)
    report(f"{work}, 100 directions, d = {dim}", seconds(ours), seconds(peer), 2)


def main(dim=10):
    rng = np.random.default_rng(0)
    for count in (40, 200):
        A, b = rng.normal(size=(count, dim)), rng.uniform(1, 2, count)
        compare(
            f"Polyhedron with {count} faces",
            dim,
            lambda x, A=A, b=b: [A @ x <= b],
            lambda A=A, b=b: sg.Polyhedron(A, b),
        )
    cases = {
        "ball and 20 faces": lambda x: [cp.norm(x) <= 1, A[:20] @ x <= b[:20]],
        "ball and an ordering": lambda x: [cp.sum_squares(x) <= 1, cp.diff(x) >= 0],
        "1-norm and 2-norm": lambda x: [cp.norm1(x) <= 2, cp.norm(x - 0.1) <= 1],
        "log-sum-exp": lambda x: [cp.log_sum_exp(x) <= 3, x >= -1],
    }
    for name, constraints in cases.items():
        compare(f"ConvexSet: {name}", dim, constraints)


if __name__ == "__main__":
    main()
