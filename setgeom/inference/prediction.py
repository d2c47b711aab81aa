"""Intervals for the fitted mean at new rows."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import Array, as_array, as_floats
from setgeom.errors import InputError
from setgeom.inference.intervals import tabulate
from setgeom.inference.recipe import Recipe
from setgeom.models import families
from setgeom.models.cumulant import Cumulant
from setgeom.models.fit import Fit
from setgeom.models.glm import GLM
from setgeom.models.regression import Regression, as_column
from setgeom.names import default_names
from setgeom.quantities.kinds import Affine
from setgeom.quantities.maps import FUNCTIONS, Map

if TYPE_CHECKING:
    import pandas as pd

_MEANS: dict[type, str] = {
    families.Logistic: "logistic",
    families.Probit: "Phi",
    families.Poisson: "exp",
}


def predict(
    fit: Fit,
    frame: Any,
    alpha: float = 0.05,
    *,
    simultaneous: bool = False,
    pvalues: bool = False,
    offset: Any = None,
    method: str | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """The table of `intervals` for the fitted mean at each row of `frame`, on the outcome's scale.

    The rows go through the fit's own formula. A fit from arrays takes rows of its design, and
    their `offset` if it has one. With `simultaneous` the intervals are a band, which holds at all
    the rows together. A GLM's `pvalues` test that the linear predictor is zero. The other options
    are those of `interval`.

    >>> import setgeom as sg
    >>> fit = sg.Linear.from_formula("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 2, 6, 7]}).fit()
    >>> sg.predict(fit, {"x": [1.5]}).estimate.round(6).tolist()
    [4.0]
    """
    recipe, model = Recipe.of(fit, alpha, method, **options), regression(fit, "predict")
    if model.units.effects:
        raise InputError(
            "predict needs the absorbed fixed effects, which are not estimated; enter them as "
            "dummies with C(...), or use average_effects"
        )
    if model.template is None:
        (rows, index), computed = _design(fit, _table(frame, fit.names)), None
    else:
        rows, computed, index = model.template.design(_table(frame, model.template.data))
    if (offset is None) == (computed is None and getattr(model, "offset", None) is not None):
        raise InputError(
            "this fit has an offset, so give `offset`, with a value for each new row"
            if offset is None
            else "this fit takes no `offset`: it has none, or computes it from the new rows"
        )
    shifts = np.zeros(len(rows)) if computed is None else computed
    if offset is not None:
        offset = np.full(len(rows), offset) if np.ndim(offset) == 0 else offset
        shifts = as_column(offset, "offset", len(rows))
    wanted = list(map(Affine, rows, shifts.tolist()))
    return tabulate(fit, index, wanted, recipe, simultaneous, pvalues, response(model))


def regression(fit: Fit, what: str) -> Regression:
    if not isinstance(fit.model, Regression):
        raise InputError(
            f"{what} needs a regression, and a {type(fit.model).__name__} model has no fitted "
            "mean; give `intervals` a function of θ"
        )
    return fit.model


def response(model: Regression) -> Map | None:
    """The mean as a function of the linear predictor, or None if it is that predictor."""
    if not isinstance(model, GLM):
        return None
    if not isinstance(family := model.family, Cumulant):
        return FUNCTIONS[_MEANS[type(family)]]
    inside = float(model.predictor(model.solution.frame.center)[0])

    @np.errstate(all="ignore")
    def mean(eta: Any) -> Array:
        """Past the end of a user's domain, nothing bounds it."""
        eta = np.asarray(eta, dtype=float)
        values = family.mean(eta)
        is_known = np.isfinite(values) & np.isfinite(family.value(eta))
        return np.where(is_known, values, np.copysign(np.inf, eta - inside))

    return Map(mean, lambda eta: family.derivatives(np.asarray(eta))[1])


def _table(given: Any, columns: Iterable[str]) -> Any:
    """One row may come as a Series or a mapping of single values."""
    import pandas as pd

    if isinstance(given, pd.Series) and set(columns) <= set(given.index):
        return pd.DataFrame([given.to_dict()], [0 if given.name is None else given.name])
    is_row = isinstance(given, Mapping) and all(map(np.isscalar, given.values()))
    return pd.DataFrame([given]) if is_row else given


def _design(fit: Fit, given: Any) -> tuple[Array, Any]:
    """New rows for a fit from arrays. A table's columns go by name, if the fit has names."""
    import pandas as pd

    from setgeom.models.formula.columns import Columns

    dim, index = len(fit.names), getattr(given, "index", None)
    is_table = hasattr(given, "columns") or isinstance(given, Mapping)
    if is_table and (fit.names != default_names(dim) or isinstance(given, Mapping)):
        columns, is_one = Columns(given), (regression(fit, "predict").X == 1).all(axis=0)
        index, ones = columns.index, np.ones(len(columns.index))
        given = np.column_stack(
            [
                ones if is_one[at] and columns.find(name) is None else columns[name]
                for at, name in enumerate(fit.names)
            ]
        )
    rows = as_floats(given, "the new rows")
    rows = rows.reshape(-1, 1) if dim == 1 and rows.ndim < 2 else np.atleast_2d(rows)
    if not len(rows := as_array(rows, "the new rows", (None, dim))):
        raise InputError("the table of new rows is empty")
    is_own = isinstance(index, pd.Index) and len(index) == len(rows)
    return rows, index if is_own else pd.RangeIndex(len(rows))
