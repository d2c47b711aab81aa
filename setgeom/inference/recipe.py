"""The options of an interval, and the one place where they choose its method."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np

from setgeom import names as naming
from setgeom.arrays import Array, check_choice
from setgeom.errors import InputError
from setgeom.inference import common, leave_out, nuisance
from setgeom.inference import critical as quantile
from setgeom.inference.anderson_rubin import reduction
from setgeom.inference.controls import (
    anderson_rubin_intervals,
    anderson_rubin_region,
    lone_controls,
)
from setgeom.inference.estimability import evaluation_valleys, obstacles, weakness
from setgeom.inference.normalized import bounding_set, slabs
from setgeom.inference.wald import ellipsoid
from setgeom.measures.project import ranges
from setgeom.measures.table import paired_ranges, stands
from setgeom.models.fit import Fit
from setgeom.models.rebasing import changed
from setgeom.results import Interval
from setgeom.sets.base import Preimage, Set
from setgeom.sets.parallelotope import Box
from setgeom.solvers.bounds import Limits
from setgeom.solvers.slabs.table import Faces

METHODS = {
    "leave_out": "leave-out",
    "sen": "SeN slab",
    "spn": "SpN slab",
    "wald": "Wald",
    "anderson_rubin": "Anderson–Rubin",
}
BOUNDING = {"ellipsoid": "score ellipsoid", "spn": "SpN box", "sen": "SeN set"}
MAX_SPLITS = 1000
_EQUIVARIANT = "ellipsoid", "jacobian"


def default_method(fit: Fit, splitting: bool = False, orient: Any = None) -> str:
    """The method when none is named. `splitting` says that the call has an option of a split."""
    model = fit.model
    if model.is_endogenous and orient is None:
        return "anderson_rubin"
    if splitting or orient is not None or fit.estimator is not None:
        return "sen"
    return "sen" if model.is_rough or len(model.solution.dual) > model.dim else "leave_out"


def check_options(options: Iterable[str], function: Callable[..., Any]) -> None:
    """Refuse keywords that a function of `(fit, alpha, ...)` does not name after those two."""
    known = [p.name for p in signature(function).parameters.values() if p.kind != p.VAR_KEYWORD]
    for name in options:
        check_choice(name, "the name of an option", known[2:])


@dataclass(frozen=True)
class Recipe:
    """How intervals are made: the options of `interval` and `intervals`."""

    alpha: float
    method: str
    bounding: Any
    within: Set | None
    splits: int
    rows: str
    correction: str | None
    limits: Limits
    share: float = 1.0
    """Each slab's level, as a share of that for one interval alone."""
    orient: Any = None

    @classmethod
    def of(
        cls,
        fit: Fit,
        alpha: float,
        method: str | None,
        bounding: Any = None,
        within: Set | None = None,
        splits: int | None = None,
        rows: str = "all",
        correction: str | None = None,
        rtol: float = Limits.rtol,
        max_nodes: int | None = None,
        orient: Any = None,
        **unknown: Any,
    ) -> Self:
        """The checked options, with their defaults filled in."""
        if unknown:
            check_options(unknown, cls.of)
        limits, alpha = Limits(rtol, max_nodes), common.check(fit, alpha)
        if method is None:
            method = default_method(fit, bounding is not None or splits is not None, orient)
        if method == "leave_out" and bounding is not None:
            raise InputError(
                'method="leave_out" has a ball of its own, so no `bounding`; use `within`'
            )
        bounding, splits = (
            "ellipsoid" if bounding is None else bounding,
            1 if splits is None else splits,
        )
        recipe = cls(
            alpha, method, bounding, within, splits, rows, correction, limits, orient=orient
        )
        recipe._check(fit)
        return recipe

    @property
    def level(self) -> float:
        return self.share * self.alpha

    @property
    def has_slab(self) -> bool:
        """Whether the method is one of the slabs that a pilot half orients."""
        return self.method in ("sen", "spn")

    @property
    def uses_split(self) -> bool:
        return self.has_slab or self.rows != "all"

    @property
    def is_equivariant(self) -> bool:
        """Whether a linear change of coefficients leaves each interval as it is, `within` apart."""
        choices = self.bounding, "jacobian" if self.orient is None else self.orient
        return all(isinstance(each, str) for each in choices) and choices == _EQUIVARIANT

    @property
    def given_sets(self) -> list[Set]:
        return [region for region in (self.bounding, self.within) if isinstance(region, Set)]

    @property
    def miss_rate(self) -> float:
        """α, plus that of any confidence set that the user passed."""
        return self.alpha + sum(region.alpha or 0.0 for region in self.given_sets)

    @property
    def why_empty(self) -> str:
        if self.given_sets:
            return "the data reject the restrictions"
        if self.splits > 1:
            return "no value is covered in more than half of the splits"
        return "the slab misses the bounding set"

    def _check(self, fit: Fit) -> None:
        check_choice(self.method, "method", METHODS)
        if self.method != "wald" and (self.rows != "all" or self.correction is not None):
            raise InputError('`rows` and `correction` belong to method="wald"')
        if self.orient is not None and not self.has_slab:
            raise InputError('`orient` belongs to the split methods, "sen" and "spn"')
        if not isinstance(self.bounding, Set):
            check_choice(self.bounding, "bounding", BOUNDING)
        elif not self.has_slab:
            raise InputError(f"method={self.method!r} has no slab to bound; use `within`")
        if not isinstance(self.within, Set | None):
            raise InputError(f"within must be a set, not {type(self.within).__name__}")
        for region in self.given_sets:
            if region.dim != len(fit.names):
                raise InputError(
                    f"the set has {region.dim} coordinates, and the fit has {len(fit.names)}"
                )
            naming.common_names(fit.names, region.names)
        self._check_splits(fit)
        if self.has_slab:
            common.require_units(fit, f"an interval by method={self.method!r}")
        elif self.method == "anderson_rubin":
            reduction(fit)  # which refuses a model that it has no meaning for

    def describe(self, fit: Fit, simultaneous: bool = False) -> str:
        text, bounding = METHODS[self.method], self.bounding
        if self.has_slab:
            given = isinstance(bounding, Set)
            text += f" in the {(bounding.label or 'given set') if given else BOUNDING[bounding]}"
        if self.orient is not None:
            text += f", orient {self.orient if isinstance(self.orient, str) else 'as given'}"
        if self.splits > 1:
            text += f", merged over {self.splits} splits"
        pivotal = self.method == "sen" and bounding not in ("ellipsoid", "spn")
        if fit.model.is_endogenous and not (pivotal or self.method == "anderson_rubin"):
            text += ", assuming strong instruments"
        kind = "simultaneous intervals" if simultaneous else "intervals"
        return f"{100 * max(0, 1 - self.miss_rate):.6g}% {kind}: {text} (method {self.method})"

    def obstacles(self, fit: Fit, contrasts: Array) -> list[str | None]:
        """For each contrast, the reason that its interval is the whole line, or None."""
        contrasts = nuisance.padded(fit, contrasts)
        if self.method == "leave_out":
            return leave_out.unfit(fit, contrasts)
        reasons = obstacles(fit, contrasts, self.has_slab)
        if self.has_slab and self.bounding in ("ellipsoid", "spn"):
            weak = weakness(fit.evaluation, evaluation_valleys(fit), contrasts)
            reasons = [a or b for a, b in zip(reasons, weak, strict=True)]
        if self.method == "anderson_rubin":
            reasons = [a or b for a, b in zip(reasons, lone_controls(fit, contrasts), strict=True)]
        return reasons

    def apply(self, fit: Fit, contrasts: Array) -> list[Interval]:
        """The intervals from one split."""
        reasons = self.obstacles(fit, contrasts)
        sound = [reason is None for reason in reasons]
        found = self.solve(fit, nuisance.padded(fit, contrasts[sound])) if any(sound) else []
        solved = (nuisance.trimmed(fit, interval) for interval in found)
        return [
            Interval(-np.inf, np.inf, notes=(reason,)) if reason else next(solved)
            for reason in reasons
        ]

    def restriction(self, fit: Fit) -> Set | None:
        """`within`, over all of the model's coefficients."""
        return None if self.within is None else nuisance.lifted(fit, self.within)

    def region(self, fit: Fit) -> Set:
        """The set that keeps this method's slabs finite."""
        if self.method == "leave_out":
            return leave_out.ball(fit, self.alpha)
        return bounding_set(fit, self.alpha, self.bounding)

    def faces(self, fit: Fit, contrasts: Array, region: Set) -> Faces:
        if self.method == "leave_out":
            return leave_out.slabs(fit, contrasts, self.level, region.frame)
        return slabs(fit, contrasts, self.level, self.method, self.orient)

    def solve(self, fit: Fit, contrasts: Array) -> list[Interval]:
        """`apply`, for contrasts over all of the model's coefficients that meet no obstacle.

        Nearly collinear columns are rebased. What that cannot serve is solved as it stands, with an
        allowance for the fit's rounding.
        """
        if not (self.is_equivariant and fit.rebased):
            return self._solve(fit, contrasts)
        (twin, change), within = fit.rebased, self.restriction(fit)
        turned, unrestricted = changed(contrasts, change), replace(self, within=None)
        sound = [reason is None for reason in self.obstacles(twin, turned)]
        solved = iter(unrestricted._solve(twin, turned[sound]) if any(sound) else [])
        found = [_carried(next(solved), change) if each else None for each in sound]
        return [
            each if each is not None and stands(each, within) else self._solve(fit, row[None])[0]
            for each, row in zip(found, contrasts, strict=True)
        ]

    def _solve(self, fit: Fit, contrasts: Array) -> list[Interval]:
        alpha, limits, within = self.level, self.limits, self.restriction(fit)
        if self.method == "leave_out" or self.has_slab:
            region = self.region(fit)
            faces = self.faces(fit, contrasts, region)
            return paired_ranges(faces, contrasts, region, within, limits)
        if self.method == "wald":
            ball = ellipsoid(fit, quantile.normal(alpha / 2), self.correction, self.rows)
            found = ranges(ball, contrasts, limits)
        else:
            found = anderson_rubin_intervals(fit, contrasts, alpha, limits)
        for row, contrast in enumerate(contrasts):
            if within is not None and not stands(found[row], within):
                band = Box([found[row].low], [found[row].high])
                region = Preimage(band, contrast[None], np.zeros(1), None) & within
                if self.method == "anderson_rubin":
                    region &= anderson_rubin_region(fit, contrast, alpha)
                found[row] = ranges(region, contrast[None], limits)[0]
        return found

    def _check_splits(self, fit: Fit) -> None:
        splits = self.splits
        is_whole = isinstance(splits, Integral) and not isinstance(splits, bool)
        if not (is_whole and 0 < splits <= MAX_SPLITS):
            raise InputError(f"splits must be an integer from 1 to {MAX_SPLITS}, not {splits!r}")
        if splits > 1:
            if not self.uses_split:
                raise InputError(
                    f"method={self.method!r} uses all rows, so there are no splits to merge"
                )
            fit.require_split(f"splits={splits}")


def _carried(interval: Interval, change: Array) -> Interval:
    """An interval of a rebased fit, with its witnesses as values of θ."""
    low, high = (None if point is None else change @ point for point in interval.witnesses)
    return replace(interval, witnesses=(low, high))
