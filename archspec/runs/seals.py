"""Digests of what a run was trained as, by which an edit to its files is noticed.

They cover the stored data and not its layout, so comments and line endings do not count.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from archspec.diagnostics import ArchspecError
from archspec.runs import files
from archspec.runs.recipe import RESUMABLE

_ADVICE = {
    files.MANIFEST: "put its `task`, `classes` and `preprocessing` back",
    files.SPEC: "put it back, and train a copy of it with `--weights RUN`",
    files.RECIPE: "put it back; a resumed run may change only its length, `lr`, `clip` and machine",
}


def seal(name: str, content: Any) -> str:
    """The digest of the part of a file that must not change."""
    if name == files.MANIFEST:
        content = [content.get(key) for key in ("task", "classes", "preprocessing")]
    elif name == files.RECIPE and isinstance(content, dict):
        content = {key: value for key, value in content.items() if key not in RESUMABLE}
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def require_sealed(file: Path, content: Any, seals: dict[str, str]) -> None:
    """Refuse a file whose content no longer matches its seal. Format 1 has no seals."""
    if file.name in seals and seals[file.name] != seal(file.name, content):
        raise ArchspecError(f"{file} was edited after the run began", help=_ADVICE[file.name])
