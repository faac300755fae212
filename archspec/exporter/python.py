"""Standalone source: the very text that `build` runs, and what a run knows of its data."""

from pathlib import Path
from typing import Any

from archspec.codegen import generate_family
from archspec.codegen.text import literal, wrap
from archspec.network import Network


def write(
    network: Network,
    classes: list[str] | None,
    preprocessing: dict[str, Any] | None,
    seal: str,
    file: Path,
) -> None:
    known = {"CLASS_NAMES": classes, "INPUT_PREPROCESSING": preprocessing}
    lines = [line for k, v in known.items() if v for line in wrap(f"{k} = {literal(v)}")]
    lines.append(f"# {seal}")
    source = generate_family(network).source + "\n\n" + "".join(f"{line}\n" for line in lines)
    compile(source, "<export>", "exec")  # all that can be checked without torch
    file.write_text(source, encoding="utf-8", newline="\n")
