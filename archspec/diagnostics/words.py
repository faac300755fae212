"""Small helpers for the wording of messages."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from unicodedata import normalize

# How alike two words are, from 0 to 1.
_LIKELY = 0.65
_SURE = 0.8

_MAX_OPTIONS = 2000  # to compare a word with, so that a huge spec cannot make it slow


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
    if len(quoted) <= 1:
        return "".join(quoted)
    return f"{', '.join(quoted[:-1])} {last} {quoted[-1]}"


def plural(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}" + ("" if count == 1 else ending)


class Suggestion(str):
    """The help "did you mean ...?". It keeps the words, so that it can become a fix."""

    typed: str
    options: list[str]  # the best match, and any other that is no more typos away
    is_sure: bool  # whether `typed` is just a misspelling of the best match


def closest(
    word: str, options: Iterable[str], synonyms: Mapping[str, str] | None = None, sure: bool = False
) -> str | None:
    """The option that `word` most likely means. `synonyms` maps other tools' words to ours.

    With `sure`, only one that is close enough to act on.
    """
    for option, likeness in _matches(word, options, synonyms).items():
        if likeness >= _SURE or not sure:
            return option
    return None


def did_you_mean(
    word: str, options: Iterable[str], synonyms: Mapping[str, str] | None = None, prefix: str = ""
) -> Suggestion | None:
    matches = _matches(word, options, synonyms)
    if not matches:
        return None
    best, likeness = next(iter(matches.items()))
    typos = {option: _count_typos(word, option) for option in matches}
    rivals = [option for option in matches if typos[option] <= typos[best]]
    suggestion = Suggestion(f"did you mean `{prefix}{best}`?")
    suggestion.typed = word
    suggestion.options = [best] if likeness == 1 else rivals
    suggestion.is_sure = likeness == 1 or is_slip(word, best)
    return suggestion


def suggest(
    word: str, options: Iterable[str], synonyms: Mapping[str, str] | None = None, prefix: str = ""
) -> str | None:
    """Help for an unknown word: the likely one, or else the choices."""
    options = list(options)
    if suggestion := did_you_mean(word, options, synonyms, prefix):
        return suggestion
    if not options:
        return None
    return f"choose from {listing([prefix + option for option in options], 'or')}"


def _matches(
    word: str, options: Iterable[str], synonyms: Mapping[str, str] | None
) -> dict[str, float]:
    """The options that are like `word`, the best first, each with its likeness from 0 to 1."""
    from difflib import SequenceMatcher, get_close_matches  # only a faulty file pays for it

    known = {_normalise(option): option for option in islice(options, _MAX_OPTIONS)}
    ours = set(known.values())
    known = {
        _normalise(their): our for their, our in (synonyms or {}).items() if our in ours
    } | known
    # An option of one or two letters resembles too many words, so it has to match exactly.
    near = [text for text in known if len(text) > 2 or text == _normalise(word)]
    matches: dict[str, float] = {}
    for text in get_close_matches(_normalise(word), near, n=4, cutoff=_LIKELY):
        matches.setdefault(known[text], SequenceMatcher(None, text, _normalise(word)).ratio())
    return matches


def is_slip(word: str, option: str) -> bool:
    """Whether they are one typo apart. A number or a lone letter, as in `block_a`, is no typo."""
    label = r"\d+|(?<![^_])[a-z](?![^_])"  # a number, or a lone letter
    same_labels = re.findall(label, word.lower()) == re.findall(label, option.lower())
    return _count_typos(word, option) <= 1 and same_labels


def _count_typos(word: str, option: str) -> int:
    """How many characters must be added, dropped or changed. Swapped ones count as one."""
    from difflib import SequenceMatcher

    if sorted(word) == sorted(option):
        return 1
    changes = SequenceMatcher(None, _normalise(word), _normalise(option)).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for kind, i1, i2, j1, j2 in changes if kind != "equal")


def _normalise(text: str) -> str:
    return normalize("NFKC", text[:100]).lower().replace("_", "").replace("-", "").strip()
