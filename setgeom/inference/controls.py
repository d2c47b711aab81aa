"""Anderson–Rubin intervals for contrasts, those that involve controls included.

Given the endogenous coefficients β, the controls' are those of a regression, with Bell and
McCaffrey's sandwich interval. A contrast that involves them takes the union of those intervals over
the Anderson–Rubin set, each at level α/2. The upper end is convex in β, and the lower end concave.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from setgeom.arrays import Array, blocks, nonzero
from setgeom.inference import critical as quantile
from setgeom.inference.anderson_rubin import Reduction, anderson_rubin, reduction
from setgeom.measures.project import ranges
from setgeom.models.base import name_columns
from setgeom.models.fit import Fit
from setgeom.results import Interval
from setgeom.sets.base import Preimage, Set
from setgeom.sets.quadratic import Quadric
from setgeom.sets.shape import Shape
from setgeom.solvers import grading
from setgeom.solvers.bounds import Limits
from setgeom.solvers.frame import Frame
from setgeom.solvers.hotelling.form import Passing
from setgeom.solvers.linalg import homogeneous
from setgeom.solvers.objective import Radical
from setgeom.solvers.slabs.form import Scores
from setgeom.solvers.tolerance import STRICT


def anderson_rubin_intervals(
    fit: Fit, contrasts: Array, alpha: float, limits: Limits
) -> list[Interval]:
    """The interval of each contrast. Its witnesses are values of the whole of θ."""
    reduced = reduction(fit)
    endogenous = reduced.model.endogenous
    mixed: Array = np.count_nonzero(contrasts[:, ~endogenous], axis=1) > 0
    plain = ranges(anderson_rubin(fit, alpha), contrasts[~mixed][:, endogenous], limits)
    unions = _unions(fit, contrasts[mixed], alpha, limits) if mixed.any() else []
    found = iter(plain), iter(unions)
    return [
        completed(reduced, contrast, next(found[kind]))
        for contrast, kind in zip(contrasts, mixed.tolist(), strict=True)
    ]


def lone_controls(fit: Fit, contrasts: Array) -> list[str | None]:
    """For each contrast, a reason if its controls cannot be estimated without some one unit.

    That unit's residuals are zero where it matters, so the sandwich misses their variance.
    """
    reduced = reduction(fit)
    model, reasons = reduced.model, list[str | None]([None] * len(contrasts))
    unseen = np.concatenate([*map(reduced.leverage.unseen, _loadings(reduced, contrasts))])
    unit, hint = model.units.noun.removesuffix("s"), model.units.hint
    for row in np.flatnonzero(unseen > STRICT):
        names = np.compress((contrasts[row] != 0) & ~model.endogenous, model.names).tolist()
        reasons[row] = f"no variance to go by: only one {unit} informs {name_columns(names)}{hint}"
    return reasons


def anderson_rubin_region(fit: Fit, contrast: Array, alpha: float) -> Set:
    """The set of θ over which the range of the contrast is its interval."""
    reduced = reduction(fit)
    endogenous, frame = reduced.model.endogenous, reduced.frame
    select, mixed = np.eye(len(contrast))[endogenous], contrast[~endogenous].any()
    joint = anderson_rubin(fit, alpha / 2 if mixed else alpha)
    region = Preimage(joint, select, np.zeros(len(select)), fit.model.names)
    if not mixed:
        return region.labelled(None, notes=joint.notes)
    # In the coordinates (t, v), with t the contrast less its estimate given β, t² <= w'Hw.
    ends = _ends(reduced, contrast[None], alpha)
    inward = np.column_stack([frame.inverse @ select, -frame.inverse @ frame.center])
    away = homogeneous(contrast, -ends.linear[0, -1]) - ends.linear[0, :-1] @ inward
    spread = float(nonzero(ends.forms[0].trace()))
    form = -np.pad(ends.forms[0] / spread, (1, 0))
    form[0, 0] = 1.0
    matrix = np.vstack([away / spread**0.5, inward])
    band = Quadric(form[:-1, :-1], 2 * form[-1, :-1], form[-1, -1])
    whole = region & Preimage(band, matrix[:, :-1], matrix[:, -1], None)
    return whole.labelled(None, notes=joint.notes)


def _loadings(reduced: Reduction, contrasts: Array) -> Iterator[Array]:
    """Blocks of columns, whose products with y - x'β are the controls' parts of the contrasts."""
    for part in blocks(len(contrasts), reduced.model.units.rows, budget=2**20):
        yield reduced.leverage.columns @ (contrasts[part] @ reduced.basis).T


def _ends(reduced: Reduction, contrasts: Array, alpha: float) -> Radical:
    """The upper ends of the sandwich intervals as functions of w, then the lower ends negated."""
    linear, leverage, parts = contrasts @ reduced.lift, reduced.leverage, []
    for loadings in _loadings(reduced, contrasts):
        scaled = leverage.power(loadings, -0.5)
        scaled *= [quantile.student(df, alpha / 4) for df in leverage.freedom(loadings, scaled)]
        means = np.zeros((scaled.shape[1], linear.shape[1]))
        parts.append(Scores(means, reduced.residuals, scaled, reduced.model.units.groups).grams)
    forms = np.concatenate(parts * 2)
    return Radical(np.vstack([linear, -linear]), forms)


def _unions(fit: Fit, contrasts: Array, alpha: float, limits: Limits) -> list[Interval]:
    reduced, joint = reduction(fit), anderson_rubin(fit, alpha / 2)
    frame, ends, count = reduced.frame, _ends(reduced, contrasts, alpha), len(contrasts)
    if frame.rank == 1:
        line = ranges(joint, frame.inverse, limits)[0]
        pieces = np.reshape(line.pieces, (-1, 2)) - frame.inverse[0] @ frame.center
        found = [_over_pieces(ends[[row + count, row]], pieces) for row in range(count)]
    else:
        passing = Shape(Frame.identity(np.zeros(frame.rank)), Passing(reduced.test(alpha / 2)))
        bounds = passing.maximize(ends, limits)
        found = grading.intervals(bounds, ends.scales[:count], limits.rtol)
    for row, interval in enumerate(found):
        low, high = (v if v is None else frame.outward(v) for v in interval.witnesses)
        interval = grading.blurred(interval, frame.error, ends.scales[row], limits.rtol)
        found[row] = replace(interval, witnesses=(low, high), notes=joint.notes)
    return found


def _over_pieces(ends: Radical, pieces: Array) -> Interval:
    """A convex function is largest at an end of a piece, or grows without limit towards one."""
    if not len(pieces):
        return Interval(np.inf, -np.inf)
    places = np.column_stack([pieces, np.clip(0.0, *pieces.T)]).ravel()
    finite = np.isfinite(places)
    values = ends.lifted(np.column_stack([np.where(finite, places, np.sign(places)), finite]))
    values = np.where(finite, values, np.where(values > 0, np.inf, -np.inf))
    tops = values.reshape(2, len(pieces), 3).max(axis=2)
    low, high = (places[[best]] if finite[best] else None for best in values.argmax(axis=1))
    return replace(Interval.union(tops.T * [-1, 1]), witnesses=(low, high))


def completed(reduced: Reduction, contrast: Array, interval: Interval) -> Interval:
    """Extend the witnesses from β to θ, with controls at which the contrast reaches its end."""
    step = reduced.basis @ (contrast @ reduced.basis)

    def whole(beta: Array | None, end: float) -> Array | None:
        if beta is None:
            return None
        theta = reduced.lift @ homogeneous(reduced.frame.inward(beta))
        theta[reduced.model.endogenous] = beta
        return theta + step * (end - contrast @ theta) / nonzero(contrast @ step)

    low, high = map(whole, interval.witnesses, interval.inner)
    return replace(interval, witnesses=(low, high))
