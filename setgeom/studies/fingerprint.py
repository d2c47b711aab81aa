"""A digest of what a function computes, which is the same in every process.

A pickle will not do: it knows an importable function by its name alone, and its bytes change with
memory addresses, caches and the order of sets. Here an installed function counts by its name, and
a user's by its instructions and all the values that they refer to.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from logging import Logger
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from setgeom.sets.base import Set

_STATEFUL = (Iterator, Logger, np.random.Generator, np.random.RandomState)
_MUTATORS = {"add", "append", "extend", "pop", "put", "setdefault", "update"}


def fingerprint(value: Any) -> str:
    return _digest(_content(value, {}))


def _digest(content: Any) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:32]


def _content(value: Any, seen: dict[int, tuple[Any, Any]]) -> Any:
    """The value as nested lists of strings and numbers.

    `seen` has the digest of each object met so far. It keeps them alive, so that no id is reused.
    """
    if isinstance(value, int | float | complex | str | bytes | None):
        return value
    if isinstance(value, ModuleType):
        return value.__name__
    if name := _installed_name(value):
        return name
    if id(value) not in seen:
        seen[id(value)] = value, "cycle"
        if isinstance(value, list | tuple):
            content = [_content(item, seen) for item in value]
        elif isinstance(value, set | frozenset | Mapping):
            items = value.items() if isinstance(value, Mapping) else value
            content = sorted(ascii(_content(item, seen)) for item in items)
        else:
            content = _content(_parts(value), seen)
        seen[id(value)] = value, _digest(content)
    return seen[id(value)][1]


def _parts(value: Any) -> Any:
    """The values that an object is made of."""
    if isinstance(value, np.generic | np.ndarray):
        bulky = value.size > 100 and value.dtype != object
        return [value.shape, hashlib.sha256(value.tobytes()).digest()] if bulky else value.tolist()
    if isinstance(value, FunctionType):
        return [value.__code__, value.__defaults__, value.__kwdefaults__, _references(value)]
    if isinstance(value, CodeType):
        arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
        return [arguments, [(step.opname, step.argval) for step in dis.get_instructions(value)]]
    if isinstance(value, type):
        members = {name: item for name, item in vars(value).items() if not name.startswith("__")}
        return [value.__bases__, members, vars(value).get("__call__"), vars(value).get("__init__")]
    if isinstance(value, property | cached_property | staticmethod | classmethod):
        return [getattr(value, name, None) for name in ("fget", "func", "__func__")]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if hasattr(value, "__wrapped__"):
        return value.__wrapped__
    if hasattr(value, "to_numpy") and hasattr(value, "axes"):
        return [value.to_numpy(), [list(axis) for axis in value.axes]]
    return [type(value), None if isinstance(value, _STATEFUL) else _state(value)]


def _state(value: Any) -> Any:
    """What would be pickled of an object, less what it has cached."""
    try:
        recipe = value.__reduce_ex__(4)
    except (TypeError, RuntimeError):  # a lock or a connection, which holds no data
        return None
    if isinstance(recipe, str) or len(recipe) < 3 or not isinstance(recipe[2], dict):
        return recipe
    kind = type(value)
    state = {
        name: item
        for name, item in recipe[2].items()
        if not isinstance(getattr(kind, name, None), cached_property)
    }
    # Some sets are given their frame or system, where others compute and cache them.
    return [recipe[:2], state, [value.frame, value.system] if isinstance(value, Set) else None]


def _installed_name(value: Any) -> str | None:
    """The name of a function or class from setgeom, the standard library or a package."""
    if not isinstance(value, FunctionType | BuiltinFunctionType | type):
        return None
    home, name = value.__module__ or "", value.__qualname__
    module = sys.modules.get(home)
    if getattr(module, name, None) is not value:
        return None
    if home.startswith("setgeom."):
        return f"setgeom.{name}"  # which holds if a later release moves it
    return f"{home}.{name}" if _is_installed(module) else None


def _is_installed(module: Any) -> bool:
    if module.__name__ == "__main__":
        return False
    path = getattr(module, "__file__", None)
    if path is None or module.__name__.partition(".")[0] == "setgeom":
        return True
    return "-packages" in path or Path(path).is_relative_to(sysconfig.get_path("stdlib"))


def _references(function: FunctionType) -> dict[str, Any]:
    """The global and enclosed values that a function reads, less the tallies that it writes to."""
    steps = list(_steps(function.__code__))
    found = {
        step.argval: function.__globals__[step.argval]
        for step in steps
        if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not yet assigned
            found[name] = cell.cell_contents
    # An assignment such as `calls["n"] += 1` starts at the same place as the name that it changes.
    changes = {_start(step) for step in steps if _changes(step)}
    for step in steps:
        if step.opname.endswith(("_GLOBAL", "_DEREF")) and _start(step) in changes:
            found.pop(step.argval, None)
    used = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    for name, value in found.items():
        if isinstance(value, ModuleType) and not _is_installed(value):
            found[name] = {key: item for key, item in vars(value).items() if key in used}
    return found


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _steps(step.argval) if isinstance(step.argval, CodeType) else [step]


def _changes(step: dis.Instruction) -> bool:
    calls = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _MUTATORS
    return calls or step.opname in ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL", "STORE_SUBSCR")


def _start(step: dis.Instruction) -> Any:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
