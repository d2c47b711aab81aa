"""The diameter against SCIP, and the volume against rejection sampling."""

import numpy as np

import setgeom as sg
from tests import referees
from tests.benchmarks.timing import report, seconds
from tests.samples import design2


def scip_diameter(generators):
    """Twice the longest G @ s. The signs are binary, which suits SCIP better than a cube."""
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.setParams({"limits/gap": 1e-6, "limits/time": 60})
    gram = generators.T @ generators
    scale = np.trace(gram)
    bits = [model.addVar(vtype="B", lb=int(j == 0)) for j in range(len(gram))]
    cut = model.addVar(lb=None)
    terms = (
        2 * gram[i, j] / scale * (2 * bits[i] - 1) * (2 * bits[j] - 1)
        for i in range(len(gram))
        for j in range(i)
    )
    model.addCons(cut <= 1 + pyscipopt.quicksum(terms))
    model.setObjective(cut, "maximize")
    model.optimize()
    return 2 * np.sqrt(scale * model.getObjVal())


def diameter(d=12):
    X, y = design2(2000, d)
    fit = sg.Linear(X, y).fit()
    split = referees.Split(X, y, fit.pilot_mask)
    errors = (split.moments(split.pilot) @ split.Q.T).std(axis=0)
    halves = referees.sidak(d, 0.05) * errors / np.sqrt(split.n)
    generators = np.linalg.solve(split.Q @ split.gram, np.diag(halves))

    def ours():
        return sg.diameter(sg.spn(fit, critical="sidak"))

    assert ours().status == "exact"
    assert np.isclose(ours().value, scip_diameter(generators), rtol=1e-5)
    report(f"SpN diameter, d = {d}", seconds(ours), seconds(lambda: scip_diameter(generators)), 30)


def rejection(split, limit, widths):
    """The log-volume of SeN to 1%, from points in a box that it is given for free."""
    rng, hits, count = np.random.default_rng(0), 0, 0
    box = split.face_coordinates(split.Q, limit)
    loadings = split.X @ split.Q.T
    low, high = widths
    while not hits or 2.576**2 * (1 - hits / count) / hits > 0.01**2:
        points = split.center + rng.uniform(low, high, (250, split.d)) @ box.T
        residuals = points @ split.X.T - split.y
        means, squares = residuals @ loadings / split.n, residuals**2 @ loadings**2 / split.n
        hits += (split.n * means**2 <= limit**2 * (squares - means**2)).all(axis=1).sum()
        count += len(points)
    return np.log(hits / count * np.prod(high - low) * abs(np.linalg.det(box)))


def volume(d=5):
    X, y = design2(2000, d)
    fit, limit = sg.Linear(X, y).fit(), referees.sidak(d, 0.05)
    split = referees.Split(X, y, fit.pilot_mask)
    region = sg.sen(fit, critical="sidak")
    axes = np.array([tuple(ends) for ends in sg.project(region, np.eye(d))]).T
    faces = np.linalg.inv(split.face_coordinates(split.Q, limit))
    tight = np.array([tuple(ends) for ends in sg.project(region, faces)]).T - faces @ split.center
    plain = referees.Split(X, y, fit.pilot_mask)
    plain.face_coordinates = lambda *_: np.eye(d)

    def ours():
        return sg.log_volume(sg.sen(fit, critical="sidak"))

    assert ours().upper - ours().lower <= 0.02
    for name, peer in [
        ("its coordinates' box", lambda: rejection(plain, limit, axes - split.center)),
        ("its faces' box", lambda: rejection(split, limit, tight)),
    ]:
        assert abs(ours().value - peer()) <= 0.02
        report(f"SeN volume to 1%, d = {d}, against {name}", seconds(ours), seconds(peer), 10)


if __name__ == "__main__":
    diameter()
    volume()
