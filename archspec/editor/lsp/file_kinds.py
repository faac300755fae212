"""Tells specs and recipes from other YAML, by their top-level keys. The text may be half typed."""

import re
from pathlib import Path
from typing import Literal

from archspec.diagnostics import closest
from archspec.ops import OPS
from archspec.runs.recipe import Recipe
from archspec.spec import shipped_specs
from archspec.spec.files import SUFFIXES
from archspec.spec.schema import SpecFile
from archspec.spec.steps import CONTAINERS
from archspec.syntax.loader import MAX_BYTES

FileKind = Literal["spec", "recipe"]

_ENTRY = re.compile(r"""^["']?([\w.-]+)["']?[ \t]*:(?=\s|$)[ \t]*([^#\r\n]*)""", re.MULTILINE)
_SHAPE = re.compile(r"""\binput["']?:\s*(\{?\s*\w+:\s*)?[\[-]\s*["$\d]""")
_VARIANT_KEYS = {"params", "patch", "input", "layers", "blocks", "outputs", "expect"}
_MOST_BASES = 16


def kind_of(path: str, text: str) -> FileKind | None:
    if _is_spec(Path(path), text):
        return "spec"
    return "recipe" if _is_recipe(Path(path), list(_entries(text))) else None


def _entries(text: str) -> dict[str, str]:
    """The top-level keys, each with the rest of its line."""
    found = _ENTRY.findall(text.removeprefix("\ufeff"))
    return {key: value.strip(" \t\"'") for key, value in found}


def _is_spec(path: Path, text: str, depth: int = 0) -> bool:
    """`depth` counts the files that extend this one."""
    entries = _entries(text)
    if re.match(r"#.*archspec.*\.json", text):  # the line that `archspec new` starts with
        return True
    if not entries:  # it may be all in braces
        return bool(text.lstrip().startswith("{") and _SHAPE.search(text) and _names_an_op(text))
    ours = entries.keys() & SpecFile.model_fields.keys()
    has_steps = bool(ours & {"layers", "blocks"}) and _names_an_op(text)
    if has_steps and "input" in ours:
        return True
    if 2 * len(ours) < len(entries):
        return False
    if has_steps or ("input" in ours and _SHAPE.search(text)):
        return True
    if "extends" not in ours:
        return False
    # Linters and CI systems extend files too, but then go on with keys of their own.
    name = entries["extends"]
    shipped = shipped_specs()
    is_like_ours = closest(name, shipped, sure=True) or any(s.startswith(name) for s in shipped)
    is_variant = ours == entries.keys() and (is_like_ours or ours & _VARIANT_KEYS)
    if is_variant or name in shipped:
        return True
    if depth >= _MOST_BASES:
        return False
    for suffix in ("", *SUFFIXES):
        base = path.parent / (name + suffix)
        if base_text := small_text(base):
            return _is_spec(base, base_text, depth + 1)
    return False


def _names_an_op(text: str) -> bool:
    names = set(re.findall(r"(?:[-\[,]|layers:)[ {\"]*(\w+)", text))
    return not names.isdisjoint(OPS.keys() | CONTAINERS.keys())


def _is_recipe(path: Path, keys: list[str]) -> bool:
    """Other trainers' settings share some of our keys, so all must be ours or misspelt ones."""
    ours = [key for key in keys if key in Recipe.model_fields]
    if "recipe" in path.stem.lower():
        return 2 * len(ours) >= len(keys)
    if "epochs" not in ours and len(ours) < 2:
        return False
    others = [key for key in keys if key not in ours]
    if len(others) > len(ours):
        return False
    return all(closest(key, Recipe.model_fields, sure=True) for key in others)


def small_text(path: Path) -> str | None:
    """The text of a file that is small enough to be a spec, if there is one."""
    try:
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        pass
    return None
