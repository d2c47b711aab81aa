"""Coordinate names: checking them, finding one, and writing a contrast with them."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from numbers import Integral
from typing import Any, TypeAlias

from setgeom.arrays import Array
from setgeom.errors import InputError

Names: TypeAlias = tuple[str, ...]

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
            key = respelled(key, names)
        if names is None or key not in names:
            raise unknown(key, names)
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


def describe(vector: Array, names: Names) -> str:
    """Write a contrast as a string such as "a - 2*b"."""
    terms = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g}*'}{name}"
        for weight, name in zip(vector, names, strict=True)
        if weight
    ]
    return re.sub(r"^- ", "-", " ".join(terms).removeprefix("+ "))


def unknown(name: str, names: Names | None) -> InputError:
    """The error for a name that is not among these."""
    if names is None:
        return InputError(f"unknown name {name!r}: this set has no coordinate names")
    close = difflib.get_close_matches(name, names, n=1)
    shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return InputError(f"unknown name {name!r}; the names are {shown}.{hint}")


def respelled(text: str, names: Names) -> str:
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
