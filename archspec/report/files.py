"""Saving a report. A file is replaced whole or not at all."""

import os
from pathlib import Path

from archspec.diagnostics import ArchspecError


def save(path: Path, text: str, *suffixes: str) -> None:
    """An existing file is replaced only if it has one of the `suffixes`, so never a spec."""
    if path.exists() and path.suffix.lower() not in suffixes:
        help = f"choose a name that ends in {suffixes[0]}"
        raise ArchspecError(f"{path} exists and is no {suffixes[0]} file, so it is kept", help=help)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8", newline="\n")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ArchspecError(f"could not write {path}: {error.strerror}") from None
