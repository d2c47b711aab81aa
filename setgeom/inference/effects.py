"""Average marginal effects: how the fitted mean moves with each variable, over the sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import EPSILON, Array, blocks
from setgeom.errors import InputError
from setgeom.inference.intervals import tabulate
from setgeom.inference.prediction import regression
from setgeom.inference.recipe import Recipe
from setgeom.models.fit import Fit
from setgeom.models.glm import GLM
from setgeom.models.regression import Regression
from setgeom.quantities.kinds import Affine, Quantity

if TYPE_CHECKING:
    import pandas as pd

    from setgeom.models.formula.template import Template

_STEP = EPSILON ** (1 / 3) / 8
"""The share of a variable's scale over which the design is differenced."""
_NEAR_ZERO = 1e-3
"""The share of its standard deviation below which a value no longer sets that scale."""
_JUMP = 1e-2
"""A column that moves by this share of its range in one step has jumped."""


class _Change(NamedTuple):
    """How some columns move with a variable: by their derivative, or else to the rows `after`."""

    name: str
    columns: Array
    before: Array
    after: Array | None = None


def average_effects(
    fit: Fit,
    alpha: float = 0.05,
    *,
    variables: Any = None,
    simultaneous: bool = False,
    pvalues: bool = False,
    method: str | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """The table of `intervals` for each variable's average marginal effect, on the outcome's scale.

    A 0/1 variable gets the difference between 1 and 0, and a categorical one that between each
    level and the first. Any other gets the derivative, through all the terms that it stands in.
    `variables` chooses some. The other options are those of `intervals`.

    >>> import setgeom as sg
    >>> data = {"x": [0, 1, 2, 3, 4], "y": [0, 1, 4, 9, 16]}
    >>> fit = sg.Linear.from_formula("y ~ x + I(x**2)", data).fit()
    >>> sg.average_effects(fit).estimate.round(4).to_dict()
    {'x': 4.0}
    """
    import pandas as pd

    recipe, model = Recipe.of(fit, alpha, method, **options), regression(fit, "average_effects")
    template = model.template
    if template is None:
        varies = np.ptp(model.X[:, : len(fit.names)], axis=0) > 0
        known = tuple(np.compress(varies | bool(model.units.effects), fit.names).tolist())
    else:
        known = tuple(template.variables)
    if not known:
        raise InputError("the model has no variable, so there is no effect to average")
    if variables is not None:
        known = tuple(known[at] for at in naming.coordinates(variables, known, len(known)))
    weights = model.units.weigh(np.ones(len(model.y)))
    weights = weights / weights.sum()
    names, wanted = [], list[Quantity]()
    for variable in known:
        changes = _of_formula(template, variable) if template else _of_column(model, variable)
        for name, columns, before, after in changes:
            names.append(name)
            if isinstance(model, GLM):
                wanted.append(_Effect.of(model, weights, columns, before, after))
            else:
                vector = np.zeros(len(fit.names))
                vector[columns] = weights @ (before if after is None else after - before)
                wanted.append(Affine(vector))
    index = pd.Index(names, name="name")
    return tabulate(fit, index, wanted, recipe, simultaneous, pvalues)


def _of_column(model: Regression, name: str) -> Iterator[_Change]:
    columns, ones = np.array([model.names.index(name)]), np.ones((len(model.y), 1))
    if isinstance(model, GLM) and np.isin(model.X[:, columns], (0, 1)).all():
        yield _Change(name, columns, 0 * ones, ones)
    else:
        yield _Change(name, columns, ones)


def _of_formula(template: "Template", name: str) -> Iterator[_Change]:
    import pandas as pd

    template, columns = template.about(name)
    column, levels = template.data[name], template.categories(name)

    def design(values: Any) -> Array:
        changed = pd.Series(values, column.index, column.dtype if np.ndim(values) == 0 else None)
        return template.design(pd.DataFrame(template.data | {name: changed}))[0]

    values = column.to_numpy(float) if levels is None else np.empty(0)
    if set(np.unique(values) if levels is None else levels) == {0, 1}:
        off, on = (False, True) if column.dtype.kind == "b" else (0, 1)
        yield _Change(name, columns, design(off), design(on))
    elif levels is not None:
        base = design(levels[0])
        for level in levels[1:]:
            yield _Change(f"{name}[T.{level}]", columns, base, design(level))
    elif not np.ptp(values):
        raise InputError(f"{name!r} is constant, so it has no effect; choose others by `variables`")
    else:
        spread = values.std()
        step = _STEP * np.abs(values).clip(_NEAR_ZERO * spread, spread)
        # A spline is defined only over the sample's range.
        low, high = (np.clip(values + s * step, values.min(), values.max()) for s in (-1, 1))
        below, above = (None, None) if template.is_cut(name) else (design(low), design(high))
        if below is None or (np.abs(above - below) > _JUMP * np.ptp(below, axis=0)).any():
            raise InputError(
                f"a term jumps with {name!r}, which so has no marginal effect; make that term a "
                "column of the table, or choose other variables by `variables`"
            )
        yield _Change(name, columns, (above - below) / (high - low)[:, None])


@dataclass(frozen=True, eq=False)
class _Effect(Quantity):
    """A GLM's average effect. The arrays are kept only for the `columns` that the variable moves.

    With the mean f and the predictor η, it averages f'(η) · before @ θ for a derivative, and
    f(η + after @ θ) - f(η + before @ θ) for a difference.
    """

    model: GLM
    weights: Array
    columns: Array
    before: Array
    after: Array | None
    is_gentle = True

    @classmethod
    def of(
        cls, model: GLM, weights: Array, columns: Array, before: Array, after: Array | None
    ) -> Self:
        if after is None:
            moved = before.any(axis=0)
            return cls(model, weights, columns[moved], before[:, moved], None)
        seen = model.X[:, columns]  # the dummies of the other levels are switched off too
        return cls(model, weights, columns, before - seen, after - seen)

    def values(self, points: Array) -> Array:
        return self.expand([self] * len(points), points, points[:0])[0]

    def gradient(self, point: Array, moves: Array) -> Array:
        return self.expand([self], point[None], moves)[1][0]

    @classmethod
    def expand(cls, batch: Sequence[Self], points: Array, moves: Array) -> tuple[Array, Array]:
        """The effects of one model share their two products with its design."""
        values, gradients = np.empty(len(points)), np.zeros_like(points)
        for part in blocks(len(points), len(batch[0].weights), 2**22) if batch else ():
            model = batch[0].model
            etas = model.predictor(points[part])
            for row, eta in enumerate(etas, part.start):
                effect = batch[row]
                found = effect._terms(eta, points[row, effect.columns])
                values[row], gradients[row, effect.columns], eta[:] = found
            gradients[part] += etas @ model.X
        return values, gradients @ moves.T

    def _terms(self, eta: Array, own: Array) -> tuple[float, Array, Array]:
        """The effect, and its derivatives in its `own` coefficients and in each row's η."""
        jet, weights = self.model.family.mean_jet, self.weights
        before, after = self.before, self.after
        if after is None:
            _, slope, bend = jet(eta)
            direct = (weights * slope) @ before
            return direct @ own, direct, weights * bend * before.dot(own)
        (on, rise, _), (off, fall, _) = jet(eta + after.dot(own)), jet(eta + before.dot(own))
        direct = (weights * rise) @ after - (weights * fall) @ before
        return weights @ (on - off), direct, weights * (rise - fall)

    @cached_property
    def leaves(self) -> Array:
        """Rows that span the design and its changes."""
        changes = self.before if self.after is None else np.vstack([self.before, self.after])
        moved = changes.T @ changes @ np.eye(self.model.dim)[self.columns]
        return np.vstack([self.model.solution.frame.inverse, moved])
