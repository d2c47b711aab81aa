"""The refusals that a hostile problem may get, each with the facts that justify it."""

import re

import numpy as np
from scipy.optimize import linprog

import setgeom as sg
from tests.hostile import shapes


def in_use(sample):
    return np.full(len(sample.y), True) if sample.weights is None else sample.weights > 0


def units(sample):
    labels = np.arange(len(sample.y)) if sample.clusters is None else sample.clusters
    return len(set(labels[in_use(sample)]))


def half(sample):
    """The number of independent units in the smaller half."""
    return units(sample) // 2


def separated(sample):
    """Whether in some half a direction worsens the fit of no row, and improves that of some."""
    split = sg.Linear(sample.X, sample.y, weights=sample.weights, clusters=sample.clusters).fit()
    for rows in split.pilot_mask, ~split.pilot_mask & in_use(sample):
        X, y = sample.X[rows], sample.y[rows]
        basis, sizes, _ = np.linalg.svd(X / np.abs(X).max(axis=0).clip(1e-300), full_matrices=False)
        signed = basis[:, sizes > 1e-12 * sizes[0]] * np.where(y > 0, 1, -1)[:, None]
        held = signed[(y > 0) & (sample.family == "poisson")]
        limits = np.vstack([-signed, held])
        if linprog(-signed.sum(axis=0), limits, np.zeros(len(limits)), bounds=(-1, 1)).fun < -1e-6:
            return True
    return False


def dim(sample):
    return sample.X.shape[1]


def width(sample):
    return sample.instruments.shape[1]


def rank(*columns):
    matrix = np.hstack(columns)
    return np.linalg.matrix_rank(matrix / np.abs(matrix).max(axis=0).clip(1e-300), rtol=1e-11)


def is_exogenous(sample):
    Z, X = sample.instruments[in_use(sample)], sample.X[in_use(sample)]
    return rank(Z, X) == rank(Z)


def is_grouped(sample):
    return sample.weights is not None or sample.clusters is not None


def is_nonconvex_shadow(figure):
    return figure.operation is shapes.marginal and bool(
        {shapes.quadric, shapes.level_set} & set(figure.shapes)
    )


def is_nonconvex_blend(figure):
    return figure.operation in (shapes.hull, shapes.minkowski) and bool(
        {shapes.quadric, shapes.level_set} & set(figure.shapes)
    )


SPLIT = "(interval: )?(sen|spn)|gan|score_ellipsoid|universal|studentized|bias_corrected"
REFUSALS = [
    # The tasks, the error, its message, and when it is right.
    ("fit", sg.InputError, "rows are too few for", lambda s: in_use(s).sum() < dim(s)),
    (SPLIT, sg.InputError, r"too few \w+ for \d+ coefficients", lambda s: half(s) < dim(s)),
    ("", sg.InputError, "fitted exactly by", lambda s: in_use(s).sum() <= width(s)),
    ("fit", sg.FitError, "separation in the data", separated),
    (SPLIT, sg.FitError, r"separation in the \w+ half", separated),
    ("", sg.InputError, "needs at least 2 ", lambda s: units(s) < 2),
    ("leave_out", sg.InputError, "one moment for each", lambda s: width(s) > dim(s)),
    ("", sg.InputError, "too few .* at least 2$", lambda s: half(s) < 2),
    (
        "score_ellipsoid|interval",
        sg.InputError,
        "too few .* for the score ellipsoid",
        lambda s: half(s) <= dim(s),
    ),
    ("universal", sg.InputError, "too few rows to estimate sigma", lambda s: half(s) <= dim(s)),
    ("universal|likelihood_ratio", sg.InputError, "loses its coverage", is_grouped),
    (
        "universal|likelihood_ratio|studentized|bias_corrected",
        sg.InputError,
        "needs a likelihood",
        lambda s: s.endogenous,
    ),
    ("gan(, sidak)?:", sg.InputError, "GaN needs an orientation", lambda s: width(s) > dim(s)),
    (
        "anderson_rubin|interval: default",
        sg.InputError,
        "too few .* for the Anderson–Rubin set",
        lambda s: units(s) <= width(s) - dim(s) + s.endogenous,
    ),
    ("anderson_rubin", sg.InputError, "needs an endogenous regressor", is_exogenous),
    (
        "anderson_rubin, classical",
        sg.InputError,
        "assumes independent rows",
        lambda s: s.clusters is not None,
    ),
    (
        ".*: (volume|hausdorff)",
        sg.UndecidableError,
        "takes a search over the fixed effects|membership of a projected",
        lambda s: getattr(s, "absorb", None),
    ),
    (
        ".*check_together",
        sg.InputError,
        "predict needs the absorbed fixed effects",
        lambda s: getattr(s, "absorb", None),
    ),
    ("", sg.UndecidableError, "no fixed effects were found", lambda s: getattr(s, "absorb", None)),
    (
        "definition|volume|distance|hausdorff",
        sg.UndecidableError,
        "membership of a projected",
        is_nonconvex_shadow,
    ),
    (
        "definition|volume|distance|hausdorff",
        sg.UndecidableError,
        "no member was found at|membership of this nonconvex sum",
        is_nonconvex_blend,
    ),
]


def expected(problem, task, error):
    return any(
        re.match(tasks, task)
        and type(error) is kind
        and re.search(message, str(error))
        and justified(problem)
        for tasks, kind, message, justified in REFUSALS
    )
