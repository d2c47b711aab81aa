"""One factor of a formula, as Python code over the columns that it names."""

import ast
import builtins
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, C

from setgeom.errors import InputError
from setgeom.models.formula.columns import Columns, as_factor, quoted

MAX_CELLS = 10**9
MAX_COLUMNS = 5000

FUNCTIONS: dict[str, Any] = TRANSFORMS | {
    "C": lambda data, *args, **options: C(as_factor(data), *args, **options),
    "exp10": lambda x: 10.0**x,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
"""What a formula may call, beside Python's built-ins."""
QUOTED = re.compile(r"""`([^`]*)`|\bQ\(\s*(['"])(.*?)\2\s*\)|'[^']*'|"[^"]*\"""")
ALIAS = re.compile(r"\b_quoted(\d+)_\b")
_BASES = ("bs", "cc", "cr", "cs", "hashed", "poly")
_COMPARISONS = (
    *("isin", "between", "eq", "ne", "lt", "le", "gt", "ge"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
)


@dataclass(frozen=True)
class Expression:
    """One factor of a term, as Python code over stand-ins for the columns that it uses.

    `x3` stands for the column at position 3 in floating point, and `raw3` for it as given.
    """

    label: str
    code: str
    positions: tuple[int, ...]

    @property
    def computed(self) -> list[int]:
        """The positions of the columns that serve as numbers, where they hold any."""
        return [p for p in self.positions if re.search(rf"\bx{p}\b", self.code)]

    @property
    def is_discrete(self) -> bool:
        """Whether it compares, divides or groups its columns, so that every digit counts."""
        return re.search(r"[=!<>]=|[<>%]|//|\bC\(|isin\(|astype\(", self.code) is not None


def expression(text: str, columns: Columns) -> Expression:
    """A column's name, or Python code such as "log(exposure)"."""
    if columns.find(text) is not None:
        return lookup(text, columns)
    return compiled(aliased(text, columns), columns)


def aliased(text: str, columns: Columns) -> str:
    """Replace each quoted name by an identifier, so that no symbol in it reaches a parser."""

    def replace(match: re.Match[str]) -> str:
        if match.lastindex is None:  # a string literal
            return match[0]
        name = columns.require(match[match.lastindex])
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if plain else f"_quoted{columns.names.index(name)}_"

    return QUOTED.sub(replace, text)


def _position(name: str, columns: Columns) -> int:
    alias = ALIAS.fullmatch(name)
    return int(alias[1]) if alias else columns.names.index(columns.require(name))


def lookup(name: str, columns: Columns) -> Expression:
    position = _position(name, columns)
    return Expression(columns.names[position], f"x{position}", (position,))


def compiled(text: str, columns: Columns) -> Expression:
    label = ALIAS.sub(lambda match: quoted(columns.names[int(match[1])]), text)
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except SyntaxError as error:
        raise InputError(f"cannot read {label!r}: {error.msg}") from None
    renamer = _Renamer(columns)
    return Expression(label, ast.unparse(renamer.visit(tree)), tuple(renamer.positions))


class _Renamer(ast.NodeTransformer):
    """Put stand-ins for columns, which lets a column named C or log live beside the function."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.positions = columns, list[int]()

    def stand_in(self, name: str) -> ast.Name:
        self.positions.append(_position(name, self.columns))
        return ast.Name(f"x{self.positions[-1]}")

    def visit_Name(self, node: ast.Name) -> ast.AST:
        known = node.id in FUNCTIONS or node.id in ("bool", "float", "int", "str")
        return node if known and not self.columns.find(node.id) else self.stand_in(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)
        return self.stand_in(dotted) if self.columns.find(dotted) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        called = ast.unparse(node.func)
        function = FUNCTIONS.get(called, vars(np).get(called.removeprefix("np.")))
        if isinstance(function, np.ufunc) and len(node.args) > function.nin:
            # NumPy would write its result into the spare one.
            raise InputError(f"{ast.unparse(node)} has too many arguments for {called}")
        if name is None:
            self.generic_visit(node)
            if isinstance(node.func, ast.Attribute) and node.func.attr in _COMPARISONS:
                self._match_precision([node.func.value, *node.args])
            return node
        if name not in FUNCTIONS and not hasattr(builtins, name):
            raise InputError(f"unknown function {name!r}; NumPy's are written like np.sin(x)")
        sizes = node.args[1:2] + [
            k.value for k in node.keywords if k.arg in ("degree", "df", "levels")
        ]
        limit = min(MAX_COLUMNS, MAX_CELLS // max(len(self.columns.index), 1))
        for size in (getattr(size, "value", None) for size in sizes if name in _BASES):
            if isinstance(size, int) and size > limit:
                raise InputError(f"{name} asks for {size:,} columns; the limit is {limit:,}")
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(option) for option in node.keywords]
        if name == "C":
            _keep_types(node.args[:1])
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(getattr(node, "op", None), ast.Invert | ast.BitAnd | ast.BitOr):
            _keep_types(ast.iter_child_nodes(node))
        if isinstance(node, ast.Compare):
            self._match_precision([node.left, *node.comparators])
        return node

    def _match_precision(self, operands: list[ast.expr]) -> None:
        """Round the numbers that a 32-bit column is compared with, as its cells were rounded."""
        plain = [re.fullmatch(r"-?(?:(?:np\.)?abs\()?x(\d+)\)?", ast.unparse(x)) for x in operands]
        types = {self.columns[self.columns.names[int(match[1])]].dtype for match in plain if match}
        if types != {np.dtype(np.float32)}:
            return
        written = (
            x for x in operands if isinstance(x, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple)
        )
        for node in (node for operand in written for node in ast.walk(operand)):
            if isinstance(node, ast.Constant) and isinstance(node.value, float):
                with np.errstate(all="ignore"):
                    node.value = float(np.float32(node.value)) or node.value


def _keep_types(nodes: Iterable[ast.AST]) -> None:
    """Labels, and the operands of ~, & and |, are the columns as given."""
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = re.sub(r"^x(?=\d)", "raw", node.id)
