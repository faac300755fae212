"""A budget as people write it, such as `macs < 5M and memory <= 2GB`."""

import re
from collections.abc import Callable
from typing import Any

from archspec.diagnostics import ArchspecError, quote, suggest
from archspec.syntax import ExpressionError, parse_expression

COSTS = ("parameters", "macs", "memory", "latency")
_SYNONYMS = {"params": "parameters", "latency_ms": "latency", "time": "latency"}
_KEYWORDS = {"and", "or", "not", "in", "if", "else", "true", "false"}
_PREFIXES = {"k": 1, "m": 2, "g": 3, "t": 4}  # powers of 1000, or of 1024 as in `GiB`
_TIMES = {"s": 1000, "ms": 1, "us": 0.001}  # latency is in milliseconds
_AMOUNT = re.compile(r"(?<![\w.])(\d+\.?\d*|\.\d+) ?([kmgt]i?b?|[mu]?s)\b", re.I)


def cost_named(word: str) -> str | None:
    word = _SYNONYMS.get(word.lower(), word.lower())
    return word if word in COSTS else None


class Condition:
    """An expression of the spec language, in which costs need no `$` and numbers may have units."""

    def __init__(self, text: str, params: set[str]) -> None:
        """`params` are the parameters of the specs, which it may read too."""
        self.text = text
        marked = re.sub(
            r"(?<![\w.$'\"])[A-Za-z_]\w*(?![\w(])",
            lambda word: _marked(word[0], params),
            _AMOUNT.sub(_plain_number, text),
        )
        try:
            self.expression = parse_expression(marked)
        except ExpressionError as error:
            raise self._error(str(error)) from None
        names = self.expression.variables.keys()
        # A bare word stands for itself, which makes sense only as a parameter's value.
        words = names - params if names & params else self._words(marked)
        if unknown := words - {*COSTS}:
            word = min(unknown)
            help = suggest(word, [*COSTS, *sorted(params)], {"flops": "macs"})
            raise ArchspecError(f"--where {quote(text)} knows no {quote(word)}", help=help)

    @property
    def needs_latency(self) -> bool:
        return "latency" in self.expression.variables

    def holds(self, look_up: Callable[[str], Any]) -> bool:
        try:
            result = self.expression.evaluate(look_up)
        except ExpressionError as error:
            raise self._error(str(error)) from None
        if not isinstance(result, bool):
            raise self._error("it compares nothing")
        return result

    def _words(self, marked: str) -> set[str]:
        return set(re.findall(r"(?<![\w.])[A-Za-z_]\w*(?![\w(])", marked)) - _KEYWORDS

    def _error(self, reason: str) -> ArchspecError:
        help = 'write a condition such as "macs < 5e6" or "memory < 2GB and latency < 10ms"'
        return ArchspecError(f"--where {quote(self.text)} cannot be used: {reason}", help=help)


def _marked(word: str, params: set[str]) -> str:
    """Put `$` before a cost or a parameter. A parameter's name wins over a cost's synonym."""
    if word in params:
        return f"${word}"
    if cost := cost_named(word):
        return f"${cost}"
    return word


def _plain_number(amount: re.Match[str]) -> str:
    number, unit = float(amount[1]), amount[2].lower()
    if unit in _TIMES:
        return repr(number * _TIMES[unit])
    base = 1024 if "i" in unit else 1000
    return repr(round(number * base ** _PREFIXES[unit[0]]))
