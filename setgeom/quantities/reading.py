"""Quantities from what users write. Text is parsed, and never executed."""

import ast
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from setgeom import names as naming
from setgeom.arrays import LARGEST
from setgeom.errors import InputError
from setgeom.names import Names
from setgeom.quantities import algebra
from setgeom.quantities.kinds import Affine, Quantity, Supplied
from setgeom.quantities.maps import FUNCTIONS

_OPERATIONS = {
    ast.Add: algebra.added,
    ast.Sub: lambda left, right: algebra.added(left, algebra.scaled(right, -1.0)),
    ast.Mult: algebra.multiplied,
    ast.Div: algebra.divided,
    ast.Pow: algebra.raised,
}


def quantity(value: Any, names: Names | None, dim: int) -> Quantity:
    """One quantity, from a contrast, a text such as "exp(a) / b" or a function of θ."""
    if isinstance(value, Quantity):
        return value
    if isinstance(value, str):
        return _parse(value, names, dim)
    return (
        Supplied(value, names) if callable(value) else Affine(naming.direction(value, names, dim))
    )


def quantities(value: Any, names: Names | None, dim: int) -> tuple[list[Quantity], bool]:
    """A list of quantities, and whether `value` was a single one."""
    if isinstance(value, str) or callable(value):
        return [quantity(value, names, dim)], True
    value = list(value) if isinstance(value, Iterator) else value
    is_listed = np.iterable(value) and not isinstance(value, Mapping) and not hasattr(value, "iloc")
    if is_listed and any(isinstance(item, str) or callable(item) for item in value):
        return [quantity(item, names, dim) for item in value], False
    vectors, single = naming.directions(value, names, dim)
    return list(map(Affine, vectors)), single


def labelled(value: Any, names: Names) -> tuple[list[str], list[Quantity]]:
    """The rows of a table: a name for each quantity, which a mapping may give."""
    value = list(value) if isinstance(value, Iterator) else value
    if isinstance(value, Mapping) and not all(isinstance(c, Real) for c in value.values()):
        return list(map(str, value)), [quantity(c, names, len(names)) for c in value.values()]
    found, single = quantities(value, names, len(names))
    if not found:
        raise InputError("the list of contrasts is empty")
    written = [value] if single else list(value.index if hasattr(value, "iterrows") else value)
    rows = enumerate(zip(written, found, strict=True))
    return [_label(text, each, names, row) for row, (text, each) in rows], found


def _label(written: Any, found: Quantity, names: Names, row: int) -> str:
    if isinstance(written, str):
        return written
    if isinstance(found, Affine):
        return naming.describe(found.vector, names)
    name = getattr(written, "__name__", "")
    return name if name.isidentifier() else f"function {row + 1}"


@np.errstate(all="ignore")
def _parse(text: str, names: Names | None, dim: int) -> Quantity:
    def build(node: ast.expr) -> Quantity:
        match node:
            case ast.Constant(value=float() as number):
                return Affine(np.zeros(dim), number)
            case ast.Name(id=name) if name[1:].isdigit():
                return Affine(np.eye(1, dim, int(name[1:]))[0])
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return algebra.scaled(build(operand), -1.0 if isinstance(sign, ast.USub) else 1.0)
            case ast.BinOp() if type(node.op) in _OPERATIONS:
                return _checked(_OPERATIONS[type(node.op)](build(node.left), build(node.right)))
            case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if name in FUNCTIONS:
                return algebra.applied(FUNCTIONS[name], build(inner))
        raise SyntaxError

    try:
        tree = naming.syntax(text, names, dim, FUNCTIONS)
        if not any(isinstance(n, ast.Name) and n.id not in FUNCTIONS for n in ast.walk(tree)):
            raise SyntaxError
        return build(tree)
    except ArithmeticError:
        raise InputError(
            f"{text!r} holds a constant that is undefined or too large, or a zero that cancels it"
        ) from None
    except (SyntaxError, RecursionError, MemoryError):
        raise InputError(
            f"cannot read {text!r} as a function of the names, such as 'a - 2*b' or "
            "'exp(a) / b'; backticks quote an odd name"
        ) from None


def _checked(found: Quantity) -> Quantity:
    if (
        isinstance(found, Affine)
        and not (np.abs(np.append(found.vector, found.shift)) <= LARGEST).all()
    ):
        raise ArithmeticError
    return found
