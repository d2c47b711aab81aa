"""The terms of a formula, parsed by formulaic, and the columns that they name."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from setgeom.errors import InputError
from setgeom.models.formula.columns import Columns
from setgeom.models.formula.expressions import (
    ALIAS,
    MAX_COLUMNS,
    QUOTED,
    Expression,
    aliased,
    compiled,
    lookup,
)

MAX_PRODUCTS = 200_000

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
    return re.search(r"\[[^\]]*~", QUOTED.sub("", formula)) is not None


def parse(formula: str, columns: Columns, reserved: list[str]) -> Terms:
    """Read a formula. In it "." stands for all other columns but the `reserved` ones."""
    if not isinstance(formula, str):
        raise InputError(f"a formula is a string such as 'y ~ a + b', not {type(formula).__name__}")
    text = aliased(formula, columns)
    aliases = {columns.names[int(match[1])]: match[0] for match in ALIAS.finditer(text)}
    if "1" in columns.names:  # which is not the intercept
        aliases["1"] = f"_quoted{columns.names.index('1')}_"
    available = [aliases.get(n, n) for n in columns.names if n not in reserved]
    parts = _expand(formula, text, available, columns)

    def convert(terms: Any) -> list[Term]:
        return [
            tuple(_expression(factor, columns) for factor in term.factors if factor.expr != "1")
            for term in sorted(terms, key=lambda term: term.degree)
        ]

    outcome, exogenous, endogenous, excluded = map(convert, parts)
    if not outcome[0]:
        raise InputError(f"{formula!r} needs one outcome before the ~")
    if set(endogenous) & {*exogenous, *excluded}:
        raise InputError(f"in {formula!r} an endogenous term is also a control or an instrument")
    excluded = [term for term in excluded if term and term not in exogenous]
    return Terms(outcome[0][0], exogenous, endogenous, excluded)


def _expand(formula: str, text: str, available: list[str], columns: Columns) -> tuple[Any, ...]:
    """formulaic's terms for the outcome and the exogenous, endogenous and excluded parts."""
    parser = DefaultFormulaParser(feature_flags={"twosided", "multistage"})
    context = {
        "__formulaic_variables_available__": available,
        "__formulaic_variables_used_lhs__": [],
    }
    try:
        tree: Any = parser.get_ast(text, context=context)
        if _products(tree, len(available)) > MAX_PRODUCTS:
            raise InputError(
                f"{formula!r} multiplies out to more than the limit of {MAX_PRODUCTS:,} products; "
                f"a model may have {MAX_COLUMNS:,} columns"
            )
        parsed: Any = parser.get_terms(text, context=context)
        right = parsed.rhs
        if _symbol(tree.args[0]):
            raise InputError(f"{formula!r} needs one outcome before the ~; compute with I(a - b)")
        _require_effect(tree.args[1], context, columns)
        if not hasattr(right, "deps"):
            return list(parsed.lhs), list(right), [], []
        if sum(t.origin is not None for t in right.root) != sum(len(s.lhs) for s in right.deps):
            raise SyntaxError("a part [x ~ z] can only be added; put interactions inside it")
        if any(hasattr(side, "deps") for stage in right.deps for side in (stage.lhs, stage.rhs)):
            raise SyntaxError("a part [x ~ z] cannot hold another")
        for stage in (node for node in _nodes(tree.args[1]) if _symbol(node) == "~"):
            written = sum(map(_is_one, _nodes(stage))) > 1  # the parser adds the first
            if written and ("1" in stage.args[1].to_terms(context=context)) != ("1" in right.root):
                raise SyntaxError("add or remove the intercept outside [x ~ z], for both stages")
        return (
            list(parsed.lhs),
            [term for term in right.root if term.origin is None],
            [term for stage in right.deps for term in stage.lhs],
            [term for stage in right.deps for term in stage.rhs],
        )
    except InputError:
        raise
    except (FormulaicError, SyntaxError) as error:
        reason = ALIAS.sub("...", str(error).partition("\n")[0])
    except Exception:  # formulaic meets a misplaced part with whatever error comes first
        reason = "it needs an outcome, one ~ and the terms"
    raise InputError(
        f"cannot read the formula {formula!r}: {reason.rstrip('.')}. Write it like 'y ~ a + b' or "
        "'y ~ w + [x ~ z]', with backticks round a name that holds spaces or symbols"
    )


def _nodes(tree: Any) -> list[Any]:
    """Every node of a syntax tree, each before its children."""
    nodes = [tree]
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    return nodes


def _symbol(node: Any) -> str | None:
    return node.operator.symbol if hasattr(node, "operator") else None


def _is_one(node: Any) -> bool:
    return not _symbol(node) and node.token == "1"


def _multiplied(node: Any) -> Iterator[str]:
    """The factors in a chain such as a:b*c."""
    if _symbol(node) in (":", "*"):
        for part in node.args:
            yield from _multiplied(part)
    elif not _symbol(node) and not _is_one(node):
        yield node.token


def _require_effect(tree: Any, context: dict[str, Any], columns: Columns) -> None:
    """Refuse arithmetic that formulaic would drop in silence: x*x, and a - b with no b to go."""
    for node in _nodes(tree):
        if len(factors := list(_multiplied(node))) > len(set(factors)):
            raise InputError("in a formula x*x is just x; write I(x**2) for the square")
        if _symbol(node) != "-" or _is_one(node.args[-1]) or _symbol(node.args[-1]) == "~":
            continue
        present = node.args[0].to_terms(context=context) if node.args[1:] else ()
        has_dot = "." in map(_symbol, _nodes(node.args[0]))
        for term in node.args[-1].to_terms(context=context):
            if term not in getattr(present, "root", present):
                label = ":".join(_expression(factor, columns).label for factor in term.factors)
                if not (has_dot and label in columns.names):  # "." had left it out already
                    raise InputError(
                        f"'- {label}' removes a term that the formula does not have; "
                        "for a difference write I(a - b)"
                    )


def _products(tree: Any, available: int) -> float:
    """How many products of terms the parser would form, at most."""
    sizes = dict[int, float]()
    for node in reversed(_nodes(tree)):
        parts = [sizes[id(part)] for part in getattr(node, "args", ())]
        match _symbol(node):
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
        raise InputError(f"the number {factor.expr} is no term; write I({factor.expr} * x)")
    if factor.eval_method.value == "lookup":
        return lookup(factor.expr, columns)
    return compiled(factor.expr, columns)
