"""Sums and hulls against one parametrised cvxpy problem, and measures against their parts'."""

import cvxpy as cp
import numpy as np

import setgeom as sg
from tests.benchmarks.timing import report, seconds


def part(kind, dim, rng):
    """A function that builds a set, and one that gives its constraints on x scaled by a weight."""
    center = rng.normal(size=dim)
    if kind == "ellipsoid":
        root = rng.normal(size=(dim, dim)) + 2 * np.eye(dim)
        inverse = np.linalg.inv(root)
        return (
            lambda: sg.Ellipsoid(center, root @ root.T),
            lambda x, weight: cp.norm(inverse @ (x - weight * center)) <= weight,
        )
    A = np.vstack([rng.normal(size=(4 * dim, dim)), np.eye(dim), -np.eye(dim)])
    b = A @ center + rng.uniform(1, 2, len(A))
    return lambda: sg.Polyhedron(A, b), lambda x, weight: A @ x <= weight * b


def supports(operation, kinds, dim):
    """Both sides build their problem afresh."""
    rng = np.random.default_rng(dim)
    (first, on_first), (second, on_second) = (part(kind, dim, rng) for kind in kinds)
    directions = rng.normal(size=(100, dim))

    def ours():
        s = first() + second() if operation == "sum" else sg.hull(first() | second())
        return s.support(directions)

    def peer():
        x, y, c = cp.Variable(dim), cp.Variable(dim), cp.Parameter(dim)
        share = cp.Variable(bounds=[0, 1])
        weights = (1, 1) if operation == "sum" else (share, 1 - share)
        limits = [on_first(x, weights[0]), on_second(y, weights[1])]
        problem, values = cp.Problem(cp.Maximize(c @ (x + y)), limits), []
        for c.value in directions:
            values.append(problem.solve(cp.CLARABEL))
        return values

    found = ours()
    assert all(bracket.status == "exact" for bracket in found)
    np.testing.assert_allclose([bracket.value for bracket in found], peer(), rtol=1e-5, atol=1e-6)
    work = f"{operation} of {' and '.join(kinds)}, 100 directions, d = {dim}"
    report(work, seconds(ours, 3), seconds(peer, 3), 5)


def measures(dim):
    """The peer is the same measure of both parts, and the target is to cost at most thrice that."""
    rng = np.random.default_rng(dim)
    builders = [part(kind, dim, rng)[0] for kind in ("ellipsoid", "polytope")]
    calls = {
        "project": lambda s: sg.project(s, np.eye(dim)),
        "diameter": sg.diameter,
        "distance": lambda s: sg.distance(s, np.full(dim, 20)),
        "log_volume": sg.log_volume,
        "polygon": lambda s: sg.polygon(s, [0, 1]),
    }
    for name, call in calls.items():
        parts = seconds(lambda call=call: [call(build()) for build in builders], 3)
        for operation, join in ("union", sg.Set.__or__), ("sum", sg.Set.__add__):
            whole = seconds(lambda f=call, j=join: f(j(*(build() for build in builders))), 3)
            report(f"{name} of a {operation}, d = {dim}", whole, parts, 0.33)


def main():
    for dim in 2, 5, 10:
        for operation in "sum", "hull":
            for kinds in ["polytope"] * 2, ["polytope", "ellipsoid"], ["ellipsoid"] * 2:
                supports(operation, kinds, dim)
    for dim in 2, 5:
        measures(dim)


if __name__ == "__main__":
    main()
