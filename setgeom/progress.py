"""The progress bar of long computations."""

from collections.abc import Iterable
from typing import Any

_DELAY = 2.0
"""Seconds before a bar appears, so that quick calls print nothing."""


def progress(items: Iterable[Any] | None, total: int | None, description: str) -> Any:
    """A tqdm bar that shows only on a terminal. Iterate over it, or `update` it in a `with`."""
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, disable=None, delay=_DELAY)
