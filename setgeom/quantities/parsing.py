"""Quantities from text, which is parsed and never executed."""

import ast
import re

import numpy as np

from setgeom import names as naming
from setgeom.arrays import LARGEST
from setgeom.errors import InputError
from setgeom.names import Names
from setgeom.quantities import algebra
from setgeom.quantities.kinds import Affine, Quantity
from setgeom.quantities.maps import FUNCTIONS

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_LINEAR = "a linear combination of names, such as 'a - 2*b', with no constant term"
_GENERAL = "a function of the names, such as 'a - 2*b' or 'exp(a) / b'"
_OPERATIONS = {
    ast.Add: algebra.added,
    ast.Sub: lambda left, right: algebra.added(left, algebra.scaled(right, -1.0)),
    ast.Mult: algebra.multiplied,
    ast.Div: algebra.divided,
    ast.Pow: algebra.raised,
}


@np.errstate(all="ignore")
def parse(text: str, names: Names | None, dim: int, linear: bool = False) -> Quantity:
    """The function that a text stands for. A `linear` one is `Affine`, without a shift."""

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
        tree = _syntax(text, names, dim)
        if not any(isinstance(n, ast.Name) and n.id not in FUNCTIONS for n in ast.walk(tree)):
            raise SyntaxError
        found = build(tree)
        if linear and not (isinstance(found, Affine) and not found.shift):
            raise SyntaxError
        return found
    except ArithmeticError:
        raise InputError(
            f"{text!r} holds a constant that is undefined or too large, or a zero that cancels it"
        ) from None
    except (SyntaxError, RecursionError, MemoryError):
        wanted = _LINEAR if linear else _GENERAL
        raise InputError(f"cannot read {text!r} as {wanted}; backticks quote an odd name") from None


def _syntax(text: str, names: Names | None, dim: int) -> ast.expr:
    """The syntax tree of a text, in which coordinate 3 is the name `x3` and numbers are floats."""
    if names is None:
        raise naming.unknown(text, names)
    text = text if text in names else naming.respelled(text, names)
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
        if text[match.end() :].lstrip().startswith("("):
            if (called := match[0].removeprefix("np.")) in FUNCTIONS:
                return f" {called}"
            if not any(name.startswith(match[0]) for name in names):
                raise InputError(
                    f"unknown function {match[0]!r}; the functions are {', '.join(FUNCTIONS)}"
                )
        return f" x{naming.coordinate(match[1] or match[0], names, dim)} "

    return ast.parse(token.sub(replace, text).strip(), mode="eval").body


def _checked(found: Quantity) -> Quantity:
    if (
        isinstance(found, Affine)
        and not (np.abs(np.append(found.vector, found.shift)) <= LARGEST).all()
    ):
        raise ArithmeticError
    return found
