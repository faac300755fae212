"""A column whose cells hold several items: labels such as `car;sign`, or a vector of numbers."""

import re
from collections import Counter
from contextlib import suppress

import yaml

from archspec.data.labels import label_text

_MARKS = ";|,"
_LONGEST_QUOTED = 10_000  # characters


def is_bracketed(texts: set[str]) -> bool:
    return bool(texts) and all(re.fullmatch(r"[\[({].*[\])}]", text) for text in texts)


def mark_in(texts: set[str]) -> str | None:
    """Return the character that separates the items, or None for spaces."""
    return next((mark for mark in _MARKS if any(mark in text for text in texts)), None)


def items_of(texts: set[str]) -> dict[str, list[str]]:
    """Each cell's items, in their order and with any that come twice."""
    bracketed, mark = is_bracketed(texts), mark_in(texts)
    return {text: _items(text[1:-1] if bracketed else text, mark, bracketed) for text in texts}


def parts_recur(items: dict[str, list[str]]) -> bool:
    """Whether the items of some cell all occur in other cells too, so that it is a list.

    In `tench, Tinca tinca` the parts are one name, since neither occurs in any other way.
    """
    distinct = [set(own) for own in items.values()]
    uses = Counter(name for names in distinct for name in names)
    return any(len(names) > 1 and all(uses[name] > 1 for name in names) for names in distinct)


def _items(text: str, mark: str | None, bracketed: bool) -> list[str]:
    parts = _quoted(text) if bracketed else None
    if parts is None:
        parts = [part.strip().strip("'\"") for part in text.split(mark)]
    return list(filter(None, map(label_text, parts)))


def _quoted(text: str) -> list[str] | None:
    """Parse quoted strings as JSON, Python or NumPy print them, or return None."""
    if text.startswith(("'", '"')) and len(text) < _LONGEST_QUOTED:
        with suppress(yaml.YAMLError):
            with_commas = re.sub(r"' +'", "', '", text)
            parts = yaml.load(f"[{with_commas}]", yaml.CBaseLoader)
            if all(isinstance(part, str) for part in parts):
                return list(parts)
    return None
