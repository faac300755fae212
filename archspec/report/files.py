"""Saving a report."""

from pathlib import Path

from archspec.diagnostics import ArchspecError
from archspec.saving import save_text


def save(path: Path, text: str, *suffixes: str) -> None:
    """An existing file is replaced only if it has one of the `suffixes`, so never a spec."""
    if path.exists() and path.suffix.lower() not in suffixes:
        help = f"choose a name that ends in {suffixes[0]}"
        raise ArchspecError(f"{path} exists and is no {suffixes[0]} file, so it is kept", help=help)
    save_text(path, text)
