"""A spec's expressions as Python formulas over a class's constructor arguments.

A formula is only ever a suggestion: the solver uses it if it gives the right value everywhere.
"""

import ast
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from typing import Any

from archspec.codegen.text import literal
from archspec.syntax import ExpressionError, Value, is_expression, parse_expression
from archspec.syntax.expression import evaluate

Formulas = tuple[str, ...]  # ways to write one value, the likeliest first


class RequiredFormula(str):
    """A formula that depends on an argument of the whole network.

    No literal may replace it. Even if its value was the same in every variant that was tried, it
    may differ at other arguments.
    """

    __slots__ = ()


class Unsolved(Exception):
    """No formula in the arguments of the whole network gives a value in all its variants."""


# For a value that depends on such an argument in a way that cannot be written. It never fits.
UNKNOWN = RequiredFormula("unknown")

_BUILT_IN = ("min", "max", "abs", "len", "sum", "round")
_IN_AN_INDEX = (
    ast.Name,
    ast.Load,
    ast.Constant,
    ast.BinOp,
    ast.UnaryOp,
    ast.Add,
    ast.Sub,
    ast.USub,
)


@lru_cache(maxsize=4096)
def _tree(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


@lru_cache(maxsize=4096)
def variables_of(formula: str) -> frozenset[str]:
    names = {node.id for node in ast.walk(_tree(formula)) if isinstance(node, ast.Name)}
    return frozenset(names.difference(_BUILT_IN))


@lru_cache(maxsize=4096)
def simplified(formula: str) -> str:
    """Return the formula with constants folded and needless brackets gone."""
    return ast.unparse(_Simplifier({}).visit(ast.parse(formula, mode="eval").body))


def gives(formula: str, variables: Mapping[str, Any], value: Any) -> bool:
    """Whether the formula gives the value, with these variables."""
    try:
        return can_stand_for(evaluate(_tree(formula), variables.__getitem__), value)
    except (KeyError, ExpressionError):
        return False


def can_stand_for(found: Any, wanted: Any) -> bool:
    """Whether they are equal, also to PyTorch: it takes 1 for 1.0, but not 1.0 for 1."""
    if isinstance(found, list | tuple) and isinstance(wanted, list | tuple):
        return len(found) == len(wanted) and all(map(can_stand_for, found, wanted))
    fitting = type(found) is type(wanted) or (type(found) is int and type(wanted) is float)
    return fitting and bool(found == wanted)


def translate(value: Value | None, meanings: Mapping[str, str]) -> Formulas:
    """Return a spec's expression in Python, if it can. `meanings` has the text of each `$name`."""
    source = _source(value) if value else ""
    if not is_expression(source):
        return ()
    try:
        names = parse_expression(source).variables
    except ExpressionError:  # a list of expressions may be too long as one
        return ()
    if names.keys() - meanings.keys():
        return ()
    return _translate(source, tuple((name, meanings[name]) for name in names))


def _source(value: Value) -> str:
    """Return the value as the text of one expression, or nothing if it is a word."""
    if isinstance(value.data, list):
        return f"[{', '.join(_source(item) or 'null' for item in value.data)}]"
    if is_expression(value.data):
        return str(value.data)
    return repr(value.data) if _is_number(value.data) else ""


def _is_number(data: Any) -> bool:
    return isinstance(data, int | float)


@lru_cache(maxsize=4096)
def _translate(source: str, meanings: tuple[tuple[str, str], ...]) -> Formulas:
    tree = _Simplifier(dict(meanings)).visit(deepcopy(parse_expression(source).tree))
    if not all(map(_means_the_same_in_python, ast.walk(tree))):
        return ()
    formula = ast.unparse(tree)
    # In a spec `/` may give a count; in Python that takes `//`.
    return tuple(dict.fromkeys((formula, formula.replace(" / ", " // "))))


def _means_the_same_in_python(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name)):
            return name in _BUILT_IN
        case ast.Subscript(_, ast.Slice()):
            return True
        case ast.Subscript(_, index):
            return all(isinstance(part, _IN_AN_INDEX) for part in ast.walk(index))
        case ast.Constant(constant):
            return _is_number(constant)  # so that no user's text gets into the source this way
        case ast.Dict():
            return False
    return True


def _same(left: ast.expr, right: ast.expr) -> bool:
    return ast.dump(left) == ast.dump(right)


class _Simplifier(ast.NodeTransformer):
    """Replaces names by their meanings, and works out whatever is constant."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self.meanings = meanings

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.parse(self.meanings.get(node.id, node.id), mode="eval").body

    def visit_Call(self, node: ast.Call) -> ast.AST:
        node.args = [self.visit(argument) for argument in node.args]
        return self.fold(node, node.args)

    def visit_List(self, node: ast.List) -> ast.expr:
        return ast.Tuple([self.visit(item) for item in node.elts], ast.Load())

    def generic_visit(self, node: ast.AST) -> ast.AST:
        match node := super().generic_visit(node):
            case ast.IfExp(ast.Constant(test), body, otherwise):
                return body if test else otherwise
            case ast.BinOp(kept, ast.Mult() | ast.FloorDiv(), ast.Constant(1)):
                return kept
            case ast.BinOp(kept, ast.Add() | ast.Sub(), ast.Constant(0)):
                return kept
            case ast.BinOp(ast.Constant(1), ast.Mult(), kept):
                return kept
            case ast.BinOp(ast.Constant(0), ast.Add(), kept):
                return kept
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as sign], [right]) if _same(left, right):
                return ast.Constant(isinstance(sign, ast.Eq))
            case ast.BinOp() | ast.Compare() | ast.BoolOp() | ast.Subscript() | ast.UnaryOp():
                return self.fold(node, [node])
        return node

    def fold(self, node: ast.expr, operands: list[ast.expr]) -> ast.expr:
        if any(isinstance(part, ast.Name) for operand in operands for part in ast.walk(operand)):
            return node
        try:
            value = evaluate(ast.fix_missing_locations(node), lambda name: None)
            return ast.parse(literal(value), mode="eval").body
        except (ExpressionError, AssertionError):  # in a branch of an `if` that is never taken
            return node
