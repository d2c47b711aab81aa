"""A fitted model, and its split into a pilot half and an evaluation half."""

from collections.abc import Callable
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from setgeom.arrays import (
    Array,
    as_array,
    as_generator,
    check_choice,
    check_share,
)
from setgeom.errors import FitError, InputError
from setgeom.models.units import Units
from setgeom.quantities import reading
from setgeom.solvers.tolerance import STRICT

if TYPE_CHECKING:
    from setgeom.models.base import Linearization, Model


class Fit:
    """A model with its split. An estimate in closed form is computed when it is first needed."""

    def __init__(
        self, model: "Model", pilot: Any, rng: Any, estimator: Callable[..., Any] | None
    ) -> None:
        self.model, self.rng, self.estimator = model, rng, estimator
        self.names = model.names[: model.dim - model.hidden]
        if not (estimator is None or callable(estimator)):
            raise InputError(f"estimator must be a function of the pilot half, not {estimator!r}")
        generator = as_generator(rng)
        self._in_pilot, pilot_units = _split(model.units, pilot, generator)
        self.seed = int(generator.bit_generator.random_raw())
        """Seeds all later randomness, so that the order of calls does not matter."""
        self.counts = pilot_units, model.units.count - pilot_units
        """The number of units in the pilot half and in the evaluation half."""
        if estimator is None or not self.is_split:
            if model.units.rows < model.dim:
                raise InputError(
                    f"{model.units.rows} rows are too few for {model.dim} coefficients"
                )
            if model.is_iterative:  # a search that fails should fail here
                _ = model.solution

    @property
    def is_split(self) -> bool:
        return self.counts[0] > 0

    @property
    def pilot_mask(self) -> Array:
        """Which of the rows as given are in the pilot half."""
        mask = np.zeros(len(self.model.units.kept), dtype=bool)
        mask[self.model.units.kept] = self._in_pilot
        return mask

    @property
    def pilot(self) -> "Model":
        """The pilot half. It is not kept, which spares a copy of half the data."""
        self.require_split("the pilot half")
        return self.model.take(self._in_pilot.nonzero()[0], "the pilot half")

    @cached_property
    def evaluation(self) -> "Model":
        if not self.is_split:
            return self.model
        self._check_counts()
        return self.model.take((~self._in_pilot).nonzero()[0], "the evaluation half")

    @cached_property
    def pilot_solution(self) -> "Linearization":
        pilot = self.pilot
        if self.estimator is None:
            return pilot.solution
        estimate = self.estimator(*pilot.arguments)
        return pilot.linearize(as_array(estimate, "the pilot estimator's result", (pilot.dim,)))

    @cached_property
    def rebased(self) -> "tuple[Fit, Array] | None":
        """`Model.rebased`, with the same split. A user's own estimator is for θ, so not for it."""
        if self.estimator is not None or self.model.rebased is None:
            return None
        twin, (model, change) = object.__new__(Fit), self.model.rebased
        kept = "rng", "estimator", "names", "_in_pilot", "seed", "counts"
        vars(twin).update({name: getattr(self, name) for name in kept}, model=model)
        return twin, change

    @property
    def estimate(self) -> Array:
        """The estimate from all rows."""
        frame, rebased = self.model.solution.frame, self.model.rebased
        if rebased is None or frame.free.size:
            return frame.center[: len(self.names)].copy()
        return rebased[1][: len(self.names)] @ rebased[0].solution.frame.center

    @property
    def pilot_estimate(self) -> Array:
        return self.pilot_solution.frame.center[: len(self.names)].copy()

    @property
    def evaluation_estimate(self) -> Array:
        return self.evaluation.solution.frame.center[: len(self.names)].copy()

    def half(self, rows: str) -> "Model":
        """The model on the "evaluation" half, the "pilot" half or "all" rows."""
        check_choice(rows, "rows", ("evaluation", "pilot", "all"))
        return self.model if rows == "all" else getattr(self, rows)

    def moments(self, theta: Any, rows: str = "evaluation") -> Array:
        """ψ at θ, weighted, with one row for each unit of the chosen half."""
        return self.half(rows).moments(reading.direction(theta, self.model.names, self.model.dim))

    def jacobian(self, theta: Any, rows: str = "evaluation") -> Array:
        """The Jacobian of the mean of `moments` at θ."""
        return self.half(rows).jacobian(reading.direction(theta, self.model.names, self.model.dim))

    def require_split(self, what: str) -> None:
        if not self.is_split:
            raise InputError(f"{what} needs a split, but this fit has pilot=0; try pilot=0.5")
        self._check_counts()

    def describe(self, split: bool = True, seed: bool = False) -> str:
        """The sample, what was absorbed, clustered and weighted, and any split and seed in use."""
        parts, split = [self.model.units.describe()], split and self.is_split
        parts += ["split {:,} pilot / {:,} evaluation".format(*self.counts)] * split
        parts += [f"seed {self.rng!s}"] * ((split or seed) and np.isscalar(self.rng))
        return "; ".join(parts)

    def __repr__(self) -> str:
        return f"<Fit of {type(self.model).__name__}: {self.describe()}>"

    def _repr_html_(self) -> str | None:
        """The sample and the first estimates, for a notebook. None falls back on `repr`."""
        try:
            shown = zip(self.names[:20], self.estimate, strict=False)
        except FitError:
            return None
        rows = "".join(f"<tr><th>{escape(name)}</th><td>{x:.4g}</td></tr>" for name, x in shown)
        if (hidden := len(self.names) - 20) > 0:
            rows += f'<tr><td colspan="2">and {hidden:,} more</td></tr>'
        title = escape(f"Fit of {type(self.model).__name__}: {self.describe()}")
        # The classes keep MathJax from reading a name between dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>'
            f"<table><tr><th></th><th>estimate</th></tr>{rows}</table></div>"
        )

    def _check_counts(self) -> None:
        units, dim = self.model.units, self.model.dim
        pilot, evaluation = self.counts
        if min(self.counts) < dim if self.estimator is None else evaluation < min(dim, 2):
            raise InputError(
                f"too few {units.noun} for {dim} coefficients: the pilot half has {pilot} and "
                f"the evaluation half has {evaluation}, and each needs at least {dim}"
                f"{self.model.hint}"
            )


def _split(units: Units, pilot: Any, generator: np.random.Generator) -> tuple[Array, int]:
    """Which of the rows in use are in the pilot half, and how many units that is."""
    chosen = np.zeros(units.count, dtype=bool)
    if not np.isscalar(pilot):
        mask = np.asarray(pilot)
        if mask.dtype != bool or mask.shape != units.kept.shape:
            raise InputError(f"pilot must be a share, or {len(units.kept)} booleans, one per row")
        mask = mask[units.kept]
        chosen[mask if units.clusters is None else units.clusters[mask]] = True
        if units.clusters is not None and (chosen[units.clusters] != mask).any():
            raise InputError("the pilot mask cuts through a cluster; each must stay whole")
    elif pilot != 0:
        size = max(1, int(check_share(pilot, "pilot") * units.count + STRICT))
        chosen[generator.permutation(units.count)[:size]] = True
    rows = chosen if units.clusters is None else chosen[units.clusters]
    return rows, int(np.count_nonzero(chosen))
