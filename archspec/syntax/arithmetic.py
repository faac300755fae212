"""The operators and functions of expressions, bounded so that none can take long."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from archspec.diagnostics import plural, quote

MAX_NUMBER = 10**18
MAX_ITEMS = 10_000


class Undefined(Exception):
    """An operation that has no result. `operand` is the one to blame, if there is one."""

    def __init__(self, message: str, help: str | None = None, operand: Any = None) -> None:
        super().__init__(message)
        self.help, self.operand = help, operand


def whole(number: Any) -> Any:
    """Turn 64.0, or a rounding error away from it, into 64. Return anything else unchanged."""
    if isinstance(number, float) and math.isfinite(number):
        return round(number) if math.isclose(number, round(number), rel_tol=1e-14) else number
    return number


def truth(value: Any) -> bool:
    if isinstance(value, str):  # or else `no` and `off` would count as true
        raise Undefined(
            f"the word {quote(value)} is no condition", "write `true` or `false`", value
        )
    return bool(value)


def size(value: Any) -> int:
    """Count a value and everything nested in it, to hold it against the limits."""
    if isinstance(value, dict):
        return size(list(value.values()))
    if not isinstance(value, list):
        return 1
    return 1 + len(value) + sum(size(item) for item in value if isinstance(item, list | dict))


def bounded(value: Any) -> Any:
    """Return `value`, unless it is too large, or not a real number."""
    if isinstance(value, list):
        if size(value) > MAX_ITEMS:
            raise Undefined(f"the list has more than {MAX_ITEMS:,} items")
    elif isinstance(value, complex):
        raise Undefined("the result is not a real number")
    elif isinstance(value, int | float) and not abs(value) <= MAX_NUMBER:
        raise Undefined("the number is too large: the limit is 1e18")
    return value


def apply(function: Callable[..., Any], *operands: Any) -> Any:
    try:
        return bounded(function(*operands))
    except ZeroDivisionError:
        raise Undefined("division by zero") from None
    except OverflowError:
        raise Undefined("the number is too large: the limit is 1e18") from None
    except (TypeError, ValueError):
        word = next((operand for operand in operands if isinstance(operand, str)), None)
        help = None if word is None else f"for a parameter, write `${word}`"
        given = " and ".join(map(quote, operands)) or "nothing"
        raise Undefined(f"this cannot be calculated from {given}", help, word) from None


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `function` refuse text. Python would accept it, but here it means a missing `$`."""

    def checked(*operands: Any) -> Any:
        if any(isinstance(operand, str) for operand in operands):
            raise TypeError
        return function(*operands)

    return checked


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if isinstance(items, list) and size(items) * times > 2 * MAX_ITEMS:
            raise Undefined(f"the list has more than {MAX_ITEMS:,} items")
    return left * right


def _power(base: float, exponent: float) -> Any:
    float(base) ** exponent  # overflows at once where the exact power would take hours
    return base**exponent


def _index(items: Any, index: Any) -> Any:
    if not isinstance(items, list):
        raise Undefined(f"{quote(items)} is not a list", "write a list as `[1, 2]`", items)
    try:
        return items[whole(index)]
    except IndexError:
        raise Undefined(
            f"there is no index {index} in {quote(items)}",
            f"it has {plural(len(items), 'item')}, counted from 0",
            items if isinstance(index, int) else None,
        ) from None


def _round(number: float, digits: int | None = None) -> float:
    if digits is not None and abs(digits) > 18:  # `round` would compute 10**digits
        raise ValueError
    return round(number, digits)


def round_to(number: float, multiple: int) -> int:
    """The nearest multiple that is no more than 10% below `number`, as width multipliers use."""
    nearest = max(multiple, int(number + multiple / 2) // multiple * multiple)
    return nearest + multiple if nearest < 0.9 * number else nearest


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _numeric(operator.add),
    ast.Sub: operator.sub,
    ast.Mult: _numeric(_multiply),
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _numeric(operator.mod),
    ast.Pow: _numeric(_power),
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Not: lambda value: not truth(value),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: _numeric(operator.lt),
    ast.LtE: _numeric(operator.le),
    ast.Gt: _numeric(operator.gt),
    ast.GtE: _numeric(operator.ge),
    ast.In: lambda item, items: bool(list.count(items, item)),
    ast.NotIn: lambda item, items: not list.count(items, item),
    ast.Subscript: _index,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": _numeric(min),
    "max": _numeric(max),
    "abs": abs,
    "round": _round,
    "ceil": lambda number: math.ceil(whole(number)),
    "floor": lambda number: math.floor(whole(number)),
    "len": _numeric(len),
    "sum": sum,
    "round_to": round_to,
}
