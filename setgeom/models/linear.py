"""Linear regression."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from setgeom.arrays import Array
from setgeom.memo import remembered
from setgeom.models.base import Linearization, Model
from setgeom.models.effects import effect_sets
from setgeom.models.regression import LinearMoments
from setgeom.solvers.described import Described
from setgeom.solvers.radial.losses import Losses
from setgeom.solvers.radial.whitening import LossTest


class Linear(LinearMoments):
    """The least-squares projection of y on the columns of X. No intercept is added.

    `clusters` labels rows that may depend on each other, and `weights` multiply the rows' moments.
    `absorb` labels fixed effects, or is a list or a table of several sets of them. They may cross
    the clusters, and without `clusters` the first set gives them.
    """

    has_likelihood = has_variance = True

    def __init__(
        self,
        X: Any,
        y: Any,
        names: Iterable[Any] | None = None,
        clusters: Any = None,
        weights: Any = None,
        absorb: Any = None,
    ) -> None:
        sets = effect_sets(absorb, X)
        super().__init__(X, y, names, clusters, weights, **sets)
        if sets:
            self.absorb(list(sets.values()))

    @classmethod
    def from_formula(
        cls, formula: str, frame: Any, clusters: Any = None, weights: Any = None, absorb: Any = None
    ) -> Self:
        """The model of a formula such as "y ~ x + C(g)". The other arguments name columns.

        An intercept is added unless the formula says "- 1". Rows with missing values are dropped.
        """
        from setgeom.models.formula.design import design  # which loads pandas

        data = design(formula, frame, clusters=clusters, weights=weights, absorb=absorb)
        return cls(data.X, data.y, data.names, **data.extras).among(data.kept, data.template)

    @property
    def weighted_design(self) -> Array:
        """X with each row times the root of its weight."""
        return self.units.scale(self.X)

    @cached_property
    def solution(self) -> Linearization:
        factors = self.factor(self.weighted_design)
        return self.solve(self.symmetric(factors, np.zeros(self.dim)), factors)

    def loss_level(self, pivot: Array, slack: float) -> Described:
        return LossTest(self.squared_errors(pivot), slack=slack)

    def loss_test(self, pilot: Array, limit: float, hessian: Array | Model | None) -> Described:
        """The penalty is a root of nH, or the multiple of X'X that nH is."""
        penalty: Array | float = float(hessian is self)
        if isinstance(hessian, np.ndarray):
            penalty = hessian * self.units.count**0.5
        elif hessian is not None and hessian is not self:
            penalty = hessian.solution.frame.inverse * self.units.count**0.5
        return LossTest(self.squared_errors(pilot), limit, 0.0, penalty)

    @remembered
    def squared_errors(self, pivot: Array) -> Losses:
        residuals = self.units.scale(self.residuals(pivot))
        return Losses(pivot, self.weighted_design, residuals, self.units.groups)
