"""Expressions such as `2 if $i == 0 else 1`: Python's syntax, cut down to a whitelist."""

import ast
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from archspec.diagnostics import Span, SpecError, fault, quote, suggest
from archspec.syntax.arithmetic import FUNCTIONS, OPERATORS, Undefined, apply, bounded, size, truth
from archspec.syntax.value import CONSTANTS, Value

MAX_LENGTH = 1000
MAX_DEPTH = 32

Lookup = Callable[[str], Any]
Spend = Callable[[int], object]  # called with the size of each intermediate result

_ALLOWED = (
    ast.Constant,
    ast.Name,
    ast.List,
    ast.Tuple,
    ast.Subscript,
    ast.Slice,
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.Compare,
    ast.IfExp,
)
_SYNONYMS = {"int": "floor", "make_divisible": "round_to", "round_channels": "round_to"}


class ExpressionError(Exception):
    """A fault at `start` to `end` within an expression's text."""

    def __init__(self, message: str, start: int, end: int, help: str | None = None) -> None:
        super().__init__(message)
        self.start, self.end, self.help = start, end, help
        self.operand: Any = None  # the value to blame, if there is one

    @classmethod
    def at(cls, node: ast.expr, message: str, help: str | None = None) -> "ExpressionError":
        return cls(message, node.col_offset, node.end_col_offset or 0, help)

    def within(self, value: Value) -> SpecError:
        """Return this error as a diagnostic in the file that `value` comes from."""
        span = narrow(value, self.start, self.end)
        return fault("bad-expression", str(self), span, help=self.help)


def narrow(value: Value, start: int, end: int) -> Span:
    """Return the span of part of an expression, or of all of it if its line spells it otherwise."""
    at = value.span.source_line.find(value.text.strip(), value.span.column - 1)
    if at < 0:
        return value.span
    return value.span._replace(column=at + start + 1, width=max(end - start, 1), until=None)


@dataclass(frozen=True, eq=False)
class Expression:
    """In `tree`, a Name is a `$variable`; bare words have become constants."""

    tree: ast.expr
    variables: dict[str, tuple[int, int]]  # each with the place of its first use
    words: set[str]
    compared: dict[str, tuple[int, int]]  # the bare words that stand in comparisons

    def evaluate(self, lookup: Lookup, spend: Spend = lambda size: None) -> Any:
        return evaluate(self.tree, lookup, spend)


def is_expression(data: object) -> bool:
    return isinstance(data, str) and "$" in data


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    text = re.sub(r"\s", " ", text.strip())
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"the expression is longer than {MAX_LENGTH} characters", 0, 1)
    if stray := re.search(r"[^ -~]|[#\\]|\$(?![A-Za-z_])|(?<=[\w.])\$", text):
        help = "a parameter is written `$name`" if stray[0] == "$" else None
        raise ExpressionError(f"{quote(stray[0])} cannot stand here", *stray.span(), help)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.replace("$", "_"), mode="eval").body  # columns stay as they are
    except (SyntaxError, RecursionError, MemoryError) as error:
        column = getattr(error, "offset", None) or len(text)
        start = min(column, len(text)) - 1
        raise ExpressionError(f"{quote(text)} is not a valid expression", start, start) from None
    whitelist = _Whitelist(text)
    tree = whitelist.visit(tree)
    return Expression(tree, whitelist.variables, whitelist.words, whitelist.compared)


def expression_in(value: Value) -> Expression:
    try:
        return parse_expression(value.data)
    except ExpressionError as error:
        raise error.within(value) from None


class _Whitelist(ast.NodeTransformer):
    def __init__(self, text: str) -> None:
        self.text = text
        self.variables: dict[str, tuple[int, int]] = {}
        self.words: set[str] = set()
        self.compared: dict[str, tuple[int, int]] = {}
        self.depth = 0

    def source(self, node: ast.expr) -> str:
        return self.text[node.col_offset : node.end_col_offset]

    def refuse(self, node: ast.expr) -> ExpressionError:
        help = "expressions have arithmetic, comparisons, `if`/`else`, lists and indexing"
        return ExpressionError.at(node, f"{quote(self.source(node))} is not allowed", help)

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr):
            return node
        operators = [node.op] if hasattr(node, "op") else getattr(node, "ops", [])
        known = (*OPERATORS, ast.And, ast.Or)
        if not isinstance(node, _ALLOWED) or not all(isinstance(op, known) for op in operators):
            raise self.refuse(node)
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ExpressionError.at(node, f"the expression nests deeper than {MAX_DEPTH} levels")
        node = super().visit(node)
        self.depth -= 1
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, int | float | str | None) or "$" in self.source(node):
            raise self.refuse(node)
        self.words.add(str(node.value))
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if self.text[node.col_offset] != "$":
            self.words.add(node.id)
            return ast.copy_location(ast.Constant(CONSTANTS.get(node.id, node.id)), node)
        node.id = node.id[1:]
        self.variables.setdefault(node.id, (node.col_offset, node.col_offset + len(node.id) + 1))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        for side in (node.left, *node.comparators):
            if isinstance(side, ast.Name) and self.text[side.col_offset] != "$":
                self.compared[side.id] = side.col_offset, side.col_offset + len(side.id)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = self.source(node.func)
        if not isinstance(node.func, ast.Name) or name not in FUNCTIONS:
            help = suggest(name, FUNCTIONS, _SYNONYMS)
            raise ExpressionError.at(node.func, f"there is no function {quote(name)}", help)
        if node.keywords:
            raise self.refuse(node)
        node.args = [self.visit(argument) for argument in node.args]
        return node


def evaluate(node: ast.expr, lookup: Lookup, spend: Spend = lambda size: None) -> Any:
    """The value of a whitelisted tree. Nothing is handed to Python's own `eval`."""
    try:
        result = _evaluate(node, lookup, spend)
        spend(size(result))
        return result
    except Undefined as error:
        placed = ExpressionError.at(node, str(error), error.help)
        placed.operand = error.operand
        raise placed from None


def _evaluate(node: ast.expr, lookup: Lookup, spend: Spend) -> Any:
    def value(child: ast.expr | None) -> Any:
        return None if child is None else evaluate(child, lookup, spend)

    match node:
        case ast.Name(name):
            return lookup(name)
        case ast.Constant(constant):
            return bounded(constant)
        case ast.BinOp(left, operator, right):
            return apply(OPERATORS[type(operator)], value(left), value(right))
        case ast.UnaryOp(sign, operand):
            return apply(OPERATORS[type(sign)], value(operand))
        case ast.IfExp(test, body, otherwise):
            return value(body if truth(value(test)) else otherwise)
        case ast.BoolOp(connective, operands):
            stops_at = isinstance(connective, ast.Or)  # `or` stops at true, and `and` at false
            for operand in operands[:-1]:
                result = value(operand)
                if truth(result) == stops_at:
                    return result
            return value(operands[-1])
        case ast.Compare(first, comparisons, others):
            previous = value(first)
            for comparison, other in zip(comparisons, others, strict=True):
                current = value(other)
                if not apply(OPERATORS[type(comparison)], previous, current):
                    return False
                previous = current
            return True
        case ast.List(items) | ast.Tuple(items):
            return bounded([value(item) for item in items])
        case ast.Slice(lower, upper, step):
            return slice(value(lower), value(upper), value(step))
        case ast.Subscript(items_node, index):
            return apply(OPERATORS[ast.Subscript], value(items_node), value(index))
        case ast.Call(ast.Name(name), arguments):
            return apply(FUNCTIONS[name], *map(value, arguments))
    raise AssertionError(f"{type(node).__name__} is not on the whitelist")
