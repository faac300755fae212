"""Standalone source: the very text that `build` runs, and what a run knows of its data."""

from typing import Any

from archspec.codegen import generate
from archspec.codegen.text import literal, wrap
from archspec.network import Network


def python_source(
    network: Network, classes: list[str] | None, preprocessing: dict[str, Any] | None
) -> str:
    known = {"CLASS_NAMES": classes, "INPUT_PREPROCESSING": preprocessing}
    lines = [line for k, v in known.items() if v for line in wrap(f"{k} = {literal(v)}")]
    source = generate(network).source + "\n\n" * bool(lines) + "".join(f"{x}\n" for x in lines)
    compile(source, "<export>", "exec")  # all that can be checked without torch
    return source
