"""`--sort COLUMN`, for the tables of `sweep` and `compare`."""

from collections.abc import Callable
from typing import Any

from archspec.analysis.conditions import cost_named
from archspec.diagnostics import ArchspecError, quote, suggest


def sort_rows[Row](rows: list[Row], sort: str, cells: Callable[[Row], dict[str, Any]]) -> list[Row]:
    """Ascending, or descending after a `-`. Rows without a value come last."""
    table = [(cells(row), row) for row in rows]
    column = find_column(sort, list(dict.fromkeys(key for own, _ in table for key in own)))
    known = [(own[column], row) for own, row in table if own.get(column) is not None]
    known.sort(key=lambda entry: _order(entry[0]), reverse=sort.startswith("-"))
    return [row for _, row in known] + [row for own, row in table if own.get(column) is None]


def find_column(sort: str, columns: list[str]) -> str:
    word = sort.removeprefix("-").removeprefix("$")
    cost = cost_named(word)
    if word in columns or cost is None:
        column = word
    elif cost == "latency":
        column = "latency_ms"
    else:
        column = cost
    if column not in columns:
        message = f"there is no column {quote(word)} to sort by"
        raise ArchspecError(message, help=suggest(word, columns))
    return column


def _order(value: Any) -> tuple[int, Any]:
    """A sort key that puts numbers first, then lists, then words."""
    if isinstance(value, int | float):
        return 0, value
    if isinstance(value, list | tuple):
        return 1, [_order(item) for item in value]
    return 2, str(value)
