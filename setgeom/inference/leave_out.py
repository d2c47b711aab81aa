"""The leave-out set: self-normalised slabs, each oriented by all the other units, in a ball."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from setgeom.arrays import Array, blocks, nonzero, unit
from setgeom.errors import InputError
from setgeom.inference import common, nuisance, statistics
from setgeom.inference import critical as quantile
from setgeom.inference.estimability import obstacles, weakness
from setgeom.models.fit import Fit
from setgeom.models.forms.curved import ModelFaces
from setgeom.models.omission import Omission, omission
from setgeom.quantities import reading
from setgeom.sets.base import Set
from setgeom.sets.ellipsoid import Ellipsoid
from setgeom.sets.shape import Shape
from setgeom.solvers.bodies import Ball
from setgeom.solvers.frame import Frame, spanned
from setgeom.solvers.linalg import product
from setgeom.solvers.resizing import resized
from setgeom.solvers.slabs.table import Cut

SLAB_SHARE = 0.9
"""The share of the miss rate that the slabs get. The ball has the rest."""
_NO_EVENTS = "no variance to go by: the 0/1 outcome is constant, or the columns fit it exactly"
EDGE = "reaches the edge of the model's domain; values at which it gives NaN count as outside"
_STEEPEST = 1e100
"""A critical value from which on the slab is the same in floating point."""


def leave_out(fit: Fit, alpha: float = 0.05, *, contrasts: Any = None) -> Set:
    """The joint leave-out set for some contrasts, by default all the coefficients.

    It is one ball cut by a slab for each contrast, and uses all rows and no split. With one
    contrast, its projection is `interval`.

    >>> import setgeom as sg
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> sg.leave_out(sg.Linear(x, 2 * x + noise).fit()).contains([2.0])
    True
    """
    alpha, dim = common.check(fit, alpha), len(fit.names)
    vectors = np.eye(dim) if contrasts is None else reading.directions(contrasts, fit.names, dim)[0]
    if not (len(vectors) and vectors.any(axis=1).all()):
        raise InputError("give at least one contrast, and none that is zero")
    vectors = nuisance.padded(fit, vectors)
    region: Set = ball(fit, alpha)
    frame, reasons = region.frame, unfit(fit, vectors)
    sound = np.count_nonzero(frame.drift(vectors), axis=1) == 0
    faces = None
    if any(reason and kept for reason, kept in zip(reasons, sound, strict=True)):
        # The data show no variance that way, so the set goes on for ever, and slabs would cut it.
        is_partial = frame.rank and not _omission(fit).valleys
        free = (
            np.hstack([frame.free, fit.model.blind_spots]) if is_partial else np.eye(fit.model.dim)
        )
        region = Ellipsoid.framed(spanned(frame.center, frame.basis, free), fit.model.names)
    elif sound.any() and frame.rank:
        faces = slabs(fit, vectors[sound], alpha, frame, together=True)
        cut = Cut(Ball(frame.rank), faces.seen(frame), faces.is_square, sound.sum() == 1)
        region = Shape(frame, cut, fit.model.names)
    region = region.tested(1.0, partial(statistics.relative, faces, region.frame))
    notes = tuple(dict.fromkeys(filter(None, reasons)))
    steps = unit(frame.basis) @ frame.basis.T
    if any(map(fit.model.is_past_edge, frame.center + np.vstack([steps, -steps]))):
        notes += (f"its ball {EDGE}",)
    return nuisance.shown(fit, region.labelled(common.label(fit, "Leave-out"), alpha, notes))


def ball(fit: Fit, alpha: float) -> Ellipsoid:
    """The jackknife's ellipsoid, shrunk toward the ball of the Jacobian.

    With V = Σ Δ_g Δ_g' it is u'(V + τI)⁻¹u <= R² for u = θ - θ̂. That form is about a weighted χ²,
    and R² is the bound of Laurent and Massart's "Adaptive estimation of a quadratic functional by
    model selection" on its upper tail. That takes V as known, so for few units R² is at least
    t² max p, with the slab's t. As V <= (V + τI) max p, the ball then reaches t standard errors.
    """
    left = _omission(fit)
    frame, count = left.frame, fit.model.units.count
    values, axes = np.linalg.eigh(left.variance)
    if not values.any():  # an exact fit
        return Ellipsoid.framed(resized(frame, 0.0), fit.model.names)
    values = values.clip(0)
    ridged = values + values.mean() * (1 + frame.rank / count) ** 2
    weights, tail = values / ridged, -math.log(1 - SLAB_SHARE) - math.log(alpha)
    square = weights.sum() + 2 * (tail * weights @ weights) ** 0.5 + 2 * tail * weights.max()
    square = max(square, _student(count, SLAB_SHARE * alpha) ** 2 * weights.max())
    radii = np.sqrt(square * ridged)
    inner = Frame.identity(np.zeros(frame.rank), natural=True)
    inner = replace(inner, basis=axes * radii, inverse=(axes / radii).T)
    return Ellipsoid.framed(frame.within(inner), fit.model.names)


def slabs(
    fit: Fit, contrasts: Array, alpha: float, home: Frame, together: bool = False
) -> ModelFaces:
    """The slab of each contrast, for the ball `home`. Each misses with chance 0.9α, or any of them.

    Student's critical value t grows by |γ| (2t² + 1) / 2 on the side that the scores' skew
    γ = Σu³ / (Σu²)^(3/2) endangers, where u is a score at the estimate less their mean.
    """
    left, count = _omission(fit), fit.model.units.count
    model, columns = left.oriented(contrasts)
    miss, skews = SLAB_SHARE * alpha, np.empty(len(contrasts))
    for part in [slice(None)] if together else blocks(len(contrasts), count, budget=2**24):
        scores = model.scores(left.frame.center, columns[:, part])
        scores -= scores.mean(axis=0)
        scores /= nonzero(np.sqrt(np.einsum("ij,ij->j", scores, scores)))
        skews[part] = np.einsum("ij,ij,ij->j", scores, scores, scores)
    if together:
        miss = quantile.each_of(scores.T @ scores, miss)
    return replace(model.faces(columns, _limits(count, miss, skews, skews)), home=home)


def widest(fit: Fit, pair: Array, firsts: Array, lasts: Array, alpha: float) -> Array:
    """Limits that serve every contrast between two mixtures, by `firsts` and `lasts`, of a pair.

    The scores are linear in the contrast. So on the way from u to v, Σu³ is a cubic that stays
    between the least and the largest of Σu³, Σu²v, Σuv² and Σv³, its Bernstein coefficients, and
    likewise Σu². No skew passes ±1.
    """
    scores = centred_scores(fit, pair)
    second, third = scores.T @ scores, np.einsum("ia,ib,ic->abc", scores, scores, scores)
    u, v = firsts, lasts
    squares = [np.vecdot(a @ second, b) for a, b in [(u, u), (u, v), (v, v)]]
    cubes = [
        np.einsum("abc,ka,kb,kc->k", third, *rows)
        for rows in [(u, u, u), (u, u, v), (u, v, v), (v, v, v)]
    ]
    floor = np.min(squares, axis=0).clip(0) ** 1.5
    high, low = np.max(cubes, axis=0), np.min(cubes, axis=0)
    high, low = (c / nonzero(np.maximum(floor, np.abs(c))) for c in (high, low))
    return _limits(fit.model.units.count, SLAB_SHARE * alpha, low, high)


def centred_scores(fit: Fit, contrasts: Array) -> Array:
    """Each contrast's scores at the estimate, less their mean."""
    left = _omission(fit)
    model, columns = left.oriented(contrasts)
    scores = model.scores(left.frame.center, columns)
    return scores - scores.mean(axis=0)


def _limits(count: int, miss: float, low: Array, high: Array) -> Array:
    """The critical values below and above, for skews from `low` to `high`."""
    student = _student(count, miss)
    widening = np.maximum([high, -low], 0) * (2 * student**2 + 1) / 2
    return (student + widening) * (count / (count - 1)) ** 0.5


def _student(count: int, miss: float) -> float:
    return min(quantile.student(count - 1, miss / 2), _STEEPEST**0.5)


def unfit(fit: Fit, contrasts: Array) -> list[str | None]:
    """For each contrast, the reason that its interval is the whole line, or None."""
    left, units = _omission(fit), fit.model.units
    reasons = obstacles(fit, contrasts, split=False)
    if not left.variance.any() and fit.model.is_binary:  # no event seen is not none possible
        reasons = [reason or _NO_EVENTS for reason in reasons]
    weak = weakness(fit.model, left.valleys, contrasts)
    reasons = [a or b for a, b in zip(reasons, weak, strict=True)]
    identified = ~fit.model.solution.frame.drift(contrasts).any(axis=1)
    needs = product(contrasts, left.lone, left.frame.noise) != 0
    hint = units.hint if len(np.unique(left.loners)) == units.count else ""
    for row in np.flatnonzero(needs.any(axis=1) & identified):
        needed = np.unique(left.loners[needs[row]])
        reasons[row] = (
            f"cannot be estimated without {units.name(needed)}, so nothing checks it{hint}"
        )
    return reasons


def _omission(fit: Fit) -> Omission:
    units = fit.model.units
    if units.count < 2:
        raise InputError(f"the leave-out method needs at least 2 {units.noun}, not {units.count}")
    return omission(fit.model)
