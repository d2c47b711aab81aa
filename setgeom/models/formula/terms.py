"""The terms of a formula, parsed by formulaic, and the columns that they name."""

import ast
import builtins
import keyword
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from setgeom.errors import InputError
from setgeom.models.formula.columns import Columns, as_factor, quoted

MAX_CELLS = 10**9
MAX_COLUMNS = 5000
MAX_PRODUCTS = 200_000

_QUOTED = re.compile(r"""`([^`]*)`|\bQ\(\s*(['"])(.*?)\2\s*\)|'[^']*'|"[^"]*\"""")
_ALIAS = re.compile(r"\b_quoted(\d+)_\b")
_BASES = ("bs", "cc", "cr", "cs", "hashed", "poly")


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


Term: TypeAlias = tuple[Expression, ...]
"""A product of factors. The empty product is the intercept."""


@dataclass(frozen=True)
class Terms:
    """The parts of "outcome ~ exogenous + [endogenous ~ excluded]"."""

    outcome: Expression
    exogenous: list[Term]
    endogenous: list[Term]
    excluded: list[Term]

    @property
    def expressions(self) -> list[Expression]:
        terms = [(self.outcome,), *self.exogenous, *self.endogenous, *self.excluded]
        return list(dict.fromkeys(factor for term in terms for factor in term))


def has_instruments(formula: str) -> bool:
    """Whether a formula has a part "[x ~ z]"."""
    return re.search(r"\[[^\]]*~", _QUOTED.sub("", formula)) is not None


def parse(formula: str, columns: Columns, reserved: list[str]) -> Terms:
    """Read a formula. In it "." stands for all other columns but the `reserved` ones."""
    if not isinstance(formula, str):
        raise InputError(f"a formula is a string such as 'y ~ a + b', not {type(formula).__name__}")
    text = _aliased(formula, columns)
    aliases = {columns.names[int(match[1])]: match[0] for match in _ALIAS.finditer(text)}
    if "1" in columns.names:  # which is not the intercept
        aliases["1"] = f"_quoted{columns.names.index('1')}_"
    parts = _expand(formula, text, [aliases.get(n, n) for n in columns.names if n not in reserved])

    def convert(terms: Any) -> list[Term]:
        return [
            tuple(_expression(factor, columns) for factor in term.factors if factor.expr != "1")
            for term in sorted(terms, key=lambda term: term.degree)
        ]

    outcome, exogenous, endogenous, excluded = map(convert, parts)
    if len(outcome) != 1 or len(outcome[0]) != 1:
        raise InputError(f"{formula!r} needs one outcome before the ~; compute with I(a - b)")
    if set(endogenous) & {*exogenous, *excluded}:
        raise InputError(f"in {formula!r} an endogenous term is also a control or an instrument")
    excluded = [term for term in excluded if term and term not in exogenous]
    return Terms(outcome[0][0], exogenous, endogenous, excluded)


def expression(text: str, columns: Columns) -> Expression:
    """A column's name, or Python code such as "log(exposure)"."""
    if columns.find(text) is not None:
        return _lookup(text, columns)
    return _compile(_aliased(text, columns), columns)


@cache
def functions() -> dict[str, Any]:
    """What a formula may call, beside Python's built-ins."""
    from formulaic.transforms import TRANSFORMS, C

    return TRANSFORMS | {
        "C": lambda data, *args, **options: C(as_factor(data), *args, **options),
        "exp10": lambda x: 10.0**x,
        "log1p": np.log1p,
        "sqrt": np.sqrt,
    }


def _aliased(text: str, columns: Columns) -> str:
    """Replace each quoted name by an identifier, so that no symbol in it reaches a parser."""

    def replace(match: re.Match[str]) -> str:
        if match.lastindex is None:  # a string literal
            return match[0]
        name = columns.require(match[match.lastindex])
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if plain else f"_quoted{columns.names.index(name)}_"

    return _QUOTED.sub(replace, text)


def _expand(formula: str, text: str, available: list[str]) -> tuple[Any, ...]:
    """formulaic's terms for the outcome and the exogenous, endogenous and excluded parts."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags={"twosided", "multistage"})
    context = {"__formulaic_variables_available__": available}
    try:
        if _products(parser.get_ast(text, context=context), len(available)) > MAX_PRODUCTS:
            raise InputError(
                f"{formula!r} multiplies out to more than the limit of {MAX_PRODUCTS:,} products; "
                f"a model may have {MAX_COLUMNS:,} columns"
            )
        parsed: Any = parser.get_terms(text, context=context)
        right = parsed.rhs
        if not hasattr(right, "deps"):
            return list(parsed.lhs), list(right), [], []
        if sum(t.origin is not None for t in right.root) != sum(len(s.lhs) for s in right.deps):
            raise SyntaxError("a part [x ~ z] can only be added; put interactions inside it")
        return (
            list(parsed.lhs),
            [term for term in right.root if term.origin is None],
            [term for stage in right.deps for term in stage.lhs],
            [term for stage in right.deps for term in stage.rhs],
        )
    except InputError:
        raise
    except (FormulaicError, SyntaxError) as error:
        reason = _ALIAS.sub("...", str(error).partition("\n")[0])
    except Exception:  # formulaic meets a misplaced part with whatever error comes first
        reason = "it needs an outcome, one ~ and the terms"
    raise InputError(
        f"cannot read the formula {formula!r}: {reason.rstrip('.')}. Write it like 'y ~ a + b' or "
        "'y ~ w + [x ~ z]', with backticks round a name that holds spaces or symbols"
    )


def _products(tree: Any, available: int) -> float:
    """How many products of terms the parser would form, at most."""
    nodes, sizes = [tree], dict[int, float]()
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    for node in reversed(nodes):
        parts = [sizes[id(part)] for part in getattr(node, "args", ())]
        match getattr(getattr(node, "operator", None), "symbol", None):
            case None:
                size = 1.0
            case ".":
                size = available
            case "*":
                size = sum(parts) + math.prod(parts)
            case ":":
                size = math.prod(parts)
            case "**" | "^" if str(node.args[1]).isdigit():
                if parts[0] == 1:
                    raise InputError("in a formula x**2 is just x; write I(x**2) for the square")
                size = parts[0] ** min(int(str(node.args[1])), 20)
            case _:
                size = sum(parts)
        sizes[id(node)] = min(size, MAX_PRODUCTS + 1)
    return max(sizes.values())


def _expression(factor: Any, columns: Columns) -> Expression:
    if factor.eval_method.value == "literal":
        raise InputError(f"a term cannot be scaled by {factor.expr}; write I({factor.expr} * x)")
    if factor.eval_method.value == "lookup":
        return _lookup(factor.expr, columns)
    return _compile(factor.expr, columns)


def _position(name: str, columns: Columns) -> int:
    alias = _ALIAS.fullmatch(name)
    return int(alias[1]) if alias else columns.names.index(columns.require(name))


def _lookup(name: str, columns: Columns) -> Expression:
    position = _position(name, columns)
    return Expression(columns.names[position], f"x{position}", (position,))


def _compile(text: str, columns: Columns) -> Expression:
    label = _ALIAS.sub(lambda match: quoted(columns.names[int(match[1])]), text)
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
        known = node.id in functions() or node.id in ("bool", "float", "int", "str")
        return node if known and not self.columns.find(node.id) else self.stand_in(node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)
        return self.stand_in(dotted) if self.columns.find(dotted) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name is None:
            return self.generic_visit(node)
        if name not in functions() and not hasattr(builtins, name):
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
        return node


def _keep_types(nodes: Iterable[ast.AST]) -> None:
    """Labels, and the operands of ~, & and |, are the columns as given."""
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = re.sub(r"^x(?=\d)", "raw", node.id)
