"""SeN and GaN polygons at N = 2,000, against contouring the raw statistic on a 501 × 501 grid.

The peer is handed a tight window, and evaluates its grid by matrix products in cache-sized blocks.
Our time includes building the set from the fit. Both areas are judged against a radial integral.
"""

import contourpy
import numpy as np
import shapely
from scipy import stats

import setgeom as sg
from tests.benchmarks.timing import report, seconds
from tests.referees import Split, sidak
from tests.samples import design1, design2


def sen_excess(split):
    loadings, limit = split.X @ split.Q.T, sidak(2, 0.05)
    squares = loadings**2

    def excess(points):
        residuals = points @ split.X.T - split.y
        means = residuals @ loadings / split.n
        variances = np.square(residuals, out=residuals) @ squares / split.n - means**2
        return (np.sqrt(split.n / variances) * np.abs(means)).max(axis=1) - limit

    return excess


def gan_excess(split):
    variance, limit = np.cov(split.moments(split.pilot).T, bias=True), stats.norm.isf(0.025)

    def excess(points):
        steps, means = points - split.pilot, (points @ split.X.T - split.y) @ split.X / split.n
        spreads = np.sqrt(np.vecdot(steps @ variance, steps))
        return np.sqrt(split.n) * np.abs(np.vecdot(steps, means)) / spreads - limit

    return excess


def contoured(excess, bounds):
    low, high = np.reshape(bounds, (2, 2))
    x, y = np.linspace(low - 0.05 * (high - low), high + 0.05 * (high - low), 501).T
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    values = np.concatenate([excess(block) for block in np.array_split(grid, 4000)])
    contours = contourpy.contour_generator(x, y, values.reshape(501, 501), fill_type="OuterOffset")
    parts = [np.split(p, cuts[1:-1]) for p, cuts in zip(*contours.filled(-1e9, 0), strict=True)]
    return shapely.MultiPolygon([(rings[0], rings[1:]) for rings in parts])


def radial_area(excess, center, radius, rays):
    """Half the integral of r² over angles, with each crossing of each ray found by bisection."""
    angles = 2 * np.pi * np.arange(rays) / rays
    steps = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = np.append(1e-9, np.linspace(0.04, 1, 25)) * radius
    inside = np.array([excess(center + r * steps) <= 0 for r in radii])
    cell, ray = np.nonzero(inside[1:] != inside[:-1])
    near, far, leaves = radii[cell], radii[cell + 1], inside[cell, ray]
    for _ in range(30):
        middle = (near + far) / 2
        same = (excess(center + middle[:, None] * steps[ray]) <= 0) == leaves
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    return np.pi / rays * (np.where(leaves, 1, -1) @ near**2)


def compare(name, build, excess, center):
    shape = sg.polygon(build())
    peer = contoured(excess, shape.bounds)
    radius = 1.1 * np.linalg.norm(shapely.get_coordinates(shape) - center, axis=1).max()
    area = radial_area(excess, center, radius, 16000)
    ours, theirs = abs(shape.area / area - 1), abs(peer.area / area - 1)
    assert ours < 1e-4 and theirs < 1e-2
    report(
        f"{name}; area error {ours:.1e} against {theirs:.1e}",
        seconds(lambda: sg.polygon(build()), repeats=20),
        seconds(lambda: contoured(excess, shape.bounds), repeats=3),
        20,
    )


def main():
    for number, design in enumerate([design1, design2], 1):
        X, y = design(2000, 2)
        fit = sg.Linear(X, y).fit()
        split = Split(X, y, fit.pilot_mask)
        compare(
            f"SeN polygon, design {number}",
            lambda fit=fit: sg.sen(fit, critical="sidak"),
            sen_excess(split),
            split.center,
        )
        compare(
            f"GaN polygon, design {number}",
            lambda fit=fit: sg.gan(fit),
            gan_excess(split),
            split.pilot,
        )


if __name__ == "__main__":
    main()
