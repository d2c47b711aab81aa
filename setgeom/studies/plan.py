"""One replication of a study: a data set, a fit, and a row for each method."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from setgeom import names as naming
from setgeom.arrays import Array, as_array
from setgeom.errors import InputError
from setgeom.models.base import Model
from setgeom.quantities import reading
from setgeom.results import Interval
from setgeom.sets.base import Set
from setgeom.studies.fingerprint import fingerprint
from setgeom.studies.grid import Point
from setgeom.studies.measures import Measure, name_of

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """All that decides a study's rows, apart from which grid points and replications are run."""

    design: Callable[..., Any]
    grid_names: tuple[str, ...]
    methods: Mapping[str, Callable[..., Any]]
    measures: tuple[Measure, ...]
    alpha: float
    pilot: Any
    contrast: Any
    seed: int
    probes_all: bool = False
    """Whether every replication gets a probe, and not the first alone."""

    def describe(self) -> dict[str, Any]:
        """What tells this study from another, as JSON values."""
        return {
            "design": {name_of(self.design): fingerprint(self.design)},
            "grid": dict.fromkeys(self.grid_names),
            "methods": {name: fingerprint(method) for name, method in self.methods.items()},
            "measures": {measure.name: fingerprint(measure.function) for measure in self.measures},
            "alpha": self.alpha,
            "pilot": self.pilot if isinstance(self.pilot, float) else fingerprint(self.pilot),
            "contrast": None if self.contrast is None else fingerprint(self.contrast),
            "seed": self.seed,
            "variables": {each.name: fingerprint(each.function, True) for each in self.measures},
        }

    def run(self, key: str, point: Point, replication: int) -> list[Row]:
        """The rows of one replication at one grid point."""
        seed: Any = _Seed(f"{self.seed} {key} {replication}")
        rows: list[Row] = [
            {"grid_point": key, "method": name, "replication": replication} for name in self.methods
        ]
        try:
            context = self._draw(point, np.random.Generator(np.random.SFC64(seed)))
        except Exception as error:
            return [_blame(row, "data", error) for row in rows]
        for row, method in zip(rows, self.methods.values(), strict=True):
            self._fill(row, method, context.copy())
        return rows

    def _draw(self, point: Point, generator: np.random.Generator) -> dict[str, Any]:
        sample = self.design(rng=generator, **point)
        if not (isinstance(sample, (tuple, list)) and isinstance(sample[0], Model)):
            raise InputError(f"a design must return (model, truth), not {type(sample).__name__}")
        model, truth = sample
        dim = model.dim - model.hidden
        truth, contrast = as_array(truth, "the design's truth", (dim,)), self.contrast
        if contrast is not None:
            contrast = contrast(dim) if callable(contrast) else contrast
            contrast = reading.direction(contrast, model.names[:dim], dim)
            truth = contrast @ truth
        fit = model.fit(self.pilot, generator)
        return {"truth": truth, "fit": fit, "alpha": self.alpha, "contrast": contrast}

    def _fill(self, row: Row, method: Callable[..., Any], context: dict[str, Any]) -> None:
        context["started"] = time.perf_counter()
        try:
            region = self._build(method, context)
        except Exception as error:
            _blame(row, "method", error)
            return
        for measure in self.measures:
            try:
                measure.fill(row, region, context)
            except Exception as error:
                _blame(row, measure.name, error)
        if self.probes_all or row["replication"] == 0:
            with suppress(Exception):  # a row without a probe costs only a longer replay
                if numbers := _probe(region, context["truth"]):
                    row["_probe"] = json.dumps(numbers)

    def _build(self, method: Callable[..., Any], context: dict[str, Any]) -> Set | Interval:
        fit, contrast = context["fit"], context["contrast"]
        if contrast is not None:
            return _expect(method(fit, contrast, alpha=self.alpha), Interval)
        region = _expect(method(fit, alpha=self.alpha), Set)
        if region.dim < len(fit.names) and region.names:  # a set for some of the coefficients
            kept = naming.coordinates(region.names, fit.names, len(fit.names))
            context["truth"] = context["truth"][kept]
        return region


class _Seed(ISpawnableSeedSequence):
    """A stream's state as the hash of its name. NumPy's own seeding takes four times as long."""

    def __init__(self, name: str) -> None:
        self.name, self.children = name, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        digest = hashlib.shake_128(self.name.encode()).digest(8 * n_words)
        return np.frombuffer(digest, dtype, n_words)

    def spawn(self, n_children: int) -> list[Any]:
        first, self.children = self.children, self.children + n_children
        return [_Seed(f"{self.name} {child}") for child in range(first, self.children)]


def _probe(region: Set | Interval, truth: Array) -> list[float]:
    """A few numbers that any change to a set or an interval is all but sure to move."""
    if isinstance(region, Interval):
        numbers = np.ravel(region.pieces) - truth
    else:
        excess = region.excess(truth[None])
        excess = excess[np.isfinite(excess)]
        numbers = np.array([excess.max(), np.abs(excess).sum()])
    return numbers[np.isfinite(numbers) & (numbers != np.round(numbers))].tolist()


def _expect(found: Any, kind: type) -> Any:
    if not isinstance(found, kind):
        raise InputError(
            "a method must return a set, or an Interval if the study has a contrast, "
            f"not {type(found).__name__}"
        )
    return found


def _blame(row: Row, stage: str, error: Exception) -> Row:
    message = f"{stage}: {type(error).__name__}: {error}"
    row["error"] = f"{row['error']}; {message}" if "error" in row else message
    return row
