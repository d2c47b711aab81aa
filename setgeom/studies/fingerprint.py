"""A digest of how a function was written, which is the same in every process.

An installed function counts by its name. A user's counts by its source and its arguments, and by
the constants and functions that it names. What a digest cannot see is left to `studies.replay`.
"""

import ast
import hashlib
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

_CONSTANT = int | float | complex | str | bytes | None


def fingerprint(value: Any, mutable: bool = False) -> str:
    """With `mutable`, the variables that a run may change count too, such as a global dict."""
    return _digest(_content(value, mutable, {}))


def _digest(content: Any) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:32]


def _content(value: Any, mutable: bool, seen: dict[int, tuple[Any, str]]) -> Any:
    """A constant, a name or a digest. `seen` keeps its objects alive, so that no id is reused."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, _CONSTANT):
        return value
    if name := _installed_name(value):
        return name
    if id(value) not in seen:
        seen[id(value)] = value, "cycle"
        parts = [ascii(_content(part, mutable, seen)) for part in _parts(value, mutable)]
        unordered = isinstance(value, set | frozenset | Mapping)
        seen[id(value)] = value, _digest(sorted(parts) if unordered else parts)
    return seen[id(value)][1]


def _parts(value: Any, mutable: bool) -> Any:
    """The values that an object is made of."""
    if isinstance(value, list | tuple | set | frozenset | Mapping):
        return value.items() if isinstance(value, Mapping) else value
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else [value.shape, value.tobytes()]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):
        return _written(value, mutable)
    if isinstance(value, type):
        return [vars(value).get("__call__")]
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    with suppress(Exception):  # a lock or a connection, which holds no data
        return [type(value), mutable and pickle.dumps(value)]
    return [type(value)]


def _written(function: FunctionType, mutable: bool) -> list[Any]:
    """A function's source without its name, comments and layout, and the values that it names."""
    code, scope = function.__code__, dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not yet assigned
            scope[name] = cell.cell_contents
    if (tree := _syntax(code)) is None:  # typed at a prompt that keeps no source
        text: Any = [code.co_names, [each for each in code.co_consts if _is_fixed(each)]]
        names = {*code.co_names, *code.co_freevars} if mutable else set()
    else:
        body = [tree.body] if isinstance(tree, ast.Lambda) else tree.body
        body = body[not isinstance(tree, ast.Lambda) and ast.get_docstring(tree) is not None :]
        text = [ast.unparse(node) for node in [tree.args, *body]]
        nodes = [node for statement in body for node in ast.walk(statement)]
        names = {node.id for node in nodes if isinstance(node, ast.Name)} - set(code.co_varnames)
        for node in nodes:
            if isinstance(node, ast.Global | ast.Nonlocal) and not mutable:
                names -= set(node.names)  # a tally
    named = {name: scope[name] for name in sorted(names & scope.keys())}
    named |= {f"default {at}": each for at, each in enumerate(function.__defaults__ or ())}
    named |= function.__kwdefaults__ or {}
    kept = {name: each for name, each in named.items() if mutable or _is_fixed(each)}
    return [text, {name: each for name, each in kept.items() if not inspect.ismodule(each)}]


def _is_fixed(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_fixed, value))
    return isinstance(value, _CONSTANT | np.generic) or callable(value)


def _syntax(code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    """The definition that was compiled to this code, if its file or notebook cell can be read."""
    try:
        module = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        return None
    # Lambdas may share a line, so ours is the innermost one that holds all of the code's places.
    places = [
        (line, start)
        for line, _, start, end in code.co_positions()
        if line is not None and start is not None and end
    ]
    found = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
        and (isinstance(node, ast.FunctionDef) or all(_holds(node.body, at) for at in places))
    ]
    return found[-1] if found else None


def _holds(node: ast.expr, place: tuple[int, int]) -> bool:
    return (node.lineno, node.col_offset) <= place < (node.end_lineno, node.end_col_offset)


def _installed_name(value: Any) -> str | None:
    """The name of a function or class from setgeom, the standard library or a package."""
    if not isinstance(value, FunctionType | BuiltinFunctionType | type):
        return None
    home, name = value.__module__ or "", value.__qualname__
    module = sys.modules.get(home)
    if home == "__main__" or getattr(module, name, None) is not value:
        return None
    if home.startswith("setgeom."):
        return f"setgeom.{name}"  # which holds if a later release moves it
    path = getattr(module, "__file__", None)
    if path is None or "-packages" in path:
        return f"{home}.{name}"
    return f"{home}.{name}" if Path(path).is_relative_to(sysconfig.get_path("stdlib")) else None
