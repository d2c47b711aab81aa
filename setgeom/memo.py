"""Results that are kept on the object from which they were derived."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Keep a function's latest result on its first argument, which must never change."""
    name = _place(function)

    @wraps(function)
    def recall(owner: Any, *arguments: Any) -> Any:
        key = [(a.shape, a.tobytes()) if isinstance(a, np.ndarray) else a for a in arguments]
        kept = vars(owner).get(name)
        if kept is None or kept[0] != key:
            kept = vars(owner)[name] = key, function(owner, *arguments)
        return kept[1]

    return cast(Function, recall)


def recalled(function: Callable[..., Any], owner: Any) -> Any:
    """The result that a remembered function has left on its owner, or None."""
    return vars(owner).get(_place(function), (None, None))[1]


def _place(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"
