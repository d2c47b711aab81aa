"""Seeded hostile problems. Each task must pass its checks, or get a refusal that is listed.

A new method is a line in `fits.SETS` or `fits.INTERVALS`, a new kind of set one in `shapes.SHAPES`
or `shapes.OPERATIONS`, and a new measure one in `checks.MEASURES`. A warning is a failure.
"""

import time
import traceback
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.hostile import fits, refusals, shapes

FAMILIES = {
    "linear": fits.linear,
    "grouped": fits.grouped,
    "panel": fits.panel,
    "glm": fits.glm,
    "iv": fits.instrumented,
    "shapes": shapes.Figure,
    "algebra": partial(shapes.Figure, operations=shapes.ALGEBRA),
}


class Outcome(NamedTuple):
    task: str
    seconds: float
    refused: bool
    failure: str | None


def run(family, seed):
    """The outcome of each task of one problem."""
    problem = FAMILIES[family](np.random.default_rng(seed))
    for name, task in problem.tasks(np.random.default_rng([seed, 1])):
        start, refused, failure = time.process_time(), False, None
        try:
            with warnings.catch_warnings(action="error"):
                task()
        except Exception as error:
            if not (refused := refusals.expected(problem, name, error)):
                place = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{Path(place.filename).name}:{place.lineno}"
                failure = f"{family} {seed}, {problem}, {name}: {error!r} at {where}"
        yield Outcome(name, time.process_time() - start, refused, failure)
