"""Small helpers for the wording of messages."""

from collections.abc import Iterable, Mapping
from itertools import islice
from unicodedata import normalize


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quote(value: object, limit: int = 60) -> str:
    """A value in backticks, spelled as in YAML and cut to a readable length."""
    text = _spell(value)
    return f"`{text if len(text) <= limit else text[: limit - 3] + '...'}`"


def _spell(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_spell(item)}" for key, item in value.items()) + "}"
    if value is None:
        return "~"
    return str(value).lower() if isinstance(value, bool) else str(value)


def listing(words: Iterable[str], last: str = "and", limit: int = 16) -> str:
    """Quoted words, joined as in a sentence."""
    quoted = [quote(word) for word in words]
    if len(quoted) > limit:
        quoted[limit - 1 :] = [f"{len(quoted) - limit + 1} more"]
    return f"{', '.join(quoted[:-1])} {last} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}" + ("" if count == 1 else ending)


def closest(
    word: str, options: Iterable[str], synonyms: Mapping[str, str] | None = None, sure: bool = False
) -> str | None:
    """The option that `word` most likely means. `synonyms` maps other tools' words to ours.

    With `sure`, only one that is close enough to act on.
    """
    from difflib import get_close_matches  # only a faulty file pays for this import

    def bare(text: str) -> str:
        return normalize("NFKC", text[:100]).lower().replace("_", "").replace("-", "").strip()

    known = {bare(option): option for option in islice(options, 2000)}
    ours = set(known.values())
    known = {bare(their): our for their, our in (synonyms or {}).items() if our in ours} | known
    # A short word is near to too much, so it has to match exactly.
    near = [text for text in known if len(text) > 2 or text == bare(word)]
    matches = get_close_matches(bare(word), near, n=1, cutoff=0.8 if sure else 0.65)
    return known[matches[0]] if matches else None


def suggest(
    word: str, options: Iterable[str], synonyms: Mapping[str, str] | None = None, prefix: str = ""
) -> str | None:
    """Help for an unknown word: the likely one, or else the choices."""
    options = list(options)
    if match := closest(word, options, synonyms):
        return f"did you mean `{prefix}{match}`?"
    if not options:
        return None
    return f"choose from {listing([prefix + option for option in options], 'or')}"
