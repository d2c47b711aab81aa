"""Coordinate names, and contrasts written with them."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from setgeom.arrays import Array, as_array, as_floats, require_finite
from setgeom.errors import InputError

Names: TypeAlias = tuple[str, ...]

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_CALL = re.compile(r"(?<![\w.])[^\W\d][\w.]*\s*\(|\{")


def check_names(names: Iterable[Any] | None, dim: int) -> Names | None:
    """Return one distinct name for each coordinate, or None."""
    if names is None:
        return None
    if not isinstance(names, Iterable):
        raise InputError(f"names must be a list with one for each coordinate, not {names!r}")
    checked = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(checked) != dim:
        raise InputError(f"{len(checked)} names were given for {dim} coordinates")
    if len(set(checked)) != dim:
        raise InputError(f"the name {Counter(checked).most_common(1)[0][0]!r} is used twice")
    return checked


@cache
def default_names(dim: int) -> Names:
    return tuple(f"x{index}" for index in range(dim))


def common_names(first: Names | None, second: Names | None) -> Names | None:
    """The names of two sets that meet. An unnamed set takes the other's."""
    if first and second and first != second:
        raise InputError(f"the sets have different coordinate names: {first} and {second}")
    return first or second


def coordinate(key: Any, names: Names | None, dim: int) -> int:
    """The position of a coordinate given by name or by index."""
    if isinstance(key, str):
        if names and key not in names:
            key = _respelled(key, names)
        if names is None or key not in names:
            raise _unknown(key, names)
        return names.index(key)
    if not isinstance(key, Integral) or not -dim <= int(key) < dim:
        raise InputError(f"a coordinate is a name or an index below {dim}, not {key!r}")
    return int(key) % dim


def coordinates(keys: Any, names: Names | None, dim: int) -> list[int]:
    """The positions of one or more distinct coordinates."""
    several = isinstance(keys, Iterable) and not isinstance(keys, str)
    positions = [coordinate(key, names, dim) for key in (keys if several else [keys])]
    if not positions or len(set(positions)) != len(positions):
        raise InputError(f"give one or more distinct coordinates, not {keys!r}")
    return positions


def direction(value: Any, names: Names | None, dim: int) -> Array:
    """One vector, from a vector, a name, a string such as "a - 2*b" or a mapping of weights."""
    if isinstance(value, str):
        return _parse(value, names, dim)
    if names and hasattr(value, "to_dict") and all(isinstance(k, str) for k in value.to_dict()):
        value = value.to_dict()  # a labelled Series is matched by name, never by position
    if isinstance(value, Mapping):
        vector = np.zeros(dim)
        positions = coordinates(list(value), names, dim)
        vector[positions] = as_array(list(value.values()), "the weights", (len(positions),))
        return vector
    return as_array(value, "a direction or contrast", (dim,))


def directions(value: Any, names: Names | None, dim: int) -> tuple[Array, bool]:
    """A stack of vectors, and whether `value` was a single one."""
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return as_array(value, "the directions", (None, dim)), False
    if hasattr(value, "iterrows"):
        value = [row for _, row in value.iterrows()]
    listed = not isinstance(value, str | Mapping) and isinstance(value, Iterable)
    if listed and not np.isscalar(value) and getattr(value, "ndim", 1) > 0:
        items = list(value)
        if all(isinstance(item, Iterable) for item in items):
            return np.array([direction(item, names, dim) for item in items]).reshape(-1, dim), False
    return direction(value, names, dim)[None], True


def points(value: Any, names: Names | None, dim: int) -> tuple[Array, tuple[int, ...]]:
    """A stack of points, and the shape in which to return one answer for each."""
    if hasattr(value, "iterrows"):
        value = value[list(names)] if names and set(value.columns) == set(names) else value
    elif hasattr(value, "keys"):  # a mapping or a Series
        if len(value) != dim:
            raise InputError(f"a point needs {dim} coordinates, not {len(value)}")
        value = direction(value, names, dim)
    array = as_floats(value, "a point")
    if dim == 1 and array.shape[-1:] != (1,):
        array = array[..., None]
    if array.shape[-1:] != (dim,):
        raise InputError(f"a point needs {dim} coordinates; the shape given is {array.shape}")
    require_finite(array, "a point")
    return array.reshape(-1, dim), array.shape[:-1]


def describe(vector: Array, names: Names) -> str:
    """Write a contrast as a string such as "a - 2*b"."""
    terms = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g}*'}{name}"
        for weight, name in zip(vector, names, strict=True)
        if weight
    ]
    return re.sub(r"^- ", "-", " ".join(terms).removeprefix("+ "))


def _unknown(name: str, names: Names | None) -> InputError:
    if names is None:
        return InputError(f"unknown name {name!r}: this set has no coordinate names")
    close = difflib.get_close_matches(name, names, n=1)
    shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"unknown name {name!r}; the names are {shown}.{hint}")


def _respelled(text: str, names: Names) -> str:
    """Spell the calls in a text as a formula's names do: I(x**2) becomes I(x ** 2)."""
    known, start = "\n".join(names), 0
    while opening := _CALL.search(text, start):
        first, start = opening.span()
        for closing in re.compile(r"[)}]").finditer(text, start):
            typed = text[first : closing.end()]
            if spelled := _standard(typed):
                if typed not in known and spelled in known:
                    text = text[:first] + spelled + text[closing.end() :]
                break
    return text


def _standard(code: str) -> str | None:
    """Python code with standard spaces and quotes, or None if it is not code."""
    quoted = [n if n.isidentifier() else f"`{n}`" for n in re.findall("`([^`]*)`", code)]
    try:
        tree = ast.parse(re.sub("`[^`]*`", "_quoted_", code.strip("{}")), mode="eval")
        return re.sub("_quoted_", lambda _: quoted.pop(0), ast.unparse(tree))
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return None


def syntax(text: str, names: Names | None, dim: int, functions: Collection[str] = ()) -> ast.expr:
    """The syntax tree of a text, in which coordinate 3 is the name `x3` and numbers are floats."""
    if names is None:
        raise _unknown(text, names)
    text = text if text in names else _respelled(text, names)
    if text in names:
        return ast.Name(f"x{names.index(text)}")
    # The longest name wins, so "C(g)[T.b]" needs no quotes. A name that reads as a number does.
    bare = sorted((n for n in names if n and not re.fullmatch(_NUMBER, n)), key=len, reverse=True)
    known = "".join(rf"{re.escape(name)}(?![\w.])|" for name in bare)
    token = re.compile(
        rf"`([^`]*)`|({_NUMBER}(?![\w.]))(?=\s*[*/])|({known}(?!))|({_NUMBER})|\^|[^\s()*/+^-]+"
    )

    def replace(match: re.Match[str]) -> str:
        if number := match[2] or match[4]:
            return f" {float(number)!r} "
        if match[0] == "^":
            return "**"
        if functions and text[match.end() :].lstrip().startswith("("):
            if (called := match[0].removeprefix("np.")) in functions:
                return f" {called}"
            if not any(name.startswith(match[0]) for name in names):
                raise InputError(
                    f"unknown function {match[0]!r}; the functions are {', '.join(functions)}"
                )
        return f" x{coordinate(match[1] or match[0], names, dim)} "

    return ast.parse(token.sub(replace, text).strip(), mode="eval").body


def _parse(text: str, names: Names | None, dim: int) -> Array:
    def evaluate(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=float() as number):
                return number
            case ast.Name(id=name) if name[1:].isdigit():
                return np.eye(1, dim, int(name[1:]))[0]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return evaluate(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp():
                left, right = evaluate(node.left), evaluate(node.right)
                match node.op, np.ndim(left), np.ndim(right):
                    case (ast.Add(), 0, 0) | (ast.Add(), 1, 1):
                        return left + right
                    case (ast.Sub(), 0, 0) | (ast.Sub(), 1, 1):
                        return left - right
                    case (ast.Mult(), 0, _) | (ast.Mult(), _, 0):
                        return left * right
                    case ast.Div(), _, 0 if right:
                        return left / right
        raise SyntaxError

    try:
        vector = evaluate(syntax(text, names, dim))
        if np.ndim(vector) == 0:
            raise SyntaxError
    except (SyntaxError, RecursionError):
        raise InputError(
            f"cannot read {text!r} as a linear combination of names, such as 'a - 2*b'; "
            "it may hold no constant term, and backticks quote an odd name"
        ) from None
    return as_array(vector, f"the contrast {text!r}", (dim,))
