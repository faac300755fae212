"""Sums of channel counts in their simplest form: `2 * (width + 16) + 8` is `2 * width + 40`."""

import ast
from collections import Counter
from functools import lru_cache

Terms = Counter[str]  # how often each formula counts; the empty one stands for 1


@lru_cache(maxsize=4096)
def collect_terms(formula: str) -> str:
    terms = _terms(ast.parse(formula, mode="eval").body)
    if min(terms.values()) < 0:
        return formula
    constant = terms.pop("", 0)
    texts = [term if n == 1 else f"{n} * ({term})" for term, n in terms.items() if n]
    if constant or not texts:
        texts.append(str(constant))
    return ast.unparse(ast.parse(" + ".join(f"({text})" for text in texts), mode="eval"))


def _terms(node: ast.expr) -> Terms:
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return Counter({"": number})
        case ast.BinOp(left, ast.Add(), right):
            total = _terms(left)
            total.update(_terms(right))
            return total
        case ast.BinOp(other, ast.Mult(), ast.Constant(int(factor))) | ast.BinOp(
            ast.Constant(int(factor)), ast.Mult(), other
        ):
            return Counter({term: n * factor for term, n in _terms(other).items()})
        case ast.BinOp(other, ast.Div() | ast.FloorDiv(), ast.Constant(int(divisor))) if divisor:
            terms = _terms(other)
            if not any(n % divisor for n in terms.values()):
                return Counter({term: n // divisor for term, n in terms.items()})
    return Counter({ast.unparse(node): 1})
