"""The corners of polyhedra, and the corner of a cube that a matrix stretches most."""

from itertools import combinations
from math import comb

import numpy as np

from setgeom.arrays import Array, blocks, lengths, nonzero, unit
from setgeom.solvers.quadratic.form import Quadratics
from setgeom.solvers.tolerance import FEASIBLE, roundoff

_ENUMERATED = 24
"""The most coordinates for which every corner is tried, unless the caller says otherwise."""
_TIGHT = 10 * FEASIBLE
"""The value at which a unit face counts as zero on a unit edge."""


def signs(count: int) -> Array:
    """Every vector of ±1."""
    return 1.0 - 2 * (np.arange(2**count)[:, None] >> np.arange(count) & 1)


def longest(matrix: Array, max_nodes: int | None = None) -> tuple[Array, float]:
    """The best s of ±1 found for |matrix @ s|, and a proved bound over the whole cube.

    This is max-cut. A node is a sign pattern of half the coordinates.
    """
    gram, count = matrix.T @ matrix, matrix.shape[1]
    if count < 2:
        return np.ones(count), float(gram.sum()) ** 0.5
    nodes = 2 ** (_ENUMERATED // 2) if max_nodes is None else max_nodes
    return _enumerate(gram) if 2 ** ((count + 1) // 2) <= nodes else _relax(gram)


def _enumerate(gram: Array) -> tuple[Array, float]:
    """Meet in the middle: the cross terms of all pairs of halves are one matrix product."""
    half = len(gram) // 2
    left, right = signs(half)[: 2 ** (half - 1)], signs(len(gram) - half)  # s and -s tie
    first = np.column_stack([2 * left @ gram[:half, half:], np.ones(len(left))])
    second = np.column_stack([right, np.vecdot(right @ gram[half:, half:], right)])
    partners = np.concatenate(
        [(first[part] @ second.T).argmax(axis=1) for part in blocks(len(left), len(right), 2**16)]
    )
    corners = np.hstack([left, right[partners]])
    squares = np.vecdot(corners @ gram, corners)
    return corners[squares.argmax()], float(squares.max()) ** 0.5


def _relax(gram: Array) -> tuple[Array, float]:
    """Solve the semidefinite relaxation in low rank, then round it.

    For any weights y > 0, s'As <= λmax(A / √(yy')) Σy on the cube. The eigenvalue and the sum are
    each good to the rounding of as many terms as there are coordinates.
    """
    rng, count = np.random.default_rng(0), len(gram)
    vectors = previous = unit(rng.normal(size=(count, 2 + int((2 * count) ** 0.5))))
    rough = unit(gram).astype(np.float32)  # the iteration only proposes
    for step in range(150):
        ahead = vectors + step / (step + 3) * (vectors - previous)
        vectors, previous = unit(rough @ ahead.astype(np.float32)), vectors
    weights = lengths(gram @ vectors)
    roots = nonzero(np.sqrt(weights))
    bound = np.linalg.eigvalsh(gram / np.outer(roots, roots))[-1] * weights.sum()
    bound *= 1 + roundoff(2 * count)

    corners = np.copysign(1.0, rng.normal(size=(32, vectors.shape[1])) @ vectors.T)
    pulls, rows = corners @ gram, np.arange(len(corners))
    for _ in range(count):  # flip the sign that gains most, while one does
        gains = gram.diagonal() - corners * pulls
        flips = gains.argmax(axis=1)
        change = -2 * corners[rows, flips] * (gains[rows, flips] > roundoff(count) * bound)
        if not change.any():
            break
        corners[rows, flips] += change
        pulls += change[:, None] * gram[flips]
    return corners[np.vecdot(corners, pulls).argmax()], float(bound) ** 0.5


def generators(system: Quadratics, most: int = 20_000) -> tuple[Array, Array] | None:
    """The vertices and extreme rays of a polyhedron without lines, if it has few enough bases.

    They are the edges of the cone of (v, 1), on each of which `dim` inequalities are tight.
    """
    dim = system.dim
    if len(system.forms) or not dim:
        return None
    faces = np.vstack([unit(system.faces), -np.eye(1, dim + 1, dim)])
    if comb(len(faces), dim) * dim**2 > 9 * most or np.linalg.matrix_rank(faces) <= dim:
        return None
    bases = faces[list(combinations(range(len(faces)), dim))]
    edges = np.linalg.qr(bases.mT, mode="complete")[0][..., -1]
    edges = np.vstack([edges, -edges])
    edges = edges[(edges @ faces.T <= _TIGHT).all(axis=1)]
    finite = edges[:, -1] > _TIGHT
    return edges[finite, :-1] / edges[finite, -1:], edges[~finite, :-1]
