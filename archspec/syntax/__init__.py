"""YAML with source spans, its validation by pydantic, and the expression language."""

from archspec.syntax.expression import Expression, ExpressionError, is_expression, parse_expression
from archspec.syntax.loader import parse_yaml, read_yaml
from archspec.syntax.validation import StrictModel, explain, validate
from archspec.syntax.value import Value, dump_yaml

__all__ = [
    "Expression",
    "ExpressionError",
    "StrictModel",
    "Value",
    "dump_yaml",
    "explain",
    "is_expression",
    "parse_expression",
    "parse_yaml",
    "read_yaml",
    "validate",
]
