"""The ways to write an argument, and whether several instances of a block can share one.

Three cases must not be confused:

    an instance that lacks the step      None stands in place of its spellings; any value suits it
    an argument that can be left out     `OMITTED` is among its spellings
    instances that share no spelling     `shared` gives `CONFLICT`, so a parameter is needed
"""

from collections.abc import Iterable
from typing import Any

# The ways to write one value, the best first, such as ("half", "same", 1) for a padding.
Spellings = tuple[Any, ...]
# One argument, with an entry for each instance of a block.
Column = list[Spellings | None]

OMITTED = None
CONFLICT: Spellings = ()


def shared(column: Iterable[Spellings | None]) -> Spellings | None:
    """Return the spellings that suit every instance, or None if no instance has the argument."""
    present = [spellings for spellings in column if spellings is not None]
    if not present:
        return None
    return tuple(value for value in present[0] if all(value in others for others in present))


def merged(first: Column, second: Column) -> Column:
    """Return, for each instance, the spellings that suit both columns."""
    return [shared(pair) for pair in zip(first, second, strict=True)]


def written_out(column: Column) -> Column:
    """Return the column without the choice of leaving the argument out."""
    return [
        None if spellings is None else tuple(value for value in spellings if value is not OMITTED)
        for spellings in column
    ]


def can_be_written(column: Column) -> bool:
    """Whether each instance has a value that a parameter could hold."""
    return CONFLICT not in written_out(column)


def can_be_omitted(column: Column) -> bool:
    """Whether all the instances can leave the argument out."""
    return OMITTED in (shared(column) or CONFLICT)
